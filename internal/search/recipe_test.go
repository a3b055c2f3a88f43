package search

import (
	"encoding/json"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rprop/rprop/network"
)

func recipeFor(rows, rarest int) Recipe {
	method := Default()
	return method.Recipe(Shape{Rows: rows, Rarest: rarest, Outputs: 1, Numbers: 4, Ramped: 4}, Request{})
}

func TestRecipeIsPlainData(t *testing.T) {
	want, got := recipeFor(5000, 0), Recipe{}
	text, err := json.Marshal(want)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &got))
	assert.Equal(t, want, got)
	assert.True(t, got.Consistent(len(got.Candidates), got.Folds, 1))
}

func TestRecipeChangesLittleWithAFewMoreRows(t *testing.T) {
	for rows := 10; rows < 10_000_000; rows += 1 + rows/50 {
		before, after := recipeFor(rows, 0), recipeFor(rows+1+rows/50, 0)
		require.Len(t, after.Candidates, len(before.Candidates))
		assert.InDelta(t, before.Folds, after.Folds, 1, "%d rows", rows)
		assert.InDelta(t, before.Batch, after.Batch, 64, "%d rows", rows)
		for i, c := range after.Candidates {
			assert.InDelta(t, before.Candidates[i].Layers[0].Units, c.Layers[0].Units, 16, "%d rows", rows)
			assert.InDelta(t, before.Candidates[i].OnNumbers.L1, c.OnNumbers.L1, 0.05*c.OnNumbers.L1, "%d rows", rows)
		}
	}
}

func TestALargeSetIsFoldedOnlyForARareClass(t *testing.T) {
	assert.Equal(t, 1, recipeFor(1_000_000, 5000).Folds)
	r := recipeFor(1_000_000, 40)
	assert.InDelta(t, 1, float64(r.Folds)*r.Share, 1e-9)
}

func TestWeighingMixesPredictionsWhoseErrorsCancel(t *testing.T) {
	h := &HeldOut{Loss: Loss{Kind: network.SquaredError}, rows: 2, width: 1, targets: []float64{0, 0}}
	predictions := []predictor{h.repeat([]float64{3}), nil, h.stored([]float64{-1, -1}), h.stored([]float64{5, -5})}
	shares, loss, err := h.weigh(predictions, func(mean predictor, _ []float64) float64 { return h.meanLoss(mean) })
	assert.NoError(t, err)
	assert.Equal(t, []float64{0.25, 0, 0.75, 0}, shares)
	assert.Zero(t, loss)
}

func TestHeldOutLosses(t *testing.T) {
	for want, loss := range map[float64]Loss{
		1.125:                  {Kind: network.SquaredError},
		1:                      {Kind: network.Huber, HuberDelta: 1},
		2*math.Log(4) - 1.5:    {Kind: network.Poisson},
		1.5 * 0.9:              {Kind: network.Quantile, Quantiles: []float64{0.9}},
		-2 * math.Log(1.0/2.0): {Kind: network.CrossEntropy, Link: network.Softmax},
	} {
		h := &HeldOut{Loss: loss, rows: 1, width: 1, targets: []float64{2}, weights: []float64{3}}
		assert.InDelta(t, want, h.meanLoss(h.repeat([]float64{0.5})), 1e-12, loss.Kind)
	}
}
