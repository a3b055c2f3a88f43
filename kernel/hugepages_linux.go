package kernel

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// adviseHugePages asks for 2 MB pages under a large allocation. Where Linux gives
// them only on request, first touching 4 KB pages takes longer than filling them.
func adviseHugePages(start unsafe.Pointer, bytes int) {
	const worthwhile = 8 << 20
	if bytes < worthwhile {
		return
	}
	page := os.Getpagesize()
	skip := int(-uintptr(start) % uintptr(page))
	// It is only advice, so a refusal changes nothing.
	_ = unix.Madvise(unsafe.Slice((*byte)(start), bytes)[skip:][:(bytes-skip)/page*page], unix.MADV_HUGEPAGE)
}
