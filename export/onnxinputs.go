package export

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/rprop/rprop"
	"github.com/rprop/rprop/dataset"
	"github.com/rprop/rprop/internal/feature"
)

// onnxInputNames returns the columns' names. No two values of a graph share a name,
// so one that an output has gains underscores.
func (s *source) onnxInputNames(outputs []string) []string {
	var names []string
	for _, c := range s.table {
		names = append(names, c.Name)
	}
	for i, name := range names {
		if slices.Contains(outputs, name) {
			for slices.Contains(names, name) {
				name += "_"
			}
			names[i] = name
		}
	}
	return names
}

// tableRow declares an input for each column, and encodes them as the model's row, in doubles.
func (g *onnxGraph) tableRow(s *source, names []string) tensor {
	fine := s.fineInputs()
	var parts []tensor
	for i, c := range s.table {
		var x tensor
		switch c.Role {
		case dataset.Category:
			x = g.category(g.input(names[i], onnxString, 1), c, s.oneHot)
		case dataset.Time:
			x = g.cast(g.input(names[i], onnxInt64, 1), onnxDouble)
			x = g.replace(x, g.with("LessOrEqual", x, math.MinInt64), math.NaN())
		default:
			x = g.input(names[i], s.onnxNumber(fine[c.Offset] != ""), 1)
			x = g.cast(g.markGaps(x, s.missing), onnxDouble)
		}
		parts = append(parts, x)
	}
	return g.joinColumns(parts)
}

// markGaps turns the numbers that mean a gap into NaN.
func (g *onnxGraph) markGaps(x tensor, missing []float64) tensor {
	for _, v := range missing {
		x = g.replace(x, g.with("Equal", x, v), math.NaN())
	}
	return x
}

func (g *onnxGraph) category(text tensor, c dataset.Column, oneHot bool) tensor {
	texts, codes := spellings(c, gapCode(c, oneHot))
	code := g.lookUp(text, stringsAttribute("keys_strings", texts), codes, len(c.Categories))
	if oneHot {
		return g.cast(g.with("Equal", code, floats(sequence(0, c.Width))...), onnxDouble)
	}
	return g.cast(code, onnxDouble)
}

// gapCode returns the code that stands for a gap in a column of categories.
func gapCode(c dataset.Column, oneHot bool) int {
	if oneHot {
		return c.FillCategory
	}
	return feature.GapLevel
}

// spellings returns the texts that a column knows, and their codes. An encoding
// ignores letter case and surrounding space, which ONNX cannot, so the usual
// variants are listed, among them what follows a comma and a space, and what is padded
// to the column's width. A whole number matches with or without ".0".
func spellings(c dataset.Column, gap int) (texts []string, codes []int64) {
	listed := map[string]bool{}
	list := func(text string, code int) {
		if !listed[text] {
			listed[text], texts, codes = true, append(texts, text), append(codes, int64(code))
		}
	}
	const widestPadded = 64 // longer texts are not from fields of a fixed width
	width := 0
	for _, name := range c.Categories {
		width = max(width, utf8.RuneCountInString(name))
	}
	listSpaced := func(text string, code int) {
		list(" "+text, code)
		list(text+" ", code)
		if width <= widestPadded {
			list(fmt.Sprintf("%-*s", width, text), code)
		}
	}
	for _, text := range c.Missing {
		list(text, gap)
		listSpaced(text, gap)
	}
	for code, name := range c.Categories {
		list(name, code)
	}
	for code, name := range c.Categories {
		_, initial := utf8.DecodeRuneInString(name)
		capitalised := strings.ToUpper(name[:initial]) + strings.ToLower(name[initial:])
		for _, text := range []string{strings.ToLower(name), strings.ToUpper(name), capitalised} {
			list(text, code)
		}
		listSpaced(name, code)
		whole := strings.TrimSuffix(name, ".0")
		if n, err := strconv.ParseInt(whole, 10, 64); err == nil && strconv.FormatInt(n, 10) == whole {
			list(whole, code)
			list(whole+".0", code)
		}
	}
	return texts, codes
}

// features returns the networks' inputs, before scaling. Features of a kind share
// their operators, so that a wide table does not make a large graph.
func (g *onnxGraph) features(s *source, row tensor) tensor {
	if s.fills != nil {
		row = g.replace(row, g.op("IsNaN", row), s.fills...)
	}
	if len(s.Features) == 0 {
		return row
	}
	var parts []tensor
	places, made := make([]int, len(s.features)), 0
	for kind := rprop.ValueFeature; kind <= rprop.MonthDayFeature; kind++ {
		var group []rprop.Feature
		var columns []int
		for i, f := range s.features {
			if f.Kind == kind {
				places[i], group, columns = made, append(group, f), append(columns, f.Column)
				made++
			}
		}
		if len(group) == 0 {
			continue
		}
		switch x := g.columns(row, s.inputs, columns); kind {
		case rprop.ValueFeature, rprop.GapFeature:
			parts = append(parts, g.values(s, x, group))
		case rprop.CodeFeature:
			parts = append(parts, g.codes(x, group))
		default:
			parts = append(parts, g.calendar(x, group))
		}
	}
	return g.columns(g.joinColumns(parts), made, places)
}

// values applies value features, or gap features, to their columns. NaN stays NaN
// where the model would refuse it.
func (g *onnxGraph) values(s *source, x tensor, group []rprop.Feature) tensor {
	var lows, highs, mins, maxes, fills, nanFills []float64
	for _, f := range group {
		if f.Kind == rprop.GapFeature {
			f.Fill = 1
		}
		lows, highs, fills = append(lows, f.Low), append(highs, f.High), append(fills, f.Fill)
		least, most := boundsOf(f)
		mins, maxes = append(mins, least), append(maxes, most)
		if !s.allowsGaps(f.Column) {
			f.Fill = math.NaN()
		}
		nanFills = append(nanFills, f.Fill)
	}
	y := x
	if group[0].Kind == rprop.GapFeature {
		y = g.with("Mul", x, 0)
	}
	if slices.ContainsFunc(group, isClamped) {
		y = g.with("Min", g.with("Max", y, mins...), maxes...)
	}
	if slices.ContainsFunc(group, isRounded) {
		y = g.round(y, group)
	}
	if slices.ContainsFunc(group, hasLow) || slices.ContainsFunc(group, hasHigh) {
		y = g.replace(y, g.op("Or", g.with("Less", x, lows...), g.with("Greater", x, highs...)), fills...)
	}
	return g.replace(y, g.op("IsNaN", x), nanFills...)
}

// round rounds to float32 the columns whose features ask for it.
func (g *onnxGraph) round(x tensor, group []rprop.Feature) tensor {
	marks := make([]float64, len(group))
	for i, f := range group {
		if isRounded(f) {
			marks[i] = 1
		}
	}
	return g.op("Where", g.with("Equal", g.vector(onnxInt64, marks...), 1), g.cast(g.cast(x, onnxFloat), x.element), x)
}

// notACode is neither a code nor [feature.GapLevel].
const notACode = -2

// wholeNumbers returns x as integers, with notACode for any value that cannot be a code.
func (g *onnxGraph) wholeNumbers(x tensor) tensor {
	inRange := g.op("And", g.with("GreaterOrEqual", x, 0), g.with("LessOrEqual", x, math.MaxInt32))
	x = g.op("Where", inRange, x, g.vector(x.element, notACode))
	whole := g.cast(x, onnxInt64)
	return g.replace(whole, g.op("Less", g.cast(whole, x.element), x), notACode)
}

// codes looks up all code features at once, by giving each its own range of keys.
func (g *onnxGraph) codes(x tensor, group []rprop.Feature) tensor {
	var bases []float64
	var keys, places []int64
	for i, f := range group {
		base := int64(i) << 32
		bases = append(bases, float64(base))
		for place, level := range f.Levels {
			keys, places = append(keys, base+int64(level)), append(places, int64(place))
		}
	}
	levels := g.op("Where", g.with("GreaterOrEqual", x, 0), g.wholeNumbers(x), g.vector(onnxInt64, feature.GapLevel))
	return g.cast(g.lookUp(g.with("Add", levels, bases...), intsAttribute("keys_int64s", keys), places, -1), x.element)
}

// The calendar, weekdays included, repeats every 400 years.
const (
	secondsPerHour = 60 * 60
	secondsPerDay  = 24 * secondsPerHour
	yearsPerCycle  = 400
	daysPerCycle   = 146097
	daysInLeapYear = 366
)

// calendar takes one kind of part from columns of Unix seconds, as doubles.
func (g *onnxGraph) calendar(x tensor, group []rprop.Feature) tensor {
	const whole = 80 * daysPerCycle * secondsPerDay // cycles past MaxTime, so that truncation rounds down
	known := g.with("LessOrEqual", g.op("Abs", x), feature.MaxTime)
	seconds := g.cast(g.with("Add", g.op("Where", known, x, g.vector(x.element, 0)), whole), onnxInt64)

	// Each part repeats, so it is read from a table of one period from 1970 on.
	var slot tensor
	var period []float64
	kind := group[0].Kind
	tabulate := func(from float64, step, count int) {
		for i := range count {
			period = append(period, float64(feature.CalendarPart(kind, from+float64(i*step))))
		}
	}
	switch kind {
	case rprop.HourFeature:
		slot = g.with("Mod", g.with("Div", seconds, secondsPerHour), 24)
		tabulate(0, secondsPerHour, 24)
	case rprop.WeekdayFeature:
		slot = g.with("Mod", g.with("Div", seconds, secondsPerDay), 7)
		tabulate(0, secondsPerDay, 7)
	default:
		slot = g.dayOfYear(g.with("Mod", g.with("Div", seconds, secondsPerDay), daysPerCycle))
		tabulate(0, secondsPerDay, daysInLeapYear)
		tabulate(newYear(1972)*secondsPerDay, secondsPerDay, daysInLeapYear)
	}

	var fills []float64
	for _, f := range group {
		if f.Categories() > 0 {
			f.Fill = -1
		}
		fills = append(fills, f.Fill)
	}
	return g.op("Where", known, g.gather(g.vector(x.element, period...), slot), g.vector(x.element, fills...))
}

// dayOfYear takes days of the cycle that starts in 1970. It counts those of a common
// year from 0, and those of a leap year from daysInLeapYear.
func (g *onnxGraph) dayOfYear(day tensor) tensor {
	var ends, shifts []float64
	for year := 1970; year < 1970+yearsPerCycle; year++ {
		start, end := newYear(year), newYear(year+1)
		leap := end - start - (daysInLeapYear - 1)
		ends, shifts = append(ends, end), append(shifts, leap*daysInLeapYear-start)
	}
	year := g.with("Div", day, daysInLeapYear) // at most one too few
	late := g.op("GreaterOrEqual", day, g.gather(g.vector(onnxInt64, ends...), year))
	year = g.op("Add", year, g.cast(late, onnxInt64))
	return g.op("Add", day, g.gather(g.vector(onnxInt64, shifts...), year))
}

// newYear returns the days from 1970 to the start of a year.
func newYear(year int) float64 {
	return float64(time.Date(year, time.January, 1, 0, 0, 0, 0, time.UTC).Unix() / secondsPerDay)
}
