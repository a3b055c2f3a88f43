package dataset

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
)

// Reader encodes a file under an existing [Encoding], in constant memory.
//
// Columns are matched by name if both this file and the training file have a
// header, and otherwise by position. Missing values are filled as in training.
// A category that training never saw sets none of its column's inputs.
type Reader struct {
	file  *file
	block *block
	row   *cursor
	err   error

	width   int // of an encoded row
	inputs  []boundInput
	targets []int // their places in the file; empty if they are not wanted
	classes *lookup
	summary Summary

	batch Rows[float64]
	x, y  []float64
}

// boundInput is a column of the Encoding, and where the file has it.
type boundInput struct {
	storedColumn
	place      int
	categories *lookup
	fill       int // the place of FillCategory, or -1

	filled, unseen int
	firstUnseen    string
}

// NewReader returns a Reader of inputs, for prediction. It yields one row for
// each in the file, which needs no targets.
func NewReader(src Source, e *Encoding) (*Reader, error) { return newReader(src, e, false) }

// NewLabelledReader returns a Reader of inputs and targets, for evaluation.
// Rows without a target are left out and counted in the [Summary]. A class that
// the Encoding lacks is an error.
func NewLabelledReader(src Source, e *Encoding) (*Reader, error) { return newReader(src, e, true) }

func newReader(src Source, e *Encoding, labelled bool) (*Reader, error) {
	if err := e.validate(); err != nil {
		return nil, err
	}
	f, first, err := open(src, e)
	if err != nil {
		return nil, err
	}
	m, err := e.match(f, labelled)
	if err != nil {
		return nil, err
	}
	r := &Reader{file: f, block: first, width: e.Inputs(), classes: newLookup(e.Classes()), summary: f.summary()}
	r.summary.describe(e)
	for _, c := range e.stored.Columns {
		if !c.isInput() {
			continue
		}
		in := boundInput{storedColumn: c, place: m.inputs[len(r.inputs)]}
		if c.Role == categoryRole {
			in.categories, in.fill = newLookup(c.Categories), slices.Index(c.Categories, c.FillCategory)
		}
		r.inputs = append(r.inputs, in)
	}
	if labelled {
		r.targets = m.targets
	}
	return r, nil
}

// Next returns the next rows, at least one, which stay valid until the next
// call. After the last it returns [io.EOF]. A labelled file with no rows is an error.
func (r *Reader) Next() (Rows[float64], error) {
	if r.err != nil {
		return Rows[float64]{}, r.err
	}
	r.x, r.y, r.batch.Labels = r.x[:0], r.y[:0], r.batch.Labels[:0]
	for r.err == nil && len(r.x)+len(r.y) < blockValues && len(r.x) < batchRows*r.width {
		if r.err = r.advance(); r.err == nil {
			r.err = r.encodeRow()
		}
	}
	ended := errors.Is(r.err, io.EOF)
	if ended && r.summary.Rows == 0 && len(r.targets) > 0 {
		r.err = r.summary.noRows()
	}
	if r.err != nil && (!ended || len(r.x) == 0) {
		return Rows[float64]{}, r.err
	}
	r.batch.X = appendRows(r.batch.X[:0], r.x, r.width)
	if len(r.y) > 0 {
		r.batch.Y = appendRows(r.batch.Y[:0], r.y, len(r.targets))
	}
	return r.batch, nil
}

// batchRows bounds a batch, for the sake of the caller's outputs.
const batchRows = 4096

func (r *Reader) advance() error {
	for r.row == nil || !r.row.next() {
		if r.row != nil {
			if r.row.err != nil {
				return r.row.err
			}
			if r.block.last {
				return io.EOF
			}
			if err := r.file.fill(r.block); err != nil {
				return err
			}
		}
		if len(r.targets) > 0 {
			if err := r.file.refuseTotals(r.block); err != nil {
				return err
			}
		}
		r.row = r.file.rows(r.block)
	}
	return nil
}

func (r *Reader) encodeRow() error {
	if slices.ContainsFunc(r.targets, r.row.isMissing) {
		r.summary.Unlabelled.add(Unlabelled{1, r.row.line})
		return nil
	}
	for i := range r.inputs {
		in := &r.inputs[i]
		var err error
		if r.x, err = in.encode(r.x, r.row); err != nil {
			return r.row.fault(in.place, err)
		}
	}
	r.summary.Rows++
	if len(r.targets) == 0 {
		return nil
	}
	return r.encodeTargets()
}

func (in *boundInput) encode(x []float64, row *cursor) ([]float64, error) {
	if in.categories == nil {
		v, err := row.number(in.place)
		if math.IsNaN(v) {
			if in.Fill == nil {
				return x, errors.New("is a missing value, and the model holds none to fill it with")
			}
			v = *in.Fill
			in.filled++
		}
		return append(x, v), err
	}
	cell := row.cell(in.place)
	category, err := in.categories.find(cell, row.mark(in.place))
	switch category {
	case absent:
		category = in.fill
		in.filled++
	case unseen:
		if in.unseen++; in.unseen == 1 {
			in.firstUnseen = quote(string(cell))
		}
	}
	start := len(x)
	x = append(x, make([]float64, len(in.Categories))...)
	if category >= 0 {
		x[start+category] = 1
	}
	return x, err
}

func (r *Reader) encodeTargets() error {
	task := r.summary.Task
	if task == Classification && len(r.targets) == 1 {
		place := r.targets[0]
		label, err := r.classes.find(r.row.cell(place), r.row.mark(place))
		if label == unseen {
			err = fmt.Errorf("is not a class that the model knows: it has %s", quoteList(nearestFirst(r.classes.names, string(r.row.cell(place)))))
		}
		if err != nil {
			return r.row.fault(place, err)
		}
		r.batch.Labels = append(r.batch.Labels, label)
		return nil
	}
	for _, place := range r.targets {
		v, err := r.row.number(place)
		if task != Regression {
			v, err = r.flag(place, v, err)
		}
		if err != nil {
			return r.row.fault(place, err)
		}
		r.y = append(r.y, v)
	}
	if task == Classification {
		label := onlyFlag(r.y)
		if label < 0 {
			return fmt.Errorf("%s %d: exactly one of the %d targets must be set, to give the class", r.file.unit(), r.row.line, len(r.targets))
		}
		r.y, r.batch.Labels = r.y[:0], append(r.batch.Labels, label)
	}
	return nil
}

// flag reads a yes-or-no target, given the outcome of reading it as a number.
func (r *Reader) flag(place int, v float64, err error) (float64, error) {
	if err == nil && (v == 1 || v == 0 || v == -1) {
		return max(v, 0), nil
	}
	if v, ok := truth(fold(string(r.row.cell(place)))); ok {
		return v, nil
	}
	return 0, errNotYesOrNo
}

// nearestFirst orders names by how much of their start they share with text.
func nearestFirst(names []string, text string) []string {
	text = fold(text)
	shared := func(name string) (n int) {
		name = fold(name)
		for n < min(len(name), len(text)) && name[n] == text[n] {
			n++
		}
		return n
	}
	return slices.SortedStableFunc(slices.Values(names), func(a, b string) int { return shared(b) - shared(a) })
}

// Summary describes the rows that have been read so far.
func (r *Reader) Summary() Summary {
	s := r.summary
	for _, in := range r.inputs {
		if in.filled > 0 {
			s.Filled = append(s.Filled, Note{in.Name, fmt.Sprint(in.filled)})
		}
		if in.unseen > 0 {
			s.Unseen = append(s.Unseen, Note{in.Name, fmt.Sprintf("%s, such as %s", plural(in.unseen, "row"), in.firstUnseen)})
		}
	}
	return s
}

// ReadWith loads a whole file, with its targets, under an existing Encoding.
// It subtracts origins, which for a validation set are the training set's;
// the zero value subtracts nothing.
func ReadWith[T Float](src Source, e *Encoding, origins Origins) (*Set[T], error) {
	r, err := NewLabelledReader(src, e)
	if err != nil {
		return nil, err
	}
	if origins.X == nil {
		origins.X = make([]float64, e.Inputs())
	}
	if origins.Y == nil && e.Task() != Classification {
		origins.Y = make([]float64, e.Outputs())
	}
	if len(origins.X) != e.Inputs() || e.Task() != Classification && len(origins.Y) != e.Outputs() {
		return nil, fmt.Errorf("%d and %d origins do not suit %d inputs and %d outputs", len(origins.X), len(origins.Y), e.Inputs(), e.Outputs())
	}
	set := &Set[T]{Origins: origins, Encoding: e}
	for {
		batch, err := r.Next()
		if errors.Is(err, io.EOF) {
			set.Summary = r.Summary()
			return set, nil
		}
		if err == nil {
			err = checkValues(r.summary.Rows, r.width+len(r.targets))
		}
		if err == nil {
			set.X, err = appendShifted(set.X, batch.X, origins.X)
		}
		if err == nil {
			set.Y, err = appendShifted(set.Y, batch.Y, origins.Y)
		}
		if err != nil {
			return nil, err
		}
		set.Labels = append(set.Labels, batch.Labels...)
	}
}

func appendShifted[T Float](rows [][]T, batch [][]float64, origins []float64) ([][]T, error) {
	if len(batch) == 0 {
		return rows, nil
	}
	cells := make([]T, 0, len(batch)*len(origins))
	for i, row := range batch {
		for j, v := range row {
			cell := T(v - origins[j])
			if math.IsInf(float64(cell), 0) {
				return nil, fmt.Errorf("row %d: %g %w", len(rows)+i+1, v, errOverflow)
			}
			cells = append(cells, cell)
		}
	}
	return appendRows(rows, cells, len(origins)), nil
}
