package table

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"runtime"
	"slices"

	"github.com/rprop/rprop"
	"github.com/rprop/rprop/dataset"
	"github.com/rprop/rprop/internal/atomicfile"
	"github.com/rprop/rprop/internal/cluster"
	"github.com/rprop/rprop/internal/pass"
	"github.com/rprop/rprop/internal/version1"
	"github.com/rprop/rprop/network"
)

// Options are the settings of training. The zero Options predict the last column
// from the others.
type Options struct {
	// These say what the columns are for, as in [dataset.Options].
	Target, Ignore, Categorical, Numeric []string
	Task                                 dataset.Task

	// From is a model to train further. It brings its own columns, so those above
	// are read only to name the columns of one that is [Model.Positional].
	From *Model
	// ClassWeights multiplies the weight of each row of these classes.
	ClassWeights map[string]float64
	// Fit holds the other settings. Its Task, Classes, Categorical, Times, Gaps and
	// Start follow from the table, and so do RowWeights and Groups if the source
	// names columns for them. Its Scratch holds for the rows as they are read, too.
	Fit rprop.Options
}

// TrainFile is [Train] for the file at path.
func TrainFile(ctx context.Context, path string, opts Options) (*Model, rprop.Report, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, rprop.Report{}, err
	}
	defer file.Close()
	examples, err := Read(dataset.Source{Data: file}, opts)
	if err != nil {
		return nil, rprop.Report{}, fmt.Errorf("%s: %w", path, err)
	}
	defer examples.closers.close()
	return examples.Fit(ctx)
}

// Train learns a model from a table. It is [Read] followed by [Examples.Fit].
func Train(ctx context.Context, src dataset.Source, opts Options) (*Model, rprop.Report, error) {
	examples, err := Read(src, opts)
	if err != nil {
		return nil, rprop.Report{}, err
	}
	defer examples.closers.close()
	return examples.Fit(ctx)
}

// Examples is a table that has been read, and is ready to be trained on. A large one
// lies in scratch files, which last until it is garbage collected.
type Examples struct {
	opts     Options
	encoding *dataset.Encoding
	summary  dataset.Summary
	rows     rows
	closers  *closers
}

// closers gives back the scratch files of some tables.
type closers []func()

func (c *closers) close() {
	for _, closeTable := range *c {
		closeTable()
	}
	*c = nil
}

// rows hides the type that the examples are held in.
type rows interface {
	validateOn(dataset.Source, *closers) (rprop.Validation, dataset.Summary, error)
	WriteTo(io.Writer) (int64, error)
	fit(context.Context, rprop.Options) (*rprop.ModelSpec, rprop.Report, error)
}

// Read loads a table to train on, in the least memory that loses nothing.
func Read(src dataset.Source, opts Options) (*Examples, error) {
	narrow, wide, err := opts.read(opts.withScratch(src))
	switch {
	case err != nil:
		return nil, err
	case narrow != nil:
		return newExamples(narrow, opts)
	}
	return newExamples(wide, opts)
}

// withScratch lets a source's rows go to disk. Those of a cluster always do, or each rank would hold them all.
func (o *Options) withScratch(src dataset.Source) dataset.Source {
	if src.Scratch == nil {
		src.Scratch = &dataset.Scratch{Dir: o.Fit.Scratch.Dir, Always: o.Fit.Scratch.Always || cluster.Several(o.Fit.Cluster)}
	}
	return src
}

// read returns the rows in one type or the other.
func (o *Options) read(src dataset.Source) (narrow *dataset.Flat[float32], wide *dataset.Flat[float64], err error) {
	columns := dataset.Options{Target: o.Target, Task: o.Task, Ignore: o.Ignore, Categorical: o.Categorical, Numeric: o.Numeric}
	named := len(o.Target)+len(o.Ignore)+len(o.Categorical)+len(o.Numeric) > 0 || o.Task != dataset.Auto
	switch {
	case o.From == nil:
		columns.Task = cmp.Or(o.Task, o.impliedTask())
		columns.Version1 = version1.Began(o.Fit.Resume, o.Fit.Checkpoint) // its networks take that release's rows
		columns.Coded = !columns.Version1
		if o.Fit.Precision != rprop.Float64 {
			return dataset.ReadCompact(src, columns)
		}
		wide, err = dataset.ReadFlat[float64](src, columns)
	case o.From.positional && named:
		columns.Task = cmp.Or(o.Task, o.From.Task())
		if wide, err = dataset.ReadFlat[float64](src, columns); err == nil {
			if err = o.From.checkEncoding(wide.Encoding); err != nil {
				wide.Close()
			}
		}
	default:
		wide, err = dataset.ReadFlatWith[float64](src, o.From.encoding)
	}
	return nil, wide, err
}

// impliedTask returns the only task that the options make sense for, if there is one.
func (o *Options) impliedTask() dataset.Task {
	switch {
	case o.Fit.Loss == network.Poisson || len(o.Fit.Quantiles) > 0:
		return dataset.Regression
	case o.Fit.BalanceClasses || len(o.ClassWeights) > 0:
		return dataset.Classification
	}
	return dataset.Auto
}

func newExamples[T rprop.Float](flat *dataset.Flat[T], opts Options) (*Examples, error) {
	encoding, fit := flat.Encoding, &opts.Fit
	if err := fit.Task.UnmarshalText([]byte(encoding.Task())); err != nil {
		return nil, err
	}
	fit.Categorical, fit.Times, fit.Gaps = encoding.Categorical(), encoding.Times(), encoding.Coded()
	fit.Classes, fit.Start = nil, nil
	if opts.From != nil {
		fit.Start = new(opts.From.numeric.Spec())
	}
	if flat.Weights != nil {
		fit.RowWeights = flat.Weights
	}
	if flat.Groups != nil {
		fit.Groups = flat.Groups
	}
	e := &Examples{opts, encoding, flat.Summary, flatRows[T]{flat}, &closers{flat.Close}}
	runtime.AddCleanup(e, (*closers).close, e.closers)
	return e, cmp.Or(e.weighClasses(), e.storeEncoding())
}

// weighClasses gives each class's weight to its label.
func (e *Examples) weighClasses() error {
	if len(e.opts.ClassWeights) == 0 {
		return nil
	}
	fit := &e.opts.Fit
	fit.ClassWeights = map[int]float64{}
	for _, name := range slices.Sorted(maps.Keys(e.opts.ClassWeights)) {
		label, err := classIndex(e.encoding, name)
		if err != nil {
			return err
		}
		if fit.Start != nil {
			label = fit.Start.Classes[label]
		}
		fit.ClassWeights[label] = e.opts.ClassWeights[name]
	}
	return nil
}

func classIndex(e *dataset.Encoding, name string) (int, error) {
	classes := e.Classes()
	if i := slices.Index(classes, name); i >= 0 {
		return i, nil
	}
	if len(classes) == 0 {
		return 0, fmt.Errorf("%w: there is no class %q, since the task is %s", rprop.ErrSetting, name, e.Task())
	}
	return 0, fmt.Errorf("%w: there is no class %q among the %d, which start with %q", rprop.ErrSetting, name, len(classes), classes[:min(len(classes), 5)])
}

// storeEncoding adds the encoding to the metadata that the model will have.
func (e *Examples) storeEncoding() error {
	fit, from, metadata := &e.opts.Fit, e.opts.From, map[string]string{}
	if from != nil {
		maps.Copy(metadata, fit.Start.Metadata)
	}
	maps.Copy(metadata, fit.Metadata)
	if _, taken := fit.Metadata[encodingKey]; taken {
		return fmt.Errorf("%w: the metadata key %q is for the model's columns", rprop.ErrSetting, encodingKey)
	}
	if from == nil || from.encoding != e.encoding {
		text, err := e.encoding.MarshalJSON()
		if err != nil {
			return err
		}
		metadata[encodingKey] = string(text)
	}
	fit.Metadata = metadata
	return rprop.CheckSavable(metadata, 0)
}

// Summary returns what was understood of the table.
func (e *Examples) Summary() dataset.Summary { return e.summary }

// Save writes a packed table: the rows with their columns, weights and groups, in a form that
// needs no parsing. The file is replaced whole or not at all.
//
// Everything that reads a table knows such a file. [Read] and [TrainFile] map it, so it must
// not be changed while in use. They give the model that its source would, and refuse
// options that would have read that differently, such as another target or precision.
func (e *Examples) Save(path string) error {
	return atomicfile.Write(path, func(w io.Writer) error {
		_, err := e.WriteTo(w)
		return err
	})
}

// WriteTo writes what [Examples.Save] would.
func (e *Examples) WriteTo(w io.Writer) (int64, error) {
	defer runtime.KeepAlive(e) // and with it any scratch files
	return e.rows.WriteTo(w)
}

// ValidateOn reads a second table, whose rows will judge the weights.
func (e *Examples) ValidateOn(src dataset.Source) (dataset.Summary, error) {
	validation, summary, err := e.rows.validateOn(e.opts.withScratch(src), e.closers)
	if err == nil {
		e.opts.Fit.Validation = validation
	}
	return summary, err
}

// Fit is [rprop.Fit] on the rows, and can likewise return a model with an error.
func (e *Examples) Fit(ctx context.Context) (*Model, rprop.Report, error) {
	spec, report, fitErr := e.rows.fit(ctx, e.opts.Fit)
	runtime.KeepAlive(e) // and with it any scratch files
	if spec == nil {
		return nil, report, fitErr
	}
	numeric, err := rprop.NewModel[float64](*spec)
	if err != nil {
		return nil, report, err
	}
	m, err := NewModel(numeric)
	return m, report, cmp.Or(err, fitErr)
}

type flatRows[T rprop.Float] struct{ *dataset.Flat[T] }

func (r flatRows[T]) matrices() (x, y network.Matrix[T]) {
	x = inputMatrix(r.Encoding, r.X, r.Sparse)
	*pass.Open(&x) = *pass.Open(r.Flat)
	return x, targetMatrix(r.Encoding, r.Y, r.Labels)
}

func (r flatRows[T]) validateOn(src dataset.Source, c *closers) (rprop.Validation, dataset.Summary, error) {
	read := dataset.ReadFlatWith[T]
	if r.Origins != nil {
		read = r.readLessOrigins
	}
	flat, err := read(src, r.Encoding)
	if err != nil {
		return rprop.Validation{}, dataset.Summary{}, err
	}
	*c = append(*c, flat.Close)
	return rprop.ValidateOnMatrix(flatRows[T]{flat}.matrices()), flat.Summary, nil
}

// readLessOrigins reads more rows as a checkpoint of version 1 knows them.
func (r flatRows[T]) readLessOrigins(src dataset.Source, e *dataset.Encoding) (*dataset.Flat[T], error) {
	src.Scratch = nil
	wide, err := dataset.ReadFlatWith[float64](src, e)
	if err != nil {
		return nil, err
	}
	x, y := version1.LessOrigins[T](wide.X, r.Origins[:e.Inputs()]), version1.LessOrigins[T](wide.Y, r.Origins[e.Inputs():])
	return &dataset.Flat[T]{Rows: wide.Rows, X: x, Y: y, Labels: wide.Labels, Encoding: e, Summary: wide.Summary}, nil
}

func (r flatRows[T]) fit(ctx context.Context, opts rprop.Options) (*rprop.ModelSpec, rprop.Report, error) {
	x, y := r.matrices()
	model, report, err := rprop.FitMatrix(ctx, x, y, opts)
	if model == nil {
		return nil, report, err
	}
	spec := model.Spec()
	if r.Origins != nil {
		version1.AddOrigins(&spec.Input, r.Origins)
		version1.AddOrigins(&spec.Output, r.Origins[r.Encoding.Inputs():])
	}
	if spec.Precision == rprop.Float32 && opts.Start == nil && r.Encoding.Coded() {
		roundNumbers(&spec, r.Encoding.Columns())
		err = cmp.Or(err, foldOffsets(&spec))
	}
	return &spec, report, err
}

func inputMatrix[T rprop.Float](e *dataset.Encoding, dense []T, sparse *dataset.Sparse[T]) network.Matrix[T] {
	x := network.Flat(dense, e.Inputs())
	if sparse == nil {
		return x
	}
	return network.Sparse(x, sparse.Starts, sparse.Indexes, sparse.Values, e.SparseWidth())
}

func targetMatrix[T rprop.Float](e *dataset.Encoding, values []T, labels []int) network.Matrix[T] {
	if e.Task() == dataset.Classification {
		return network.OneHot[T](labels, e.Outputs())
	}
	return network.Flat(values, e.Outputs())
}
