// Package display makes users' text safe to show.
package display

import (
	"strings"
	"unicode"
)

// Line returns text as one line that cannot steer a terminal or break an XML
// file: white space becomes a space, and what has no glyph becomes U+FFFD.
func Line(text string) string {
	const joiners = "\u200c\u200d" // parts of words in several scripts
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case unicode.IsGraphic(r) || strings.ContainsRune(joiners, r):
			return r
		}
		return unicode.ReplacementChar
	}, text)
}
