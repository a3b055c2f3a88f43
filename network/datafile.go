package network

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"runtime"
	"slices"

	"github.com/rprop/rprop/internal/pass"
	"github.com/rprop/rprop/internal/scratch"
	"github.com/rprop/rprop/internal/tensorfile"
	"github.com/rprop/rprop/kernel"
)

// A file of packed data is the image of its memory: a header, padded to a page, the
// parts of a [layout], and a CRC-32C of all that.
type dataHeader struct {
	Magic                                       [8]byte
	Version, ValueBytes                         uint32
	Rows, Inputs, Targets, SparseWidth, Entries uint64
	WeightUnit                                  float64
	Labelled, Weighted                          bool
}

const (
	dataMagic   = "rpropdat"
	dataVersion = 1
	headerBytes = 4096
	lineBytes   = 64
)

// WriteTo writes the packed rows and their weights for [OpenData]. It refuses a
// view from [Data.Slice], which does not own the rows around it.
func (d *Data[T]) WriteTo(w io.Writer) (written int64, err error) {
	view := d.view()
	if d.Rows() == 0 {
		return 0, errNoRows
	}
	stored := view.Panels
	if !slices.Equal(view.Spans, []pass.Span{{End: stored.Rows}}) {
		return 0, fmt.Errorf("%w: a slice of packed data cannot be written: pack those rows alone", ErrShape)
	}
	header, _ := binary.Append(nil, binary.NativeEndian, dataHeader{ // cannot fail for this type
		Magic: [8]byte([]byte(dataMagic)), Version: dataVersion, ValueBytes: uint32(sizeOf[T]()),
		Rows: uint64(stored.Rows), Inputs: uint64(stored.Inputs), Targets: uint64(stored.Targets),
		SparseWidth: uint64(stored.SparseWidth), Entries: uint64(len(stored.Sparse.Values)),
		WeightUnit: view.WeightUnit, Labelled: stored.Labelled, Weighted: view.Weights != nil,
	})
	starts := scratch.Int64Bytes(stored.Sparse.Starts)
	defer runtime.KeepAlive(stored) // and with it the mapping
	return scratch.WriteImage(w, stored.Block.Evict,
		header, make([]byte, headerBytes-len(header)), starts, make([]byte, -len(starts)&(lineBytes-1)), scratch.Bytes(view.Weights),
		scratch.Bytes(stored.Values), scratch.Bytes(stored.Sparse.Values), scratch.Bytes(stored.Sparse.Indexes))
}

// OpenData maps a file that [Data.WriteTo] wrote in precision T, which may be larger
// than memory. It reads it once, to check it, and its errors wrap those of package rprop
// for a model file. The file must not be changed until the Data is garbage.
func OpenData[T Float](path string) (*Data[T], error) {
	block, err := scratch.Open(path)
	if err != nil {
		return nil, err
	}
	d, err := viewFile[T](block)
	if err != nil {
		block.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	block.Evict()
	scratch.Tie(d.view().Panels, block)
	return d, nil
}

func readDataHeader[T Float](bytes []byte) (h dataHeader, err error) {
	_, err = binary.Decode(bytes, binary.NativeEndian, &h)
	switch {
	case err != nil || string(h.Magic[:]) != dataMagic:
		return h, fmt.Errorf("%w: this is not packed data", tensorfile.ErrFormat)
	case h.Version > dataVersion:
		return h, fmt.Errorf("%w, or from a machine of another byte order", tensorfile.ErrVersion)
	case h.ValueBytes != uint32(sizeOf[T]()):
		return h, fmt.Errorf("%w: its values have %d bytes, and are not %T", tensorfile.ErrFormat, h.ValueBytes, T(0))
	case h.Rows == 0 || h.Rows > MaxRows || h.Inputs > MaxWidth || h.Targets == 0 || h.Targets > MaxWidth,
		h.SparseWidth > MaxWeights || h.Inputs+h.SparseWidth == 0 || h.Entries > math.MaxInt/16 || h.SparseWidth == 0 && h.Entries > 0,
		!(h.WeightUnit > 0 && h.WeightUnit <= math.MaxFloat32):
		return h, fmt.Errorf("%w: its header is out of range", tensorfile.ErrCorrupt)
	}
	return h, nil
}

func viewFile[T Float](block *scratch.Block) (*Data[T], error) {
	bytes := scratch.Values[byte](block)
	h, err := readDataHeader[T](bytes)
	if err != nil {
		return nil, err
	}
	stored := &pass.Panels[T]{
		Rows: int(h.Rows), Inputs: int(h.Inputs), Targets: int(h.Targets), Labelled: h.Labelled, SparseWidth: int(h.SparseWidth), Block: block,
	}
	parts := layOut(stored, h.Weighted, int64(h.Entries))
	switch size := headerBytes + parts.bytes() + scratch.SumBytes; {
	case int64(len(bytes)) < size:
		return nil, fmt.Errorf("%w: it has %d of %d bytes", tensorfile.ErrTruncated, len(bytes), size)
	case int64(len(bytes)) > size || !scratch.Intact(bytes, block.Evict):
		return nil, tensorfile.ErrCorrupt
	}

	view := pass.Data[T]{Panels: stored, Spans: []pass.Span{{End: stored.Rows}}, Ends: []int{stored.Rows}, WeightUnit: h.WeightUnit}
	parts.carve(&view, bytes[headerBytes:])
	stored.Sparse.Starts = scratch.Ints(bytes[headerBytes:][:8*len(stored.Sparse.Starts)])
	if err := checkStored(&view); err != nil {
		return nil, fmt.Errorf("%w: %w", tensorfile.ErrCorrupt, err)
	}
	return newData(view)
}

// checkStored checks what is used as an index, which no checksum can vouch for.
func checkStored[T Float](view *pass.Data[T]) error {
	stored, rows := view.Panels, kernel.PanelRows[T]()
	for at := 0; at+stored.PanelLength() <= len(stored.Values) && stored.Labelled; at += stored.PanelLength() {
		stored.Block.Touch(at * sizeOf[T]())
		for _, label := range stored.Values[at+(stored.Inputs+1)*rows:][:rows] {
			if label < 0 || label >= T(stored.Targets) || notFinite(label) {
				return fmt.Errorf("it has the label %v among %d classes", label, stored.Targets)
			}
		}
	}
	if s := &stored.Sparse; stored.SparseWidth > 0 {
		return (&sparseRows[T]{s.Starts, s.Indexes, s.Values, stored.SparseWidth}).check("its", stored.Rows, stored.Block)
	}
	return nil
}
