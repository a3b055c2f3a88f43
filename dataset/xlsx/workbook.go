package xlsx

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/klauspost/compress/zip"
	"github.com/xuri/excelize/v2"

	"github.com/rprop/rprop/dataset"
	"github.com/rprop/rprop/dataset/internal/unpack"
)

const (
	maxOutlineBytes = 16 << 20 // of each part that describes the workbook, such as its styles
	// Sheets shrink about tenfold in a zip archive. A part may unpack to
	// partAllowance, and partRatio times its packed size.
	partAllowance = 32 << 20
	partRatio     = 200
)

var errNotWorkbook = errors.New("this zip archive is not an xlsx workbook: save the data as xlsx or CSV")

// workbook is an open archive.
type workbook struct {
	parts  map[string]*zip.File // by name, in lower case
	budget *unpack.Budget

	sheets      []sheetEntry
	stringsPart string // empty if there is none
	shared      sharedStrings
	displays    []display
	date1904    bool
}

// sheetEntry is a sheet of cells, as opposed to a chart.
type sheetEntry struct {
	name, part string
	visible    bool
}

func openWorkbook(file *io.SectionReader) (*workbook, error) {
	archive, err := zip.NewReader(file, file.Size())
	if err != nil {
		return nil, damaged(fmt.Errorf("it may have been cut short: %w", err))
	}
	b := &workbook{parts: map[string]*zip.File{}, budget: unpack.NewBudget(file.Size())}
	for _, part := range archive.File {
		if part.CompressedSize64 > uint64(file.Size()) {
			return nil, damaged(fmt.Errorf("%.60q is longer than the file", part.Name))
		}
		b.parts[strings.ToLower(strings.ReplaceAll(part.Name, `\`, "/"))] = part
	}
	if b.parts[relationsOf("")] == nil {
		return nil, errNotWorkbook
	}
	top, err := b.relations("")
	if err != nil {
		return nil, err
	}
	main := targetOf(top, "officeDocument")
	if path.Ext(main) != ".xml" {
		return nil, errNotWorkbook
	}
	return b, b.readOutline(main)
}

// readOutline has excelize read the list of sheets, the styles and the epoch.
//
// It is given those parts alone, since it unpacks all that it is given to memory
// or to temporary files.
func (b *workbook) readOutline(main string) error {
	related, err := b.relations(main)
	if err != nil {
		return err
	}
	b.stringsPart = targetOf(related, "sharedStrings")
	parts := map[string][]byte{"_rels/.rels": []byte(outlineRelations)}
	if parts["xl/workbook.xml"], err = b.read(main); err != nil {
		return err
	}
	if styles := targetOf(related, "styles"); styles != "" {
		if parts["xl/styles.xml"], err = b.read(styles); err != nil {
			return err
		}
	}
	book, err := openParts(parts)
	if err != nil {
		return damaged(err)
	}
	defer book.Close()
	properties, err := book.GetWorkbookProps()
	if err != nil {
		return damaged(err)
	}
	b.date1904 = properties.Date1904 != nil && *properties.Date1904
	b.displays = displaysOf(book)
	worksheets := map[string]string{}
	for _, r := range related {
		if path.Base(r.Type) == "worksheet" {
			worksheets[r.ID] = r.Target
		}
	}
	for _, s := range book.WorkBook.Sheets.Sheet {
		if part, ok := worksheets[s.ID]; ok {
			b.sheets = append(b.sheets, sheetEntry{s.Name, part, s.State == "" || s.State == "visible"})
		}
	}
	if len(b.sheets) == 0 {
		return errNotWorkbook
	}
	return nil
}

const outlineRelations = `<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">` +
	`<Relationship Type="` + excelize.SourceRelationshipOfficeDocument + `" Target="xl/workbook.xml"/></Relationships>`

func openParts(parts map[string][]byte) (*excelize.File, error) {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for name, content := range parts {
		w, err := archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Store})
		if err != nil {
			return nil, err
		}
		if _, err := w.Write(content); err != nil {
			return nil, err
		}
	}
	if err := archive.Close(); err != nil {
		return nil, err
	}
	return excelize.OpenReader(&packed)
}

// firstTable returns the first visible sheet that is at least width cells wide,
// which passes over empty sheets and those of notes, or else the first visible.
func (b *workbook) firstTable(width int) sheetEntry {
	first := slices.IndexFunc(b.sheets, func(s sheetEntry) bool { return s.visible && !b.isNarrower(s, width) })
	if first < 0 {
		first = slices.IndexFunc(b.sheets, func(s sheetEntry) bool { return s.visible })
	}
	return b.sheets[max(first, 0)]
}

// findSheet takes a name in any letter case, or else a number.
func (b *workbook) findSheet(name string) (sheetEntry, error) {
	for _, s := range b.sheets {
		if strings.EqualFold(strings.TrimSpace(s.name), strings.TrimSpace(name)) {
			return s, nil
		}
	}
	if n, err := strconv.Atoi(name); err == nil && 1 <= n && n <= len(b.sheets) {
		return b.sheets[n-1], nil
	}
	return sheetEntry{}, fmt.Errorf("no sheet %.60q: the workbook has %s", name, b.sheetNames())
}

func (b *workbook) sheetNames() string {
	const most = 12
	var names []string
	for _, s := range b.sheets[:min(len(b.sheets), most)] {
		names = append(names, fmt.Sprintf("%.60q", s.name))
	}
	if len(b.sheets) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(b.sheets)-most)
	}
	return strings.Join(names, ", ")
}

// open returns a reader that fails if the part is longer than it claims.
func (b *workbook) open(name string) (io.ReadCloser, int64, error) {
	part := b.parts[strings.ToLower(name)]
	if part == nil {
		return nil, 0, damaged(fmt.Errorf("it lacks %.60q", name))
	}
	if part.UncompressedSize64 > partAllowance+partRatio*part.CompressedSize64 {
		return nil, 0, fmt.Errorf("%w: %.60q in the workbook would unpack from %d bytes to %d MiB",
			dataset.ErrLimit, name, part.CompressedSize64, part.UncompressedSize64>>20)
	}
	r, err := part.Open()
	if err != nil {
		return nil, 0, damaged(err)
	}
	return r, int64(part.UncompressedSize64), nil
}

// read returns the whole of a small part.
func (b *workbook) read(name string) ([]byte, error) {
	r, size, err := b.open(name)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	if size > maxOutlineBytes {
		return nil, fmt.Errorf("%w: %.60q in the workbook has over %d MiB", dataset.ErrLimit, name, maxOutlineBytes>>20)
	}
	content, err := io.ReadAll(r)
	if err != nil {
		return nil, damaged(err)
	}
	return content, nil
}

// relation leads from one part of the archive to another.
type relation struct {
	ID     string `xml:"Id,attr"`
	Type   string `xml:"Type,attr"`
	Target string `xml:"Target,attr"`
}

func relationsOf(part string) string {
	folder, name := path.Split(part)
	return folder + "_rels/" + name + ".rels"
}

// relations returns those of a part, or of the archive if that is empty. Their
// targets are full names.
func (b *workbook) relations(part string) ([]relation, error) {
	content, err := b.read(relationsOf(part))
	if err != nil {
		return nil, err
	}
	var list struct{ Relationship []relation }
	if err := xml.Unmarshal(content, &list); err != nil {
		return nil, damaged(err)
	}
	for i := range list.Relationship {
		r := &list.Relationship[i]
		if !path.IsAbs(r.Target) {
			r.Target = path.Join("/", path.Dir(part), r.Target)
		}
		r.Target = r.Target[1:]
	}
	return list.Relationship, nil
}

func targetOf(relations []relation, kind string) string {
	for _, r := range relations {
		if path.Base(r.Type) == kind {
			return r.Target
		}
	}
	return ""
}
