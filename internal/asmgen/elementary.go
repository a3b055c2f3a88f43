package main

import (
	"math"

	"github.com/rprop/rprop/internal/activation"
)

// The floors under exponentials and deltas keep their products clear of the
// subnormal range, where some CPUs are a hundred times slower. Flush-to-zero
// would do that too, but rounds differently on x86 and Arm. Package kernel
// documents both, and its generic path has the same ones.
func expFloor(p precision) float64   { return -choose(p, activation.ExpLimit32, activation.ExpLimit64) }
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

// reduce finds the whole n and the small r with x = n·unit + r. Shifting rounded
// by the mantissa's length gives 2^(n+scale), which must be a normal number.
func reduce(x *value, unit, scale float64) (n, r, rounded *value) {
	f, p := x.f, x.f.fn.precision
	// Adding this rounds to an integer, and leaves an exponent field in the low bits.
	rounder := f.constant(math.Ldexp(1.5, p.mantissaBits) + float64(p.exponentBias) + scale)
	rounded = rounder.plusProduct(x, f.constant(1/unit))
	n = rounded.minus(rounder)
	return n, x.minusProduct(n, f.constant(unit)), rounded
}

// exponential returns eˣ, less one if asked to, as 2ⁿ·eʳ.
func exponential(x *value, lessOne bool) *value {
	f, p := x.f, x.f.fn.precision
	n, r, rounded := reduce(x, math.Ln2, 0)
	if !lessOne { // there n is small, or the result is close to −1
		const ln2Single, ln2Double = 0x1.62e43p-1, 0x1.62e42fefa39efp-1
		r = r.minusProduct(n, f.constant(choose(p, math.Ln2-ln2Single, math.Ln2-ln2Double)))
	}
	series := polynomial(r, expm1Coefficients(p))
	power := rounded.shift(p.mantissaBits)
	scaled := power.times(r)
	if lessOne {
		power = power.minus(f.constant(1))
	}
	return power.plusProduct(scaled, series)
}

func belowExpLimit(x *value) *value { return x.atMost(x.f.constant(-expFloor(x.f.fn.precision))) }

// flooredExp is eˣ, and zero below the floor. x is no further above zero than the floor is below.
func flooredExp(x *value) *value {
	floor := expFloor(x.f.fn.precision)
	e := exponential(x.atLeast(x.f.constant(floor)), false)
	return ifLess(x, x.f.constant(floor), x.f.constant(0), e)
}

// log1p is ln(1+u) for u > −1. It divides 1+u by the nearest power of two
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

// tanh must divide anyway, so it takes e²ʳ as 1 + 2r/b, where b = r·coth r − r. That
// has a series in r² alone, which needs half the multiplications of e²ʳ's own.
// With h = 2ⁿ⁻¹, the numerator is (h−½)·b + h·2r. It is never below −b/2, so the
// result stays between −1 and 1.
func tanh(z *value) *value {
	f, p := z.f, z.f.fn.precision
	_, r, rounded := reduce(z.clamp(choose(p, 10.0, 20.0)), math.Ln2/2, -1)
	coefficients, square := cothCoefficients(p), r.times(r)
	series := polynomial(square, coefficients[1:])
	b := f.constant(coefficients[0]).minus(r).plusProduct(square, series)
	h := rounded.shift(p.mantissaBits)
	numerator := h.times(r.plus(r)).plusProduct(h.minus(f.constant(0.5)), b)
	return numerator.over(numerator.plus(b))
}

func sigmoid(z *value) *value { return sigmoidFrom(z, flooredExp(z.minusAbs())) }

// sigmoidFrom is sigmoid, given e^−|z|.
func sigmoidFrom(z, e *value) *value {
	return z.ifNegative(e, z.f.constant(1)).over(e.plus(z.f.constant(1)))
}

func positivePart(z *value) *value {
	zero := z.f.constant(0)
	return ifLess(z, zero, zero, z)
}
