package network

import (
	"fmt"

	"github.com/rprop/rprop/kernel"
)

// A bfloat16 product takes its terms two at a time. Any pairing will do, if both
// factors share it, so each of a layer's three products pairs what is cheapest:
// adjacent inputs going forward, the two halves of the units going back, and the
// two halves of a panel's rows for the gradient.

// leastPairedWidth is where the products save more than the pairing costs.
const leastPairedWidth = 32

// pairedWeights are a layer's weights in bfloat16.
type pairedWeights[T Float] struct {
	forward  []T // [input pair][unit]
	backward []T // [input][unit pair]; the first layer has none
}

// pairedScratch is a workspace for the other factors.
type pairedScratch[T Float] struct{ inputs, deltas, zeros kernel.Ref[T] }

// halfUnits returns half of a layer's units, rounded up to whole lines.
func halfUnits[T Float](l *layer) int { return roundUp(l.Units, 2*kernel.Lanes[T]()) / 2 }

func (p *Plan[T]) pairLayers() error {
	if _, single := any(T(0)).(float32); !single {
		return fmt.Errorf("%w: bfloat16 products need a float32 network", ErrSetting)
	}
	if err := p.set.Path().CheckBFloat16(); err != nil {
		return err
	}
	for i := range p.net.layers {
		l := &p.net.layers[i]
		if !l.wide || min(l.inputs, l.Units) < leastPairedWidth {
			continue
		}
		weights, zeros := kernel.Fixed(p.net.params[l.offset:]), kernel.Fixed(kernel.Alloc[T](l.stride))
		paired := &pairedWeights[T]{forward: kernel.Alloc[T]((l.fanIn + 1) / 2 * l.stride)}
		p.pairing = append(p.pairing, p.pairAdjacent(kernel.Fixed(paired.forward), weights, zeros, l.fanIn, l.stride)...)
		if half := halfUnits[T](l); i > 0 {
			paired.backward = kernel.Alloc[T](l.inputs * half)
			p.pairing = append(p.pairing, p.set.Pair(kernel.Fixed(paired.backward), weights, weights.Plus(half), l.inputs, kernel.Lines[T](half), half, l.stride))
		}
		p.paired[i] = paired
	}
	return nil
}

// Refresh must be called between a change to the weights and the next [Backprop.Run].
func (p *Plan[T]) Refresh() { kernel.Run(p.pairing) }

// pairAdjacent pairs each even row of src with the next, or the last with zeros.
func (p *Plan[T]) pairAdjacent(dst, src, zeros kernel.Ref[T], rows, stride int) []kernel.Op {
	lines := kernel.Lines[T](stride)
	ops := []kernel.Op{p.set.Pair(dst, src, src.Plus(stride), rows/2, lines, stride, 2*stride)}
	if rows%2 == 1 {
		ops = append(ops, p.set.Pair(dst.Plus(rows/2*stride), src.Plus((rows-1)*stride), zeros, 1, lines, stride, stride))
	}
	return ops
}

func (p *Plan[T]) newPairedScratch() pairedScratch[T] {
	features := 0
	for i := range p.net.layers {
		if l := &p.net.layers[i]; p.paired[i] != nil {
			features = max(features, (l.fanIn+1)/2, halfUnits[T](l))
		}
	}
	panel := func(features int) kernel.Ref[T] {
		return kernel.Fixed(kernel.Alloc[T](features * kernel.PanelRows[T]()))
	}
	return pairedScratch[T]{inputs: panel(features), deltas: panel(features), zeros: panel(1)}
}

// pairForward turns the product of a layer's weighted sums into a paired one.
func (c *compiler[T]) pairForward(s *stage[T], p *kernel.Product[T]) {
	c.add(c.pairAdjacent(c.pairs.inputs, p.A, c.pairs.zeros, s.fanIn, p.AStride)...)
	p.A, p.B, p.K, p.Paired = c.pairs.inputs, kernel.Fixed(s.paired.forward), (s.fanIn+1)/2, true
}

// pairBackward does the same for the product that passes its deltas back.
func (c *compiler[T]) pairBackward(s *stage[T], p *kernel.Product[T]) {
	half := halfUnits[T](s.layer)
	c.add(c.set.Pair(c.pairs.deltas, p.A, p.A.Plus(half*p.AStride), half, p.Lines, p.AStride, p.AStride))
	p.A, p.B, p.K, p.BStrideM, p.Paired = c.pairs.deltas, kernel.Fixed(s.paired.backward), half, half, true
}

// pairRows does the same for the product of its gradient, and returns the paired deltas.
func (c *compiler[T]) pairRows(s *stage[T], p *kernel.Product[T]) kernel.Ref[T] {
	rows := kernel.PanelRows[T]()
	half := rows / 2
	c.add(c.set.Pair(c.pairs.inputs, p.B, p.B.Plus(half), s.fanIn, kernel.Lines[T](half), half, rows),
		c.set.Pair(c.pairs.deltas, s.deltas, s.deltas.Plus(half), p.Lines*kernel.Lanes[T](), kernel.Lines[T](half), half, rows))
	p.B, p.K, p.BStrideM, p.Paired = c.pairs.inputs, half, half, true
	return c.pairs.deltas
}
