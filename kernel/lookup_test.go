package kernel

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rprop/rprop/internal/guard"
)

// lookupCase is located entries, and the dense matrix [row][table row] that they stand for.
type lookupCase[T Float] struct {
	entries *Entries[T]
	dense   [][]float64
}

func newLookupCase[T Float](x *Index[T]) lookupCase[T] {
	c := lookupCase[T]{entries: x.NewEntries()}
	for range PanelRows[T]() {
		c.dense = append(c.dense, make([]float64, x.TableRows()))
	}
	return c
}

func someKnots[T Float](random *rand.Rand, counts ...int) (knots [][]T) {
	for _, n := range counts {
		var k []T
		for j := range n {
			k = append(k, T(j)+T(random.IntN(4))/8)
		}
		knots = append(knots, k)
	}
	return knots
}

// rampCase has enough knots for several groups, and numbers on, between and outside them.
func rampCase[T Float](f *fence[T], s *Set[T]) lookupCase[T] {
	knots, rows := someKnots[T](f.random, 2, 0, 17, 33, 3, 40, 17), PanelRows[T]()
	c, panel, first := newLookupCase(Ramps(1, knots)), f.values((1+len(knots))*rows), 0
	for i, k := range knots {
		for r := 0; r < rows && k != nil; r++ {
			x := T(f.random.IntN(8*(len(k)+2)))/8 - 1
			panel[(1+i)*rows+r] = x
			c.dense[r][first] = 1
			for j := range len(k) - 1 { // a knot's share is the ramp before it, less the ramp after
				ramp := min(max(float64(x-k[j])/float64(k[j+1]-k[j]), 0), 1)
				c.dense[r][first+j] -= ramp
				c.dense[r][first+j+1] += ramp
			}
		}
		first += len(k)
	}
	s.Locate(c.entries, Fixed(panel), PanelLines)()
	return c
}

func codeCase[T Float](f *fence[T], s *Set[T]) lookupCase[T] {
	levels, rows := []int{1, 50, 3, 200, 60}, PanelRows[T]()
	c, panel, first := newLookupCase(Categories[T](0, levels)), f.values(len(levels)*rows), 0
	for i, n := range levels {
		bad := []float64{-1, float64(n), 0.5, -0.25, 1e30, -1e30, 1 << 23, math.NaN(), math.Inf(1), math.Inf(-1)}
		for r, place := range f.random.Perm(rows) {
			if code := f.random.IntN(n); place < len(bad) {
				panel[i*rows+r] = T(bad[place])
			} else {
				panel[i*rows+r], c.dense[r][first+code] = T(code), 1
			}
		}
		first += n
	}
	s.Locate(c.entries, Fixed(panel), PanelLines)()
	return c
}

// sparseCase has empty rows, repeated indexes, and indexes outside the table.
func sparseCase[T Float](f *fence[T], _ *Set[T]) lookupCase[T] {
	const width = 30
	c, starts := newLookupCase(Sparse[T](width)), []int{2}
	for r := range PanelRows[T]() - 3 {
		starts = append(starts, starts[r]+f.random.IntN(6))
	}
	values := f.input(starts[len(starts)-1])
	indexes := guard.Copy(f.t, f.side, make([]int32, len(values)))
	for r := range len(starts) - 1 {
		for at := starts[r]; at < starts[r+1]; at++ {
			if indexes[at] = int32(f.random.IntN(width+4) - 2); indexes[at] >= 0 && indexes[at] < width {
				c.dense[r][indexes[at]] += float64(values[at])
			}
		}
	}
	c.entries.SetSparse(starts, indexes, values)
	return c
}

func lookupCases[T Float]() map[string]func(*fence[T], *Set[T]) lookupCase[T] {
	return map[string]func(*fence[T], *Set[T]) lookupCase[T]{"ramps": rampCase[T], "codes": codeCase[T], "sparse": sparseCase[T]}
}

type tableShape struct{ lines, width, stride int }

// tableShapes returns a table of one quad, and others of so many lines, some with gaps.
func tableShapes[T Float](lines ...int) []tableShape {
	shapes := []tableShape{{1, QuadLanes[T](), QuadLanes[T]()}}
	for _, n := range lines {
		shapes = append(shapes, tableShape{n, n * Lanes[T](), n*Lanes[T]() + n%2})
	}
	return shapes
}

func TestLookups(t *testing.T) { onEveryPath(t, testLookups[float32], testLookups[float64]) }

// testLookups compares with dense products. Tables and sums lie between one and
// two, so that a fraction's rounding is small beside any result.
func testLookups[T Float](t *testing.T, s *Set[T]) {
	for name, newCase := range lookupCases[T]() {
		for _, shape := range tableShapes[T](1, 2, 3, 4, 5, 6, 7, 9) {
			fenced(t, fmt.Sprint(name, shape), func(f *fence[T]) {
				c, lines, width := newCase(f, s), shape.lines, shape.lines*Lanes[T]()
				l := Lookup[T]{
					Entries: c.entries, Rows: []int{PanelRows[T](), 1, 7}[lines%3], Lines: lines,
					TableStride: shape.stride, UnitStride: width + 3, Accumulate: lines%2 == 0,
				}
				table, units := f.values(span(len(c.dense[0]), l.TableStride, shape.width)), f.output(span(l.Rows, l.UnitStride, width))
				for i := range table {
					table[i]++
				}
				if l.Accumulate {
					copy(units, f.values(len(units)))
				}
				l.Table, l.Units = Fixed(table), Fixed(units)
				tableBefore, before := slices.Clone(table), slices.Clone(units)
				s.Gather(l)()
				require.Equal(f.t, tableBefore, table)
				f.matches(units, before, l.UnitStride, width, 32*epsilon[T](), func(row, unit int) (sum float64) {
					if l.Accumulate {
						sum = float64(before[row*l.UnitStride+unit])
					}
					for i := 0; i < len(c.dense[row]) && unit < shape.width; i++ {
						sum += c.dense[row][i] * float64(table[i*l.TableStride+unit])
					}
					return sum
				})

				deltas := f.input(len(units))
				l.Units = Fixed(deltas)
				s.Scatter(l)()
				f.matches(table, tableBefore, l.TableStride, shape.width, float64(2*l.Rows+2)*epsilon[T](), func(i, unit int) float64 {
					sum := float64(tableBefore[i*l.TableStride+unit])
					for row := range l.Rows {
						sum += c.dense[row][i] * float64(deltas[row*l.UnitStride+unit])
					}
					return sum
				})
			})
		}
	}
}

func TestLocateIsTheSameOnEveryPath(t *testing.T) {
	onEveryPath(t, testLocate[float32], testLocate[float64])
}

// testLocate includes knots that coincide, or are further apart than T can hold.
func testLocate[T Float](t *testing.T, s *Set[T]) {
	largest, rows := Largest[T](), PanelRows[T]()
	values := append(wholeRange[T](), slices.Repeat([]T{T(math.NaN()), T(math.Inf(1)), T(math.Inf(-1)), 1, 3, 1 << 21, -1, 0.3}, rows/8)...)
	for _, x := range []*Index[T]{
		Ramps(0, [][]T{{-3, -0.7, 0, 0.3, 1, 10}}), Ramps(0, [][]T{{-1, -1, 1, 1, 3, 3}}), Ramps(0, [][]T{{-largest, largest}}),
		Ramps(0, someKnots[T](rand.New(rand.NewPCG(1, 1)), 17)), Ramps(0, [][]T{slices.Sorted(slices.Values(wholeRange[T]()[:70]))}),
		Categories[T](0, []int{mostColumnRows}), Categories[T](0, []int{1}),
	} {
		for panel := range slices.Chunk(values, rows) {
			for lines := 1; lines <= PanelLines; lines++ {
				got, want := x.NewEntries(), x.NewEntries()
				s.Locate(got, Fixed(panel), lines)()
				want.locateGeneric(panel, rows, lines*Lanes[T]())
				require.Equal(t, want.indexes, got.indexes)
				require.Less(t, int(slices.Max(got.indexes)), x.TableRows()-flag(x.kind == rampIndex))
				for r, v := range got.values {
					require.True(t, v == want.values[r] && v >= 0 && v <= 1 || math.IsNaN(float64(panel[r])), "%v gives %v, not %v", panel[r], v, want.values[r])
				}
			}
		}
	}
}

func TestPrefixAndSuffixSums(t *testing.T) {
	onEveryPath(t, testRunningSums[float32], testRunningSums[float64])
}

func testRunningSums[T Float](t *testing.T, s *Set[T]) {
	// Columns of 2, 4 and 3 knots. These are the first knot and ramp of each knot's
	// column, and the first knot after each ramp and after its column.
	firstKnot, firstRamp := []int{0, 0, 2, 2, 2, 2, 6, 6, 6}, []int{0, 0, 1, 1, 1, 1, 4, 4, 4}
	nextKnot, endKnot := []int{1, 3, 4, 5, 7, 8}, []int{2, 6, 6, 6, 9, 9}
	for _, shape := range tableShapes[T](1, 2, 4, 5) {
		fenced(t, fmt.Sprint(shape), func(f *fence[T]) {
			x, lines, width, stride := Ramps(0, someKnots[T](f.random, 2, 4, 0, 3)), shape.lines, shape.width, shape.stride
			sum := func(matrix []T, first, end, unit int) (sum float64) {
				for i := first; i < end; i++ {
					sum += float64(matrix[i*stride+unit])
				}
				return sum
			}
			weights, table := f.input(span(6, stride, width)), f.output(span(9, stride, width))
			s.PrefixSums(x, Fixed(table), Fixed(weights), lines, stride)()
			f.matches(table, f.output(len(table)), stride, width, 2*epsilon[T](), func(knot, unit int) float64 {
				return sum(weights, firstRamp[knot], firstRamp[knot]+knot-firstKnot[knot], unit)
			})

			histogram, gradient := f.values(len(table)), f.output(len(weights))
			before := slices.Clone(histogram)
			s.SuffixSums(x, Fixed(gradient), Fixed(histogram), lines, stride)()
			f.matches(gradient, f.output(len(gradient)), stride, width, 2*epsilon[T](), func(ramp, unit int) float64 {
				return sum(before, nextKnot[ramp], endKnot[ramp], unit)
			})
			f.matches(histogram, before, stride, width, 0, func(int, int) float64 { return 0 })
		})
	}
}

func TestLongSparseRowsTakeSeveralCalls(t *testing.T) {
	for _, path := range Paths() {
		const stored = rowCallLimit * 2 / 3
		e, units := Sparse[float32](1).NewEntries(), make([]float32, 3*16)
		e.SetSparse([]int{0, stored, 2 * stored, 2*stored + 5}, make([]int32, 3*stored), slices.Repeat([]float32{1}, 3*stored))
		mustSet[float32](t, path).Gather(Lookup[float32]{
			Entries: e, Table: Fixed(slices.Repeat([]float32{1}, 16)), Units: Fixed(units), Rows: 3, Lines: 1, TableStride: 16, UnitStride: 16,
		})()
		assert.Equal(t, []float32{stored, stored, 5}, []float32{units[0], units[16], units[32]})
	}
}

func TestLookupsThatDoNotFitPanic(t *testing.T) {
	s, codes, sparse := mustSet[float64](t, Auto), Categories[float64](0, []int{3}).NewEntries(), Sparse[float64](3).NewEntries()
	room := func(n int) Ref[float64] { return Fixed(make([]float64, n)) }
	for name, misuse := range map[string]func(){
		"one knot":        func() { Ramps(0, [][]float64{{1}}) },
		"falling knots":   func() { Ramps(0, [][]float64{{1, 0}}) },
		"no levels":       func() { Categories[float64](0, []int{0}) },
		"falling starts":  func() { sparse.SetSparse([]int{1, 0}, []int32{0}, []float64{0}) },
		"too few values":  func() { sparse.SetSparse([]int{0, 2}, []int32{0, 0}, []float64{0}) },
		"codes as sparse": func() { codes.SetSparse([]int{0, 1}, []int32{9}, []float64{0}) },
		"a short panel":   func() { s.Locate(codes, room(7), 1) },
		"a short table": func() {
			s.Gather(Lookup[float64]{Entries: codes, Table: room(23), Units: room(8), Rows: 1, Lines: 1, TableStride: 8, UnitStride: 8})
		},
	} {
		assert.Panics(t, misuse, name)
	}
}
