package bench

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rprop/rprop"
	"github.com/rprop/rprop/internal/workload"
	"github.com/rprop/rprop/network"
)

func newModel(b *testing.B, shape workload.Shape) *rprop.Model[float32] {
	spec, err := shape.Spec()
	require.NoError(b, err)
	net, err := network.New[float64](spec)
	require.NoError(b, err)
	model, err := rprop.NewModel[float32](rprop.ModelSpec{Networks: []*network.Network[float64]{net}})
	require.NoError(b, err)
	return model
}

func BenchmarkPredictFlat(b *testing.B) {
	eachShape(b, nil, func(b *testing.B, shape workload.Shape) {
		rows, _ := workload.Rows[float32](shape)
		model, x := newModel(b, shape), slices.Concat(rows...)
		out := make([]float32, shape.Rows*model.Outputs())
		for b.Loop() {
			if err := model.PredictFlat(out, x); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func BenchmarkPredictRows(b *testing.B) {
	eachShape(b, nil, func(b *testing.B, shape workload.Shape) {
		rows, _ := workload.Rows[float32](shape)
		model := newModel(b, shape)
		for b.Loop() {
			if _, err := model.Predict(rows); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func BenchmarkPredictOne(b *testing.B) {
	eachShape(b, nil, func(b *testing.B, shape workload.Shape) {
		shape.Rows = 64
		rows, _ := workload.Rows[float32](shape)
		model := newModel(b, shape)
		out := make([]float32, model.Outputs())
		b.ReportAllocs()
		for i := 0; b.Loop(); i++ {
			if err := model.PredictRow(out, rows[i%64]); err != nil {
				b.Fatal(err)
			}
		}
	})
}
