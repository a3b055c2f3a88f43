package pass

import (
	"github.com/rprop/rprop/kernel"
	"github.com/rprop/rprop/parallel"
)

// Team lets many workers compute a few shards, with the bits that one [Backprop]
// gives each. It works in rounds of two phases, neither of which changes the order
// of a sum. First, slices of rows go forward and back, and every layer's outputs and
// deltas are kept. Then each part of a gradient is summed over those rows in turn.
type Team[T Float] struct {
	plan    *Plan[T]
	pool    *parallel.Pool
	parts   [][]part       // the tasks of the second phase, for each shard
	workers []*Backprop[T] // for the first phase
	states  []*shardState[T]

	// These describe the run in hand.
	shards []Shard[T]
	slices []rowSlice
	stop   <-chan struct{}
}

// Shard is some rows, and their results as from [Backprop.Run]. All the shards of a
// run have a Gradient, or none has.
type Shard[T Float] struct {
	Rows     Span
	Gradient []T
	Loss     float64
}

// shardState is what a shard carries from phase to phase, and from round to round.
type shardState[T Float] struct {
	blocks      []Span // all of them
	round       Span   // those in hand
	kept        []T
	panelLosses []T
	losses      rowLosses[T]
	summers     []*Backprop[T] // for each part
}

// rowSlice is the stored rows from one line of a panel on, of which those in counted count.
type rowSlice struct {
	shard, panel int // the latter among those of the round
	first, skip  int // skip is where the panel's first slice starts in it
	counted      Span
}

// roundPanels is about the most in a round, whose outputs and deltas should stay in the caches.
const roundPanels = 32

// NewTeam returns a team of the pool's workers.
func (p *Plan[T]) NewTeam(pool *parallel.Pool) *Team[T] {
	t := &Team[T]{plan: p, pool: pool, parts: p.cutGradient(pool.Workers())}
	for range pool.Workers() {
		t.workers = append(t.workers, p.newBackprop(nil, true))
	}
	return t
}

// cutGradient returns at least so many tasks of like cost, if the layers can be cut
// so finely. Each has a part of every layer, which is mostly nothing.
func (p *Plan[T]) cutGradient(tasks int) (parts [][]part) {
	costs, total := make([][2]int64, len(p.net.Layers)), int64(0)
	for i := range p.net.Layers {
		if l := &p.net.Layers[i]; !l.Frozen {
			costs[i] = [2]int64{int64(l.Terms) * int64(l.Units), p.lookupCost(l) / 2}
			total += costs[i][0] + costs[i][1]
		}
	}
	most, room := max(total/int64(tasks), 1), int64(0)
	add := func(layer int, cost int64, finest int, of func(*part) *share) {
		count := int(min((cost+most-1)/most, int64(finest)))
		for index := range count {
			if count > 1 || cost > room { // small layers join the task before
				parts, room = append(parts, make([]part, len(costs))), most
			}
			*of(&parts[len(parts)-1][layer]), room = share{index, count}, room-cost/int64(count)
		}
	}
	for i, cost := range costs {
		l := &p.net.Layers[i]
		columns := max(len(p.net.RampTables), len(p.net.CategoryTables), min(p.net.Sparse, 1)*kernel.Lines[T](l.Units))
		add(i, cost[0], l.Terms, func(p *part) *share { return &p.matrix })
		add(i, cost[1], columns, func(p *part) *share { return &p.tables })
	}
	return parts
}

// Run sets the results of the shards. Once stop is closed it soon returns, and they mean nothing.
func (t *Team[T]) Run(shards []Shard[T], stop <-chan struct{}) {
	t.stop = stop
	t.begin(shards)
	withGradient := shards[0].Gradient != nil
	if withGradient {
		t.pool.Run(len(shards)*len(t.workers), (*clearJob[T])(t))
	}
	for t.nextRound() {
		t.pool.Run(len(t.slices), (*sliceJob[T])(t))
		if t.addLosses(); withGradient {
			t.pool.Run(len(shards)*len(t.parts), (*partJob[T])(t))
		}
	}
	for i := range shards {
		shards[i].Loss = t.states[i].losses.take()
	}
}

func (t *Team[T]) begin(shards []Shard[T]) {
	t.shards = shards
	for len(t.states) < len(shards) {
		t.states = append(t.states, &shardState[T]{losses: newRowLosses[T](), summers: make([]*Backprop[T], len(t.parts))})
	}
	for i, shard := range shards {
		s := t.states[i]
		s.blocks, s.round = s.blocks[:0], Span{}
		for block := range t.plan.blocks(shard.Rows.First, shard.Rows.End) {
			s.blocks = append(s.blocks, block)
		}
	}
}

// nextRound takes the next blocks of each shard, and cuts them into a slice for each
// worker or more. It reports whether there were any.
func (t *Team[T]) nextRound() bool {
	rows, total := kernel.PanelRows[T](), 0
	for _, s := range t.states[:len(t.shards)] {
		panels := 0
		s.round.First = s.round.End
		for ; s.round.End < len(s.blocks) && panels*len(t.shards) < roundPanels; s.round.End++ {
			block := s.blocks[s.round.End]
			panels, total = panels+panelsOf[T](block), total+block.End-block.First
		}
		if len(s.panelLosses) < panels*rows {
			s.kept, s.panelLosses = t.workers[0].newKept(panels), newPanel[T](panels)
		}
	}
	length := rows // the longer a slice, the more use it makes of each weight
	for length > t.plan.grain && total/length < len(t.workers) {
		length /= 2
	}
	t.slices = t.slices[:0]
	for shard, s := range t.states[:len(t.shards)] {
		panel := 0
		for _, block := range s.blocks[s.round.First:s.round.End] {
			for row, skip := t.plan.startOf(block); row < block.End; row, skip, panel = row+min(rows, block.End-row), 0, panel+1 {
				for at := skip; at < min(rows, block.End-row); at += length {
					end := row + min(at+length, rows, block.End-row)
					t.slices = append(t.slices, rowSlice{shard, panel, row + at, skip, Span{block.First, end}})
				}
			}
		}
	}
	return total > 0
}

// lossesOf returns the slice's losses, and their place among a shard's sums.
func (t *Team[T]) lossesOf(r *rowSlice) (losses []T, first int) {
	rows := kernel.PanelRows[T]()
	return t.states[r.shard].panelLosses[r.panel*rows+r.first%rows:][:roundUp(r.counted.End-r.first, t.plan.grain)], r.first%rows - r.skip
}

func (t *Team[T]) addLosses() {
	for i := range t.slices {
		r := &t.slices[i]
		total := &t.states[r.shard].losses
		losses, first := t.lossesOf(r)
		for at, loss := range losses {
			total.sums[first+at] += loss
		}
		total.rows = max(total.rows, first+r.counted.End-r.first)
	}
}

type clearJob[T Float] Team[T]

func (t *clearJob[T]) Do(_, task int) {
	gradient, own := t.shards[task/len(t.workers)].Gradient, share{task % len(t.workers), len(t.workers)}
	for _, s := range t.plan.summed {
		stretch := own.of(s.End - s.First)
		clear(gradient[s.First:][stretch.First:stretch.End])
	}
}

type sliceJob[T Float] Team[T]

func (t *sliceJob[T]) Do(worker, task int) {
	r, b, want := &t.slices[task], t.workers[worker], deltasOnly
	if t.shards[0].Gradient == nil {
		want = lossOnly
	}
	b.panelKept.MoveTo(t.states[r.shard].kept[r.panel*b.keptLength+r.first%kernel.PanelRows[T]():])
	b.runPanel(want, r.first, r.counted, t.stop)
	losses, _ := (*Team[T])(t).lossesOf(r)
	copy(losses, b.losses.sums)
	clear(b.losses.sums)
}

type partJob[T Float] Team[T]

func (t *partJob[T]) Do(_, task int) {
	shard, part := task/len(t.parts), task%len(t.parts)
	s := t.states[shard]
	if s.round.empty() {
		return
	}
	if s.summers[part] == nil {
		s.summers[part] = t.plan.newBackprop(t.parts[part], true)
	}
	b, kept, want := s.summers[part], s.kept, nextSums
	if b.gradient.MoveTo(t.shards[shard].Gradient); s.round.First == 0 {
		want = firstSums
	}
	for _, block := range s.blocks[s.round.First:s.round.End] {
		b.runBlock(want, block, kept, t.stop)
		kept, want = kept[panelsOf[T](block)*b.keptLength:], nextSums
	}
	if s.round.End == len(s.blocks) {
		kernel.Run(b.sumHistograms)
	}
}
