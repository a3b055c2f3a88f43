// Package shuffle draws permutations that are the same on every machine and with
// every version of Go, which math/rand promises only of its sources.
package shuffle

import "math/rand/v2"

// Slice puts values in an order that the two seeds choose.
func Slice[V any](values []V, seed, stream uint64) {
	var random rand.PCG
	random.Seed(seed, stream)
	for i := range values {
		j := (random.Uint64() >> 32) * uint64(i+1) >> 32
		values[i], values[j] = values[j], values[i]
	}
}

// Fill sets order to a permutation of 0 to len(order)−1 that the two seeds choose.
func Fill[I int | int32](order []I, seed, stream uint64) {
	for i := range order {
		order[i] = I(i)
	}
	Slice(order, seed, stream)
}
