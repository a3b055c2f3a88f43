package rprop

import (
	"crypto/sha256"
	"fmt"
	"hash"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rprop/rprop/kernel"
	"github.com/rprop/rprop/network"
)

// No machine runs every path, so they meet in digests of weights and gradients.
// A change to the order of any sum changes them.

// This digest is the first release's. Dense networks on the whole set keep its bits.
func TestWholeSetBitsAreTheSameEverywhere(t *testing.T) {
	requireDigest(t, "47f6a01ae6afe268b9841d8d", func(digest hash.Hash, machine Config) {
		everyActivation := network.Spec{Inputs: 3, Seed: 2}
		for a := network.Linear; a <= network.GELU; a++ {
			everyActivation.Layers = append(everyActivation.Layers, network.Layer{Units: 3 + int(a)%4, Activation: a})
		}
		cases := []digestCase{
			{topology(network.Tanh, network.Softmax, 21, 16, 8, 3), 2100, Config{}},
			{topology(network.ReLU, network.Sigmoid, 130, 64, 33, 2), 150, Config{Rule: Rule{L1: 0.01, L2: 0.1}}},
			{topology(network.SiLU, network.Linear, 9, 5, 1), 700, Config{Loss: network.Huber, HuberDelta: 0.2}},
			{topology(network.Tanh, network.Linear, 200, 190, 1), 64, Config{}},
		}
		for variant := range GRpropSLR + 1 {
			cases = append(cases, digestCase{everyActivation, 70, Config{Rule: Rule{Variant: variant}}})
		}
		for _, c := range cases {
			c.config.Kernel, c.config.Workers = machine.Kernel, machine.Workers
			net32, data32 := randomProblem[float32](t, c.spec, c.rows)
			digestTraining(t, digest, net32, data32, c.config)
			net64, data64 := randomProblem[float64](t, c.spec, c.rows)
			digestTraining(t, digest, net64, data64, c.config)
		}
	})
}

// After a change that is meant, take this digest from an amd64 run, and check it on arm64.
func TestBatchesLookupsAndLossesHaveTheSameBitsEverywhere(t *testing.T) {
	requireDigest(t, "a0bc5be2430fdb56cd4bb0a7", func(digest hash.Hash, machine Config) {
		digestGraphs[float32](t, digest, machine)
		digestGraphs[float64](t, digest, machine)
	})
}

func digestGraphs[T Float](t *testing.T, digest hash.Hash, machine Config) {
	quartic := func(outputs, targets, losses, slopes []float64) {
		for row := range losses {
			miss := outputs[row] - targets[row]
			slopes[row] = miss * miss * miss
			losses[row] = slopes[row] * miss / 4
		}
	}
	for _, c := range []struct {
		hidden network.Activation
		output network.Layer
		config Config
	}{
		{network.ReLU, network.Layer{Units: 1, Activation: network.Sigmoid}, Config{Batch: 256, Schedule: Cosine(5), Rule: Rule{L1: 0.01, L2: 0.1}}},
		{network.SiLU, network.Layer{Units: 1, Activation: network.Exp}, Config{Batch: 70, Seed: 3}},
		{network.TanhStepwise, network.Layer{Units: 3}, Config{Quantiles: []float64{0.1, 0.5, 0.9}, Momentum: 0.7}},
		{network.LinearPieceSymmetric, network.Layer{Units: 1}, Config{CustomLoss: quartic}},
		{network.GELU, network.Layer{Units: 1}, Config{Rule: Rule{Variant: GRprop, L2: 0.1}}},
	} {
		c.config.Kernel, c.config.Workers = machine.Kernel, machine.Workers
		net, data := lookupProblem[T](t, c.hidden, c.output)
		require.NoError(t, net.Freeze(1, 2, 3))
		digestTraining(t, digest, net, data, c.config)

		objective, err := NewObjective(net, data, c.config)
		require.NoError(t, err)
		fmt.Fprint(digest, runLBFGS(t, net, objective, LBFGSConfig{Pairs: 2}, 4), unpadded(net, net.Params()))
		objective.Close()
	}
}

type digestCase struct {
	spec   network.Spec
	rows   int
	config Config
}

// requireDigest runs write with several workers on each path. The generic path
// rounds in its own way, so it need only agree with itself.
func requireDigest(t *testing.T, assemblyDigest string, write func(digest hash.Hash, machine Config)) {
	allowWorkers(t, 5)
	digestOn := func(path kernel.Path, workers int) string {
		digest := sha256.New()
		write(digest, Config{Kernel: path, Workers: workers})
		return fmt.Sprintf("%x", digest.Sum(nil)[:12])
	}
	for _, path := range kernel.Paths() {
		want, counts := assemblyDigest, []int{1, 2, 5}
		if path == kernel.Generic {
			want, counts = digestOn(path, 1), counts[1:]
		}
		for _, workers := range counts {
			assert.Equal(t, want, digestOn(path, workers), "%v with %d workers", path, workers)
		}
	}
}

// digestTraining adds the gradient too. Weights move by whole steps, so they would
// hide most differences in rounding.
func digestTraining[T Float](t *testing.T, digest hash.Hash, net *network.Network[T], data *network.Data[T], config Config) {
	trainer := mustTrainer(t, net, data, config)
	for range 5 {
		fmt.Fprint(digest, trainer.Step())
	}
	loss, gradient := gradientOf(t, net, data, config)
	fmt.Fprint(digest, unpadded(net, net.Params()), loss, gradient)
}
