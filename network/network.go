// Package network describes feed-forward networks, their data and their losses.
//
// [New] builds a [Network] from a [Spec]: dense layers, which may have shortcuts
// and may look up ramps, categories and sparse inputs. Its weights are read and
// set as plain matrices, and [Network.Predict] runs it. Package rprop trains it on
// [Data], which [Pack] makes from any [Matrix].
//
// A [Predictor] runs an ensemble with scaling; most programs use rprop's Model.
package network

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/rprop/rprop/internal/enum"
	"github.com/rprop/rprop/internal/pass"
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
	Exp       = kernel.Exp

	SigmoidStepwise      = kernel.SigmoidStepwise
	TanhStepwise         = kernel.TanhStepwise
	LinearPiece          = kernel.LinearPiece
	LinearPieceSymmetric = kernel.LinearPieceSymmetric
)

// Errors for bad input wrap one of these.
var (
	ErrShape     = errors.New("wrong shape")
	ErrNotFinite = errors.New("not a finite number")
	ErrSetting   = enum.ErrSetting
)

// Span is the range of rows, or of indexes, from First up to End.
type Span struct{ First, End int }

// private keeps the embedded field unexported.
type private[V any] = pass.Private[V]

// Network is layers with their weights. Any number of goroutines may read it or
// predict with it, as long as none trains it or sets its weights. The zero
// Network has no layers, and whatever would run it returns an error.
type Network[T Float] struct {
	private[pass.Network[T]] //nolint:unused // pass.Open reaches it

	spec      Spec
	blocks    [][]Block // of each layer
	frozen    map[Weight]struct{}
	predictor atomic.Pointer[Predictor[T, T]] // made on first use
}

func (n *Network[T]) core() *pass.Network[T] { return pass.Open(n) }

// New returns a network with the weights that spec's Init and Seed give. They
// are the same on every machine.
func New[T Float](spec Spec) (*Network[T], error) {
	if err := spec.Check(); err != nil {
		return nil, err
	}
	if err := checkKnots[T](spec.Knots); err != nil {
		return nil, err
	}
	n := &Network[T]{spec: spec.clone()}
	*n.core() = newCore[T](n.spec)
	n.blocks = blocksOf(&n.core().Layout)
	n.initialise()
	return n, nil
}

// Spec returns a copy of the spec that the network was made from.
func (n *Network[T]) Spec() Spec { return n.spec.clone() }

// Inputs returns the number of values in an input row, without its sparse part.
func (n *Network[T]) Inputs() int { return n.spec.Inputs }

// Outputs returns the number of values in an output row.
func (n *Network[T]) Outputs() int {
	if len(n.spec.Layers) == 0 {
		return 0
	}
	return n.core().Last().Units
}

// Layers returns the hidden layers, then the output layer.
func (n *Network[T]) Layers() []Layer { return cloneLayers(n.spec.Layers) }

// NumWeights returns the number of weights, biases included.
func (n *Network[T]) NumWeights() int {
	count := 0
	for i, blocks := range n.blocks {
		for _, b := range blocks {
			count += b.Rows * n.spec.Layers[i].Units
		}
	}
	return count
}

// Clone returns an independent copy of n.
func (n *Network[T]) Clone() *Network[T] {
	clone := &Network[T]{spec: n.spec, blocks: n.blocks, frozen: maps.Clone(n.frozen)}
	*clone.core() = *n.core()
	clone.core().Params = kernel.Alloc[T](len(n.Params()))
	copy(clone.Params(), n.Params())
	return clone
}

// Convert returns a copy of n in precision To. The error wraps [ErrNotFinite]
// if a weight is too large for it.
func Convert[To, From Float](n *Network[From]) (*Network[To], error) {
	if n == nil {
		return nil, errNoNetwork
	}
	spec := n.spec
	spec.Init = Zeros
	converted, err := New[To](spec)
	if err != nil {
		return nil, err
	}
	converted.spec.Init, converted.frozen = n.spec.Init, maps.Clone(n.frozen)
	for i, l := range spec.Layers {
		for k, from := range n.blocks[i] {
			to := converted.blocks[i][k]
			for r := range from.Rows {
				row := converted.Params()[to.index(0, r):][:l.Units]
				for unit, w := range n.Params()[from.index(0, r):][:l.Units] {
					row[unit] = To(w)
				}
				if unit := slices.IndexFunc(row, notFinite); unit >= 0 {
					return nil, fmt.Errorf("%w: %v", ErrNotFinite, Weight{i, unit, from.Input + r})
				}
			}
		}
	}
	return converted, nil
}

var errNoNetwork = fmt.Errorf("%w: a network is missing, or was not made by New", ErrShape)

func notFinite[T Float](v T) bool { return !kernel.Finite(v) }
