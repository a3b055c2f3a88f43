package prepare

import (
	"math"
	"slices"

	"github.com/rprop/rprop/kernel"
	"github.com/rprop/rprop/network"
)

// moments are the sums of a column's values. Each is measured from the middle of
// the column's range, in half-widths, so that a mean of 1e9 costs no digits and a
// square cannot overflow.
type moments struct {
	extent
	perUnit, count, sum, squares float64
}

func newMoments(of extent) moments {
	m := moments{extent: of}
	if perUnit := 1 / of.halfWidth(); of.low < of.high && kernel.Finite(perUnit) {
		m.perUnit = perUnit
	}
	return m
}

func (m *moments) middle() float64 { return m.low + m.halfWidth() }

func (m *moments) add(v, weight float64) {
	d := float64((v - m.middle()) * m.perUnit)
	weighted := float64(weight * d)
	m.count, m.sum, m.squares = m.count+weight, m.sum+weighted, m.squares+float64(weighted*d)
}

func (m *moments) mean() float64 {
	if m.count == 0 {
		return m.middle()
	}
	return m.middle() + float64(m.sum/m.count*m.halfWidth())
}

// spread is the standard deviation, in half-widths. The extremes, which a sample
// may have missed, give it a floor.
func (m *moments) spread() float64 {
	count := max(m.count, 1)
	shift := m.sum / count
	return math.Sqrt(max(m.squares/count-float64(shift*shift), 1/count))
}

// deviation is the scale of a target, and one if it never varies.
func (m *moments) deviation() float64 { return usable(m.spread() * m.halfWidth()) }

// inputScale is the standard deviation, or more for a column whose extremes lie
// far outside it. A rare flag or a corner pixel would otherwise be blown up until
// it drowned the rest.
func (m *moments) inputScale() float64 {
	return usable(max(m.spread(), math.Sqrt(m.spread()/2)) * m.halfWidth())
}

func usable(scale float64) float64 {
	if !kernel.Finite(1 / scale) {
		return 1
	}
	return scale
}

// Targets describes the columns of a regression's targets.
type Targets struct {
	// Scaling gives each a mean of zero and a deviation of one, or counts a mean of one.
	network.Scaling
	NonNegative []bool
}

// DescribeTargets reads the given rows.
func (e *Examples[T]) DescribeTargets(rows []int32, loss network.Loss) (t Targets) {
	buffer, ranges := make([]T, e.Y.Columns()), make([]extent, e.Y.Columns())
	for i, r := range rows {
		for c, v := range e.Y.RowInto(buffer, int(r)) {
			if v := float64(v); i == 0 {
				ranges[c] = extent{v, v}
			} else if !ranges[c].holds(v) {
				ranges[c] = extent{min(ranges[c].low, v), max(ranges[c].high, v)}
			}
		}
	}
	columns := make([]moments, len(ranges))
	for c := range columns {
		columns[c] = newMoments(ranges[c])
	}
	for _, r := range rows {
		for c, v := range e.Y.RowInto(buffer, int(r)) {
			columns[c].add(float64(v), e.Weight(int(r)))
		}
	}
	for c, m := range columns {
		offset, scale := m.mean(), m.deviation()
		switch loss {
		case network.Poisson:
			offset, scale = 0, usable(math.Abs(offset))
		case network.Huber, network.Quantile: // which are chosen for targets with outliers
			if median, spread := e.bulkOfTarget(rows, c); spread > 0 && 2*spread < scale {
				offset, scale = median, usable(2*spread)
			}
		}
		t.Offset, t.Scale = append(t.Offset, offset), append(t.Scale, scale)
		t.NonNegative = append(t.NonNegative, m.low >= 0)
	}
	return t
}

// bulkOfTarget returns a target's median, and the deviation that its quartiles suggest.
func (e *Examples[T]) bulkOfTarget(rows []int32, column int) (median, spread float64) {
	const normalQuartiles = 1.349
	var sample []float64
	for _, r := range sampleOf(rows, 1) {
		sample = append(sample, float64(e.Y.Row(int(r))[column]))
	}
	slices.Sort(sample)
	return sample[len(sample)/2], (sample[len(sample)*3/4] - sample[len(sample)/4]) / normalQuartiles
}
