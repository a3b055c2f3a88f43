package kernel

import "github.com/rprop/rprop/internal/race"

// Lookup describes a table [table row][unit], the entries that the first Rows of
// a panel select in it, and a matrix Units [row][unit]. Both matrices are Lines
// wide, and their strides are no less; but a table for a few units may have a stride
// of one quad, and then has only the first quad of a line.
type Lookup[T Float] struct {
	Entries                 *Entries[T]
	Table, Units            Ref[T]
	Rows, Lines             int
	TableStride, UnitStride int
	// Accumulate makes [Set.Gather] go on from the sums in Units. Otherwise it does not read them.
	Accumulate bool
}

// TableStride returns the least for a table of so many units.
func TableStride[T Float](units int) int {
	if units <= QuadLanes[T]() {
		return QuadLanes[T]()
	}
	return wholeLines[T](units)
}

// tableWidth returns the values in a row of a table.
func tableWidth[T Float](lines, stride int) int {
	switch width := lines * Lanes[T](); {
	case stride >= width:
		return width
	case lines == 1 && stride == QuadLanes[T]():
		return stride
	}
	panic("kernel: the rows of a table overlap")
}

// lookupRoutine takes the columns of each row, or for sparse rows their starts and the table's rows.
type lookupRoutine[T Float] func(units, table *T, indexes *int32, values *T, starts *int, count, rows, width, unitStride, tableStride, accumulate, prefetch int)

// Gather returns the op that sets each row of Units to the sum of what it selects
// in the table, in the order of its entries.
func (s *Set[T]) Gather(l Lookup[T]) Op {
	units, table := l.operands()
	if s.asm == nil {
		return func() { gatherGeneric(&l) }
	}
	return observed(l.calls(s.asm.gather[l.Entries.index.kind]), []operand[T]{units}, table)
}

// Scatter returns the op that adds each row of Units to the rows of the table that
// it selects, in the same shares, and in the order of the rows. With deltas in
// Units, that adds the gradient of [Set.Gather].
func (s *Set[T]) Scatter(l Lookup[T]) Op {
	units, table := l.operands()
	if s.asm == nil {
		return func() { scatterGeneric(&l) }
	}
	l.Accumulate = true
	return observed(l.calls(s.asm.scatter[l.Entries.index.kind]), []operand[T]{table}, units)
}

// rowsOf returns the part of a table that x selects from.
func (x *Index[T]) rowsOf(table Ref[T], stride, width int) operand[T] {
	return table.Plus(x.firstRow*stride).matrix(x.tableRows-x.firstRow, stride, width)
}

func (l *Lookup[T]) operands() (units, table operand[T]) {
	width := l.Lines * Lanes[T]()
	if l.Rows > PanelRows[T]() || l.UnitStride < width {
		panic("kernel: a lookup has too many rows, or rows that overlap")
	}
	return l.Units.matrix(l.Rows, l.UnitStride, width), l.Entries.index.rowsOf(l.Table, l.TableStride, tableWidth[T](l.Lines, l.TableStride))
}

// columnGroup is columns whose part of the table stays in the first-level cache.
type columnGroup struct {
	first, end int
	prefetch   bool // some have so many rows that a panel seldom selects one twice
}

// groups cuts up the columns, which changes no result.
func (l *Lookup[T]) groups() []columnGroup {
	const mostTileLines, prefetchedRows = 6, 4 // of each table row at a time, and of each large table
	groups, lines := []columnGroup{{}}, 0
	for i, c := range l.Entries.index.columns {
		large, rows := c.starts == nil && c.rows > PanelRows[T](), c.rows
		if large {
			rows = prefetchedRows
		}
		held := Lines[T](min(l.TableStride, min(l.Lines, mostTileLines)*Lanes[T]())*min(rows, 2*l.Rows)) + 2*PanelLines // with its entries
		if lines += held; lines > firstCacheBytes()*2/3/lineBytes && i > 0 {
			groups, lines = append(groups, columnGroup{first: i}), held
		}
		g := &groups[len(groups)-1]
		g.end, g.prefetch = i+1, g.prefetch || large && l.Rows > prefetchedRows
	}
	return groups
}

// calls returns the op that runs routine on all the entries.
func (l Lookup[T]) calls(routine lookupRoutine[T]) Op {
	e, size := l.Entries, sizeOf[T]()
	if e.index.kind == sparseIndex {
		return func() { l.callSparse(routine) }
	}
	groups := l.groups()
	return func() {
		race.Read(e.values)
		for _, g := range groups {
			at := g.first * PanelRows[T]()
			routine(l.Units.pointer(), l.Table.pointer(), &e.indexes[at*indexStep[T]()], &e.values[at], nil,
				g.end-g.first, l.Rows, l.Lines*lineBytes, l.UnitStride*size, l.TableStride*size, flag(l.Accumulate || g.first > 0), flag(g.prefetch))
		}
	}
}

func (l *Lookup[T]) callSparse(routine lookupRoutine[T]) {
	e, size, stored := l.Entries, sizeOf[T](), 0
	if len(e.starts) > 1 && e.starts[len(e.starts)-1] > 0 {
		stored = min(len(e.starts)-1, l.Rows)
		race.Read(e.indexes[e.starts[0]:e.starts[stored]])
		race.Read(e.values[e.starts[0]:e.starts[stored]])
	}
	for first, end := 0, 0; first < stored; first = end {
		// Most of these lines come from far caches, so a call has fewer than a product's.
		for end++; end < stored && e.starts[end+1]-e.starts[first] < rowCallLimit/l.Lines; {
			end++
		}
		routine(l.Units.Plus(first*l.UnitStride).pointer(), l.Table.pointer(), &e.indexes[0], &e.values[0], &e.starts[first],
			e.index.tableRows, end-first, l.Lines*lineBytes, l.UnitStride*size, l.TableStride*size, flag(l.Accumulate), 1)
	}
	for row := stored; row < l.Rows && !l.Accumulate; row++ {
		clear(l.unitsOf(row))
	}
}

func (l *Lookup[T]) unitsOf(row int) []T {
	return l.Units.Values()[row*l.UnitStride:][:l.Lines*Lanes[T]()]
}

func flag(b bool) int {
	if b {
		return 1
	}
	return 0
}

// PrefixSums returns the op that makes the table of a [Ramps] index from the
// weights of its ramps, of which a column has one row fewer than it has knots. A
// knot's row is the sum of the ramps that end by it. Both matrices have the given
// lines and stride, as in a [Lookup].
func (s *Set[T]) PrefixSums(x *Index[T], table, weights Ref[T], lines, stride int) Op {
	width := tableWidth[T](lines, stride)
	written, read := x.rampOperands(table, weights, width, stride)
	return observed(func() {
		for i := range x.columns {
			c := &x.columns[i]
			dst, src := table.Plus(c.first*stride), weights.Plus(c.firstRamp*stride)
			if s.asm == nil {
				prefixSumsGeneric(dst.Values(), src.Values(), c.rows-1, width, stride)
			} else {
				s.asm.prefixSums(dst.pointer(), src.pointer(), c.rows-1, width*sizeOf[T](), stride*sizeOf[T]())
			}
		}
	}, []operand[T]{written}, read)
}

// SuffixSums returns the op that sets the gradient of the ramps' weights from that
// of the table of [Set.PrefixSums], which is a histogram of deltas. It leaves the
// histogram zero, for the next [Set.Scatter].
func (s *Set[T]) SuffixSums(x *Index[T], gradient, histogram Ref[T], lines, stride int) Op {
	width := tableWidth[T](lines, stride)
	cleared, written := x.rampOperands(histogram, gradient, width, stride)
	return observed(func() {
		for i := range x.columns {
			c := &x.columns[i]
			if s.asm == nil {
				suffixSumsGeneric(gradient.Values()[c.firstRamp*stride:], histogram.Values()[c.first*stride:], c.rows-1, width, stride)
				continue
			}
			ramps := c.rows - 1
			s.asm.suffixSums(gradient.Plus((c.firstRamp+ramps-1)*stride).pointer(), histogram.Plus((c.first+ramps)*stride).pointer(), ramps, width*sizeOf[T](), -stride*sizeOf[T]())
		}
	}, []operand[T]{written, cleared})
}

func (x *Index[T]) rampOperands(byKnot, byRamp Ref[T], width, stride int) (_, _ operand[T]) {
	if x.kind != rampIndex {
		panic("kernel: the index is not of ramps")
	}
	return x.rowsOf(byKnot, stride, width), byRamp.Plus(x.columns[0].firstRamp*stride).matrix(x.tableRows-x.firstRow-len(x.columns), stride, width)
}
