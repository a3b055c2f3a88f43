package feature

import "math"

// TooFine reports whether float32 is too coarse or too narrow for values of about
// offset ± scale, as it is for 1e9 ± 1.
func TooFine(offset, scale float64) bool {
	const (
		maxOffset = 1 << 12 // in scales: leaves half of float32's bits to the variation
		maxScale  = 0x1p100
	)
	scale = math.Abs(scale)
	return math.Abs(offset) > maxOffset*scale || scale > maxScale || scale < 1/maxScale
}
