package export

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/rprop/rprop"
	"github.com/rprop/rprop/dataset"
	"github.com/rprop/rprop/internal/feature"
	"github.com/rprop/rprop/network"
)

// source is a checked model, in the form that all writers work from. A table's
// columns become a row, features make codes and numbers of the row, the members
// take those, and the outputs come from the members' average.
type source struct {
	rprop.ModelSpec
	opts            Options
	inputs, outputs int // the lengths of the model's rows

	table   []dataset.Column // nil without an encoding
	oneHot  bool             // a category has a place in the row for each level, not one code
	missing []float64        // the numbers that mean a gap in any column of numbers
	fills   []float64        // what replaces NaN at each place in the row; nil if nothing does

	features   []rprop.Feature // as in the spec, but never nil
	categories []int           // the levels of each code; the codes are the first features
	scaling    rprop.Scaling   // of the numbers, which are the other features
	members    []member
}

// member is one network of the ensemble.
type member struct {
	share  float64 // the members' add up to one
	ramps  []ramp
	layers []layer
}

// ramp rises from 0 to 1 as a scaled number goes from start to start + 1/slope.
type ramp struct {
	number       int
	start, slope float64
}

type layer struct {
	activation network.Activation
	units      int
	bias       []float64 // nil if it has none
	terms      []term
}

// What a term weighs, if it is not an earlier layer.
const (
	fromNumbers = -1 - iota
	fromRamps
	fromLevels // of all codes in turn, as if one-hot
)

// term is what one of a layer's sources adds to its sums.
type term struct {
	from    int
	weights []float64 // a row of units for each value of the source
}

func newSource(spec rprop.ModelSpec, opts Options) (*source, error) {
	model, err := rprop.NewModel[float64](spec)
	if err != nil {
		return nil, err
	}
	s := &source{ModelSpec: model.Spec(), opts: opts, inputs: model.Inputs(), outputs: model.Outputs()}
	first := s.Networks[0].Spec()
	if first.Sparse > 0 {
		return nil, fmt.Errorf("%w: the model takes sparse rows, which no export does; predict with this library, or train on dense columns", ErrUnsupported)
	}
	s.features, s.categories = s.Features, first.Categories
	for column := len(s.features); column < first.Inputs; column++ {
		s.features = append(s.features, feature.New(column, feature.Value))
	}
	if codes := len(s.categories); len(s.Input.Scale) > 0 {
		s.scaling = rprop.Scaling{Offset: s.Input.Offset[codes:], Scale: s.Input.Scale[codes:]}
	}

	total := 0.0
	for i := range s.Networks {
		total += entryOr(s.Shares, i, 1)
	}
	for i, net := range s.Networks {
		if share := entryOr(s.Shares, i, 1) / total; share > 0 {
			s.members = append(s.members, s.newMember(net, share))
		}
	}
	if err := s.readEncoding(); err != nil {
		return nil, err
	}
	return s, s.completeNames()
}

func (s *source) newMember(net *network.Network[float64], share float64) member {
	m, spec := member{share: share}, net.Spec()
	for number, knots := range spec.Knots {
		for i := 1; i < len(knots); i++ {
			start, end := s.rounded(knots[i-1]), s.rounded(knots[i])
			m.ramps = append(m.ramps, ramp{number, start, 1 / (end - start)})
		}
	}
	for i, described := range spec.Layers {
		rows, bias := net.Weights(i)
		l, taken := layer{activation: described.Activation, units: described.Units, bias: bias}, 0
		take := func(from, width int) {
			weights := make([]float64, width*l.units)
			for unit, row := range rows {
				for input, w := range row[taken : taken+width] {
					weights[input*l.units+unit] = w
				}
			}
			if taken += width; width > 0 {
				l.terms = append(l.terms, term{from, weights})
			}
		}
		for _, from := range spec.Sources(i) {
			switch from {
			case network.Numbers:
				take(fromNumbers, spec.Inputs-len(spec.Categories))
			case network.Lookups:
				take(fromRamps, len(m.ramps))
				take(fromLevels, levelStarts(spec.Categories)[len(spec.Categories)])
			default:
				take(from, spec.Layers[from].Units)
			}
		}
		m.layers = append(m.layers, l)
	}
	return m
}

// levelStarts returns where each category's levels start among all, and where the last end.
func levelStarts(categories []int) []int {
	starts := []int{0}
	for i, levels := range categories {
		starts = append(starts, starts[i]+levels)
	}
	return starts
}

func (s *source) readEncoding() error {
	e := s.opts.Encoding
	switch {
	case e == nil && s.opts.ByName:
		return fmt.Errorf("%w: a model without a table's encoding has no columns to take by name", rprop.ErrSetting)
	case e == nil:
		return nil
	case e.Inputs() != s.inputs:
		return fmt.Errorf("%w: the encoding gives %d inputs, but the model takes %d", rprop.ErrShape, e.Inputs(), s.inputs)
	}
	s.table, s.oneHot = e.Columns(), !e.Coded()
	for _, c := range s.table {
		s.opts.ByName = s.opts.ByName || c.Role != dataset.Number || c.HasGaps
		if c.Role == dataset.Number {
			s.missing = c.MissingValues
		}
		if c.Role != dataset.Category && !math.IsNaN(c.Fill) {
			if s.fills == nil {
				s.fills = slices.Repeat([]float64{math.NaN()}, s.inputs)
			}
			s.fills[c.Offset] = c.Fill
		}
	}
	return nil
}

// completeNames gives opts the names that the encoding and the model hold, and checks them all.
func (s *source) completeNames() error {
	outputs, classes := s.outputs, 0
	if s.Task == rprop.Classification {
		outputs, classes = 1, s.outputs
	}
	supply := func(names *[]string, with []string) {
		if len(*names) == 0 {
			*names = with
		}
	}
	var quantiles, labels []string
	for _, q := range s.Quantiles {
		quantiles = append(quantiles, fmt.Sprint("q", q))
	}
	supply(&s.opts.Outputs, quantiles)
	if e := s.opts.Encoding; e != nil {
		supply(&s.opts.Inputs, e.InputNames())
		supply(&s.opts.Classes, e.Classes())
		if targets := e.TargetNames(); len(targets) == outputs { // not so with a column for each class
			supply(&s.opts.Outputs, targets)
		}
	}
	for _, label := range s.Classes {
		labels = append(labels, strconv.Itoa(label))
	}
	supply(&s.opts.Classes, labels)
	return errors.Join(
		checkNames("input", s.opts.Inputs, s.inputs),
		checkNames("output", s.opts.Outputs, outputs),
		checkNames("class", s.opts.Classes, classes))
}

func checkNames(kind string, names []string, want int) error {
	if len(names) != 0 && len(names) != want {
		return fmt.Errorf("%w: %d %s names, but the model takes %d", rprop.ErrShape, len(names), kind, want)
	}
	return nil
}

// describeInput names a place in the model's rows, for a message.
func (s *source) describeInput(place int) string {
	if len(s.opts.Inputs) > 0 {
		return fmt.Sprintf("the column %.60q", s.opts.Inputs[place])
	}
	return fmt.Sprint("input ", place)
}

func (s *source) hasRamps() bool {
	return slices.ContainsFunc(s.members, func(m member) bool { return len(m.ramps) > 0 })
}

// allowsGaps reports whether the model takes NaN at a place in its rows.
func (s *source) allowsGaps(place int) bool { return len(s.Columns) > 0 && s.Columns[place].Gaps }

func isRounded(f rprop.Feature) bool { return f.Kind == rprop.ValueFeature && f.Float32 }

func isCalendar(f rprop.Feature) bool { return f.Kind >= rprop.WeekdayFeature }

func hasLow(f rprop.Feature) bool { return f.Low > -math.MaxFloat64 }

func hasHigh(f rprop.Feature) bool { return f.High < math.MaxFloat64 }

// boundsOf returns the range that a value feature is clamped to.
func boundsOf(f rprop.Feature) (least, most float64) {
	if !isClamped(f) {
		return -math.MaxFloat64, math.MaxFloat64
	}
	return f.Min, f.Max
}

func isClamped(f rprop.Feature) bool {
	return f.Kind == rprop.ValueFeature && f.Clamps()
}

func scalingOf(s rprop.Scaling, column int) (offset, scale float64) {
	return entryOr(s.Offset, column, 0), entryOr(s.Scale, column, 1)
}

func entryOr(values []float64, i int, absent float64) float64 {
	if len(values) == 0 {
		return absent
	}
	return values[i]
}

func pick[E any](values []E, indexes []int) []E {
	picked := make([]E, len(indexes))
	for i, index := range indexes {
		picked[i] = values[index]
	}
	return picked
}
