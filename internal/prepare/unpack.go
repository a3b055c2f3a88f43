package prepare

import (
	"cmp"

	"github.com/rprop/rprop/internal/pass"
	"github.com/rprop/rprop/internal/scratch"
	"github.com/rprop/rprop/kernel"
	"github.com/rprop/rprop/network"
)

// Unpack views some packed rows as they are stored. It copies their sparse values into the
// arena, and their targets and weights, which Fit reads out of order.
func Unpack[T network.Float](arena *scratch.Arena, data *network.Data[T]) (e Examples[T], err error) {
	view, rows := pass.Open(data), data.Rows()
	stored, panelRows := view.Panels, kernel.PanelRows[T]()
	features := func(first int) func(dst []T, row int) {
		return func(dst []T, row int) {
			r := view.StoredRow(row)
			values := stored.Values[r/panelRows*stored.PanelLength()+first*panelRows+r%panelRows:]
			for i := range dst {
				dst[i] = values[i*panelRows]
			}
			scratch.Read(stored.Block, values[:1])
		}
	}
	e.X = network.Computed(rows, stored.Inputs, features(0))
	if targets := features(stored.Inputs + 1); stored.Labelled {
		e.Classes, err = scratch.Make[int](arena, rows)
		label := make([]T, 1)
		for row := range e.Classes {
			targets(label, row)
			e.Classes[row] = int(label[0])
		}
		e.Y = network.OneHot[T](e.Classes, stored.Targets)
	} else {
		var values []T
		values, err = scratch.Make[T](arena, rows*stored.Targets)
		for row := range len(values) / stored.Targets {
			targets(values[row*stored.Targets:][:stored.Targets], row)
		}
		e.Y = network.Flat(values, stored.Targets)
	}
	if view.Weights != nil && err == nil {
		e.Weights, err = scratch.Make[float64](arena, rows)
		for row := range e.Weights {
			e.Weights[row] = float64(view.Weights[view.StoredRow(row)]) * view.WeightUnit
		}
	}
	if stored.SparseWidth > 0 && err == nil {
		e.X, err = withSparse(arena, e.X, view)
	}
	return e, err
}

func withSparse[T network.Float](arena *scratch.Arena, dense network.Matrix[T], view *pass.Data[T]) (network.Matrix[T], error) {
	s := &view.Panels.Sparse
	starts, startsErr := scratch.Make[int](arena, view.Rows()+1)
	indexes, indexesErr := scratch.Make[int32](arena, len(s.Indexes))
	values, valuesErr := scratch.Make[T](arena, len(s.Values))
	if err := cmp.Or(startsErr, indexesErr, valuesErr); err != nil {
		return dense, err
	}
	for row := range view.Rows() {
		r := view.StoredRow(row)
		copy(indexes[starts[row]:], s.Indexes[s.Starts[r]:s.Starts[r+1]])
		starts[row+1] = starts[row] + copy(values[starts[row]:], s.Values[s.Starts[r]:s.Starts[r+1]])
	}
	return network.Sparse(dense, starts, indexes, values, view.Panels.SparseWidth), nil
}
