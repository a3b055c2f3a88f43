package export

import (
	"fmt"
	"math"
	"slices"

	"github.com/rprop/rprop"
	"github.com/rprop/rprop/dataset"
	"github.com/rprop/rprop/kernel"
	"github.com/rprop/rprop/network"
)

const otherFormats = "export as ONNX or Go"

// newFANNNet lays the members of an ensemble side by side.
func newFANNNet(s *source) (*fannNet, error) {
	if err := s.checkFANNInputs(); err != nil {
		return nil, err
	}
	n := &fannNet{headroom: 0x1p40}
	if len(s.Output.Scale) > 0 {
		n.headroom = 0x1p24 // leaves float32's range to large targets
	}
	inputs := n.addInputs(s)
	values := map[int][]signal{fromLevels: levelSignals(s, inputs), fromNumbers: n.addNumbers(s, inputs)}
	ramps := map[ramp]signal{}
	mean := make([]signal, s.outputs)
	for _, m := range s.members {
		values[fromRamps] = nil
		for _, r := range m.ramps {
			if _, made := ramps[r]; !made {
				ramps[r] = n.addBounded(fannLinearPiece, 1, values[fromNumbers][r.number].affine(1, -r.start).affine(r.slope, 0))
			}
			values[fromRamps] = append(values[fromRamps], ramps[r])
		}
		last := len(m.layers) - 1
		for i, l := range m.layers {
			values[i] = l.sums(values)
			if i == last && l.activation == network.Linear {
				break // it joins the layer that averages and scales
			}
			if err := n.activate(values[i], l.activation); err != nil {
				return nil, err
			}
		}
		for i, y := range values[last] {
			mean[i] = mean[i].plus(m.share, y)
		}
	}
	n.addOutputs(s, mean)
	return n, nil
}

func (s *source) checkFANNInputs() error {
	for i, f := range s.features {
		if isCalendar(f) {
			return fmt.Errorf("%w: FANN cannot take the calendar parts of %s; %s, or train without it",
				ErrUnsupported, s.describeInput(f.Column), otherFormats)
		}
		if i < len(s.categories) && (f.Kind != rprop.CodeFeature || s.codedCategories(f.Column) == 0) {
			return fmt.Errorf("%w: FANN cannot take category codes, as in %s; %s, or give the table's encoding",
				ErrUnsupported, s.describeInput(f.Column), otherFormats)
		}
	}
	return nil
}

// codedCategories counts the categories whose code is at a place in the row, by the encoding.
func (s *source) codedCategories(place int) int {
	if s.table == nil || s.oneHot || s.table[place].Role != dataset.Category {
		return 0
	}
	return len(s.table[place].Categories)
}

// addInputs returns FANN's inputs for each place in the row: one, or one for each category.
func (n *fannNet) addInputs(s *source) [][]signal {
	reaches := slices.Repeat([]float64{1}, s.inputs)
	for i, f := range s.features {
		if offset, scale := scalingOf(s.Input, i); f.Kind == rprop.ValueFeature {
			reaches[f.Column] = max(reaches[f.Column], math.Abs(offset)+float64(n.headroom*math.Abs(scale)))
		}
	}
	inputs := make([][]signal, s.inputs)
	for place, reach := range reaches {
		for range max(1, s.codedCategories(place)) {
			inputs[place] = append(inputs[place], n.place(fannNeuron{reach: reach}))
		}
	}
	return inputs
}

// levelSignals returns the input that stands for each level. That of a gap is never set.
func levelSignals(s *source, inputs [][]signal) (levels []signal) {
	for _, f := range s.features[:len(s.categories)] {
		for _, code := range f.Levels {
			var level signal
			if code >= 0 && code < len(inputs[f.Column]) {
				level = inputs[f.Column][code]
			}
			levels = append(levels, level)
		}
	}
	return levels
}

// addNumbers returns the scaled numbers.
func (n *fannNet) addNumbers(s *source, inputs [][]signal) []signal {
	// An offset folded into the biases cancels against the weighted input, and costs
	// float32 digits. Past this many scales, or before steep ramps, a layer subtracts it.
	const maxFoldedOffset = 8
	features := s.features[len(s.categories):]
	centre := s.hasRamps()
	for i := range features {
		offset, scale := scalingOf(s.scaling, i)
		centre = centre || math.Abs(offset) > maxFoldedOffset*math.Abs(scale)
	}

	numbers := make([]signal, len(features))
	for i, f := range features {
		x := inputs[f.Column][0]
		gap := n.addGap(x, f, s.opts.Float64)
		offset, scale := scalingOf(s.scaling, i)
		if f.Kind == rprop.GapFeature {
			numbers[i] = gap.affine(1/scale, -offset/scale)
			continue
		}
		rest := offset
		if centre && len(s.scaling.Scale) > 0 {
			subtracted := offset
			if rest = 0; !s.opts.Float64 {
				subtracted, rest = splitOffset(offset)
			}
			x = n.add(n.unclamped(fannLinear, x.affine(1, -subtracted), n.headroom*math.Abs(scale)))
		}
		z := x.affine(1/scale, -rest/scale)
		if len(gap.links) > 0 || isClamped(f) {
			z = n.addLimited(z, gap, f, offset, scale)
		}
		numbers[i] = z
	}
	return numbers
}

// addLimited clamps a feature's scaled value z, and fills its gaps. It splits z into
// the parts above and below a pivot, so that no digits cancel however wild z is.
func (n *fannNet) addLimited(z, gap signal, f rprop.Feature, offset, scale float64) signal {
	const overwhelming = 0x1p126
	least, most := boundsOf(f)
	pivot := min(max(offset, least), most)
	z = z.affine(1, (offset-pivot)/scale)
	limited := gap.affine((f.Fill-pivot)/scale, (pivot-offset)/scale)
	for _, bound := range []float64{least, most} {
		distance := (bound - pivot) / scale
		if distance == 0 {
			continue
		}
		sign, length := math.Copysign(1, distance), min(math.Abs(distance), n.headroom)
		part := z.affine(sign/length, 0).plus(-overwhelming, gap)
		limited = limited.plus(sign*length, n.addBounded(fannLinearPiece, 1, part))
	}
	return limited
}

// addGap returns 1 where x is outside a feature's limits, and otherwise exactly 0.
func (n *fannNet) addGap(x signal, f rprop.Feature, double bool) (gap signal) {
	above := func(x signal, limit float64) signal {
		next := math.Nextafter(limit, math.Inf(1))
		if !double {
			next = float64(math.Nextafter32(float32(limit), math.MaxFloat32))
		}
		return n.addBounded(fannThreshold, 1, x.affine(1, -next))
	}
	if hasLow(f) {
		gap = gap.plus(1, above(x.affine(-1, 0), -f.Low))
	}
	if hasHigh(f) {
		gap = gap.plus(1, above(x, f.High))
	}
	return gap
}

func (l layer) sums(values map[int][]signal) []signal {
	var inputs []signal
	for _, t := range l.terms {
		inputs = append(inputs, values[t.from]...)
	}
	sums := make([]signal, l.units)
	for unit := range sums {
		weights := make([]float64, 0, len(inputs))
		for _, t := range l.terms {
			for row := range slices.Chunk(t.weights, l.units) {
				weights = append(weights, row[unit])
			}
		}
		sums[unit] = combine(inputs, weights, entryOr(l.bias, unit, 0))
	}
	return sums
}

// fannBounded are the activations that are one neuron, whatever their sums.
var fannBounded = map[network.Activation]fannFunction{
	network.Sigmoid:              fannSigmoid,
	network.SigmoidStepwise:      fannSigmoidStepwise,
	network.Tanh:                 fannTanh,
	network.TanhStepwise:         fannTanhStepwise,
	network.LinearPiece:          fannLinearPiece,
	network.LinearPieceSymmetric: fannLinearPieceSymmetric,
}

// activate adds the neurons of one member's layer, and replaces its sums by their values.
func (n *fannNet) activate(sums []signal, activation network.Activation) error {
	if activation == network.Softmax {
		if len(sums) != 2 {
			return fmt.Errorf("%w: FANN has no softmax over %d classes; %s, or train one sigmoid output per class",
				ErrUnsupported, len(sums), otherFormats)
		}
		difference := sums[0].plus(-1, sums[1])
		sums[0], sums[1], activation = difference, difference.affine(-1, 0), network.Sigmoid
	}
	for i, z := range sums {
		switch function, bounded := fannBounded[activation]; {
		case bounded:
			sums[i] = n.addBounded(function, 1/fannFunctions[function].gain, z)
		case activation == network.Linear:
			sums[i] = n.addLinear(z)
		case activation == network.Softsign:
			sums[i] = n.add(n.unclamped(fannElliottSymmetric, z, n.headroom))
		case activation == network.ReLU:
			sums[i] = n.addRectifier(z)
		case activation == network.LeakyReLU:
			sums[i] = n.addRectifier(z).plus(-kernel.LeakySlope, n.addRectifier(z.affine(-1, 0)))
		case activation == network.Exp:
			return fmt.Errorf("%w: FANN has no %v activation; %s, or train without the Poisson loss", ErrUnsupported, activation, otherFormats)
		default:
			return fmt.Errorf("%w: FANN has no %v activation; %s, or train with tanh, sigmoid, softsign or relu",
				ErrUnsupported, activation, otherFormats)
		}
	}
	return nil
}

// addOutputs scales, floors and sorts the members' average, and makes the results
// the last layer.
func (n *fannNet) addOutputs(s *source, outputs []signal) {
	limits := make([]float64, len(outputs))
	for i := range outputs {
		offset, scale := scalingOf(s.Output, i)
		outputs[i], limits[i] = outputs[i].affine(scale, offset), math.Abs(offset)+float64(n.headroom*math.Abs(scale))
	}
	// positive is max(y, 0), for a y in the units of an output.
	positive := func(y signal, output int) signal {
		unit := powerOfTwoAbove(limits[output] / n.headroom)
		return n.addRectifier(y.affine(1/unit, 0)).affine(unit, 0)
	}
	for i, floored := range s.NonNegative {
		if floored {
			outputs[i] = positive(outputs[i], i)
		}
	}
	for end := 1; end < len(s.Quantiles); end++ { // an insertion sort
		for i := end; i > 0; i-- {
			limit := max(limits[i-1], limits[i])
			limits[i-1], limits[i] = limit, limit
			excess := positive(outputs[i-1].plus(-1, outputs[i]), i)
			outputs[i-1] = n.add(n.unclamped(fannLinear, outputs[i-1].plus(-1, excess), limit))
			outputs[i] = n.add(n.unclamped(fannLinear, outputs[i].plus(1, excess), limit))
		}
	}

	depth := len(n.layers)
	isNeuron := func(y signal, id int) bool { return y.constant == 0 && slices.Equal(y.links, []link{{id, 1}}) }
	if depth > 1 && slices.EqualFunc(outputs, n.layers[depth-1], isNeuron) {
		return
	}
	for i, y := range outputs {
		neuron := n.unclamped(fannLinear, y, limits[i])
		neuron.depth = depth
		n.place(neuron)
	}
}
