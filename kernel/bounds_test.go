package kernel

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWiden(t *testing.T) { onEveryPath(t, testWiden[float32], testWiden[float64]) }

func testWiden[T Float](t *testing.T, s *Set[T]) {
	for _, n := range []int{1, 3, 4, 7, 16, 37} {
		fenced(t, fmt.Sprint(n), func(f *fence[T]) {
			low, high, row := f.values(n), f.values(n), f.values(n)
			wantLow, wantHigh := slices.Clone(low), slices.Clone(high)
			for c, v := range row {
				wantLow[c], wantHigh[c] = min(low[c], v), max(high[c], v)
			}
			assert.True(f.t, s.Widen(low, high, row))
			for c, v := range row {
				row[c] = T(math.NaN())
				assert.False(f.t, s.Widen(low, high, row), "a NaN in column %d", c)
				row[c] = v
			}
			assert.Equal(f.t, wantLow, low)
			assert.Equal(f.t, wantHigh, high)
			row[n-1] = T(math.Inf(-1))
			assert.False(f.t, s.Widen(low, high, row))
		})
	}
}
