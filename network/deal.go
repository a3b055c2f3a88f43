package network

import (
	"github.com/rprop/rprop/internal/pass"
	"github.com/rprop/rprop/internal/scratch"
	"github.com/rprop/rprop/kernel"
	"github.com/rprop/rprop/parallel"
)

// Rows that are fetched from a disk in shuffled order cost a seek each. So they are
// packed in two sweeps. The first reads them in rising order, and deals each to the
// pile of panels that it will end up in. The second puts each pile in order, in memory.

// A pile is about pileBytes, or diskPileBytes in a file, of which each pile keeps a large
// page resident while it is dealt to.
const pileBytes, diskPileBytes = 8 << 20, 32 << 20

// mayBeOnDisk reports whether packing should avoid random access.
func (p *packer[T, S]) mayBeOnDisk() bool {
	return p.stored.Block.OnDisk() || p.x.block().OnDisk() ||
		p.x.fill != nil && int64(p.x.Len())*int64(p.x.Columns()*sizeOf[S]()) > scratch.ResidentBytes/2
}

// packInPiles has the same result as a plain run of p.
func (p *packer[T, S]) packInPiles(pool *parallel.Pool) error {
	d, features := p.stored, p.stored.Features()
	pileRows := p.rowsIn(pileBytes)
	if d.Block.OnDisk() {
		pileRows = p.rowsIn(diskPileBytes)
	}
	if err := p.deal(pool, pileRows); err != nil {
		return err
	}
	p.slots = make([]int32, min(pileRows, d.Rows))
	if block := scratch.Anonymous(len(p.slots) * features * sizeOf[T]()); block != nil { // which leaves no garbage resident
		defer block.Close()
		p.pile = scratch.Values[T](block)
	} else {
		p.pile = make([]T, len(p.slots)*features)
	}
	var entries pass.SparseRows[T]
	for ; p.pileStart < d.Rows && !p.faulty.Load() && !parallel.Stopped(p.stop); p.pileStart += min(pileRows, d.Rows-p.pileStart) {
		rows := min(pileRows, d.Rows-p.pileStart)
		panels := d.Values[p.pileStart*features:][:roundUp(rows, kernel.PanelRows[T]())*features]
		pool.Run(parallel.Chunks(rows*features), &copier[T]{p.pile, panels})
		for slot := range rows {
			p.slots[p.placeOf(slot)] = int32(slot)
		}
		if d.SparseWidth > 0 {
			p.orderEntries(&entries, rows)
		}
		clear(panels[len(panels)-d.PanelLength():]) // whose last lines may get no rows
		pool.Run((rows-1)/p.taskRows+1, p)
		d.Block.Evict()
		p.arena.Evict()
	}
	return nil
}

// copier is the job of copying a vector, a chunk at a time.
type copier[T Float] struct{ dst, src []T }

func (c *copier[T]) Do(_, chunk int) {
	copy(parallel.Chunk(c.dst, chunk), parallel.Chunk(c.src, chunk))
}

// rowsIn returns the whole tasks of rows that take about so many bytes.
func (p *packer[T, S]) rowsIn(bytes int) int {
	values := p.stored.Features() + 2*(len(p.stored.Sparse.Values)/p.stored.Rows)
	return (1 + bytes/(p.taskRows*values*sizeOf[T]())) * p.taskRows
}

// placeOf returns the place in its pile that a slot's row is meant for.
func (p *packer[T, S]) placeOf(slot int) int {
	return int(p.pile[slot*p.stored.Features()+p.stored.Inputs])
}

// orderEntries moves the sparse parts of the pile's rows to their places, by way of a buffer.
func (p *packer[T, S]) orderEntries(buffer *pass.SparseRows[T], rows int) {
	s := &p.stored.Sparse
	starts := s.Starts[p.pileStart:][:rows+1]
	buffer.Indexes = append(buffer.Indexes[:0], s.Indexes[starts[0]:starts[rows]]...)
	buffer.Values = append(buffer.Values[:0], s.Values[starts[0]:starts[rows]]...)
	from := 0
	for slot := range rows {
		first, end := starts[p.placeOf(slot)], starts[p.placeOf(slot)+1]
		copy(s.Indexes[first:end], buffer.Indexes[from:])
		from += copy(s.Values[first:end], buffer.Values[from:])
	}
}

// deal stages each row in the next free slot of its pile.
func (p *packer[T, S]) deal(pool *parallel.Pool, pileRows int) error {
	arena := p.arena.Temporary()
	defer arena.Close()
	places, ends, err := placesByRow(arena, p.order, p.x.Len())
	if err != nil {
		return err
	}
	defer p.stored.Block.Evict()
	job := &dealer[T, S]{packer: p}
	next, row := make([]move, (len(places)-1)/pileRows+1), int32(0) // for each pile
	for pile := range next {
		if next[pile].slot = int32(pile * pileRows); p.x.sparse != nil {
			next[pile].entry = p.stored.Sparse.Starts[pile*pileRows]
		}
	}
	const roundBytes = 4 << 20
	for round, first := 1, 0; first < len(places) && !parallel.Stopped(p.stop); round, first = round+1, first+len(job.moves) {
		if arena.Evict(); round%(len(next)/2+1) == 0 { // it costs a fault for each pile
			p.stored.Block.Evict()
		}
		job.moves = job.moves[:0]
		for i, place := range places[first:][:min(p.rowsIn(roundBytes), len(places)-first)] {
			for int(ends[row]) <= first+i {
				row++
			}
			m := &next[int(place)/pileRows]
			m.row, m.place = row, place%int32(pileRows)
			job.moves = append(job.moves, *m)
			if m.slot++; p.x.sparse != nil {
				m.entry += p.x.sparseLength(row)
			}
		}
		pool.Run((len(job.moves)-1)/p.taskRows+1, job)
	}
	return nil
}

// placesByRow returns the places in order, sorted by which of so many rows each holds,
// and where the places of each row end.
func placesByRow(arena *scratch.Arena, order []int32, rows int) (places, ends []int32, err error) {
	if ends, err = scratch.Make[int32](arena, rows+1); err != nil {
		return nil, nil, err
	}
	if places, err = scratch.Make[int32](arena, len(order)); err != nil {
		return nil, nil, err
	}
	for _, r := range order {
		ends[r+1]++
	}
	for r := range rows {
		ends[r+1] += ends[r]
	}
	for place, r := range order {
		places[ends[r]] = int32(place)
		ends[r]++
	}
	return places, ends, nil
}

// move takes one of the caller's rows to a slot, on its way to a place in the same pile.
type move struct {
	row, slot, place int32
	entry            int // where its sparse part goes meanwhile
}

// dealer is the job of making some moves.
type dealer[T, S Float] struct {
	*packer[T, S]
	moves []move
}

func (d *dealer[T, S]) Do(worker, task int) {
	space, features, moves := d.space(worker), d.stored.Features(), d.moves[task*d.taskRows:]
	for _, m := range moves[:min(d.taskRows, len(moves))] {
		if parallel.Stopped(d.stop) {
			return
		}
		staged := d.stored.Values[int(m.slot)*features:][:features]
		d.stage(staged, space, int(m.row))
		staged[d.stored.Inputs] = T(m.place) // in the column that will become the constant one
		if d.x.sparse != nil && !putSparse(&d.stored.Sparse, m.entry, &d.x, int(m.row)) {
			d.faulty.Store(true)
		}
	}
}
