package kernel

import (
	"iter"
	"unsafe"
)

// Product describes the matrix product
//
//	C[i·CStride+lane] = Σ B[i·BStrideM+j·BStrideK] · A[j·AStride+lane]
//
// for i < M, j < K and every lane of Lines lines. Each sum runs in rising j from
// zero. C overlaps neither factor.
type Product[T Float] struct {
	C, A, B            Ref[T]
	M, K, Lines        int
	CStride, AStride   int
	BStrideM, BStrideK int
	// Accumulate adds the finished sums to C. Otherwise C is not read.
	Accumulate bool
	// Unless it is Linear, Forward is then applied to C as by [Set.Activate], or C is
	// taken back through Backward as by [Set.Backpropagate], either with Saved. C must
	// be a panel for that, and with Softmax the product cannot be cut into parts.
	Forward, Backward Activation
	Saved             Ref[T]
	// Paired says that each value of A and B is two bfloat16 values, from
	// [Set.Pair], and that both products count. See [Path.CheckBFloat16].
	Paired bool
	// Ahead is where AheadLines lines start that will be needed soon. Up to
	// [Product.Steps] of them may be fetched meanwhile. They need not exist.
	Ahead      Ref[T]
	AheadLines int
}

const (
	// tileHeight is the number of rows of C that the assembly makes at a time.
	tileHeight = 6
	// callLimit bounds the multiplications of one assembly call, in lines, since
	// the garbage collector must wait for it: 30 µs with AVX-512, 200 µs with NEON.
	callLimit = 1 << 18
)

// Steps returns how many turns the innermost loop takes with the widest tiles.
func (p *Product[T]) Steps() int {
	return (p.M + tileHeight - 1) / tileHeight * p.K * ((p.Lines + PanelLines - 1) / PanelLines)
}

// These epilogues are built into the product.
const (
	storeSums = iota
	applyReLU
	applyTanh
	backThroughTanh
	backThroughReLU
	timesSlopes
)

// finish returns p's built-in epilogue, or else the op that must follow it.
func (s *Set[T]) finish(p *Product[T]) (epilogue int, then Op) {
	switch {
	case p.Forward == Linear && p.Backward == Linear:
		return storeSums, nil
	case p.Forward != Linear && p.Backward != Linear || p.CStride != PanelRows[T]():
		panic("kernel: a product goes both forward and back, or is not a panel")
	case s.asm == nil:
	case p.Forward == ReLU:
		return applyReLU, nil
	case p.Forward == Tanh && s.asm.longEpilogues:
		return applyTanh, nil
	case p.Backward == Tanh:
		return backThroughTanh, nil
	case p.Backward == ReLU:
		return backThroughReLU, nil
	case p.Backward.KeepsSlopes():
		return timesSlopes, nil
	}
	if p.Forward != Linear {
		return storeSums, s.Activate(p.Forward, p.C, p.Saved, p.M, p.Lines)
	}
	return storeSums, s.Backpropagate(p.Backward, p.C, p.Saved, p.M, p.Lines)
}

// Multiply returns the op that computes p.
func (s *Set[T]) Multiply(p Product[T]) Op {
	if p.BStrideK < 1 || p.Paired && (s.asm == nil || s.asm.pairedProduct == nil) {
		panic("kernel: BStrideK is zero, or bfloat16 is not supported")
	}
	epilogue, then := s.finish(&p)
	product := s.multiply(p, epilogue)
	if then == nil {
		return product
	}
	return func() { product(); then() }
}

func (s *Set[T]) multiply(p Product[T], epilogue int) Op {
	width, size := p.Lines*Lanes[T](), sizeOf[T]()
	written, lanes := p.C.matrix(p.M, p.CStride, width), p.A.matrix(p.K, p.AStride, width)
	scalars := p.B.matrix(p.M, p.BStrideM, p.B.matrix(p.K, p.BStrideK, 1).length)
	read, saved := []operand[T]{lanes, scalars}, p.C
	if p.Backward != Linear {
		read, saved = append(read, p.Saved.matrix(p.M, p.CStride, width)), p.Saved
	}
	if s.asm == nil {
		return func() { multiplyGeneric(&p) }
	}
	if p.M > p.partHeight(callLimit) {
		var parts []Op
		for part := range p.Parts(callLimit) {
			parts = append(parts, s.multiply(part, epilogue))
		}
		return inTurn(parts)
	}
	product, ahead, aheadStep, accumulate := s.asm.product, p.A, 0, flag(p.Accumulate)
	if p.Paired {
		product = s.asm.pairedProduct
	}
	if p.AheadLines > 0 {
		ahead, aheadStep = p.Ahead, min((p.AheadLines*lineBytes+p.Steps()-1)/p.Steps(), lineBytes)
	}
	c, a, b, m, k := p.C, p.A, p.B, p.M, p.K
	cStride, aStride, bStrideM, bStrideK := p.CStride*size, p.AStride*size, p.BStrideM*size, p.BStrideK*size
	bytes, aheadBuffer, aheadOffset := width*size, ahead.buffer, uintptr(ahead.offset*size)
	return observed(func() {
		product(c.pointer(), a.pointer(), b.pointer(), saved.pointer(), uintptr(unsafe.Pointer(unsafe.SliceData(aheadBuffer.values)))+aheadOffset,
			m, k, bytes, cStride, aStride, bStrideM, bStrideK, aheadStep, accumulate, epilogue)
	}, []operand[T]{written}, read...)
}

// partHeight returns how many rows of C take about the given multiplications of a line.
func (p *Product[T]) partHeight(cost int) int {
	return max(cost/p.K/p.Lines/tileHeight, 1) * tileHeight
}

// Parts cuts p into products of about the given cost, in multiplications of a
// line. They may run in any order, or at once.
func (p *Product[T]) Parts(cost int) iter.Seq[Product[T]] {
	return func(yield func(Product[T]) bool) {
		aheadBefore := func(row int) int { return int(int64(p.AheadLines) * int64(row) / int64(p.M)) }
		for first, height := 0, p.partHeight(cost); first < p.M; first += height {
			part := *p
			part.C, part.B, part.M = p.C.Plus(first*p.CStride), p.B.Plus(first*p.BStrideM), min(height, p.M-first)
			part.Saved = p.Saved.Plus(first * p.CStride)
			part.Ahead, part.AheadLines = p.Ahead.Plus(aheadBefore(first)*Lanes[T]()), aheadBefore(first+part.M)-aheadBefore(first)
			if !yield(part) {
				return
			}
		}
	}
}

// Dots describes the dot products of two sets of features over a block of panels:
//
//	G[i·GStride+j] += Σ A[i][row] · D[j][row]
//
// for i < M, j < N and the rows of the first Lines lines, less the first Skip,
// which are in the first panel. APanel and DPanel lead from one panel to the next.
// Each row of G is read and written up to a multiple of [DotsColumns], with zero
// added past N.
type Dots[T Float] struct {
	G, A, D                 Ref[T]
	M, N, Lines, Skip       int
	GStride, APanel, DPanel int
}

// DotsColumns is how many of G's columns [Dots] adds to at a time.
const DotsColumns = 4

// AddDots returns the op that computes d. Row r goes to partial sum r mod [Lanes].
// The sums of each quarter of a line are added in pairs, and the quarters are
// added to G in turn.
func (s *Set[T]) AddDots(d Dots[T]) Op {
	// Each few features of A meet all of D, so D goes in parts that stay in the first-level cache.
	const mostLines = 24 << 10 / lineBytes
	count := (d.N*d.Lines + mostLines - 1) / mostLines
	if count <= 1 || d.M <= tileHeight {
		return s.addDotsAtOnce(d)
	}
	var parts []Op
	for first, width := 0, wholeDots((d.N+count-1)/count); first < d.N; first += width {
		part := d
		part.N, part.G, part.D = min(width, d.N-first), d.G.Plus(first), d.D.Plus(first*PanelRows[T]())
		parts = append(parts, s.addDotsAtOnce(part))
	}
	return inTurn(parts)
}

func wholeDots(columns int) int { return (columns + DotsColumns - 1) &^ (DotsColumns - 1) }

func (s *Set[T]) addDotsAtOnce(d Dots[T]) Op {
	panels, rows, size := (d.Lines+PanelLines-1)/PanelLines, PanelRows[T](), sizeOf[T]()
	written := d.G.matrix(d.M, d.GStride, wholeDots(d.N))
	inputs, deltas := d.A.matrix(panels, d.APanel, d.M*rows), d.D.matrix(panels, d.DPanel, d.N*rows)
	switch {
	case d.Skip < 0 || d.Skip >= min(d.Lines, PanelLines):
		panic("kernel: Skip is out of range")
	case s.asm == nil:
		return func() { addDotsGeneric(&d) }
	}
	dots, g, m, n, first, end := s.asm.dots, d.G, d.M, d.N, d.Skip, d.Lines
	a, delta := d.A.Plus(first*Lanes[T]()), d.D.Plus(first*Lanes[T]())
	gStride, aSkip, dSkip := d.GStride*size, (d.APanel-rows)*size, (d.DPanel-rows)*size
	return observed(func() { dots(g.pointer(), a.pointer(), delta.pointer(), m, n, first, end, gStride, aSkip, dSkip) },
		[]operand[T]{written}, inputs, deltas)
}

// Transpose returns the op that sets dst[j·dstStride+i] = src[i·srcStride+j], for
// every lane i of the given lines and j < columns, which is at least [QuadLanes].
func (s *Set[T]) Transpose(dst, src Ref[T], lines, columns, dstStride, srcStride int) Op {
	rows, quad, size := lines*Lanes[T](), QuadLanes[T](), sizeOf[T]()
	written, read := dst.matrix(columns, dstStride, rows), src.matrix(rows, srcStride, columns)
	if s.asm == nil {
		return func() { transposeGeneric(dst.Values(), src.Values(), rows, columns, dstStride, srcStride) }
	}
	if columns%quad != 0 { // the last quad overlaps the one before
		last := columns - quad
		most := s.Transpose(dst, src, lines, columns-columns%quad, dstStride, srcStride)
		rest := s.Transpose(dst.Plus(last*dstStride), src.Plus(last), lines, quad, dstStride, srcStride)
		return func() { most(); rest() }
	}
	transpose, quads := s.asm.transpose, columns/quad
	return observed(func() { transpose(dst.pointer(), src.pointer(), lines, quads, dstStride*size, srcStride*size) },
		[]operand[T]{written}, read)
}

// Pair returns the op that rounds the matrices low and high to bfloat16, and packs
// them into the halves of each value of dst. It needs float32 and [Path.CheckBFloat16].
func (s *Set[T]) Pair(dst, low, high Ref[T], rows, lines, dstStride, srcStride int) Op {
	pair, width, size := s.asm.pair, lines*Lanes[T](), sizeOf[T]()
	return observed(func() {
		pair(dst.pointer(), low.pointer(), high.pointer(), rows, width*size, dstStride*size, srcStride*size)
	},
		[]operand[T]{dst.matrix(rows, dstStride, width)}, low.matrix(rows, srcStride, width), high.matrix(rows, srcStride, width))
}
