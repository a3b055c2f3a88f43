package bench

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rprop/rprop"
	"github.com/rprop/rprop/internal/workload"
	"github.com/rprop/rprop/network"
)

// bench/peers/lookups.py has the same problems.
const lookupRows = 100_000

func tanhLayers(hidden ...int) (layers []network.Layer) {
	for _, units := range hidden {
		layers = append(layers, network.Layer{Units: units, Activation: network.Tanh})
	}
	return append(layers, network.Layer{Units: 1})
}

// tableSpec has numbers with 16 ramps each, and categories with so many levels.
func tableSpec(numbers, categories, levels int, hidden ...int) network.Spec {
	var knots []float64
	for k := range 17 {
		knots = append(knots, math.Sqrt2*math.Erfinv(float64(k-8)/8.5)) // a normal distribution's quantiles
	}
	return network.Spec{
		Inputs: categories + numbers, Categories: slices.Repeat([]int{levels}, categories),
		Knots: slices.Repeat([][]float64{knots}, numbers), Layers: tanhLayers(hidden...),
	}
}

// lookupProblem has uniform codes and sparse indexes, which is the worst case for the caches.
func lookupProblem(b *testing.B, spec network.Spec, rows, stored int) *workload.Problem[float32] {
	random := rand.New(rand.NewPCG(1, 1))
	dense, y := network.NewRows[float32](rows, spec.Inputs), make([]float32, rows)
	starts, indexes := []int{0}, []int32(nil)
	for r, row := range dense {
		for c := range row {
			if row[c] = float32(random.NormFloat64()); c < len(spec.Categories) {
				row[c] = float32(random.IntN(spec.Categories[c]))
			}
		}
		for range stored {
			indexes = append(indexes, random.Int32N(int32(spec.Sparse)))
		}
		starts, y[r] = append(starts, len(indexes)), float32(random.NormFloat64())
	}
	x := network.Rows(dense)
	if spec.Sparse > 0 {
		x = network.Sparse(x, starts, indexes, slices.Repeat([]float32{0.1}, len(indexes)), spec.Sparse)
	}
	data, err := network.Pack[float32](x, network.Flat(y, 1), network.PackOptions{})
	require.NoError(b, err)
	return &workload.Problem[float32]{Spec: spec, Data: data}
}

// BenchmarkLookups times whole-set epochs of 40 plain inputs; of 30 numbers through
// ramps and 10 categories of 1,000 levels; of a table that also has those numbers as
// plain inputs; and of 50,000 sparse inputs, 80 to a row.
func BenchmarkLookups(b *testing.B) {
	lookups := tableSpec(30, 10, 1000, 64, 32)
	lookups.Layers[0].From = []int{network.Lookups}
	for _, c := range []struct {
		name   string
		spec   network.Spec
		stored int
	}{
		{"plain", network.Spec{Inputs: 40, Layers: tanhLayers(64, 32)}, 0},
		{"lookups", lookups, 0},
		{"table", tableSpec(30, 10, 1000, 64, 32), 0},
		{"sparse", network.Spec{Sparse: 50_000, Layers: tanhLayers(64)}, 80},
	} {
		for workers := 1; workers <= 2; workers++ {
			b.Run(fmt.Sprintf("%s/workers=%d", c.name, workers), func(b *testing.B) {
				trainer := warmTrainer(b, lookupProblem(b, c.spec, lookupRows, c.stored), rprop.Config{Workers: workers})
				best := math.Inf(1)
				for b.Loop() {
					best = min(best, fastest(1, func() { trainer.Step() }))
				}
				require.NoError(b, trainer.Err())
				b.ReportMetric(best, "s/epoch")
			})
		}
	}
}

// BenchmarkLookupBatches times one worker on the small batches that Fit uses: the
// gradient of a batch, its cost for each row over that of the whole set, and set-up.
func BenchmarkLookupBatches(b *testing.B) {
	const rows, batch = 8192, 256
	for _, hidden := range []int{64, 128} {
		b.Run(fmt.Sprint(hidden), func(b *testing.B) {
			problem := lookupProblem(b, tableSpec(20, 6, 40, hidden, hidden/2), rows, 0)
			net, err := network.New[float32](problem.Spec)
			require.NoError(b, err)
			var objective *rprop.Objective[float32]
			gradient := func(first, end int) {
				if _, _, err := objective.Gradient(b.Context(), first, end); err != nil {
					b.Fatal(err)
				}
			}
			setUp, whole, batches := math.Inf(1), math.Inf(1), math.Inf(1)
			for b.Loop() {
				setUp = min(setUp, fastest(1, func() {
					objective, err = rprop.NewObjective(net, problem.Data, rprop.Config{Workers: 1})
					require.NoError(b, err)
					gradient(0, batch)
				}))
				whole = min(whole, fastest(2, func() { gradient(0, rows) }))
				batches = min(batches, fastest(2, func() {
					for first := 0; first < rows; first += batch {
						gradient(first, first+batch)
					}
				}))
			}
			b.ReportMetric(1e6*batches*batch/rows, "µs/batch")
			b.ReportMetric(batches/whole, "batches/whole")
			b.ReportMetric(1e6*setUp, "µs/first-batch")
		})
	}
}
