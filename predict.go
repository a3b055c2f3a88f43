package rprop

import (
	"fmt"

	"github.com/rprop/rprop/network"
)

// predictor is a [network.Predictor] of either precision, for rows of T.
type predictor[T Float] interface {
	Predict(rows [][]T) ([][]T, error)
	PredictInto(dst []T, x network.Matrix[T]) error
	PredictRow(dst, row []T) error
}

// newPredictor also rounds spec's networks to precision P.
func newPredictor[P, T Float](spec ModelSpec) (predictor[T], error) {
	nets := make([]*network.Network[P], len(spec.Networks))
	for i, net := range spec.Networks {
		var err error
		if nets[i], err = network.Convert[P](net); err == nil {
			spec.Networks[i], err = network.Convert[float64](nets[i])
		}
		if err != nil {
			return nil, fmt.Errorf("network %d in %v: %w", i, spec.Precision, err)
		}
	}
	return network.NewPredictor[P, T](nets, network.PredictorOptions{
		Input: spec.Input, Output: spec.Output,
	})
}

// Predict returns the outputs for each row: values for regression, and otherwise
// the probability of each class or label. A large batch uses all cores. An input
// that is not finite, or so large that an output is not, is an error.
func (m *Model[T]) Predict(rows [][]T) ([][]T, error) { return m.predictor.Predict(rows) }

// PredictFlat is [Model.Predict] for rows that lie back to back, in x and in dst.
func (m *Model[T]) PredictFlat(dst, x []T) error {
	return m.predictor.PredictInto(dst, network.Flat(x, m.Inputs()))
}

// PredictRow is [Model.Predict] for one row. It allocates nothing, and gives the
// same bits as a batch.
func (m *Model[T]) PredictRow(dst, row []T) error { return m.predictor.PredictRow(dst, row) }

// Classify returns the label of each row's most probable class.
func (m *Model[T]) Classify(rows [][]T) ([]int, error) {
	if err := m.checkClassifier(); err != nil {
		return nil, err
	}
	probabilities, err := m.Predict(rows)
	if err != nil {
		return nil, err
	}
	labels := make([]int, len(rows))
	for r, p := range probabilities {
		labels[r] = m.spec.Classes[argMax(p)]
	}
	return labels, nil
}

// ClassifyRow is [Model.Classify] for one row, and allocates nothing.
func (m *Model[T]) ClassifyRow(row []T) (int, error) {
	if err := m.checkClassifier(); err != nil {
		return 0, err
	}
	probabilities := m.probabilities.Get().(*[]T)
	defer m.probabilities.Put(probabilities)
	if err := m.PredictRow(*probabilities, row); err != nil {
		return 0, err
	}
	return m.spec.Classes[argMax(*probabilities)], nil
}

func (m *Model[T]) checkClassifier() error {
	if m.spec.Task != Classification {
		return fmt.Errorf("%w: a %v model has no classes", ErrSetting, m.spec.Task)
	}
	return nil
}

// argMax returns the index of the first largest value.
func argMax[T Float](values []T) int {
	best := 0
	for i, v := range values {
		if v > values[best] {
			best = i
		}
	}
	return best
}
