package kernel

import (
	"math"
	"math/big"
)

// exact is a real number with 128 bits of precision, for reference values.
type exact struct{ *big.Float }

func newExact() *big.Float { return new(big.Float).SetPrec(128) }

func num(v float64) exact           { return exact{newExact().SetFloat64(v)} }
func (a exact) plus(b exact) exact  { return exact{newExact().Add(a.Float, b.Float)} }
func (a exact) minus(b exact) exact { return exact{newExact().Sub(a.Float, b.Float)} }
func (a exact) times(b exact) exact { return exact{newExact().Mul(a.Float, b.Float)} }
func (a exact) over(b exact) exact  { return exact{newExact().Quo(a.Float, b.Float)} }
func (a exact) negated() exact      { return exact{newExact().Neg(a.Float)} }
func (a exact) abs() exact          { return exact{newExact().Abs(a.Float)} }

func (a exact) float() float64 { v, _ := a.Float64(); return v }

func (a exact) positivePart() exact {
	if a.Sign() < 0 {
		return num(0)
	}
	return a
}

// expm1 halves its argument until a short series will do. Arguments are cut off
// at ±20000, where the result is far outside float64's range either way.
func (a exact) expm1() exact {
	if v := a.float(); math.Abs(v) > 20000 {
		a = num(math.Copysign(20000, v))
	}
	halvings := max(0, a.MantExp(nil)+12)
	x := exact{newExact().SetMantExp(a.Float, -halvings)}
	sum := num(0)
	for n := 9.0; n > 0; n-- {
		sum = sum.plus(num(1)).times(x).over(num(n))
	}
	for range halvings {
		sum = sum.times(sum.plus(num(2)))
	}
	return sum
}

func (a exact) exp() exact {
	if a.Sign() < 0 {
		return num(1).over(a.negated().exp())
	}
	return a.expm1().plus(num(1))
}

// log1p improves float64's value by one step of Newton's method.
func (a exact) log1p() exact {
	y := num(math.Log1p(a.float()))
	e := y.expm1()
	return y.plus(a.minus(e).over(e.plus(num(1))))
}

func (a exact) sigmoid() exact { return num(1).over(a.negated().exp().plus(num(1))) }

func (a exact) softplus() exact { return a.positivePart().plus(a.abs().negated().exp().log1p()) }

// exactActivation returns a(z) and its slope, for all but Softmax.
func exactActivation(a Activation, z exact) (value, slope exact) {
	one := num(1)
	switch negative := z.Sign() <= 0; {
	case a == Sigmoid:
		return z.sigmoid(), z.sigmoid().times(z.negated().sigmoid())
	case a == Tanh:
		e := z.plus(z).expm1()
		value = e.over(e.plus(num(2)))
		return value, one.minus(value.times(value))
	case a == Softsign:
		d := one.plus(z.abs())
		return z.over(d), one.over(d.times(d))
	case a == Softplus:
		return z.softplus(), z.sigmoid()
	case a == SiLU:
		return gated(z, z, one)
	case a == GELU:
		scale, square := num(2*math.Sqrt2/math.SqrtPi), z.times(z).times(num(0.044715))
		return gated(z, scale.times(z).times(one.plus(square)), scale.times(one.plus(square.times(num(3)))))
	case a == ReLU && negative:
		return num(0), num(0)
	case a == LeakyReLU && negative:
		return z.over(num(100)), num(0.01)
	case a == ELU && negative:
		return z.expm1(), z.exp()
	}
	return z, one
}

// gated returns z·sigmoid(u) and its slope, given u and its slope.
func gated(z, u, du exact) (value, slope exact) {
	gate := u.sigmoid()
	return z.times(gate), gate.plus(z.times(du).times(gate).times(u.negated().sigmoid()))
}
