package dataset

import (
	"github.com/rprop/rprop/internal/pass"
	"github.com/rprop/rprop/internal/scratch"
)

// Scratch lets the rows of a [Flat] be mapped from files that cannot outlive the
// process, as far as they take over 16 MiB. It also lets a packed table be mapped.
type Scratch struct {
	// Dir is the files' folder. The default is $TMPDIR, or else /var/tmp, and on
	// Windows the temporary folder.
	Dir string
	// Always uses files, however few the rows.
	Always bool
}

// arena returns nil, which allows no files, for a nil Scratch.
func (s *Scratch) arena() *scratch.Arena {
	if s == nil {
		return nil
	}
	return scratch.NewArena(scratch.Place(*s), "the table")
}

// finishReading leaves the arena's files to the result, unless there is an error.
func finishReading(arena *scratch.Arena, err error) {
	if err != nil {
		arena.Close()
	} else {
		arena.Evict()
	}
}

func (f *Flat[T]) block() *scratch.Block { return pass.Carried(f.private) }

func (f *Flat[T]) findBlock() {
	inputs := f.X
	if f.Sparse != nil {
		inputs = f.Sparse.Values
	}
	*pass.Open(f) = scratch.BlockOf(f.arena, inputs)
}

// OnDisk reports whether the inputs are mapped from a file.
func (f *Flat[T]) OnDisk() bool { return f.block().OnDisk() }

// CopyRow copies a row of X to dst, which is as long as one. A sweep through rows that
// are [Flat.OnDisk] then keeps few of them resident. It suits network.Computed.
func (f *Flat[T]) CopyRow(dst []T, row int) {
	values := f.X[row*len(dst):]
	scratch.Read(f.block(), values)
	copy(dst, values)
}

// Close gives back any mapped files, which otherwise last as long as the process.
// None of its slices may be used after it.
func (f *Flat[T]) Close() {
	f.X, f.Y, f.Sparse, f.Labels, f.Weights, f.Groups = nil, nil, nil, nil, nil, nil
	f.arena.Close()
}
