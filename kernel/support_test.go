package kernel

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rprop/rprop/internal/guard"
)

// onEveryPath runs one test body on every path, in both precisions.
func onEveryPath(t *testing.T, single func(*testing.T, *Set[float32]), double func(*testing.T, *Set[float64])) {
	for _, path := range Paths() {
		t.Run(path.String()+"/f32", func(t *testing.T) { single(t, mustSet[float32](t, path)) })
		t.Run(path.String()+"/f64", func(t *testing.T) { double(t, mustSet[float64](t, path)) })
	}
}

func mustSet[T Float](t testing.TB, path Path) *Set[T] {
	s, err := New[T](path)
	require.NoError(t, err)
	return s
}

func epsilon[T Float]() float64 { return float64(byPrecision[T](0x1p-23, 0x1p-52)) }

// span is the length of a matrix whose last row ends at its last column.
func span(rows, stride, columns int) int { return (rows-1)*stride + columns }

// fence makes operands that touch an unreadable page, and checks afterwards that
// the inputs are unchanged.
type fence[T Float] struct {
	t       *testing.T
	side    guard.Side
	random  *rand.Rand
	inputs  [][]T
	expects [][]T
}

// fenced runs body with the guard at either end. As lengths vary, so does the alignment.
func fenced[T Float](t *testing.T, name string, body func(f *fence[T])) {
	for _, side := range []guard.Side{guard.Start, guard.End} {
		t.Run(fmt.Sprint(name, side), func(t *testing.T) {
			f := &fence[T]{t: t, side: side, random: rand.New(rand.NewPCG(1, 2))}
			body(f)
			for i, input := range f.inputs {
				require.True(t, slices.Equal(f.expects[i], input), "input %d has changed", i)
			}
		})
	}
}

// values returns numbers from 0 to 1.
func (f *fence[T]) values(n int) []T {
	values := make([]T, n)
	for i := range values {
		values[i] = T(f.random.Float64())
	}
	return guard.Copy(f.t, f.side, values)
}

func (f *fence[T]) input(n int) []T {
	values := f.values(n)
	f.inputs, f.expects = append(f.inputs, values), append(f.expects, slices.Clone(values))
	return values
}

// output returns NaNs, which show both a value left unwritten and one read too early.
func (f *fence[T]) output(n int) []T {
	return guard.Copy(f.t, f.side, slices.Repeat([]T{T(math.NaN())}, n))
}

// matches checks a matrix against want, and that the gaps between its rows are as before.
func (f *fence[T]) matches(got, before []T, stride, columns int, relative float64, want func(row, column int) float64) {
	f.t.Helper()
	for i, v := range got {
		row, column := i/stride, i%stride
		if column >= columns {
			if v != before[i] && !math.IsNaN(float64(v)+float64(before[i])) || math.IsNaN(float64(v)) != math.IsNaN(float64(before[i])) {
				f.t.Fatalf("row %d is overwritten past its end, at %d", row, column)
			}
		} else if want := want(row, column); !(math.Abs(float64(v)-want) <= relative*math.Abs(want)) {
			f.t.Fatalf("row %d, column %d is %v, not %v", row, column, v, want)
		}
	}
}
