//go:build !purego

package rprop

import "github.com/rprop/rprop/kernel"

func assemblyUpdates(path kernel.Path) (*updateRoutines[float32], *updateRoutines[float64]) {
	if path == kernel.AVX512 {
		return avx512F32(), avx512F64()
	}
	return avx2F32(), avx2F64()
}
