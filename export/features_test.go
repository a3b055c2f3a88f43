package export_test

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/rprop/rprop"
	"github.com/rprop/rprop/export"
	"github.com/rprop/rprop/internal/feature"
	"github.com/rprop/rprop/internal/interop"
	"github.com/rprop/rprop/network"
)

// codeModel has no features: its network reads two codes and a number.
func codeModel(t testing.TB) rprop.ModelSpec {
	layers := withShortcuts(network.ReLU, layer(2, network.Linear), network.Lookups)
	return rprop.ModelSpec{Networks: []*network.Network[float64]{
		randomNetwork(t, network.Spec{Inputs: 3, Categories: []int{4, 2}, Layers: layers}),
	}}
}

// featureModel is linear in its features, which read three columns that may have gaps.
func featureModel(t testing.TB, features ...rprop.Feature) rprop.ModelSpec {
	net := randomNetwork(t, network.Spec{
		Inputs: len(features), Categories: feature.Spec{Features: features}.Categories(), Layers: []network.Layer{{Units: 2}},
	})
	return rprop.ModelSpec{
		Networks: []*network.Network[float64]{net}, Features: features,
		Columns: []rprop.Column{{Gaps: true}, {Gaps: true}, {Gaps: true}},
	}
}

func agreeInONNXAndGo(t *testing.T, rows [][]float64, models map[string]rprop.ModelSpec) {
	t.Run("ONNX", func(t *testing.T) { trial{write: export.WriteONNX, run: interop.ONNX}.agree(t, rows, models) })
	t.Run("Go", func(t *testing.T) { trial{write: export.WriteGo, run: interop.Go}.agree(t, rows, models) })
}

func TestOddCodesAgree(t *testing.T) {
	t.Parallel()
	var rows [][]float64
	codes := []float64{0, 1, 2, 3, 4, 7, -1, -2, 0.5, -0.5, 1 << 30, 1 << 32, 0x1p100}
	for _, a := range codes {
		for _, b := range codes {
			rows = append(rows, []float64{a, b, 0.5})
		}
	}
	agreeInONNXAndGo(t, rows, map[string]rprop.ModelSpec{
		"codes": codeModel(t),
		"features": featureModel(t,
			rprop.Feature{Column: 1, Kind: rprop.CodeFeature, Levels: []int{-1, 0, 7}},
			rprop.Feature{Column: 0, Kind: rprop.CodeFeature, Levels: []int{1, 3, 1 << 30}}),
	})
}

func TestGapsAgree(t *testing.T) {
	t.Parallel()
	rows := [][]float64{{math.NaN(), 0, 1}, {-9999, 0, -7}, {-1, 0, 3}, {2, 0, 0x1p100}, {-0x1p100, 0, 3.0000002384185791}}
	agreeInONNXAndGo(t, rows, map[string]rprop.ModelSpec{"limits": limitModel(t)})
	trial{write: export.WriteFANN, run: fann("floatfann")}.agree(t, rows[1:], map[string]rprop.ModelSpec{"limits": limitModel(t)})
}

// Each ramp is some hundred float32 steps wide, so one step of a knot or a number shows.
func TestNarrowRampsAgree(t *testing.T) {
	t.Parallel()
	const offset, scale, width = 3.3, 4.7, 2e-5
	knots := []float64{-0.7, -0.7 + width, -0.7 + 2*width, -0.7 + 3*width}
	net := randomNetwork(t, network.Spec{Inputs: 1, Knots: [][]float64{knots}, Layers: []network.Layer{{Units: 2}}})
	var rows [][]float64
	for i := range 100 {
		rows = append(rows, []float64{float64(float32(offset + scale*(knots[0]+3*width*float64(i)/100)))})
	}
	agreeInONNXAndGo(t, rows, map[string]rprop.ModelSpec{"narrow": {
		Networks: []*network.Network[float64]{net}, Input: rprop.Scaling{Offset: []float64{offset}, Scale: []float64{scale}},
	}})
}

func TestCalendarPartsAgree(t *testing.T) {
	t.Parallel()
	seconds := []float64{math.NaN(), -0.5, feature.MaxTime, -feature.MaxTime, feature.MaxTime + 1}
	for _, year := range []int{1, 1600, 1900, 1969, 1970, 2000, 2023, 2024, 2025, 2100, 2369, 2370} {
		for _, month := range []time.Month{time.January, time.March} {
			start := float64(time.Date(year, month, 1, 0, 0, 0, 0, time.UTC).Unix())
			seconds = append(seconds, start-1, start)
		}
	}
	random := rand.New(rand.NewPCG(5, 6))
	var rows [][]float64
	for _, s := range seconds {
		rows = append(rows, []float64{s, math.Round(random.NormFloat64() * 1e10), math.Round(random.Float64() * 2e9)})
	}
	var features []rprop.Feature
	for kind := rprop.WeekdayFeature; kind <= rprop.MonthDayFeature; kind++ {
		for column := range 3 {
			features = append(features, rprop.Feature{Column: column, Kind: kind, Fill: 15})
		}
	}
	spec := featureModel(t, features...)
	spec.Precision = rprop.Float64
	agreeInONNXAndGo(t, rows, map[string]rprop.ModelSpec{"calendar": spec})
}
