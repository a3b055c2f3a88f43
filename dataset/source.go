package dataset

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Files are read in blocks of about this size.
const (
	blockBytes  = 1 << 20
	blockValues = blockBytes / 8
)

var errNoRows = errors.New("the file has no rows of data")

// block holds whole rows: a table's as text, and any other format's as values.
type block struct {
	text   []byte
	values []float64
	first  int  // the number of its first line or row
	last   bool // no block follows
}

// file is an open Source of any format.
type file struct {
	format  string
	width   int // columns, the declared outputs included
	outputs int // the last columns, if the file declares them as targets
	task    Task
	parts   []int
	table   *layout // nil for a file of bare numbers

	needsLabels bool // its last column is no target

	fill func(*block) error // reads the next block into one that may have been used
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

func (f *file) mark(column int) decimalMark {
	if f.table == nil {
		return decimalPoint
	}
	return f.table.marks[column]
}

// unit is what a place in the file is counted in.
func (f *file) unit() string {
	if f.table == nil {
		return "row"
	}
	return "line"
}

// open also reads the first block, so that by the time anything is allocated
// for a column, the file has shown that it holds one.
func open(src Source, expected *Encoding) (*file, *block, error) {
	if src.Data == nil {
		return nil, nil, errors.New("the source has no data")
	}
	f, err := openFormat(src, expected)
	if err != nil {
		return nil, nil, err
	}
	first := new(block)
	return f, first, f.fill(first)
}

func openFormat(src Source, expected *Encoding) (*file, error) {
	data, err := openStream(src.Data)
	if err != nil {
		return nil, err
	}
	if data.isArray() {
		return openArrays(data, src.Labels)
	}
	if src.Labels != nil {
		return nil, errors.New("a labels file goes only with IDX or npy data: this file holds its own targets")
	}
	if name := foreignFormat(data.head); name != "" {
		return nil, fmt.Errorf("this is %s: save the data as CSV, plain or gzipped", name)
	}
	text := &textReader{r: transform.NewReader(data, unicode.BOMOverride(transform.Nop))}
	if err := text.buffer(blockBytes); err != nil {
		return nil, err
	}
	if bytes.Count(text.pending, []byte{0}) > len(text.pending)/8 {
		return nil, errors.New("this is not UTF-8 text, nor an IDX or npy file: save the data as CSV in UTF-8")
	}
	if isProben1(text.pending) {
		return openProben1(text)
	}
	if src.Header == DetectHeader && isFANN(text.pending, text.ended) {
		return openFANN(text)
	}
	return openTable(text, src.Header, expected)
}

// stream is a file's bytes, decompressed.
type stream struct {
	*bufio.Reader
	head []byte // the first few, valid until the first read
	size int64  // negative if unknown
}

func openStream(r io.Reader) (*stream, error) {
	size, err := remainingSize(r)
	if err != nil {
		return nil, err
	}
	s, err := peekStream(r, size)
	if err != nil || !bytes.HasPrefix(s.head, []byte("\x1f\x8b")) {
		return s, err
	}
	unzipped, err := gzip.NewReader(s.Reader)
	if err != nil {
		return nil, fmt.Errorf("damaged gzip file: %w", err)
	}
	return peekStream(gzipReader{unzipped}, -1)
}

func peekStream(r io.Reader, size int64) (*stream, error) {
	buffered := bufio.NewReaderSize(r, 1<<16)
	head, err := buffered.Peek(16)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return &stream{buffered, head, size}, nil
}

// gzipReader keeps a cut-off archive from passing for the end of its content.
type gzipReader struct{ r io.Reader }

func (g gzipReader) Read(p []byte) (int, error) {
	n, err := g.r.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("damaged gzip file: %w", err)
	}
	return n, err
}

// remainingSize returns -1 for a reader that cannot tell, such as a pipe.
func remainingSize(r io.Reader) (int64, error) {
	if seeker, ok := r.(io.Seeker); ok {
		if here, err := seeker.Seek(0, io.SeekCurrent); err == nil {
			if end, err := seeker.Seek(0, io.SeekEnd); err == nil && end != here {
				_, err = seeker.Seek(here, io.SeekStart)
				return end - here, err
			}
		}
	}
	return -1, nil
}

func foreignFormat(head []byte) string {
	for _, format := range [...]struct{ magic, name string }{
		{"PK\x03\x04", "a zip archive, such as an xlsx, ods or npz file"},
		{"\xd0\xcf\x11\xe0", "an xls workbook"},
		{"PAR1\x15", "a Parquet file"},
		{"\x89HDF", "an HDF5 file"},
		{"BZh91AY", "compressed with bzip2"},
		{"\xfd7zXZ", "compressed with xz"},
		{"\x28\xb5\x2f\xfd", "compressed with zstd"},
		{"\x1f\x8b", "gzipped twice"},
		{`{"`, "JSON"},
		{`[{`, "JSON"},
	} {
		if bytes.HasPrefix(head, []byte(format.magic)) {
			return format.name
		}
	}
	return ""
}

// cursor steps through the rows of a block.
type cursor struct {
	*file
	scanner           // the current row of a table, and the place and error of any file
	values  []float64 // the current row of any other file
	rest    []float64
}

func (f *file) rows(b *block) *cursor {
	c := &cursor{file: f, scanner: scanner{text: b.text, nextLine: b.first}, rest: b.values}
	if f.table != nil {
		c.separator = f.table.separator
	}
	return c
}

// mostRows bounds the number of rows in b.
func (f *file) mostRows(b *block) int {
	if f.table == nil {
		return len(b.values) / f.width
	}
	return min(bytes.Count(b.text, []byte{'\n'}), len(b.text)/f.width) + 1
}

func (c *cursor) next() bool {
	if c.table == nil {
		if len(c.rest) == 0 {
			return false
		}
		c.values, c.rest = c.rest[:c.width], c.rest[c.width:]
		c.line = c.nextLine
		c.nextLine++
		return true
	}
	if !c.scan() {
		return false
	}
	if len(c.cells) < c.width || filledWidth(c.cells) > c.width {
		c.err = fmt.Errorf("line %d has %s where the table has %d: %s", c.line,
			plural(len(c.cells), "column"), c.width, quote(string(bytes.Join(c.cells, []byte(" | ")))))
	}
	return c.err == nil
}

// number returns a cell of the current row, or NaN if it is missing.
func (c *cursor) number(column int) (float64, error) {
	if c.table != nil {
		return parseNumber(c.cells[column], c.table.marks[column])
	}
	if math.IsInf(c.values[column], 0) {
		return 0, errInfinite
	}
	return c.values[column], nil
}

// cell returns a cell of the current row as text.
func (c *cursor) cell(column int) []byte {
	if c.table != nil {
		return c.cells[column]
	}
	return appendNumber(nil, c.values[column], 64)
}

// fault places what is wrong with a cell of the current row.
func (c *cursor) fault(column int, problem error) error {
	return c.faultAt(c.line, column, string(c.cell(column)), problem)
}

func (f *file) faultAt(line, column int, cell string, problem error) error {
	place := fmt.Sprintf("%s %d, column %d", f.unit(), line, column+1)
	if f.named() {
		place += " (" + quote(f.table.names[column]) + ")"
	}
	return fmt.Errorf("%s: %s %w", place, quote(cell), problem)
}

func (c *cursor) isMissing(column int) bool {
	if c.table != nil {
		return isMissing(c.cells[column])
	}
	return math.IsNaN(c.values[column])
}
