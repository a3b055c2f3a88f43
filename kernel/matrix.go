package kernel

import "unsafe"

// Product describes the matrix product
//
//	C[i·CStride+lane] = Σ B[i·BStrideM+j·BStrideK] · A[j·AStride+lane]
//
// for i < M, j < K and every lane of Lines lines. Each sum runs in rising j from
// zero. C overlaps neither factor.
type Product[T Float] struct {
	C, A, B            []T
	M, K, Lines        int
	CStride, AStride   int
	BStrideM, BStrideK int
	// Accumulate adds the finished sums to C. Otherwise C is not read.
	Accumulate bool
	// Paired says that each value of A and B is two bfloat16 values, from
	// [Set.Pair], and that both products count. See [Path.CheckBFloat16].
	Paired bool
	// Ahead is memory that will be needed soon, and may be fetched meanwhile.
	Ahead []T
}

const (
	// tileHeight is the number of rows of C that the assembly makes at a time.
	tileHeight = 6
	// callLimit bounds the multiplications of one assembly call, in lines, since
	// the garbage collector must wait for it: 30 µs with AVX-512, 200 µs with NEON.
	callLimit = 1 << 18
)

// Multiply computes p.
func (s *Set[T]) Multiply(p *Product[T]) {
	if p.M > tileHeight && int64(p.M)*int64(p.K)*int64(p.Lines) > callLimit {
		s.multiplyInHalves(*p)
		return
	}
	width, size := p.Lines*Lanes[T](), sizeOf[T]()
	c, a := writes(p.C, p.M, p.CStride, width), reads(p.A, p.K, p.AStride, width)
	b := reads(p.B, p.M, p.BStrideM, (p.K-1)*p.BStrideK+1)
	if s.asm == nil && !p.Paired {
		multiplyGeneric(p)
		return
	}
	if p.BStrideK < 1 {
		panic("kernel: BStrideK is not positive")
	}
	product, ahead, aheadStep, accumulate := s.asm.product, a, 0, 0
	if p.Paired {
		product = s.asm.pairedProduct
	}
	if len(p.Ahead) > 0 {
		steps := (p.M + tileHeight - 1) / tileHeight * p.K * ((p.Lines + PanelLines - 1) / PanelLines)
		ahead, aheadStep = unsafe.SliceData(p.Ahead), min((len(p.Ahead)*size+steps-1)/steps, lineBytes)
	}
	if p.Accumulate {
		accumulate = 1
	}
	product(c, a, b, ahead, p.M, p.K, p.Lines*lineBytes,
		p.CStride*size, p.AStride*size, p.BStrideM*size, p.BStrideK*size, aheadStep, accumulate)
}

func (s *Set[T]) multiplyInHalves(p Product[T]) {
	extent(p.C, p.M, p.CStride, p.Lines*Lanes[T]())
	extent(p.B, p.M, p.BStrideM, (p.K-1)*p.BStrideK+1)
	rest := p
	p.M = (p.M/2 + tileHeight - 1) / tileHeight * tileHeight
	p.Ahead, rest.Ahead = p.Ahead[:len(p.Ahead)/2], p.Ahead[len(p.Ahead)/2:]
	rest.C, rest.B, rest.M = p.C[p.M*p.CStride:], p.B[p.M*p.BStrideM:], rest.M-p.M
	s.Multiply(&p)
	s.Multiply(&rest)
}

// Dots describes the dot products of two sets of features over a block of panels:
//
//	G[i·GStride+j] += Σ A[i][row] · D[j][row]
//
// for i < M, j < N and the rows of the first Lines lines. APanel and DPanel lead
// from one panel to the next. Each row of G is read and written up to a multiple
// of four columns, with zero added past N.
type Dots[T Float] struct {
	G, A, D                 []T
	M, N, Lines             int
	GStride, APanel, DPanel int
}

// AddDots computes d. Row r goes to partial sum r mod [Lanes]. The sums of each
// quarter of a line are added in pairs, and the quarters are added to G in turn.
func (s *Set[T]) AddDots(d *Dots[T]) {
	panels, rows, size := (d.Lines+PanelLines-1)/PanelLines, PanelRows[T](), sizeOf[T]()
	g := writes(d.G, d.M, d.GStride, (d.N+3)&^3)
	a, delta := reads(d.A, panels, d.APanel, d.M*rows), reads(d.D, panels, d.DPanel, d.N*rows)
	if s.asm == nil {
		addDotsGeneric(d)
		return
	}
	s.asm.dots(g, a, delta, d.M, d.N, d.Lines, d.GStride*size, (d.APanel-rows)*size, (d.DPanel-rows)*size)
}

// Transpose sets dst[j·dstStride+i] = src[i·srcStride+j], for every lane i of
// the given lines and j < columns, of which there are at least [QuadLanes].
func (s *Set[T]) Transpose(dst, src []T, lines, columns, dstStride, srcStride int) {
	rows, quad, size := lines*Lanes[T](), QuadLanes[T](), sizeOf[T]()
	to, from := writes(dst, columns, dstStride, rows), reads(src, rows, srcStride, columns)
	if s.asm == nil {
		transposeGeneric(dst, src, rows, columns, dstStride, srcStride)
		return
	}
	if columns%quad != 0 { // the last quad overlaps the one before
		last := columns - quad
		s.asm.transpose(&dst[last*dstStride], &src[last], lines, 1, dstStride*size, srcStride*size)
	}
	s.asm.transpose(to, from, lines, columns/quad, dstStride*size, srcStride*size)
}

// Pair rounds the matrices low and high to bfloat16, and packs them into the two
// halves of each value of dst. It needs float32 and [Path.CheckBFloat16].
func (s *Set[T]) Pair(dst, low, high []T, rows, lines, dstStride, srcStride int) {
	width, size := lines*Lanes[T](), sizeOf[T]()
	s.asm.pair(writes(dst, rows, dstStride, width), reads(low, rows, srcStride, width), reads(high, rows, srcStride, width),
		rows, lines*lineBytes, dstStride*size, srcStride*size)
}

// Affine is the map (x−Offset)·Factor + Shift for each column of a row. All three
// have one length, which is a whole number of lines.
type Affine[T Float] struct{ Offset, Factor, Shift []T }

// Standardise applies the map to rows of x that lie back to back, and reports
// whether all results are finite. It overwrites scratch, which is one line long.
func (s *Set[T]) Standardise(x []T, rows int, by *Affine[T], scratch []T) bool {
	lines := len(by.Offset) / Lanes[T]()
	width := lines * Lanes[T]()
	values, faults := writes(x, rows, width, width), writes(scratch, 1, 0, Lanes[T]())
	offset, factor, shift := reads(by.Offset, 1, 0, width), reads(by.Factor, 1, 0, width), reads(by.Shift, 1, 0, width)
	if s.asm == nil {
		return standardiseGeneric(x[:rows*width], width, by)
	}
	line := (*[lineBytes]byte)(unsafe.Pointer(faults))
	*line = [lineBytes]byte{}
	s.asm.standardise(values, offset, factor, shift, faults, rows, lines*lineBytes)
	return *line == [lineBytes]byte{}
}
