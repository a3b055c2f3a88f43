package dataset

import (
	"fmt"
	"slices"
	"strconv"
)

// Batch holds some rows of a file, encoded, end to end. See [Flat] for the fields they share.
type Batch struct {
	Rows    int
	X, Y    []float64
	Sparse  *Sparse[float64]
	Labels  []int
	Weights []float64
	Lines   []int     // the line of each row, or its number in a file without lines
	Outputs []float64 // room for a model's outputs for the rows

	block
	kept, groups cellList
	csv          []byte // the predictions
	tally        tally
	unlabelled   Unlabelled
	err          error
}

// cellList holds copies of cells.
type cellList struct {
	text []byte
	ends []int
}

func (l *cellList) reset() { l.text, l.ends = l.text[:0], l.ends[:0] }

func (l *cellList) add(cell []byte) {
	l.text = append(l.text, cell...)
	l.ends = append(l.ends, len(l.text))
}

func (l *cellList) cell(i int) []byte {
	if i == 0 {
		return l.text[:l.ends[0]]
	}
	return l.text[l.ends[i-1]:l.ends[i]]
}

// tally counts what a Summary reports of a later file.
type tally struct {
	columns []columnTally
	empty   Unlabelled // rows of empty cells
}

type columnTally struct {
	gaps, unseen int
	firstUnseen  string // quoted
}

func (t *tally) reset(columns int) {
	*t = tally{columns: resize(t.columns, columns)}
	clear(t.columns)
}

func (t *tally) add(later *tally) {
	t.empty.add(later.empty)
	for i, l := range later.columns {
		c := &t.columns[i]
		if c.unseen == 0 {
			c.firstUnseen = l.firstUnseen
		}
		c.gaps, c.unseen = c.gaps+l.gaps, c.unseen+l.unseen
	}
}

// encode fills a batch from its block. It reads only what does not change in r.
func (r *Reader) encode(b *Batch) {
	b.Rows, b.unlabelled = 0, Unlabelled{}
	b.X, b.Y, b.Labels, b.Weights, b.Lines = b.X[:0], b.Y[:0], b.Labels[:0], b.Weights[:0], b.Lines[:0]
	b.kept.reset()
	b.groups.reset()
	b.tally.reset(len(r.inputs))
	if r.encoding.SparseWidth() > 0 {
		if b.Sparse == nil {
			b.Sparse = new(Sparse[float64])
		}
		b.Sparse.reset()
	}
	row := r.file.cursor(&b.block)
	if table := r.file.table; table != nil && len(r.targets) == 0 {
		// Predictions must line up with their rows, so an empty one gets one too.
		row.keepEmpty = true
		row.keepBlank = !table.records && (r.file.width == 1 || table.separator == cellSeparator)
	}
	skipEmpty := r.needsValues()
	for b.err = r.file.refuseTotals(&b.block, r.isCategory); b.err == nil && row.next(); {
		if row.keepEmpty && filledWidth(row.cells) == 0 {
			if b.tally.empty.add(Unlabelled{1, row.line}); skipEmpty {
				continue
			}
		}
		b.err = r.encodeRow(b, row)
	}
	if b.err == nil {
		b.err = row.err
	}
}

// isCategory reports whether training saw a cell in a column of the file.
func (r *Reader) isCategory(column int, cell []byte) bool {
	names := r.encoding.classes
	if i := slices.IndexFunc(r.inputs, func(in boundInput) bool { return in.place == column }); i >= 0 && r.inputs[i].Role == Category {
		names = r.inputs[i].lookup
	}
	place, _ := names.find(cell, decimalPoint)
	return place >= 0
}

func (r *Reader) encodeRow(b *Batch, row *cursor) error {
	if labelled, err := r.encodeTargets(b, row); err != nil {
		return err
	} else if !labelled {
		b.unlabelled.add(Unlabelled{1, row.line})
		return nil
	}
	width := r.encoding.Inputs()
	b.X = slices.Grow(b.X, width)[:len(b.X)+width]
	if err := r.encodeInputs(b.X[len(b.X)-width:], row, b.tally.columns); err != nil {
		return err
	}
	if b.Sparse != nil {
		b.Sparse.appendRow(&row.entries, r.encoding.SparseWidth())
	}
	if r.weight >= 0 {
		weight, err := row.weight(r.weight)
		if err != nil {
			return err
		}
		b.Weights = append(b.Weights, weight)
	} else if p := r.file.packed; p != nil && p.weights != nil {
		b.Weights = append(b.Weights, p.weights[row.line-1])
	}
	if r.group >= 0 {
		b.groups.add(row.cell(r.group))
	} else if p := r.file.packed; p != nil && p.groups != nil {
		b.groups.add(strconv.AppendInt(make([]byte, 0, 20), int64(p.groups[row.line-1]), 10))
	}
	for _, place := range r.kept {
		b.kept.add(row.original(place))
	}
	b.Lines = append(b.Lines, row.line)
	b.Rows++
	return nil
}

func (r *Reader) encodeInputs(x []float64, row *cursor, counts []columnTally) error {
	for i := range r.inputs {
		in := &r.inputs[i]
		var found int
		var err error
		if in.Role == Number {
			var v float64
			if v, err = row.number(in.place); err == nil {
				found, err = in.encodeNumber(x, v)
			}
		} else {
			found, err = in.encode(x, row.cell(in.place), row.mark(in.place), in.order)
		}
		switch {
		case err != nil:
			return row.fault(in.place, err)
		case found == absent:
			counts[i].gaps++
		case found == unseen:
			if counts[i].unseen++; counts[i].unseen == 1 {
				counts[i].firstUnseen = quote(string(row.cell(in.place)))
			}
		}
	}
	return nil
}

// encodeTargets adds the row's targets, if they are wanted. It reports false if they are missing.
func (r *Reader) encodeTargets(b *Batch, row *cursor) (labelled bool, err error) {
	task := r.encoding.Task()
	if len(r.targets) == 0 {
		return true, nil
	}
	if task == Classification && len(r.targets) == 1 {
		return r.encodeLabel(b, row, r.targets[0])
	}
	if slices.ContainsFunc(r.targets, row.lacksNumber) {
		return false, nil
	}
	for _, place := range r.targets {
		v, err := row.number(place)
		if task != Regression {
			v, err = flag(row.cell(place), v, err)
		}
		if err != nil {
			return false, row.fault(place, err)
		}
		b.Y = append(b.Y, v)
	}
	if task == Classification {
		label := onlyFlag(b.Y)
		if label < 0 {
			return false, fmt.Errorf("%s %d: exactly one of the %d targets must be set, to give the class", r.file.unit(), row.line, len(r.targets))
		}
		b.Y, b.Labels = b.Y[:0], append(b.Labels, label)
	}
	return true, nil
}

func (r *Reader) encodeLabel(b *Batch, row *cursor, place int) (labelled bool, err error) {
	classes := r.encoding.classes
	label, err := classes.find(row.cell(place), row.mark(place))
	if label == unseen {
		err = fmt.Errorf("is not a class that the model knows: it has %s", quoteList(nearestFirst(classes.names, string(row.cell(place)))))
	}
	if err != nil {
		return false, row.fault(place, err)
	}
	if label != absent {
		b.Labels = append(b.Labels, label)
	}
	return label != absent, nil
}

// flag reads a yes-or-no target, given the outcome of reading it as a number.
func flag(cell []byte, v float64, err error) (float64, error) {
	if err == nil && (v == 1 || v == 0 || v == -1) {
		return max(v, 0), nil
	}
	if v, ok := truth(fold(string(cell))); ok {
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
