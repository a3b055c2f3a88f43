package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/rprop/rprop/internal/memory"
)

// take adds the next chunk to the whole.
func (l *loader[T]) take(c *chunk) error {
	for late := (lateCodes{}); c.plan.revision != l.plan.revision || errors.As(c.err, &late); l.parse(c) {
		if c.plan.revision == l.plan.revision {
			l.turnIntoCodes(late.input)
		}
		c.plan = l.plan
	}
	if err := l.refuseTotals(&c.block, l.hasTerm); err != nil {
		return err
	}
	if c.err != nil {
		return c.err
	}
	cause := describeSize(l.summary.Rows+c.rows, len(l.inputs)+len(l.targets), c.progress)
	if err := takeCells(l, &l.x, &c.x, l.inputs, c.progress, cause); err != nil {
		return err
	}
	if err := takeCells(l, &l.y, &c.y, l.targets, c.progress, cause); err != nil {
		return err
	}
	if l.group != nil {
		l.mergeTerms(l.group, c.groupTerms, c.groups, 1)
	}
	if err := l.checkRoomForTerms(); err != nil {
		return err
	}
	l.summary.Rows += c.rows
	l.summary.Unlabelled.add(c.unlabelled)
	return errors.Join(l.weights.add(c.weights, c.progress, cause), l.groups.add(c.groups, c.progress, cause))
}

// checkRoomForTerms refuses a file whose vocabularies could not grow by another block,
// or be turned into an Encoding.
func (l *loader[T]) checkRoomForTerms() error {
	const bytesPerTerm = 150 // for the maps and lists that it is yet to be copied into
	var largest *column
	need := int64(0)
	for i := range l.columns {
		if c := &l.columns[i]; c.terms != nil && !c.terms.overflow {
			need += bytesPerTerm*int64(len(c.terms.terms)) + int64(c.terms.bytes)
			if largest == nil || len(c.terms.terms) > len(largest.terms.terms) {
				largest = c
			}
		}
	}
	if largest == nil {
		return nil
	}
	return memory.Check(need, fmt.Sprintf("a table with %d or more different values in %s, which --ignore leaves out,", len(largest.terms.terms), quote(largest.name)))
}

// hasTerm reports whether earlier blocks had a cell in a column.
func (l *loader[T]) hasTerm(column int, cell []byte) (seen bool) {
	if column < len(l.columns) && l.columns[column].terms != nil {
		_, seen = l.columns[column].terms.codes[fold(string(cell))]
	}
	return seen
}

// takeCells appends the cells of a chunk to dst, and adds what it showed to their columns.
func takeCells[T, U Float](l *loader[T], dst *store[U], p *parsedCells, columns []*column, progress float64, cause string) error {
	if len(p.values) == 0 {
		return nil
	}
	width := len(columns)
	for i, c := range columns {
		parsed := &p.columns[i]
		if parsed.terms != nil {
			l.mergeTerms(c, parsed.terms, p.values[i:], width)
			continue
		}
		if c.terms != nil { // its terms were gaps after all
			c.terms = nil
			for j := i; j < len(dst.cells); j += width {
				dst.cells[j] = U(math.NaN())
			}
		}
		before := c.span
		c.span.merge(parsed.span)
		if parsed.evidence != nil {
			c.evidence.merge(*parsed.evidence)
			for j := range parsed.doubts {
				parsed.doubts[j].row += l.summary.Rows
			}
			if err := c.doubts.add(parsed.doubts, 0, cause); err != nil {
				return err
			}
		} else if !isFloat32[U]() || !c.span.needsFloat64(finestBits) {
			c.exact.clear()
			continue
		}
		if err := c.exact.reserve(l.summary.Rows-len(c.exact.cells)+len(p.values)/width, 0, cause); err != nil {
			return err
		}
		// Earlier rows have lost nothing yet, or else they all hold one value.
		for j := i + len(c.exact.cells)*width; j < len(dst.cells); j += width {
			v := float64(dst.cells[j])
			if before.inexact && !isNaN(v) {
				v = before.min
			}
			c.exact.cells = append(c.exact.cells, v)
		}
		for j := i; j < len(p.values); j += width {
			c.exact.cells = append(c.exact.cells, p.values[j])
		}
	}
	return appendConverted(dst, p.values, progress, cause)
}

// mergeTerms turns a chunk's codes, which are every stride'th of cells, into the whole file's.
func (l *loader[T]) mergeTerms(c *column, terms *vocabulary, cells []float64, stride int) {
	if c.terms == nil {
		c.terms = l.newVocabulary(c.reading)
	}
	codes := c.terms.merge(terms)
	for j := 0; j < len(cells); j += stride {
		if !isNaN(cells[j]) {
			cells[j] = float64(codes[int(cells[j])])
		}
	}
}

// turnIntoCodes reads an input's numbers so far as words, unless some have been rounded.
func (l *loader[T]) turnIntoCodes(input int) {
	c := l.inputs[input]
	if c.digits = 0; !isFloat32[T]() || !c.span.inexact {
		wereGaps := c.terms != nil
		c.content, c.padded, c.terms = words, true, cmp.Or(c.terms, l.newVocabulary(c.reading))
		c.exact.clear()
		var text []byte
		for j := input; j < len(l.x.cells) && !wereGaps; j += len(l.inputs) {
			text = appendNumber(text[:0], float64(l.x.cells[j]), 64)
			l.x.cells[j] = T(c.terms.code(text, decimalPoint, 0))
		}
	}
	l.replan(l.plan.revision + 1)
}
