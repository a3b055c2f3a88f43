package rprop

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/rprop/rprop/internal/cluster"
	"github.com/rprop/rprop/internal/prepare"
	"github.com/rprop/rprop/internal/scratch"
	"github.com/rprop/rprop/internal/search"
	"github.com/rprop/rprop/internal/task"
	"github.com/rprop/rprop/network"
	"github.com/rprop/rprop/parallel"
)

// givenSet is rows as a caller gives them, with either targets or labels.
type givenSet[T Float] struct {
	x, y     network.Matrix[T]
	labels   []int
	labelled bool
}

// problem is a call of Fit whose rows have been checked.
type problem[T Float] struct {
	opts       *Options
	base       ModelSpec // what the options say of the model, and no networks
	training   *prepare.Examples[T]
	validation *prepare.Examples[T] // nil unless the caller gave some
	ownRows    []int32              // all of those
	used       []int32              // the training rows with a weight above zero, but for wild ones
	weighted   int                  // how many there are with those
	meanWeight float64              // that their weights have been divided by
	arena      *scratch.Arena       // for all that is kept of each row
	identity   identity             // if there is a checkpoint or a cluster
}

func newProblem[T Float](given givenSet[T], opts *Options, arena *scratch.Arena) (p *problem[T], err error) {
	p = &problem[T]{opts: opts, base: opts.modelSpec(), arena: arena}
	if given.labelled {
		if err := p.findClasses(given.labels); err != nil {
			return nil, err
		}
	}
	if p.training, err = p.examples(given, opts.RowWeights); err != nil {
		return nil, err
	}
	if opts.Groups != nil && len(opts.Groups) != given.x.Len() {
		return nil, fmt.Errorf("%w: %d rows, but %d groups", ErrShape, given.x.Len(), len(opts.Groups))
	}
	own, ownGiven := opts.Validation.set.(givenSet[T])
	switch {
	case opts.Validation.method != byOwnSet:
	case !ownGiven:
		err = fmt.Errorf("%w: its rows are not of %T, as the training rows are", ErrSetting, T(0))
	case own.x.Len() > 0 && own.labelled != given.labelled && own.y.Labels() == nil:
		err = fmt.Errorf("%w: ValidateOn goes with Fit, and ValidateOnClasses with FitClasses", ErrSetting)
	default:
		own = withLabels(own, p.base.Classes)
		if p.validation, err = p.examples(own, nil); err == nil {
			p.ownRows, err = p.validation.Used()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("validation set: %w", err)
	}
	if opts.Checkpoint != "" || opts.Resume != "" || cluster.Several(opts.Cluster) {
		p.identity = p.identify(given, own)
	}
	if p.used, err = p.training.Used(); err != nil {
		return nil, err
	}
	if p.weighted = len(p.used); p.weighted == 0 {
		return nil, fmt.Errorf("%w: every row has weight zero", ErrSetting)
	}
	p.meanWeight, err = p.training.Normalise(p.used)
	return p, err
}

// withLabels turns one-hot targets, whose columns are the classes, into labels.
func withLabels[T Float](s givenSet[T], classes []int) givenSet[T] {
	if indexes := s.y.Labels(); indexes != nil && len(classes) > 0 && s.y.Check("target", len(classes)) == nil {
		if !slices.Equal(classes, upTo(len(classes))) {
			indexes = prepare.Pick(classes, indexes)
		}
		return givenSet[T]{x: s.x, labels: indexes, labelled: true}
	}
	return s
}

func (p *problem[T]) findClasses(labels []int) error {
	if start := p.opts.Start; start != nil {
		if start.Classes == nil {
			p.base.Classes = upTo(start.Networks[0].Outputs())
		}
		return nil
	}
	seen := map[int]bool{}
	for _, list := range [][]int{labels, p.opts.Classes} {
		for _, label := range list {
			seen[label] = true
		}
	}
	if p.base.Classes = slices.Sorted(maps.Keys(seen)); len(seen) == 1 && len(labels) > 0 {
		return fmt.Errorf("%w: every row has the label %d, and a classifier needs two classes", ErrShape, labels[0])
	}
	return nil
}

func (p *problem[T]) examples(given givenSet[T], weights []float64) (e *prepare.Examples[T], err error) {
	e = &prepare.Examples[T]{X: given.x, Y: given.y, Weights: weights, Arena: p.arena}
	if given.labelled {
		if e.Classes, err = task.ClassIndexes(p.base.Classes, given.labels); err != nil {
			return nil, err
		}
		e.Y = network.OneHot[T](e.Classes, len(p.base.Classes))
	}
	inputs, targets := e.X.Columns(), e.Y.Columns()
	if start := p.opts.Start; start != nil {
		inputs, targets = cmp.Or(len(start.Columns), start.Networks[0].Inputs()), start.Networks[0].Outputs()
	} else if p.training != nil {
		inputs, targets = p.training.X.Columns(), p.training.Y.Columns()
	}
	if p.base.Quantiles != nil {
		targets = 1
	}
	if err := e.Check(p.base.Task, inputs, targets); err != nil || !given.labelled {
		return e, err
	}
	return e, e.WeighClasses(p.base.Classes, p.opts.ClassWeights, p.opts.BalanceClasses)
}

func (p *problem[T]) outputs() int { return cmp.Or(len(p.base.Quantiles), p.training.Y.Columns()) }

func (p *problem[T]) link() network.Activation {
	if p.base.Task == Regression {
		return p.base.Loss.Link()
	}
	return task.Activation(p.base.Task)
}

// plan is all that Fit settles before it trains. A checkpoint holds it.
type plan struct {
	recipe search.Recipe
	spec   ModelSpec // without networks
	split  prepare.Split
	// shapes has each candidate's network, and start any weights that it begins with.
	shapes []network.Spec
	start  func(candidate, learner int) *network.Network[float64]
	// constantInputs lists the numbers that never varied, and so must have no effect.
	constantInputs []int
	// raw says that the training rows are their own features.
	raw bool
}

func (p *problem[T]) newPlan(method *search.Method, pool *parallel.Pool) (*plan, error) {
	opts, e := p.opts, p.training
	var err, repeatsErr error
	if p.base.Task == Regression && p.base.Loss == network.SquaredError && opts.Validation.method != byTrainingRows {
		if p.used, err = e.WithoutWildTargets(p.used, pool); err != nil {
			return nil, err
		}
	}
	pl, request := &plan{spec: p.base}, opts.request(len(p.used))
	shape := search.Shape{
		Rows: len(p.used), Outputs: p.outputs(), Rarest: e.Rarest(p.used), Entropy: p.base.Loss == network.CrossEntropy, Link: p.link(),
	}
	inputs, categorical := &prepare.Inputs{}, slices.Clone(opts.Categorical)
	temporary := p.arena.Temporary()
	defer temporary.Close()
	var repeats prepare.Repeats
	var comparing sync.WaitGroup
	defer comparing.Wait()
	if start := opts.Start; start != nil {
		for _, f := range start.Features {
			if f.Kind == CodeFeature {
				categorical = append(categorical, f.Column)
			}
		}
	}
	if m := opts.Validation.method; m == byDefault || m == byHoldOut || m == byFolds {
		if comparing.Go(func() { repeats, repeatsErr = e.FindRepeats(temporary, p.used, categorical) }); pool.Workers() == 1 {
			comparing.Wait()
		}
	}
	if start := opts.Start; start != nil {
		shape.Numbers, pl.start = start.Networks[0].Inputs(), func(candidate, _ int) *network.Network[float64] { return start.Networks[candidate] }
		if start.NonNegative != nil { // the new rows may show that a target can be negative
			still := e.DescribeTargets(p.used, network.SquaredError).NonNegative
			pl.spec.NonNegative = slices.Clone(start.NonNegative)
			for o := range pl.spec.NonNegative {
				pl.spec.NonNegative[o] = start.NonNegative[o] && still[o%len(still)]
			}
		}
	} else {
		kinds := prepare.Kinds{Categorical: opts.Categorical, Times: opts.Times, Gaps: opts.Gaps}
		if inputs, err = e.DescribeInputs(p.used, kinds, opts.Hidden == nil, pool); err != nil {
			return nil, err
		}
		pl.adopt(inputs, &shape)
		p.scaleTargets(&pl.spec)
	}

	if comparing.Wait(); repeatsErr != nil {
		return nil, repeatsErr
	}
	groups, err := prepare.Join(temporary, p.used, opts.Groups, repeats.Groups)
	if err != nil {
		return nil, err
	}
	temporary.Evict()
	request.Split = request.Split || repeats.Exhaustive && opts.Groups == nil
	shape.Copies = repeats.Copies
	pl.recipe = method.Recipe(shape, request)
	if pl.split, err = p.splitRows(&pl.recipe, groups); err != nil {
		return nil, err
	}
	if parts := len(pl.split.Ends); p.validation == nil && parts == 0 {
		request.Split, request.Folds = true, 0 // there are too few rows to hold any out
		pl.recipe = method.Recipe(shape, request)
	} else if p.validation == nil {
		pl.recipe.Folds = parts
	}

	for i, c := range pl.recipe.Candidates {
		spec := network.Spec{Inputs: len(pl.spec.Input.Scale), Categories: inputs.Categories(), Sparse: inputs.SparseInputs(), Layers: c.Layers}
		if pl.start != nil {
			spec = pl.start(i, 0).Spec()
		} else if c.Ramps > 0 {
			spec.Knots = inputs.Knots(c.Ramps)
		}
		if err := spec.Check(); err != nil {
			return nil, err
		}
		pl.shapes = append(pl.shapes, spec)
	}
	return pl, nil
}

func (pl *plan) adopt(in *prepare.Inputs, shape *search.Shape) {
	s := &pl.spec
	s.Columns, s.Features, s.Input = in.Columns, in.Features, in.Scaling
	s.SparseWidth, s.SparseLevels, s.SparseScale = in.SparseWidth, in.SparseLevels, in.SparseScale
	pl.constantInputs, pl.raw = in.Constant, in.Unchanged
	categories := in.Categories()
	shape.Numbers, shape.Ramped = len(in.Scaling.Scale)-len(categories), in.Ramped()
	shape.Levels, shape.Lookups = in.SparseInputs(), float64(len(categories))+in.SparseValues
	for _, levels := range categories {
		shape.Levels += levels
	}
}

// scaleTargets leaves them alone for a caller's own loss, whose meaning would change.
func (p *problem[T]) scaleTargets(spec *ModelSpec) {
	if spec.Task != Regression || p.opts.CustomLoss != nil {
		return
	}
	targets := p.training.DescribeTargets(p.used, spec.Loss)
	copies := p.outputs() / len(targets.NonNegative)
	spec.Output = Scaling{Offset: slices.Repeat(targets.Offset, copies), Scale: slices.Repeat(targets.Scale, copies)}
	if slices.Contains(targets.NonNegative, true) && spec.Loss != network.Poisson {
		spec.NonNegative = slices.Repeat(targets.NonNegative, copies)
	}
}

func (p *problem[T]) splitRows(r *search.Recipe, groups []int32) (s prepare.Split, err error) {
	v, seed, rows := p.opts.Validation, p.opts.Seed, len(p.used)
	defer p.arena.Evict()
	switch {
	case v.method == byOwnSet || r.Folds == 0:
		return prepare.Whole(p.arena, p.used, seed)
	case v.method == byFolds && v.folds > rows:
	case v.method == byLastRows:
		s, err = prepare.Last(p.arena, p.used, v.share, seed)
	default:
		s, err = prepare.Stratified(p.arena, p.used, prepare.Strata{Classes: p.training.Classes, Groups: groups}, r.Folds, r.Share, seed)
	}
	switch {
	case err != nil:
		return s, err
	case v.method == byFolds && len(s.Ends) < v.folds:
		return s, fmt.Errorf("%w: %d rows, or their groups, are too few for %d folds", ErrShape, rows, v.folds)
	case v.method != byDefault && len(s.Ends) == 0:
		return s, fmt.Errorf("%w: %d rows, or their groups, are too few to hold out a share of %v", ErrShape, rows, v.share)
	case p.opts.Start != nil && len(s.Ends) == 0:
		return s, fmt.Errorf("%w: %d rows are too few to tell whether more training helps; turn validation off to fit them regardless", ErrShape, rows)
	case p.opts.Groups != nil && len(s.Ends) == 0:
		return s, fmt.Errorf("%w: there are too few groups to hold one out", ErrShape)
	}
	return s, nil
}

// startingNetwork returns the network that one learner of a candidate begins with.
// A new one predicts about the constant whose sums are given.
func startingNetwork[P Float](pl *plan, candidate, learner int, seed uint64, constant []float64, freeze int) (*network.Network[P], error) {
	spec := pl.shapes[candidate]
	if spec.Seed = seed; pl.start != nil {
		return withFrozenLayers[P](pl.start(candidate, learner), freeze)
	}
	net, err := network.New[P](spec)
	if err != nil {
		return nil, err
	}
	search.Initialise(net, pl.recipe.LevelScale, pl.recipe.Candidates[candidate].Spread, constant, pl.constantInputs)
	return net, nil
}

func withFrozenLayers[P Float](from *network.Network[float64], layers int) (*network.Network[P], error) {
	net, err := network.Convert[P](from)
	if err != nil || layers == 0 {
		return net, err
	}
	spec := net.Spec()
	for i := range min(layers, len(spec.Layers)) {
		spec.Layers[i].Frozen = true
	}
	frozen, err := network.New[P](spec)
	if err != nil {
		return nil, err
	}
	copy(frozen.Params(), net.Params())
	for _, w := range net.FrozenWeights() {
		err = cmp.Or(err, frozen.Freeze(w.Layer, w.Unit, w.Input))
	}
	return frozen, err
}

func upTo(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}
