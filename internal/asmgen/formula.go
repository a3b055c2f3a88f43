package main

import (
	"fmt"
	"slices"
)

// value is the result of one step of a formula. It stands for several vectors,
// whose instructions are interleaved to hide each other's latency.
type value struct {
	f      *formula
	inputs []*value
	// emit writes the instructions for the n-th of the interleaved vectors.
	emit      func(n int, dst vector, inputs []vector)
	registers []vector
	shared    bool  // a constant: one register serves all vectors
	pinned    bool  // a variable: its registers outlive the formula
	void      bool  // a store or an assignment
	reusable  []int // inputs whose register may take the result
}

// formula is straight-line code on vectors. Registers are found for its values
// when it is emitted, and released at their last use.
type formula struct {
	*sweep
	steps   []*value
	cursors map[string]register
	spent   []vector
}

func (f *formula) step(v *value) *value {
	v.f = f
	f.steps = append(f.steps, v)
	return v
}

// prune drops the steps whose results nothing uses.
func (f *formula) prune() {
	for i, v := range slices.Backward(f.steps) {
		if !v.void && !f.usedAfter(i, v) {
			f.steps = slices.Delete(f.steps, i, i+1)
		}
	}
}

func (f *formula) usedAfter(step int, v *value) bool {
	return slices.ContainsFunc(f.steps[step+1:], func(later *value) bool { return slices.Contains(later.inputs, v) })
}

func (f *formula) flush() {
	f.prune()
	for i, v := range f.steps {
		for _, in := range v.inputs {
			if in.shared && in.registers == nil {
				in.registers = slices.Repeat([]vector{f.fn.takeVector()}, f.count)
				in.emit(0, in.registers[0], nil)
			}
		}
		var dying []*value
		for _, in := range v.inputs {
			if !in.pinned && !f.usedAfter(i, in) && !slices.Contains(dying, in) {
				dying = append(dying, in)
			}
		}
		for n := range f.count {
			f.emitOne(v, n, dying)
		}
	}
	for _, r := range f.spent {
		f.fn.vectors.taken = append(f.fn.vectors.taken, int(r))
	}
}

func (f *formula) emitOne(v *value, n int, dying []*value) {
	inputs := make([]vector, len(v.inputs))
	for i, in := range v.inputs {
		inputs[i] = in.registers[n]
	}
	var free []vector
	for _, in := range dying {
		if !in.shared || n == f.count-1 {
			free = append(free, in.registers[n])
		}
	}
	var dst vector
	if reuse := slices.IndexFunc(v.reusable, func(i int) bool { return slices.Contains(free, inputs[i]) }); reuse >= 0 {
		dst = inputs[v.reusable[reuse]]
		free = slices.DeleteFunc(free, func(r vector) bool { return r == dst })
	} else if !v.void {
		dst = f.fn.takeVector()
	}
	v.emit(n, dst, inputs)
	v.registers = append(v.registers, dst)
	f.fn.releaseVectors(free...)
}

func (f *formula) constant(c float64) *value {
	return f.bits(f.fn.bits(c), decimal(c))
}

func decimal(c float64) string { return fmt.Sprintf("%.9g", c) }

func (f *formula) bits(bits uint64, note string) *value {
	return &value{f: f, shared: true, emit: func(_ int, dst vector, _ []vector) {
		if bits == 0 {
			f.fn.zero(dst)
		} else {
			f.fn.loadConstant(dst, bits, note)
		}
	}}
}

// parameter is a floating-point argument of the routine.
func (f *formula) parameter(name string) *value {
	return &value{f: f, shared: true, emit: func(_ int, dst vector, _ []vector) { f.fn.broadcast(dst, f.fn.arg(name)) }}
}

func (f *formula) address(pointer string, n int) address {
	return f.cursors[pointer].at(f.offset + n*f.bytesOf(pointer))
}

func (f *formula) load(pointer string) *value {
	v := f.step(&value{emit: func(n int, dst vector, _ []vector) { f.fn.loadPart(dst, f.address(pointer, n), f.bytesOf(pointer)) }})
	if pointer == f.singles {
		return v.convert(double)
	}
	return v
}

func (f *formula) store(pointer string, v *value) {
	if pointer == f.singles {
		v = v.convert(single)
	}
	f.step(&value{inputs: []*value{v}, void: true, emit: func(n int, _ vector, in []vector) {
		f.fn.storePart(f.address(pointer, n), in[0], f.bytesOf(pointer))
	}})
}

func (f *formula) get(v variable) *value { return &value{f: f, pinned: true, registers: v} }

// spend is get for a variable's last use, whose registers the formula may then reuse.
// They are the variable's again once it has been emitted.
func (f *formula) spend(v variable) *value {
	f.spent = append(f.spent, v...)
	return &value{f: f, registers: v}
}

func (f *formula) set(dst variable, v *value) {
	f.step(&value{inputs: []*value{v}, void: true, emit: func(n int, _ vector, in []vector) { f.fn.move(dst[n], in[0]) }})
}

// then emits other instructions, once, at this point of the formula.
func (f *formula) then(emit func()) {
	f.step(&value{void: true, emit: func(n int, _ vector, _ []vector) {
		if n == 0 {
			emit()
		}
	}})
}

// update applies an operation to a variable and v, in place.
func (f *formula) update(dst variable, op operation, v *value) {
	f.step(&value{inputs: []*value{v}, void: true, emit: func(n int, _ vector, in []vector) { f.fn.apply(op, dst[n], dst[n], in[0]) }})
}

func (v *value) convert(to precision) *value {
	return v.f.step(&value{inputs: []*value{v}, reusable: []int{0}, emit: func(_ int, dst vector, in []vector) {
		v.f.fn.convert(dst, in[0], to)
	}})
}

func (v *value) apply(op operation, w *value) *value {
	return v.f.step(&value{inputs: []*value{v, w}, reusable: []int{0, 1}, emit: func(_ int, dst vector, in []vector) {
		v.f.fn.apply(op, dst, in[0], in[1])
	}})
}

func (v *value) plus(w *value) *value    { return v.apply(opAdd, w) }
func (v *value) minus(w *value) *value   { return v.apply(opSub, w) }
func (v *value) times(w *value) *value   { return v.apply(opMul, w) }
func (v *value) over(w *value) *value    { return v.apply(opDiv, w) }
func (v *value) atMost(w *value) *value  { return v.apply(opMin, w) }
func (v *value) atLeast(w *value) *value { return v.apply(opMax, w) }

func (v *value) clamp(limit float64) *value {
	return v.atMost(v.f.constant(limit)).atLeast(v.f.constant(-limit))
}

// between clamps v. Unlike atLeast, it gives a zero the same sign on every machine.
func (v *value) between(low, high float64) *value {
	least := v.f.constant(low)
	return ifLess(v, least, least, v).atMost(v.f.constant(high))
}

func (v *value) sqrt() *value { return v.apply(opSqrt, v) }

func (v *value) abs() *value {
	return v.apply(opAnd, v.f.bits(1<<(8*v.f.fn.bytes-1)-1, "all but the sign"))
}

func (v *value) minusAbs() *value {
	return v.apply(opOr, v.f.bits(1<<(8*v.f.fn.bytes-1), "the sign"))
}

func (v *value) shift(bits int) *value {
	return v.f.step(&value{inputs: []*value{v}, reusable: []int{0}, emit: func(_ int, dst vector, in []vector) {
		v.f.fn.shift(dst, in[0], bits)
	}})
}

// plusProduct is v+a·b, and minusProduct v−a·b, each rounded once.
func (v *value) plusProduct(a, b *value) *value  { return v.fused(a, b, false) }
func (v *value) minusProduct(a, b *value) *value { return v.fused(a, b, true) }

func (v *value) fused(a, b *value, negated bool) *value {
	reusable := []int{2}
	if v.f.fn.overwritesFactors() {
		reusable = []int{2, 0, 1}
	}
	return v.f.step(&value{inputs: []*value{a, b, v}, reusable: reusable, emit: func(_ int, dst vector, in []vector) {
		v.f.fn.mulAdd(dst, in[0], in[1], in[2], negated)
	}})
}

// ifLess is yes where a < b, and no elsewhere, as where either is NaN.
func ifLess(a, b, yes, no *value) *value {
	return a.f.step(&value{inputs: []*value{a, b, yes, no}, emit: func(_ int, dst vector, in []vector) {
		a.f.fn.selectLess(dst, in[0], in[1], in[2], in[3])
	}})
}

func (v *value) ifNegative(yes, no *value) *value { return ifLess(v, v.f.constant(0), yes, no) }
func (v *value) ifPositive(yes, no *value) *value { return ifLess(v.f.constant(0), v, yes, no) }
