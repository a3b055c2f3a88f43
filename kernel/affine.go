package kernel

import (
	"unsafe"

	"github.com/rprop/rprop/internal/race"
)

// Affine is the map (x−Offset)·Factor + Shift for each column of a row. All three
// have one length, which is a whole number of lines. Nothing is fused, so every
// path gives the same bits.
type Affine[T Float] struct{ Offset, Factor, Shift []T }

// Apply maps the first columns of one row, and reports whether all results are finite.
func (a *Affine[T]) Apply(dst, x []T) bool {
	dst, offset, factor, shift := dst[:len(x)], a.Offset[:len(x)], a.Factor[:len(x)], a.Shift[:len(x)]
	for c, v := range x {
		v = T((v-offset[c])*factor[c]) + shift[c]
		if dst[c] = v; !Finite(v) {
			return false
		}
	}
	return true
}

// Standardise maps rows of x that are stride apart to rows of dst that lie back to
// back, and reports whether all results are finite. dst may be x, if their rows
// coincide. It overwrites scratch, which is one line long.
func (s *Set[T]) Standardise(dst, x []T, rows, stride int, by *Affine[T], scratch []T) bool {
	width := len(by.Offset) &^ (Lanes[T]() - 1)
	dst, x = dst[:rows*width:len(dst)], x[:(rows-1)*stride+width:len(x)]
	_, _, _, _ = x[(rows-1)*stride], by.Factor[width-1], by.Shift[width-1], scratch[Lanes[T]()-1]
	if s.asm == nil {
		finite := true
		for r := range rows {
			finite = by.Apply(dst[r*width:], x[r*stride:][:width]) && finite
		}
		return finite
	}
	race.Read(x)
	race.Write(dst)
	s.asm.standardise(&dst[0], &x[0], &by.Offset[0], &by.Factor[0], &by.Shift[0], &scratch[0], rows, width*sizeOf[T](), stride*sizeOf[T]())
	var faults uint32
	for _, lane := range (*[lineBytes / 4]uint32)(unsafe.Pointer(&scratch[0])) {
		faults |= lane
	}
	return faults == 0
}
