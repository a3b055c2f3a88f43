package main

func standardise() routine {
	return routine{
		name: "standardise", slot: "standardise",
		signature: "dst, x, offset, factor, shift, faults *T, rows, width, stride int",
		doc:       "dst = (x−offset)·factor + shift in each row, unfused. The line of faults is set to all zeros, unless a result is not finite.",
		body: func(f *function) {
			seen := f.takeVector()
			f.zero(seen)
			f.across([]string{"dst", "x", "offset", "factor", "shift"}, func(s *sweep) {
				zeros, offset, factor, shift := s.variable(0), s.loaded("offset"), s.loaded("factor"), s.loaded("shift")
				s.down([]stride{{"dst", f.arg("width")}, {"x", f.arg("stride")}}, func(f *formula) {
					x := f.load("x").minus(f.get(offset)).times(f.get(factor)).plus(f.get(shift))
					f.store("dst", x)
					f.set(zeros, f.get(zeros).plus(x.minus(x)))
				})
				for _, v := range zeros {
					f.apply(opOr, seen, seen, v)
				}
			})
			faults := f.registerWith(f.arg("faults"))
			for offset := 0; offset < lineBytes; offset += f.vectorBytes {
				f.store(faults.at(offset), seen)
			}
			f.releaseVectors(seen)
		},
	}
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
