// Package portable has elementary functions whose results have the same bits on
// every CPU.
//
// Those of package math do not: some are assembly, and the compiler fuses the
// products and sums of the rest on some architectures. Here each product is
// either rounded by a conversion or fused by [math.FMA], which is exact everywhere.
package portable

import "math"

// A constant's low part is what rounding to float64 takes from it.
const (
	ln2High    = 0x1.62e42fefa39efp-1
	ln2Low     = math.Ln2 - ln2High
	halfPiHigh = 0x1.921fb54442d18p0
	halfPiLow  = math.Pi/2 - halfPiHigh
)

// Exp returns eˣ to within one unit in the last place.
func Exp(x float64) float64 { return exp(x, 0) }

// exp returns e^(x+low), for a low that is tiny beside x.
func exp(x, low float64) float64 {
	switch {
	case math.IsNaN(x):
		return x
	case x > 710:
		return math.Inf(1)
	case x < -746:
		return 0
	}
	k := math.Round(x * math.Log2E)
	r := math.FMA(-k, ln2High, x) + math.FMA(-k, ln2Low, low)
	tail := horner(r, 1.0/2, 1.0/6, 1.0/24, 1.0/120, 1.0/720, 1.0/5040, 1.0/40320, 1.0/362880,
		1.0/3628800, 1.0/39916800, 1.0/479001600, 1.0/6227020800)
	return math.Ldexp(1+math.FMA(r*r, tail, r), int(k))
}

// Log returns the natural logarithm of x to within one unit in the last place.
// It is −Inf at zero, and NaN below.
func Log(x float64) float64 {
	high, _ := log(x)
	return high
}

// log returns ln x as a sum of two parts.
func log(x float64) (high, low float64) {
	switch {
	case x == 0:
		return math.Inf(-1), 0
	case x < 0:
		return math.NaN(), 0
	case math.IsNaN(x) || math.IsInf(x, 1):
		return x, 0
	}
	m, e := math.Frexp(x)
	if m < math.Sqrt2/2 {
		m, e = m+m, e-1
	}
	// ln m = 2·atanh s = 2s + 2s³/3 + 2s⁵/5 + …, where s = (m−1)/(m+1).
	divisor, divisorLow := twoSum(m, 1)
	s := (m - 1) / divisor
	sLow := math.FMA(-s, divisorLow, math.FMA(-s, divisor, m-1)) / divisor
	z := float64(s * s)
	tail := horner(z, 2.0/3, 2.0/5, 2.0/7, 2.0/9, 2.0/11, 2.0/13, 2.0/15, 2.0/17, 2.0/19, 2.0/21, 2.0/23)

	k := float64(e)
	whole := float64(k * ln2High)
	high, low = twoSum(whole, s+s)
	low += math.FMA(k, ln2Low, math.FMA(k, ln2High, -whole))
	return twoSum(high, low+math.FMA(s*z, tail, sLow+sLow))
}

// Pow returns xʸ. It is within two units in the last place while |y| is under 100,
// and has the special cases of [math.Pow].
func Pow(x, y float64) float64 {
	switch {
	case x == 0 || x == 1 || y == 0 || y == 1 || math.IsNaN(x) || math.IsNaN(y) || math.IsInf(x, 0) || math.IsInf(y, 0):
		return math.Pow(x, y) // nothing is rounded
	case x < 0 && y == math.Trunc(y):
		if math.Mod(y, 2) == 0 {
			return Pow(-x, y)
		}
		return -Pow(-x, y)
	}
	high, low := log(x)
	power := float64(y * high)
	return exp(power, math.FMA(y, low, math.FMA(y, high, -power)))
}

// Cos returns the cosine of x radians. The error is under 2⁻⁵² while |x| is under 10¹².
func Cos(x float64) float64 {
	if x = math.Abs(x); x > 1e15 {
		x = math.Mod(x, 2*math.Pi)
	}
	quarters := math.Round(x * (2 / math.Pi))
	r := math.FMA(-quarters, halfPiLow, math.FMA(-quarters, halfPiHigh, x))
	z := float64(r * r)
	cos := horner(z, 1, -1.0/2, 1.0/24, -1.0/720, 1.0/40320, -1.0/3628800, 1.0/479001600, -1.0/87178291200, 1.0/20922789888000)
	sin := math.FMA(r*z, horner(z, -1.0/6, 1.0/120, -1.0/5040, 1.0/362880, -1.0/39916800, 1.0/6227020800,
		-1.0/1307674368000, 1.0/355687428096000), r)
	switch math.Mod(quarters, 4) {
	case 0:
		return cos
	case 1:
		return -sin
	case 2:
		return -cos
	}
	return sin
}

// horner returns c[0] + c[1]·x + c[2]·x² + ….
func horner(x float64, c ...float64) float64 {
	sum := c[len(c)-1]
	for i := len(c) - 2; i >= 0; i-- {
		sum = math.FMA(sum, x, c[i])
	}
	return sum
}

// twoSum returns a+b rounded, and the exact error of that rounding.
func twoSum(a, b float64) (sum, lost float64) {
	sum = a + b
	fromB := sum - a
	return sum, (a - (sum - fromB)) + (b - fromB)
}
