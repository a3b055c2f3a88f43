package pass

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestShardsSuitTheShape(t *testing.T) {
	const lineRows, panelRows = 16, 64
	for _, rows := range []int{1, 17, 50, 64, 65, 130, 546, 1025, 3600, 1_000_000, math.MaxInt32 - 100} {
		for _, first := range []int{0, 15, 63, 100} {
			for _, cost := range []int64{10, 5000, 40_000, 1 << 30} {
				for _, grain := range []int{lineRows, panelRows} {
					s, what := NewSharding[float32](first, first+rows, Cost{Line: cost, Grain: grain}), fmt.Sprint(rows, first, cost, grain)
					shortest, longest := rows, 0
					for shard := range s.Count {
						length := s.Start(shard+1) - s.Start(shard)
						shortest, longest = min(shortest, length), max(longest, length)
						if shard > 0 && s.Start(shard)%grain != 0 {
							t.Fatalf("shard %d of %s starts at row %d", shard, what, s.Start(shard))
						}
					}
					assert.Positive(t, shortest, what)
					assert.LessOrEqual(t, longest, mostShardPanels*panelRows, what)
					assert.Less(t, longest-shortest, 3*s.grain, what)
					assert.True(t, s.Count > 1 || rows < 546 || cost < 5000, what)
				}
			}
		}
	}
}

func TestFewShardsMeetWithinAPanel(t *testing.T) {
	s := NewSharding[float32](0, 546, Cost{Line: 1 << 14, Grain: 16})
	assert.Equal(t, []int{0, 288, 546}, []int{s.Start(0), s.Start(1), s.Start(2)})
}

func TestLargeTablesHaveFewShards(t *testing.T) {
	cost := Cost{Line: 20_000, Shard: 1 << 20, Grain: 16}
	assert.Equal(t, 1, NewSharding[float32](0, 1000, cost).Count)
	assert.Equal(t, 256, NewSharding[float32](0, 20_000_000, cost).Count)
}
