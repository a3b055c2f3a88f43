package main

import "math"

func locateRoutines() []routine {
	const signature = "indexes *int32, values, panel *T, columns *locatedColumn, count, width int"
	return []routine{
		{
			name: "locateRamps", slot: "locate[rampIndex]", signature: signature, body: eachColumn(locateRamps),
			doc: "Finds, in each column, the last ramp that starts by x, counting from first, and how far x is up it.",
		},
		{
			name: "locateCodes", slot: "locate[codeIndex]", signature: signature, body: eachColumn(locateCodes),
			doc: "Gives first+x and a value of one where x is one of its column's levels, and otherwise first and zero.",
		},
	}
}

// eachColumn sweeps the values x of each column, and its entries.
func eachColumn(locate func(s *sweep)) func(f *function) {
	return func(f *function) {
		column := f.registerWith(f.arg("columns"))
		f.bindFields(column, "locatedColumn", "feature", "first", "ramps", "starts", "slopes", "last")
		f.repeat("column", f.arg("count"), func() {
			x, last := f.registerWith(f.arg("panel"), f.arg("feature")), f.registerWith(f.arg("last"))
			f.bind("x", x)
			f.bind("lastNumber", last.at(0))
			f.across([]string{"indexes", "values", "x"}, locate)
			f.releaseRegisters(x, last)
			f.advance(f.arg("indexes"), immediate(panelBytes), 1)
			f.advance(f.arg("values"), immediate(panelBytes), 1)
			f.add(column, goConstant("locatedColumn__size"))
		})
	}
}

// rounder is a number whose last bit is worth one, so that adding a whole number
// to it leaves that number in the low bits.
func rounder(f *formula) *value { return f.constant(math.Ldexp(1, f.fn.mantissaBits)) }

// storeIndex stores first+n as an integer, given the rounder plus n.
func storeIndex(f *formula, rounded *value) {
	n := rounded.apply(opAnd, f.bits(1<<f.fn.mantissaBits-1, "the mantissa"))
	f.store("indexes", n.apply(opAddBits, f.parameter("first")))
}

func locateCodes(s *sweep) {
	s.once(func(f *formula) {
		x, zero := f.load("x"), f.constant(0)
		rounded := x.plus(rounder(f))
		levels := f.parameter("lastNumber").plus(f.constant(1))
		valid := ifLess(x, levels, x.ifNegative(zero, f.constant(1)), zero)
		valid = rounded.minus(rounder(f)).minus(x).abs().ifPositive(zero, valid)
		f.store("values", valid)
		storeIndex(f, valid.ifPositive(rounded, zero))
	})
}

// rampSearch is the last ramp so far that starts by each x. Its index has the rounder added.
type rampSearch struct {
	*function
	x, index, start, slope variable
	starts, slopes         register // those not yet tried
}

func locateRamps(s *sweep) {
	f := s.fn
	r := rampSearch{function: f, starts: f.registerWith(f.arg("starts")), slopes: f.registerWith(f.arg("slopes"))}
	f.bind("start", r.starts.at(0))
	f.bind("slope", r.slopes.at(0))
	r.x, r.index = s.loaded("x"), s.variableFrom(rounder)
	r.start = s.variableFrom(func(f *formula) *value { return f.parameter("start") })
	r.slope = s.variableFrom(func(f *formula) *value { return f.parameter("slope") })
	if f.vectorBytes == lineBytes {
		r.tryLines(f.machine.(permutingMachine))
	} else {
		r.tryEach()
	}
	f.releaseRegisters(r.starts, r.slopes)
	s.once(func(f *formula) {
		storeIndex(f, f.get(r.index).atMost(f.parameter("lastNumber").plus(rounder(f)))) // it may be one of the last's copies
		f.store("values", f.get(r.x).minus(f.get(r.start)).times(f.get(r.slope)).between(0, 1))
	})
}

// tryEach compares x with one start after another.
func (r *rampSearch) tryEach() {
	next, one := r.takeVectors(3), r.takeVector() // the next ramp's index, start and slope
	r.move(next[0], r.index[0])
	r.loadConstant(one, r.bits(1), "1")
	r.repeat("ramp", r.arg("ramps"), func() {
		r.broadcast(next[1], r.arg("start"))
		r.broadcast(next[2], r.arg("slope"))
		for n, x := range r.x {
			r.replaceUnlessLess(x, next[1], []vector{r.index[n], r.start[n], r.slope[n]}, next)
		}
		r.apply(opAdd, next[0], next[0], one)
		r.add(r.starts, immediate(r.bytes))
		r.add(r.slopes, immediate(r.bytes))
	})
	r.releaseVectors(append(next, one)...)
}

// tryLines bisects one line of starts after another, in a register.
func (r *rampSearch) tryLines(m permutingMachine) {
	lanes, left := lineBytes/r.bytes, r.registerWith(r.arg("ramps"))
	own := r.takeVectors(7)
	first, starts, slopes, step, probe, start, slope := own[0], own[1], own[2], own[3], own[4], own[5], own[6]
	found := r.takeVectors(len(r.x))
	r.move(first, r.index[0])
	top := r.here("ramps")
	r.load(starts, r.starts.at(0))
	r.load(slopes, r.slopes.at(0))
	for _, index := range found {
		r.move(index, first)
	}
	for half := float64(lanes / 2); half >= 1; half /= 2 {
		r.loadConstant(step, r.bits(half), decimal(half))
		for n, index := range found {
			r.apply(opAdd, probe, index, step)
			m.permute(start, starts, probe)
			r.replaceUnlessLess(r.x[n], start, []vector{index}, []vector{probe})
		}
	}
	for n, index := range found {
		m.permute(start, starts, index)
		m.permute(slope, slopes, index)
		r.replaceUnlessLess(r.x[n], start, []vector{r.index[n], r.start[n], r.slope[n]}, []vector{index, start, slope})
	}
	r.loadConstant(step, r.bits(float64(lanes)), decimal(float64(lanes)))
	r.apply(opAdd, first, first, step)
	r.add(r.starts, immediate(lineBytes))
	r.add(r.slopes, immediate(lineBytes))
	r.add(left, immediate(-lanes))
	r.jumpIf(left, greater, immediate(0), top)
	r.releaseVectors(append(own, found...)...)
	r.releaseRegisters(left)
}
