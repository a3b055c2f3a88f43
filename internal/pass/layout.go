package pass

import (
	"slices"

	"github.com/rprop/rprop/kernel"
)

// The sources of a layer, beside the indexes of earlier layers.
const (
	Numbers = -1
	Lookups = -2
)

// Row describes the inputs: Inputs values, which are the categories' codes and then
// the numbers, and a sparse part.
type Row struct {
	Inputs     int
	Categories []int       // the levels of each
	Knots      [][]float64 // for each number, or nil
	Sparse     int
}

// Numbers returns how many of a row's values are not codes.
func (in *Row) Numbers() int { return in.Inputs - len(in.Categories) }

// Layer is one layer. [NewNetwork] fills in all but the first five fields.
type Layer struct {
	Units      int
	Activation kernel.Activation
	NoBias     bool
	Frozen     bool
	From       []int

	// Sources are the parts of one matrix [input][unit] in the parameter vector.
	Sources               []Source
	Offset, Terms, Stride int // of that matrix
	// A wide layer sums its gradient with units in lanes. The others keep rows
	// in lanes, which wastes none but must add across them once a block.
	wide bool

	// A layer that looks up has a second matrix, which is cut into the layout's Tables.
	LooksUp                  bool
	TableOffset, TableStride int
	gathered                 int // the values that a lookup works on for each row: whole lines
}

// Source is the part of a layer's matrix that multiplies the numbers, or another
// layer's outputs. Those are followed by a constant one, so the last source of a
// layer has the biases as one more term.
type Source struct {
	From          int
	Inputs, Terms int
	Offset        int
}

// Table is the rows that one lookup has in the matrix of each layer that looks up.
type Table struct {
	Input       int // its place among the numbers, or among the categories
	First, Rows int
}

// Layout is where a network's weights lie and how its gradient is summed. It
// decides the order of additions, so it depends on the topology and the
// precision alone, never on the machine.
type Layout struct {
	Row
	Layers []Layer
	Size   int // of the parameter vector

	// A layer that looks up has the tables of ramps first, then those of
	// categories, then the sparse one.
	RampTables, CategoryTables []Table
	SparseTable                Table
	rampRows, tableRows        int

	blockPanels int // panels that go through the network together
}

const (
	maxBlockPanels = 8
	maxBlockLines  = maxBlockPanels * kernel.PanelLines
	// blockFeatures bounds a block's inputs, activations and deltas to 384 KB,
	// which fits the second-level cache of current cores.
	blockFeatures = 1536
)

// newLayout places the weights of layers, which it keeps.
func newLayout[T Float](in Row, layers []Layer) Layout {
	features := in.Inputs
	for _, l := range layers {
		features += 2 * l.Units
	}
	lay := Layout{Row: in, Layers: layers, blockPanels: min(max(blockFeatures/features, 1), maxBlockPanels)}
	lay.placeTables()

	lanes := kernel.Lanes[T]()
	for i := range layers {
		l := &layers[i]
		lay.listSources(l)
		l.LooksUp = lay.tableRows > 0 && slices.Contains(l.From, Lookups)
		l.wide = cheaperWide[T](l, lay.blockPanels)
		l.Offset, l.Stride = lay.Size, roundUp(l.Units, kernel.DotsColumns)
		if l.wide {
			// An odd number of lines spreads a column over all cache sets.
			lines := kernel.Lines[T](l.Units)
			if lines >= 8 {
				lines |= 1
			}
			l.Stride = lines * lanes
		}
		for k := range l.Sources {
			l.Sources[k].Offset = lay.Size
			lay.Size += l.Sources[k].Terms * l.Stride
		}
		lay.Size = roundUp(lay.Size, lanes)
		if l.LooksUp {
			l.TableOffset, l.TableStride = lay.Size, kernel.TableStride[T](l.Units)
			l.gathered = roundUp(l.Units, lanes)
			lay.Size += roundUp(lay.tableRows*l.TableStride, lanes)
		}
	}
	// One-row prediction reads whole lines, also from the last row of a narrow layer.
	lay.Size += lanes
	return lay
}

func (lay *Layout) placeTables() {
	place := func(input, rows int) Table {
		t := Table{Input: input, First: lay.tableRows, Rows: rows}
		lay.tableRows = t.First + rows
		return t
	}
	for number, knots := range lay.Knots {
		if len(knots) > 1 {
			lay.RampTables = append(lay.RampTables, place(number, len(knots)-1))
		}
	}
	lay.rampRows = lay.tableRows
	for category, levels := range lay.Categories {
		lay.CategoryTables = append(lay.CategoryTables, place(category, levels))
	}
	lay.SparseTable = place(0, lay.Sparse)
}

func (lay *Layout) listSources(l *Layer) {
	for _, from := range l.From {
		switch {
		case from >= 0:
			l.Sources = append(l.Sources, Source{From: from, Inputs: lay.Layers[from].Units})
		case from == Numbers && lay.Numbers() > 0:
			l.Sources = append(l.Sources, Source{From: from, Inputs: lay.Numbers()})
		}
	}
	if len(l.Sources) == 0 && !l.NoBias { // none of the numbers, for the one after them
		l.Sources = []Source{{From: Numbers}}
	}
	for k := range l.Sources {
		s := &l.Sources[k]
		if s.Terms = s.Inputs; k == len(l.Sources)-1 && !l.NoBias {
			s.Terms++
		}
		l.Terms += s.Terms
	}
}

// cheaperWide compares the two ways to sum a layer's gradient, in vector
// operations per line of rows.
func cheaperWide[T Float](l *Layer, blockPanels int) bool {
	const foldCost = 3
	terms, units, lines, transposeCost := l.Terms, l.Units, kernel.Lines[T](l.Units), 5
	if l.LooksUp { // its deltas are transposed anyway
		transposeCost = 0
	}
	wide := int64(terms+transposeCost) * int64(lines*kernel.Lanes[T]())
	if lines == 1 {
		wide += wide / 3 // too few sums in flight to hide their latency
	}
	folds := int64(terms) * int64(roundUp(units, kernel.QuadLanes[T]()))
	narrow := int64(terms)*int64(units) + folds*foldCost/int64(blockPanels*kernel.PanelLines)
	return wide < narrow
}

// Last returns the output layer.
func (lay *Layout) Last() *Layer { return &lay.Layers[len(lay.Layers)-1] }

// Weights returns the range of the parameter vector that belongs to a layer.
func (lay *Layout) Weights(l *Layer) Span {
	if l.LooksUp {
		return Span{l.Offset, l.TableOffset + lay.tableRows*l.TableStride}
	}
	return Span{l.Offset, l.Offset + l.Terms*l.Stride}
}

// firstFeature returns where a source of numbers starts in a panel of inputs.
func (lay *Layout) firstFeature(s *Source) int { return lay.Inputs - s.Inputs }

// readers returns, for each layer, the later ones that have it as a source, in rising order.
func (lay *Layout) readers() [][]int {
	readers := make([][]int, len(lay.Layers))
	for i := range lay.Layers {
		for _, s := range lay.Layers[i].Sources {
			if s.From >= 0 {
				readers[s.From] = append(readers[s.From], i)
			}
		}
	}
	return readers
}
