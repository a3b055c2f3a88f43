package kernel

func (p *RowPass[T, S]) runGeneric(results, row []S, scratch []T) bool {
	if !Apply(scratch, row[:p.inputs], &p.input) {
		return false
	}
	for i := range p.layers {
		l := &p.layers[i]
		out := scratch[l.out:][:l.Units]
		clear(out)
		addTerms(out, l.Weights, scratch[l.in:], l.Inputs, l.Stride, 1)
		if l.Bias {
			addTo(out, l.Weights[l.Inputs*l.Stride:])
		}
		if l.Activation == Softmax {
			softmax(out, out, l.Units, 1)
		} else {
			activateGeneric(l.Activation, out, out, 1, l.Units)
		}
	}
	total := scratch[p.total:][:p.outputs]
	for n := 1; n < p.networks; n++ {
		addTo(total, scratch[p.total+n*wholeLines[T](p.outputs):])
	}
	return Apply(results, total, &p.output)
}
