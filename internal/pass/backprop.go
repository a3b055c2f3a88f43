package pass

import (
	"github.com/rprop/rprop/kernel"
	"github.com/rprop/rprop/parallel"
)

// Backprop is one goroutine's workspace for a [Plan].
//
// It takes each panel forward and back while that is in the cache, and never
// holds more than a block of them.
type Backprop[T Float] struct {
	workspace[T]
	plan        *Plan[T]
	aheadLines  int
	panelLength int
	oneHot      oneHotPanel[T]
	custom      *customLoss[T]
	losses      rowLosses[T]
	mask        []T // the row weights of a panel that a batch begins or ends in

	parts         []part      // of each layer's gradient, which it sums
	sumHistograms []kernel.Op // turn the stages' histograms into gradients, and clear them

	// A narrow layer's gradient is summed once a block, so its inputs and deltas
	// are kept for each panel, keptLength values apart. All else is used over and
	// over, unless the workspace is one of a [Team]'s.
	kept                    []T
	keptLength              int
	keptOutputs, keptDeltas []int // each layer's offsets in it
	keptOnes                []int // the features that are constant

	// The ops work on these, which move from panel to panel and from block to block.
	panelData, panelKept, rowWeights, gradient *kernel.Buffer[T]

	panelOps [goals][panelQuads + 1][]kernel.Op                  // by the number of quads; made on first use
	dots     [kernel.PanelLines][maxBlockLines + 1]*blockDots[T] // by the lines skipped, and all lines

	// All is still in place for the panel that ran last. A set that has no other
	// skips to its ops, as finding its place would be a tenth of a tiny network's epoch.
	last panelRun
}

// panelRun is the work of a [Backprop.Run] on rows within one panel.
type panelRun struct {
	rows      Span // none, if the last panel was not a whole run's
	want      goal
	lossRows  int
	ops, dots []kernel.Op
}

const panelQuads = 4 * kernel.PanelLines

// goal is what is wanted of a panel.
type goal int

const (
	outputsOnly goal = iota
	lossOnly
	deltasOnly
	firstGradient // overwrites the wide layers' gradients
	nextGradient  // adds to them
	// These two start from the deltas that another workspace has kept.
	firstSums
	nextSums
	goals
)

// next returns the goal for the panel that follows one of g.
func (g goal) next() goal {
	if g == firstGradient || g == firstSums {
		return g + 1
	}
	return g
}

// NewBackprop returns a workspace for p.
func (p *Plan[T]) NewBackprop() *Backprop[T] {
	b := p.newBackprop(p.wholeLayers(), false)
	b.kept = b.newKept(1)
	return b
}

func (p *Plan[T]) newBackprop(parts []part, keepAll bool) *Backprop[T] {
	stored := p.data.Panels
	b := &Backprop[T]{
		plan: p, parts: parts, panelLength: stored.PanelLength(), losses: newRowLosses[T](), mask: newPanel[T](1),
		panelData: kernel.NewBuffer(stored.Values), panelKept: kernel.NewBuffer[T](nil), gradient: kernel.NewBuffer[T](nil),
	}
	b.workspace, b.rowWeights = newWorkspace(p.Weights, b.panelData.At(0), entriesByIndex[T]{}), kernel.NewBuffer(b.mask)
	b.pairs = p.newPairedScratch()
	if p.prefetch && !keepAll {
		b.aheadLines = kernel.Lines[T](b.panelLength)
	}
	if stored.Labelled {
		b.oneHot = newOneHotPanel[T](stored.Targets)
	}
	for i, needed := range p.needsDeltas {
		b.stages[i].needsDeltas = needed
	}
	b.placeStages(keepAll)
	return b
}

// UseHelpers lets a pool that would otherwise be idle share the large products,
// which changes no result. Nil ends that.
func (b *Backprop[T]) UseHelpers(pool *parallel.Pool) { b.helpers = pool }

// Run returns the summed loss of the rows from first up to end, and overwrites
// gradient with its gradient, unless that is nil. A gradient is laid out as the
// network's Params, and has zeros for padding before it is first used. Both are
// in the data's WeightUnits, and the gradient still needs [Plan.ClearFrozen].
//
// The loss is not finite if the network has overflowed. Once stop is closed, Run
// soon returns, with meaningless results.
func (b *Backprop[T]) Run(gradient []T, first, end int, stop <-chan struct{}) float64 {
	want := lossOnly
	if gradient != nil {
		want = firstGradient
		b.gradient.MoveTo(gradient)
		for _, s := range b.plan.summed {
			clear(gradient[s.First:s.End])
		}
	}
	if last := &b.last; last.rows == (Span{first, end}) && last.want == want {
		b.runOps(last.ops, stop)
		kernel.Run(last.dots)
		b.losses.rows = last.lossRows
	} else {
		b.runBlocks(want, Span{first, end}, stop)
	}
	if gradient != nil {
		kernel.Run(b.sumHistograms)
	}
	return b.losses.take()
}

func (b *Backprop[T]) runBlocks(want goal, rows Span, stop <-chan struct{}) {
	for block := range b.plan.blocks(rows.First, rows.End) {
		panels := panelsOf[T](block)
		if want != lossOnly && len(b.kept) < panels*b.keptLength+kernel.PanelRows[T]() {
			b.kept = b.newKept(panels)
		}
		if !b.runBlock(want, block, b.kept, stop) {
			return
		}
		if panels == 1 && block.End-block.First == rows.End-rows.First {
			b.last.rows, b.last.want, b.last.lossRows = rows, want, b.losses.rows
		}
		want = want.next()
	}
}

// runBlock takes one of [Plan.blocks] through the network, with kept for its panels.
func (b *Backprop[T]) runBlock(want goal, block Span, kept []T, stop <-chan struct{}) (finished bool) {
	rows := kernel.PanelRows[T]()
	start, skip := b.plan.startOf(block)
	for row, skip, rest := start, skip, kept; row < block.End; row, skip, want = row+rows, 0, want.next() {
		b.panelKept.MoveTo(rest[skip:])
		if !b.runPanel(want, row+skip, block, stop) {
			return false
		}
		if want != lossOnly { // which needs nothing kept
			rest = rest[b.keptLength:]
		}
	}
	if want >= firstGradient {
		b.addDots(b.plan.data.Panels.Values[start/rows*b.panelLength:], kept, kernel.Lines[T](skip), kernel.Lines[T](block.End-start))
	}
	return true
}

// runPanel works on the stored rows from first to the end of its panel, of which those in span count.
func (b *Backprop[T]) runPanel(want goal, first int, span Span, stop <-chan struct{}) (finished bool) {
	rows, stored := kernel.PanelRows[T](), b.plan.data.Panels
	skip := first % rows
	end := first + min(rows-skip, span.End-first)
	data := stored.Values[first/rows*b.panelLength+skip:]
	b.panelData.MoveTo(data)
	b.setSparse(&stored.Sparse, first, end)

	weights := data[stored.Inputs*rows:]
	if b.plan.data.Weights != nil {
		weights = b.plan.data.Weights[first:]
	}
	if first < span.First || skip > 0 || end-first < rows && end < stored.Rows {
		from := max(span.First-first, 0)
		clear(b.mask)
		copy(b.mask[from:], weights[from:end-first])
		weights = b.mask
	}
	b.rowWeights.MoveTo(weights)
	b.losses.rows = max(b.losses.rows, end-first)

	quads := (end - first + kernel.QuadLanes[T]() - 1) / kernel.QuadLanes[T]()
	if b.panelOps[want][quads] == nil {
		b.panelOps[want][quads] = b.compilePanel(want, quads*kernel.QuadLanes[T]())
	}
	b.last = panelRun{ops: b.panelOps[want][quads]}
	return b.runOps(b.last.ops, stop)
}

func (b *Backprop[T]) runOps(ops []kernel.Op, stop <-chan struct{}) (finished bool) {
	if stop == nil {
		kernel.Run(ops)
		return true
	}
	for i, op := range ops {
		// One op of a very large network takes as long as many panels of a small one.
		if (i == 0 || b.net.blockPanels == 1) && parallel.Stopped(stop) {
			return false
		}
		op()
	}
	return true
}

// Outputs sets dst to the network's outputs for the rows from first up to end, back to back.
func (b *Backprop[T]) Outputs(dst []T, first, end int, stop <-chan struct{}) {
	rows, last := kernel.PanelRows[T](), &b.stages[len(b.stages)-1]
	dst = dst[:0]
	b.panelKept.MoveTo(b.kept)
	for span := range b.plan.data.Stored(first, end) {
		for row := span.First &^ (rows - 1); row < span.End; row += rows {
			if !b.runPanel(outputsOnly, row, span, stop) {
				return
			}
			for r := max(span.First-row, 0); r < min(rows, span.End-row); r++ {
				dst = appendRow(dst, last.outputs.Values()[r:], last.Units)
			}
		}
	}
}
