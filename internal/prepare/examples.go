// Package prepare learns from the rows, before any training, how to present them to
// a network and which to hold out: features, scaling, knots and splits.
package prepare

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/rprop/rprop/internal/feature"
	"github.com/rprop/rprop/internal/scratch"
	"github.com/rprop/rprop/internal/task"
	"github.com/rprop/rprop/kernel"
	"github.com/rprop/rprop/network"
)

// Examples is a caller's rows with their targets, which it does not copy.
type Examples[T network.Float] struct {
	X, Y    network.Matrix[T]
	Classes []int     // if Y is one-hot, the column of each row's one
	Weights []float64 // nil for all ones
	// Arena holds all that is worked out for each row. Lists of rows are of int32, to keep that small.
	Arena *scratch.Arena
}

// Check returns an error unless e has some rows, all with so many inputs and
// targets that suit the task. It leaves the inputs' values to whoever reads them.
func (e *Examples[T]) Check(t task.Task, inputs, targets int) error {
	switch rows := e.X.Len(); {
	case rows == 0:
		return fmt.Errorf("%w: the data has no rows", network.ErrShape)
	case rows > network.MaxRows:
		return fmt.Errorf("%w: the data has over %d rows", network.ErrShape, network.MaxRows)
	case e.Y.Len() != rows:
		return fmt.Errorf("%w: %d rows of inputs, but %d of targets", network.ErrShape, rows, e.Y.Len())
	}
	err := cmp.Or(e.X.Check("input", inputs), e.Y.Check("target", targets), network.CheckRowWeights(e.Weights, e.X.Len()))
	if err == nil && e.Classes == nil {
		err = task.CheckTargets(t, e.Y)
	}
	return err
}

// Weight returns the weight of a row.
func (e *Examples[T]) Weight(row int) float64 {
	if e.Weights == nil {
		return 1
	}
	return e.Weights[row]
}

// Used returns the rows whose weight is above zero.
func (e *Examples[T]) Used() ([]int32, error) {
	rows, err := upTo(e.Arena, e.X.Len())
	if e.Weights != nil {
		rows = slices.DeleteFunc(rows, func(r int32) bool { return e.Weights[r] == 0 })
	}
	return rows, err
}

// WeighClasses multiplies each row's weight by its label's, and then, if asked
// to, gives all classes the same total.
func (e *Examples[T]) WeighClasses(labels []int, byLabel map[int]float64, balance bool) error {
	if len(byLabel) == 0 && !balance {
		return nil
	}
	factors := slices.Repeat([]float64{1}, len(labels))
	for _, label := range slices.Sorted(maps.Keys(byLabel)) {
		class, known := slices.BinarySearch(labels, label)
		if !known {
			return fmt.Errorf("%w: there is a weight for class %d, but no such class", network.ErrSetting, label)
		}
		if factors[class] = byLabel[label]; factors[class] < 0 || !kernel.Finite(factors[class]) {
			return fmt.Errorf("%w: class %d has weight %v", network.ErrSetting, label, factors[class])
		}
	}
	weights, err := scratch.Make[float64](e.Arena, len(e.Classes))
	if err != nil {
		return err
	}
	totals, all := make([]float64, len(labels)), 0.0
	for r, class := range e.Classes {
		weights[r] = e.Weight(r) * factors[class]
		totals[class], all = totals[class]+weights[r], all+weights[r]
	}
	for r, class := range e.Classes {
		if balance && weights[r] > 0 {
			weights[r] = weights[r] / totals[class] * all / float64(len(labels))
		}
	}
	e.Weights = weights
	return network.CheckRowWeights(weights, len(weights)) // a product may be too large
}

// Normalise divides the weights by their mean over the used rows, and returns that.
func (e *Examples[T]) Normalise(used []int32) (mean float64, err error) {
	if e.Weights == nil {
		return 1, nil
	}
	for _, r := range used {
		mean += e.Weights[r]
	}
	mean /= float64(len(used))
	weights, err := scratch.Make[float64](e.Arena, len(e.Weights))
	for r := range weights {
		weights[r] = e.Weights[r] / mean
	}
	e.Weights = weights
	return mean, err
}

// Rarest returns the rows of the smallest class that has at least two, or zero.
func (e *Examples[T]) Rarest(used []int32) (rows int) {
	if e.Classes == nil {
		return 0
	}
	counts := make([]int, e.Y.Columns())
	for _, r := range used {
		counts[e.Classes[r]]++
	}
	for _, count := range counts {
		if count > 1 && (rows == 0 || count < rows) {
			rows = count
		}
	}
	return rows
}

// Encoded returns the inputs as a network takes them. Sparse ones are copied into the arena.
func (e *Examples[T]) Encoded(spec feature.Spec, arena *scratch.Arena) (x network.Matrix[T], err error) {
	encoder, err := feature.NewEncoder[T](spec)
	if err != nil {
		return x, err
	}
	return encoder.EncodeInto(arena, e.X)
}

// Subset returns some of the rows. It copies only what is sparse or computed.
func (e *Examples[T]) Subset(rows []int32) (x, y network.Matrix[T]) {
	dense := func(m *network.Matrix[T]) network.Matrix[T] {
		views := make([][]T, len(rows))
		for i, r := range rows {
			views[i] = m.Row(int(r))
		}
		return network.Rows(views)
	}
	if x = dense(&e.X); e.X.SparseWidth() > 0 {
		starts, allIndexes, allValues := []int{0}, []int32(nil), []T(nil)
		for _, r := range rows {
			indexes, values := e.X.SparseRow(int(r))
			allIndexes, allValues = append(allIndexes, indexes...), append(allValues, values...)
			starts = append(starts, len(allValues))
		}
		x = network.Sparse(x, starts, allIndexes, allValues, e.X.SparseWidth())
	}
	if e.Classes != nil {
		return x, network.OneHot[T](Pick(e.Classes, rows), e.Y.Columns())
	}
	return x, dense(&e.Y)
}

// Weights returns the number of them in a network, without making it.
func Weights(spec network.Spec) (weights int64) {
	for i, l := range spec.Layers {
		weights += int64(spec.LayerInputs(i)+1) * int64(l.Units)
	}
	return weights
}

// Pick returns the values at some indexes, or nil if there are none to pick from.
func Pick[E any, I int | int32](values []E, indexes []I) []E {
	if values == nil {
		return nil
	}
	picked := make([]E, len(indexes))
	for i, index := range indexes {
		picked[i] = values[index]
	}
	return picked
}
