package pass

import (
	"sort"

	"github.com/rprop/rprop/kernel"
)

// Slopes is one goroutine's workspace for the derivatives of a network's outputs
// by its inputs, a panel of rows at a time.
type Slopes[T Float] struct {
	space             workspace[T]
	byInputs          []T
	forward, backward []kernel.Op
	rows              int
	onRamps           [][]onRamp[T] // for each of the network's RampTables
}

// NewSlopes returns a workspace that reads the panel inputs: a row's values, and a one.
func NewSlopes[T Float](w *Weights[T], inputs []T) *Slopes[T] {
	s := &Slopes[T]{space: newWorkspace(w, kernel.Fixed(inputs), entriesByIndex[T]{}), byInputs: newPanel[T](w.net.Inputs)}
	s.onRamps = make([][]onRamp[T], len(w.net.RampTables))
	s.space.byRow = kernel.Fixed(newPanel[T](w.net.widestTable()))
	for i := range s.space.stages {
		st := &s.space.stages[i]
		st.outputs, st.deltas, st.needsDeltas = newOutputs[T](st.Units), kernel.Fixed(newPanel[T](st.Units)), true
		st.placeSaved()
	}
	c := compiler[T]{workspace: &s.space, lines: kernel.PanelLines}
	c.forward(false)
	s.forward, c.ops = c.ops, nil
	c.backward(false, func(layer int) {
		st := &c.stages[layer]
		for k := range st.Sources {
			if source := &st.Sources[k]; source.From == Numbers && source.Inputs > 0 {
				p := c.deltasOf(st, source, kernel.Fixed(s.byInputs[w.net.firstFeature(source)*kernel.PanelRows[T]():]))
				p.Accumulate = true
				c.multiply(p)
			}
		}
		if st.LooksUp {
			c.add(func() { s.addRamps(st) })
		}
	})
	s.backward = c.ops
	return s
}

// placeSaved gives the slopes memory of their own if the way back needs them.
func (s *stage[T]) placeSaved() {
	if s.saved = s.outputs; s.Activation.KeepsSlopes() {
		s.saved = kernel.Fixed(newPanel[T](s.Units))
	}
}

// Start takes the inputs forward, with the first rows of sparse.
func (s *Slopes[T]) Start(rows int, sparse *SparseRows[T]) {
	s.space.setSparse(sparse, 0, rows)
	kernel.Run(s.forward)
	s.rows = rows
	s.locateRamps(rows)
}

// Of returns the derivatives of one output, as a panel like the inputs that lasts
// until the next call. Those by codes are zero, and those at a knot are from above.
func (s *Slopes[T]) Of(output int) []T {
	deltas := s.space.stages[len(s.space.stages)-1].deltas.Values()
	clear(deltas)
	setOnes(deltas, output)
	clear(s.byInputs)
	kernel.Run(s.backward)
	return s.byInputs
}

// locateRamps lists, for each number, the first rows that are on one of its ramps.
func (s *Slopes[T]) locateRamps(rows int) {
	net := s.space.net
	for i, t := range net.RampTables {
		knots, at := net.knots[t.Input], (len(net.Categories)+t.Input)*kernel.PanelRows[T]()
		s.onRamps[i] = s.onRamps[i][:0]
		for r, x := range s.space.inputs.Values()[at:][:rows] {
			if ramp := sort.Search(len(knots), func(j int) bool { return knots[j] > x }) - 1; ramp >= 0 && ramp < t.Rows {
				s.onRamps[i] = append(s.onRamps[i], onRamp[T]{row: r, tableRow: t.First + ramp, width: knots[ramp+1] - knots[ramp]})
			}
		}
	}
}

// onRamp is a row of the panel whose number is on a ramp.
type onRamp[T Float] struct {
	row, tableRow int
	width         T
}

// addRamps adds, for each number, the slope through the one ramp that it is on.
func (s *Slopes[T]) addRamps(st *stage[T]) {
	net, rows := s.space.net, kernel.PanelRows[T]()
	deltas, byRow := st.deltas.Values(), s.space.byRow.Values()
	for r := range s.rows {
		for unit := range st.Units {
			byRow[r*st.Units+unit] = deltas[unit*rows+r]
		}
	}
	for i, t := range net.RampTables {
		byNumber := s.byInputs[(len(net.Categories)+t.Input)*rows:]
		for _, on := range s.onRamps[i] {
			byNumber[on.row] += dot(net.Params[st.TableOffset+on.tableRow*st.TableStride:][:st.Units], byRow[on.row*st.Units:]) / on.width
		}
	}
}

// dot keeps four sums, so that none waits for the one before.
func dot[T Float](x, y []T) T {
	var a, b, c, d T
	for ; len(x) >= 4 && len(y) >= 4; x, y = x[4:], y[4:] {
		a, b, c, d = a+T(x[0]*y[0]), b+T(x[1]*y[1]), c+T(x[2]*y[2]), d+T(x[3]*y[3])
	}
	for i, v := range x {
		a += T(v * y[i])
	}
	return a + b + (c + d)
}
