package kernel

import (
	"slices"
	"sync"
	"unsafe"

	"github.com/rprop/rprop/internal/race"
)

// RowLayer describes a dense layer, whose outputs are
//
//	Activation(Σ input[j]·Weights[j·Stride+unit])
//
// for j < Inputs, and with Bias one more j, whose input is one. Each row of
// Weights is read up to a whole number of lines.
type RowLayer[T Float] struct {
	Weights               []T
	Inputs, Units, Stride int
	Bias                  bool
	Activation            Activation
}

// RowPass takes one row at a time through some networks, with units in lanes. A
// row gets the bits that it would get in a panel. It is safe for concurrent use.
type RowPass[T, S Float] struct {
	input, output   Affine[S]
	inputs, outputs int
	networks        int
	layers          []placedLayer[T]
	// Scratch memory holds the inputs, the hidden units, and from total on each network's outputs.
	total, scratchLength int
	scratch              sync.Pool

	forward func(call *rowCall, results, row, scratch unsafe.Pointer) (faults int) // nil on the generic path
	calls   []rowCall
	small   bool // needs one call, and no more scratch than that call's frame
}

// placedLayer has the offsets of its inputs and outputs in the scratch memory.
type placedLayer[T Float] struct {
	RowLayer[T]
	in, out int
}

func (l *RowLayer[T]) terms() int {
	if l.Bias {
		return l.Inputs + 1
	}
	return l.Inputs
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
	p := &RowPass[T, S]{inputs: first[0].Inputs, outputs: first[len(first)-1].Units, networks: len(networks)}
	p.input, p.output = input.Columns(0, p.inputs), output.Columns(0, p.outputs)
	p.place(networks)
	p.scratch.New = func() any { scratch := Alloc[T](p.scratchLength); return &scratch }
	if s.asm != nil {
		p.forward, p.calls = s.asm.forwardRow, p.describeCalls()
		p.small = len(p.calls) == 1 && p.scratchLength*sizeOf[T]() <= s.asm.forwardRowRoom
	}
	return p
}

// place orders the layers by depth, so that one network's latency hides another's.
func (p *RowPass[T, S]) place(networks [][]RowLayer[T]) {
	p.total = wholeLines[T](p.inputs)
	p.scratchLength = p.total + len(networks)*wholeLines[T](p.outputs)
	var byDepth [][]placedLayer[T]
	for n, layers := range networks {
		in, inputs := 0, p.inputs
		for depth, l := range layers {
			last := depth == len(layers)-1
			if l.Inputs != inputs || last && l.Units != p.outputs || !l.Activation.Valid() {
				panic("kernel: the layers do not fit together")
			}
			l.Weights = l.Weights[:Fixed(l.Weights).matrix(l.terms(), l.Stride, wholeLines[T](l.Units)).length]
			out := p.total + n*wholeLines[T](p.outputs)
			if !last {
				out, p.scratchLength = p.scratchLength, p.scratchLength+wholeLines[T](l.Units)
			}
			if depth == len(byDepth) {
				byDepth = append(byDepth, nil)
			}
			byDepth[depth] = append(byDepth[depth], placedLayer[T]{l, in, out})
			in, inputs = out, l.Units
		}
	}
	p.layers = slices.Concat(byDepth...)
}

// Run sets results from row, and reports whether they and the mapped row are
// finite. The two may be the same memory.
func (p *RowPass[T, S]) Run(results, row []S) bool {
	_, _ = results[p.outputs-1], row[p.inputs-1]
	if race.Enabled {
		race.Read(row[:p.inputs])
		race.Write(results[:p.outputs])
		for _, l := range p.layers {
			race.Read(l.Weights)
		}
	}
	if p.small {
		return p.forward(&p.calls[0], unsafe.Pointer(&results[0]), unsafe.Pointer(&row[0]), nil) == 0
	}
	return p.runInScratch(results, row)
}

func (p *RowPass[T, S]) runInScratch(results, row []S) bool {
	scratch := p.scratch.Get().(*[]T)
	defer p.scratch.Put(scratch)
	if p.forward == nil {
		return p.runGeneric(results, row, *scratch)
	}
	for i := range p.calls {
		if p.forward(&p.calls[i], unsafe.Pointer(&results[0]), unsafe.Pointer(&row[0]), unsafe.Pointer(&(*scratch)[0])) != 0 {
			return false
		}
	}
	return true
}
