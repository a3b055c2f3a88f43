package network

import "github.com/rprop/rprop/kernel"

// compiler gathers the ops that take a panel through a network.
type compiler[T Float] struct {
	*Backprop[T]
	rows, lines int
	ops         []kernel.Op
	// The products fetch the next panel between them, each as much as it has time for.
	ahead      kernel.Ref[T]
	aheadLines int
}

func (b *Backprop[T]) compilePanel(kind pass, rows int) []kernel.Op {
	c := &compiler[T]{Backprop: b, rows: rows, lines: kernel.Lines[T](roundUp(rows, b.RowGrain()))}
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

// finisher returns the op that follows a product, for some of the features that it makes.
type finisher func(first, features int) kernel.Op

// multiply adds a product, and its finisher if it has one. A large one goes in
// parts that helpers can share, each finished while it is in that core's cache.
func (c *compiler[T]) multiply(p kernel.Product[T], finish finisher) {
	p.Ahead, p.AheadLines = c.ahead, min(c.aheadLines, p.Steps())
	c.ahead, c.aheadLines = c.ahead.Plus(p.AheadLines*kernel.Lanes[T]()), c.aheadLines-p.AheadLines
	opsOf := func(first int, part kernel.Product[T]) []kernel.Op {
		if finish == nil {
			return []kernel.Op{c.set.Multiply(part)}
		}
		return []kernel.Op{c.set.Multiply(part), finish(first, part.M)}
	}
	if int64(p.M)*int64(p.K)*int64(p.Lines) < 2*sharedPartCost {
		c.add(opsOf(0, p)...)
		return
	}
	var parts productParts
	for first, part := range p.Parts(sharedPartCost) {
		parts = append(parts, opsOf(first, part))
	}
	b := c.Backprop
	c.add(func() {
		if b.helpers != nil {
			b.helpers.Run(len(parts), &parts)
			return
		}
		for _, part := range parts {
			kernel.Run(part)
		}
	})
}

// multiplyThen adds a product, and then an activation or its slope on what that has made.
func (c *compiler[T]) multiplyThen(p kernel.Product[T], layer int, step activationStep[T], dst, src kernel.Ref[T]) {
	a := c.stages[layer].Activation
	finish := func(first, features int) kernel.Op {
		offset := first * kernel.PanelRows[T]()
		return step(a, dst.Plus(offset), src.Plus(offset), features, c.lines)
	}
	switch {
	case !c.activates(layer):
		c.multiply(p, nil)
	case a == Softmax: // which needs every unit
		c.multiply(p, nil)
		c.add(finish(0, p.M))
	default:
		c.multiply(p, finish)
	}
}

// activationStep is [kernel.Set.Activate] or [kernel.Set.Backpropagate].
type activationStep[T Float] func(a Activation, dst, src kernel.Ref[T], features, lines int) kernel.Op

// sharedPartCost is about 2 µs of multiplying.
const sharedPartCost = 1 << 14

// productParts is the job of one large product.
type productParts [][]kernel.Op

func (p *productParts) Do(_, part int) { kernel.Run((*p)[part]) }

func (c *compiler[T]) inputsOf(layer int) kernel.Ref[T] {
	if layer == 0 {
		return c.panelData.At(0)
	}
	return c.stages[layer-1].outputs
}

// forward leaves the panel's loss in losses, and its slopes in the last deltas.
func (c *compiler[T]) forward() {
	for i := range c.stages {
		s := &c.stages[i]
		p := weighing(s.layer, c.net.params, s.sums, c.inputsOf(i), c.lines)
		if s.paired != nil {
			c.pairForward(s, &p)
		}
		c.multiplyThen(p, i, c.set.Activate, s.outputs, s.sums)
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
		if i == len(c.stages)-1 && c.activates(i) {
			c.add(c.set.Backpropagate(s.Activation, s.deltas, s.sums, s.Units, c.lines))
		}
		if s.wide {
			c.wideGradient(s, c.inputsOf(i), accumulate)
		}
		if i > 0 {
			p := kernel.Product[T]{
				C: c.stages[i-1].deltas, A: s.deltas, B: kernel.Fixed(c.net.params[s.offset:]),
				M: s.inputs, K: s.Units, Lines: c.lines, CStride: rows, AStride: rows, BStrideM: s.stride, BStrideK: 1,
			}
			if s.paired != nil {
				c.pairBackward(s, &p)
			}
			if before := &c.stages[i-1]; before.Activation == Tanh {
				p.Tanh = before.outputs
				c.multiply(p, nil)
			} else {
				c.multiplyThen(p, i-1, c.set.Backpropagate, p.C, before.sums)
			}
		}
	}
}

// wideGradient is a product with units in lanes, and the panel's rows as its terms.
func (c *compiler[T]) wideGradient(s *stage[T], inputs kernel.Ref[T], accumulate bool) {
	deltas := s.deltas
	p := kernel.Product[T]{
		C: c.gradient.At(s.offset), A: kernel.Fixed(c.transposed), B: inputs,
		M: s.fanIn, K: c.rows, Lines: kernel.Lines[T](s.Units),
		CStride: s.stride, AStride: s.stride, BStrideM: kernel.PanelRows[T](), BStrideK: 1, Accumulate: accumulate,
	}
	if s.paired != nil {
		deltas = c.pairRows(s, &p)
	}
	c.add(c.set.Transpose(p.A, deltas, p.Lines, p.K, p.AStride, p.BStrideM))
	c.multiply(p, nil)
}

func (b *Backprop[T]) compileBlock(data []T, skip, lines int) *block[T] {
	compiled, kept := &block[T]{data: kernel.NewBuffer(data)}, kernel.Fixed(b.kept)
	inputs, inputPanel := compiled.data.At(0), b.data.panelLength()
	for _, s := range b.stages {
		if !s.wide {
			compiled.ops = append(compiled.ops, b.set.AddDots(kernel.Dots[T]{
				G: b.gradient.At(s.offset), A: inputs, D: kept.Plus(s.keptDeltas), M: s.fanIn, N: s.Units, Lines: lines, Skip: skip,
				GStride: s.stride, APanel: inputPanel, DPanel: b.keptLength,
			}))
		}
		inputs, inputPanel = kept.Plus(s.keptOutputs), b.keptLength
	}
	return compiled
}
