package rprop

import (
	"crypto/sha256"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rprop/rprop/internal/graphtest"
	"github.com/rprop/rprop/internal/guard"
	"github.com/rprop/rprop/internal/pass"
	"github.com/rprop/rprop/kernel"
	"github.com/rprop/rprop/network"
)

// graphProblem is a network with rows, in order, and a random loss that suits it.
type graphProblem[T Float] struct {
	net     *network.Network[T]
	x, y    network.Matrix[T]
	weights []float64
	outputs [][]float64 // by the reference
	data    *network.Data[T]
	config  Config
}

// newGraphProblem gives no weight to a row that is within margin of a kink, as
// rounding or a finite difference may put it on either side.
func newGraphProblem[T Float](t *testing.T, random *rand.Rand, spec network.Spec, rows int, margin float64) *graphProblem[T] {
	net, err := graphtest.New[T](spec)
	require.NoError(t, err)
	p := &graphProblem[T]{net: net, x: graphtest.Rows[T](random, spec, rows)}
	targets := net.Outputs()
	switch random.IntN(6) {
	case 0:
		p.config.Loss = network.SquaredError
	case 1:
		p.config.Loss = network.Huber
	case 2:
		p.config.CustomLoss = quarticLoss
	case 3:
		for o := range targets {
			p.config.Quantiles = append(p.config.Quantiles, float64(o+1)/float64(targets+1))
		}
		targets = 1
	}
	if p.y = network.Rows(uniformRows[T](spec.Seed, rows, targets, 0, 1)); random.IntN(3) == 0 && targets > 1 {
		labels := make([]int, rows)
		for r := range labels {
			labels[r] = random.IntN(targets)
		}
		p.y = network.OneHot[T](labels, targets)
	}

	sums, outputs, err := graphtest.Forward(net, p.x)
	require.NoError(t, err)
	p.outputs = outputs[len(outputs)-1]
	for r := range rows {
		near := p.config.Quantiles != nil && slices.ContainsFunc(p.outputs[r], func(y float64) bool { return math.Abs(y-float64(p.y.Row(r)[0])) < margin })
		for i, l := range spec.Layers {
			near = near || graphtest.NearKink(l.Activation, sums[i][r], margin)
		}
		if p.weights = append(p.weights, float64(1+r%3)/2); near {
			p.weights[r] = 0
		}
	}
	if slices.Max(p.weights) == 0 {
		t.Skip("every row is at a kink")
	}
	p.data, err = network.Pack[T](p.x, p.y, network.PackOptions{Weights: p.weights, InOrder: true})
	require.NoError(t, err)
	return p
}

// putAgainstGuards moves the weights and the rows next to pages that fault.
func (p *graphProblem[T]) putAgainstGuards(t *testing.T, side guard.Side) {
	core, view := pass.Open(p.net), pass.Open(p.data)
	for _, values := range []*[]T{&core.Params, &view.Weights, &view.Panels.Values, &view.Panels.Sparse.Values} {
		if len(*values) > 0 {
			*values = guard.Copy(t, side, *values)
		}
	}
}

func quarticLoss(outputs, targets, losses, slopes []float64) {
	for i, y := range outputs {
		residual := (y - targets[i]) / 4
		cube := float64(residual * residual * residual)
		losses[i*len(losses)/len(outputs)] += float64(cube * residual)
		slopes[i] = cube
	}
}

// referenceLoss works from the formulas of the losses.
func (p *graphProblem[T]) referenceLoss() (total float64) {
	layers := p.net.Layers()
	last := layers[len(layers)-1].Activation
	for r, outputs := range p.outputs {
		for o, y := range outputs {
			t := float64(p.y.Row(r)[o%p.y.Columns()])
			loss, auto := (y-t)*(y-t)/2, p.config.Loss == network.AutoLoss
			switch {
			case p.config.CustomLoss != nil:
				loss = math.Pow((y-t)/4, 4)
			case p.config.Quantiles != nil:
				loss = max(p.config.Quantiles[o]*(t-y), (1-p.config.Quantiles[o])*(y-t))
			case p.config.Loss == network.Huber && math.Abs(y-t) > 1:
				loss = math.Abs(y-t) - 0.5
			case auto && last == network.Softmax:
				loss = -t * math.Log(y)
			case auto && last == network.Sigmoid:
				loss = -t*math.Log(y) - (1-t)*math.Log(1-y)
			case auto && last == network.Exp:
				loss = y - t + t*math.Log(max(t, 1e-300)/y)
			}
			total += p.weights[r] * loss
		}
	}
	return total
}

func smallGraph(random *rand.Rand) network.Spec {
	return graphtest.Spec(random, 1+random.IntN(30), []int{1 + random.IntN(50), 1 + random.IntN(4), 16 + random.IntN(20), 1 + random.IntN(5)}[random.IntN(4):]...)
}

// The difference is along a random direction within one block of weights at a time.
func TestGraphGradientsAgreeWithFiniteDifferences(t *testing.T) {
	const h = 1e-6
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 0))
		spec := smallGraph(random)
		if seed%10 == 0 {
			spec.Layers[len(spec.Layers)-1].Activation = network.Exp
		}
		p := newGraphProblem[float64](t, random, spec, 37, 100*h)
		p.config.Kernel = kernel.Paths()[int(seed)%len(kernel.Paths())]
		objective, err := NewObjective(p.net, p.data, p.config)
		require.NoError(t, err)
		loss, gradient, err := objective.Gradient(t.Context(), 0, objective.Rows())
		require.NoError(t, err)
		require.InDelta(t, p.referenceLoss(), loss, 1e-10*max(loss, 1), "%+v", spec)

		gradient, start := slices.Clone(gradient), slices.Clone(p.net.Params())
		for _, b := range p.net.Blocks() {
			direction, slope := make([]float64, len(start)), 0.0
			for r := range b.Rows {
				for unit := range spec.Layers[b.Layer].Units {
					i := b.Offset + r*b.Stride + unit
					direction[i] = random.Float64() - 0.5
					slope += direction[i] * gradient[i]
				}
			}
			lossAt := func(step float64) float64 {
				for i, w := range start {
					p.net.Params()[i] = w + step*direction[i]
				}
				loss, err := objective.Loss(t.Context())
				require.NoError(t, err)
				return loss
			}
			require.InDelta(t, (lossAt(h)-lossAt(-h))/(2*h), slope, 1e-8*max(loss, 1), "%+v of %+v", b, spec)
		}
		objective.Close()
	}
}

func TestAViewTrainsAsACopyOfItsRowsDoes(t *testing.T) {
	const rows = 700
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 1))
		p := newGraphProblem[float64](t, random, smallGraph(random), rows, 0)
		cuts := random.Perm(rows + 1)[:6]
		slices.Sort(cuts)
		spans := []network.Span{{First: cuts[4], End: cuts[5]}, {First: cuts[0], End: cuts[1]}, {First: cuts[2], End: cuts[3]}}
		var chosen []int
		for _, s := range spans {
			for r := s.First; r < s.End; r++ {
				chosen = append(chosen, r)
			}
		}
		whole, opts := p.data, network.PackOptions{Rows: chosen, InOrder: true, Weights: p.weights}
		if seed%2 == 0 {
			var err error
			whole, err = whole.WithWeights(nil)
			require.NoError(t, err)
			opts.Weights = nil
		}
		view, err := whole.Slice(spans...)
		require.NoError(t, err)
		copied, err := network.Pack[float64](p.x, p.y, opts)
		require.NoError(t, err)
		wantLoss, want := gradientOf(t, p.net, copied, p.config)
		loss, got := gradientOf(t, p.net, view, p.config)
		require.InDelta(t, wantLoss, loss, 1e-12*wantLoss)
		require.InDeltaSlice(t, want, got, 1e-12*largestSize(want))

		objective, err := NewObjective(p.net, view, p.config)
		require.NoError(t, err)
		first, units := len(chosen)/3, p.net.Outputs()
		assert.Equal(t, copied.Weight(first, len(chosen)), objective.Weight(first, len(chosen)))
		outputs, predicted := make([]float64, (len(chosen)-first)*units), make([]float64, rows*units)
		require.NoError(t, objective.Outputs(t.Context(), outputs, first, len(chosen)))
		predictor, err := network.NewPredictor[float64, float64]([]*network.Network[float64]{p.net}, network.PredictorOptions{})
		require.NoError(t, err)
		require.NoError(t, predictor.PredictInto(predicted, p.x))
		for i, r := range chosen[first:] {
			require.Equal(t, predicted[r*units:][:units], outputs[i*units:][:units])
		}
		objective.Close()
	}
}

func TestFrozenWeightsHaveNoGradientAndTheRestKeepTheirs(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 2))
		spec := smallGraph(random)
		p := newGraphProblem[float32](t, random, spec, 60, 0) // one shard, however little is left to do
		_, want := gradientOf(t, p.net, p.data, p.config)

		for i := range spec.Layers {
			spec.Layers[i].Frozen = random.IntN(2) == 0
		}
		net, err := graphtest.New[float32](spec)
		require.NoError(t, err)
		at := 0
		for i, l := range spec.Layers {
			input, count := random.IntN(spec.LayerInputs(i)), l.Units*spec.LayerInputs(i)
			require.NoError(t, net.Freeze(i, 0, input))
			if want[at+input] = 0; !l.NoBias {
				count += l.Units
			}
			if l.Frozen {
				clear(want[at:][:count])
			}
			at += count
		}
		_, got := gradientOf(t, net, p.data, p.config)
		require.Equal(t, want, got, "%+v", spec)
	}
}

// As no machine runs every path, they meet in this digest of gradients.
const graphDigest = "54b916d491305d28477ae4f1"

func TestGraphGradientsHaveTheSameBitsEverywhere(t *testing.T) {
	allowWorkers(t, 5)
	var problems []*graphProblem[float32]
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 3))
		problems = append(problems, newGraphProblem[float32](t, random, smallGraph(random), 1500, 0))
	}
	digestOn := func(path kernel.Path, workers int) string {
		digest := sha256.New()
		for _, p := range problems {
			p.config.Kernel, p.config.Workers = path, workers
			loss, gradient := gradientOf(t, p.net, p.data, p.config)
			fmt.Fprint(digest, loss, gradient)
		}
		return fmt.Sprintf("%x", digest.Sum(nil)[:12])
	}
	for _, path := range kernel.Paths() {
		want := graphDigest
		if path == kernel.Generic {
			want = digestOn(path, 1)
		}
		for _, workers := range []int{1, 2, 5} {
			assert.Equal(t, want, digestOn(path, workers), "%v with %d workers", path, workers)
		}
	}
}

func TestLabelsGiveTheBitsOfOneHotRows(t *testing.T) {
	const rows, classes = 300, 7
	labels, dense := make([]int, rows), network.NewRows[float32](rows, classes)
	for r := range labels {
		labels[r] = r * r % classes
		dense[r][labels[r]] = 1
	}
	net, err := network.New[float32](topology(network.Tanh, network.Softmax, 3, 5, classes))
	require.NoError(t, err)
	var gradients [][]float64
	for _, y := range []network.Matrix[float32]{network.Rows(dense), network.OneHot[float32](labels, classes)} {
		data, err := network.Pack[float32](network.Rows(uniformRows[float32](1, rows, 3, -1, 1)), y, network.PackOptions{})
		require.NoError(t, err)
		loss, gradient := gradientOf(t, net, data, Config{})
		gradients = append(gradients, append(gradient, loss))
	}
	assert.Equal(t, gradients[0], gradients[1])
}

func TestSumsFollowTinyAndHugeRowWeights(t *testing.T) {
	net, data := randomProblem[float32](t, topology(network.Tanh, network.Linear, 3, 20, 1), 100)
	wantLoss, want := gradientOf(t, net, data, Config{})
	for _, weight := range []float64{1e-25, 1e30} {
		weighted, err := data.WithWeights(slices.Repeat([]float64{weight}, 100))
		require.NoError(t, err)
		assert.InEpsilon(t, 40*weight, weighted.Weight(10, 50), 1e-15)
		loss, got := gradientOf(t, net, weighted, Config{})
		assert.InEpsilon(t, wantLoss*weight, loss, 1e-15)
		for i := range got {
			assert.InEpsilon(t, want[i]*weight, got[i], 0x1p-23)
		}
	}
}

func TestLossesThatDoNotSuitAreRefused(t *testing.T) {
	data, err := NewData([][]float32{{0}, {1}}, [][]float32{{2}, {-3}})
	require.NoError(t, err)
	for want, c := range map[string]struct {
		last    network.Activation
		outputs int
		config  Config
	}{
		"not negative, but column 0 has -3": {network.Exp, 1, Config{}},
		"from 0 to 1, but column 0 has -3":  {network.Sigmoid, 1, Config{}},
		"needs an exp output":               {network.Linear, 1, Config{Loss: network.Poisson}},
		"1 outputs and 0 quantiles":         {network.Linear, 1, Config{Loss: network.Quantile}},
		"2 outputs and 1 quantiles":         {network.Linear, 2, Config{Quantiles: []float64{0.5}}},
		"quantile 1 is not between":         {network.Linear, 2, Config{Quantiles: []float64{0.5, 1}}},
		"but the loss is huber":             {network.Linear, 1, Config{Loss: network.Huber, Quantiles: []float64{0.5}}},
		"a custom loss is set, and also":    {network.Linear, 1, Config{Loss: network.Huber, CustomLoss: quarticLoss}},
		"2 outputs, but the data has":       {network.Linear, 2, Config{}},
	} {
		net, err := network.New[float32](topology(network.Linear, c.last, 1, c.outputs))
		require.NoError(t, err)
		_, err = NewObjective(net, data, c.config)
		assert.ErrorContains(t, err, want)
	}
}

func TestACustomLossSeesOnlyTheRowsThatCount(t *testing.T) {
	x := uniformRows[float64](1, 100, 1, 1, 2)
	data, err := network.Pack[float64](network.Rows(x), network.Rows(x), network.PackOptions{InOrder: true})
	require.NoError(t, err)
	net, err := network.New[float64](topology(network.Linear, network.Linear, 1, 2))
	require.NoError(t, err)
	var seen []float64
	slope := 1.0
	objective, err := NewObjective(net, data, Config{Workers: 1, CustomLoss: func(_, targets, _, slopes []float64) {
		seen, slopes[0] = append(seen, targets...), slope
	}})
	require.NoError(t, err)
	_, _, err = objective.Gradient(t.Context(), 13, 77)
	require.NoError(t, err)
	assert.Equal(t, slices.Concat(x[13:77]...), seen)

	slope = math.Inf(1)
	loss, _, err := objective.Gradient(t.Context(), 13, 77)
	require.NoError(t, err)
	assert.True(t, math.IsNaN(loss), "a slope that is not finite is divergence")
}
