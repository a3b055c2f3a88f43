// Package dataset turns files into the rows of numbers that a network takes.
//
// It reads tables of text, FANN, Proben1 and libsvm files, IDX and NumPy arrays,
// and the packed tables of [Flat.WriteTo], gzipped or not, and tells them apart by
// their content. A [Format] adds another kind of file.
//
// [Read] loads a training file. It works out what each column holds, and
// returns the rows, a [Summary] for the user and an [Encoding] to store with
// the model. Later files are read under that Encoding: in batches by a
// [Reader], or whole by [ReadWith]. Its [Encoding.Columns] encode one record.
// [Reader.WritePredictions] writes a model's outputs as CSV.
//
// Lines, rows and columns count from one, in options and in messages.
package dataset

import (
	"errors"
	"io"
	"math/bits"

	"github.com/rprop/rprop/internal/pass"
	"github.com/rprop/rprop/internal/scratch"
	"github.com/rprop/rprop/internal/task"
)

// Float is a type that rows can be stored in.
type Float interface{ float32 | float64 }

// Task says what the targets mean.
type Task string

// The tasks.
const (
	Auto           Task = ""                      // choose from the targets' values
	Regression     Task = task.RegressionName     // one number per target
	Classification Task = task.ClassificationName // one class per row
	MultiLabel     Task = task.MultiLabelName     // yes or no for each target
)

// Header says whether a table's first row names its columns.
type Header int

// The choices of Header.
const (
	DetectHeader Header = iota
	HasHeader
	NoHeader
)

// DateOrder says how to read a date such as 01/02/2024.
type DateOrder string

// The choices of DateOrder. The zero value goes by the column's other dates.
const (
	DayFirst   DateOrder = "dmy"
	MonthFirst DateOrder = "mdy"
)

// Source is a file to read. Its readers are not closed.
type Source struct {
	Data   io.Reader
	Labels io.Reader // optional: the targets of IDX or npy Data, in either format
	Table  Table     // records in memory, in place of Data

	Formats   []Format // to recognise besides those of this package
	Sheet     string   // of a workbook, and ignored for other files; default: the first
	Encoding  string   // of text, such as "shift_jis"; default: UTF-8, UTF-16 or Windows-1252, as it shows
	Header    Header
	Missing   []string // more texts that mean a missing value; an Encoding remembers them
	DateOrder DateOrder
	Scratch   *Scratch // unless nil, lets a [Flat] be larger than memory; see [Flat.Close]

	// These name columns, as [Options] do. In training, Weight and Group are no inputs.
	Weight string   // of each row: a number that is not negative
	Group  string   // rows that share a value belong together
	Keep   []string // for [Reader.WritePredictions] to copy
}

// Options steer [Read]. A column is given by its name or its number. An entry
// that names no column may list several, with commas between them.
type Options struct {
	Target      []string // default: the outputs that the file declares, else its last column
	Task        Task
	Ignore      []string // columns to leave out
	Categorical []string // columns to keep as categories, whatever they hold
	Numeric     []string // columns to keep as numbers, even if they look like ids, codes or dates

	// Coded gives one value for each column: a number, a category's code, or a time
	// in Unix seconds, with NaN for a gap. Fit must be told of [Encoding.Categorical],
	// [Encoding.Times] and the gaps. Without it, each category is an input of 0 or 1,
	// gaps are filled, and times are left out.
	Coded bool
	// Version1 gives the rows of version 1 of the Encoding, which a checkpoint may have
	// been trained on. There NA is always a gap, and 01, 1 and 1.0 are one value.
	// It overrides Coded.
	Version1 bool
}

// Rows holds encoded examples. Y is set for regression and multi-label tasks,
// and Labels, which index [Encoding.Classes], for classification.
type Rows[T Float] struct {
	X       [][]T
	Y       [][]T
	Labels  []int
	Weights []float64 // from [Source.Weight]
	Groups  []int     // from [Source.Group], numbered from 0
}

// Set is a whole file, encoded.
type Set[T Float] struct {
	Rows[T]
	Encoding *Encoding
	Summary  Summary
}

// Flat is a [Set] whose rows lie end to end in one array.
type Flat[T Float] struct {
	private[*scratch.Block] // that holds X or the sparse values, if they are on disk

	Rows     int
	X, Y     []T        // rows of [Encoding.Inputs] and of [Encoding.Outputs] values
	Sparse   *Sparse[T] // in place of X, if the Encoding has a SparseWidth
	Labels   []int
	Weights  []float64
	Groups   []int
	Encoding *Encoding
	Summary  Summary
	// Origins is nil, but from [ReadCompact] with [Options.Version1]. It then holds what
	// has been subtracted from each input and, for regression, then from each output.
	Origins []float64

	arena   *scratch.Arena
	compact bool // it is from ReadCompact
}

type private[V any] = pass.Private[V]

// Sparse holds rows by their values that are not zero: those of row r are
// Values[Starts[r]:Starts[r+1]], at the same part of Indexes, which rise.
type Sparse[T Float] struct {
	Starts  []int
	Indexes []int32
	Values  []T
}

var (
	// ErrLimit is wrapped by the error for input past one of the limits.
	ErrLimit = errors.New("too large")
	// ErrPrecision is wrapped by the error for a column whose values float32 cannot tell apart.
	ErrPrecision = errors.New("needs float64")
)

const (
	maxColumns     = 1 << 20 // of a file, and of its encoding
	maxSparseWidth = 1 << 30
	maxRowBytes    = 32 << 20                    // of a table's row
	maxValues      = 1 << (24 + bits.UintSize/8) // held in memory: 2³², or 2²⁸ on 32-bit systems
	maxClasses     = 10_000
	maxLevels      = 1_000_000 // of a coded column
	maxLevelBytes  = 64 << 20  // of their names, in all
	maxOneHot      = 256       // categories of a column that is not coded, or maxClasses if it is marked categorical
)
