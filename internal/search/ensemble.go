package search

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rprop/rprop/internal/scratch"
	"github.com/rprop/rprop/network"
)

// Shares returns the share of each trial in the model, and then that of the
// constant. predict adds a trial's predictions of the held-out rows to dst.
func (s *Search) Shares(predict func(trial int, dst []float64) error) ([]float64, error) {
	shares := make([]float64, len(s.Trials)+1)
	leader := slices.Index(s.Trials, s.Leader())
	switch {
	case s.Combine == Each:
		for i := range s.Trials {
			shares[i] = 1
		}
		return shares, nil
	case s.Combine == Best || s.Salvaged != nil || s.Folds == 0:
		shares[leader] = 1
		return shares, nil
	}
	predictions := make([]predictor, len(shares))
	for i, t := range s.Trials {
		if !t.tried() {
			continue
		}
		values, err := scratch.Make[float64](s.held.arena, s.held.rows*s.held.width)
		if err == nil {
			err = predict(i, values)
		}
		if err != nil {
			return nil, err
		}
		predictions[i] = s.held.stored(values)
	}
	if s.held.Custom == nil || predictions[leader] == nil {
		predictions[len(s.Trials)] = s.held.repeat(s.constant)
	}
	weighed, loss, err := s.held.weigh(predictions, func(mean predictor, shares []float64) float64 {
		curved := s.CurvedShare(shares)
		linear := 1 - curved - shares[len(s.Trials)]
		return s.discounted(s.held.meanLoss(mean), float64(s.Optimism.Linear*linear)+float64(s.Optimism.Curved*curved))
	})
	if err != nil {
		return nil, err
	}
	if s.held.Custom == nil && !(s.discounted(loss, s.Optimism.Shares) < s.baseline) {
		shares[len(s.Trials)] = 1
		return shares, nil
	}
	if has := weighed[len(s.Trials)]; has < s.ConstantShare {
		for i := range s.Trials {
			weighed[i] *= (1 - s.ConstantShare) / (1 - has)
		}
		weighed[len(s.Trials)] = s.ConstantShare
	}
	return weighed, nil
}

// stored predicts the given values.
func (h *HeldOut) stored(values []float64) predictor {
	return func(dst []float64, first int) { copy(dst, values[first*h.width:]) }
}

// weigh returns a share for each predictor that is not nil, and the loss
// of their mean. It adds one at a time, any number of times, whichever most helps
// (Caruana et al., 2004), so the shares are coarse, and few are above zero.
func (h *HeldOut) weigh(predictions []predictor, lossOf func(mean predictor, shares []float64) float64) (shares []float64, least float64, err error) {
	const picks = 10
	sum, err := scratch.Make[float64](h.arena, h.rows*h.width)
	if err != nil {
		return nil, 0, err
	}
	counts := make([]float64, len(predictions))
	for n := 1.0; n <= picks; n++ {
		choice, chosenLoss := -1, 0.0
		for i, p := range predictions {
			if p == nil {
				continue
			}
			mean := func(dst []float64, first int) {
				p(dst, first)
				for j, before := range sum[first*h.width:][:len(dst)] {
					dst[j] = (before + dst[j]) / n
				}
			}
			if loss := lossOf(mean, sharesWith(counts, i, n)); choice < 0 || loss < chosenLoss {
				choice, chosenLoss = i, loss
			}
		}
		for first, chosen := range h.chunks(predictions[choice]) {
			for j, v := range chosen {
				sum[first*h.width+j] += v
			}
		}
		// A further candidate must repay the time that its networks take to predict.
		const worthwhile = 1.5e-3
		if n == 1 || chosenLoss < least-float64(worthwhile*math.Abs(least)) {
			least, shares = chosenLoss, sharesWith(counts, choice, n)
		}
		counts[choice]++
	}
	return shares, least, nil
}

// sharesWith returns the shares after one more pick, of so many in all.
func sharesWith(counts []float64, pick int, picks float64) []float64 {
	shares := slices.Clone(counts)
	shares[pick]++
	for i := range shares {
		shares[i] /= picks
	}
	return shares
}

// CurvedShare returns the sum of the shares of trials with hidden layers.
func (s *Search) CurvedShare(shares []float64) (sum float64) {
	for i, t := range s.Trials {
		if !t.convex() {
			sum += shares[i]
		}
	}
	return sum
}

// Describe names the networks that have a share, given the number of their inputs.
func (s *Search) Describe(shares []float64, inputs int) string {
	var kinds []string
	counts := map[string]int{}
	for i, t := range s.Trials {
		if kind := t.describe(inputs); shares[i] > 0 {
			if counts[kind] == 0 {
				kinds = append(kinds, kind)
			}
			if counts[kind] += s.Kept(); s.merges(i) {
				counts[kind] -= s.Kept() - 1
			}
		}
	}
	for i, kind := range kinds {
		if counts[kind] > 1 {
			kinds[i] = fmt.Sprintf("%d × %s", counts[kind], kind)
		}
	}
	if kinds == nil {
		return "a constant, as nothing predicted held-out rows better"
	}
	if shares[len(s.Trials)] > 0 {
		kinds = append(kinds, "a constant")
	}
	return strings.Join(kinds, " + ")
}

// Optimism is how much the choice of the best of many epochs and penalties flatters
// a candidate without hidden layers, and one with, and how much the choice of shares
// flatters the ensemble. Each is in nats of log-likelihood over all the held-out rows.
type Optimism struct{ Linear, Curved, Shares float64 }

// discounted returns a held-out loss without so many nats of optimism. For values,
// the loss stands for the variance of the noise.
func (s *Search) discounted(loss, nats float64) float64 {
	const fewRows = 16 // which allow few guesses, and could never show a large gain
	perRow := nats / (float64(s.held.rows)/s.Repetition + fewRows)
	if s.held.Kind == network.CrossEntropy {
		return loss + perRow
	}
	return loss + float64(2*perRow*s.size(loss))
}

func (s *Search) merges(trial int) bool { return s.Combine == Weighed && s.Trials[trial].convex() }

// Merged returns the networks of a trial or, if it is a search's candidate with no
// hidden layer, one with the mean of their weights. That predicts as well, and faster.
func (s *Search) Merged(trial int, nets []*network.Network[float64]) []*network.Network[float64] {
	if !s.merges(trial) {
		return nets
	}
	mean := nets[0].Params()
	for i := range mean {
		for _, other := range nets[1:] {
			mean[i] += other.Params()[i]
		}
		mean[i] /= float64(len(nets))
	}
	return nets[:1]
}
