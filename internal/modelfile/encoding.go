package modelfile

import (
	"slices"

	"github.com/rprop/rprop/internal/feature"
	"github.com/rprop/rprop/internal/tensorfile"
)

// SetEncoding stores all of spec but its sparse width.
func SetEncoding(file tensorfile.File, spec feature.Spec) {
	type column = feature.Column
	tensorfile.SetVector(file, "columns.min", each(spec.Columns, func(c column) float64 { return c.Min }))
	tensorfile.SetVector(file, "columns.max", each(spec.Columns, func(c column) float64 { return c.Max }))
	tensorfile.SetVector(file, "columns.gaps", each(spec.Columns, func(c column) uint8 { return flag(c.Gaps) }))

	type input = feature.Feature
	setInts(file, "features.column", each(spec.Features, func(f input) int { return f.Column }))
	tensorfile.SetVector(file, "features.kind", each(spec.Features, func(f input) uint8 { return uint8(f.Kind) }))
	tensorfile.SetVector(file, "features.fill", each(spec.Features, func(f input) float64 { return f.Fill }))
	tensorfile.SetVector(file, "features.low", each(spec.Features, func(f input) float64 { return f.Low }))
	tensorfile.SetVector(file, "features.high", each(spec.Features, func(f input) float64 { return f.High }))
	tensorfile.SetVector(file, "features.min", each(spec.Features, func(f input) float64 { return f.Min }))
	tensorfile.SetVector(file, "features.max", each(spec.Features, func(f input) float64 { return f.Max }))
	if rounds := each(spec.Features, func(f input) uint8 { return flag(f.Float32) }); slices.Contains(rounds, 1) {
		tensorfile.SetVector(file, "features.float32", rounds)
	}
	setLists(file, "features.levels", each(spec.Features, func(f input) []int32 { return appendAs([]int32(nil), f.Levels) }))

	setInts(file, "sparse.levels", spec.SparseLevels)
	tensorfile.SetVector(file, "sparse.scale", spec.SparseScale)
}

func flag(set bool) uint8 {
	if set {
		return 1
	}
	return 0
}

// Encoding undoes [SetEncoding]. It does not check that the result makes sense.
func Encoding(file tensorfile.File, sparseWidth int) (feature.Spec, error) {
	r := reader{file: file}
	spec := feature.Spec{
		Columns: r.columns(), Features: r.features(),
		SparseWidth: sparseWidth, SparseLevels: r.ints("sparse.levels"), SparseScale: vector[float64](&r, "sparse.scale"),
	}
	return spec, r.err
}

func (r *reader) columns() []feature.Column {
	gaps := vector[uint8](r, "columns.gaps")
	least, most := vector[float64](r, "columns.min"), vector[float64](r, "columns.max")
	if !r.expect(len(least) == len(gaps) && len(most) == len(gaps), "columns.gaps") || len(gaps) == 0 {
		return nil
	}
	columns := make([]feature.Column, len(gaps))
	for i := range columns {
		columns[i] = feature.Column{Min: least[i], Max: most[i], Gaps: gaps[i] != 0}
	}
	return columns
}

func (r *reader) features() []feature.Feature {
	kinds, columns, levels := vector[uint8](r, "features.kind"), r.ints("features.column"), lists[int32](r, "features.levels")
	n := len(kinds)
	numbers := func(name string) []float64 {
		v := vector[float64](r, name)
		r.expect(len(v) == n, name)
		return v
	}
	fill, low, high := numbers("features.fill"), numbers("features.low"), numbers("features.high")
	least, most := numbers("features.min"), numbers("features.max")
	rounds := vector[uint8](r, "features.float32")
	r.expect(len(rounds) == 0 || len(rounds) == n, "features.float32")
	if !r.expect(len(columns) == n && len(levels) == n, "features.kind") || n == 0 {
		return nil
	}
	features := make([]feature.Feature, n)
	for i := range features {
		features[i] = feature.Feature{
			Column: columns[i], Kind: feature.Kind(kinds[i]), Fill: fill[i], Low: low[i], High: high[i],
			Min: least[i], Max: most[i], Float32: i < len(rounds) && rounds[i] != 0, Levels: appendAs([]int(nil), levels[i]),
		}
	}
	return features
}
