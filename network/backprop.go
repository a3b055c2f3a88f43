package network

import (
	"math"

	"github.com/rprop/rprop/kernel"
)

// Backprop is one goroutine's workspace for a [Plan].
//
// It takes each panel forward and back while that is in the cache, and never
// holds more than a block of them.
type Backprop[T Float] struct {
	*Plan[T]
	stages     []stage[T]
	losses     []T // one sum for each row of a panel
	mask       []T // the row weights of a panel that a batch begins or ends in
	transposed []T // a wide layer's deltas, as [row][unit]
	pairs      pairedScratch[T]
}

// stage is the workspace of one layer. A narrow layer's gradient is summed once
// a block, so its inputs and deltas have room for each panel of it. Otherwise
// the distance between panels is zero, and one is used over and over.
type stage[T Float] struct {
	*layer
	outputs, deltas         []T
	outputPanel, deltaPanel int
	sums                    []T // for an activation that needs them kept
	paired                  *pairedWeights[T]
}

// NewBackprop returns a workspace for p.
func (p *Plan[T]) NewBackprop() *Backprop[T] {
	rows, layers := kernel.PanelRows[T](), p.net.layers
	panels := min(p.net.blockPanels, (p.data.rows+rows-1)/rows)
	b := &Backprop[T]{Plan: p, losses: kernel.Alloc[T](rows), mask: kernel.Alloc[T](rows)}
	widest := 0
	for i := range layers {
		l := &layers[i]
		s := stage[T]{layer: l, paired: p.paired[i]}
		if i+1 < len(layers) && !layers[i+1].wide {
			s.outputs, s.outputPanel = newOutputs[T](l.Units, panels), (l.Units+1)*rows
		} else {
			s.outputs = newOutputs[T](l.Units, 1)
		}
		if l.wide {
			// The deltas of units past the last stay zero, for whole and paired lines.
			s.deltas, widest = kernel.Alloc[T](roundUp(l.Units, 2*kernel.Lanes[T]())*rows), max(widest, l.stride)
		} else {
			s.deltas, s.deltaPanel = kernel.Alloc[T](panels*l.Units*rows), l.Units*rows
		}
		if l.Activation.NeedsSums() {
			s.sums = kernel.Alloc[T](l.Units * rows)
		}
		b.stages = append(b.stages, s)
	}
	b.transposed = kernel.Alloc[T](rows * widest)
	b.pairs = p.newPairedScratch()
	return b
}

// Run returns the summed loss of the shuffled rows from first up to end, and
// overwrites gradient with its gradient, unless that is nil. A gradient is laid
// out as [Network.Params], and has zeros for padding before it is first used.
//
// The loss is not finite if the network has overflowed. Once stop is closed, Run
// soon returns, with meaningless results.
func (b *Backprop[T]) Run(gradient []T, first, end int, stop <-chan struct{}) float64 {
	rows := kernel.PanelRows[T]()
	for i := range b.stages {
		if s := &b.stages[i]; gradient != nil && !s.wide {
			clear(gradient[s.offset:][:s.fanIn*s.stride])
		}
	}
	blockRows := b.net.blockPanels * rows
	for block := first / rows * rows; block < end; block += blockRows {
		for row, panel := block, 0; row < min(block+blockRows, end); row, panel = row+rows, panel+1 {
			if stopped(stop) {
				break
			}
			v := b.view(row, first, end)
			v.panel, v.accumulate = panel, row > first
			b.forward(&v)
			if gradient != nil {
				b.backward(&v, gradient)
			}
		}
		if stopped(stop) {
			break
		}
		if gradient != nil {
			b.addNarrowGradients(gradient, block, kernel.Lines[T](min(blockRows, end-block)))
		}
	}
	return b.takeLoss(min(rows, end-first/rows*rows))
}

func stopped(stop <-chan struct{}) bool {
	if stop == nil {
		return false
	}
	select {
	case <-stop:
		return true
	default:
		return false
	}
}

// view is one panel of the data on its way through the network.
type view[T Float] struct {
	inputs, targets, weights []T
	ahead                    []T // the next panel, if it is worth fetching
	lines                    int
	panel                    int  // its number in the block
	accumulate               bool // false for the first, which overwrites wide gradients
}

// view returns the panel that starts at row, with weight zero outside first to end.
func (b *Backprop[T]) view(row, first, end int) view[T] {
	d, rows := b.data, kernel.PanelRows[T]()
	length := d.panelLength()
	panel := d.panels[row/rows*length:][:length]
	v := view[T]{inputs: panel, targets: panel[(d.inputs+1)*rows:], weights: panel[length-rows:]}
	if v.lines = min(kernel.Lines[T](end-row), kernel.PanelLines); b.pairs.used() {
		v.lines = kernel.PanelLines
	}
	if b.prefetch && end-row > rows {
		v.ahead = d.panels[(row/rows+1)*length:][:length]
	}
	if row < first || end-row < rows && end < d.rows {
		from, to := max(first-row, 0), min(end-row, rows)
		clear(b.mask)
		copy(b.mask[from:to], v.weights[from:to])
		v.weights = b.mask
	}
	return v
}

// forward leaves the panel's loss in b.losses, and its slopes in the last deltas.
func (b *Backprop[T]) forward(v *view[T]) {
	in, ahead, last := v.inputs, v.ahead, len(b.stages)-1
	for i := range b.stages {
		s := &b.stages[i]
		out := s.outputs[v.panel*s.outputPanel:]
		sums := out
		if s.sums != nil {
			sums = s.sums
		}
		if s.paired != nil {
			b.weighPaired(s, sums, in, ahead)
		} else {
			weigh(b.set, s.layer, b.net.params, sums, in, v.lines, ahead)
		}
		if b.activates(i) {
			b.set.Activate(s.Activation, out, sums, s.Units, v.lines)
		}
		in, ahead = out, nil
	}
	s := &b.stages[last]
	b.set.AddLoss(&kernel.Loss[T]{
		Kind: b.loss, Limit: b.limit, Out: in, Target: v.targets, Weight: v.weights,
		Delta: s.deltas[v.panel*s.deltaPanel:], Sums: b.losses, Features: s.Units, Lines: v.lines,
	})
}

// activates reports whether a layer's activation is a step of its own. An
// entropy takes the last one's place.
func (b *Backprop[T]) activates(layer int) bool {
	return b.stages[layer].Activation != Linear && (layer < len(b.stages)-1 || b.loss == kernel.Huber)
}

// backward finds every layer's deltas, and adds the gradients of the wide ones.
func (b *Backprop[T]) backward(v *view[T], gradient []T) {
	rows := kernel.PanelRows[T]()
	for i := len(b.stages) - 1; i >= 0; i-- {
		s := &b.stages[i]
		deltas := s.deltas[v.panel*s.deltaPanel:]
		if b.activates(i) {
			saved := s.sums
			if saved == nil {
				saved = s.outputs[v.panel*s.outputPanel:]
			}
			b.set.Backpropagate(s.Activation, deltas, saved, s.Units, v.lines)
		}
		in := v.inputs
		if i > 0 {
			below := &b.stages[i-1]
			in = below.outputs[v.panel*below.outputPanel:]
			back := kernel.Product[T]{
				C: below.deltas[v.panel*below.deltaPanel:], A: deltas, B: b.net.params[s.offset:],
				M: s.inputs, K: s.Units, Lines: v.lines, CStride: rows, AStride: rows, BStrideM: s.stride, BStrideK: 1,
			}
			if s.paired != nil {
				b.pairBackward(s, &back)
			}
			b.set.Multiply(&back)
		}
		if s.wide {
			b.addWideGradient(s, gradient, in, v)
		}
	}
}

// addWideGradient is a product with units in lanes, and the panel's rows as its terms.
func (b *Backprop[T]) addWideGradient(s *stage[T], gradient, in []T, v *view[T]) {
	deltas, unitLines := s.deltas, kernel.Lines[T](s.Units)
	p := kernel.Product[T]{
		C: gradient[s.offset:], A: b.transposed, B: in, M: s.fanIn, K: v.lines * kernel.Lanes[T](), Lines: unitLines,
		CStride: s.stride, AStride: s.stride, BStrideM: kernel.PanelRows[T](), BStrideK: 1, Accumulate: v.accumulate,
	}
	if s.paired != nil {
		deltas = b.pairRows(s, &p)
	}
	b.set.Transpose(b.transposed, deltas, unitLines, p.K, s.stride, p.BStrideM)
	b.set.Multiply(&p)
}

func (b *Backprop[T]) addNarrowGradients(gradient []T, block, lines int) {
	inPanel := b.data.panelLength()
	in := b.data.panels[block/kernel.PanelRows[T]()*inPanel:]
	for i := range b.stages {
		s := &b.stages[i]
		if !s.wide {
			b.set.AddDots(&kernel.Dots[T]{
				G: gradient[s.offset:], A: in, D: s.deltas, M: s.fanIn, N: s.Units, Lines: lines,
				GStride: s.stride, APanel: inPanel, DPanel: s.deltaPanel,
			})
		}
		in, inPanel = s.outputs, s.outputPanel
	}
}

// takeLoss adds up and clears the sums of a panel's first rows. The rest are zero.
func (b *Backprop[T]) takeLoss(rows int) float64 {
	var even, odd float64
	for r := 0; r < rows; r += 2 {
		even, odd = even+float64(b.losses[r]), odd+float64(b.losses[r+1])
	}
	clear(b.losses)
	if even+odd >= float64(kernel.Largest[T]()) { // the kernels saturate
		return math.Inf(1)
	}
	return even + odd
}
