package rprop

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/rprop/rprop/internal/enum"
	"github.com/rprop/rprop/internal/prepare"
	"github.com/rprop/rprop/internal/search"
	"github.com/rprop/rprop/kernel"
)

// StopReason says why training ended.
type StopReason int

// The reasons. Each comes with a usable model.
const (
	StopEpochs     StopReason = iota + 1 // the limit on epochs was reached
	StopValidation                       // the validation loss stopped falling
	StopStalled                          // the training loss stopped falling
	StopConverged                        // the training rows are fitted all but exactly
	StopLossGoal                         // see [Options.LossGoal]
	StopGradient                         // see [Options.GradientThreshold]
	StopTimeLimit                        // see [Options.TimeLimit]
	StopCallback                         // [Options.OnEpoch] asked to stop
	StopCancelled                        // the context ended
	StopDiverged                         // the loss was no longer finite
)

var stopNames = enum.Names[StopReason]{
	"not stopped", "epoch limit", "validation stopped improving", "stalled", "converged", "loss goal",
	"gradient threshold", "time limit", "stopped by callback", "cancelled", "diverged",
}

func (r StopReason) String() string { return stopNames.Of(r) }

// MarshalText returns the reason's name.
func (r StopReason) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText sets the reason from its name.
func (r *StopReason) UnmarshalText(name []byte) error { return stopNames.Parse(r, "stop reason", name) }

var stopReasons = map[search.Stop]StopReason{
	search.Running: StopEpochs, search.OutOfEpochs: StopEpochs, search.ValidationStalled: StopValidation, search.TrainingStalled: StopStalled,
	search.Converged: StopConverged, search.LossGoalMet: StopLossGoal, search.GradientSmall: StopGradient,
	search.OutOfTime: StopTimeLimit, search.Asked: StopCallback, search.Cancelled: StopCancelled, search.Diverged: StopDiverged,
}

// Epoch is a pass over the rows, as a point on a learning curve. Its losses are weighted means over rows
// and over folds, without penalties, and on scaled targets for a regression.
type Epoch struct {
	Number int // from 1
	// TrainingLoss is that of the weights that the epoch ended with, on a sample of
	// the training rows, or on all if there is a LossGoal. Under a published rule it
	// is that of the weights that the epoch began with.
	TrainingLoss float64
	// ValidationLoss is that of the weights that the epoch ended with. If there
	// are no validation rows, it is measured on the training rows.
	ValidationLoss float64
}

// Progress is what [Options.OnEpoch] is told.
type Progress struct {
	// Epoch is that of the best candidate among those still in training.
	Epoch
	// Validated says whether there are validation rows.
	Validated bool
	// Done estimates the share of the work that is done. It never falls.
	Done    float64
	Elapsed time.Duration
}

// Report describes a call of [Fit] and the model that it returned.
type Report struct {
	Stop StopReason
	// Description says in a line what was trained and how.
	Description string
	// Epochs is how many the best candidate ran, and BestEpoch is the one whose
	// weights were kept. History is its learning curve.
	Epochs, BestEpoch int
	History           []Epoch

	// Training measures the model on the rows that it learnt from or, where Fit chose
	// to hold out one part of a large set, on a sample of them. Validation is
	// for held-out rows, each predicted only by the networks that did not learn from
	// it, although it helped to choose them and their epoch. Each row counts once,
	// whatever its weight. They are nil if there are no such rows, or if the context
	// has ended.
	Training, Validation *Metrics
	// CrossValidation is Validation if that comes from several folds, and so is an
	// estimate and not a measure of the model itself. Otherwise it is nil.
	CrossValidation *Metrics
	// Baseline measures the best constant prediction on the held-out rows, or else on all.
	Baseline *Metrics
	// Constant says that nothing predicted held-out rows better than that, so that
	// the model is that constant. [NoValidation] fits the rows regardless.
	Constant bool
	// Resumed says that the run went on from a checkpoint.
	Resumed bool

	// Batch is the most rows in an update, or [WholeSet].
	Batch   int
	Kernel  kernel.Path
	Elapsed time.Duration
}

// onEpoch passes over the epochs that a run repeats after it is given more.
func (f *fitting[P, T]) onEpoch(began time.Time, from *checkpoint) func(*search.Trial, float64) bool {
	if f.opts.OnEpoch == nil {
		return nil
	}
	return func(t *search.Trial, done float64) bool {
		if from != nil && len(t.History) <= from.Reached {
			return false
		}
		last, elapsed := t.History[len(t.History)-1], time.Since(began)
		if f.opts.TimeLimit > 0 {
			done = min(max(done, elapsed.Seconds()/f.opts.TimeLimit.Seconds()), 1)
		}
		return f.opts.OnEpoch(Progress{
			Epoch: Epoch{len(t.History), last.Training, last.Validation}, Validated: f.recipe.Folds > 0, Done: done, Elapsed: elapsed,
		})
	}
}

// report leaves out the time.
func (f *fitting[P, T]) report(ctx context.Context, model *Model[T], interruption search.Stop) Report {
	best := f.search.Leader()
	r := Report{
		Stop: stopReasons[cmp.Or(interruption, f.search.Outcome())], Description: f.describe(), Epochs: len(best.History), BestEpoch: best.BestEpoch,
		Constant: f.shares[len(f.learners)] == 1, Batch: f.recipe.Batch, Kernel: f.learners[0][0].path,
	}
	for i, losses := range best.History {
		r.History = append(r.History, Epoch{i + 1, losses.Training, losses.Validation})
	}
	if f.recipe.Updates == 1 {
		r.Batch = WholeSet
	}
	if f.search.Salvaged == nil {
		f.measure(ctx, model, &r)
	}
	return r
}

// trainingSample is enough rows to set beside the held-out ones. All of a large set
// would take a good part of a short run.
const trainingSample = 8192

// measure leaves out whatever is cancelled, or overflows the model.
func (f *fitting[P, T]) measure(ctx context.Context, model *Model[T], r *Report) {
	learnt := f.used
	if len(f.split.Ends) == 1 {
		learnt = f.split.Rows[f.split.Held():]
		if f.opts.Validation.method == byDefault { // they are shuffled
			learnt = learnt[:min(len(learnt), max(f.split.Held(), trainingSample))]
		}
	}
	e := model.NewEvaluator()
	if evaluate(ctx, e, model, f.training, learnt) == nil {
		r.Training, r.Baseline = unlessFailed(e.Metrics()), unlessFailed(e.Baseline())
	}
	if f.recipe.Folds == 0 {
		return
	}
	e = model.NewEvaluator()
	judges, rows := f.judges()
	for fold := range f.recipe.Folds {
		part, err := rows, error(nil)
		if f.recipe.Folds > 1 {
			first, end := f.split.Part(fold)
			part = rows[first:end]
			model, err = f.model(fold)
		}
		if err != nil || evaluate(ctx, e, model, judges, part) != nil {
			return
		}
	}
	if r.Validation, r.Baseline = unlessFailed(e.Metrics()), unlessFailed(e.Baseline()); f.recipe.Folds > 1 {
		r.CrossValidation = r.Validation
	}
}

func unlessFailed(m Metrics, err error) *Metrics {
	if err != nil {
		return nil
	}
	return &m
}

// evaluate works in parts of a few milliseconds, to notice the end of ctx.
func evaluate[T Float](ctx context.Context, e *Evaluator[T], model *Model[T], examples *prepare.Examples[T], rows []int32) error {
	size := min(256+1<<29/model.predictor.NumWeights(), 1+1<<20/model.Outputs(), 1<<13, len(rows))
	predictions := make([]T, size*model.Outputs())
	temporary := examples.Arena.Temporary()
	defer temporary.Close()
	set, err := prepare.NewRowSet(temporary, rows)
	if err != nil {
		return err
	}
	temporary.Evict()
	for part := range set.Chunks(size) {
		x, y := examples.Subset(part)
		predicted := predictions[:len(part)*model.Outputs()]
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := model.PredictMatrix(predicted, x); err != nil {
			return err
		}
		if err := e.AddPredictions(predicted, y); err != nil {
			return err
		}
	}
	return nil
}

func (f *fitting[P, T]) describe() string {
	r, parts := &f.recipe, []string{f.search.Describe(f.shares, f.shapes[0].Inputs+f.shapes[0].Sparse)}
	switch {
	case r.Published:
		parts = append(parts, f.opts.Rule.Variant.String())
	case r.Updates > 1:
		parts = append(parts, fmt.Sprintf("batches of %d", r.Batch))
	}
	switch _, judges := f.judges(); {
	case r.Folds > 1 && len(judges) == len(f.used):
		parts = append(parts, fmt.Sprintf("%d-fold cross-validation", r.Folds))
	case r.Folds > 1:
		parts = append(parts, fmt.Sprintf("validated on %d rows in %d folds", len(judges), r.Folds))
	case r.Folds == 1:
		parts = append(parts, fmt.Sprintf("validated on %d rows", len(judges)))
	case f.opts.Validation.method == byDefault && len(f.used) > 1:
		parts = append(parts, "no validation, as no row can be spared")
	default:
		parts = append(parts, "no validation")
	}
	if wild := f.weighted - len(f.used); wild > 0 {
		parts = append(parts, fmt.Sprintf("without %d of the rows, whose targets lie far from all others", wild))
	}
	if setbacks := f.search.Leader().Setbacks; setbacks > 0 {
		parts = append(parts, fmt.Sprintf("steps cut after each of %d blow-ups", setbacks))
	}
	return strings.Join(parts, ", ")
}
