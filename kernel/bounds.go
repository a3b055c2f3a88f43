package kernel

import "github.com/rprop/rprop/internal/race"

// Widen lowers each of low, and raises each of high, to the value in its place in
// row, unless that is NaN. It reports whether the row is finite.
func (s *Set[T]) Widen(low, high, row []T) (finite bool) {
	low, high, finite = low[:len(row)], high[:len(row)], true
	if s.asm != nil && len(row) > 0 {
		race.Read(row)
		race.Write(low)
		race.Write(high)
		return s.asm.widen(&low[0], &high[0], &row[0], len(row)*sizeOf[T]()) == 0
	}
	for c, v := range row {
		if v < low[c] {
			low[c] = v
		}
		if v > high[c] {
			high[c] = v
		}
		finite = finite && Finite(v)
	}
	return finite
}
