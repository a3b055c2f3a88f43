package kernel

import (
	"math"
	"unsafe"

	"github.com/rprop/rprop/internal/race"
)

// Op is a kernel bound to its operands. Its shape was checked when it was made,
// so running it costs little more than the arithmetic.
type Op func()

// Run runs the ops in order.
func Run(ops []Op) {
	for _, op := range ops {
		op()
	}
}

// inTurn returns one op that runs them all.
func inTurn(ops []Op) Op {
	if len(ops) == 1 {
		return ops[0]
	}
	return func() { Run(ops) }
}

// Buffer is memory that ops work on. It can be moved to other memory between
// runs, as from one panel of the data to the next. It serves one goroutine at a time.
type Buffer[T Float] struct {
	values []T
	used   int // the length that its ops reach
}

// NewBuffer returns a buffer for values.
func NewBuffer[T Float](values []T) *Buffer[T] { return &Buffer[T]{values: values} }

// MoveTo makes the buffer's ops work on values. It panics if they are too few.
func (b *Buffer[T]) MoveTo(values []T) {
	if len(values) < b.used {
		panic("kernel: a buffer is too short for its ops")
	}
	b.values = values
}

// At returns the place at an offset in the buffer, wherever that moves.
func (b *Buffer[T]) At(offset int) Ref[T] { return Ref[T]{b, offset} }

// Ref is the place where a matrix starts.
type Ref[T Float] struct {
	buffer *Buffer[T]
	offset int
}

// Fixed returns the start of values, which never moves.
func Fixed[T Float](values []T) Ref[T] { return NewBuffer(values).At(0) }

// Plus returns the place n values further on.
func (r Ref[T]) Plus(n int) Ref[T] { return Ref[T]{r.buffer, r.offset + n} }

// Values returns the memory from r on.
func (r Ref[T]) Values() []T { return r.buffer.values[r.offset:] }

// operand is a matrix that its buffer is known to hold.
type operand[T Float] struct {
	Ref[T]
	length          int
	stride, columns int
}

// observe calls see on the matrix without its gaps, which another goroutine may be using.
func (m *operand[T]) observe(see func([]T)) {
	values := m.Values()[:m.length]
	for m.columns < m.stride && len(values) > m.columns {
		see(values[:m.columns])
		values = values[m.stride:]
	}
	see(values)
}

// matrix panics unless the dimensions are positive, and the buffer holds them.
func (r Ref[T]) matrix(rows, stride, columns int) operand[T] {
	if uint64(rows-1)|uint64(stride)|uint64(columns-1)|uint64(r.offset) > math.MaxInt32 {
		panic("kernel: a dimension is out of range")
	}
	end := int64(r.offset) + int64(rows-1)*int64(stride) + int64(columns)
	if end > int64(len(r.buffer.values)) {
		panic("kernel: a buffer is too short for an op")
	}
	r.buffer.used = max(r.buffer.used, int(end))
	return operand[T]{r, int(end) - r.offset, stride, columns}
}

func (r Ref[T]) pointer() *T {
	return (*T)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(r.buffer.values)), r.offset*int(unsafe.Sizeof(T(0)))))
}

// observed tells the race detector what an op in assembly writes and reads.
func observed[T Float](op Op, written []operand[T], read ...operand[T]) Op {
	if !race.Enabled {
		return op
	}
	return func() {
		for _, m := range read {
			m.observe(race.Read)
		}
		for _, m := range written {
			m.observe(race.Write)
		}
		op()
	}
}
