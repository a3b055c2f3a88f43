package rprop

import (
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rprop/rprop/internal/feature"
	"github.com/rprop/rprop/internal/race"
	"github.com/rprop/rprop/network"
)

// signModel says 7 for a positive input and −2 for a negative one.
func signModel(t *testing.T) *Model[float32] {
	net, err := network.New[float64](network.Spec{Inputs: 1, Layers: []network.Layer{{Units: 2, Activation: network.Softmax}}})
	require.NoError(t, err)
	require.NoError(t, net.SetWeights(0, [][]float64{{-1}, {1}}, []float64{0, 0}))
	model, err := NewModel[float32](ModelSpec{Task: Classification, Networks: []*network.Network[float64]{net}, Classes: []int{-2, 7}})
	require.NoError(t, err)
	return model
}

func TestModelPredictsInEveryForm(t *testing.T) {
	model, rows := signModel(t), [][]float32{{1}, {-1}, {2}, {-3}, {0.5}}
	labels, err := model.Classify(rows)
	require.NoError(t, err)
	assert.Equal(t, []int{7, -2, 7, -2, 7}, labels)
	probabilities, err := model.Predict(rows)
	require.NoError(t, err)
	assert.InDeltaSlice(t, []float32{0.11920292, 0.88079708}, probabilities[0], 1e-7)

	flat, one := make([]float32, 2*len(rows)), make([]float32, 2)
	require.NoError(t, model.PredictFlat(flat, slices.Concat(rows...)))
	assert.Equal(t, slices.Concat(probabilities...), flat)
	assert.ErrorIs(t, model.PredictFlat(flat[2:], slices.Concat(rows...)), ErrShape)

	var label int
	allocations := testing.AllocsPerRun(100, func() {
		if err = model.PredictRow(one, rows[1]); err == nil {
			label, err = model.ClassifyRow(rows[1])
		}
	})
	require.NoError(t, err)
	assert.Equal(t, probabilities[1], one)
	assert.Equal(t, -2, label)
	if !race.Enabled { // the detector makes sync.Pool drop things
		assert.Zero(t, allocations)
	}
}

func TestInconsistentModelsAreRefused(t *testing.T) {
	other, err := network.New[float64](topology(network.Linear, network.Softmax, 2, 2))
	require.NoError(t, err)
	for name, spoil := range map[string]func(s *ModelSpec){
		"no networks":      func(s *ModelSpec) { s.Networks = nil },
		"unlike networks":  func(s *ModelSpec) { s.Networks = append(s.Networks, other) },
		"unsorted classes": func(s *ModelSpec) { s.Classes = []int{7, -2} },
		"wrong output":     func(s *ModelSpec) { s.Task, s.Classes = MultiLabel, nil },
		"floored classes":  func(s *ModelSpec) { s.NonNegative = []bool{true, true} },
		"zero scale":       func(s *ModelSpec) { s.Input = Scaling{Offset: []float64{0}, Scale: []float64{0}} },
		"huge weight":      func(s *ModelSpec) { s.Networks[0].Params()[0] = 1e300 },
	} {
		spec := signModel(t).Spec()
		spoil(&spec)
		_, err := NewModel[float32](spec)
		assert.Error(t, err, name)
	}
}

// richSpec uses every part of a regression's spec. Its columns are a number with gaps
// and a sentinel, a category, an unread constant, a time and a plain number.
func richSpec(t testing.TB, precision Precision) ModelSpec {
	number, flag, code := feature.New(0, ValueFeature), feature.New(0, GapFeature), feature.New(1, CodeFeature)
	number.Fill, number.Low, flag.Low, code.Levels = 0.5, -99, -99, []int{-1, 2, 5}
	number.Min, number.Max, number.Float32 = -3.5, 1.5, precision == Float32
	spec := ModelSpec{
		Precision: precision, Loss: network.Quantile, Quantiles: []float64{0.1, 0.5, 0.9}, NonNegative: []bool{true, true, true},
		Columns:     []Column{{Min: -2, Max: 2, Gaps: true}, {Max: 5, Gaps: true}, {Min: 7, Max: 7}, {Min: 1e9, Max: 2e9, Gaps: true}, {Min: -1, Max: 1}},
		Features:    []Feature{code, feature.New(3, WeekdayFeature), number, flag, feature.New(3, ValueFeature), feature.New(4, ValueFeature)},
		Input:       Scaling{Offset: []float64{0, 0, 0.25, 0, 1.5e9, 0}, Scale: []float64{1, 1, 2, 1, 5e8, 0.5}},
		Output:      Scaling{Offset: []float64{1, 1, 1}, Scale: []float64{3, 3, 3}},
		Shares:      []float64{3, 1},
		SparseWidth: 1000, SparseLevels: []int{3, 500, 999}, SparseScale: []float64{1, 2, 4},
	}
	for seed, knots := range [][][]float64{{{-1, 0, 0.5}, nil, nil, {0, 1}}, nil} {
		net, err := network.New[float64](network.Spec{
			Inputs: 6, Categories: []int{3, 7}, Knots: knots, Sparse: 3, Seed: uint64(seed),
			Layers: []network.Layer{{Units: 5, Activation: network.Tanh, Frozen: seed == 1}, {Units: 3, From: []int{0, network.Numbers}}},
		})
		require.NoError(t, err)
		random := rand.New(rand.NewPCG(1, uint64(seed)))
		for _, i := range net.Indexes() {
			net.Params()[i] = random.Float64() - 0.5
		}
		require.NoError(t, net.Freeze(1, 2, -1))
		spec.Networks = append(spec.Networks, net)
	}
	return spec
}

func richModel[T Float](t testing.TB, precision Precision) *Model[T] {
	model, err := NewModel[T](richSpec(t, precision))
	require.NoError(t, err)
	return model
}

func richRows[T Float](n int) (rows [][]T) {
	random, nan := rand.New(rand.NewPCG(2, 2)), math.NaN()
	either := func(values ...float64) T { return T(values[random.IntN(len(values))]) }
	for range n {
		number, time := random.NormFloat64(), 1e9+1e9*random.Float64()
		rows = append(rows, []T{either(number, number, nan, -9999), either(2, 5, 3, nan), 7, either(time, time, nan), T(random.NormFloat64())})
	}
	return rows
}

func TestModelAgreesWithItsParts(t *testing.T) {
	spec, nan := richSpec(t, Float64), math.NaN()
	const sunday = 1e9 // 9 September 2001
	rows := [][]float64{{1.25, 5, 7, sunday, 1}, {nan, nan, 8, sunday + 86400, -1}, {-9999, 3, 7, nan, 0}, {-3, 2, 7, sunday, -2}}
	scaled := [][]float64{{2, 0, 0.5, 0, -1, 2}, {0, 1, 0.125, 1, -1 + 86400/5e8, -2}, {-1, -1, 0.125, 1, -3, 0}, {1, 0, -1.625, 0, -1, -4}}
	x := network.Sparse(network.Rows(rows), []int{0, 2, 2, 3, 4}, []int32{999, 4, 500, 3}, []float64{2, 9, 3, -1}, 1000)
	inputs := network.Sparse(network.Rows(scaled), []int{0, 1, 1, 2, 3}, []int32{2, 1, 0}, []float64{0.5, 1.5, -1}, 3)

	want, one := slices.Repeat([]float64{1}, 12), make([]float64, 12)
	for i, share := range []float64{0.75, 0.25} {
		p, err := network.NewPredictor[float64, float64](spec.Networks[i:i+1], network.PredictorOptions{})
		require.NoError(t, err)
		require.NoError(t, p.PredictInto(one, inputs))
		for k, v := range one {
			want[k] += 3 * share * v
		}
	}
	require.Negative(t, slices.Min(want), "the floor is exercised")
	crossed := false
	for row := range slices.Chunk(want, 3) {
		for o := range row {
			row[o] = max(row[o], 0)
		}
		crossed = crossed || !slices.IsSorted(row)
		slices.Sort(row)
	}
	require.True(t, crossed, "the sorting is exercised")
	require.NoError(t, richModel[float64](t, Float64).PredictMatrix(one, x))
	require.InDeltaSlice(t, want, one, 1e-12)
}

// Networks with equal knots share the work of locating a row among them.
func TestEnsembleIsTheMeanOfItsNetworksWhateverKnotsTheyShare(t *testing.T) {
	rows, spec := network.NewRows[float64](70, 1), ModelSpec{Precision: Float64}
	for r := range rows {
		rows[r][0] = float64(r) / 20
	}
	want, one := make([]float64, len(rows)), make([]float64, 1)
	for seed, knots := range [][]float64{{0, 1, 3}, {0, 2, 3}, {0, 1, 3}, {0, 1, 2}} {
		net, err := network.New[float64](network.Spec{Inputs: 1, Knots: [][]float64{knots}, Layers: []network.Layer{{Units: 1}}})
		require.NoError(t, err)
		require.NoError(t, net.SetWeights(0, [][]float64{{0, 1, float64(seed)}}, []float64{0}))
		spec.Networks = append(spec.Networks, net)
		ramp := func(x float64, k int) float64 { return min(max((x-knots[k])/(knots[k+1]-knots[k]), 0), 1) }
		for r, row := range rows {
			want[r] += (ramp(row[0], 0) + float64(seed)*ramp(row[0], 1)) / 4
		}
	}
	model, err := NewModel[float64](spec)
	require.NoError(t, err)
	got, err := model.Predict(rows)
	require.NoError(t, err)
	require.InDeltaSlice(t, want, slices.Concat(got...), 1e-14)
	for r, row := range rows {
		require.NoError(t, model.PredictRow(one, row))
		require.Equal(t, got[r], one)
	}
}

func TestEncodedRowHasItsBatchsBitsAndAllocatesNothing(t *testing.T) {
	for _, precision := range []Precision{Float32, Float64} {
		checkRowsAgainstBatch(t, richModel[float32](t, precision))
		checkRowsAgainstBatch(t, richModel[float64](t, precision))
	}
}

func checkRowsAgainstBatch[T Float](t *testing.T, model *Model[T]) {
	rows, one := richRows[T](6001), make([]T, 3)
	batch, err := model.Predict(rows)
	require.NoError(t, err)
	for r, row := range rows {
		require.NoError(t, model.PredictRow(one, row))
		require.True(t, slices.Equal(batch[r], one), "row %d", r)
	}
	computed := make([]T, 3*len(rows))
	require.NoError(t, model.PredictMatrix(computed, network.Computed(len(rows), 5, func(dst []T, r int) { copy(dst, rows[r]) })))
	require.Equal(t, slices.Concat(batch...), computed)
	if !race.Enabled {
		require.Zero(t, testing.AllocsPerRun(100, func() { err = model.PredictRow(one, rows[0]) }))
	}
}

func TestDestinationMayOverlapTheRows(t *testing.T) {
	net, err := network.New[float64](network.Spec{Inputs: 5, Layers: []network.Layer{{Units: 3}}})
	require.NoError(t, err)
	plain, err := NewModel[float32](ModelSpec{Networks: []*network.Network[float64]{net}})
	require.NoError(t, err)
	const rows = 50_000
	random, x := rand.New(rand.NewPCG(3, 3)), make([]float32, 5*rows)
	for i := range x {
		x[i] = random.Float32()
	}
	for _, model := range []*Model[float32]{plain, richModel[float32](t, Float32)} {
		want := make([]float32, 3*rows)
		require.NoError(t, model.PredictFlat(want, x))
		for _, offset := range []int{0, 1, 2 * rows} {
			shared := slices.Clone(x)
			require.NoError(t, model.PredictFlat(shared[offset:][:3*rows], shared))
			require.True(t, slices.Equal(want, shared[offset:][:3*rows]), "offset %d", offset)
		}
		row := slices.Clone(x[:5])
		require.NoError(t, model.PredictRow(row[1:4], row))
		require.Equal(t, want[:3], row[1:4])
	}
}

func TestBadRowsAreNamedByTheCallersColumns(t *testing.T) {
	model := richModel[float64](t, Float32)
	for column, bad := range []float64{math.Inf(1), math.Inf(-1), math.NaN(), math.Inf(1), math.NaN()} {
		rows := richRows[float64](100)
		rows[70][column] = bad
		_, err := model.Predict(rows)
		require.ErrorIs(t, err, ErrNotFinite)
		require.ErrorContains(t, err, fmt.Sprintf("row 70, column %d is %v", column, bad))
		require.ErrorContains(t, model.PredictRow(make([]float64, 3), rows[70]), fmt.Sprintf("column %d is", column))
	}
	_, err := model.Predict([][]float64{{0, 2, 7, 1e9, 1e300}})
	require.ErrorContains(t, err, "row 0, column 4 is 1e+300")
	_, err = model.Predict([][]float64{{0, 2, 7, 1e9, 0, 0}})
	require.ErrorIs(t, err, ErrShape)
	require.ErrorIs(t, model.PredictRow(make([]float64, 3), make([]float64, 6)), ErrShape)
	require.ErrorIs(t, model.PredictFlat(nil, make([]float64, 4)), ErrShape)
	dense := network.Rows(richRows[float64](1))
	require.ErrorIs(t, model.PredictMatrix(make([]float64, 3), network.Sparse(dense, []int{0, 0}, nil, nil, 3)), ErrShape)
	require.ErrorContains(t, model.PredictMatrix(make([]float64, 3), network.Sparse(dense, []int{0, 1}, []int32{4}, []float64{math.NaN()}, 1000)), "sparse input 4")
	none, err := model.Predict(nil)
	require.NoError(t, err)
	require.Empty(t, none)
}

func TestDerivativesMatchFiniteDifferences(t *testing.T) {
	model, rows := richModel[float64](t, Float64), richRows[float64](40)
	derivatives, err := model.Derivatives(rows)
	require.NoError(t, err)
	for r, row := range rows {
		for column, step := range map[int]float64{0: 1e-6, 2: 1, 3: 10, 4: 1e-6} {
			below, above := slices.Clone(row), slices.Clone(row)
			below[column], above[column] = row[column]-step, row[column]+step
			y, err := model.Predict([][]float64{below, above})
			require.NoError(t, err)
			for o, d := range derivatives[r] {
				require.InDelta(t, y[1][o]-y[0][o], 2*step*d[column], 1e-13, "row %d, output %d, column %d", r, o, column)
				require.Zero(t, d[1])
			}
		}
	}
}

func TestOutside(t *testing.T) {
	model, nan := richModel[float64](t, Float32), math.NaN()
	assert.False(t, model.Outside([]float64{6, 99, 1e9, nan, -3}), "at the edges, or not a number that is read")
	assert.False(t, model.Outside([]float64{-9999, 2, 7, 1e9, 0}), "a sentinel is a gap")
	assert.True(t, model.Outside([]float64{6.1, 2, 7, 1e9, 0}))
	assert.True(t, model.Outside([]float64{0, 2, 7, 1e9, -3.1}))
	assert.False(t, model.Outside([]float64{1e9}))

	spec := signModel(t).Spec()
	assert.False(t, signModel(t).Outside([]float32{1e9}))
	spec.Columns = []Column{{Min: 0, Max: 1}}
	plain, err := NewModel[float64](spec)
	require.NoError(t, err)
	assert.True(t, plain.Outside([]float64{2.1}))
}

func TestInconsistentEncodingsAreRefused(t *testing.T) {
	for want, spoil := range map[string]func(s *ModelSpec){
		"5 features":       func(s *ModelSpec) { s.Features = s.Features[:5] },
		"2 categories":     func(s *ModelSpec) { s.Features[0].Levels = []int{1, 2} },
		"levels must rise": func(s *ModelSpec) { s.Features[0].Levels = []int{2, 2, 3} },
		"column 4 of 4":    func(s *ModelSpec) { s.Columns = s.Columns[:4] },
		"follows a number": func(s *ModelSpec) { s.Features[1], s.Features[2] = s.Features[2], s.Features[1] },
		"not below":        func(s *ModelSpec) { s.Features[2] = Feature{} },
		"its Min":          func(s *ModelSpec) { s.Features[2].Min = math.NaN() },
		"no features":      func(s *ModelSpec) { s.Features = nil },
		"2 sparse inputs":  func(s *ModelSpec) { s.SparseLevels = s.SparseLevels[:2] },
		"below the width":  func(s *ModelSpec) { s.SparseWidth = 999 },
		"has the scale 0":  func(s *ModelSpec) { s.SparseScale[1] = 0 },
		"shares":           func(s *ModelSpec) { s.Shares[0] = -1 },
		"quantiles":        func(s *ModelSpec) { s.Quantiles[2] = 1 },
		"NonNegative":      func(s *ModelSpec) { s.NonNegative = s.NonNegative[:1] },
		"needs sigmoid":    func(s *ModelSpec) { s.Task = MultiLabel },
		"loss":             func(s *ModelSpec) { s.Loss = 99 },
		"empty":            func(s *ModelSpec) { s.Networks[1] = new(network.Network[float64]) },
	} {
		spec := richSpec(t, Float32)
		spoil(&spec)
		_, err := NewModel[float32](spec)
		assert.ErrorContains(t, err, want)
	}
}

func TestModelSharesNothingWithASpec(t *testing.T) {
	given := richSpec(t, Float64)
	model, err := NewModel[float64](given)
	require.NoError(t, err)
	before := modelFileBytes(t, model)
	for _, s := range []ModelSpec{given, model.Spec()} {
		s.Features[0].Levels[1], s.Features[2].Fill, s.Columns[0].Max, s.SparseLevels[0], s.SparseScale[0] = 1, 9, 9, 1, 9
		s.Shares[0], s.Quantiles[0], s.NonNegative[0], s.Input.Scale[2], s.Networks[0].Params()[0] = 9, 0.2, false, 9, 9
	}
	require.Equal(t, before, modelFileBytes(t, model))
}

func TestZeroModelGivesErrors(t *testing.T) {
	var m Model[float64]
	rows := [][]float64{{1}}
	last := func(_ any, err error) error { return err }
	for i, err := range []error{
		last(m.Predict(rows)), m.PredictFlat(nil, nil), m.PredictRow(nil, nil), last(m.Classify(rows)), last(m.ClassifyRow(nil)),
		last(m.Derivatives(rows)), last(m.Evaluate(rows, rows)), last(m.EvaluateClasses(rows, []int{0})), last(m.WriteTo(io.Discard)),
		last(m.Importance(context.Background(), network.Rows(rows), network.Rows(rows), ImportanceOptions{})),
		last(NewModel[float64](m.Spec())), m.NewEvaluator().AddPredictions(nil, network.Matrix[float64]{}),
		new(Evaluator[float64]).Add(rows, rows), new(Evaluator[float64]).AddClasses(rows, []int{0}), last(new(Evaluator[float64]).Baseline()),
	} {
		assert.ErrorIs(t, err, ErrShape, i)
	}
	assert.Zero(t, m.Inputs()+m.Outputs())
	assert.False(t, m.Outside(nil))
}
