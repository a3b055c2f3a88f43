//go:build purego || !(amd64 || arm64)

package rprop

import "github.com/rprop/rprop/kernel"

func assemblyUpdates(kernel.Path) (*updateRoutines[float32], *updateRoutines[float64]) {
	return nil, nil
}
