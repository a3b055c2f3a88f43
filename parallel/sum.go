package parallel

import (
	"math/bits"
	"slices"
)

// Sum adds up one vector from each shard of a job, along a binary tree that
// depends on the number of shards alone. Floating-point addition is commutative,
// so the total has the same bits whichever workers make it.
//
// A worker adds two neighbours as soon as it holds both, so that it needs about
// log₂(shards) vectors, and the rest are added at the end.
type Sum[T any] struct {
	pool      *Pool
	newVector func() []T
	add       func(dst, src []T)
	shards    int
	stores    []store[T]
	final     finalAdditions[T]
	roots     []subtotal[T]
}

// store is one worker's vectors. They never change hands.
type store[T any] struct {
	vectors [][]T
	free    [][]T
	held    []subtotal[T]
	_       [cacheLine]byte
}

// subtotal is the sum of 2^level shards from index·2^level on.
type subtotal[T any] struct {
	level, index int
	vector       []T
	scalar       float64
}

// NewSum returns a Sum for jobs on pool. newVector returns vectors of one length,
// and add does dst += src on any matching parts of two of them.
func NewSum[T any](pool *Pool, newVector func() []T, add func(dst, src []T)) *Sum[T] {
	s := &Sum[T]{pool: pool, newVector: newVector, add: add, stores: make([]store[T], pool.Workers())}
	s.final.add = add
	return s
}

// Begin starts a sum over the given number of shards, and gives up the last total.
func (s *Sum[T]) Begin(shards int) {
	s.shards = shards
	for i := range s.stores {
		if st := &s.stores[i]; len(st.held) > 0 || len(st.free) < len(st.vectors) {
			st.held, st.free = st.held[:0], append(st.free[:0], st.vectors...)
		}
	}
}

// Vector returns a vector, with old contents, for a worker to fill and [Sum.Put].
func (s *Sum[T]) Vector(worker int) []T {
	st := &s.stores[worker]
	if len(st.free) == 0 {
		st.vectors = append(st.vectors, s.newVector())
		st.free = slices.Grow(st.free, len(st.vectors))
		st.held = slices.Grow(st.held, len(st.vectors))
		return st.vectors[len(st.vectors)-1]
	}
	vector := st.free[len(st.free)-1]
	st.free = st.free[:len(st.free)-1]
	return vector
}

// Sole returns a vector, with old contents, for a job of one shard, which needs no
// sum. Like [Sum.Begin], it gives up the last total.
func (s *Sum[T]) Sole() []T {
	if vectors := s.stores[0].vectors; len(vectors) > 0 {
		return vectors[0]
	}
	return s.Vector(0)
}

// Put adds a shard's vector to the sum, and a number that is summed beside it.
// Either all shards give a nil vector, or none does.
func (s *Sum[T]) Put(worker, shard int, vector []T, scalar float64) {
	st := &s.stores[worker]
	st.held = s.join(st.held, subtotal[T]{0, shard, vector, scalar}, func(dst, src []T) {
		s.add(dst, src)
		st.free = append(st.free, src)
	})
}

// join adds t to held, merging it with its sibling for as long as held has one.
func (s *Sum[T]) join(held []subtotal[T], t subtotal[T], merge func(dst, src []T)) []subtotal[T] {
	for top := bits.Len(uint(s.shards - 1)); t.level < top; t.level, t.index = t.level+1, t.index/2 {
		if (t.index^1)<<t.level >= s.shards {
			continue // the last subtotal of its level has no sibling
		}
		i := slices.IndexFunc(held, func(h subtotal[T]) bool { return h.level == t.level && h.index == t.index^1 })
		if i < 0 {
			break
		}
		if t.vector != nil {
			merge(held[i].vector, t.vector)
		}
		t.vector, t.scalar = held[i].vector, t.scalar+held[i].scalar
		held = slices.Delete(held, i, i+1)
	}
	return append(held, t)
}

// Total returns the sums, once every shard has been put. The vector is valid
// until the next [Sum.Begin].
func (s *Sum[T]) Total() (vector []T, scalar float64) {
	s.roots, s.final.pairs = s.roots[:0], s.final.pairs[:0]
	for i := range s.stores {
		for _, t := range s.stores[i].held {
			s.roots = s.join(s.roots, t, func(dst, src []T) { s.final.pairs = append(s.final.pairs, [2][]T{dst, src}) })
		}
	}
	total := s.roots[0]
	if pairs := len(s.final.pairs); pairs > 0 {
		// Many workers leave many pairs, which are worth sharing out even if they are short.
		const grain = 256
		s.final.length = max(min(2*chunkLength/pairs, chunkLength)/grain, 1) * grain
		s.pool.Run((len(total.vector)+s.final.length-1)/s.final.length, &s.final)
	}
	return total.vector, total.scalar
}

// finalAdditions is the job of adding what the workers hold, a stretch at a time.
type finalAdditions[T any] struct {
	add    func(dst, src []T)
	pairs  [][2][]T
	length int
}

func (f *finalAdditions[T]) Do(_, task int) {
	for _, pair := range f.pairs {
		f.add(stretch(pair[0], task, f.length), stretch(pair[1], task, f.length))
	}
}

func stretch[T any](vector []T, task, length int) []T {
	vector = vector[task*length:]
	return vector[:min(length, len(vector))]
}

// chunkLength makes a pass over a chunk worth handing to another core.
const chunkLength = 1 << 13

// Chunks returns the number of tasks that a pass over a vector is split into.
func Chunks(length int) int { return (length + chunkLength - 1) / chunkLength }

// Chunk returns the part of a vector that belongs to one of those tasks.
func Chunk[T any](vector []T, chunk int) []T { return stretch(vector, chunk, chunkLength) }
