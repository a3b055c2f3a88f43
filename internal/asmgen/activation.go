package main

import "strings"

// activation is a function of one unit's weighted sum.
type activation struct {
	name  string // of its constant in package kernel
	apply func(z *value) *value
	// slope takes the output, or the sum where kernel.Activation.NeedsSums says so.
	slope func(saved *value) *value
}

const (
	leak = 0.01
	// GELU is z·sigmoid(z·(geluLinear + geluCubic·z²)).
	geluLinear = 1.5957691216057307117597842397375 // 2·√(2/π)
	geluCubic  = 0.044715 * geluLinear
	geluLimit  = 30 // the sigmoid is 0 or 1 beyond it, and z³ must not overflow
)

func geluGate(clamped *value) *value {
	return sigmoid(clamped.times(polynomial(clamped.times(clamped), []float64{geluLinear, geluCubic})))
}

func oneMinus(v *value) *value { return v.f.constant(1).minus(v) }

func tanhSlope(a *value) *value { return a.f.constant(1).minusProduct(a, a) }

var activations = []activation{
	{"Sigmoid", sigmoid, func(a *value) *value { return a.times(oneMinus(a)) }},
	{"Tanh", tanh, tanhSlope},
	{"ReLU", positivePart, func(a *value) *value { return a.ifPositive(a.f.constant(1), a.f.constant(0)) }},
	{
		"Softsign",
		func(z *value) *value { return z.over(z.abs().plus(z.f.constant(1))) },
		func(a *value) *value { rest := oneMinus(a.abs()); return rest.times(rest) },
	},
	{
		"LeakyReLU",
		func(z *value) *value { return z.ifNegative(z.times(z.f.constant(leak)), z) },
		func(a *value) *value { return a.ifPositive(a.f.constant(1), a.f.constant(leak)) },
	},
	{
		"ELU",
		func(z *value) *value {
			return z.ifNegative(exponential(z.minusAbs().atLeast(z.f.constant(-40)), true), z)
		},
		func(a *value) *value { one := a.f.constant(1); return a.plus(one).atMost(one) },
	},
	{
		"Softplus",
		func(z *value) *value { return log1p(decay(z.minusAbs())).plus(positivePart(z)) },
		sigmoid,
	},
	{
		"SiLU",
		func(z *value) *value { return z.times(sigmoid(z)) },
		func(z *value) *value { gate := sigmoid(z); return gate.plusProduct(gate, z.times(oneMinus(gate))) },
	},
	{
		"GELU",
		func(z *value) *value { return z.times(geluGate(z.clamp(geluLimit))) },
		func(z *value) *value {
			z = z.clamp(geluLimit)
			gate := geluGate(z)
			steepness := z.times(polynomial(z.times(z), []float64{geluLinear, 3 * geluCubic}))
			return gate.plusProduct(gate, steepness.times(oneMinus(gate)))
		},
	},
}

func activationRoutines() []routine {
	routines := activationPair("Softmax", softmax, softmaxSlope)
	for _, a := range activations {
		routines = append(routines, activationPair(a.name,
			func(s *sweep) {
				s.down(panels("dst", "src"), func(f *formula) { f.store("dst", a.apply(f.load("src"))) })
			},
			func(s *sweep) {
				s.down(panels("dst", "src"), func(f *formula) {
					slope := a.slope(f.load("src"))
					f.store("dst", flushedProduct(slope, f.load("dst")))
				})
			})...)
	}
	return routines
}

func activationPair(name string, forward, backward func(s *sweep)) []routine {
	const signature = "dst, src *T, rows, width int"
	pointers, lower := []string{"dst", "src"}, strings.ToLower(name)
	return []routine{
		{
			name: lower, slot: "activate[" + name + "]", signature: signature,
			doc:  "dst = " + lower + "(src), on panels.",
			body: func(f *function) { f.across(pointers, forward) },
		},
		{
			name: lower + "Slope", slot: "backpropagate[" + name + "]", signature: signature,
			doc:  "Takes the deltas in dst back through " + lower + ", given what it left in src.",
			body: func(f *function) { f.across(pointers, backward) },
		},
	}
}

// largestOf finds the largest value of a panel in each lane.
func largestOf(s *sweep, pointer string) variable {
	largest := s.variable(-s.fn.largest)
	s.down(panels(pointer), func(f *formula) { f.set(largest, f.load(pointer).atLeast(f.get(largest))) })
	return largest
}

func softmax(s *sweep) {
	largest, sum := largestOf(s, "src"), s.variable(0)
	s.down(panels("dst", "src"), func(f *formula) {
		e := decay(f.load("src").minus(f.get(largest)))
		f.store("dst", e)
		f.set(sum, f.get(sum).plus(e))
	})
	s.down(panels("dst"), func(f *formula) { f.store("dst", f.load("dst").over(f.get(sum))) })
}

func softmaxSlope(s *sweep) {
	mean := s.variable(0)
	s.down(panels("dst", "src"), func(f *formula) { f.set(mean, f.get(mean).plusProduct(f.load("dst"), f.load("src"))) })
	s.down(panels("dst", "src"), func(f *formula) {
		f.store("dst", flushedProduct(f.load("dst").minus(f.get(mean)), f.load("src")))
	})
}
