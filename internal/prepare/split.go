package prepare

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/rprop/rprop/internal/scratch"
	"github.com/rprop/rprop/internal/shuffle"
	"github.com/rprop/rprop/internal/tensorfile"
	"github.com/rprop/rprop/network"
)

// Split is some rows in the order that they are packed in: the parts that are
// held out, one after another, and then the rows that every network learns from.
type Split struct {
	Rows []int32
	Ends []int // of each held-out part, in Rows
}

// Part returns the place in Rows of a held-out part.
func (s Split) Part(part int) (first, end int) {
	if part > 0 {
		first = s.Ends[part-1]
	}
	return first, s.Ends[part]
}

// Held returns the number of rows in all held-out parts.
func (s Split) Held() int {
	if len(s.Ends) == 0 {
		return 0
	}
	return s.Ends[len(s.Ends)-1]
}

// Without returns the places in Rows of all but one held-out part, or of all for −1.
//
// If interleaved, a long list takes a stripe of each part in turn. Any nth of it then has
// about the same nth of each part, whichever is left out. So a rank that computes one nth
// of each update on the whole set, and of each part's loss, needs the same rows for every fold.
func (s Split) Without(part int, interleaved bool) (spans []network.Span) {
	const stripeRows, mostStripes = 1 << 11, 256 // in a part, on average
	const grain = 64                             // a panel, which it is slower to start within
	bounds, stripes := slices.Concat([]int{0}, s.Ends, []int{len(s.Rows)}), 1
	if interleaved && len(s.Ends) > 1 {
		stripes = min(max(len(s.Rows)/len(s.Ends)/stripeRows, 1), mostStripes)
	}
	for stripe := range stripes {
		for i := range len(bounds) - 1 {
			p := (part + 1 + i) % (len(bounds) - 1)
			first, end := bounds[p], bounds[p+1]
			start := func(stripe int) int {
				if stripe == stripes {
					return end
				}
				return max((first+(end-first)/stripes*stripe)/grain*grain, first)
			}
			if span := (network.Span{First: start(stripe), End: start(stripe + 1)}); p != part && span.First < span.End {
				spans = append(spans, span)
			}
		}
	}
	return spans
}

// shuffleStream is apart from the streams that order an epoch's batches.
const shuffleStream = 1 << 63

// shuffled returns a copy of the rows, of which the last so many come first and are not shuffled.
func shuffled(arena *scratch.Arena, rows []int32, last int, seed uint64) ([]int32, error) {
	order, err := scratch.Make[int32](arena, len(rows))
	if err == nil {
		copy(order[copy(order, rows[len(rows)-last:]):], rows)
		shuffle.Slice(order[last:], seed, shuffleStream)
	}
	return order, err
}

// Whole holds nothing out.
func Whole(arena *scratch.Arena, rows []int32, seed uint64) (s Split, err error) {
	s.Rows, err = shuffled(arena, rows, 0, seed)
	return s, err
}

// Last holds out the given share of the rows, from their end.
func Last(arena *scratch.Arena, rows []int32, share float64, seed uint64) (s Split, err error) {
	held := int(math.Round(share * float64(len(rows))))
	if held == 0 || held == len(rows) {
		return Whole(arena, rows, seed)
	}
	s.Ends = []int{held}
	s.Rows, err = shuffled(arena, rows, held, seed)
	return s, err
}

// Strata says which rows are alike, and which belong together. Both lists are indexed by
// row, and may be nil. Classes count from zero, and Groups are from [Join].
type Strata struct {
	Classes []int
	Groups  []int32
}

// Stratified holds out parts that each have the given share of the rows, and of
// each class. Rows of one group stay together, and a class with only one group
// is never held out. A part that would be empty, or would leave nothing to learn
// from, is left out.
func Stratified(arena *scratch.Arena, rows []int32, by Strata, parts int, share float64, seed uint64) (s Split, err error) {
	temporary := arena.Temporary()
	defer temporary.Close()
	if rows, err = shuffled(temporary, rows, 0, seed); err != nil {
		return s, err
	}
	u, err := unitsOf(temporary, rows, by)
	if err != nil {
		return s, err
	}
	partOf, err := scratch.Make[uint16](temporary, len(rows)) // by each unit's place
	if err != nil {
		return s, err
	}
	shares := append(slices.Repeat([]float64{share}, parts), 1-float64(float64(parts)*share))
	sizes, dealt, first := make([]int, parts+1), 0, int32(0)
	for _, end := range u.classEnds {
		for _, place := range u.places[first:end] {
			part := parts
			if end-first > 1 {
				dealt += u.size(place)
				part = furthestBehind(sizes, shares, dealt)
				sizes[part] += u.size(place)
			}
			partOf[place] = uint16(part)
		}
		first = end
	}

	temporary.Evict()
	if s.Rows, err = scratch.Make[int32](arena, len(rows)); err != nil {
		return s, err
	}
	ends, err := sortByKey(temporary, len(rows), parts+1, func(i int) int { return int(partOf[u.placeOf(i)]) }, func(i, place int) { s.Rows[place] = rows[i] })
	for part := 0; part < parts && err == nil; part++ {
		if held := int(ends[part]) - s.Held(); held > 0 && held < len(rows) {
			s.Ends = append(s.Ends, int(ends[part]))
		}
	}
	return s, err
}

// units is the groups in a list of rows, and the rows that are in none. Each is known by
// the place of its first row in that list.
type units struct {
	// places has the units by class, and then with the largest first, so that the small
	// ones can even the parts out.
	places, classEnds []int32
	// These are indexed by place, and are nil without groups.
	firsts, sizes []int32
}

func (u *units) placeOf(place int) int {
	if u.firsts == nil {
		return place
	}
	return int(u.firsts[place])
}

func (u *units) size(place int32) int {
	if u.sizes == nil {
		return 1
	}
	return int(u.sizes[place])
}

func unitsOf(arena *scratch.Arena, rows []int32, by Strata) (u units, err error) {
	if u.places, err = upTo(arena, len(rows)); err == nil && by.Groups != nil {
		err = u.gather(arena, rows, by.Groups)
	}
	if u.classEnds = []int32{int32(len(u.places))}; err != nil || by.Classes == nil {
		return u, err
	}
	u.classEnds, err = u.sort(arena, slices.Max(by.Classes)+1, func(place int32) int { return by.Classes[rows[place]] })
	return u, err
}

// gather leaves one unit for each group, the largest first.
func (u *units) gather(arena *scratch.Arena, rows, groups []int32) error {
	seenAt, seenErr := scratch.Make[int32](arena, len(groups)) // the place of a group, plus one
	var firstsErr, sizesErr error
	u.firsts, firstsErr = scratch.Make[int32](arena, len(rows))
	u.sizes, sizesErr = scratch.Make[int32](arena, len(rows))
	if err := cmp.Or(seenErr, firstsErr, sizesErr); err != nil {
		return err
	}
	for place, r := range rows {
		seen := &seenAt[groups[r]]
		if *seen == 0 {
			*seen = int32(place + 1)
		}
		u.firsts[place] = *seen - 1
		u.sizes[*seen-1]++
	}
	arena.Evict()
	u.places = slices.DeleteFunc(u.places, func(place int32) bool { return u.sizes[place] == 0 })
	largest := int(slices.Max(u.sizes))
	_, err := u.sort(arena, largest, func(place int32) int { return largest - u.size(place) })
	return err
}

// sort is [sortByKey] for the places.
func (u *units) sort(arena *scratch.Arena, bound int, key func(place int32) int) ([]int32, error) {
	unsorted := u.places
	var err error
	if u.places, err = scratch.Make[int32](arena, len(unsorted)); err != nil {
		return nil, err
	}
	defer arena.Evict()
	return sortByKey(arena, len(unsorted), bound, func(i int) int { return key(unsorted[i]) }, func(i, place int) { u.places[place] = unsorted[i] })
}

// furthestBehind returns the part that lacks most of its share of the rows dealt.
func furthestBehind(sizes []int, shares []float64, dealt int) (part int) {
	most := math.Inf(-1)
	for p, share := range shares {
		if lack := float64(share*float64(dealt)) - float64(sizes[p]); lack > most {
			part, most = p, lack
		}
	}
	return part
}

// Store adds the split to a checkpoint, which shares its rows.
func (s Split) Store(file tensorfile.File) {
	var ends []int32
	for _, end := range s.Ends {
		ends = append(ends, int32(end))
	}
	tensorfile.ShareVector(file, "split.rows", s.Rows)
	tensorfile.SetVector(file, "split.ends", ends)
}

// ReadSplit returns the split in a checkpoint, and its rows in rising order. They must be
// among the given ones, which rise.
func ReadSplit(arena *scratch.Arena, file tensorfile.File, rows []int32) (s Split, rising []int32, err error) {
	ends, endsErr := tensorfile.Vector[int32](file, "split.ends")
	if s.Rows, err = tensorfile.SharedVector[int32](file, "split.rows"); err != nil || endsErr != nil {
		return s, nil, cmp.Or(err, endsErr)
	}
	mismatch := fmt.Errorf("%w: its split is not one of these rows", tensorfile.ErrFormat)
	for _, end := range ends {
		if int(end) <= s.Held() || int(end) > len(s.Rows) {
			return s, nil, mismatch
		}
		s.Ends = append(s.Ends, int(end))
	}
	if len(s.Rows) == 0 || slices.Min(s.Rows) < 0 || slices.Max(s.Rows) > rows[len(rows)-1] {
		return s, nil, mismatch
	}
	if rising, err = Rising(arena, s.Rows); err != nil {
		return s, nil, err
	}
	known := 0
	for _, r := range rows {
		if known < len(rising) && rising[known] == r {
			known++
		}
	}
	if known != len(s.Rows) {
		return s, nil, mismatch
	}
	return s, rising, nil
}
