package kernel

// locateGeneric takes features that are a stride apart. It gives the assembly's
// bits, so a single row needs no other.
func (e *Entries[T]) locateGeneric(features []T, stride, rows int) {
	for i := range e.index.columns {
		c := &e.index.columns[i]
		for r, x := range features[c.feature*stride:][:rows] {
			row, value := c.locate(x)
			at := i*PanelRows[T]() + r
			e.indexes[at*indexStep[T]()], e.values[at] = int32(c.first+row), value
		}
	}
}

func (c *indexColumn[T]) locate(x T) (row int, value T) {
	if c.starts == nil {
		if x >= 0 && x < T(c.rows) && x == T(int(x)) {
			return int(x), 1
		}
		return 0, 0
	}
	// This search for the last ramp that starts by x has no branch that depends on x.
	for n := len(c.starts); n > 1; n -= n / 2 {
		row += n / 2 & (flag(x < c.starts[row+n/2]) - 1)
	}
	return row, min(max((x-c.starts[row])*c.slopes[row], 0), 1)
}

// selected calls visit with each row of the table that a row selects, and its factor.
func (l *Lookup[T]) selected(row int, visit func(tableRow []T, factor T)) {
	e, table, width := l.Entries, l.Table.Values(), tableWidth[T](l.Lines, l.TableStride)
	tableRow := func(index int32) []T { return table[int(index)*l.TableStride:][:width] }
	if row+1 < len(e.starts) {
		for at := e.starts[row]; at < e.starts[row+1]; at++ {
			if index := e.indexes[at]; index >= 0 && int(index) < e.index.tableRows {
				visit(tableRow(index), e.values[at])
			}
		}
	}
	for i := range e.index.columns {
		at := i*PanelRows[T]() + row
		index, value := e.indexes[at*indexStep[T]()], e.values[at]
		if e.index.kind == rampIndex {
			visit(tableRow(index), 1-value)
			index++
		}
		visit(tableRow(index), value)
	}
}

func gatherGeneric[T Float](l *Lookup[T]) {
	for row := range l.Rows {
		sums := l.unitsOf(row)
		if !l.Accumulate {
			clear(sums)
		}
		l.selected(row, func(tableRow []T, factor T) { addScaled(sums[:len(tableRow)], tableRow, factor) })
	}
}

func scatterGeneric[T Float](l *Lookup[T]) {
	for row := range l.Rows {
		deltas := l.unitsOf(row)
		l.selected(row, func(tableRow []T, factor T) { addScaled(tableRow, deltas, factor) })
	}
}

func addScaled[T Float](dst, src []T, factor T) {
	for i, v := range src[:len(dst)] {
		dst[i] += v * factor
	}
}

func prefixSumsGeneric[T Float](dst, src []T, ramps, width, stride int) {
	clear(dst[:width])
	for at := 0; at < ramps*stride; at += stride {
		copy(dst[at+stride:], dst[at:][:width])
		addTo(dst[at+stride:][:width], src[at:])
	}
}

func suffixSumsGeneric[T Float](dst, src []T, ramps, width, stride int) {
	for at := (ramps - 1) * stride; at >= 0; at -= stride {
		after := src[at+stride:][:width]
		copy(dst[at:], after)
		addTo(src[at:][:width], after)
		clear(after)
	}
	clear(src[:width])
}
