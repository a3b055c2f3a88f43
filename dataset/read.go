package dataset

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
)

var (
	errStrayWord = fmt.Errorf("%w, as the column's other values are: correct it, or ignore the column or mark it as categorical", errNotNumber)
	errOverflow  = errors.New("is too large for float32")
)

// Read loads a training file, and works out its [Encoding].
//
// Rows without a target are left out and counted in the [Summary]. The result
// does not depend on the number of CPUs, all of which are used.
func Read[T Float](src Source, opts Options) (*Set[T], error) {
	if !slices.Contains([]Task{Auto, Regression, Classification, MultiLabel}, opts.Task) {
		return nil, fmt.Errorf("unknown task %s: choose from %s, %s, %s", quote(string(opts.Task)), Regression, Classification, MultiLabel)
	}
	f, first, err := open(src, nil)
	if err != nil {
		return nil, err
	}
	columns, err := chooseColumns(f, opts)
	if err != nil {
		return nil, err
	}
	l := &loader[T]{file: f, columns: columns, summary: f.summary()}
	for i := range columns {
		if c := &columns[i]; c.isTarget {
			l.targets = append(l.targets, c)
		} else if !c.ignored {
			l.inputs = append(l.inputs, c)
		}
	}
	if err := l.load(first); err != nil {
		return nil, err
	}
	return l.encode(opts.Task)
}

// loader holds a training file until all is known that its encoding needs.
type loader[T Float] struct {
	*file
	columns         []column
	inputs, targets []*column
	chunks          []*chunk[T]
	summary         Summary
}

// chunk holds the rows of a block. A cell is a number, less its column's origin
// if it is an input, or the code of a term, or NaN if it is missing.
type chunk[T Float] struct {
	rows int
	x    []T
	y    []float64

	xTerms, yTerms []*vocabulary // by column, until they are merged
	unlabelled     Unlabelled
	err            error
}

// load parses blocks in parallel, and takes them in in order.
func (l *loader[T]) load(b *block) error {
	type job struct {
		block *block
		done  chan *chunk[T]
	}
	var queue []job
	defer func() {
		for _, j := range queue {
			<-j.done
		}
	}()
	var inputs, targets []column
	var readErr error
	for waiting := true; b != nil || len(queue) > 0; {
		more := b != nil && !b.last
		if b != nil {
			if waiting {
				waiting = sample[T](l.file, b, l.columns)
				inputs, targets = snapshot(l.inputs), snapshot(l.targets)
			}
			j := job{b, make(chan *chunk[T], 1)}
			queue = append(queue, j)
			go func(inputs, targets []column) { j.done <- parseBlock[T](l.file, j.block, inputs, targets) }(inputs, targets)
		}
		b = new(block)
		if !more || len(queue) > min(runtime.GOMAXPROCS(0), 16) {
			oldest := queue[0]
			b, queue = oldest.block, queue[1:]
			if err := l.take(<-oldest.done); err != nil {
				return err
			}
		}
		if more {
			readErr = l.fill(b)
		}
		if !more || readErr != nil {
			b = nil
		}
	}
	return readErr
}

// snapshot copies columns for a parser, as a later block may yet settle them.
func snapshot(columns []*column) []column {
	copies := make([]column, len(columns))
	for i, c := range columns {
		copies[i] = *c
	}
	return copies
}

func parseBlock[T Float](f *file, b *block, inputs, targets []column) *chunk[T] {
	most := f.mostRows(b)
	c := &chunk[T]{
		x: make([]T, most*len(inputs)), xTerms: newVocabularies(inputs),
		y: make([]float64, most*len(targets)), yTerms: newVocabularies(targets),
	}
	if c.err = f.refuseTotals(b); c.err != nil {
		return c
	}
	row := f.rows(b)
	for row.next() {
		if slices.ContainsFunc(targets, func(t column) bool { return row.isMissing(t.index) }) {
			c.unlabelled.add(Unlabelled{1, row.line})
			continue
		}
		if c.err = parseCells(c.x[c.rows*len(inputs):], row, inputs, c.xTerms); c.err != nil {
			return c
		}
		if c.err = parseCells(c.y[c.rows*len(targets):], row, targets, c.yTerms); c.err != nil {
			return c
		}
		c.rows++
	}
	c.x, c.y, c.err = c.x[:c.rows*len(inputs)], c.y[:c.rows*len(targets)], row.err
	return c
}

func newVocabularies(columns []column) []*vocabulary {
	terms := make([]*vocabulary, len(columns))
	for i := range columns {
		if columns[i].content == words {
			terms[i] = newVocabulary(columns[i].termLimit())
		}
	}
	return terms
}

func parseCells[T Float](dst []T, row *cursor, columns []column, terms []*vocabulary) error {
	for i := range columns {
		c := &columns[i]
		if c.content == words {
			dst[i] = T(terms[i].code(row.cell(c.index), row.mark(c.index), row.line))
			continue
		}
		v, err := row.number(c.index)
		if err != nil {
			if errors.Is(err, errNotNumber) && !c.isTarget && !c.forced {
				err = errStrayWord
			}
			return row.fault(c.index, err)
		}
		if dst[i] = T(v - c.origin); math.IsInf(float64(dst[i]), 0) {
			return row.fault(c.index, errOverflow)
		}
	}
	return nil
}

// take adds the next chunk, and turns its codes into those of the whole file.
func (l *loader[T]) take(c *chunk[T]) error {
	if c.err != nil {
		return c.err
	}
	recode(c.x, l.inputs, c.xTerms)
	recode(c.y, l.targets, c.yTerms)
	c.xTerms, c.yTerms = nil, nil
	l.chunks = append(l.chunks, c)
	l.summary.Rows += c.rows
	l.summary.Unlabelled.add(c.unlabelled)
	return checkValues(l.summary.Rows, len(l.inputs)+len(l.targets))
}

func recode[T Float](cells []T, columns []*column, terms []*vocabulary) {
	for i, c := range columns {
		if terms[i] == nil {
			continue
		}
		if c.terms == nil {
			c.terms = newVocabulary(c.termLimit())
		}
		codes := c.terms.merge(terms[i])
		for j := i; j < len(cells); j += len(columns) {
			if !isNaN(cells[j]) {
				cells[j] = T(codes[int(cells[j])])
			}
		}
	}
}

func isNaN[T Float](v T) bool { return math.IsNaN(float64(v)) }

// encode turns the loaded chunks into a Set.
func (l *loader[T]) encode(task Task) (*Set[T], error) {
	if l.summary.Rows == 0 {
		return nil, l.summary.noRows()
	}
	for _, c := range l.columns {
		if c.terms == nil || c.forced || isIDName(c.name) {
			continue
		}
		if word, ok := c.terms.strayWord(); ok {
			return nil, l.faultAt(word.line, c.index, word.name, errStrayWord)
		}
	}
	stored := storedEncoding{Version: encodingVersion, Named: l.named()}
	for _, c := range l.columns {
		stored.Columns = append(stored.Columns, storedColumn{Name: c.name, Role: unusedRole})
		if c.isTarget {
			stored.Columns[c.index].Role = targetRole
		} else if c.ignored {
			l.summary.LeftOut = append(l.summary.LeftOut, Note{c.name, "ignored"})
		}
	}
	set := new(Set[T])
	if err := l.encodeTargets(set, &stored, task); err != nil {
		return nil, err
	}
	if err := l.encodeInputs(set, &stored); err != nil {
		return nil, err
	}
	set.Summary = l.summary
	set.Summary.describe(set.Encoding)
	return set, nil
}

// appendRows appends the rows of width that cells holds.
func appendRows[T Float](rows [][]T, cells []T, width int) [][]T {
	return slices.AppendSeq(rows, slices.Chunk(cells, width))
}
