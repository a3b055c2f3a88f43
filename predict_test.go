package rprop

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rprop/rprop/internal/race"
	"github.com/rprop/rprop/network"
)

// signModel says 7 for a positive input and −2 for a negative one.
func signModel(t *testing.T) *Model[float32] {
	net, err := network.New[float64](topology(network.Linear, network.Softmax, 1, 2))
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
		"zero scale":       func(s *ModelSpec) { s.Input = Scaling{Offset: []float64{0}, Scale: []float64{0}} },
		"huge weight":      func(s *ModelSpec) { s.Networks[0].Params()[0] = 1e300 },
	} {
		spec := signModel(t).Spec()
		spoil(&spec)
		_, err := NewModel[float32](spec)
		assert.Error(t, err, name)
	}
}
