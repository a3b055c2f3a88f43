package rprop

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/rprop/rprop/internal/atomicfile"
	"github.com/rprop/rprop/internal/enum"
	"github.com/rprop/rprop/internal/feature"
	"github.com/rprop/rprop/internal/modelfile"
	"github.com/rprop/rprop/internal/task"
	"github.com/rprop/rprop/internal/tensorfile"
	"github.com/rprop/rprop/kernel"
	"github.com/rprop/rprop/network"
)

// Task says what a model's outputs mean. As text it is "regression",
// "classification" or "multilabel".
type Task = task.Task

// The tasks.
const (
	Regression     = task.Regression     // one number per output
	Classification = task.Classification // one softmax output per class, also for two classes
	MultiLabel     = task.MultiLabel     // one sigmoid output per label: the probability that it applies
)

// Precision is the arithmetic that a model is trained and run in.
type Precision int

// The precisions.
const (
	Float32 Precision = iota
	Float64
	// BFloat16 trains with bfloat16 products, and float32 sums, weights and
	// steps; the model is a Float32 one. It needs a CPU with AVX512_BF16.
	BFloat16
)

var precisionNames = enum.Names[Precision]{"f32", "f64", "bf16"}

func (p Precision) String() string { return precisionNames.Of(p) }

// MarshalText returns the precision's name.
func (p Precision) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText sets the precision from its name.
func (p *Precision) UnmarshalText(name []byte) error {
	return precisionNames.Parse(p, "precision", name)
}

// Scaling maps a column's value v to what a network sees, (v−Offset)/Scale.
type Scaling = network.Scaling

// Column describes one value of a model's rows: the Min and Max that it had in
// training, and whether it may have Gaps, which are NaN.
type Column = feature.Column

// Feature makes one input of the networks from one Column of a row, as its Kind says.
// A number below Low or above High is a gap, as NaN is, and Fill stands in for it.
// Any other is clamped from Min to Max, unless both are zero, and then rounded if Float32
// is set. Levels are the category codes that were seen in training.
type Feature = feature.Feature

// FeatureKind says how a [Feature] reads its column.
type FeatureKind = feature.Kind

// The kinds of feature. The calendar parts read Unix seconds as a time in UTC.
const (
	ValueFeature    = feature.Value    // the value itself, or Fill for a gap
	GapFeature      = feature.Gap      // 1 for a gap, otherwise 0
	CodeFeature     = feature.Code     // the code's place among Levels, where −1 is a gap; an unseen code adds nothing
	WeekdayFeature  = feature.Weekday  // a category from 0 (Sunday) to 6
	MonthFeature    = feature.Month    // a category from 0 to 11
	HourFeature     = feature.Hour     // a category from 0 to 23
	YearDayFeature  = feature.YearDay  // a number from 0 to 365
	MonthDayFeature = feature.MonthDay // a number from 0 to 30
)

// ModelSpec is everything that a [Model] consists of. Only Networks is required.
type ModelSpec struct {
	Task Task
	// Precision is Float32 or Float64. The networks are rounded to it.
	Precision Precision
	// Networks is the ensemble, whose outputs are averaged. Its members agree
	// in their inputs, categories and outputs, but not always in hidden layers or knots.
	Networks []*network.Network[float64]
	// Input is applied to the networks' inputs, after any Features, and leaves codes
	// alone. Output, for regression only, is undone on the average.
	Input, Output Scaling
	// Classes is the label of each output, for classification only, in rising
	// order. Nil means 0, 1, 2 and so on.
	Classes []int
	// Metadata is stored with the model, and means nothing to it.
	Metadata map[string]string

	// Columns describes each value of a row. Features need it, and so does [Model.Outside].
	Columns []Column
	// Features makes each input of the networks, those that are categories first. A
	// column that none reads has no effect. Nil gives the networks a row as it is.
	Features []Feature

	// SparseWidth is the width of the rows' sparse part. A value at SparseLevels[i],
	// which rise, is divided by SparseScale[i] and becomes the networks' sparse input
	// i; a value elsewhere has no effect. Nil levels are all indexes, and a nil scale
	// is all ones. A width of zero means the networks' own.
	SparseWidth  int
	SparseLevels []int
	SparseScale  []float64

	// Shares is the weight of each network in the average. Nil makes them equal.
	Shares []float64
	// Quantiles, which rise, says that a regression's outputs are these quantiles of
	// one target. Each row's are sorted, so that they never cross.
	Quantiles []float64
	// NonNegative says, for each output of a regression, whether it is floored at zero.
	NonNegative []bool
	// Loss is what the networks were trained to lower. It does not change predictions.
	Loss network.Loss
}

// encoding returns the parts of s that turn a row into the networks' inputs.
func (s ModelSpec) encoding() feature.Spec {
	return feature.Spec{
		Columns: s.Columns, Features: s.Features,
		SparseWidth: s.SparseWidth, SparseLevels: s.SparseLevels, SparseScale: s.SparseScale,
	}
}

func (s *ModelSpec) setEncoding(e feature.Spec) {
	s.Columns, s.Features = e.Columns, e.Features
	s.SparseWidth, s.SparseLevels, s.SparseScale = e.SparseWidth, e.SparseLevels, e.SparseScale
}

// cloneWithoutNetworks returns a copy that shares nothing with s.
func (s ModelSpec) cloneWithoutNetworks() ModelSpec {
	s.Networks = nil
	s.Input, s.Output = cloneScaling(s.Input), cloneScaling(s.Output)
	s.Classes, s.Metadata = slices.Clone(s.Classes), maps.Clone(s.Metadata)
	s.setEncoding(s.encoding().Clone())
	s.Shares, s.Quantiles, s.NonNegative = slices.Clone(s.Shares), slices.Clone(s.Quantiles), slices.Clone(s.NonNegative)
	return s
}

func cloneScaling(s Scaling) Scaling {
	return Scaling{Offset: slices.Clone(s.Offset), Scale: slices.Clone(s.Scale)}
}

// check takes the networks' specs. It leaves the encoding's own sense to its encoder,
// and the scaling, the shares and the networks' agreement to the predictor.
func (s ModelSpec) check(nets []network.Spec) error {
	switch {
	case !task.Names.Has(s.Task):
		return fmt.Errorf("%w: task %v", ErrSetting, s.Task)
	case s.Precision != Float32 && s.Precision != Float64:
		return fmt.Errorf("%w: a model's precision is f32 or f64, not %v", ErrSetting, s.Precision)
	case !s.Loss.Valid():
		return fmt.Errorf("%w: loss %v", ErrSetting, s.Loss)
	}
	for i, net := range nets {
		if err := s.checkInputs(net); err != nil {
			return fmt.Errorf("network %d: %w", i, err)
		}
	}
	outputs := nets[0].Layers[len(nets[0].Layers)-1].Units
	return cmp.Or(s.checkOutputs(nets, outputs), s.checkQuantiles(outputs))
}

func (s ModelSpec) checkInputs(net network.Spec) error {
	encoding := s.encoding()
	switch {
	case len(s.Features) > 0 && (len(s.Features) != net.Inputs || !slices.Equal(encoding.Categories(), net.Categories)):
		return fmt.Errorf("%w: the %d features do not give its %d inputs, with the levels of its %d categories",
			ErrShape, len(s.Features), net.Inputs, len(net.Categories))
	case len(s.Features) == 0 && len(s.Columns) > 0 && len(s.Columns) != net.Inputs:
		return fmt.Errorf("%w: %d columns and no features, for its %d inputs", ErrShape, len(s.Columns), net.Inputs)
	case encoding.SparseInputs() != 0 && encoding.SparseInputs() != net.Sparse:
		return fmt.Errorf("%w: %d sparse inputs, but it takes %d", ErrShape, encoding.SparseInputs(), net.Sparse)
	}
	return nil
}

func (s ModelSpec) checkOutputs(nets []network.Spec, outputs int) error {
	if len(s.Classes) > 0 && (s.Task != Classification || len(s.Classes) != outputs || !rising(s.Classes)) {
		return fmt.Errorf("%w: only a classifier has classes: one for each output, in rising order", ErrSetting)
	}
	if s.Task == Regression {
		if len(s.NonNegative) > 0 && len(s.NonNegative) != outputs {
			return fmt.Errorf("%w: NonNegative has %d entries for %d outputs", ErrShape, len(s.NonNegative), outputs)
		}
		return nil
	}
	for i, net := range nets {
		if last := net.Layers[len(net.Layers)-1].Activation; last != task.Activation(s.Task) {
			return fmt.Errorf("%w: network %d ends in %v, but %v needs %v", ErrSetting, i, last, s.Task, task.Activation(s.Task))
		}
	}
	if len(s.Output.Scale) > 0 || len(s.NonNegative) > 0 || len(s.Quantiles) > 0 {
		return fmt.Errorf("%w: only regression scales or floors its outputs, or has quantiles", ErrSetting)
	}
	return nil
}

func (s ModelSpec) checkQuantiles(outputs int) error {
	if q := s.Quantiles; len(q) > 0 && (len(q) != outputs || !rising(slices.Concat([]float64{0}, q, []float64{1}))) {
		return fmt.Errorf("%w: the quantiles must rise between 0 and 1, one for each of %d outputs", ErrSetting, outputs)
	}
	return nil
}

func rising[V cmp.Ordered](values []V) bool {
	for i := 1; i < len(values); i++ {
		if rises := values[i-1] < values[i]; !rises { // nor does NaN
			return false
		}
	}
	return true
}

func finite(v float64) bool { return kernel.Finite(v) }

// Errors about the contents of a model or checkpoint file wrap one of these.
var (
	ErrFormat    = tensorfile.ErrFormat    // another kind of file, or contents that make no sense
	ErrTruncated = tensorfile.ErrTruncated // shorter than its header says
	ErrCorrupt   = tensorfile.ErrCorrupt   // changed since it was written
	ErrVersion   = tensorfile.ErrVersion   // a format version newer than this release
	ErrTooLarge  = tensorfile.ErrTooLarge  // over 64 MiB of header, 1 GiB in one tensor or 16 GiB in all
)

// Version 2 only adds to version 1, so one decoder reads both.
var modelFormat = tensorfile.Format{Kind: "rprop model", Version: 2}

// Save writes the model to a file, as [Model.WriteTo] does. If that fails, or the
// process dies meanwhile, path keeps its old contents. On Windows it fails if
// another process keeps the old file open for over two seconds.
func (m *Model[T]) Save(path string) error {
	return atomicfile.Write(path, func(w io.Writer) error {
		_, err := m.WriteTo(w)
		return err
	})
}

// WriteTo writes the model as a safetensors file, whose bytes depend on nothing but
// the model. Its [ModelSpec.Metadata] must be UTF-8 text.
func (m *Model[T]) WriteTo(w io.Writer) (int64, error) {
	if m.predictor == nil {
		return 0, errZeroModel
	}
	file, err := m.predictor.Encode(m.spec)
	if err != nil {
		return 0, err
	}
	return modelFormat.Write(w, file)
}

// CheckSavable returns the error that saving a model with this metadata, and so many
// weights in all its networks, would meet. Call it before a long training run. It
// counts eight bytes a weight, and leaves room for the largest tables and lists of
// classes, so it may refuse a model that would just fit.
func CheckSavable(metadata map[string]string, weights int64) error {
	const otherHeader, otherTensors = 32 << 20, 2 << 30
	file := tensorfile.New()
	if err := modelfile.SetMetadata(file, metadata); err != nil {
		return err
	}
	header, data, err := modelFormat.Room(file)
	switch {
	case err != nil:
		return err
	case header < otherHeader:
		return fmt.Errorf("%w: the metadata leaves only %d bytes of the header for the model", ErrTooLarge, header)
	case weights > (data-otherTensors)/8:
		return fmt.Errorf("%w: %d weights; there is room for %d", ErrTooLarge, weights, (data-otherTensors)/8)
	}
	return nil
}

// Load returns the model that [Model.Save] wrote to path. T need not be the type
// that it was saved with: the model keeps the precision that it computes in.
func Load[T Float](path string) (*Model[T], error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	model, err := ReadModel[T](file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return model, nil
}

// ReadModel is [Load] for a reader, which must hold one model and nothing after it.
func ReadModel[T Float](r io.Reader) (*Model[T], error) { return readModel[T](modelFormat.Read, r) }

// ReadEditedModel is [ReadModel] for a file whose tensors or metadata another program
// has changed on purpose. It ignores the checksum, and checks all else. Saving the
// result gives a file that [Load] accepts.
func ReadEditedModel[T Float](r io.Reader) (*Model[T], error) {
	return readModel[T](modelFormat.ReadEdited, r)
}

func readModel[T Float](read func(io.Reader) (tensorfile.File, error), r io.Reader) (*Model[T], error) {
	file, err := read(r)
	if err != nil {
		return nil, err
	}
	spec, shapes, err := decodeSpec(file)
	switch {
	case err != nil:
		return nil, err
	case spec.Precision == Float32:
		return decodeIn[float32, T](file, spec, shapes)
	}
	return decodeIn[float64, T](file, spec, shapes)
}

func decodeIn[P, T Float](file tensorfile.File, spec ModelSpec, shapes []modelfile.Shape) (*Model[T], error) {
	nets, err := decodeNetworks[P](file, shapes)
	if err != nil {
		return nil, err
	}
	model, err := newModel[P, T](spec, nets)
	return model, asFormatError(err)
}

const architectureKey = "architecture"

// architecture is the part of a model that is stored as JSON in the metadata.
type architecture struct {
	Task         Task                `json:"task"`
	Precision    Precision           `json:"precision"`
	Inputs       int                 `json:"inputs"`
	SparseInputs int                 `json:"sparse_inputs,omitempty"`
	SparseWidth  int                 `json:"sparse_width,omitempty"`
	Networks     [][]modelfile.Layer `json:"networks"`
	Classes      []int               `json:"classes,omitempty"`
	Shares       []float64           `json:"shares,omitempty"`
	Quantiles    []float64           `json:"quantiles,omitempty"`
	NonNegative  []bool              `json:"non_negative,omitempty"`
	Loss         network.Loss        `json:"loss,omitempty"`
}

func networkName(n int) string { return fmt.Sprintf("networks.%d", n) }

func encodeModel(spec ModelSpec) (tensorfile.File, error) { return encodeWith(spec, spec.Networks) }

// encodeWith stores nets in place of spec's networks.
func encodeWith[P Float](spec ModelSpec, nets []*network.Network[P]) (tensorfile.File, error) {
	file := tensorfile.New()
	store := modelfile.SetNetwork[float64, P]
	if spec.Precision == Float32 {
		store = modelfile.SetNetwork[float32, P]
	}
	arch := architecture{
		Task: spec.Task, Precision: spec.Precision, SparseWidth: spec.SparseWidth, Classes: spec.Classes,
		Shares: spec.Shares, Quantiles: spec.Quantiles, NonNegative: spec.NonNegative, Loss: spec.Loss,
	}
	for n, net := range nets {
		shape := store(file, networkName(n), net)
		arch.Inputs, arch.SparseInputs, arch.Networks = shape.Inputs, shape.Sparse, append(arch.Networks, shape.Layers)
	}
	modelfile.SetEncoding(file, spec.encoding())
	modelfile.SetScaling(file, "input", spec.Input)
	modelfile.SetScaling(file, "output", spec.Output)
	text, err := json.Marshal(arch)
	file.Metadata[architectureKey] = string(text)
	return file, cmp.Or(err, modelfile.SetMetadata(file, spec.Metadata))
}

// decodeModel undoes encodeModel.
func decodeModel(file tensorfile.File) (ModelSpec, error) {
	spec, shapes, err := decodeSpec(file)
	switch {
	case err != nil:
		return spec, err
	case spec.Precision != Float32:
		spec.Networks, err = decodeNetworks[float64](file, shapes)
		return spec, err
	}
	nets, err := decodeNetworks[float32](file, shapes)
	if err == nil {
		spec.Networks, err = convertNetworks[float64](nets)
	}
	return spec, err
}

// decodeSpec returns a model without its networks, and the shapes of those.
func decodeSpec(file tensorfile.File) (ModelSpec, []modelfile.Shape, error) {
	var arch architecture
	if err := json.Unmarshal([]byte(file.Metadata[architectureKey]), &arch); err != nil {
		return ModelSpec{}, nil, fmt.Errorf("%w: architecture: %w", ErrFormat, err)
	}
	if len(arch.Networks) == 0 {
		return ModelSpec{}, nil, fmt.Errorf("%w: its architecture has no network", ErrFormat)
	}
	spec := ModelSpec{
		Task: arch.Task, Precision: arch.Precision, Classes: arch.Classes,
		Shares: arch.Shares, Quantiles: arch.Quantiles, NonNegative: arch.NonNegative, Loss: arch.Loss,
	}
	shapes := convertEach(arch.Networks, func(layers []modelfile.Layer) modelfile.Shape {
		return modelfile.Shape{Inputs: arch.Inputs, Sparse: arch.SparseInputs, Layers: layers}
	})
	encoding, encodingErr := modelfile.Encoding(file, arch.SparseWidth)
	spec.setEncoding(encoding)
	var inputErr, outputErr, metadataErr error
	spec.Input, inputErr = modelfile.Scaling(file, "input")
	spec.Output, outputErr = modelfile.Scaling(file, "output")
	spec.Metadata, metadataErr = modelfile.Metadata(file)
	return spec, shapes, cmp.Or(encodingErr, inputErr, outputErr, metadataErr)
}

func decodeNetworks[P Float](file tensorfile.File, shapes []modelfile.Shape) (nets []*network.Network[P], err error) {
	nets = make([]*network.Network[P], len(shapes))
	for n, shape := range shapes {
		if nets[n], err = modelfile.Network[P](file, networkName(n), shape); err != nil {
			return nil, err
		}
	}
	return nets, nil
}

func asFormatError(err error) error { return modelfile.Malformed(err) }
