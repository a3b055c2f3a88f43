package tensorfile

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Read reads r to its end, which must be the end of a file in format f. Memory
// follows the bytes that r really holds, never what its header claims.
func (f Format) Read(r io.Reader) (File, error) {
	in, err := newSource(r)
	if err != nil {
		return File{}, err
	}
	checksum, rest, err := f.readHeader(in)
	if err != nil {
		return File{}, err
	}
	file, entries, err := f.parseHeader(rest)
	if err != nil {
		return File{}, err
	}
	names, size, err := arrange(entries)
	if err != nil {
		return File{}, err
	}
	if err := in.expect(size); err != nil {
		return File{}, err
	}

	hash := sha256.New()
	hash.Write(rest)
	for _, name := range names {
		e := entries[name]
		data, err := in.next(e.size())
		if err != nil {
			return File{}, err
		}
		hash.Write(data)
		file.Tensors[name] = Tensor{e.DType, e.Shape, data}
	}
	if err := in.end(); err != nil {
		return File{}, err
	}
	if hex.EncodeToString(hash.Sum(nil)) != string(checksum) {
		return File{}, fmt.Errorf("%w: its checksum does not match", ErrCorrupt)
	}
	return file, nil
}

// readHeader returns the checksum, and the part of the header that it covers.
func (f Format) readHeader(in *source) (checksum, rest []byte, err error) {
	start := make([]byte, lengthSize+len(opening))
	n, err := io.ReadFull(in, start)
	if n > lengthSize && !strings.HasPrefix(opening, string(start[lengthSize:n])) {
		return nil, nil, fmt.Errorf("%w: not an %s file", ErrFormat, f.Kind)
	}
	if err != nil {
		return nil, nil, in.explain(err)
	}
	size := binary.LittleEndian.Uint64(start)
	if err := checkHeaderSize(size); err != nil {
		return nil, nil, err
	}
	if size < uint64(len(opening)+checksumSize) {
		return nil, nil, fmt.Errorf("%w: a header of only %d bytes", ErrCorrupt, size)
	}
	header, err := in.next(int64(size) - int64(len(opening)))
	if err != nil {
		return nil, nil, err
	}
	return header[:checksumSize], header[checksumSize:], nil
}

// parseHeader checks kind and version first, as a newer file may differ in the rest.
func (f Format) parseHeader(rest []byte) (File, map[string]entry, error) {
	var members map[string]json.RawMessage
	file := New()
	err := json.Unmarshal(append([]byte(opening), rest...), &members)
	if err == nil {
		err = json.Unmarshal(members[metadataKey], &file.Metadata)
	}
	if err != nil {
		return File{}, nil, fmt.Errorf("%w: header: %w", ErrCorrupt, err)
	}
	switch version, err := strconv.Atoi(file.Metadata["version"]); {
	case file.Metadata["kind"] != f.Kind:
		return File{}, nil, fmt.Errorf("%w: it is of kind %.40q, not %q", ErrFormat, file.Metadata["kind"], f.Kind)
	case err != nil || version < 1:
		return File{}, nil, fmt.Errorf("%w: format version %.40q", ErrCorrupt, file.Metadata["version"])
	case version > f.Version:
		return File{}, nil, fmt.Errorf("%w: it has format version %d, and this release reads up to %d", ErrVersion, version, f.Version)
	}
	maps.DeleteFunc(file.Metadata, reserved)
	delete(members, metadataKey)

	entries := map[string]entry{}
	for name, member := range members {
		var e entry
		if err := json.Unmarshal(member, &e); err != nil {
			return File{}, nil, fmt.Errorf("%w: tensor %.80q: %w", ErrCorrupt, name, err)
		}
		entries[name] = e
	}
	return file, entries, nil
}

// arrange returns the tensors' names in the order of their data, and its size.
func arrange(entries map[string]entry) (names []string, size int64, err error) {
	names = slices.SortedFunc(maps.Keys(entries), func(a, b string) int {
		first, second := entries[a].Offsets, entries[b].Offsets
		return cmp.Or(slices.Compare(first[:], second[:]), cmp.Compare(a, b))
	})
	for _, name := range names {
		if err := entries[name].check(name, size); err != nil {
			return nil, 0, err
		}
		size += entries[name].size()
	}
	return names, size, nil
}

// source is a reader that knows its position and, if it can seek, its size.
type source struct {
	r          io.Reader
	read, size int64
}

const unknownSize = -1

func newSource(r io.Reader) (*source, error) {
	if seeker, ok := r.(io.Seeker); ok {
		start, startErr := seeker.Seek(0, io.SeekCurrent)
		end, endErr := seeker.Seek(0, io.SeekEnd)
		if startErr == nil && endErr == nil { // a pipe has the method, but cannot seek
			_, err := seeker.Seek(start, io.SeekStart)
			return &source{r: r, size: end - start}, err
		}
	}
	return &source{r: r, size: unknownSize}, nil
}

func (s *source) Read(p []byte) (int, error) {
	n, err := s.r.Read(p)
	s.read += int64(n)
	return n, err
}

// expect fails if n more bytes are known not to be there.
func (s *source) expect(n int64) error {
	if s.size != unknownSize && s.read+n > s.size {
		return fmt.Errorf("%w: it has %d bytes, but its header claims at least %d", ErrTruncated, s.size, s.read+n)
	}
	return nil
}

func (s *source) next(n int64) ([]byte, error) {
	if err := s.expect(n); err != nil {
		return nil, err
	}
	if s.size != unknownSize {
		data := make([]byte, n)
		_, err := io.ReadFull(s, data)
		return data, s.explain(err)
	}
	var data bytes.Buffer
	_, err := io.CopyN(&data, s, n)
	return data.Bytes(), s.explain(err)
}

func (s *source) end() error {
	_, err := io.ReadFull(s, make([]byte, 1))
	if err == nil {
		return fmt.Errorf("%w: something follows its last tensor", ErrCorrupt)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (s *source) explain(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("%w: it ends after %d bytes", ErrTruncated, s.read)
	}
	return err
}
