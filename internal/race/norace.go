//go:build !race

package race

// Enabled reports whether the race detector is built in.
const Enabled = false

// Read reports that assembly reads s.
func Read[T any]([]T) {}

// Write reports that assembly writes s.
func Write[T any]([]T) {}
