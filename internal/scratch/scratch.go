// Package scratch maps large blocks of memory from outside Go's heap: from files that
// cannot outlive the process, from files that can, and from no file at all.
//
// The system can drop the pages of a file at will and read them again, so they count
// towards no limit on memory but that on addresses.
package scratch

import (
	"errors"
	"fmt"
	"math"
	"os"
	"runtime"
	"sync/atomic"

	"github.com/rprop/rprop/internal/memory"
)

// Block is mapped memory, which starts on a page. No view of it may be used once it
// has been closed or has grown. A nil Block stands for memory on the heap.
type Block struct {
	bytes []byte
	file  *os.File // nil unless it is a scratch file
	dir   string   // of that
	arena *Arena   // that it is part of, or nil

	touched []atomic.Bool // for each region of a file, since the last eviction
	regions atomic.Int64  // how many of them are set
}

// Place says when and where blocks go to disk.
type Place struct {
	Dir    string // or a default folder
	Always bool
}

// trifle is a size that is not worth a mapping.
const trifle = 1 << 20

// Reserve is [New], but returns nil for a size that may stay in memory: one up to most,
// or one that just fits if the default folder has no room, or the system maps no files.
func (p Place) Reserve(size int64, most func() int64, cause string) (*Block, error) {
	if size == 0 || !p.Always && (size < trifle || size <= most()) {
		return nil, nil
	}
	b, err := New(p.Dir, size, cause)
	if err != nil && p.excuses(err, size) {
		return nil, nil
	}
	return b, err
}

func (p Place) excuses(failure error, size int64) bool {
	return (p == (Place{}) || errors.Is(failure, errors.ErrUnsupported)) && size <= memory.Available()
}

// HalfOfMemory is the usual bound for [Place.Reserve]. The rest is for the heap, whose
// collector cannot allow for what it does not see.
func HalfOfMemory() int64 { return memory.Available() / 2 }

// New returns a block of zeros in a scratch file in dir, or in a default folder.
// Its space is reserved, so that a full disk is an error here and not a fault later.
// cause is a noun phrase for errors, such as "a table of 9 rows".
func New(dir string, size int64, cause string) (*Block, error) {
	if dir == "" {
		dir = defaultDir()
	}
	file, err := create(dir)
	if err != nil {
		return nil, diskError(cause, size, dir, err)
	}
	b := &Block{file: file, dir: dir}
	if err := b.Grow(size, cause); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

// Grow adds zeros to a block from [New], which moves but is not copied.
func (b *Block) Grow(size int64, cause string) error {
	err := errTooLong
	if size <= math.MaxInt {
		err = reserve(b.file, int64(len(b.bytes)), size)
	}
	if err == nil {
		err = b.remap(b.file, int(size), true)
	}
	if err != nil {
		return diskError(cause, size, b.dir, err)
	}
	return nil
}

var errTooLong = errors.New("that is more than this system can map")

func diskError(cause string, size int64, dir string, err error) error {
	if named, ok := errors.AsType[*os.PathError](err); ok {
		err = named.Err // the file's name means nothing to anyone
	}
	return fmt.Errorf("%s needs %s in the scratch folder %s: %w", cause, memory.Size(size), dir, err)
}

// writeZeros reserves space in a way that every system has.
func writeZeros(file *os.File, from, to int64) (err error) {
	zeros := make([]byte, 1<<20)
	for at := from; at < to && err == nil; at += int64(len(zeros)) {
		_, err = file.WriteAt(zeros[:min(int64(len(zeros)), to-at)], at)
	}
	return err
}

// Open maps the file at path for reading only. An empty one has no bytes.
func Open(path string) (*Block, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return mapWhole(file)
}

// mapWhole returns a block that outlasts the file's handle.
func mapWhole(file *os.File) (*Block, error) {
	b := new(Block)
	info, err := file.Stat()
	switch {
	case err != nil:
	case info.Size() > math.MaxInt:
		err = errTooLong
	case info.Size() > 0:
		err = b.remap(file, int(info.Size()), false)
	}
	if err != nil {
		return nil, &os.PathError{Op: "map", Path: file.Name(), Err: err}
	}
	return b, nil
}

func (b *Block) remap(file *os.File, size int, writable bool) error {
	bytes, err := mapFile(file, size, writable)
	if err != nil {
		return err
	}
	b.unmap()
	b.bytes, b.touched = bytes, make([]atomic.Bool, size/regionBytes+1)
	return nil
}

// Anonymous returns a block of zeros in huge pages, whose first touch costs a fraction
// of the heap's. It returns nil if the system has none to give.
func Anonymous(size int) *Block {
	if bytes := mapHuge(size); bytes != nil {
		return &Block{bytes: bytes}
	}
	return nil
}

// OnDisk reports whether b maps a file.
func (b *Block) OnDisk() bool { return b != nil && b.touched != nil }

// Close gives the block's memory back, and its space on disk. It may be called again.
func (b *Block) Close() {
	if b == nil {
		return
	}
	if b.unmap(); b.file != nil {
		_ = b.file.Close() // nothing in it is wanted
		b.file = nil
	}
}

func (b *Block) unmap() {
	if b.bytes != nil {
		unmap(b.bytes)
		b.bytes, b.touched = nil, nil
	}
}

// uncollected is the size of the blocks tied since [Tie] last ran the collector.
var uncollected atomic.Int64

// Tie closes b, which may be nil, once its owner is garbage. The collector cannot see
// blocks, so Tie runs it whenever they have added as much memory as the heap holds.
func Tie[T any](owner *T, b *Block) {
	if b == nil {
		return
	}
	runtime.AddCleanup(owner, (*Block).Close, b)
	size := int64(len(b.bytes))
	const leastGarbage = 256 << 20
	if before := uncollected.Add(size) - size; before > max(memory.Heap(), leastGarbage) {
		uncollected.Store(size)
		runtime.GC()
	}
}
