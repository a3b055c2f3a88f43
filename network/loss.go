package network

import (
	"cmp"
	"iter"
	"math"

	"github.com/rprop/rprop/internal/enum"
)

// Loss is what training lowers: a sum over a row's outputs y and targets t.
type Loss int

// The losses. Stored files use their names, never their numbers.
const (
	// AutoLoss is CrossEntropy after a sigmoid or softmax, Poisson after Exp,
	// Quantile if there are quantiles, and otherwise SquaredError.
	AutoLoss Loss = iota
	// SquaredError is ½(y−t)².
	SquaredError
	// CrossEntropy is −t·ln y after a softmax, and −t·ln y − (1−t)·ln(1−y) after
	// a sigmoid. Targets are between 0 and 1.
	CrossEntropy
	// Huber is SquaredError up to |y−t| = δ, and δ·(|y−t| − ½δ) beyond.
	Huber
	// Poisson is y − t + t·ln(t/y), half the deviance of counts, after [Exp].
	// Targets are not negative.
	Poisson
	// Quantile is the pinball loss: q·(t−y) below the target and (1−q)·(y−t) above.
	// A row has one target, and an output for each quantile q.
	Quantile
)

var lossNames = enum.Names[Loss]{"auto", "squared_error", "cross_entropy", "huber", "poisson", "quantile"}

// Valid reports whether l is one of the named losses.
func (l Loss) Valid() bool { return lossNames.Has(l) }

func (l Loss) String() string { return lossNames.Of(l) }

// MarshalText returns the loss's name.
func (l Loss) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// UnmarshalText sets the loss from its name.
func (l *Loss) UnmarshalText(name []byte) error { return lossNames.Parse(l, "loss", name) }

// Link returns the output activation that goes with the loss. For CrossEntropy
// that is Softmax; outputs that do not exclude one another take Sigmoid instead.
func (l Loss) Link() Activation {
	switch l {
	case CrossEntropy:
		return Softmax
	case Poisson:
		return Exp
	}
	return Linear
}

// BestConstant returns the output, after the link, that has the least loss on one
// column of targets. Weights are nil for all ones, and parameter is Huber's δ
// (zero means 1) or the quantile. The result is NaN if no target has any weight, or
// the lengths differ.
func (l Loss) BestConstant(targets, weights []float64, parameter float64) float64 {
	if weights != nil && len(weights) != len(targets) {
		return math.NaN()
	}
	sample := func(yield func(value, weight float64) bool) {
		for i, t := range targets {
			if weights == nil && !yield(t, 1) || weights != nil && weights[i] > 0 && !yield(t, weights[i]) {
				return
			}
		}
	}
	first, low, high, total := math.NaN(), math.Inf(1), math.Inf(-1), 0.0
	for value, weight := range sample {
		if total == 0 {
			first = value
		}
		low, high, total = min(low, value), max(high, value), total+weight
	}
	switch {
	case total == 0 || math.IsNaN(low):
		return math.NaN()
	case l == Quantile:
		return quantileOf(sample, low, high, float64(parameter*total))
	case l == Huber:
		return huberCentre(sample, low, high, cmp.Or(parameter, 1))
	}
	mean := 0.0
	for value, weight := range sample {
		mean += float64(weight / total * (value - first)) // exact for a constant column
	}
	return first + mean
}

// quantileOf returns the least value that has the given weight at or below it. It bisects
// the values from low to high, as a sort would need a copy of them.
func quantileOf(sample iter.Seq2[float64, float64], low, high, wanted float64) float64 {
	for low < high {
		middle := float64(low/2) + float64(high/2)
		if !(middle >= low && middle < high) {
			middle = low
		}
		below, above, reached := low, high, 0.0
		for value, weight := range sample {
			if value <= middle {
				below, reached = max(below, value), reached+weight
			} else {
				above = min(above, value)
			}
		}
		if reached >= wanted {
			high = below
		} else {
			low = above
		}
	}
	return low
}

// huberCentre bisects for the value about which the clipped residuals cancel.
func huberCentre(sample iter.Seq2[float64, float64], low, high, delta float64) float64 {
	for high-low > 1e-12*delta {
		middle, pull := float64(low/2)+float64(high/2), 0.0
		if middle <= low || middle >= high {
			break
		}
		for value, weight := range sample {
			pull += float64(weight * min(max(value-middle, -delta), delta))
		}
		if pull > 0 {
			low = middle
		} else {
			high = middle
		}
	}
	return high
}

// LossFunc is a caller's own loss over a block of len(losses) rows. Given the
// network's outputs and the targets, row after row, it sets each row's loss, and
// in slopes that loss's derivative by each output. Row weights are applied
// afterwards. It is called from several goroutines at once, and keeps no slice.
type LossFunc func(outputs, targets, losses, slopes []float64)
