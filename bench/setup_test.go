package bench

import (
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rprop/rprop"
	"github.com/rprop/rprop/internal/workload"
	"github.com/rprop/rprop/kernel"
	"github.com/rprop/rprop/network"
)

// BenchmarkSetUp reports the epochs that checking, scaling and packing take as
// long as, into pages that are new from the system.
//
// A virtual machine may hand idle pages back to its host, and then waits for
// each. So it also reports one set-up after a pause, beside the time that merely
// touching as much memory takes then.
func BenchmarkSetUp(b *testing.B) {
	eachShape(b, []string{"tall", "tabular", "mnist"}, func(b *testing.B, shape workload.Shape) {
		trainer := warmTrainer(b, newProblem[float32](b, shape), rprop.Config{})
		epoch := fastest(5, func() { trainer.Step() })
		x, y := workload.Rows[float32](shape)
		ones := slices.Repeat([]float64{1}, len(x[0]))
		pack := func() {
			_, err := network.Pack[float32](network.Rows(x), network.Rows(y), network.PackOptions{Input: network.Scaling{Offset: ones, Scale: ones}})
			require.NoError(b, err)
		}
		b.ReportAllocs()
		for b.Loop() {
			b.StopTimer()
			debug.FreeOSMemory()
			b.StartTimer()
			pack()
		}
		b.ReportMetric(b.Elapsed().Seconds()/float64(b.N)/epoch, "epochs")
		b.ReportMetric(afterPause(pack)/epoch, "epochs-after-pause")
		b.ReportMetric(afterPause(func() { touch(len(x) * (len(x[0]) + len(y[0]))) })/epoch, "epochs-to-touch")
	})
}

func afterPause(run func()) (seconds float64) {
	debug.FreeOSMemory()
	time.Sleep(6 * time.Second) // Linux reports free pages in rounds, two seconds apart
	return fastest(1, run)
}

// touch writes to each page of so many new values, on all cores.
func touch(values int) {
	var done sync.WaitGroup
	for part := range slices.Chunk(kernel.Alloc[float32](values), values/runtime.GOMAXPROCS(0)+1) {
		done.Go(func() {
			for page := range slices.Chunk(part, os.Getpagesize()/4) {
				page[0] = 1
			}
		})
	}
	done.Wait()
}
