package export

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"

	"github.com/rprop/rprop"
	"github.com/rprop/rprop/network"
)

// line is a line of an imported file, or the value on it.
type line struct {
	number int
	text   string
}

func (l line) errorf(kind error, format string, args ...any) error {
	return fmt.Errorf("%w: line %d: %s", kind, l.number, fmt.Sprintf(format, args...))
}

// splitLines returns the lines that are not blank, without surrounding space.
func splitLines(text string) ([]line, error) {
	const maxLines = 1 << 20 // both formats put thousands of numbers on a line
	var lines []line
	number := 0
	for text := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)) {
		if number++; number > maxLines {
			return nil, fmt.Errorf("%w: the limit is %d lines", rprop.ErrTooLarge, maxLines)
		}
		if text = strings.TrimSpace(text); text != "" {
			lines = append(lines, line{number, text})
		}
	}
	return lines, nil
}

// settings are the key=value lines that both FANN and Encog write. After the first
// error its methods do nothing, and return zero or nil.
type settings struct {
	values map[string]line
	err    error
}

func newSettings(lines []line) *settings {
	s := &settings{values: map[string]line{}}
	for _, l := range lines {
		key, value, ok := strings.Cut(l.text, "=")
		key = strings.TrimSpace(key)
		if !ok {
			s.fail(l.errorf(rprop.ErrFormat, "expected key=value, not %.40q", l.text))
		} else if first, repeated := s.values[key]; repeated {
			s.fail(l.errorf(rprop.ErrFormat, "%.80q is also on line %d", key, first.number))
		}
		s.values[key] = line{l.number, strings.TrimSpace(value)}
	}
	return s
}

func (s *settings) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

// reject records that the value of key is malformed.
func (s *settings) reject(key, format string, args ...any) {
	name, _, _ := strings.Cut(key, " (")
	s.fail(s.values[key].errorf(rprop.ErrFormat, "%s: %s", name, fmt.Sprintf(format, args...)))
}

// anyCount stands for a list of any length.
const anyCount = -1

// floats returns the list of count numbers under key. Memory follows the list, not count.
func (s *settings) floats(key string, count int) []float64 {
	value, ok := s.values[key]
	if !ok {
		s.fail(fmt.Errorf("%w: no line sets %s; is the file cut short?", rprop.ErrFormat, key))
	}
	if s.err != nil {
		return nil
	}
	list, err := parseFloats(value.text)
	if err != nil {
		s.reject(key, "%v", err)
		return nil
	}
	if count != anyCount && len(list) != count {
		s.reject(key, "expected %d numbers, but found %d; is the file cut short, or written with decimal commas?", count, len(list))
		return nil
	}
	return list
}

func (s *settings) float(key string) float64 { return entryOr(s.floats(key, 1), 0, 0) }

// sizes is floats for a list with a count of neurons for each layer.
func (s *settings) sizes(key string, count int) []int {
	var sizes []int
	for _, v := range s.floats(key, count) {
		if !whole(v, 0, network.MaxWidth+1) || len(sizes) > network.MaxLayers {
			s.reject(key, "%v as entry %d; a network has up to %d layers, each a whole number of up to %d neurons",
				v, len(sizes)+1, network.MaxLayers, network.MaxWidth)
			return nil
		}
		sizes = append(sizes, int(v))
	}
	return sizes
}

func whole(v float64, least, most int) bool {
	return v == math.Trunc(v) && v >= float64(least) && v <= float64(most)
}

func parseFloats(text string) ([]float64, error) {
	var list []float64
	separator := func(r rune) bool { return r == ',' || r == '(' || r == ')' || unicode.IsSpace(r) }
	for field := range strings.FieldsFuncSeq(text, separator) {
		v, err := strconv.ParseFloat(field, 64)
		if err != nil || math.IsNaN(v) || math.IsInf(v, 0) {
			return nil, fmt.Errorf("entry %d, %.40q, is not a finite number", len(list)+1, field)
		}
		list = append(list, v)
	}
	return list, nil
}
