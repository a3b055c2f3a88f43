package dataset_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rprop/rprop/dataset"
)

// BenchmarkReadCSV reads the kind of table that bench/peers/read_csv.py times.
// All that it allocates, over the size of the float32 matrix, bounds its peak memory.
func BenchmarkReadCSV(b *testing.B) {
	const rows, columns = 1_000_000, 32
	var text []byte
	for i := range columns {
		text = fmt.Appendf(text, "x%d,", i)
	}
	random := rand.New(rand.NewPCG(1, 1))
	for range rows {
		text[len(text)-1] = '\n'
		for range columns {
			text = append(strconv.AppendFloat(text, random.NormFloat64(), 'f', 6, 64), ',')
		}
	}
	text[len(text)-1] = '\n'
	b.SetBytes(int64(len(text)))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for b.Loop() {
		_, err := dataset.Read[float32](dataset.Source{Data: bytes.NewReader(text)}, dataset.Options{})
		require.NoError(b, err)
	}
	runtime.ReadMemStats(&after)
	b.ReportMetric(float64(after.TotalAlloc-before.TotalAlloc)/float64(b.N)/(4*rows*columns), "matrices/op")
}
