package export

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rprop/rprop"
	"github.com/rprop/rprop/network"
)

// fannFunctions are those that can be imported, at steepness one.
var fannFunctions = map[fannFunction]foreignFunction{
	fannLinear:           {network.Linear, 1, false},
	fannSigmoid:          {network.Sigmoid, 2, false},
	fannSigmoidStepwise:  {network.Sigmoid, 2, false},
	fannTanh:             {network.Tanh, 1, false},
	fannTanhStepwise:     {network.Tanh, 1, false},
	fannElliott:          {network.Softsign, 1, true},
	fannElliottSymmetric: {network.Softsign, 1, false},
	fannReLU:             {network.ReLU, 1, false},
	fannLeakyReLU:        {network.LeakyReLU, 1, false},
}

var fannFunctionNames = strings.Fields(`LINEAR THRESHOLD THRESHOLD_SYMMETRIC
	SIGMOID SIGMOID_STEPWISE SIGMOID_SYMMETRIC SIGMOID_SYMMETRIC_STEPWISE
	GAUSSIAN GAUSSIAN_SYMMETRIC GAUSSIAN_STEPWISE ELLIOT ELLIOT_SYMMETRIC
	LINEAR_PIECE LINEAR_PIECE_SYMMETRIC SIN_SYMMETRIC COS_SYMMETRIC SIN COS
	LINEAR_PIECE_RECT LINEAR_PIECE_RECT_LEAKY`)

func (f fannFunction) String() string { return "FANN_" + fannFunctionNames[f] }

// maxSteepness is where FANN's clamp starts to cut into the slope of a sigmoid.
const maxSteepness = fannClamp / 10

// fannReader turns a file's lists into layers, using the lists up as it goes.
type fannReader struct {
	*settings
	opts        ImportOptions
	sparse      bool
	neurons     []float64 // for each: its number of connections, function and steepness
	connections []float64 // for each: its source and weight
}

func parseFANN(lines []line, opts ImportOptions) (rprop.ModelSpec, error) {
	if version := lines[0]; version.text != "FANN_FLO_2.1" && version.text != "FANN_FLO_2.0" {
		return rprop.ModelSpec{}, version.errorf(ErrUnsupported,
			"the format %.40q; save the network with fann_save, from FANN 2", version.text)
	}
	r := &fannReader{settings: newSettings(lines[1:]), opts: opts}
	sizes := r.readLists()
	if r.err != nil {
		return rprop.ModelSpec{}, r.err
	}
	var input, output rprop.Scaling
	if _, ok := r.values["scale_included"]; ok && r.float("scale_included") == 1 {
		input, output = r.scaling("in", sizes[0]-1), r.scaling("out", sizes[len(sizes)-1]-1)
	}

	r.skipUnconnected(sizes[0])
	var layers []foreignLayer
	for i, first := 1, 0; i < len(sizes) && r.err == nil; i++ {
		layers = append(layers, r.layer(first, sizes[i-1]-1, sizes[i]-1))
		r.skipUnconnected(1)
		first += sizes[i-1]
	}
	if r.err != nil {
		return rprop.ModelSpec{}, r.err
	}
	return assemble(layers, input, output)
}

// readLists returns the layers' sizes, each with its bias neuron, once the file
// has been found to hold all that they need.
func (r *fannReader) readLists() []int {
	r.sparse = r.float("connection_rate") < 1
	if r.float("network_type") != 0 {
		r.fail(r.values["network_type"].errorf(ErrUnsupported, "a shortcut or cascade network, whose connections skip layers"))
	}
	sizes := r.sizes("layer_sizes", anyCount)
	if layers := r.float("num_layers"); len(sizes) < 2 || layers != float64(len(sizes)) || slices.Min(sizes) < 2 {
		r.reject("layer_sizes", "expected num_layers (%v) sizes, at least two, each counting a bias and other neurons", layers)
		return nil
	}
	neurons, weights := sizes[0], 0.0
	for i, size := range sizes[1:] {
		neurons += size
		weights += float64(sizes[i]) * float64(size-1)
	}
	if weights > network.MaxWeights {
		r.reject("layer_sizes", "%.0f weights; the limit is %d", weights, network.MaxWeights)
	}

	r.neurons = r.floats(fannNeuronsKey, 3*neurons)
	connections := 0
	for neuron := range slices.Chunk(r.neurons, 3) {
		if !whole(neuron[0], 0, network.MaxWeights-connections) {
			r.reject(fannNeuronsKey, "a neuron has %v connections", neuron[0])
			return nil
		}
		connections += int(neuron[0])
	}
	r.connections = r.floats(fannConnectionsKey, 2*connections)
	if !strings.HasSuffix(r.values[fannConnectionsKey].text, ")") {
		r.reject(fannConnectionsKey, "the last one is not closed; is the file cut short?")
	}
	// Missing connections become zeros, for which a small file must not claim much memory.
	const minSparseLimit, maxWeightsPerConnection = 1 << 22, 100
	if weights > max(minSparseLimit, maxWeightsPerConnection*float64(connections)) {
		r.fail(fmt.Errorf("%w: a network so sparse that its %d connections would become %.0f weights", ErrUnsupported, connections, weights))
	}
	return sizes
}

// scaling restates ((x−mean)/deviation + 1)·factor + new_min, whose terms FANN reads as float32.
func (r *fannReader) scaling(side string, columns int) (s rprop.Scaling) {
	var terms [4][]float64
	for i, name := range []string{"mean", "deviation", "new_min", "factor"} {
		terms[i] = r.floats("scale_"+name+"_"+side, columns)
	}
	for column := 0; column < columns && r.err == nil; column++ {
		term := func(i int) float64 { return float64(float32(terms[i][column])) }
		mean, deviation, newMin, factor := term(0), term(1), term(2), term(3)
		scale := deviation / factor
		s.Offset, s.Scale = append(s.Offset, mean-float64((factor+newMin)*scale)), append(s.Scale, scale)
	}
	return s
}

func (r *fannReader) skipUnconnected(count int) {
	for ; count > 0 && r.err == nil; count-- {
		if r.neurons[0] != 0 {
			r.reject(fannNeuronsKey, "an input or bias neuron has connections")
		}
		r.neurons = r.neurons[3:]
	}
}

// layer reads the units that are fed by the neurons from first on: inputs, and a bias.
func (r *fannReader) layer(first, inputs, units int) foreignLayer {
	rows := network.NewRows[float64](units, inputs+1)
	layer := foreignLayer{dense: dense{weights: rows, bias: make([]float64, units)}}
	firstID := r.neurons[1]
	for unit, row := range rows {
		count, id, steepness := int(r.neurons[0]), r.neurons[1], r.neurons[2]
		r.neurons = r.neurons[3:]
		function := r.function(id, steepness)
		if r.err == nil && unit > 0 && (function.activation != layer.activation || function.halved != layer.halved) {
			r.unsupported(ErrUnsupported, "%v and %v in one layer", fannFunction(firstID), fannFunction(id))
		}
		if count == 0 || !r.sparse && count != len(row) {
			r.reject(fannNeuronsKey, "a neuron has %d connections to a layer of %d", count, len(row))
		}
		for i := 0; i < count && r.err == nil; i++ {
			from, weight := r.connections[0], r.connections[1]
			r.connections = r.connections[2:]
			if !whole(from, first, first+inputs) || !r.sparse && int(from) != first+i {
				r.reject(fannConnectionsKey, "one from neuron %v is out of place among those from %d to %d", from, first, first+inputs)
				break
			}
			row[int(from)-first] += float64(weight * function.gain)
		}
		if r.err != nil {
			break
		}
		layer.activation, layer.halved = function.activation, function.halved
		layer.weights[unit], layer.bias[unit] = row[:inputs], row[inputs]
	}
	return layer
}

func (r *fannReader) function(number, steepness float64) foreignFunction {
	if !whole(number, 0, len(fannFunctionNames)-1) {
		r.unsupported(ErrUnsupported, "the unknown activation function %v", number)
		return foreignFunction{}
	}
	id := fannFunction(number)
	function, ok := fannFunctions[id]
	switch {
	case !ok:
		r.unsupported(ErrUnsupported, "the activation %v", id)
	case (id == fannSigmoidStepwise || id == fannTanhStepwise) && !r.opts.Smooth:
		r.unsupported(ErrStepwise, "%v can only be imported as the smooth %v that it approximates, to train further", id, function.activation)
	case steepness < 0 || steepness > maxSteepness:
		r.unsupported(ErrUnsupported, "a steepness of %v; outside 0 to %d, FANN's clamp changes the function", steepness, maxSteepness)
	}
	function.gain *= steepness
	return function
}

func (r *fannReader) unsupported(kind error, format string, args ...any) {
	r.fail(r.values[fannNeuronsKey].errorf(kind, format, args...))
}
