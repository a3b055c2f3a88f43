package export

import (
	"bufio"
	"fmt"
	"io"
	"math"

	"github.com/rprop/rprop"
)

// WriteFANN writes the model as a FANN .net file, for FANN 2.2.0 or later. It needs
// no call but fann_run: scaling and the average of an ensemble are in the weights.
//
// FANN can express linear, sigmoid, tanh, softsign, ReLU and leaky ReLU layers, and
// softmax over two classes. A column too fine for float32 (such as 1e9 ± 1) is
// refused unless [Options.Float64] is set.
func WriteFANN(w io.Writer, spec rprop.ModelSpec, opts Options) error {
	s, err := newSource(spec, opts)
	if err != nil {
		return err
	}
	net, err := newFANNNet(s)
	if err != nil {
		return err
	}
	if opts.Float64 {
		if !net.fits(math.MaxFloat64) {
			return fmt.Errorf("%w: the model's scaling makes FANN's weights overflow", ErrUnsupported)
		}
		return net.write(w)
	}
	const hint = "export for float64 rows, and link with doublefann"
	if column := s.beyondFloat32(); column != "" {
		return fmt.Errorf("%w: FANN's float32 cannot hold %s; %s", ErrUnsupported, column, hint)
	}
	if !net.fits(math.MaxFloat32) {
		return fmt.Errorf("%w: the model's weights or scaling overflow FANN's float32; %s", ErrUnsupported, hint)
	}
	return net.write(w)
}

// fits reports whether every weight, and every sum short of its clamp, is at most largest.
func (n *fannNet) fits(largest float64) bool {
	for _, layer := range n.layers[1:] {
		for _, neuron := range layer {
			magnitude := max(neuron.reach/neuron.steepness, math.Abs(neuron.sum.constant))
			for _, l := range neuron.sum.links {
				magnitude = max(magnitude, math.Abs(l.weight))
			}
			if magnitude > largest || math.IsNaN(magnitude) {
				return false
			}
		}
	}
	return true
}

// connectionRate is below one if any link is missing, as FANN then follows the
// listed sources instead of assuming them.
func (n *fannNet) connectionRate() float64 {
	var present, possible float64
	for below, layer := range n.layers[1:] {
		for _, neuron := range layer {
			present += float64(len(neuron.sum.links))
			possible += float64(len(n.layers[below]))
		}
	}
	if present == possible {
		return 1
	}
	return min(present/possible, 0.99)
}

func (n *fannNet) write(to io.Writer) error {
	w := bufio.NewWriter(to)
	fmt.Fprintf(w, fannSettings, len(n.layers), n.connectionRate())
	fmt.Fprint(w, "layer_sizes=")
	for _, layer := range n.layers {
		fmt.Fprintf(w, "%d ", len(layer)+1)
	}

	fmt.Fprintf(w, "\nscale_included=0\n%s=", fannNeuronsKey)
	for range len(n.layers[0]) + 1 {
		fmt.Fprint(w, "(0, 0, 0) ")
	}
	for _, layer := range n.layers[1:] {
		for _, neuron := range layer {
			fmt.Fprintf(w, "(%d, %d, %g) ", len(neuron.sum.links)+1, neuron.function, neuron.steepness)
		}
		fmt.Fprint(w, "(0, 0, 1) ")
	}

	fmt.Fprintf(w, "\n%s=", fannConnectionsKey)
	first := 0
	for below, layer := range n.layers[1:] {
		bias := first + len(n.layers[below])
		for _, neuron := range layer {
			for _, l := range neuron.sum.links {
				fmt.Fprintf(w, "(%d, %g) ", first+l.from, l.weight)
			}
			fmt.Fprintf(w, "(%d, %g) ", bias, neuron.sum.constant)
		}
		first = bias + 1
	}
	fmt.Fprintln(w)
	return w.Flush()
}

const (
	fannNeuronsKey     = "neurons (num_inputs, activation_function, activation_steepness)"
	fannConnectionsKey = "connections (connected_to_neuron, weight)"
)

// fannSettings holds FANN's defaults for training. It requires them all, in this order.
const fannSettings = `FANN_FLO_2.1
num_layers=%d
learning_rate=0.7
connection_rate=%f
network_type=0
learning_momentum=0
training_algorithm=2
train_error_function=1
train_stop_function=0
cascade_output_change_fraction=0.01
quickprop_decay=-0.0001
quickprop_mu=1.75
rprop_increase_factor=1.2
rprop_decrease_factor=0.5
rprop_delta_min=0
rprop_delta_max=50
rprop_delta_zero=0.1
cascade_output_stagnation_epochs=12
cascade_candidate_change_fraction=0.01
cascade_candidate_stagnation_epochs=12
cascade_max_out_epochs=150
cascade_min_out_epochs=50
cascade_max_cand_epochs=150
cascade_min_cand_epochs=50
cascade_num_candidate_groups=2
bit_fail_limit=0.35
cascade_candidate_limit=1000
cascade_weight_multiplier=0.4
cascade_activation_functions_count=10
cascade_activation_functions=3 5 7 8 10 11 14 15 16 17
cascade_activation_steepnesses_count=4
cascade_activation_steepnesses=0.25 0.5 0.75 1
`
