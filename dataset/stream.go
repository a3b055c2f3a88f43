package dataset

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// stream is a file's bytes, decompressed.
type stream struct {
	*bufio.Reader
	head    []byte            // the first 4 KiB, valid until the first read
	size    int64             // negative if unknown
	section *io.SectionReader // nil without random access
	// progress returns the share of the file that has been read, or 0 if its size is unknown.
	progress func() float64
}

func openStream(r io.Reader) (*stream, error) {
	start, size, err := extentOf(r)
	if err != nil {
		return nil, err
	}
	counted := &countingReader{r: r}
	s, err := peekStream(counted, size)
	if err != nil {
		return nil, err
	}
	s.progress = func() float64 { return max(0, float64(counted.n-int64(s.Buffered()))/float64(size)) }
	if !bytes.HasPrefix(s.head, []byte(gzipMagic)) {
		if at, ok := r.(io.ReaderAt); ok && size > 0 {
			s.section = io.NewSectionReader(at, start, size)
		}
		return s, nil
	}
	unzipped, err := peekStream(&gzipReader{source: s.Reader}, -1)
	if err != nil {
		return nil, err
	}
	unzipped.progress = s.progress
	return unzipped, nil
}

// isWhole reports whether the stream is all the bytes of something with random access.
func (s *stream) isWhole() bool {
	if s.section == nil {
		return false
	}
	_, start, _ := s.section.Outer()
	return start == 0
}

func peekStream(r io.Reader, size int64) (*stream, error) {
	buffered := bufio.NewReaderSize(r, 1<<16)
	head, err := buffered.Peek(4096)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return &stream{Reader: buffered, head: head, size: size}, nil
}

// extentOf returns where a reader stands and how much it has left. The size is -1
// for one that cannot tell, such as a pipe.
func extentOf(r io.Reader) (start, size int64, err error) {
	if seeker, ok := r.(io.Seeker); ok {
		if here, err := seeker.Seek(0, io.SeekCurrent); err == nil {
			if end, err := seeker.Seek(0, io.SeekEnd); err == nil && end != here {
				_, err = seeker.Seek(here, io.SeekStart)
				return here, end - here, err
			}
		}
	}
	return 0, -1, nil
}

type countingReader struct {
	r io.Reader
	n int64
}

func (c *countingReader) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	c.n += int64(n)
	return n, err
}

const gzipMagic = "\x1f\x8b"

// gzipReader reads the members of a gzip file. Like gunzip, it ignores zeros after
// them, with which tapes and some uploaders pad a file.
type gzipReader struct {
	source *bufio.Reader
	member gzip.Reader
	inside bool
}

func (g *gzipReader) Read(p []byte) (n int, err error) {
	for n == 0 && err == nil && len(p) > 0 {
		if !g.inside {
			if err = g.nextMember(); err != nil {
				break
			}
		}
		if n, err = g.member.Read(p); errors.Is(err, io.EOF) {
			g.inside, err = false, nil
		}
	}
	if err != nil && !errors.Is(err, io.EOF) {
		// Not wrapped: a cut-off archive must not pass for the end of its content.
		err = errors.New("damaged gzip file: " + err.Error())
	}
	return n, err
}

func (g *gzipReader) nextMember() error {
	for b := byte(0); b == 0; {
		var err error
		if b, err = g.source.ReadByte(); err != nil {
			return err
		}
	}
	_ = g.source.UnreadByte() // cannot fail after ReadByte
	if err := g.member.Reset(g.source); errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	} else if err != nil {
		return err
	}
	g.member.Multistream(false)
	g.inside = true
	return nil
}

// decoder turns a stream into UTF-8. ASCII reads alike in the encodings that the
// charset package tells apart, so it is shown the text from the first other byte on.
type decoder struct {
	source  *bufio.Reader
	decoded io.Reader // nil while the text has been ASCII
	guessed string    // the encoding's name, if nothing declared it and it is not UTF-8
}

func newDecoder(source *bufio.Reader, name string) (*decoder, error) {
	d := &decoder{source: source}
	if name != "" {
		e, _ := charset.Lookup(name)
		if e == nil {
			return nil, fmt.Errorf("unknown encoding %s: use a name such as utf-8, utf-16le, windows-1252 or shift_jis", quote(name))
		}
		d.use(e)
	}
	return d, nil
}

func (d *decoder) use(e encoding.Encoding) {
	d.decoded = transform.NewReader(d.source, unicode.BOMOverride(e.NewDecoder()))
}

func (d *decoder) Read(p []byte) (int, error) {
	if d.decoded == nil {
		if _, err := d.source.Peek(1); err != nil || len(p) == 0 {
			return 0, err
		}
		text, _ := d.source.Peek(min(len(p), d.source.Buffered()))
		if n := asciiPrefix(text); n > 0 {
			return d.source.Read(p[:n])
		}
		text, err := d.source.Peek(1024)
		if err != nil && !errors.Is(err, io.EOF) {
			return 0, err
		}
		// Without a line end, a file's last character would be taken as cut short.
		e, name, certain := charset.DetermineEncoding(append(slices.Clone(text), '\n'), "")
		if !certain && name != "utf-8" {
			d.guessed = name
		}
		d.use(e)
	}
	return d.decoded.Read(p)
}

// asciiPrefix counts the ASCII bytes that text starts with.
func asciiPrefix(text []byte) (n int) {
	for n+8 <= len(text) && binary.LittleEndian.Uint64(text[n:])&0x8080808080808080 == 0 {
		n += 8
	}
	for n < len(text) && text[n] < 0x80 {
		n++
	}
	return n
}

// foreignFormat names a kind of file that cannot be read.
func foreignFormat(head []byte) string {
	for _, format := range [...]struct{ magic, name string }{
		{"PK\x03\x04", "a zip archive, such as an xlsx, ods or npz file"},
		{"\xd0\xcf\x11\xe0", "an xls workbook, or one with a password"},
		{"PAR1\x15", "a Parquet file"},
		{"ARROW1", "an Arrow or Feather file"},
		{"SQLite format 3", "an SQLite database"},
		{"\x89HDF", "an HDF5 file"},
		{"BZh91AY", "compressed with bzip2"},
		{"\xfd7zXZ", "compressed with xz"},
		{"\x28\xb5\x2f\xfd", "compressed with zstd"},
		{"rpropdat", "rows without their columns, for network.OpenData"},
		{gzipMagic, "gzipped twice"},
		{`{"`, "JSON"},
		{`[{`, "JSON"},
	} {
		if bytes.HasPrefix(head, []byte(format.magic)) {
			return format.name
		}
	}
	return ""
}
