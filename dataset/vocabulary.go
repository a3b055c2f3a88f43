package dataset

import (
	"errors"
	"math"
	"regexp"
	"slices"
)

// term is one value of a column of text, in all its spellings.
type term struct {
	name, key string
	count     int
	line      int // where it is first seen
}

// vocabulary gives each term a code, in order of appearance.
type vocabulary struct {
	terms    []term
	codes    map[string]int // by key
	spelt    map[string]int // by spelling, to save folding every cell
	limit    int
	overflow bool // there were more than limit terms, so the codes mean nothing
}

func newVocabulary(limit int) *vocabulary {
	return &vocabulary{codes: map[string]int{}, spelt: map[string]int{}, limit: limit}
}

func (v *vocabulary) add(t term) int {
	code, seen := v.codes[t.key]
	switch {
	case seen:
		v.terms[code].count += t.count
	case len(v.terms) == v.limit:
		v.overflow = true
	default:
		code = len(v.terms)
		v.codes[t.key] = code
		v.terms = append(v.terms, t)
	}
	return code
}

// code counts a cell and returns its code, or NaN if it is missing.
func (v *vocabulary) code(cell []byte, mark decimalMark, line int) float64 {
	if code, seen := v.spelt[string(cell)]; seen {
		v.terms[code].count++
		return float64(code)
	}
	if isMissing(cell) {
		return math.NaN()
	}
	if v.overflow {
		return 0
	}
	name, key := category(string(cell), mark)
	v.spelt[string(cell)] = v.add(term{name, key, 1, line})
	return float64(v.spelt[string(cell)])
}

// merge adds the terms of a later block, and returns the new code for each of its codes.
func (v *vocabulary) merge(later *vocabulary) []int {
	v.overflow = v.overflow || later.overflow
	codes := make([]int, len(later.terms))
	for i, t := range later.terms {
		codes[i] = v.add(t)
	}
	return codes
}

// sorted returns the names in order, and each code's place among them.
func (v *vocabulary) sorted() (names []string, places []int) {
	terms := slices.SortedFunc(slices.Values(v.terms), func(a, b term) int { return compareKeys(a.key, b.key) })
	names, places = make([]string, len(terms)), make([]int, len(terms))
	for place, t := range terms {
		names[place], places[v.codes[t.key]] = t.name, place
	}
	return names, places
}

func (v *vocabulary) count() (n int) {
	for _, t := range v.terms {
		n += t.count
	}
	return n
}

// isFreeText reports whether terms repeat too seldom to be learnt from.
func (v *vocabulary) isFreeText() bool {
	distinct, count := len(v.terms), v.count()
	return distinct > 20 && 2*distinct > count || distinct >= 5 && distinct == count
}

var date = regexp.MustCompile(`^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d|\d\d?[- ]\pL{3,9}[- ]\d\d(\d\d)?)($|[ T])`)

func (v *vocabulary) isDates() bool {
	return len(v.terms) > 0 && !slices.ContainsFunc(v.terms, func(t term) bool { return !date.MatchString(t.name) })
}

// manyNumbers is more distinct numbers than a column of categories is likely to hold.
const manyNumbers = 12

// isNumeric reports whether a column's words are strays among its numbers,
// rather than its numbers being codes among its words.
func isNumeric(numbers extent, words *vocabulary) bool {
	strays := words.count()
	rare := strays < numbers.count && (strays <= 1 || 10*strays <= numbers.count+strays)
	return rare || len(words.terms) <= 3 && len(numbers.distinct) > manyNumbers
}

// strayWord returns the first word of a column that has proved to be numeric.
func (v *vocabulary) strayWord() (word term, ok bool) {
	var numbers extent
	words := newVocabulary(v.limit)
	for _, t := range v.terms {
		if x, err := parseNumber([]byte(t.name), decimalEither); errors.Is(err, errNotNumber) {
			words.add(t)
		} else {
			numbers.add(x)
			numbers.count += t.count - 1
		}
	}
	if len(words.terms) == 0 || !isNumeric(numbers, words) {
		return word, false
	}
	return words.terms[0], true
}
