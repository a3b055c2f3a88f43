package rprop

import "math"

// grpropMargin keeps the replaced step from making the whole move level.
const grpropMargin = 1e-6

// stepGRprop replaces a step between the two halves of an Rprop− update. It runs
// that kernel twice: to adapt the steps, moving spare weights; and to move, with
// signs that now all agree and no growth.
func (o *Optimizer[T]) stepGRprop(chunks int) {
	weights, grow := o.weights, o.settings.grow
	o.weights = o.spareWeights
	o.pool.Run(chunks, (*stepJob[T])(o))
	o.replaceStep()
	o.weights, o.settings.grow = weights, 1
	o.pool.Run(chunks, (*stepJob[T])(o))
	o.settings.grow = grow
}

func (o *Optimizer[T]) replaceStep() {
	sizes := o.gradient
	if o.rule.Variant == GRpropSLR {
		sizes = o.steps
	}
	chosen, smallest := int32(-1), math.Inf(1)
	for _, i := range o.order {
		if size := math.Abs(float64(sizes[i])); size < smallest && o.signs[i] != 0 {
			chosen, smallest = i, size
		}
	}
	if chosen < 0 {
		return
	}
	others := 0.0
	for _, i := range o.order {
		if i != chosen && o.signs[i] != 0 {
			others += float64(float64(o.steps[i]) * float64(o.gradient[i]))
		}
	}
	if step := -(others + grpropMargin) / float64(o.gradient[chosen]); !math.IsNaN(step) {
		o.steps[chosen] = T(min(max(step, float64(o.settings.least)), float64(o.settings.most)))
	}
}
