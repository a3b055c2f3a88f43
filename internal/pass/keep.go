package pass

import (
	"slices"

	"github.com/rprop/rprop/kernel"
)

// byDots reports whether a layer's gradient is summed once a block.
func (l *Layer) byDots() bool { return !l.wide && !l.Frozen }

// placeStages gives each layer its memory: among what is kept of each panel, if its
// gradient is summed later, and otherwise memory that all panels use in turn.
func (b *Backprop[T]) placeStages(keepAll bool) {
	rows, lanes, last := kernel.PanelRows[T](), kernel.Lanes[T](), len(b.stages)-1
	b.keptOutputs, b.keptDeltas = make([]int, len(b.stages)), make([]int, len(b.stages))
	keep := func(features int) (int, kernel.Ref[T]) {
		offset := b.keptLength
		b.keptLength += features * rows
		return offset, b.panelKept.At(offset)
	}
	widest := b.net.widestTable()
	for i := range b.stages {
		// The deltas of units past the last stay zero, for whole and paired lines.
		switch s := &b.stages[i]; {
		case s.byDots():
			b.keptDeltas[i], s.deltas = keep(max(s.Units, s.gathered))
		case keepAll && s.needsDeltas:
			_, s.deltas = keep(roundUp(s.Units, 2*lanes))
			widest = max(widest, s.Stride)
		case s.needsDeltas || i == last:
			s.deltas, widest = kernel.Fixed(newPanel[T](roundUp(s.Units, 2*lanes))), max(widest, s.Stride)
		}
		switch s := &b.stages[i]; {
		case i == last && (s.Activation == kernel.Linear || b.plan.loss.takesSums()): // only the loss reads them, and it can work in place
			s.outputs = s.deltas
		case keepAll || slices.ContainsFunc(s.readers, func(reader int) bool { return b.stages[reader].byDots() }):
			b.keptOutputs[i], s.outputs = keep(s.Units + 1)
			b.keptOnes = append(b.keptOnes, b.keptOutputs[i]/rows+s.Units)
		default:
			s.outputs = newOutputs[T](s.Units)
		}
		b.stages[i].placeSaved()
	}
	b.byRow = kernel.Fixed(newPanel[T](widest))
}

// newKept returns the memory for what b keeps of so many panels.
func (b *Backprop[T]) newKept(panels int) []T {
	kept := kernel.Alloc[T](panels*b.keptLength + kernel.PanelRows[T]()) // with room to start in mid-panel
	for panel := range panels {
		for _, feature := range b.keptOnes {
			setOnes(kept[panel*b.keptLength:], feature)
		}
	}
	return kept
}
