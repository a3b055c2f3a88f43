package rprop

import (
	"bytes"
	"context"
	"errors"
	"math"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rprop/rprop/internal/memory"
	"github.com/rprop/rprop/internal/prepare"
	"github.com/rprop/rprop/kernel"
	"github.com/rprop/rprop/network"
)

// saddle returns rows whose target is the product of the first two of three inputs, plus noise.
func saddle(seed uint64, rows int, noise float64) (x, y [][]float64) {
	x, y = uniformRows[float64](seed, rows, 3, -1, 1), uniformRows[float64](seed+100, rows, 1, -noise, noise)
	for r, row := range x {
		y[r][0] += float64(row[0] * row[1])
	}
	return x, y
}

// bands returns rows whose first input gives the label: −5, 7 or 100.
func bands(seed uint64, rows int) (x [][]float64, labels []int) {
	x = uniformRows[float64](seed, rows, 2, 0, 3)
	for _, row := range x {
		labels = append(labels, []int{-5, 7, 100}[int(row[0])])
	}
	return x, labels
}

func mustFit[T Float](t testing.TB, x, y [][]T, opts Options) (*Model[T], Report) {
	t.Helper()
	model, report, err := Fit(t.Context(), x, y, opts)
	require.NoError(t, err)
	return model, report
}

func mustFitClasses(t testing.TB, x [][]float64, labels []int, opts Options) (*Model[float64], Report) {
	t.Helper()
	model, report, err := FitClasses(t.Context(), x, labels, opts)
	require.NoError(t, err)
	return model, report
}

func savedBytes(t testing.TB, model *Model[float64]) []byte {
	var file bytes.Buffer
	_, err := model.WriteTo(&file)
	require.NoError(t, err)
	return file.Bytes()
}

func rmseOn[T Float](t testing.TB, model *Model[T], x, y [][]T) float64 {
	metrics, err := model.Evaluate(x, y)
	require.NoError(t, err)
	return metrics.RMSE
}

// skipOnGeneric spares the slowest path the fits that only test a recipe.
func skipOnGeneric(t *testing.T) {
	if kernel.Paths()[0] == kernel.Generic {
		t.Skip("too slow without assembly")
	}
}

func TestFitClassesKeepsLabelsAndStratifies(t *testing.T) {
	x, labels := bands(1, 300)
	x, labels = append(x, []float64{9, 9}), append(labels, 8)
	model, report := mustFitClasses(t, x, labels, Options{Hidden: []int{6}, Epochs: 60, Validation: HoldOut(0.5)})
	assert.Equal(t, []int{-5, 7, 8, 100}, model.Classes())
	assert.Len(t, model.Spec().Networks, 1)
	assert.Greater(t, report.Validation.Accuracy, 0.9)
	total := func(counts []int) int { return counts[0] + counts[1] + counts[2] + counts[3] }
	for class := range 4 {
		assert.InDelta(t, total(report.Training.Confusion[class]), total(report.Validation.Confusion[class]), 2)
	}
	assert.Equal(t, 1, total(report.Training.Confusion[2]), "a class's only row is learnt from")
}

func TestFitMultiLabel(t *testing.T) {
	x, y := uniformRows[float32](1, 200, 2, 0, 1), [][]float32{}
	for _, row := range x {
		y = append(y, []float32{float32(int(2 * row[0])), float32(int(2 * row[1]))})
	}
	model, report := mustFit(t, x, y, Options{Task: MultiLabel, Hidden: []int{}, Epochs: 80})
	assert.Len(t, model.Spec().Networks[0].Layers(), 1)
	assert.Greater(t, report.Validation.ExactMatch, 0.9)
}

func TestScalingSurvivesAwkwardColumns(t *testing.T) {
	x, y := saddle(1, 90, 0)
	opts := Options{Hidden: []int{8}, Epochs: 150}
	for _, c := range []struct{ offset, scale float64 }{{0, 1}, {1e9, 1}, {0, 1e-200}, {0, 1e200}} {
		movedX, movedY := convertedRows[float64](x), convertedRows[float64](y)
		for r, row := range movedX {
			row[0], row[2], movedY[r][0] = c.offset+row[0]*c.scale, 42, c.offset+y[r][0]*c.scale
		}
		_, report := mustFit(t, movedX, movedY, opts)
		assert.Greater(t, report.Training.R2, 0.98, "%+v", c)
	}
	model, _ := mustFit(t, x[:1], y[:1], opts)
	assert.InDelta(t, 0, rmseOn(t, model, x[:1], y[:1]), 0.01)
}

func TestReportDescribesTheBestWeights(t *testing.T) {
	x, y := saddle(1, 60, 0.5)
	validX, validY := saddle(2, 50, 0.5)
	for _, batch := range []int{WholeSet, 16} {
		model, report := mustFit(t, x, y, Options{Hidden: []int{16}, Batch: batch, Patience: 15, Validation: ValidateOn(validX, validY)})
		require.Equal(t, StopValidation, report.Stop)
		require.Len(t, report.History, report.Epochs)
		assert.LessOrEqual(t, report.Epochs, report.BestEpoch+15)
		assert.Equal(t, rmseOn(t, model, validX, validY), report.Validation.RMSE)
		assert.Equal(t, rmseOn(t, model, x, y), report.Training.RMSE)
		scaled := report.Validation.RMSE / model.Spec().Output.Scale[0]
		for _, e := range report.History {
			assert.GreaterOrEqual(t, e.ValidationLoss, report.History[report.BestEpoch-1].ValidationLoss)
		}
		assert.InEpsilon(t, scaled*scaled/2, report.History[report.BestEpoch-1].ValidationLoss, 1e-4)
	}
}

func TestCallbackSeesEachEpochAndMayPanic(t *testing.T) {
	x, y := saddle(1, 100, 0.1)
	var seen []Progress
	_, report := mustFit(t, x, y, Options{Hidden: []int{4}, Epochs: 20, OnEpoch: func(p Progress) bool {
		seen = append(seen, p)
		return false
	}})
	require.Len(t, seen, 20)
	for i, p := range seen {
		assert.Equal(t, report.History[i], p.Epoch)
		assert.GreaterOrEqual(t, p.Done, seen[max(i-1, 0)].Done)
	}
	assert.Equal(t, 1.0, seen[19].Done)

	assert.PanicsWithValue(t, "mine", func() {
		mustFit(t, x, y, Options{Workers: 2, OnEpoch: func(Progress) bool { panic("mine") }})
	})
}

func TestFitIsTheSameOnAnyWorkersAndPath(t *testing.T) {
	allowWorkers(t, 5)
	for _, c := range []struct {
		rows int
		opts Options
	}{
		{120, Options{Epochs: 12}},
		{200, Options{Hidden: []int{5}, Epochs: 8, Restarts: 2, Validation: Folds(3)}},
		{20000, Options{Hidden: []int{8}, Epochs: 2}},
	} {
		x, y := saddle(1, c.rows, 0.1)
		c.opts.Workers = 1
		want, _ := mustFit(t, x, y, c.opts)
		paths := kernel.Paths()
		for i, workers := range []int{2, 5} {
			c.opts.Workers, c.opts.Kernel = workers, paths[min(i, max(len(paths)-2, 0))] // generic is last, and differs
			got, _ := mustFit(t, x, y, c.opts)
			assert.Equal(t, savedBytes(t, want), savedBytes(t, got), "%+v", c)
		}
	}
}

func TestWarmStart(t *testing.T) {
	x, y := saddle(1, 90, 0)
	imported, err := network.New[float64](topology(network.Sigmoid, network.Tanh, 3, 8, 1))
	require.NoError(t, err)
	before := slices.Clone(imported.Params())
	start := ModelSpec{Networks: []*network.Network[float64]{imported, imported}, Metadata: map[string]string{"from": "elsewhere"}}
	model, report := mustFit(t, x, y, Options{Start: &start})
	assert.Greater(t, report.Training.R2, 0.9)
	assert.Equal(t, before, imported.Params())
	trained := model.Spec()
	assert.Len(t, trained.Networks, 2)
	assert.Equal(t, start.Metadata, trained.Metadata)
	assert.Equal(t, [2]Scaling{}, [2]Scaling{trained.Input, trained.Output})

	again, report := mustFit(t, x, y, Options{Start: &trained, Epochs: 1, Rule: Rule{InitialStep: 5}})
	assert.Zero(t, report.BestEpoch)
	assert.Equal(t, savedBytes(t, model), savedBytes(t, again), "a harmful epoch is not kept")
}

func TestFitNamesBadInput(t *testing.T) {
	x, y := saddle(1, 5, 0)
	labels := []int{0, 1, 0, 1, 0}
	with := func(rows [][]float64, row ...float64) [][]float64 { return append(slices.Clone(rows[:4]), row) }
	values := func(x, y [][]float64, opts Options) error {
		_, _, err := Fit(t.Context(), x, y, opts)
		return err
	}
	classes := func(labels []int, opts Options) error {
		_, _, err := FitClasses(t.Context(), x, labels, opts)
		return err
	}
	model, _ := mustFitClasses(t, x, labels, Options{Epochs: 1})
	start := model.Spec()
	for message, err := range map[string]error{
		"no rows":                           values(nil, nil, Options{}),
		"5 rows of inputs, but 4":           values(x, y[:4], Options{}),
		"input row 4 has 1 columns":         values(with(x, 1), y, Options{}),
		"input row 4, column 1 is NaN":      values(with(x, 0, math.NaN(), 0), y, Options{}),
		"target row 4, column 0 is +Inf":    values(x, with(y, math.Inf(1)), Options{}),
		"not a probability":                 values(x, y, Options{Task: MultiLabel}),
		"FitClasses takes labels":           values(x, y, Options{Task: Classification}),
		"layer 0 has 0 units":               values(x, y, Options{Hidden: []int{0}}),
		"Epochs is -1":                      values(x, y, Options{Epochs: -1}),
		"LossGoal is NaN":                   values(x, y, Options{LossGoal: math.NaN()}),
		"Increase is 0.5":                   values(x, y, Options{Rule: Rule{Increase: 0.5}}),
		"over 4096 networks":                values(x, y, Options{Restarts: math.MaxInt}),
		"too few for 6 folds":               values(x, y, Options{Validation: Folds(6)}),
		"too few to hold out":               values(x, y, Options{Validation: HoldOut(0.01)}),
		"validation set: not a finite":      values(x, y, Options{Validation: ValidateOn(with(x, 0, 0, math.NaN()), y)}),
		"validation set: wrong shape":       values(x, y, Options{Validation: ValidateOn(y, y)}),
		"not of float64":                    values(x, y, Options{Validation: ValidateOn([][]float32{{1}}, nil)}),
		"row 2 has weight -1":               values(x, y, Options{RowWeights: []float64{1, 1, -1, 1, 1}}),
		"every row has weight zero":         values(x, y, Options{RowWeights: make([]float64, 5)}),
		"class weights are for FitClasses":  values(x, y, Options{ClassWeights: map[int]float64{}}),
		"5 rows of inputs, but 0":           classes(nil, Options{Classes: []int{3}}),
		"needs two classes":                 classes(make([]int, 5), Options{}),
		"weight for class 3":                classes(labels, Options{ClassWeights: map[int]float64{3: 1}}),
		"ValidateOnClasses with FitClasses": classes(labels, Options{Validation: ValidateOn(x, y)}),
		"row 4 has the label 2":             classes([]int{0, 1, 0, 1, 2}, Options{Start: &start}),
		"5 rows, but 2 groups":              values(x, y, Options{Groups: []int{1, 2}}),
		"too few groups":                    values(x, y, Options{Groups: make([]int, 5)}),
		"column 3 is listed twice as a category or a time, or is not among": values(x, y, Options{Times: []int{3}}),
		"not a category's code":   values(x, y, Options{Categorical: []int{0}}),
		"the quantiles must rise": values(x, y, Options{Quantiles: []float64{0.9, 0.1}}),
		"has layers to freeze":    values(x, y, Options{Freeze: 1}),
		"leaves none to train":    classes(labels, Options{Start: &start, Freeze: 9}),
		"NoPenalty is set":        values(x, y, Options{NoPenalty: true, Rule: Rule{L2: 1}}),
		"are for regression":      classes(labels, Options{Loss: network.Poisson}),
		"takes no hidden layers":  classes(labels, Options{Start: &start, Hidden: []int{2}}),
	} {
		assert.ErrorContains(t, err, message)
	}
}

func TestWeightsRepeatAndRemoveRows(t *testing.T) {
	x, y := saddle(1, 30, 0.5)
	opts := Options{Hidden: []int{}, Validation: NoValidation(), Precision: Float64}
	weighted := opts
	weighted.RowWeights = slices.Repeat([]float64{1, 3, 0}, 10)
	var rows []int
	for r, w := range weighted.RowWeights {
		rows = append(rows, slices.Repeat([]int{r}, int(w))...)
	}
	repeated, _ := mustFit(t, prepare.Pick(x, rows), prepare.Pick(y, rows), opts)
	model, _ := mustFit(t, x, y, weighted)
	assert.InDeltaSlice(t, flatPredictions(t, repeated, x), flatPredictions(t, model, x), 1e-6)
}

func flatPredictions(t testing.TB, model *Model[float64], x [][]float64) []float64 {
	t.Helper()
	predictions, err := model.Predict(x)
	require.NoError(t, err)
	return slices.Concat(predictions...)
}

func TestOnlyTheRatiosOfRowWeightsMatter(t *testing.T) {
	x, y := saddle(1, 80, 0.1)
	opts := Options{Hidden: []int{8}, Epochs: 40, RowWeights: slices.Repeat([]float64{1, 3}, 40)}
	want, _ := mustFit(t, x, y, opts)
	for _, unit := range []float64{0x1p-90, 0x1p90} {
		opts.RowWeights = slices.Repeat([]float64{unit, 3 * unit}, 40)
		got, _ := mustFit(t, x, y, opts)
		assert.Equal(t, savedBytes(t, want), savedBytes(t, got))
	}
}

func TestClassWeightsMoveTheProbabilities(t *testing.T) {
	x, labels := network.NewRows[float64](100, 1), slices.Repeat([]int{5, 5, 5, 9}, 25)
	for want, opts := range map[float64]Options{0.25: {}, 0.4: {ClassWeights: map[int]float64{9: 2}}, 0.5: {BalanceClasses: true}} {
		opts.Epochs = 5
		model, _ := mustFitClasses(t, x, labels, opts)
		assert.InDelta(t, want, flatPredictions(t, model, x)[1], 0.01)
	}
}

func TestEveryStopHasItsReasonAndAModel(t *testing.T) {
	x, y := saddle(1, 50, 0.1)
	for r := range y {
		y[r][0] += 2 * x[r][2]
	}
	const deviation = 1.2 // of the targets
	for reason, opts := range map[StopReason]Options{
		StopEpochs:     {Epochs: 40},
		StopValidation: {Validation: HoldOut(0.3), Patience: 20},
		StopStalled:    {Hidden: []int{}, Validation: NoValidation()},
		StopLossGoal:   {LossGoal: 0.04},
		StopGradient:   {GradientThreshold: 0.5, Batch: WholeSet},
		StopCallback:   {OnEpoch: func(p Progress) bool { return p.Number == 40 }},
	} {
		if opts.Hidden == nil {
			opts.Hidden = []int{8}
		}
		model, report := mustFit(t, x, y, opts)
		assert.Equal(t, reason.String(), report.Stop.String())
		assert.Less(t, rmseOn(t, model, x, y), deviation/3, reason)
	}
	_, report := mustFit(t, x, x, Options{Hidden: []int{}})
	assert.Equal(t, StopConverged, report.Stop)
	_, report = mustFit(t, x, y, Options{Hidden: []int{8}, Activation: network.ReLU, Rule: Rule{InitialStep: 1e30}})
	assert.Equal(t, StopDiverged, report.Stop)
	assert.Contains(t, report.Description, "blow-ups")
}

func TestInterruptionGivesATrainedModelOrAnError(t *testing.T) {
	x, y := saddle(1, 100, 0.1)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	opts := Options{OnEpoch: func(p Progress) bool {
		if p.Number == 50 {
			cancel()
		}
		return false
	}}
	model, report, err := Fit(ctx, x, y, opts)
	require.NoError(t, err)
	assert.Equal(t, StopCancelled, report.Stop)
	assert.Equal(t, 50, report.Epochs)
	assert.Less(t, rmseOn(t, model, x, y), 0.2, "the targets deviate by 0.34")

	model, _, err = Fit(ctx, x, y, opts)
	assert.Nil(t, model)
	assert.ErrorIs(t, err, ErrNotTrained)
	assert.ErrorIs(t, err, context.Canceled)

	model, _, err = Fit(t.Context(), x, y, Options{TimeLimit: time.Nanosecond})
	if !errors.Is(err, ErrNotTrained) { // a coarse clock may not tick until some epochs are done
		require.NoError(t, err)
		require.Contains(t, []string{"windows", "js"}, runtime.GOOS)
		require.NotNil(t, model)
	}
}

func TestRestartsKeepTheBest(t *testing.T) {
	x, y := saddle(1, 200, 0.1)
	opts := Options{Hidden: []int{3}, Epochs: 15, Validation: HoldOut(0.3)}
	_, one := mustFit(t, x, y, opts)
	opts.Restarts = 15
	model, several := mustFit(t, x, y, opts)
	assert.Len(t, model.Spec().Networks, 1)
	assert.Less(t, several.Validation.RMSE, one.Validation.RMSE)
}

func TestHiddenTrainsOnePlainNetwork(t *testing.T) {
	for _, rows := range []int{12, 300, 3000} {
		x, y := saddle(1, rows, 0.1)
		model, report := mustFit(t, x, y, Options{Hidden: []int{5}, Epochs: 3})
		spec := model.Spec()
		require.Len(t, spec.Networks, 1)
		assert.Equal(t, []network.Layer{{Units: 5, Activation: network.Tanh}, {Units: 1}}, spec.Networks[0].Layers())
		assert.Nil(t, spec.Features)
		assert.NotNil(t, report.Validation)
	}
}

func TestZeroValuesCanBeAskedFor(t *testing.T) {
	x, y := saddle(1, 100, 0.1)
	model, _ := mustFit(t, x, y, Options{Hidden: []int{5}, Epochs: 3, LinearHidden: true})
	assert.Equal(t, network.Linear, model.Spec().Networks[0].Layers()[0].Activation)

	squares := func(opts Options) (sum float64) {
		opts.Hidden, opts.Epochs, opts.Patience, opts.Validation = []int{16}, 100, -1, ValidateOn(x, y)
		model, _ := mustFit(t, x, y, opts)
		for _, w := range model.Spec().Networks[0].Params() {
			sum += w * w
		}
		return sum
	}
	assert.Greater(t, squares(Options{NoPenalty: true}), squares(Options{}))
	assert.Greater(t, squares(Options{}), 10*squares(Options{Rule: Rule{L2: 100}}))
}

func TestFitObeysKernelAndPrecision(t *testing.T) {
	x, y := uniformRows[float64](1, 128, 130, -1, 1), uniformRows[float64](2, 128, 1, -1, 1)
	opts := Options{Hidden: []int{64}, Epochs: 3}
	for _, opts.Kernel = range kernel.Paths() {
		_, report := mustFit(t, x, y, opts)
		assert.Equal(t, opts.Kernel, report.Kernel)
	}
	opts.Kernel = kernel.Auto
	_, single := mustFit(t, x, y, opts)
	opts.Precision = BFloat16
	_, half, err := Fit(t.Context(), x, y, opts)
	if kernel.Auto.CheckBFloat16() != nil {
		require.ErrorIs(t, err, kernel.ErrUnsupported)
		return
	}
	require.NoError(t, err)
	assert.NotEqual(t, single.History[0], half.History[0])
	assert.InEpsilon(t, single.History[0].ValidationLoss, half.History[0].ValidationLoss, 0.02)
}

func TestWholeSetIsThePublishedRule(t *testing.T) {
	x, y := saddle(1, 50, 0)
	net, err := network.New[float64](topology(network.Tanh, network.Linear, 3, 6, 1))
	require.NoError(t, err)
	rule := Rule{Variant: RpropPlus}
	_, report := mustFit(t, x, y, Options{
		Start: &ModelSpec{Networks: []*network.Network[float64]{net}}, Rule: rule, Precision: Float64, Epochs: 20, Validation: NoValidation(),
	})
	data, err := NewData(x, y)
	require.NoError(t, err)
	trainer := mustTrainer(t, net, data, Config{Rule: rule})
	require.Len(t, report.History, 20)
	for _, e := range report.History {
		assert.InEpsilon(t, trainer.Step(), e.TrainingLoss, 1e-9)
	}
}

func TestOwnValidationRowsAreTheOnesMeasured(t *testing.T) {
	x, labels := bands(1, 200)
	validX, validLabels := bands(2, 70)
	model, report := mustFitClasses(t, x, labels, Options{Hidden: []int{6}, Epochs: 80, Validation: ValidateOnClasses(validX, validLabels)})
	want, err := model.EvaluateClasses(validX, validLabels)
	require.NoError(t, err)
	assert.Equal(t, want, *report.Validation)
	assert.Greater(t, want.Accuracy, 0.9)
	assert.Equal(t, 200, report.Training.Rows)
	assert.Nil(t, report.CrossValidation)

	model, report = mustFitClasses(t, x, labels, Options{Hidden: []int{6}, Epochs: 5, Validation: LastRows(0.25)})
	want, err = model.EvaluateClasses(x[150:], labels[150:])
	require.NoError(t, err)
	assert.Equal(t, want, *report.Validation)
}

func TestFreezeKeepsTheFirstLayers(t *testing.T) {
	x, y := saddle(1, 200, 0)
	net, err := network.New[float64](topology(network.Tanh, network.Linear, 3, 12, 12, 1))
	require.NoError(t, err)
	require.NoError(t, net.Freeze(1, 2, 3))
	start := ModelSpec{Precision: Float64, Networks: []*network.Network[float64]{net}}
	model, report := mustFit(t, x, y, Options{Start: &start, Freeze: 1, Precision: Float64, Epochs: 300})
	assert.Greater(t, report.Training.R2, 0.5)
	trained := model.Spec().Networks[0]
	weights := func(n *network.Network[float64], layer int) [][]float64 { w, _ := n.Weights(layer); return w }
	assert.Equal(t, weights(net, 0), weights(trained, 0))
	assert.Equal(t, weights(net, 1)[2][3], weights(trained, 1)[2][3])
	assert.NotEqual(t, weights(net, 1)[2][2], weights(trained, 1)[2][2])
	assert.False(t, trained.Layers()[0].Frozen, "a later run may train it")
}

func TestShortcutsReadEveryEarlierLayer(t *testing.T) {
	x, y := saddle(1, 50, 0)
	model, _ := mustFit(t, x, y, Options{Hidden: []int{4, 3}, Shortcuts: true, Epochs: 2})
	assert.Equal(t, []int{network.Numbers, 0, 1}, model.Spec().Networks[0].Layers()[2].From)
}

func TestTrainingLossIsThatOfTheJudgedWeights(t *testing.T) {
	x, y := saddle(1, 4000, 0.02)
	_, report := mustFit(t, x, y, Options{Hidden: []int{16}, Epochs: 30, Batch: 32})
	for _, e := range report.History {
		assert.InEpsilon(t, e.ValidationLoss, e.TrainingLoss, 0.5, "epoch %d", e.Number)
	}
}

func TestAJobTooLargeForMemoryIsRefused(t *testing.T) {
	if memory.Available() > 1<<38 {
		t.Skip("it might fit")
	}
	x, y := saddle(1, 20, 0)
	_, _, err := Fit(t.Context(), x, y, Options{Hidden: []int{3000, 3000}, Restarts: 199})
	assert.ErrorIs(t, err, memory.ErrShort)
	assert.ErrorContains(t, err, "training 1200 networks on 20 rows of 3 inputs needs")
}

func TestFitDataIsFitMatrixOnTheRowsAsPacked(t *testing.T) {
	const rows = 150
	dense, values := saddle(1, rows, 0.1)
	labels, weights, starts := make([]int, rows), make([]float64, rows), upTo(rows+1)
	indexes, entries := make([]int32, rows), make([]float64, rows)
	for r := range rows {
		labels[r], weights[r], indexes[r], entries[r] = r%3, float64(1+r%4), int32(r%5), float64(r)
	}
	x := network.Sparse(network.Rows(dense), starts, indexes, entries, 5)
	for _, y := range []network.Matrix[float64]{network.Rows(values), network.OneHot[float64](labels, 3)} {
		data, err := network.Pack[float64](x, y, network.PackOptions{Weights: weights, InOrder: true})
		require.NoError(t, err)
		data, err = data.Slice(network.Span{First: 7, End: rows})
		require.NoError(t, err)
		opts := Options{Hidden: []int{4}, Epochs: 3}
		got, _, err := FitData(t.Context(), data, opts)
		require.NoError(t, err)
		opts.RowWeights = weights[7:]
		want, _, err := FitMatrix(t.Context(), x.Slice(7, rows), y.Slice(7, rows), opts)
		require.NoError(t, err)
		assert.Equal(t, savedBytes(t, want), savedBytes(t, got))
		_, _, err = FitData(t.Context(), data, opts)
		require.ErrorIs(t, err, ErrSetting)
	}
	_, _, err := FitData[float32](t.Context(), nil, Options{})
	assert.ErrorIs(t, err, ErrShape)
}
