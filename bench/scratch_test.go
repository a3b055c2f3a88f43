package bench

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rprop/rprop"
	"github.com/rprop/rprop/internal/prepare"
	"github.com/rprop/rprop/internal/workload"
	"github.com/rprop/rprop/network"
)

// BenchmarkScratch reports the time of an epoch from a scratch file that the system
// has cached over that of one from memory. The smallest network reads rows fastest.
func BenchmarkScratch(b *testing.B) {
	for _, shape := range []workload.Shape{
		{Layers: []int{100, 8, 1}, Rows: 500_000}, {Layers: []int{32, 64, 64, 1}, Rows: 200_000}, {Layers: []int{784, 128, 10}, Rows: 30_000},
	} {
		b.Run(fmt.Sprint(shape.Layers), func(b *testing.B) {
			inMemory := newProblem[float32](b, shape)
			rows, err := prepare.Unpack(nil, inMemory.Data)
			require.NoError(b, err)
			data, err := network.Pack[float32](rows.X, rows.Y, network.PackOptions{InOrder: true, Scratch: network.Scratch{Always: true}})
			require.NoError(b, err)
			onDisk := &workload.Problem[float32]{Spec: inMemory.Spec, Data: data}
			for _, batch := range []int{0, 256} {
				b.Run(fmt.Sprint("batch=", batch), func(b *testing.B) {
					memory, disk := warmTrainer(b, inMemory, rprop.Config{Batch: batch}), warmTrainer(b, onDisk, rprop.Config{Batch: batch})
					memoryTime, diskTime := math.Inf(1), math.Inf(1)
					for b.Loop() {
						memoryTime = min(memoryTime, fastest(2, func() { memory.Step() }))
						diskTime = min(diskTime, fastest(2, func() { disk.Step() }))
					}
					b.ReportMetric(diskTime/memoryTime, "disk/memory")
				})
			}
		})
	}
}
