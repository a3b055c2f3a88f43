// Package workload makes and times the synthetic problems that rprop is compared
// with its peers on. bench/peers/peer.py does the same for them.
package workload

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/rprop/rprop"
	"github.com/rprop/rprop/kernel"
	"github.com/rprop/rprop/network"
)

// Shape is a problem: tanh hidden layers, and standard normal inputs.
type Shape struct {
	Name   string
	Layers []int // inputs first
	Rows   int
	Output network.Activation // Linear, Sigmoid or Softmax
}

// Standard returns the shapes of bench/peers/workloads.tsv.
func Standard() []Shape {
	return []Shape{
		{"xor", []int{2, 4, 1}, 4, network.Sigmoid},
		{"spirals", []int{2, 20, 10, 1}, 194, network.Sigmoid},
		{"thyroid", []int{21, 16, 8, 3}, 3600, network.Softmax},
		{"gene", []int{120, 24, 3}, 1588, network.Softmax},
		{"tall", []int{8, 16, 1}, 1000000, network.Linear},
		{"tabular", []int{32, 64, 64, 1}, 100000, network.Linear},
		{"mnist", []int{784, 128, 10}, 60000, network.Softmax},
		{"wide", []int{256, 512, 512, 10}, 8192, network.Softmax},
	}
}

// mostValues is 16 GB of float32: more is a typing error.
const mostValues = 1 << 32

// Spec returns the shape's network, or an error if the shape makes no sense.
func (s Shape) Spec() (network.Spec, error) {
	if len(s.Layers) < 2 {
		return network.Spec{}, fmt.Errorf("%w: the layers need at least an input and an output size", rprop.ErrShape)
	}
	if s.Output != network.Linear && s.Output != network.Sigmoid && s.Output != network.Softmax {
		return network.Spec{}, fmt.Errorf("%w: the output is linear, sigmoid or softmax, not %v", rprop.ErrSetting, s.Output)
	}
	spec := network.Spec{Inputs: s.Layers[0], Seed: 1}
	for _, units := range s.Layers[1:] {
		spec.Layers = append(spec.Layers, network.Layer{Units: units, Activation: network.Tanh})
	}
	spec.Layers[len(spec.Layers)-1].Activation = s.Output
	if err := spec.Check(); err != nil {
		return spec, err
	}
	if most := min(mostValues, math.MaxInt/8) / int64(s.Layers[0]+s.Layers[len(s.Layers)-1]); s.Rows < 1 || int64(s.Rows) > most {
		return spec, fmt.Errorf("%w: %d rows; the range for these layers is 1 to %d", rprop.ErrShape, s.Rows, most)
	}
	return spec, nil
}

// Operations returns the floating-point operations of an epoch: four for each
// weight and row in the first layer, and six in the others.
func (s Shape) Operations() float64 {
	total := 0.0
	for i, units := range s.Layers[1:] {
		total += float64(min(4+2*i, 6)) * float64(s.Layers[i]) * float64(units)
	}
	return total * float64(s.Rows)
}

// Rows returns the inputs and targets of a valid shape. The targets follow the
// sine of a random projection of the inputs.
func Rows[T rprop.Float](s Shape) (x, y [][]T) {
	inputs, outputs := s.Layers[0], s.Layers[len(s.Layers)-1]
	random := rand.New(rand.NewPCG(1, 1))
	normal := func(rows, columns int) [][]T {
		matrix := network.NewRows[T](rows, columns)
		for _, row := range matrix {
			for c := range row {
				row[c] = T(random.NormFloat64())
			}
		}
		return matrix
	}
	x, y = normal(s.Rows, inputs), network.NewRows[T](s.Rows, outputs)
	projection := normal(outputs, inputs)
	for r, target := range y {
		for o, direction := range projection {
			var sum T
			for i, v := range x[r] {
				sum += v * direction[i]
			}
			target[o] = T(math.Sin(float64(sum)))
		}
		switch s.Output {
		case network.Sigmoid:
			for o, v := range target {
				target[o] = T(math.Ceil(float64(max(v, 0))))
			}
		case network.Softmax:
			class := slices.Index(target, slices.Max(target))
			clear(target)
			target[class] = 1
		}
	}
	return x, y
}

// Problem is a shape with its data.
type Problem[T rprop.Float] struct {
	Spec network.Spec
	Data *network.Data[T]
}

// New makes a shape's data.
func New[T rprop.Float](s Shape) (*Problem[T], error) {
	spec, err := s.Spec()
	if err != nil {
		return nil, err
	}
	data, err := rprop.NewData(Rows[T](s))
	return &Problem[T]{spec, data}, err
}

// Trainer returns a trainer for a new network.
func (p *Problem[T]) Trainer(config rprop.Config) (*rprop.Trainer[T], error) {
	net, err := network.New[T](p.Spec)
	if err != nil {
		return nil, err
	}
	return rprop.NewTrainer(net, p.Data, config)
}

// Time returns the seconds of an epoch by the peers' method: the fastest of five
// runs of 3 to 2000 epochs, which aim to last for the given time each.
func (p *Problem[T]) Time(config rprop.Config, aim time.Duration) (float64, kernel.Path, error) {
	trainer, err := p.Trainer(config)
	if err != nil {
		return 0, 0, err
	}
	defer trainer.Close()
	timed := func(epochs int) float64 {
		start := time.Now()
		for range epochs {
			trainer.Step()
		}
		return max(time.Since(start), time.Nanosecond).Seconds() / float64(epochs)
	}
	timed(2)
	epochs, best := int(max(3, min(2000, aim.Seconds()/timed(3)))), math.Inf(1)
	for range 5 {
		best = min(best, timed(epochs))
	}
	return best, trainer.Kernel(), trainer.Err()
}
