package dataset

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"

	"github.com/rprop/rprop/internal/scratch"
)

// encodeTargets chooses the task, and returns the targets or the labels.
func (l *loader[T]) encodeTargets(stored *storedEncoding, task Task) (y []float64, labels []int, err error) {
	y = l.y.cells
	if task == Auto {
		task = l.task
	}
	if task == Auto {
		if task, l.summary.Reason, err = l.chooseTask(y); err != nil {
			return nil, nil, err
		}
		if l.summary.Reason != "" {
			l.summary.Overrule = "--task " + string(otherTask(task))
		}
	}
	stored.Task = task
	switch {
	case task == Regression:
		return y, nil, nil
	case task == Classification && len(l.targets) == 1:
		stored.Classes, labels, err = l.classify(y)
		return nil, labels, err
	}
	oneHot, err := l.yesOrNo(y, true)
	if err != nil || task == MultiLabel {
		return y, nil, err
	}
	if !oneHot {
		return nil, nil, errors.New("to classify by several targets, exactly one must be set in each row: choose one target, or the multilabel task")
	}
	if labels, err = scratch.Make[int](l.y.arena, l.summary.Rows); err != nil {
		return nil, nil, err
	}
	for row := range labels {
		l.y.touch(row * len(l.targets))
		labels[row] = onlyFlag(y[row*len(l.targets):][:len(l.targets)])
	}
	stored.Classes = numberedClasses(len(l.targets))
	if l.named() {
		for i, c := range l.targets {
			stored.Classes[i] = c.name
		}
	}
	return nil, labels, nil
}

// otherTask returns the task that numbers could as well have been for.
func otherTask(guess Task) Task {
	if guess == Regression {
		return Classification
	}
	return Regression
}

var className = regexp.MustCompile(`(?i)(^|[^\pL])(class|label|category|digit|species|type)(s|es)?($|[^\pL])`)

func (l *loader[T]) chooseTask(y []float64) (task Task, reason string, err error) {
	if len(l.targets) > 1 {
		oneHot, err := l.yesOrNo(y, false)
		switch {
		case err != nil && slices.ContainsFunc(l.targets, func(c *column) bool { return c.content == words }):
			return "", "", err
		case err != nil:
			return Regression, "", nil
		case oneHot:
			return Classification, "one-hot targets", nil
		}
		return MultiLabel, "yes-or-no targets", nil
	}
	target := l.targets[0]
	if target.content == words {
		if !target.forced && (target.terms.seldomRepeats() || target.terms.overflow) {
			fix := "choose another with --target"
			if target.padded {
				fix = "if it holds amounts, give --task regression"
			}
			return "", "", fmt.Errorf("the target %s holds text that seldom repeats, such as %s: %s", quote(target.name), quote(target.terms.terms[0].name), fix)
		}
		if target.padded {
			reason = "codes with leading zeros"
		}
		return Classification, reason, nil
	}
	values := distinctValues(y)
	if target.forced || len(values) < 2 || len(values) > maxClasses || slices.ContainsFunc(values, func(v float64) bool { return !isWhole(v) }) {
		return Regression, "", nil
	}
	k, lowest, highest := len(values), values[0], values[len(values)-1]
	reason = fmt.Sprintf("%d whole numbers from %s to %s", k, formatNumber(lowest), formatNumber(highest))
	// Codes are counted from the start, with few gaps. Scores such as 3 to 8 are not.
	coded := -1 <= lowest && lowest <= 1 && highest-lowest < 1.5*float64(k)
	fromLabelsFile := l.outputs > 0 && l.table == nil
	repeats := len(y) >= 2*k
	if k == 2 && len(y) > 2 || repeats && (k == 3 || className.MatchString(target.name) || coded && (k <= 20 || fromLabelsFile && len(y) >= 10*k)) {
		return Classification, reason, nil
	}
	if k > 20 && (!coded || !repeats) {
		reason = ""
	}
	return Regression, reason, nil
}

// distinctValues sorts the values of y, but stops at one more than there can be classes.
func distinctValues(y []float64) []float64 {
	seen := map[float64]bool{}
	for _, v := range y {
		if seen[v] = true; len(seen) > maxClasses {
			break
		}
	}
	return slices.Sorted(maps.Keys(seen))
}

func (l *loader[T]) classify(y []float64) (classes []string, labels []int, err error) {
	target := l.targets[0]
	if labels, err = scratch.Make[int](l.y.arena, len(y)); err != nil {
		return nil, nil, err
	}
	if target.content == words {
		if err := l.checkTerms(target); err != nil {
			return nil, nil, err
		}
		var places []int
		classes, places = target.terms.sorted()
		for i, code := range y {
			l.y.touch(i)
			labels[i] = places[int(code)]
		}
	} else {
		values := distinctValues(y)
		if len(values) > maxClasses {
			return nil, nil, fmt.Errorf("%w: %s has more than %d classes", ErrLimit, quote(target.name), maxClasses)
		}
		for _, v := range values {
			classes = append(classes, formatNumber(v))
		}
		for i, v := range y {
			l.y.touch(i)
			labels[i], _ = slices.BinarySearch(values, v)
		}
	}
	if len(classes) < 2 {
		return nil, nil, fmt.Errorf("the target %s is %s in every row, so there is nothing to learn", quote(target.name), quote(classes[0]))
	}
	return classes, labels, nil
}

// yesOrNo checks that y says yes or no, and if asked to, turns it into ones and zeros. It
// reports whether each row has exactly one yes. A column may say no as 0 or as -1, not both.
func (l *loader[T]) yesOrNo(y []float64, convert bool) (oneHot bool, err error) {
	oneHot = true
	noes, flags := slices.Repeat([]float64{math.NaN()}, len(l.targets)), make([]float64, len(l.targets))
	for first := 0; first < len(y); first += len(flags) {
		l.y.touch(first)
		for i, c := range l.targets {
			v, ok := y[first+i], false
			if c.content == words {
				flags[i], ok = truth(canonicalKey(c.terms.terms[int(v)].key))
			} else {
				if v != 1 && math.IsNaN(noes[i]) {
					noes[i] = v
				}
				flags[i], ok = max(v, 0), v == 1 || v == noes[i] && (v == 0 || v == -1)
			}
			if ok {
				continue
			}
			shown := formatNumber(v)
			if c.content == words {
				shown = c.terms.terms[int(v)].name
			}
			return false, fmt.Errorf("the target %s holds %s, which %w", quote(c.name), quote(shown), errNotYesOrNo)
		}
		if oneHot = oneHot && onlyFlag(flags) >= 0; convert {
			copy(y[first:], flags)
		}
	}
	return oneHot, nil
}

var errNotYesOrNo = errors.New("is not 1 or 0, true or false, or yes or no")

// onlyFlag returns the place of the only 1, or -1.
func onlyFlag(flags []float64) int {
	i := slices.Index(flags, 1)
	if slices.Contains(flags[i+1:], 1) {
		return -1
	}
	return i
}
