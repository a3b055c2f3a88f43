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
	backward []T // [input][unit pair]; nil for the first layer
}

// pairedScratch is a workspace for the other factors.
type pairedScratch[T Float] struct{ inputs, deltas, zeros []T }

func (s *pairedScratch[T]) used() bool { return s.inputs != nil }

func halfLines[T Float](l *layer) int { return (kernel.Lines[T](l.Units) + 1) / 2 }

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
		// A row of zeros follows the forward pairs, to pair an odd last row with.
		p.paired[i] = &pairedWeights[T]{forward: kernel.Alloc[T]((l.fanIn/2 + 2) * l.stride)}
		if i > 0 {
			p.paired[i].backward = kernel.Alloc[T](l.inputs * halfLines[T](l) * kernel.Lanes[T]())
		}
	}
	return nil
}

// Refresh must be called between a change to the weights and the next [Backprop.Run].
func (p *Plan[T]) Refresh() {
	for i, paired := range p.paired {
		if paired == nil {
			continue
		}
		l := &p.net.layers[i]
		weights := p.net.params[l.offset:]
		p.pairAdjacent(paired.forward, weights, paired.forward[len(paired.forward)-l.stride:], l.fanIn, l.stride)
		if paired.backward != nil {
			half := halfLines[T](l) * kernel.Lanes[T]()
			p.set.Pair(paired.backward, weights, weights[half:], l.inputs, halfLines[T](l), half, l.stride)
		}
	}
}

// pairAdjacent pairs each even row of src with the next, or the last with zeros.
func (p *Plan[T]) pairAdjacent(dst, src, zeros []T, rows, stride int) {
	lines := kernel.Lines[T](stride)
	p.set.Pair(dst, src, src[stride:], rows/2, lines, stride, 2*stride)
	if rows%2 == 1 {
		p.set.Pair(dst[rows/2*stride:], src[(rows-1)*stride:], zeros, 1, lines, stride, stride)
	}
}

func (p *Plan[T]) newPairedScratch() pairedScratch[T] {
	features := 0
	for i, l := range p.net.layers {
		if p.paired[i] != nil {
			features = max(features, l.fanIn/2+1, halfLines[T](&l)*kernel.Lanes[T]())
		}
	}
	if features == 0 {
		return pairedScratch[T]{}
	}
	rows := kernel.PanelRows[T]()
	return pairedScratch[T]{kernel.Alloc[T](features * rows), kernel.Alloc[T](features * rows), kernel.Alloc[T](rows)}
}

func (b *Backprop[T]) weighPaired(s *stage[T], sums, in, ahead []T) {
	rows := kernel.PanelRows[T]()
	b.pairAdjacent(b.pairs.inputs, in, b.pairs.zeros, s.fanIn, rows)
	b.set.Multiply(&kernel.Product[T]{
		C: sums, A: b.pairs.inputs, B: s.paired.forward, M: s.Units, K: (s.fanIn + 1) / 2, Lines: kernel.PanelLines,
		CStride: rows, AStride: rows, BStrideM: 1, BStrideK: s.stride, Paired: true, Ahead: ahead,
	})
}

// pairBackward turns the product that passes a layer's deltas back into a paired one.
func (b *Backprop[T]) pairBackward(s *stage[T], p *kernel.Product[T]) {
	rows, half := kernel.PanelRows[T](), halfLines[T](s.layer)*kernel.Lanes[T]()
	b.set.Pair(b.pairs.deltas, p.A, p.A[half*rows:], half, kernel.PanelLines, rows, rows)
	p.A, p.B, p.K, p.BStrideM, p.Paired = b.pairs.deltas, s.paired.backward, half, half, true
}

// pairRows does the same for the gradient's product, and returns the paired deltas.
func (b *Backprop[T]) pairRows(s *stage[T], p *kernel.Product[T]) []T {
	rows := kernel.PanelRows[T]()
	half := rows / 2
	b.set.Pair(b.pairs.inputs, p.B, p.B[half:], s.fanIn, kernel.PanelLines/2, half, rows)
	b.set.Pair(b.pairs.deltas, s.deltas, s.deltas[half:], p.Lines*kernel.Lanes[T](), kernel.PanelLines/2, half, rows)
	p.B, p.K, p.BStrideM, p.Paired = b.pairs.inputs, half, half, true
	return b.pairs.deltas
}
