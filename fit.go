package rprop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rprop/rprop/network"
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
	if opts.ClassWeights != nil || opts.Classes != nil {
		return nil, Report{}, fmt.Errorf("%w: classes and class weights are for FitClasses", ErrSetting)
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
	p, err := newProblem(given, opts, began)
	if err != nil {
		return nil, Report{}, err
	}
	from, err := p.openCheckpoint()
	if err != nil {
		return nil, Report{}, err
	}
	solve := solveIn[float32, T]
	if opts.Precision == Float64 {
		solve = solveIn[float64, T]
	}
	p.byHeart = from != nil && from.ByHeart
	model, report, err := solve(ctx, p, from)
	if err == nil && p.isPuzzle(&report) {
		p.byHeart = true
		model, report, err = solve(ctx, p, nil)
	}
	report.Elapsed = time.Since(began)
	return model, report, err
}

// solveIn trains in precision P, from a checkpoint unless that is nil.
func solveIn[P, T Float](ctx context.Context, p *problem[T], from *checkpoint) (*Model[T], Report, error) {
	stop := ctx.Done()
	if from != nil || p.byHeart { // there is, or was, a better model than an untrained one
		stop = nil
	}
	if err := p.plan(stop); err != nil {
		return nil, Report{}, err
	}
	data, err := packSplits[P](p, stop)
	if errors.Is(err, context.Canceled) {
		return p.untrained()
	}
	if err != nil {
		return nil, Report{}, err
	}
	c, err := newContest(&p.brief, data)
	if err != nil {
		return nil, Report{}, err
	}
	defer c.close()
	if from != nil {
		if err := c.restore(from); err != nil {
			return nil, Report{}, fmt.Errorf("%s: %w", p.opts.Resume, err)
		}
	}
	if err := c.save(); err != nil {
		return nil, Report{}, err
	}
	interruption, runErr := c.run(ctx)

	spec, report := p.spec, c.report(interruption)
	if spec.Networks, err = c.networks(); err != nil {
		return nil, Report{}, err
	}
	model, err := NewModel[T](spec)
	if err != nil {
		return nil, Report{}, err
	}
	p.measure(ctx, model, &report)
	return model, report, runErr
}

// untrained is the result if the context ends before the data is ready.
func (p *problem[T]) untrained() (*Model[T], Report, error) {
	spec := p.spec
	if p.opts.Start != nil {
		spec.Networks = p.opts.Start.Networks
	} else {
		net, err := network.New[float64](network.Spec{Inputs: p.inputs, Layers: p.candidates[0].layers, Seed: p.opts.Seed})
		if err != nil {
			return nil, Report{}, err
		}
		spec.Networks = append(spec.Networks, net)
	}
	model, err := NewModel[T](spec)
	return model, Report{Stop: StopCancelled, Description: "not trained", Batch: cmp.Or(p.batch, WholeSet)}, err
}

// measure fills in the report's metrics.
func (p *problem[T]) measure(ctx context.Context, model *Model[T], report *Report) {
	if len(p.splits) == 1 {
		report.Training = metricsOf(model, func(e *Evaluator[T]) error { return p.training.addTo(ctx, e, p.splits[0].training) })
		report.Validation = metricsOf(model, func(e *Evaluator[T]) error { return p.validation.addTo(ctx, e, p.splits[0].validation) })
		return
	}
	report.Training = metricsOf(model, func(e *Evaluator[T]) error { return p.training.addTo(ctx, e, p.used) })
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
