package network

import (
	"cmp"
	"fmt"

	"github.com/rprop/rprop/kernel"
)

// rowSpace is a workspace for one row, which has its units in lanes.
type rowSpace[T Float] struct {
	inputs, spare []T
	ops           []kernel.Op
	total         []T // of the networks' outputs
}

func (p *Predictor[T, S]) newRowSpace() *rowSpace[T] {
	s := &rowSpace[T]{inputs: kernel.Alloc[T](p.scaler.width()), spare: kernel.Alloc[T](kernel.Lanes[T]())}
	s.inputs[p.inputs] = 1
	// The networks run side by side, so that one's latency hides another's.
	var steps [][]kernel.Op
	outputs := make([][]T, len(p.nets))
	for member, net := range p.nets {
		var ops []kernel.Op
		ops, outputs[member] = p.compileRow(net, s.inputs)
		for i, op := range ops {
			if i == len(steps) {
				steps = append(steps, nil)
			}
			steps[i] = append(steps[i], op)
		}
	}
	for _, step := range steps {
		s.ops = append(s.ops, step...)
	}
	s.total = outputs[0]
	for member := 1; member < len(outputs); member++ {
		s.ops = append(s.ops, func() { p.addOutputs(member, s.total, outputs[member]) })
	}
	return s
}

// compileRow swaps the roles of a batch's two factors, and keeps the order of its sums.
func (p *Predictor[T, S]) compileRow(net *Network[T], in []T) (ops []kernel.Op, outputs []T) {
	for i := range net.layers {
		l := &net.layers[i]
		lines := kernel.Lines[T](l.Units)
		out := kernel.Alloc[T](lines*kernel.Lanes[T]() + 1)
		at := kernel.Fixed(out)
		ops = append(ops, p.set.Multiply(kernel.Product[T]{
			C: at, A: kernel.Fixed(net.params[l.offset:]), B: kernel.Fixed(in), M: 1, K: l.fanIn, Lines: lines, AStride: l.stride, BStrideK: 1,
		}))
		switch l.Activation {
		case Linear:
		case Softmax:
			ops = append(ops, p.softmaxOfRow(out[:l.Units]))
		default:
			ops = append(ops, p.set.Activate(l.Activation, at, at, 1, lines))
		}
		if out[l.Units] = 1; l.Units%kernel.Lanes[T]() != 0 && i < len(net.layers)-1 {
			ops = append(ops, func() { out[l.Units] = 1 }) // the last line has overwritten it
		}
		in = out
	}
	return ops, in[:p.outputs]
}

// softmaxOfRow goes by way of a panel's first row, as softmax does not cross lanes.
func (p *Predictor[T, S]) softmaxOfRow(units []T) kernel.Op {
	stride := kernel.PanelRows[T]()
	panel := kernel.Alloc[T](len(units) * stride)
	softmax := p.set.Activate(Softmax, kernel.Fixed(panel), kernel.Fixed(panel), len(units), 1)
	spread := p.set.Multiply(kernel.Product[T]{
		C: kernel.Fixed(panel), A: kernel.Fixed(newOutputs[T](0)), B: kernel.Fixed(units),
		M: len(units), K: 1, Lines: 1, CStride: stride, BStrideM: 1, BStrideK: 1,
	})
	return func() {
		spread()
		softmax()
		for unit := range units {
			units[unit] = panel[unit*stride]
		}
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

// fewInputs are scaled sooner one by one, as a vector load must wait for the
// smaller stores that staged them.
const fewInputs = 48

func (p *Predictor[T, S]) predictRow(dst, row []S, number int) error {
	s := p.rowSpaces.Get().(*rowSpace[T])
	var finite bool
	if p.inputs <= fewInputs && !p.scaler.exact {
		finite = p.scaler.affine.Apply(s.inputs, p.scaler.same(row))
	} else {
		p.scaler.stage(s.inputs, 0, row)
		finite = p.set.Standardise(s.inputs, s.inputs, 1, 0, &p.scaler.affine, s.spare)
	}
	kernel.Run(s.ops)
	finite = finite && p.unscale(dst, s.total, 1, 1)
	p.rowSpaces.Put(s)
	if finite {
		return nil
	}
	return cmp.Or(p.scaler.fault("input", number, 0, row),
		fmt.Errorf("%w: input row %d is so large that the network overflows", ErrNotFinite, number))
}
