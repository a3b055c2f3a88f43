// Package network describes dense feed-forward networks and runs them.
//
// [New] builds a [Network] from a [Spec]. Its weights are read and set as plain
// matrices, and [Network.Predict] runs it. Package rprop trains it.
//
// [Data], [Plan], [Backprop] and [Predictor] are the pieces that training and fast
// prediction are made of; most programs never name them.
package network

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/rprop/rprop/internal/enum"
	"github.com/rprop/rprop/kernel"
)

// Float is a precision that a network computes in.
type Float = kernel.Float

// Activation is the function that a layer applies to its weighted sums.
type Activation = kernel.Activation

// The activations; [kernel.Activation] gives their formulas.
const (
	Linear    = kernel.Linear
	Sigmoid   = kernel.Sigmoid
	Tanh      = kernel.Tanh
	ReLU      = kernel.ReLU
	Softsign  = kernel.Softsign
	Softmax   = kernel.Softmax
	LeakyReLU = kernel.LeakyReLU
	ELU       = kernel.ELU
	Softplus  = kernel.Softplus
	SiLU      = kernel.SiLU
	GELU      = kernel.GELU
)

// Size limits. They turn a mistyped or forged size into an error.
const (
	MaxWidth   = 1 << 20 // inputs, or units in one layer
	MaxLayers  = 1 << 10
	MaxWeights = 1 << 27 // in all layers together
)

// Errors for bad input wrap one of these.
var (
	ErrShape     = errors.New("wrong shape")
	ErrNotFinite = errors.New("not a finite number")
	ErrSetting   = enum.ErrSetting
)

// Layer describes one dense layer.
type Layer struct {
	Units      int
	Activation Activation
	NoBias     bool
}

// Spec describes a network and its starting weights.
type Spec struct {
	Inputs int
	Layers []Layer // the hidden layers, then the output layer
	Init   Init
	Seed   uint64
}

// Network is a stack of dense layers. Any number of goroutines may read it or
// predict with it, as long as none trains it or sets its weights.
type Network[T Float] struct {
	layout
	params    []T
	predictor atomic.Pointer[Predictor[T, T]] // made on first use
}

// New returns a network with the weights that spec's Init and Seed give. They
// are the same on every machine.
func New[T Float](spec Spec) (*Network[T], error) {
	if err := spec.Check(); err != nil {
		return nil, err
	}
	n := &Network[T]{layout: newLayout[T](spec)}
	n.params = kernel.Alloc[T](n.size)
	n.initialise(spec.Init, spec.Seed)
	return n, nil
}

// Check returns the error that [New] would, without allocating the weights.
func (s Spec) Check() error {
	if s.Inputs < 1 || s.Inputs > MaxWidth {
		return fmt.Errorf("%w: %d inputs; a network takes 1 to %d", ErrShape, s.Inputs, MaxWidth)
	}
	if len(s.Layers) < 1 || len(s.Layers) > MaxLayers {
		return fmt.Errorf("%w: %d layers; a network has 1 to %d", ErrShape, len(s.Layers), MaxLayers)
	}
	if s.Init < Auto || s.Init > Zeros {
		return fmt.Errorf("%w: unknown initialisation %d", ErrSetting, s.Init)
	}
	inputs, weights := int64(s.Inputs), int64(0)
	for i, l := range s.Layers {
		if l.Units < 1 || l.Units > MaxWidth {
			return fmt.Errorf("%w: layer %d has %d units; a layer has 1 to %d", ErrShape, i, l.Units, MaxWidth)
		}
		if !l.Activation.Valid() {
			return fmt.Errorf("%w: layer %d has the activation %v", ErrSetting, i, l.Activation)
		}
		weights += (inputs + 1) * int64(l.Units)
		inputs = int64(l.Units)
	}
	if weights > MaxWeights {
		return fmt.Errorf("%w: %d weights; the limit is %d", ErrShape, weights, MaxWeights)
	}
	return nil
}

// Inputs returns the number of values in an input row.
func (n *Network[T]) Inputs() int { return n.layers[0].inputs }

// Outputs returns the number of values in an output row.
func (n *Network[T]) Outputs() int { return n.layers[len(n.layers)-1].Units }

// Layers returns the hidden layers, then the output layer.
func (n *Network[T]) Layers() []Layer {
	layers := make([]Layer, len(n.layers))
	for i, l := range n.layers {
		layers[i] = l.Layer
	}
	return layers
}

// NumWeights returns the number of weights, biases included.
func (n *Network[T]) NumWeights() int {
	count := 0
	for _, l := range n.layers {
		count += l.fanIn * l.Units
	}
	return count
}

// Clone returns an independent copy of n.
func (n *Network[T]) Clone() *Network[T] {
	clone := &Network[T]{layout: n.layout, params: kernel.Alloc[T](n.size)}
	copy(clone.params, n.params)
	return clone
}

// Convert returns a copy of n in precision To. The error wraps [ErrNotFinite]
// if a weight is too large for it.
func Convert[To, From Float](n *Network[From]) (*Network[To], error) {
	converted, err := New[To](Spec{Inputs: n.Inputs(), Layers: n.Layers(), Init: Zeros})
	if err != nil {
		return nil, err
	}
	for i, from := range n.layers {
		to := converted.layers[i]
		for input := range from.fanIn {
			row := converted.params[to.index(0, input):][:to.Units]
			for unit, w := range n.params[from.index(0, input):][:from.Units] {
				row[unit] = To(w)
			}
			if unit := slices.IndexFunc(row, notFinite); unit >= 0 {
				return nil, fmt.Errorf("%w: layer %d, unit %d, weight %d", ErrNotFinite, i, unit, input)
			}
		}
	}
	return converted, nil
}

func notFinite[T Float](v T) bool { return !kernel.Finite(v) }
