package feature

import (
	"cmp"
	"fmt"
	"math"
	"sync"

	"github.com/rprop/rprop/internal/pass"
	"github.com/rprop/rprop/internal/scratch"
	"github.com/rprop/rprop/kernel"
	"github.com/rprop/rprop/network"
)

// Encode returns x as the networks see it. Dense rows are encoded as they are read, so
// nothing is copied, and one that [Encoder.Fault] refuses becomes all NaN. A sparse
// part is copied if it changes.
func (e *Encoder[T]) Encode(x network.Matrix[T]) (network.Matrix[T], error) {
	return e.EncodeInto(nil, x)
}

// EncodeInto is [Encoder.Encode] with an arena for that copy.
func (e *Encoder[T]) EncodeInto(arena *scratch.Arena, x network.Matrix[T]) (network.Matrix[T], error) {
	columns := x.Columns()
	if len(e.spec.Columns) > 0 {
		columns = len(e.spec.Columns)
	}
	if err := x.Check("input", columns); err != nil {
		return x, err
	}
	if x.SparseWidth() != 0 && x.SparseWidth() != e.spec.SparseWidth {
		return x, fmt.Errorf("%w: input rows have %d sparse inputs, not %d", network.ErrShape, x.SparseWidth(), e.spec.SparseWidth)
	}
	if !e.spec.Changes() {
		return x, nil
	}
	dense := x.Dense()
	if len(e.spec.Features) > 0 {
		dense = e.encodeDense(dense)
	}
	if x.SparseWidth() == 0 {
		return dense, nil
	}
	return e.encodeSparse(arena, dense, x)
}

// Changes reports whether the networks see anything but the caller's own values.
func (s Spec) Changes() bool {
	return len(s.Features) > 0 || len(s.SparseLevels) > 0 || len(s.SparseScale) > 0
}

func (e *Encoder[T]) encodeDense(x network.Matrix[T]) network.Matrix[T] {
	encode := func(dst, row []T) {
		if !e.Row(dst, row) {
			for i := range dst {
				dst[i] = T(math.NaN())
			}
		}
	}
	fill := func(dst []T, r int) { encode(dst, x.Row(r)) }
	if buffer := make([]T, x.Columns()); x.Len() > 0 && &x.RowInto(buffer, 0)[0] == &buffer[0] { // x is computed too
		buffers := sync.Pool{New: func() any { return new(make([]T, x.Columns())) }}
		fill = func(dst []T, r int) {
			buffer := buffers.Get().(*[]T)
			encode(dst, x.RowInto(*buffer, r))
			buffers.Put(buffer)
		}
	}
	return network.Computed(x.Len(), len(e.spec.Features), fill)
}

func (e *Encoder[T]) encodeSparse(arena *scratch.Arena, dense, x network.Matrix[T]) (network.Matrix[T], error) {
	entries := 0
	for r := range x.Len() {
		indexes, _ := x.SparseRow(r)
		entries += len(indexes)
	}
	starts, startsErr := scratch.Make[int](arena, x.Len()+1)
	inputs, inputsErr := scratch.Make[int32](arena, entries)
	scaled, scaledErr := scratch.Make[T](arena, entries)
	if err := cmp.Or(startsErr, inputsErr, scaledErr); err != nil {
		return x, err
	}
	inputs, scaled = inputs[:0], scaled[:0]
	for r := range x.Len() {
		indexes, values := x.SparseRow(r)
		for k, v := range values {
			input := int(indexes[k])
			if len(e.spec.SparseLevels) > 0 {
				input = e.sparse.find(input)
			}
			if input >= 0 && len(e.spec.SparseScale) > 0 {
				v = T(float64(v) / e.spec.SparseScale[input])
			}
			if !kernel.Finite(v) {
				return x, fmt.Errorf("%w: input row %d, sparse input %d is %v once scaled", network.ErrNotFinite, r, indexes[k], v)
			}
			if input >= 0 {
				inputs, scaled = append(inputs, int32(input)), append(scaled, v)
			}
		}
		starts[r+1] = len(inputs)
		arena.Sweep(8 + 8*len(values))
	}
	encoded := network.Sparse(dense, starts, inputs, scaled, e.spec.SparseInputs())
	*pass.Open(&encoded) = scratch.BlockOf(arena, scaled)
	return encoded, nil
}

// FirstFault returns [Encoder.Fault]'s error for the first row of x that has one.
func (e *Encoder[T]) FirstFault(x network.Matrix[T]) error {
	buffer := make([]T, x.Columns())
	for r := range x.Len() {
		if err := e.Fault(x.RowInto(buffer, r), r); err != nil {
			return err
		}
	}
	return nil
}

// FirstOverflow returns an error for the first value of x whose feature, once scaled, has
// a magnitude above largest.
func (e *Encoder[T]) FirstOverflow(x network.Matrix[T], scaling network.Scaling, largest float64) error {
	buffer := make([]T, x.Columns())
	for r := range x.Len() {
		row := x.RowInto(buffer, r)
		for _, s := range e.values {
			v := float64(s.round(row[s.column]))
			if len(scaling.Scale) > 0 {
				v = (v - scaling.Offset[s.input]) / scaling.Scale[s.input]
			}
			if s.passes(row[s.column]) && math.Abs(v) > largest {
				return fmt.Errorf("%w: input row %d, column %d is %v, which is too large for the model", network.ErrNotFinite, r, s.column, row[s.column])
			}
		}
	}
	return nil
}

// Chain turns derivatives by the networks' dense inputs into derivatives by the
// columns of row, in dst. Only a Value that is no gap, and not clamped, passes any on: the other
// features are steps.
func (e *Encoder[T]) Chain(dst, byInput, row []T) {
	if len(e.spec.Features) == 0 {
		copy(dst, byInput)
		return
	}
	clear(dst)
	for i := range e.values {
		if s := &e.values[i]; s.passes(row[s.column]) {
			dst[s.column] += byInput[s.input]
		}
	}
}
