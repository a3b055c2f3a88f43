package rprop

import (
	"math"
)

// trial is a candidate in training, with a member for each fold. They keep in
// step, so that their pooled loss, which is far steadier than any one's, chooses
// the epoch.
type trial[P Float] struct {
	candidate
	members []*member[P]
	standing
	history []Epoch
}

// standing is what a trial has achieved.
type standing struct {
	Stop      StopReason // zero while it trains
	BestLoss  float64
	BestEpoch int
	// Mark is the loss at the last real progress, or the start of the phase.
	Mark      float64
	MarkEpoch int
	Phase     int
	// PhaseMark is BestLoss as the phase began.
	PhaseMark float64
}

const (
	// untried stands for an infinite loss, which JSON cannot hold.
	untried = math.MaxFloat64
	// leastProgress is the share by which a loss must fall to count as progress.
	leastProgress = 0.001
	// negligibleLoss is an error of about 0.001 standard deviations.
	negligibleLoss = 1e-6
)

func (t *trial[P]) tried() bool { return t.BestLoss < untried || t.Stop == StopDiverged }

// pooled returns the members' last epoch as one.
func (t *trial[P]) pooled(number int) (e Epoch, steepest float64) {
	var trainingWeight, validationWeight float64
	for _, m := range t.members {
		e.TrainingLoss += float64(m.trainingLoss * m.trainer.weight)
		e.ValidationLoss += float64(m.validationLoss * m.weight)
		trainingWeight, validationWeight = trainingWeight+m.trainer.weight, validationWeight+m.weight
		steepest = max(steepest, m.steepest)
	}
	return Epoch{number, e.TrainingLoss / trainingWeight, e.ValidationLoss / validationWeight}, steepest
}

// review takes stock once all of t's members have finished the contest's epoch.
func (c *contest[P]) review(t *trial[P]) error {
	e, steepest := t.pooled(c.epoch)
	if !finite(e.ValidationLoss) {
		t.Stop = StopDiverged
		return nil
	}
	if e.ValidationLoss < t.BestLoss {
		t.BestLoss, t.BestEpoch = e.ValidationLoss, e.Number
		for _, m := range t.members {
			m.keep()
		}
	}
	if e.Number == 0 {
		return nil
	}
	t.history = append(t.history, e)
	if e.ValidationLoss < t.Mark*(1-leastProgress) {
		t.Mark, t.MarkEpoch = e.ValidationLoss, e.Number
	}
	switch {
	case e.TrainingLoss < c.opts.LossGoal:
		t.Stop = StopLossGoal
	case steepest < c.opts.GradientThreshold:
		t.Stop = StopGradient
	case c.patience < 0:
	case e.ValidationLoss < negligibleLoss && c.opts.LossGoal == 0 && c.opts.GradientThreshold == 0:
		t.Stop = StopConverged
	case e.Number-t.MarkEpoch < c.patience:
	case t.Phase+1 < len(t.phases) && t.BestLoss < t.PhaseMark*(1-leastProgress):
		t.Phase, t.PhaseMark, t.Mark, t.MarkEpoch = t.Phase+1, t.BestLoss, untried, e.Number
		return t.enterPhase()
	case c.validated:
		t.Stop = StopValidation
	default:
		t.Stop = StopStalled
	}
	return nil
}

func (t *trial[P]) enterPhase() error {
	for _, m := range t.members {
		if err := m.trainer.SetRule(t.phases[t.Phase]); err != nil {
			return err
		}
	}
	return nil
}
