package network

import (
	"context"
	"fmt"
	"math"

	"github.com/rprop/rprop/internal/pass"
	"github.com/rprop/rprop/internal/scratch"
	"github.com/rprop/rprop/kernel"
)

// Scratch says where rows go that would take over half of the free memory. They
// are mapped from a file that cannot outlive the process, and train to the same bits.
type Scratch struct {
	// Dir is the file's folder. The default is $TMPDIR, or else /var/tmp, and on
	// Windows the temporary folder.
	Dir string
	// Always uses a file, however much memory is free.
	Always bool
}

// mappedBytes is the size from which panels are worth a mapping of their own.
const mappedBytes = 8 << 20

// place makes room for the panels, for any weights, and for the sparse parts of x's rows in the given order.
func place[T, S Float](view *pass.Data[T], x *Matrix[S], order []int32, opts *PackOptions) error {
	stored, entries := view.Panels, int64(0)
	for i := 0; x.sparse != nil && i < len(order); i++ {
		entries += int64(x.sparseLength(order[i]))
	}
	parts := layOut(stored, opts.Weights != nil, entries)
	cause := fmt.Sprintf("packing %d rows of %d values", stored.Rows, stored.Features())
	if parts.bytes() > math.MaxInt/2 {
		return fmt.Errorf("%w: %s needs more addresses than there are", ErrShape, cause)
	}
	var err error
	if stored.Block, err = scratch.Place(opts.Scratch).Reserve(parts.bytes(), scratch.HalfOfMemory, cause); err != nil {
		return err
	}
	if stored.Block == nil && parts.bytes() >= mappedBytes {
		stored.Block = scratch.Anonymous(int(parts.bytes()))
	}
	if stored.Block != nil {
		scratch.Tie(stored, stored.Block)
		parts.carve(view, scratch.Values[byte](stored.Block))
	} else if values := allocUnlessStopped[T](int(parts.bytes())/sizeOf[T]()+1, opts.Stop); values != nil {
		parts.carve(view, scratch.Bytes(values))
	} else {
		return context.Canceled
	}
	for i := 0; x.sparse != nil && i < len(order); i++ {
		stored.Sparse.Starts[i+1] = stored.Sparse.Starts[i] + x.sparseLength(order[i])
	}
	return nil
}

// layout is the lengths of the parts of packed rows, in their order: the sparse rows'
// starts, the row weights, the panels, the sparse values and their indexes. Each of
// the first three is whole lines, and a start has the room of an int64.
type layout[T Float] struct{ starts, weights, panels, entries int64 }

func layOut[T Float](stored *pass.Panels[T], weighted bool, entries int64) layout[T] {
	l, rows := layout[T]{panels: stored.Length(), entries: entries}, int64(stored.Rows)
	if stored.SparseWidth > 0 {
		l.starts = (rows*8/lineBytes + 1) * lineBytes / 8
	}
	if panel := int64(kernel.PanelRows[T]()); weighted {
		l.weights = (rows + panel - 1) / panel * panel
	}
	return l
}

func (l layout[T]) bytes() int64 {
	return 8*l.starts + (l.weights+l.panels+l.entries)*int64(sizeOf[T]()) + 4*l.entries
}

// carve makes the parts of view out of bytes.
func (l layout[T]) carve(view *pass.Data[T], bytes []byte) {
	stored := view.Panels
	if l.starts > 0 {
		stored.Sparse.Starts, _ = scratch.Cut[int](bytes, stored.Rows+1)
	}
	view.Weights, bytes = scratch.Cut[T](bytes[8*l.starts:], int(l.weights))
	stored.Values, bytes = scratch.Cut[T](bytes, int(l.panels))
	stored.Sparse.Values, bytes = scratch.Cut[T](bytes, int(l.entries))
	stored.Sparse.Indexes, _ = scratch.Cut[int32](bytes, int(l.entries))
}

// allocUnlessStopped does not wait out the zeroing of a large block, which can
// take the runtime longer than the packing.
func allocUnlessStopped[T Float](n int, stop <-chan struct{}) []T {
	const large = 1 << 22
	if n < large {
		return kernel.Alloc[T](n)
	}
	allocated := make(chan []T, 1)
	go func() { allocated <- kernel.Alloc[T](n) }()
	select {
	case block := <-allocated:
		return block
	case <-stop:
		return nil
	}
}
