package rprop

import (
	"context"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rprop/rprop/internal/pass"
	"github.com/rprop/rprop/internal/race"
	"github.com/rprop/rprop/kernel"
	"github.com/rprop/rprop/network"
	"github.com/rprop/rprop/parallel"
)

func TestGradientAgreesWithFiniteDifferences(t *testing.T) {
	for _, path := range kernel.Paths() {
		for a := network.Linear; a <= network.GELU; a++ {
			for _, loss := range []network.Loss{network.AutoLoss, network.SquaredError, network.Huber} {
				spec := topology(a, a, 3, 4, 3)
				spec.Layers[1].NoBias = loss == network.Huber
				checkFiniteDifferences(t, spec, Config{Loss: loss, Kernel: path}, 1)
			}
		}
		checkFiniteDifferences(t, topology(network.Tanh, network.Softmax, 300, 120, 45, 24), Config{Kernel: path}, 997) // wide layers
	}
}

// A central difference over h is off by about h² and by ε·loss/h.
func checkFiniteDifferences(t *testing.T, spec network.Spec, config Config, every int) {
	const h, tolerance = 1e-6, 1e-8
	net, data := randomProblem[float64](t, spec, 37)
	for _, i := range net.Indexes() {
		net.Params()[i] += 0.01 // a zero bias would put a sum of idle ReLUs right on the kink
	}
	objective, err := NewObjective(net, data, config)
	require.NoError(t, err)
	defer objective.Close()
	loss, gradient, err := objective.Gradient(t.Context(), 0, data.Rows())
	require.NoError(t, err)
	gradient, n := slices.Clone(gradient), 0
	for _, i := range net.Indexes() {
		if n++; n%every != 0 {
			continue
		}
		lossAt := func(offset float64) float64 {
			defer func(w float64) { net.Params()[i] = w }(net.Params()[i])
			net.Params()[i] += offset
			loss, err := objective.Loss(t.Context())
			require.NoError(t, err)
			return loss
		}
		require.InDelta(t, (lossAt(h)-lossAt(-h))/(2*h), gradient[i], tolerance*loss, "weight %d of %+v under %+v", n, spec, config)
	}
}

func TestObjectiveRunsOnTheKernelsAskedFor(t *testing.T) {
	net, data := randomProblem[float32](t, topology(network.Tanh, network.Linear, 40, 64, 2), 333)
	_, generic := gradientOf(t, net, data, Config{Kernel: kernel.Generic})
	for _, path := range kernel.Paths() {
		objective, err := NewObjective(net, data, Config{Kernel: path})
		require.NoError(t, err)
		assert.Equal(t, path, objective.Kernel())
		_, gradient := gradientOf(t, net, data, Config{Kernel: path})
		assert.Equal(t, path == kernel.Generic, slices.Equal(generic, gradient), "only the generic path rounds as it does")
	}
	_, err := NewObjective(net, data, Config{Kernel: kernel.Generic, BFloat16: true})
	assert.ErrorIs(t, err, kernel.ErrUnsupported)
}

func TestZeroObjectiveDoesNotPanic(t *testing.T) {
	var o Objective[float32]
	defer o.Close()
	assert.Zero(t, o.Weight(0, 1))
	assert.Equal(t, kernel.Auto, o.Kernel())
	_, err := o.Loss(t.Context())
	assert.ErrorIs(t, err, ErrShape)
	_, err = NewObjective(&network.Network[float32]{}, &network.Data[float32]{}, Config{})
	assert.ErrorIs(t, err, ErrShape)
}

func TestBatchesAddUpToTheWhole(t *testing.T) {
	net, data := randomProblem[float64](t, topology(network.Tanh, network.Linear, 40, 64, 2), 333)
	wantLoss, want := gradientOf(t, net, data, Config{})
	objective, err := NewObjective(net, data, Config{})
	require.NoError(t, err)
	defer objective.Close()
	total, sum := 0.0, make([]float64, len(want))
	for _, rows := range [][2]int{{0, 1}, {1, 5}, {5, 32}, {32, 97}, {97, 330}, {330, 333}} {
		loss, gradient, err := objective.Gradient(t.Context(), rows[0], rows[1])
		require.NoError(t, err)
		total += loss
		sumGeneric(sum, unpadded(net, gradient))
	}
	assert.InEpsilon(t, wantLoss, total, 1e-13)
	assert.InDeltaSlice(t, want, sum, 1e-13*largestSize(want))
	for _, rows := range [][2]int{{-1, 1}, {5, 5}, {0, 334}} {
		_, _, err := objective.Gradient(t.Context(), rows[0], rows[1])
		assert.ErrorIs(t, err, ErrShape)
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = objective.Loss(cancelled)
	assert.ErrorIs(t, err, context.Canceled)
	again, err := objective.Loss(t.Context())
	require.NoError(t, err)
	assert.Equal(t, wantLoss, again)
}

func TestBFloat16IsCloseToFloat32(t *testing.T) {
	for _, spec := range []network.Spec{
		topology(network.Tanh, network.Softmax, 200, 128, 48, 10), topology(network.GELU, network.Linear, 333, 177, 95, 64),
		{Inputs: 50, Categories: []int{9}, Layers: []network.Layer{
			{Units: 64, Activation: network.Tanh}, {Units: 48, Activation: network.Tanh, From: []int{0, network.Numbers}},
			{Units: 32, From: []int{0, network.Lookups, 1}},
		}},
	} {
		net, data := randomProblem[float32](t, spec, 300)
		if err := kernel.Auto.CheckBFloat16(); err != nil {
			_, err := NewTrainer(net, data, Config{BFloat16: true})
			require.ErrorIs(t, err, kernel.ErrUnsupported)
			t.Skip("this CPU has no bfloat16")
		}
		wantLoss, want := gradientOf(t, net, data, Config{})
		loss, got := gradientOf(t, net, data, Config{BFloat16: true})
		const rounding = 0x1p-8 // of each of a product's two factors
		assert.InEpsilon(t, wantLoss, loss, 2*rounding)
		assert.InDeltaSlice(t, want, got, 2*rounding*largestSize(want))
		assert.NotEqual(t, want, got)

		trainer := mustTrainer(t, net, data, Config{BFloat16: true, Batch: 70})
		for range 20 {
			trainer.Step()
		}
		after, _ := gradientOf(t, net, data, Config{})
		assert.Less(t, after, 0.99*wantLoss, "the rounded weights follow the true ones")
	}
}

func TestFloat32GradientOverTenMillionRows(t *testing.T) {
	if testing.Short() || race.Enabled || strconv.IntSize < 64 || len(kernel.Paths()) == 1 {
		t.Skip("it takes 300 MB, and is slow without assembly")
	}
	// Few distinct rows are the hard case: their rounding errors do not cancel.
	x, y := uniformRows[float32](1, 3, 2, 0, 2), uniformRows[float32](2, 3, 1, 1, 2)
	rows := make([]int, 10_000_000)
	for i := range rows {
		rows[i] = i % len(x)
	}
	for _, units := range []int{3, 16} {
		single, err := network.New[float32](topology(network.Tanh, network.Linear, 2, units, 1))
		require.NoError(t, err)
		double, err := network.Convert[float64](single)
		require.NoError(t, err)
		data, err := network.Pack[float32](network.Rows(x), network.Rows(y), network.PackOptions{Rows: rows})
		require.NoError(t, err)
		weighted, err := network.Pack[float64](network.Rows(x), network.Rows(y), network.PackOptions{Weights: []float64{3333334, 3333333, 3333333}})
		require.NoError(t, err)
		_, got := gradientOf(t, single, data, Config{})
		_, want := gradientOf(t, double, weighted, Config{})
		assert.InDeltaSlice(t, want, got, 1e-5*largestSize(want))
	}
}

func TestSharingProductsChangesNoBit(t *testing.T) {
	allowWorkers(t, 8)
	net, data := randomProblem[float32](t, topology(network.SiLU, network.Softmax, 300, 256, 70), 128)
	objective, err := NewObjective(net, data, Config{})
	require.NoError(t, err)
	shards := pass.NewSharding[float32](0, data.Rows(), objective.cost)
	require.True(t, shards.Count > 1 && shards.Schedule(shards.Count, 8) == pass.ByProducts)
	wantLoss, want := gradientOf(t, net, data, Config{Workers: 1})
	loss, got := gradientOf(t, net, data, Config{Workers: 8})
	assert.Equal(t, wantLoss, loss)
	assert.True(t, slices.Equal(want, got))
}

func TestATeamChangesNoBit(t *testing.T) {
	allowWorkers(t, 8)
	cubic := func(outputs, targets, losses, slopes []float64) {
		for row := range losses {
			miss := outputs[row] - targets[row]
			losses[row], slopes[row] = miss*miss*miss, 3*miss*miss
		}
	}
	for _, path := range kernel.Paths() {
		net, data := lookupProblem[float32](t, network.SiLU, network.Layer{Units: 3})
		checkTeam(t, net, data, Config{Kernel: path, Quantiles: []float64{0.1, 0.5, 0.9}})
		double, doubleData := lookupProblem[float64](t, network.Tanh, network.Layer{Units: 1, Activation: network.Sigmoid})
		checkTeam(t, double, doubleData, Config{Kernel: path, CustomLoss: cubic})
		spec := double.Spec()
		spec.Layers[0].Frozen, spec.Layers[2].Frozen = true, true
		frozen, err := network.New[float64](spec)
		require.NoError(t, err)
		checkTeam(t, frozen, doubleData, Config{Kernel: path})
	}
	net, data := randomProblem[float32](t, topology(network.ReLU, network.Softmax, 130, 64, 48, 3), 2500)
	checkTeam(t, net, data, Config{})
	if kernel.Paths()[0].CheckBFloat16() == nil {
		checkTeam(t, net, data, Config{BFloat16: true})
	}
}

// checkTeam compares teams with one workspace, on shards that start and end anywhere.
func checkTeam[T Float](t *testing.T, net *network.Network[T], data *network.Data[T], config Config) {
	plan, err := newPlan(net, data, &config)
	require.NoError(t, err)
	alone, size := plan.NewBackprop(), len(net.Params())
	for _, workers := range []int{2, 7} {
		pool := parallel.NewPool(workers)
		defer pool.Close()
		team, gradients := plan.NewTeam(pool), [][]T{kernel.Alloc[T](size), kernel.Alloc[T](size), kernel.Alloc[T](size)}
		for _, cuts := range [][]int{{3, 4}, {21, 70, 128, 131}, {0, data.Rows()}, {50, 83, data.Rows()}} {
			var shards, lossesOnly []pass.Shard[T]
			for i, end := range cuts[1:] {
				rows := pass.Span{First: cuts[i], End: end}
				shards, lossesOnly = append(shards, pass.Shard[T]{Rows: rows, Gradient: gradients[i]}), append(lossesOnly, pass.Shard[T]{Rows: rows})
			}
			team.Run(shards, nil)
			team.Run(lossesOnly, nil)
			for i, shard := range shards {
				want := kernel.Alloc[T](size)
				loss := alone.Run(want, shard.Rows.First, shard.Rows.End, nil)
				assert.Equal(t, []float64{loss, loss}, []float64{shard.Loss, lossesOnly[i].Loss}, "%v by %d workers", shard.Rows, workers)
				assert.True(t, slices.Equal(want, shard.Gradient), "%v by %d workers", shard.Rows, workers)
			}
		}
	}
}

func TestADeepNetworkOnFewRowsTrainsAlikeByPhases(t *testing.T) {
	allowWorkers(t, 8)
	var params [][]float32
	for _, workers := range []int{1, 8} {
		net, data := randomProblem[float32](t, topology(network.Tanh, network.Linear, slices.Repeat([]int{48}, 16)...), 200)
		trainer := mustTrainer(t, net, data, Config{Workers: workers})
		trainer.Step()
		trainer.Step()
		require.Equal(t, trainer.pool.Workers() > 1, trainer.objective.team != nil) // WebAssembly has one thread
		params = append(params, net.Params())
	}
	assert.True(t, slices.Equal(params[0], params[1]))
}
