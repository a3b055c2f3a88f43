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
	x           *network.Matrix[T]
	rows        []int32
	gapsAllowed bool
	parts       []partRange[T]
}

type partRange[T network.Float] struct {
	bounds [][2]T
	gaps   []bool
	err    error
}

func (j *rangeJob[T]) Do(_, part int) {
	p, buffer := &j.parts[part], make([]T, j.x.Columns())
	p.bounds, p.gaps = make([][2]T, len(buffer)), make([]bool, len(buffer))
	for c := range p.bounds {
		p.bounds[c] = [2]T{kernel.Largest[T](), -kernel.Largest[T]()}
	}
	rows, bounds := j.rows[len(j.rows)/len(j.parts)*part:], p.bounds
	if part < len(j.parts)-1 {
		rows = rows[:len(j.rows)/len(j.parts)]
	}
	for _, r := range rows {
		for c, v := range j.x.RowInto(buffer, int(r))[:len(bounds)] {
			b := &bounds[c]
			switch {
			case v >= b[0] && v <= b[1]:
			case kernel.Finite(v):
				b[0], b[1] = min(b[0], v), max(b[1], v)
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
	job := &rangeJob[T]{x: x, rows: rows, gapsAllowed: gapsAllowed, parts: make([]partRange[T], min(pool.Workers(), len(rows)))}
	pool.Run(len(job.parts), job)
	surveys := make([]survey, x.Columns())
	var err error
	for i, p := range job.parts {
		err = cmp.Or(err, p.err)
		for c, b := range p.bounds {
			s := &surveys[c]
			if i == 0 {
				*s = survey{extent: extent{math.Inf(1), math.Inf(-1)}}
			}
			// Adding zero turns −0 into +0, whichever a part met first.
			s.low, s.high, s.gaps = min(s.low, float64(b[0])+0), max(s.high, float64(b[1])+0), s.gaps || p.gaps[c]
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
	for _, r := range sample {
		row := x.RowInto(buffer, int(r))
		suspects = slices.DeleteFunc(suspects, func(c int) bool {
			if v := float64(row[c]); !math.IsNaN(v) {
				filled[c] |= 1 << min(int(16*surveys[c].fraction(v))&31, 15)
			}
			if row[c] == 0 {
				zeros[c]++
			}
			return !filled[c].mayBeWild()
		})
	}
	// A column of little but zeros has no bulk to squeeze, and its few other values are its point.
	if suspects = slices.DeleteFunc(suspects, func(c int) bool { return zeros[c] > len(sample)-len(sample)/50 }); len(suspects) == 0 {
		return
	}
	ends, last := make([]extremes, len(suspects)), make([]T, len(suspects))
	for _, r := range rows {
		row := x.RowInto(buffer, int(r))
		for i, c := range suspects {
			if v := row[c]; (v != last[i] || ends[i] == nil) && kernel.Finite(v) {
				ends[i], last[i] = ends[i].with(float64(v)), v
			}
		}
	}
	for i, c := range suspects {
		s := &surveys[c]
		s.extent, s.limits = ends[i].fences()
	}
}
