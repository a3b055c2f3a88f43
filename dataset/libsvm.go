package dataset

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/rprop/rprop/internal/scratch"
)

// A libsvm file has a line for each row: its target, then index:value for each
// input that is not zero. A # starts a comment. Some writers count from 0, some from 1.

// sparseLayout says how a cursor gives a libsvm file's rows. Their values are that
// many dense inputs, perhaps none, and then the target.
type sparseLayout struct {
	inputs     int
	firstIndex int
	strict     bool // an index past the inputs is an error, not an input that training never saw
}

// isLibsvm judges by the first line that has more than a target.
func isLibsvm(text []byte) bool {
	for line := range bytes.Lines(text) {
		words := 0
		// The sample may end within a long line, so its first entries must do.
		for word := range bytes.FieldsSeq(uncommented(line)) {
			index, value, isPair := bytes.Cut(word, []byte{':'})
			switch {
			case !isPair && words == 0 && len(bytes.Trim(word, "0123456789+-.,eE")) == 0:
			case !isPair, !allDigits(index) && string(index) != "qid", kindOf(value) != numberCell,
				hasLeadingZero(index), hasLeadingZero(value), bytes.IndexByte(value, ',') >= 0: // times of day
				return false
			case words > 0:
				return true
			}
			words++
		}
	}
	return false
}

func uncommented(line []byte) []byte {
	line, _, _ = bytes.Cut(line, []byte{'#'})
	return line
}

func openLibsvm(text *textReader) *file {
	return &file{format: "libsvm file", width: 1, outputs: 1, sparse: new(sparseLayout), fill: text.fillLines(cellSeparator, 1, " \n", nil)}
}

func (c *cursor) nextSparse() bool {
	for len(c.text) > 0 && c.err == nil {
		var line []byte
		line, c.text, _ = bytes.Cut(c.text, []byte{'\n'})
		c.line = c.nextLine
		c.nextLine++
		if line = bytes.TrimSpace(uncommented(line)); len(line) == 0 {
			continue
		}
		if err := c.parseSparse(line); err != nil {
			c.err = fmt.Errorf("line %d: %w", c.line, err)
		}
		return c.err == nil
	}
	return false
}

func (c *cursor) parseSparse(line []byte) error {
	e, layout := &c.entries, c.sparse
	e.Indexes, e.Values = e.Indexes[:0], e.Values[:0]
	target, first := math.NaN(), true
	for word := range bytes.FieldsSeq(line) {
		var err error
		index, value, isPair := bytes.Cut(word, []byte{':'})
		switch {
		case !isPair && first && bytes.IndexByte(word, ',') >= 0:
			err = errors.New("is several labels, which cannot be read from a libsvm file")
		case !isPair && first:
			target, err = parseNumber(word, decimalPoint)
		case string(index) != "qid":
			err = appendEntry(e, index, value)
		}
		if first = false; err != nil {
			return fmt.Errorf("%s %w", quote(string(word)), err)
		}
	}
	if err := sortEntries(e); err != nil {
		return err
	}
	c.values = append(append(c.values[:0], make([]float64, layout.inputs)...), target)
	for i := 0; layout.inputs > 0 && i < len(e.Indexes); i++ {
		if place := int(e.Indexes[i]) - layout.firstIndex; 0 <= place && place < layout.inputs {
			c.values[place] = e.Values[i]
		} else if layout.strict {
			return fmt.Errorf("the index %d is outside the model's %s, which count from %d", e.Indexes[i], plural(layout.inputs, "input"), layout.firstIndex)
		}
	}
	return nil
}

func appendEntry(e *Sparse[float64], index, value []byte) error {
	if !allDigits(index) || len(value) == 0 || bytes.IndexByte(value, ',') >= 0 {
		return errors.New("is not index:value")
	}
	i, err := strconv.ParseInt(string(index), 10, 32)
	if err != nil || i >= maxSparseWidth {
		return fmt.Errorf("has an index that is %w: the limit is %d", ErrLimit, maxSparseWidth-1)
	}
	v, err := parseNumber(value, decimalPoint)
	e.Indexes, e.Values = append(e.Indexes, int32(i)), append(e.Values, v)
	if err == nil && isNaN(v) {
		return errors.New("has a missing value, which a libsvm file cannot hold")
	} else if err == nil && math.Abs(v) > math.MaxFloat32 {
		return errors.New("has a value too large for float32")
	}
	return err
}

// sortEntries puts a row's entries in order, as not every writer does.
func sortEntries(e *Sparse[float64]) error {
	if !slices.IsSorted(e.Indexes) {
		indexes, values, order := slices.Clone(e.Indexes), slices.Clone(e.Values), count(0, len(e.Indexes))
		slices.SortFunc(order, func(a, b int) int { return cmp.Compare(indexes[a], indexes[b]) })
		for i, from := range order {
			e.Indexes[i], e.Values[i] = indexes[from], values[from]
		}
	}
	for i := 1; i < len(e.Indexes); i++ {
		if e.Indexes[i] == e.Indexes[i-1] {
			return fmt.Errorf("the index %d is given twice", e.Indexes[i])
		}
	}
	return nil
}

func (s *Sparse[T]) reset() {
	s.Starts, s.Indexes, s.Values = append(s.Starts[:0], 0), s.Indexes[:0], s.Values[:0]
}

// appendRow adds the entries of row whose indexes are below width.
func (s *Sparse[T]) appendRow(row *Sparse[T], width int) {
	n, _ := slices.BinarySearch(row.Indexes, int32(width))
	s.Indexes, s.Values = append(s.Indexes, row.Indexes[:n]...), append(s.Values, row.Values[:n]...)
	s.Starts = append(s.Starts, len(s.Indexes))
}

// sparseStore is a [store] of sparse rows.
type sparseStore[T Float] struct {
	starts  store[int]
	indexes store[int32]
	values  store[T]
}

func newSparseStore[T Float](arena *scratch.Arena) sparseStore[T] {
	return sparseStore[T]{store[int]{arena: arena}, store[int32]{arena: arena}, store[T]{arena: arena}}
}

// add appends rows, which may be nil.
func (s *sparseStore[T]) add(rows *Sparse[float64], progress float64) error {
	if rows == nil {
		return nil
	}
	before := len(s.indexes.cells)
	cause := fmt.Sprintf("a libsvm file of at least %s", plural(before+len(rows.Indexes), "value"))
	if err := s.starts.reserve(len(rows.Starts), progress, cause); err != nil {
		return err
	}
	s.starts.cells = s.starts.cells[:max(0, len(s.starts.cells)-1)] // the end of the last row is the next one's start
	for _, start := range rows.Starts {
		s.starts.cells = append(s.starts.cells, before+start)
	}
	if err := s.indexes.add(rows.Indexes, progress, cause); err != nil {
		return err
	}
	return appendConverted(&s.values, rows.Values, progress, cause)
}

func (s *sparseStore[T]) rows() *Sparse[T] {
	return &Sparse[T]{s.starts.cells, s.indexes.cells, s.values.cells}
}

// readSparse reads all of a libsvm file.
func readSparse(f *file, arena *scratch.Arena) (rows *Sparse[float64], targets []float64, err error) {
	type job struct {
		block
		rows    Sparse[float64]
		targets []float64
		err     error
	}
	all := newSparseStore[float64](arena)
	allTargets := store[float64]{arena: arena}
	err = inOrder(func(j *job) (bool, error) {
		err := f.next(&j.block)
		return j.last, err
	}, func(j *job) {
		j.rows.reset()
		j.targets = j.targets[:0]
		c := f.cursor(&j.block)
		for c.next() {
			if isNaN(c.values[0]) {
				c.err = fmt.Errorf("line %d has no target", c.line)
			}
			j.rows.appendRow(&c.entries, maxSparseWidth)
			j.targets = append(j.targets, c.values[0])
		}
		j.err = c.err
	}, func(j *job) error {
		return cmp.Or(j.err, all.add(&j.rows, j.progress), allTargets.add(j.targets, j.progress, "the targets"))
	})
	return all.rows(), allTargets.cells, err
}

// loadLibsvm reads a training file, and returns it as a file of bare numbers: the
// dense inputs and the target, or only the target beside the sparse rows.
func loadLibsvm(f *file, src Source, opts Options, stored *storedEncoding, arena *scratch.Arena) (*file, *Sparse[float64], error) {
	if _, err := chooseColumns(f, src, opts); err != nil {
		return nil, nil, err
	}
	rows, targets, err := readSparse(f, arena)
	if err != nil {
		return nil, nil, err
	}
	if len(rows.Indexes) == 0 {
		return nil, nil, errNoRows
	}
	first, end := 1, 0
	for part := range slices.Chunk(rows.Indexes, blockValues) {
		first, end = min(first, int(slices.Min(part))), max(end, int(slices.Max(part))+1)
		arena.Sweep(4 * len(part))
	}
	inputs, sparse := end-first, rows
	// A sparse value takes twice the room of a dense one.
	if opts.Coded && !opts.Version1 && (int64(len(targets))*int64(inputs) > 2*int64(len(rows.Indexes)) || inputs >= maxColumns) {
		inputs, stored.SparseWidth = 0, end
	} else if sparse, stored.FirstIndex = nil, &first; inputs >= maxColumns {
		return nil, nil, errManyColumns
	}
	dense := &file{format: f.format, width: inputs + 1, outputs: 1, missing: f.missing, rows: allRows}
	done := 0
	dense.progress = func() float64 { return float64(done) / float64(len(targets)) }
	dense.fill = fillRows(int64(len(targets)), dense.width, func(b *block, n int) error {
		b.values = append(b.values, make([]float64, n*dense.width)...)
		for values := range slices.Chunk(b.values, dense.width) {
			for i := rows.Starts[done]; inputs > 0 && i < rows.Starts[done+1]; i++ {
				values[int(rows.Indexes[i])-first] = rows.Values[i]
			}
			values[inputs] = targets[done]
			arena.Sweep(16 + 12*(rows.Starts[done+1]-rows.Starts[done]))
			done++
		}
		return nil
	})
	return dense, sparse, nil
}

// matchSparse sets a libsvm file to give the rows that e takes.
func (e *Encoding) matchSparse(f *file) (matching, error) {
	inputs := len(e.columns)
	layout := sparseLayout{inputs: inputs}
	if e.stored.FirstIndex != nil {
		layout.firstIndex = *e.stored.FirstIndex
	} else if inputs > 0 {
		var indexes extent
		for c := f.cursor(f.first); c.next(); {
			for _, index := range c.entries.Indexes {
				indexes.add(float64(index))
			}
		}
		if indexes.count > 0 && indexes.min > 0 && indexes.max < float64(inputs) {
			return matching{}, fmt.Errorf("the indexes may count from 0 or from 1: give the model's first or last input in the first row, as 0:0 or %d:0", inputs)
		}
		layout.firstIndex, layout.strict = int(min(indexes.min, 1)), true
	}
	*f.sparse, f.width = layout, inputs+1
	return matching{count(0, inputs), []int{inputs}}, nil
}
