package main

import "math"

// The floors under exponentials and deltas keep their products clear of the
// subnormal range, where some CPUs are a hundred times slower. Flush-to-zero
// would do that too, but rounds differently on x86 and Arm. Package kernel
// documents both, and its generic path has the same ones.
func expFloor(p precision) float64   { return choose(p, -41.0, -346.0) }
func deltaGuard(p precision) float64 { return choose(p, 0x1p-40, 0x1p-440) }

// flushedProduct is a·b, rounded to a multiple of the guard's last bit.
func flushedProduct(a, b *value) *value {
	guard := a.f.constant(deltaGuard(a.f.fn.precision))
	return guard.plusProduct(a, b).minus(guard)
}

func polynomial(x *value, coefficients []float64) *value {
	sum := x.f.constant(coefficients[len(coefficients)-1])
	for i := len(coefficients) - 2; i >= 0; i-- {
		sum = x.f.constant(coefficients[i]).plusProduct(sum, x)
	}
	return sum
}

// exponential returns e^(rate·x), less one if asked to, as 2ⁿ·eʳ with a small r.
// rate is a power of two, and 2ⁿ must be a normal number.
func exponential(x *value, rate float64, lessOne bool) *value {
	f, p := x.f, x.f.fn.precision
	// Adding this rounds to an integer, and leaves n's exponent field in the low bits.
	rounder := f.constant(math.Ldexp(1.5, p.mantissaBits) + float64(p.exponentBias))
	rounded := rounder.plusProduct(x, f.constant(rate*math.Log2E))
	n := rounded.minus(rounder)
	r := x.minusProduct(n, f.constant(math.Ln2/rate))
	if !lessOne { // there n is small, or the result is close to −1
		const ln2Single, ln2Double = 0x1.62e43p-1, 0x1.62e42fefa39efp-1
		r = r.minusProduct(n, f.constant(choose(p, math.Ln2-ln2Single, math.Ln2-ln2Double)/rate))
	}
	coefficients, scale := expm1Coefficients(p), rate
	for i := range coefficients {
		coefficients[i] *= scale
		scale *= rate
	}
	series := polynomial(r, coefficients)
	power := rounded.shift(p.mantissaBits)
	scaled := power.times(r)
	if lessOne {
		power = power.minus(f.constant(1))
	}
	return power.plusProduct(scaled, series)
}

// decay is eˣ for x ≤ 0, and zero below the floor.
func decay(x *value) *value {
	floor := expFloor(x.f.fn.precision)
	e := exponential(x.atLeast(x.f.constant(floor)), 1, false)
	return ifLess(x, x.f.constant(floor), x.f.constant(0), e)
}

// log1p is ln(1+u) for u ≥ 0. It divides 1+u by the nearest power of two
// without forming it, so that a tiny u keeps its digits.
func log1p(u *value) *value {
	f, p := u.f, u.f.fn.precision
	root := f.constant(math.Sqrt2)
	power := root.plusProduct(u, f.constant(math.Sqrt2)).apply(opAnd, f.bits(p.bits(math.Inf(1)), "the exponent"))
	one := f.constant(1)
	s := u.plus(one.minus(power)).over(u.plus(one.plus(power)))
	unit := math.Ldexp(1, p.mantissaBits)
	n := power.shift(-p.mantissaBits).apply(opOr, f.constant(unit)).minus(f.constant(unit + float64(p.exponentBias)))
	return s.times(polynomial(s.times(s), logCoefficients(p))).plusProduct(n, f.constant(math.Ln2))
}

func tanh(z *value) *value {
	e := exponential(z.clamp(choose(z.f.fn.precision, 10.0, 20.0)), 2, true)
	return e.over(e.plus(z.f.constant(2)))
}

func sigmoid(z *value) *value { return sigmoidFrom(z, decay(z.minusAbs())) }

// sigmoidFrom is sigmoid, given e^−|z|.
func sigmoidFrom(z, e *value) *value {
	return z.ifNegative(e, z.f.constant(1)).over(e.plus(z.f.constant(1)))
}

func positivePart(z *value) *value {
	zero := z.f.constant(0)
	return ifLess(z, zero, zero, z)
}
