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
	stepOnMean                     func(weights, gradient, means, squares *T, width int, l1, l2, meanRate, squareRate, keep, step, doubt T)
	sum, axpy, blend               func(dst, src *T, width int, a T)
	dot                            func(sums, a, b *T, rows, width int)
	penalise                       func(dst, gradient, weights, sums *T, rows, width int, l1, l2 T)
}

// updater runs the kernels of an update on vectors of any length. What is left
// after the last whole line goes to the generic code, which gives the same bits.
type updater[T Float] struct {
	asm     *updateRoutines[T] // nil on the generic path
	dotSums []T                // a line
}

// newUpdater takes a path that is resolved.
func newUpdater[T Float](path kernel.Path) updater[T] {
	return updater[T]{asm: updateRoutinesFor[T](path), dotSums: kernel.Alloc[T](kernel.Lanes[T]())}
}

// assemblyPart returns how many of n values are taken by assembly that works on whole lines, and their bytes.
func (u updater[T]) assemblyPart(n int) (values, bytes int) { return u.whole(n, kernel.Lanes[T]()) }

func (u updater[T]) whole(n, lanes int) (values, bytes int) {
	if u.asm != nil {
		values = n &^ (lanes - 1)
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

// meanSettings are the numbers of a step on a running mean of gradients.
type meanSettings[T Float] struct {
	l1, l2               T
	meanRate, squareRate T // the newest gradient's share of the running means
	keep                 T // of each weight: one, less the weight decay
	step                 T
	doubt                T // a mean of this many root mean squares, or more, takes a whole step
}

// stepOnMean updates the running means of the penalised gradient and of its
// square, and moves each weight against the sign of its mean. A mean that is small
// beside the gradient's noise takes only part of a step. All have one length.
func (u updater[T]) stepOnMean(weights, gradient, means, squares []T, s *meanSettings[T]) {
	for len(weights) > 0 {
		n, bytes := u.whole(min(len(weights), callLimit), kernel.QuadLanes[T]()) // a narrow layer's groups are that short
		if n == 0 {
			stepOnMeanGeneric(weights, gradient, means, squares, s)
			return
		}
		_, _, _ = gradient[n-1], means[n-1], squares[n-1]
		race.Read(gradient[:n])
		race.Write(weights[:n])
		race.Write(means[:n])
		race.Write(squares[:n])
		u.asm.stepOnMean(&weights[0], &gradient[0], &means[0], &squares[0], bytes, s.l1, s.l2, s.meanRate, s.squareRate, s.keep, s.step, s.doubt)
		weights, gradient, means, squares = weights[n:], gradient[n:], means[n:], squares[n:]
	}
}

// callLimit bounds the values in one assembly call, for the garbage collector's sake.
const callLimit = 1 << 16

// onLines runs a routine on the whole lines of dst and src, and returns the rest.
func (u updater[T]) onLines(routine func(dst, src *T, width int, a T), dst, src []T, a T) (dstRest, srcRest []T) {
	for {
		n, bytes := u.assemblyPart(min(len(dst), callLimit))
		if n == 0 {
			return dst, src
		}
		_ = src[n-1]
		race.Read(src[:n])
		race.Write(dst[:n])
		routine(&dst[0], &src[0], bytes, a)
		dst, src = dst[n:], src[n:]
	}
}

// sum adds src to dst.
func (u updater[T]) sum(dst, src []T) {
	if u.asm != nil {
		dst, src = u.onLines(u.asm.sum, dst, src, 1)
	}
	sumGeneric(dst, src)
}

// axpy adds a·src to dst.
func (u updater[T]) axpy(dst []T, a T, src []T) {
	if u.asm != nil {
		dst, src = u.onLines(u.asm.axpy, dst, src, a)
	}
	axpyGeneric(dst, a, src)
}

// blend adds a·(src−dst) to dst.
func (u updater[T]) blend(dst []T, a T, src []T) {
	if u.asm != nil {
		dst, src = u.onLines(u.asm.blend, dst, src, a)
	}
	blendGeneric(dst, a, src)
}

// dot returns the dot product, summed in an order that depends on the length alone.
// Unlike the other kernels, it serves one goroutine at a time.
func (u updater[T]) dot(a, b []T) (total float64) {
	const block = 1 << 12 // values whose products are summed in T
	for len(a) > 0 {
		clear(u.dotSums)
		end := min(len(a), block)
		n, bytes := u.assemblyPart(end)
		if rows := n / len(u.dotSums); rows > 0 {
			_ = b[n-1]
			race.Read(a[:n])
			race.Read(b[:n])
			u.asm.dot(&u.dotSums[0], &a[0], &b[0], rows, bytes/rows)
		}
		dotGeneric(u.dotSums, a[n:end], b[n:end])
		total += totalOf(u.dotSums)
		a, b = a[end:], b[end:]
	}
	return total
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
	return totalOf(sums)
}

func totalOf[T Float](sums []T) (total float64) {
	for _, sum := range sums {
		total += float64(sum)
	}
	return total
}
