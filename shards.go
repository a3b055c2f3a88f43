package rprop

import (
	"math/bits"

	"github.com/rprop/rprop/kernel"
)

// sharding cuts the rows from first up to end into shards. It depends on the
// shape alone, as it sets the order of the additions.
type sharding struct {
	first, end int
	count      int // a power of two, which divides evenly among most numbers of cores
	grain      int // shards meet at multiples of it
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
)

// newSharding takes the finest grain, and the cost of a line, from a [network.Plan].
func newSharding[T Float](first, end, grain int, lineCost int64) sharding {
	s := sharding{first: first, end: end, count: 1, grain: grain}
	lines, panels := s.touched(kernel.Lanes[T]()), s.touched(kernel.PanelRows[T]())
	if cost := int64(lines) * lineCost; 2*cost >= 3*leastShardCost && s.touched(grain) > 1 && worthHalving(lines, lineCost) {
		s.count = max(2, min(int(min(cost/leastShardCost, ampleShards)), panels/leastShardPanels))
	}
	s.count = 1 << (bits.Len(uint(max(s.count, 2*panels/mostShardPanels))) - 1)
	if s.count > fewShards {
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
	return lines >= 4
}

// touched returns how many groups of so many rows have some of the sharding's.
func (s *sharding) touched(rows int) int { return (s.end-1)/rows - s.first/rows + 1 }

// start returns the first row of a shard, or the end for one past the last.
func (s *sharding) start(shard int) int {
	switch shard {
	case 0:
		return s.first
	case s.count:
		return s.end
	}
	// Rounding up gives the longer shards to the caller, who starts first.
	before := (int64(s.touched(s.grain))*int64(shard) + int64(s.count) - 1) / int64(s.count)
	return (s.first/s.grain + int(before)) * s.grain
}
