package dataset

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strings"
	"unsafe"

	"github.com/rprop/rprop/internal/scratch"
	"github.com/rprop/rprop/internal/tensorfile"
)

// A packed table is the image of a [Flat]: a packedHeader, a description in JSON, the
// arrays in the order of [packedHeader.sizes], each padded to 8 bytes, and a checksum.
type packedHeader struct {
	Magic                                           [8]byte
	Version, ValueBytes                             uint32
	DescriptionBytes, Rows, Inputs, Outputs, Values uint64 // Outputs is 0 for labels, and Values counts sparse ones
	Weighted, Grouped, Sparse, Compact              bool
	_                                               [4]byte
}

type packedDescription struct {
	Encoding *Encoding `json:"encoding"`
	Summary  Summary   `json:"summary"`
	Unit     string    `json:"unit"`
}

const (
	packedMagic       = "\x89rproptb"
	packedVersion     = 1
	packedHeaderBytes = 64
	packedFormat      = "packed table"
)

// sizes returns the bytes of the description, X, Y, Labels, Weights, Groups, and the
// sparse Starts, Indexes and Values.
func (h *packedHeader) sizes() [9]uint64 {
	words := func(present bool, n uint64) uint64 {
		if present {
			return 8 * n
		}
		return 0
	}
	value := uint64(h.ValueBytes)
	return [...]uint64{
		h.DescriptionBytes, h.Rows * h.Inputs * value, h.Rows * h.Outputs * value, words(h.Outputs == 0, h.Rows),
		words(h.Weighted, h.Rows), words(h.Grouped, h.Rows), words(h.Sparse, h.Rows+1), 4 * h.Values, value * h.Values,
	}
}

// headerFor describes the rows that go with an encoding.
func headerFor(e *Encoding, h packedHeader) packedHeader {
	h.Inputs, h.Outputs, h.Sparse = uint64(e.Inputs()), uint64(e.Outputs()), e.SparseWidth() > 0
	if e.Task() == Classification {
		h.Outputs = 0
	}
	return h
}

// WriteTo writes a packed table: the rows as they lie in memory, with their Encoding and
// Summary. They must be [Options.Coded].
//
// Every reader knows such a file. [ReadFlat] and [ReadCompact] give the same Flat again,
// if they are asked for the same precision and no other columns. With [Source.Scratch]
// they map the file, which must not change meanwhile; its rows cannot then be written to.
func (f *Flat[T]) WriteTo(w io.Writer) (int64, error) {
	if f.Encoding == nil || !f.Encoding.Coded() {
		return 0, errors.New("only coded rows can be packed, and not those of version 1 of the encoding")
	}
	description, err := json.Marshal(packedDescription{f.Encoding, f.Summary, f.Summary.unit})
	if err != nil {
		return 0, err
	}
	sparse := cmp.Or(f.Sparse, new(Sparse[T]))
	h := headerFor(f.Encoding, packedHeader{
		Magic: [8]byte([]byte(packedMagic)), Version: packedVersion, ValueBytes: uint32(unsafe.Sizeof(T(0))),
		DescriptionBytes: uint64(len(description)), Rows: uint64(f.Rows), Values: uint64(len(sparse.Values)),
		Weighted: f.Weights != nil, Grouped: f.Groups != nil, Compact: f.compact,
	})
	header, _ := binary.Append(nil, binary.NativeEndian, h) // cannot fail for this type
	parts := [][]byte{header}
	for i, part := range [...][]byte{
		description, scratch.Bytes(f.X), scratch.Bytes(f.Y), scratch.Int64Bytes(f.Labels), scratch.Bytes(f.Weights),
		scratch.Int64Bytes(f.Groups), scratch.Int64Bytes(sparse.Starts), scratch.Bytes(sparse.Indexes), scratch.Bytes(sparse.Values),
	} {
		if uint64(len(part)) != h.sizes()[i] {
			return 0, fmt.Errorf("the arrays do not hold %s of this encoding", plural(f.Rows, "row"))
		}
		parts = append(parts, part, make([]byte, -len(part)&7))
	}
	return scratch.WriteImage(w, f.arena.Evict, parts...)
}

// packed is a packed table that has been checked. One of narrow and wide has its rows.
type packed struct {
	narrow   *Flat[float32]
	wide     *Flat[float64]
	encoding *Encoding
	weights  []float64
	groups   []int
	arena    *scratch.Arena
}

func (s *stream) isPacked() bool { return bytes.HasPrefix(s.head, []byte(packedMagic)) }

// openPacked gives the rows as text, as a model may have any other encoding.
func (r request) openPacked(data *stream) (f *file, err error) {
	p := &packed{arena: r.Scratch.arena()}
	if p.arena == nil && r.expected != nil { // no row outlasts the file
		p.arena = new(Scratch).arena()
	}
	h, size, err := readPackedHeader(data.head)
	var image []byte
	if err == nil {
		image, err = p.load(data, r.Data, size)
	}
	switch {
	case err != nil:
	case h.ValueBytes == 4:
		if p.narrow, err = viewPacked[float32](p, &h, image); err == nil {
			f = replay(p.narrow)
		}
	default:
		if p.wide, err = viewPacked[float64](p, &h, image); err == nil {
			f = replay(p.wide)
		}
	}
	if err != nil {
		p.arena.Close()
		return nil, fmt.Errorf("%s: %w", packedFormat, err)
	}
	f.format, f.packed = packedFormat, p
	return f, nil
}

// readPackedHeader also returns the size that the file must have.
func readPackedHeader(head []byte) (h packedHeader, size int64, err error) {
	switch _, err := binary.Decode(head, binary.NativeEndian, &h); {
	case err != nil:
		return h, 0, fmt.Errorf("%w: it ends within its header", tensorfile.ErrTruncated)
	case h.Version > packedVersion:
		return h, 0, fmt.Errorf("%w, or from a machine of another byte order", tensorfile.ErrVersion)
	case h.Version == 0 || h.ValueBytes != 4 && h.ValueBytes != 8 || h.DescriptionBytes > math.MaxInt32,
		h.Rows == 0 || h.Rows > maxRows || h.Inputs > maxColumns || h.Outputs > maxColumns || h.Values > 1<<48 || h.Values > 0 && !h.Sparse:
		return h, 0, fmt.Errorf("%w: its header is out of range", tensorfile.ErrCorrupt)
	}
	size = packedHeaderBytes + scratch.SumBytes
	for _, part := range h.sizes() {
		size += int64(part + -part&7)
	}
	return h, size, nil
}

// load maps a whole file if it may, and otherwise reads the stream.
func (p *packed) load(data *stream, source io.Reader, size int64) (image []byte, err error) {
	found := data.size
	if found < 0 || found == size {
		if file, ok := source.(*os.File); ok && p.arena != nil && data.isWhole() {
			image, err = p.arena.Map(file)
		}
		if image == nil && (err == nil || errors.Is(err, errors.ErrUnsupported)) {
			content := store[byte]{arena: p.arena}
			err = readAll(&content, io.LimitReader(data, size+1), "a packed table that cannot be mapped")
			image = content.cells
		}
		found = int64(len(image))
	}
	switch {
	case err != nil:
	case found < size:
		err = fmt.Errorf("%w: it has %d of %d bytes", tensorfile.ErrTruncated, found, size)
	case found > size:
		err = fmt.Errorf("%w: it has over the %d bytes that its header gives", tensorfile.ErrCorrupt, size)
	case !scratch.Intact(image, p.arena.Evict):
		err = fmt.Errorf("%w: its checksum does not match", tensorfile.ErrCorrupt)
	}
	return image, err
}

func viewPacked[T Float](p *packed, h *packedHeader, image []byte) (*Flat[T], error) {
	var parts [][]byte
	rest := image[packedHeaderBytes:]
	for _, size := range h.sizes() {
		parts, rest = append(parts, rest[:size]), rest[size+-size&7:]
	}
	var d packedDescription
	if err := json.Unmarshal(parts[0], &d); err != nil {
		return nil, fmt.Errorf("%w: %w", tensorfile.ErrCorrupt, err)
	}
	if d.Encoding == nil || !d.Encoding.Coded() || headerFor(d.Encoding, *h) != *h {
		return nil, fmt.Errorf("%w: its columns do not fit its rows", tensorfile.ErrCorrupt)
	}
	p.encoding, p.weights, p.groups = d.Encoding, scratch.View[float64](parts[4]), scratch.Ints(parts[5])
	f := &Flat[T]{
		Rows: int(h.Rows), X: scratch.View[T](parts[1]), Y: scratch.View[T](parts[2]), Labels: scratch.Ints(parts[3]), Weights: p.weights, Groups: p.groups,
		Encoding: d.Encoding, Summary: d.Summary, compact: h.Compact, arena: p.arena,
	}
	f.Summary.Format, f.Summary.Rows, f.Summary.unit, f.Summary.coded = packedFormat, f.Rows, d.Unit, true
	if h.Sparse {
		f.Sparse = &Sparse[T]{scratch.Ints(parts[6]), scratch.View[int32](parts[7]), scratch.View[T](parts[8])}
	}
	f.findBlock()
	if err := f.checkIndexes(); err != nil {
		return nil, fmt.Errorf("%w: %w", tensorfile.ErrCorrupt, err)
	}
	p.arena.Evict()
	return f, nil
}

// checkIndexes checks what is used as an index, which no checksum can vouch for.
func (f *Flat[T]) checkIndexes() error {
	e := f.Encoding
	for row, label := range f.Labels {
		if label < 0 || label >= e.Outputs() {
			return fmt.Errorf("row %d has a class that its columns lack", row+1)
		}
		f.arena.Sweep(8)
	}
	for row := 0; f.Sparse != nil && row < f.Rows; row++ {
		first, end := f.Sparse.Starts[row], f.Sparse.Starts[row+1]
		if first < 0 || first > end || end > len(f.Sparse.Indexes) {
			return fmt.Errorf("row %d lies outside the sparse values", row+1)
		}
		last := int32(-1)
		for _, index := range f.Sparse.Indexes[first:end] {
			if index <= last || int(index) >= e.SparseWidth() {
				return fmt.Errorf("row %d has the sparse index %d", row+1, index)
			}
			last = index
		}
		f.arena.Sweep(8 + 4*(end-first))
	}
	return nil
}

// checkOptions refuses to give rows that their source would not have given.
func (p *packed) checkOptions(src Source, opts Options) error {
	e := p.encoding
	if !opts.Coded || opts.Version1 {
		return errors.New("a packed table has only coded rows, and none of version 1 of the encoding")
	}
	for _, option := range []struct {
		flag string
		set  bool
	}{
		{"--target", len(opts.Target) > 0 && strings.Join(opts.Target, ",") != strings.Join(e.TargetNames(), ",")},
		{"--ignore", len(opts.Ignore) > 0}, {"--categorical", len(opts.Categorical) > 0}, {"--numeric", len(opts.Numeric) > 0},
		{"--weight", src.Weight != ""}, {"--group", src.Group != ""}, {"--missing", len(src.Missing) > 0}, {"--date-order", src.DateOrder != ""},
	} {
		if option.set {
			return fmt.Errorf("a packed table already says how its columns are read: leave out %s, or give it when the table is packed", option.flag)
		}
	}
	if opts.Task != Auto && opts.Task != e.Task() {
		return fmt.Errorf("the table was packed for %s: pack it again with --task %s", e.Task(), opts.Task)
	}
	return nil
}

// flatOf returns a packed table's rows as [ReadFlat] would have read them.
func flatOf[T Float](p *packed) (*Flat[T], error) {
	if flat, ok := any(p.narrow).(*Flat[T]); ok && flat != nil {
		return flat, nil
	}
	if flat, ok := any(p.wide).(*Flat[T]); ok && flat != nil && !flat.compact {
		return flat, nil
	}
	if p.arena.Close(); isFloat32[T]() {
		return nil, fmt.Errorf("the packed table %w", ErrPrecision)
	}
	return nil, errors.New("the table was packed for float32, which rounded it: pack it again with --precision f64")
}

// compactOf is [flatOf] for [ReadCompact].
func compactOf(p *packed) (*Flat[float32], *Flat[float64], error) {
	if p.wide != nil && !p.wide.compact {
		p.arena.Close()
		return nil, nil, errors.New("the table was packed for float64: give --precision f64, or pack it again without")
	}
	return p.narrow, p.wide, nil
}
