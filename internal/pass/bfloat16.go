package pass

import "github.com/rprop/rprop/kernel"

// A bfloat16 product takes its terms two at a time. Any pairing will do, if both
// factors share it, so each of a source's three products pairs what is cheapest:
// adjacent inputs going forward, the two halves of the units going back, and the
// two halves of a panel's rows for the gradient.

// leastPairedWidth is where the products save more than the pairing costs.
const leastPairedWidth = 32

// refreshedValues is about how many pairs of weights one op makes, so that workers can share them.
const refreshedValues = 1 << 12

// pairedWeights are a source's weights in bfloat16.
type pairedWeights[T Float] struct {
	forward   []T // [input pair][unit]
	backward  []T // [input][unit pair]; nil for the numbers
	halfUnits int // rounded up to whole lines
}

// pairedScratch is a workspace for the other factors.
type pairedScratch[T Float] struct{ inputs, deltas, zeros kernel.Ref[T] }

// pairSources makes the large products of wide layers run in bfloat16.
func (w *Weights[T]) pairSources() {
	w.paired = map[*Source]pairedWeights[T]{}
	for _, l := range w.net.Layers {
		for k := range l.Sources {
			s := &l.Sources[k]
			if !l.wide || min(s.Inputs, l.Units) < leastPairedWidth {
				continue
			}
			weights, zeros := kernel.Fixed(w.net.Params[s.Offset:]), kernel.Fixed(kernel.Alloc[T](l.Stride))
			half := roundUp(l.Units, 2*kernel.Lanes[T]()) / 2
			paired := pairedWeights[T]{forward: kernel.Alloc[T]((s.Terms + 1) / 2 * l.Stride), halfUnits: half}
			pairs := max(refreshedValues/l.Stride, 1)
			for first := 0; 2*first < s.Terms; first += pairs {
				w.refresh = append(w.refresh, w.pairAdjacent(kernel.Fixed(paired.forward[first*l.Stride:]), weights.Plus(2*first*l.Stride), zeros,
					min(2*pairs, s.Terms-2*first), l.Stride)...)
			}
			if s.From != Numbers {
				paired.backward = kernel.Alloc[T](s.Inputs * half)
				w.refresh = append(w.refresh,
					w.set.Pair(kernel.Fixed(paired.backward), weights, weights.Plus(half), s.Inputs, kernel.Lines[T](half), half, l.Stride))
			}
			w.paired[s] = paired
		}
	}
}

// pairAdjacent pairs each even row of src with the next, or the last with zeros.
func (w *Weights[T]) pairAdjacent(dst, src, zeros kernel.Ref[T], rows, stride int) []kernel.Op {
	lines := kernel.Lines[T](stride)
	var ops []kernel.Op
	if rows > 1 {
		ops = append(ops, w.set.Pair(dst, src, src.Plus(stride), rows/2, lines, stride, 2*stride))
	}
	if rows%2 == 1 {
		ops = append(ops, w.set.Pair(dst.Plus(rows/2*stride), src.Plus((rows-1)*stride), zeros, 1, lines, stride, stride))
	}
	return ops
}

func (w *Weights[T]) newPairedScratch() pairedScratch[T] {
	if len(w.paired) == 0 {
		return pairedScratch[T]{}
	}
	features := 0
	for s, paired := range w.paired {
		features = max(features, (s.Terms+1)/2, paired.halfUnits)
	}
	panel := func(features int) kernel.Ref[T] { return kernel.Fixed(newPanel[T](features)) }
	return pairedScratch[T]{inputs: panel(features), deltas: panel(features), zeros: panel(1)}
}

// pairForward turns the product of a source's weighted sums into a paired one, if it has paired weights.
func (c *compiler[T]) pairForward(s *Source, p *kernel.Product[T]) {
	if paired, ok := c.paired[s]; ok {
		c.add(c.pairAdjacent(c.pairs.inputs, p.A, c.pairs.zeros, s.Terms, p.AStride)...)
		p.A, p.B, p.K, p.Paired = c.pairs.inputs, kernel.Fixed(paired.forward), (s.Terms+1)/2, true
	}
}

// pairBackward does the same for the product that passes deltas back to it.
func (c *compiler[T]) pairBackward(s *Source, p *kernel.Product[T]) {
	if paired, ok := c.paired[s]; ok {
		half := paired.halfUnits
		c.add(c.set.Pair(c.pairs.deltas, p.A, p.A.Plus(half*p.AStride), half, p.Lines, p.AStride, p.AStride))
		p.A, p.B, p.K, p.BStrideM, p.Paired = c.pairs.deltas, kernel.Fixed(paired.backward), half, half, true
	}
}

// pairRows does the same for the product of its gradient, and returns the deltas that this needs.
func (c *compiler[T]) pairRows(s *Source, deltas kernel.Ref[T], p *kernel.Product[T]) kernel.Ref[T] {
	if _, ok := c.paired[s]; !ok {
		return deltas
	}
	rows := kernel.PanelRows[T]()
	half := rows / 2
	c.add(c.set.Pair(c.pairs.inputs, p.B, p.B.Plus(half), p.M, kernel.Lines[T](half), half, rows),
		c.set.Pair(c.pairs.deltas, deltas, deltas.Plus(half), p.Lines*kernel.Lanes[T](), kernel.Lines[T](half), half, rows))
	p.B, p.K, p.BStrideM, p.Paired = c.pairs.inputs, half, half, true
	return c.pairs.deltas
}
