package kernel

// multiplyGeneric keeps eight sums in registers, which hides the latency of an addition.
func multiplyGeneric[T Float](p *Product[T]) {
	a, b, out := p.A.Values(), p.B.Values(), p.C.Values()
	for lane := 0; lane < p.Lines*Lanes[T](); lane += 8 {
		for i := range p.M {
			sums := sumEightLanes(a[lane:], b[i*p.BStrideM:], p.K, p.AStride, p.BStrideK)
			c := (*[8]T)(out[i*p.CStride+lane:])
			if !p.Accumulate {
				*c = sums
				continue
			}
			for n, sum := range sums {
				c[n] += sum
			}
		}
	}
}

func sumEightLanes[T Float](a, b []T, k, aStride, bStride int) [8]T {
	var s0, s1, s2, s3, s4, s5, s6, s7 T
	for ia, ib := 0, 0; k > 0; ia, ib, k = ia+aStride, ib+bStride, k-1 {
		x, w := a[ia:ia+8:ia+8], b[ib]
		s0, s1, s2, s3 = s0+w*x[0], s1+w*x[1], s2+w*x[2], s3+w*x[3]
		s4, s5, s6, s7 = s4+w*x[4], s5+w*x[5], s6+w*x[6], s7+w*x[7]
	}
	return [8]T{s0, s1, s2, s3, s4, s5, s6, s7}
}

func addDotsGeneric[T Float](d *Dots[T]) {
	stride, g, inputs, deltas := PanelRows[T](), d.G.Values(), d.A.Values(), d.D.Values()
	for i := range d.M {
		for j := range d.N {
			var s0, s1, s2, s3 T
			for panel, left := 0, d.Lines*Lanes[T](); left > 0; panel, left = panel+1, left-stride {
				a := inputs[panel*d.APanel+i*stride:][:min(left, stride)]
				b := deltas[panel*d.DPanel+j*stride:][:len(a)]
				for r := 0; r < len(a)-3; r += 4 {
					s0, s1, s2, s3 = s0+a[r]*b[r], s1+a[r+1]*b[r+1], s2+a[r+2]*b[r+2], s3+a[r+3]*b[r+3]
				}
			}
			g[i*d.GStride+j] += (s0 + s1) + (s2 + s3)
		}
	}
}

func transposeGeneric[T Float](dst, src []T, rows, columns, dstStride, srcStride int) {
	for i := range rows {
		for j, v := range src[i*srcStride:][:columns] {
			dst[j*dstStride+i] = v
		}
	}
}

func standardiseGeneric[T Float](x []T, width int, by *Affine[T]) bool {
	finite := true
	for ; len(x) > 0; x = x[width:] {
		for j, v := range x[:width] {
			v = (v-by.Offset[j])*by.Factor[j] + by.Shift[j]
			x[j], finite = v, finite && v-v == 0
		}
	}
	return finite
}
