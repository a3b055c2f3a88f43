package pass

import (
	"math"

	"github.com/rprop/rprop/kernel"
)

// Loss is one of the kernels' losses, or a Go function.
type Loss[T Float] struct {
	Kind      kernel.LossKind
	Limit     T   // for Huber
	Quantiles []T // for Pinball
	// Custom, if set, takes the place of Kind. It is a network.LossFunc.
	Custom func(outputs, targets, losses, slopes []float64)
}

func (l *Loss[T]) takesSums() bool { return l.Custom == nil && l.Kind.TakesSums() }

// addLoss leaves the panel's loss in losses, and its slopes in the last deltas.
func (b *Backprop[T]) addLoss(c *compiler[T]) {
	last, stored := &b.stages[len(b.stages)-1], b.plan.data.Panels
	l := kernel.Loss[T]{
		Kind: b.plan.loss.Kind, Limit: b.plan.loss.Limit, Quantiles: b.plan.loss.Quantiles, Features: last.Units, Lines: c.lines,
		Out: last.outputs, Target: b.inputs.Plus((stored.Inputs + 1) * kernel.PanelRows[T]()), Weight: b.rowWeights.At(0),
		Delta: last.deltas, Sums: kernel.Fixed(b.losses.sums),
	}
	if stored.Labelled {
		labels, rows := l.Target, c.lines*kernel.Lanes[T]()
		c.add(func() { b.oneHot.set(labels.Values()[:rows]) })
		l.Target = kernel.Fixed(b.oneHot.panel)
	}
	if b.plan.loss.Custom == nil {
		c.add(b.set.AddLoss(l))
		return
	}
	if b.custom == nil {
		b.custom = newCustomLoss[T](b.plan.loss.Custom, last.Units, stored.Targets)
	}
	c.add(func() { b.custom.add(&l) })
}

// rowLosses has a sum of losses for each row of a panel.
type rowLosses[T Float] struct {
	sums []T
	rows int // those that count
}

func newRowLosses[T Float]() rowLosses[T] { return rowLosses[T]{sums: newPanel[T](1)} }

// take adds up and clears the sums.
func (l *rowLosses[T]) take() float64 {
	var even, odd float64
	for r := 0; r < l.rows; r += 2 {
		even, odd = even+float64(l.sums[r]), odd+float64(l.sums[r+1])
	}
	clear(l.sums)
	l.rows = 0
	if even+odd >= float64(kernel.Largest[T]()) { // the kernels saturate
		return math.Inf(1)
	}
	return even + odd
}

// oneHotPanel is the targets of the panel in hand, for data that stores labels.
type oneHotPanel[T Float] struct {
	panel []T
	ones  []int32 // where each row's is
}

func newOneHotPanel[T Float](classes int) oneHotPanel[T] {
	p := oneHotPanel[T]{panel: newPanel[T](classes), ones: make([]int32, kernel.PanelRows[T]())}
	for r := range p.ones {
		p.ones[r] = int32(r)
	}
	return p
}

func (p *oneHotPanel[T]) set(labels []T) {
	panel, ones := p.panel, p.ones[:len(labels)]
	for r, label := range labels {
		at := int32(label)*int32(kernel.PanelRows[T]()) + int32(r)
		panel[ones[r]] = 0
		panel[at], ones[r] = 1, at
	}
}

// customLoss hands a Go function the rows of a panel that have any weight.
type customLoss[T Float] struct {
	function                         func(outputs, targets, losses, slopes []float64)
	targetCount                      int
	rows                             []int
	outputs, targets, losses, slopes []float64
}

func newCustomLoss[T Float](function func(outputs, targets, losses, slopes []float64), outputs, targets int) *customLoss[T] {
	rows := kernel.PanelRows[T]()
	return &customLoss[T]{
		function: function, targetCount: targets, rows: make([]int, 0, rows), losses: make([]float64, rows),
		outputs: make([]float64, 0, rows*outputs), targets: make([]float64, 0, rows*targets), slopes: make([]float64, rows*outputs),
	}
}

// add does what [kernel.Set.AddLoss] would. A slope that is not finite makes the loss NaN.
func (c *customLoss[T]) add(l *kernel.Loss[T]) {
	stride, weights := kernel.PanelRows[T](), l.Weight.Values()[:l.Lines*kernel.Lanes[T]()]
	rows, outputs, targets := c.rows, c.outputs, c.targets
	for r, weight := range weights {
		if weight > 0 {
			rows = append(rows, r)
			outputs = appendRow(outputs, l.Out.Values()[r:], l.Features)
			targets = appendRow(targets, l.Target.Values()[r:], c.targetCount)
		}
	}
	losses, slopes := c.losses[:len(rows)], c.slopes[:len(outputs)]
	if len(rows) > 0 {
		clear(losses)
		clear(slopes)
		c.function(outputs, targets, losses, slopes)
	}

	deltas, sums := l.Delta.Values(), l.Sums.Values()
	for f := range l.Features {
		clear(deltas[f*stride:][:len(weights)])
	}
	for i, r := range rows {
		weight := float64(weights[r])
		sums[r] += T(float64(weight * losses[i]))
		for f, slope := range slopes[i*l.Features:][:l.Features] {
			if deltas[f*stride+r] = T(weight * slope); !kernel.Finite(deltas[f*stride+r]) {
				sums[r] = T(math.NaN())
			}
		}
	}
}

// appendRow appends the features of the row at which panel starts.
func appendRow[To, From Float](dst []To, panel []From, features int) []To {
	for f := range features {
		dst = append(dst, To(panel[f*kernel.PanelRows[From]()]))
	}
	return dst
}
