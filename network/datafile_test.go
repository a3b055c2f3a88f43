//go:build unix || windows

package network

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rprop/rprop/internal/tensorfile"
)

// mixedRows has dense and sparse inputs, labels and weights.
func mixedRows(rows, columns int) (x, y Matrix[float64], weights []float64) {
	random := rand.New(rand.NewPCG(1, 2))
	dense, labels, starts := make([]float64, rows*columns), make([]int, rows), []int{0}
	for i := range dense {
		dense[i] = float64(random.IntN(1000))
	}
	var indexes []int32
	var values []float64
	for r := range rows {
		for range r % 3 {
			indexes, values = append(indexes, random.Int32N(9)), append(values, float64(r))
		}
		labels[r], starts, weights = random.IntN(3), append(starts, len(values)), append(weights, float64(r%4+1))
	}
	return Sparse(Flat(dense, columns), starts, indexes, values, 9), OneHot[float64](labels, 3), weights
}

func written[T Float](t *testing.T, d *Data[T]) []byte {
	var file bytes.Buffer
	n, err := d.WriteTo(&file)
	require.NoError(t, err)
	require.EqualValues(t, file.Len(), n)
	return file.Bytes()
}

func opened[T Float](t *testing.T, contents []byte) (*Data[T], error) {
	path := filepath.Join(t.TempDir(), "rows")
	require.NoError(t, os.WriteFile(path, contents, 0o600))
	d, err := OpenData[T](path)
	if err == nil {
		t.Cleanup(d.view().Panels.Block.Close)
	}
	return d, err
}

func TestPanelsOnDiskAreThoseInMemory(t *testing.T) {
	for _, shape := range [][2]int{{1, 1}, {65, 2}, {diskPileBytes/4/300 + 37, 300}} {
		x, y, weights := mixedRows(shape[0], shape[1])
		for _, opts := range []PackOptions{{Weights: weights}, {Rows: []int{0, shape[0] - 1, 0}, InOrder: true}} {
			inMemory, err := Pack[float32](x, y, opts)
			require.NoError(t, err)
			opts.Scratch = Scratch{Dir: t.TempDir(), Always: true}
			onDisk, err := Pack[float32](x, y, opts)
			require.NoError(t, err)
			assert.True(t, onDisk.view().Panels.Block.OnDisk())
			assert.True(t, bytes.Equal(written(t, inMemory), written(t, onDisk)), shape)
			onDisk.view().Panels.Block.Close()
		}
	}
}

func TestFaultOnDiskNamesItsRow(t *testing.T) {
	x := Flat([]float32{1, 2, float32(math.NaN())}, 1)
	_, err := Pack[float32](x, Flat([]float32{1, 2, 3}, 1), PackOptions{Scratch: Scratch{Dir: t.TempDir(), Always: true}})
	assert.ErrorContains(t, err, "input row 2, column 0 is NaN")
}

func TestOpenedDataHasTheSameRows(t *testing.T) {
	for _, rows := range []int{1, 7, 8, 64, 131} {
		x, y, weights := mixedRows(rows, 3)
		for _, x := range []Matrix[float64]{x, x.Dense()} {
			for _, y := range []Matrix[float64]{y, x.Dense()} {
				d, err := Pack[float64](x, y, PackOptions{Weights: weights})
				require.NoError(t, err)
				again, err := opened[float64](t, written(t, d))
				require.NoError(t, err)
				assert.Equal(t, unpack(d), unpack(again))
				assert.Equal(t, written(t, d), written(t, again))
			}
		}
	}
}

func TestBadDataFiles(t *testing.T) {
	x, y, _ := mixedRows(5, 3)
	d, err := Pack[float32](x, y, PackOptions{})
	require.NoError(t, err)
	good := written(t, d)
	// resealed overwrites four bytes, and renews the checksum.
	resealed := func(at int, bits uint32) []byte {
		body := slices.Clone(good[:len(good)-4])
		binary.NativeEndian.PutUint32(body[at:], bits)
		return binary.NativeEndian.AppendUint32(body, crc32.Checksum(body, crc32.MakeTable(crc32.Castagnoli)))
	}
	flipped := slices.Clone(good)
	flipped[headerBytes+lineBytes]++
	for name, c := range map[string]struct {
		contents []byte
		want     error
	}{
		"empty":        {nil, tensorfile.ErrFormat},
		"text":         {bytes.Repeat([]byte("a,b\n"), 99), tensorfile.ErrFormat},
		"short":        {good[:len(good)-1], tensorfile.ErrTruncated},
		"long":         {append(slices.Clone(good), 0), tensorfile.ErrCorrupt},
		"flipped":      {flipped, tensorfile.ErrCorrupt},
		"newer":        {resealed(8, dataVersion+1), tensorfile.ErrVersion},
		"rows":         {resealed(16, math.MaxUint32), tensorfile.ErrCorrupt},
		"start":        {resealed(headerBytes+8, 99), tensorfile.ErrCorrupt},
		"label":        {resealed(headerBytes+lineBytes+4*4*64, math.Float32bits(3)), tensorfile.ErrCorrupt},
		"sparse index": {resealed(len(good)-8, 9), tensorfile.ErrCorrupt},
	} {
		_, err := opened[float32](t, c.contents)
		require.ErrorIs(t, err, c.want, name)
	}
	_, err = opened[float64](t, good)
	require.ErrorContains(t, err, "not float64")

	part, err := d.Slice(Span{End: 2})
	require.NoError(t, err)
	_, err = part.WriteTo(io.Discard)
	assert.ErrorIs(t, err, ErrShape)
}

// collecting is a writer that gives the collector every chance to unmap what it is handed.
type collecting struct{ sum uint32 }

func (c *collecting) Write(p []byte) (int, error) {
	runtime.GC()
	runtime.Gosched()
	runtime.GC()
	c.sum = crc32.Update(c.sum, crc32.IEEETable, p)
	return len(p), nil
}

func TestMappedRowsOutlastTheirWriting(t *testing.T) {
	x, y, weights := mixedRows(100, 3)
	var sums [2]collecting
	for i := range sums {
		d, err := Pack[float32](x, y, PackOptions{Weights: weights, Scratch: Scratch{Always: i == 1}})
		require.NoError(t, err)
		_, err = d.WriteTo(&sums[i])
		require.NoError(t, err)
	}
	assert.Equal(t, sums[0], sums[1])
}
