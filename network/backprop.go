package network

import (
	"math"

	"github.com/rprop/rprop/kernel"
	"github.com/rprop/rprop/parallel"
)

// Backprop is one goroutine's workspace for a [Plan].
//
// It takes each panel forward and back while that is in the cache, and never
// holds more than a block of them.
type Backprop[T Float] struct {
	*Plan[T]
	stages  []stage[T]
	helpers *parallel.Pool

	// A narrow layer's gradient is summed once a block, so its inputs and deltas
	// are kept for each panel, keptLength values apart. All else is used over and over.
	kept       []T
	keptLength int
	losses     []T // one sum for each row of a panel
	mask       []T // the row weights of a panel that a batch begins or ends in
	transposed []T // a wide layer's deltas, as [row][unit]
	pairs      pairedScratch[T]

	// The ops work on these, which move from panel to panel and from block to block.
	panelData, panelKept, rowWeights, gradient *kernel.Buffer[T]

	panelOps [passKinds][panelQuads + 1][]kernel.Op          // by the number of quads; made on first use
	blocks   [kernel.PanelLines][maxBlockLines + 1]*block[T] // by the lines skipped, and all lines
}

// block has the ops that add the narrow layers' gradients over some lines of the
// data. Each has its own buffer, as the data's end has room for a short block only.
type block[T Float] struct {
	data *kernel.Buffer[T]
	ops  []kernel.Op
}

// stage is the workspace of one layer.
type stage[T Float] struct {
	*layer
	outputs, deltas kernel.Ref[T]
	sums            kernel.Ref[T] // the outputs, unless the activation needs both
	keptOutputs     int           // their offsets in kept
	keptDeltas      int
	paired          *pairedWeights[T]
}

const panelQuads = 4 * kernel.PanelLines

// pass is what is done to a panel.
type pass int

const (
	lossOnly      pass = iota
	firstGradient      // overwrites the wide layers' gradients
	nextGradient       // adds to them
	passKinds
)

// NewBackprop returns a workspace for p.
func (p *Plan[T]) NewBackprop() *Backprop[T] {
	rows, layers := kernel.PanelRows[T](), p.net.layers
	b := &Backprop[T]{Plan: p, losses: kernel.Alloc[T](rows), mask: kernel.Alloc[T](rows), pairs: p.newPairedScratch()}
	b.panelData, b.rowWeights = kernel.NewBuffer(p.data.panels), kernel.NewBuffer(b.mask)
	b.panelKept, b.gradient = kernel.NewBuffer[T](nil), kernel.NewBuffer[T](nil)
	keep := func(features int) (int, kernel.Ref[T]) {
		offset := b.keptLength
		b.keptLength += features * rows
		return offset, b.panelKept.At(offset)
	}
	widest := 0
	for i := range layers {
		l := &layers[i]
		s := stage[T]{layer: l, paired: p.paired[i]}
		if l.wide {
			// The deltas of units past the last stay zero, for whole and paired lines.
			s.deltas, widest = kernel.Fixed(kernel.Alloc[T](roundUp(l.Units, 2*kernel.Lanes[T]())*rows)), max(widest, l.stride)
		} else {
			s.keptDeltas, s.deltas = keep(l.Units)
		}
		switch {
		case !p.activates(i) && i == len(layers)-1: // only the loss reads them, and it can work in place
			s.outputs = s.deltas
		case i+1 < len(layers) && !layers[i+1].wide:
			s.keptOutputs, s.outputs = keep(l.Units + 1)
		default:
			s.outputs = kernel.Fixed(newOutputs[T](l.Units))
		}
		if s.sums = s.outputs; l.Activation.NeedsSums() {
			s.sums = kernel.Fixed(kernel.Alloc[T](l.Units * rows))
		}
		b.stages = append(b.stages, s)
	}
	b.transposed = kernel.Alloc[T](rows * widest)

	panels := min(p.net.blockPanels, (p.data.rows+rows-1)/rows)
	b.kept = kernel.Alloc[T](panels*b.keptLength + rows) // with room to start in mid-panel
	for i, s := range b.stages[:len(layers)-1] {
		for panel := 0; panel < panels && !layers[i+1].wide; panel++ {
			setOnes(b.kept[panel*b.keptLength+s.keptOutputs:], s.Units)
		}
	}
	return b
}

// UseHelpers lets a pool that would otherwise be idle share the large products,
// which changes no result. Nil ends that.
func (b *Backprop[T]) UseHelpers(pool *parallel.Pool) { b.helpers = pool }

// Run returns the summed loss of the shuffled rows from first up to end, and
// overwrites gradient with its gradient, unless that is nil. A gradient is laid
// out as [Network.Params], and has zeros for padding before it is first used.
//
// The loss is not finite if the network has overflowed. Once stop is closed, Run
// soon returns, with meaningless results.
func (b *Backprop[T]) Run(gradient []T, first, end int, stop <-chan struct{}) float64 {
	kind := lossOnly
	if gradient != nil {
		kind = firstGradient
		b.gradient.MoveTo(gradient)
		for i := range b.stages {
			if l := b.stages[i].layer; !l.wide {
				clear(gradient[l.offset:][:l.fanIn*l.stride])
			}
		}
	}
	rows, length := kernel.PanelRows[T](), b.data.panelLength()
	start := first &^ (rows - 1)
	blockPanels := b.net.blockPanels
	if panels := (end - start + rows - 1) / rows; panels > blockPanels { // even blocks leave no short one at the end
		blocks := (panels + blockPanels - 1) / blockPanels
		blockPanels = (panels + blocks - 1) / blocks
	}
	skip := (first - start) &^ (b.RowGrain() - 1) // rows of the first panel that need no work
	for row := start; row < end; {
		blockStart, blockSkip := row, skip
		for panel := 0; panel < blockPanels && row < end; panel, row, skip = panel+1, row+rows, 0 {
			data := b.data.panels[row/rows*length:][:length]
			b.panelData.MoveTo(data[skip:])
			b.panelKept.MoveTo(b.kept[panel*b.keptLength+skip:])
			b.rowWeights.MoveTo(b.maskedWeights(data[length-rows+skip:], first-row-skip, end-row-skip, end == b.data.rows))
			if !b.runPanel(kind, min(end-row, rows)-skip, stop) {
				clear(b.losses)
				return 0
			}
			if kind == firstGradient {
				kind = nextGradient
			}
		}
		if gradient != nil {
			b.runBlock(blockStart/rows*length, kernel.Lines[T](blockSkip), kernel.Lines[T](min(row, end)-blockStart))
		}
	}
	return b.takeLoss(min(rows, end-start))
}

// maskedWeights returns a panel's row weights, with zeros outside from and to.
func (b *Backprop[T]) maskedWeights(weights []T, from, to int, zeroAfter bool) []T {
	if from <= 0 && (zeroAfter || to >= len(weights)) && len(weights) == len(b.mask) {
		return weights
	}
	from, to = max(from, 0), min(to, len(weights))
	clear(b.mask)
	copy(b.mask[from:to], weights[from:to])
	return b.mask
}

func (b *Backprop[T]) runPanel(kind pass, rows int, stop <-chan struct{}) (finished bool) {
	quads := (rows + kernel.QuadLanes[T]() - 1) / kernel.QuadLanes[T]()
	if b.panelOps[kind][quads] == nil {
		b.panelOps[kind][quads] = b.compilePanel(kind, quads*kernel.QuadLanes[T]())
	}
	for i, op := range b.panelOps[kind][quads] {
		// One op of a very large network takes as long as many panels of a small one.
		if (i == 0 || b.net.blockPanels == 1) && parallel.Stopped(stop) {
			return false
		}
		op()
	}
	return true
}

// runBlock takes the offset of the block in the data.
func (b *Backprop[T]) runBlock(offset, skip, lines int) {
	if b.blocks[skip][lines] == nil {
		b.blocks[skip][lines] = b.compileBlock(b.data.panels[offset:], skip, lines)
	}
	block := b.blocks[skip][lines]
	block.data.MoveTo(b.data.panels[offset:])
	kernel.Run(block.ops)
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
