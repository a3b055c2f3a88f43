package rprop

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rprop/rprop/internal/feature"
	"github.com/rprop/rprop/internal/shuffle"
	"github.com/rprop/rprop/internal/task"
	"github.com/rprop/rprop/network"
)

// echoModel returns a model that only applies its task's activation to a row.
func echoModel(t testing.TB, kind Task, width int, classes []int) *Model[float64] {
	net, err := network.New[float64](network.Spec{Inputs: width, Layers: []network.Layer{{Units: width, Activation: task.Activation(kind)}}})
	require.NoError(t, err)
	identity := network.NewRows[float64](width, width)
	for i := range identity {
		identity[i][i] = 1
	}
	require.NoError(t, net.SetWeights(0, identity, make([]float64, width)))
	model, err := NewModel[float64](ModelSpec{Task: kind, Precision: Float64, Networks: []*network.Network[float64]{net}, Classes: classes})
	require.NoError(t, err)
	return model
}

func TestRegressionMetrics(t *testing.T) {
	// The residuals are 1, −2, 0, 0 and the targets' squares about their mean sum to 20.
	// The second output is exact and constant.
	for _, c := range []struct{ offset, scale float64 }{{0, 1}, {1e9, 1}, {1e15, 1}, {0, 0x1p600}, {0, 0x1p-600}} {
		rows := func(values ...float64) (rows [][]float64) {
			for _, v := range values {
				rows = append(rows, []float64{c.offset + c.scale*v, 7})
			}
			return rows
		}
		m, err := echoModel(t, Regression, 2, nil).Evaluate(rows(2, 1, 5, 7), rows(1, 3, 5, 7))
		require.NoError(t, err)
		require.Equal(t, 4, m.Rows)
		require.Equal(t, Residuals{R2: 1}, m.PerOutput[1])
		unscaled := func(r Residuals) []float64 {
			return []float64{r.RMSE / c.scale, r.MAE / c.scale, r.MeanError / c.scale, r.MaxError / c.scale, r.R2}
		}
		require.InDeltaSlice(t, []float64{math.Sqrt(5.0 / 4), 0.75, -0.25, 2, 0.75}, unscaled(m.PerOutput[0]), 1e-14)
		require.InDeltaSlice(t, []float64{math.Sqrt(5.0 / 8), 0.375, -0.125, 2, 0.875}, unscaled(m.Residuals), 1e-14)
	}

	m, err := echoModel(t, Regression, 1, nil).Evaluate([][]float64{{1}, {2}, {3}}, [][]float64{{0.1}, {0.1}, {0.1}})
	require.NoError(t, err)
	require.Zero(t, m.R2, "a constant target that is missed")
}

func TestClassificationMetrics(t *testing.T) {
	model := echoModel(t, Classification, 3, []int{-1, 4, 9})
	ln2 := math.Ln2 // gives the probabilities ½, ¼, ¼
	x := [][]float64{{ln2, 0, 0}, {0, ln2, 0}, {0, ln2, 0}, {1000, 0, 0}}
	m, err := model.EvaluateClasses(x, []int{-1, 4, 9, 9})
	require.NoError(t, err)
	require.Equal(t, 0.5, m.Accuracy)
	require.Equal(t, 0.5, m.ExactMatch)
	require.Equal(t, [][]int{{1, 0, 0}, {0, 1, 0}, {1, 1, 0}}, m.Confusion)
	require.InDelta(t, (4*ln2+15*math.Ln10)/4, m.LogLoss, 1e-14)

	oneHot, err := model.Evaluate(x, [][]float64{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}, {0, 0, 1}})
	require.NoError(t, err)
	require.Equal(t, m, oneHot)
}

func TestMultiLabelMetrics(t *testing.T) {
	ln3 := math.Log(3) // gives the probability ¾
	m, err := echoModel(t, MultiLabel, 2, nil).Evaluate([][]float64{{ln3, -ln3}, {ln3, ln3}}, [][]float64{{1, 0}, {0, 1}})
	require.NoError(t, err)
	require.Equal(t, 0.75, m.Accuracy)
	require.Equal(t, 0.5, m.ExactMatch)
	require.Equal(t, [][]int{{1, 1}, {0, 2}}, m.Confusion)
	require.InDelta(t, -(3*math.Log(0.75)+math.Log(0.25))/4, m.LogLoss, 1e-14)
}

func TestEvaluatorIgnoresBatchingAndBadBatches(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	x, y := network.NewRows[float64](100, 2), network.NewRows[float64](100, 2)
	for row := range x {
		x[row][0], x[row][1], y[row][random.IntN(2)] = random.NormFloat64(), random.NormFloat64(), 1
	}
	for _, kind := range []Task{Regression, Classification, MultiLabel} {
		model := echoModel(t, kind, 2, nil)
		want, err := model.Evaluate(x, y)
		require.NoError(t, err)

		e := model.NewEvaluator()
		require.NoError(t, e.Add(nil, nil))
		_, err = e.Metrics()
		require.ErrorIs(t, err, ErrShape)
		require.NoError(t, e.Add(x[:33], y[:33]))
		require.ErrorIs(t, e.Add(x[:2], y[:1]), ErrShape)
		require.ErrorIs(t, e.Add(x[:2], [][]float64{{1, 0}, {1}}), ErrShape)
		require.ErrorIs(t, e.Add([][]float64{{1, 0}, {1}}, y[:2]), ErrShape)
		require.ErrorIs(t, e.Add(x[:2], [][]float64{{1, 0}, {1, math.NaN()}}), ErrNotFinite)
		require.ErrorIs(t, e.AddClasses(x[:2], []int{0, 2}), ErrSetting)
		if kind != Regression {
			require.ErrorContains(t, e.Add(x[:2], [][]float64{{1, 0}, {1, -1}}), "row 1, column 1")
		}
		require.NoError(t, e.Add(x[33:], y[33:]))
		got, err := e.Metrics()
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
}

// requireClose compares two values field by field.
func requireClose(t *testing.T, want, got any) {
	var trees [2]any
	for i, v := range []any{want, got} {
		text, err := json.Marshal(v)
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(text, &trees[i]))
	}
	var compare func(path string, want, got any)
	compare = func(path string, want, got any) {
		switch want := want.(type) {
		case map[string]any:
			for key := range want {
				compare(path+"."+key, want[key], got.(map[string]any)[key])
			}
		case []any:
			require.Len(t, got, len(want), path)
			for i := range want {
				compare(fmt.Sprint(path, ".", i), want[i], got.([]any)[i])
			}
		case float64:
			require.InDelta(t, want, got, 1e-12, path)
		default:
			require.Equal(t, want, got, path)
		}
	}
	compare("", trees[0], trees[1])
}

func TestMeasuresAgreeWithScikitLearn(t *testing.T) {
	text, err := os.ReadFile("testdata/measures/cases.json")
	require.NoError(t, err)
	var cases map[string]struct {
		Task                 Task
		Threshold            *float64
		Poisson              bool
		Quantiles, Predicted []float64
		Targets              [][]float64
		Metrics, Baseline    Metrics
		Curves               *Curves
	}
	require.NoError(t, json.Unmarshal(text, &cases))
	require.Len(t, cases, 7)
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			spec := echoModel(t, c.Task, len(c.Predicted)/len(c.Targets), nil).Spec()
			if spec.Quantiles = c.Quantiles; c.Poisson {
				spec.Loss = network.Poisson
			}
			model, err := NewModel[float64](spec)
			require.NoError(t, err)
			e := model.NewEvaluator()
			if c.Threshold != nil {
				require.NoError(t, e.SetThreshold(*c.Threshold))
			}
			require.NoError(t, e.AddPredictions(c.Predicted, network.Rows(c.Targets)))
			metrics, err := e.Metrics()
			require.NoError(t, err)
			requireClose(t, c.Metrics, metrics)
			baseline, err := e.Baseline()
			require.NoError(t, err)
			requireClose(t, c.Baseline, baseline)
			if c.Curves != nil {
				curves, err := e.Curves(1)
				require.NoError(t, err)
				requireClose(t, c.Curves, curves)
			}
		})
	}
}

func TestEvaluatorRefusesNonsense(t *testing.T) {
	two, values := echoModel(t, Classification, 2, nil).NewEvaluator(), echoModel(t, Regression, 1, nil)
	require.ErrorIs(t, two.SetThreshold(math.NaN()), ErrSetting)
	require.ErrorIs(t, values.NewEvaluator().SetThreshold(0.5), ErrSetting)
	require.ErrorIs(t, echoModel(t, Classification, 3, nil).NewEvaluator().SetThreshold(0.5), ErrSetting)
	first := network.OneHot[float64]([]int{0}, 2)
	require.ErrorIs(t, two.AddPredictions([]float64{1}, first), ErrShape)
	require.ErrorContains(t, two.AddPredictions([]float64{2, -1}, first), "prediction row 0")
	require.NoError(t, two.AddPredictions([]float64{1, 0}, first))
	require.ErrorIs(t, two.SetThreshold(0.5), ErrSetting)
	m, err := two.Metrics()
	require.NoError(t, err)
	require.False(t, m.Ranked, "one class has no ranking")
	_, err = two.Curves(0)
	require.ErrorIs(t, err, ErrShape)
	_, err = two.Curves(2)
	require.ErrorIs(t, err, ErrSetting)

	spec := values.Spec()
	spec.Loss = network.Poisson
	counts, err := NewModel[float64](spec)
	require.NoError(t, err)
	_, err = counts.Evaluate([][]float64{{1}}, [][]float64{{-1}})
	require.ErrorContains(t, err, "not a count")
}

func TestManyClassesTakeLittleMemory(t *testing.T) {
	const classes, rows = 4000, 3000
	net, err := network.New[float64](network.Spec{Inputs: 1, Layers: []network.Layer{{Units: classes, Activation: network.Softmax}}, Init: network.Zeros})
	require.NoError(t, err)
	model, err := NewModel[float32](ModelSpec{Task: Classification, Networks: []*network.Network[float64]{net}})
	require.NoError(t, err)
	x, labels, e := network.NewRows[float32](rows, 1), make([]int, rows), model.NewEvaluator()

	x[rows-1][0] = float32(math.NaN())
	require.ErrorContains(t, e.AddClasses(x, labels), "row 2999")
	require.NoError(t, e.AddClasses(x[:1], labels[:1]))
	require.ErrorContains(t, e.AddClasses(x, labels), "row 2999")
	m, err := e.Metrics()
	require.NoError(t, err)
	require.Equal(t, 1, m.Rows, "no chunk of a bad batch counts")

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	m, err = model.EvaluateClasses(x[1:rows-1], labels[2:])
	runtime.ReadMemStats(&after)
	require.NoError(t, err)
	require.InDelta(t, math.Log(classes), m.LogLoss, 1e-5)
	require.Len(t, m.PerClass, classes)
	require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(4*rows*classes/2))
}

func TestImportance(t *testing.T) {
	// y = 3a + b + 2s, where s is a sparse input. Shuffling a term of variance v adds 2v to the squared error.
	net, err := network.New[float64](network.Spec{Inputs: 3, Sparse: 2, Layers: []network.Layer{{Units: 1}}})
	require.NoError(t, err)
	require.NoError(t, net.SetWeights(0, [][]float64{{3, 1, 0, 0, 2}}, []float64{0}))
	model, err := NewModel[float64](ModelSpec{Precision: Float64, Networks: []*network.Network[float64]{net}})
	require.NoError(t, err)
	const rows = 5000
	random, dense := rand.New(rand.NewPCG(4, 4)), make([]float64, 3*rows)
	starts, indexes := []int{0}, []int32{}
	for r := range rows {
		dense[3*r], dense[3*r+1], dense[3*r+2] = random.NormFloat64(), random.NormFloat64(), random.NormFloat64()
		indexes = append(indexes, int32(min(r%10, 1)))
		starts = append(starts, r+1)
	}
	x, y := network.Sparse(network.Flat(dense, 3), starts, indexes, slices.Repeat([]float64{1}, rows), 2), make([]float64, rows)
	require.NoError(t, model.PredictMatrix(y, x))
	importance := func(ctx context.Context, opts ImportanceOptions) ([]float64, error) {
		return model.Importance(ctx, x, network.Flat(y, 1), opts)
	}

	each, err := importance(t.Context(), ImportanceOptions{})
	require.NoError(t, err)
	require.InDeltaSlice(t, []float64{3 * math.Sqrt2, math.Sqrt2, 0, 0, 2 * math.Sqrt(2*0.09)}, each, 0.1)
	require.Equal(t, []float64{0, 0}, each[2:4])
	grouped, err := importance(t.Context(), ImportanceOptions{Groups: [][]int{{1, 0}, {4, 2}, {}}})
	require.NoError(t, err)
	require.InDelta(t, math.Sqrt(20), grouped[0], 0.1)
	require.InDeltaSlice(t, []float64{each[4], 0}, grouped[1:], 1e-12, "predicting only the changed rows loses nothing")

	_, err = importance(t.Context(), ImportanceOptions{Groups: [][]int{{5}}})
	require.ErrorIs(t, err, ErrShape)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = importance(ended, ImportanceOptions{})
	require.ErrorIs(t, err, context.Canceled)
}

// Shuffling every column is predicting other rows, whose measure Evaluate gives.
// A model of many columns is narrowed to a few at a time, and to a chunk of the rows.
func TestImportanceOfManyColumns(t *testing.T) {
	const rows, columns, seed = 300, 140, 3
	random := rand.New(rand.NewPCG(5, 5))
	x, y := network.NewRows[float64](rows, columns), network.NewRows[float64](rows, 1)
	for r, row := range x {
		for c := range row {
			row[c] = random.NormFloat64()
		}
		row[0], row[70], y[r][0] = float64(random.IntN(3)), float64(random.IntN(3)), random.NormFloat64()
	}
	featured := ModelSpec{
		Columns:  slices.Repeat([]Column{{Gaps: true}}, columns),
		Features: []Feature{{Column: 70, Kind: CodeFeature, Levels: []int{0, 1, 2}}, {Column: 5, Kind: GapFeature, Low: 0, High: 9}},
		Input:    Scaling{Offset: make([]float64, columns), Scale: slices.Repeat([]float64{1}, columns)},
	}
	for c := columns - 1; c > 1; c-- {
		featured.Features = append(featured.Features, feature.New(c, ValueFeature))
		featured.Input.Offset[c], featured.Input.Scale[c] = random.Float64(), 1+random.Float64()
	}
	for name, spec := range map[string]ModelSpec{"plain": {}, "features": featured} {
		knots := make([][]float64, columns-1)
		knots[3], knots[100] = []float64{-1, 0, 1}, []float64{0, 2}
		for _, layers := range [][]network.Layer{
			{{Units: 900, Activation: network.ReLU}, {Units: 1, From: []int{network.Numbers, 0}}},
			{{Units: 1, NoBias: true}},
		} {
			net, err := network.New[float64](network.Spec{Inputs: columns, Categories: []int{3}, Knots: knots, Layers: layers})
			require.NoError(t, err)
			for _, i := range net.Indexes() {
				net.Params()[i] = random.NormFloat64() / 10
			}
			spec.Precision, spec.Networks = Float64, append(spec.Networks, net)
		}
		model, err := NewModel[float64](spec)
		require.NoError(t, err)
		groups := [][]int{{0}, {1}, {}, {70, 5}, upTo(40), {4}, {39, 101}, {136}}
		rises, err := model.Importance(t.Context(), network.Rows(x), network.Rows(y), ImportanceOptions{Repeats: 1, Seed: seed, Groups: groups})
		require.NoError(t, err)

		before, err := model.Evaluate(x, y)
		require.NoError(t, err)
		donors := make([]int, rows)
		shuffle.Fill(donors, seed, 0)
		for g, group := range groups {
			shuffled := make([][]float64, rows)
			for r, donor := range donors {
				shuffled[r] = slices.Clone(x[r])
				for _, c := range group {
					shuffled[r][c] = x[donor][c]
				}
			}
			after, err := model.Evaluate(shuffled, y)
			require.NoError(t, err)
			require.InDelta(t, after.RMSE-before.RMSE, rises[g], 1e-12, "%s, group %d", name, g)
		}
	}
}

func TestImportanceIsTheRiseInTheModelsOwnMeasure(t *testing.T) {
	x, y := [][]float64{{1, 3}, {2, 0.5}}, [][]float64{{0, 1}, {1, 0}}
	for name, c := range map[string]struct {
		spec    ModelSpec
		measure func(Metrics) float64
	}{
		"classes":   {ModelSpec{Task: Classification}, func(m Metrics) float64 { return m.LogLoss }},
		"labels":    {ModelSpec{Task: MultiLabel}, func(m Metrics) float64 { return m.LogLoss }},
		"values":    {ModelSpec{}, func(m Metrics) float64 { return m.RMSE }},
		"counts":    {ModelSpec{Loss: network.Poisson}, func(m Metrics) float64 { return m.Deviance }},
		"quantiles": {ModelSpec{Quantiles: []float64{0.2, 0.7}}, func(m Metrics) float64 { return m.Pinball }},
	} {
		c.spec.Networks = echoModel(t, c.spec.Task, 2, nil).Spec().Networks
		model, err := NewModel[float64](c.spec)
		require.NoError(t, err)
		y := y
		if c.spec.Quantiles != nil {
			y = [][]float64{{3}, {0}}
		}
		straight, err := model.Evaluate(x, y)
		require.NoError(t, err)
		swapped, err := model.Evaluate([][]float64{x[1], x[0]}, y)
		require.NoError(t, err)
		var rises []float64 // a shuffle of two rows swaps them or does nothing
		for seed := range uint64(8) {
			rise, err := model.Importance(t.Context(), network.Rows(x), network.Rows(y), ImportanceOptions{Repeats: 1, Seed: seed, Groups: [][]int{{0, 1}}})
			require.NoError(t, err)
			rises = append(rises, rise...)
		}
		require.InDeltaSlice(t, []float64{0, c.measure(swapped) - c.measure(straight)}, []float64{slices.Min(rises), slices.Max(rises)}, 1e-12, name)
	}
}

func BenchmarkEvaluator(b *testing.B) {
	const rows = 100_000
	for _, c := range []struct {
		kind    Task
		outputs int
	}{{Regression, 1}, {Classification, 2}, {Classification, 10}} {
		b.Run(fmt.Sprint(c.kind, "-", c.outputs), func(b *testing.B) {
			random, predicted, labels := rand.New(rand.NewPCG(5, 5)), make([]float64, rows*c.outputs), make([]int, rows)
			for i := range predicted {
				predicted[i], labels[i/c.outputs] = random.Float64(), random.IntN(c.outputs)
			}
			model, y := echoModel(b, c.kind, c.outputs, nil), network.OneHot[float64](labels, c.outputs)
			for b.Loop() {
				e := model.NewEvaluator()
				require.NoError(b, e.AddPredictions(predicted, y))
				_, err := e.Metrics()
				require.NoError(b, err)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/rows, "ns/row")
		})
	}
}
