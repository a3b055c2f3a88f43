package dataset

import (
	"encoding/binary"
	"fmt"
	"io"
)

// An IDX file starts with two zero bytes, a type code, the number of axes, and
// the length of each. All is big-endian.

const idxFormat = "IDX file"

func idxElement(code byte) (e element, ok bool) {
	const kinds, sizes = "ui?iiff", "\x01\x01?\x02\x04\x04\x08" // from code 8
	i := int(code) - 8
	if i < 0 || i >= len(kinds) || kinds[i] == '?' {
		return e, false
	}
	return element{kinds[i], int(sizes[i]), binary.BigEndian}, true
}

func isIDX(head []byte) bool {
	if len(head) < 4 || head[0] != 0 || head[1] != 0 || head[3] == 0 {
		return false
	}
	_, ok := idxElement(head[2])
	return ok
}

func readIDXHeader(s *stream) (*array, error) {
	a := &array{format: idxFormat, headerBytes: 4 + 4*int(s.head[3])}
	a.element, _ = idxElement(s.head[2])
	header := make([]byte, a.headerBytes)
	if _, err := io.ReadFull(s, header); err != nil {
		return nil, fmt.Errorf("reading the IDX header: %w", err)
	}
	for i := 4; i < len(header); i += 4 {
		a.shape = append(a.shape, int64(binary.BigEndian.Uint32(header[i:])))
	}
	return a, nil
}
