package bench

import (
	"context"
	"runtime"
	"runtime/metrics"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rprop/rprop"
	"github.com/rprop/rprop/internal/workload"
)

// BenchmarkSharing reports the time of an overloaded CPU over that of the same work in turn.
func BenchmarkSharing(b *testing.B) {
	eachShape(b, []string{"thyroid", "tabular"}, func(b *testing.B, shape workload.Shape) {
		problem, count := newProblem[float32](b, shape), int(1+5e9/shape.Operations())
		train := func(trainer *rprop.Trainer[float32]) {
			for range count {
				trainer.Step()
			}
		}
		compare := func(b *testing.B, overloaded, inTurn func()) {
			overloadedTime, inTurnTime := 100.0, 100.0
			for b.Loop() {
				overloadedTime, inTurnTime = min(overloadedTime, fastest(2, overloaded)), min(inTurnTime, fastest(2, inTurn))
			}
			b.ReportMetric(overloadedTime/inTurnTime, "overloaded/serial")
		}
		b.Run("eight-trainers", func(b *testing.B) {
			trainers := make([]*rprop.Trainer[float32], 8)
			for i := range trainers {
				trainers[i] = warmTrainer(b, problem, rprop.Config{})
			}
			compare(b, func() {
				var group sync.WaitGroup
				for _, trainer := range trainers {
					group.Go(func() { train(trainer) })
				}
				group.Wait()
			}, func() {
				for _, trainer := range trainers {
					train(trainer)
				}
			})
		})
		b.Run("eight-workers-one-thread", func(b *testing.B) {
			defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(8)) // so that all eight start
			eight, one := warmTrainer(b, problem, rprop.Config{Workers: 8}), warmTrainer(b, problem, rprop.Config{Workers: 1})
			runtime.GOMAXPROCS(1)
			compare(b, func() { train(eight) }, func() { train(one) })
		})
	})
}

// BenchmarkStopTheWorld reports how long the runtime waits to stop a training program.
func BenchmarkStopTheWorld(b *testing.B) {
	eachShape(b, []string{"mnist", "wide"}, func(b *testing.B, shape workload.Shape) {
		trainer := warmTrainer(b, newProblem[float32](b, shape), rprop.Config{})
		ctx, cancel := context.WithCancel(b.Context())
		var group sync.WaitGroup
		group.Go(func() {
			for err := error(nil); err == nil; {
				_, err = trainer.StepContext(ctx)
			}
		})
		before := stoppingTimes()
		for b.Loop() {
			for range 20 {
				runtime.GC()
			}
		}
		after := stoppingTimes()
		cancel()
		group.Wait()

		var total, seen uint64
		for i := range after.Counts {
			after.Counts[i] -= before.Counts[i]
			total += after.Counts[i]
		}
		bucket := slices.IndexFunc(after.Counts, func(n uint64) bool { seen += n; return 100*seen >= 99*total })
		b.ReportMetric(after.Buckets[bucket+1]*1e6, "p99-µs")
		b.ReportMetric(float64(total), "stops")
	})
}

func stoppingTimes() *metrics.Float64Histogram {
	sample := []metrics.Sample{{Name: "/sched/pauses/stopping/gc:seconds"}}
	metrics.Read(sample)
	return sample[0].Value.Float64Histogram()
}

// BenchmarkCancel reports the longest wait for an epoch to notice that it is cancelled.
func BenchmarkCancel(b *testing.B) {
	shape := workload.Shape{Layers: []int{2048, 2048, 2048, 10}, Rows: 4096}
	trainer, longest := warmTrainer(b, newProblem[float32](b, shape), rprop.Config{}), time.Duration(0)
	for b.Loop() {
		ctx, cancel := context.WithTimeout(b.Context(), 20*time.Millisecond)
		_, err := trainer.StepContext(ctx)
		deadline, _ := ctx.Deadline()
		longest = max(longest, time.Since(deadline))
		cancel()
		require.ErrorIs(b, err, context.DeadlineExceeded)
	}
	b.ReportMetric(longest.Seconds()*1e3, "longest-ms")
}
