package export

import (
	"bytes"
	"cmp"
	_ "embed" // for the template
	"encoding/base64"
	"fmt"
	"go/format"
	"go/token"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/template"
	"unicode"

	"github.com/rprop/rprop"
	"github.com/rprop/rprop/dataset"
	"github.com/rprop/rprop/internal/feature"
	"github.com/rprop/rprop/kernel"
	"github.com/rprop/rprop/network"
)

//go:embed gosource.tmpl
var goTemplate string

// WriteGo writes the model as one Go source file that imports only the standard
// library. The file declares
//
//	func Predict(row []float64) ([]float64, error)
//
// and, for a classifier, Classify, which returns the name of the likeliest class.
// If it takes columns by name (see [Options.Encoding]), both take a Record in place
// of the row: a struct with a float64, a string or a time.Time for each column.
//
// It keeps the weights in the model's precision, and computes in float64.
func WriteGo(w io.Writer, spec rprop.ModelSpec, opts Options) error {
	opts.Package = cmp.Or(opts.Package, "model")
	if !token.IsIdentifier(opts.Package) || opts.Package == "_" {
		return fmt.Errorf("%w: %q is not a Go package name", rprop.ErrSetting, opts.Package)
	}
	s, err := newSource(spec, opts)
	if err != nil {
		return err
	}
	var text bytes.Buffer
	functions := template.FuncMap{"floats": goList[float64], "ints": goList[int], "bools": goList[bool], "strings": goList[string]}
	t := template.Must(template.New("").Funcs(functions).Parse(goTemplate))
	if err := t.Execute(&text, newGoFile(s)); err != nil {
		return err
	}
	formatted, err := format.Source(text.Bytes())
	if err != nil {
		return err
	}
	_, err = w.Write(formatted)
	return err
}

// goFile is what the template shows. The user's names reach it only as quoted
// strings, and as the letters and digits of a field's name.
type goFile struct {
	Options
	Spec                  rprop.ModelSpec
	NumInputs, NumOutputs int
	WeightBits            int

	Fields         []goField
	OneHot         bool
	Missing, Fills []float64
	Gaps           []bool
	Features       []string // as literals
	LevelStarts    []int
	Scaling        rprop.Scaling
	Networks       []goNetwork
	Formulas       map[string]string // of the activations in use, by function name
	Uses           map[string]bool   // the template's optional parts
	MaxTime        float64
}

type goField struct {
	dataset.Column
	Field, Type string
	Gap         int // the code of a missing category
}

type goNetwork struct {
	Share  float64
	Ramps  []string // as literals
	Layers []goLayer
}

type goLayer struct {
	Activation, Bias string
	Terms            []goTerm
}

type goTerm struct{ From, Weights string }

func newGoFile(s *source) *goFile {
	f := &goFile{
		Options: s.opts, Spec: s.ModelSpec, NumInputs: s.inputs, NumOutputs: s.outputs, WeightBits: 32,
		OneHot: s.oneHot, Missing: s.missing, Fills: s.fills, LevelStarts: levelStarts(s.categories), Scaling: s.scaling,
		Formulas: map[string]string{}, Uses: map[string]bool{"levels": len(s.categories) > 0}, MaxTime: feature.MaxTime,
	}
	if s.Precision == rprop.Float64 {
		f.WeightBits = 64
	}
	if s.opts.ByName {
		f.addFields(s)
	}
	if slices.ContainsFunc(s.Columns, func(c rprop.Column) bool { return c.Gaps }) {
		for _, c := range s.Columns {
			f.Gaps = append(f.Gaps, c.Gaps)
		}
	}
	for _, described := range s.Features {
		f.addFeature(described)
	}
	for _, m := range s.members {
		f.addNetwork(m)
	}
	return f
}

func (f *goFile) addFields(s *source) {
	taken := map[string]bool{}
	for _, c := range s.table {
		field := goField{Column: c, Field: fieldName(c.Name), Type: "float64", Gap: gapCode(c, s.oneHot)}
		if taken[field.Field] { // no other name has an underscore and this number
			field.Field = fmt.Sprint(field.Field, "_", len(f.Fields)+1)
		}
		switch c.Role {
		case dataset.Category:
			field.Type = "string"
		case dataset.Time:
			field.Type = "time.Time"
		}
		taken[field.Field], f.Uses[field.Type] = true, true
		f.Fields = append(f.Fields, field)
	}
}

// fieldName joins the words of a column's name into an exported identifier.
func fieldName(column string) string {
	var name []rune
	for word := range strings.FieldsFuncSeq(column, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		letters := []rune(word)
		name = append(append(name, unicode.ToUpper(letters[0])), letters[1:]...)
	}
	if !token.IsExported(string(name)) {
		return "X" + string(name)
	}
	return string(name)
}

// goCalendar are the parts of a time t.
var goCalendar = map[rprop.FeatureKind]string{
	rprop.WeekdayFeature:  "int(t.Weekday())",
	rprop.MonthFeature:    "int(t.Month()) - 1",
	rprop.HourFeature:     "t.Hour()",
	rprop.YearDayFeature:  "t.YearDay() - 1",
	rprop.MonthDayFeature: "t.Day() - 1",
}

func (f *goFile) addFeature(d rprop.Feature) {
	kind, arguments := d.Kind.String(), ""
	if d.Categories() > 0 {
		d.Fill = -1
	}
	switch limits := goLiteral(d.Low) + ", " + goLiteral(d.High); d.Kind {
	case rprop.ValueFeature:
		least, most := boundsOf(d)
		arguments = strings.Join([]string{limits, goLiteral(least), goLiteral(most), goLiteral(d.Fill), goLiteral(d.Float32)}, ", ")
	case rprop.GapFeature:
		arguments = limits
	case rprop.CodeFeature:
		arguments = goList(d.Levels)
	default:
		kind, arguments = "calendar", fmt.Sprintf("func(t time.Time) int { return %s }, %s", goCalendar[d.Kind], goLiteral(d.Fill))
	}
	f.Uses[kind] = true
	f.Features = append(f.Features, fmt.Sprintf("{%d, %sFeature(%s)}", d.Column, kind, arguments))
}

func (f *goFile) addNetwork(m member) {
	net := goNetwork{Share: m.share}
	for _, r := range m.ramps {
		net.Ramps, f.Uses["ramps"] = append(net.Ramps, fmt.Sprintf("{%d, %v, %v}", r.number, r.start, r.slope)), true
	}
	for _, l := range m.layers {
		if l.bias == nil {
			l.bias = make([]float64, l.units)
		}
		written := goLayer{Activation: strings.ReplaceAll(l.activation.String(), "_", ""), Bias: f.weights(l.bias)}
		f.Formulas[written.Activation] = f.formula(l.activation)
		for _, t := range l.terms {
			from := map[int]string{fromNumbers: "fromNumbers", fromRamps: "fromRamps", fromLevels: "fromLevels"}[t.from]
			written.Terms = append(written.Terms, goTerm{cmp.Or(from, strconv.Itoa(t.from)), f.weights(t.weights)})
		}
		net.Layers = append(net.Layers, written)
	}
	f.Networks = append(f.Networks, net)
}

// formula returns an activation as an expression in z. Softmax has a function in the template.
func (f *goFile) formula(a network.Activation) string {
	if sums, values := a.Corners(); sums != nil {
		f.Uses["stepwise"] = true
		return fmt.Sprintf("stepwise(z, %#v, %#v)", sums, values)
	}
	return map[network.Activation]string{
		network.Linear:               "z",
		network.Sigmoid:              "1 / (1 + math.Exp(-z))",
		network.Tanh:                 "math.Tanh(z)",
		network.ReLU:                 "math.Max(z, 0)",
		network.Softsign:             "z / (1 + math.Abs(z))",
		network.LeakyReLU:            fmt.Sprintf("math.Max(z, %v*z)", kernel.LeakySlope),
		network.ELU:                  "math.Max(z, 0) + math.Expm1(math.Min(z, 0))",
		network.Softplus:             "math.Max(z, 0) + math.Log1p(math.Exp(-math.Abs(z)))",
		network.SiLU:                 "z / (1 + math.Exp(-z))",
		network.GELU:                 "0.5 * z * (1 + math.Tanh(math.Sqrt(2/math.Pi)*(z+0.044715*z*z*z)))",
		network.Exp:                  fmt.Sprintf("math.Exp(math.Min(z, %v))", expLimit(f.WeightBits == 64)),
		network.LinearPiece:          "math.Min(math.Max(z, 0), 1)",
		network.LinearPieceSymmetric: "math.Min(math.Max(z, -1), 1)",
	}[a]
}

// weights returns an expression for values. A string compiles far faster than a list of numbers.
func (f *goFile) weights(values []float64) string {
	const bytesPerLine = 90
	text := []byte("decodeWeights(`")
	for line := range slices.Chunk(littleEndian(values, f.WeightBits), bytesPerLine) {
		text = base64.StdEncoding.AppendEncode(append(text, '\n'), line)
	}
	return string(append(text, "`)"...))
}

type goValue interface{ float64 | int | bool | string }

// goList returns a slice literal.
func goList[E goValue](values []E) string {
	const perLine = 8
	text := fmt.Appendf(nil, "%T{", values)
	for i, v := range values {
		if i%perLine == 0 {
			text = append(text, '\n')
		}
		text = append(append(text, goLiteral(v)...), ',')
	}
	return string(append(text, "\n}"...))
}

func goLiteral[E goValue](v E) string {
	switch number, _ := any(v).(float64); {
	case math.IsNaN(number):
		return "math.NaN()"
	case number >= math.MaxFloat64:
		return "math.MaxFloat64"
	case number <= -math.MaxFloat64:
		return "-math.MaxFloat64"
	}
	return fmt.Sprintf("%#v", v)
}
