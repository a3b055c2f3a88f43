package rprop

import (
	"cmp"
	"fmt"

	"github.com/rprop/rprop/internal/enum"
)

// Variant is an update rule. All of them grow a weight's step while its gradient
// keeps its sign, and shrink it when the sign changes. They differ in what the
// weight does after such a change.
type Variant int

// The variants.
const (
	// IRpropPlus undoes the last move if the loss rose, and otherwise stays put
	// (Igel and Hüsken, 2000).
	IRpropPlus Variant = iota
	// IRpropMinus stays put. It is the rule of PyTorch and RSNNS.
	IRpropMinus
	// RpropPlus undoes the last move (Riedmiller and Braun, 1993). It is the
	// default of Encog and of R's neuralnet.
	RpropPlus
	// RpropMinus moves on, with the smaller step. It is the rule of MATLAB's trainrp.
	RpropMinus
	// AIFH is the rule of ResilientPropagation in Heaton's "AI for Humans". It is
	// RpropPlus, but remembers the sign that caused an undo, so it often undoes
	// the undo and stalls. Use it only to reproduce that code's results.
	AIFH
	// GRpropSAG is RpropMinus with one step replaced, as R's neuralnet does it
	// after Anastasiadis et al. (2005): that of the smallest non-zero gradient.
	// Each move points downhill, but no line search checks its length, so there
	// is no guarantee that the loss falls or converges.
	GRpropSAG
	// GRpropSLR is GRpropSAG, but replaces the smallest step.
	GRpropSLR
)

var variantNames = enum.Names[Variant]{"irprop+", "irprop-", "rprop+", "rprop-", "aifh", "grprop-sag", "grprop-slr"}

func (v Variant) String() string { return variantNames.Of(v) }

// MarshalText returns the variant's name.
func (v Variant) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText sets the variant from its name.
func (v *Variant) UnmarshalText(name []byte) error { return variantNames.Parse(v, "variant", name) }

// Rule is a variant with its settings. The zero Rule is iRprop+ with the usual ones.
type Rule struct {
	Variant Variant
	// Increase (η⁺) is at least 1, and 1.2 by default. Decrease (η⁻) is above 0
	// and at most 1, and 0.5 by default.
	Increase, Decrease float64
	// InitialStep (Δ₀) is 0.1 for an [Optimizer] and for the AIFH variant. A
	// [Trainer] otherwise follows each layer's weight scale, with 0.06/√inputs.
	InitialStep float64
	// MinStep and MaxStep are 1e-6 and 50 by default, or 0.001 and 0.05 for a
	// Trainer with batches. A default gives way to the steps that are set. For
	// no lower limit, use math.SmallestNonzeroFloat64.
	MinStep, MaxStep float64
	// ZeroTolerance is the size up to which a gradient counts as zero.
	ZeroTolerance float64
	// L1 and L2 add L1·Σ|w| + ½·L2·Σw² to the loss, over all weights and biases.
	// A Trainer adds them to the sum over all rows, not to the mean.
	L1, L2 float64
}

const (
	defaultInitialStep = 0.1
	// largestSetting is so small beside the largest float32 that no weight can overflow.
	largestSetting = 1e30
)

// withDefaults fills in all but the initial step, given the default step limits.
func (r Rule) withDefaults(minStep, maxStep float64) Rule {
	r.Increase, r.Decrease = cmp.Or(r.Increase, 1.2), cmp.Or(r.Decrease, 0.5)
	for _, step := range []float64{r.MinStep, r.InitialStep, r.MaxStep} {
		if step > 0 {
			minStep, maxStep = min(minStep, step), max(maxStep, step)
		}
	}
	r.MinStep, r.MaxStep = cmp.Or(r.MinStep, minStep), cmp.Or(r.MaxStep, maxStep)
	return r
}

// check takes a rule with its defaults.
func (r Rule) check() error {
	if !variantNames.Has(r.Variant) {
		return fmt.Errorf("%w: variant %v", ErrSetting, r.Variant)
	}
	for _, s := range []struct {
		name             string
		value, low, high float64
	}{
		{"Increase", r.Increase, 1, largestSetting},
		{"Decrease", r.Decrease, 0, 1},
		{"MaxStep", r.MaxStep, 0, largestSetting},
		{"MinStep", r.MinStep, 0, r.MaxStep},
		{"InitialStep", cmp.Or(r.InitialStep, r.MinStep), r.MinStep, r.MaxStep},
		{"ZeroTolerance", r.ZeroTolerance, 0, largestSetting},
		{"L1", r.L1, 0, largestSetting},
		{"L2", r.L2, 0, largestSetting},
	} {
		if !(s.value >= s.low && s.value <= s.high) {
			return fmt.Errorf("%w: %s is %v, outside %v to %v", ErrSetting, s.name, s.value, s.low, s.high)
		}
	}
	return nil
}

func (r Rule) penalised() bool { return r.L1 != 0 || r.L2 != 0 }

// initialStep returns InitialStep, or else the fallback within the step limits.
func (r Rule) initialStep(fallback float64) float64 {
	return cmp.Or(r.InitialStep, min(max(fallback, r.MinStep), r.MaxStep))
}
