package dataset

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/rprop/rprop/internal/scratch"
)

var (
	errStrayWord = fmt.Errorf("%w, as the column's other values are: correct it, or use --missing, --categorical or --ignore", errNotNumber)
	errStrayTime = fmt.Errorf("%w, as the column's other values are: correct it, or use --missing, --categorical, --numeric or --ignore", errNotTime)
	errOverflow  = fmt.Errorf("is too large for float32, and %w", ErrPrecision)
)

// loader holds a training file until all is known that its encoding needs.
type loader[T Float] struct {
	*file
	rules categoryRules
	coded bool
	order DateOrder
	// wantsOrigins holds until they have been chosen.
	wantsOrigins bool

	columns         []column
	inputs, targets []*column
	undecided       []*column
	weight, group   *column // may be nil
	plan            *parsePlan

	// A cell is a number, or the code of a term, or NaN if it is missing.
	x                  store[T]
	y, weights, groups store[float64]
	sparseRows         *Sparse[float64] // in place of x
	summary            Summary
}

// parsePlan is a copy of the columns for the parsers, as a later block may change them.
type parsePlan struct {
	inputs, targets []reading
	revision        int // rises when a column that has held values changes its content
}

// chunk is a block, parsed.
type chunk struct {
	block
	plan *parsePlan

	rows            int
	x, y            parsedCells
	weights, groups []float64
	groupTerms      *vocabulary
	unlabelled      Unlabelled
	err             error
}

// parsedCells holds some columns of a chunk, row by row.
type parsedCells struct {
	values  []float64
	columns []parsedColumn
}

// parsedColumn is what a chunk adds to a [column].
type parsedColumn struct {
	terms    *vocabulary
	span     extent
	evidence *orderEvidence
	doubts   []doubt
}

// lateCodes is the error of a chunk in which an input's first leading zero appears.
type lateCodes struct{ input int }

func (lateCodes) Error() string { return "a column of numbers has proved to hold codes" }

func newLoader[T Float](f *file, src Source, opts Options, arena *scratch.Arena) (*loader[T], error) {
	columns, err := chooseColumns(f, src, opts)
	if err != nil {
		return nil, err
	}
	l := &loader[T]{file: f, columns: columns, coded: opts.Coded && !opts.Version1, order: src.DateOrder}
	l.x.arena, l.y.arena, l.weights.arena, l.groups.arena = arena, arena, arena, arena
	if opts.Version1 {
		l.rules = byValue
	}
	for i := range columns {
		c := &columns[i]
		c.exact.arena, c.doubts.arena = arena, arena
		switch c.use {
		case asInput:
			l.inputs = append(l.inputs, c)
		case asTarget:
			l.targets = append(l.targets, c)
		case asWeight:
			l.weight = c
		case asGroup:
			l.group = c
		}
		if c.use <= asTarget && c.content == undecided {
			l.undecided = append(l.undecided, c)
		}
	}
	l.replan(0)
	return l, nil
}

func (l *loader[T]) replan(revision int) {
	readings := func(columns []*column) []reading {
		copies := make([]reading, len(columns))
		for i, c := range columns {
			copies[i] = c.reading
		}
		return copies
	}
	l.plan = &parsePlan{readings(l.inputs), readings(l.targets), revision}
}

func (l *loader[T]) newVocabulary(c reading) *vocabulary {
	v := &vocabulary{rules: l.rules, limit: maxOneHot}
	switch {
	case c.use == asGroup:
		v.limit = math.MaxInt
	case c.use == asInput && l.coded:
		v.limit = maxLevels
	case c.use == asTarget || c.forced:
		v.limit = maxClasses
	}
	return v
}

// load parses the blocks in parallel, and takes them in in order.
func (l *loader[T]) load() error {
	// The first block is a large sample. Later ones are smaller, as each has vocabularies of its own.
	l.rows = min(l.rows, 1<<14)
	return inOrder(func(c *chunk) (bool, error) {
		if err := l.next(&c.block); err != nil {
			return true, err
		}
		if l.decide(&c.block) {
			l.replan(l.plan.revision)
		}
		if l.wantsOrigins {
			l.chooseOrigins(&c.block)
		}
		c.plan = l.plan
		return c.last, nil
	}, l.parse, l.take)
}

// parse reads only what does not change in l.
func (l *loader[T]) parse(c *chunk) {
	c.rows, c.unlabelled, c.weights, c.groups = 0, Unlabelled{}, c.weights[:0], c.groups[:0]
	rows := min(bytes.Count(c.text, []byte{'\n'})+1, blockBytes/l.width) + len(c.values)/l.width
	l.reset(&c.x, c.plan.inputs, rows)
	l.reset(&c.y, c.plan.targets, rows)
	c.groupTerms = l.newVocabulary(reading{use: asGroup})
	row := l.cursor(&c.block)
	for c.err = nil; c.err == nil && row.next(); {
		c.err = l.parseRow(c, row)
	}
	if c.err == nil {
		c.err = row.err
	}
	c.x.measure(c.plan.inputs, c.rows)
	c.y.measure(c.plan.targets, c.rows)
}

// measure finds the span of each column of numbers. Doing so cell by cell, with the
// parsing, would take every row through the state of every column.
func (p *parsedCells) measure(columns []reading, rows int) {
	values := p.values[:rows*len(columns)]
	for i, c := range columns {
		var span extent
		for at := i; at < len(values) && c.content == numbers; at += len(columns) {
			span.add(values[at])
		}
		p.columns[i].span = span
	}
}

func (l *loader[T]) reset(p *parsedCells, columns []reading, rows int) {
	p.values, p.columns = slices.Grow(p.values[:0], rows*len(columns)), resize(p.columns, len(columns))
	clear(p.columns)
	for i, c := range columns {
		switch c.content {
		case words, undecided: // whose NA may yet prove to be a word
			p.columns[i].terms = l.newVocabulary(c)
		case times:
			p.columns[i].evidence = new(orderEvidence)
		}
	}
}

func (l *loader[T]) parseRow(c *chunk, row *cursor) error {
	for _, t := range c.plan.targets {
		isClass := t.content == words && len(c.plan.targets) == 1
		if isClass && l.rules.isMissing(row.cell(t.index)) || !isClass && row.lacksNumber(t.index) {
			c.unlabelled.add(Unlabelled{1, row.line})
			return nil
		}
	}
	if err := l.parseCells(&c.x, c.plan.inputs, row, c.rows); err != nil {
		return err
	}
	if err := l.parseCells(&c.y, c.plan.targets, row, c.rows); err != nil {
		return err
	}
	if l.weight != nil {
		weight, err := row.weight(l.weight.index)
		if err != nil {
			return err
		}
		c.weights = append(c.weights, weight)
	}
	if l.group != nil {
		c.groups = append(c.groups, c.groupTerms.code(row.cell(l.group.index), l.mark(l.group.index), row.line))
	}
	c.rows++
	return nil
}

func (l *loader[T]) parseCells(p *parsedCells, columns []reading, row *cursor, rowIndex int) error {
	p.values = slices.Grow(p.values, len(columns))[:len(p.values)+len(columns)]
	values := p.values[len(p.values)-len(columns):]
	for i := range columns {
		c, parsed := &columns[i], &p.columns[i]
		var err error
		switch c.content {
		case numbers:
			if c.digits > 0 && isCode(row.cell(c.index), c.digits) {
				return lateCodes{i}
			}
			if values[i], err = row.number(c.index); err != nil && errors.Is(err, errNotNumber) && c.use == asInput && !c.forced {
				err = errStrayWord
			} else if isFloat32[T]() && math.Abs(values[i]) > math.MaxFloat32 {
				err = errOverflow
			}
			values[i] -= c.origin
		case times:
			values[i], err = l.parseTime(parsed, row.cell(c.index), row.line, rowIndex)
		default:
			values[i] = parsed.terms.code(row.cell(c.index), row.mark(c.index), row.line)
		}
		if err != nil {
			return row.fault(c.index, err)
		}
	}
	return nil
}

func isCode(cell []byte, digits int) bool {
	return len(cell) == digits && cell[0] == '0' && allDigits(cell)
}

func (l *loader[T]) parseTime(parsed *parsedColumn, cell []byte, line, rowIndex int) (float64, error) {
	if isMissingTime(cell) {
		return math.NaN(), nil
	}
	reading, ok := parseTime(cell)
	if !ok {
		return 0, errStrayTime
	}
	if l.order != "" {
		return reading.in(l.order)
	}
	parsed.evidence.note(reading, cell, line)
	if reading.inDoubt() {
		parsed.doubts = append(parsed.doubts, doubt{rowIndex, reading.monthFirst})
		return reading.dayFirst, nil
	}
	return reading.in("")
}
