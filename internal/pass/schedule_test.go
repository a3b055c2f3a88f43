package pass

import (
	"fmt"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rprop/rprop/kernel"
	"github.com/rprop/rprop/parallel"
)

// chainPlan returns the plan for a chain of layers, on many rows that are not there.
func chainPlan(t *testing.T, row Row, stored int, units ...int) *Plan[float32] {
	const rows = 1 << 17
	layers := []Layer{{Units: units[0], From: []int{Numbers, Lookups}}}
	for i, n := range units[1:] {
		layers = append(layers, Layer{Units: n, From: []int{i}})
	}
	net := NewNetwork[float32](row, layers)
	set, err := kernel.New[float32](kernel.Auto)
	require.NoError(t, err)
	panels := &Panels[float32]{Rows: rows, Sparse: SparseRows[float32]{Values: make([]float32, rows*stored)}}
	return NewPlan(set, &net, &Data[float32]{Panels: panels, Spans: []Span{{0, rows}}, Ends: []int{rows}}, PlanOptions[float32]{})
}

func TestALongUpdateHasEightPiecesOfWork(t *testing.T) {
	const workers, twoHundredMicroseconds = 8, 50 * leastShardCost
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(workers))
	pool := parallel.NewPool(workers)
	defer pool.Close()
	if pool.Workers() < workers {
		t.Skip("WebAssembly has one thread")
	}
	numbers := func(n int) Row { return Row{Inputs: n} }
	table := Row{Inputs: 40, Categories: slices.Repeat([]int{1000}, 10), Knots: slices.Repeat([][]float64{{0, 1, 2}}, 30)}
	for name, plan := range map[string]*Plan[float32]{
		"tall": chainPlan(t, numbers(8), 0, 16, 1), "tabular": chainPlan(t, numbers(32), 0, 64, 64, 1),
		"mnist": chainPlan(t, numbers(784), 0, 128, 10), "wide": chainPlan(t, numbers(256), 0, 512, 512, 10),
		"narrow": chainPlan(t, numbers(64), 0, 64, 64, 64, 64, 1), "deep": chainPlan(t, numbers(10), 0, slices.Repeat([]int{80}, 100)...),
		"table": chainPlan(t, table, 0, 64, 32, 1), "levels": chainPlan(t, Row{Inputs: 5, Categories: []int{200_000}}, 0, 16, 16, 1),
		"sparse": chainPlan(t, Row{Sparse: 50_000}, 20, 128, 1),
	} {
		cost, team := plan.Cost(), plan.NewTeam(pool)
		for rows := 16; rows < 100_000; rows += rows / 3 {
			s, what := NewSharding[float32](0, rows, cost), fmt.Sprint(name, " on ", rows, " rows")
			if int64(s.lines)*cost.Line+cost.Shard < twoHundredMicroseconds {
				continue
			}
			if s.Count > 1 {
				assert.Equal(t, ByShards, s.Schedule(s.Count, 2), "two workers take a shard each: %s", what)
			}
			switch s.Schedule(s.Count, workers) {
			case ByShards:
				assert.GreaterOrEqual(t, s.Count, workers, what)
			case ByProducts:
				l := &plan.net.Layers[0]
				parts := partsOf(plan.set, &kernel.Product[float32]{
					C: kernel.Fixed(newPanel[float32](l.Units)), A: kernel.Fixed(newPanel[float32](l.Terms)), B: kernel.Fixed(plan.net.Params),
					M: l.Units, K: l.Terms, Lines: min(s.lines, kernel.PanelLines), CStride: 64, AStride: 64, BStrideM: 1, BStrideK: l.Stride,
				}, workers)
				assert.GreaterOrEqual(t, len(parts), workers, what)
			case ByPhases:
				shards := make([]Shard[float32], s.Count)
				for i := range shards {
					shards[i].Rows = s.Rows(i)
				}
				team.begin(shards)
				team.nextRound()
				assert.GreaterOrEqual(t, len(team.slices), min(workers, s.lines), "a line of rows is never cut: %s", what)
				assert.GreaterOrEqual(t, s.Count*len(team.parts), workers, what)
			}
		}
	}
	assert.Equal(t, 8, NewSharding[float32](0, 1000, chainPlan(t, numbers(784), 0, 128, 10).Cost()).Count)
}
