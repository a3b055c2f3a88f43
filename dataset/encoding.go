package dataset

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"unicode/utf8"
)

// Encoding says how a file's columns become a model's inputs and targets.
// It marshals to JSON, the same text every time, and is safe for concurrent use.
type Encoding struct {
	stored storedEncoding
}

const encodingVersion = 1

// storedEncoding is kept in model files. A change of its fields or of their
// meaning, the matching of categories included, needs a new version.
type storedEncoding struct {
	Version int            `json:"version"`
	Task    Task           `json:"task"`
	Named   bool           `json:"named"`   // the names came from a header
	Columns []storedColumn `json:"columns"` // all of the training file's, in order
	// Classes are the values of a single target, or stand for several one-hot targets.
	Classes []string `json:"classes,omitempty"`
}

type role string

const (
	numberRole   role = "number"   // one input
	categoryRole role = "category" // one input per category
	targetRole   role = "target"
	unusedRole   role = "unused"
)

type storedColumn struct {
	Name       string   `json:"name"`
	Role       role     `json:"role"`
	Fill       *float64 `json:"fill,omitempty"` // for a missing number; without it, that is an error
	Categories []string `json:"categories,omitempty"`
	// FillCategory stands in for a missing category; without it, all inputs are zero.
	FillCategory string `json:"fill_category,omitempty"`
}

func (c storedColumn) isInput() bool { return c.Role == numberRole || c.Role == categoryRole }

// inputs counts the encoded inputs that the column gives.
func (c storedColumn) inputs() int {
	if c.Role == numberRole {
		return 1
	}
	return len(c.Categories)
}

// Positional returns the Encoding for a model that came without one: its inputs
// are a file's first columns, and its targets follow. For classification,
// classes names the outputs; nil numbers them from 0.
func Positional(task Task, inputs, outputs int, classes []string) (*Encoding, error) {
	if inputs < 1 || outputs < 1 || inputs > maxColumns || outputs > maxColumns {
		return nil, fmt.Errorf("cannot encode %d inputs and %d outputs", inputs, outputs)
	}
	stored := storedEncoding{Version: encodingVersion, Task: task, Classes: slices.Clone(classes)}
	targets := outputs
	if task == Classification {
		targets = 1
		if len(classes) == 0 {
			stored.Classes = numberedClasses(outputs)
		}
		if len(stored.Classes) != outputs {
			return nil, fmt.Errorf("%d classes cannot name %d outputs", len(classes), outputs)
		}
	}
	for i, name := range positionalNames(inputs, targets) {
		stored.Columns = append(stored.Columns, storedColumn{Name: name, Role: numberRole})
		if i >= inputs {
			stored.Columns[i].Role = targetRole
		}
	}
	return newEncoding(stored)
}

func numberedClasses(n int) []string {
	classes := make([]string, n)
	for i := range classes {
		classes[i] = strconv.Itoa(i)
	}
	return classes
}

func newEncoding(stored storedEncoding) (*Encoding, error) {
	e := &Encoding{stored}
	if err := e.validate(); err != nil {
		return nil, err
	}
	return e, nil
}

// ParseEncoding reads what [Encoding.MarshalJSON] wrote.
func ParseEncoding(text []byte) (*Encoding, error) {
	e := new(Encoding)
	if err := e.UnmarshalJSON(text); err != nil {
		return nil, err
	}
	return e, nil
}

// MarshalJSON returns the text to store with a model.
func (e *Encoding) MarshalJSON() ([]byte, error) { return json.Marshal(e.stored) }

// UnmarshalJSON refuses text that is inconsistent or of a newer version.
func (e *Encoding) UnmarshalJSON(text []byte) error {
	var header struct{ Version int }
	if err := json.Unmarshal(text, &header); err != nil {
		return fmt.Errorf("damaged encoding: %w", err)
	}
	if header.Version != encodingVersion {
		return fmt.Errorf("the encoding has version %d, and this program reads version %d", header.Version, encodingVersion)
	}
	var parsed Encoding
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&parsed.stored)
	if err == nil {
		err = parsed.validate()
	}
	if err != nil {
		return fmt.Errorf("damaged encoding: %w", err)
	}
	*e = parsed
	return nil
}

func (e *Encoding) validate() error {
	if e == nil {
		return errors.New("no encoding was given")
	}
	s := e.stored
	names := make([]string, len(s.Columns))
	for i, c := range s.Columns {
		if err := c.validate(); err != nil {
			return fmt.Errorf("column %s: %w", quote(c.Name), err)
		}
		names[i] = c.Name
	}
	inputs, targets, classes := e.Inputs(), len(e.TargetNames()), len(s.Classes)
	switch {
	case s.Task != Regression && s.Task != Classification && s.Task != MultiLabel:
		return fmt.Errorf("unknown task %s", quote(string(s.Task)))
	case inputs == 0 || targets == 0:
		return fmt.Errorf("%d inputs and %d targets", inputs, targets)
	case inputs > maxColumns:
		return fmt.Errorf("%w: %d encoded inputs, and the limit is %d", ErrLimit, inputs, maxColumns)
	case (s.Task == Classification) != (classes > 0), classes > 0 && targets > 1 && targets != classes:
		return fmt.Errorf("%s with %d targets and %d classes", s.Task, targets, classes)
	}
	return errors.Join(checkDistinct("column", names), checkDistinct("class", s.Classes))
}

func (c storedColumn) validate() error {
	switch {
	case !c.isInput() && c.Role != targetRole && c.Role != unusedRole:
		return fmt.Errorf("unknown role %s", quote(string(c.Role)))
	case (c.Role == categoryRole) != (len(c.Categories) > 0), c.Fill != nil && c.Role != numberRole:
		return fmt.Errorf("its fields do not suit the role %q", c.Role)
	case c.FillCategory != "" && !slices.Contains(c.Categories, c.FillCategory):
		return fmt.Errorf("the fill %s is not a category", quote(c.FillCategory))
	}
	return checkDistinct("category", c.Categories)
}

func checkDistinct(kind string, names []string) error {
	seen := make(map[string]bool, len(names))
	for _, name := range names {
		if !utf8.ValidString(name) {
			return fmt.Errorf("the %s %s %w", kind, quote(name), errNotUTF8)
		}
		if name == "" || seen[name] {
			return fmt.Errorf("the %s %s is empty or repeated", kind, quote(name))
		}
		seen[name] = true
	}
	return nil
}

// Task returns what the targets mean. It is never [Auto].
func (e *Encoding) Task() Task { return e.stored.Task }

// Inputs returns the length of an encoded row.
func (e *Encoding) Inputs() (n int) {
	for _, c := range e.stored.Columns {
		n += c.inputs()
	}
	return n
}

// Outputs returns the number of classes, or else of targets.
func (e *Encoding) Outputs() int {
	if e.Task() == Classification {
		return len(e.stored.Classes)
	}
	return len(e.TargetNames())
}

// InputNames names the encoded inputs in order. A category's is "column=category".
func (e *Encoding) InputNames() (names []string) {
	for _, c := range e.stored.Columns {
		if c.Role == numberRole {
			names = append(names, c.Name)
		}
		for _, category := range c.Categories {
			names = append(names, c.Name+"="+category)
		}
	}
	return names
}

// TargetNames names the target columns, in the training file's order.
func (e *Encoding) TargetNames() (names []string) {
	for _, c := range e.stored.Columns {
		if c.Role == targetRole {
			names = append(names, c.Name)
		}
	}
	return names
}

// Classes names the classes in the order of their labels. It is empty for other tasks.
func (e *Encoding) Classes() []string { return slices.Clone(e.stored.Classes) }
