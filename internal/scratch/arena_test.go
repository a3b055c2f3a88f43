//go:build unix || windows

package scratch

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnArenaUsesFilesOnlyPastItsShareOfMemory(t *testing.T) {
	a := NewArena(Place{Dir: t.TempDir()}, "a test")
	defer a.Close()
	for i, onDisk := range []bool{false, false, true} {
		values, err := Make[int32](a, heldBytes/8)
		require.NoError(t, err)
		assert.Len(t, values, heldBytes/8)
		values[7] = 7
		a.Temporary().Evict()
		assert.EqualValues(t, 7, values[7])
		assert.Equal(t, onDisk, BlockOf(a, values[7:]).OnDisk(), i)
	}
}

func TestOnlyAChosenFolderMustBeUsable(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	t.Setenv("TMPDIR", missing)
	_, err := Make[byte](NewArena(Place{Dir: missing}, "a test"), heldBytes)
	require.NoError(t, err)
	_, err = Make[byte](NewArena(Place{Dir: missing}, "a test"), heldBytes+1)
	require.ErrorIs(t, err, os.ErrNotExist)
	a := NewArena(Place{}, "a test")
	defer a.Close()
	_, err = Make[byte](a, heldBytes+1)
	assert.NoError(t, err)
}

func TestTrimCountsEachRegionOnce(t *testing.T) {
	b, err := New(t.TempDir(), 4*regionBytes, "a test")
	require.NoError(t, err)
	defer b.Close()
	bytes := Values[byte](b)
	assert.False(t, Use(b, make([]byte, 1)))
	assert.True(t, Use(b, bytes[regionBytes-1:2*regionBytes]))
	assert.False(t, Use(b, bytes[:regionBytes+1]))
	assert.False(t, b.Trim(2*regionBytes))
	assert.True(t, Use(b, bytes[3*regionBytes:]))
	assert.True(t, b.Trim(2*regionBytes))
	assert.True(t, Use(b, bytes[:1]))
}
