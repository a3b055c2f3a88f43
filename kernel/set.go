package kernel

import (
	"math"
	"unsafe"
)

// routines are one path's assembly functions. They take widths and strides in
// bytes, and trust their arguments.
type routines[T Float] struct {
	product, pairedProduct  func(c, a, b, saved *T, ahead uintptr, m, k, width, cStride, aStride, bStrideM, bStrideK, aheadStep, accumulate, finish int)
	longEpilogues           bool // the products have registers to spare for applyTanh
	dots                    func(grad, a, d *T, m, n, firstLine, endLine, gStride, aSkip, dSkip int)
	transpose               func(dst, src *T, lines, quads, dstStride, srcStride int)
	standardise             func(dst, x, offset, factor, shift *T, rows, width, stride int) (faults int)
	widen                   func(low, high, x *T, width int) (faults int)
	forwardRow              func(call *rowCall, results, row, scratch unsafe.Pointer) (faults int)
	forwardRowRoom          int // the bytes of scratch memory that it has in its own frame
	narrow                  func(dst *T, x, offset, factor, shift *float64, width int) (faults int)
	pair                    func(dst, low, high *T, rows, width, dstStride, srcStride int)
	activate, backpropagate [activationCount]func(dst, src *T, rows, width int)
	timesSlopes             func(dst, src *T, rows, width int)
	activateWithSlopes      [activationCount]func(values, slopes *T, rows, width int)
	loss                    [lossCount]func(delta, out, target, weight, sums *T, rows, width int, limit T)

	locate          [sparseIndex]func(indexes *int32, values, panel *T, columns *locatedColumn, count, width int)
	gather, scatter [indexKinds]lookupRoutine[T]
	prefixSums      func(dst, src *T, rows, width, stride int)
	suffixSums      func(dst, src *T, rows, width, stride int)
}

// Set is the kernels of one path in one precision. It is safe for concurrent use.
type Set[T Float] struct {
	path Path
	asm  *routines[T] // nil on the generic path
}

// New returns the kernels of a path, or an error if it cannot run here.
func New[T Float](path Path) (*Set[T], error) {
	path, err := path.Resolve()
	if err != nil {
		return nil, err
	}
	s := &Set[T]{path: path, asm: routinesFor[T](path)}
	if s.asm != nil && !hasBFloat16() {
		s.asm.pair, s.asm.pairedProduct = nil, nil
	}
	return s, nil
}

// Path returns the path that s runs, which is never Auto.
func (s *Set[T]) Path() Path { return s.path }

// Largest returns the largest finite T.
func Largest[T Float]() T { return byPrecision[T](math.MaxFloat32, math.MaxFloat64) }

// Finite reports whether v is neither NaN nor infinite.
func Finite[T Float](v T) bool { return v*0 == 0 }

func byPrecision[T Float](single, double float64) T {
	if sizeOf[T]() == 4 {
		return T(single)
	}
	return T(double)
}
