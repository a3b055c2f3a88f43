package dataset

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"time"
	"unsafe"

	"github.com/rprop/rprop/internal/scratch"
)

// replayed is a [Table] that spells the rows of a coded Flat as its source might have.
type replayed[T Float] struct {
	*Flat[T]
	columns []storedColumn
	oneHot  bool
	x       []T
	next    int
}

// replay returns the file that a coded Flat stands for. Its line numbers count the rows.
func replay[T Float](flat *Flat[T]) *file {
	stored := &flat.Encoding.stored
	r := &replayed[T]{Flat: flat, columns: slices.Clone(stored.Columns), x: make([]T, flat.Encoding.Inputs())}
	r.oneHot = len(flat.Encoding.TargetNames()) > 1
	text := &textReader{r: &tableText{table: r}}
	if r.isLibsvm() {
		return openLibsvm(text)
	}
	if stored.Named { // and otherwise they hold the places of the others
		r.columns = slices.DeleteFunc(r.columns, func(c storedColumn) bool { return c.Role == unusedRole })
	}
	return openLayout(text, recordsLayout(r.Names(), len(r.columns)))
}

func (r *replayed[T]) isLibsvm() bool { return r.Sparse != nil || r.Encoding.stored.FirstIndex != nil }

func (r *replayed[T]) Names() (names []string) {
	for i := 0; r.Encoding.stored.Named && i < len(r.columns); i++ {
		names = append(names, r.columns[i].Name)
	}
	return names
}

func (r *replayed[T]) Next(row *Row) error {
	if r.next == r.Rows {
		return io.EOF
	}
	defer func() { r.next++ }()
	if r.CopyRow(r.x, r.next); r.isLibsvm() {
		r.spellEntries(row)
		return nil
	}
	input, target := 0, 0
	for _, c := range r.columns {
		switch c.Role {
		case unusedRole:
			row.Missing()
		case targetRole:
			r.spellTarget(row, target)
			target++
		default:
			if err := spellInput(row, &c, r.x[input]); err != nil {
				return fmt.Errorf("row %d: %w", r.next+1, err)
			}
			input++
		}
	}
	return nil
}

func bitsOf[T Float]() int { return 8 * int(unsafe.Sizeof(T(0))) }

func spellInput[T Float](row *Row, c *storedColumn, value T) error {
	switch v := float64(value); {
	case c.Role == Number || isNaN(v):
		row.Float(v, bitsOf[T]())
	case c.Role == Time:
		seconds, fraction := math.Modf(v)
		row.Time(time.Unix(int64(seconds), int64(math.Round(fraction*1e9))))
	case v >= 0 && v < float64(len(c.Categories)):
		row.Text(c.Categories[int(v)])
	default:
		return fmt.Errorf("%s has the code %v, which is none of its categories", quote(c.Name), v)
	}
	return nil
}

func (r *replayed[T]) spellTarget(row *Row, target int) {
	switch e := r.Encoding; {
	case r.Labels == nil:
		row.Float(float64(r.Y[r.next*e.Outputs()+target]), bitsOf[T]())
	case r.oneHot && r.Labels[r.next] == target:
		row.Int(1)
	case r.oneHot:
		row.Int(0)
	default:
		row.Text(e.stored.Classes[r.Labels[r.next]])
	}
}

// spellEntries makes row a line of a libsvm file.
func (r *replayed[T]) spellEntries(row *Row) {
	r.spellTarget(row, 0)
	row.text = row.text[:len(row.text)-1] // its separator
	add := func(index int, value T) {
		row.text = appendNumber(append(strconv.AppendInt(append(row.text, ' '), int64(index), 10), ':'), float64(value), bitsOf[T]())
	}
	for i, value := range r.x {
		add(*r.Encoding.stored.FirstIndex+i, value)
	}
	if s := r.Sparse; s != nil {
		first, end := s.Starts[r.next], s.Starts[r.next+1]
		scratch.Read(r.block(), s.Values[first:end])
		for i := first; i < end; i++ {
			add(int(s.Indexes[i]), s.Values[i])
		}
	}
}
