// Package tensorfile reads and writes safetensors files that say what they hold
// and carry a checksum.
//
// A file is the length of its header (eight bytes, little-endian), the header (a
// JSON object), and the tensors' values without gaps. The header's metadata
// begins with "checksum": the SHA-256 of everything in the file after that value's
// digits. "kind" and "version" name the [Format]. Equal contents are always written
// as equal bytes, so the checksum can also be checked after another program has saved
// those contents in an order of its own.
package tensorfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sys/cpu"

	"github.com/rprop/rprop/internal/scratch"
)

// Size limits, in bytes. Writing and reading both enforce them.
const (
	MaxHeader = 64 << 20
	MaxTensor = 1 << 30
	MaxData   = 16 << 30 // all tensors together
)

// Errors about a file's contents wrap one of these.
var (
	ErrFormat    = errors.New("wrong file format")
	ErrTruncated = errors.New("file is truncated")
	ErrCorrupt   = errors.New("file is damaged or was altered")
	ErrVersion   = errors.New("file is from a newer release")
	ErrTooLarge  = errors.New("file is too large")
)

// Format is one use of the container, such as a model or a checkpoint.
type Format struct {
	Kind    string
	Version int // the one that is written, and the newest that is read
}

// File is the contents of a file. Make one with [New].
type File struct {
	// Metadata is UTF-8 text. The keys checksum, kind and version are reserved.
	Metadata map[string]string
	Tensors  map[string]Tensor
	Version  int // of a file that was read; writing ignores it
}

// New returns an empty file.
func New() File { return File{Metadata: map[string]string{}, Tensors: map[string]Tensor{}} }

// Tensor is an array of numbers, with the last dimension varying fastest.
type Tensor struct {
	dtype string
	shape []int
	data  []byte
}

// Element is a type that a tensor can hold.
type Element interface {
	float32 | float64 | int32 | uint8
}

// NewTensor returns a copy of values, which has the given shape.
func NewTensor[T Element](values []T, shape ...int) Tensor {
	data, _ := binary.Append(nil, binary.LittleEndian, values) // cannot fail for an Element
	return Tensor{dtype: dtypeOf[T](), shape: slices.Clone(shape), data: data}
}

// Values returns a copy of the named tensor. The error wraps [ErrFormat] if it
// is missing or has another type or shape.
func Values[T Element](f File, name string, shape ...int) ([]T, error) {
	t, ok := f.Tensors[name]
	if !ok {
		return nil, fmt.Errorf("%w: no tensor %q", ErrFormat, name)
	}
	if t.dtype != dtypeOf[T]() || !slices.Equal(t.shape, shape) {
		return nil, fmt.Errorf("%w: tensor %q is %s%v, not %s%v", ErrFormat, name, t.dtype, t.shape, dtypeOf[T](), shape)
	}
	values := make([]T, len(t.data)/elementSize(t.dtype))
	_, err := binary.Decode(t.data, binary.LittleEndian, values)
	return values, err
}

// Vector is [Values] for a tensor of one dimension and any length. It returns nil
// for one that is missing or empty.
func Vector[T Element](f File, name string) ([]T, error) {
	t := f.Tensors[name]
	if len(t.data) == 0 {
		return nil, nil
	}
	return Values[T](f, name, len(t.data)/elementSize(t.dtype))
}

// SetVector stores values under name, unless there are none.
func SetVector[T Element](f File, name string, values []T) {
	if len(values) > 0 {
		f.Tensors[name] = NewTensor(values, len(values))
	}
}

// ShareVector is [SetVector], but the tensor is the values' own memory if the machine's
// byte order allows.
func ShareVector[T Element](f File, name string, values []T) {
	if cpu.IsBigEndian || len(values) == 0 {
		SetVector(f, name, values)
	} else {
		f.Tensors[name] = Tensor{dtypeOf[T](), []int{len(values)}, scratch.Bytes(values)}
	}
}

// SharedVector is to [Vector] as [ShareVector] is to [SetVector].
func SharedVector[T Element](f File, name string) ([]T, error) {
	t := f.Tensors[name]
	if cpu.IsBigEndian || t.dtype != dtypeOf[T]() || len(t.shape) != 1 {
		return Vector[T](f, name)
	}
	values, _ := scratch.Cut[T](t.data, t.shape[0])
	return values, nil
}

func dtypeOf[T Element]() string {
	switch any(T(0)).(type) {
	case int32:
		return "I32"
	case uint8:
		return "U8"
	}
	return fmt.Sprintf("F%d", 8*binary.Size(T(0)))
}

// elementSize returns zero for a type that is not an Element.
func elementSize(dtype string) int {
	switch dtype {
	case "U8":
		return 1
	case "F32", "I32":
		return 4
	case "F64":
		return 8
	}
	return 0
}

const (
	lengthSize  = 8
	metadataKey = "__metadata__"
	// A header is opening, the checksum's digits, and the rest.
	opening      = `{"` + metadataKey + `":{"checksum":"`
	checksumSize = 64
	maxRank      = 8
)

// entry is a tensor in the header.
type entry struct {
	DType   string   `json:"dtype"`
	Shape   []int    `json:"shape"`
	Offsets [2]int64 `json:"data_offsets"`
}

func (e entry) size() int64 { return e.Offsets[1] - e.Offsets[0] }

// check confirms that e starts at offset and spans what its shape needs.
func (e entry) check(name string, offset int64) error {
	size := int64(elementSize(e.DType))
	if size == 0 || len(e.Shape) > maxRank {
		return fmt.Errorf("%w: tensor %.80q has type %.20q and %d dimensions", ErrFormat, name, e.DType, len(e.Shape))
	}
	for _, n := range e.Shape {
		if n < 0 || n > MaxTensor || size*int64(n) > MaxTensor {
			return fmt.Errorf("%w: tensor %.80q has shape %v; the limit is %d bytes", ErrTooLarge, name, e.Shape, MaxTensor)
		}
		size *= int64(n)
	}
	if e.Offsets != [2]int64{offset, offset + size} {
		return fmt.Errorf("%w: tensor %.80q lies at %v, but its shape and place give [%d %d]",
			ErrCorrupt, name, e.Offsets, offset, offset+size)
	}
	if offset+size > MaxData {
		return fmt.Errorf("%w: the limit is %d bytes of tensors", ErrTooLarge, int64(MaxData))
	}
	return nil
}

func checkHeaderSize(size uint64) error {
	if size > MaxHeader {
		return fmt.Errorf("%w: a header of %d bytes; the limit is %d", ErrTooLarge, size, MaxHeader)
	}
	return nil
}
