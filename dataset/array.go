package dataset

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/rprop/rprop/internal/scratch"
)

// maxRows keeps a claimed size in bytes within int64, and a row number within int.
const maxRows = 1<<31 - 2

func checkShape(rows, width int64) error {
	switch {
	case rows == 0:
		return errNoRows
	case width == 0:
		return errors.New("the header declares no inputs")
	case rows > maxRows || width > maxColumns:
		return fmt.Errorf("%w: the header claims %d rows of %d values, and the limits are %d and %d", ErrLimit, rows, width, maxRows, maxColumns)
	}
	return nil
}

// fillRows makes a file's fill function from one that puts n rows in an empty block.
func fillRows(rows int64, width int, read func(b *block, n int) error) func(*block, int) error {
	done := 0
	return func(b *block, most int) error {
		n := min(int(rows)-done, most, max(1, blockValues/width))
		b.values, b.labels = b.values[:0], b.labels[:0]
		b.first, b.last = done+1, done+n == int(rows)
		done += n
		return read(b, n)
	}
}

// element is the type of an array's values, as NumPy describes it.
type element struct {
	kind  byte // 'u', 'i' or 'f'; or 'S' or 'U' for text in bytes or in UTF-32
	size  int
	order binary.ByteOrder
}

func (e element) isText() bool { return e.kind == 'S' || e.kind == 'U' }

// text decodes one value, which is padded with zeros.
func (e element) text(raw []byte) (text []byte) {
	if e.kind == 'S' {
		text = slices.Clone(raw)
	} else {
		for char := range slices.Chunk(raw, 4) {
			text = utf8.AppendRune(text, rune(e.order.Uint32(char)))
		}
	}
	return bytes.TrimFunc(text, isSpace)
}

func (e element) appendValues(values []float64, raw []byte) []float64 {
	start := len(values)
	values = slices.Grow(values, len(raw)/e.size)[:start+len(raw)/e.size]
	fresh := values[start:]
	switch floats := e.kind == 'f' && e.order == binary.LittleEndian; { // the usual types have loops of their own
	case e.kind == 'u' && e.size == 1:
		for i, b := range raw {
			fresh[i] = float64(b)
		}
	case floats && e.size == 4:
		for i := range fresh {
			fresh[i] = float64(math.Float32frombits(binary.LittleEndian.Uint32(raw[4*i:])))
		}
	case floats && e.size == 8:
		for i := range fresh {
			fresh[i] = math.Float64frombits(binary.LittleEndian.Uint64(raw[8*i:]))
		}
	default:
		for i := range fresh {
			fresh[i] = e.value(raw[i*e.size:])
		}
	}
	return values
}

func (e element) value(raw []byte) float64 {
	var word uint64
	switch e.size {
	case 1:
		word = uint64(raw[0])
	case 2:
		word = uint64(e.order.Uint16(raw))
	case 4:
		word = uint64(e.order.Uint32(raw))
	default:
		word = e.order.Uint64(raw)
	}
	switch spare := 64 - 8*e.size; {
	case e.kind == 'u':
		return float64(word)
	case e.kind == 'i':
		return float64(int64(word<<spare) >> spare)
	case e.size == 2:
		return halfValue(word)
	case e.size == 4:
		return float64(math.Float32frombits(uint32(word)))
	}
	return math.Float64frombits(word)
}

// halfValue decodes IEEE 754 binary16.
func halfValue(word uint64) float64 {
	sign := 1 - 2*float64(word>>15)
	exponent, fraction := int(word>>10&31), float64(word&1023)
	switch {
	case exponent == 0:
		return sign * math.Ldexp(fraction, -24)
	case exponent < 31:
		return sign * math.Ldexp(1024+fraction, exponent-25)
	case fraction == 0:
		return math.Inf(int(sign))
	}
	return math.NaN()
}

// array is an IDX or npy file. Its first axis counts rows; the others are flattened.
type array struct {
	format      string
	element     element
	shape       []int64
	columnMajor bool
	headerBytes int

	rows, width int
	r           io.Reader
	raw         bytes.Buffer
}

func (s *stream) isArray() bool { return isIDX(s.head) || bytes.HasPrefix(s.head, []byte(npyMagic)) }

func openArray(s *stream, arena *scratch.Arena) (*array, error) {
	readHeader := readNpyHeader
	if isIDX(s.head) {
		readHeader = readIDXHeader
	}
	a, err := readHeader(s)
	if err != nil {
		return nil, err
	}
	width := int64(1)
	for _, length := range a.shape[1:] {
		width = min(width, maxRows) * min(length, maxRows)
	}
	if err := checkShape(a.shape[0], width); err != nil {
		return nil, fmt.Errorf("%s of shape %v: %w", a.format, a.shape, err)
	}
	a.r, a.rows, a.width = s, int(a.shape[0]), int(width)
	if s.size >= 0 && s.size-int64(a.headerBytes) < a.bytes(a.rows) {
		return nil, a.mismatch("is shorter")
	}
	if a.columnMajor && a.width > 1 {
		return a, a.transpose(arena)
	}
	return a, nil
}

func (a *array) bytes(rows int) int64 { return int64(rows) * int64(a.width) * int64(a.element.size) }

func (a *array) mismatch(how string) error {
	return fmt.Errorf("the header of this %s promises shape %v, or %d bytes of data, but the file %s", a.format, a.shape, a.bytes(a.rows), how)
}

// read returns the next n rows. Its buffer grows only as their bytes arrive.
func (a *array) read(n int, last bool) ([]byte, error) {
	a.raw.Reset()
	want := a.bytes(n)
	limit := want
	if last {
		limit++ // reaching the end also has gzip verify its checksum
	}
	switch got, err := a.raw.ReadFrom(io.LimitReader(a.r, limit)); {
	case err != nil:
		return nil, err
	case got < want:
		return nil, a.mismatch("is shorter")
	case got > want:
		return nil, a.mismatch("is longer")
	}
	return a.raw.Bytes(), nil
}

// transpose reads an array in Fortran order, whose rows are only whole at its end.
func (a *array) transpose(arena *scratch.Arena) error {
	content := store[byte]{arena: arena}
	if err := checkValues(a.rows, a.width, content.limit()); err != nil {
		return err
	}
	want := a.bytes(a.rows)
	switch err := readAll(&content, io.LimitReader(a.r, want+1), "an npy file in Fortran order"); {
	case err != nil:
		return err
	case int64(len(content.cells)) < want:
		return a.mismatch("is shorter")
	case int64(len(content.cells)) > want:
		return a.mismatch("is longer")
	}
	a.r = &rowReader{array: a, byColumn: content}
	return nil
}

// rowReader gives the bytes of an array in Fortran order, row after row.
type rowReader struct {
	*array
	byColumn store[byte]
	next     int    // row
	block    []byte // the rows before it
	unread   []byte // of block
}

func (r *rowReader) Read(p []byte) (int, error) {
	if len(r.unread) == 0 {
		if r.next == r.rows {
			return 0, io.EOF
		}
		r.fill()
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

func (r *rowReader) fill() {
	size := r.element.size
	rows := min(r.rows-r.next, 1+4*blockBytes/(r.width*size))
	r.block = resize(r.block, rows*r.width*size)
	for stored := range r.width {
		column, rest := 0, stored
		for _, length := range r.shape[1:] {
			column, rest = column*int(length)+rest%int(length), rest/int(length)
		}
		for row := range rows {
			copy(r.block[(row*r.width+column)*size:][:size], r.byColumn.cells[(stored*r.rows+r.next+row)*size:])
		}
	}
	r.byColumn.block.Evict()
	r.next, r.unread = r.next+rows, r.block
}

// openArrays joins the rows of data and, if it is not nil, of labels.
func openArrays(data *stream, labels io.Reader, arena *scratch.Arena) (*file, error) {
	x, err := openArray(data, arena)
	if err != nil {
		return nil, err
	}
	if x.element.isText() {
		return nil, errors.New("the npy file holds text, which only labels may be: are the data and the labels swapped?")
	}
	f := &file{format: x.format, width: x.width, needsLabels: x.format == idxFormat || len(x.shape) != 2}
	var y *array
	if labels != nil {
		if y, err = openLabels(labels, x.rows); err != nil {
			return nil, fmt.Errorf("labels: %w", err)
		}
		f.width, f.outputs = x.width+y.width, y.width
	}
	f.fill = fillRows(int64(x.rows), f.width, func(b *block, n int) error {
		inputs, err := x.read(n, b.last)
		if err != nil || y == nil {
			b.values = x.element.appendValues(b.values, inputs)
			return err
		}
		targets, err := y.read(n, b.last)
		if err != nil {
			return fmt.Errorf("labels: %w", err)
		}
		b.values = slices.Grow(b.values, n*f.width)
		for row := range n {
			b.values = x.element.appendValues(b.values, inputs[x.bytes(row):x.bytes(row+1)])
			if target := targets[y.bytes(row):y.bytes(row+1)]; y.element.isText() {
				b.values, b.labels = append(b.values, 0), append(b.labels, y.element.text(target))
			} else {
				b.values = y.element.appendValues(b.values, target)
			}
		}
		return nil
	})
	return f, nil
}

func openLabels(r io.Reader, rows int) (*array, error) {
	s, err := openStream(r)
	if err != nil {
		return nil, err
	}
	if !s.isArray() {
		return nil, errors.New("not an IDX or npy file")
	}
	labels, err := openArray(s, nil)
	switch {
	case err != nil:
		return nil, err
	case len(labels.shape) > 2:
		return nil, fmt.Errorf("shape %v has too many axes: are the data and the labels swapped?", labels.shape)
	case labels.element.isText() && labels.width > 1:
		return nil, fmt.Errorf("shape %v has more than one text for a row", labels.shape)
	case labels.rows != rows:
		return nil, fmt.Errorf("%d rows, but the data has %d", labels.rows, rows)
	}
	return labels, nil
}
