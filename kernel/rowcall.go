package kernel

import "unsafe"

// The assembly reads these structures. Sizes, and places in the scratch memory,
// are in bytes.
type (
	// rowCall is the work of one call. Only the first has an input, and only the
	// last an output and other networks.
	rowCall struct {
		input, output     rowAffine
		wide              int // not zero for rows of float64 in networks of float32
		layers            []rowLayer
		layerCount        int
		total, totalWidth int // the first network's outputs
		otherNetworks     int
	}
	rowAffine struct {
		offset, factor, shift unsafe.Pointer
		width                 int
	}
	// rowLayer makes some or all of a layer's sums, and then activates all of them.
	rowLayer struct {
		weights                       unsafe.Pointer
		in, inputs, stride, bias      int
		sums, sumsWidth               int
		activation, out, units, width int
	}
)

func (a *Affine[T]) describe() rowAffine {
	return rowAffine{unsafe.Pointer(&a.Offset[0]), unsafe.Pointer(&a.Factor[0]), unsafe.Pointer(&a.Shift[0]), len(a.Offset) * sizeOf[T]()}
}

// describe returns the part of l that makes the sums from one line up to another.
func (l *placedLayer[T]) describe(first, end int) rowLayer {
	size, lines := sizeOf[T](), Lines[T](l.Units)
	part := rowLayer{
		weights: unsafe.Pointer(&l.Weights[first*Lanes[T]()]),
		in:      l.in * size, inputs: l.Inputs * size, stride: l.Stride * size, bias: l.terms() - l.Inputs,
		sums: l.out*size + first*lineBytes, sumsWidth: (end - first) * lineBytes,
		activation: int(Linear), out: l.out * size, units: l.Units, width: lines * lineBytes,
	}
	if end == lines {
		part.activation = int(l.Activation)
	}
	return part
}

// rowCallLimit is lower than callLimit, as each multiplication loads a line of weights.
const rowCallLimit = callLimit / 8

// describeCalls cuts the work into calls of about rowCallLimit multiplications.
func (p *RowPass[T, S]) describeCalls() []rowCall {
	var calls []rowCall
	work := rowCallLimit
	for _, l := range p.layers {
		lines, mostLines := Lines[T](l.Units), max(rowCallLimit/l.terms()/PanelLines, 1)*PanelLines
		for first := 0; first < lines; first += mostLines {
			if work >= rowCallLimit {
				calls, work = append(calls, rowCall{wide: sizeOf[S]() - sizeOf[T]()}), 0
			}
			call, end := &calls[len(calls)-1], min(first+mostLines, lines)
			call.layers = append(call.layers, l.describe(first, end))
			call.layerCount++
			work += l.terms() * (end - first)
		}
	}
	last := &calls[len(calls)-1]
	calls[0].input, last.output = p.input.describe(), p.output.describe()
	last.total, last.totalWidth = p.total*sizeOf[T](), Lines[T](p.outputs)*lineBytes
	last.otherNetworks = p.networks - 1
	return calls
}
