package rprop

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rprop/rprop/kernel"
	"github.com/rprop/rprop/network"
)

// reference is what another library computed; testdata/reference/README.md has the schema.
type reference struct {
	Name, Kind string
	Network    struct {
		Sizes       []int
		Activations []string
		Loss        string
		HuberDelta  float64 `json:"huber_delta"`
	}
	Optimizer struct {
		Rule        Variant
		EtaPlus     float64 `json:"eta_plus"`
		EtaMinus    float64 `json:"eta_minus"`
		StepInit    float64 `json:"step_init"`
		StepMin     float64 `json:"step_min"`
		StepMax     float64 `json:"step_max"`
		WeightDecay float64 `json:"weight_decay"`
	}
	ErrorMeasure    string `json:"error_measure"`
	Inputs, Targets [][]float64
	RowWeights      []float64 `json:"row_weights"`
	Initial         []referenceLayer
	FirstGradient   []referenceLayer `json:"first_gradient"`
	Epochs          []struct {
		Epoch                    int
		Error                    float64
		Weights, Gradient, Steps []referenceLayer
	}
}

type referenceLayer struct {
	W [][]float64
	B []float64
}

func flatten(layers []referenceLayer) []float64 {
	var values []float64
	for _, l := range layers {
		values = slices.Concat(values, slices.Concat(l.W...), l.B)
	}
	return values
}

func (r *reference) rule() Rule {
	o := r.Optimizer
	return Rule{
		Variant: o.Rule, Increase: o.EtaPlus, Decrease: o.EtaMinus,
		InitialStep: o.StepInit, MinStep: o.StepMin, MaxStep: o.StepMax, L2: o.WeightDecay,
	}
}

func TestReferenceVectors(t *testing.T) {
	files, err := filepath.Glob("testdata/reference/*.json")
	require.NoError(t, err)
	require.Len(t, files, 38)
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		var r reference
		require.NoError(t, json.Unmarshal(text, &r))
		for _, path := range kernel.Paths() {
			single, double := matchTraining[float32], matchTraining[float64]
			if r.Kind == "step" {
				single, double = matchSteps[float32], matchSteps[float64]
			}
			t.Run(r.Name+"/"+path.String()+"/f32", func(t *testing.T) { single(t, &r, path) })
			t.Run(r.Name+"/"+path.String()+"/f64", func(t *testing.T) { double(t, &r, path) })
		}
	}
}

func matchSteps[T Float](t *testing.T, r *reference, path kernel.Path) {
	// Repeating the weights takes each through the assembly, not only its tail.
	repeated := func(layers []referenceLayer) []float64 { return slices.Repeat(flatten(layers), 17) }
	weights := converted[T](repeated(r.Initial))
	o, err := NewOptimizer[T](len(weights), r.rule())
	require.NoError(t, err)
	o.updater = newUpdater[T](path)
	tolerance := byPrecision[T](1e-4, 1e-9)
	for _, epoch := range r.Epochs {
		require.NoError(t, o.Step(weights, converted[T](repeated(epoch.Gradient)), epoch.Error))
		for i, want := range repeated(epoch.Weights) {
			require.InDelta(t, want, weights[i], tolerance*max(1, math.Abs(want)), "epoch %d, weight %d", epoch.Epoch, i)
		}
		require.InEpsilonSlice(t, repeated(epoch.Steps), converted[float64](o.Steps()), tolerance, "epoch %d", epoch.Epoch)
	}
}

func matchTraining[T Float](t *testing.T, r *reference, path kernel.Path) {
	weightTolerance, errorTolerance := byPrecision[T](1e-4, 1e-9), byPrecision[T](1e-4, 1e-9)
	if strings.HasPrefix(r.Name, "rsnns") { // it computes in float32
		weightTolerance, errorTolerance = 1e-4, 1e-4
	}
	net := referenceNetwork[T](t, r)
	data, err := network.Pack[T](network.Rows(r.Inputs), network.Rows(r.Targets), network.PackOptions{Weights: r.RowWeights})
	require.NoError(t, err)
	config := Config{Rule: r.rule(), Kernel: path, HuberDelta: r.Network.HuberDelta, Loss: map[string]network.Loss{
		"sse": network.SquaredError, "bce": network.CrossEntropy, "cce": network.CrossEntropy, "huber": network.Huber,
	}[r.Network.Loss]}

	if want := flatten(r.FirstGradient); want != nil {
		objective, err := NewObjective(net, data, config)
		require.NoError(t, err)
		_, gradient, err := objective.Gradient(t.Context(), 0, data.Rows())
		require.NoError(t, err)
		assert.InDeltaSlice(t, want, unpadded(net, gradient), byPrecision[T](1e-5, 1e-12)*largestSize(want))
	}

	trainer, err := NewTrainer(net, data, config)
	require.NoError(t, err)
	defer trainer.Close()
	for _, epoch := range r.Epochs {
		for trainer.Epochs() < epoch.Epoch-1 {
			trainer.Step()
		}
		squares := sumOfSquares(t, net, r)
		got := map[string]float64{
			"loss":        trainer.Step() * data.Weight(0, data.Rows()),
			"mse":         squares / float64(data.Rows()*data.Outputs()),
			"sum-squares": squares,
		}[r.ErrorMeasure]
		// Near zero, the error is only as exact as its residuals: a few roundings of the outputs.
		floor := byPrecision[T](1e-6, 1e-15) * math.Sqrt(epoch.Error)
		require.InDelta(t, epoch.Error, got, max(errorTolerance*epoch.Error, floor), "error at epoch %d", epoch.Epoch)
		require.InDeltaSlice(t, flatten(epoch.Weights), unpadded(net, net.Params()), weightTolerance, "epoch %d", epoch.Epoch)
	}
}

func referenceNetwork[T Float](t *testing.T, r *reference) *network.Network[T] {
	spec := network.Spec{Inputs: r.Network.Sizes[0]}
	for i, name := range r.Network.Activations {
		layer := network.Layer{Units: r.Network.Sizes[i+1], NoBias: len(r.Initial[i].B) == 0}
		require.NoError(t, layer.Activation.UnmarshalText([]byte(strings.TrimSuffix(name, "_tanh"))))
		spec.Layers = append(spec.Layers, layer)
	}
	net, err := network.New[T](spec)
	require.NoError(t, err)
	for i, l := range r.Initial {
		require.NoError(t, net.SetWeights(i, convertedRows[T](l.W), converted[T](l.B)))
	}
	return net
}

func sumOfSquares[T Float](t *testing.T, net *network.Network[T], r *reference) float64 {
	outputs, err := net.Predict(convertedRows[T](r.Inputs))
	require.NoError(t, err)
	sum := 0.0
	for row, targets := range r.Targets {
		for i, target := range targets {
			residual := float64(outputs[row][i]) - target
			sum += residual * residual
		}
	}
	return sum
}
