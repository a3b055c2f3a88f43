package rprop

import (
	"crypto/sha256"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rprop/rprop/kernel"
	"github.com/rprop/rprop/network"
)

// No machine runs every path, so they meet in this digest of the model files. A
// change to the order of any sum changes it: take the new one from an amd64 run,
// and check it on arm64.
const assemblyDigest = "01402cdc8b70ae204b5a889c"

func TestModelFilesAreTheSameEverywhere(t *testing.T) {
	allowWorkers(t, 5)
	for _, path := range kernel.Paths() {
		want, counts := assemblyDigest, []int{1, 2, 5}
		if path == kernel.Generic {
			want, counts = modelDigest(t, path, 1), counts[1:]
		}
		for _, workers := range counts {
			assert.Equal(t, want, modelDigest(t, path, workers), "%v with %d workers", path, workers)
		}
	}
}

func modelDigest(t *testing.T, path kernel.Path, workers int) string {
	everyActivation := network.Spec{Inputs: 3, Seed: 2}
	for a := network.Linear; a <= network.GELU; a++ {
		everyActivation.Layers = append(everyActivation.Layers, network.Layer{Units: 3 + int(a)%4, Activation: a})
	}
	digest := sha256.New()
	for _, c := range []struct {
		spec   network.Spec
		rows   int
		config Config
	}{
		{topology(network.Tanh, network.Softmax, 21, 16, 8, 3), 2100, Config{}},
		{topology(network.ReLU, network.Sigmoid, 130, 64, 33, 2), 150, Config{Rule: Rule{L1: 0.01, L2: 0.1}}},
		{topology(network.SiLU, network.Linear, 9, 5, 1), 700, Config{Batch: 100, Loss: network.Huber, HuberDelta: 0.2}},
		{topology(network.Tanh, network.Linear, 200, 190, 1), 64, Config{}},
		{everyActivation, 70, Config{Rule: Rule{Variant: GRpropSAG}}},
	} {
		c.config.Kernel, c.config.Workers = path, workers
		for _, model := range []*Model[float64]{
			trainedModel[float32](t, c.spec, c.rows, c.config, Float32), trainedModel[float64](t, c.spec, c.rows, c.config, Float64),
		} {
			_, err := model.WriteTo(digest)
			require.NoError(t, err)
		}
	}
	return fmt.Sprintf("%x", digest.Sum(nil)[:12])
}

// trainedModel also stores a digest of the gradient. Weights move by whole steps, so they
// would hide most differences in rounding.
func trainedModel[T Float](t *testing.T, spec network.Spec, rows int, config Config, precision Precision) *Model[float64] {
	net, data := randomProblem[T](t, spec, rows)
	trainer := mustTrainer(t, net, data, config)
	for range 3 {
		trainer.Step()
	}
	loss, gradient := gradientOf(t, net, data, config)
	wide, err := network.Convert[float64](net)
	require.NoError(t, err)
	model, err := NewModel[float64](ModelSpec{
		Precision: precision, Networks: []*network.Network[float64]{wide},
		Metadata: map[string]string{"gradient": fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, loss, gradient)))},
	})
	require.NoError(t, err)
	return model
}
