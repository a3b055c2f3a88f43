package network

import (
	"fmt"
	"math"
	"unsafe"

	"github.com/rprop/rprop/kernel"
)

// Scaling maps a column's value v to what a network sees, (v−Offset)/Scale. The
// zero Scaling changes nothing; any other has one entry per column in each list.
type Scaling struct {
	Offset, Scale []float64
}

// Check returns an error, which calls the columns by name, unless s suits that many.
func (s Scaling) Check(name string, columns int) error {
	if len(s.Offset) == 0 && len(s.Scale) == 0 {
		return nil
	}
	if len(s.Offset) != columns || len(s.Scale) != columns {
		return fmt.Errorf("%w: %s scaling has %d offsets and %d scales for %d columns",
			ErrShape, name, len(s.Offset), len(s.Scale), columns)
	}
	for column, scale := range s.Scale {
		if notFinite(s.Offset[column]) || notFinite(scale) || notFinite(1/scale) {
			return fmt.Errorf("%w: %s column %d has offset %v and scale %v", ErrNotFinite, name, column, s.Offset[column], scale)
		}
	}
	return nil
}

func (s Scaling) column(c int) (offset, scale float64) {
	if len(s.Offset) == 0 {
		return 0, 1
	}
	return s.Offset[c], s.Scale[c]
}

// scaler turns rows of S into scaled rows of T, in two steps. stage copies part
// of a row; the kernel's Standardise then finishes many rows, and finds faults.
type scaler[T, S Float] struct {
	set    *kernel.Set[T]
	affine kernel.Affine[T]
	// If exact is set, stage does the scaling instead, in float64. Rounding to T
	// first would lose the digits of a value such as 1e9+1, or overflow.
	exact bool
	wide  kernel.Affine[float64]
}

func newAffine[T Float](width int) kernel.Affine[T] {
	return kernel.Affine[T]{Offset: kernel.Alloc[T](width), Factor: kernel.Alloc[T](width), Shift: kernel.Alloc[T](width)}
}

// newScaler returns a scaler for staged rows of the given width, padded to whole
// lines. It scales the first columns by input. The next becomes the constant one,
// and the rest zero, whatever finite values are staged there.
func newScaler[T, S Float](set *kernel.Set[T], width, inputs int, input Scaling) *scaler[T, S] {
	width = roundUp(width, kernel.Lanes[T]())
	s := &scaler[T, S]{set: set, affine: newAffine[T](width), exact: sizeOf[T]() != sizeOf[S](), wide: newAffine[float64](width)}
	s.affine.Shift[inputs] = 1
	s.scale(0, inputs, input)
	return s
}

func (s *scaler[T, S]) width() int { return len(s.affine.Offset) }

// scale sets the scaling of some columns, from first on.
func (s *scaler[T, S]) scale(first, columns int, by Scaling) {
	for c := range columns {
		offset, scale := by.column(c)
		s.wide.Offset[first+c], s.wide.Factor[first+c] = offset, 1/scale
		const roomy = 1e30 // a difference or a product of such values still fits a float32
		s.exact = s.exact || math.Abs(offset) > roomy || math.Abs(scale) > roomy || math.Abs(scale) < 1/roomy
	}
	for c, offset := range s.wide.Offset {
		switch factor := s.wide.Factor[c]; {
		case factor == 0:
		case s.exact:
			s.affine.Offset[c], s.affine.Factor[c], s.affine.Shift[c] = 0, 1, 0
		default:
			s.affine.Offset[c], s.affine.Factor[c] = T(offset), T(factor)
			s.affine.Shift[c] = T((float64(T(offset)) - offset) * factor)
		}
	}
}

func sizeOf[T Float]() int { return int(unsafe.Sizeof(T(0))) }

// viewAs returns the memory of values, which keep their meaning if To is From.
func viewAs[To, From Float](values []From) []To {
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*sizeOf[From]()/sizeOf[To]())
}

// stage puts values into a staged row, from column first on.
func (s *scaler[T, S]) stage(row []T, first int, values []S) {
	row = row[first:][:len(values)]
	if !s.exact {
		copy(row, viewAs[T](values))
		return
	}
	if by := s.wide.Columns(first, first+len(values)); sizeOf[S]() == sizeOf[float64]() {
		s.set.Narrow(row, viewAs[float64](values), &by)
	} else {
		kernel.Apply(row, values, &by)
	}
}

// fault returns the error for the first of a row's values that does not scale to
// a finite T, or nil.
func (s *scaler[T, S]) fault(name string, r, first int, values []S) error {
	row := make([]T, s.width())
	s.stage(row, first, values)
	kernel.Apply(row, row, &s.affine)
	for c, v := range values {
		if notFinite(v) {
			return fmt.Errorf("%w: %s row %d, column %d is %v", ErrNotFinite, name, r, c, v)
		}
		if notFinite(row[first+c]) {
			return fmt.Errorf("%w: %s row %d, column %d is %v, which is too large for %T", ErrNotFinite, name, r, c, v, T(0))
		}
	}
	return nil
}

// stager gathers a line's worth of rows, and turns them into a line of a panel.
type stager[T Float] struct {
	rows      []T
	set       *kernel.Set[T]
	affine    *kernel.Affine[T]
	line      *kernel.Buffer[T]
	transpose kernel.Op
}

func newStager[T Float](set *kernel.Set[T], affine *kernel.Affine[T], features int, panel []T) *stager[T] {
	lanes, width := kernel.Lanes[T](), len(affine.Offset)
	s := &stager[T]{rows: kernel.Alloc[T](lanes * width), set: set, affine: affine, line: kernel.NewBuffer(panel)}
	s.transpose = set.Transpose(s.line.At(0), kernel.Fixed(s.rows), 1, features, kernel.PanelRows[T](), width)
	return s
}

// flush scales the first staged rows, and writes them to a line whose other lanes become zero.
func (s *stager[T]) flush(line []T, rows int) (finite bool) {
	return s.flushFrom(line, s.rows, rows, len(s.affine.Offset))
}

// flushFrom is flush for rows that are a stride apart somewhere else.
func (s *stager[T]) flushFrom(line, from []T, rows, stride int) (finite bool) {
	finite = s.set.Standardise(s.rows, from, rows, stride, s.affine)
	if !finite {
		rows = 0 // or a NaN in the padding would be met again
	}
	clear(s.rows[rows*len(s.affine.Offset):])
	s.line.MoveTo(line)
	s.transpose()
	return finite
}
