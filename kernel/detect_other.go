//go:build purego || !(amd64 || arm64)

package kernel

func assemblyPaths() []Path { return nil }

func hasBFloat16() bool { return false }

func assemblyRoutines(Path) (*routines[float32], *routines[float64]) { return nil, nil }
