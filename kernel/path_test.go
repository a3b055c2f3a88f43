package kernel

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// CI names the paths that it expects, so that a missing one is a failure and not a skip.
func TestExpectedPaths(t *testing.T) {
	paths := Paths()
	require.Equal(t, Generic, paths[len(paths)-1])
	if want, ok := os.LookupEnv("RPROP_PATHS"); ok {
		assert.Equal(t, "["+strings.ReplaceAll(want, ",", " ")+"]", fmt.Sprint(paths))
	}
}

func TestForcingAPath(t *testing.T) {
	for _, path := range []Path{Generic, AVX2, AVX512, NEON, -1, 99} {
		s, err := New[float32](path)
		if slices.Contains(Paths(), path) {
			require.NoError(t, err)
			assert.Equal(t, path, s.Path())
		} else {
			assert.ErrorIs(t, err, ErrUnsupported)
			assert.ErrorContains(t, err, path.String())
		}
	}
	assert.Equal(t, Paths()[0], mustSet[float64](t, Auto).Path())
	assert.ErrorIs(t, Generic.CheckBFloat16(), ErrUnsupported)
}

func TestNames(t *testing.T) {
	var path Path
	require.NoError(t, path.UnmarshalText([]byte("AVX512")))
	assert.Equal(t, AVX512, path)
	assert.ErrorContains(t, path.UnmarshalText([]byte("sse")), "choose from auto, generic")
	for a := range activationCount {
		var parsed Activation
		name, err := a.MarshalText()
		require.NoError(t, err)
		require.NoError(t, parsed.UnmarshalText(name))
		assert.Equal(t, a, parsed)
	}
}
