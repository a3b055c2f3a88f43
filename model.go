package rprop

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/rprop/rprop/internal/feature"
	"github.com/rprop/rprop/internal/measure"
	"github.com/rprop/rprop/internal/tensorfile"
	"github.com/rprop/rprop/kernel"
	"github.com/rprop/rprop/network"
)

// Model is a trained predictor: one or more networks, with the encoding and scaling of
// their inputs and outputs. T is the type of the rows it takes and returns, whatever
// precision it computes in. A Model never changes, and is safe for concurrent use.
// The zero Model has no inputs or outputs, and whatever would run it returns [ErrShape].
type Model[T Float] struct {
	spec            ModelSpec // without its networks
	inputs, outputs int
	encoder         *feature.Encoder[T]
	predictor       predictor[T]
	encodedRows     sync.Pool // of *[]T, for PredictRow
	probabilities   sync.Pool // of *[]T, for ClassifyRow
}

// predictor is an [ensemble] of either precision, for rows of T.
type predictor[T Float] interface {
	PredictInto(dst []T, x network.Matrix[T]) error
	PredictRow(dst, row []T) error
	Derivatives(dst []T, x network.Matrix[T]) error
	InFloat64() []*network.Network[float64]
	NumWeights() int
	Encode(ModelSpec) (tensorfile.File, error)
}

// ensemble holds a model's only copy of its networks, in the precision P that they compute in.
type ensemble[P, T Float] struct {
	*network.Predictor[P, T]
	nets []*network.Network[P]
}

func (e ensemble[P, T]) InFloat64() []*network.Network[float64] {
	wide, _ := convertNetworks[float64](e.nets) // no weight can overflow
	return wide
}

func (e ensemble[P, T]) NumWeights() (count int) {
	for _, net := range e.nets {
		count += net.NumWeights()
	}
	return count
}

func (e ensemble[P, T]) Encode(spec ModelSpec) (tensorfile.File, error) {
	return encodeWith(spec, e.nets)
}

func convertNetworks[To, From Float](nets []*network.Network[From]) (converted []*network.Network[To], err error) {
	converted = make([]*network.Network[To], len(nets))
	for i, net := range nets {
		if converted[i], err = network.Convert[To](net); err != nil {
			return nil, fmt.Errorf("network %d in %T: %w", i, To(0), err)
		}
	}
	return converted, nil
}

var errZeroModel = fmt.Errorf("%w: the zero Model has no network", ErrShape)

// NewModel returns the model that spec describes. It keeps nothing of spec's.
func NewModel[T Float](spec ModelSpec) (*Model[T], error) {
	if len(spec.Networks) == 0 || slices.ContainsFunc(spec.Networks, func(n *network.Network[float64]) bool { return n == nil || n.Outputs() == 0 }) {
		return nil, fmt.Errorf("%w: a model needs at least one network, and no nil or empty one", ErrShape)
	}
	if spec.Precision == Float64 {
		return newConvertedModel[float64, T](spec)
	}
	return newConvertedModel[float32, T](spec)
}

func newConvertedModel[P, T Float](spec ModelSpec) (*Model[T], error) {
	nets, err := convertNetworks[P](spec.Networks)
	if err != nil {
		return nil, err
	}
	return newModel[P, T](spec.cloneWithoutNetworks(), nets)
}

// newModel keeps the networks, of which there are some, and spec, which has none.
func newModel[P, T Float](spec ModelSpec, nets []*network.Network[P]) (*Model[T], error) {
	shapes := convertEach(nets, (*network.Network[P]).Spec)
	if err := spec.check(shapes); err != nil {
		return nil, err
	}
	m := &Model[T]{spec: spec, inputs: cmp.Or(len(spec.Columns), nets[0].Inputs()), outputs: nets[0].Outputs()}
	m.spec.SparseWidth = cmp.Or(spec.SparseWidth, shapes[0].Sparse)
	if spec.Task == Classification && len(spec.Classes) == 0 {
		m.spec.Classes = upTo(m.outputs)
	}
	var err error
	if m.encoder, err = feature.NewEncoder[T](m.spec.encoding()); err != nil {
		return nil, err
	}
	p, err := network.NewPredictor[P, T](nets, network.PredictorOptions{Input: spec.Input, Output: spec.Output, Shares: spec.Shares})
	if err != nil {
		return nil, err
	}
	m.predictor = ensemble[P, T]{p, nets}
	m.encodedRows.New = func() any { return new(kernel.Alloc[T](len(m.spec.Features))) }
	m.probabilities.New = func() any { return new(make([]T, m.outputs)) }
	return m, nil
}

// Spec returns a copy of the model's parts, to export, inspect, or change and
// pass to [NewModel].
func (m *Model[T]) Spec() ModelSpec {
	spec := m.spec.cloneWithoutNetworks()
	if m.predictor != nil {
		spec.Networks = m.predictor.InFloat64()
	}
	return spec
}

// Task returns what the model's outputs mean.
func (m *Model[T]) Task() Task { return m.spec.Task }

// Inputs returns the number of values in an input row, without its sparse part.
func (m *Model[T]) Inputs() int { return m.inputs }

// SparseWidth returns the width of a row's sparse part, which is usually zero.
func (m *Model[T]) SparseWidth() int { return m.spec.SparseWidth }

// Outputs returns the number of values in a predicted row.
func (m *Model[T]) Outputs() int { return m.outputs }

// Classes returns the label of each output of a classifier, and nil for other tasks.
func (m *Model[T]) Classes() []int { return slices.Clone(m.spec.Classes) }

// Quantiles returns the quantile that each output predicts, or nil.
func (m *Model[T]) Quantiles() []float64 { return slices.Clone(m.spec.Quantiles) }

// Loss returns what the model was trained to lower.
func (m *Model[T]) Loss() network.Loss { return m.spec.Loss }

// Metadata returns one entry of [ModelSpec.Metadata], or the empty string.
func (m *Model[T]) Metadata(key string) string { return m.spec.Metadata[key] }

// Predict returns the outputs for each row: values for regression, and otherwise
// the probability of each class or label. A large batch uses all cores. An input
// that is not finite, or so large that an output is not, is an error; but NaN is a
// gap in a [Column] that may have them.
func (m *Model[T]) Predict(rows [][]T) ([][]T, error) {
	if m.predictor == nil {
		return nil, errZeroModel
	}
	out := make([]T, len(rows)*m.outputs)
	if err := m.predict(out, network.Rows(rows)); err != nil {
		return nil, err
	}
	return splitRows(out, len(rows), m.outputs), nil
}

// PredictFlat is [Model.Predict] for rows that lie back to back, in x and in dst.
// The two may overlap.
func (m *Model[T]) PredictFlat(dst, x []T) error {
	return m.PredictMatrix(dst, network.Flat(x, m.inputs))
}

// PredictMatrix is [Model.PredictFlat] for any matrix, such as a [network.Sparse] one.
func (m *Model[T]) PredictMatrix(dst []T, x network.Matrix[T]) error {
	if m.predictor == nil {
		return errZeroModel
	}
	if !x.Overlaps(dst) {
		return m.predict(dst, x)
	}
	apart := make([]T, len(dst))
	if err := m.predict(apart, x); err != nil {
		return err
	}
	copy(dst, apart)
	return nil
}

// predict needs dst and x to lie apart.
func (m *Model[T]) predict(dst []T, x network.Matrix[T]) error {
	if err := m.throughEncoder(m.predictor.PredictInto, dst, x); err != nil {
		return err
	}
	if m.adjusts() {
		for row := range slices.Chunk(dst, m.outputs) {
			m.adjust(row)
		}
	}
	return nil
}

// throughEncoder calls one of the predictor's methods on x's encoding.
func (m *Model[T]) throughEncoder(run func([]T, network.Matrix[T]) error, dst []T, x network.Matrix[T]) error {
	if !m.spec.encoding().Changes() {
		return run(dst, x)
	}
	encoded, err := m.encoder.Encode(x)
	if err != nil {
		return err
	}
	return m.explain(run(dst, encoded), x)
}

// explain restates the predictor's error about an encoded row in terms of x, if it can.
func (m *Model[T]) explain(err error, x network.Matrix[T]) error {
	if len(m.spec.Features) == 0 || !errors.Is(err, ErrNotFinite) {
		return err
	}
	largest := float64(math.MaxFloat32)
	if m.spec.Precision == Float64 {
		largest = math.MaxFloat64
	}
	return cmp.Or(m.encoder.FirstFault(x), m.encoder.FirstOverflow(x, m.spec.Input, largest), err)
}

// PredictRow is [Model.Predict] for one row. It allocates nothing, and gives the
// same bits as a batch. dst may overlap row.
func (m *Model[T]) PredictRow(dst, row []T) (err error) {
	switch {
	case m.predictor == nil:
		return errZeroModel
	case len(m.spec.Features) == 0:
		err = m.predictor.PredictRow(dst, row)
	default:
		err = m.predictEncoded(dst, row)
	}
	if err == nil && m.adjusts() {
		m.adjust(dst)
	}
	return err
}

func (m *Model[T]) predictEncoded(dst, row []T) error {
	if len(row) != m.inputs || len(dst) != m.outputs {
		return fmt.Errorf("%w: a row of %d inputs and room for %d outputs, not %d and %d", ErrShape, len(row), len(dst), m.inputs, m.outputs)
	}
	encoded := m.encodedRows.Get().(*[]T)
	defer m.encodedRows.Put(encoded)
	if !m.encoder.Row(*encoded, row) {
		return m.encoder.Fault(row, 0)
	}
	if err := m.predictor.PredictRow(dst, *encoded); err != nil {
		return m.explain(err, network.Flat(row, len(row)))
	}
	return nil
}

func (m *Model[T]) adjusts() bool {
	return len(m.spec.Quantiles) > 1 || len(m.spec.NonNegative) > 0 || m.weighsProbabilities()
}

// weighsProbabilities reports whether rounded shares could take a probability above 1.
func (m *Model[T]) weighsProbabilities() bool {
	return m.spec.Task != Regression && len(m.spec.Shares) > 0
}

// adjust caps one row's probabilities, or floors its values and then sorts its quantiles.
func (m *Model[T]) adjust(outputs []T) {
	if m.weighsProbabilities() {
		for o, p := range outputs {
			outputs[o] = min(p, 1)
		}
	}
	m.floor(outputs)
	if len(m.spec.Quantiles) > 1 {
		slices.Sort(outputs)
	}
}

func (m *Model[T]) floor(outputs []T) {
	for o, floored := range m.spec.NonNegative {
		if floored && outputs[o] <= 0 {
			outputs[o] = 0
		}
	}
}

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
		labels[r] = m.spec.Classes[measure.ArgMax(p)]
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
	return m.spec.Classes[measure.ArgMax(*probabilities)], nil
}

func (m *Model[T]) checkClassifier() error {
	switch {
	case m == nil || m.predictor == nil:
		return errZeroModel
	case m.spec.Task != Classification:
		return fmt.Errorf("%w: a %v model has no classes", ErrSetting, m.spec.Task)
	}
	return nil
}

// Derivatives returns the exact derivative of each output by each value of each row, as
// d[row][output][column], in the rows' own units. It is zero for a gap, a category's
// code, a clamped value and an output at its floor; for a time it is that of the trend alone.
func (m *Model[T]) Derivatives(rows [][]T) ([][][]T, error) {
	if m.predictor == nil {
		return nil, errZeroModel
	}
	x, width := network.Rows(rows), cmp.Or(len(m.spec.Features), m.inputs)
	outputs, byInput := make([]T, len(rows)*m.outputs), make([]T, len(rows)*m.outputs*width)
	if err := m.throughEncoder(m.predictor.PredictInto, outputs, x); err != nil {
		return nil, err
	}
	if err := m.throughEncoder(m.predictor.Derivatives, byInput, x); err != nil {
		return nil, err
	}
	derivatives := splitRows(network.NewRows[T](len(outputs), m.inputs), len(rows), m.outputs)
	order := make([]int, m.outputs) // the networks' output that ends in each place
	for r, row := range rows {
		y := outputs[r*m.outputs:][:m.outputs]
		m.floor(y)
		for o := range order {
			order[o] = o
		}
		if len(m.spec.Quantiles) > 1 {
			slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(y[a], y[b]) })
		}
		for place, o := range order {
			if atFloor := len(m.spec.NonNegative) > 0 && m.spec.NonNegative[o] && y[o] == 0; !atFloor {
				m.encoder.Chain(derivatives[r][place], byInput[(r*m.outputs+o)*width:][:width], row)
			}
		}
	}
	return derivatives, nil
}

// Outside reports whether one of a row's numbers lies beyond the range of its column in
// training by more than the width of that range, so that a prediction is a long
// extrapolation. It is false for a model without [ModelSpec.Columns], and for a row of
// the wrong length.
func (m *Model[T]) Outside(row []T) bool {
	return len(m.spec.Columns) > 0 && len(row) == m.inputs && m.encoder.Outside(row) >= 0
}

func splitRows[V any](values []V, rows, columns int) [][]V {
	matrix := make([][]V, rows)
	for r := range matrix {
		matrix[r] = values[r*columns:][:columns:columns]
	}
	return matrix
}
