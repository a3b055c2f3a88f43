package pass

import (
	"slices"

	"github.com/rprop/rprop/kernel"
)

// Ensemble is networks with like inputs and outputs, whose outputs are added up.
type Ensemble[T Float] struct {
	Members []*Weights[T]
	Shares  []T // a factor for each member; nil for ones
}

// NewEnsemble returns the ensemble of nets. Those with the same knots, or the same
// categories, share an index, so that a row is located once for all of them.
func NewEnsemble[T Float](set *kernel.Set[T], nets []*Network[T], shares []T) Ensemble[T] {
	e := Ensemble[T]{Shares: shares}
	var distinct []*kernel.Index[T]
	for _, net := range nets {
		member := *net
		member.lookups = slices.Clone(net.lookups)
		for k, l := range member.lookups {
			if i := slices.IndexFunc(distinct, l.index.Equal); i >= 0 {
				member.lookups[k].index = distinct[i]
			} else {
				distinct = append(distinct, l.index)
			}
		}
		e.Members = append(e.Members, NewWeights(set, &member))
	}
	return e
}

// Share returns the factor of one member.
func (e *Ensemble[T]) Share(member int) T {
	if e.Shares == nil {
		return 1
	}
	return e.Shares[member]
}

// Forward is one goroutine's workspace for predicting a panel of rows.
type Forward[T Float] struct {
	// Ahead is where the caller will find the next panel's rows, which are prefetched.
	Ahead *kernel.Buffer[T]
	// Total is the panel of results.
	Total []T

	members    []workspace[T]
	outputs    []T // of each member in turn
	shares     []T
	aheadLines int
	ops        [kernel.PanelLines + 1][]kernel.Op // by lines; made on first use
}

// NewForward returns a workspace that reads the panel inputs: a row's values, and a one.
func (e *Ensemble[T]) NewForward(inputs []T, aheadLines int) *Forward[T] {
	outputs := e.Members[0].net.Last().Units
	f := &Forward[T]{Ahead: kernel.NewBuffer(inputs), outputs: newPanel[T](len(e.Members) * outputs), aheadLines: aheadLines}
	if f.Total = f.outputs; len(e.Members) > 1 || e.Shares != nil {
		f.Total = newPanel[T](outputs)
		for m := range e.Members {
			f.shares = append(f.shares, e.Share(m))
		}
	}
	// The members run one after another, so like layers share their memory.
	type place struct{ layer, units int }
	hidden, widest := map[place]kernel.Ref[T]{}, 0
	for _, w := range e.Members {
		widest = max(widest, w.net.widestTable())
	}
	byRow, entries := kernel.Fixed(newPanel[T](widest)), entriesByIndex[T]{}
	for m, w := range e.Members {
		space := newWorkspace(w, kernel.Fixed(inputs), entries)
		space.byRow = byRow
		for i := range space.stages {
			s, at := &space.stages[i], place{i, space.stages[i].Units}
			if i == len(space.stages)-1 {
				s.outputs = kernel.Fixed(f.outputs[m*outputs*kernel.PanelRows[T]():])
			} else if shared, ok := hidden[at]; ok {
				s.outputs = shared
			} else {
				s.outputs = newOutputs[T](s.Units)
				hidden[at] = s.outputs
			}
		}
		f.members = append(f.members, space)
	}
	return f
}

// Run sets the first rows of Total, from those of the inputs and of sparse.
func (f *Forward[T]) Run(rows int, sparse *SparseRows[T]) {
	lines := kernel.Lines[T](rows)
	if f.ops[lines] == nil {
		f.ops[lines] = f.compile(lines)
	}
	for m := range f.members {
		f.members[m].setSparse(sparse, 0, rows)
	}
	kernel.Run(f.ops[lines])
}

func (f *Forward[T]) compile(lines int) []kernel.Op {
	c := compiler[T]{lines: lines, ahead: f.Ahead.At(0), aheadLines: f.aheadLines}
	for m := range f.members {
		c.workspace = &f.members[m]
		c.forward(false)
	}
	if f.shares != nil {
		c.add(c.set.Multiply(kernel.Product[T]{
			C: kernel.Fixed(f.Total), A: kernel.Fixed(f.outputs), B: kernel.Fixed(f.shares),
			M: 1, K: len(f.shares), Lines: kernel.Lines[T](len(f.Total)), AStride: len(f.Total), BStrideK: 1,
		}))
	}
	return c.ops
}

// NewRowPass returns the pass for a single row, which has its units in lanes. It
// maps the row by input, and the ensemble's total by output.
func NewRowPass[T, S Float](e *Ensemble[T], input, output kernel.Affine[S]) *kernel.RowPass[T, S] {
	networks := make([][]kernel.RowLayer[T], len(e.Members))
	for m, w := range e.Members {
		for i := range w.net.Layers {
			networks[m] = append(networks[m], w.rowLayer(i))
		}
	}
	p := kernel.NewRowPass(e.Members[0].set, input, output, networks)
	if e.Shares != nil {
		p.SetShares(e.Shares)
	}
	return p
}

func (w *Weights[T]) rowLayer(layer int) kernel.RowLayer[T] {
	l := &w.net.Layers[layer]
	row := kernel.RowLayer[T]{Units: l.Units, Stride: l.Stride, Activation: l.Activation}
	for k := range l.Sources {
		s := &l.Sources[k]
		source := kernel.RowSource[T]{From: s.From, Inputs: s.Inputs, Weights: w.net.Params[s.Offset:], Bias: s.Terms > s.Inputs}
		if s.From == Numbers {
			source.First = w.net.firstFeature(s)
		}
		row.Sources = append(row.Sources, source)
	}
	for k := 0; k < len(w.net.lookups) && l.LooksUp; k++ {
		from := &w.net.lookups[k]
		row.Lookups = append(row.Lookups, kernel.RowLookup[T]{Index: from.index, Table: w.table(layer, from), Stride: l.TableStride})
	}
	return row
}

// RowCost estimates the work of predicting a row without a sparse part, in multiplications.
func (lay *Layout) RowCost() int64 {
	cost := int64(0)
	for i := range lay.Layers {
		l := &lay.Layers[i]
		cost += int64(l.Terms)*int64(l.Units) + lay.entries()*int64(l.gathered)
	}
	return cost
}

// entries returns the number of table rows that a row's ramps and codes read.
func (lay *Layout) entries() int64 { return int64(2*len(lay.RampTables) + len(lay.CategoryTables)) }
