package table_test

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rprop/rprop"
	"github.com/rprop/rprop/dataset"
	"github.com/rprop/rprop/table"
)

func generated(header string, line func(i int) string) string {
	lines := []string{header}
	for i := range 200 {
		lines = append(lines, line(i))
	}
	return strings.TrimSpace(strings.Join(lines, "\n"))
}

func packed(t *testing.T, src dataset.Source, opts table.Options) string {
	examples, err := table.Read(src, opts)
	require.NoError(t, err)
	var contents bytes.Buffer
	n, err := examples.WriteTo(&contents)
	require.NoError(t, err)
	require.EqualValues(t, contents.Len(), n)
	return contents.String()
}

func TestAPackedTableStandsForItsSource(t *testing.T) {
	shop := asCSV(orders(1, 200))
	for name, c := range map[string]struct {
		contents, weight, group string
		opts                    table.Options
	}{
		"values":             {contents: shop, opts: ofCost},
		"classes":            {contents: shop, opts: ofSize},
		"float64":            {contents: shop, opts: table.Options{Fit: rprop.Options{Precision: rprop.Float64}}},
		"weights and groups": {contents: shop, weight: "items", group: "noise"},
		"too fine for float32": {contents: generated("a,at,y", func(i int) string {
			return fmt.Sprintf("%d.5,2024-03-01 10:%02d:07.25,%d.25", 1_000_000_000+i*7%50, i%60, i%31)
		})},
		"one-hot": {
			contents: generated("a,p,q", func(i int) string { return fmt.Sprint(i*7%50, ",", i%2, ",", 1-i%2) }), opts: table.Options{Target: []string{"p,q"}},
		},
		"no header": {
			contents: generated("", func(i int) string { return fmt.Sprintf("%d.1,%d,%d,%d.5", i*7%50, i%3, i%7, i%31) }), opts: table.Options{Ignore: []string{"2"}},
		},
		"sparse":       {contents: generated("", func(i int) string { return fmt.Sprintf("%d %d:0.1 %d:1", i%2, 1+i%20, 100+i%33) })},
		"dense libsvm": {contents: generated("", func(i int) string { return fmt.Sprintf("%d.5 1:%d %d:1", i%31, i%20, 2+i%2) })},
	} {
		t.Run(name, func(t *testing.T) {
			source := func() dataset.Source {
				return dataset.Source{Data: strings.NewReader(c.contents), Weight: c.weight, Group: c.group}
			}
			c.opts.Fit.Hidden, c.opts.Fit.Epochs = []int{4}, 3
			model, path := train(t, source(), c.opts), filepath.Join(t.TempDir(), "rows")
			examples, err := table.Read(source(), c.opts)
			require.NoError(t, err)
			require.NoError(t, examples.Save(path))
			contents, opts := file(t, path), table.Options{Fit: c.opts.Fit}

			mapped, _, err := table.TrainFile(t.Context(), path, opts)
			require.NoError(t, err)
			assert.Equal(t, saved(t, model), saved(t, mapped))
			assert.Equal(t, saved(t, model), saved(t, train(t, text(contents), opts)))

			assert.Equal(t, predictions(t, model, c.contents, table.Decision{}), predictions(t, model, contents, table.Decision{}))
			assert.Equal(t, evaluate(t, model, source()).Metrics, evaluate(t, model, text(contents)).Metrics)
			further := table.Options{From: model, Fit: rprop.Options{Epochs: 2}}
			assert.Equal(t, saved(t, train(t, source(), further)), saved(t, train(t, text(contents), further)))
		})
	}
}

func TestAPackedTableIsReadByTheModelsOwnColumns(t *testing.T) {
	model, others := train(t, table.Records(orders(1, 200)), ofSize), orders(2, 30)
	for i := range others {
		others[i].Town = []string{"Oak", "Birch"}[i%2]
	}
	contents := packed(t, table.Records(others), table.Options{Target: []string{"items"}})
	assert.Equal(t, predictions(t, model, asCSV(others), table.Decision{}), predictions(t, model, contents, table.Decision{}))
}

func TestAPackedTableRefusesAnotherReading(t *testing.T) {
	double := rprop.Options{Precision: rprop.Float64}
	narrow := packed(t, table.Records(orders(1, 50)), ofSize)
	for want, opts := range map[string]table.Options{
		"leave out --target":               {Target: []string{"items"}},
		"leave out --ignore":               {Ignore: []string{"items"}},
		"again with --task regression":     {Fit: rprop.Options{Quantiles: []float64{0.5}}},
		"pack it again with --precision f": {Fit: double},
	} {
		_, err := table.Read(text(narrow), opts)
		require.ErrorContains(t, err, want)
	}
	_, err := table.Read(text(narrow), table.Options{Target: ofSize.Target, Task: dataset.Classification})
	require.NoError(t, err)
	_, err = table.Read(text(packed(t, table.Records(orders(1, 50)), table.Options{Fit: double})), table.Options{})
	assert.ErrorContains(t, err, "packed for float64")
}
