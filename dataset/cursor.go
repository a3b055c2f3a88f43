package dataset

import (
	"bytes"
	"errors"
	"fmt"
	"math"
)

// cursor steps through the rows of a block.
type cursor struct {
	*file
	scanner                 // the current row of a table, and the place and error of any file
	saved   [][]byte        // its cells before those of Source.Missing were emptied
	values  []float64       // the current row of any other file
	entries Sparse[float64] // and those of a libsvm file's row
	block   *block
	count   int    // of rows so far
	scratch []byte // for a value as text
}

func (f *file) cursor(b *block) *cursor {
	c := &cursor{file: f, scanner: scanner{text: b.text, nextLine: b.first}, block: b}
	if f.table != nil {
		c.separator, c.cells = f.table.separator, make([][]byte, 0, f.width)
	}
	return c
}

func (c *cursor) next() bool {
	switch {
	case c.table != nil:
		return c.nextCells()
	case c.sparse != nil:
		if !c.nextSparse() {
			return false
		}
	case c.count*c.width == len(c.block.values):
		return false
	default:
		c.values, c.line = c.block.values[c.count*c.width:][:c.width], c.block.first+c.count
	}
	c.count++
	for i := 0; c.missing != nil && i < len(c.values); i++ {
		if !c.isText(i) && c.missing.holdsValue(c.values[i]) {
			c.values[i] = math.NaN()
		}
	}
	return true
}

func (c *cursor) nextCells() bool {
	if !c.scan() {
		return false
	}
	if len(c.cells) != c.width {
		filled := filledWidth(c.cells)
		if filled > c.width || len(c.cells) < c.width && filled > 0 && c.separator != cellSeparator {
			c.err = fmt.Errorf("%s %d has %s where the table has %d: %s", c.unit(), c.line,
				plural(len(c.cells), "column"), c.width, quote(string(bytes.Join(c.cells, []byte(" | ")))))
			return false
		}
		for len(c.cells) < c.width {
			c.cells = append(c.cells, nil)
		}
	}
	if c.missing != nil {
		c.saved = append(c.saved[:0], c.cells...)
		for i, cell := range c.cells[:c.width] {
			if c.missing.holds(cell, c.table.marks[i]) {
				c.cells[i] = nil
			}
		}
	}
	return true
}

// isText reports whether a column is saved as text, whatever it spells.
func (c *cursor) isText(column int) bool {
	return c.table != nil || len(c.block.labels) > 0 && column == c.width-1
}

// number returns a cell of the current row, or NaN if it is missing.
func (c *cursor) number(column int) (float64, error) {
	switch {
	case c.table != nil:
		return parseNumber(c.cells[column], c.table.marks[column])
	case c.isText(column):
		return parseNumber(c.cell(column), decimalPoint)
	case math.IsInf(c.values[column], 0):
		return 0, errInfinite
	}
	return c.values[column], nil
}

// cell returns a cell of the current row as text, valid until the next call.
func (c *cursor) cell(column int) []byte {
	switch {
	case c.table != nil:
		return c.cells[column]
	case !c.isText(column):
		c.scratch = appendNumber(c.scratch[:0], c.values[column]+0, 64)
		return c.scratch
	case c.missing.holds(c.block.labels[c.count-1], decimalPoint):
		return nil
	}
	return c.block.labels[c.count-1]
}

// original is like cell, but leaves a text of Source.Missing as it is.
func (c *cursor) original(column int) []byte {
	if c.table != nil && c.missing != nil {
		return c.saved[column]
	}
	return c.cell(column)
}

func (c *cursor) lacksNumber(column int) bool {
	if c.isText(column) {
		return isMissingNumber(c.cell(column))
	}
	return isNaN(c.values[column])
}

// weight returns a cell as the weight of its row.
func (c *cursor) weight(column int) (float64, error) {
	v, err := c.number(column)
	if err != nil || isNaN(v) || v < 0 {
		return 0, c.fault(column, errors.New("is not a weight: each row needs a number that is not negative"))
	}
	return v, nil
}

// fault places what is wrong with a cell of the current row.
func (c *cursor) fault(column int, problem error) error {
	return c.faultAt(c.line, column, string(c.cell(column)), problem)
}

func (f *file) faultAt(line, column int, cell string, problem error) error {
	place := fmt.Sprintf("%s %d, column %d", f.unit(), line, column+1)
	if f.named() {
		place += " (" + quote(f.table.names[column]) + ")"
	}
	return fmt.Errorf("%s: %s %w", place, quote(cell), problem)
}
