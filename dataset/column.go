package dataset

import (
	"errors"
	"fmt"
	"slices"
)

// content is what a column is read as.
type content uint8

const (
	undecided content = iota // it has held only gaps so far
	numbers
	words
	times
)

// use is what a column is for.
type use uint8

const (
	asInput use = iota
	asTarget
	asWeight
	asGroup
	ignored
)

func (u use) String() string {
	return [...]string{"an input", "a target", "weights", "groups", "ignored"}[u]
}

// reading is all that the parser of a block needs to know of a column.
type reading struct {
	index   int // in the file
	use     use
	content content
	forced  bool // an option set its content
	digits  int  // of every number so far, if they could be codes of one length; else 0

	origin float64 // to subtract from its numbers
}

// column is a column of a training file.
type column struct {
	reading
	name   string
	padded bool // it is read as words for the sake of leading zeros

	terms *vocabulary // of words, and of the gaps of an undecided column
	span  extent      // of numbers
	// exact holds every row's value, for times, and for numbers while float32 is too coarse.
	exact    store[float64]
	evidence orderEvidence // of times
	doubts   store[doubt]
}

// doubt is a date that is held with its day first, until the column shows its order.
type doubt struct {
	row        int
	monthFirst float64
}

// chooseColumns applies the options to the columns of f.
func chooseColumns(f *file, src Source, opts Options) ([]column, error) {
	if len(opts.Target) > 0 && f.outputs > 0 {
		return nil, fmt.Errorf("no target can be chosen: the %s or its labels say which values are outputs", f.format)
	}
	names := f.names()
	columns := make([]column, len(names))
	for i, name := range names {
		columns[i].index, columns[i].name = i, name
		if i >= f.width-f.outputs {
			columns[i].use = asTarget
		}
	}
	index := indexNames(names)
	var chosen [ignored + 1][]int
	var numeric, categorical []int
	var errs [6]error
	var weight, group int
	chosen[asTarget], errs[0] = f.find(index, opts.Target...)
	chosen[ignored], errs[1] = f.find(index, opts.Ignore...)
	numeric, errs[2] = f.find(index, opts.Numeric...)
	categorical, errs[3] = f.find(index, opts.Categorical...)
	if weight, errs[4] = f.findOne(index, src.Weight); weight >= 0 {
		chosen[asWeight] = []int{weight}
	}
	if group, errs[5] = f.findOne(index, src.Group); group >= 0 {
		chosen[asGroup] = []int{group}
	}
	if i := slices.IndexFunc(errs[:], func(err error) bool { return err != nil }); i >= 0 {
		return nil, errs[i]
	}
	for _, i := range numeric {
		columns[i].content, columns[i].forced = numbers, true
	}
	for _, i := range categorical {
		columns[i].content, columns[i].forced = words, true
	}
	for u, list := range chosen {
		for _, i := range list {
			if err := columns[i].assign(use(u)); err != nil {
				return nil, err
			}
		}
	}
	if len(opts.Target) == 0 && f.outputs == 0 {
		if f.needsLabels {
			return nil, fmt.Errorf("this %s holds no targets: give its labels file too", f.format)
		}
		last := len(columns) - 1
		for last > 0 && columns[last].use != asInput {
			last--
		}
		if columns[last].use != asInput {
			return nil, errors.New("no column is left to be the target")
		}
		columns[last].use = asTarget
	}
	for i := range columns {
		if c := &columns[i]; c.use == asTarget && opts.Task == Regression {
			c.content = numbers
		}
	}
	return columns, nil
}

func (c *column) assign(u use) error {
	switch {
	case c.use == asInput || c.use == u:
		c.use = u
	case u != ignored || c.use == asTarget: // weights and groups are no inputs anyway
		return fmt.Errorf("%s is %s, and cannot be %s", quote(c.name), c.use, u)
	}
	return nil
}

// extent is the range of some numbers.
type extent struct {
	count           int
	first, min, max float64
	inexact         bool // float32 cannot hold one of them
}

func (e *extent) add(v float64) {
	if isNaN(v) {
		return
	}
	if e.count == 0 {
		e.first = v
	}
	if e.count == 0 || v < e.min {
		e.min = v
	}
	if e.count == 0 || v > e.max {
		e.max = v
	}
	e.count++
	e.inexact = e.inexact || float64(float32(v)) != v
}

func (e *extent) merge(other extent) {
	if other.count > 0 {
		count := e.count + other.count
		e.add(other.min)
		e.add(other.max)
		e.count, e.inexact = count, e.inexact || other.inexact
	}
}

// numberSample describes the numbers among some cells.
type numberSample struct {
	count    int
	distinct []float64 // the first few
}

func (s *numberSample) add(v float64) {
	s.count++
	if len(s.distinct) <= manyNumbers && !slices.Contains(s.distinct, v) {
		s.distinct = append(s.distinct, v)
	}
}

// cellSample describes a column's cells in one block.
type cellSample struct {
	numbers numberSample
	words   vocabulary
	padded  int  // numbers with leading zeros
	digits  int  // of every number, if all are digits of one length; else 0
	notDays bool // some number is not a date like 20240131
}

func (s *cellSample) add(row *cursor, column int) {
	var cell []byte
	if row.isText(column) {
		cell = row.cell(column)
	}
	if _, known := s.words.spelt[string(cell)]; known {
		s.words.code(cell, decimalPoint, row.line)
		return
	}
	v, err := row.number(column)
	if errors.Is(err, errNotNumber) || isNaN(v) && s.words.rules == byValue {
		s.words.code(cell, decimalPoint, row.line)
		return
	}
	if isNaN(v) {
		return
	}
	digits := 0
	if allDigits(cell) {
		digits = len(cell)
	}
	if s.numbers.count > 0 && digits != s.digits {
		s.digits = 0
	} else {
		s.digits = digits
	}
	if hasLeadingZero(cell) && digits > 0 {
		s.padded++
	}
	if s.notDays = s.notDays || digits != len("20060102"); !s.notDays {
		_, isDay := parseTime(cell)
		s.notDays = !isDay
	}
	s.numbers.add(v)
}

// areCodes reports whether leading zeros are meant: if they make all numbers one
// length, or are too common to be slips.
func (s *cellSample) areCodes() bool {
	return s.padded > 0 && s.digits > 0 || s.padded > 1 && 50*s.padded >= s.numbers.count
}

// areTimes reports whether the cells are times, but for strays among dates.
func (s *cellSample) areTimes() bool {
	if len(s.words.terms) == 0 {
		return !s.notDays && len(s.numbers.distinct) > 2
	}
	times, days := s.words.countTimes()
	others := s.numbers.count + s.words.count() - times
	return others == 0 || days > 0 && areRare(others, times)
}

// decide settles the content of the columns that have their first values in b.
// It reports whether it settled any.
func (l *loader[T]) decide(b *block) (changed bool) {
	samples := make([]cellSample, len(l.undecided))
	for i := range samples {
		samples[i].words = vocabulary{rules: l.rules, limit: maxLevels}
	}
	for row := l.cursor(b); len(samples) > 0 && row.next(); {
		for i, c := range l.undecided {
			samples[i].add(row, c.index)
		}
	}
	for i, c := range l.undecided {
		s, isInput := &samples[i], c.use == asInput
		hasWords, isID := len(s.words.terms) > 0, isInput && isIDName(c.name)
		switch {
		case s.numbers.count == 0 && !hasWords:
			continue
		case l.coded && isInput && (hasWords || !isID) && s.areTimes():
			c.content = times
		case l.rules == bySpelling && s.areCodes():
			c.content, c.padded = words, !hasWords
		case hasWords && (isID || !isNumeric(&s.numbers, &s.words)):
			c.content = words
		default:
			c.content = numbers
			if l.rules == bySpelling && isInput && s.digits > 1 {
				c.digits = s.digits
			}
		}
		changed = true
	}
	l.undecided = slices.DeleteFunc(l.undecided, func(c *column) bool { return c.content != undecided })
	return changed
}
