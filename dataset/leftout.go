package dataset

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rprop/rprop/internal/scratch"
)

// reasonsToLeaveOut has an empty Note for each input that is kept.
func (l *loader[T]) reasonsToLeaveOut(gaps []int) ([]Note, error) {
	reasons := make([]Note, len(l.inputs))
	kept := 0
	for i, c := range l.inputs {
		if reasons[i] = l.reasonInContent(c, gaps[i]); reasons[i].Detail == "" {
			kept++
		}
	}
	for i, c := range l.inputs {
		// A file that declares its outputs has declared its inputs too.
		if l.table == nil || c.content != numbers || c.forced || gaps[i] > 0 || kept < 2 {
			continue
		}
		if detail, err := l.numbering(i, kept); err != nil {
			return nil, err
		} else if detail != "" {
			reasons[i] = Note{Detail: detail, Overrule: "--numeric"}
			kept--
		}
	}
	return reasons, nil
}

func (l *loader[T]) reasonInContent(c *column, gaps int) Note {
	switch doubt := c.evidence.doubt; {
	case gaps == l.summary.Rows && (l.outputs == 0 || c.content == words):
		return Note{Detail: "empty"}
	case doubt.line > 0 && c.evidence.order() == "":
		return Note{Detail: fmt.Sprintf("%s at %s %d may have its day or its month first", quote(doubt.name), l.unit(), doubt.line), Overrule: "--date-order dmy or mdy"}
	case c.content != words || c.forced:
		return Note{}
	}
	note, terms := Note{Overrule: "--categorical"}, c.terms
	if c.padded {
		note.Overrule = "--categorical or --numeric"
	}
	// An input for each category needs two rows for each, on average.
	tooThin := !l.coded && len(terms.terms) > fewTerms && 2*len(terms.terms) > terms.count()
	switch {
	case len(terms.terms) == 1 && gaps == 0:
		note.Detail = "one value"
	case !l.coded && terms.holdsOnlyDays():
		note.Detail = "dates"
	case terms.seldomRepeats() || tooThin:
		note.Detail = "free text or ids"
	case terms.overflow:
		note.Detail = fmt.Sprintf("over %d categories", len(terms.terms))
	default:
		return Note{}
	}
	if terms.overflow && l.coded && !c.padded {
		note.Overrule = "" // there are too many to keep
	}
	return note
}

func (v *vocabulary) holdsOnlyDays() bool {
	_, days := v.countTimes()
	return days == v.count()
}

// numbering says whether one of the kept inputs holds row numbers or ids. Numbers
// alone cannot tell an id from a time or a dose, so it takes a name, or else the place
// and the values that row numbers have.
func (l *loader[T]) numbering(input, kept int) (string, error) {
	c := l.inputs[input]
	first := c.index == 0 && c.name == positionalName(0)
	isID := isIDName(c.name) || first && l.named()
	// Version 1 knew neither of these.
	isIndex := l.rules != byValue && l.named() && (first || indexName.MatchString(c.name))
	isRsRows := l.rules != byValue && l.mayBeRsRowNames(c)
	if !isID && !isIndex && !isRsRows && (!first || kept < 3) {
		return "", nil
	}
	n := l.summary.Rows
	temporary := l.x.arena.Temporary()
	defer temporary.Close()
	values, err := scratch.Make[float64](temporary, n)
	if err != nil {
		return "", err
	}
	for row := range values {
		l.x.touch(row * len(l.inputs))
		v := float64(l.x.cells[row*len(l.inputs)+input])
		if row < len(c.exact.cells) {
			v = c.exact.cells[row]
		}
		if values[row] = v + c.origin; !isWhole(values[row]) {
			return "", nil
		}
	}
	counts := slices.IsSorted(values) && 0 <= values[0] && values[0] <= 2 && values[n-1] <= float64(2*n)
	slices.Sort(values)
	// The rows of a sample keep their numbers, in any order.
	sampled := values[0] >= 0 && values[n-1] <= float64(10*n)
	switch distinct := len(slices.Compact(values)); {
	case distinct == n && (counts && (isID || isIndex || n >= 10) || isRsRows && sampled && n >= 10):
		return "row numbers", nil
	case isID && 10*distinct >= 9*n:
		return "ids", nil
	case isIndex:
		return "an index", nil
	}
	return "", nil
}

// mayBeRsRowNames recognises the X that R calls an unnamed first column when it reads
// a file, and then saves. Beside a Y, it is a coordinate.
func (l *loader[T]) mayBeRsRowNames(c *column) bool {
	return c.index < 4 && rsIndexName.MatchString(c.name) &&
		!slices.ContainsFunc(l.inputs, func(other *column) bool { return other.name == "Y" })
}

var (
	idName       = regexp.MustCompile(`^(#|no\.?|nr\.?|idx|index|key|row|rownames|unnamed: 0|s\.? ?no\.?|(row|record|case|serial|sample)[ _.-]?(no\.?|nr|num|number|index)|(.*[ _.-])?id|id[ _.-].*|(row|user|passenger|customer|patient)id)$`)
	camelCasedID = regexp.MustCompile(`\p{Ll}I[dD]$`)
	indexName    = regexp.MustCompile(`^(Unnamed: 0(\.\d+)*|level_0|__index_level_0__|\.\.\.1)$`) // by pandas, pyarrow and readr
	rsIndexName  = regexp.MustCompile(`^X(\.\d)?$`)
)

func isIDName(name string) bool {
	return idName.MatchString(strings.ToLower(name)) || camelCasedID.MatchString(name)
}
