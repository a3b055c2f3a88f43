package rprop

import (
	"unsafe"

	"github.com/rprop/rprop/internal/race"
	"github.com/rprop/rprop/kernel"
)

type stepRoutine[T Float] func(weights, gradient, signs, steps, moves *T, width int, grow, shrink, least, most, tolerance, undo T)

// updateRoutines are one path's assembly functions. They take whole lines, and
// widths in bytes.
type updateRoutines[T Float] struct {
	stepOn, stepForget, stepBounce stepRoutine[T]
	sum                            func(dst, src *T, width int)
	penalise                       func(dst, gradient, weights, sums *T, rows, width int, l1, l2 T)
}

// updater runs the kernels of an update on vectors of any length. What is left
// after the last whole line goes to the generic code, which gives the same bits.
type updater[T Float] struct {
	asm *updateRoutines[T] // nil on the generic path
}

// newUpdater takes a path that is resolved.
func newUpdater[T Float](path kernel.Path) updater[T] {
	var u updater[T]
	if path != kernel.Generic {
		switch asm := any(&u.asm).(type) {
		case **updateRoutines[float32]:
			*asm, _ = assemblyUpdates(path)
		case **updateRoutines[float64]:
			_, *asm = assemblyUpdates(path)
		}
	}
	return u
}

// assemblyPart returns how many of n values the assembly takes, and their bytes.
func (u updater[T]) assemblyPart(n int) (values, bytes int) {
	if u.asm != nil {
		values = n &^ (kernel.Lanes[T]() - 1)
	}
	return values, values * int(unsafe.Sizeof(T(0)))
}

// reaction is what a weight does when its gradient changes sign.
type reaction int

const (
	moveOn reaction = iota // by the smaller step
	forget                 // take back undo times the last move, and forget the sign
	bounce                 // reverse the last move, even if that was a reversal
)

// stepSettings are a rule's numbers, as the kernels take them.
type stepSettings[T Float] struct {
	reaction                                   reaction
	grow, shrink, least, most, tolerance, undo T
}

// step updates weights, and their remembered signs, steps and last moves. All have
// one length. Only bounce uses the moves.
func (u updater[T]) step(weights, gradient, signs, steps, moves []T, s *stepSettings[T]) {
	n, bytes := u.assemblyPart(len(weights))
	if n > 0 {
		race.Read(gradient[:n])
		race.Write(weights[:n])
		race.Write(signs[:n])
		race.Write(steps[:n])
		race.Write(moves[:n])
		routine := u.asm.stepForget
		switch s.reaction {
		case moveOn:
			routine = u.asm.stepOn
		case bounce:
			routine = u.asm.stepBounce
		}
		routine(&weights[0], &gradient[0], &signs[0], &steps[0], &moves[0], bytes, s.grow, s.shrink, s.least, s.most, s.tolerance, s.undo)
	}
	if n < len(weights) {
		stepGeneric(weights[n:], gradient[n:], signs[n:], steps[n:], moves[n:], s)
	}
}

// sumCallLimit bounds the values in one assembly call, for the garbage collector's sake.
const sumCallLimit = 1 << 16

// sum adds src to dst.
func (u updater[T]) sum(dst, src []T) {
	for {
		n, bytes := u.assemblyPart(min(len(dst), sumCallLimit))
		if n == 0 {
			sumGeneric(dst, src)
			return
		}
		race.Read(src[:n])
		race.Write(dst[:n])
		u.asm.sum(&dst[0], &src[0], bytes)
		dst, src = dst[n:], src[n:]
	}
}

// penalise sets dst to the gradient with the penalties' slopes, and returns the
// penalties. It overwrites sums, which is one line long.
func (u updater[T]) penalise(dst, gradient, weights, sums []T, l1, l2 T) float64 {
	clear(sums)
	n, bytes := u.assemblyPart(len(weights))
	if rows := n / len(sums); rows > 0 {
		race.Read(gradient[:n])
		race.Read(weights[:n])
		race.Write(dst[:n])
		u.asm.penalise(&dst[0], &gradient[0], &weights[0], &sums[0], rows, bytes/rows, l1, l2)
	}
	penaliseGeneric(dst[n:], gradient[n:], weights[n:], sums, l1, l2)
	total := 0.0
	for _, sum := range sums {
		total += float64(sum)
	}
	return total
}
