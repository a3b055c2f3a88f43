// Package xlsx lets package dataset read Excel workbooks: list [Format] in
// [dataset.Source.Formats].
//
// It reads the sheet that [dataset.Source.Sheet] names, or the first visible
// one that holds a table. Titles and the header are found as in a CSV file. A
// number keeps all its digits, however it is displayed, unless its format makes
// it a date, a time or a code with leading zeros. A formula gives the result
// that was saved with it, and an error cell its text, such as #DIV/0!.
//
// Memory holds the workbook's shared strings and one row. A zip archive keeps
// its directory at its end, so a file from a pipe is first read whole.
//
// The library excelize reads the list of sheets, the styles and the epoch, and
// converts dates. Cells and shared strings are scanned here, because its iterator
// (v2.11)
//   - takes damaged XML for the end of the sheet, and so loses rows without an error;
//   - gives a number either rounded for display, or without the style that makes it a date;
//   - holds a cell of any size, so that a file of 300 kB can take over 2 GB;
//   - takes seven times as long, even for raw values.
package xlsx

import (
	"bytes"
	"fmt"

	"github.com/rprop/rprop/dataset"
)

// Format is the [dataset.Format] of xlsx and xlsm workbooks.
type Format struct{}

// Name returns "workbook".
func (Format) Name() string { return "workbook" }

// Recognise accepts any zip archive: only its directory tells what it holds.
func (Format) Recognise(head []byte) bool { return bytes.HasPrefix(head, []byte("PK\x03\x04")) }

// Open finds the sheet, and reads the styles and strings that its cells refer to.
func (Format) Open(in *dataset.Input) (dataset.Table, error) {
	file, err := in.Section()
	if err != nil {
		return nil, err
	}
	book, err := openWorkbook(file)
	if err != nil {
		return nil, err
	}
	if book.shared, err = book.readStrings(); err != nil {
		return nil, err
	}
	var entry sheetEntry
	switch {
	case in.Sheet != "":
		if entry, err = book.findSheet(in.Sheet); err != nil {
			return nil, err
		}
	case in.Columns != nil && len(in.Columns) <= 2: // one input, and a target that may be absent
		entry = book.firstTable(1)
	default:
		entry = book.firstTable(2)
	}
	table, err := book.openSheet(entry)
	if err != nil {
		return nil, err
	}
	return table, nil
}

// damaged does not wrap its cause: io.EOF must not pass for the end of the rows.
func damaged(cause error) error { return fmt.Errorf("damaged workbook: %s", cause.Error()) }
