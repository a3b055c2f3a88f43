package rprop

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/rprop/rprop/internal/cluster"
	"github.com/rprop/rprop/internal/pass"
	"github.com/rprop/rprop/kernel"
	"github.com/rprop/rprop/network"
	"github.com/rprop/rprop/parallel"
)

// NewData checks and copies rows of inputs x and targets y for a [Trainer].
// [network.Pack] does the same with row weights, scaling, class labels or sparse rows.
func NewData[T Float](x, y [][]T) (*network.Data[T], error) {
	return network.Pack[T](network.Rows(x), network.Rows(y), network.PackOptions{})
}

// NewFlatData is [NewData] for rows that lie back to back, with the given
// numbers of values in each.
func NewFlatData[T Float](x, y []T, inputs, outputs int) (*network.Data[T], error) {
	return network.Pack[T](network.Flat(x, inputs), network.Flat(y, outputs), network.PackOptions{})
}

// Objective computes a network's loss on some data, and its gradient, on all
// cores. It follows the network's weights, and serves one goroutine at a time.
type Objective[T Float] struct {
	plan          *pass.Plan[T]
	data          *pass.Data[T]
	rows, outputs int
	weightUnit    float64 // the row weight that counts as one in run's results
	cost          pass.Cost
	pool          *parallel.Pool
	sum           *parallel.Sum[T]
	backprops     []*pass.Backprop[T] // for each worker that has needed one
	team          *pass.Team[T]       // likewise, once needed
	teamShards    []pass.Shard[T]
	cluster       parallel.Cluster
	ranksSum      *cluster.Sum[T] // nil unless there are several ranks

	// These describe the batch in hand.
	shards       pass.Sharding
	firstShard   int // of those being summed
	withGradient bool
	stop         <-chan struct{}
}

// NewObjective returns the objective for net on data. Of config it reads the
// settings of the loss, Workers, Cluster, Kernel and BFloat16. Ranks that differ in
// their network, the size of their data or the settings that bear on a result are refused.
func NewObjective[T Float](net *network.Network[T], data *network.Data[T], config Config) (*Objective[T], error) {
	plan, err := newPlan(net, data, &config)
	var job identity
	if err == nil && cluster.Several(config.Cluster) {
		job = describeJob(net, data, &config, plan.Path())
	}
	if err := cluster.Agree(config.Cluster, err, job); err != nil {
		return nil, err
	}
	o := &Objective[T]{
		plan: plan, data: pass.Open(data), rows: data.Rows(), outputs: net.Outputs(), weightUnit: pass.Open(data).WeightUnit, cost: plan.Cost(),
		pool: parallel.NewPool(cmp.Or(config.Workers, kernel.Cores())),
	}
	size := len(net.Params())
	o.sum = parallel.NewSum(o.pool, func() []T { return kernel.Alloc[T](size) }, newUpdater[T](plan.Path()).sum)
	o.backprops = make([]*pass.Backprop[T], o.pool.Workers())
	if cluster.Several(config.Cluster) {
		o.cluster, o.ranksSum = config.Cluster, cluster.NewSum(config.Cluster, size, newUpdater[T](plan.Path()).sum)
	}
	return o, nil
}

// describeJob is for ranks to compare. It reads no rows, as each needs only its share.
func describeJob[T Float](net *network.Network[T], data *network.Data[T], c *Config, path kernel.Path) identity {
	spec, kernels := net.Spec(), "vector"
	if spec.Seed, spec.Init = 0, 0; path == kernel.Generic { // whose products round differently
		kernels = path.String()
	}
	return identity{
		"network": fmt.Sprintf("%T, digest %.12x", T(0), sha256.Sum256(fmt.Append(nil, spec, net.FrozenSpans(), cluster.Digest(net.Params())))),
		"data":    fmt.Sprintf("%d rows of weight %v", data.Rows(), data.Weight(0, data.Rows())),
		"kernels": kernels, "BFloat16": fmt.Sprint(c.BFloat16), "loss": fmt.Sprint(c.Loss, c.HuberDelta, c.Quantiles, c.CustomLoss != nil),
		"Rule": fmt.Sprintf("%+v", c.Rule), "Batch": fmt.Sprint(c.Batch), "Seed": fmt.Sprint(c.Seed),
		"Momentum": fmt.Sprint(c.Momentum), "Schedule": fmt.Sprint(c.Schedule != nil),
	}
}

// newPlan checks that a network, data and a config suit one another.
func newPlan[T Float](net *network.Network[T], data *network.Data[T], config *Config) (*pass.Plan[T], error) {
	if net == nil || net.Outputs() == 0 || data == nil || data.Rows() == 0 {
		return nil, fmt.Errorf("%w: the network or the data is missing", ErrShape)
	}
	core, view := pass.Open(net), pass.Open(data)
	_, single := any(T(0)).(float32)
	switch {
	case config.Workers < 0:
		return nil, fmt.Errorf("%w: %d workers", ErrSetting, config.Workers)
	case config.BFloat16 && !single:
		return nil, fmt.Errorf("%w: bfloat16 products need a float32 network", ErrSetting)
	case core.Sparse != view.Panels.SparseWidth:
		return nil, fmt.Errorf("%w: the network has %d sparse inputs, but the data has %d", ErrShape, core.Sparse, view.Panels.SparseWidth)
	case net.Inputs() != data.Inputs() || net.Outputs() != data.Outputs() && config.CustomLoss == nil && len(config.Quantiles) == 0:
		return nil, fmt.Errorf("%w: the network has %d inputs and %d outputs, but the data has %d and %d",
			ErrShape, net.Inputs(), net.Outputs(), data.Inputs(), data.Outputs())
	}
	set, err := kernel.New[T](config.Kernel)
	if err == nil && config.BFloat16 {
		err = set.Path().CheckBFloat16()
	}
	if err != nil {
		return nil, err
	}
	opts := pass.PlanOptions[T]{BFloat16: config.BFloat16}
	if opts.Loss, err = chooseLoss(config, core.Last(), view.Panels); err != nil {
		return nil, err
	}
	for _, span := range net.FrozenSpans() {
		opts.Frozen = append(opts.Frozen, pass.Span(span))
	}
	return pass.NewPlan(set, core, view, opts), nil
}

// chooseLoss returns the loss that config asks for, if it suits the output layer and the targets.
func chooseLoss[T Float](config *Config, last *pass.Layer, stored *pass.Panels[T]) (pass.Loss[T], error) {
	loss, chosen := config.Loss, pass.Loss[T]{Custom: config.CustomLoss}
	switch {
	case config.HuberDelta != 0 && loss != network.Huber:
		return chosen, fmt.Errorf("%w: a Huber δ is set, but the loss is not Huber", ErrSetting)
	case config.CustomLoss != nil && (loss != network.AutoLoss || len(config.Quantiles) > 0):
		return chosen, fmt.Errorf("%w: a custom loss is set, and also a loss or quantiles", ErrSetting)
	case config.CustomLoss != nil:
		return chosen, nil
	case len(config.Quantiles) > 0 && loss != network.AutoLoss && loss != network.Quantile:
		return chosen, fmt.Errorf("%w: quantiles are set, but the loss is %v", ErrSetting, loss)
	case loss == network.AutoLoss:
		loss = defaultLoss(last.Activation, len(config.Quantiles) > 0)
	}

	switch loss {
	case network.SquaredError:
		chosen.Kind = kernel.SquaredError
	case network.Huber:
		if chosen.Kind, chosen.Limit = kernel.Huber, T(cmp.Or(config.HuberDelta, 1)); chosen.Limit <= 0 || !kernel.Finite(chosen.Limit) {
			return chosen, fmt.Errorf("%w: the Huber δ is %v, not a positive %T", ErrSetting, config.HuberDelta, T(0))
		}
	case network.CrossEntropy:
		if chosen.Kind = kernel.SoftmaxEntropy; last.Activation == network.Sigmoid {
			chosen.Kind = kernel.SigmoidEntropy
		} else if last.Activation != network.Softmax {
			return chosen, fmt.Errorf("%w: cross-entropy needs a sigmoid or softmax output, not %v", ErrSetting, last.Activation)
		}
		if target, column, found := stored.TargetOutside(0, 1); found {
			return chosen, fmt.Errorf("%w: cross-entropy needs targets from 0 to 1, but column %d has %v", ErrSetting, column, target)
		}
	case network.Poisson:
		if chosen.Kind = kernel.Poisson; last.Activation != network.Exp {
			return chosen, fmt.Errorf("%w: the Poisson loss needs an exp output, not %v", ErrSetting, last.Activation)
		}
		if target, column, found := stored.TargetOutside(0, kernel.Largest[T]()); found {
			return chosen, fmt.Errorf("%w: the Poisson loss needs targets that are not negative, but column %d has %v", ErrSetting, column, target)
		}
	case network.Quantile:
		return quantileLoss[T](config.Quantiles, last.Units, stored.Targets)
	default:
		return chosen, fmt.Errorf("%w: unknown loss %d", ErrSetting, loss)
	}
	return chosen, nil
}

func defaultLoss(last network.Activation, quantiles bool) network.Loss {
	switch {
	case quantiles:
		return network.Quantile
	case last == network.Sigmoid || last == network.Softmax:
		return network.CrossEntropy
	case last == network.Exp:
		return network.Poisson
	}
	return network.SquaredError
}

func quantileLoss[T Float](quantiles []float64, outputs, targets int) (pass.Loss[T], error) {
	loss := pass.Loss[T]{Kind: kernel.Pinball}
	if len(quantiles) != outputs || targets != 1 {
		return loss, fmt.Errorf("%w: the quantile loss needs one target and an output for each quantile, not %d targets, %d outputs and %d quantiles",
			ErrShape, targets, outputs, len(quantiles))
	}
	if i := slices.IndexFunc(quantiles, func(q float64) bool { return !(q > 0 && q < 1) }); i >= 0 {
		return loss, fmt.Errorf("%w: the quantile %v is not between 0 and 1", ErrSetting, quantiles[i])
	}
	for _, q := range quantiles {
		loss.Quantiles = append(loss.Quantiles, T(q))
	}
	return loss, nil
}

// Rows returns the number of rows in the data.
func (o *Objective[T]) Rows() int { return o.rows }

// Weight returns the total weight of the data's rows from first up to end.
func (o *Objective[T]) Weight(first, end int) float64 {
	if first, end = max(first, 0), min(end, o.rows); first >= end {
		return 0
	}
	return o.data.Weight(first, end) * o.weightUnit
}

// Gradient returns the loss summed over the data's rows from first up to end, and
// its gradient, without penalties. The gradient is laid out as
// [network.Network.Params], is zero for frozen weights, must not be written to,
// and lasts until the next call.
//
// The loss is not finite if the network overflows. The error is ctx's or the
// cluster's, or wraps [ErrShape] for an empty range.
func (o *Objective[T]) Gradient(ctx context.Context, first, end int) (loss float64, gradient []T, err error) {
	if err := o.checkRows(first, end); err != nil {
		return 0, nil, err
	}
	if loss, gradient, err = o.run(ctx, first, end, true); err != nil {
		return 0, nil, err
	}
	if o.weightUnit != 1 {
		for i, g := range gradient {
			gradient[i] = T(float64(g) * o.weightUnit)
		}
	}
	return loss * o.weightUnit, gradient, nil
}

// Loss returns the loss summed over all rows, at a third of a gradient's cost.
func (o *Objective[T]) Loss(ctx context.Context) (float64, error) {
	if err := o.checkRows(0, o.rows); err != nil {
		return 0, err
	}
	loss, _, err := o.run(ctx, 0, o.rows, false)
	return loss * o.weightUnit, err
}

// Outputs sets dst to the network's outputs for the data's rows from first up to
// end, back to back. They are not finite if the network overflows.
func (o *Objective[T]) Outputs(ctx context.Context, dst []T, first, end int) error {
	if err := o.checkRows(first, end); err != nil {
		return err
	}
	if int64(len(dst)) != int64(end-first)*int64(o.outputs) {
		return fmt.Errorf("%w: room for %d values, not %d rows of %d outputs", ErrShape, len(dst), end-first, o.outputs)
	}
	o.plan.Refresh(o.pool)
	job := &outputsJob[T]{o, dst, pass.NewSharding[T](first, end, pass.Cost{Line: o.cost.Line, Grain: o.cost.Grain}), 0, ctx.Done()}
	if o.ranksSum == nil {
		o.pool.Run(job.shards.Count, job)
		return ctx.Err()
	}
	from, to := o.ownShards(&job.shards)
	job.firstShard = from
	o.pool.Run(to-from, job)
	return o.ranksSum.Collect(ctx, job.shards.Count, job.outputs)
}

// ownShards returns the range of them that falls to this rank, and makes room for their rows.
func (o *Objective[T]) ownShards(s *pass.Sharding) (first, end int) {
	first, end = o.ranksSum.Shards(s.Count)
	o.data.Hold(s.Start(first), s.Start(end), o.cluster.Size())
	return first, end
}

func (o *Objective[T]) checkRows(first, end int) error {
	if first < 0 || first >= end || end > o.rows {
		return fmt.Errorf("%w: rows %d up to %d of %d", ErrShape, first, end, o.rows)
	}
	return nil
}

// Kernel returns the path that the objective runs on.
func (o *Objective[T]) Kernel() kernel.Path {
	if o.plan == nil {
		return kernel.Auto
	}
	return o.plan.Path()
}

// Close ends the worker goroutines; any later work is done by the caller alone.
// Without Close, they end when the objective is garbage collected.
func (o *Objective[T]) Close() {
	if o.pool != nil {
		o.pool.Close()
	}
}

// run returns sums in which a row of weightUnit counts once.
func (o *Objective[T]) run(ctx context.Context, first, end int, withGradient bool) (loss float64, gradient []T, err error) {
	if o.shards.First != first || o.shards.End != end {
		o.shards = pass.NewSharding[T](first, end, o.cost)
	}
	if stop := ctx.Done(); o.withGradient != withGradient || o.stop != stop { // a needless write would evict the workers' copies
		o.withGradient, o.stop = withGradient, stop
	}
	o.plan.Refresh(o.pool)
	if o.ranksSum != nil {
		o.ownShards(&o.shards)
		loss, gradient, err = o.ranksSum.Total(ctx, o.shards.Count, withGradient, o.sumShards)
	} else {
		loss, gradient = o.sumShards(0, o.shards.Count)
		err = ctx.Err()
	}
	if err != nil {
		return 0, nil, err
	}
	if withGradient {
		o.plan.ClearFrozen(gradient)
	}
	return loss, gradient, nil
}

// sumShards returns the sums over a subtree of the shards, which mean nothing if it is stopped.
func (o *Objective[T]) sumShards(first, count int) (loss float64, gradient []T) {
	if o.firstShard != first {
		o.firstShard = first
	}
	schedule := o.shards.Schedule(count, o.pool.Workers())
	if count == 1 && schedule != pass.ByPhases {
		if o.withGradient {
			gradient = o.sum.Sole()
		}
		rows := o.shards.Rows(first)
		return o.backprop(0, o.pool).Run(gradient, rows.First, rows.End, o.stop), gradient
	}
	o.sum.Begin(count)
	switch schedule {
	case pass.ByPhases:
		o.sumByPhases(count)
	case pass.ByProducts:
		for shard := range count {
			o.sumShard(0, shard, o.pool)
		}
	default:
		o.pool.Run(count, (*shardJob[T])(o))
	}
	if !parallel.Stopped(o.stop) {
		gradient, loss = o.sum.Total()
	}
	return loss, gradient
}

// sumByPhases takes fewer shards than there are workers.
func (o *Objective[T]) sumByPhases(count int) {
	if o.team == nil {
		o.team = o.plan.NewTeam(o.pool)
	}
	o.teamShards = o.teamShards[:0]
	for i := range count {
		shard := pass.Shard[T]{Rows: o.shards.Rows(o.firstShard + i)}
		if o.withGradient {
			shard.Gradient = o.sum.Vector(i)
		}
		o.teamShards = append(o.teamShards, shard)
	}
	o.team.Run(o.teamShards, o.stop)
	for i, shard := range o.teamShards {
		o.sum.Put(i, i, shard.Gradient, shard.Loss) // as if from different workers, so that all share the additions
	}
}

// backprop returns a worker's workspace, whose large products helpers share unless they are nil.
func (o *Objective[T]) backprop(worker int, helpers *parallel.Pool) *pass.Backprop[T] {
	if o.backprops[worker] == nil {
		o.backprops[worker] = o.plan.NewBackprop()
	}
	o.backprops[worker].UseHelpers(helpers)
	return o.backprops[worker]
}

func (o *Objective[T]) sumShard(worker, shard int, helpers *parallel.Pool) {
	if parallel.Stopped(o.stop) {
		return
	}
	var gradient []T
	if o.withGradient {
		gradient = o.sum.Vector(worker)
	}
	rows := o.shards.Rows(o.firstShard + shard)
	if loss := o.backprop(worker, helpers).Run(gradient, rows.First, rows.End, o.stop); !parallel.Stopped(o.stop) {
		o.sum.Put(worker, shard, gradient, loss)
	}
}

type shardJob[T Float] Objective[T]

func (o *shardJob[T]) Do(worker, shard int) { (*Objective[T])(o).sumShard(worker, shard, nil) }

type outputsJob[T Float] struct {
	objective  *Objective[T]
	dst        []T
	shards     pass.Sharding
	firstShard int
	stop       <-chan struct{}
}

// outputs returns the part of dst for a range of shards.
func (j *outputsJob[T]) outputs(first, end int) []T {
	width := j.objective.outputs
	return j.dst[(j.shards.Start(first)-j.shards.First)*width : (j.shards.Start(end)-j.shards.First)*width]
}

func (j *outputsJob[T]) Do(worker, task int) {
	shard := j.firstShard + task
	j.objective.backprop(worker, nil).Outputs(j.outputs(shard, shard+1), j.shards.Start(shard), j.shards.Start(shard+1), j.stop)
}
