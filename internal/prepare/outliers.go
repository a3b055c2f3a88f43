package prepare

import (
	"math"
	"math/bits"
	"slices"

	"github.com/rprop/rprop/internal/feature"
	"github.com/rprop/rprop/network"
	"github.com/rprop/rprop/parallel"
)

const (
	// A value is wild if it is further from all the others than isolation times
	// their range, as −9999 is among ages. A long tail has no such jump.
	isolation = 10
	// More far values than mostWild are a second cluster, whose differences may matter.
	mostWild = 4
)

// occupancy has a bit for each sixteenth of a column's range that holds a value.
type occupancy uint16

// mayBeWild is true for any sample of a column with wild values: the others then
// fill under an eleventh of its range, which touches at most three sixteenths.
func (o occupancy) mayBeWild() bool { return bits.OnesCount16(uint16(o)) <= 3+mostWild }

// extremes has a column's few lowest and highest distinct values, in rising order.
type extremes []float64

func (e extremes) with(v float64) extremes {
	const each = mostWild + 1
	if len(e) == 2*each && v >= e[each-1] && v <= e[each] {
		return e
	}
	place, known := slices.BinarySearch(e, v)
	if known {
		return e
	}
	if e = slices.Insert(e, place, v); len(e) > 2*each {
		e = slices.Delete(e, each, each+1)
	}
	return e
}

// fences returns the range of the column without its wild values, and for each of
// those a limit that it lies just outside of, the innermost first. It grows that
// range from the middle outwards, until the next value is isolated.
func (e extremes) fences() (tame extent, limits []extent) {
	first, last := len(e)/2, len(e)/2
	for left := len(e) - 1; left > 0; left-- {
		below, above := math.Inf(1), math.Inf(1)
		if first > 0 {
			below = e[first] - e[first-1]
		}
		if last < len(e)-1 {
			above = e[last+1] - e[last]
		}
		if 2*left < len(e) && min(below, above) > isolation*(e[last]-e[first]) {
			break
		}
		if first > 0 && below <= above {
			first--
		} else {
			last++
		}
	}
	for i := first; i > 0; i-- {
		limits = append(limits, extent{e[i-1]/2 + e[i]/2, unlimited.high})
	}
	for i := last; i < len(e)-1; i++ {
		limits = append(limits, extent{unlimited.low, e[i]/2 + e[i+1]/2})
	}
	return extent{e[first], e[last]}, limits
}

// WithoutWildTargets returns the rows but for a few whose target is wild. Squared
// errors would be ruled by those, and nothing could be learnt from the rest.
func (e *Examples[T]) WithoutWildTargets(rows []int32, pool *parallel.Pool) ([]int32, error) {
	const mostRows, rowsPerWild = 3, 20
	surveys, _ := surveyColumns(&e.Y, rows, false, pool) // the targets are finite
	columns := make([]int, len(surveys))
	for c := range columns {
		columns[c] = c
	}
	if findWild(&e.Y, rows, sampleOf(rows, len(columns)), columns, surveys); !slices.ContainsFunc(surveys, survey.hasWild) {
		return rows, nil
	}
	buffer := make([]T, len(columns))
	tame, err := filter(e.Arena, rows, func(r int32) bool {
		row := e.Y.RowInto(buffer, int(r))
		return !slices.ContainsFunc(columns, func(c int) bool { return !surveys[c].holds(float64(row[c])) })
	})
	if len(rows)-len(tame) > min(mostRows, len(rows)/rowsPerWild) { // more may be part of the pattern
		return rows, err
	}
	return tame, err
}

// Clamped returns the features with their values held within reach of the training
// rows, so that a typo cannot throw a prediction far off. The less of a model's
// share is curved, the further its trends are trusted, and a linear one's for good.
func Clamped(spec feature.Spec, scaling network.Scaling, curved float64) []feature.Feature {
	const deviations, margin = 12, 0.25 // of the range
	features := slices.Clone(spec.Features)
	if curved == 0 {
		return features
	}
	for c := 0; spec.Features == nil && c < len(spec.Columns); c++ {
		features = append(features, feature.New(c, feature.Value))
	}
	for i := range features {
		if f := &features[i]; f.Kind == feature.Value {
			seen := extent{spec.Columns[f.Column].Min, spec.Columns[f.Column].Max}
			reach, past := float64(deviations/curved*scaling.Scale[i]), float64(2*margin*seen.halfWidth())
			f.Min = max(min(scaling.Offset[i]-reach, seen.low-past), unlimited.low)
			f.Max = min(max(scaling.Offset[i]+reach, seen.high+past), unlimited.high)
		}
	}
	return features
}
