//go:build race

package race

import (
	"runtime"
	"unsafe"
)

// Enabled reports whether the race detector is built in.
const Enabled = true

// Read reports that assembly reads s.
func Read[T any](s []T) {
	if len(s) > 0 {
		runtime.RaceReadRange(unsafe.Pointer(&s[0]), len(s)*int(unsafe.Sizeof(s[0])))
	}
}

// Write reports that assembly writes s.
func Write[T any](s []T) {
	if len(s) > 0 {
		runtime.RaceWriteRange(unsafe.Pointer(&s[0]), len(s)*int(unsafe.Sizeof(s[0])))
	}
}
