package pass

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rprop/rprop/kernel"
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

// chainPlan returns the plan for a dense chain of the given sizes, inputs first.
func chainPlan(t *testing.T, sizes ...int) *Plan[float32] {
	var layers []Layer
	for i, units := range sizes[1:] {
		layers = append(layers, Layer{Units: units, From: []int{i - 1}})
	}
	net := NewNetwork[float32](Row{Inputs: sizes[0]}, layers)
	set, err := kernel.New[float32](kernel.Auto)
	require.NoError(t, err)
	return NewPlan(set, &net, &Data[float32]{Panels: &Panels[float32]{}}, PlanOptions[float32]{})
}

func TestALongUpdateHasEightPiecesOfWork(t *testing.T) {
	const workers, twoHundredMicroseconds = 8, 50 * leastShardCost
	for _, sizes := range [][]int{{8, 16, 1}, {20, 32, 16, 1}, {32, 64, 64, 1}, {128, 128, 128, 1}, {300, 128, 64, 1}, {784, 128, 10}, {256, 512, 512, 10}} {
		plan := chainPlan(t, sizes...)
		cost, l := plan.Cost(), &plan.net.Layers[0]
		for rows := 64; rows < 100_000; rows += rows / 8 {
			if int64(kernel.Lines[float32](rows))*cost.Line < twoHundredMicroseconds {
				continue
			}
			s := NewSharding[float32](0, rows, cost)
			pieces := s.Count
			if pieces < workers && isLarge(l.Units, l.Terms, kernel.PanelLines) {
				pieces = len(partsOf(plan.set, &kernel.Product[float32]{
					C: kernel.Fixed(newPanel[float32](l.Units)), A: kernel.Fixed(newPanel[float32](l.Terms)), B: kernel.Fixed(plan.net.Params),
					M: l.Units, K: l.Terms, Lines: kernel.PanelLines, CStride: 64, AStride: 64, BStrideM: 1, BStrideK: l.Stride,
				}, workers))
				assert.True(t, s.Count > 2 || s.SharesProducts(workers, cost), "%v on %d rows", sizes, rows)
			}
			assert.GreaterOrEqual(t, pieces, workers, "%v on %d rows", sizes, rows)
			assert.False(t, s.Count > 1 && s.SharesProducts(2, cost), "two workers take a shard each")
		}
		assert.Equal(t, 1, NewSharding[float32](64, 128, cost).Count, "one panel is never cut")
	}
	assert.Equal(t, 8, NewSharding[float32](0, 1000, chainPlan(t, 784, 128, 10).Cost()).Count)
}

func TestLargeTablesHaveFewShards(t *testing.T) {
	cost := Cost{Line: 20_000, Shard: 1 << 20, Grain: 16}
	assert.Equal(t, 1, NewSharding[float32](0, 1000, cost).Count)
	assert.Equal(t, 256, NewSharding[float32](0, 20_000_000, cost).Count)
}
