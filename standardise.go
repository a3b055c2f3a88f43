package rprop

import (
	"math"
	"slices"

	"github.com/rprop/rprop/network"
	"github.com/rprop/rprop/parallel"
)

// learnScaling looks only at rows that some network learns from.
func (p *problem[T]) learnScaling(stop <-chan struct{}, pool *parallel.Pool) {
	p.spec.Input, p.spec.Output = Scaling{}, Scaling{}
	rows := p.used
	if len(p.splits) == 1 {
		rows = p.splits[0].training
	}
	for column, c := range p.training.summarise(stop, pool, p.training.inputs, rows) {
		scale := c.inputScale()
		if p.opts.searches() && len(p.splits) > 1 && !parallel.Stopped(stop) {
			// In a long-tailed measurement, the tail would squeeze the bulk of the values
			// together, and the search's penalties resist the weights that part them.
			if spread := p.training.bulkSpread(column, rows); spread > 0 {
				scale = c.deviation * math.Sqrt(min(max(spread/c.deviation, 1.0/16), 1))
			}
		}
		addColumn(&p.spec.Input, c.mean, scale)
	}
	if p.spec.Task == Regression {
		for _, c := range p.training.summarise(stop, pool, p.training.targets, rows) {
			addColumn(&p.spec.Output, c.mean, c.deviation)
		}
	}
}

// bulkSpread estimates an input's standard deviation from the quartiles of a
// sample, which ignore the tails. It is zero for a column of two values.
func (e *examples[T]) bulkSpread(column int, rows []int) float64 {
	const mostSamples, normalQuartiles = 512, 1.349
	sample := make([]float64, min(len(rows), mostSamples))
	for i := range sample {
		sample[i] = float64(e.x[rows[int64(i)*int64(len(rows))/int64(len(sample))]][column])
	}
	low, high := slices.Min(sample), slices.Max(sample)
	if !slices.ContainsFunc(sample, func(v float64) bool { return low < v && v < high }) {
		return 0
	}
	slices.Sort(sample)
	return (sample[len(sample)*3/4] - sample[len(sample)/4]) / normalQuartiles
}

func addColumn(s *Scaling, offset, scale float64) {
	if !finite(offset) { // packing will name the value to blame
		offset = 0
	}
	if !finite(scale) || !finite(1/scale) {
		scale = 1
	}
	s.Offset, s.Scale = append(s.Offset, offset), append(s.Scale, scale)
}

type columnSummary struct{ mean, deviation, halfRange float64 }

// inputScale is the standard deviation, or more for a column whose extremes lie
// far outside it. A rare category or a corner pixel would otherwise be blown up
// until it drowned the rest.
func (c columnSummary) inputScale() float64 {
	return max(c.deviation, math.Sqrt(c.deviation)*math.Sqrt(c.halfRange/2))
}

// moments are the sums of one column. Its values are measured from the first, so
// that a mean of 1e9 costs no digits.
type moments struct{ origin, sum, squares, low, high float64 }

// momentsJob sums each of its parts of the rows alone, so that no sum depends
// on the number of workers.
type momentsJob[T Float] struct {
	*examples[T]
	matrix   network.Matrix[T]
	rows     []int
	stop     <-chan struct{}
	partRows int
	parts    [][]moments
}

func (j *momentsJob[T]) Do(_, part int) {
	columns := make([]moments, j.matrix.Columns())
	for c, v := range j.matrix.Row(j.rows[0]) {
		columns[c].origin = float64(v)
	}
	j.parts[part] = columns
	if parallel.Stopped(j.stop) {
		return
	}
	rows := j.rows[part*j.partRows:]
	for _, r := range rows[:min(j.partRows, len(rows))] {
		weight := j.weight(r)
		for c, v := range j.matrix.Row(r)[:len(columns)] {
			m := &columns[c]
			d := float64(v) - m.origin
			weighted := float64(weight * d)
			m.sum += weighted
			m.squares += float64(weighted * d)
			if d < m.low {
				m.low = d
			}
			if d > m.high {
				m.high = d
			}
		}
	}
}

func (e *examples[T]) summarise(stop <-chan struct{}, pool *parallel.Pool, matrix network.Matrix[T], rows []int) []columnSummary {
	const mostParts, leastPartRows = 64, 2048
	job := &momentsJob[T]{examples: e, matrix: matrix, rows: rows, stop: stop, partRows: max(leastPartRows, len(rows)/mostParts+1)}
	job.parts = make([][]moments, (len(rows)-1)/job.partRows+1)
	pool.Run(len(job.parts), job)

	weight := e.totalWeight(rows)
	summaries := make([]columnSummary, matrix.Columns())
	for c, all := range job.parts[0] {
		for _, part := range job.parts[1:] {
			m := part[c]
			all.sum, all.squares = all.sum+m.sum, all.squares+m.squares
			all.low, all.high = min(all.low, m.low), max(all.high, m.high)
		}
		shift := all.sum / weight
		s := columnSummary{
			mean: all.origin + shift, deviation: math.Sqrt(all.squares/weight - float64(shift*shift)),
			halfRange: (all.high - all.low) / 2,
		}
		if s.deviation == 0 || !finite(s.deviation) { // the squares may be out of range
			s.deviation = s.halfRange
		}
		summaries[c] = s
	}
	return summaries
}

func (e *examples[T]) totalWeight(rows []int) (total float64) {
	for _, r := range rows {
		total += e.weight(r)
	}
	return total
}
