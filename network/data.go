package network

import (
	"math"
	"slices"

	"github.com/rprop/rprop/kernel"
)

// MaxRows is the most rows that one [Data] holds.
const MaxRows = math.MaxInt32

// Data is a checked copy of training rows, in the kernels' layout. It never
// changes, so any number of trainers can share it.
//
// The rows are shuffled, in a way that depends only on how many there are, so
// that any range of them is a fair batch.
type Data[T Float] struct {
	// Each panel has the inputs, a one, the targets and the row's weight.
	// Rows past the end are all zero.
	panels          []T
	rows            int
	inputs, outputs int
	weighted        bool
	weight          float64
}

// Rows returns the number of rows.
func (d *Data[T]) Rows() int { return d.rows }

// Inputs returns the number of inputs in a row.
func (d *Data[T]) Inputs() int { return d.inputs }

// Outputs returns the number of targets in a row.
func (d *Data[T]) Outputs() int { return d.outputs }

// Weight returns the total weight of the shuffled rows from first up to end.
func (d *Data[T]) Weight(first, end int) float64 {
	if !d.weighted {
		return float64(end - first)
	}
	if end-first == d.rows && d.weight > 0 {
		return d.weight
	}
	sum, rows := 0.0, kernel.PanelRows[T]()
	for r := first; r < end; r++ {
		sum += float64(d.panels[(r/rows+1)*d.panelLength()-rows+r%rows])
	}
	return sum
}

func (d *Data[T]) features() int    { return d.inputs + d.outputs + 2 }
func (d *Data[T]) panelLength() int { return d.features() * kernel.PanelRows[T]() }

// targetOutside returns a target that is not between low and high, and its column.
func (d *Data[T]) targetOutside(low, high T) (target T, column int, found bool) {
	rows := kernel.PanelRows[T]()
	for panel := range slices.Chunk(d.panels, d.panelLength()) {
		for i, t := range panel[(d.inputs+1)*rows:][:d.outputs*rows] {
			if t < low || t > high {
				return t, i / rows, true
			}
		}
	}
	return 0, 0, false
}
