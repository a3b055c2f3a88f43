package network

import (
	"cmp"
	"fmt"

	"github.com/rprop/rprop/kernel"
)

// rowSpace is a workspace for one row, which has its units in lanes.
type rowSpace[T Float] struct {
	inputs, spare []T
	layers        [2][]T // each layer reads one and writes the other
	column        []T    // a panel, of which softmax uses the first row
	total         []T    // of the networks' outputs
}

func (p *Predictor[T, S]) newRowSpace() *rowSpace[T] {
	width, softmaxUnits := roundUp(p.widest+1, kernel.Lanes[T]()), 0
	for _, net := range p.nets {
		for _, l := range net.layers {
			if l.Activation == Softmax {
				softmaxUnits = max(softmaxUnits, l.Units)
			}
		}
	}
	return &rowSpace[T]{
		inputs: kernel.Alloc[T](p.scaler.width()), spare: kernel.Alloc[T](kernel.Lanes[T]()),
		layers: [2][]T{kernel.Alloc[T](width), kernel.Alloc[T](width)},
		column: kernel.Alloc[T](softmaxUnits * kernel.PanelRows[T]()), total: kernel.Alloc[T](p.outputs),
	}
}

// PredictRow sets dst to the outputs for one row, without allocating.
func (p *Predictor[T, S]) PredictRow(dst, row []S) error {
	if len(row) != p.inputs || len(dst) != p.outputs {
		return fmt.Errorf("%w: a row of %d inputs and room for %d outputs, not %d and %d",
			ErrShape, len(row), len(dst), p.inputs, p.outputs)
	}
	return p.predictRow(dst, row, 0)
}

func (p *Predictor[T, S]) predictRow(dst, row []S, number int) error {
	space := p.rowSpaces.Get().(*rowSpace[T])
	p.scaler.stage(space.inputs, 0, row)
	space.inputs[p.inputs] = 1
	finite := p.set.Standardise(space.inputs, 1, &p.scaler.affine, space.spare)
	var total []T
	for i, net := range p.nets {
		total = p.addOutputs(i, space.total, p.runRow(net, space)[:p.outputs])
	}
	finite = finite && p.unscale(dst, total, 1)
	p.rowSpaces.Put(space)
	if finite {
		return nil
	}
	return cmp.Or(p.scaler.fault(p.set, "input", number, 0, row),
		fmt.Errorf("%w: input row %d is so large that the network overflows", ErrNotFinite, number))
}

// runRow swaps the roles of a batch's two factors, and keeps the order of its sums.
func (p *Predictor[T, S]) runRow(net *Network[T], space *rowSpace[T]) []T {
	in := space.inputs
	for i := range net.layers {
		l, out := &net.layers[i], space.layers[i%2]
		lines := kernel.Lines[T](l.Units)
		p.set.Multiply(&kernel.Product[T]{
			C: out, A: net.params[l.offset:], B: in, M: 1, K: l.fanIn, Lines: lines, AStride: l.stride, BStrideK: 1,
		})
		switch l.Activation {
		case Linear:
		case Softmax:
			stride := kernel.PanelRows[T]()
			for unit, sum := range out[:l.Units] {
				space.column[unit*stride] = sum
			}
			p.set.Activate(Softmax, space.column, space.column, l.Units, 1)
			for unit := range l.Units {
				out[unit] = space.column[unit*stride]
			}
		default:
			p.set.Activate(l.Activation, out, out, 1, lines)
		}
		out[l.Units] = 1
		in = out
	}
	return in
}
