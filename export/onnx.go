package export

import (
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/rprop/rprop"
	"github.com/rprop/rprop/kernel"
	"github.com/rprop/rprop/network"
)

// WriteONNX writes the model as an ONNX file of opset 13.
//
// The graph has one input, "input", of shape [batch, inputs], and one output,
// "output", of values or probabilities. Both are float tensors, unless the model
// computes in float64, has a column too fine for float32 (such as 1e9 ± 1), or
// [Options.Float64] is set; then they are doubles.
//
// If it takes columns by name (see [Options.Encoding]), it has an input of shape
// [batch, 1] for each: a string, "" for a gap; a float or double as above, NaN for a
// gap; or a time in Unix seconds as an int64, whose least value is a gap. A classifier
// then has the outputs "label", of shape [batch], and "probabilities".
//
// The metadata holds "task" and, as JSON lists, "input_names", "output_names" and
// "classes", where they are known.
func WriteONNX(w io.Writer, spec rprop.ModelSpec, opts Options) error {
	s, err := newSource(spec, opts)
	if err != nil {
		return err
	}
	outputs, names := []string{"output"}, s.opts.Inputs
	var g *onnxGraph
	var row tensor
	wideOutputs := s.fineOutput() != ""
	if s.opts.ByName {
		if s.Task == rprop.Classification {
			outputs = []string{"label", "probabilities"}
		}
		names = s.onnxInputNames(outputs)
		g = newONNXGraph(names)
		row = g.tableRow(s, names)
	} else {
		wideOutputs = wideOutputs || s.fineInput() != ""
		g = newONNXGraph(nil)
		row = g.markGaps(g.input("input", s.onnxNumber(wideOutputs), s.inputs), s.missing)
	}
	// Doubles surround the networks, as in the model. A steep ramp magnifies the last bit of
	// a scaled number, and an offset that cancels magnifies that of the average.
	if len(s.Features) > 0 || s.hasRamps() {
		row = g.cast(row, onnxDouble)
	}

	y := g.ensemble(s, g.features(s, row))
	if wideOutputs {
		y = g.cast(y, onnxDouble)
	}
	y = g.cast(g.finish(s, y), s.onnxNumber(wideOutputs))
	if len(outputs) > 1 {
		best := g.node("ArgMax", onnxInt64, []tensor{y}, intAttribute("axis", 1), intAttribute("keepdims", 0))
		g.output(outputs[0], g.gather(g.strings(s.opts.Classes), best))
	}
	g.output(outputs[len(outputs)-1], y, s.outputs)

	file := g.model().metadata("task", s.Task.String()).
		names("input_names", names).names("output_names", s.opts.Outputs).names("classes", s.opts.Classes)
	if int64(len(file)) >= math.MaxInt32 {
		return fmt.Errorf("%w: an ONNX file holds less than 2 GiB", ErrUnsupported)
	}
	_, err = w.Write(file)
	return err
}

// onnxNumber returns the type of an input or an output of numbers.
func (s *source) onnxNumber(fine bool) onnxElement {
	if fine || s.opts.Float64 || s.Precision == rprop.Float64 {
		return onnxDouble
	}
	return onnxFloat
}

// ensemble returns the average of the members' outputs. They compute in the model's
// precision, and the rest in that of the features.
func (g *onnxGraph) ensemble(s *source, features tensor) tensor {
	element := onnxFloat
	if s.Precision == rprop.Float64 {
		element = onnxDouble
	}
	codes, width := len(s.categories), len(s.features)
	values := map[int]tensor{}
	if codes > 0 {
		values[fromLevels] = g.levels(g.columns(features, width, sequence(0, codes)), s.categories)
	}
	if codes < width {
		values[fromNumbers] = g.cast(g.scale(g.columns(features, width, sequence(codes, width)), s.scaling), element)
	}

	var outputs []tensor
	var ramps []ramp
	for _, m := range s.members {
		if len(m.ramps) > 0 && !slices.Equal(m.ramps, ramps) {
			ramps, values[fromRamps] = m.ramps, g.ramps(values[fromNumbers], width-codes, m.ramps)
		}
		for i, l := range m.layers {
			values[i] = g.activate(g.sums(l, values, element), l.activation)
		}
		y := g.cast(values[len(m.layers)-1], features.element)
		if len(s.members) == 1 {
			return y
		}
		outputs = append(outputs, g.with("Mul", y, m.share))
	}
	return g.op("Sum", outputs...)
}

func (g *onnxGraph) scale(x tensor, s rprop.Scaling) tensor {
	if len(s.Scale) == 0 {
		return x
	}
	offsets := slices.Clone(s.Offset)
	if x.element == onnxFloat {
		rounded := make([]float64, len(offsets))
		for i, offset := range s.Offset {
			rounded[i], offsets[i] = splitOffset(offset)
		}
		x = g.with("Sub", x, rounded...)
	}
	factors := make([]float64, len(s.Scale))
	for i, scale := range s.Scale {
		factors[i] = 1 / scale
	}
	return g.with("Mul", g.with("Sub", x, offsets...), factors...)
}

func (g *onnxGraph) ramps(numbers tensor, width int, ramps []ramp) tensor {
	var columns []int
	var starts, slopes []float64
	for _, r := range ramps {
		columns, starts, slopes = append(columns, r.number), append(starts, r.start), append(slopes, r.slope)
	}
	return g.clip(g.with("Mul", g.with("Sub", g.columns(numbers, width, columns), starts...), slopes...), 0, 1)
}

// levels returns the place of each code among the levels of all categories. Anything
// that is not one of its category's codes gets the place after the last.
func (g *onnxGraph) levels(codes tensor, categories []int) tensor {
	starts, whole := floats(levelStarts(categories)), g.wholeNumbers(codes)
	unknown := g.op("Or", g.with("Less", whole, 0), g.with("GreaterOrEqual", whole, floats(categories)...))
	return g.replace(g.with("Add", whole, starts[:len(categories)]...), unknown, starts[len(categories)])
}

func (g *onnxGraph) sums(l layer, values map[int]tensor, element onnxElement) tensor {
	var sum []tensor // what has been added up so far, if anything
	if l.bias != nil {
		sum = []tensor{g.vector(element, l.bias...)}
	}
	for _, t := range l.terms {
		rows := len(t.weights) / l.units
		if t.from != fromLevels {
			weights := g.constant(element, t.weights, rows, l.units)
			sum = []tensor{g.op("Gemm", append([]tensor{values[t.from], weights}, sum...)...)}
			continue
		}
		table := g.constant(element, slices.Concat(t.weights, make([]float64, l.units)), rows+1, l.units)
		added := g.node("ReduceSum", element, []tensor{g.gather(table, values[fromLevels]), g.vector(onnxInt64, 1)}, intAttribute("keepdims", 0))
		sum = []tensor{g.op("Sum", append(sum, added)...)}
	}
	return sum[0]
}

// finish turns the members' average into the model's outputs.
func (g *onnxGraph) finish(s *source, y tensor) tensor {
	if len(s.Output.Scale) > 0 {
		y = g.with("Add", g.with("Mul", y, s.Output.Scale...), s.Output.Offset...)
	}
	if slices.Contains(s.NonNegative, true) {
		floors := make([]float64, s.outputs)
		for i, floored := range s.NonNegative {
			if !floored {
				floors[i] = math.Inf(-1)
			}
		}
		y = g.replace(y, g.with("Less", y, floors...), 0)
	}
	if len(s.Quantiles) > 1 {
		sorted := g.newTensor(y.element)
		node := newNode("TopK", sorted, []tensor{y, g.vector(onnxInt64, float64(s.outputs))}, intAttribute("largest", 0))
		g.add(node.text(nodeOutput, g.newTensor(onnxInt64).name))
		y = sorted
	}
	return y
}

// activate spells out the functions for which ONNX Runtime has only a float
// operator, or opset 13 has none.
func (g *onnxGraph) activate(z tensor, activation network.Activation) tensor {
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
		return g.op("Div", z, g.with("Add", g.op("Abs", z), 1))
	case network.LeakyReLU:
		return g.op("Max", z, g.with("Mul", z, kernel.LeakySlope))
	case network.ELU:
		return g.op("Add", g.op("Relu", z), g.with("Sub", g.op("Exp", g.with("Min", z, 0)), 1))
	case network.Softplus:
		tail := g.op("Exp", g.op("Neg", g.op("Abs", z)))
		return g.op("Add", g.op("Relu", z), g.op("Log", g.with("Add", tail, 1)))
	case network.SiLU:
		return g.timesSigmoid(z, z)
	case network.GELU: // ½(1+tanh u) is the sigmoid of 2u
		cubic := g.op("Add", z, g.with("Mul", g.op("Mul", g.op("Mul", z, z), z), 0.044715))
		return g.timesSigmoid(z, g.with("Mul", cubic, 2*math.Sqrt(2/math.Pi)))
	case network.Exp:
		return g.op("Exp", g.with("Min", z, expLimit(z.element == onnxDouble)))
	case network.LinearPiece:
		return g.clip(z, 0, 1)
	case network.LinearPieceSymmetric:
		return g.clip(z, -1, 1)
	case network.SigmoidStepwise, network.TanhStepwise:
		return g.stepwise(z, activation)
	}
	panic(fmt.Sprintf("export: no ONNX form of %v", activation))
}

// timesSigmoid avoids Mul and Sigmoid, which ONNX Runtime fuses into an operator without doubles.
func (g *onnxGraph) timesSigmoid(x, z tensor) tensor {
	return g.op("Div", x, g.with("Add", g.op("Exp", g.op("Neg", z)), 1))
}

// stepwise adds up the rise along each segment, and jumps to a whole number outside them.
func (g *onnxGraph) stepwise(z tensor, activation network.Activation) tensor {
	sums, values := activation.Corners()
	last := len(sums) - 1
	rises := []tensor{g.vector(z.element, values[0])}
	for i := range last {
		run := g.with("Sub", g.clip(z, sums[i], sums[i+1]), sums[i])
		rises = append(rises, g.with("Mul", run, (values[i+1]-values[i])/(sums[i+1]-sums[i])))
	}
	y := g.replace(g.op("Sum", rises...), g.with("Less", z, sums[0]), math.Round(values[0]))
	return g.replace(y, g.with("GreaterOrEqual", z, sums[last]), math.Round(values[last]))
}
