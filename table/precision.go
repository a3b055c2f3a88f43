package table

import (
	"math"
	"slices"

	"github.com/rprop/rprop"
	"github.com/rprop/rprop/dataset"
	"github.com/rprop/rprop/internal/feature"
)

// roundNumbers has a new float32 model round each number that is not too fine for that. A
// cell then predicts the same whether it is parsed as a float64 or, for an export, as a
// float32, however steep the model is.
func roundNumbers(spec *rprop.ModelSpec, columns []dataset.Column) {
	for i := range spec.Features {
		f := &spec.Features[i]
		f.Float32 = f.Kind == rprop.ValueFeature && columns[f.Column].Role == dataset.Number &&
			!feature.TooFine(spec.Input.Offset[i], spec.Input.Scale[i])
	}
}

// foldOffsets moves a new float32 regression's offsets into its networks' last biases. A
// prediction near zero is then an average of small numbers, and keeps more digits than
// what is left of a large one that its offset cancels.
func foldOffsets(spec *rprop.ModelSpec) error {
	const mostScales = 8 // a larger offset would cost the other predictions more than it saves
	shifts := make([]float64, len(spec.Output.Offset))
	for o, offset := range spec.Output.Offset {
		if shift := offset / spec.Output.Scale[o]; math.Abs(shift) <= mostScales {
			shifts[o], spec.Output.Offset[o] = shift, 0
		}
	}
	if !slices.ContainsFunc(shifts, func(shift float64) bool { return shift != 0 }) {
		return nil
	}
	for _, net := range spec.Networks { // Fit gives offsets only to linear outputs with biases
		last := len(net.Layers()) - 1
		weights, biases := net.Weights(last)
		for o := range biases {
			biases[o] += shifts[o]
		}
		if err := net.SetWeights(last, weights, biases); err != nil {
			return err
		}
	}
	return nil
}
