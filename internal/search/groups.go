package search

import (
	"math"
	"slices"

	"github.com/rprop/rprop/internal/portable"
	"github.com/rprop/rprop/network"
)

// Part is a range of a network's parameters that share a step and a penalty.
type Part struct {
	First, End int
	kind       network.BlockKind
	// column is the input that a part of the first layer reads, or −1.
	column, rows int
}

// Parts returns those of a network, in rising order. If byColumn is set, each
// input of the first layer has its own.
func Parts[T network.Float](net *network.Network[T], byColumn bool) (parts []Part) {
	codes := len(net.Spec().Categories)
	for _, b := range net.Blocks() {
		p := Part{First: b.Offset, End: b.Offset + b.Rows*b.Stride, kind: b.Kind, column: -1, rows: b.Rows}
		switch {
		case !byColumn || b.Layer > 0:
		case b.Kind == network.CategoryBlock:
			p.column = b.Source
		case b.Kind == network.RampBlock:
			p.column = codes + b.Source
		case b.Kind == network.NumberBlock:
			parts = slices.Grow(parts, b.Rows)
			for number := range b.Rows {
				first := b.Offset + number*b.Stride
				parts = append(parts, Part{First: first, End: first + b.Stride, kind: b.Kind, column: codes + number, rows: 1})
			}
			continue
		}
		parts = append(parts, p)
	}
	slices.SortFunc(parts, func(a, b Part) int { return a.First - b.First })
	return parts
}

// Reweigh sets each column's factor on its penalties, as the adaptive lasso does
// (Zou, 2006): above one if its weights are smaller than the mean column's, and
// below if they are larger. Useless inputs are then switched off at little cost
// to the useful ones.
func Reweigh[T network.Float](factors []float64, parts []Part, weights []T, selection float64) {
	clear(factors)
	for _, p := range parts {
		if p.column < 0 {
			continue
		}
		var even, odd T
		for w := weights[p.First:p.End]; len(w) > 1; w = w[2:] { // strides are even
			even, odd = even+T(w[0]*w[0]), odd+T(w[1]*w[1])
		}
		squares := float64(even + odd)
		if p.kind == network.CategoryBlock { // a row has only one of the levels
			squares /= math.Sqrt(float64(p.rows))
		}
		factors[p.column] += squares
	}
	mean := 0.0
	for c, squares := range factors {
		factors[c] = math.Sqrt(squares)
		mean += factors[c] / float64(len(factors))
	}
	// The floor, a share of the mean, lets a column come back. The least factor keeps
	// one that chance has favoured from fitting the noise freely.
	const floor, least = 0.2, 0.4
	for c, norm := range factors {
		if factors[c] = 1; mean > 0 && mean < math.MaxFloat64 {
			factors[c] = max(portable.Pow((1+floor)/(norm/mean+floor), selection), least)
		}
	}
}

// Of returns a part's factor on the steps, and its penalty, given each column's factor on that.
func (s *Settings) Of(p Part, factors []float64) (step float64, penalty Penalty) {
	const lookupStep = 1.4 // a row moves few of these weights
	switch step = s.Step; p.kind {
	case network.NumberBlock:
		penalty = s.OnNumbers
	case network.LayerBlock:
		penalty = s.OnUnits
	case network.RampBlock:
		penalty, step = s.OnRamps, step*lookupStep
	case network.CategoryBlock, network.SparseBlock:
		penalty, step = s.OnLevels, step*lookupStep
	}
	if p.column >= 0 {
		penalty = penalty.times(factors[p.column], factors[p.column])
	}
	return step, penalty
}
