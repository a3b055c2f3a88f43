package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCommittedOutputIsCurrent(t *testing.T) {
	for path, want := range generate() {
		got, err := os.ReadFile(filepath.Join("..", "..", path))
		require.NoError(t, err)
		assert.True(t, string(got) == want, "%s is stale: run go generate", path)
	}
}

func TestRegisterFaultsStopGeneration(t *testing.T) {
	for name, body := range map[string]func(f *function){
		"leak":           func(f *function) { f.takeVector() },
		"exhaustion":     func(f *function) { f.releaseVectors(f.takeVectors(17)...) },
		"double release": func(f *function) { v := f.takeVector(); f.releaseVectors(v, v) },
	} {
		assert.Panics(t, func() {
			new(assembly).compile(target{avx2, single}, routine{signature: "n int", body: body})
		}, name)
	}
}
