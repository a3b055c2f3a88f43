package dataset

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

var errNotUTF8 = errors.New("is not UTF-8 text: save the file as UTF-8")

// isMissing reports whether a cell stands for no value.
func isMissing(cell []byte) bool {
	switch string(bytes.TrimFunc(cell, isGap)) {
	case "", "?", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NULL", "null":
		return true
	}
	return false
}

func isGap(r rune) bool {
	return r <= ' ' || r >= 0x7f && (unicode.IsSpace(r) || unicode.IsControl(r) || r == '\ufeff')
}

// tidy trims text, and turns each run of spaces and control characters into one space.
func tidy(text string) string {
	return norm.NFC.String(strings.Join(strings.FieldsFunc(text, isGap), " "))
}

// fold returns the form that all spellings of a name share.
func fold(text string) string {
	text = tidy(text)
	if utf8.RuneCountInString(text) == len(text) && utf8.ValidString(text) {
		return strings.ToLower(text)
	}
	return cases.Fold().String(text)
}

// category returns the name to show for a cell, and the key that its other
// spellings share: "Yes" and "yes" have one key, as have "1" and "1.0".
func category(cell string, mark decimalMark) (name, key string) {
	name = tidy(cell)
	v, ok := plainNumber(name, mark)
	if !ok {
		return name, fold(name)
	}
	key = formatNumber(v)
	if mark == decimalComma || strings.Contains(name, ",") {
		return key, key
	}
	return name, key
}

// categoryKey returns the key of a name that [category] gave.
func categoryKey(name string) string {
	_, key := category(name, decimalPoint)
	return key
}

// plainNumber parses text that float64 holds without merging two codes.
func plainNumber(text string, mark decimalMark) (float64, bool) {
	if strings.Trim(text, "0123456789+-.,eE") != "" {
		return 0, false
	}
	v, err := parseNumber([]byte(text), mark)
	return v, err == nil && -1<<53 < v && v < 1<<53
}

// compareKeys puts numbers in order of size, and before words.
func compareKeys(a, b string) int {
	x, aIsNumber := plainNumber(a, decimalPoint)
	y, bIsNumber := plainNumber(b, decimalPoint)
	switch {
	case aIsNumber && bIsNumber:
		return cmp.Compare(x, y)
	case aIsNumber:
		return -1
	case bIsNumber:
		return 1
	}
	return strings.Compare(a, b)
}

// truth reads the key of a yes-or-no value as 1 or 0.
func truth(key string) (value float64, ok bool) {
	switch key {
	case "1", "true", "yes", "t", "y":
		return 1, true
	case "0", "-1", "false", "no", "f", "n":
		return 0, true
	}
	return 0, false
}

func positionalName(column int) string { return "column " + strconv.Itoa(column+1) }

// nameIndex finds columns by name.
type nameIndex struct{ exact, folded map[string]int }

func indexNames(names []string) nameIndex {
	index := nameIndex{map[string]int{}, map[string]int{}}
	for i, name := range names {
		index.exact[name] = i
		key := fold(name)
		if _, taken := index.folded[key]; taken {
			i = -1
		}
		index.folded[key] = i
	}
	return index
}

// find ignores letter case, unless that is all that tells two columns apart.
func (n nameIndex) find(name string) (column int, ok bool) {
	if column, ok = n.exact[name]; !ok {
		column, ok = n.folded[fold(name)]
	}
	return column, ok && column >= 0
}

// quote shows a user's text in a message, cut short if it is long.
func quote(text string) string {
	const longest = 60
	if utf8.RuneCountInString(text) > longest {
		return fmt.Sprintf("%.*q...", longest, text)
	}
	return strconv.Quote(text)
}

// quoteList shows the first few of a user's texts.
func quoteList(texts []string) string {
	quoted := slices.Clone(texts)
	for i := range min(len(texts), longestList) {
		quoted[i] = quote(texts[i])
	}
	return shortList(quoted)
}

const longestList = 12

func shortList(items []string) string {
	if len(items) > longestList {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:longestList], ", "), len(items)-longestList)
	}
	return strings.Join(items, ", ")
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}
