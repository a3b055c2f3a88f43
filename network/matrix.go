package network

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/rprop/rprop/internal/pass"
	"github.com/rprop/rprop/internal/scratch"
)

// Matrix is a view of rows of numbers, which it does not copy. The zero Matrix
// has no rows and no columns.
type Matrix[T Float] struct {
	private[*scratch.Block] // of the values, dense or sparse, if they are to be evicted as they are read

	rows    [][]T
	values  []T                    // in place of rows
	labels  []int                  // with values, for one-hot rows
	fill    func(dst []T, row int) // in place of all three
	length  int
	columns int
	sparse  *sparseRows[T]
}

type sparseRows[T Float] struct {
	starts  []int
	indexes []int32
	values  []T
	width   int
}

// Rows views a slice of rows.
func Rows[T Float](rows [][]T) Matrix[T] {
	m := Matrix[T]{rows: rows, length: len(rows)}
	if len(rows) > 0 {
		m.columns = len(rows[0])
	}
	return m
}

// Flat views values as rows that lie back to back.
func Flat[T Float](values []T, columns int) Matrix[T] {
	return Matrix[T]{values: values, length: len(values) / max(columns, 1), columns: columns}
}

// OneHot views labels from 0 to classes−1 as rows of zeros with a single one.
func OneHot[T Float](labels []int, classes int) Matrix[T] {
	m := Matrix[T]{labels: labels, length: len(labels), columns: classes}
	if classes >= 1 && classes <= MaxWidth && labels != nil {
		m.values = make([]T, 2*classes-1) // each row is a window on this
		m.values[classes-1] = 1
	}
	return m
}

// Computed views rows that are made on demand: fill sets all of dst to a row. It
// is called from several goroutines at once, and may be asked for a row again.
func Computed[T Float](rows, columns int, fill func(dst []T, row int)) Matrix[T] {
	if fill == nil || rows < 0 {
		return Matrix[T]{columns: columns}
	}
	return Matrix[T]{fill: fill, length: rows, columns: columns}
}

// Sparse views rows that have a dense part, which may be the zero Matrix, and so
// many sparse inputs, in compressed sparse row form: row r has values[k] at the
// input indexes[k], for k from starts[r] up to starts[r+1]. A row's indexes may
// come in any order, and the values of one that is repeated add up.
func Sparse[T Float](dense Matrix[T], starts []int, indexes []int32, values []T, width int) Matrix[T] {
	if dense.columns == 0 && len(dense.values) == 0 && dense.length == 0 {
		dense = Matrix[T]{length: max(len(starts)-1, 0)}
	}
	dense.sparse = &sparseRows[T]{starts, indexes, values, width}
	return dense
}

// Len returns the number of rows.
func (m *Matrix[T]) Len() int { return m.length }

// Columns returns the length of the first row, without its sparse part.
func (m *Matrix[T]) Columns() int { return m.columns }

// SparseWidth returns the number of sparse inputs, which is zero unless [Sparse] made m.
func (m *Matrix[T]) SparseWidth() int {
	if m.sparse == nil {
		return 0
	}
	return m.sparse.width
}

// Labels returns the labels that [OneHot] was given, and nil for any other matrix.
func (m *Matrix[T]) Labels() []int { return m.labels }

// Slice views the rows from first up to end of a matrix that has passed
// [Matrix.Check]. It panics if they are out of range, as an index would.
func (m *Matrix[T]) Slice(first, end int) Matrix[T] {
	if first < 0 || first > end || end > m.length {
		panic(fmt.Sprintf("network: rows %d up to %d of a matrix of %d", first, end, m.length))
	}
	part := *m
	part.length = end - first
	switch fill := m.fill; {
	case m.rows != nil:
		part.rows = m.rows[first:end]
	case m.labels != nil:
		part.labels = m.labels[first:end]
	case fill != nil:
		part.fill = func(dst []T, row int) { fill(dst, first+row) }
	default:
		part.values = m.values[first*m.columns : end*m.columns]
	}
	if s := m.sparse; s != nil && len(s.starts) > 0 {
		part.sparse = &sparseRows[T]{s.starts[first : end+1], s.indexes, s.values, s.width}
	}
	return part
}

// Dense returns m without its sparse part.
func (m *Matrix[T]) Dense() Matrix[T] {
	dense := *m
	dense.sparse = nil
	return dense
}

// Row returns one row of a matrix that has passed [Matrix.Check], without its
// sparse part. It must not be written to. A [Computed] row is allocated.
func (m *Matrix[T]) Row(r int) []T {
	if m.fill != nil {
		return m.RowInto(make([]T, m.columns), r)
	}
	return m.RowInto(nil, r)
}

// RowInto is [Matrix.Row], but makes a [Computed] row in buffer, which has room for one.
func (m *Matrix[T]) RowInto(buffer []T, r int) []T {
	switch {
	case m.rows != nil:
		return m.rows[r]
	case m.labels != nil:
		return m.values[m.columns-1-m.labels[r]:][:m.columns]
	case m.fill != nil:
		buffer = buffer[:m.columns:m.columns]
		m.fill(buffer, r)
		return buffer
	default:
		row := m.values[r*m.columns:][:m.columns]
		if block := m.block(); block != nil {
			scratch.Read(block, row)
		}
		return row
	}
}

// SparseRow returns the sparse part of a row, if it has one. It must not be written to.
func (m *Matrix[T]) SparseRow(r int) (indexes []int32, values []T) {
	if m.sparse == nil {
		return nil, nil
	}
	first, end := m.sparse.starts[r], m.sparse.starts[r+1]
	scratch.Read(m.block(), m.sparse.values[first:end])
	return m.sparse.indexes[first:end], m.sparse.values[first:end]
}

func (m *Matrix[T]) block() *scratch.Block { return pass.Carried(m.private) }

// sparseLength returns that of [Matrix.SparseRow], without reading it.
func (m *Matrix[T]) sparseLength(r int32) int { return m.sparse.starts[r+1] - m.sparse.starts[r] }

// rowBuffer returns what RowInto needs.
func (m *Matrix[T]) rowBuffer() []T {
	if m.fill == nil {
		return nil
	}
	return make([]T, m.columns)
}

// touch returns the first value of a row, if that is in memory.
func (m *Matrix[T]) touch(r int) T {
	if m.fill != nil || m.columns == 0 {
		return 0
	}
	return m.RowInto(nil, r)[0]
}

// flatFrom returns the values from a row on, or nil unless the matrix is flat and in memory.
func (m *Matrix[T]) flatFrom(r int) []T {
	if m.values == nil || m.labels != nil || m.block() != nil {
		return nil
	}
	return m.values[r*m.columns:]
}

// Overlaps reports whether dst shares memory with the values that m views. It
// cannot know what a [Computed] matrix reads.
func (m *Matrix[T]) Overlaps(dst []T) bool {
	return overlap(dst, m.values) || m.sparse != nil && overlap(dst, m.sparse.values) ||
		slices.ContainsFunc(m.rows, func(row []T) bool { return overlap(dst, row) })
}

func overlap[V any](a, b []V) bool {
	return len(a) > 0 && len(b) > 0 &&
		uintptr(unsafe.Pointer(&a[0])) <= uintptr(unsafe.Pointer(&b[len(b)-1])) &&
		uintptr(unsafe.Pointer(&b[0])) <= uintptr(unsafe.Pointer(&a[len(a)-1]))
}

// Check returns an error that wraps [ErrShape], and calls the matrix by name,
// unless every row has the given number of columns, and any sparse part is well formed.
func (m *Matrix[T]) Check(name string, columns int) error {
	if columns < 0 || columns == 0 && m.sparse == nil || columns > MaxWidth {
		return fmt.Errorf("%w: %s rows have %d columns; the range is 1 to %d", ErrShape, name, columns, MaxWidth)
	}
	for r, row := range m.rows {
		if len(row) != columns {
			return fmt.Errorf("%w: %s row %d has %d columns, not %d", ErrShape, name, r, len(row), columns)
		}
	}
	for r, label := range m.labels {
		if label < 0 || label >= m.columns {
			return fmt.Errorf("%w: %s row %d has label %d, outside 0 to %d", ErrShape, name, r, label, m.columns-1)
		}
	}
	if m.length > 0 && m.columns != columns {
		return fmt.Errorf("%w: %s rows have %d columns, not %d", ErrShape, name, m.columns, columns)
	}
	if m.labels == nil && m.values != nil && len(m.values) != m.length*columns {
		return fmt.Errorf("%w: %d %s values do not make whole rows of %d", ErrShape, len(m.values), name, columns)
	}
	if m.sparse != nil {
		return m.sparse.check(name, m.length, m.block())
	}
	return nil
}

func (s *sparseRows[T]) check(name string, rows int, block *scratch.Block) error {
	switch {
	case s.width < 1 || s.width > MaxWeights:
		return fmt.Errorf("%w: %s rows have %d sparse inputs; the range is 1 to %d", ErrShape, name, s.width, MaxWeights)
	case max(len(s.starts)-1, 0) != rows:
		return fmt.Errorf("%w: %d %s rows need %d starts, not %d", ErrShape, rows, name, rows+1, len(s.starts))
	case len(s.indexes) != len(s.values):
		return fmt.Errorf("%w: %s rows have %d sparse indexes, but %d values", ErrShape, name, len(s.indexes), len(s.values))
	}
	for r := range rows {
		first, end := s.starts[r], s.starts[r+1]
		if first < 0 || first > end || end > len(s.indexes) {
			return fmt.Errorf("%w: %s row %d runs from %d up to %d among %d sparse values", ErrShape, name, r, first, end, len(s.indexes))
		}
		scratch.Read(block, s.values[first:end])
		for _, index := range s.indexes[first:end] {
			if index < 0 || int(index) >= s.width {
				return fmt.Errorf("%w: %s row %d has the sparse index %d, outside 0 to %d", ErrShape, name, r, index, s.width-1)
			}
		}
	}
	return nil
}

// sparseFault returns the error for the first of a row's sparse values that is not a finite T, or nil.
func sparseFault[T, S Float](m *Matrix[S], r int) error {
	indexes, values := m.SparseRow(r)
	if k := slices.IndexFunc(values, func(v S) bool { return notFinite(T(v)) }); k >= 0 {
		return fmt.Errorf("%w: input row %d, sparse input %d is %v in %T", ErrNotFinite, r, indexes[k], values[k], T(0))
	}
	return nil
}
