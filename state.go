package rprop

import (
	"fmt"
	"math"
	"slices"
)

// State is all that a [Trainer] has learnt. Its vectors are in the order of
// [network.Network.Indexes].
type State[T Float] struct {
	Weights []T
	Steps   []T
	Signs   []T // of the remembered gradient: −1, 0 or 1
	Moves   []T // the last ones, for the AIFH variant only

	LastLoss  float64 // that iRprop+ compares with; +Inf at the start
	Epochs    int
	Batches   int     // done in an epoch that was cancelled
	BatchLoss float64 // summed over those
}

// State returns a copy of the trainer's state.
func (t *Trainer[T]) State() State[T] {
	s := State[T]{LastLoss: t.optimizer.lastLoss, Epochs: t.epochs, Batches: t.batch, BatchLoss: t.epochLoss}
	for _, v := range t.vectors(&s) {
		*v.saved = make([]T, 0, t.net.NumWeights())
		for _, i := range t.net.Indexes() {
			*v.saved = append(*v.saved, v.live[i])
		}
	}
	return s
}

// SetState replaces the trainer's state. With the same data and settings, and
// any number of workers, it goes on exactly as the trainer that s came from.
// After an error nothing has changed.
func (t *Trainer[T]) SetState(s State[T]) error {
	for _, v := range t.vectors(&s) {
		if len(*v.saved) != t.net.NumWeights() {
			return fmt.Errorf("%w: %d %ss for %d weights", ErrShape, len(*v.saved), v.name, t.net.NumWeights())
		}
		if i := slices.IndexFunc(*v.saved, func(x T) bool { return !finite(float64(x)) }); i >= 0 {
			return fmt.Errorf("%w: %s %d is %v", ErrNotFinite, v.name, i, (*v.saved)[i])
		}
	}
	if i := slices.IndexFunc(s.Signs, func(sign T) bool { return sign != signOf(sign, 0) }); i >= 0 {
		return fmt.Errorf("%w: sign %d is %v", ErrSetting, i, s.Signs[i])
	}
	if i := slices.IndexFunc(s.Moves, func(move T) bool { return math.Abs(float64(move)) > 2*largestSetting }); i >= 0 {
		return fmt.Errorf("%w: move %d is %v", ErrSetting, i, s.Moves[i])
	}
	if s.Epochs < 0 || s.Batches < 0 || s.Batches >= len(t.batches) {
		return fmt.Errorf("%w: epoch %d, batch %d of %d", ErrSetting, s.Epochs, s.Batches, len(t.batches))
	}
	if err := checkSteps(s.Steps); err != nil {
		return err
	}

	for _, v := range t.vectors(&s) {
		saved := *v.saved
		for _, i := range t.net.Indexes() {
			v.live[i], saved = saved[0], saved[1:]
		}
	}
	t.optimizer.lastLoss, t.epochs, t.batch, t.epochLoss = s.LastLoss, s.Epochs, s.Batches, s.BatchLoss
	t.shuffle()
	return nil
}

type stateVector[T Float] struct {
	name  string
	saved *[]T
	live  []T
}

func (t *Trainer[T]) vectors(s *State[T]) []stateVector[T] {
	o := t.optimizer
	vectors := []stateVector[T]{{"weight", &s.Weights, t.net.Params()}, {"step", &s.Steps, o.steps}, {"sign", &s.Signs, o.signs}}
	if o.rule.Variant == AIFH {
		vectors = append(vectors, stateVector[T]{"move", &s.Moves, o.moves})
	}
	return vectors
}
