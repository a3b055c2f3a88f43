package measure

import (
	"context"
	"slices"

	"github.com/rprop/rprop/internal/shuffle"
	"github.com/rprop/rprop/network"
)

// ChunkRows returns how many rows to predict at a time, so that the predictions of any
// number of rows take a few megabytes.
func ChunkRows(outputs int) int { return max(1<<20/outputs, 64) }

// Predictor sets dst to a model's outputs for the rows of x.
type Predictor[T Float] func(dst []T, x network.Matrix[T]) error

// Permutation measures how much a loss rises when columns are shuffled among the rows.
// Columns count through X's dense part, and on through its sparse part.
type Permutation[T Float] struct {
	X, Y    network.Matrix[T]
	Outputs int
	Loss    Loss[T]
	// Predict is that of the model that has these Parts, and With gives it others.
	Predict Predictor[T]
	Parts   Parts
	With    func(Parts) (Predictor[T], error)

	// Each row takes the shuffled columns from its donor, and gives its own to its recipient.
	donors, recipients []int
	predicted          []T
	holders            map[int][]int // the rows that store each sparse column
}

// view is the rows of X from first on, as some predictor takes them.
type view[T Float] struct {
	x       network.Matrix[T]
	first   int
	predict Predictor[T]
	place   func(column int) int
	rows    []int     // all its numbers in X
	losses  []float64 // of its rows as they are
}

// A model of more than wideColumns is narrowed to about narrowColumns at a time, or the
// work would grow with the square of their number.
const wideColumns, narrowColumns = 128, 32

// Importance returns the rise for each group of columns, as a mean over so many shuffles.
func (p *Permutation[T]) Importance(ctx context.Context, groups int, group func(int) []int, repeats int, seed uint64) ([]float64, error) {
	rows := p.X.Len()
	p.predicted = make([]T, min(rows, ChunkRows(p.Outputs))*p.Outputs)
	p.donors, p.recipients = make([]int, rows), make([]int, rows)
	p.findHolders()
	whole := &view[T]{x: p.X, predict: p.Predict, place: func(column int) int { return column }, rows: sequence(rows)}
	total, err := p.measure(ctx, whole)
	if err != nil {
		return nil, err
	}
	addChanges := func(changes []float64) error { return p.addChanges(ctx, changes, group, whole) }
	if p.X.Columns() > wideColumns && p.Parts.Encoding.SparseWidth == 0 {
		n := newNarrower[T](p.Parts, p.X.Columns())
		addChanges = func(changes []float64) error {
			for chunk := range slices.Chunk(whole.rows, n.mostRows()) {
				if err := p.addNarrowChanges(ctx, changes, group, n, chunk); err != nil {
					return err
				}
			}
			return nil
		}
	}

	rises, changes := make([]float64, groups), make([]float64, groups)
	for repeat := range repeats {
		shuffle.Fill(p.donors, seed, uint64(repeat))
		for r, donor := range p.donors {
			p.recipients[donor] = r
		}
		clear(changes)
		if err := addChanges(changes); err != nil {
			return nil, err
		}
		for g, change := range changes {
			rises[g] += (p.Loss.Finish((total+change)/float64(rows)) - p.Loss.Finish(total/float64(rows))) / float64(repeats)
		}
	}
	return rises, nil
}

// measure sets the losses of v, and returns their sum.
func (p *Permutation[T]) measure(ctx context.Context, v *view[T]) (total float64, err error) {
	v.losses = make([]float64, len(v.rows))
	err = p.eachLoss(ctx, v, v.rows, nil, func(r int, loss float64) { v.losses[r-v.first], total = loss, total+loss })
	return total, err
}

// addChanges adds what shuffling each group does to the summed loss of v.
func (p *Permutation[T]) addChanges(ctx context.Context, changes []float64, group func(int) []int, v *view[T]) error {
	for g := range changes {
		columns, changed := slices.Sorted(slices.Values(group(g))), v.rows
		if len(columns) == 0 || columns[0] >= p.X.Columns() {
			changed = p.changedRows(columns)
		}
		if err := p.eachLoss(ctx, v, changed, columns, func(r int, loss float64) { changes[g] += loss - v.losses[r-v.first] }); err != nil {
			return err
		}
	}
	return nil
}

// addNarrowChanges is addChanges for some adjacent rows, with a narrow model for every few groups.
func (p *Permutation[T]) addNarrowChanges(ctx context.Context, changes []float64, group func(int) []int, n *narrower[T], rows []int) error {
	if err := n.setRows(p.X.Slice(rows[0], rows[0]+len(rows))); err != nil {
		return err
	}
	for first, end := 0, 0; first < len(changes); first = end {
		var columns []int
		for ; end < len(changes) && len(columns) < narrowColumns; end++ {
			columns = append(columns, group(end)...)
		}
		slices.Sort(columns)
		columns = slices.Compact(columns)
		parts, x, err := n.narrow(columns)
		if err != nil {
			return err
		}
		v := &view[T]{x: x, first: rows[0], rows: rows, place: func(column int) int { return narrowPlace(columns, column) }}
		if v.predict, err = p.With(parts); err != nil {
			return err
		}
		if _, err := p.measure(ctx, v); err != nil {
			return err
		}
		if err := p.addChanges(ctx, changes[first:end], func(g int) []int { return group(first + g) }, v); err != nil {
			return err
		}
	}
	return nil
}

func (p *Permutation[T]) findHolders() {
	p.holders = map[int][]int{}
	for r := range p.X.Len() {
		indexes, _ := p.X.SparseRow(r)
		for _, index := range indexes {
			column := p.X.Columns() + int(index)
			p.holders[column] = append(p.holders[column], r)
		}
	}
}

// changedRows returns those that lose or gain a value of some sparse columns. Only they
// are predicted again, so all columns together cost twice the stored values, in rows.
func (p *Permutation[T]) changedRows(columns []int) (rows []int) {
	for _, column := range columns {
		for _, r := range p.holders[column] {
			rows = append(rows, r, p.recipients[r])
		}
	}
	slices.Sort(rows)
	return slices.Compact(rows)
}

// eachLoss reports the loss of each of the rows, with the columns taken from its donor.
func (p *Permutation[T]) eachLoss(ctx context.Context, v *view[T], rows, columns []int, report func(row int, loss float64)) error {
	targets := make([]T, p.Y.Columns())
	for chunk := range slices.Chunk(rows, ChunkRows(p.Outputs)) {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := v.predict(p.predicted[:len(chunk)*p.Outputs], p.mixed(v, chunk, columns)); err != nil {
			return err
		}
		for i, r := range chunk {
			report(r, p.Loss.Row(p.predicted[i*p.Outputs:][:p.Outputs], p.Y.RowInto(targets, r)))
		}
	}
	return nil
}

// mixed views some rows with the columns, which rise, taken from their donors.
func (p *Permutation[T]) mixed(v *view[T], rows, columns []int) network.Matrix[T] {
	width := p.X.Columns()
	denseColumns, _ := slices.BinarySearch(columns, width)
	var dense network.Matrix[T]
	if width > 0 {
		places := make([]int, denseColumns)
		for k := range places {
			places[k] = v.place(columns[k])
		}
		dense = network.Computed(len(rows), v.x.Columns(), func(dst []T, i int) {
			copy(dst, v.x.RowInto(dst, rows[i]-v.first))
			donor := p.X.Row(p.donors[rows[i]])
			for k, place := range places {
				dst[place] = donor[columns[k]]
			}
		})
	}
	if p.X.SparseWidth() == 0 {
		return dense
	}
	starts, indexes, values := []int{0}, []int32(nil), []T(nil)
	take := func(r int, shuffled bool) {
		rowIndexes, rowValues := p.X.SparseRow(r)
		for k, index := range rowIndexes {
			if _, found := slices.BinarySearch(columns, width+int(index)); found == shuffled {
				indexes, values = append(indexes, index), append(values, rowValues[k])
			}
		}
	}
	for _, r := range rows {
		take(r, false)
		take(p.donors[r], true)
		starts = append(starts, len(indexes))
	}
	return network.Sparse(dense, starts, indexes, values, p.X.SparseWidth())
}
