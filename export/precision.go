package export

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/rprop/rprop"
	"github.com/rprop/rprop/internal/feature"
	"github.com/rprop/rprop/kernel"
)

// tooFine describes a column that float32 is too coarse or too narrow for, such as
// one of values 1e9 ± 1. It returns "" for any other.
func tooFine(s rprop.Scaling, column int) string {
	if offset, scale := scalingOf(s, column); feature.TooFine(offset, scale) {
		return fmt.Sprintf("whose values are about %g ± %g", offset, math.Abs(scale))
	}
	return ""
}

// fineInputs says, for each place in a row, why float32 cannot hold it, or "".
func (s *source) fineInputs() []string {
	const maxCode = 1 << 24
	reasons := make([]string, s.inputs)
	for i, f := range s.features {
		switch {
		case reasons[f.Column] != "":
		case isCalendar(f):
			reasons[f.Column] = "which is a time"
		case len(f.Levels) > 0 && slices.Max(f.Levels) >= maxCode:
			reasons[f.Column] = "whose codes are large"
		case f.Kind == rprop.ValueFeature:
			reasons[f.Column] = tooFine(s.Input, i)
		}
	}
	return reasons
}

// fineInput describes the first input that float32 cannot hold, or returns "".
func (s *source) fineInput() string {
	for place, reason := range s.fineInputs() {
		if reason != "" {
			return s.describeInput(place) + ", " + reason
		}
	}
	return ""
}

// fineOutput is fineInput for the outputs.
func (s *source) fineOutput() string {
	for i := range s.outputs {
		if reason := tooFine(s.Output, i); reason != "" {
			return fmt.Sprintf("output %d, %s", i, reason)
		}
	}
	return ""
}

// rounded returns v in the model's precision.
func (s *source) rounded(v float64) float64 {
	if s.Precision == rprop.Float32 {
		return float64(float32(v))
	}
	return v
}

// splitOffset returns the part of an offset that a float32 holds, and the rest, which
// can matter beside a small scale. Subtracting them in turn loses no digits.
func splitOffset(offset float64) (rounded, rest float64) {
	rounded = float64(float32(offset))
	return rounded, offset - rounded
}

// expLimit returns the sum from which the Exp activation is constant.
func expLimit(double bool) float64 {
	if double {
		return kernel.ExpLimit[float64]()
	}
	return float64(kernel.ExpLimit[float32]())
}

// littleEndian returns the bytes of values as floats of 32 or 64 bits.
func littleEndian(values []float64, bits int) []byte {
	raw := make([]byte, 0, len(values)*bits/8)
	for _, v := range values {
		if bits == 32 {
			raw = binary.LittleEndian.AppendUint32(raw, math.Float32bits(float32(v)))
		} else {
			raw = binary.LittleEndian.AppendUint64(raw, math.Float64bits(v))
		}
	}
	return raw
}
