package tensorfile

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/rprop/rprop/internal/scratch"
)

// Read reads r to its end, which must be the end of a file in format f. Memory
// follows the bytes that r really holds, never what its header claims.
func (f Format) Read(r io.Reader) (File, error) { return f.ReadInto(nil, r) }

// ReadInto is [Format.Read] with the large tensors in an arena, if r can seek.
func (f Format) ReadInto(arena *scratch.Arena, r io.Reader) (File, error) {
	c, err := f.read(arena, r)
	if err != nil {
		return File{}, err
	}
	if !c.intact() {
		return File{}, fmt.Errorf("%w: its checksum does not match", ErrCorrupt)
	}
	return c.File, nil
}

// ReadEdited is [Format.Read] for a file that was changed on purpose. It ignores the checksum.
func (f Format) ReadEdited(r io.Reader) (File, error) {
	c, err := f.read(nil, r)
	return c.File, err
}

// contents is a file as it was found.
type contents struct {
	File
	format   Format
	checksum string
	header   []byte
	names    []string // of the tensors, in the order of their data
}

// intact reports whether the checksum is that of the file's bytes, or else that of the
// bytes which Write gives for its contents.
func (c contents) intact() bool {
	if bytes.HasPrefix(c.header, []byte(opening)) && checksum(c.header, c.File, c.names) == c.checksum {
		return true
	}
	header, names, err := c.format.header(c.File)
	return err == nil && checksum(header, c.File, names) == c.checksum
}

func (f Format) read(arena *scratch.Arena, r io.Reader) (contents, error) {
	in, err := newSource(r)
	if err != nil {
		return contents{}, err
	}
	header, err := f.readHeader(in)
	if err != nil {
		return contents{}, err
	}
	c, entries, err := f.parseHeader(header)
	if err != nil {
		return contents{}, err
	}
	var size int64
	if c.names, size, err = arrange(entries); err != nil {
		return contents{}, err
	}
	if err := in.expect(size); err != nil {
		return contents{}, err
	}
	for _, name := range c.names {
		e := entries[name]
		data, err := in.next(arena, e.size())
		if err != nil {
			return contents{}, err
		}
		c.Tensors[name] = Tensor{e.DType, e.Shape, data}
	}
	return c, in.end()
}

func (f Format) readHeader(in *source) ([]byte, error) {
	const signature = `{"` + metadataKey + `"` // safetensors puts the metadata first
	start := make([]byte, lengthSize+len(signature))
	n, err := io.ReadFull(in, start)
	size := binary.LittleEndian.Uint64(start)
	if n > lengthSize && !strings.HasPrefix(signature, string(start[lengthSize:n])) {
		if start[lengthSize] == '{' && size <= MaxHeader {
			return nil, fmt.Errorf("%w: not an %s file, or one saved again without its metadata", ErrFormat, f.Kind)
		}
		return nil, fmt.Errorf("%w: not an %s file", ErrFormat, f.Kind)
	}
	if err != nil {
		return nil, in.explain(err)
	}
	if err := checkHeaderSize(size); err != nil {
		return nil, err
	}
	if size < uint64(len(signature)) {
		return nil, fmt.Errorf("%w: a header of only %d bytes", ErrCorrupt, size)
	}
	rest, err := in.next(nil, int64(size)-int64(len(signature)))
	return append(start[lengthSize:], rest...), err
}

// parseHeader checks kind and version first, as a newer file may differ in the rest.
func (f Format) parseHeader(header []byte) (contents, map[string]entry, error) {
	var members map[string]json.RawMessage
	file := New()
	err := json.Unmarshal(header, &members)
	if err == nil {
		err = json.Unmarshal(members[metadataKey], &file.Metadata)
	}
	if err != nil {
		return contents{}, nil, fmt.Errorf("%w: header: %w", ErrCorrupt, err)
	}
	version, err := strconv.Atoi(file.Metadata["version"])
	switch {
	case file.Metadata["kind"] != f.Kind:
		return contents{}, nil, fmt.Errorf("%w: it is of kind %.40q, not %q", ErrFormat, file.Metadata["kind"], f.Kind)
	case err != nil || version < 1:
		return contents{}, nil, fmt.Errorf("%w: format version %.40q", ErrCorrupt, file.Metadata["version"])
	case version > f.Version:
		return contents{}, nil, fmt.Errorf("%w: it has format version %d, and this release reads up to %d", ErrVersion, version, f.Version)
	}
	c := contents{File: file, format: Format{f.Kind, version}, checksum: file.Metadata["checksum"], header: header}
	c.Version = version
	maps.DeleteFunc(file.Metadata, reserved)
	delete(members, metadataKey)

	entries := map[string]entry{}
	for name, member := range members {
		var e entry
		if err := json.Unmarshal(member, &e); err != nil {
			return contents{}, nil, fmt.Errorf("%w: tensor %.80q: %w", ErrCorrupt, name, err)
		}
		entries[name] = e
	}
	return c, entries, nil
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

func (s *source) next(arena *scratch.Arena, n int64) ([]byte, error) {
	if err := s.expect(n); err != nil {
		return nil, err
	}
	if s.size != unknownSize {
		const large = 1 << 20 // there may be thousands of smaller tensors
		if n < large {
			arena = nil
		}
		data, err := scratch.Make[byte](arena, int(n))
		if err == nil {
			_, err = io.ReadFull(s, data)
		}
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
