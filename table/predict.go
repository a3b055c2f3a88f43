package table

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unsafe"

	"github.com/rprop/rprop"
	"github.com/rprop/rprop/dataset"
)

// Prediction is a model's answer for one record. The fields of other tasks are
// zero, and [Model.Outputs] names the entries of the slices.
type Prediction struct {
	// Values has a regression's targets or quantiles, and Value is the first.
	Value  float64
	Values []float64
	// Class is the likeliest class.
	Class string
	// Probabilities has that of each class or label.
	Probabilities []float64

	names  []string
	buffer []float64 // the encoded record, and then the outputs
}

// Probability returns that of a class or label, or zero if the model has no such.
func (p *Prediction) Probability(name string) float64 {
	if i := slices.Index(p.names, name); i >= 0 && i < len(p.Probabilities) {
		return p.Probabilities[i]
	}
	return 0
}

// MarshalJSON writes an object with "value" for one number, or "values" by name for
// several; or with "probabilities" by name, and the "class" if there is one.
func (p Prediction) MarshalJSON() ([]byte, error) {
	byName := func(values []float64) map[string]float64 {
		named := map[string]float64{}
		for i, v := range values[:min(len(values), len(p.names))] {
			named[p.names[i]] = v
		}
		return named
	}
	if len(p.Values) == 1 {
		return json.Marshal(map[string]float64{"value": p.Value})
	}
	return json.Marshal(struct {
		Values        map[string]float64 `json:"values,omitempty"`
		Class         string             `json:"class,omitempty"`
		Probabilities map[string]float64 `json:"probabilities,omitempty"`
	}{byName(p.Values), p.Class, byName(p.Probabilities)})
}

// Predict returns the prediction for a record, such as a decoded JSON object.
//
// Keys are matched to columns by name, ignoring case if need be, and others are
// not read. A value is a number, a string, a bool or a [time.Time], and is read as
// a file's cell would be; nil is a gap. So that a misspelt key is noticed, only a
// column that had gaps in training may be left out.
func (m *Model) Predict(record map[string]any) (Prediction, error) {
	if err := m.checkNamedColumns(); err != nil {
		return Prediction{}, err
	}
	var p Prediction
	var keys map[string]string // made when a name is not among them as it is
	row := m.row(&p)
	for i := range m.columns {
		column := &m.columns[i]
		value, found := record[column.Name]
		if !found {
			if keys == nil {
				keys = foldKeys(record)
			}
			var key string
			if key, found = keys[fold(column.Name)]; found {
				value = record[key]
			}
		}
		if !found && !column.HasGaps {
			return Prediction{}, fmt.Errorf("%w: the record has no %q", rprop.ErrShape, column.Name)
		}
		if err := setCell(row, column, valueOf(value)); err != nil {
			return Prediction{}, err
		}
	}
	if err := m.predict(&p); err != nil {
		return Prediction{}, err
	}
	return p, nil
}

// foldKeys returns, for each folded key of a record, the least key that gives it.
func foldKeys(record map[string]any) map[string]string {
	keys := make(map[string]string, len(record))
	for key := range record {
		folded := fold(key)
		if other, taken := keys[folded]; !taken || key < other {
			keys[folded] = key
		}
	}
	return keys
}

// fold gives one spelling to names that differ only in case.
func fold(name string) string {
	return strings.Map(func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }, name)
}

// Predictor predicts records of the struct type R. It is safe for concurrent use.
type Predictor[R any] struct {
	model  *Model
	fields []boundField // of each of the model's columns
}

// boundField is a field with its place in the record. Reflection would take longer
// than a small network does, so the commonest kinds are read from there.
type boundField struct {
	field
	kind   reflect.Kind // Invalid if the field must be read by reflection, and Struct for a time
	offset uintptr
	// no and yes are a bool field's two values, encoded.
	no, yes float64
}

func bind(f field, record reflect.Type, column *dataset.Column) boundField {
	b, typ := boundField{field: f}, record
	for _, i := range f.index {
		if typ.Kind() != reflect.Struct {
			return b // behind a pointer
		}
		b.offset, typ = b.offset+typ.Field(i).Offset, typ.Field(i).Type
	}
	switch kind := typ.Kind(); {
	case kind == reflect.Bool:
		alone, no, yes := *column, []float64{0}, []float64{0}
		alone.Offset = 0
		if alone.SetBool(no, false) == nil && alone.SetBool(yes, true) == nil { // not if it is one-hot
			b.kind, b.no, b.yes = kind, no[0], yes[0]
		}
	case kind == reflect.String, typ == timeType, column.Role == dataset.Number:
		b.kind = kind
	}
	return b
}

// NewPredictor matches the fields of R, as [Records] names them, to the columns of
// m, ignoring case if need be. Each input needs a field; other fields are not read.
func NewPredictor[R any](m *Model) (*Predictor[R], error) {
	if err := m.checkNamedColumns(); err != nil {
		return nil, err
	}
	record := reflect.TypeFor[R]()
	fields, err := fieldsOf(record)
	if err != nil {
		return nil, err
	}
	p := &Predictor[R]{model: m}
	for _, column := range m.columns {
		i := slices.IndexFunc(fields, func(f field) bool { return f.name == column.Name })
		if i < 0 {
			i = slices.IndexFunc(fields, func(f field) bool { return strings.EqualFold(f.name, column.Name) })
		}
		if i < 0 {
			return nil, fmt.Errorf("%w: %v has no field for the column %q; tag one with `rprop:%[3]q`", rprop.ErrShape, record, column.Name)
		}
		if err := fields[i].check(); err != nil {
			return nil, err
		}
		p.fields = append(p.fields, bind(fields[i], record, &column))
	}
	return p, nil
}

// Predict sets dst to the prediction for a record. It reuses the memory of dst,
// and so allocates nothing from the second time that it is given one. Only a category
// that training never saw, or spelt otherwise, may allocate, unless it is an ASCII word.
func (p *Predictor[R]) Predict(dst *Prediction, record *R) error {
	if dst == nil || record == nil {
		return fmt.Errorf("%w: the prediction or the record is nil", rprop.ErrShape)
	}
	m, value := p.model, reflect.ValueOf(record).Elem()
	row := m.row(dst)
	for i := range p.fields {
		var err error
		f, column := &p.fields[i], &m.columns[i]
		switch at := unsafe.Add(unsafe.Pointer(record), f.offset); f.kind {
		case reflect.Float64:
			err = column.SetNumber(row, *(*float64)(at))
		case reflect.Float32:
			err = column.SetNumber(row, float64(*(*float32)(at)))
		case reflect.Int:
			err = column.SetNumber(row, float64(*(*int)(at)))
		case reflect.Int64:
			err = column.SetNumber(row, float64(*(*int64)(at)))
		case reflect.String:
			err = column.SetText(row, *(*string)(at))
		case reflect.Struct:
			err = column.SetTime(row, *(*time.Time)(at))
		case reflect.Bool:
			if row[column.Offset] = f.no; *(*bool)(at) {
				row[column.Offset] = f.yes
			}
		default:
			err = setCell(row, column, f.of(value))
		}
		if err != nil {
			return err
		}
	}
	return m.predict(dst)
}

func (m *Model) checkNamedColumns() error {
	if m.numeric.SparseWidth() > 0 {
		return errors.New("the model takes sparse rows, which have no named columns")
	}
	return nil
}

// row empties p, and returns its room for an encoded record.
func (m *Model) row(p *Prediction) []float64 {
	inputs := m.numeric.Inputs()
	size := inputs + len(m.outputs)
	*p = Prediction{names: m.outputs, buffer: slices.Grow(p.buffer[:0], size)[:size]}
	return p.buffer[:inputs]
}

// predict completes p, whose row has been filled.
func (m *Model) predict(p *Prediction) error {
	inputs := m.numeric.Inputs()
	outputs := p.buffer[inputs:]
	if err := m.numeric.PredictRow(outputs, p.buffer[:inputs]); err != nil {
		return err
	}
	switch m.numeric.Task() {
	case rprop.Regression:
		p.Value, p.Values = outputs[0], outputs
	case rprop.Classification:
		p.Class, p.Probabilities = m.outputs[slices.Index(outputs, slices.Max(outputs))], outputs
	case rprop.MultiLabel:
		p.Probabilities = outputs
	}
	return nil
}

// setCell writes a Go value to its column's place in an encoded row.
func setCell(row []float64, column *dataset.Column, v reflect.Value) error {
	var err error
	switch kind, v := cellOf(v); kind {
	case gapCell:
		err = column.SetMissing(row)
	case textCell:
		err = column.SetText(row, v.String())
	case boolCell:
		err = column.SetBool(row, v.Bool())
	case timeCell:
		err = column.SetTime(row, timeOf(v))
	case floatCell:
		err = column.SetNumber(row, floatOf(v, column.Role == dataset.Category))
	case intCell:
		if n := v.Int(); n > -exactIntegers && n < exactIntegers {
			err = column.SetNumber(row, float64(n))
		} else {
			err = column.SetText(row, strconv.FormatInt(n, 10))
		}
	case uintCell:
		if n := v.Uint(); n < exactIntegers {
			err = column.SetNumber(row, float64(n))
		} else {
			err = column.SetText(row, strconv.FormatUint(n, 10))
		}
	default:
		err = notACell(column.Name, v.Type())
	}
	return err
}

// exactIntegers is the size from which float64 skips whole numbers, so that two
// long ids could become one category.
const exactIntegers = 1 << 53

// floatOf widens a float32 that names a category to the number that it is spelt as:
// 1.1, and not 1.100000023841858.
func floatOf(v reflect.Value, category bool) float64 {
	x := v.Float()
	if category && v.Kind() == reflect.Float32 {
		var text [24]byte
		x, _ = strconv.ParseFloat(string(strconv.AppendFloat(text[:0], x, 'g', -1, 32)), 64)
	}
	return x
}
