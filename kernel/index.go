package kernel

import (
	"math"
	"slices"
	"unsafe"

	"github.com/rprop/rprop/internal/race"
)

// Index says which rows of a table a row of data selects, and how much of each.
// Its columns have their rows back to back in the table. It never changes, so
// goroutines and networks can share it.
type Index[T Float] struct {
	kind                indexKind
	columns             []indexColumn[T]
	located             []locatedColumn
	firstRow, tableRows int // those before firstRow belong to another slice
}

type indexKind int

const (
	rampIndex indexKind = iota
	codeIndex
	sparseIndex

	indexKinds
)

type indexColumn[T Float] struct {
	feature     int // of the panel
	first, rows int // of the table
	firstRamp   int // among the weights that the table is made of
	// A ramp is zero up to its start, and then rises with its slope to one. The last
	// of each is repeated past the slice's length, to fill a line.
	starts, slopes []T
}

// locatedColumn is an indexColumn as the assembly reads it.
type locatedColumn struct {
	feature        int // in bytes
	first, ramps   int
	starts, slopes unsafe.Pointer
	last           unsafe.Pointer // to the number of the last ramp or level, as a float
}

// mostColumnRows keeps a column's row numbers exact in float32.
const mostColumnRows = 1 << 22

// Ramps returns the index of numbers in adjacent features, each with knots that do
// not fall. A number with no knots is left out, and the others have two or more.
// The table has a row for each knot. A number selects the two around it, in the
// shares that interpolate between them; outside the knots, it selects the nearest.
func Ramps[T Float](firstFeature int, knots [][]T) *Index[T] {
	x := &Index[T]{kind: rampIndex}
	for i, k := range knots {
		if len(k) == 0 {
			continue
		}
		ramps := len(k) - 1
		starts, slopes := make([]T, wholeLines[T](ramps)), make([]T, wholeLines[T](ramps))
		for at := range starts {
			j := min(at, ramps-1)
			if rises := k[j] <= k[j+1]; !rises {
				panic("kernel: knots fall")
			}
			// Knots may have met in rounding to T, or lie too far apart for it.
			slope := 1 / (float64(k[j+1]) - float64(k[j]))
			starts[at], slopes[at] = k[j], min(max(T(math.Abs(slope)), 1/Largest[T]()), Largest[T]())
		}
		x.add(indexColumn[T]{feature: firstFeature + i, rows: len(k), starts: starts[:ramps], slopes: slopes[:ramps]}, 2)
	}
	return x
}

// Categories returns the index of codes in adjacent features, each with so many
// levels. The table has a row for each level. A value that is not a whole number
// from zero to the last level selects nothing.
func Categories[T Float](firstFeature int, levels []int) *Index[T] {
	x := &Index[T]{kind: codeIndex}
	for i, n := range levels {
		x.add(indexColumn[T]{feature: firstFeature + i, rows: n}, 1)
	}
	return x
}

// Sparse returns the index of sparse rows of the given width. Each stored value
// selects that much of its row of the table, or nothing if there is no such row.
func Sparse[T Float](width int) *Index[T] { return &Index[T]{kind: sparseIndex, tableRows: width} }

func (x *Index[T]) add(c indexColumn[T], leastRows int) {
	if c.feature < 0 || c.rows < leastRows || c.rows > mostColumnRows || x.tableRows > math.MaxInt32-c.rows {
		panic("kernel: a column has too few or too many knots or levels")
	}
	c.first, c.firstRamp = x.tableRows, x.tableRows-len(x.columns)
	x.columns, x.tableRows = append(x.columns, c), x.tableRows+c.rows
	x.located = append(x.located, locatedColumn{
		feature: c.feature * PanelRows[T]() * sizeOf[T](), first: c.first, ramps: len(c.starts), last: unsafe.Pointer(new(T(c.rows - leastRows))),
		starts: unsafe.Pointer(unsafe.SliceData(c.starts)), slopes: unsafe.Pointer(unsafe.SliceData(c.slopes)),
	})
}

// Columns returns the number of x's columns. Sparse rows have none.
func (x *Index[T]) Columns() int { return len(x.columns) }

// Slice returns the index of the columns from first up to end, of which there is at
// least one. They keep their rows of the table, and its ops touch no others.
func (x *Index[T]) Slice(first, end int) *Index[T] {
	last := &x.columns[end-1]
	return &Index[T]{kind: x.kind, columns: x.columns[first:end], located: x.located[first:end], firstRow: x.columns[first].first, tableRows: last.first + last.rows}
}

// TableRows returns the number of rows in a table.
func (x *Index[T]) TableRows() int { return x.tableRows }

// Equal reports whether two indexes select the same entries from any row.
func (x *Index[T]) Equal(y *Index[T]) bool {
	return x == y || x.kind == y.kind && x.tableRows == y.tableRows && slices.EqualFunc(x.columns, y.columns, func(a, b indexColumn[T]) bool {
		return a.feature == b.feature && a.rows == b.rows && slices.Equal(a.starts, b.starts) && slices.Equal(a.slopes, b.slopes)
	})
}

// features returns the number of features up to the last that x reads.
func (x *Index[T]) features() int {
	if len(x.columns) == 0 {
		return 0
	}
	return x.columns[len(x.columns)-1].feature + 1
}

// Entries holds what each row of a panel selects through an [Index]. It serves one
// goroutine at a time.
type Entries[T Float] struct {
	index *Index[T]
	// An entry is a row of the table and a factor, which for a ramp is that of the
	// next row. Those of columns lie as a panel does, with an index in the first half
	// of a float64's room. Only Locate writes them, so they are always in the table.
	indexes []int32
	values  []T
	starts  []int // of sparse rows
}

// NewEntries returns entries for [Set.Locate] or [Entries.SetSparse] to fill.
func (x *Index[T]) NewEntries() *Entries[T] {
	n := len(x.columns) * PanelRows[T]()
	// Lookups read a few indexes ahead, to prefetch.
	return &Entries[T]{index: x, values: Alloc[T](n), indexes: allocLines[int32]((n + Lanes[T]()) * indexStep[T]())}
}

// indexStep leads from the index of one row of a panel to the next.
func indexStep[T Float]() int { return sizeOf[T]() / 4 }

// SetSparse points the entries of a [Sparse] index at other rows. Row r has the
// indexes and values from starts[r] up to starts[r+1], and any further rows are
// empty. The slices must not change while ops use them.
func (e *Entries[T]) SetSparse(starts []int, indexes []int32, values []T) {
	before := 0
	for _, start := range starts {
		if start < before {
			panic("kernel: the starts of sparse rows fall")
		}
		before = start
	}
	if e.index.kind != sparseIndex || before > min(len(indexes), len(values)) {
		panic("kernel: the entries are not sparse, or too few")
	}
	e.starts, e.indexes, e.values = starts, indexes, values
}

// Locate returns the op that fills e from the first lines of a panel.
func (s *Set[T]) Locate(e *Entries[T], panel Ref[T], lines int) Op {
	columns, rows := e.index.columns, PanelRows[T]()
	if e.index.kind == sparseIndex || lines > PanelLines {
		panic("kernel: only a panel of numbers or codes can be located")
	}
	if len(columns) == 0 {
		return func() {}
	}
	read := panel.panel(e.index.features(), lines)
	if s.asm == nil {
		return func() { e.locateGeneric(panel.Values(), rows, lines*Lanes[T]()) }
	}
	const mostColumns = 256 // in one call, for the garbage collector's sake
	locate, located := s.asm.locate[e.index.kind], e.index.located
	return observed(func() {
		race.Write(e.values)
		for i := 0; i < len(located); i += mostColumns {
			locate(&e.indexes[i*rows*indexStep[T]()], &e.values[i*rows], panel.pointer(), &located[i], min(mostColumns, len(located)-i), lines*lineBytes)
		}
	}, nil, read)
}
