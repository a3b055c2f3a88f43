package version1

import (
	"math"
	"slices"

	"github.com/rprop/rprop/internal/prepare"
	"github.com/rprop/rprop/internal/shuffle"
	"github.com/rprop/rprop/kernel"
	"github.com/rprop/rprop/network"
)

const shuffleStream = 1 << 63

// strata returns the rows of each class, shuffled.
func strata[T network.Float](e *prepare.Examples[T], rows []int32, seed uint64) [][]int32 {
	rows = slices.Clone(rows)
	shuffle.Slice(rows, seed, shuffleStream)
	if e.Classes == nil {
		return [][]int32{rows}
	}
	strata := make([][]int32, e.Y.Columns())
	for _, r := range rows {
		strata[e.Classes[r]] = append(strata[e.Classes[r]], r)
	}
	return strata
}

// split deals the rows out to folds or, for one, holds out a share of each stratum.
func split(strata [][]int32, folds int, share float64, seed uint64) (s prepare.Split) {
	parts, seen := make([][]int32, folds+1), 0
	for _, stratum := range strata {
		held := max(0, min(int(float64(share*float64(seen+len(stratum)))+0.5)-len(parts[0]), len(stratum)-1))
		for i, r := range stratum {
			part := (seen + i) % folds
			if folds == 1 && i >= held {
				part = 1
			}
			parts[part] = append(parts[part], r)
		}
		seen += len(stratum)
	}
	for part, rows := range parts {
		shuffle.Slice(rows, seed, shuffleStream)
		if s.Rows = append(s.Rows, rows...); part < folds && len(rows) > 0 {
			s.Ends = append(s.Ends, len(s.Rows))
		}
	}
	return s
}

type summary struct{ mean, deviation, halfRange float64 }

func summarise[T network.Float](e *prepare.Examples[T], m *network.Matrix[T], rows []int32) []summary {
	type sums struct{ sum, squares, low, high float64 }
	origins, columns, total := m.Row(int(rows[0])), make([]sums, m.Columns()), 0.0
	for _, r := range rows {
		total += e.Weight(int(r))
		for c, v := range m.Row(int(r)) {
			s, d := columns[c], float64(v)-float64(origins[c])
			weighted := float64(e.Weight(int(r)) * d)
			columns[c] = sums{s.sum + weighted, s.squares + float64(weighted*d), min(s.low, d), max(s.high, d)}
		}
	}
	summaries := make([]summary, len(columns))
	for c, s := range columns {
		shift := s.sum / total
		summaries[c] = summary{float64(origins[c]) + shift, math.Sqrt(s.squares/total - float64(shift*shift)), (s.high - s.low) / 2}
		if d := summaries[c].deviation; d == 0 || !kernel.Finite(d) {
			summaries[c].deviation = summaries[c].halfRange
		}
	}
	return summaries
}

func addColumn(s *network.Scaling, offset, scale float64) {
	if !kernel.Finite(scale) || !kernel.Finite(1/scale) {
		scale = 1
	}
	s.Offset, s.Scale = append(s.Offset, offset), append(s.Scale, scale)
}

func targetScaling[T network.Float](e *prepare.Examples[T], rows []int32) (s network.Scaling) {
	for _, c := range summarise(e, &e.Y, rows) {
		addColumn(&s, c.mean, c.deviation)
	}
	return s
}

// inputScaling allows for quartiles only in a cross-validated search.
func inputScaling[T network.Float](e *prepare.Examples[T], rows []int32, byQuartiles bool) (s network.Scaling) {
	for column, c := range summarise(e, &e.X, rows) {
		scale := max(c.deviation, math.Sqrt(c.deviation)*math.Sqrt(c.halfRange/2))
		if byQuartiles {
			if spread := quartileSpread(&e.X, column, rows); spread > 0 {
				scale = c.deviation * math.Sqrt(min(max(spread/c.deviation, 1.0/16), 1))
			}
		}
		addColumn(&s, c.mean, scale)
	}
	return s
}

// quartileSpread is zero for a column of two values.
func quartileSpread[T network.Float](x *network.Matrix[T], column int, rows []int32) float64 {
	sample := make([]float64, min(len(rows), 512))
	for i := range sample {
		sample[i] = float64(x.Row(int(rows[int64(i)*int64(len(rows))/int64(len(sample))]))[column])
	}
	slices.Sort(sample)
	if len(slices.Compact(slices.Clone(sample))) < 3 {
		return 0
	}
	return (sample[len(sample)*3/4] - sample[len(sample)/4]) / 1.349
}
