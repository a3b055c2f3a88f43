package export

import (
	"fmt"
	"io"
	"math"

	"github.com/rprop/rprop"
	"github.com/rprop/rprop/network"
)

// WriteONNX writes the model as an ONNX file of opset 13.
//
// The graph has one input, "input", of shape [batch, inputs], and one output,
// "output", of values or probabilities. Both are float tensors, unless the model
// computes in float64, has a column too fine for float32 (such as 1e9 ± 1), or
// [Options.Float64] is set; then they are doubles.
//
// The metadata holds "task" and, as JSON lists, "input_names", "output_names" and
// "classes", where they are known.
func WriteONNX(w io.Writer, spec rprop.ModelSpec, opts Options) error {
	s, err := newSource(spec, opts)
	if err != nil {
		return err
	}
	inner, outer := onnxFloat, onnxFloat
	if s.Precision == rprop.Float64 {
		inner = onnxDouble
	}
	if inner == onnxDouble || opts.Float64 || s.beyondFloat32() != "" {
		outer = onnxDouble
	}

	g := &onnxGraph{element: outer}
	scaled := g.cast(g.scale(onnxInput, s.Input), inner)
	var outputs []string
	for _, layers := range s.members {
		x := scaled
		for _, layer := range layers {
			x = g.activate(g.weigh(x, layer), layer.activation)
		}
		outputs = append(outputs, x)
	}
	y := outputs[0]
	if len(outputs) > 1 {
		y = g.op("Div", g.op("Sum", outputs...), g.scalar(float64(len(outputs))))
	}
	g.node("Identity", []string{g.unscale(g.cast(y, outer), s.Output)}, onnxOutput)

	file := g.model(s)
	if int64(len(file)) >= math.MaxInt32 {
		return fmt.Errorf("%w: an ONNX file holds less than 2 GiB", ErrUnsupported)
	}
	_, err = w.Write(file)
	return err
}

func (g *onnxGraph) scale(x string, s rprop.Scaling) string {
	if len(s.Scale) == 0 {
		return x
	}
	x = g.op("Sub", x, g.vector(s.Offset))
	if g.element == onnxFloat {
		// What rounding took from an offset can matter beside a small scale.
		rest := make([]float64, len(s.Offset))
		for i, offset := range s.Offset {
			rest[i] = offset - float64(float32(offset))
		}
		x = g.op("Sub", x, g.vector(rest))
	}
	return g.op("Div", x, g.vector(s.Scale))
}

func (g *onnxGraph) unscale(y string, s rprop.Scaling) string {
	if len(s.Scale) == 0 {
		return y
	}
	return g.op("Add", g.op("Mul", y, g.vector(s.Scale)), g.vector(s.Offset))
}

func (g *onnxGraph) cast(x string, to onnxElement) string {
	if g.element == to {
		return x
	}
	g.element = to
	return g.node("Cast", []string{x}, g.newName(), intAttribute("to", int(to)))
}

func (g *onnxGraph) weigh(x string, layer dense) string {
	inputs := []string{x, g.constant(layer.flatWeights(), len(layer.weights), len(layer.weights[0]))}
	if layer.bias != nil {
		inputs = append(inputs, g.vector(layer.bias))
	}
	return g.node("Gemm", inputs, g.newName(), intAttribute("transB", 1))
}

// activate spells out the functions for which ONNX Runtime has only a float
// operator, or opset 13 has none.
func (g *onnxGraph) activate(z string, activation network.Activation) string {
	switch activation {
	case network.Linear:
		return z
	case network.Sigmoid:
		return g.op("Sigmoid", z)
	case network.Tanh:
		return g.op("Tanh", z)
	case network.ReLU:
		return g.op("Relu", z)
	case network.Softmax:
		return g.op("Softmax", z)
	case network.Softsign:
		return g.op("Div", z, g.op("Add", g.op("Abs", z), g.scalar(1)))
	case network.LeakyReLU:
		return g.op("Max", z, g.op("Mul", z, g.scalar(leak)))
	case network.ELU:
		below := g.op("Sub", g.op("Exp", g.op("Min", z, g.scalar(0))), g.scalar(1))
		return g.op("Add", g.op("Relu", z), below)
	case network.Softplus:
		tail := g.op("Exp", g.op("Neg", g.op("Abs", z)))
		return g.op("Add", g.op("Relu", z), g.op("Log", g.op("Add", tail, g.scalar(1))))
	case network.SiLU:
		return g.timesSigmoid(z, z)
	case network.GELU: // ½(1+tanh u) is the sigmoid of 2u
		cubic := g.op("Add", z, g.op("Mul", g.op("Mul", g.op("Mul", z, z), z), g.scalar(0.044715)))
		return g.timesSigmoid(z, g.op("Mul", cubic, g.scalar(2*math.Sqrt(2/math.Pi))))
	}
	panic(fmt.Sprintf("export: no ONNX form of %v", activation))
}

// timesSigmoid avoids Mul and Sigmoid, which ONNX Runtime fuses into an operator without doubles.
func (g *onnxGraph) timesSigmoid(x, z string) string {
	return g.op("Div", x, g.op("Add", g.op("Exp", g.op("Neg", z)), g.scalar(1)))
}
