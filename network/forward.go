package network

import "github.com/rprop/rprop/kernel"

// weigh sets the panel sums to the layer's weighted sums of the panel in.
func weigh[T Float](set *kernel.Set[T], l *layer, params, sums, in []T, lines int, ahead []T) {
	set.Multiply(&kernel.Product[T]{
		C: sums, A: in, B: params[l.offset:], M: l.Units, K: l.fanIn, Lines: lines,
		CStride: kernel.PanelRows[T](), AStride: kernel.PanelRows[T](), BStrideM: 1, BStrideK: l.stride, Ahead: ahead,
	})
}

// newOutputs returns panels for a layer's outputs, each followed by the next
// layer's input of one.
func newOutputs[T Float](units, panels int) []T {
	rows := kernel.PanelRows[T]()
	outputs := kernel.Alloc[T](panels * (units + 1) * rows)
	for panel := range panels {
		fill(outputs[(panel*(units+1)+units)*rows:][:rows], 1)
	}
	return outputs
}

func fill[T Float](s []T, v T) {
	for i := range s {
		s[i] = v
	}
}
