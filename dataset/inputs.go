package dataset

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/rprop/rprop/internal/scratch"
)

// loaded is a training file whose Encoding is settled.
type loaded[T Float] struct {
	*loader[T]
	encoding *Encoding
	kept     []input // one for each of the Encoding's columns
	targetsY []float64
	labels   []int
}

// input says how a loaded column becomes encoded inputs.
type input struct {
	*column
	cell   int     // its place in a loaded row
	places []int   // of each code among the categories; nil for numbers and times
	fill   float64 // the number or code for a missing cell, or NaN for none
	gaps   int
}

// settle works out the Encoding, given the fields of stored that a file's format sets.
func (l *loader[T]) settle(stored storedEncoding, task Task) (*loaded[T], error) {
	if l.summary.Rows == 0 {
		return nil, l.summary.noRows()
	}
	stored.Version, stored.Named, stored.Coded, stored.Missing = encodingVersion, l.named(), l.coded, l.missing.list()
	if l.rules == byValue {
		stored.Version, stored.FirstIndex = 1, nil
	}
	for _, name := range l.omitted {
		l.summary.LeftOut = append(l.summary.LeftOut, Note{Column: name, Detail: "nested values"})
	}
	for i := range l.columns {
		c := &l.columns[i]
		if err := l.checkColumn(c); err != nil {
			return nil, err
		}
		stored.Columns = append(stored.Columns, storedColumn{Name: c.name, Role: unusedRole})
		if c.use == asTarget {
			stored.Columns[i].Role = targetRole
		} else if c.use != asInput {
			l.summary.LeftOut = append(l.summary.LeftOut, Note{Column: c.name, Detail: c.use.String()})
		}
	}
	result := &loaded[T]{loader: l}
	var err error
	if result.targetsY, result.labels, err = l.encodeTargets(&stored, task); err != nil {
		return nil, err
	}
	if result.kept, err = l.chooseInputs(stored.Columns); err != nil {
		return nil, err
	}
	if len(result.kept) == 0 && l.sparseRows == nil {
		return nil, l.summary.noInputs()
	}
	if result.encoding, err = newEncoding(stored); err != nil {
		return nil, err
	}
	l.summary.describe(l.file, result.encoding)
	return result, nil
}

// checkColumn refuses a column whose values, now that all are known, contradict one another.
func (l *loader[T]) checkColumn(c *column) error {
	switch e := c.evidence; {
	case e.conflicts():
		return l.faultAt(e.monthFirst.line, c.index, e.monthFirst.name,
			fmt.Errorf("has its month first, but %s at %s %d has its day first: correct one, or give --date-order", quote(e.dayFirst.name), l.unit(), e.dayFirst.line))
	case c.use == asGroup && c.terms.overflow:
		return fmt.Errorf("%w: the names of the groups in %s take over %d MiB", ErrLimit, quote(c.name), maxLevelBytes>>20)
	case c.use <= asTarget && c.content == words && !c.forced && !isIDName(c.name):
		if word, ok := c.terms.strayWord(); ok {
			return l.faultAt(word.line, c.index, word.name, errStrayWord)
		}
	}
	return nil
}

// chooseInputs describes the inputs that are kept in stored, and all in the Summary.
func (l *loader[T]) chooseInputs(stored []storedColumn) (kept []input, err error) {
	sums, gaps := l.sumColumns()
	reasons, err := l.reasonsToLeaveOut(gaps)
	if err != nil {
		return nil, err
	}
	for i, note := range reasons {
		c := l.inputs[i]
		if note.Detail != "" {
			note.Column = c.name
			l.summary.LeftOut = append(l.summary.LeftOut, note)
			continue
		}
		in, out := input{column: c, cell: i, fill: math.NaN(), gaps: gaps[i]}, &stored[c.index]
		out.Gaps = in.gaps > 0 && l.rules != byValue
		filler := "no category"
		switch c.content {
		case words:
			if err := l.keepCategories(&in, out); err != nil {
				return nil, err
			}
			if out.FillCategory != "" {
				filler = quote(out.FillCategory)
			}
		case times:
			l.keepTimes(c, out)
		default:
			if out.Role = Number; l.coded {
				break
			}
			in.fill = float64(T(sums[i] / float64(max(1, l.summary.Rows-in.gaps))))
			if isNaN(in.fill - in.fill) {
				return nil, fmt.Errorf("the numbers in %s are too large to add up", quote(c.name))
			}
			out.Fill, filler = new(in.fill+c.origin), fmt.Sprintf("%.6g", in.fill+c.origin)
		}
		if in.gaps > 0 {
			detail := fmt.Sprint(in.gaps)
			if !l.coded {
				detail += " with " + filler
			}
			l.summary.Filled = append(l.summary.Filled, Note{Column: c.name, Detail: detail})
		}
		kept = append(kept, in)
	}
	return kept, nil
}

// sumColumns adds up in the order of the rows, which blocks do not affect.
func (l *loader[T]) sumColumns() (sums []float64, gaps []int) {
	sums, gaps = make([]float64, len(l.inputs)), make([]int, len(l.inputs))
	for i, c := range l.inputs {
		if c.content == undecided { // whatever its terms are
			for j := i; j < len(l.x.cells); j += len(l.inputs) {
				l.x.touch(j)
				l.x.cells[j] = T(math.NaN())
			}
		}
	}
	for row := range l.summary.Rows {
		l.x.touch(row * len(sums))
		for i, v := range l.x.cells[row*len(sums):][:len(sums)] {
			if isNaN(v) {
				gaps[i]++
			} else {
				sums[i] += float64(v)
			}
		}
	}
	return sums, gaps
}

func (l *loader[T]) keepCategories(in *input, out *storedColumn) error {
	if err := l.checkTerms(in.column); err != nil {
		return err
	}
	out.Role = Category
	out.Categories, in.places = in.terms.sorted()
	note := Note{Column: in.name, Detail: fmt.Sprint(len(in.places))}
	if in.padded {
		note.Detail, note.Overrule = note.Detail+" codes with leading zeros", "--numeric"
	}
	l.summary.Encoded = append(l.summary.Encoded, note)
	// Of equally common terms it takes the first by name, so that the order of the rows does not matter.
	commonest := 0
	for code, t := range in.terms.terms {
		if cmp.Or(t.count-in.terms.terms[commonest].count, in.places[commonest]-in.places[code]) > 0 {
			commonest = code
		}
	}
	if t := in.terms.terms[commonest]; t.count > in.gaps && !l.coded {
		in.fill, out.FillCategory = float64(commonest), t.name
	}
	return nil
}

// checkTerms refuses a column of text that cannot be stored in an Encoding.
func (l *loader[T]) checkTerms(c *column) error {
	if c.terms.overflow {
		return fmt.Errorf("%w: %s has more than %d different values", ErrLimit, quote(c.name), len(c.terms.terms))
	}
	for _, t := range c.terms.terms {
		if !utf8.ValidString(t.name) {
			return l.faultAt(t.line, c.index, t.name, errNotUTF8)
		}
	}
	return nil
}

// keepTimes settles the dates that were in doubt.
func (l *loader[T]) keepTimes(c *column, out *storedColumn) {
	out.Role, out.DateOrder = Time, cmp.Or(l.order, c.evidence.order())
	if out.DateOrder == MonthFirst {
		for _, d := range c.doubts.cells {
			c.exact.cells[d.row] = d.monthFirst
		}
	}
	c.doubts.clear()
	for row, seconds := range c.exact.cells {
		c.exact.touch(row)
		c.span.add(seconds)
	}
	layout := time.DateOnly
	if math.Abs(c.span.min) <= 2*secondsPerDay && math.Abs(c.span.max) <= 2*secondsPerDay {
		layout = time.TimeOnly
	}
	show := func(seconds float64) string { return time.Unix(int64(seconds), 0).UTC().Format(layout) }
	l.summary.Times = append(l.summary.Times, Note{Column: c.name, Detail: show(c.span.min) + " to " + show(c.span.max)})
}

// needsFloat64 returns a column that is used and that float32 would leave fewer than bits of, or nil.
func (l *loaded[T]) needsFloat64(bits int) *column {
	for _, in := range l.kept {
		if in.needsFloat64(bits) {
			return in.column
		}
	}
	for _, c := range l.targets {
		if l.encoding.Task() == Regression && c.needsFloat64(bits) {
			return c
		}
	}
	return nil
}

// encodeRows turns the loaded rows into encoded ones, in place if they fit.
func encodeRows[U, T Float](l *loaded[T]) (flat *Flat[U], err error) {
	defer func() {
		for i := range l.columns {
			l.columns[i].exact.clear()
		}
	}()
	flat = &Flat[U]{Rows: l.summary.Rows, Labels: l.labels, Weights: l.weights.cells, Encoding: l.encoding, Summary: l.summary, arena: l.x.arena}
	if l.group != nil {
		if flat.Groups, err = numberGroups(&l.groups, l.group.terms); err != nil {
			return nil, err
		}
	}
	y := store[U]{arena: flat.arena}
	if err := appendConverted(&y, l.targetsY, 1, "the targets"); err != nil {
		return nil, err
	}
	flat.Y = y.cells
	l.y.clear()
	if l.sparseRows != nil {
		values := store[U]{arena: flat.arena}
		err := appendConverted(&values, l.sparseRows.Values, 1, "the sparse values")
		scratch.BlockOf(flat.arena, l.sparseRows.Values).Close()
		flat.Sparse = &Sparse[U]{l.sparseRows.Starts, l.sparseRows.Indexes, values.cells}
		flat.findBlock()
		return flat, err
	}
	loadedWidth, width := len(l.inputs), l.encoding.Inputs()
	x, inPlace := any(l.x).(store[U])
	if !inPlace || width > loadedWidth {
		x = store[U]{arena: flat.arena}
		if err := x.allocate(flat.Rows, width); err != nil {
			return nil, err
		}
		defer l.x.block.Close()
	}
	flat.X = x.cells[: flat.Rows*width : flat.Rows*width]
	flat.findBlock()
	changes := func(in input) bool { return in.content != numbers || in.gaps > 0 && !l.coded }
	if inPlace && len(l.kept) == loadedWidth && !slices.ContainsFunc(l.kept, changes) {
		return flat, nil
	}
	row := make([]U, width)
	for r := range flat.Rows {
		l.x.touch(r * loadedWidth)
		x.touch(r * width)
		encodeRow(l, row, r)
		copy(flat.X[r*width:], row)
	}
	return flat, nil
}

func encodeRow[U, T Float](l *loaded[T], row []U, r int) {
	cells := l.x.cells[r*len(l.inputs):]
	for i := range l.kept {
		in, out := &l.kept[i], &l.encoding.columns[i]
		v := float64(cells[in.cell])
		if in.exact.cells != nil {
			v = in.exact.cells[r]
		}
		if isNaN(v) {
			v = in.fill
		}
		switch {
		case in.places == nil || l.coded && isNaN(v):
			row[out.Offset] = U(v)
		case l.coded:
			row[out.Offset] = U(in.places[int(v)])
		default:
			clear(row[out.Offset:][:out.Width])
			if !isNaN(v) {
				row[out.Offset+in.places[int(v)]] = 1
			}
		}
	}
}
