package dataset

import (
	"fmt"
	"io"
	"math"
	"slices"
	"unsafe"

	"github.com/rprop/rprop/internal/scratch"
)

// store is one flat array that grows with a file. All that is as large as the
// data is allocated here, and only once the memory for it is known to be there.
type store[T any] struct {
	cells []T
	arena *scratch.Arena // nil to stay in memory
	block *scratch.Block // that holds the cells, if they are on disk
}

// reserve makes room for n more cells. If they bring the share of the file that
// has been read to progress, it makes room for the rest too, which spares a copy.
// A progress of zero is unknown. cause names the cells in an error.
func (s *store[T]) reserve(n int, progress float64, cause string) error {
	s.touch(len(s.cells))
	need, most := int64(len(s.cells))+int64(n), s.limit()
	if need <= int64(cap(s.cells)) {
		return nil
	}
	if need > most {
		return fmt.Errorf("%w: %s has more than the %d values that can be held", ErrLimit, cause, most)
	}
	size := int64(unsafe.Sizeof(*new(T)))
	wanted := 2 * need
	if s.block != nil { // which grows without a copy
		wanted = need + need/8
	}
	switch whole := 1.05 * float64(need) / progress; {
	case progress >= 1:
		wanted = need
	// A file's first rows may be unlike the rest, so a large estimate waits for more of them.
	case progress > 0 && (progress > 0.01 || need*size >= 16*blockBytes):
		wanted = max(int64(min(whole, float64(most))), int64(cap(s.cells))/8*9)
	}
	return s.grow(min(max(wanted, need), most)*size, cause)
}

func (s *store[T]) limit() int64 {
	if s.arena != nil {
		return max(maxValues, math.MaxInt>>20)
	}
	return maxValues
}

// grow moves the cells to so many bytes, in memory or on disk.
func (s *store[T]) grow(bytes int64, cause string) (err error) {
	var block *scratch.Block
	if s.block == nil {
		if block, err = s.arena.Reserve(bytes, cause); err != nil {
			return err
		}
	} else if err = s.block.Grow(bytes, cause); err == nil {
		s.cells = scratch.Values[T](s.block)[:len(s.cells)]
		return nil
	} else if !s.arena.Excuses(err, bytes) {
		return err
	}
	if block != nil {
		s.cells = append(scratch.Values[T](block)[:0], s.cells...)
	} else {
		s.cells = append(make([]T, 0, bytes/int64(unsafe.Sizeof(*new(T)))), s.cells...)
	}
	s.block.Close()
	s.block = block
	return nil
}

// clear empties the store, and gives back its file.
func (s *store[T]) clear() {
	s.block.Close()
	s.cells, s.block = nil, nil
}

// touch tells a store on disk how far a sweep has come.
func (s *store[T]) touch(cell int) { s.block.Touch(cell * int(unsafe.Sizeof(*new(T)))) }

// add appends cells, after [store.reserve].
func (s *store[T]) add(cells []T, progress float64, cause string) error {
	err := s.reserve(len(cells), progress, cause)
	if err == nil {
		s.cells = append(s.cells, cells...)
	}
	return err
}

// readAll appends what r holds to s, which grows only as the bytes arrive.
func readAll(s *store[byte], r io.Reader, cause string) error {
	for buffer := make([]byte, 1<<16); ; {
		n, readErr := r.Read(buffer)
		if readErr != nil && readErr != io.EOF {
			return readErr
		}
		if err := s.add(buffer[:n], 0, cause); err != nil || readErr == io.EOF {
			return err
		}
	}
}

// allocate fills an empty store with rows of width zeros.
func (s *store[T]) allocate(rows, width int) error {
	if err := checkValues(rows, width, s.limit()); err != nil {
		return err
	}
	err := s.reserve(rows*width, 1, describeSize(rows, width, 1))
	if err == nil {
		s.cells = s.cells[:rows*width]
	}
	return err
}

// describeSize names a table of which rows have been read so far.
func describeSize(rows, width int, progress float64) string {
	count := plural(rows, "row")
	if progress == 0 {
		count = "over " + count
	} else if progress < 1 {
		count = fmt.Sprintf("about %.0f rows", float64(rows)/progress)
	}
	return fmt.Sprintf("a table of %s and %s", count, plural(width, "column"))
}

func checkValues(rows, width int, most int64) error {
	if int64(rows)*int64(width) > most {
		return fmt.Errorf("%w: %d rows of %d values are more than the %d that can be held", ErrLimit, rows, width, most)
	}
	return nil
}

// appendConverted is [store.add] for cells of another precision.
func appendConverted[T, U Float](dst *store[U], cells []T, progress float64, cause string) error {
	if err := dst.reserve(len(cells), progress, cause); err != nil {
		return err
	}
	start := len(dst.cells)
	dst.cells = dst.cells[:start+len(cells)]
	for part := range slices.Chunk(cells, blockValues) {
		dst.touch(start)
		for i, v := range part {
			dst.cells[start+i] = U(v)
		}
		start += len(part)
	}
	return nil
}
