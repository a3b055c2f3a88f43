package rprop_test

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rprop/rprop"
	"github.com/rprop/rprop/internal/workload"
	"github.com/rprop/rprop/parallel"
)

// BenchmarkScaling times the parts of an epoch on one worker, and projects the
// speed-up on more. It assumes 1 µs for each hand-off, that adding another core's
// gradient takes four times as long as a local one, and no limit to memory bandwidth.
func BenchmarkScaling(b *testing.B) {
	const handOff, remoteFactor = 1e-6, 4
	for _, shape := range workload.Standard()[2:] {
		b.Run(shape.Name, func(b *testing.B) {
			problem, err := workload.New[float32](shape)
			require.NoError(b, err)
			trainer, err := problem.Trainer(rprop.Config{Workers: 1})
			require.NoError(b, err)
			parts, shards, weights := rprop.EpochParts(trainer)
			seconds := [3]float64{1, 1, 1}
			for b.Loop() {
				for i, part := range parts {
					start := time.Now()
					part()
					seconds[i] = min(seconds[i], time.Since(start).Seconds())
				}
			}
			gradient, step, sum := seconds[0], seconds[1], seconds[2]
			chunks := float64(parallel.Chunks(weights))
			b.ReportMetric(float64(shards), "shards")
			b.ReportMetric(100*step/chunks/(gradient+step), "serial-%")
			for _, cores := range []float64{8, 16, 64} {
				workers := min(cores, float64(shards))
				stretches := min(cores, max(chunks, math.Ceil(float64(weights)*(workers-1)/(1<<14))))
				epoch := gradient*math.Ceil(float64(shards)/cores)/float64(shards) +
					remoteFactor*sum*(workers-1)/stretches + step/min(cores, chunks) + 3*handOff
				b.ReportMetric((gradient+step)/epoch, fmt.Sprintf("x-on-%v", cores))
			}
		})
	}
}
