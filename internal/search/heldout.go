package search

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"github.com/rprop/rprop/internal/portable"
	"github.com/rprop/rprop/internal/prepare"
	"github.com/rprop/rprop/internal/scratch"
	"github.com/rprop/rprop/network"
)

// Loss is what training lowers, with its settings.
type Loss struct {
	Kind       network.Loss // AutoLoss only beside Custom
	HuberDelta float64
	Quantiles  []float64
	Custom     network.LossFunc
	Link       network.Activation
}

// HeldOut is the scaled targets of some rows, on which it scores predictions. An
// ensemble averages after the link, so these losses take outputs, and not sums.
type HeldOut struct {
	Loss
	rows, width int // of the predictions
	// Under cross-entropy, rows with a class need no targets, and a row's only
	// prediction is the probability of its own.
	classes []int32
	targets []float64 // row after row
	weights []float64 // nil for all ones
	arena   *scratch.Arena
}

// NewHeldOut copies the targets of the given rows into the arena.
func NewHeldOut[T network.Float](arena *scratch.Arena, loss Loss, e *prepare.Examples[T], rows []int32, scaling network.Scaling) (h *HeldOut, err error) {
	h = &HeldOut{Loss: loss, rows: len(rows), width: cmp.Or(len(loss.Quantiles), e.Y.Columns()), arena: arena}
	if loss.Kind == network.CrossEntropy && e.Classes != nil {
		h.width = 1
		h.classes, err = scratch.Make[int32](arena, len(rows))
	} else {
		h.targets, err = scratch.Make[float64](arena, len(rows)*e.Y.Columns())
	}
	if e.Weights != nil && err == nil {
		h.weights, err = scratch.Make[float64](arena, len(rows))
	}
	if err != nil {
		return nil, err
	}
	for i := range h.weights {
		h.weights[i] = e.Weights[rows[i]]
	}
	for i := range h.classes {
		h.classes[i] = int32(e.Classes[rows[i]])
	}
	buffer := make([]T, e.Y.Columns())
	for i := 0; i < len(rows) && h.classes == nil; i++ {
		for c, v := range e.Y.RowInto(buffer, int(rows[i])) {
			t := float64(v)
			if len(scaling.Scale) > 0 {
				t = (t - scaling.Offset[c]) / scaling.Scale[c]
			}
			h.targets[i*len(buffer)+c] = t
		}
	}
	return h, nil
}

func (h *HeldOut) weight(row int) float64 {
	if h.weights == nil {
		return 1
	}
	return h.weights[row]
}

// Add adds a share of a network's outputs for the rows from first on to predictions for all of them.
func Add[T network.Float](h *HeldOut, predictions []float64, first int, outputs []T, width int, share float64) {
	predictions = predictions[first*h.width:][:len(outputs)/width*h.width]
	for i := range predictions {
		output := i
		if h.classes != nil {
			output = i*width + int(h.classes[first+i])
		}
		predictions[i] += float64(share * float64(outputs[output]))
	}
	h.arena.Sweep(8 * len(predictions))
}

// BestConstant returns the outputs with the least loss on these rows. It knows
// nothing of a caller's own loss, and gives that zeros.
func (h *HeldOut) BestConstant(outputs int) (constant []float64, err error) {
	constant = make([]float64, outputs)
	if h.classes != nil {
		total := 0.0
		for r, class := range h.classes {
			constant[class], total = constant[class]+h.weight(r), total+h.weight(r)
		}
		for class, weight := range constant { // one with no row keeps a little
			constant[class] = (weight + 1/float64(outputs)) / (total + 1)
		}
		return constant, nil
	}
	column, targets := h.targets, len(h.targets)/h.rows
	if targets > 1 {
		if column, err = scratch.Make[float64](h.arena, h.rows); err != nil {
			return nil, err
		}
	}
	for o := 0; o < outputs && h.Custom == nil; o++ {
		for r := 0; r < h.rows && targets > 1; r++ {
			column[r] = h.targets[r*targets+o]
		}
		parameter := h.HuberDelta
		if h.Kind == network.Quantile {
			parameter = h.Quantiles[o]
		}
		constant[o] = h.Kind.BestConstant(column, h.weights, parameter)
	}
	return constant, nil
}

// Sums returns the weighted sums that the link turns into the given outputs.
func (h *HeldOut) Sums(outputs []float64) []float64 {
	log := func(v float64) float64 { return portable.Log(max(v, 1e-7)) }
	sums := slices.Clone(outputs)
	for i, y := range outputs {
		switch h.Link {
		case network.Softmax, network.Exp:
			sums[i] = log(y)
		case network.Sigmoid:
			sums[i] = log(y) - log(1-y)
		}
	}
	return sums
}

// predictor fills dst with predictions for whole rows, from the given one on.
type predictor func(dst []float64, first int)

// repeat predicts a constant.
func (h *HeldOut) repeat(constant []float64) predictor {
	return func(dst []float64, first int) {
		for r := range len(dst) / h.width {
			if h.classes != nil {
				dst[r] = constant[h.classes[first+r]]
			} else {
				copy(dst[r*h.width:], constant)
			}
		}
	}
}

// chunks yields the predictions for all the rows, a few at a time, with the first of those.
func (h *HeldOut) chunks(predict predictor) iter.Seq2[int, []float64] {
	const chunkValues = 1 << 12
	return func(yield func(int, []float64) bool) {
		size := min(chunkValues/h.width+1, h.rows)
		buffer := make([]float64, size*h.width)
		for first := 0; first < h.rows; first += size {
			predicted := buffer[:min(size, h.rows-first)*h.width]
			if predict(predicted, first); !yield(first, predicted) {
				return
			}
			h.arena.Sweep(8 * len(predicted))
		}
	}
}

func (h *HeldOut) meanLoss(predict predictor) float64 { return h.clampedLoss(predict, math.Inf(1)) }

// clampedLoss is the mean loss if no target were further from zero than far.
func (h *HeldOut) clampedLoss(predict predictor, far float64) float64 {
	targets := len(h.targets) / h.rows
	var sum, total float64
	for first, predicted := range h.chunks(predict) {
		rows := len(predicted) / h.width
		var own []float64
		if h.Custom != nil {
			own = make([]float64, rows)
			h.Custom(predicted, h.targets[first*targets:][:rows*targets], own, make([]float64, len(predicted)))
		}
		for r := range rows {
			loss, weight := 0.0, h.weight(first+r)
			switch {
			case own != nil:
				loss = own[r]
			case h.classes != nil:
				loss = entropy(1, predicted[r])
			default:
				for o, y := range predicted[r*h.width:][:h.width] {
					t := h.targets[(first+r)*targets+min(o, targets-1)]
					if math.Abs(t) > far {
						t = math.Copysign(far, t)
					}
					loss += h.term(y, t, o)
				}
			}
			sum, total = sum+float64(weight*loss), total+weight
		}
	}
	return sum / total
}

func entropy(target, probability float64) float64 {
	if target == 0 {
		return 0
	}
	return float64(-target * portable.Log(max(probability, 1e-15)))
}

// term is the loss of one output y.
func (h *HeldOut) term(y, t float64, output int) float64 {
	switch e := y - t; {
	case h.Kind == network.Poisson:
		return e + entropy(t, y/t)
	case h.Kind == network.Quantile:
		return max(float64(-e*h.Quantiles[output]), float64(e*(1-h.Quantiles[output])))
	case h.Kind == network.CrossEntropy && h.Link == network.Softmax:
		return entropy(t, y)
	case h.Kind == network.CrossEntropy:
		return entropy(t, y) + entropy(1-t, 1-y)
	case h.Kind == network.Huber && math.Abs(e) > h.HuberDelta:
		return float64(h.HuberDelta * (math.Abs(e) - h.HuberDelta/2))
	default:
		return float64(e * e / 2)
	}
}

// outlying returns the part of a robust loss that comes from targets far outside
// the scale of the rest, which no model is expected to remove.
func (h *HeldOut) outlying(constant []float64) float64 {
	const far = 4
	if h.Kind != network.Huber && h.Kind != network.Quantile {
		return 0
	}
	return max(h.meanLoss(h.repeat(constant))-h.clampedLoss(h.repeat(constant), far), 0)
}

// tolerance is how much more of the loss is negligible than of a squared error.
// These losses grow with the error, and not with its square.
func (h *HeldOut) tolerance() float64 {
	if h.Kind == network.CrossEntropy || h.Kind == network.Quantile {
		return 1e4
	}
	return 1
}
