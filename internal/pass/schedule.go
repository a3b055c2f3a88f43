package pass

import "github.com/rprop/rprop/kernel"

// Schedule is a way for workers to compute some shards. All give the same result.
type Schedule int

// The schedules.
const (
	ByShards   Schedule = iota // each takes whole shards
	ByProducts                 // all take one shard after another, and share its large products
	ByPhases                   // they are a [Team]
)

// Schedule returns the quickest way for so many workers to compute count of the shards.
func (s *Sharding) Schedule(count, workers int) Schedule {
	if count >= workers || !s.divisible {
		return ByShards
	}
	return s.quickest(count, workers)
}

func (s *Sharding) quickest(count, workers int) Schedule {
	// All times are in a Cost's units. Sharing adds a third, for the hand-offs.
	cost, team, part := &s.cost, int64(workers), s.Count/count
	lines := int64(max(s.lines/part, 1))
	work, large, clearing := lines*cost.Line, lines*cost.Large, int64(count)*cost.Shard/2
	best, least := ByShards, (work+clearing)/int64(count)
	if byProducts := work - large + clearing + large*4/3/team; byProducts < least {
		best, least = ByProducts, byProducts
	}
	if work+clearing < longUpdate {
		return best
	}
	// Two thirds of the work are in the first phase, where each slice of rows reads all the weights.
	slices := min(team, int64(max(s.touched(cost.Grain)/part, 1)))
	work += large / min(lines/slices, kernel.PanelLines)
	if byPhases := (2*work/slices+work/team)*4/9 + clearing/team; byPhases < least {
		return ByPhases
	}
	return best
}
