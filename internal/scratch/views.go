package scratch

import (
	"math"
	"math/bits"
	"unsafe"
)

// Values views a block as values of a type without pointers.
func Values[T any](b *Block) []T { return View[T](b.bytes) }

// View is [Values] for some aligned bytes.
func View[T any](bytes []byte) []T {
	values, _ := Cut[T](bytes, len(bytes)/int(unsafe.Sizeof(*new(T))))
	return values
}

// Cut views the start of some aligned bytes as n values, or as nil for none.
func Cut[T any](bytes []byte, n int) (values []T, rest []byte) {
	if rest = bytes[n*int(unsafe.Sizeof(*new(T))):]; n > 0 {
		values = unsafe.Slice((*T)(unsafe.Pointer(&bytes[0])), n)
	}
	return values, rest
}

// Bytes views the memory of some values.
func Bytes[T any](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(*new(T))))
}

// Int64Bytes is [Bytes] for a file, in which an int has 64 bits. It copies where one has fewer.
func Int64Bytes(values []int) []byte {
	if bits.UintSize == 64 {
		return Bytes(values)
	}
	wide := make([]int64, len(values))
	for i, v := range values {
		wide[i] = int64(v)
	}
	return Bytes(wide)
}

// Ints undoes [Int64Bytes]. A value that an int cannot hold becomes the nearest.
func Ints(bytes []byte) []int {
	if bits.UintSize == 64 || len(bytes) == 0 {
		return View[int](bytes)
	}
	wide := View[int64](bytes)
	values := make([]int, len(wide))
	for i, v := range wide {
		values[i] = int(min(max(v, math.MinInt), math.MaxInt))
	}
	return values
}
