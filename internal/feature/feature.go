// Package feature turns a caller's rows, which may hold gaps, category codes and
// times, into the inputs of a network.
package feature

import (
	"fmt"
	"math"
	"slices"

	"github.com/rprop/rprop/internal/enum"
	"github.com/rprop/rprop/kernel"
	"github.com/rprop/rprop/network"
)

// Column describes one value of a caller's rows.
type Column struct {
	Min, Max float64 // of the training rows, without their gaps
	Gaps     bool    // NaN is a gap; otherwise it is an error, as an infinity always is
}

// Kind says how a [Feature] reads its column.
type Kind int

// The kinds. Those from Weekday on read Unix seconds, rounded down, as a time in UTC.
const (
	Value    Kind = iota // the value itself, or Fill for a gap
	Gap                  // 1 for a gap, otherwise 0
	Code                 // the place of a category's code among Levels, or −1
	Weekday              // a code from 0 (Sunday) to 6, or −1 for a gap
	Month                // a code from 0 to 11, or −1 for a gap
	Hour                 // a code from 0 to 23, or −1 for a gap
	YearDay              // a number from 0 to 365, or Fill for a gap
	MonthDay             // a number from 0 to 30, or Fill for a gap
)

// MaxTime is the largest magnitude, some 30,000 years, that has calendar parts.
// Beyond it they treat a value as a gap.
const MaxTime = 1e12

// GapLevel stands among a feature's Levels for a gap: NaN, or any negative code.
const GapLevel = -1

var kindNames = enum.Names[Kind]{"value", "gap", "code", "weekday", "month", "hour", "yearday", "monthday"}

func (k Kind) String() string { return kindNames.Of(k) }

// Feature makes one input of a network from one value of a caller's row.
type Feature struct {
	Column int
	Kind   Kind
	Fill   float64 // for Value, YearDay and MonthDay: the input for a gap
	// For Value and Gap, a value below Low or above High is a gap, as NaN is. Low is
	// less than High; ±math.MaxFloat64 sets no limit.
	Low, High float64
	// For Value, what is no gap is clamped to this range. Both zero means no clamp.
	Min, Max float64
	Float32  bool  // for Value: what is no gap is then rounded to float32
	Levels   []int // for Code: the codes seen in training, rising, with −1 for a gap
}

// New returns a feature without limits.
func New(column int, kind Kind) Feature {
	return Feature{Column: column, Kind: kind, Low: -math.MaxFloat64, High: math.MaxFloat64}
}

// Categories returns the number of codes that f gives, or 0 if it gives a number.
func (f Feature) Categories() int {
	switch f.Kind {
	case Code:
		return len(f.Levels)
	case Weekday:
		return 7
	case Month:
		return 12
	case Hour:
		return 24
	}
	return 0
}

// Clamps reports whether Min and Max are set.
func (f Feature) Clamps() bool { return f.Min != 0 || f.Max != 0 }

func (f Feature) check(columns int) error {
	switch {
	case !kindNames.Has(f.Kind):
		return fmt.Errorf("%w: its kind is %v", network.ErrSetting, f.Kind)
	case f.Column < 0 || f.Column >= columns:
		return fmt.Errorf("%w: it reads column %d of %d", network.ErrShape, f.Column, columns)
	case !kernel.Finite(f.Fill) || math.IsNaN(f.Low) || math.IsNaN(f.High):
		return fmt.Errorf("%w: it has Fill %v, Low %v and High %v", network.ErrNotFinite, f.Fill, f.Low, f.High)
	case (f.Kind == Value || f.Kind == Gap) && f.Low >= f.High:
		return fmt.Errorf("%w: its Low, %v, is not below its High, %v", network.ErrSetting, f.Low, f.High)
	case f.Clamps() && !(f.Min < f.Max):
		return fmt.Errorf("%w: its Min, %v, is not below its Max, %v", network.ErrSetting, f.Min, f.Max)
	case (f.Kind == Code) != (len(f.Levels) > 0):
		return fmt.Errorf("%w: it is a %v with %d levels", network.ErrSetting, f.Kind, len(f.Levels))
	case !rising(f.Levels, GapLevel, math.MaxInt32):
		return fmt.Errorf("%w: its levels must rise, from %d to at most %d", network.ErrSetting, GapLevel, math.MaxInt32)
	}
	return nil
}

// Spec is all that lies between a caller's rows and a network's inputs, but for scaling.
type Spec struct {
	Columns  []Column  // nil, or one for each dense value of a row
	Features []Feature // one for each dense input, codes first; nil passes the values on

	// SparseWidth is the width of the rows' sparse part. A value at SparseLevels[i],
	// which rise, is divided by SparseScale[i] and becomes sparse input i; a value
	// elsewhere is dropped. Nil levels are all indexes, and a nil scale is all ones.
	SparseWidth  int
	SparseLevels []int
	SparseScale  []float64
}

// SparseInputs returns the width of the sparse part once it is encoded.
func (s Spec) SparseInputs() int {
	if len(s.SparseLevels) > 0 {
		return len(s.SparseLevels)
	}
	return s.SparseWidth
}

// Categories returns the levels of each feature that gives a code.
func (s Spec) Categories() []int {
	var levels []int
	for _, f := range s.Features {
		if n := f.Categories(); n > 0 {
			levels = append(levels, n)
		}
	}
	return levels
}

// Clone returns a copy that shares nothing with s.
func (s Spec) Clone() Spec {
	s.Columns, s.Features = slices.Clone(s.Columns), slices.Clone(s.Features)
	for i := range s.Features {
		s.Features[i].Levels = slices.Clone(s.Features[i].Levels)
	}
	s.SparseLevels, s.SparseScale = slices.Clone(s.SparseLevels), slices.Clone(s.SparseScale)
	return s
}

// Check returns an error that names the first part of s that makes no sense.
func (s Spec) Check() error {
	if len(s.Columns) > network.MaxWidth {
		return fmt.Errorf("%w: %d columns; the limit is %d", network.ErrShape, len(s.Columns), network.MaxWidth)
	}
	for i, c := range s.Columns {
		if !(c.Min <= c.Max) {
			return fmt.Errorf("%w: column %d ranges from %v to %v", network.ErrSetting, i, c.Min, c.Max)
		}
		if c.Gaps && len(s.Features) == 0 {
			return fmt.Errorf("%w: column %d may have gaps, but there are no features to fill them", network.ErrSetting, i)
		}
	}
	for i, f := range s.Features {
		if err := f.check(len(s.Columns)); err != nil {
			return fmt.Errorf("feature %d: %w", i, err)
		}
		if i > 0 && f.Categories() > 0 && s.Features[i-1].Categories() == 0 {
			return fmt.Errorf("%w: feature %d gives a code, but follows a number", network.ErrSetting, i)
		}
	}
	return s.checkSparse()
}

func (s Spec) checkSparse() error {
	switch {
	case s.SparseWidth < 0 || s.SparseWidth > math.MaxInt32:
		return fmt.Errorf("%w: a sparse width of %d", network.ErrShape, s.SparseWidth)
	case !rising(s.SparseLevels, 0, s.SparseWidth-1):
		return fmt.Errorf("%w: the sparse levels must rise, and be below the width of %d", network.ErrSetting, s.SparseWidth)
	case len(s.SparseScale) > 0 && len(s.SparseScale) != s.SparseInputs():
		return fmt.Errorf("%w: %d scales for %d sparse inputs", network.ErrShape, len(s.SparseScale), s.SparseInputs())
	}
	for i, scale := range s.SparseScale {
		if !kernel.Finite(scale) || !kernel.Finite(1/scale) {
			return fmt.Errorf("%w: sparse input %d has the scale %v", network.ErrNotFinite, i, scale)
		}
	}
	return nil
}

func rising(values []int, least, most int) bool {
	for i, v := range values {
		if v < least || v > most || i > 0 && v <= values[i-1] {
			return false
		}
	}
	return true
}
