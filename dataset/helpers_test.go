package dataset_test

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rprop/rprop/dataset"
)

func source(text string) dataset.Source { return dataset.Source{Data: strings.NewReader(text)} }

func read(t *testing.T, text string, opts dataset.Options) *dataset.Set[float64] {
	t.Helper()
	set, err := dataset.Read[float64](source(text), opts)
	require.NoError(t, err)
	return set
}

// stream returns the inputs that a prediction would get.
func stream(src dataset.Source, e *dataset.Encoding) (rows [][]float64, err error) {
	r, err := dataset.NewReader(src, e)
	for err == nil {
		var batch dataset.Rows[float64]
		batch, err = r.Next()
		for _, row := range batch.X {
			rows = append(rows, slices.Clone(row))
		}
	}
	if errors.Is(err, io.EOF) {
		return rows, nil
	}
	return nil, err
}

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.String()
}

func npy(dtype, fortran, shape, data string) string {
	header := fmt.Sprintf("{'descr': '%s', 'fortran_order': %s, 'shape': %s, }\n", dtype, fortran, shape)
	return string(binary.LittleEndian.AppendUint16([]byte("\x93NUMPY\x01\x00"), uint16(len(header)))) + header + data
}

func idx(data string, shape ...uint32) string {
	header := []byte{0, 0, 8, byte(len(shape))}
	for _, length := range shape {
		header = binary.BigEndian.AppendUint32(header, length)
	}
	return string(header) + data
}

const (
	table   = "size,colour,weight,kind\n1.5,red,1200.5,a\n2.25,Blue,-3,b\n?,red,7,a\n4.5,blue,8.125,b\n"
	xor     = "4 2 1\n-1 -1\n-1\n-1 1\n1\n1 -1\n1\n1 1\n-1\n"
	proben1 = "bool_in=0\nreal_in=1\nbool_out=2\nreal_out=0\ntraining_examples=1\nvalidation_examples=1\ntest_examples=1\n0.5 1 0\n0.25 0 1\n1 0 1\n"
)

var tableX = [][]float64{{1.5, 0, 1, 1200.5}, {2.25, 1, 0, -3}, {2.75, 0, 1, 7}, {4.5, 1, 0, 8.125}}
