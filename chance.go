package rprop

import "github.com/rprop/rprop/network"

// guessLoss is the usual loss of a model that always predicts the targets' means.
func guessLoss(task Task, targets []columnSummary) (loss float64) {
	for _, t := range targets {
		switch task {
		case Regression:
			loss += 0.5 // once they are scaled
		case Classification:
			loss += entropyTerm(t.mean)
		case MultiLabel:
			loss += entropyTerm(t.mean) + entropyTerm(1-t.mean)
		}
	}
	return loss
}

func entropyTerm(p float64) float64 { return float64(-p * portableLog(max(p, 0))) }

// isPuzzle says whether a finished fit should start again, and learn every row by heart.
//
// Puzzles such as parity and the two spirals have no row to spare: one that is
// held out is predicted no better than by tossing a coin, so validation keeps a
// network that has learnt nothing. Fit overrules it only where that costs no
// accuracy even if the targets are noise: in a small set with two equally common
// outcomes, for which the caller has asked for no kind of validation. As the
// probabilities would be far too sure of noise, the set must also look made up:
// points in a plane, or one row for each line of a truth table.
func (p *problem[T]) isPuzzle(report *Report) bool {
	const (
		mostRows = 1024
		// luck is the likelihood, in nats over all validation rows, that chance may gain.
		luck = 3
	)
	o, target := p.opts, p.targets[0]
	oneOutcome := p.outputs == 1 || p.outputs == 2 && p.task == Classification
	// Only two values in near equal numbers deviate by half their range.
	coin := oneOutcome && target.deviation > 0.995*target.halfRange
	madeUp := p.inputs <= 2 || p.rows == 1<<min(p.inputs, 30)
	if !coin || !madeUp || p.rows > mostRows || o.Validation.method != byDefault || o.Start != nil || o.Loss != network.AutoLoss ||
		p.splits[0].validation == nil || report.BestEpoch == 0 || report.Stop != StopValidation {
		return false
	}
	judges := 0
	for _, s := range p.splits {
		judges += len(s.validation)
	}
	return (p.guessLoss-report.History[report.BestEpoch-1].ValidationLoss)*float64(judges) < luck
}
