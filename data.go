package rprop

import "github.com/rprop/rprop/network"

// NewData checks and copies rows of inputs x and targets y for a [Trainer].
// [network.Pack] does the same with row weights, scaling or class labels.
func NewData[T Float](x, y [][]T) (*network.Data[T], error) {
	return network.Pack[T](network.Rows(x), network.Rows(y), network.PackOptions{})
}

// NewFlatData is [NewData] for rows that lie back to back, with the given
// numbers of values in each.
func NewFlatData[T Float](x, y []T, inputs, outputs int) (*network.Data[T], error) {
	return network.Pack[T](network.Flat(x, inputs), network.Flat(y, outputs), network.PackOptions{})
}
