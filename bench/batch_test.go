package bench

import (
	"fmt"
	"math"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rprop/rprop"
	"github.com/rprop/rprop/internal/workload"
)

// handOff returns the seconds that a write takes to reach another core. It is several
// times as long between cores that share no cache, and longer still if one is taken.
func handOff() float64 {
	const trips = 2000
	var turn atomic.Int32
	pass := func(own int32) {
		for range trips {
			for spins := 1; turn.Load() != own; spins++ {
				if spins%(1<<16) == 0 {
					runtime.Gosched()
				}
			}
			turn.Store(1 - own)
		}
	}
	return fastest(3, func() {
		go pass(0)
		pass(1)
	}) / (2 * trips)
}

// BenchmarkBatches reports the time of a pass in batches over that of an epoch on
// the whole set, with as many workers.
func BenchmarkBatches(b *testing.B) {
	for _, layers := range [][]int{{20, 32, 16, 1}, {32, 64, 64, 1}, {300, 128, 64, 1}, {784, 128, 10}} {
		name := strings.ReplaceAll(strings.Trim(fmt.Sprint(layers), "[]"), " ", "-")
		for _, config := range []rprop.Config{{Batch: 256, Workers: 2}, {Batch: 256, Workers: 1}, {Batch: 64, Workers: 1}} {
			b.Run(fmt.Sprintf("%s/batch=%d/workers=%d", name, config.Batch, config.Workers), func(b *testing.B) {
				problem := newProblem[float32](b, workload.Shape{Layers: layers, Rows: 20_000})
				whole, batches := warmTrainer(b, problem, rprop.Config{Workers: config.Workers}), warmTrainer(b, problem, config)
				wholeTime, batchesTime := math.Inf(1), math.Inf(1)
				for b.Loop() {
					wholeTime = min(wholeTime, fastest(3, func() { whole.Step() }))
					batchesTime = min(batchesTime, fastest(3, func() { batches.Step() }))
				}
				b.ReportMetric(batchesTime/wholeTime, "batches/whole")
				b.ReportMetric(1e6*batchesTime/float64(batches.Batches()), "µs/update")
				if config.Workers > 1 {
					b.ReportMetric(1e9*handOff(), "ns/hand-off")
				}
			})
		}
	}
}
