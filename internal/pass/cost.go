package pass

import "github.com/rprop/rprop/kernel"

// Cost is the work of a gradient, in multiplications of a line.
type Cost struct {
	Line  int64 // for each line of rows
	Large int64 // the part of Line that is in products which workers can share
	Shard int64 // for each shard, to clear and add the gradient of tables
	Grain int   // the least multiple of rows that work can start or end at without waste
}

// Cost estimates the work of a gradient. It depends on the shape alone.
func (p *Plan[T]) Cost() Cost {
	const (
		activationCost = 14
		tableCost      = 6 // of clearing a line of a table's gradient, and adding it to another
	)
	cost := Cost{Grain: p.grain}
	for i := range p.net.Layers {
		l := &p.net.Layers[i]
		cost.Line += activationCost*int64(l.Units) + p.lookupCost(l)
		cost.Shard += tableCost * int64(kernel.Lines[T](p.net.tableRows*l.TableStride))
		for _, s := range l.Sources {
			products := int64(1)
			if !l.Frozen {
				products++
			}
			if s.From >= 0 && p.needsDeltas[s.From] {
				products++
			}
			work := products * int64(s.Terms) * int64(l.Units)
			if cost.Line += work; l.wide && isLarge(s.Terms, l.Units, kernel.PanelLines) {
				cost.Large += work
			}
		}
	}
	return cost
}

// lookupCost is that of gathering from a layer's tables and scattering to them, for a line of rows.
func (p *Plan[T]) lookupCost(l *Layer) int64 {
	const (
		entryCost  = 4  // for a line of a table
		sparseCost = 20 // the same for a sparse input, whose line is seldom in a near cache
	)
	cost := entryCost * p.net.entries()
	if panels := p.data.Panels; p.net.Sparse > 0 {
		cost += sparseCost * int64(len(panels.Sparse.Values)/panels.Rows+1)
	}
	return cost * int64(l.gathered)
}
