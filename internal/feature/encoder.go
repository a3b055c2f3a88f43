package feature

import (
	"fmt"
	"math"
	"time"

	"github.com/rprop/rprop/kernel"
	"github.com/rprop/rprop/network"
)

// Encoder applies a [Spec] to rows of T. It is safe for concurrent use.
type Encoder[T network.Float] struct {
	spec   Spec
	values []valueStep[T]
	usual  []interval[T] // for each of values: strictly inside it, a value passes
	runs   []run
	flags  []valueStep[T]
	codes  []codeStep
	times  []timeStep[T]
	others []int // the columns that no Value reads
	sparse levelIndex
}

// The features are sorted by kind, so that each loop over them is short and predictable.
type (
	valueStep[T network.Float] struct {
		low, high         float64
		input, column     int32
		fill, least, most T
		rounds            bool
	}
	interval[T network.Float] struct{ above, below T }
	// run is some values, from the first on, whose columns and inputs are adjacent.
	run struct {
		first, column, input, length int
		rounds                       bool
	}
	codeStep struct {
		input, column int
		levelIndex
	}
	timeStep[T network.Float] struct {
		input, column int
		kind          Kind
		fill          T
	}
)

func (s *valueStep[T]) isGap(v T) bool { return !(float64(v) >= s.low && float64(v) <= s.high) }

// round gives what the networks see of a value that has been clamped.
func (s *valueStep[T]) round(v T) T {
	if s.rounds {
		return T(float32(v))
	}
	return v
}

// passes reports whether the step gives v itself, but for rounding.
func (s *valueStep[T]) passes(v T) bool { return !s.isGap(v) && v >= s.least && v <= s.most }

// NewEncoder checks spec and returns its encoder, which keeps spec's slices.
func NewEncoder[T network.Float](spec Spec) (*Encoder[T], error) {
	if err := spec.Check(); err != nil {
		return nil, err
	}
	e := &Encoder[T]{spec: spec, sparse: newLevelIndex(spec.SparseLevels)}
	e.values, e.usual = make([]valueStep[T], 0, len(spec.Features)), make([]interval[T], 0, len(spec.Features))
	read := make([]bool, len(spec.Columns))
	for i, f := range spec.Features {
		switch f.Kind {
		case Value:
			e.addValue(i, f)
			read[f.Column] = true
		case Gap:
			e.flags = append(e.flags, valueStep[T]{low: f.Low, high: f.High, input: int32(i), column: int32(f.Column)})
		case Code:
			e.codes = append(e.codes, codeStep{i, f.Column, newLevelIndex(f.Levels)})
		case Weekday, Month, Hour:
			e.times = append(e.times, timeStep[T]{i, f.Column, f.Kind, -1})
		default:
			e.times = append(e.times, timeStep[T]{i, f.Column, f.Kind, T(f.Fill)})
		}
	}
	for c := 0; c < len(read) && len(spec.Features) > 0; c++ {
		if !read[c] {
			e.others = append(e.others, c)
		}
	}
	return e, nil
}

func (e *Encoder[T]) addValue(input int, f Feature) {
	least, most := math.Inf(-1), math.Inf(1)
	if f.Clamps() {
		least, most = f.Min, f.Max
	}
	if last := len(e.runs) - 1; last >= 0 && e.runs[last].continuesWith(f, input) {
		e.runs[last].length++
	} else {
		e.runs = append(e.runs, run{len(e.values), f.Column, input, 1, f.Float32})
	}
	e.values = append(e.values, valueStep[T]{f.Low, f.High, int32(input), int32(f.Column), T(f.Fill), T(least), T(most), f.Float32})
	e.usual = append(e.usual, interval[T]{T(max(f.Low, least)), T(min(f.High, most))})
}

func (r run) continuesWith(f Feature, input int) bool {
	return f.Column == r.column+r.length && input == r.input+r.length && f.Float32 == r.rounds
}

// Row sets dst, which has a place for each feature, from a row that has a value for
// each column and shares no memory with dst. It allocates nothing. It reports false
// for a row that [Encoder.Fault] refuses.
func (e *Encoder[T]) Row(dst, row []T) bool {
	for _, c := range e.others {
		if e.faulty(c, row[c]) {
			return false
		}
	}
	for _, r := range e.runs {
		from, to, usual := row[r.column:][:r.length], dst[r.input:][:r.length], e.usual[r.first:][:r.length]
		for i := copyUsual(to, from, usual, r.rounds); i < r.length; i += 1 + copyUsual(to[i+1:], from[i+1:], usual[i+1:], r.rounds) {
			switch s, v := &e.values[r.first+i], from[i]; {
			case e.faulty(r.column+i, v):
				return false
			case s.isGap(v):
				to[i] = s.fill
			default:
				to[i] = s.round(min(max(v, s.least), s.most))
			}
		}
	}
	for i := range e.flags {
		s := &e.flags[i]
		if dst[s.input] = 0; s.isGap(row[s.column]) {
			dst[s.input] = 1
		}
	}
	for i := range e.codes {
		s := &e.codes[i]
		place := -1
		if level, whole := Level(float64(row[s.column])); whole {
			place = s.find(level)
		}
		dst[s.input] = T(place)
	}
	for i := range e.times {
		s := &e.times[i]
		if dst[s.input] = s.fill; math.Abs(float64(row[s.column])) <= MaxTime {
			dst[s.input] = T(CalendarPart(s.kind, float64(row[s.column])))
		}
	}
	return true
}

// copyUsual copies values up to the first that is not inside its interval, and returns their number.
func copyUsual[T network.Float](dst, values []T, usual []interval[T], rounds bool) int {
	dst, usual = dst[:len(values)], usual[:len(values)]
	for i, v := range values {
		if inside := v > usual[i].above && v < usual[i].below; !inside {
			return i
		}
		if rounds {
			v = T(float32(v))
		}
		dst[i] = v
	}
	return len(values)
}

// Level returns the level that a value of a Code column stands for, which is
// [GapLevel] for a gap. A fraction, or a value past an int32, stands for none.
func Level(v float64) (level int, ok bool) {
	switch {
	case !(v >= 0):
		return GapLevel, true
	case v > math.MaxInt32:
		return 0, false
	}
	return int(v), float64(int(v)) == v
}

// CalendarPart returns a part, from Weekday to MonthDay, of a time within [MaxTime].
func CalendarPart(kind Kind, seconds float64) int {
	t := time.Unix(int64(math.Floor(seconds)), 0).UTC()
	switch kind {
	case Weekday:
		return int(t.Weekday())
	case Month:
		return int(t.Month()) - 1
	case Hour:
		return t.Hour()
	case YearDay:
		return t.YearDay() - 1
	}
	return t.Day() - 1
}

// Fault returns an error, which calls the row by its number, if it holds an infinity,
// or NaN in a column that may have no gaps.
func (e *Encoder[T]) Fault(row []T, number int) error {
	for c, v := range row {
		if e.faulty(c, v) {
			return fmt.Errorf("%w: input row %d, column %d is %v", network.ErrNotFinite, number, c, v)
		}
	}
	return nil
}

func (e *Encoder[T]) faulty(column int, v T) bool {
	return !kernel.Finite(v) && (!math.IsNaN(float64(v)) || column >= len(e.spec.Columns) || !e.spec.Columns[column].Gaps)
}

// Outside returns the first column whose number lies beyond its training range by
// more than the width of that range, or −1. Gaps, codes and unread columns never do.
func (e *Encoder[T]) Outside(row []T) int {
	if len(e.spec.Features) == 0 {
		for c, column := range e.spec.Columns {
			if column.far(float64(row[c])) {
				return c
			}
		}
	}
	for i := range e.values {
		if s := &e.values[i]; !s.isGap(row[s.column]) && e.spec.Columns[s.column].far(float64(row[s.column])) {
			return int(s.column)
		}
	}
	return -1
}

func (c Column) far(v float64) bool {
	width := c.Max - c.Min
	return v < c.Min-width || v > c.Max+width
}
