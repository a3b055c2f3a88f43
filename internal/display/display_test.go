package display

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestLine(t *testing.T) {
	for text, want := range map[string]string{
		"größe <a> 猫 \u200c":    "größe <a> 猫 \u200c",
		"a\tb\r\nc\u2028":       "a b  c ",
		"\x1b[2J\x00\u202e\xff": "�[2J���",
	} {
		assert.Equal(t, want, Line(text))
	}
}
