package rprop

import (
	"cmp"
	"context"
	"fmt"

	"github.com/rprop/rprop/kernel"
	"github.com/rprop/rprop/network"
	"github.com/rprop/rprop/parallel"
)

// Objective computes a network's loss on some data, and its gradient, on all
// cores. It follows the network's weights, and serves one goroutine at a time.
type Objective[T Float] struct {
	plan      *network.Plan[T]
	rows      int
	lineCost  int64
	pool      *parallel.Pool
	sum       *parallel.Sum[T]
	backprops []*network.Backprop[T] // for each worker that has needed one

	// These describe the batch in hand.
	shards       sharding
	withGradient bool
	stop         <-chan struct{}
}

// NewObjective returns the objective for net on data. It reads neither the Rule
// nor the Batch of config.
func NewObjective[T Float](net *network.Network[T], data *network.Data[T], config Config) (*Objective[T], error) {
	if config.Workers < 0 {
		return nil, fmt.Errorf("%w: %d workers", ErrSetting, config.Workers)
	}
	plan, err := network.NewPlan(net, data, network.PlanOptions{
		Loss: config.Loss, HuberDelta: config.HuberDelta, Path: config.Kernel, BFloat16: config.BFloat16,
	})
	if err != nil {
		return nil, err
	}
	pool, size := parallel.NewPool(cmp.Or(config.Workers, kernel.Cores())), len(net.Params())
	return &Objective[T]{
		plan: plan, rows: data.Rows(), lineCost: plan.LineCost(), pool: pool,
		sum:       parallel.NewSum(pool, func() []T { return kernel.Alloc[T](size) }, newUpdater[T](plan.Path()).sum),
		backprops: make([]*network.Backprop[T], pool.Workers()),
	}, nil
}

// Gradient returns the loss summed over the data's shuffled rows from first up
// to end, and its gradient, without penalties. The gradient is laid out as
// [network.Network.Params], must not be written to, and lasts until the next call.
//
// The loss is not finite if the network overflows. The error is ctx's, or wraps
// [ErrShape] for an empty range.
func (o *Objective[T]) Gradient(ctx context.Context, first, end int) (loss float64, gradient []T, err error) {
	if first < 0 || first >= end || end > o.rows {
		return 0, nil, fmt.Errorf("%w: rows %d up to %d of %d", ErrShape, first, end, o.rows)
	}
	loss, gradient = o.run(first, end, true, ctx.Done())
	if err := ctx.Err(); err != nil {
		return 0, nil, err
	}
	return loss, gradient, nil
}

// Loss returns the loss summed over all rows, at a third of a gradient's cost.
func (o *Objective[T]) Loss(ctx context.Context) (float64, error) {
	loss, _ := o.run(0, o.rows, false, ctx.Done())
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	return loss, nil
}

// Kernel returns the path that the objective runs on.
func (o *Objective[T]) Kernel() kernel.Path { return o.plan.Path() }

// Close ends the worker goroutines; any later work is done by the caller alone.
// Without Close, they end when the objective is garbage collected.
func (o *Objective[T]) Close() { o.pool.Close() }

// run returns no gradient if it is stopped.
func (o *Objective[T]) run(first, end int, withGradient bool, stop <-chan struct{}) (float64, []T) {
	if o.shards.first != first || o.shards.end != end {
		o.shards = newSharding[T](first, end, o.plan.RowGrain(), o.lineCost)
	}
	if o.withGradient != withGradient || o.stop != stop { // a needless write would evict the workers' copies
		o.withGradient, o.stop = withGradient, stop
	}
	o.plan.Refresh()
	o.sum.Begin(o.shards.count)
	var loss float64
	var gradient []T
	if o.shards.count == 1 {
		loss, gradient = o.runShard(0, 0, o.pool)
	} else if o.pool.Run(o.shards.count, (*shardJob[T])(o)); !parallel.Stopped(stop) {
		gradient, loss = o.sum.Total()
	}
	if parallel.Stopped(stop) {
		return 0, nil
	}
	return loss, gradient
}

// runShard lets helpers, unless nil, share the shard's large products.
func (o *Objective[T]) runShard(worker, shard int, helpers *parallel.Pool) (loss float64, gradient []T) {
	if o.backprops[worker] == nil {
		o.backprops[worker] = o.plan.NewBackprop()
	}
	if o.withGradient {
		gradient = o.sum.Vector(worker)
	}
	backprop := o.backprops[worker]
	backprop.UseHelpers(helpers)
	return backprop.Run(gradient, o.shards.start(shard), o.shards.start(shard+1), o.stop), gradient
}

type shardJob[T Float] Objective[T]

func (o *shardJob[T]) Do(worker, shard int) {
	if parallel.Stopped(o.stop) {
		return
	}
	if loss, gradient := (*Objective[T])(o).runShard(worker, shard, nil); !parallel.Stopped(o.stop) {
		o.sum.Put(worker, shard, gradient, loss)
	}
}
