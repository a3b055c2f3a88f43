package pass

import (
	"slices"

	"github.com/rprop/rprop/kernel"
)

// part is some of one layer's gradient. Each weight's sum is the same, whichever
// part it is in.
type part struct{ matrix, tables share }

// share is one of so many equal ones, or nothing if count is zero.
type share struct{ index, count int }

// of returns the share of n things.
func (s share) of(n int) Span {
	if s.count == 0 {
		return Span{}
	}
	return Span{int(int64(n) * int64(s.index) / int64(s.count)), int(int64(n) * int64(s.index+1) / int64(s.count))}
}

// wholeLayers returns the parts that make the whole gradient.
func (p *Plan[T]) wholeLayers() []part {
	return slices.Repeat([]part{{share{0, 1}, share{0, 1}}}, len(p.net.Layers))
}

// compilePanel returns the ops for so many of a panel's rows.
func (b *Backprop[T]) compilePanel(want goal, rows int) []kernel.Op {
	c := &compiler[T]{
		workspace: &b.workspace, lines: kernel.Lines[T](roundUp(rows, b.plan.grain)),
		ahead: b.inputs.Plus(b.panelLength), aheadLines: b.aheadLines, forwardOnly: want < deltasOnly,
		ops: []kernel.Op{}, // not nil, even if a part needs none
	}
	sum := func(layer int) {
		if want >= firstGradient {
			b.addGradient(c, layer, rows, want == nextGradient || want == nextSums)
		}
	}
	if want >= firstSums {
		for layer := range b.stages {
			sum(layer)
		}
		return c.ops
	}
	rawLast := want != outputsOnly && b.plan.loss.takesSums()
	if c.forward(rawLast); want >= lossOnly {
		b.addLoss(c)
	}
	if want >= deltasOnly {
		c.backward(rawLast, sum)
	}
	return c.ops
}

// addGradient adds the ops for the sums of a layer's gradient that have units in
// lanes, and the panel's rows as their terms.
func (b *Backprop[T]) addGradient(c *compiler[T], layer, rows int, accumulate bool) {
	s, own := &b.stages[layer], b.parts[layer]
	if s.Frozen {
		return
	}
	lines, stride := kernel.Lines[T](s.Units), s.gathered
	if s.wide {
		stride = s.Stride
	}
	var inRows kernel.Ref[T] // the deltas that byRow holds
	transpose := func(deltas kernel.Ref[T], rows, deltaStride int) {
		if inRows != deltas {
			inRows = deltas
			c.add(b.set.Transpose(b.byRow, deltas, lines, rows, stride, deltaStride))
		}
	}
	for k := 0; k < len(s.Sources) && s.wide; k++ {
		source := &s.Sources[k]
		terms := own.matrix.of(source.Terms)
		if terms.empty() {
			continue
		}
		p := kernel.Product[T]{
			C: b.gradient.At(source.Offset + terms.First*stride), A: b.byRow, B: c.valuesOf(source).Plus(terms.First * kernel.PanelRows[T]()),
			M: terms.End - terms.First, K: rows, Lines: lines,
			CStride: stride, AStride: stride, BStrideM: kernel.PanelRows[T](), BStrideK: 1, Accumulate: accumulate,
		}
		deltas := c.pairRows(source, s.deltas, &p)
		transpose(deltas, p.K, p.BStrideM)
		c.multiply(p)
	}
	if s.LooksUp && own.tables.count > 0 {
		transpose(s.deltas, rows, kernel.PanelRows[T]())
		b.scatter(c, layer, own.tables, rows, stride)
	}
}

// blockDots has the ops that add the narrow layers' gradients over some lines of a
// block. Each has its own buffers, as the data's end has room for a short block only.
type blockDots[T Float] struct {
	data, kept *kernel.Buffer[T]
	ops        []kernel.Op
}

// addDots takes the data and what was kept of it, from the block's first panel on.
func (b *Backprop[T]) addDots(data, kept []T, skip, lines int) {
	if b.dots[skip][lines] == nil {
		b.dots[skip][lines] = b.compileDots(data, kept, skip, lines)
	}
	block := b.dots[skip][lines]
	block.data.MoveTo(data)
	block.kept.MoveTo(kept)
	b.last.dots = block.ops
	kernel.Run(block.ops)
}

func (b *Backprop[T]) compileDots(data, kept []T, skip, lines int) *blockDots[T] {
	block := &blockDots[T]{data: kernel.NewBuffer(data), kept: kernel.NewBuffer(kept)}
	for i, s := range b.stages {
		for k := 0; k < len(s.Sources) && s.byDots(); k++ {
			source := &s.Sources[k]
			terms := b.parts[i].matrix.of(source.Terms)
			if terms.empty() {
				continue
			}
			d := kernel.Dots[T]{
				G: b.gradient.At(source.Offset + terms.First*s.Stride), D: block.kept.At(b.keptDeltas[i]), M: terms.End - terms.First, N: s.Units,
				Lines: lines, Skip: skip, GStride: s.Stride, DPanel: b.keptLength,
			}
			if source.From == Numbers {
				d.A, d.APanel = block.data.At(b.net.firstFeature(source)*kernel.PanelRows[T]()), b.panelLength
			} else {
				d.A, d.APanel = block.kept.At(b.keptOutputs[source.From]), b.keptLength
			}
			d.A = d.A.Plus(terms.First * kernel.PanelRows[T]())
			block.ops = append(block.ops, b.set.AddDots(d))
		}
	}
	return block
}
