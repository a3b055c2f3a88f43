package pass

import (
	"slices"

	"github.com/rprop/rprop/kernel"
)

// locate finds the table rows of the panel's ramps and codes, once for all layers and networks.
func (c *compiler[T]) locate() {
	if !slices.ContainsFunc(c.stages, func(s stage[T]) bool { return s.LooksUp }) {
		return
	}
	for k, l := range c.net.lookups {
		if l.kind != sparse && !slices.Contains(c.located, c.entries[k]) {
			c.located = append(c.located, c.entries[k])
			c.add(c.set.Locate(c.entries[k], c.inputs, c.lines))
		}
	}
}

// gather starts a layer's sums with what it looks up. Tables have units in lanes,
// so the sums are made row by row, and then transposed.
func (c *compiler[T]) gather(layer int) {
	s, rows := &c.stages[layer], kernel.PanelRows[T]()
	for k := range c.net.lookups {
		c.add(c.set.Gather(kernel.Lookup[T]{
			Entries: c.entries[k], Table: kernel.Fixed(c.table(layer, &c.net.lookups[k])), Units: c.byRow, Accumulate: k > 0,
			Rows: c.lines * kernel.Lanes[T](), Lines: kernel.Lines[T](s.Units), TableStride: s.TableStride, UnitStride: s.gathered,
		}))
	}
	quad := kernel.QuadLanes[T]()
	if s.Units >= quad {
		c.add(c.set.Transpose(s.outputs, c.byRow, c.lines, s.Units, rows, s.gathered))
		return
	}
	// The least transposition would overwrite what follows the sums.
	padded, sums, units, width := newPanel[T](quad), s.outputs, s.Units, c.lines*kernel.Lanes[T]()
	c.add(c.set.Transpose(kernel.Fixed(padded), c.byRow, c.lines, quad, rows, s.gathered), func() {
		for at := 0; at < units*rows; at += rows {
			copy(sums.Values()[at:], padded[at:at+width])
		}
	})
}

// scatter adds the deltas of some rows, which lie a stride apart in byRow, to a share
// of the gradient of a layer's tables: some of the columns, and some units of sparse inputs.
func (b *Backprop[T]) scatter(c *compiler[T], layer int, tables share, rows, stride int) {
	s, lanes := &b.stages[layer], kernel.Lanes[T]()
	for k, l := range b.net.lookups {
		index, entries, lines := l.index, b.entries[k], Span{0, kernel.Lines[T](s.Units)}
		if l.kind == sparse {
			if lines = tables.of(lines.End); lines.empty() {
				continue
			}
		} else if !slices.Contains(c.located, entries) {
			columns := tables.of(index.Columns())
			if columns.empty() {
				continue
			}
			index = index.Slice(columns.First, columns.End)
			entries = index.NewEntries()
			c.add(b.set.Locate(entries, b.inputs, c.lines))
		}
		table := b.gradient.At(s.TableOffset + l.firstRow*s.TableStride)
		if l.kind == ramps {
			table = b.histogram(layer, index)
		}
		c.add(b.set.Scatter(kernel.Lookup[T]{
			Entries: entries, Table: table.Plus(lines.First * lanes), Units: b.byRow.Plus(lines.First * lanes),
			Rows: rows, Lines: lines.End - lines.First, TableStride: s.TableStride, UnitStride: stride,
		}))
	}
}

// histogram returns where a layer's deltas are summed by knot. Its suffix sums are
// the gradient of the index's ramps.
func (b *Backprop[T]) histogram(layer int, index *kernel.Index[T]) kernel.Ref[T] {
	s := &b.stages[layer]
	if s.histogram == nil {
		s.histogram = kernel.Alloc[T](index.TableRows() * s.TableStride)
		b.sumHistograms = append(b.sumHistograms,
			b.set.SuffixSums(index, b.gradient.At(s.TableOffset), kernel.Fixed(s.histogram), kernel.Lines[T](s.Units), s.TableStride))
	}
	return kernel.Fixed(s.histogram)
}

// widestTable returns the longest row of any layer's tables.
func (lay *Layout) widestTable() int {
	widest := 0
	for i := range lay.Layers {
		widest = max(widest, lay.Layers[i].gathered)
	}
	return widest
}
