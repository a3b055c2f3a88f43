package rprop

import (
	"fmt"
	"math"
	"slices"

	"github.com/rprop/rprop/kernel"
	"github.com/rprop/rprop/parallel"
)

// Optimizer takes RPROP steps on a vector of weights, along a gradient that the
// caller computes. It serves one goroutine at a time.
type Optimizer[T Float] struct {
	rule     Rule
	settings stepSettings[T]
	updater  updater[T]
	pool     *parallel.Pool

	steps, signs []T
	moves        []T // the steps again, unless the variant needs its last moves
	lastLoss     float64

	// These are for the two jobs of a step.
	weights, gradient []T
	l1, l2            T
	penalisedGradient []T
	penaltySums       []T // a line for each worker
	penalties         []float64

	// GRprop adapts its steps on spareWeights, and breaks ties by this order.
	spareWeights []T
	order        []int32
}

// NewOptimizer returns an optimiser for n weights.
func NewOptimizer[T Float](n int, rule Rule) (*Optimizer[T], error) {
	if n < 1 || n > math.MaxInt32 {
		return nil, fmt.Errorf("%w: %d weights; the range is 1 to %d", ErrShape, n, math.MaxInt32)
	}
	rule = rule.withDefaults(defaultMinStep, defaultMaxStep)
	if err := rule.check(); err != nil {
		return nil, err
	}
	return newOptimizer[T](n, rule, kernel.Paths()[0], parallel.NewPool(1)), nil
}

const defaultMinStep, defaultMaxStep = 1e-6, 50

// newOptimizer takes a checked rule and a resolved path.
func newOptimizer[T Float](n int, rule Rule, path kernel.Path, pool *parallel.Pool) *Optimizer[T] {
	o := &Optimizer[T]{
		updater: newUpdater[T](path), pool: pool, lastLoss: math.Inf(1),
		steps: kernel.Alloc[T](n), signs: kernel.Alloc[T](n),
	}
	for i := range o.steps {
		o.steps[i] = T(rule.initialStep(defaultInitialStep))
	}
	switch o.moves = o.steps; rule.Variant {
	case AIFH:
		o.moves = kernel.Alloc[T](n)
	case GRpropSAG, GRpropSLR:
		o.spareWeights, o.order = kernel.Alloc[T](n), make([]int32, n)
		for i := range o.order {
			o.order[i] = int32(i)
		}
	}
	o.setRule(rule)
	return o
}

func (o *Optimizer[T]) setRule(rule Rule) {
	o.rule = rule
	o.settings = stepSettings[T]{
		reaction: forget, grow: T(rule.Increase), shrink: T(rule.Decrease), tolerance: T(rule.ZeroTolerance),
		// A step of zero could never grow again, and a subnormal one is slow.
		least: T(max(rule.MinStep, 1/largestSetting)), most: T(max(rule.MaxStep, 1/largestSetting)),
	}
	switch rule.Variant {
	case RpropMinus, GRpropSAG, GRpropSLR:
		o.settings.reaction = moveOn
	case AIFH:
		o.settings.reaction = bounce
	}
	if rule.penalised() && o.penalisedGradient == nil {
		o.penalisedGradient = kernel.Alloc[T](len(o.steps))
		o.penaltySums = kernel.Alloc[T](o.pool.Workers() * kernel.Lanes[T]())
		o.penalties = make([]float64, parallel.Chunks(len(o.steps)))
	}
}

// Steps returns a copy of each weight's step size.
func (o *Optimizer[T]) Steps() []T { return slices.Clone(o.steps) }

// SetSteps replaces each weight's step size, as when some weights have another
// scale than the rest. It forgets the last gradient, so no move is undone.
func (o *Optimizer[T]) SetSteps(steps []T) error {
	if len(steps) != len(o.steps) {
		return fmt.Errorf("%w: %d steps for %d weights", ErrShape, len(steps), len(o.steps))
	}
	if err := checkSteps(steps); err != nil {
		return err
	}
	copy(o.steps, steps)
	clear(o.signs)
	return nil
}

func checkSteps[T Float](steps []T) error {
	if i := slices.IndexFunc(steps, func(step T) bool { return !kernel.Finite(step) || step <= 0 || step > largestSetting }); i >= 0 {
		return fmt.Errorf("%w: step %d is %v, not above 0 and at most %v", ErrSetting, i, steps[i], largestSetting)
	}
	return nil
}

// Step updates weights in place, given the gradient and the loss there. Only
// [IRpropPlus] reads the loss, to see whether it has risen.
//
// Only the gradient's signs count. An infinity has its sign, and so has a
// subnormal number; NaN and both zeros leave their weight where it is. So finite
// weights stay finite. After an error, which wraps [ErrShape], nothing has changed.
func (o *Optimizer[T]) Step(weights, gradient []T, loss float64) error {
	if len(weights) != len(o.steps) || len(gradient) != len(o.steps) || len(weights) == 0 {
		return fmt.Errorf("%w: %d weights and %d gradients for an optimiser of %d", ErrShape, len(weights), len(gradient), len(o.steps))
	}
	o.step(weights, gradient, loss, 1)
	o.weights, o.gradient = nil, nil
	return nil
}

// step applies the given share of the penalties: that of a batch in its epoch.
func (o *Optimizer[T]) step(weights, gradient []T, loss, share float64) {
	o.weights, o.gradient = weights, gradient
	chunks := parallel.Chunks(len(weights))
	if o.rule.penalised() {
		o.l1, o.l2 = T(o.rule.L1*share), T(o.rule.L2*share)
		o.pool.Run(chunks, (*penaltyJob[T])(o))
		for _, penalty := range o.penalties {
			loss += penalty
		}
		o.gradient = o.penalisedGradient
	}
	o.settings.undo = 0
	if o.rule.Variant == RpropPlus || o.rule.Variant == IRpropPlus && loss > o.lastLoss {
		o.settings.undo = 1
	}
	o.lastLoss = loss

	if o.order != nil {
		o.stepGRprop(chunks)
		return
	}
	o.pool.Run(chunks, (*stepJob[T])(o))
}

type penaltyJob[T Float] Optimizer[T]

func (o *penaltyJob[T]) Do(worker, chunk int) {
	sums := o.penaltySums[worker*kernel.Lanes[T]():][:kernel.Lanes[T]()]
	o.penalties[chunk] = o.updater.penalise(parallel.Chunk(o.penalisedGradient, chunk),
		parallel.Chunk(o.gradient, chunk), parallel.Chunk(o.weights, chunk), sums, o.l1, o.l2)
}

type stepJob[T Float] Optimizer[T]

func (o *stepJob[T]) Do(_, chunk int) {
	o.updater.step(parallel.Chunk(o.weights, chunk), parallel.Chunk(o.gradient, chunk),
		parallel.Chunk(o.signs, chunk), parallel.Chunk(o.steps, chunk), parallel.Chunk(o.moves, chunk), &o.settings)
}
