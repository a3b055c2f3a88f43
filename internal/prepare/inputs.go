package prepare

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/rprop/rprop/internal/feature"
	"github.com/rprop/rprop/network"
	"github.com/rprop/rprop/parallel"
)

// Kinds says which columns are not plain numbers.
type Kinds struct {
	Categorical, Times []int
	Gaps               bool // NaN is a gap
}

// Inputs is how the rows become a network's inputs.
type Inputs struct {
	feature.Spec
	Scaling network.Scaling
	// Constant lists the numbers, counted after the codes, that never varied.
	Constant []int
	// Unchanged says that the features pass every training row on as it is.
	Unchanged bool
	// SparseValues is the mean number of them in a row.
	SparseValues float64

	samples [][]float64 // of each number: scaled, sorted, and without gaps
}

// Knots returns the knots of at most so many ramps for each number, or nil if
// none gets any.
func (in *Inputs) Knots(ramps int) [][]float64 {
	all := make([][]float64, len(in.samples))
	for i, sample := range in.samples {
		all[i] = knots(sample, ramps)
	}
	if !slices.ContainsFunc(all, func(k []float64) bool { return k != nil }) {
		return nil
	}
	return all
}

// Ramped returns how many numbers would get ramps.
func (in *Inputs) Ramped() (numbers int) {
	for _, k := range in.Knots(2) {
		numbers += min(len(k), 1)
	}
	return numbers
}

// number is a feature that gives one, with the range of what it gives.
type number struct {
	feature.Feature
	extent
}

// DescribeInputs reads the given rows. It keeps what [Inputs.Knots] needs only if asked to.
func (e *Examples[T]) DescribeInputs(rows []int32, kinds Kinds, forKnots bool, pool *parallel.Pool) (*Inputs, error) {
	x := &e.X
	kindOf, err := kinds.byColumn(x.Columns())
	if err != nil {
		return nil, err
	}
	surveys, err := surveyColumns(x, rows, kinds.Gaps, pool)
	if err != nil {
		return nil, err
	}
	var measured []int
	for c, kind := range kindOf {
		if kind != categoryColumn {
			measured = append(measured, c)
		}
	}
	sample := sampleOf(rows, x.Columns())
	findWild(x, rows, sample, measured, surveys)
	levels, err := findLevels(x, rows, kinds.Categorical)
	if err != nil {
		return nil, err
	}

	in := &Inputs{Unchanged: len(kinds.Categorical)+len(kinds.Times) == 0}
	var numbers []number
	for c, s := range surveys {
		if s.low > s.high { // all gaps
			s.extent = extent{}
		}
		in.Columns = append(in.Columns, feature.Column{Min: s.low, Max: s.high, Gaps: kinds.Gaps})
		if kindOf[c] == categoryColumn {
			code := feature.New(c, feature.Code)
			code.Levels = levels[c]
			in.Features = append(in.Features, code)
			continue
		}
		if s.gaps {
			s.limits = append(s.limits, unlimited)
		}
		// Each wild value has a flag of its own, as it may be a real one, with its own meaning.
		value, flags := feature.New(c, feature.Value), []number(nil)
		for _, limit := range s.limits {
			value.Low, value.High, in.Unchanged = max(value.Low, limit.low), min(value.High, limit.high), false
			flags = append(flags, number{feature.Feature{Column: c, Kind: feature.Gap, Low: limit.low, High: limit.high}, extent{0, 1}})
		}
		numbers = append(append(numbers, number{value, s.extent}), flags...)
		if kindOf[c] == timeColumn {
			codes, more := calendarParts(x, sample, c, s.extent)
			in.Features, numbers = append(in.Features, codes...), append(numbers, more...)
		}
	}
	for range in.Features {
		in.Scaling.Offset, in.Scaling.Scale = append(in.Scaling.Offset, 0), append(in.Scaling.Scale, 1)
	}
	addNumbers(in, x, sample, numbers, forKnots)
	if in.Unchanged && !kinds.Gaps {
		in.Features = nil
	}
	return in, describeSparse(in, x, rows)
}

type columnKind int

const (
	numberColumn columnKind = iota
	categoryColumn
	timeColumn
)

func (k Kinds) byColumn(columns int) ([]columnKind, error) {
	kindOf := make([]columnKind, columns)
	for kind, list := range [][]int{categoryColumn: k.Categorical, timeColumn: k.Times} {
		for _, c := range list {
			if c < 0 || c >= columns || kindOf[c] != numberColumn {
				return nil, fmt.Errorf("%w: column %d is listed twice as a category or a time, or is not among the %d", network.ErrSetting, c, columns)
			}
			kindOf[c] = columnKind(kind)
		}
	}
	return kindOf, nil
}

// findLevels returns the rising codes of each categorical column.
func findLevels[T network.Float](x *network.Matrix[T], rows []int32, columns []int) (map[int][]int, error) {
	if len(columns) == 0 {
		return nil, nil
	}
	// Most codes are small, and a bit is cheaper than a map's entry.
	buffer, small, large := make([]T, x.Columns()), make([]uint64, len(columns)), make([]map[int]bool, len(columns))
	for i := range large {
		large[i] = map[int]bool{}
	}
	for _, r := range rows {
		row := x.RowInto(buffer, int(r))
		for i, c := range columns {
			level, whole := feature.Level(float64(row[c]))
			switch bit := uint(level - feature.GapLevel); {
			case !whole:
				return nil, fmt.Errorf("%w: input row %d, column %d is %v, not a category's code", network.ErrSetting, r, c, row[c])
			case bit >= 64 || small[i]>>bit&1 == 0:
				small[i], large[i][level] = small[i]|1<<bit, true
			}
		}
	}
	levels := map[int][]int{}
	for i, c := range columns {
		levels[c] = slices.Sorted(maps.Keys(large[i]))
	}
	return levels, nil
}

// calendarParts returns the parts of a time that vary. A cycle counts only if the
// rows span it twice, or it could not be told from the trend.
func calendarParts[T network.Float](x *network.Matrix[T], sample []int32, column int, times extent) (codes []feature.Feature, numbers []number) {
	const day, year = 24 * 60 * 60, 365
	buffer := make([]T, x.Columns())
	for _, part := range []struct {
		kind feature.Kind
		days float64
	}{{feature.Hour, 1}, {feature.Weekday, 7}, {feature.MonthDay, 31}, {feature.Month, year}, {feature.YearDay, year}} {
		seen := extent{math.Inf(1), math.Inf(-1)}
		for _, r := range sample {
			if t := float64(x.RowInto(buffer, int(r))[column]); times.holds(t) && math.Abs(t) <= feature.MaxTime {
				v := float64(feature.CalendarPart(part.kind, t))
				seen = extent{min(seen.low, v), max(seen.high, v)}
			}
		}
		switch f := feature.New(column, part.kind); {
		case seen.low >= seen.high || times.halfWidth() < part.days*day:
		case f.Categories() > 0:
			codes = append(codes, f)
		default:
			numbers = append(numbers, number{f, seen})
		}
	}
	return codes, numbers
}

// read returns the number for a column's value, unless that is a gap.
func (n *number) read(v float64) (float64, bool) {
	present := v >= n.Low && v <= n.High
	switch {
	case n.Kind == feature.Value:
		return v, present
	case n.Kind == feature.Gap && present:
		return 0, true
	case n.Kind == feature.Gap:
		return 1, true
	case math.Abs(v) <= feature.MaxTime:
		return float64(feature.CalendarPart(n.Kind, v)), true
	}
	return 0, false
}

// addNumbers scales each by a sample. A gap gets the mean, which scales to zero,
// and leaves the rest to its flag.
func addNumbers[T network.Float](in *Inputs, x *network.Matrix[T], sample []int32, numbers []number, forKnots bool) {
	buffer, sums := make([]T, x.Columns()), make([]moments, len(numbers))
	for i, n := range numbers {
		sums[i] = newMoments(n.extent)
	}
	if forKnots {
		in.samples = make([][]float64, len(numbers))
	}
	for _, r := range sample {
		row := x.RowInto(buffer, int(r))
		for i := range numbers {
			if v, present := numbers[i].read(float64(row[numbers[i].Column])); present {
				if sums[i].add(v, 1); forKnots {
					in.samples[i] = append(in.samples[i], v)
				}
			}
		}
	}
	for i, n := range numbers {
		mean, scale := sums[i].mean(), sums[i].inputScale()
		if n.Kind == feature.Gap {
			scale = 0.5 // or one row with a gap would decide what any gap means
		} else {
			n.Fill = mean
		}
		if n.low == n.high {
			in.Constant = append(in.Constant, i)
		}
		in.Features = append(in.Features, n.Feature)
		in.Scaling.Offset, in.Scaling.Scale = append(in.Scaling.Offset, mean), append(in.Scaling.Scale, scale)
		if forKnots {
			for j, v := range in.samples[i] {
				in.samples[i][j] = (v - mean) / scale
			}
			slices.Sort(in.samples[i])
		}
	}
}

// describeSparse scales each index by its largest value. It keeps those that occur
// twice: most words of a text occur once, and validation could show nothing of them.
func describeSparse[T network.Float](in *Inputs, x *network.Matrix[T], rows []int32) error {
	if in.SparseWidth = x.SparseWidth(); in.SparseWidth == 0 {
		return nil
	}
	largest, repeated := map[int32]float64{}, map[int32]bool{}
	for _, r := range rows {
		indexes, values := x.SparseRow(int(r))
		in.SparseValues += float64(len(indexes))
		for i, index := range indexes {
			size := math.Abs(float64(values[i]))
			if !(size <= math.MaxFloat64) {
				return fmt.Errorf("%w: input row %d, sparse column %d is %v", network.ErrNotFinite, r, index, values[i])
			}
			if before := largest[index]; size > 0 {
				if largest[index] = max(before, size); before > 0 {
					repeated[index] = true
				}
			}
		}
	}
	if len(repeated) > 0 {
		maps.DeleteFunc(largest, func(index int32, _ float64) bool { return !repeated[index] })
	} else if len(largest) == 0 {
		largest[0] = 1 // no levels would mean all
	}
	for _, index := range slices.Sorted(maps.Keys(largest)) {
		in.SparseLevels, in.SparseScale = append(in.SparseLevels, int(index)), append(in.SparseScale, usable(largest[index]))
	}
	in.SparseValues, in.Unchanged = in.SparseValues/float64(len(rows)), false
	return nil
}
