package rprop

import (
	"math"
	"slices"

	"github.com/rprop/rprop/network"
)

// selector is a penalty that switches useless inputs off. For each input it is
// strength·k·ln(1 + n/k), where n is the norm of that input's weights. So it pulls
// with its full strength on an input that is hardly used, and lets go of one
// whose norm has grown well past the knee k.
type selector[P Float] struct {
	strength float64
	weights  []P
	inputs   [][]int32 // for each, the indexes of its weights
}

const selectorKnee = 0.15

func newSelector[P Float](net *network.Network[P]) *selector[P] {
	units, fanIn, seen := net.Layers()[0].Units, net.Inputs()+1, 0
	indexes := slices.Collect(slices.Chunk(make([]int32, fanIn*units), units))
	for layer, i := range net.Indexes() {
		if layer > 0 {
			break
		}
		indexes[seen%fanIn][seen/fanIn] = int32(i)
		seen++
	}
	return &selector[P]{weights: net.Params(), inputs: indexes[1:]} // without the biases
}

// penalise adds a share of the penalty's gradient, and returns that share of its value.
func (s *selector[P]) penalise(gradient []P, share float64) (penalty float64) {
	strength := s.strength * share * selectorKnee
	for _, indexes := range s.inputs {
		squares := 1e-12 // keeps the slope finite at zero
		for _, i := range indexes {
			w := float64(s.weights[i])
			squares += float64(w * w)
		}
		norm := math.Sqrt(squares)
		slope := P(strength / (norm * (norm + selectorKnee)))
		for _, i := range indexes {
			gradient[i] += P(slope * s.weights[i])
		}
		penalty += float64(strength * portableLog(1+norm/selectorKnee))
	}
	return penalty
}

// portableLog is ln x to about eight digits, and finite at zero. It sums the series
// for atanh, since the last bit of math.Log differs between CPUs.
func portableLog(x float64) float64 {
	fraction, exponent := math.Frexp(x)
	z := (fraction - 1) / (fraction + 1)
	log, power := float64(float64(exponent)*math.Ln2), z
	for k := 1.0; k < 16; k += 2 {
		log, power = log+2*power/k, power*z*z
	}
	return log
}
