package network

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/rprop/rprop/internal/pass"
	"github.com/rprop/rprop/kernel"
)

// MaxRows is the most rows that one [Data] holds.
const MaxRows = math.MaxInt32

// Data is a checked copy of training rows, in the kernels' layout. It never
// changes, so any number of trainers can share it.
//
// Unless [PackOptions] say otherwise, the rows are shuffled, in a way that depends
// only on how many there are, so that any range of them is a fair batch. Row
// numbers in this type's methods count in that order.
type Data[T Float] struct {
	private[pass.Data[T]] //nolint:unused // pass.Open reaches it

	inputs, outputs int
	weight          float64 // of all rows
}

func (d *Data[T]) view() *pass.Data[T] { return pass.Open(d) }

func newData[T Float](view pass.Data[T]) (*Data[T], error) {
	d := &Data[T]{inputs: view.Panels.Inputs, outputs: view.Panels.Targets, weight: view.Weight(0, view.Rows()) * view.WeightUnit}
	if d.weight == 0 {
		return nil, fmt.Errorf("%w: every row has weight zero", ErrSetting)
	}
	*d.view() = view
	return d, nil
}

// Rows returns the number of rows.
func (d *Data[T]) Rows() int { return d.view().Rows() }

// Inputs returns the number of inputs in a row, without its sparse part.
func (d *Data[T]) Inputs() int { return d.inputs }

// Outputs returns the number of targets in a row.
func (d *Data[T]) Outputs() int { return d.outputs }

// Weight returns the total weight of those rows from first up to end that exist.
func (d *Data[T]) Weight(first, end int) float64 {
	switch first, end = max(first, 0), min(end, d.Rows()); {
	case first >= end:
		return 0
	case end-first == d.Rows():
		return d.weight
	}
	return d.view().Weight(first, end) * d.view().WeightUnit
}

// Slice returns a view of the rows in the given spans, in that order, which shares
// d's memory. So the folds of a cross-validation need one copy of the rows. No two
// spans may overlap. Training is fastest on long ones.
func (d *Data[T]) Slice(spans ...Span) (*Data[T], error) {
	end := 0
	for _, s := range slices.SortedFunc(slices.Values(spans), func(a, b Span) int { return cmp.Compare(a.First, b.First) }) {
		switch {
		case s.First < 0 || s.First > s.End || s.End > d.Rows():
			return nil, fmt.Errorf("%w: rows %d up to %d of %d", ErrShape, s.First, s.End, d.Rows())
		case s.First < min(end, s.End):
			return nil, fmt.Errorf("%w: row %d is in two spans", ErrShape, s.First)
		}
		end = max(end, s.End)
	}
	view, rows := *d.view(), 0
	view.Spans, view.Ends = nil, nil
	for _, s := range spans {
		for stored := range d.view().Stored(s.First, s.End) {
			rows += stored.End - stored.First
			if last := len(view.Spans) - 1; last >= 0 && view.Spans[last].End == stored.First {
				view.Spans[last].End, view.Ends[last] = stored.End, rows
			} else {
				view.Spans, view.Ends = append(view.Spans, stored), append(view.Ends, rows)
			}
		}
	}
	if rows == 0 {
		return nil, errNoRows
	}
	return newData(view)
}

var errNoRows = fmt.Errorf("%w: the data has no rows", ErrShape)

// WithWeights returns a view of the same rows with other weights: one for each
// row, or nil for all ones.
func (d *Data[T]) WithWeights(weights []float64) (*Data[T], error) {
	if d.Rows() == 0 {
		return nil, errNoRows
	}
	if err := CheckRowWeights(weights, d.Rows()); err != nil {
		return nil, err
	}
	view := *d.view()
	view.Weights, view.WeightUnit = nil, 1
	if weights != nil {
		view.Weights = kernel.Alloc[T](roundUp(view.Panels.Rows, kernel.PanelRows[T]()))
		setWeights(&view, func(row int) float64 { return weights[row] })
	}
	return newData(view)
}

// setWeights stores weights that are far from one relative to the largest, so
// that their sums neither overflow nor are flushed to zero.
func setWeights[T Float](view *pass.Data[T], weightOf func(row int) float64) {
	const ordinary = 1 << 10
	largest := 0.0
	for row := range view.Rows() {
		largest = max(largest, weightOf(row))
	}
	if largest > ordinary || largest > 0 && largest < 1.0/ordinary {
		view.WeightUnit = largest
	}
	row := 0
	for _, span := range view.Spans {
		for stored := span.First; stored < span.End; stored, row = stored+1, row+1 {
			view.Weights[stored] = T(weightOf(row) / view.WeightUnit)
		}
	}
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
