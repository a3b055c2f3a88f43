// Package partition cuts a vector of weights into spans that an update treats
// alike, and deals them into tasks for a pool.
package partition

import (
	"slices"

	"github.com/rprop/rprop/parallel"
)

// Span is the weights from First up to End.
type Span struct {
	First, End int
	Step       float64 // the default for these weights
	Group      int     // an index into the groups, or their number for weights in none
}

// Of returns the part of a vector that s covers.
func Of[T any](vector []T, s Span) []T { return vector[s.First:s.End] }

// Covers reports whether one of some rising spans holds the weight at index.
func Covers(spans []Span, index int) bool {
	i, _ := slices.BinarySearchFunc(spans, index+1, func(s Span, end int) int { return s.End - end })
	return i < len(spans) && spans[i].First <= index
}

// Append adds s to rising spans. It joins s to the last one if they meet and are
// alike, and leaves it out if it is empty.
func Append(spans []Span, s Span) []Span {
	if last := len(spans) - 1; last >= 0 && spans[last].End == s.First && spans[last].Step == s.Step {
		spans[last].End = s.End
		return spans
	}
	if s.First == s.End {
		return spans
	}
	return append(spans, s)
}

// cut divides spans where ranges begin and end, and sets each piece's Group. Spans
// and ranges both rise, and do not overlap among themselves.
func cut(spans, ranges []Span) []Span {
	pieces := make([]Span, 0, len(spans)+len(ranges))
	next := 0
	for _, s := range spans {
		for end := s.End; s.First < end; s.First = s.End {
			for next < len(ranges) && ranges[next].End <= s.First {
				next++
			}
			switch s.End, s.Group = end, len(ranges); {
			case next == len(ranges):
			case ranges[next].First <= s.First:
				s.End, s.Group = min(end, ranges[next].End), next
			default:
				s.End = min(end, ranges[next].First)
			}
			pieces = append(pieces, s)
		}
	}
	return pieces
}

// Without returns what is left of spans outside the holes.
func Without(spans, holes []Span) []Span {
	return slices.DeleteFunc(cut(spans, holes), func(s Span) bool { return s.Group < len(holes) })
}

// Tasks cuts spans where groups begin and end, and returns the pieces in each of a
// vector's [parallel.Chunks]. A chunk with none makes no task.
func Tasks(length int, spans, groups []Span) [][]Span {
	vector, chunks, end := make([]struct{}, length), make([]Span, parallel.Chunks(length)), 0
	for i := range chunks {
		chunks[i] = Span{First: end, End: end + len(parallel.Chunk(vector, i))}
		end = chunks[i].End
	}
	var tasks [][]Span
	pieces := cut(cut(spans, chunks), groups)
	for _, chunk := range chunks {
		n := 0
		for n < len(pieces) && pieces[n].First < chunk.End {
			n++
		}
		if n > 0 {
			tasks, pieces = append(tasks, pieces[:n]), pieces[n:]
		}
	}
	return tasks
}

// ClearOutside zeroes the parts of a vector that are in none of some rising spans.
func ClearOutside[T any](vector []T, spans []Span) {
	end := 0
	for _, s := range spans {
		clear(vector[end:s.First])
		end = s.End
	}
	clear(vector[end:])
}
