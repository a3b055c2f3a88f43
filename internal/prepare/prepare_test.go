package prepare

import (
	"crypto/sha256"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rprop/rprop/internal/feature"
	"github.com/rprop/rprop/internal/tensorfile"
	"github.com/rprop/rprop/network"
	"github.com/rprop/rprop/parallel"
)

func sequence[I int | int32](n int, of func(i int) I) []I {
	values := make([]I, n)
	for i := range values {
		values[i] = of(i)
	}
	return values
}

func firstRows(n int) []int32 { return sequence(n, func(i int) int32 { return int32(i) }) }

func stratified(t *testing.T, rows int, by Strata, parts int, share float64, seed uint64) Split {
	s, err := Stratified(nil, firstRows(rows), by, parts, share, seed)
	require.NoError(t, err)
	return s
}

func partsOf(s Split) (parts [][]int32) {
	for part := range s.Ends {
		first, end := s.Part(part)
		parts = append(parts, s.Rows[first:end])
	}
	return parts
}

func TestFoldsAreStratifiedAndShuffled(t *testing.T) {
	classes := sequence(601, func(r int) int { return r / 588 * (1 + r/600) }) // 588, 12 and 1, sorted
	s := stratified(t, 601, Strata{Classes: classes}, 6, 1.0/6, 1)
	assert.Equal(t, firstRows(601), slices.Sorted(slices.Values(s.Rows)))
	assert.Equal(t, []int32{600}, s.Rows[s.Held():], "a class's only row is always learnt from")
	for _, part := range partsOf(s) {
		assert.Len(t, part, 100)
		assert.Len(t, slices.DeleteFunc(Pick(classes, part), func(class int) bool { return class == 0 }), 2)
		assert.False(t, slices.IsSorted(part))
		sorted := slices.Sorted(slices.Values(part))
		steps := sequence(99, func(i int) int { return int(sorted[i+1] - sorted[i]) })
		assert.Greater(t, slices.Max(steps), 12, "a fold is no regular comb of the file")
		assert.Less(t, slices.Max(steps), 100, "nor one stretch of it")
	}
	assert.NotEqual(t, s, stratified(t, 601, Strata{Classes: classes}, 6, 1.0/6, 2))
}

func TestGroupsStayInOnePart(t *testing.T) {
	groups, err := Join(nil, firstRows(300), sequence(300, func(r int) int { return -r / 3 }), sequence(300, func(r int) int32 { return int32(max(r, 8)) }))
	require.NoError(t, err)
	assert.Len(t, slices.Compact(slices.Clone(groups[:10])), 2, "the second list joins the first three groups")
	s := stratified(t, 300, Strata{Groups: groups}, 2, 0.2, 1)
	require.Len(t, s.Ends, 2)
	partOf := map[int32]int{}
	for part, rows := range append(partsOf(s), s.Rows[s.Held():]) {
		assert.InDelta(t, []int{60, 60, 180}[part], len(rows), 3)
		for _, r := range rows {
			if first, seen := partOf[groups[r]]; seen {
				assert.Equal(t, first, part)
			}
			partOf[groups[r]] = part
		}
	}
}

func describe(t *testing.T, kinds Kinds, column ...float64) *Inputs {
	e := Examples[float64]{X: network.Flat(column, 1)}
	in, err := e.DescribeInputs(firstRows(len(column)), kinds, true, parallel.NewPool(1))
	require.NoError(t, err)
	return in
}

func TestOnlyIsolatedValuesAreWild(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	column := func(of func(i int) float64) []float64 {
		values := make([]float64, 20000)
		for i := range values {
			values[i] = of(i)
		}
		return values
	}
	ages := func(i int) float64 { return float64(18 + i%73) }
	for name, c := range map[string]struct {
		values []float64
		tame   extent
	}{
		"one cell":        {append(column(ages), -9999), extent{18, 90}},
		"both sides":      {append(column(ages), -999, -9999, 999), extent{18, 90}},
		"a common one":    {column(func(i int) float64 { return []float64{ages(i), -9999, -9999}[i%3] }), extent{18, 90}},
		"among flags":     {[]float64{0, 1, 0, 1, -99}, extent{0, 1}},
		"a rare flag":     {[]float64{0, 0, 0, 0, 1e6}, extent{0, 1e6}},
		"a second clump":  {column(func(i int) float64 { return ages(i) + float64(i%2)*1e6 }), extent{18, 1e6 + 90}},
		"the whole range": {[]float64{-math.MaxFloat64, 0, math.MaxFloat64}, unlimited},
	} {
		in := describe(t, Kinds{}, c.values...)
		assert.Equal(t, c.tame, extent{in.Columns[0].Min, in.Columns[0].Max}, name)
	}
	assert.True(t, describe(t, Kinds{}, column(func(int) float64 { return math.Exp(2 * random.NormFloat64()) })...).Unchanged, "a long tail")
}

func TestKnotsFollowTheRows(t *testing.T) {
	var even, mostlyZero []float64
	for i := range 1600 {
		even, mostlyZero = append(even, float64(i)), append(mostlyZero, float64(max(i-1200, 0)))
	}
	assert.InDeltaSlice(t, []float64{0, 400, 800, 1200, 1599}, knots(even, 4), 1)
	assert.InDelta(t, 17, len(knots(mostlyZero, 16)), 1, "zero takes no more than one ramp")
	assert.Equal(t, []float64{0, 1, 5}, knots([]float64{0, 0, 0, 1, 5}, 16))
	assert.Nil(t, knots([]float64{0, 0, 1}, 16))
}

func TestACycleCountsOnceItIsSeenTwice(t *testing.T) {
	kindsOver := func(days int) (kinds []feature.Kind) {
		times := make([]float64, days)
		for day := range times {
			times[day] = 1.6e9 + float64(day*24*60*60)
		}
		for _, f := range describe(t, Kinds{Times: []int{0}}, times...).Features {
			kinds = append(kinds, f.Kind)
		}
		return kinds
	}
	assert.Equal(t, []feature.Kind{feature.Value}, kindsOver(10))
	assert.Equal(t, []feature.Kind{feature.Weekday, feature.Value, feature.MonthDay}, kindsOver(400))
	assert.Equal(t, []feature.Kind{feature.Weekday, feature.Month, feature.Value, feature.MonthDay, feature.YearDay}, kindsOver(800))
}

func TestRepeats(t *testing.T) {
	find := func(x [][]float64, y ...float64) Repeats {
		e := Examples[float64]{X: network.Rows(x), Y: network.Flat(y, 1)}
		found, err := e.FindRepeats(nil, firstRows(len(x)), nil)
		require.NoError(t, err)
		return found
	}
	corners := [][]float64{{0, 0}, {0, 1}, {1, 0}, {1, 1}}
	assert.Equal(t, Repeats{Exhaustive: true}, find(corners, 0, 1, 1, 0))
	assert.Equal(t, Repeats{Exhaustive: true}, find(slices.Repeat(corners, 2), 1, 2, 3, 4, 1, 2, 3, 4))
	assert.Zero(t, find(corners, 1, 2, 3, 4), "measurements may be noisy")
	assert.Zero(t, find(corners[:3], 0, 1, 1))
	assert.Zero(t, find(slices.Repeat(corners, 2), 0, 1, 1, 0, 0, 1, 1, 1))

	wide, y := network.NewRows[float64](30, 60), make([]float64, 30)
	for r, row := range wide { // which differ only far from their middle
		row[0], row[1], row[59], y[r] = float64(r%20), float64(r%20), float64(r%20), float64(r%20)
	}
	y[29] = -1
	assert.Equal(t, slices.Concat(firstRows(20), firstRows(9), []int32{29}), find(wide, y...).Groups)
}

func TestRowsMeetInTheirBuckets(t *testing.T) {
	const rows = 200_000
	for _, kinds := range []int{1, 1000, rows - 1} {
		firstOf, err := firstWithSameHash(nil, firstRows(rows), rows+1, func(r int) uint64 { return mix(1, uint64(r%kinds)) })
		require.NoError(t, err)
		assert.True(t, slices.Equal(append(sequence(rows, func(r int) int32 { return int32(r % kinds) }), rows), firstOf), kinds)
	}
}

func TestNumbersAreDigestedAsTheyPrint(t *testing.T) {
	for _, groups := range [][]int{nil, {-3}, sequence(20_000, func(i int) int { return 7 - i })} {
		assert.Equal(t, fmt.Sprintf("%.12x", sha256.Sum256(fmt.Append(nil, groups))), GroupsDigest(groups))
	}
}

func TestAStoredSplitMustBeOfTheRows(t *testing.T) {
	read := func(s Split) (Split, []int32, error) {
		file := tensorfile.New()
		s.Store(file)
		return ReadSplit(nil, file, []int32{0, 2, 64, 70})
	}
	good := Split{Rows: []int32{70, 0, 64}, Ends: []int{1, 3}}
	s, rising, err := read(good)
	require.NoError(t, err)
	assert.Equal(t, good, s)
	assert.Equal(t, []int32{0, 64, 70}, rising)
	for _, bad := range []Split{
		{}, {Rows: []int32{-1}}, {Rows: []int32{1}}, {Rows: []int32{71}}, {Rows: []int32{2, 2}},
		{Rows: good.Rows, Ends: []int{0}}, {Rows: good.Rows, Ends: []int{4}}, {Rows: good.Rows, Ends: []int{2, 1}},
	} {
		_, _, err := read(bad)
		assert.ErrorIs(t, err, tensorfile.ErrFormat, bad)
	}
}

func TestEveryFoldGivesARankTheSameRows(t *testing.T) {
	const rows, ranks = 1_000_003, 4
	s := Split{Rows: make([]int32, rows), Ends: []int{200_001, 400_000, 600_100}}
	assert.Equal(t, []network.Span{{First: 400_000, End: 600_100}, {First: 600_100, End: rows}, {End: 200_001}}, s.Without(1, false))
	needs := make([]uint8, rows) // a bit for each rank
	for part := -1; part < len(s.Ends); part++ {
		var order []int
		for _, span := range s.Without(part, true) {
			order = append(order, sequence(span.End-span.First, func(i int) int { return span.First + i })...)
		}
		all := sequence(rows, func(r int) int { return r })
		if part >= 0 {
			first, end := s.Part(part)
			all = slices.Delete(all, first, end)
		}
		assert.True(t, slices.Equal(all, slices.Sorted(slices.Values(order))), part)
		for i, r := range order {
			needs[r] |= 1 << (i * ranks / len(order))
		}
	}
	for rank := range ranks {
		held := len(slices.DeleteFunc(slices.Clone(needs), func(bits uint8) bool { return bits>>rank&1 == 0 }))
		assert.InEpsilon(t, rows/ranks, held, 0.1)
	}
}
