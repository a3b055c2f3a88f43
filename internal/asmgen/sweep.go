package main

import "maps"

// sweep is the work on one group of adjacent vectors, as a routine moves from
// left to right over the "width" bytes of its arrays' rows.
type sweep struct {
	fn        *function
	count     int // vectors in the group
	pointers  map[string]register
	variables []vector
}

// variable keeps a value from one formula of a sweep to the next.
type variable []vector

// across runs body on every group of vectors in the named pointer arguments.
func (f *function) across(pointers []string, body func(s *sweep)) {
	registers := map[string]register{}
	for _, name := range pointers {
		registers[name] = f.registerWith(f.arg(name))
	}
	left := f.registerWith(f.arg("width"))
	groups := func(name string, count int) {
		bytes := immediate(count * f.vectorBytes)
		done := f.label(name + "Done")
		f.jumpIf(left, less, bytes, done)
		top := f.here(name)
		s := &sweep{fn: f, count: count, pointers: registers}
		body(s)
		f.releaseVectors(s.variables...)
		for _, name := range pointers {
			f.add(registers[name], bytes)
		}
		f.subtract(left, bytes)
		f.jumpIf(left, atLeast, bytes, top)
		f.place(done)
	}
	groups("group", f.interleave)
	if f.interleave*f.vectorBytes > lineBytes {
		groups("line", 1)
	}
}

func (s *sweep) variable(initial float64) variable {
	return s.variableFrom(func(f *formula) *value { return f.constant(initial) })
}

// loaded returns a variable that holds the first row of an array.
func (s *sweep) loaded(pointer string) variable {
	return s.variableFrom(func(f *formula) *value { return f.load(pointer) })
}

func (s *sweep) variableFrom(initial func(f *formula) *value) variable {
	v := variable(s.fn.takeVectors(s.count))
	s.variables = append(s.variables, v...)
	s.once(func(f *formula) { f.set(v, initial(f)) })
	return v
}

// once emits a formula on the first row of each array.
func (s *sweep) once(body func(f *formula)) { s.emit(s.pointers, body) }

func (s *sweep) emit(cursors map[string]register, body func(f *formula)) {
	f := &formula{sweep: s, cursors: cursors}
	body(f)
	f.flush()
}

// stride is how far a pointer moves from one row to the next.
type stride struct {
	pointer string
	bytes   operand
}

// down emits a formula on each of "rows" rows. Pointers with no stride stay put.
func (s *sweep) down(strides []stride, body func(f *formula)) {
	cursors := maps.Clone(s.pointers)
	for _, st := range strides {
		cursors[st.pointer] = s.fn.registerWith(s.pointers[st.pointer])
	}
	s.fn.repeat("row", s.fn.arg("rows"), func() {
		s.emit(cursors, body)
		for _, st := range strides {
			s.fn.add(cursors[st.pointer], st.bytes)
		}
	})
	for _, st := range strides {
		s.fn.releaseRegisters(cursors[st.pointer])
	}
}

// panels returns the strides of pointers to panels, whose rows are features.
func panels(pointers ...string) []stride {
	strides := make([]stride, len(pointers))
	for i, p := range pointers {
		strides[i] = stride{p, immediate(panelBytes)}
	}
	return strides
}
