// Package export moves models to and from other programs.
//
// [WriteONNX], [WriteGo] and [WriteFANN] write a model, with its scaling and its
// ensemble, so that it takes the same rows and gives the same outputs as
// [rprop.Model.Predict]. [Import] reads a network saved by FANN or Encog.
//
// What the other side cannot express is refused with [ErrUnsupported], before
// anything is written.
package export

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/rprop/rprop"
	"github.com/rprop/rprop/network"
)

// ErrUnsupported is wrapped by errors that name a part of a model which the
// format, or this library, has no way to express.
var ErrUnsupported = errors.New("unsupported")

// Options are the settings of an export. The zero Options is valid.
type Options struct {
	// Inputs names each value of an input row, or is nil. FANN stores no names.
	Inputs []string
	// Outputs names each value of a predicted row, or is nil. For a classifier it
	// has one entry: the name of what is predicted.
	Outputs []string
	// Classes names each output of a classifier. Nil means the labels, as text.
	Classes []string
	// Package is the package of a Go file. The default is "model".
	Package string
	// Float64 says that rows will be passed as float64, even to a float32 model:
	// an ONNX file takes and gives doubles, and a FANN file is for doublefann.
	Float64 bool
}

// dense is a layer with its weights.
type dense struct {
	weights    [][]float64 // [unit][input]
	bias       []float64   // nil if it has none
	activation network.Activation
}

// source is a checked model, in the form that the writers work from.
type source struct {
	rprop.ModelSpec
	opts            Options
	members         [][]dense
	inputs, outputs int
}

func newSource(spec rprop.ModelSpec, opts Options) (*source, error) {
	model, err := rprop.NewModel[float64](spec)
	if err != nil {
		return nil, err
	}
	s := &source{ModelSpec: model.Spec(), opts: opts, inputs: model.Inputs(), outputs: model.Outputs()}
	for _, net := range s.Networks {
		var layers []dense
		for i, layer := range net.Layers() {
			weights, bias := net.Weights(i)
			layers = append(layers, dense{weights, bias, layer.Activation})
		}
		s.members = append(s.members, layers)
	}

	outputs, classes := s.outputs, 0
	if s.Task == rprop.Classification {
		outputs, classes = 1, s.outputs
	}
	if len(opts.Classes) == 0 {
		s.opts.Classes = nil // whose spare capacity would be the caller's
		for _, label := range model.Classes() {
			s.opts.Classes = append(s.opts.Classes, strconv.Itoa(label))
		}
	}
	return s, errors.Join(
		checkNames("input", opts.Inputs, s.inputs),
		checkNames("output", opts.Outputs, outputs),
		checkNames("class", opts.Classes, classes))
}

func checkNames(kind string, names []string, want int) error {
	if len(names) != 0 && len(names) != want {
		return fmt.Errorf("%w: %d %s names, but the model takes %d", rprop.ErrShape, len(names), kind, want)
	}
	return nil
}

// beyondFloat32 describes the first column that float32 is too coarse or too
// narrow for, such as one of values 1e9 ± 1. It returns "" if there is none.
func (s *source) beyondFloat32() string {
	const (
		maxOffset = 1 << 12 // in scales: leaves half of float32's bits to the variation
		maxScale  = 0x1p100
	)
	for i, scaling := range []rprop.Scaling{s.Input, s.Output} {
		for column, scale := range scaling.Scale {
			offset, scale := scaling.Offset[column], math.Abs(scale)
			if math.Abs(offset) > maxOffset*scale || scale > maxScale || scale < 1/maxScale {
				return fmt.Sprintf("%s %d, whose values are about %g ± %g", []string{"input", "output"}[i], column, offset, scale)
			}
		}
	}
	return ""
}

func (d dense) flatWeights() []float64 { return slices.Concat(d.weights...) }

// leak is the slope of [network.LeakyReLU] below zero.
const leak = 0.01
