package workload

import (
	"context"
	"math"

	"github.com/rprop/rprop"
	"github.com/rprop/rprop/kernel"
	"github.com/rprop/rprop/network"
)

// Difference returns how far the first gradient under config is from the generic
// path's, at most, relative to that one's largest entry.
func (p *Problem[T]) Difference(ctx context.Context, config rprop.Config) (float64, error) {
	net, err := network.New[T](p.Spec)
	if err != nil {
		return 0, err
	}
	var gradients [2][]T
	for i, config := range []rprop.Config{config, {Kernel: kernel.Generic, Workers: config.Workers}} {
		objective, err := rprop.NewObjective(net, p.Data, config)
		if err != nil {
			return 0, err
		}
		_, gradients[i], err = objective.Gradient(ctx, 0, p.Data.Rows())
		objective.Close()
		if err != nil {
			return 0, err
		}
	}
	difference, largest := 0.0, math.SmallestNonzeroFloat64
	for i, want := range gradients[1] {
		difference = max(difference, math.Abs(float64(gradients[0][i]-want)))
		largest = max(largest, math.Abs(float64(want)))
	}
	return difference / largest, nil
}
