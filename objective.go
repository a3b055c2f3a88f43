package rprop

import (
	"cmp"
	"context"
	"fmt"
	"math/bits"

	"github.com/rprop/rprop/kernel"
	"github.com/rprop/rprop/network"
	"github.com/rprop/rprop/parallel"
)

// Objective computes a network's loss on some data, and its gradient, on all
// cores. It follows the network's weights, and serves one goroutine at a time.
type Objective[T Float] struct {
	plan      *network.Plan[T]
	rows      int
	panelCost int64
	pool      *parallel.Pool
	sum       *parallel.Sum[T]
	backprops []*network.Backprop[T] // for each worker that has needed one

	// These describe the batch in hand.
	first, end   int
	shards       int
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
		plan: plan, rows: data.Rows(), panelCost: plan.PanelCost(), pool: pool,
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
	if o.first != first || o.end != end {
		o.first, o.end = first, end
		o.shards = shardCount(o.panels(), o.panelCost)
	}
	if o.withGradient != withGradient || o.stop != stop { // a needless write would evict the workers' copies
		o.withGradient, o.stop = withGradient, stop
	}
	o.plan.Refresh()
	o.sum.Begin(o.shards)
	o.pool.Run(o.shards, (*shardJob[T])(o))
	if parallel.Stopped(stop) {
		return 0, nil
	}
	gradient, loss := o.sum.Total()
	return loss, gradient
}

// panels returns the number of panels that the batch touches.
func (o *Objective[T]) panels() int {
	return (o.end-1)/kernel.PanelRows[T]() - o.first/kernel.PanelRows[T]() + 1
}

const (
	// leastShardCost is about 4 µs of work, which repays a hand-off to another core.
	leastShardCost = 1 << 15
	// A shard of leastShardPanels costs some fifty times as much as adding its gradient to another's.
	leastShardPanels = 4
	// mostShardPanels bounds a chain of additions, and with it the rounding error.
	mostShardPanels = 128
	// With few rows, workers do better to share each product of a network this large,
	// and with very few, of a smaller one.
	largeNetworkCost = 1 << 21
	// ampleShards keeps 64 cores busy and evenly loaded.
	ampleShards = 256
)

// shardCount depends on the shape alone, as it sets the order of the additions.
// It is a power of two, which divides evenly among most numbers of cores.
func shardCount(panels int, panelCost int64) int {
	if panels < 2*leastShardPanels && panelCost > largeNetworkCost || panels < leastShardPanels && panelCost > largeNetworkCost/16 {
		return 1
	}
	worthwhile := int(min(int64(panels)*panelCost/leastShardCost, ampleShards))
	shards := max(1, min(worthwhile, max(panels/leastShardPanels, min(panels, 2))), 2*panels/mostShardPanels)
	return 1 << (bits.Len(uint(shards)) - 1)
}

type shardJob[T Float] Objective[T]

func (o *shardJob[T]) Do(worker, shard int) {
	if parallel.Stopped(o.stop) {
		return
	}
	if o.backprops[worker] == nil {
		o.backprops[worker] = o.plan.NewBackprop()
	}
	first, end := o.first, o.end
	if o.shards == 1 {
		o.backprops[worker].UseHelpers(o.pool)
	} else {
		o.backprops[worker].UseHelpers(nil)
		rows, panels := int64(kernel.PanelRows[T]()), int64((*Objective[T])(o).panels())
		// Rounding up gives the longer shards to the caller, who starts first.
		shards := int64(o.shards)
		start := func(shard int) int64 { return (int64(o.first)/rows + (panels*int64(shard)+shards-1)/shards) * rows }
		first, end = int(max(start(shard), int64(first))), int(min(start(shard+1), int64(end)))
	}
	var gradient []T
	if o.withGradient {
		gradient = o.sum.Vector(worker)
	}
	if loss := o.backprops[worker].Run(gradient, first, end, o.stop); !parallel.Stopped(o.stop) {
		o.sum.Put(worker, shard, gradient, loss)
	}
}
