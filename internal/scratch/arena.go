package scratch

import (
	"os"
	"unsafe"

	"github.com/rprop/rprop/internal/memory"
)

// Arena holds arrays that grow with the rows of a job. The first few megabytes lie in
// memory, and the rest in scratch files, so that no limit on memory bounds the rows.
//
// A nil Arena keeps everything on the heap. Only Evict may be called by several goroutines at once.
type Arena struct {
	place    Place
	cause    string
	parent   *Arena
	blocks   []*Block
	inMemory int64
	swept    int
}

// heldBytes is what an arena keeps in memory, so that a small job needs no file.
const heldBytes = 16 << 20

// NewArena returns an empty arena. cause is a noun phrase for its errors.
func NewArena(place Place, cause string) *Arena { return &Arena{place: place, cause: cause} }

// Temporary returns an arena for one step of a's job, which can be closed sooner.
// To evict it evicts a too.
func (a *Arena) Temporary() *Arena {
	if a == nil {
		return nil
	}
	return &Arena{place: a.place, cause: a.cause, parent: a}
}

// Make returns n zeros of a type without pointers, which last until the arena is closed.
func Make[T any](a *Arena, n int) ([]T, error) {
	size, cause := int64(n)*int64(unsafe.Sizeof(*new(T))), "keeping track of the rows"
	if a != nil {
		cause = a.cause
	}
	b, err := a.Reserve(size, cause)
	switch {
	case err != nil:
		return nil, err
	case b != nil:
		return Values[T](b), nil
	}
	return make([]T, n), nil
}

// Reserve returns a block of the arena's, or nil if the bytes are to go on the heap and fit there.
func (a *Arena) Reserve(size int64, cause string) (b *Block, err error) {
	if a == nil {
		return nil, memory.Check(size, cause)
	}
	if b, err = a.place.Reserve(size, func() int64 { return heldBytes - a.inMemory }, cause); err != nil {
		return nil, err
	} else if b == nil {
		a.inMemory += size
		if err = memory.Check(size, cause); err == nil && a.parent != nil && size >= trifle {
			b = Anonymous(int(size)) // which, unlike garbage, is gone when the step ends
		}
		if b == nil {
			return nil, err
		}
	}
	b.arena, a.blocks = a, append(a.blocks, b)
	return b, nil
}

// Map returns the bytes of a file, which cannot be written to, and last until the arena is closed.
func (a *Arena) Map(file *os.File) ([]byte, error) {
	b, err := mapWhole(file)
	if err != nil {
		return nil, err
	}
	b.arena, a.blocks = a, append(a.blocks, b)
	return b.bytes, nil
}

// BlockOf returns the arena's block that holds some values, or nil.
func BlockOf[T any](a *Arena, values []T) *Block {
	for i := 0; a != nil && i < len(a.blocks); i++ {
		if _, inside := offsetIn(a.blocks[i], values); inside {
			return a.blocks[i]
		}
	}
	return nil
}

// Excuses reports whether so many bytes may go on the heap after the disk has failed them.
func (a *Arena) Excuses(failure error, size int64) bool { return a.place.excuses(failure, size) }

// Evict is [Block.Evict] for all the arena's files.
func (a *Arena) Evict() {
	for ; a != nil; a = a.parent {
		for _, b := range a.blocks {
			b.Evict()
		}
	}
}

// Sweep notes that so many more bytes of the arena have been used in order, and evicts it
// now and then.
func (a *Arena) Sweep(bytes int) {
	if a == nil {
		return
	}
	if a.swept += bytes; a.swept >= ResidentBytes {
		a.swept = 0
		a.Evict()
	}
}

// Close gives back the arena's files. It may be called again.
func (a *Arena) Close() {
	if a == nil {
		return
	}
	for _, b := range a.blocks {
		b.Close()
	}
	a.blocks = nil
}
