package main

// updateRoutines fuse nothing, so that the generic path can give the same bits.
func updateRoutines() []routine {
	return []routine{
		stepRoutine("stepOn", "moves on after a sign change", func(f *formula, s adaptation) {
			f.store("weights", f.load("weights").minus(s.sign.times(s.step)))
			f.store("signs", s.sign)
		}),
		stepRoutine("stepForget", "takes back undo times its last move after a sign change, and forgets the sign",
			func(f *formula, s adaptation) {
				size := s.agreement.ifNegative(s.oldStep.times(f.parameter("undo")), s.step)
				f.store("weights", f.load("weights").minus(s.sign.times(size)))
				f.store("signs", s.agreement.ifNegative(f.constant(0), s.sign))
			}),
		stepRoutine("stepBounce", "reverses its last move after a sign change, even if that was a reversal",
			func(f *formula, s adaptation) {
				move := s.agreement.ifNegative(f.load("moves"), s.sign.times(s.step)).times(f.constant(-1))
				f.store("moves", move)
				f.store("weights", f.load("weights").plus(move))
				f.store("signs", s.sign)
			}),
		{
			name: "stepOnMean", slot: "stepOnMean", doc: "One step against the softened sign of a running mean of gradients.",
			signature: "weights, gradient, means, squares *T, width int, l1, l2, meanRate, squareRate, keep, step, doubt T",
			body: func(f *function) {
				f.acrossQuads([]string{"weights", "gradient", "means", "squares"}, func(s *sweep) { s.once(stepOnMean) })
			},
		},
		vectorRoutine("sum", "dst += src.", func(dst, src, _ *value) *value { return dst.plus(src) }),
		vectorRoutine("axpy", "dst += a·src.", func(dst, src, a *value) *value { return dst.plus(src.times(a)) }),
		vectorRoutine("blend", "dst += a·(src−dst).", func(dst, src, a *value) *value { return dst.plus(src.minus(dst).times(a)) }),
		{
			name: "dot", slot: "dot", signature: "sums, a, b *T, rows, width int", doc: "sums = Σ a·b down each lane.",
			body: dot,
		},
		{
			name: "penalise", slot: "penalise",
			signature: "dst, gradient, weights, sums *T, rows, width int, l1, l2 T",
			doc:       "dst = gradient + l1·sign(w) + l2·w, and sums = Σ l1·|w| + ½·l2·w² down each lane.",
			body:      penalise,
		},
	}
}

// adaptation is what all variants work out before they move a weight.
type adaptation struct {
	sign      *value // of the gradient: −1, 0 or 1
	agreement *value // that sign times the remembered one
	oldStep   *value
	step      *value
}

// signOf is zero for NaN and within the tolerance of zero.
func signOf(v, tolerance *value) *value {
	f := v.f
	return ifLess(tolerance, v.abs(), v.ifNegative(f.constant(-1), f.constant(1)), f.constant(0))
}

func stepRoutine(name, doc string, move func(f *formula, s adaptation)) routine {
	return routine{
		name: name, slot: name, doc: "One RPROP step that " + doc + ".",
		signature: "weights, gradient, signs, steps, moves *T, width int, grow, shrink, least, most, tolerance, undo T",
		body: func(f *function) {
			f.across([]string{"weights", "gradient", "signs", "steps", "moves"}, func(s *sweep) {
				s.once(func(f *formula) {
					var a adaptation
					a.sign = signOf(f.load("gradient"), f.parameter("tolerance"))
					a.agreement = a.sign.times(f.load("signs"))
					a.oldStep = f.load("steps")
					a.step = a.agreement.ifPositive(a.oldStep.times(f.parameter("grow")).atMost(f.parameter("most")), a.oldStep)
					a.step = a.agreement.ifNegative(a.oldStep.times(f.parameter("shrink")).atLeast(f.parameter("least")), a.step)
					f.store("steps", a.step)
					move(f, a)
				})
			})
		},
	}
}

// vectorRoutine sets each value of dst from itself, that of src, and a factor.
func vectorRoutine(name, doc string, combine func(dst, src, a *value) *value) routine {
	return routine{
		name: name, slot: name, doc: doc, signature: "dst, src *T, width int, a T",
		body: func(f *function) {
			f.across([]string{"dst", "src"}, func(s *sweep) {
				s.once(func(f *formula) { f.store("dst", combine(f.load("dst"), f.load("src"), f.parameter("a"))) })
			})
		},
	}
}

func dot(f *function) {
	f.across([]string{"sums", "a", "b"}, func(s *sweep) {
		sum := s.variable(0)
		s.down([]stride{{"a", f.arg("width")}, {"b", f.arg("width")}}, func(f *formula) {
			f.set(sum, f.get(sum).plus(f.load("a").times(f.load("b"))))
		})
		s.once(func(f *formula) { f.store("sums", f.get(sum)) })
	})
}

// stepOnMean follows stepOnMeanGeneric in the root package, which explains its limits.
func stepOnMean(f *formula) {
	least := choose(f.fn.precision, 0x1p-50, 0x1p-400)
	// flushed is zero for NaN too.
	flushed := func(v, kept *value, floor float64) *value {
		return ifLess(f.constant(floor), v.abs(), kept, f.constant(0))
	}
	w := f.load("weights")
	g := f.load("gradient").plus(signOf(w, f.constant(0)).times(f.parameter("l1")).plus(w.times(f.parameter("l2"))))
	g = flushed(g, g.clamp(1/least), least)

	mean := f.load("means")
	mean = mean.plus(g.minus(mean).times(f.parameter("meanRate")))
	mean = flushed(mean, mean, least*0x1p-20)
	f.store("means", mean)
	square := f.load("squares")
	square = square.plus(g.times(g).minus(square).times(f.parameter("squareRate"))).atLeast(f.constant(least * least))
	f.store("squares", square)

	sign := mean.over(square.sqrt().times(f.parameter("doubt")).plus(f.constant(least * least))).clamp(1)
	w = f.load("weights").times(f.parameter("keep")).minus(sign.times(f.parameter("step")))
	f.store("weights", ifLess(w.abs(), f.constant(least), f.constant(0), w))
}

func penalise(f *function) {
	width := f.arg("width")
	f.across([]string{"dst", "gradient", "weights", "sums"}, func(s *sweep) {
		sum := s.variable(0)
		s.down([]stride{{"dst", width}, {"gradient", width}, {"weights", width}}, func(f *formula) {
			w := f.load("weights")
			lasso, ridge := signOf(w, f.constant(0)).times(f.parameter("l1")), w.times(f.parameter("l2"))
			f.store("dst", f.load("gradient").plus(lasso.plus(ridge)))
			f.set(sum, f.get(sum).plus(w.times(lasso.plus(ridge.times(f.constant(0.5))))))
		})
		s.once(func(f *formula) { f.store("sums", f.get(sum)) })
	})
}
