package pass

import (
	"github.com/rprop/rprop/kernel"
	"github.com/rprop/rprop/parallel"
)

// workspace is the memory in which one goroutine takes a panel through one network.
type workspace[T Float] struct {
	*Weights[T]
	inputs  kernel.Ref[T] // a panel: the codes, the numbers, and a one
	stages  []stage[T]
	entries []*kernel.Entries[T] // for each of the network's lookups
	byRow   kernel.Ref[T]        // one layer's sums or deltas, as [row][unit]
	pairs   pairedScratch[T]
	helpers *parallel.Pool // shares large products, unless nil
}

// stage is the memory of one layer.
type stage[T Float] struct {
	*Layer
	outputs   kernel.Ref[T] // followed by a one, if another layer reads them
	saved     kernel.Ref[T] // what the way back needs: the outputs, or the activation's slopes
	deltas    kernel.Ref[T]
	histogram []T // of deltas by knot; zero between runs
	// readers are the layers whose deltas come back to this one, in rising order.
	readers     []int
	needsDeltas bool
}

// entriesByIndex is shared by the workspaces that read one panel.
type entriesByIndex[T Float] map[*kernel.Index[T]]*kernel.Entries[T]

// newWorkspace leaves the memory of the stages, and byRow, to its caller.
func newWorkspace[T Float](w *Weights[T], inputs kernel.Ref[T], entries entriesByIndex[T]) workspace[T] {
	space := workspace[T]{Weights: w, inputs: inputs, stages: make([]stage[T], len(w.net.Layers))}
	for i, readers := range w.net.readers() {
		space.stages[i] = stage[T]{Layer: &w.net.Layers[i], readers: readers}
	}
	for _, l := range w.net.lookups {
		if entries[l.index] == nil {
			entries[l.index] = l.index.NewEntries()
		}
		space.entries = append(space.entries, entries[l.index])
	}
	return space
}

// setSparse gives the next panel its sparse rows, if the network reads any.
func (w *workspace[T]) setSparse(rows *SparseRows[T], first, end int) {
	if w.net.Sparse > 0 {
		w.entries[len(w.entries)-1].SetSparse(rows.Starts[first:end+1], rows.Indexes, rows.Values)
	}
}

func newPanel[T Float](features int) []T { return kernel.Alloc[T](features * kernel.PanelRows[T]()) }

// newOutputs returns a panel for a layer's outputs, followed by a one.
func newOutputs[T Float](units int) kernel.Ref[T] {
	outputs := newPanel[T](units + 1)
	setOnes(outputs, units)
	return kernel.Fixed(outputs)
}

// setOnes fills one feature of a panel with ones.
func setOnes[T Float](panel []T, feature int) {
	for r := range kernel.PanelRows[T]() {
		panel[feature*kernel.PanelRows[T]()+r] = 1
	}
}

// compiler gathers the ops that take the first lines of a panel through a network.
type compiler[T Float] struct {
	*workspace[T]
	lines       int
	ops         []kernel.Op
	forwardOnly bool                 // no slopes need be kept
	located     []*kernel.Entries[T] // those that the ops so far have filled
	// The products fetch the next panel between them, each as much as it has time for.
	ahead      kernel.Ref[T]
	aheadLines int
}

func (c *compiler[T]) add(ops ...kernel.Op) { c.ops = append(c.ops, ops...) }

// forward computes every layer's outputs, or with rawLast only the last one's sums.
func (c *compiler[T]) forward(rawLast bool) {
	c.locate()
	rows := kernel.PanelRows[T]()
	for i := range c.stages {
		s := &c.stages[i]
		activation, saved := s.Activation, s.saved
		if c.forwardOnly || !s.needsDeltas {
			saved = kernel.Ref[T]{}
		}
		if rawLast && i == len(c.stages)-1 {
			activation = kernel.Linear
		}
		if s.LooksUp {
			c.gather(i)
		}
		for k := range s.Sources {
			source := &s.Sources[k]
			p := kernel.Product[T]{
				C: s.outputs, A: c.valuesOf(source), B: kernel.Fixed(c.net.Params[source.Offset:]), M: s.Units, K: source.Terms, Lines: c.lines,
				CStride: rows, AStride: rows, BStrideM: 1, BStrideK: s.Stride, Accumulate: s.LooksUp || k > 0,
			}
			c.pairForward(source, &p)
			if k == len(s.Sources)-1 {
				p.Forward, p.Saved = activation, saved
			}
			c.multiply(p)
		}
		if len(s.Sources) == 0 && activation != kernel.Linear {
			c.add(c.set.Activate(activation, s.outputs, saved, s.Units, c.lines))
		}
	}
}

// valuesOf returns the panel that a source multiplies.
func (c *compiler[T]) valuesOf(source *Source) kernel.Ref[T] {
	if source.From == Numbers {
		return c.inputs.Plus(c.net.firstFeature(source) * kernel.PanelRows[T]())
	}
	return c.stages[source.From].outputs
}

// backward takes the last layer's deltas back to every layer that needs them, and
// calls use for each as soon as its own are complete. They start as slopes by the
// outputs, or with rawLast by the sums.
func (c *compiler[T]) backward(rawLast bool, use func(layer int)) {
	if last := &c.stages[len(c.stages)-1]; !rawLast && last.Activation != kernel.Linear {
		c.add(c.set.Backpropagate(last.Activation, last.deltas, last.saved, last.Units, c.lines))
	}
	for i := len(c.stages) - 1; i >= 0; i-- {
		s := &c.stages[i]
		if !s.needsDeltas {
			continue
		}
		use(i)
		for k := range s.Sources {
			if source := &s.Sources[k]; source.From >= 0 && c.stages[source.From].needsDeltas {
				c.passBack(i, source)
			}
		}
	}
}

// deltasOf returns the product that sets dst to the slopes by a source's values.
func (c *compiler[T]) deltasOf(s *stage[T], source *Source, dst kernel.Ref[T]) kernel.Product[T] {
	rows := kernel.PanelRows[T]()
	return kernel.Product[T]{
		C: dst, A: s.deltas, B: kernel.Fixed(c.net.Params[source.Offset:]),
		M: source.Inputs, K: s.Units, Lines: c.lines, CStride: rows, AStride: rows, BStrideM: s.Stride, BStrideK: 1,
	}
}

// passBack adds one reader's share to the deltas of its source. The earliest
// reader comes last, and takes the total through the activation.
func (c *compiler[T]) passBack(reader int, source *Source) {
	to := &c.stages[source.From]
	p := c.deltasOf(&c.stages[reader], source, to.deltas)
	p.Accumulate = reader != to.readers[len(to.readers)-1]
	c.pairBackward(source, &p)
	if reader == to.readers[0] {
		p.Backward, p.Saved = to.Activation, to.saved
	}
	c.multiply(p)
}

// sharedPartCost is about 2 µs of multiplying.
const sharedPartCost = 1 << 14

// isLarge reports whether a product is worth sharing among workers.
func isLarge(m, k, lines int) bool { return int64(m)*int64(k)*int64(lines) >= 2*sharedPartCost }

// multiply adds a product. If it is large, helpers can share it.
func (c *compiler[T]) multiply(p kernel.Product[T]) {
	p.Ahead, p.AheadLines = c.ahead, min(c.aheadLines, p.Steps())
	c.ahead, c.aheadLines = c.ahead.Plus(p.AheadLines*kernel.Lanes[T]()), c.aheadLines-p.AheadLines
	if !isLarge(p.M, p.K, p.Lines) {
		c.add(c.set.Multiply(p))
		return
	}
	var softmax []kernel.Op // which needs every unit
	if p.Forward == kernel.Softmax {
		p.Forward, softmax = kernel.Linear, append(softmax, c.set.Activate(p.Forward, p.C, p.Saved, p.M, p.Lines))
	}
	if p.Backward == kernel.Softmax {
		p.Backward, softmax = kernel.Linear, append(softmax, c.set.Backpropagate(p.Backward, p.C, p.Saved, p.M, p.Lines))
	}
	var parts opsJob // made on first use
	space, whole := c.workspace, c.set.Multiply(p)
	c.add(func() {
		if space.helpers == nil || space.helpers.Workers() == 1 {
			whole()
			return
		}
		if parts == nil {
			parts = partsOf(space.set, &p, space.helpers.Workers())
		}
		space.helpers.Run(len(parts), &parts)
	})
	c.add(softmax...)
}

// opsJob is ops that may run in any order, or at once.
type opsJob []kernel.Op

// partsOf cuts a product into at least one part for each worker, as far as its height allows.
func partsOf[T Float](set *kernel.Set[T], p *kernel.Product[T], workers int) (parts opsJob) {
	for part := range p.Parts(int(min(sharedPartCost, int64(p.M)*int64(p.K)*int64(p.Lines)/int64(workers)))) {
		parts = append(parts, set.Multiply(part))
	}
	return parts
}

func (p *opsJob) Do(_, part int) { (*p)[part]() }
