package rprop

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var largeFits = []struct {
	rows, inputs int
	hidden       []int
}{{100000, 32, []int{64, 64}}, {60000, 784, []int{128}}}

func largeFit(b *testing.B, run func(b *testing.B, x, y [][]float32, opts Options)) {
	for _, c := range largeFits {
		b.Run(fmt.Sprintf("%dx%d", c.rows, c.inputs), func(b *testing.B) {
			run(b, uniformRows[float32](1, c.rows, c.inputs, 0, 1), uniformRows[float32](2, c.rows, 1, 0, 1), Options{Hidden: c.hidden})
		})
	}
}

// BenchmarkFitSetUp reports what comes before the first epoch and after the last,
// which should each take under three epochs' time.
func BenchmarkFitSetUp(b *testing.B) {
	largeFit(b, func(b *testing.B, x, y [][]float32, opts Options) {
		var setUp, epoch, finish time.Duration
		var ends [6]time.Duration
		opts.Epochs, opts.Patience, opts.OnEpoch = len(ends), -1, func(p Progress) bool {
			ends[p.Number-1] = p.Elapsed
			return false
		}
		for b.Loop() {
			_, report := mustFit(b, x, y, opts)
			one := (ends[5] - ends[0]) / 5
			setUp, epoch, finish = setUp+ends[0]-one, epoch+one, finish+report.Elapsed-ends[5]
		}
		b.ReportMetric(epoch.Seconds()*1000/float64(b.N), "ms/epoch")
		b.ReportMetric(float64(setUp)/float64(epoch), "epochs-before")
		b.ReportMetric(float64(finish)/float64(epoch), "epochs-after")
	})
}

// BenchmarkFitCancellation reports the longest wait, which should be under 100 ms,
// for deadlines that fall in the set-up and in the first epochs.
func BenchmarkFitCancellation(b *testing.B) {
	largeFit(b, func(b *testing.B, x, y [][]float32, opts Options) {
		var longest time.Duration
		for b.Loop() {
			for limit := time.Millisecond; limit < 300*time.Millisecond; limit *= 2 {
				ctx, cancel := context.WithTimeout(b.Context(), limit)
				_, report, err := Fit(ctx, x, y, opts)
				cancel()
				require.NoError(b, err)
				longest = max(longest, report.Elapsed-limit)
			}
		}
		b.ReportMetric(longest.Seconds()*1000, "longest-ms")
	})
}
