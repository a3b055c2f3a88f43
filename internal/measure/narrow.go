package measure

import (
	"slices"

	"github.com/rprop/rprop/internal/feature"
	"github.com/rprop/rprop/network"
)

// Parts are those of a model that depend on which columns it reads.
type Parts struct {
	Encoding feature.Spec
	Input    network.Scaling
	Networks []*network.Network[float64]
}

// narrower makes models that read only a few columns of given rows, and yet predict as
// the whole model does. What the other columns add to a layer's sums is worked out once,
// and is looked up by the row's number, which is a narrow model's first column.
type narrower[T Float] struct {
	whole    Parts
	inputsOf [][]int // of the networks, for each column
	members  []member
	readers  []reader

	rows network.Matrix[T]
	sums [][]T // of each reader, from all columns of the rows
}

// member is a network, with what is needed to copy a few of its weights quickly.
type member struct {
	network.Spec
	params []float64
	blocks map[blockName]network.Block
}

type blockName struct {
	layer  int
	kind   network.BlockKind
	source int
}

// reader is a layer that reads its network's inputs.
type reader struct{ member, layer, units int }

func newNarrower[T Float](whole Parts, columns int) *narrower[T] {
	n := &narrower[T]{whole: whole, inputsOf: make([][]int, columns)}
	for input := range whole.Networks[0].Inputs() {
		column := input
		if features := whole.Encoding.Features; len(features) > 0 {
			column = features[input].Column
		}
		n.inputsOf[column] = append(n.inputsOf[column], input)
	}
	for i, net := range whole.Networks {
		m := member{net.Spec(), net.Params(), map[blockName]network.Block{}}
		for _, b := range net.Blocks() {
			m.blocks[blockName{b.Layer, b.Kind, b.Source}] = b
		}
		for layer := range m.Layers {
			l := &m.Layers[layer]
			if l.From = m.Sources(layer); slices.Min(l.From) >= 0 {
				continue
			}
			if n.readers = append(n.readers, reader{i, layer, l.Units}); !slices.Contains(l.From, network.Lookups) {
				l.From = append(l.From, network.Lookups)
			}
		}
		n.members = append(n.members, m)
	}
	return n
}

// mostRows returns how many to take at a time, so that their sums fill a few megabytes.
func (n *narrower[T]) mostRows() int {
	const padding = 16 // of a table's row, at most
	units := 0
	for _, r := range n.readers {
		units += r.units + padding
	}
	return ChunkRows(4 * units)
}

// setRows chooses the rows that narrow models will know.
func (n *narrower[T]) setRows(x network.Matrix[T]) (err error) {
	n.rows = x
	n.sums, err = n.sumsFrom(n.choose(sequence(len(n.inputsOf))))
	return err
}

// narrow returns a model that reads the columns, which rise, and the rows as it takes them.
func (n *narrower[T]) narrow(columns []int) (Parts, network.Matrix[T], error) {
	c := n.choose(columns)
	own, err := n.sumsFrom(c)
	if err != nil {
		return Parts{}, c.rows, err
	}
	for _, m := range n.members {
		net, err := m.pick(c.inputs, c.rows.Len(), 0, m.Layers)
		if err != nil {
			return Parts{}, c.rows, err
		}
		c.Networks = append(c.Networks, net)
	}
	for i, r := range n.readers {
		net := c.Networks[r.member]
		blocks := net.Blocks()
		table := blocks[slices.IndexFunc(blocks, func(b network.Block) bool { return b.Layer == r.layer && b.Kind == network.CategoryBlock })]
		for row := range table.Rows {
			rest := net.Params()[table.Offset+row*table.Stride:][:r.units]
			for unit := range rest {
				rest[unit] = float64(n.sums[i][row*r.units+unit]) - float64(own[i][row*r.units+unit])
			}
		}
	}
	return c.Parts, c.rows, nil
}

// choice is a narrow model without its networks, and its rows.
type choice[T Float] struct {
	Parts
	inputs []int // of the whole networks, rising
	rows   network.Matrix[T]
}

func (n *narrower[T]) choose(columns []int) (c choice[T]) {
	for _, column := range columns {
		c.inputs = append(c.inputs, n.inputsOf[column]...)
	}
	slices.Sort(c.inputs)
	if s := n.whole.Input; len(s.Scale) > 0 {
		c.Input = network.Scaling{Offset: appendPicked([]float64{0}, s.Offset, c.inputs), Scale: appendPicked([]float64{1}, s.Scale, c.inputs)}
	}
	if e := n.whole.Encoding; len(e.Features) > 0 {
		c.Encoding.Columns = appendPicked([]feature.Column{{}}, e.Columns, columns)
		c.Encoding.Features = appendPicked([]feature.Feature{{Kind: feature.Code, Levels: sequence(n.rows.Len())}}, e.Features, c.inputs)
		for i := range c.inputs {
			f := &c.Encoding.Features[1+i]
			f.Column = narrowPlace(columns, f.Column)
		}
	}
	values := make([]T, 0, n.rows.Len()*(1+len(columns)))
	for r := range n.rows.Len() {
		values = appendPicked(append(values, T(r)), n.rows.Row(r), columns)
	}
	c.rows = network.Flat(values, 1+len(columns))
	return c
}

// narrowPlace returns that of a column in the rows of a model that reads these.
func narrowPlace(columns []int, column int) int {
	place, _ := slices.BinarySearch(columns, column)
	return 1 + place
}

// sumsFrom returns each reader's sums from its bias and the chosen inputs alone.
func (n *narrower[T]) sumsFrom(c choice[T]) (sums [][]T, err error) {
	encoder, err := feature.NewEncoder[T](c.Encoding)
	if err != nil {
		return nil, err
	}
	encoded, err := encoder.Encode(c.rows)
	if err != nil {
		return nil, err
	}
	for i, r := range n.readers {
		net, err := n.members[r.member].pick(c.inputs, 1, r.layer, []network.Layer{{Units: r.units}})
		if err != nil {
			return nil, err
		}
		predictor, err := network.NewPredictor[float64, T]([]*network.Network[float64]{net}, network.PredictorOptions{Input: c.Input})
		if err != nil {
			return nil, err
		}
		sums = append(sums, make([]T, encoded.Len()*r.units))
		if err := predictor.PredictInto(sums[i], encoded); err != nil {
			return nil, err
		}
	}
	return sums, nil
}

// pick returns a network that takes the number of one of so many rows, and then some of
// m's inputs. Its layers have the weights of m's, from first on, and zero for the rest.
func (m *member) pick(inputs []int, rows, first int, layers []network.Layer) (*network.Network[float64], error) {
	split, _ := slices.BinarySearch(inputs, len(m.Categories))
	codes, numbers := inputs[:split], slices.Clone(inputs[split:])
	for i := range numbers {
		numbers[i] -= len(m.Categories)
	}
	spec := network.Spec{Inputs: 1 + len(inputs), Layers: layers, Init: network.Zeros, Categories: appendPicked([]int{rows}, m.Categories, codes)}
	if len(m.Knots) > 0 {
		spec.Knots = appendPicked(nil, m.Knots, numbers)
	}
	net, err := network.New[float64](spec)
	if err != nil {
		return nil, err
	}
	codes = append([]int{-1}, codes...)
	for _, to := range net.Blocks() {
		name := blockName{first + to.Layer, to.Kind, to.Source}
		switch to.Kind {
		case network.RampBlock:
			name.source = numbers[to.Source]
		case network.CategoryBlock:
			name.source = codes[to.Source]
		}
		from, found := m.blocks[name]
		for r := 0; r < to.Rows && found; r++ {
			row := r
			if to.Kind == network.NumberBlock {
				row = numbers[r]
			}
			copy(net.Params()[to.Offset+r*to.Stride:][:layers[to.Layer].Units], m.params[from.Offset+row*from.Stride:])
		}
	}
	return net, nil
}

func appendPicked[E any](dst, values []E, indexes []int) []E {
	for _, i := range indexes {
		dst = append(dst, values[i])
	}
	return dst
}

func sequence(n int) []int {
	values := make([]int, n)
	for i := range values {
		values[i] = i
	}
	return values
}
