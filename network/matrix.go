package network

import "fmt"

// Matrix is a view of rows of numbers, which it does not copy.
type Matrix[T Float] struct {
	rows    [][]T
	values  []T   // in place of rows
	labels  []int // with values, for one-hot rows
	length  int
	columns int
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
	if classes >= 1 && classes <= MaxWidth {
		m.values = make([]T, 2*classes-1) // each row is a window on this
		m.values[classes-1] = 1
	}
	return m
}

// Len returns the number of rows.
func (m *Matrix[T]) Len() int { return m.length }

// Columns returns the length of the first row.
func (m *Matrix[T]) Columns() int { return m.columns }

// Row returns one row of a matrix that has passed [Matrix.Check].
func (m *Matrix[T]) Row(r int) []T {
	switch {
	case m.rows != nil:
		return m.rows[r]
	case m.labels != nil:
		return m.values[m.columns-1-m.labels[r]:][:m.columns]
	default:
		return m.values[r*m.columns:][:m.columns]
	}
}

// flatFrom returns the values from a row on, or nil unless the matrix is flat.
func (m *Matrix[T]) flatFrom(r int) []T {
	if m.rows != nil || m.labels != nil {
		return nil
	}
	return m.values[r*m.columns:]
}

// Check returns an error that wraps [ErrShape], and calls the matrix by name,
// unless every row has the given number of columns.
func (m *Matrix[T]) Check(name string, columns int) error {
	if columns < 1 || columns > MaxWidth {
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
	if m.labels == nil && len(m.values)%columns != 0 {
		return fmt.Errorf("%w: %d %s values do not make whole rows of %d", ErrShape, len(m.values), name, columns)
	}
	return nil
}
