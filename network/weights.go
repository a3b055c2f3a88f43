package network

import (
	"fmt"
	"iter"
	"slices"
)

// Weights returns a copy of one layer's weights, as w[unit][input], and of its
// biases, which are nil if it has none. Layers count from zero; both results are
// nil for a layer that does not exist.
func (n *Network[T]) Weights(layer int) (w [][]T, bias []T) {
	return n.Matrices(n.params, layer)
}

// SetWeights replaces one layer's weights and biases, given as [Network.Weights]
// returns them. After an error nothing has changed.
func (n *Network[T]) SetWeights(layer int, w [][]T, bias []T) error {
	if layer < 0 || layer >= len(n.layers) {
		return fmt.Errorf("%w: there is no layer %d in a network of %d", ErrShape, layer, len(n.layers))
	}
	l := n.layers[layer]
	if biases := (l.fanIn - l.inputs) * l.Units; len(w) != l.Units || len(bias) != biases {
		return fmt.Errorf("%w: layer %d takes %d rows of weights and %d biases, not %d and %d",
			ErrShape, layer, l.Units, biases, len(w), len(bias))
	}
	for unit, row := range w {
		if len(row) != l.inputs {
			return fmt.Errorf("%w: layer %d, unit %d has %d weights, not %d", ErrShape, layer, unit, len(row), l.inputs)
		}
		if input := slices.IndexFunc(row, notFinite); input >= 0 {
			return fmt.Errorf("%w: layer %d, unit %d, weight %d is %v", ErrNotFinite, layer, unit, input, row[input])
		}
	}
	if unit := slices.IndexFunc(bias, notFinite); unit >= 0 {
		return fmt.Errorf("%w: layer %d, bias %d is %v", ErrNotFinite, layer, unit, bias[unit])
	}

	for unit, row := range w {
		for input, weight := range row {
			n.params[l.index(unit, input)] = weight
		}
	}
	if !l.NoBias {
		copy(n.params[l.index(0, l.inputs):], bias)
	}
	return nil
}

// Params returns the network's own storage for all its weights and biases: the
// vector that an optimiser updates. Gradients have the same layout, which suits
// the kernels and holds some padding that must stay zero. [Network.Matrices] and
// [Network.Indexes] make sense of it.
func (n *Network[T]) Params() []T { return n.params }

// Matrices is [Network.Weights] for any vector laid out as [Network.Params],
// such as a gradient. Both results are nil for a vector of another length.
func (n *Network[T]) Matrices(vector []T, layer int) (w [][]T, bias []T) {
	if layer < 0 || layer >= len(n.layers) || len(vector) != n.size {
		return nil, nil
	}
	l := n.layers[layer]
	w = NewRows[T](l.Units, l.inputs)
	for unit, row := range w {
		for input := range row {
			row[input] = vector[l.index(unit, input)]
		}
	}
	if !l.NoBias {
		bias = slices.Clone(vector[l.index(0, l.inputs):][:l.Units])
	}
	return w, bias
}

// Indexes yields the layer of every weight and its index in [Network.Params], in
// an order that no release changes: layer by layer and unit by unit, each unit's
// bias before its weights.
func (n *Network[T]) Indexes() iter.Seq2[int, int] {
	return func(yield func(layer, index int) bool) {
		for i, l := range n.layers {
			for unit := range l.Units {
				if !l.NoBias && !yield(i, l.index(unit, l.inputs)) {
					return
				}
				for input := range l.inputs {
					if !yield(i, l.index(unit, input)) {
						return
					}
				}
			}
		}
	}
}

// NewRows returns a zero matrix whose rows share one allocation.
func NewRows[T Float](rows, columns int) [][]T { return split(make([]T, rows*columns), rows, columns) }

func split[T Float](values []T, rows, columns int) [][]T {
	matrix := make([][]T, rows)
	for r := range matrix {
		matrix[r] = values[r*columns : (r+1)*columns : (r+1)*columns]
	}
	return matrix
}
