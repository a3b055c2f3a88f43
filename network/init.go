package network

import (
	"math"
	"math/rand/v2"
)

// Init is a way to choose starting weights. Biases always start at zero.
type Init int

// The initialisations.
const (
	Auto   Init = iota // He for ReLU and its relatives, otherwise Xavier
	Xavier             // uniform, with variance 2/(inputs+units)
	He                 // uniform, with variance 2/inputs
	Zeros              // for weights that are about to be set
)

// initialise draws from a uniform distribution, as a normal one needs a
// logarithm, whose last bit differs between CPUs.
func (n *Network[T]) initialise(scheme Init, seed uint64) {
	if scheme == Zeros {
		return
	}
	for i, l := range n.layers {
		fan := l.inputs + l.Units
		if scheme == He || scheme == Auto && rectifies(l.Activation) {
			fan = l.inputs
		}
		limit := math.Sqrt(6 / float64(fan))
		random := rand.NewPCG(seed, uint64(i))
		for input := range l.inputs {
			row := n.params[l.index(0, input):][:l.Units]
			for unit := range row {
				row[unit] = T(float64(int64(random.Uint64())) * 0x1p-63 * limit)
			}
		}
	}
}

func rectifies(a Activation) bool {
	return a == ReLU || a == LeakyReLU || a == ELU || a == Softplus || a == SiLU || a == GELU
}
