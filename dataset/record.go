package dataset

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"
)

// Role says what a column holds.
type Role string

// The roles of the columns that give inputs.
const (
	Number   Role = "number"
	Category Role = "category"
	Time     Role = "time" // Unix seconds; only in coded rows
)

// Column is a column that gives inputs. Its Set methods encode one value of a record
// as they would a file's cell, into row[Offset:Offset+Width]. They are safe for
// concurrent use, and do not allocate for ordinary values.
type Column struct {
	Name          string
	Role          Role
	Offset, Width int  // Width is 1, except for categories in rows that are not coded
	HasGaps       bool // the training file had some; version 1 of the Encoding does not tell

	// Categories match whatever their letter case and spacing. In a coded row the value
	// is an index, or len(Categories) for an unseen one. Otherwise each has an input,
	// and an unseen one sets none.
	Categories []string
	Missing    []string // the texts that mean a gap in a column of categories

	MissingValues []float64 // the numbers that mean a gap in any column, from [Source.Missing]

	// A gap is NaN in a coded row. In others these stand in for it.
	Fill         float64 // NaN if there is none
	FillCategory int     // -1 if there is none
	Required     bool    // a gap is an error

	coded   bool
	lookup  *lookup
	missing *missingSet
	order   DateOrder
}

// Columns returns the columns that give inputs, in their order in a row. The slices
// in them must not be changed.
func (e *Encoding) Columns() []Column { return slices.Clone(e.columns) }

func (e *Encoding) describeColumns() {
	missing, rules := newMissingSet(e.stored.Missing), e.stored.rules()
	gaps := slices.Concat(missingTexts, missingNumbers, missing.list())
	e.columns = make([]Column, 0, len(e.stored.Columns))
	for _, s := range e.stored.Columns {
		if !s.isInput() {
			continue
		}
		c := Column{
			Name: s.Name, Role: s.Role, Offset: e.inputs, Width: 1, HasGaps: s.Gaps, Categories: s.Categories,
			Fill: math.NaN(), FillCategory: slices.Index(s.Categories, s.FillCategory),
			Required: s.Role == Number && s.Fill == nil && !e.Coded(),
			coded:    e.Coded(), missing: missing, order: s.DateOrder,
		}
		if missing != nil {
			c.MissingValues = missing.values
		}
		if s.Fill != nil {
			c.Fill = *s.Fill
		}
		if c.Role == Category {
			c.lookup = newLookup(c.Categories, rules, false)
			c.Missing = slices.DeleteFunc(slices.Clone(gaps), func(text string) bool {
				place, _ := c.lookup.find([]byte(text), decimalPoint)
				return place != absent && !slices.Contains(missing.list(), text)
			})
			if !c.coded {
				c.Width = len(c.Categories)
			}
		}
		e.columns = append(e.columns, c)
		e.inputs += c.Width
	}
}

var errRequired = errors.New("is a missing value, and the model holds none to fill it with")

// SetMissing encodes a gap.
func (c *Column) SetMissing(row []float64) error { return c.SetText(row, "") }

// SetNumber encodes a number. NaN is a gap.
func (c *Column) SetNumber(row []float64, v float64) error {
	if c.Role == Number && v-v == 0 && c.missing == nil && c.Offset < len(row) {
		row[c.Offset] = v
		return nil
	}
	var buffer [32]byte
	return c.setCell(row, appendNumber(buffer[:0], v+0, 64))
}

// SetText encodes a category, or a number or a time in any spelling that a file may have.
func (c *Column) SetText(row []float64, text string) error { return c.setCell(row, []byte(text)) }

// SetBool encodes true or false: as 1 or 0 in a column of numbers, and otherwise as
// the category that says the same, such as "yes".
func (c *Column) SetBool(row []float64, v bool) error {
	spellings := [...]string{"False", "no", "f", "n", "0"}
	if v {
		spellings = [...]string{"True", "yes", "t", "y", "1"}
	}
	if c.Role == Number {
		return c.SetText(row, spellings[len(spellings)-1])
	}
	for i := 0; c.Role == Category && i < len(spellings); i++ {
		if _, known := c.lookup.places[spellings[i]]; known {
			return c.SetText(row, spellings[i])
		}
	}
	return c.SetText(row, spellings[0])
}

// SetTime encodes an instant. The zero Time is a gap.
func (c *Column) SetTime(row []float64, t time.Time) error {
	if t.IsZero() {
		return c.SetMissing(row)
	}
	if c.Role == Time && c.missing == nil && c.Offset < len(row) {
		row[c.Offset] = float64(t.Unix())
		return nil
	}
	var buffer [64]byte
	return c.setCell(row, appendTime(buffer[:0], t))
}

func (c *Column) setCell(row []float64, cell []byte) error {
	if len(row) < c.Offset+c.Width {
		return fmt.Errorf("column %s: a row of %s is too short for it", quote(c.Name), plural(len(row), "value"))
	}
	if cell = trimPadding(cell); c.missing.holds(cell, decimalPoint) {
		cell = nil
	}
	if _, err := c.encode(row, cell, decimalPoint, c.order); err != nil {
		return fmt.Errorf("column %s: %s %w", quote(c.Name), quote(string(cell)), err)
	}
	return nil
}

// encode writes a cell's inputs. Its result is absent or unseen if the cell was.
func (c *Column) encode(row []float64, cell []byte, mark decimalMark, order DateOrder) (int, error) {
	switch c.Role {
	case Number:
		v, err := parseNumber(cell, mark)
		if err != nil {
			return 0, err
		}
		return c.encodeNumber(row, v)
	case Time:
		if isMissingTime(cell) {
			return c.encodeNumber(row, math.NaN())
		}
		reading, ok := parseTime(cell)
		if !ok {
			return 0, errNotTime
		}
		var err error
		row[c.Offset], err = reading.in(order)
		return 0, err
	}
	found, err := c.lookup.find(cell, mark)
	switch {
	case !c.coded:
		clear(row[c.Offset:][:c.Width])
		if found >= 0 {
			row[c.Offset+found] = 1
		} else if found == absent && c.FillCategory >= 0 {
			row[c.Offset+c.FillCategory] = 1
		}
	case found == absent:
		row[c.Offset] = math.NaN()
	case found == unseen:
		row[c.Offset] = float64(len(c.Categories))
	default:
		row[c.Offset] = float64(found)
	}
	return found, err
}

func (c *Column) encodeNumber(row []float64, v float64) (int, error) {
	if !isNaN(v) {
		row[c.Offset] = v
		return 0, nil
	}
	if c.Required {
		return 0, errRequired
	}
	row[c.Offset] = c.Fill
	return absent, nil
}
