package main

import "math/big"

// economise lowers the degree of a power series for use on [−radius, radius]. It
// cancels each top term with a Chebyshev polynomial, which comes close to the
// least possible error. The arithmetic is exact, so every machine gets the same
// coefficients, lowest power first. It asks for the terms in that order too.
func economise(term func(power int) *big.Rat, radius *big.Rat, degree int) []float64 {
	top := degree + 12 // later terms are far below the last bit
	series := make([]*big.Rat, top+1)
	for n := range series {
		series[n] = term(n)
	}
	chebyshev := chebyshevPolynomials(top, radius)
	for n := top; n > degree; n-- {
		factor := new(big.Rat).Quo(series[n], chebyshev[n][n])
		for i, c := range chebyshev[n] {
			series[i].Sub(series[i], new(big.Rat).Mul(factor, c))
		}
	}
	coefficients := make([]float64, degree+1)
	for i := range coefficients {
		coefficients[i], _ = series[i].Float64()
	}
	return coefficients
}

// chebyshevPolynomials returns the coefficients of Tₙ(x/radius) for n up to top.
func chebyshevPolynomials(top int, radius *big.Rat) [][]*big.Rat {
	inverse := new(big.Rat).Inv(radius)
	twice := new(big.Rat).Add(inverse, inverse)
	t := [][]*big.Rat{{big.NewRat(1, 1)}, {new(big.Rat), inverse}}
	for n := 2; n <= top; n++ {
		next := []*big.Rat{new(big.Rat)}
		for _, c := range t[n-1] {
			next = append(next, new(big.Rat).Mul(twice, c))
		}
		for i, c := range t[n-2] {
			next[i].Sub(next[i], c)
		}
		t = append(t, next)
	}
	return t
}

// expm1Coefficients approximates (eʳ−1)/r for |r| ≤ ½ ln 2.
func expm1Coefficients(p precision) []float64 {
	term := func(n int) *big.Rat { return overFactorial(n + 1) }
	return economise(term, big.NewRat(3466, 10000), choose(p, 5, 10))
}

// logCoefficients approximates ln((1+s)/(1−s))/s, as a polynomial in s², for |s| ≤ 3−2√2.
func logCoefficients(p precision) []float64 {
	term := func(n int) *big.Rat { return big.NewRat(int64(2*(1-n%2)), int64(n+1)) }
	return evenPowers(economise(term, big.NewRat(1716, 10000), choose(p, 6, 14)))
}

// cothCoefficients approximates r·coth r, as a polynomial in r², for |r| ≤ ¼ ln 2.
func cothCoefficients(p precision) []float64 {
	var terms []*big.Rat
	term := func(n int) *big.Rat { // by long division of cosh r by (sinh r)/r
		t := new(big.Rat)
		if n%2 == 0 {
			t = overFactorial(n)
			for k := 0; k < n; k += 2 {
				t.Sub(t, new(big.Rat).Mul(terms[k], overFactorial(n-k+1)))
			}
		}
		terms = append(terms, t)
		return t
	}
	return evenPowers(economise(term, big.NewRat(1733, 10000), choose(p, 4, 10)))
}

func overFactorial(n int) *big.Rat {
	return new(big.Rat).SetFrac(big.NewInt(1), new(big.Int).MulRange(1, int64(n)))
}

func evenPowers(coefficients []float64) (even []float64) {
	for n := 0; n < len(coefficients); n += 2 {
		even = append(even, coefficients[n])
	}
	return even
}
