package pass

import (
	"math/bits"

	"github.com/rprop/rprop/kernel"
)

// Sharding cuts the rows from First up to End into shards. It depends on the
// shape alone, as it sets the order of the additions. Any aligned range of 2ⁿ
// shards is a subtree of their sum, which can be computed on its own.
type Sharding struct {
	First, End int
	Count      int // a power of two, which divides evenly among most numbers of cores
	grain      int // shards meet at multiples of it
	lines      int
	cost       Cost
	divisible  bool // workers might gain by sharing a shard
}

const (
	// leastShardCost is about 4 µs of work, which repays a hand-off to another core.
	leastShardCost = 1 << 15
	// A shard of leastShardPanels costs some fifty times as much as adding its gradient to another's.
	leastShardPanels = 4
	// mostShardPanels bounds a chain of additions, and with it the rounding error.
	mostShardPanels = 128
	// ampleShards keeps 64 cores busy and evenly loaded.
	ampleShards = 256
	// A panel that is cut in two costs more than a whole one. Only fewShards repay
	// that by being more even.
	fewShards = 4
	// A longUpdate, of about 130 µs, has work for manyPieces cores. Its shards may be
	// as short as two panels, which costs a core or two under 2%.
	longUpdate, manyPieces = 1 << 20, 8
	// A shard's rows take at least tableShare times as long as clearing and adding its tables.
	tableShare = 64
)

// NewSharding returns the shards of the rows from first up to end.
func NewSharding[T Float](first, end int, cost Cost) Sharding {
	s := Sharding{First: first, End: end, Count: 1, grain: cost.Grain, cost: cost}
	lines, panels := s.touched(kernel.Lanes[T]()), s.touched(kernel.PanelRows[T]())
	work := int64(lines) * cost.Line
	s.lines, s.divisible = lines, cost.Large > 0 || work+manyPieces*cost.Shard >= longUpdate
	if 2*work >= 3*leastShardCost && s.touched(s.grain) > 1 && worthHalving(lines, cost.Line) {
		s.Count = max(2, min(int(min(work/leastShardCost, ampleShards)), panels/leastShardPanels))
	}
	if work >= longUpdate {
		s.Count = max(s.Count, min(manyPieces, panels/2))
	}
	s.Count = max(s.Count, 2*panels/mostShardPanels)
	if cost.Shard > 0 {
		s.Count = int(min(int64(s.Count), max(work/(tableShare*cost.Shard), 1)))
	}
	s.Count = 1 << (bits.Len(uint(s.Count)) - 1)
	if s.Count > fewShards {
		s.grain = kernel.PanelRows[T]()
	}
	return s
}

// worthHalving is false for rows too few to repay a second pass over the weights.
// Workers then share each large product instead.
func worthHalving(lines int, lineCost int64) bool {
	const mediumNetwork, largeNetwork = 3 << 14, 1 << 19
	switch {
	case lineCost > largeNetwork:
		return lines >= 32
	case lineCost > mediumNetwork:
		return lines >= 6
	}
	return lines > kernel.PanelLines
}

// touched returns how many groups of so many rows have some of the sharding's.
func (s *Sharding) touched(rows int) int { return (s.End-1)/rows - s.First/rows + 1 }

// Rows returns the rows of a shard.
func (s *Sharding) Rows(shard int) Span { return Span{s.Start(shard), s.Start(shard + 1)} }

// Start returns the first row of a shard, or the end for one past the last.
func (s *Sharding) Start(shard int) int {
	switch shard {
	case 0:
		return s.First
	case s.Count:
		return s.End
	}
	// Rounding up gives the longer shards to the caller, who starts first.
	before := (int64(s.touched(s.grain))*int64(shard) + int64(s.Count) - 1) / int64(s.Count)
	return (s.First/s.grain + int(before)) * s.grain
}
