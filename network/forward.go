package network

import "github.com/rprop/rprop/kernel"

// weighing is the product that sets the panel sums to a layer's weighted sums of the panel in.
func weighing[T Float](l *layer, params []T, sums, in kernel.Ref[T], lines int) kernel.Product[T] {
	return kernel.Product[T]{
		C: sums, A: in, B: kernel.Fixed(params[l.offset:]), M: l.Units, K: l.fanIn, Lines: lines,
		CStride: kernel.PanelRows[T](), AStride: kernel.PanelRows[T](), BStrideM: 1, BStrideK: l.stride,
	}
}

// newOutputs returns a panel for a layer's outputs, followed by the next layer's input of one.
func newOutputs[T Float](units int) []T {
	outputs := kernel.Alloc[T]((units + 1) * kernel.PanelRows[T]())
	setOnes(outputs, units)
	return outputs
}

// setOnes fills one feature of a panel with ones.
func setOnes[T Float](panel []T, feature int) {
	for r := range kernel.PanelRows[T]() {
		panel[feature*kernel.PanelRows[T]()+r] = 1
	}
}
