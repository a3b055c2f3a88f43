package scratch

import "unsafe"

const (
	regionBytes = 2 << 20 // the most that one fault maps
	// ResidentBytes is about how much of a file a sweep leaves resident.
	ResidentBytes = 16 << 20
)

// Evict takes a file's pages out of the process's resident set. They stay in the
// system's cache while there is room, and may be in use by other goroutines.
func (b *Block) Evict() {
	if b.OnDisk() {
		evict(b.bytes)
	}
}

// Touch notes the use of a byte, and now and then evicts the block and the rest of its
// arena, so that a sweep through a file holds little of it. Any goroutine may call it.
func (b *Block) Touch(offset int) {
	if b.OnDisk() && b.mark(offset/regionBytes) && b.Trim(ResidentBytes) {
		b.arena.Evict()
	}
}

// Read is [Block.Touch] for the start of some values, if they lie in b's file.
func Read[T any](b *Block, values []T) {
	if offset, inside := offsetIn(b, values); inside {
		b.Touch(offset)
	}
}

func offsetIn[T any](b *Block, values []T) (offset int, inside bool) {
	if !b.OnDisk() || len(values) == 0 {
		return 0, false
	}
	distance := uintptr(unsafe.Pointer(&values[0])) - uintptr(unsafe.Pointer(&b.bytes[0]))
	return int(distance), distance < uintptr(len(b.bytes))
}

// Use notes the use of all of some values, if they lie in b's file, and evicts nothing. It
// reports whether any are new since [Block.Trim] last evicted it.
func Use[T any](b *Block, values []T) (added bool) {
	offset, inside := offsetIn(b, values)
	for region := offset / regionBytes; inside && region*regionBytes < offset+len(Bytes(values)); region++ {
		added = b.mark(region) || added
	}
	return added
}

func (b *Block) mark(region int) (added bool) {
	if added = !b.touched[region].Load() && !b.touched[region].Swap(true); added {
		b.regions.Add(1)
	}
	return added
}

// Trim evicts the block if the uses that have been noted cover more than so many bytes.
func (b *Block) Trim(most int) (evicted bool) {
	if b.regions.Load()*regionBytes <= int64(most) {
		return false
	}
	for i := range b.touched {
		b.touched[i].Store(false)
	}
	b.regions.Store(0)
	b.Evict()
	return true
}
