package network

import (
	"fmt"

	"github.com/rprop/rprop/kernel"
)

// PlanOptions are the optional parts of [NewPlan].
type PlanOptions struct {
	Loss       Loss
	HuberDelta float64 // zero means 1
	Path       kernel.Path
	// BFloat16 rounds the factors of large layers' products to bfloat16.
	BFloat16 bool
}

// Plan is a network, data and a loss that have been checked against each other.
// Each goroutine that computes their gradient has a [Backprop] of its own.
type Plan[T Float] struct {
	net     *Network[T]
	data    *Data[T]
	set     *kernel.Set[T]
	loss    kernel.LossKind
	limit   T
	paired  []*pairedWeights[T] // for each layer; nil where it multiplies in T
	pairing []kernel.Op         // brings them up to date
	// prefetch says that the data is too large to stay in a core's cache.
	prefetch bool
}

// NewPlan returns the plan for the loss of net on data. It follows net's weights.
func NewPlan[T Float](net *Network[T], data *Data[T], opts PlanOptions) (*Plan[T], error) {
	if net == nil || len(net.layers) == 0 || data == nil || data.rows == 0 {
		return nil, fmt.Errorf("%w: the network or the data is missing", ErrShape)
	}
	if net.Inputs() != data.inputs || net.Outputs() != data.outputs {
		return nil, fmt.Errorf("%w: the network has %d inputs and %d outputs, but the data has %d and %d",
			ErrShape, net.Inputs(), net.Outputs(), data.inputs, data.outputs)
	}
	p := &Plan[T]{net: net, data: data, paired: make([]*pairedWeights[T], len(net.layers))}
	p.prefetch = len(data.panels)/kernel.Lanes[T]() > kernel.CacheBytes()/64
	var err error
	if p.set, err = kernel.New[T](opts.Path); err != nil {
		return nil, err
	}
	if p.loss, p.limit, err = lossKernel[T](opts.Loss, opts.HuberDelta, net.layers[len(net.layers)-1].Activation); err != nil {
		return nil, err
	}
	if p.loss.TakesSums() {
		if target, column, found := data.targetOutside(0, 1); found {
			return nil, fmt.Errorf("%w: cross-entropy needs targets from 0 to 1, but column %d has %v", ErrSetting, column, target)
		}
	}
	if opts.BFloat16 {
		if err := p.pairLayers(); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// Path returns the kernels that the plan runs on.
func (p *Plan[T]) Path() kernel.Path { return p.set.Path() }

// activates reports whether a layer's activation is a step of its own. An
// entropy takes the last one's place.
func (p *Plan[T]) activates(layer int) bool {
	return p.net.layers[layer].Activation != Linear && (layer < len(p.net.layers)-1 || !p.loss.TakesSums())
}

// RowGrain returns the multiple of rows at which a [Backprop] can start or end
// without working on rows that do not count.
func (p *Plan[T]) RowGrain() int {
	if p.pairing != nil { // pairs of rows span the whole panel
		return kernel.PanelRows[T]()
	}
	return kernel.Lanes[T]()
}

// LineCost estimates the work of a gradient on one line of rows, in multiplications
// of a line. It depends on the shape alone.
func (p *Plan[T]) LineCost() int64 {
	const activationCost = 14
	cost := int64(0)
	for i, l := range p.net.layers {
		products := int64(min(i+2, 3)) // the first layer passes no deltas back
		cost += (products*int64(l.fanIn) + activationCost) * int64(l.Units)
	}
	return cost
}
