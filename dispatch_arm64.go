//go:build !purego

package rprop

import "github.com/rprop/rprop/kernel"

func assemblyUpdates(kernel.Path) (*updateRoutines[float32], *updateRoutines[float64]) {
	return neonF32(), neonF64()
}
