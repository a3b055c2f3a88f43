package network

import "github.com/rprop/rprop/kernel"

// layout is where a network's weights lie and how its gradient is summed. It
// decides the order of additions, so it depends on the topology and the
// precision alone, never on the machine.
type layout struct {
	layers      []layer
	size        int // of the parameter vector
	blockPanels int // panels that go through the network together
}

// layer is a Layer with its place in the parameter vector: a matrix
// [input][unit] whose last row, if it has biases, belongs to an input of one.
type layer struct {
	Layer
	inputs int
	fanIn  int // inputs, and the constant one
	offset int
	stride int
	// A wide layer sums its gradient with units in lanes. The others keep rows
	// in lanes, which wastes none but must add across them once a block.
	wide bool
}

func (l *layer) index(unit, input int) int { return l.offset + input*l.stride + unit }

const (
	maxBlockPanels = 8
	maxBlockLines  = maxBlockPanels * kernel.PanelLines
	// blockFeatures bounds a block's inputs, activations and deltas to 384 KB,
	// which fits the second-level cache of current cores.
	blockFeatures = 1536
)

func newLayout[T Float](spec Spec) layout {
	features := spec.Inputs
	for _, l := range spec.Layers {
		features += 2 * l.Units
	}
	lay := layout{blockPanels: min(max(blockFeatures/features, 1), maxBlockPanels)}

	lanes, inputs := kernel.Lanes[T](), spec.Inputs
	for _, described := range spec.Layers {
		l := layer{Layer: described, inputs: inputs, fanIn: inputs + 1, offset: lay.size}
		if l.NoBias {
			l.fanIn = inputs
		}
		l.wide = cheaperWide[T](l.fanIn, l.Units, lay.blockPanels)
		l.stride = roundUp(l.Units, kernel.QuadLanes[T]())
		if l.wide {
			// An odd number of lines spreads a column over all cache sets.
			lines := kernel.Lines[T](l.Units)
			if lines >= 8 {
				lines |= 1
			}
			l.stride = lines * lanes
		}
		lay.layers = append(lay.layers, l)
		lay.size += roundUp(l.fanIn*l.stride, lanes)
		inputs = l.Units
	}
	// One-row prediction reads whole lines, also from the last row of a narrow layer.
	lay.size += lanes
	return lay
}

// cheaperWide compares the two ways to sum a layer's gradient, in vector
// operations per line of rows.
func cheaperWide[T Float](fanIn, units, blockPanels int) bool {
	const transposeCost, foldCost = 5, 3
	lines := kernel.Lines[T](units)
	wide := int64(fanIn+transposeCost) * int64(lines*kernel.Lanes[T]())
	if lines == 1 {
		wide += wide / 3 // too few sums in flight to hide their latency
	}
	folds := int64(fanIn) * int64(roundUp(units, kernel.QuadLanes[T]()))
	narrow := int64(fanIn)*int64(units) + folds*foldCost/int64(blockPanels*kernel.PanelLines)
	return wide < narrow
}

func roundUp(n, multiple int) int { return (n + multiple - 1) / multiple * multiple }
