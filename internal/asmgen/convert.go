package main

func standardise() routine {
	return routine{
		name: "standardise", slot: "standardise",
		signature: "x, offset, factor, shift, faults *T, rows, width int",
		doc:       "x = (x−offset)·factor + shift in each row. The line of faults is set to all zeros, unless a result is not finite.",
		body: func(f *function) {
			seen := f.takeVector()
			f.zero(seen)
			f.across([]string{"x", "offset", "factor", "shift"}, func(s *sweep) {
				zeros := s.variable(0)
				s.down([]stride{{"x", f.arg("width")}}, func(f *formula) {
					x := f.load("shift").plusProduct(f.load("x").minus(f.load("offset")), f.load("factor"))
					f.store("x", x)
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
