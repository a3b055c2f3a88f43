package dataset

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// input says how a loaded column becomes encoded inputs.
type input[T Float] struct {
	cell   int   // its place in a loaded row
	places []int // of each code among the categories; nil for numbers
	fill   T     // the number or code for a missing cell, or NaN for none
}

// encodeInputs sets X, its origins and the Encoding.
func (l *loader[T]) encodeInputs(set *Set[T], stored *storedEncoding) error {
	sums, missing := l.sumColumns()
	reasons := l.reasonsToLeaveOut(missing)
	var inputs []input[T]
	unchanged := true
	for i, c := range l.inputs {
		if reasons[i] != "" {
			l.summary.LeftOut = append(l.summary.LeftOut, Note{c.name, reasons[i]})
			unchanged = false
			continue
		}
		in, out := input[T]{cell: i}, &stored.Columns[c.index]
		var filler string
		if c.content == words {
			if err := l.checkTerms(c); err != nil {
				return err
			}
			out.Role = categoryRole
			out.Categories, in.places = c.terms.sorted()
			in.fill, filler = T(math.NaN()), "no category"
			if code := commonest(c.terms); c.terms.terms[code].count > missing[i] {
				in.fill, out.FillCategory = T(code), c.terms.terms[code].name
				filler = quote(out.FillCategory)
			}
			set.Origins.X = append(set.Origins.X, make([]float64, len(in.places))...)
		} else {
			in.fill = T(sums[i] / float64(max(1, l.summary.Rows-missing[i])))
			fill := float64(in.fill) + c.origin
			if math.IsNaN(fill - fill) {
				return fmt.Errorf("the numbers in %s are too large to add up", quote(c.name))
			}
			out.Role, out.Fill, filler = numberRole, &fill, fmt.Sprintf("%.6g", fill)
			set.Origins.X = append(set.Origins.X, c.origin)
		}
		if missing[i] > 0 {
			l.summary.Filled = append(l.summary.Filled, Note{c.name, fmt.Sprintf("%d with %s", missing[i], filler)})
		}
		unchanged = unchanged && missing[i] == 0 && in.places == nil
		inputs = append(inputs, in)
	}
	if len(inputs) == 0 {
		return l.summary.noInputs()
	}
	var err error
	if set.Encoding, err = newEncoding(*stored); err != nil {
		return err
	}
	width := len(set.Origins.X)
	if err := checkValues(l.summary.Rows, width); err != nil {
		return err
	}
	set.X = make([][]T, 0, l.summary.Rows)
	for _, c := range l.chunks {
		if !unchanged {
			c.x = encodeCells(c.x, len(l.inputs), inputs, width)
		}
		set.X = appendRows(set.X, c.x, width)
	}
	return nil
}

// sumColumns adds up in the order of the rows, which blocks do not affect.
func (l *loader[T]) sumColumns() (sums []float64, missing []int) {
	sums, missing = make([]float64, len(l.inputs)), make([]int, len(l.inputs))
	for _, c := range l.chunks {
		for row := range c.rows {
			for i, v := range c.x[row*len(sums):][:len(sums)] {
				if isNaN(v) {
					missing[i]++
				} else {
					sums[i] += float64(v)
				}
			}
		}
	}
	return sums, missing
}

// commonest breaks ties by key, so that the order of the rows does not matter.
func commonest(v *vocabulary) (code int) {
	top := slices.MinFunc(v.terms, func(a, b term) int {
		if a.count != b.count {
			return cmp.Compare(b.count, a.count)
		}
		return compareKeys(a.key, b.key)
	})
	return v.codes[top.key]
}

// checkTerms refuses a column of text that cannot be stored in an Encoding.
func (l *loader[T]) checkTerms(c *column) error {
	if c.terms.overflow {
		return fmt.Errorf("%w: %s has more than %d different values", ErrLimit, quote(c.name), c.terms.limit)
	}
	for _, t := range c.terms.terms {
		if !utf8.ValidString(t.name) {
			return l.faultAt(t.line, c.index, t.name, errNotUTF8)
		}
	}
	return nil
}

// encodeCells rewrites loaded rows as encoded ones, in place if they fit.
func encodeCells[T Float](cells []T, loadedWidth int, inputs []input[T], width int) []T {
	encoded := cells[:0]
	if width > loadedWidth {
		encoded = make([]T, 0, len(cells)/loadedWidth*width)
	}
	row := make([]T, width)
	for loaded := range slices.Chunk(cells, loadedWidth) {
		clear(row)
		at := 0
		for _, in := range inputs {
			v := loaded[in.cell]
			if isNaN(v) {
				v = in.fill
			}
			if in.places == nil {
				row[at] = v
			} else if !isNaN(v) {
				row[at+in.places[int(v)]] = 1
			}
			at += max(1, len(in.places))
		}
		encoded = append(encoded, row...)
	}
	return encoded
}

// reasonsToLeaveOut is empty for each input that is kept. A file that declares
// its outputs has declared its inputs too.
func (l *loader[T]) reasonsToLeaveOut(missing []int) []string {
	reasons := make([]string, len(l.inputs))
	kept := 0
	for i, c := range l.inputs {
		switch {
		case missing[i] == l.summary.Rows && (l.outputs == 0 || c.content == words):
			reasons[i] = "empty"
		case c.content != words || c.forced:
		case len(c.terms.terms) == 1 && missing[i] == 0:
			reasons[i] = "one value"
		case c.terms.isDates():
			reasons[i] = "dates"
		case c.terms.isFreeText():
			reasons[i] = "free text or ids"
		case c.terms.overflow:
			reasons[i] = fmt.Sprintf("over %d categories", c.terms.limit)
		}
		if reasons[i] == "" {
			kept++
		}
	}
	for i, c := range l.inputs {
		if l.table == nil || c.content != numbers || c.forced || missing[i] > 0 || kept < 2 {
			continue
		}
		// Numbers alone cannot tell an id from a time or a dose, so it takes a
		// name, or else the place and the values that row numbers have.
		unnamed := c.index == 0 && c.name == positionalName(0)
		if reasons[i] = l.numbering(i, isIDName(c.name) || unnamed && l.named(), unnamed && kept > 2); reasons[i] != "" {
			kept--
		}
	}
	return reasons
}

// numbering says whether an input holds row numbers or ids.
func (l *loader[T]) numbering(cell int, mayBeIDs, mayBeRowNumbers bool) string {
	if !mayBeIDs && !mayBeRowNumbers {
		return ""
	}
	values := make([]float64, 0, l.summary.Rows)
	for _, c := range l.chunks {
		for i := cell; i < len(c.x); i += len(l.inputs) {
			v := float64(c.x[i]) + l.inputs[cell].origin
			if !isWhole(v) {
				return ""
			}
			values = append(values, v)
		}
	}
	n := len(values)
	counts := slices.IsSorted(values) && 0 <= values[0] && values[0] <= 2 && values[n-1] <= float64(2*n)
	slices.Sort(values)
	switch distinct := len(slices.Compact(values)); {
	case counts && distinct == n && (mayBeIDs || n >= 10):
		return "row numbers"
	case mayBeIDs && 10*distinct >= 9*n:
		return "ids"
	}
	return ""
}

var (
	idName       = regexp.MustCompile(`^(#|no\.?|nr\.?|idx|index|key|row|rownames|unnamed: 0|s\.? ?no\.?|(row|record|case|serial|sample)[ _.-]?(no\.?|nr|num|number|index)|(.*[ _.-])?id|id[ _.-].*|(row|user|passenger|customer|patient)id)$`)
	camelCasedID = regexp.MustCompile(`\p{Ll}I[dD]$`)
)

func isIDName(name string) bool {
	return idName.MatchString(strings.ToLower(name)) || camelCasedID.MatchString(name)
}
