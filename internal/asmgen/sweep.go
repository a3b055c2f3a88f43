package main

import (
	"maps"
	"slices"
)

// sweep is the work on one group of adjacent vectors, as a routine moves from
// left to right over the "width" bytes of its arrays' rows.
type sweep struct {
	group
	fn        *function
	pointers  map[string]register
	singles   string // a pointer to singles in a sweep of doubles, which loads and stores convert
	offset    int    // of the first vector, in bytes from the pointers
	variables []vector
}

// bytesOf returns how much of a pointer's array one of the group's vectors covers.
func (s *sweep) bytesOf(pointer string) int {
	if pointer == s.singles {
		return s.bytes / 2
	}
	return s.bytes
}

// variable keeps a value from one formula of a sweep to the next.
type variable []vector

// group is a step of a sweep: count vectors, of which it uses so many bytes.
type group struct {
	name         string
	count, bytes int
}

// across runs body on every group of vectors in the named pointer arguments,
// whose width is a whole number of lines.
func (f *function) across(pointers []string, body func(s *sweep)) {
	groups := []group{{"group", f.interleave, f.vectorBytes}}
	if f.interleave*f.vectorBytes > lineBytes {
		groups = append(groups, group{"line", 1, f.vectorBytes})
	}
	f.inGroups(groups, pointers, "", body)
}

// acrossQuads is across for a whole number of quads.
func (f *function) acrossQuads(pointers []string, body func(s *sweep)) {
	groups := []group{{"group", f.interleave, f.vectorBytes}, {"vector", 1, f.vectorBytes}, {"quad", 1, quadBytes}}
	f.inGroups(slices.CompactFunc(groups, func(a, b group) bool { return a.count*a.bytes == b.count*b.bytes }), pointers, "", body)
}

// acrossExactly is across for any width. It ends with parts of a vector.
func (f *function) acrossExactly(pointers []string, singles string, body func(s *sweep)) {
	groups := []group{{"quad", 1, quadBytes}, {"lane", 1, f.bytes}}
	if f.vectorBytes > quadBytes {
		groups = slices.Insert(groups, 0, group{"vector", 1, f.vectorBytes})
	}
	f.inGroups(groups, pointers, singles, body)
}

func (f *function) inGroups(groups []group, pointers []string, singles string, body func(s *sweep)) {
	registers := map[string]register{}
	for _, name := range pointers {
		registers[name] = f.registerWith(f.arg(name))
	}
	left := f.registerWith(f.arg("width"))
	for _, g := range groups {
		bytes, done := immediate(g.count*g.bytes), f.label(g.name+"Done")
		f.jumpIf(left, less, bytes, done)
		top := f.here(g.name)
		s := &sweep{fn: f, group: g, pointers: registers, singles: singles}
		body(s)
		f.releaseVectors(s.variables...)
		for _, name := range pointers {
			f.add(registers[name], immediate(g.count*s.bytesOf(name)))
		}
		f.subtract(left, bytes)
		f.jumpIf(left, atLeast, bytes, top)
		f.place(done)
	}
	f.releaseRegisters(append(slices.Collect(maps.Values(registers)), left)...)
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
