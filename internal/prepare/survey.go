package prepare

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/rprop/rprop/internal/shuffle"
	"github.com/rprop/rprop/kernel"
	"github.com/rprop/rprop/network"
	"github.com/rprop/rprop/parallel"
)

// extent is the range from low to high.
type extent struct{ low, high float64 }

var unlimited = extent{-math.MaxFloat64, math.MaxFloat64}

func (e extent) holds(v float64) bool { return v >= e.low && v <= e.high }

// halfWidth cannot overflow, as the width could.
func (e extent) halfWidth() float64 { return e.high/2 - e.low/2 }

// fraction returns how far from low to high v lies.
func (e extent) fraction(v float64) float64 { return (v/2 - e.low/2) / e.halfWidth() }

// survey is what all the rows show of one column.
type survey struct {
	extent          // of the values that are neither gaps nor wild; empty if low is above high
	limits []extent // one that each wild value lies outside of
	gaps   bool     // some value is NaN
}

func (s survey) varies() bool { return s.low < s.high }

func (s survey) hasWild() bool { return s.limits != nil }

// rangeJob finds the range of every column, in parts of the rows.
type rangeJob[T network.Float] struct {
	kernels     *kernel.Set[T]
	x           *network.Matrix[T]
	rows        []int32
	gapsAllowed bool
	parts       []partRange[T]
}

type partRange[T network.Float] struct {
	low, high []T
	gaps      []bool
	err       error
}

func (j *rangeJob[T]) Do(_, part int) {
	p, columns := &j.parts[part], j.x.Columns()
	p.low, p.high, p.gaps = kernel.Alloc[T](columns), kernel.Alloc[T](columns), make([]bool, columns)
	for c := range columns {
		p.low[c], p.high[c] = kernel.Largest[T](), -kernel.Largest[T]()
	}
	rows, buffer := j.rows[len(j.rows)/len(j.parts)*part:], make([]T, columns)
	if part < len(j.parts)-1 {
		rows = rows[:len(j.rows)/len(j.parts)]
	}
	for _, r := range rows {
		row := j.x.RowInto(buffer, int(r))
		if j.kernels.Widen(p.low, p.high, row) {
			continue
		}
		for c, v := range row {
			switch {
			case kernel.Finite(v):
			case j.gapsAllowed && math.IsNaN(float64(v)):
				p.gaps[c] = true
			default:
				p.err = fmt.Errorf("%w: input row %d, column %d is %v", network.ErrNotFinite, r, c, v)
				return
			}
		}
	}
}

func surveyColumns[T network.Float](x *network.Matrix[T], rows []int32, gapsAllowed bool, pool *parallel.Pool) ([]survey, error) {
	kernels, err := kernel.New[T](kernel.Auto)
	if err != nil {
		return nil, err
	}
	job := &rangeJob[T]{kernels: kernels, x: x, rows: rows, gapsAllowed: gapsAllowed, parts: make([]partRange[T], min(pool.Workers(), len(rows)))}
	pool.Run(len(job.parts), job)
	surveys := make([]survey, x.Columns())
	for i, p := range job.parts {
		err = cmp.Or(err, p.err)
		for c := range p.low {
			s := &surveys[c]
			if i == 0 {
				*s = survey{extent: extent{math.Inf(1), math.Inf(-1)}}
			}
			// Adding zero turns −0 into +0, whichever a part met first.
			s.low, s.high, s.gaps = min(s.low, float64(p.low[c])+0), max(s.high, float64(p.high[c])+0), s.gaps || p.gaps[c]
		}
	}
	return surveys, err
}

// sampleOf returns rows from all over the set, enough to scale a column and to
// find its quantiles. A wide table gives fewer.
func sampleOf(rows []int32, columns int) []int32 {
	const fewest, most, mostValues = 1024, 8192, 1 << 20
	size := min(max(mostValues/max(columns, 1), fewest), most)
	if len(rows) <= size {
		return rows
	}
	// One row from each stretch, at a varying place, cannot keep step with a cycle in the file.
	sample := make([]int32, size)
	shuffle.Fill(sample, 0, 0)
	for i, place := range sample {
		sample[i] = rows[(int64(i)*int64(size)+int64(place))*int64(len(rows))/int64(size*size)]
	}
	return sample
}

// findWild finds the wild values of some columns. A sample shows which
// few columns need all their rows read again.
func findWild[T network.Float](x *network.Matrix[T], rows, sample []int32, columns []int, surveys []survey) {
	buffer, filled, zeros := make([]T, x.Columns()), make([]occupancy, x.Columns()), make([]int, x.Columns())
	suspects := slices.DeleteFunc(slices.Clone(columns), func(c int) bool { return !surveys[c].varies() })
	// isTame notes a row's value, and reports whether the column is now too evenly filled to have wild ones.
	isTame := func(c int, v T) bool {
		if !math.IsNaN(float64(v)) {
			filled[c] |= 1 << min(int(16*surveys[c].fraction(float64(v)))&31, 15)
		}
		return !filled[c].mayBeWild()
	}
	for _, r := range sample {
		if len(suspects) == 0 {
			return
		}
		row := x.RowInto(buffer, int(r))
		suspects = slices.DeleteFunc(suspects, func(c int) bool {
			if row[c] == 0 {
				zeros[c]++
			}
			return isTame(c, row[c])
		})
	}
	// A column of little but zeros has no bulk to squeeze, and its few other values are its point.
	suspects = slices.DeleteFunc(suspects, func(c int) bool { return zeros[c] > len(sample)-len(sample)/50 })
	ends, last := make([]extremes, x.Columns()), make([]T, x.Columns())
	for _, r := range rows {
		if len(suspects) == 0 {
			return
		}
		row := x.RowInto(buffer, int(r))
		suspects = slices.DeleteFunc(suspects, func(c int) bool {
			v := row[c]
			if v == last[c] && ends[c] != nil || !kernel.Finite(v) {
				return false
			}
			ends[c], last[c] = ends[c].with(float64(v)), v
			return isTame(c, v)
		})
	}
	for _, c := range suspects {
		s := &surveys[c]
		s.extent, s.limits = ends[c].fences()
	}
}
