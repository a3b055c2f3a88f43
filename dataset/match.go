package dataset

import (
	"fmt"
	"slices"
	"unicode/utf8"
)

// matching gives the place in a file of each input and target of an Encoding.
type matching struct {
	inputs  []int
	targets []int // empty if the file has none
}

func (e *Encoding) match(f *file, needTargets bool) (matching, error) {
	if e.stored.Named && f.named() {
		return e.matchNames(f, needTargets)
	}
	m, err := e.matchPlaces(f, needTargets)
	if err == nil && needTargets && len(m.targets) == 0 {
		err = fmt.Errorf("this %s holds only the inputs: the targets are needed too, in it or in a labels file", f.format)
	}
	return m, err
}

func (e *Encoding) matchNames(f *file, needTargets bool) (m matching, err error) {
	index := indexNames(f.names())
	var lacking []string
	matched := map[int]bool{}
	for _, c := range e.stored.Columns {
		if !c.isInput() && (c.Role != targetRole || !needTargets) {
			continue
		}
		place, ok := index.find(c.Name)
		if !ok || matched[place] {
			lacking = append(lacking, c.Name)
			continue
		}
		matched[place] = true
		if c.isInput() {
			m.inputs = append(m.inputs, place)
		} else {
			m.targets = append(m.targets, place)
		}
	}
	if len(lacking) > 0 {
		return m, fmt.Errorf("the file lacks the %s; it has %s", pluralList("column", lacking), quoteList(f.names()))
	}
	return m, nil
}

func pluralList(noun string, names []string) string {
	if len(names) > 1 {
		noun += "s"
	}
	return noun + " " + quoteList(names)
}

// matchPlaces takes the file to have the training file's columns in order,
// perhaps without the targets or those that were left out.
func (e *Encoding) matchPlaces(f *file, needTargets bool) (matching, error) {
	all, _ := e.places(true, true)
	if f.outputs > 0 {
		return e.matchDeclared(f, needTargets)
	}
	choices := [][2]bool{{true, true}, {true, false}, {false, false}, {false, true}}
	if needTargets {
		choices[1], choices[3] = choices[3], choices[1]
	}
	for _, choice := range choices {
		m, width := e.places(choice[0], choice[1])
		// Empty cells at the end of every row may be columns after all.
		if width == f.width || f.table != nil && !f.named() && f.width < width && width <= f.table.padded {
			f.width = width
			return m, nil
		}
	}
	if m, width := e.places(true, false); !e.stored.Named && f.width == width+len(e.stored.Classes) {
		m.targets = count(width, f.width) // one-hot
		return m, nil
	}
	_, width := e.places(true, true)
	return matching{}, fmt.Errorf("the file has %s, to be matched by position, but the model was trained on %d, or %d without the target",
		plural(f.width, "column"), width, width-len(all.targets))
}

// matchDeclared matches a file that says which of its columns are outputs.
func (e *Encoding) matchDeclared(f *file, needTargets bool) (matching, error) {
	inputs := f.width - f.outputs
	m, width := e.places(true, false)
	if width != inputs {
		if m, width = e.places(false, false); width != inputs {
			return m, fmt.Errorf("the %s has %s, but the model takes %d", f.format, plural(inputs, "input"), width)
		}
	}
	if isLabel := e.Task() == Classification && f.outputs == 1; needTargets && !isLabel && f.outputs != e.Outputs() {
		return m, fmt.Errorf("the %s has %s, but the model has %d", f.format, plural(f.outputs, "output"), e.Outputs())
	}
	m.targets = count(inputs, f.width)
	return m, nil
}

// places lays out the inputs and, if asked, the other columns, in order.
func (e *Encoding) places(withUnused, withTargets bool) (m matching, width int) {
	for _, c := range e.stored.Columns {
		switch {
		case c.isInput():
			m.inputs = append(m.inputs, width)
		case c.Role == targetRole && withTargets:
			m.targets = append(m.targets, width)
		case c.Role == targetRole || !withUnused:
			continue
		}
		width++
	}
	return m, width
}

func count(from, to int) (places []int) {
	for i := from; i < to; i++ {
		places = append(places, i)
	}
	return places
}

// lookup finds the categories of one column, however they are spelt.
type lookup struct {
	names []string
	keys  map[string]int
	spelt map[string]int // what has been looked up
}

const (
	unseen = -1
	absent = -2
)

func newLookup(names []string) *lookup {
	l := &lookup{names, map[string]int{}, map[string]int{}}
	for i, name := range slices.Backward(names) {
		l.keys[categoryKey(name)] = i
	}
	return l
}

// find returns the place of a cell among the names, or unseen, or absent.
func (l *lookup) find(cell []byte, mark decimalMark) (int, error) {
	if place, ok := l.spelt[string(cell)]; ok {
		return place, nil
	}
	if isMissing(cell) {
		return absent, nil
	}
	if !utf8.Valid(cell) {
		return 0, errNotUTF8
	}
	_, key := category(string(cell), mark)
	place, ok := l.keys[key]
	if !ok {
		return unseen, nil
	}
	// A model from elsewhere may have classes that differ only in letter case.
	if exact := slices.Index(l.names, string(cell)); exact >= 0 && mark != decimalComma {
		place = exact
	}
	if len(l.spelt) < 4*len(l.names) && len(cell) < 256 {
		l.spelt[string(cell)] = place
	}
	return place, nil
}
