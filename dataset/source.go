package dataset

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/rprop/rprop/internal/scratch"
)

// Files are read in blocks of about this size.
const (
	blockBytes  = 1 << 20
	blockValues = blockBytes / 8
)

var errNoRows = errors.New("the file has no rows of data")

// block holds whole rows: as text, or for an array or a FANN file as values.
type block struct {
	text     []byte
	values   []float64
	labels   [][]byte // each row's last column, if that is text among values
	first    int      // the number of its first line or row
	last     bool     // no block follows
	progress float64  // the share of the file up to its end, or 0 if that is unknown
}

// file is an open Source of any format.
type file struct {
	format  string
	width   int // columns, the declared outputs included
	outputs int // the last columns, if the file declares them as targets
	task    Task
	parts   []int
	table   *layout       // nil for a file of bare numbers
	sparse  *sparseLayout // nil unless it is a libsvm file
	packed  *packed       // nil unless it is a packed table
	missing *missingSet

	needsLabels bool // its last column is no target

	omitted  []string // the columns of nested values, which its Format does not give
	remarks  []string // for the Summary
	emptyEnd int      // the line from which its last rows hold only empty cells, or 0
	decoder  *decoder // nil unless it is text
	closer   io.Closer
	arena    *scratch.Arena // for a copy of a file that cannot be read in order

	fill     func(b *block, rows int) error // reads about that many rows at most into a block that may have been used
	progress func() float64
	first    *block // until next hands it over
	rows     int    // of a block
}

// request is what a file is opened with.
type request struct {
	Source
	expected *Encoding // of the model that the file is for, or nil
	missing  *missingSet
	arena    *scratch.Arena
}

// open also reads the first block, so that by the time anything is allocated
// for a column, the file has shown that it holds one. The file must be closed.
func open(src Source, expected *Encoding, blockRows int) (*file, error) {
	if err := src.DateOrder.check(); err != nil {
		return nil, err
	}
	r := request{src, expected, newMissingSet(src.Missing), src.Scratch.arena()}
	if expected != nil {
		r.missing = newMissingSet(slices.Concat(src.Missing, expected.stored.Missing))
	}
	f, err := r.open()
	if err != nil {
		r.arena.Close()
		return nil, err
	}
	f.arena = r.arena
	// The short rows of a Table are padded, so bytes alone do not bound a block's cells.
	f.missing, f.rows = r.missing, min(blockRows, max(1, blockBytes/max(1, f.width)))
	first := new(block)
	if err := f.next(first); err != nil {
		f.close()
		return nil, err
	}
	f.first = first
	return f, nil
}

// next reads a block into one that may have been used.
func (f *file) next(b *block) error {
	if f.first != nil {
		*b, f.first = *f.first, nil
		return nil
	}
	b.progress = 1
	if err := f.fill(b, f.rows); err != nil || b.last {
		return err
	}
	// An array that has been read ahead to its end no longer tells how much is left.
	if f.progress == nil || b.progress*f.progress() >= 1 {
		b.progress = 0
	} else {
		b.progress *= f.progress()
	}
	return nil
}

// close ignores the error of a file that was only read.
func (f *file) close() {
	if f.closer != nil {
		_ = f.closer.Close()
		f.closer = nil
	}
	if f.arena.Close(); f.packed != nil {
		f.packed.arena.Close()
	}
}

func (f *file) remark(format string, args ...any) {
	f.remarks = append(f.remarks, fmt.Sprintf(format, args...))
}

func (r request) open() (*file, error) {
	if r.Table != nil {
		return r.openCells("records", r.Table)
	}
	if r.Data == nil {
		return nil, errors.New("the source has no data")
	}
	data, err := openStream(r.Data)
	if err != nil {
		return nil, err
	}
	if r.Labels != nil && !data.isArray() {
		return nil, errors.New("a labels file goes only with IDX or npy data: this file holds its own targets")
	}
	if data.isPacked() {
		return r.openPacked(data)
	}
	for _, format := range r.Formats {
		if !format.Recognise(data.head) {
			continue
		}
		in := &Input{Reader: data, Sheet: r.Sheet, section: data.section, arena: r.arena}
		if r.expected != nil {
			in.Columns = r.expected.namesOf(false, true)
		}
		table, err := format.Open(in)
		if err != nil {
			return nil, err
		}
		return r.openCells(format.Name(), table)
	}
	if name := foreignFormat(data.head); name != "" {
		return nil, fmt.Errorf("this is %s: save the data as CSV, plain or gzipped", name)
	}
	var f *file
	if data.isArray() {
		f, err = openArrays(data, r.Labels, r.arena)
	} else {
		f, err = r.openText(data)
	}
	if err == nil {
		f.progress = data.progress
	}
	return f, err
}

func (r request) openText(data *stream) (f *file, err error) {
	decoder, err := newDecoder(data.Reader, r.Encoding)
	if err != nil {
		return nil, err
	}
	text := &textReader{r: decoder}
	if err := text.buffer(blockBytes); err != nil {
		return nil, err
	}
	switch {
	case bytes.Count(text.pending, []byte{0}) > len(text.pending)/8:
		err = errors.New("this is not a table, nor an IDX or npy file; if it is text in UTF-16, give --encoding utf-16le")
	case isProben1(text.pending):
		f, err = openProben1(text)
	case r.Header == DetectHeader && isLibsvm(text.pending):
		f = openLibsvm(text)
	case r.Header == DetectHeader && isFANN(text.pending, text.ended):
		f, err = openFANN(text)
	default:
		f, err = r.openTable(text, separators)
	}
	if err == nil {
		f.decoder = decoder
	}
	return f, err
}

func (r request) openCells(format string, table Table) (f *file, err error) {
	text := &textReader{r: &tableText{table: table}}
	switch names := table.Names(); {
	case names == nil:
		f, err = r.openTable(text, []byte{cellSeparator})
	case len(names) == 0:
		if err = table.Next(new(Row)); err == nil || errors.Is(err, io.EOF) {
			err = errors.New("the table has no columns")
		}
	case len(names) > maxColumns:
		err = errManyColumns
	default:
		cells := make([][]byte, len(names))
		for i, name := range names {
			cells[i] = []byte(name)
		}
		f = openLayout(text, recordsLayout(columnNames(cells), len(names)))
	}
	closer, _ := table.(io.Closer)
	if err != nil {
		(&file{closer: closer}).close()
		return nil, err
	}
	f.format, f.closer = format, closer
	if t, ok := table.(interface{ Omitted() []string }); ok {
		f.omitted = t.Omitted()
	}
	return f, nil
}

// recordsLayout is that of a [Table] whose first row is data. Its names may be nil.
func recordsLayout(names []string, width int) *layout {
	return &layout{separator: cellSeparator, records: true, width: width, names: names, marks: make([]decimalMark, width), bodyLine: 1}
}

// names returns the names of all columns.
func (f *file) names() []string {
	if f.named() {
		return f.table.names
	}
	return positionalNames(f.width-f.outputs, f.outputs)
}

func (f *file) named() bool { return f.table != nil && f.table.names != nil }

func positionalNames(inputs, outputs int) []string {
	names := make([]string, 0, inputs+outputs)
	for i := range inputs {
		names = append(names, positionalName(i))
	}
	if outputs == 1 {
		return append(names, "output")
	}
	for i := range outputs {
		names = append(names, fmt.Sprint("output ", i+1))
	}
	return names
}

// find returns the columns that a user gave by name or by number. An entry that
// names no column may list several.
func (f *file) find(index nameIndex, entries ...string) (columns []int, err error) {
	for _, entry := range entries {
		list := strings.Split(entry, ",")
		if _, whole := index.find(entry); whole {
			list = []string{entry}
		}
		for _, name := range list {
			column, ok := index.find(name)
			if n, err := strconv.Atoi(strings.TrimSpace(name)); !ok && err == nil {
				column, ok = n-1, 1 <= n && n <= f.width
			}
			switch {
			case f.sparse != nil:
				return nil, fmt.Errorf("no column %s can be chosen in a %s", quote(name), f.format)
			case !ok && slices.Contains(f.omitted, name):
				return nil, fmt.Errorf("the column %s holds nested values, which cannot be read", quote(name))
			case !ok && f.named():
				return nil, fmt.Errorf("no column %s: the file has %s", quote(name), quoteList(f.names()))
			case !ok:
				return nil, fmt.Errorf("no column %s: the file has no header, so give a number from 1 to %d", quote(name), f.width)
			}
			columns = append(columns, column)
		}
	}
	return columns, nil
}

// findOne is find for an option that takes one column. It returns -1 for no name.
func (f *file) findOne(index nameIndex, name string) (int, error) {
	if name == "" {
		return -1, nil
	}
	columns, err := f.find(index, name)
	if err != nil {
		return 0, err
	}
	if len(columns) > 1 {
		return 0, fmt.Errorf("%s is several columns, where one is needed", quote(name))
	}
	return columns[0], nil
}

func (f *file) mark(column int) decimalMark {
	if f.table == nil {
		return decimalPoint
	}
	return f.table.marks[column]
}

// unit is what a place in the file is counted in.
func (f *file) unit() string {
	if f.sparse != nil || f.table != nil && f.table.separator != cellSeparator {
		return "line"
	}
	return "row"
}

// allRows lets only its bytes bound a block.
const allRows = math.MaxInt32
