package export

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/rprop/rprop"
	"github.com/rprop/rprop/network"
)

// MaxImportSize is the largest file that [Import] reads, in bytes.
const MaxImportSize = 256 << 20

// ErrStepwise is the [ErrUnsupported] that [ImportOptions.Smooth] overcomes.
var ErrStepwise = fmt.Errorf("%w: a stepwise activation", ErrUnsupported)

// ImportOptions are the settings of an import. The zero ImportOptions imports
// exactly or not at all.
type ImportOptions struct {
	// Smooth takes FANN's stepwise sigmoid (its default) and stepwise tanh as the
	// functions that they approximate. A neuron's value changes by up to 0.04 and
	// 0.07, so the result is a start for more training, not the same predictor.
	Smooth bool
}

// Import reads a FANN .net file or an Encog .eg file, whichever r holds.
//
// The model computes in float64. It is a classifier if it ends in softmax, and
// otherwise a regression. FANN's scaling parameters become the model's own.
// A malformed file gives [rprop.ErrFormat] and the line at fault.
func Import(r io.Reader, opts ImportOptions) (rprop.ModelSpec, error) {
	in := bufio.NewReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	start, err := in.Peek(256)
	if err != nil && !errors.Is(err, io.EOF) {
		return rprop.ModelSpec{}, err
	}
	var parse func([]line) (rprop.ModelSpec, error)
	switch start := strings.TrimSpace(string(start)); {
	case start == "":
		return rprop.ModelSpec{}, fmt.Errorf("%w: the file is empty", rprop.ErrFormat)
	case strings.HasPrefix(start, "FANN_"):
		parse = func(lines []line) (rprop.ModelSpec, error) { return parseFANN(lines, opts) }
	case strings.HasPrefix(start, "encog,"):
		parse = parseEncog
	default:
		return rprop.ModelSpec{}, fmt.Errorf(`%w: line 1: a FANN network starts with "FANN_" and an Encog one with "encog,", not %.20q`,
			rprop.ErrFormat, start)
	}

	var text strings.Builder
	if _, err := io.Copy(&text, io.LimitReader(in, MaxImportSize+1)); err != nil {
		return rprop.ModelSpec{}, err
	}
	if text.Len() > MaxImportSize {
		return rprop.ModelSpec{}, fmt.Errorf("%w: the limit is %d MiB", rprop.ErrTooLarge, MaxImportSize>>20)
	}
	lines, err := splitLines(text.String())
	if err != nil {
		return rprop.ModelSpec{}, err
	}
	return parse(lines)
}

// foreignFunction is another program's activation in this library's terms: gain
// multiplies the sum first.
type foreignFunction struct {
	activation network.Activation
	gain       float64
	// halved functions are ½·activation + ½, which the next layer makes up for.
	halved bool
}

type foreignLayer struct {
	dense
	halved bool
}

// assemble returns the model with these layers. It changes their weights.
func assemble(layers []foreignLayer, input, output rprop.Scaling) (rprop.ModelSpec, error) {
	spec := network.Spec{Inputs: len(layers[0].weights[0]), Init: network.Zeros}
	for i := range layers {
		if i > 0 && layers[i-1].halved {
			layers[i].halveInputs()
		}
		l := layers[i]
		spec.Layers = append(spec.Layers, network.Layer{Units: len(l.weights), Activation: l.activation, NoBias: l.bias == nil})
	}
	net, err := network.New[float64](spec)
	for i := 0; err == nil && i < len(layers); i++ {
		err = net.SetWeights(i, layers[i].weights, layers[i].bias)
	}
	if err != nil {
		return rprop.ModelSpec{}, fmt.Errorf("%w: %w", rprop.ErrFormat, err)
	}

	model := rprop.ModelSpec{Precision: rprop.Float64, Networks: []*network.Network[float64]{net}, Input: input, Output: output}
	last := layers[len(layers)-1]
	if last.halved {
		model.Output = halveOutputs(output, net.Outputs())
	}
	if last.activation == network.Softmax && net.Outputs() > 1 {
		model.Task = rprop.Classification
	}
	if _, err := rprop.NewModel[float64](model); err != nil {
		return rprop.ModelSpec{}, fmt.Errorf("%w: %w", rprop.ErrFormat, err)
	}
	return model, nil
}

// halveInputs makes the layer give for a what it gave for ½a + ½.
func (d *dense) halveInputs() {
	if d.bias == nil {
		d.bias = make([]float64, len(d.weights))
	}
	for unit, row := range d.weights {
		for i := range row {
			row[i] /= 2
			d.bias[unit] += row[i]
		}
	}
}

func halveOutputs(s rprop.Scaling, outputs int) rprop.Scaling {
	if len(s.Scale) == 0 {
		s = rprop.Scaling{Offset: make([]float64, outputs), Scale: slices.Repeat([]float64{1}, outputs)}
	}
	for i := range outputs {
		s.Scale[i] /= 2
		s.Offset[i] += s.Scale[i]
	}
	return s
}
