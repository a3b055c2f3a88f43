package kernel

import (
	"slices"
	"sync"
	"unsafe"

	"github.com/rprop/rprop/internal/race"
)

// RowLayer describes a layer. Its sums start from its lookups, gathered in turn,
// and then each source's finished sum is added. Each row of weights is
// read up to a whole number of lines.
type RowLayer[T Float] struct {
	Lookups    []RowLookup[T]
	Sources    []RowSource[T]
	Units      int
	Stride     int // of the sources' weights
	Activation Activation
}

// RowLookup is a table, whose index takes the mapped row's columns as its features.
type RowLookup[T Float] struct {
	Index  *Index[T]
	Table  []T
	Stride int
}

// RowSource is the sum
//
//	Σ input[First+j]·Weights[j·Stride+unit]
//
// for j < Inputs, and with Bias one more j, whose input is one.
type RowSource[T Float] struct {
	From          int // an earlier layer, or −1 for the mapped row
	First, Inputs int
	Weights       []T
	Bias          bool
}

func (s *RowSource[T]) terms() int { return s.Inputs + flag(s.Bias) }

// RowPass takes one row at a time through some networks, with units in lanes. A
// row gets the bits that it would get in a panel. It is safe for concurrent use.
type RowPass[T, S Float] struct {
	set             *Set[T]
	input, output   Affine[S]
	inputs, outputs int
	shares          []T // of the networks
	layers          []placedLayer[T]
	indexes         []*Index[T] // of the lookups; networks with the same knots or levels share one
	// Scratch memory holds the inputs, the hidden units, and from total on each network's outputs.
	total, scratchLength int
	spaces               sync.Pool

	forward func(call *rowCall, results, row, scratch unsafe.Pointer) (faults int) // nil on the generic path
	calls   []rowCall
	small   bool // needs one call, and no more scratch than that call's frame
}

// placedLayer has the offsets in the scratch memory of its outputs, and as the
// First of each source, of that source's inputs.
type placedLayer[T Float] struct {
	RowLayer[T]
	out int
}

// rowSpace is one goroutine's memory.
type rowSpace[T Float] struct {
	scratch []T
	entries []*Entries[T] // for each index
	starts  [2]int        // of a sparse row
	gathers []Op
}

func wholeLines[T Float](n int) int { return Lines[T](n) * Lanes[T]() }

// NewRowPass returns the pass that maps a row by input, and the sum of the
// networks' outputs by output. It panics unless all of these fit together, and
// the rows are at least as precise as the networks.
func NewRowPass[T, S Float](s *Set[T], input, output Affine[S], networks [][]RowLayer[T]) *RowPass[T, S] {
	if sizeOf[S]() < sizeOf[T]() {
		panic("kernel: the rows are less precise than the networks")
	}
	first := networks[0]
	p := &RowPass[T, S]{set: s, outputs: first[len(first)-1].Units, shares: slices.Repeat([]T{1}, len(networks))}
	for _, l := range slices.Concat(networks...) {
		p.noteInputs(&l)
	}
	p.input, p.output = input.Columns(0, p.inputs), output.Columns(0, p.outputs)
	p.place(networks)
	p.spaces.New = func() any { return p.newSpace() }
	if len(p.indexes) > 0 {
		p.spaces.Put(p.newSpace()) // which checks the tables
	}
	if s.asm != nil {
		p.forward, p.calls = s.asm.forwardRow, p.describeCalls()
		p.small = len(p.calls) == 1 && len(p.indexes) == 0 && p.scratchLength*sizeOf[T]() <= s.asm.forwardRowRoom
	}
	return p
}

// SetShares weighs the networks' outputs, which are then summed as the terms of a
// [Product] are. It must not overlap a run.
func (p *RowPass[T, S]) SetShares(shares []T) {
	if len(shares) != len(p.shares) {
		panic("kernel: the shares are not one for each network")
	}
	copy(p.shares, shares)
	if p.calls != nil {
		p.calls[len(p.calls)-1].networks = len(shares)
	}
}

// noteInputs records what a layer reads of the row.
func (p *RowPass[T, S]) noteInputs(l *RowLayer[T]) {
	for _, source := range l.Sources {
		if source.From < 0 {
			p.inputs = max(p.inputs, source.First+source.Inputs)
		}
	}
	for _, lookup := range l.Lookups {
		if x := lookup.Index; !slices.ContainsFunc(p.indexes, x.Equal) {
			p.indexes, p.inputs = append(p.indexes, x), max(p.inputs, x.features())
		}
	}
}

// place orders the layers by depth, so that one network's latency hides another's.
func (p *RowPass[T, S]) place(networks [][]RowLayer[T]) {
	p.total = wholeLines[T](p.inputs)
	p.scratchLength = p.total + len(networks)*wholeLines[T](p.outputs)
	var byDepth [][]placedLayer[T]
	for n, layers := range networks {
		placed := []placedLayer[T]{{RowLayer: RowLayer[T]{Units: p.inputs}}} // the row, and then the layers
		for depth, l := range layers {
			last := depth == len(layers)-1
			if last && l.Units != p.outputs || !l.Activation.Valid() || len(l.Sources)+len(l.Lookups) == 0 {
				panic("kernel: the layers do not fit together")
			}
			l.Sources, l.Lookups = slices.Clone(l.Sources), slices.Clone(l.Lookups)
			for i := range l.Sources {
				l.placeSource(&l.Sources[i], &placed[l.Sources[i].From+1])
			}
			out := p.total + n*wholeLines[T](p.outputs)
			if !last {
				out, p.scratchLength = p.scratchLength, p.scratchLength+wholeLines[T](l.Units)
			}
			if depth == len(byDepth) {
				byDepth = append(byDepth, nil)
			}
			placed = append(placed, placedLayer[T]{l, out})
			byDepth[depth] = append(byDepth[depth], placedLayer[T]{l, out})
		}
	}
	p.layers = slices.Concat(byDepth...)
}

func (l *RowLayer[T]) placeSource(s *RowSource[T], from *placedLayer[T]) {
	if s.First < 0 || s.Inputs < 0 || s.Inputs > from.Units-s.First {
		panic("kernel: a layer reads more than its source has")
	}
	s.First += from.out
	s.Weights = s.Weights[:Fixed(s.Weights).matrix(s.terms(), l.Stride, wholeLines[T](l.Units)).length]
}

func (p *RowPass[T, S]) newSpace() *rowSpace[T] {
	space := &rowSpace[T]{scratch: Alloc[T](p.scratchLength)}
	for _, x := range p.indexes {
		space.entries = append(space.entries, x.NewEntries())
	}
	for _, l := range p.layers {
		for i, lookup := range l.Lookups {
			space.gathers = append(space.gathers, p.set.Gather(Lookup[T]{
				Entries: space.entries[slices.IndexFunc(p.indexes, lookup.Index.Equal)], Table: Fixed(lookup.Table), Units: Fixed(space.scratch[l.out:]),
				Rows: 1, Lines: Lines[T](l.Units), TableStride: lookup.Stride, UnitStride: wholeLines[T](l.Units), Accumulate: i > 0,
			}))
		}
	}
	return space
}

// Run sets results from row, and reports whether they and the mapped row are
// finite. The two may be the same memory.
func (p *RowPass[T, S]) Run(results, row []S) bool {
	if !p.small || race.Enabled || len(row) < p.inputs {
		return p.RunSparse(results, row, nil, nil)
	}
	_ = results[p.outputs-1]
	return p.forward(&p.calls[0], unsafe.Pointer(&results[0]), unsafe.Pointer(unsafe.SliceData(row)), nil) == 0
}

// RunSparse is [RowPass.Run] for a row with a sparse part, which is not mapped.
func (p *RowPass[T, S]) RunSparse(results, row []S, indexes []int32, values []T) bool {
	results, row = results[:p.outputs:len(results)], row[:p.inputs:len(row)]
	if race.Enabled {
		race.Read(row)
		race.Write(results)
		for _, l := range p.layers {
			for _, source := range l.Sources {
				race.Read(source.Weights)
			}
		}
	}
	to, from := unsafe.Pointer(&results[0]), unsafe.Pointer(unsafe.SliceData(row))
	if p.small {
		return p.forward(&p.calls[0], to, from, nil) == 0
	}
	space := p.spaces.Get().(*rowSpace[T])
	defer p.spaces.Put(space)
	if p.forward == nil || len(p.indexes) > 0 {
		if !Apply(space.scratch, row, &p.input) {
			return false
		}
		space.lookUp(indexes, values)
	}
	if p.forward == nil {
		return p.runGeneric(results, space.scratch)
	}
	for i := range p.calls {
		if p.forward(&p.calls[i], to, from, unsafe.Pointer(&space.scratch[0])) != 0 {
			return false
		}
	}
	return true
}

// lookUp starts the sums of all layers that have lookups, which need only the row.
func (s *rowSpace[T]) lookUp(indexes []int32, values []T) {
	s.starts[1] = len(indexes)
	for _, e := range s.entries {
		if e.index.kind == sparseIndex {
			e.SetSparse(s.starts[:], indexes, values)
		} else {
			e.locateGeneric(s.scratch, 1, 1)
		}
	}
	Run(s.gathers)
	for _, e := range s.entries {
		if e.index.kind == sparseIndex {
			e.SetSparse(nil, nil, nil) // lets go of the caller's row
		}
	}
}
