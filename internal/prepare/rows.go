package prepare

import (
	"iter"
	"math"
	"math/bits"
	"slices"

	"github.com/rprop/rprop/internal/scratch"
)

// RowSet has a bit for each row, and so puts a shuffled list of them in order in linear time.
type RowSet []uint64

// NewRowSet returns the set of some rows, none of which is negative.
func NewRowSet(arena *scratch.Arena, rows []int32) (RowSet, error) {
	set, err := scratch.Make[uint64](arena, int(slices.Max(rows))/64+1)
	for i := 0; err == nil && i < len(rows); i++ {
		set[rows[i]/64] |= 1 << (rows[i] % 64)
	}
	return set, err
}

// Rising yields the rows in their order in the data.
func (s RowSet) Rising() iter.Seq[int32] {
	return func(yield func(int32) bool) {
		for i, word := range s {
			for ; word != 0; word &= word - 1 {
				if !yield(int32(64*i + bits.TrailingZeros64(word))) {
					return
				}
			}
		}
	}
}

// Chunks is [RowSet.Rising] for so many rows at a time, in a slice that it reuses.
func (s RowSet) Chunks(size int) iter.Seq[[]int32] {
	return func(yield func([]int32) bool) {
		chunk := make([]int32, 0, size)
		for r := range s.Rising() {
			if chunk = append(chunk, r); len(chunk) < size {
				continue
			} else if !yield(chunk) {
				return
			}
			chunk = chunk[:0]
		}
		if len(chunk) > 0 {
			yield(chunk)
		}
	}
}

// Rising returns distinct rows in their order in the data.
func Rising(arena *scratch.Arena, rows []int32) ([]int32, error) {
	set, err := NewRowSet(arena, rows)
	if err != nil {
		return nil, err
	}
	rising, err := scratch.Make[int32](arena, len(rows))
	if err != nil {
		return nil, err
	}
	return slices.AppendSeq(rising[:0], set.Rising()), nil
}

// filter returns a copy of the rows to keep.
func filter(arena *scratch.Arena, rows []int32, keep func(row int32) bool) ([]int32, error) {
	kept, err := scratch.Make[int32](arena, len(rows))
	if err != nil {
		return nil, err
	}
	kept = kept[:0]
	for _, r := range rows {
		if keep(r) {
			kept = append(kept, r)
		}
	}
	return kept, nil
}

// upTo returns the numbers from zero up to n.
func upTo(arena *scratch.Arena, n int) ([]int32, error) {
	numbers, err := scratch.Make[int32](arena, n)
	for i := range numbers {
		numbers[i] = int32(i)
	}
	return numbers, err
}

// sortByKey is a stable sort in linear time, by keys from zero up to a bound. It calls put
// with the place of each of n items, in their own order, and returns where each key's items end.
func sortByKey(arena *scratch.Arena, n, bound int, key func(item int) int, put func(item, place int)) (ends []int32, err error) {
	if ends, err = scratch.Make[int32](arena, bound+1); err != nil {
		return nil, err
	}
	for item := range n {
		ends[key(item)+1]++
	}
	for k := range bound {
		ends[k+1] += ends[k]
	}
	for item := range n {
		k := key(item)
		put(item, int(ends[k]))
		ends[k]++
	}
	return ends[:bound], nil
}

// firstWithSameHash returns, for each of so many rows in all, the first of the given rows
// that has its hash, or else itself. It returns nil if no two share one.
//
// One table of all the rows would cost a cache miss, or a seek, for each. So they are
// first dealt into buckets by their hashes.
func firstWithSameHash(arena *scratch.Arena, rows []int32, all int, hash func(row int) uint64) (firstOf []int32, err error) {
	const bucketRows = 1 << 16
	temporary := arena.Temporary()
	defer temporary.Close()
	hashes, err := scratch.Make[uint64](temporary, len(rows))
	if err != nil {
		return nil, err
	}
	for i, r := range rows {
		hashes[i] = hash(int(r))
		temporary.Sweep(8)
	}
	dealt, err := scratch.Make[hashedRow](temporary, len(rows))
	if err != nil {
		return nil, err
	}
	buckets := len(rows)/bucketRows + 1
	ends, err := sortByKey(temporary, len(rows), buckets, func(i int) int { return scaled(uint32(hashes[i]), buckets) }, func(i, place int) {
		dealt[place] = hashedRow{[2]uint32{uint32(hashes[i]), uint32(hashes[i] >> 32)}, rows[i]}
	})
	if err != nil {
		return nil, err
	}
	var table []int32 // places in the bucket, plus one
	first := int32(0)
	for _, end := range ends {
		bucket := dealt[first:end]
		if first = end; 2*len(bucket) > len(table) {
			if table, err = scratch.Make[int32](temporary, 4*len(bucket)); err != nil {
				return nil, err
			}
		}
		slots := table[:min(4*len(bucket), len(table))]
		for i, h := range bucket {
			slot := scaled(h.hash[1], len(slots))
			for slots[slot] != 0 && bucket[slots[slot]-1].hash != h.hash {
				slot = (slot + 1) % len(slots)
			}
			if slots[slot] == 0 {
				slots[slot] = int32(i + 1)
				continue
			}
			if firstOf == nil {
				if firstOf, err = upTo(arena, all); err != nil {
					return nil, err
				}
			}
			firstOf[h.row] = bucket[slots[slot]-1].row
		}
		clear(slots)
	}
	return firstOf, nil
}

// hashedRow takes 12 bytes, where a uint64 would pad it to 16.
type hashedRow struct {
	hash [2]uint32
	row  int32
}

// scaled spreads hashes evenly from zero up to n.
func scaled(hash uint32, n int) int { return int(uint64(hash) * uint64(min(n, math.MaxInt32)) >> 32) }
