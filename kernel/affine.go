package kernel

import "github.com/rprop/rprop/internal/race"

// Affine is the map (x−Offset)·Factor + Shift for each column of a row. All three
// have one length. Nothing is fused, so every path gives the same bits.
type Affine[T Float] struct{ Offset, Factor, Shift []T }

// Columns returns the map of the columns from first up to end.
func (a *Affine[T]) Columns(first, end int) Affine[T] {
	return Affine[T]{a.Offset[first:end], a.Factor[first:end], a.Shift[first:end]}
}

// Apply sets dst to the map of x, which may have fewer columns, and reports
// whether all results are finite. The map is computed in its own precision.
func Apply[To, From, T Float](dst []To, x []From, by *Affine[T]) bool {
	dst, offset, factor, shift := dst[:len(x)], by.Offset[:len(x)], by.Factor[:len(x)], by.Shift[:len(x)]
	finite := true
	for c, v := range x {
		mapped := To(T((T(v)-offset[c])*factor[c]) + shift[c])
		dst[c] = mapped
		if !Finite(mapped) {
			finite = false
		}
	}
	return finite
}

// Narrow is [Apply] for a row that may be more precise than s.
func (s *Set[T]) Narrow(dst []T, x []float64, by *Affine[float64]) bool {
	const fewColumns = 8 // which do not repay a call
	if s.asm == nil || s.asm.narrow == nil || len(x) < fewColumns {
		return Apply(dst, x, by)
	}
	last := len(x) - 1
	_, _, _, _ = dst[last], by.Offset[last], by.Factor[last], by.Shift[last]
	race.Read(x)
	race.Write(dst[:len(x)])
	return s.asm.narrow(&dst[0], &x[0], &by.Offset[0], &by.Factor[0], &by.Shift[0], len(x)*sizeOf[float64]()) == 0
}

// Standardise maps rows of x that are stride apart to rows of dst that lie back to
// back, and reports whether all results are finite. dst may be x, if their rows
// coincide. The length of by is a whole number of lines.
func (s *Set[T]) Standardise(dst, x []T, rows, stride int, by *Affine[T]) bool {
	width := len(by.Offset) &^ (Lanes[T]() - 1)
	dst, x = dst[:rows*width:len(dst)], x[:(rows-1)*stride+width:len(x)]
	_, _, _ = x[(rows-1)*stride], by.Factor[width-1], by.Shift[width-1]
	if s.asm == nil {
		finite := true
		for r := range rows {
			finite = Apply(dst[r*width:], x[r*stride:][:width], by) && finite
		}
		return finite
	}
	race.Read(x)
	race.Write(dst)
	return s.asm.standardise(&dst[0], &x[0], &by.Offset[0], &by.Factor[0], &by.Shift[0], rows, width*sizeOf[T](), stride*sizeOf[T]()) == 0
}
