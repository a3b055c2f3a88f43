package prepare

import (
	"cmp"
	"math"
	"slices"
	"sync"

	"github.com/rprop/rprop/internal/scratch"
	"github.com/rprop/rprop/network"
)

// Repeats says which rows have the same inputs.
type Repeats struct {
	// Groups has for each row the first that it is a copy of, or else itself. It is
	// nil if there are none, or if so few rows are possible that chance explains
	// them: new rows will then repeat old ones too, and validation should as well.
	Groups []int32
	// Copies is then the mean number of further rows in a group.
	Copies float64
	// Exhaustive says that the rows are a truth table: each possible input is among
	// them, with one answer, so that there is nothing to hold rows out for.
	Exhaustive bool
}

// FindRepeats compares the given rows. Its result lasts as long as the arena.
func (e *Examples[T]) FindRepeats(arena *scratch.Arena, rows []int32, categorical []int) (found Repeats, err error) {
	firstOf, err := e.firstWithSameInputs(arena, rows)
	if err != nil || firstOf == nil {
		found.Exhaustive = e.isTableOfLogic(rows)
		return found, err
	}
	const repeated, conflicting = 1, 2
	marks, marksErr := scratch.Make[uint8](arena, len(firstOf))
	distinct, distinctErr := filter(arena, rows, func(r int32) bool { return firstOf[r] == r })
	if err := cmp.Or(marksErr, distinctErr); err != nil {
		return found, err
	}
	scales := sync.OnceValue(func() []float64 { return e.DescribeTargets(rows, network.SquaredError).Scale })
	for _, r := range rows {
		if first := firstOf[r]; first != r && marks[first] != conflicting {
			if marks[first] = repeated; !e.sameTargets(int(r), int(first), scales) {
				marks[first] = conflicting
			}
		}
	}
	var counts [conflicting + 1]int
	for _, r := range distinct {
		counts[marks[r]]++
	}
	// One measurement of each cell of an experiment may be noisy. Only repeats show that it is not.
	if counts[repeated] == len(distinct) {
		found.Exhaustive = e.coversAllInputs(distinct, categorical)
	} else if counts[conflicting] == 0 {
		found.Exhaustive = e.isTableOfLogic(distinct)
	}
	// Rows that differ in their targets are separate observations, and no copies.
	if counts[repeated] == 0 || !e.repeatsAreUnlikely(distinct) {
		return found, nil
	}
	groups := 0
	for _, r := range rows {
		if firstOf[r] == r || marks[firstOf[r]] == conflicting {
			firstOf[r], groups = r, groups+1
		}
	}
	found.Groups, found.Copies = firstOf, float64(len(rows)-groups)/float64(groups)
	return found, nil
}

// isTableOfLogic reports whether the rows have every combination of inputs of two values,
// and targets that are no measurements.
func (e *Examples[T]) isTableOfLogic(distinct []int32) bool {
	return e.coversAllInputs(distinct, nil) && (e.Classes != nil || twoValued(&e.Y, distinct, nil) >= 0)
}

func mix(hash, bits uint64) uint64 {
	hash = (hash ^ bits) * 0x9e3779b97f4a7c15
	return hash ^ hash>>32
}

func hashOf[T network.Float](hash uint64, values []T) uint64 {
	for _, v := range values {
		hash = mix(hash, bitsOf(v))
	}
	return hash
}

// bitsOf is the same for all NaNs, and for both zeros.
func bitsOf[T network.Float](v T) uint64 {
	if math.IsNaN(float64(v)) {
		return 1
	}
	return math.Float64bits(float64(v) + 0)
}

// firstWithSameInputs trusts a 64-bit hash, as a collision would only put two
// rows in one fold. Most wide rows are told apart by a few values alone.
func (e *Examples[T]) firstWithSameInputs(arena *scratch.Arena, rows []int32) ([]int32, error) {
	const glance = 48
	buffer := make([]T, e.X.Columns())
	compare := func(rows []int32, columns int) ([]int32, error) {
		return firstWithSameHash(arena, rows, e.X.Len(), func(r int) uint64 {
			indexes, values := e.X.SparseRow(r)
			h := hashOf(hashOf(1, e.X.RowInto(buffer, r)[(len(buffer)-columns)/2:][:columns]), values)
			for _, index := range indexes {
				h = mix(h, uint64(index))
			}
			return h
		})
	}
	firstOf, err := compare(rows, min(glance, len(buffer)))
	if firstOf == nil || len(buffer) <= glance {
		return firstOf, err
	}
	for _, r := range rows { // mark the first of each set of alike rows too
		if first := firstOf[r]; first != r {
			firstOf[first] = r
		}
	}
	alike, err := filter(arena, rows, func(r int32) bool { return firstOf[r] != r })
	if err != nil {
		return nil, err
	}
	return compare(alike, len(buffer))
}

// sameTargets allows for rounding, as a share of each target's deviation.
func (e *Examples[T]) sameTargets(a, b int, scales func() []float64) bool {
	const tolerance = 0.02
	if e.Classes != nil {
		return e.Classes[a] == e.Classes[b]
	}
	other := e.Y.Row(b)
	for c, v := range e.Y.Row(a) {
		if math.Abs(float64(v)-float64(other[c])) > tolerance*scales()[c] {
			return false
		}
	}
	return true
}

func (e *Examples[T]) coversAllInputs(distinct []int32, categorical []int) bool {
	return len(distinct) > 1 && e.X.SparseWidth() == 0 && twoValued(&e.X, distinct, categorical) == float64(len(distinct))
}

// twoValued returns the number of combinations of the columns' values, or −1 if
// one that is not categorical has more than two.
func twoValued[T network.Float](m *network.Matrix[T], rows []int32, categorical []int) (combinations float64) {
	buffer, pairs, levels := make([]T, m.Columns()), make([][]uint64, m.Columns()), make([]map[uint64]bool, m.Columns())
	for c := range levels {
		if slices.Contains(categorical, c) {
			levels[c] = map[uint64]bool{}
		}
	}
	for _, r := range rows {
		for c, v := range m.RowInto(buffer, int(r)) {
			switch bits := bitsOf(v); {
			case levels[c] != nil:
				levels[c][bits] = true
			case slices.Contains(pairs[c], bits):
			case len(pairs[c]) == 2:
				return -1
			default:
				pairs[c] = append(pairs[c], bits)
			}
		}
	}
	combinations = 1
	for c := range pairs {
		combinations *= float64(len(pairs[c]) + len(levels[c]))
	}
	return combinations
}

func countValues[T network.Float](m *network.Matrix[T], rows []int32, column int) map[uint64]int {
	buffer, counts := make([]T, m.Columns()), map[uint64]int{}
	for _, r := range rows {
		counts[bitsOf(m.RowInto(buffer, int(r))[column])]++
	}
	return counts
}

// repeatsAreUnlikely estimates the chance that two rows agree in every column, as
// if the columns were independent, and from that how often a row has a twin.
func (e *Examples[T]) repeatsAreUnlikely(distinct []int32) bool {
	const rare = 0.05
	sample, twins := sampleOf(distinct, 1), float64(len(distinct))
	for _, m := range []*network.Matrix[T]{&e.X, &e.Y} {
		for c := 0; c < m.Columns() && twins >= rare && (m == &e.X || e.Classes == nil); c++ {
			var pairs int64
			for _, count := range countValues(m, sample, c) {
				pairs += int64(count) * int64(count)
			}
			twins *= float64(pairs) / float64(len(sample)) / float64(len(sample))
		}
	}
	return twins < rare || e.X.SparseWidth() > 0
}

// Join returns for each row a row that stands for its group, or nil if each is alone. Of
// the given rows, it keeps together those that share a number in groups, and those that
// [Repeats.Groups] has as copies. Both are indexed by row, and may be nil.
func Join(arena *scratch.Arena, rows []int32, groups []int, copies []int32) (parents []int32, err error) {
	if groups != nil { // no two numbers have one hash
		parents, err = firstWithSameHash(arena, rows, len(groups), func(r int) uint64 { return mix(1, uint64(groups[r])) })
	}
	if parents == nil {
		return copies, err
	}
	root := func(r int32) int32 {
		for parents[r] != r {
			parents[r] = parents[parents[r]]
			r = parents[r]
		}
		return r
	}
	for r, first := range copies {
		parents[root(int32(r))] = root(first)
	}
	for r := range copies {
		parents[r] = root(int32(r))
	}
	return parents, nil
}
