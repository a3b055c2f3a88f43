package main

func standardise() routine {
	return routine{
		name: "standardise", slot: "standardise",
		signature: "dst, x, offset, factor, shift *T, rows, width, stride int", result: "faults",
		doc: "dst = (x−offset)·factor + shift in each row, unfused.",
		body: func(f *function) {
			f.findFaults(func(seen variable) {
				f.across([]string{"dst", "x", "offset", "factor", "shift"}, func(s *sweep) {
					faults, offset, factor, shift := s.variable(0), s.loaded("offset"), s.loaded("factor"), s.loaded("shift")
					s.down([]stride{{"dst", f.arg("width")}, {"x", f.arg("stride")}}, func(f *formula) {
						scale(f, f.get(offset), f.get(factor), f.get(shift), faults)
					})
					for _, v := range faults {
						f.apply(opOr, seen[0], seen[0], v)
					}
				})
			})
		},
	}
}

// scale maps x to dst. A lane of faults turns from zero to NaN where that is not finite.
func scale(f *formula, offset, factor, shift *value, faults variable) {
	x := f.load("x").minus(offset).times(factor).plus(shift)
	f.store("dst", x)
	if f.singles == "dst" {
		x = x.convert(single).convert(double)
	}
	f.update(faults, opOr, x.minus(x))
}

// scaleExactly touches nothing past the end of dst or x, which may be the caller's.
// One of them may be named as singles, for a routine that computes in doubles.
func scaleExactly(f *function, singles string, faults variable) {
	f.acrossExactly([]string{"dst", "x", "offset", "factor", "shift"}, singles, func(s *sweep) {
		s.once(func(f *formula) { scale(f, f.load("offset"), f.load("factor"), f.load("shift"), faults) })
	})
}

func narrow() routine {
	return routine{
		name: "narrow", slot: "narrow",
		signature: "dst *T, x, offset, factor, shift *float64, width int", result: "faults",
		doc: "dst = (x−offset)·factor + shift, in doubles until it is stored.",
		body: func(f *function) {
			f.interleave = 1
			f.findFaults(func(faults variable) {
				f.inPrecision(double, func() { scaleExactly(f, "dst", faults) })
			})
		},
	}
}

func widen() routine {
	return routine{
		name: "widen", slot: "widen", signature: "low, high, x *T, width int", result: "faults",
		doc: "Lowers low and raises high to x, where that is not NaN.",
		body: func(f *function) {
			f.findFaults(func(faults variable) {
				f.acrossExactly([]string{"low", "high", "x"}, "", func(s *sweep) {
					s.once(func(f *formula) {
						x, low, high := f.load("x"), f.load("low"), f.load("high")
						f.store("low", ifLess(x, low, x, low))
						f.store("high", ifLess(high, x, x, high))
						f.update(faults, opOr, x.minus(x))
					})
				})
			})
		},
	}
}

// findFaults sets the result "faults" to zero, unless body leaves a NaN in a vector of zeros.
func (f *function) findFaults(body func(faults variable)) {
	faults := f.takeVector()
	f.zero(faults)
	body(variable{faults})
	found := f.registerWith(immediate(0))
	f.findNaN(found, faults)
	f.save(f.arg("faults"), found)
	f.releaseVectors(faults)
}

func pair() routine {
	return routine{
		name: "pair", slot: "pair",
		signature: "dst, low, high *T, rows, width, dstStride, srcStride int",
		doc:       "Rounds low and high to bfloat16, ties away from zero, and packs them into the halves of each lane of dst.",
		body: func(f *function) {
			strides := []stride{{"dst", f.arg("dstStride")}, {"low", f.arg("srcStride")}, {"high", f.arg("srcStride")}}
			f.across([]string{"dst", "low", "high"}, func(s *sweep) {
				s.down(strides, func(f *formula) {
					half := f.bits(0x8000, "half of bfloat16's last bit")
					low := f.load("low").apply(opAddBits, half).shift(-16)
					high := f.load("high").apply(opAddBits, half).apply(opAnd, f.bits(0xffff0000, "the high half"))
					f.store("dst", low.apply(opOr, high))
				})
			})
		},
	}
}
