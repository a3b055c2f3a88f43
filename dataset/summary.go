package dataset

import (
	"errors"
	"fmt"
	"strings"
)

// Summary is what was understood of a file.
type Summary struct {
	Format     string     `json:"format"`
	Rows       int        `json:"rows"`
	Inputs     int        `json:"inputs"` // after encoding
	Targets    []string   `json:"targets"`
	Task       Task       `json:"task"`
	Reason     string     `json:"reason,omitempty"` // for the task, where another was plausible
	Classes    []string   `json:"classes,omitempty"`
	Encoded    []Note     `json:"encoded,omitempty"`  // columns of categories
	Filled     []Note     `json:"filled,omitempty"`   // columns with missing values
	LeftOut    []Note     `json:"left_out,omitempty"` // columns that are not used
	Unseen     []Note     `json:"unseen,omitempty"`   // columns with categories that the Encoding lacks
	Titles     int        `json:"titles,omitempty"`   // rows skipped above the table
	Unlabelled Unlabelled `json:"unlabelled,omitzero"`
	// Parts counts the training, validation and test rows of a Proben1 file.
	// All are read, in that order.
	Parts []int `json:"parts,omitempty"`
}

// Note says something about a column.
type Note struct {
	Column string `json:"column"`
	Detail string `json:"detail"`
}

// Unlabelled counts the rows that were left out for lack of a target.
type Unlabelled struct {
	Rows  int `json:"rows"`
	First int `json:"first"` // its line in a table, and otherwise its row
}

func (u *Unlabelled) add(later Unlabelled) {
	if u.Rows == 0 {
		u.First = later.First
	}
	u.Rows += later.Rows
}

const (
	namedTable = "table"
	bareTable  = "table without a header"
)

func (f *file) summary() Summary {
	s := Summary{Format: f.format, Parts: f.parts}
	if f.table != nil {
		s.Titles = f.table.skipped
	}
	return s
}

func (s *Summary) describe(e *Encoding) {
	s.Inputs, s.Targets, s.Task, s.Classes = e.Inputs(), e.TargetNames(), e.Task(), e.Classes()
	for _, c := range e.stored.Columns {
		if c.Role == categoryRole {
			s.Encoded = append(s.Encoded, Note{c.Name, fmt.Sprint(len(c.Categories))})
		}
	}
}

// String returns a few lines for the user, with no line end after the last.
func (s Summary) String() string {
	task := string(s.Task)
	if s.Reason != "" {
		task += " (" + s.Reason + ")"
	}
	lines := []string{
		fmt.Sprintf("%s: %s, %s", s.Format, plural(s.Rows, "row"), plural(s.Inputs, "input")),
		fmt.Sprintf("target: %s; task: %s", shortList(s.Targets), task),
	}
	if len(s.Classes) > 0 {
		lines = append(lines, "classes: "+shortList(s.Classes))
	}
	lines = appendNotes(lines, "categories", s.Encoded)
	lines = appendNotes(lines, "left out", s.LeftOut)
	return strings.Join(append(lines, s.Remarks()...), "\n")
}

// Remarks returns the lines of String that tell of values filled or unseen, and
// of rows skipped. They are all that a user needs to hear about a later file.
func (s Summary) Remarks() []string {
	lines := appendNotes(nil, "filled", s.Filled)
	lines = appendNotes(lines, "unseen categories", s.Unseen)
	if s.Titles > 0 {
		lines = append(lines, fmt.Sprintf("skipped: %s above the table", plural(s.Titles, "line")))
	}
	if u := s.Unlabelled; u.Rows > 0 {
		unit := "row"
		if s.Format == namedTable || s.Format == bareTable {
			unit = "line"
		}
		lines = append(lines, fmt.Sprintf("skipped: %s without a target, the first at %s %d", plural(u.Rows, "row"), unit, u.First))
	}
	return lines
}

func appendNotes(lines []string, heading string, notes []Note) []string {
	if len(notes) == 0 {
		return lines
	}
	items := make([]string, len(notes))
	for i, n := range notes {
		items[i] = fmt.Sprintf("%s (%s)", n.Column, n.Detail)
	}
	return append(lines, heading+": "+shortList(items))
}

func (s Summary) noRows() error {
	if s.Unlabelled.Rows > 0 {
		return errors.New("the target is missing in every row")
	}
	return errNoRows
}

func (s Summary) noInputs() error {
	lines := appendNotes([]string{"no column besides the target can be an input"}, "left out", s.LeftOut)
	return errors.New(strings.Join(lines, "; "))
}
