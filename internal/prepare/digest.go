package prepare

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash"
	"math"
	"slices"
	"strconv"

	"github.com/rprop/rprop/network"
)

// A checkpoint knows its run by these digests, so what goes into them must not change.

// Digest identifies the rows, their weights, and the labels that they came with, if any.
func (e *Examples[T]) Digest(labels []int) string {
	h := valueHash{Hash: sha256.New()}
	hashMatrix(&h, &e.X)
	if e.Classes == nil {
		hashMatrix(&h, &e.Y)
	}
	hashValues(&h, e.Weights)
	printNumbers(h, labels)
	return fmt.Sprintf("%d rows of %d inputs, digest %.12x", e.X.Len(), e.X.Columns(), h.Sum(nil))
}

// GroupsDigest identifies the groups of the rows.
func GroupsDigest(groups []int) string {
	h := sha256.New()
	printNumbers(h, groups)
	return fmt.Sprintf("%.12x", h.Sum(nil))
}

// printNumbers is [fmt.Fprint] without a copy of all the text.
func printNumbers(h hash.Hash, numbers []int) {
	text := []byte{'['}
	for i, n := range numbers {
		if len(text) > chunkBytes {
			h.Write(text)
			text = text[:0]
		}
		if i > 0 {
			text = append(text, ' ')
		}
		text = strconv.AppendInt(text, int64(n), 10)
	}
	h.Write(append(text, ']'))
}

// chunkBytes is about how much is hashed at a time.
const chunkBytes = 1 << 15

// NetworksDigest identifies some networks, and the text that goes with them.
func NetworksDigest(nets []*network.Network[float64], text string) string {
	h := valueHash{Hash: sha256.New()}
	fmt.Fprint(h, text)
	for _, net := range nets {
		type layer struct {
			Units      int
			Activation network.Activation
			NoBias     bool
		}
		var layers []layer
		for _, l := range net.Layers() {
			layers = append(layers, layer{l.Units, l.Activation, l.NoBias})
		}
		fmt.Fprint(h, layers)
		hashValues(&h, network.Gather(net, net.Params()))
	}
	return fmt.Sprintf("%.12x", h.Sum(nil))
}

type valueHash struct {
	hash.Hash
	bytes []byte
}

func hashMatrix[T network.Float](h *valueHash, m *network.Matrix[T]) {
	buffer := make([]T, m.Columns())
	for r := range m.Len() {
		hashValues(h, m.RowInto(buffer, r))
		if indexes, values := m.SparseRow(r); m.SparseWidth() > 0 {
			fmt.Fprint(h, indexes)
			hashValues(h, values)
		}
	}
}

func hashValues[T network.Float](h *valueHash, values []T) {
	for chunk := range slices.Chunk(values, chunkBytes/8) {
		h.bytes = h.bytes[:0]
		for _, v := range chunk {
			bits := math.Float64bits(float64(v))
			if math.IsNaN(float64(v)) { // whose bits differ between CPUs
				bits = math.Float64bits(math.NaN())
			}
			h.bytes = binary.LittleEndian.AppendUint64(h.bytes, bits)
		}
		h.Write(h.bytes)
	}
}
