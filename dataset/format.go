package dataset

import (
	"bytes"
	"io"
	"math"
	"strconv"
	"time"

	"github.com/rprop/rprop/internal/scratch"
)

// Format reads a kind of file that this package does not, such as Parquet.
// [Source.Formats] lists those to try.
type Format interface {
	// Name is what a [Summary] calls such a file: "Parquet file".
	Name() string
	// Recognise is given the file's first 4 KiB, or all of a shorter one.
	Recognise(head []byte) bool
	Open(in *Input) (Table, error)
}

// Input is a file for a [Format] to open. A gzipped file has been unzipped.
type Input struct {
	io.Reader
	Sheet   string   // see [Source]
	Columns []string // the inputs and targets of the model that the file is for; nil in training

	section *io.SectionReader // nil if the file can only be read in order
	arena   *scratch.Arena
}

// Section gives random access to the file, in place of Read. A pipe or a
// gzipped file is first read into memory, or into [Source.Scratch].
func (in *Input) Section() (*io.SectionReader, error) {
	if in.section != nil {
		return in.section, nil
	}
	content := store[byte]{arena: in.arena}
	if err := readAll(&content, in, "a file that cannot be read in place"); err != nil {
		return nil, err
	}
	in.section = io.NewSectionReader(bytes.NewReader(content.cells), 0, int64(len(content.cells)))
	return in.section, nil
}

// Table yields rows of cells, from a [Format] or from records in memory.
// If it is also an [io.Closer], it is closed when reading ends. If it has a method
// Omitted() []string, those columns are reported as left out for their nested values.
type Table interface {
	// Names returns the names of the columns. It is nil for a grid, such as a
	// worksheet, whose titles and header are then found as in a CSV file.
	Names() []string
	// Next adds the cells of one row to row, or returns [io.EOF] after the last.
	// A row may lack its last cells. One with no cells counts as a blank line.
	Next(row *Row) error
}

// Row collects the cells of a [Table]. It spells each as a CSV file would, so a
// table gives the same rows and [Encoding] in every format.
type Row struct {
	text []byte
}

// A Row's text has no quoting. These control characters, which count as spaces
// in a cell, stand for its structure.
const (
	cellSeparator = 0x1F
	cellLineBreak = 0x1E
)

func (r *Row) end(text []byte) {
	r.text = text
	r.text = append(r.text, cellSeparator)
}

// Missing adds an empty cell.
func (r *Row) Missing() { r.end(r.text) }

// Text adds a cell of UTF-8 text, which may spell a number or a date.
func (r *Row) Text(text string) { r.escape(append(r.text, text...)) }

// Bytes is like [Row.Text]. It does not retain text.
func (r *Row) Bytes(text []byte) { r.escape(append(r.text, text...)) }

func (r *Row) escape(text []byte) {
	for i := len(r.text); i < len(text); i++ {
		switch text[i] {
		case '\n':
			text[i] = cellLineBreak
		case '\r', cellSeparator, cellLineBreak:
			text[i] = ' '
		}
	}
	r.end(text)
}

// Float adds a number that was stored in bitSize bits, 32 or 64. NaN is missing.
func (r *Row) Float(v float64, bitSize int) {
	if math.IsNaN(v) {
		r.Missing()
		return
	}
	if bitSize != 32 {
		bitSize = 64
	}
	r.end(appendNumber(r.text, v, bitSize))
}

// Int adds a whole number.
func (r *Row) Int(v int64) { r.end(strconv.AppendInt(r.text, v, 10)) }

// Bool adds True or False.
func (r *Row) Bool(v bool) { r.Text(boolText(v)) }

func boolText(v bool) string {
	if v {
		return "True"
	}
	return "False"
}

// Time adds an instant. Midnight in UTC is spelt as a date.
func (r *Row) Time(t time.Time) { r.end(appendTime(r.text, t)) }

func appendTime(dst []byte, t time.Time) []byte {
	if t = t.UTC(); t.Unix()%secondsPerDay == 0 && t.Nanosecond() == 0 {
		return t.AppendFormat(dst, time.DateOnly)
	}
	return t.AppendFormat(dst, time.DateTime+".999999999")
}

// tableText reads a Table as lines of text.
type tableText struct {
	table Table
	row   Row
	done  int // bytes of row.text
}

func (t *tableText) Read(p []byte) (n int, err error) {
	for n < len(p) {
		if t.done == len(t.row.text) {
			t.row, t.done = Row{text: t.row.text[:0]}, 0
			if err := t.table.Next(&t.row); err != nil {
				t.row = Row{}
				return n, err
			}
			t.row.text = append(t.row.text, '\n')
		}
		copied := copy(p[n:], t.row.text[t.done:])
		n, t.done = n+copied, t.done+copied
	}
	return n, nil
}
