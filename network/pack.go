package network

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sync/atomic"

	"github.com/rprop/rprop/internal/shuffle"
	"github.com/rprop/rprop/kernel"
	"github.com/rprop/rprop/parallel"
)

// PackOptions are the optional parts of [Pack].
type PackOptions struct {
	// Weights multiply each row's loss, and are not negative. Nil means all ones.
	Weights []float64
	// Rows lists the rows to take. Nil means all.
	Rows []int
	// Input and Output scale the inputs and the targets.
	Input, Output Scaling
	// Workers limits the goroutines that pack. Zero means one for each core.
	Workers int
	// Stop, once closed, soon ends packing with [context.Canceled].
	Stop <-chan struct{}
}

// Pack copies inputs x and targets y into a Data of precision T. A value that is
// not finite, or does not fit T once scaled, is an error that names its place.
func Pack[T, S Float](x, y Matrix[S], opts PackOptions) (*Data[T], error) {
	if err := checkPack(&x, &y, &opts); err != nil {
		return nil, err
	}
	set, err := kernel.New[T](kernel.Auto)
	if err != nil {
		return nil, err
	}
	order := shuffledRows(x.Len(), opts.Rows)
	d := &Data[T]{rows: len(order), inputs: x.Columns(), outputs: y.Columns(), weighted: opts.Weights != nil}
	panels := (d.rows + kernel.PanelRows[T]() - 1) / kernel.PanelRows[T]()
	if int64(panels)*int64(d.panelLength()) > math.MaxInt/8 {
		return nil, fmt.Errorf("%w: %d rows of %d values do not fit in memory", ErrShape, d.rows, d.features())
	}
	if d.panels = allocUnlessStopped[T](panels*d.panelLength(), opts.Stop); d.panels == nil {
		return nil, context.Canceled
	}

	pool := parallel.NewPool(cmp.Or(opts.Workers, kernel.Cores()))
	defer pool.Close()
	p := &packer[T, S]{
		data: d, x: x, y: y, weights: opts.Weights, order: order, set: set, stop: opts.Stop,
		scaler: newScaler[T, S](set, d.features(), d.inputs, opts.Input), stagers: make([]*stager[T], pool.Workers()),
		taskRows: roundUp(1+packTaskValues/d.features(), kernel.PanelRows[T]()),
	}
	p.scaler.scale(d.inputs+1, d.outputs, opts.Output)
	p.scaler.scale(d.features()-1, 1, Scaling{})
	pool.Run((d.rows+p.taskRows-1)/p.taskRows, p)
	if parallel.Stopped(opts.Stop) {
		return nil, context.Canceled
	}
	if p.faulty.Load() {
		return nil, p.firstFault()
	}
	if d.weight = d.Weight(0, d.rows); d.weight == 0 {
		return nil, fmt.Errorf("%w: every row has weight zero", ErrSetting)
	}
	return d, nil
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

func checkPack[S Float](x, y *Matrix[S], opts *PackOptions) error {
	switch {
	case x.Len() == 0 && len(x.values) == 0 || opts.Rows != nil && len(opts.Rows) == 0:
		return fmt.Errorf("%w: the data has no rows", ErrShape)
	case x.Len() > MaxRows || len(opts.Rows) > MaxRows:
		return fmt.Errorf("%w: the data has over %d rows", ErrShape, MaxRows)
	case opts.Workers < 0:
		return fmt.Errorf("%w: %d workers", ErrSetting, opts.Workers)
	}
	if err := x.Check("input", x.Columns()); err != nil {
		return err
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

// CheckRowWeights returns an error unless weights is nil, or has for each of so
// many rows a number from zero to the largest float32.
func CheckRowWeights(weights []float64, rows int) error {
	if weights != nil && len(weights) != rows {
		return fmt.Errorf("%w: %d rows, but %d row weights", ErrShape, rows, len(weights))
	}
	for r, w := range weights {
		if notFinite(w) {
			return fmt.Errorf("%w: row %d has weight %v", ErrNotFinite, r, w)
		}
		if w < 0 || w > math.MaxFloat32 {
			return fmt.Errorf("%w: row %d has weight %v, which is negative or too large", ErrSetting, r, w)
		}
	}
	return nil
}

// A full shuffle of a large set would spend most of its time on cache misses. So
// short runs of rows are dealt out in turn to windows, each of which then samples
// the whole set evenly, and only the windows are shuffled.
const runRows, windowRows = 16, 1 << 14

func shuffledRows(all int, chosen []int) []int32 {
	if chosen != nil {
		all = len(chosen)
	}
	order, windows := make([]int32, 0, all), (all-1)/windowRows+1
	for w := range windows {
		first := len(order)
		for run := int64(w) * runRows; run < int64(all); run += int64(windows) * runRows {
			for r := int(run); r < all && r < int(run)+runRows; r++ {
				order = append(order, int32(r))
			}
		}
		shuffle.Slice(order[first:], uint64(all), uint64(w))
	}
	for i := range chosen {
		order[i] = int32(chosen[order[i]])
	}
	return order
}

// packTaskValues is about how much one task of packing copies.
const packTaskValues = 1 << 16

// packer is the job of filling a Data.
type packer[T, S Float] struct {
	data     *Data[T]
	x, y     Matrix[S]
	weights  []float64
	order    []int32
	set      *kernel.Set[T]
	scaler   *scaler[T, S]
	stagers  []*stager[T] // for each worker
	taskRows int
	stop     <-chan struct{}
	faulty   atomic.Bool
}

func (p *packer[T, S]) Do(worker, task int) {
	d, lanes, panelRows, width := p.data, kernel.Lanes[T](), kernel.PanelRows[T](), p.scaler.width()
	if p.stagers[worker] == nil {
		p.stagers[worker] = newStager(p.set, &p.scaler.affine, d.features(), d.panels)
	}
	stager := p.stagers[worker]
	end := task*p.taskRows + min(p.taskRows, d.rows-task*p.taskRows)
	for first := task * p.taskRows; first < end && !p.faulty.Load() && !parallel.Stopped(p.stop); first += lanes {
		rows := p.order[first:min(first+lanes, end)]
		// The rows are far apart. Touching them all first lets their cache misses overlap.
		for i, r := range rows {
			stager.rows[i*width] = T(p.x.Row(int(r))[0] + p.y.Row(int(r))[0])
		}
		for i, r := range rows {
			row := stager.rows[i*width:][:width]
			p.scaler.stage(row, 0, p.x.Row(int(r)))
			p.scaler.stage(row, d.inputs+1, p.y.Row(int(r)))
			row[d.features()-1] = 1
			if p.weights != nil {
				row[d.features()-1] = T(p.weights[r])
			}
		}
		if !stager.flush(d.panels[first/panelRows*d.panelLength()+first%panelRows:], len(rows)) {
			p.faulty.Store(true)
		}
	}
}

func (p *packer[T, S]) firstFault() error {
	slices.Sort(p.order)
	for _, r := range p.order {
		r := int(r)
		if err := cmp.Or(
			p.scaler.fault("input", r, 0, p.x.Row(r)),
			p.scaler.fault("target", r, p.data.inputs+1, p.y.Row(r)),
		); err != nil {
			return err
		}
	}
	return fmt.Errorf("%w: the data changed while it was being read", ErrNotFinite)
}
