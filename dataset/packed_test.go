package dataset_test

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rprop/rprop/dataset"
	"github.com/rprop/rprop/internal/tensorfile"
)

const sparseRows = "1 2:0.5 90:1\n0 7:2\n1 3:1\n"

func pack(t testing.TB, src dataset.Source) (*dataset.Flat[float64], string) {
	flat, err := dataset.ReadFlat[float64](src, coded)
	require.NoError(t, err)
	var contents bytes.Buffer
	_, err = flat.WriteTo(&contents)
	require.NoError(t, err)
	return flat, contents.String()
}

// sealed adds the checksum that a packed table ends in.
func sealed(body string) string {
	return string(binary.NativeEndian.AppendUint32([]byte(body), crc32.Checksum([]byte(body), crc32.MakeTable(crc32.Castagnoli))))
}

func TestPackedRowsComeBackFromAnyReader(t *testing.T) {
	want, contents := pack(t, dataset.Source{Data: strings.NewReader(sparseRows)})
	path := filepath.Join(t.TempDir(), "rows")
	require.NoError(t, os.WriteFile(path, []byte(contents), 0o600))
	open := func() io.Reader {
		file, err := os.Open(path)
		require.NoError(t, err)
		t.Cleanup(func() { file.Close() })
		return file
	}
	for _, src := range []dataset.Source{
		source(gzipped(contents)), {Data: bytes.NewBufferString(contents)}, {Data: open()}, {Data: open(), Scratch: new(dataset.Scratch)},
	} {
		got, err := dataset.ReadFlat[float64](src, coded)
		require.NoError(t, err)
		assert.Equal(t, want.Sparse, got.Sparse)
		assert.Equal(t, want.Labels, got.Labels)
		assert.Equal(t, strings.Replace(want.Summary.String(), "libsvm file", "packed table", 1), got.Summary.String())
		got.Close()
	}
}

func TestDamagedPackedTablesAreRefused(t *testing.T) {
	_, good := pack(t, source(sparseRows))
	problem := func(contents string) error {
		_, err := dataset.ReadFlat[float64](dataset.Source{Data: bytes.NewBufferString(contents)}, coded)
		_, seekErr := dataset.ReadFlat[float64](source(contents), coded)
		require.Equal(t, err, seekErr)
		return err
	}
	const magic = 8
	for at := magic; at < len(good); at++ {
		require.ErrorIs(t, problem(good[:at]), tensorfile.ErrTruncated, at)
		require.ErrorContains(t, problem(good[:at]+string([]byte{good[at] ^ 0x10})+good[at+1:]), "packed table: file is", at)
	}
	require.ErrorIs(t, problem(good+"\n"), tensorfile.ErrCorrupt)

	body := good[:len(good)-4]
	values := len(body) - 4*8
	indexes := values - 4*4
	starts := indexes - 4*8
	for at, want := range map[int]string{
		magic: "newer release", indexes: "row 1 has the sparse index", starts + 8: "row 1 lies outside", starts - 8: "row 3 has a class",
	} {
		assert.ErrorContains(t, problem(sealed(body[:at]+"\x7f\x7f\x7f\x7f"+body[at+4:])), want)
	}
}

func TestOnlyWholeCodedRowsArePacked(t *testing.T) {
	flat, err := dataset.ReadFlat[float32](source(table), dataset.Options{})
	require.NoError(t, err)
	_, err = flat.WriteTo(io.Discard)
	require.ErrorContains(t, err, "only coded rows")
	wide, _ := pack(t, source(table))
	wide.X = wide.X[1:]
	_, err = wide.WriteTo(io.Discard)
	assert.ErrorContains(t, err, "do not hold 4 rows")
}

// FuzzPacked renews the checksum, so that damage gets past it.
func FuzzPacked(f *testing.F) {
	for _, src := range []dataset.Source{
		source(sparseRows), source(visits), source(proben1), source("1 1:2\n3.5 1:4\n"), {Data: strings.NewReader("a,w,g,y\n1,2,x,0.5\n2,1,z,3\n"), Weight: "w", Group: "g"},
	} {
		_, contents := pack(f, src)
		f.Add(contents[:len(contents)-4])
	}
	f.Fuzz(func(t *testing.T, body string) {
		flat, err := dataset.ReadFlat[float64](source(sealed(body)), coded)
		if err != nil {
			return
		}
		require.Len(t, flat.X, flat.Rows*flat.Encoding.Inputs())
		require.Equal(t, flat.Rows, len(flat.Y)/flat.Encoding.Outputs()+len(flat.Labels))
		_, _ = dataset.ReadFlatWith[float64](source(sealed(body)), checkStorable(t, flat.Encoding))
	})
}
