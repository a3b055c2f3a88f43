package export_test

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"go/format"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rprop/rprop"
	"github.com/rprop/rprop/dataset"
	"github.com/rprop/rprop/export"
	"github.com/rprop/rprop/internal/feature"
	"github.com/rprop/rprop/internal/interop"
	"github.com/rprop/rprop/network"
	"github.com/rprop/rprop/table"
)

func csvSource(t testing.TB, header []string, records [][]string) dataset.Source {
	var text bytes.Buffer
	require.NoError(t, csv.NewWriter(&text).WriteAll(append([][]string{header}, records...)))
	return dataset.Source{Data: &text}
}

// encodingOf returns that of a table whose rows take each column's cells in turn,
// and whose target has two classes.
func encodingOf(t testing.TB, opts dataset.Options, header []string, cells ...[]string) *dataset.Encoding {
	records := make([][]string, 60)
	for r := range records {
		for _, column := range append(cells, []string{"no", "yes"}) {
			records[r] = append(records[r], column[r%len(column)])
		}
	}
	set, err := dataset.Read[float64](csvSource(t, append(slices.Clip(header), "bought"), records), opts)
	require.NoError(t, err)
	require.Len(t, set.Encoding.Columns(), len(header))
	return set.Encoding
}

// tableModel returns a classifier that makes every use of an encoding's columns.
func tableModel(t testing.TB, e *dataset.Encoding) rprop.ModelSpec {
	spec := rprop.ModelSpec{Task: rprop.Classification}
	described := network.Spec{Inputs: e.Inputs(), Layers: []network.Layer{layer(6, network.Tanh), layer(2, network.Softmax)}}
	if e.Coded() {
		var codes, numbers []rprop.Feature
		for i, c := range e.Columns() {
			spec.Columns = append(spec.Columns, rprop.Column{Gaps: true})
			value := feature.New(i, feature.Value)
			switch c.Role {
			case dataset.Category:
				levels := []int{feature.GapLevel}
				for code := range c.Categories {
					levels = append(levels, code)
				}
				codes = append(codes, rprop.Feature{Column: i, Kind: rprop.CodeFeature, Levels: levels})
				continue
			case dataset.Time:
				codes, value = append(codes, feature.New(i, feature.Weekday), feature.New(i, feature.Hour)), feature.New(i, feature.MonthDay)
			}
			value.Fill = 0.75
			numbers = append(numbers, value, feature.New(i, feature.Gap))
		}
		spec.Features = slices.Concat(codes, numbers)
		described.Inputs, described.Categories = len(spec.Features), feature.Spec{Features: codes}.Categories()
		described.Knots = slices.Repeat([][]float64{{0, 0.5, 2}}, len(numbers))
	}
	spec.Networks = []*network.Network[float64]{randomNetwork(t, described)}
	return spec
}

// predictRecords predicts as the command does: from a file, through the encoding.
func predictRecords(t testing.TB, spec rprop.ModelSpec, e *dataset.Encoding, header []string, records [][]string) (outputs [][]float64) {
	var inFile [][]string
	for _, record := range records {
		record = slices.Clone(record)
		for i, c := range e.Columns() {
			if seconds, err := strconv.ParseInt(record[i], 10, 64); err == nil && c.Role == dataset.Time {
				record[i] = time.Unix(seconds, 0).UTC().Format(time.DateTime)
			}
		}
		inFile = append(inFile, record)
	}
	reader, err := dataset.NewReader(csvSource(t, header, inFile), e)
	require.NoError(t, err)
	for len(outputs) < len(records) {
		batch, err := reader.Next()
		require.NoError(t, err)
		outputs = append(outputs, predict(t, spec, batch.X)...)
	}
	return outputs
}

// recordsAgree returns what ONNX Runtime made of the export.
func recordsAgree(t *testing.T, spec rprop.ModelSpec, opts export.Options, header []string, records [][]string) interop.Result {
	want := predictRecords(t, spec, opts.Encoding, header, records)
	var labels []string
	for _, p := range want {
		labels = append(labels, opts.Encoding.Classes()[slices.Index(p, slices.Max(p))])
	}
	agree := func(result interop.Result) interop.Result {
		interop.RequireAgreement(t, want, result.Outputs)
		require.Equal(t, labels, result.Labels)
		return result
	}
	agree(interop.GoRecords(t, records, tempFile(t, exported(t, export.WriteGo, spec, opts)))[0])
	return agree(interop.ONNXRecords(t, records, tempFile(t, exported(t, export.WriteONNX, spec, opts)))[0])
}

var (
	sizes   = []string{"1.5", "0.25", "", "2.25", "-1"}
	colours = []string{"red", "Dark green", "red", "blå", "red", "", "red"}
)

func TestTablesAgree(t *testing.T) {
	header := []string{"size", "colour", "sold"}
	dates := []string{"2024-02-29 13:00:00", "2023-12-31 23:59:59", "2021-06-01 04:00:00"}
	var records [][]string
	for i, colour := range []string{"red", "Dark green", "blå", "", "mauve", "RED", "dark green", "BLÅ", "Red", " red", "red ", "red       ", "?", " ?", "NA"} {
		records = append(records, []string{sizes[i%len(sizes)], colour, []string{"1709211600", "", "-86401"}[i%3]})
	}
	t.Run("coded", func(t *testing.T) {
		t.Parallel()
		e := encodingOf(t, dataset.Options{Coded: true}, header, sizes, colours, dates)
		result := recordsAgree(t, tableModel(t, e), export.Options{Encoding: e}, header, records)
		require.Equal(t, []string{
			"size tensor(float) [1]", "colour tensor(string) [1]", "sold tensor(int64) [1]",
			"label tensor(string) []", "probabilities tensor(float) [2]",
		}, result.Signature)
		require.Equal(t, `["bought"]`, result.Metadata["output_names"])
	})
	for name, opts := range map[string]dataset.Options{"one-hot": {}, "version 1": {Version1: true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var undated [][]string
			for _, record := range records {
				undated = append(undated, record[:2])
			}
			e := encodingOf(t, opts, header[:2], sizes, colours)
			recordsAgree(t, tableModel(t, e), export.Options{Encoding: e}, header[:2], undated)
		})
	}
}

// Trained models are steep where a column is far from zero or has a long tail, and a
// target that is mostly large has few digits left for its small values.
func TestTrainedTablesAgree(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(7, 8))
	header := []string{"longitude", "amount", "serial", "load"}
	var records, inputs [][]string
	for range 1000 {
		longitude, amount, serial := random.NormFloat64()/20-122.4, math.Exp(3*random.NormFloat64()), random.Float64()
		load := 80 + 5*math.Sin(80*longitude) + 5*math.Sin(2*math.Log(amount)) + 10*serial
		if serial < 0.05 {
			load = 0
		}
		record := strings.Fields(fmt.Sprintf("%.6f %.6f %.4f %.3f", longitude, amount, 1e9+serial, load))
		records, inputs = append(records, record), append(inputs, record[:3])
	}
	model, _, err := table.Train(t.Context(), csvSource(t, header, records), table.Options{Fit: rprop.Options{Epochs: 40}})
	require.NoError(t, err)
	var file bytes.Buffer
	_, err = model.WriteTo(&file)
	require.NoError(t, err)
	model, err = table.ReadModel(&file)
	require.NoError(t, err)

	spec, e := model.Numeric().Spec(), model.Encoding()
	require.Equal(t, []float64{0}, spec.Output.Offset)
	want := predictRecords(t, spec, e, header[:3], inputs)
	results := interop.ONNXRecords(t, inputs,
		tempFile(t, exported(t, export.WriteONNX, spec, export.Options{Encoding: e, ByName: true})),
		tempFile(t, exported(t, export.WriteONNX, spec, export.Options{Encoding: e})))
	require.Equal(t, []string{"longitude tensor(float) [1]", "amount tensor(float) [1]", "serial tensor(double) [1]"}, results[0].Signature[:3])
	require.Equal(t, "tensor(double)", results[1].InputType)
	for _, result := range append(results, interop.GoRecords(t, inputs, tempFile(t, exported(t, export.WriteGo, spec, export.Options{Encoding: e})))...) {
		interop.RequireAgreement(t, want, result.Outputs)
	}
}

func TestTablesOfPlainNumbersTakeRows(t *testing.T) {
	t.Parallel()
	header, records := []string{"a", "b"}, [][]string{{"1", "2"}, {"", "0.5"}}
	for _, opts := range []dataset.Options{{Coded: true}, {Version1: true}} {
		e := encodingOf(t, opts, header, []string{"0.5", "1.25"}, []string{"1.5", "2.5", "-1"})
		spec := tableModel(t, e)
		want := predictRecords(t, spec, e, header, records)
		source := exported(t, export.WriteGo, spec, export.Options{Encoding: e})
		require.Contains(t, string(source), "func Predict(row []float64)")
		interop.RequireAgreement(t, want, interop.GoRecords(t, records, tempFile(t, source))[0].Outputs)

		results := interop.ONNXRecords(t, records,
			tempFile(t, exported(t, export.WriteONNX, spec, export.Options{Encoding: e})),
			tempFile(t, exported(t, export.WriteONNX, spec, export.Options{Encoding: e, ByName: true, Float64: true})))
		require.Equal(t, []string{"input tensor(float) [2]", "output tensor(float) [2]"}, results[0].Signature)
		require.Equal(t, "a tensor(double) [1]", results[1].Signature[0])
		for _, result := range results {
			interop.RequireAgreement(t, want, result.Outputs)
		}
		require.ErrorIs(t, export.WriteGo(io.Discard, classifier(t, 2), export.Options{Encoding: e}), rprop.ErrShape)
	}
}

func TestNumbersThatMeanGapsOrCodes(t *testing.T) {
	t.Parallel()
	header := []string{"depth", "grade"}
	var training [][]string
	for r := range 30 {
		training = append(training, []string{[]string{"1.5", "-99.9", "0.25"}[r%3], []string{"3", "4.0", "03", "1.1", "x"}[r%5], []string{"no", "yes"}[r%2]})
	}
	src := csvSource(t, append(header, "bought"), training)
	src.Missing = []string{"-99.9", "unknown"}
	set, err := dataset.Read[float64](src, dataset.Options{Coded: true, Categorical: []string{"grade"}})
	require.NoError(t, err)
	records := [][]string{{"-99.9", "3.0"}, {"1", "4"}, {"1", "03"}, {"1", "03.0"}, {"1", "1.1.0"}, {"1", "unknown"}}
	recordsAgree(t, tableModel(t, set.Encoding), export.Options{Encoding: set.Encoding}, header, records)
}

func TestColumnsWithAwkwardNames(t *testing.T) {
	t.Parallel()
	header := []string{"label", "label_", "v1", "a b", "a-b", "2nd", "色", "*/ \"}` {{.}}", "func"}
	texts := []string{"\"}; func init() { panic(1) } //", "`", "%s"}
	cells := append(slices.Repeat([][]string{sizes}, len(header)-1), texts)
	e := encodingOf(t, dataset.Options{Coded: true}, header, cells...)
	var records [][]string
	for _, text := range texts {
		records = append(records, []string{"1", "2", "3", "4", "5", "6", "7", "", text})
	}
	spec, opts := tableModel(t, e), export.Options{Encoding: e}
	result := recordsAgree(t, spec, opts, header, records)
	require.Equal(t, []string{"label__ tensor(float) [1]", "label_ tensor(float) [1]"}, result.Signature[:2])

	source := exported(t, export.WriteGo, spec, opts)
	formatted, err := format.Source(source)
	require.NoError(t, err)
	require.Equal(t, formatted, source)
	require.Subset(t, strings.Fields(string(source)), []string{"Label", "Label_2", "AB", "AB_5", "X2nd", "X色", "X", "Func"})
}

func TestFANNTakesCategoriesOneHot(t *testing.T) {
	t.Parallel()
	header := []string{"colour", "size"}
	e := encodingOf(t, dataset.Options{Coded: true}, header, colours, sizes)
	var records [][]string
	var rows [][]float64
	for code, colour := range append(slices.Clone(e.Columns()[0].Categories), "mauve") {
		row := make([]float64, 4)
		row[code] = 1
		row[3] = 1.25
		records, rows = append(records, []string{colour, "1.25"}), append(rows, row)
	}
	spec := tableModel(t, e)
	result := interop.FANN(t, "floatfann", rows, tempFile(t, exported(t, export.WriteFANN, spec, export.Options{Encoding: e})))
	interop.RequireAgreement(t, predictRecords(t, spec, e, header, records), result[0].Outputs)
}

func TestExportsGrowWithTheWeights(t *testing.T) {
	const levels, units, members = 2000, 16, 5
	spec := rprop.ModelSpec{}
	for range members {
		layers := []network.Layer{layer(units, network.ReLU), layer(1, network.Linear)}
		spec.Networks = append(spec.Networks, randomNetwork(t, network.Spec{Inputs: 1, Categories: []int{levels}, Layers: layers}))
	}
	for i, write := range []writer{export.WriteONNX, export.WriteGo} {
		require.Less(t, len(exported(t, write, spec, export.Options{})), 6*levels*units*members, fmt.Sprint("writer ", i))
	}
}
