// Package modelfile stores the parts of a model as tensors, and restores them.
// Whatever grows with the columns or the levels is a tensor, so that the header stays small.
package modelfile

import (
	"fmt"
	"slices"

	"github.com/rprop/rprop/internal/memory"
	"github.com/rprop/rprop/internal/tensorfile"
	"github.com/rprop/rprop/network"
)

// Layer is a [network.Layer] as JSON.
type Layer struct {
	Units      int                `json:"units"`
	Activation network.Activation `json:"activation"`
	NoBias     bool               `json:"no_bias,omitempty"`
	From       []int              `json:"from,omitempty"`
	Frozen     bool               `json:"frozen,omitempty"`
}

// Shape is what the header must say about a network for [Network] to restore it.
type Shape struct {
	Inputs, Sparse int
	Layers         []Layer
}

// SetNetwork stores net's tensors under name, with its weights in precision P.
func SetNetwork[P, T network.Float](file tensorfile.File, name string, net *network.Network[T]) Shape {
	spec := net.Spec()
	shape := Shape{Inputs: spec.Inputs, Sparse: spec.Sparse}
	for l, layer := range spec.Layers {
		shape.Layers = append(shape.Layers, Layer(layer))
		w, bias := net.Weights(l)
		weights := make([]P, 0, len(w)*len(w[0]))
		for _, row := range w {
			weights = appendAs(weights, row)
		}
		file.Tensors[layerName(name, l)+".weight"] = tensorfile.NewTensor(weights, len(w), len(w[0]))
		tensorfile.SetVector(file, layerName(name, l)+".bias", appendAs([]P(nil), bias))
	}
	setInts(file, name+".categories", spec.Categories)
	setLists(file, name+".knots", spec.Knots)
	var frozen []int
	for _, w := range net.FrozenWeights() {
		frozen = append(frozen, w.Layer, w.Unit, w.Input)
	}
	setInts(file, name+".frozen", frozen)
	return shape
}

// Network undoes [SetNetwork]. It finds every weight before it makes the network, so
// that a header cannot claim memory that the file does not fill.
func Network[P network.Float](file tensorfile.File, name string, shape Shape) (*network.Network[P], error) {
	r := reader{file: file}
	spec := network.Spec{
		Inputs: shape.Inputs, Sparse: shape.Sparse, Init: network.Zeros,
		Categories: r.ints(name + ".categories"), Knots: lists[float64](&r, name+".knots"),
	}
	for _, layer := range shape.Layers {
		spec.Layers = append(spec.Layers, network.Layer(layer))
	}
	frozen := r.ints(name + ".frozen")
	if r.fail(spec.Check()); r.err != nil {
		return nil, r.err
	}
	weights, biases, count := make([][]P, len(spec.Layers)), make([][]P, len(spec.Layers)), int64(0)
	for l, layer := range spec.Layers {
		weights[l] = values[P](&r, layerName(name, l)+".weight", layer.Units, spec.LayerInputs(l))
		if !layer.NoBias {
			biases[l] = values[P](&r, layerName(name, l)+".bias", layer.Units)
		}
		count += int64(len(weights[l]))
	}
	if r.err != nil {
		return nil, r.err
	}
	const bytesPerWeight = 24 // the network, and a copy in float64 to export it or train it further
	if err := memory.Check(count*bytesPerWeight, fmt.Sprintf("a network of %d weights", count)); err != nil {
		return nil, err
	}

	net, err := network.New[P](spec)
	if r.fail(err); r.err != nil {
		return nil, r.err
	}
	for l, w := range weights {
		r.fail(net.SetWeights(l, slices.Collect(slices.Chunk(w, spec.LayerInputs(l))), biases[l]))
	}
	for w := range slices.Chunk(frozen, 3) {
		if r.expect(len(w) == 3, name+".frozen") {
			r.fail(net.Freeze(w[0], w[1], w[2]))
		}
	}
	return net, r.err
}

func layerName(net string, layer int) string { return fmt.Sprintf("%s.layers.%d", net, layer) }

// SetScaling stores s under name.
func SetScaling(file tensorfile.File, name string, s network.Scaling) {
	tensorfile.SetVector(file, name+".offset", s.Offset)
	tensorfile.SetVector(file, name+".scale", s.Scale)
}

// Scaling undoes [SetScaling].
func Scaling(file tensorfile.File, name string) (network.Scaling, error) {
	r := reader{file: file}
	s := network.Scaling{Offset: vector[float64](&r, name+".offset"), Scale: vector[float64](&r, name+".scale")}
	r.expect(len(s.Offset) == len(s.Scale), name+".offset")
	return s, r.err
}
