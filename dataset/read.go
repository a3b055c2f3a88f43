package dataset

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rprop/rprop/internal/scratch"
	"github.com/rprop/rprop/internal/task"
)

// Read loads a training file, and works out its [Encoding].
//
// Rows without a target are left out and counted in the [Summary]. A column whose
// values float32 cannot tell apart, such as 1e9 ± 1, is an error that wraps
// [ErrPrecision]. The result does not depend on the number of CPUs, all of which are used.
func Read[T Float](src Source, opts Options) (*Set[T], error) {
	src.Scratch = nil
	flat, err := ReadFlat[T](src, opts)
	if err != nil {
		return nil, err
	}
	return flat.set()
}

// ReadFlat is [Read] without a slice for each row. With [Options.Coded], a libsvm file
// stays sparse, unless so few values are zero that dense rows are smaller.
func ReadFlat[T Float](src Source, opts Options) (flat *Flat[T], err error) {
	arena := src.Scratch.arena()
	defer func() { finishReading(arena, err) }()
	l, p, err := load[T](src, opts, arena, false)
	if err != nil {
		return nil, err
	} else if p != nil {
		return flatOf[T](p)
	}
	if c := l.needsFloat64(fewestBits); c != nil && isFloat32[T]() {
		return nil, precisionError(c.name, c.span)
	}
	return encodeRows[T](l)
}

// ReadCompact is [ReadFlat] in float32 if that loses nothing that matters, and
// otherwise in float64. Without an error, exactly one of its results is not nil.
// With [Options.Version1] it is always float32, less [Flat.Origins].
func ReadCompact(src Source, opts Options) (narrow *Flat[float32], wide *Flat[float64], err error) {
	arena := src.Scratch.arena()
	defer func() { finishReading(arena, err) }()
	l, p, err := load[float32](src, opts, arena, opts.Version1)
	switch {
	case err != nil:
	case p != nil:
		return compactOf(p)
	case opts.Version1:
		narrow, err = encodeFromOrigins(l)
	case l.needsFloat64(finestBits) != nil:
		if wide, err = encodeRows[float64](l); err == nil {
			wide.compact = true
		}
	default:
		narrow, err = encodeRows[float32](l)
	}
	return narrow, wide, err
}

// load reads all of a training file, and settles its Encoding, unless it is a packed table.
func load[T Float](src Source, opts Options, arena *scratch.Arena, fromOrigins bool) (*loaded[T], *packed, error) {
	if opts.Task != Auto && !opts.Task.known() {
		return nil, nil, fmt.Errorf("unknown task %s: choose from %s", quote(string(opts.Task)), strings.Join(task.Names, ", "))
	}
	if opts.Version1 && len(src.Missing) > 0 {
		return nil, nil, errors.New("version 1 of the encoding cannot hold texts that mean a missing value")
	}
	f, err := open(src, nil, allRows)
	if err != nil {
		return nil, nil, err
	}
	defer f.close()
	p := f.packed
	if p == nil {
		l, err := loadFile[T](f, src, opts, arena, fromOrigins)
		return l, nil, err
	}
	if err := p.checkOptions(src, opts); err != nil {
		return nil, nil, err
	}
	f.packed = nil // which would close it
	return nil, p, nil
}

func loadFile[T Float](f *file, src Source, opts Options, arena *scratch.Arena, fromOrigins bool) (_ *loaded[T], err error) {
	var stored storedEncoding
	var sparse *Sparse[float64]
	if f.sparse != nil {
		if f, sparse, err = loadLibsvm(f, src, opts, &stored, arena); err != nil {
			return nil, err
		}
	}
	l, err := newLoader[T](f, src, opts, arena)
	if err != nil {
		return nil, err
	}
	l.sparseRows, l.wantsOrigins = sparse, fromOrigins
	if err := l.load(); err != nil {
		return nil, err
	}
	return l.settle(stored, opts.Task)
}

func (f *Flat[T]) set() (*Set[T], error) {
	if f.Sparse != nil {
		return nil, errSparse
	}
	x, err := sliceRows(f.X, f.Encoding.Inputs())
	if err != nil {
		return nil, err
	}
	y, err := sliceRows(f.Y, f.Encoding.Outputs())
	if err != nil {
		return nil, err
	}
	return &Set[T]{Rows[T]{x, y, f.Labels, f.Weights, f.Groups}, f.Encoding, f.Summary}, nil
}

var errSparse = errors.New("the rows are sparse, which only ReadFlat, ReadFlatWith and Reader.Each give")

func sliceRows[T Float](cells []T, width int) ([][]T, error) {
	if len(cells) == 0 {
		return nil, nil
	}
	var rows store[[]T]
	if err := rows.allocate(len(cells)/width, 1); err != nil {
		return nil, err
	}
	return slices.AppendSeq(rows.cells[:0], slices.Chunk(cells, width)), nil
}

// ReadWith loads a whole file, with its targets, under an existing Encoding.
func ReadWith[T Float](src Source, e *Encoding) (*Set[T], error) {
	src.Scratch = nil
	flat, err := ReadFlatWith[T](src, e)
	if err != nil {
		return nil, err
	}
	return flat.set()
}

// ReadFlatWith is [ReadWith] without a slice for each row.
func ReadFlatWith[T Float](src Source, e *Encoding) (flat *Flat[T], err error) {
	arena := src.Scratch.arena()
	defer func() { finishReading(arena, err) }()
	r, err := NewLabelledReader(src, e)
	if err != nil {
		return nil, err
	}
	c := collector[T]{
		Reader: r, groupTerms: vocabulary{limit: math.MaxInt},
		x: store[T]{arena: arena}, y: store[T]{arena: arena}, sparse: newSparseStore[T](arena),
		labels: store[int]{arena: arena}, weights: store[float64]{arena: arena}, groups: store[float64]{arena: arena},
		xSpans: make([]extent, e.Inputs()), ySpans: make([]extent, e.Outputs()),
	}
	if err := r.Each(context.Background(), nil, c.add); err != nil {
		return nil, err
	}
	if err := c.checkPrecision(); err != nil {
		return nil, err
	}
	groups, err := numberGroups(&c.groups, &c.groupTerms)
	if err != nil {
		return nil, err
	}
	flat = &Flat[T]{
		Rows: r.summary.Rows, X: c.x.cells, Y: c.y.cells, Labels: c.labels.cells, Weights: c.weights.cells,
		Groups: groups, Encoding: e, Summary: r.Summary(), arena: arena,
	}
	if e.SparseWidth() > 0 {
		flat.Sparse = c.sparse.rows()
	}
	flat.findBlock()
	return flat, nil
}

// collector gathers the batches of a Reader.
type collector[T Float] struct {
	*Reader
	x, y            store[T]
	xSpans, ySpans  []extent
	sparse          sparseStore[T]
	labels          store[int]
	weights, groups store[float64]
	groupTerms      vocabulary
}

func (c *collector[T]) add(b *Batch) error {
	cause := describeSize(c.summary.Rows, c.encoding.Inputs(), b.progress)
	var groups []float64
	mark := decimalPoint
	if c.group >= 0 {
		mark = c.file.mark(c.group)
	}
	for row := range b.groups.ends {
		groups = append(groups, c.groupTerms.code(b.groups.cell(row), mark, 0))
	}
	for _, err := range [...]error{
		c.addRows(&c.x, c.xSpans, b.X, b, cause), c.addRows(&c.y, c.ySpans, b.Y, b, cause), c.sparse.add(b.Sparse, b.progress),
		c.labels.add(b.Labels, b.progress, cause), c.weights.add(b.Weights, b.progress, cause), c.groups.add(groups, b.progress, cause),
	} {
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *collector[T]) addRows(dst *store[T], spans []extent, values []float64, b *Batch, cause string) error {
	for row := 0; isFloat32[T]() && row*len(spans) < len(values); row++ {
		for i, v := range values[row*len(spans):][:len(spans)] {
			if spans[i].add(v); math.Abs(v) > math.MaxFloat32 {
				return fmt.Errorf("%s %d: %g %w", c.file.unit(), b.Lines[row], v, errOverflow)
			}
		}
	}
	return appendConverted(dst, values, b.progress, cause)
}

func (c *collector[T]) checkPrecision() error {
	for _, column := range c.encoding.columns {
		if span := c.xSpans[column.Offset]; span.needsFloat64(fewestBits) || column.Role == Time && span.inexact {
			return precisionError(column.Name, span)
		}
	}
	for i, span := range c.ySpans {
		if span.needsFloat64(fewestBits) {
			return precisionError(c.encoding.TargetNames()[i], span)
		}
	}
	return nil
}

// numberGroups turns the codes of terms into groups. A row with none is a group of its own.
func numberGroups(codes *store[float64], terms *vocabulary) ([]int, error) {
	if len(codes.cells) == 0 {
		return nil, nil
	}
	defer codes.clear()
	groups, err := scratch.Make[int](codes.arena, len(codes.cells))
	if err != nil {
		return nil, err
	}
	next := len(terms.terms)
	for i, code := range codes.cells {
		codes.touch(i)
		if isNaN(code) || terms.overflow {
			code = float64(next)
			next++
		}
		groups[i] = int(code)
	}
	return groups, nil
}
