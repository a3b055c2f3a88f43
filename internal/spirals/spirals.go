// Package spirals solves the two-spirals problem of Lang and Witbrock (1988), and
// draws a classifier's answer to it as text.
package spirals

import (
	"context"
	"math"

	"github.com/rprop/rprop"
	"github.com/rprop/rprop/network"
)

const (
	pointsPerArm = 97 // three turns, and both ends
	outerRadius  = 6.5
)

// Points returns the points of both spirals, and which of the two each is on.
func Points() (points [][]float32, labels []int) {
	for i := range pointsPerArm {
		radius := outerRadius * float64(104-i) / 104
		sin, cos := math.Sincos(float64(i) * math.Pi / 16)
		// Rounding hides the last bits, in which CPUs differ.
		x, y := float32(math.Round(radius*sin*1e4)/1e4), float32(math.Round(radius*cos*1e4)/1e4)
		points, labels = append(points, []float32{x, y}, []float32{-x, -y}), append(labels, 0, 1)
	}
	return points, labels
}

// Solve trains a network on all the points.
func Solve(ctx context.Context, seed uint64) (*rprop.Model[float32], rprop.Report, error) {
	points, labels := Points()
	return rprop.FitClasses(ctx, points, labels, rprop.Options{
		Hidden: []int{24, 24, 24}, Activation: network.GELU, Seed: seed,
		Rule:       rprop.Rule{L2: 0.03}, // keeps the boundary smooth
		Validation: rprop.NoValidation(), Epochs: 1200, Patience: -1,
	})
}
