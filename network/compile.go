package network

import "github.com/rprop/rprop/kernel"

// compiler gathers the ops that take a panel through a network.
type compiler[T Float] struct {
	*Backprop[T]
	lines int
	ops   []kernel.Op
	// The products fetch the next panel between them, each as much as it has time for.
	ahead      kernel.Ref[T]
	aheadLines int
}

func (b *Backprop[T]) compilePanel(kind pass, lines int) []kernel.Op {
	c := &compiler[T]{Backprop: b, lines: lines}
	if b.pairing != nil { // pairs of rows span the whole panel
		c.lines = kernel.PanelLines
	}
	if b.prefetch {
		c.ahead, c.aheadLines = b.panelData.At(b.data.panelLength()), kernel.Lines[T](b.data.panelLength())
	}
	c.forward()
	if kind != lossOnly {
		c.backward(kind == nextGradient)
	}
	return c.ops
}

func (c *compiler[T]) add(ops ...kernel.Op) { c.ops = append(c.ops, ops...) }

func (c *compiler[T]) multiply(p kernel.Product[T]) {
	p.Ahead, p.AheadLines = c.ahead, min(c.aheadLines, p.Steps())
	c.ahead, c.aheadLines = c.ahead.Plus(p.AheadLines*kernel.Lanes[T]()), c.aheadLines-p.AheadLines
	if int64(p.M)*int64(p.K)*int64(p.Lines) < 2*sharedPartCost {
		c.add(c.set.Multiply(p))
		return
	}
	b, parts := c.Backprop, productParts(c.set.MultiplyInParts(p, sharedPartCost))
	c.add(func() {
		if b.helpers == nil {
			kernel.Run(parts)
		} else {
			b.helpers.Run(len(parts), &parts)
		}
	})
}

// sharedPartCost is about 2 µs of multiplying.
const sharedPartCost = 1 << 14

// productParts is the job of one large product.
type productParts []kernel.Op

func (p *productParts) Do(_, part int) { (*p)[part]() }

func (c *compiler[T]) inputsOf(layer int) kernel.Ref[T] {
	if layer == 0 {
		return c.panelData.At(0)
	}
	return c.stages[layer-1].outputs
}

// activates reports whether a layer's activation is a step of its own. An
// entropy takes the last one's place.
func (c *compiler[T]) activates(layer int) bool {
	return c.stages[layer].Activation != Linear && (layer < len(c.stages)-1 || c.loss == kernel.Huber)
}

// forward leaves the panel's loss in losses, and its slopes in the last deltas.
func (c *compiler[T]) forward() {
	for i := range c.stages {
		s := &c.stages[i]
		p := weighing(s.layer, c.net.params, s.sums, c.inputsOf(i), c.lines)
		if s.paired != nil {
			c.pairForward(s, &p)
		}
		c.multiply(p)
		if c.activates(i) {
			c.add(c.set.Activate(s.Activation, s.outputs, s.sums, s.Units, c.lines))
		}
	}
	last := &c.stages[len(c.stages)-1]
	c.add(c.set.AddLoss(kernel.Loss[T]{
		Kind: c.loss, Limit: c.limit, Features: last.Units, Lines: c.lines,
		Out: last.outputs, Target: c.panelData.At((c.data.inputs + 1) * kernel.PanelRows[T]()), Weight: c.rowWeights.At(0),
		Delta: last.deltas, Sums: kernel.Fixed(c.losses),
	}))
}

// backward finds every layer's deltas, and the gradients of the wide ones.
func (c *compiler[T]) backward(accumulate bool) {
	rows := kernel.PanelRows[T]()
	for i := len(c.stages) - 1; i >= 0; i-- {
		s := &c.stages[i]
		if c.activates(i) {
			c.add(c.set.Backpropagate(s.Activation, s.deltas, s.sums, s.Units, c.lines))
		}
		if i > 0 {
			p := kernel.Product[T]{
				C: c.stages[i-1].deltas, A: s.deltas, B: kernel.Fixed(c.net.params[s.offset:]),
				M: s.inputs, K: s.Units, Lines: c.lines, CStride: rows, AStride: rows, BStrideM: s.stride, BStrideK: 1,
			}
			if s.paired != nil {
				c.pairBackward(s, &p)
			}
			c.multiply(p)
		}
		if s.wide {
			c.wideGradient(s, c.inputsOf(i), accumulate)
		}
	}
}

// wideGradient is a product with units in lanes, and the panel's rows as its terms.
func (c *compiler[T]) wideGradient(s *stage[T], inputs kernel.Ref[T], accumulate bool) {
	deltas := s.deltas
	p := kernel.Product[T]{
		C: c.gradient.At(s.offset), A: kernel.Fixed(c.transposed), B: inputs,
		M: s.fanIn, K: c.lines * kernel.Lanes[T](), Lines: kernel.Lines[T](s.Units),
		CStride: s.stride, AStride: s.stride, BStrideM: kernel.PanelRows[T](), BStrideK: 1, Accumulate: accumulate,
	}
	if s.paired != nil {
		deltas = c.pairRows(s, &p)
	}
	c.add(c.set.Transpose(p.A, deltas, p.Lines, p.K, p.AStride, p.BStrideM))
	c.multiply(p)
}

// compileBlock returns the ops that add the narrow layers' gradients.
func (b *Backprop[T]) compileBlock(lines int) []kernel.Op {
	ops, kept := []kernel.Op{}, kernel.Fixed(b.kept)
	inputs, inputPanel := b.blockData[lines].At(0), b.data.panelLength()
	for _, s := range b.stages {
		if !s.wide {
			ops = append(ops, b.set.AddDots(kernel.Dots[T]{
				G: b.gradient.At(s.offset), A: inputs, D: kept.Plus(s.keptDeltas), M: s.fanIn, N: s.Units, Lines: lines,
				GStride: s.stride, APanel: inputPanel, DPanel: b.keptLength,
			}))
		}
		inputs, inputPanel = kept.Plus(s.keptOutputs), b.keptLength
	}
	return ops
}
