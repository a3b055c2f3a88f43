package kernel

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rprop/rprop/internal/guard"
)

// Package network checks each activation of a row against that of a panel.

func TestRowPass(t *testing.T) {
	onEveryPath(t, testRowPass[float32, float32], testRowPass[float64, float64])
	for _, path := range Paths() {
		t.Run(path.String()+"/mixed", func(t *testing.T) { testRowPass[float32, float64](t, mustSet[float32](t, path)) })
	}
}

func testRowPass[T, S Float](t *testing.T, s *Set[T]) {
	check := func(networks int, sizes ...int) {
		fenced(t, fmt.Sprint(networks, sizes), func(f *fence[S]) {
			inputs, outputs := sizes[0], sizes[len(sizes)-1]
			input := Affine[S]{make([]S, inputs), f.input(inputs), f.input(inputs)}
			output := Affine[S]{make([]S, outputs), f.input(outputs), f.input(outputs)}
			row, results := f.values(inputs), f.output(outputs)
			var scaled []float64
			for c, v := range row {
				scaled = append(scaled, float64(v)*float64(input.Factor[c])+float64(input.Shift[c]))
			}
			layers, total, terms := make([][]RowLayer[T], networks), make([]float64, outputs), networks+4
			for n := range layers {
				layers[n] = linearLayers(&fence[T]{t: f.t, side: f.side, random: f.random}, sizes)
				addTo(total, linearOutputs(layers[n], scaled))
			}
			for _, size := range sizes {
				terms += size + 1
			}
			pass := NewRowPass(s, input, output, layers)
			require.True(f.t, pass.Run(results, row))
			f.matches(results, nil, outputs, outputs, float64(terms)*epsilon[T](), func(_, o int) float64 {
				return total[o]*float64(output.Factor[o]) + float64(output.Shift[o])
			})
		})
	}
	for n := 1; n <= PanelRows[T]()+Lanes[T]()+1; n += 1 + n/24*4 {
		check(1+n%3, n, 3)
		check(1+n%2, 2, n, 5, n)
	}
	check(2, 5, 600, 2)     // more units than the frame holds
	check(2, 3000, 200, 70) // more than one call may do
}

// linearLayers has positive weights, so that nothing cancels, with NaN in their padding.
func linearLayers[T Float](f *fence[T], sizes []int) (layers []RowLayer[T]) {
	for i, units := range sizes[1:] {
		l := RowLayer[T]{Inputs: sizes[i], Units: units, Stride: units + 1, Bias: (i+units)%3 > 0}
		l.Weights = f.output(span(l.terms(), l.Stride, wholeLines[T](units)))
		for j := range l.terms() {
			for unit := range units {
				l.Weights[j*l.Stride+unit] = T(f.random.Float64())
			}
		}
		layers = append(layers, l)
	}
	return layers
}

func linearOutputs[T Float](layers []RowLayer[T], in []float64) []float64 {
	for _, l := range layers {
		out := make([]float64, l.Units)
		for j, v := range slices.Concat(in, []float64{1})[:l.terms()] {
			for unit := range out {
				out[unit] += v * float64(l.Weights[j*l.Stride+unit])
			}
		}
		in = out
	}
	return in
}

func unchanged[T Float](columns int) Affine[T] {
	return Affine[T]{make([]T, columns), slices.Repeat([]T{1}, columns), make([]T, columns)}
}

func TestRowPassFindsFaults(t *testing.T) {
	onEveryPath(t, testRowFaults[float32, float32], testRowFaults[float64, float64])
	for _, path := range Paths() {
		testRowFaults[float32, float64](t, mustSet[float32](t, path))
	}
}

// testRowFaults uses tanh, which would hide an infinite input.
func testRowFaults[T, S Float](t *testing.T, s *Set[T]) {
	const columns = 23 // whole vectors, a quad, and single lanes
	layer := RowLayer[T]{Weights: slices.Repeat([]T{1}, 2*Lanes[float32]()), Inputs: columns, Units: columns, Activation: Tanh}
	input, output := unchanged[S](columns), unchanged[S](columns)
	pass := NewRowPass(s, input, output, [][]RowLayer[T]{{layer}})
	row, results := slices.Repeat([]S{1}, columns), guard.Copy(t, guard.End, make([]S, columns))
	for c := range columns {
		for _, bad := range []float64{math.NaN(), math.Inf(1), -2 * float64(Largest[T]())} {
			row[c] = S(bad)
			assert.False(t, pass.Run(results, row), "%v at input %d", bad, c)
		}
		row[c], output.Factor[c], output.Shift[c] = 1, Largest[S](), Largest[S]()
		assert.False(t, pass.Run(results, row), "an overflow at output %d", c)
		output.Shift[c] = 0
		assert.True(t, pass.Run(results, row))
	}
}

func TestRowPassesThatDoNotFitPanic(t *testing.T) {
	s := mustSet[float64](t, Auto)
	layer := RowLayer[float64]{Weights: make([]float64, 16), Inputs: 2, Units: 3, Stride: 8}
	biased := layer
	biased.Bias = true
	build := func(layers ...RowLayer[float64]) *RowPass[float64, float64] {
		return NewRowPass(s, unchanged[float64](2), unchanged[float64](3), [][]RowLayer[float64]{layers})
	}
	assert.Panics(t, func() { build(biased) }, "too few weights")
	assert.Panics(t, func() { build(layer, layer) }, "three outputs for two inputs")
	assert.Panics(t, func() { NewRowPass(s, unchanged[float32](2), unchanged[float32](3), [][]RowLayer[float64]{{layer}}) })
	pass := build(layer)
	assert.Panics(t, func() { pass.Run(make([]float64, 2), make([]float64, 2)) }, "too little room")
	assert.Panics(t, func() { pass.Run(make([]float64, 3), make([]float64, 1)) }, "too short a row")
}
