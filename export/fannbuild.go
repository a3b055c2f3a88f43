package export

import (
	"fmt"
	"math"
	"slices"

	"github.com/rprop/rprop/network"
)

// fannFunction is a value of FANN's fann_activationfunc_enum.
type fannFunction int

const (
	fannLinear           fannFunction = 0
	fannSigmoid          fannFunction = 3
	fannSigmoidStepwise  fannFunction = 4
	fannTanh             fannFunction = 5
	fannTanhStepwise     fannFunction = 6
	fannElliott          fannFunction = 10
	fannElliottSymmetric fannFunction = 11
	fannLinearPiece      fannFunction = 12 // clamps to [0, 1]
	fannReLU             fannFunction = 18 // 2.2.0 loads this and the next, but has neither
	fannLeakyReLU        fannFunction = 19
)

// fannClamp is the constant in fann_run: a neuron applies its function to
// steepness·sum, clamped to ±fannClamp/steepness.
const fannClamp = 150

// signal is a value of the model, as an affine function of one layer's neurons.
// Scaling and averaging change a signal, and so vanish into the next weights.
type signal struct {
	links    []link
	constant float64
}

type link struct {
	from   int
	weight float64
}

// combine returns constant + Σ weights[i]·signals[i], with one link for each neuron, in order.
func combine(signals []signal, weights []float64, constant float64) signal {
	var all []link
	for i, s := range signals {
		constant += float64(weights[i] * s.constant)
		for _, l := range s.links {
			all = append(all, link{l.from, weights[i] * l.weight})
		}
	}
	slices.SortStableFunc(all, func(a, b link) int { return a.from - b.from })
	merged := all[:0]
	for _, l := range all {
		if last := len(merged) - 1; last >= 0 && merged[last].from == l.from {
			merged[last].weight += l.weight
		} else {
			merged = append(merged, l)
		}
	}
	return signal{merged, constant}
}

func (s signal) affine(scale, offset float64) signal {
	return combine([]signal{s}, []float64{scale}, offset)
}

func (d dense) sums(inputs []signal) []signal {
	sums := make([]signal, len(d.weights))
	for unit, row := range d.weights {
		sums[unit] = combine(inputs, row, entryOr(d.bias, unit, 0))
	}
	return sums
}

func entryOr(values []float64, i int, absent float64) float64 {
	if len(values) == 0 {
		return absent
	}
	return values[i]
}

type fannNeuron struct {
	sum       signal
	function  fannFunction
	steepness float64
	reach     float64 // the largest magnitude of its value
}

// fannNet is a model as layers of FANN neurons, inputs first, without bias neurons.
type fannNet struct {
	layers [][]fannNeuron
	// headroom is the largest value, in units of a column's scale, that is kept
	// clear of FANN's clamps.
	headroom float64
}

// newFANNNet lays the members of an ensemble side by side.
func newFANNNet(s *source) (*fannNet, error) {
	n := &fannNet{headroom: 0x1p40}
	if len(s.Output.Scale) > 0 {
		n.headroom = 0x1p24 // leaves float32's range to large targets
	}
	// A linear output layer joins the layer that averages and scales.
	depth := 0
	for _, layers := range s.members {
		if layers[len(layers)-1].activation == network.Linear {
			layers = layers[:len(layers)-1]
		}
		depth = max(depth, len(layers))
	}

	signals := slices.Repeat([][]signal{n.addInputs(s)}, len(s.members))
	for d := range depth {
		n.startLayer()
		for m, layers := range s.members {
			activation := network.Linear // carries a shallow member's outputs along
			if d < len(layers) {
				signals[m], activation = layers[d].sums(signals[m]), layers[d].activation
			}
			var err error
			if signals[m], err = n.activate(signals[m], activation); err != nil {
				return nil, err
			}
		}
	}
	for m, layers := range s.members {
		if len(layers) > depth {
			signals[m] = layers[depth].sums(signals[m])
		}
	}
	n.addOutputs(s, signals)
	return n, nil
}

// addInputs returns the scaled inputs.
func (n *fannNet) addInputs(s *source) []signal {
	// An offset folded into the biases cancels against the weighted input, and
	// costs float32 digits. Past this many scales, a layer subtracts it exactly.
	const maxFoldedOffset = 8
	signals, centre := make([]signal, s.inputs), false
	n.startLayer()
	for i := range signals {
		offset, scale := math.Abs(entryOr(s.Input.Offset, i, 0)), math.Abs(entryOr(s.Input.Scale, i, 1))
		signals[i] = n.add(fannNeuron{reach: offset + float64(n.headroom*scale)})
		centre = centre || offset > maxFoldedOffset*scale
	}
	if centre {
		n.startLayer()
	}
	for i, scale := range s.Input.Scale {
		offset := s.Input.Offset[i]
		if centre {
			rounded := offset
			if !s.opts.Float64 {
				rounded = float64(float32(offset))
			}
			signals[i] = n.addUnclamped(fannLinear, signals[i].affine(1, -rounded), n.headroom*math.Abs(scale))
			offset -= rounded
		}
		signals[i] = signals[i].affine(1/scale, -offset/scale)
	}
	return signals
}

// addOutputs averages and scales the members' outputs, unless the last layer
// holds the result already.
func (n *fannNet) addOutputs(s *source, members [][]signal) {
	outputs := make([]signal, s.outputs)
	done := len(n.layers) > 1 && len(n.layers[len(n.layers)-1]) == len(outputs)
	for i := range outputs {
		var parts []signal
		for _, member := range members {
			parts = append(parts, member[i])
		}
		share := entryOr(s.Output.Scale, i, 1) / float64(len(parts))
		outputs[i] = combine(parts, slices.Repeat([]float64{share}, len(parts)), entryOr(s.Output.Offset, i, 0))
		done = done && outputs[i].constant == 0 && slices.Equal(outputs[i].links, []link{{i, 1}})
	}
	if done {
		return
	}
	n.startLayer()
	for i, output := range outputs {
		limit := math.Abs(entryOr(s.Output.Offset, i, 0)) + float64(n.headroom*math.Abs(entryOr(s.Output.Scale, i, 1)))
		n.addUnclamped(fannLinear, output, limit)
	}
}

// activate adds the neurons of one member's layer, and returns its outputs.
func (n *fannNet) activate(sums []signal, activation network.Activation) ([]signal, error) {
	if activation == network.Softmax {
		if len(sums) != 2 {
			return nil, fmt.Errorf("%w: FANN has no softmax over %d classes; export as ONNX or Go, or train one sigmoid output per class",
				ErrUnsupported, len(sums))
		}
		difference := combine(sums, []float64{1, -1}, 0)
		sums, activation = []signal{difference, difference.affine(-1, 0)}, network.Sigmoid
	}
	outputs := make([]signal, len(sums))
	for i, z := range sums {
		switch activation {
		case network.Linear:
			outputs[i] = n.addUnclamped(fannLinear, z, n.headroom)
		case network.Sigmoid:
			outputs[i] = n.add(fannNeuron{z, fannSigmoid, 0.5, 1})
		case network.Tanh:
			outputs[i] = n.add(fannNeuron{z, fannTanh, 1, 1})
		case network.Softsign:
			outputs[i] = n.addUnclamped(fannElliottSymmetric, z, n.headroom)
		case network.ReLU:
			outputs[i] = n.addRectifier(z)
		case network.LeakyReLU:
			outputs[i] = combine([]signal{n.addRectifier(z), n.addRectifier(z.affine(-1, 0))}, []float64{1, -leak}, 0)
		default:
			return nil, fmt.Errorf("%w: FANN has no %v activation; export as ONNX or Go, or train with tanh, sigmoid, softsign or relu",
				ErrUnsupported, activation)
		}
	}
	return outputs, nil
}

// addUnclamped adds a neuron whose clamp lies beyond all that z can reach, or
// beyond limit. It trades steepness for weight by a power of two, which is exact.
func (n *fannNet) addUnclamped(function fannFunction, z signal, limit float64) signal {
	reach := min(n.reach(z), limit)
	gain := powerOfTwoAbove(reach / fannClamp)
	if function == fannElliottSymmetric {
		reach = 1
	}
	return n.add(fannNeuron{z.affine(gain, 0), function, 1 / gain, reach})
}

// addRectifier makes max(z, 0) from the function that clamps to [0, 1], by
// shrinking z until it cannot reach 1.
func (n *fannNet) addRectifier(z signal) signal {
	gain := powerOfTwoAbove(min(n.reach(z), n.headroom))
	return n.add(fannNeuron{z, fannLinearPiece, 1 / gain, 1}).affine(gain, 0)
}

// reach bounds the magnitude of a sum for the newest layer.
func (n *fannNet) reach(z signal) float64 {
	below, reach := n.layers[len(n.layers)-2], math.Abs(z.constant)
	for _, l := range z.links {
		reach += float64(math.Abs(l.weight) * below[l.from].reach)
	}
	return reach
}

// powerOfTwoAbove returns at least one.
func powerOfTwoAbove(v float64) float64 {
	_, exponent := math.Frexp(v)
	return math.Ldexp(1, max(exponent, 0))
}

func (n *fannNet) startLayer() { n.layers = append(n.layers, nil) }

// add appends a neuron to the newest layer, and returns its value.
func (n *fannNet) add(neuron fannNeuron) signal {
	layer := &n.layers[len(n.layers)-1]
	*layer = append(*layer, neuron)
	return signal{links: []link{{len(*layer) - 1, 1}}}
}
