package pass

import (
	"github.com/rprop/rprop/kernel"
	"github.com/rprop/rprop/parallel"
)

// Network is a layout with its weights.
type Network[T Float] struct {
	Layout
	Params  []T
	lookups []lookup[T] // at most one of each kind, in the order of their tables
	knots   [][]T
}

// lookup is all of a network's ramps, all its categories, or its sparse inputs.
type lookup[T Float] struct {
	kind     lookupKind
	index    *kernel.Index[T]
	firstRow int // among a layer's tables
}

type lookupKind int

const (
	ramps lookupKind = iota
	categories
	sparse
)

// NewNetwork returns a network whose weights are zero. It keeps its arguments' slices.
func NewNetwork[T Float](row Row, layers []Layer) Network[T] {
	n := Network[T]{Layout: newLayout[T](row, layers)}
	n.Params = kernel.Alloc[T](n.Size)
	if len(n.RampTables) > 0 {
		n.knots = make([][]T, len(n.Knots))
		for _, t := range n.RampTables {
			for _, knot := range n.Knots[t.Input] {
				n.knots[t.Input] = append(n.knots[t.Input], T(knot))
			}
		}
		n.lookups = append(n.lookups, lookup[T]{ramps, kernel.Ramps(len(n.Categories), n.knots), 0})
	}
	if len(n.Categories) > 0 {
		n.lookups = append(n.lookups, lookup[T]{categories, kernel.Categories[T](0, n.Categories), n.rampRows})
	}
	if n.Sparse > 0 {
		n.lookups = append(n.lookups, lookup[T]{sparse, kernel.Sparse[T](n.Sparse), n.SparseTable.First})
	}
	return n
}

// Weights is a network's weights in all the forms that a set of kernels reads.
// Workspaces on several goroutines may share it.
type Weights[T Float] struct {
	net *Network[T]
	set *kernel.Set[T]
	// A number's ramps are ones, a fraction, and zeros, so their weighted sum lies
	// between two prefix sums of their weights.
	prefixSums [][]T                        // for each layer that looks up ramps
	paired     map[*Source]pairedWeights[T] // for the products in bfloat16
	refresh    opsJob
}

// NewWeights returns the forms of net's present weights.
func NewWeights[T Float](set *kernel.Set[T], net *Network[T]) *Weights[T] {
	w := &Weights[T]{net: net, set: set, prefixSums: make([][]T, len(net.Layers))}
	for i := range net.Layers {
		if l := &net.Layers[i]; l.LooksUp && net.rampRows > 0 {
			index := net.lookups[0].index
			w.prefixSums[i] = kernel.Alloc[T](index.TableRows() * l.TableStride)
			w.refresh = append(w.refresh, set.PrefixSums(index, kernel.Fixed(w.prefixSums[i]),
				kernel.Fixed(net.Params[l.TableOffset:]), kernel.Lines[T](l.Units), l.TableStride))
		}
	}
	w.Refresh(nil)
	return w
}

// Refresh must be called between a change to the network's weights and the next pass.
// Helpers share that, if it is large.
func (w *Weights[T]) Refresh(helpers *parallel.Pool) {
	const leastShared = 1 << 15 // weights
	if helpers != nil && len(w.paired) > 0 && w.net.Size >= leastShared {
		helpers.Run(len(w.refresh), &w.refresh)
	} else {
		kernel.Run(w.refresh)
	}
}

// table returns the rows that a layer gathers for one lookup.
func (w *Weights[T]) table(layer int, from *lookup[T]) []T {
	if from.kind == ramps {
		return w.prefixSums[layer]
	}
	l := &w.net.Layers[layer]
	return w.net.Params[l.TableOffset+from.firstRow*l.TableStride:]
}
