package feature

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rprop/rprop/network"
)

// encode returns what the features make of one value that may be a gap.
func encode(t *testing.T, v float64, features ...Feature) []float64 {
	e, err := NewEncoder[float64](Spec{Columns: []Column{{Gaps: true}}, Features: features})
	require.NoError(t, err)
	dst := make([]float64, len(features))
	require.True(t, e.Row(dst, []float64{v}))
	return dst
}

func TestValuesAndGaps(t *testing.T) {
	value, flag := Feature{Fill: 4, Low: -1, High: 9}, Feature{Kind: Gap, Low: -1, High: 9}
	for v, want := range map[float64][]float64{-1: {-1, 0}, 9: {9, 0}, -1.1: {4, 1}, 9.1: {4, 1}, math.NaN(): {4, 1}} {
		require.Equal(t, want, encode(t, v, value, flag), v)
	}
}

func TestClampSparesGaps(t *testing.T) {
	clamped := Feature{Fill: 4, Low: -9, High: 9, Min: 0, Max: 2}
	for v, want := range map[float64]float64{-1: 0, 1: 1, 3: 2, 10: 4} {
		require.Equal(t, []float64{want}, encode(t, v, clamped), v)
	}
}

func TestRoundingSparesGaps(t *testing.T) {
	plain := Feature{Fill: 0.7, Low: -9, High: 9, Min: -1, Max: 2.2}
	rounded := plain
	rounded.Float32 = true
	for v, want := range map[float64][]float64{0.1: {0.1, float64(float32(0.1))}, 3: {2.2, float64(float32(2.2))}, 10: {0.7, 0.7}} {
		require.Equal(t, want, encode(t, v, plain, rounded), v)
	}
}

func TestCodes(t *testing.T) {
	for _, last := range []int{6, math.MaxInt32} { // by table, and by search
		withGap, without := Feature{Kind: Code, Levels: []int{GapLevel, 2, last}}, Feature{Kind: Code, Levels: []int{2, last}}
		for v, want := range map[float64][]float64{
			2: {1, 0}, float64(last): {2, 1}, math.NaN(): {0, -1}, -7.5: {0, -1},
			0: {-1, -1}, 3: {-1, -1}, 2.5: {-1, -1}, 7: {-1, -1}, 1<<32 + 2: {-1, -1}, 1e300: {-1, -1},
		} {
			require.Equal(t, want, encode(t, v, withGap, without), v)
		}
	}
}

func TestCalendar(t *testing.T) {
	parts := []Feature{{Kind: Weekday}, {Kind: Month}, {Kind: Hour}, {Kind: YearDay, Fill: 180}, {Kind: MonthDay, Fill: 15}}
	leapEve := float64(time.Date(2024, 12, 31, 5, 0, 0, 0, time.UTC).Unix())
	for v, want := range map[float64][]float64{
		0: {4, 0, 0, 0, 0}, -0.5: {3, 11, 23, 364, 30}, leapEve: {2, 11, 5, 365, 30},
		math.NaN(): {-1, -1, -1, 180, 15}, -2 * MaxTime: {-1, -1, -1, 180, 15},
	} {
		require.Equal(t, want, encode(t, v, parts...), v)
	}
}

// A code of NaN must not pass for an unseen one.
func TestRefusedRowIsAllNaN(t *testing.T) {
	e, err := NewEncoder[float64](Spec{Columns: make([]Column, 2), Features: []Feature{{Kind: Code, Levels: []int{1}}}})
	require.NoError(t, err)
	x := network.Flat([]float64{1, 0, 1, math.NaN()}, 2)
	encoded, err := e.Encode(x)
	require.NoError(t, err)
	require.Equal(t, []float64{0}, encoded.Row(0))
	require.True(t, math.IsNaN(encoded.Row(1)[0]))
	require.ErrorContains(t, e.FirstFault(x), "row 1, column 1 is NaN")
}

// Limits that float32 cannot hold must still be compared exactly.
func TestRunsAgreeWithTheDefinition(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	spec := Spec{Columns: slices.Repeat([]Column{{Gaps: true}}, 30)}
	for c := range spec.Columns {
		f := Feature{Column: c, Fill: 9, Low: -0.3, High: 0.3}
		if random.IntN(2) == 0 {
			f.Min, f.Max = -0.1, 0.2
		}
		if random.IntN(5) == 0 {
			f.Column = random.IntN(30)
		}
		spec.Features = append(spec.Features, f)
	}
	e, err := NewEncoder[float32](spec)
	require.NoError(t, err)
	choices := []float32{0, 0.05, -0.1, 0.2, 0.25, -0.3, 0.3, math.Nextafter32(0.3, 0), 7, float32(math.NaN())}
	row, got := make([]float32, 30), make([]float32, 30)
	for range 200 {
		for c := range row {
			row[c] = choices[random.IntN(len(choices))]
		}
		require.True(t, e.Row(got, row))
		for i, f := range spec.Features {
			want := float64(row[f.Column])
			if !(want >= f.Low && want <= f.High) {
				want = f.Fill
			} else if f.Clamps() {
				want = min(max(want, f.Min), f.Max)
			}
			require.Equal(t, float32(want), got[i])
		}
		row[random.IntN(30)] = float32(math.Inf(1))
		require.False(t, e.Row(got, row))
	}
}

func BenchmarkRow(b *testing.B) {
	spec := Spec{Columns: make([]Column, 784)}
	for c := range spec.Columns {
		spec.Features = append(spec.Features, New(c, Value))
	}
	e, err := NewEncoder[float32](spec)
	require.NoError(b, err)
	row, dst := make([]float32, 784), make([]float32, 784)
	for b.Loop() {
		e.Row(dst, row)
	}
}
