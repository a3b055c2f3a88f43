// Package task says what a model's outputs mean, and which targets suit them.
package task

import (
	"fmt"
	"math"
	"slices"

	"github.com/rprop/rprop/internal/enum"
	"github.com/rprop/rprop/kernel"
	"github.com/rprop/rprop/network"
)

// Task says what a model's outputs mean.
type Task int

// The tasks.
const (
	Regression Task = iota
	Classification
	MultiLabel
)

// The tasks' names, in files and on the command line.
const (
	RegressionName     = "regression"
	ClassificationName = "classification"
	MultiLabelName     = "multilabel"
)

// Names has the name of each task.
var Names = enum.Names[Task]{RegressionName, ClassificationName, MultiLabelName}

func (t Task) String() string { return Names.Of(t) }

// MarshalText returns the task's name.
func (t Task) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText sets the task from its name.
func (t *Task) UnmarshalText(name []byte) error { return Names.Parse(t, "task", name) }

// Activation returns the output activation that t needs. For regression, which may
// end in any, it is the usual one.
func Activation(t Task) network.Activation {
	return [...]network.Activation{Regression: network.Linear, Classification: network.Softmax, MultiLabel: network.Sigmoid}[t]
}

// ClassIndexes returns the place of each label among classes, which rise. That is labels
// itself, if each is its own place.
func ClassIndexes(classes, labels []int) ([]int, error) {
	misplaced := func(label int) bool { return label < 0 || label >= len(classes) || classes[label] != label }
	if len(labels) > 0 && !slices.ContainsFunc(labels, misplaced) {
		return labels, nil
	}
	indexes := make([]int, len(labels))
	for row, label := range labels {
		if !misplaced(label) {
			indexes[row] = label
			continue
		}
		var known bool
		if indexes[row], known = slices.BinarySearch(classes, label); !known {
			return nil, fmt.Errorf("%w: row %d has the label %d, which is not one of the model's classes", network.ErrSetting, row, label)
		}
	}
	return indexes, nil
}

// CheckTargets returns an error for the first target that is not finite or, unless t
// is Regression, not a probability. y must have passed its own Check. It reads every
// column, so class labels are better left to [ClassIndexes].
func CheckTargets[T network.Float](t Task, y network.Matrix[T]) error {
	if t == Classification && y.Len() > 0 && y.Columns() == 1 {
		return fmt.Errorf("%w: classification needs a target for each class; FitClasses takes labels", network.ErrShape)
	}
	return CheckValues(t, "target", y)
}

// CheckValues is [CheckTargets] for any number of columns, whose rows it calls by name.
func CheckValues[T network.Float](t Task, name string, y network.Matrix[T]) error {
	if t == Regression {
		return checkRange(name, y, math.Inf(-1), math.Inf(1), "")
	}
	return checkRange(name, y, 0, 1, "a probability")
}

// CheckCounts is [CheckTargets] for the Poisson loss, whose targets are never negative.
func CheckCounts[T network.Float](y network.Matrix[T]) error {
	return checkRange("target", y, 0, math.Inf(1), "a count")
}

func checkRange[T network.Float](name string, y network.Matrix[T], least, most float64, kind string) error {
	buffer := make([]T, y.Columns())
	for r := range y.Len() {
		for c, v := range y.RowInto(buffer, r) {
			if !kernel.Finite(v) {
				return fmt.Errorf("%w: %s row %d, column %d is %v", network.ErrNotFinite, name, r, c, v)
			}
			if float64(v) < least || float64(v) > most {
				return fmt.Errorf("%w: %s row %d, column %d is %v, not %s", network.ErrSetting, name, r, c, v, kind)
			}
		}
	}
	return nil
}
