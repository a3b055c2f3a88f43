package scratch

import (
	"encoding/binary"
	"hash/crc32"
	"io"
	"slices"
)

// SumBytes is the size of the CRC-32C that ends an image: a file that is used where it is mapped.
const SumBytes = crc32.Size

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// WriteImage writes some parts and their checksum. It calls evict now and then.
func WriteImage(w io.Writer, evict func(), parts ...[]byte) (written int64, err error) {
	var sum uint32
	for _, part := range parts {
		for chunk := range slices.Chunk(part, ResidentBytes) {
			n, err := w.Write(chunk)
			if written += int64(n); err != nil {
				return written, err
			}
			sum = crc32.Update(sum, castagnoli, chunk)
			evict()
		}
	}
	n, err := w.Write(binary.NativeEndian.AppendUint32(nil, sum))
	return written + int64(n), err
}

// Intact reports whether an image ends in its checksum. It calls evict now and then.
func Intact(image []byte, evict func()) bool {
	body, sum := image[:len(image)-SumBytes], uint32(0)
	for chunk := range slices.Chunk(body, ResidentBytes) {
		sum = crc32.Update(sum, castagnoli, chunk)
		evict()
	}
	return sum == binary.NativeEndian.Uint32(image[len(body):])
}
