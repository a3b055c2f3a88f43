package rprop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/rprop/rprop/internal/search"
	"github.com/rprop/rprop/internal/tensorfile"
	"github.com/rprop/rprop/kernel"
	"github.com/rprop/rprop/network"
)

// learner is the [search.Learner] of Fit. It uses only what any program can call.
type learner[P Float] struct {
	// The weights of net jitter about a minimum, so it is their running mean that is judged.
	net, judged, best *network.Network[P]
	parts             []search.Part
	factors           []float64 // on each input's penalties; nil unless inputs are selected
	groups            []Group
	rule              Rule
	path              kernel.Path
	watchGradient     bool
	onTrainingRows    bool // it is validated on those

	training *Objective[P]
	trainer  *Trainer[P]
	finisher *LBFGS[P]
	// validation is nil for a learner that only follows the others. If sample is
	// not, it measures the judged weights on some training rows.
	validation, sample *Objective[P]

	in      search.Instruction
	place   learnerPlace
	resumed *LBFGSState[P] // for the finisher, once that is made
}

// learnerPlace lets a learner carry on from any update.
type learnerPlace struct {
	begun, trained, batches int // the last epoch begun, the last finished, and the updates between
	result                  search.Result
}

// learnerData is the rows of one learner. Sample may be nil, and so may validation.
type learnerData[P Float] struct{ training, validation, sample *network.Data[P] }

// newLearner follows a published rule unless config has a Momentum.
func newLearner[P Float](net *network.Network[P], data learnerData[P], config Config, selects bool) (l *learner[P], err error) {
	l = &learner[P]{net: net, judged: net.Clone(), best: net.Clone(), parts: search.Parts(net, selects), rule: config.Rule}
	if selects {
		l.factors = slices.Repeat([]float64{1}, net.Inputs())
	}
	l.onTrainingRows = data.validation == data.training
	if config.Momentum != 0 {
		config.Schedule = func(epoch float64) float64 {
			return l.in.StepFrom + float64((l.in.StepTo-l.in.StepFrom)*(epoch-math.Floor(epoch)))
		}
	}
	if l.training, err = NewObjective(net, data.training, config); err == nil {
		l.trainer, err = NewTrainerFrom(net, l.training, config)
	}
	if err == nil {
		l.path = l.trainer.Kernel()
	}
	if err == nil && data.validation != nil {
		l.validation, err = NewObjective(l.judged, data.validation, config)
	}
	if err == nil && data.sample != nil {
		l.sample, err = NewObjective(l.judged, data.sample, config)
	}
	return l, err
}

func (l *learner[P]) Train(ctx context.Context, in search.Instruction) (search.Result, error) {
	l.in = in
	err := l.begin()
	if err == nil && l.place.trained < in.Epoch {
		if in.Finishing {
			err = l.iterate(ctx)
		} else {
			err = l.runEpoch(ctx)
		}
	}
	if errors.Is(err, ErrDiverged) {
		l.place.trained, l.place.result.TrainingLoss, err = in.Epoch, math.NaN(), nil
	}
	var result search.Result
	if err == nil {
		result, err = l.Judge(ctx)
	}
	if ctx.Err() != nil {
		return result, nil
	}
	return result, err
}

// begin does what comes before an epoch's first update.
func (l *learner[P]) begin() (err error) {
	first := l.place.begun < l.in.Epoch
	if first {
		l.place = learnerPlace{begun: l.in.Epoch, trained: l.in.Epoch - 1}
	}
	if first && l.in.Rewind {
		l.finisher, l.resumed = nil, nil
		copy(l.judged.Params(), l.best.Params())
		state := l.trainer.State()
		state.Weights, state.Means, state.Squares = network.Gather(l.best, l.best.Params()), nil, nil
		state.Epochs, state.Batches, state.BatchLoss = l.in.Epoch, 0, 0
		if err := l.trainer.SetState(state); err != nil {
			return err
		}
	}
	if first && l.factors != nil && (!l.in.Finishing || l.in.NewRound) {
		search.Reweigh(l.factors, l.parts, l.judged.Params(), l.in.Selection)
	}
	switch {
	case !l.in.Finishing:
		return l.trainer.SetGroups(l.currentGroups())
	case l.finisher == nil:
		l.finisher, err = NewLBFGS(l.net, l.training, LBFGSConfig{Pairs: finishPairs(l.net.NumWeights()), Groups: l.currentGroups()})
		if err == nil && l.resumed != nil {
			err = asFormatError(l.finisher.SetState(*l.resumed))
		}
		l.resumed = nil
	case l.in.NewRound:
		err = l.finisher.SetGroups(l.currentGroups())
	}
	return err
}

// finishPairs gives a small network a long memory, and keeps a large one's small.
func finishPairs(weights int) int { return min(max(1<<17/weights, 3), 50) }

// currentGroups gives each part of the weights the penalty of its kind, unless the caller's rule has one.
func (l *learner[P]) currentGroups() []Group {
	l.groups = l.groups[:0]
	for _, part := range l.parts {
		step, penalty := l.in.Of(part, l.factors)
		g := Group{First: part.First, End: part.End, L1: penalty.L1 + l.rule.L1, L2: penalty.L2 + l.rule.L2}
		if !l.in.Finishing {
			g.Step = step
		}
		if last := len(l.groups) - 1; last >= 0 && l.groups[last] == (Group{First: l.groups[last].First, End: g.First, Step: g.Step, L1: g.L1, L2: g.L2}) {
			l.groups[last].End = g.End
		} else {
			l.groups = append(l.groups, g)
		}
	}
	return l.groups
}

func (l *learner[P]) runEpoch(ctx context.Context) error {
	// Weights change little from one update to the next, so a few samples make their mean.
	const samples = 8
	batches, every := l.trainer.Batches(), l.trainer.Batches()
	memory := l.in.Memory * float64(batches)
	if memory > 0 {
		every = min(max(int(memory/samples), 2), batches)
	}
	for l.place.batches < batches {
		loss, done, err := l.trainer.StepBatch(ctx)
		if err != nil {
			return err
		} else if done {
			l.place.result.TrainingLoss = loss
		}
		if l.place.batches++; (batches-l.place.batches)%every == 0 {
			if err := l.trainer.Average(l.judged, 1/(1+memory/float64(every))); err != nil {
				return err
			}
		}
	}
	l.endEpoch(l.trainer.Gradient())
	return nil
}

func (l *learner[P]) iterate(ctx context.Context) error {
	loss, err := l.finisher.Step(ctx)
	if err != nil && !errors.Is(err, ErrStalled) {
		return err
	}
	l.place.result.TrainingLoss, l.place.result.Stationary = loss, err != nil
	copy(l.judged.Params(), l.net.Params())
	l.endEpoch(l.finisher.Gradient())
	return nil
}

func (l *learner[P]) endEpoch(gradient []P) {
	if l.place.trained = l.in.Epoch; l.watchGradient {
		l.place.result.Steepest = float64(max(slices.Max(gradient), -slices.Min(gradient)))
	}
}

func (l *learner[P]) Judge(ctx context.Context) (r search.Result, err error) {
	if r = l.place.result; math.IsNaN(r.TrainingLoss) || l.validation == nil {
		r.ValidationLoss = r.TrainingLoss
		return r, nil
	}
	r.Weight = l.validation.Weight(0, l.validation.Rows())
	if r.ValidationLoss, err = meanLoss(ctx, l.validation); err == nil && l.sample != nil {
		r.TrainingLoss, err = meanLoss(ctx, l.sample)
	} else if l.onTrainingRows && l.in.Memory > 0 {
		r.TrainingLoss = r.ValidationLoss
	}
	return r, err
}

func meanLoss[P Float](ctx context.Context, o *Objective[P]) (float64, error) {
	loss, err := o.Loss(ctx)
	return loss / o.Weight(0, o.Rows()), err
}

func (l *learner[P]) Keep() { copy(l.best.Params(), l.judged.Params()) }

// predictHeldOut passes use the best weights' outputs for the validation rows, a few at a time.
func (l *learner[P]) predictHeldOut(use func(first int, outputs []P)) error {
	copy(l.judged.Params(), l.best.Params())
	width, rows := l.net.Outputs(), l.validation.Rows()
	chunk := min(max(1<<16/width, kernel.PanelRows[P]()), rows)
	buffer := make([]P, chunk*width)
	for first := 0; first < rows; first += chunk {
		end := min(first+chunk, rows)
		outputs := buffer[:(end-first)*width]
		if err := l.validation.Outputs(context.Background(), outputs, first, end); err != nil {
			return err
		}
		use(first, outputs)
	}
	return nil
}

// close lets go of all but the best weights, to leave room for the model.
func (l *learner[P]) close() {
	for _, o := range []*Objective[P]{l.training, l.validation, l.sample} {
		if o != nil {
			o.Close()
		}
	}
	*l = learner[P]{best: l.best, path: l.path}
}

// storedVectors names all that a checkpoint holds with a value for each weight.
func storedVectors[P Float](s *State[P], judged, best *[]P) map[string]*[]P {
	return map[string]*[]P{
		"weight": &s.Weights, "step": &s.Steps, "sign": &s.Signs, "move": &s.Moves, "mean": &s.Means, "square": &s.Squares,
		"judged": judged, "best": best,
	}
}

func (l *learner[P]) Store(file tensorfile.File, prefix string) {
	s, p := l.trainer.State(), l.place
	judged, best := network.Gather(l.net, l.judged.Params()), network.Gather(l.net, l.best.Params())
	for name, vector := range storedVectors(&s, &judged, &best) {
		tensorfile.SetVector(file, prefix+name, *vector)
	}
	curvature := cmp.Or(l.resumed, &LBFGSState[P]{})
	if l.finisher != nil {
		*curvature = l.finisher.State()
	}
	tensorfile.SetVector(file, prefix+"pairs", slices.Concat(slices.Concat(curvature.Moves...), slices.Concat(curvature.Changes...)))
	var stationary int32
	if p.result.Stationary {
		stationary = 1
	}
	tensorfile.SetVector(file, prefix+"counts", []int32{
		int32(s.Epochs), int32(s.Batches), int32(min(s.Updates, math.MaxInt32)), int32(p.begun), int32(p.trained), int32(p.batches), stationary,
	})
	tensorfile.SetVector(file, prefix+"scalars", append([]float64{s.LastLoss, s.BatchLoss, p.result.TrainingLoss, p.result.Steepest}, l.factors...))
}

func (l *learner[P]) Restore(file tensorfile.File, prefix string) error {
	counts, countsErr := tensorfile.Values[int32](file, prefix+"counts", 7)
	scalars, scalarsErr := tensorfile.Values[float64](file, prefix+"scalars", 4+len(l.factors))
	pairs, pairsErr := tensorfile.Vector[P](file, prefix+"pairs")
	if err := cmp.Or(countsErr, scalarsErr, pairsErr); err != nil {
		return err
	}
	s := State[P]{Epochs: int(counts[0]), Batches: int(counts[1]), Updates: int(counts[2]), LastLoss: scalars[0], BatchLoss: scalars[1]}
	l.place = learnerPlace{int(counts[3]), int(counts[4]), int(counts[5]), search.Result{
		TrainingLoss: scalars[2], Steepest: scalars[3], Stationary: counts[6] != 0,
	}}
	copy(l.factors, scalars[4:])
	var judged, best []P
	for name, vector := range storedVectors(&s, &judged, &best) {
		var err error
		if *vector, err = tensorfile.Vector[P](file, prefix+name); err != nil {
			return err
		}
		if slices.ContainsFunc(*vector, func(v P) bool { return !kernel.Finite(v) }) {
			return fmt.Errorf("%w: %s%s is not finite", ErrFormat, prefix, name)
		}
	}
	size := l.net.NumWeights()
	if len(pairs)%(2*size) != 0 {
		return fmt.Errorf("%w: %spairs holds no whole number of them", ErrFormat, prefix)
	}
	l.finisher, l.resumed = nil, &LBFGSState[P]{
		Weights: s.Weights, Moves: slices.Collect(slices.Chunk(pairs[:len(pairs)/2], size)), Changes: slices.Collect(slices.Chunk(pairs[len(pairs)/2:], size)),
	}
	return asFormatError(cmp.Or(l.trainer.SetState(s), network.Scatter(l.net, l.judged.Params(), judged), network.Scatter(l.net, l.best.Params(), best)))
}
