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
	if b.OnDisk() && b.bytes != nil {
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

// Use notes the use of some values, if they lie in b's file. It reports whether any are
// new since [Block.Trim] last evicted it.
func Use[T any](b *Block, values []T) (added bool) {
	part := Bytes(values)
	if !b.OnDisk() || len(part) == 0 {
		return false
	}
	offset := uintptr(unsafe.Pointer(&part[0])) - uintptr(unsafe.Pointer(unsafe.SliceData(b.bytes)))
	if offset >= uintptr(len(b.bytes)) {
		return false
	}
	for region := int(offset) / regionBytes; region*regionBytes < int(offset)+len(part); region++ {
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
