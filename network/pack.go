package network

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/rprop/rprop/internal/pass"
	"github.com/rprop/rprop/internal/scratch"
	"github.com/rprop/rprop/internal/shuffle"
	"github.com/rprop/rprop/kernel"
	"github.com/rprop/rprop/parallel"
)

// PackOptions are the optional parts of [Pack].
type PackOptions struct {
	private[pass.Packing] //nolint:unused // pass.Open reaches it

	// Weights multiply each row's loss, and are not negative. Nil means all ones.
	Weights []float64
	// Rows lists the rows to take. Nil means all.
	Rows []int
	// InOrder keeps the rows in the order given, for [Data.Slice]. Batches are
	// ranges of rows, so a caller who wants them should have shuffled.
	InOrder bool
	// Input and Output scale the inputs and the targets. Sparse inputs are never
	// scaled, and codes need an offset of 0 and a scale of 1.
	Input, Output Scaling
	// Scratch is for rows that memory cannot hold.
	Scratch Scratch
	// Workers limits the goroutines that pack. Zero means one for each core.
	Workers int
	// Stop, once closed, soon ends packing with [context.Canceled].
	Stop <-chan struct{}
}

// Pack copies inputs x and targets y into a Data of precision T. A value that is
// not finite, or does not fit T once scaled, is an error that names its place.
// [OneHot] targets are stored as their labels, and [Sparse] inputs stay sparse. A large
// [Computed] matrix is read once, in about rising order, so it may read from a file.
func Pack[T, S Float](x, y Matrix[S], opts PackOptions) (*Data[T], error) {
	if err := checkPack(&x, &y, &opts); err != nil {
		return nil, err
	}
	set, err := kernel.New[T](kernel.Auto)
	if err != nil {
		return nil, err
	}
	arena := pass.Open(&opts).Arena.Temporary()
	if arena == nil {
		arena = scratch.NewArena(scratch.Place(opts.Scratch), fmt.Sprintf("packing %d rows", x.Len()))
	}
	defer arena.Close()
	order, err := packingOrder(arena, x.Len(), &opts)
	if err != nil {
		return nil, err
	}
	stored := &pass.Panels[T]{
		Rows: len(order), Inputs: x.Columns(), Targets: y.Columns(), SparseWidth: x.SparseWidth(),
		Labelled: y.labels != nil && len(opts.Output.Scale) == 0,
	}
	view := pass.Data[T]{Panels: stored, Spans: []pass.Span{{End: stored.Rows}}, Ends: []int{stored.Rows}, WeightUnit: 1}
	if err := place(&view, &x, order, &opts); err != nil {
		return nil, err
	}
	if opts.Weights != nil {
		setWeights(&view, func(row int) float64 { return opts.Weights[order[row]] })
	}

	pool := parallel.NewPool(cmp.Or(opts.Workers, kernel.Cores()))
	defer pool.Close()
	p := &packer[T, S]{
		stored: stored, x: x, y: y, order: order, arena: arena, set: set, stop: opts.Stop,
		scaler: newScaler[T, S](set, stored.Features(), stored.Inputs, opts.Input), spaces: make([]packSpace[T, S], pool.Workers()),
		taskRows: roundUp(1+packTaskValues/(stored.Features()+len(stored.Sparse.Values)/stored.Rows), kernel.PanelRows[T]()),
	}
	if stored.Labelled {
		p.scaler.scale(stored.Inputs+1, 1, Scaling{})
	} else {
		p.scaler.scale(stored.Inputs+1, stored.Targets, opts.Output)
	}
	if p.mayBeOnDisk() {
		err = p.packInPiles(pool)
	} else {
		pool.Run((stored.Rows-1)/p.taskRows+1, p)
	}
	if parallel.Stopped(opts.Stop) {
		err = context.Canceled
	} else if p.faulty.Load() {
		err = p.firstFault()
	}
	if err != nil {
		stored.Block.Close()
		return nil, err
	}
	return newData(view)
}

// putSparse copies the sparse part of x's row r to its place in dst.
func putSparse[T, S Float](dst *pass.SparseRows[T], at int, x *Matrix[S], r int) (finite bool) {
	indexes, values := x.SparseRow(r)
	copy(dst.Indexes[at:], indexes)
	return convert(dst.Values[at:], values)
}

// convert copies values to dst, and reports whether they are finite there.
func convert[To, From Float](dst []To, values []From) (finite bool) {
	finite, dst = true, dst[:len(values)]
	for k, v := range values {
		if dst[k] = To(v); notFinite(To(v)) {
			finite = false
		}
	}
	return finite
}

func checkPack[S Float](x, y *Matrix[S], opts *PackOptions) error {
	switch {
	case x.Len() == 0 && len(x.values) == 0 || opts.Rows != nil && len(opts.Rows) == 0:
		return errNoRows
	case x.Len() > MaxRows || len(opts.Rows) > MaxRows:
		return fmt.Errorf("%w: the data has over %d rows", ErrShape, MaxRows)
	case opts.Workers < 0:
		return fmt.Errorf("%w: %d workers", ErrSetting, opts.Workers)
	}
	if err := x.Check("input", x.Columns()); err != nil {
		return err
	}
	if y.sparse != nil {
		return fmt.Errorf("%w: targets cannot be sparse", ErrShape)
	}
	if x.Len() != y.Len() {
		return fmt.Errorf("%w: %d input rows, but %d target rows", ErrShape, x.Len(), y.Len())
	}
	if i := slices.IndexFunc(opts.Rows, func(r int) bool { return r < 0 || r >= x.Len() }); i >= 0 {
		return fmt.Errorf("%w: there is no row %d among %d", ErrShape, opts.Rows[i], x.Len())
	}
	return cmp.Or(CheckRowWeights(opts.Weights, x.Len()), y.Check("target", y.Columns()),
		opts.Input.Check("input", x.Columns()), opts.Output.Check("target", y.Columns()))
}

// A full shuffle of a large set would spend most of its time on cache misses. So
// short runs of rows are dealt out in turn to windows, each of which then samples
// the whole set evenly, and only the windows are shuffled.
const runRows, windowRows = 16, 1 << 14

func packingOrder(arena *scratch.Arena, all int, opts *PackOptions) ([]int32, error) {
	if order := pass.Open(opts).Order; order != nil {
		return order, nil
	}
	chosen := opts.Rows
	if chosen != nil {
		all = len(chosen)
	}
	order, err := scratch.Make[int32](arena, all)
	if err != nil {
		return nil, err
	}
	if opts.InOrder {
		for r := range order {
			order[r] = int32(r)
		}
	} else {
		order = appendShuffled(order[:0], all)
	}
	for i := range chosen {
		order[i] = int32(chosen[order[i]])
	}
	return order, nil
}

func appendShuffled(order []int32, all int) []int32 {
	windows := (all-1)/windowRows + 1
	for w := range windows {
		first := len(order)
		for run := int64(w) * runRows; run < int64(all); run += int64(windows) * runRows {
			for r := int(run); r < all && r < int(run)+runRows; r++ {
				order = append(order, int32(r))
			}
		}
		shuffle.Slice(order[first:], uint64(all), uint64(w))
	}
	return order
}

// packTaskValues is about how much one task of packing copies.
const packTaskValues = 1 << 16

// packer is the job of filling a Data.
type packer[T, S Float] struct {
	stored   *pass.Panels[T]
	x, y     Matrix[S]
	order    []int32
	arena    *scratch.Arena
	set      *kernel.Set[T]
	scaler   *scaler[T, S]
	spaces   []packSpace[T, S] // for each worker
	taskRows int
	stop     <-chan struct{}
	faulty   atomic.Bool

	// These are for [packer.packInPiles].
	pile      []T     // the staged rows for the places from pileStart on
	slots     []int32 // where the row for each of those places is in the pile
	pileStart int
}

type packSpace[T, S Float] struct {
	stager *stager[T]
	x, y   []S // for computed rows
}

func (p *packer[T, S]) space(worker int) *packSpace[T, S] {
	space := &p.spaces[worker]
	if space.stager == nil {
		*space = packSpace[T, S]{newStager(p.set, &p.scaler.affine, p.stored.Features(), p.stored.Values), p.x.rowBuffer(), p.y.rowBuffer()}
	}
	return space
}

// stage puts the inputs and targets of the caller's row r side by side.
func (p *packer[T, S]) stage(row []T, space *packSpace[T, S], r int) {
	row[0] = 0
	p.scaler.stage(row, 0, p.x.RowInto(space.x, r))
	if d := p.stored; d.Labelled {
		row[d.Inputs+1] = T(p.y.labels[r])
	} else {
		p.scaler.stage(row, d.Inputs+1, p.y.RowInto(space.y, r))
	}
}

func (p *packer[T, S]) Do(worker, task int) {
	d, lanes, panelRows, width := p.stored, kernel.Lanes[T](), kernel.PanelRows[T](), p.scaler.width()
	space, features := p.space(worker), d.Features()
	stager, start := space.stager, p.pileStart+task*p.taskRows
	end := start + min(p.taskRows, d.Rows-start)
	for first := start; first < end && !p.faulty.Load() && !parallel.Stopped(p.stop); first += lanes {
		rows, finite := p.order[first:first+min(lanes, end-first)], true
		// The rows are far apart. Touching them all first lets their cache misses overlap.
		for i := 0; i < len(rows) && p.pile == nil; i++ {
			stager.rows[i*width] = T(p.x.touch(int(rows[i])) + p.y.touch(int(rows[i])))
		}
		for i, r := range rows {
			if row := stager.rows[i*width:][:width]; p.pile == nil {
				p.stage(row, space, int(r))
			} else {
				copy(row, p.pile[int(p.slots[first+i-p.pileStart])*features:][:features])
			}
			if d.SparseWidth > 0 && p.pile == nil {
				finite = putSparse(&d.Sparse, d.Sparse.Starts[first+i], &p.x, int(r)) && finite
			}
		}
		if !stager.flush(d.Values[first/panelRows*d.PanelLength()+first%panelRows:], len(rows)) || !finite {
			p.faulty.Store(true)
		}
	}
}

func (p *packer[T, S]) firstFault() error {
	slices.Sort(p.order)
	for _, r := range p.order {
		r := int(r)
		err := cmp.Or(p.scaler.fault("input", r, 0, p.x.Row(r)), sparseFault[T](&p.x, r))
		if err == nil && !p.stored.Labelled {
			err = p.scaler.fault("target", r, p.stored.Inputs+1, p.y.Row(r))
		}
		if err != nil {
			return err
		}
	}
	return errChanged
}

var errChanged = fmt.Errorf("%w: the data changed while it was being read", ErrNotFinite)
