package rprop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/rprop/rprop/internal/cluster"
	"github.com/rprop/rprop/internal/memory"
	"github.com/rprop/rprop/internal/pass"
	"github.com/rprop/rprop/internal/prepare"
	"github.com/rprop/rprop/internal/scratch"
	"github.com/rprop/rprop/internal/search"
	"github.com/rprop/rprop/kernel"
	"github.com/rprop/rprop/network"
	"github.com/rprop/rprop/parallel"
)

// Fit learns to predict the targets y from the inputs x, one row of each for
// every example. It scales the data, chooses what opts leaves open, trains until
// that stops helping, and returns the best weights that it saw.
//
// Reaching a limit, diverging and the end of ctx are not errors: each gives a
// usable model, and a reason in the report. But if time or ctx ends before anything
// has been learnt, the error wraps [ErrNotTrained]. A job that memory cannot hold
// is refused before it starts.
//
// Unless time ends it, the model depends on the data and the options alone, and
// not on the number of workers. Fit neither changes nor keeps x and y.
func Fit[T Float](ctx context.Context, x, y [][]T, opts Options) (*Model[T], Report, error) {
	return FitMatrix(ctx, network.Rows(x), network.Rows(y), opts)
}

// FitClasses is [Fit] for a classifier. The labels are any integers, and the
// model has an output for each distinct one.
func FitClasses[T Float](ctx context.Context, x [][]T, labels []int, opts Options) (*Model[T], Report, error) {
	return fit(ctx, givenSet[T]{x: network.Rows(x), labels: labels, labelled: true}, &opts, search.Default())
}

// FitMatrix is [Fit] for rows that are flat, sparse or computed. If y is
// [network.OneHot], it is [FitClasses] with a class for each of y's columns.
func FitMatrix[T Float](ctx context.Context, x, y network.Matrix[T], opts Options) (*Model[T], Report, error) {
	given := givenSet[T]{x: x, y: y}
	if y.Labels() != nil {
		if err := y.Check("target", y.Columns()); err != nil {
			return nil, Report{}, cluster.Agree(opts.Cluster, err, nil)
		}
		if opts.Classes = upTo(y.Columns()); opts.Start != nil && opts.Start.Classes != nil {
			given = withLabels(given, opts.Start.Classes)
		} else {
			given = withLabels(given, opts.Classes)
		}
	}
	return fit(ctx, given, &opts, search.Default())
}

// FitData is [FitMatrix] for packed rows, such as those of [network.OpenData], in their packed
// order and with their weights. The model takes rows as they were packed, after any scaling.
func FitData[T Float](ctx context.Context, data *network.Data[T], opts Options) (*Model[T], Report, error) {
	if data == nil || data.Rows() == 0 {
		return FitMatrix(ctx, network.Matrix[T]{}, network.Matrix[T]{}, opts)
	}
	arena := scratch.NewArena(scratch.Place(opts.Scratch), fmt.Sprintf("unpacking %d rows", data.Rows()))
	defer arena.Close()
	rows, err := prepare.Unpack(arena, data)
	if rows.Weights != nil {
		if opts.RowWeights != nil {
			err = fmt.Errorf("%w: RowWeights is set, but the data has weights", ErrSetting)
		}
		opts.RowWeights = rows.Weights
	}
	if err != nil {
		return nil, Report{}, cluster.Agree(opts.Cluster, err, nil)
	}
	return FitMatrix(ctx, rows.X, rows.Y, opts)
}

func fit[T Float](ctx context.Context, given givenSet[T], opts *Options, method search.Method) (*Model[T], Report, error) {
	began := time.Now()
	if err := opts.check(given.labelled); err != nil {
		return nil, Report{}, cluster.Agree(opts.Cluster, err, nil)
	}
	if given.labelled {
		opts.Task = Classification
	}
	arena := scratch.NewArena(scratch.Place(opts.Scratch), fmt.Sprintf("keeping track of %d rows", given.x.Len()))
	defer arena.Close()
	p, err := newProblem(given, opts, arena)
	if err != nil {
		return nil, Report{}, cluster.Agree(opts.Cluster, err, nil)
	}
	run := fitIn[float32, T]
	if opts.Precision == Float64 {
		run = fitIn[float64, T]
	}
	model, report, err := run(ctx, p, &method, began)
	report.Elapsed = time.Since(began)
	return model, report, err
}

// fitting is a problem of T in training, in precision P.
type fitting[P, T Float] struct {
	*problem[T]
	*plan
	packed   []*pass.Panels[P]
	search   *search.Search
	learners [][]*learner[P] // by trial; in each, by fold and then copy
	pool     *parallel.Pool  // for learners that run side by side
	// held is the rows that judge the weights, and constant the best prediction without inputs.
	held     *search.HeldOut
	constant []float64
	shares   []float64 // of the trials, and then of the constant
}

func fitIn[P, T Float](ctx context.Context, p *problem[T], method *search.Method, began time.Time) (*Model[T], Report, error) {
	f := &fitting[P, T]{problem: p, pool: parallel.NewPool(cmp.Or(p.opts.Workers, kernel.Cores()))}
	defer f.close()
	from, err := p.openCheckpoint()
	if err := p.agreeOnJob(from, err); err != nil {
		return nil, Report{}, err
	}
	stop := ctx.Done()
	if from == nil {
		f.plan, err = p.newPlan(method, f.pool)
	} else {
		f.plan, err = p.resumePlan(from, method)
		stop = nil // there is a model to return
	}
	if err == nil {
		err = f.setUp(stop)
	}
	if err = cluster.Agree(p.opts.Cluster, err, nil); errors.Is(err, context.Canceled) {
		return nil, Report{Stop: StopCancelled}, notTrained(ctx, search.Cancelled)
	} else if err != nil {
		return nil, Report{}, err
	}
	saver, err := f.newSaver(from)
	if err := cluster.Agree(p.opts.Cluster, err, nil); err != nil {
		return nil, Report{}, err
	}
	if p.opts.TimeLimit > 0 {
		f.search.Deadline = began.Add(p.opts.TimeLimit)
	}
	interruption, err := f.search.Run(ctx, f.pool, search.Hooks{OnEpoch: f.onEpoch(began, from), BetweenEpochs: saver.saveIfDue, BeforeCooling: saver.branch})
	if err != nil {
		return nil, Report{}, err
	}
	saver.finish(interruption)
	if !f.search.Trained() && !f.search.Salvage(context.WithoutCancel(ctx)) {
		return nil, Report{Stop: stopReasons[interruption]}, notTrained(ctx, interruption)
	}
	if err := f.weigh(); err != nil {
		return nil, Report{}, err
	}
	f.close() // which leaves the memory of the rows and the trainers to the model and the report
	model, err := f.model(keptNetworks)
	if err != nil {
		return nil, Report{}, err
	}
	report := f.report(ctx, model, interruption)
	report.Resumed = from != nil
	return model, report, saver.err
}

func notTrained(ctx context.Context, interruption search.Stop) error {
	cause := errors.New("the time limit is too short for this data")
	if interruption == search.Cancelled {
		cause = context.Canceled // perhaps on another rank
	}
	return fmt.Errorf("%w: %w", ErrNotTrained, cmp.Or(context.Cause(ctx), cause))
}

func (f *fitting[P, T]) close() {
	f.pool.Close()
	for _, l := range slices.Concat(f.learners...) {
		l.close()
	}
	for _, panels := range f.packed {
		panels.Block.Close()
	}
}

// setUp packs the rows once, and gives each learner its view of them.
func (f *fitting[P, T]) setUp(stop <-chan struct{}) error {
	if err := f.checkRoom(); err != nil {
		return err
	}
	if err := f.newSearch(); err != nil {
		return err
	}
	data, err := f.pack(f.training, f.split.Rows, f.raw, stop)
	if err != nil {
		return err
	}
	var own *network.Data[P]
	if f.validation != nil {
		if own, err = f.pack(f.validation, f.ownRows, false, stop); err != nil {
			return fmt.Errorf("validation set: %w", err)
		}
	}
	if err := f.checkRoom(); err != nil { // again, as the rows may have taken memory
		return err
	}
	views, err := f.views(data, own)
	if err != nil {
		return err
	}
	return f.addLearners(views)
}

func (f *fitting[P, T]) checkRoom() error {
	// A learner has three networks, its update's state, and gradients and tables of its objectives.
	const vectors, modelCopies = 10, 3
	spec, size := f.shapes[0], int64(kernel.Lanes[float32]()*4/kernel.Lanes[P]())
	var learning, kept int64
	for i := range f.shapes {
		weights := prepare.Weights(f.shapes[i])
		learning += weights * int64(f.recipe.Learners()) * (vectors*size + modelCopies*8/2)
		kept += weights * int64(f.recipe.Kept())
	}
	cause := fmt.Sprintf("training %d networks on %d rows of %d inputs", len(f.shapes)*f.recipe.Learners(), len(f.split.Rows), spec.Inputs)
	return cmp.Or(CheckSavable(f.opts.Metadata, kept), memory.Check(learning, cause))
}

func (f *fitting[P, T]) pack(e *prepare.Examples[T], rows []int32, raw bool, stop <-chan struct{}) (data *network.Data[P], err error) {
	x, temporary := e.X, f.arena.Temporary()
	defer temporary.Close()
	defer temporary.Evict()
	if !raw {
		if x, err = e.Encoded(f.spec.encoding(), temporary); err != nil {
			return nil, err
		}
	}
	opts := network.PackOptions{
		Weights: e.Weights, Input: f.spec.Input, Output: f.targetScaling(), Scratch: f.opts.Scratch, Workers: f.opts.Workers, Stop: stop,
	}
	opts.Scratch.Always = opts.Scratch.Always || cluster.Several(f.opts.Cluster) // a rank then holds only the pages of its share
	*pass.Open(&opts) = pass.Packing{Order: rows, Arena: temporary}
	data, err = network.Pack[P](x, e.Y, opts)
	if err == nil {
		f.packed = append(f.packed, pass.Open(data).Panels)
	}
	return data, err
}

// targetScaling is that of the outputs, but for quantiles, which share one target.
func (f *fitting[P, T]) targetScaling() Scaling {
	s := f.spec.Output
	targets := min(len(s.Scale), f.training.Y.Columns())
	return Scaling{Offset: s.Offset[:targets], Scale: s.Scale[:targets]}
}

// views returns the rows of each fold, and then of any learner that refits on all.
func (f *fitting[P, T]) views(data, own *network.Data[P]) (views []learnerData[P], err error) {
	slice := func(d *network.Data[P], spans ...network.Span) *network.Data[P] {
		view, sliceErr := d.Slice(spans...)
		err = cmp.Or(err, sliceErr)
		return view
	}
	wholeSet := f.recipe.Updates == 1
	for fold := range max(f.recipe.Folds, 1) {
		v := learnerData[P]{training: data, validation: cmp.Or(own, data)}
		if fold < len(f.split.Ends) {
			first, end := f.split.Part(fold)
			v.training = slice(data, f.split.Without(fold, wholeSet)...)
			v.validation = slice(data, network.Span{First: first, End: end})
		}
		// The loss of jittering weights would overstate that of their mean.
		if rows := v.training.Rows(); err == nil && !f.recipe.Published && v.validation != v.training {
			if f.opts.LossGoal == 0 {
				rows = min(rows, 192+rows/32)
			}
			v.sample = slice(v.training, network.Span{End: rows})
		}
		views = append(views, slices.Repeat([]learnerData[P]{v}, f.recipe.Copies)...)
	}
	if f.recipe.Refit {
		views = append(views, learnerData[P]{training: slice(data, f.split.Without(-1, wholeSet)...)})
	}
	return views, err
}

// judges returns the rows that judge the weights, in the order of the folds.
func (f *fitting[P, T]) judges() (*prepare.Examples[T], []int32) {
	switch {
	case f.validation != nil:
		return f.validation, f.ownRows
	case f.recipe.Folds == 0:
		return f.training, f.split.Rows
	}
	return f.training, f.split.Rows[:f.split.Held()]
}

func (f *fitting[P, T]) newSearch() error {
	o, spec := f.opts, &f.spec
	loss := search.Loss{Kind: spec.Loss, HuberDelta: cmp.Or(o.HuberDelta, 1), Quantiles: spec.Quantiles, Custom: o.CustomLoss, Link: f.link()}
	temporary := f.arena.Temporary()
	all, err := search.NewHeldOut(temporary, loss, f.training, f.split.Rows, f.targetScaling())
	if err == nil {
		f.constant, err = all.BestConstant(f.outputs())
	}
	if temporary.Close(); err != nil {
		return err
	}
	judges, rows := f.judges()
	if f.held, err = search.NewHeldOut(f.arena, loss, judges, rows, f.targetScaling()); err != nil {
		return err
	}
	f.search = search.New(f.recipe, f.held, f.constant, search.Limits{
		Epochs: o.Epochs, Patience: o.Patience, LossGoal: o.LossGoal, GradientThreshold: o.GradientThreshold / f.meanWeight,
	})
	f.search.Cluster = o.Cluster
	return nil
}

func (f *fitting[P, T]) addLearners(views []learnerData[P]) error {
	o, r := f.opts, &f.recipe
	config := Config{
		Rule: o.Rule, Loss: f.spec.Loss, HuberDelta: o.HuberDelta, Quantiles: f.spec.Quantiles, CustomLoss: o.CustomLoss,
		Workers: f.pool.Workers(), Cluster: o.Cluster, Kernel: o.Kernel, BFloat16: o.Precision == BFloat16,
	}
	config.Rule.L1, config.Rule.L2 = o.Rule.L1/f.meanWeight, o.Rule.L2/f.meanWeight
	if !r.Published {
		config.Batch, config.Momentum = r.Batch, r.Momentum
	}
	if r.SideBySide(config.Workers) && !cluster.Several(o.Cluster) {
		config.Workers = 1
	} else {
		f.pool.Close()
	}
	seeds, sums := rand.NewPCG(o.Seed, 0), f.held.Sums(f.constant)
	for candidate := range f.shapes {
		f.learners = append(f.learners, nil)
		var learners []search.Learner
		for i, view := range views {
			if i == 0 || !r.Refit { // folds that only rehearse for one network start as it does
				config.Seed = seeds.Uint64()
			}
			net, err := startingNetwork[P](f.plan, candidate, i, config.Seed, sums, o.Freeze)
			if err != nil {
				return err
			}
			l, err := newLearner(net, view, config, r.Candidates[candidate].Selection > 0)
			if f.learners[candidate] = append(f.learners[candidate], l); err != nil {
				return err
			}
			l.watchGradient, learners = o.GradientThreshold > 0, append(learners, l)
		}
		f.search.Add(learners, f.start != nil)
	}
	return nil
}

// weigh gives each trial, and the constant, its share of the model.
func (f *fitting[P, T]) weigh() (err error) {
	f.shares, err = f.search.Shares(func(trial int, dst []float64) error {
		for i, l := range f.learners[trial][:f.recipe.Folds*f.recipe.Copies] {
			first := 0
			if f.validation == nil {
				first, _ = f.split.Part(i / f.recipe.Copies)
			}
			err := l.predictHeldOut(func(row int, outputs []P) {
				search.Add(f.held, dst, first+row, outputs, f.outputs(), 1/float64(f.recipe.Copies))
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
	return err
}

// keptNetworks stands in place of a fold for the networks of the final model.
const keptNetworks = -1

// model returns the ensemble of the networks that did not learn from a fold.
func (f *fitting[P, T]) model(fold int) (*Model[T], error) {
	spec, r := f.spec, &f.recipe
	spec.Shares = nil
	for trial, learners := range f.learners {
		switch {
		case f.shares[trial] == 0:
			continue
		case f.search.Salvaged != nil:
			learners = prepare.Pick(learners, f.search.Salvaged)
		case fold != keptNetworks:
			learners = learners[fold*r.Copies:][:r.Copies]
		default:
			learners = learners[len(learners)-r.Kept():]
		}
		var nets []*network.Network[float64]
		for _, l := range learners {
			net, err := f.bestNetwork(trial, l)
			if err != nil {
				return nil, err
			}
			nets = append(nets, net)
		}
		nets = f.search.Merged(trial, nets)
		spec.Networks = append(spec.Networks, nets...)
		spec.Shares = append(spec.Shares, slices.Repeat([]float64{f.shares[trial] / float64(len(nets))}, len(nets))...)
	}
	if share := f.shares[len(f.learners)]; share > 0 {
		net, err := f.constantNetwork()
		if err != nil {
			return nil, err
		}
		spec.Networks, spec.Shares = append(spec.Networks, net), append(spec.Shares, share)
	}
	if r.Combine == search.Each && f.search.Salvaged == nil {
		spec.Shares = f.spec.Shares
	} else if slices.Min(spec.Shares) == slices.Max(spec.Shares) {
		spec.Shares = nil
	}
	if r.Combine == search.Weighed && fold == keptNetworks {
		spec.Features = prepare.Clamped(spec.encoding(), spec.Input, f.search.CurvedShare(f.shares))
	}
	return NewModel[T](spec)
}

// bestNetwork returns a learner's best weights, without the freezing of [Options.Freeze].
func (f *fitting[P, T]) bestNetwork(trial int, l *learner[P]) (*network.Network[float64], error) {
	net, err := network.Convert[float64](l.best)
	if err != nil || f.opts.Freeze == 0 {
		return net, err
	}
	thawed := f.start(trial, 0).Clone()
	copy(thawed.Params(), net.Params())
	return thawed, nil
}

func (f *fitting[P, T]) constantNetwork() (*network.Network[float64], error) {
	spec := f.shapes[0]
	spec.Knots, spec.Init, spec.Layers = nil, network.Zeros, []network.Layer{{Units: f.outputs(), Activation: f.link()}}
	if spec.Inputs > len(spec.Categories) {
		spec.Layers[0].From = []int{network.Numbers}
	}
	net, err := network.New[float64](spec)
	if err != nil {
		return nil, err
	}
	weights, _ := net.Weights(0)
	return net, net.SetWeights(0, weights, f.held.Sums(f.constant))
}
