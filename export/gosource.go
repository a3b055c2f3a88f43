package export

import (
	"bytes"
	"cmp"
	_ "embed" // for the template
	"fmt"
	"go/format"
	"go/token"
	"io"
	"strconv"
	"strings"
	"text/template"

	"github.com/rprop/rprop"
	"github.com/rprop/rprop/network"
)

//go:embed gosource.tmpl
var goTemplate string

// goFormulas are the activations as expressions in z. Softmax has a function in the template.
var goFormulas = map[network.Activation]string{
	network.Linear:    "z",
	network.Sigmoid:   "1 / (1 + math.Exp(-z))",
	network.Tanh:      "math.Tanh(z)",
	network.ReLU:      "math.Max(z, 0)",
	network.Softsign:  "z / (1 + math.Abs(z))",
	network.LeakyReLU: "math.Max(z, 0.01*z)",
	network.ELU:       "math.Max(z, 0) + math.Expm1(math.Min(z, 0))",
	network.Softplus:  "math.Max(z, 0) + math.Log1p(math.Exp(-math.Abs(z)))",
	network.SiLU:      "z / (1 + math.Exp(-z))",
	network.GELU:      "0.5 * z * (1 + math.Tanh(math.Sqrt(2/math.Pi)*(z+0.044715*z*z*z)))",
}

// goFile is what the template shows. The user's names reach it only through %q.
type goFile struct {
	Options
	Spec                  rprop.ModelSpec
	NumInputs, NumOutputs int
	WeightBits            int
	Networks              [][]goLayer
	Formulas              map[string]string // of the activations in use, by function name
}

type goLayer struct {
	Weights    []float64
	Bias       []float64
	Activation string
}

// WriteGo writes the model as one Go source file that imports only the standard
// library. The file declares
//
//	func Predict(row []float64) ([]float64, error)
//
// and, for a classifier, Classify, which returns the name of the likeliest class.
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
	file := goFile{Options: s.opts, Spec: s.ModelSpec, NumInputs: s.inputs, NumOutputs: s.outputs, WeightBits: 32, Formulas: map[string]string{}}
	if s.Precision == rprop.Float64 {
		file.WeightBits = 64
	}
	for _, member := range s.members {
		var layers []goLayer
		for _, layer := range member {
			name := strings.ReplaceAll(layer.activation.String(), "_", "")
			file.Formulas[name] = goFormulas[layer.activation]
			if layer.bias == nil {
				layer.bias = make([]float64, len(layer.weights))
			}
			layers = append(layers, goLayer{layer.flatWeights(), layer.bias, name})
		}
		file.Networks = append(file.Networks, layers)
	}

	var text bytes.Buffer
	t := template.Must(template.New("").Funcs(template.FuncMap{"floats": goFloats}).Parse(goTemplate))
	if err := t.Execute(&text, file); err != nil {
		return err
	}
	formatted, err := format.Source(text.Bytes())
	if err != nil {
		return err
	}
	_, err = w.Write(formatted)
	return err
}

// goFloats returns a slice literal of float32 or float64.
func goFloats(bits int, values []float64) string {
	const perLine = 8
	text := fmt.Appendf(nil, "[]float%d{", bits)
	for i, v := range values {
		if i%perLine == 0 {
			text = append(text, '\n')
		}
		text = append(strconv.AppendFloat(text, v, 'g', -1, bits), ',')
	}
	return string(append(text, "\n}"...))
}
