package pass

import (
	"iter"
	"runtime"
	"slices"
	"sync"
	"unsafe"

	"github.com/rprop/rprop/internal/scratch"
	"github.com/rprop/rprop/kernel"
)

// Panels is stored rows, in the kernels' layout. They never change.
//
// Each panel of Values has the inputs, a one, and the targets or one label. Rows
// past the end are all zero, so the ones serve as row weights too. Values holds no
// pointers, and may be any memory that starts on a line.
type Panels[T Float] struct {
	Values          []T
	Rows            int
	Inputs, Targets int
	Labelled        bool // the targets are one-hot, and stored as the index of the one
	Sparse          SparseRows[T]
	SparseWidth     int
	// Block, unless nil, holds Values, the sparse rows and the first weights. It is closed once the Panels
	// are garbage, so whoever keeps a view of those must keep the Panels too.
	Block *scratch.Block

	scan      sync.Once
	low, high extreme[T]
}

// Carried is [Open] for the package that embeds p, and does not move its holder to the heap.
func Carried[V any](p Private[V]) V { return p.value }

// Packing is what Fit adds to the options of network.Pack.
type Packing struct {
	// Order, unless nil, stands for Rows and InOrder, in half the room. A failure may sort it.
	Order []int32
	// Arena holds the caller's lists of rows, which are evicted as packing goes on.
	Arena *scratch.Arena
}

// SparseRows has for row r the values from Starts[r] up to Starts[r+1], and their inputs' indexes.
type SparseRows[T Float] struct {
	Starts  []int
	Indexes []int32
	Values  []T
}

type extreme[T Float] struct {
	value  T
	column int
}

// Features returns the number of values that a panel has for each row.
func (p *Panels[T]) Features() int {
	targets := p.Targets
	if p.Labelled {
		targets = 1
	}
	return max(p.Inputs+1+targets, kernel.QuadLanes[T]()) // the least that can be transposed
}

// PanelLength returns the number of values in a panel.
func (p *Panels[T]) PanelLength() int { return p.Features() * kernel.PanelRows[T]() }

// Length returns the length that Values must have. It leaves room for a pass to
// start in the middle of the last panel.
func (p *Panels[T]) Length() int64 {
	rows := int64(kernel.PanelRows[T]())
	return (int64(p.Rows)+rows-1)/rows*int64(p.PanelLength()) + rows
}

// TargetOutside returns a target that is not between low and high, and its column.
// The range includes zero and one. Only the first call reads the rows.
func (p *Panels[T]) TargetOutside(low, high T) (target T, column int, found bool) {
	p.scan.Do(func() {
		rows, length := kernel.PanelRows[T](), p.PanelLength()
		for at := 0; at+length <= len(p.Values) && !p.Labelled; at += length {
			p.Block.Touch(at * int(unsafe.Sizeof(low)))
			for i, t := range p.Values[at+(p.Inputs+1)*rows:][:p.Targets*rows] {
				if t < p.low.value {
					p.low = extreme[T]{t, i / rows}
				} else if t > p.high.value {
					p.high = extreme[T]{t, i / rows}
				}
			}
		}
		p.Block.Evict()
	})
	if p.low.value < low {
		return p.low.value, p.low.column, true
	}
	return p.high.value, p.high.column, p.high.value > high
}

// Data is a view of some stored rows, with their weights.
type Data[T Float] struct {
	Panels *Panels[T]
	Spans  []Span // of the stored rows, in the view's order; none is empty
	Ends   []int  // of each span, among the view's rows
	// Weights is nil for all ones, or has one for each stored row, and zeros up to
	// a whole panel. Each is a multiple of WeightUnit, which keeps sums in range.
	Weights    []T
	WeightUnit float64
}

// Rows returns the number of rows in the view.
func (d *Data[T]) Rows() int {
	if len(d.Ends) == 0 {
		return 0
	}
	return d.Ends[len(d.Ends)-1]
}

// Stored yields where the view's rows from first up to end are stored.
func (d *Data[T]) Stored(first, end int) iter.Seq[Span] {
	return func(yield func(Span) bool) {
		for at := first; at < end; {
			span := d.storedFrom(at, end)
			if at += span.End - span.First; !yield(span) {
				return
			}
		}
	}
}

// StoredRow returns where one of the view's rows is stored.
func (d *Data[T]) StoredRow(row int) int { return d.storedFrom(row, row+1).First }

// storedFrom returns the first span that [Data.Stored] would yield.
func (d *Data[T]) storedFrom(first, end int) Span {
	i := 0
	if first >= d.Ends[0] {
		i, _ = slices.BinarySearch(d.Ends, first+1)
	}
	shift := d.Spans[i].End - d.Ends[i]
	return Span{first + shift, min(end, d.Ends[i]) + shift}
}

// Hold prepares one of so many ranks to compute on the view's rows from first up to end.
// If they are mapped from a file, and would take what the rank holds of it well past an
// even share, the rest is evicted.
func (d *Data[T]) Hold(first, end, ranks int) {
	block := d.Panels.Block
	if !block.OnDisk() || !d.use(first, end) {
		return
	}
	if share := len(scratch.Values[byte](block)) / ranks; block.Trim(share + share/8 + scratch.ResidentBytes) {
		d.use(first, end)
	}
}

// use is [scratch.Use] for all the parts of some rows.
func (d *Data[T]) use(first, end int) (added bool) {
	p, rows := d.Panels, kernel.PanelRows[T]()
	for s := range d.Stored(first, end) {
		added = scratch.Use(p.Block, p.Values[s.First/rows*p.PanelLength():((s.End-1)/rows+1)*p.PanelLength()]) || added
		if d.Weights != nil {
			added = scratch.Use(p.Block, d.Weights[s.First:s.End]) || added
		}
		if p.SparseWidth > 0 {
			from, to := p.Sparse.Starts[s.First], p.Sparse.Starts[s.End]
			added = scratch.Use(p.Block, p.Sparse.Starts[s.First:s.End]) || added
			added = scratch.Use(p.Block, p.Sparse.Indexes[from:to]) || added
			added = scratch.Use(p.Block, p.Sparse.Values[from:to]) || added
		}
	}
	return added
}

// Weight returns the total weight of the view's rows from first up to end, in WeightUnits.
func (d *Data[T]) Weight(first, end int) float64 {
	if d.Weights == nil {
		return float64(end - first)
	}
	sum := 0.0
	for span := range d.Stored(first, end) {
		for _, w := range d.Weights[span.First:span.End] {
			sum += float64(w)
		}
	}
	runtime.KeepAlive(d.Panels) // whose block may hold the weights
	return sum
}
