package dataset

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// content is what a column is read as.
type content uint8

const (
	undecided content = iota // it has been empty so far
	numbers
	words
)

// column is a column of a training file.
type column struct {
	index    int // in the file
	name     string
	ignored  bool
	isTarget bool
	forced   bool // an option set its content

	content content
	origin  float64     // of numbers
	sampled bool        // content and origin are settled
	terms   *vocabulary // of words
}

// chooseColumns applies the options to the columns of f.
func chooseColumns(f *file, opts Options) ([]column, error) {
	names := f.names()
	columns := make([]column, len(names))
	for i, name := range names {
		columns[i] = column{index: i, name: name, isTarget: i >= f.width-f.outputs}
	}
	if len(opts.Target) > 0 && f.outputs > 0 {
		return nil, fmt.Errorf("no target can be chosen: the %s or its labels say which values are outputs", f.format)
	}
	index := indexNames(names)
	for _, option := range []struct {
		columns []string
		apply   func(*column)
	}{
		{opts.Target, func(c *column) { c.isTarget = true }},
		{opts.Ignore, func(c *column) { c.ignored = true }},
		{opts.Numeric, func(c *column) { c.content, c.forced = numbers, true }},
		{opts.Categorical, func(c *column) { c.content, c.forced = words, true }},
	} {
		for _, name := range option.columns {
			list := strings.Split(name, ",")
			if _, whole := index.find(name); whole {
				list = []string{name}
			}
			for _, name := range list {
				i, err := findColumn(f, index, name)
				if err != nil {
					return nil, err
				}
				option.apply(&columns[i])
			}
		}
	}
	if len(opts.Target) == 0 && f.outputs == 0 {
		if f.needsLabels {
			return nil, fmt.Errorf("this %s holds no targets: give its labels file too", f.format)
		}
		last := len(columns) - 1
		for last > 0 && columns[last].ignored {
			last--
		}
		columns[last].isTarget = true
	}
	for i := range columns {
		c := &columns[i]
		if c.isTarget && c.ignored {
			return nil, fmt.Errorf("%s is a target, and cannot be ignored", quote(c.name))
		}
		if c.isTarget && opts.Task == Regression {
			c.content = numbers
		}
	}
	return columns, nil
}

func findColumn(f *file, index nameIndex, name string) (int, error) {
	if i, ok := index.find(name); ok {
		return i, nil
	}
	if n, err := strconv.Atoi(strings.TrimSpace(name)); err == nil && 1 <= n && n <= f.width {
		return n - 1, nil
	}
	if !f.named() {
		return 0, fmt.Errorf("no column %s: the file has no header, so give a number from 1 to %d", quote(name), f.width)
	}
	return 0, fmt.Errorf("no column %s: the file has %s", quote(name), quoteList(f.names()))
}

func (c *column) termLimit() int {
	if c.forced || c.isTarget {
		return maxCategories
	}
	return maxAutoCategories
}

// sample settles the columns that have their first values in b.
// It reports whether any column is still empty.
func sample[T Float](f *file, b *block, columns []column) (waiting bool) {
	type evidence struct {
		*column
		extent
		words *vocabulary
	}
	var open []evidence
	for i := range columns {
		if c := &columns[i]; !c.sampled && !c.ignored {
			open = append(open, evidence{column: c})
		}
	}
	for row := f.rows(b); len(open) > 0 && row.next(); {
		for i := range open {
			e := &open[i]
			if v, err := row.number(e.index); !errors.Is(err, errNotNumber) {
				e.add(v)
				continue
			}
			if e.words == nil {
				e.words = newVocabulary(maxCategories)
			}
			e.words.code(row.cell(e.index), decimalPoint, row.line)
		}
	}
	for _, e := range open {
		if e.count == 0 && e.words == nil {
			waiting = true
			continue
		}
		e.sampled = true
		if !e.isTarget {
			e.origin = originFor[T](e.extent)
		}
		if e.content == undecided {
			e.content = numbers
			if e.words != nil && (isIDName(e.name) && !e.isTarget || !isNumeric(e.extent, e.words)) {
				e.content = words
			}
		}
	}
	return waiting
}

// extent is the range of some numbers.
type extent struct {
	count           int
	first, min, max float64
	distinct        []float64 // the first few
}

func (e *extent) add(v float64) {
	if math.IsNaN(v) {
		return
	}
	if e.count == 0 {
		e.first, e.min, e.max = v, v, v
	}
	e.count++
	e.min, e.max = min(e.min, v), max(e.max, v)
	if len(e.distinct) <= manyNumbers && !slices.Contains(e.distinct, v) {
		e.distinct = append(e.distinct, v)
	}
}

// originFor returns a value to subtract from numbers whose size would cost
// them more than 10 of float32's 24 bits, and otherwise zero.
func originFor[T Float](e extent) float64 {
	const lostBits = 10
	spread := e.max - e.min
	if spread == 0 {
		spread = 1 // they may yet vary
	}
	if isFloat32 := float64(T(1<<24)+1) == 1<<24; isFloat32 && math.Abs(e.first) > spread*(1<<lostBits) {
		return e.first
	}
	return 0
}
