package rprop

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"
)

// Fit learns to predict the targets y from the inputs x, one row of each for
// every example. It scales the data, chooses what opts leaves open, trains until
// that stops helping, and returns the best weights that it saw.
//
// Reaching a limit, diverging and the end of ctx are not errors: each gives a
// usable model, and a reason in the report. If a checkpoint cannot be written
// once training is under way, Fit returns the model so far and the error.
//
// Unless time ends it, the model depends on the data and the options alone, and
// not on the number of workers. Fit neither changes nor keeps x and y.
func Fit[T Float](ctx context.Context, x, y [][]T, opts Options) (*Model[T], Report, error) {
	if opts.ClassWeights != nil {
		return nil, Report{}, fmt.Errorf("%w: class weights are for FitClasses", ErrSetting)
	}
	return fit(ctx, ownSet[T]{x: x, y: y}, &opts)
}

// FitClasses is [Fit] for a classifier. The labels are any integers, and the
// model has an output for each distinct one.
func FitClasses[T Float](ctx context.Context, x [][]T, labels []int, opts Options) (*Model[T], Report, error) {
	if opts.Task == MultiLabel {
		return nil, Report{}, fmt.Errorf("%w: FitClasses takes one label for each row; Fit takes several", ErrSetting)
	}
	opts.Task = Classification
	return fit(ctx, ownSet[T]{x: x, labels: labels}, &opts)
}

func fit[T Float](ctx context.Context, given ownSet[T], opts *Options) (*Model[T], Report, error) {
	began := time.Now()
	if err := opts.check(); err != nil {
		return nil, Report{}, err
	}
	p, err := newProblem(given, opts)
	if err != nil {
		return nil, Report{}, err
	}
	if opts.Precision == Float64 {
		return fitIn[float64](ctx, p, began)
	}
	return fitIn[float32](ctx, p, began)
}

// fitIn does the rest in precision P.
func fitIn[P, T Float](ctx context.Context, p *problem[T], began time.Time) (*Model[T], Report, error) {
	data, err := packSplits[P](p)
	if err != nil {
		return nil, Report{}, err
	}
	c, err := newContest(p.recipe, data, p.opts, began)
	if err != nil {
		return nil, Report{}, err
	}
	defer c.close()
	if p.opts.Checkpoint != "" || p.opts.Resume != "" {
		c.identity = p.identity()
	}
	if err := c.resume(); err != nil {
		return nil, Report{}, err
	}
	if err := c.save(); err != nil {
		return nil, Report{}, err
	}
	stop, saveErr := c.run(ctx)

	winners := c.winners()
	spec := p.spec
	for _, t := range winners {
		for _, m := range t.members {
			net, err := m.result(t.tried())
			if err != nil {
				return nil, Report{}, err
			}
			spec.Networks = append(spec.Networks, net)
		}
	}
	model, err := NewModel[T](spec)
	if err != nil {
		return nil, Report{}, err
	}
	best := winners[0]
	report := Report{
		Stop: cmp.Or(stop, best.Stop, StopEpochs), Description: c.describe(winners),
		Epochs: len(best.history), BestEpoch: best.BestEpoch, History: best.history,
		Batch: cmp.Or(p.recipe.batch, WholeSet), Kernel: best.members[0].trainer.Kernel(),
	}
	p.measure(ctx, model, &report)
	report.Elapsed = time.Since(began)
	return model, report, saveErr
}

// measure fills in the report's metrics.
func (p *problem[T]) measure(ctx context.Context, model *Model[T], report *Report) {
	if len(p.splits) == 1 {
		report.Training = metricsOf(model, func(e *Evaluator[T]) error { return p.training.addTo(ctx, e, p.splits[0].training) })
		report.Validation = metricsOf(model, func(e *Evaluator[T]) error { return p.validation.addTo(ctx, e, p.splits[0].validation) })
		return
	}
	report.Training = metricsOf(model, func(e *Evaluator[T]) error { return p.training.addTo(ctx, e, p.rows) })
	report.CrossValidation = metricsOf(model, func(e *Evaluator[T]) (err error) {
		for fold, s := range p.splits {
			spec := p.spec
			for i := fold; i < len(model.spec.Networks); i += len(p.splits) {
				spec.Networks = append(spec.Networks, model.spec.Networks[i])
			}
			if e.model, err = NewModel[T](spec); err != nil {
				return err
			}
			if err := p.training.addTo(ctx, e, s.validation); err != nil {
				return err
			}
		}
		return nil
	})
}

// metricsOf returns nil if add has no rows, is cancelled, or overflows the model.
func metricsOf[T Float](model *Model[T], add func(*Evaluator[T]) error) *Metrics {
	e := model.NewEvaluator()
	if add(e) != nil {
		return nil
	}
	metrics, err := e.Metrics()
	if err != nil {
		return nil
	}
	return &metrics
}

// addTo works in parts of a few milliseconds, to notice the end of ctx.
func (e *examples[T]) addTo(ctx context.Context, evaluator *Evaluator[T], rows []int) error {
	weights := 0
	for _, net := range evaluator.model.spec.Networks {
		weights += net.NumWeights()
	}
	for part := range slices.Chunk(rows, min(64+1<<28/weights, 1<<12)) {
		err := ctx.Err()
		if err == nil && e.labels != nil {
			err = evaluator.AddClasses(pick(e.x, part), pick(e.labels, part))
		} else if err == nil {
			err = evaluator.Add(pick(e.x, part), pick(e.y, part))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func pick[E any](values []E, indexes []int) []E {
	picked := make([]E, len(indexes))
	for i, index := range indexes {
		picked[i] = values[index]
	}
	return picked
}
