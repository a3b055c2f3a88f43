package rprop

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rprop/rprop/kernel"
	"github.com/rprop/rprop/network"
	"github.com/rprop/rprop/parallel"
)

// examples is a caller's rows, checked and viewed as matrices.
type examples[T Float] struct {
	ownSet[T]
	inputs, targets network.Matrix[T]
	classes         []int     // for each row, the index of its label
	weights         []float64 // nil for all ones
}

// problem is all that Fit settles before it trains.
type problem[T Float] struct {
	brief
	// The splits index these two, which are the same unless the caller gave both.
	training, validation *examples[T]
	used                 []int // the rows of training, with a weight above zero
	splits               []split
	targets              []columnSummary // over the rows that are used
	spec                 ModelSpec       // without networks
}

func newProblem[T Float](given ownSet[T], opts *Options, began time.Time) (p *problem[T], err error) {
	p = &problem[T]{brief: brief{opts: opts, began: began}, spec: ModelSpec{Task: opts.task(), Metadata: opts.Metadata}}
	if opts.Precision == Float64 {
		p.spec.Precision = Float64
	}
	if start := opts.Start; start != nil {
		p.spec.Input, p.spec.Output, p.spec.Classes = start.Input, start.Output, start.Classes
		if opts.Metadata == nil {
			p.spec.Metadata = start.Metadata
		}
	}
	if given.labels != nil {
		if err := p.findClasses(given.labels); err != nil {
			return nil, err
		}
	}
	if p.training, err = p.view(given, opts.RowWeights); err != nil {
		return nil, err
	}
	if p.validation, err = p.viewValidation(); err != nil {
		return nil, fmt.Errorf("validation set: %w", err)
	}
	p.used = p.training.weightyRows()
	return p, nil
}

// plan chooses the recipe, the splits and the scaling. It hurries once stop is closed.
func (p *problem[T]) plan(stop <-chan struct{}) (err error) {
	e, validation := p.training, p.opts.Validation
	if p.byHeart {
		validation = NoValidation()
	}
	pool := parallel.NewPool(cmp.Or(p.opts.Workers, kernel.Cores()))
	defer pool.Close()
	p.targets = e.summarise(stop, pool, e.targets, p.used)
	p.recipe = newRecipe(p.opts, validation, shape{
		task: p.spec.Task, rows: len(p.used), inputs: e.inputs.Columns(), outputs: e.targets.Columns(),
		weight: e.totalWeight(p.used), guessLoss: guessLoss(p.spec.Task, p.targets),
	})
	if p.splits, err = p.split(p.recipe.validation); err == nil && p.opts.Start == nil {
		p.learnScaling(stop, pool)
	}
	return err
}

func (p *problem[T]) findClasses(labels []int) error {
	if start := p.opts.Start; start != nil {
		if start.Classes == nil {
			p.spec.Classes = upTo(start.Networks[0].Outputs())
		}
		return nil
	}
	seen := map[int]bool{}
	for _, label := range slices.Concat(labels, p.opts.Classes) {
		seen[label] = true
	}
	if p.spec.Classes = slices.Sorted(maps.Keys(seen)); len(seen) == 1 {
		return fmt.Errorf("%w: every row has the label %d, and a classifier needs two classes", ErrShape, labels[0])
	}
	return nil
}

func (p *problem[T]) view(given ownSet[T], rowWeights []float64) (*examples[T], error) {
	e := &examples[T]{ownSet: given, inputs: network.Rows(given.x), targets: network.Rows(given.y), weights: rowWeights}
	rows := given.rows()
	switch targets := len(given.y) + len(given.labels); {
	case rows == 0:
		return nil, fmt.Errorf("%w: the data has no rows", ErrShape)
	case targets != rows:
		return nil, fmt.Errorf("%w: %d rows of inputs, but %d of targets", ErrShape, rows, targets)
	}
	if err := network.CheckRowWeights(rowWeights, rows); err != nil {
		return nil, err
	}
	if given.labels != nil {
		if err := e.classify(p.spec.Classes, p.opts.ClassWeights); err != nil {
			return nil, err
		}
	}
	inputs, outputs := e.inputs.Columns(), e.targets.Columns()
	if start := p.opts.Start; start != nil {
		inputs, outputs = start.Networks[0].Inputs(), start.Networks[0].Outputs()
	} else if p.training != nil {
		inputs, outputs = p.training.inputs.Columns(), p.training.targets.Columns()
	}
	if err := cmp.Or(e.inputs.Check("input", inputs), e.targets.Check("target", outputs)); err != nil {
		return nil, err
	}
	if e.weights != nil && slices.Max(e.weights) == 0 {
		return nil, fmt.Errorf("%w: every row has weight zero", ErrSetting)
	}
	if p.spec.Task != Regression {
		return e, checkProbabilities(given.y, p.spec.Task)
	}
	return e, nil
}

func checkProbabilities[T Float](y [][]T, task Task) error {
	for r, row := range y {
		if task == Classification && len(row) == 1 {
			return fmt.Errorf("%w: classification needs a target for each class; FitClasses takes labels", ErrShape)
		}
		if c := slices.IndexFunc(row, func(v T) bool { return v < 0 || v > 1 }); c >= 0 {
			return fmt.Errorf("%w: target row %d, column %d is %v, not a probability", ErrSetting, r, c, row[c])
		}
	}
	return nil
}

func (p *problem[T]) viewValidation() (*examples[T], error) {
	if p.opts.Validation.method != byOwnSet {
		return p.training, nil
	}
	given, ok := p.opts.Validation.set.(ownSet[T])
	if !ok {
		return nil, fmt.Errorf("%w: its rows are not of %T, as the training rows are", ErrSetting, T(0))
	}
	if given.rows() > 0 && (given.labels == nil) != (p.training.labels == nil) {
		return nil, fmt.Errorf("%w: ValidateOn goes with Fit, and ValidateOnClasses with FitClasses", ErrSetting)
	}
	return p.view(given, nil)
}

// classify turns the labels into targets, and applies their weights.
func (e *examples[T]) classify(classes []int, classWeights map[int]float64) error {
	e.classes = make([]int, len(e.labels))
	for r, label := range e.labels {
		var known bool
		if e.classes[r], known = slices.BinarySearch(classes, label); !known {
			return fmt.Errorf("%w: row %d has the label %d, which is not one of the model's classes", ErrSetting, r, label)
		}
	}
	e.targets = network.OneHot[T](e.classes, len(classes))
	if len(classWeights) == 0 {
		return nil
	}
	factors := slices.Repeat([]float64{1}, len(classes))
	for _, label := range slices.Sorted(maps.Keys(classWeights)) {
		class, known := slices.BinarySearch(classes, label)
		if !known {
			return fmt.Errorf("%w: there is a weight for class %d, but no such class", ErrSetting, label)
		}
		if factors[class] = classWeights[label]; factors[class] < 0 || !finite(factors[class]) {
			return fmt.Errorf("%w: class %d has weight %v", ErrSetting, label, factors[class])
		}
	}
	weights := pick(factors, e.classes)
	for r := range weights {
		weights[r] *= e.weight(r)
	}
	e.weights = weights
	return network.CheckRowWeights(weights, len(weights)) // a product may be too large
}

func (e *examples[T]) weight(row int) float64 {
	if e.weights == nil {
		return 1
	}
	return e.weights[row]
}

func (e *examples[T]) weightyRows() []int {
	return slices.DeleteFunc(upTo(e.rows()), func(r int) bool { return e.weight(r) == 0 })
}

// packedSplit is a split in the kernels' layout. Without validation rows, both
// fields are the same.
type packedSplit[P Float] struct{ training, validation *network.Data[P] }

func packSplits[P, T Float](p *problem[T], stop <-chan struct{}) ([]packedSplit[P], error) {
	pack := func(e *examples[T], rows []int) (*network.Data[P], error) {
		return network.Pack[P](e.inputs, e.targets, network.PackOptions{
			Weights: e.weights, Rows: rows, Workers: p.opts.Workers, Stop: stop,
			Input: p.spec.Input, Output: p.spec.Output,
		})
	}
	packed := make([]packedSplit[P], len(p.splits))
	for i, s := range p.splits {
		training, err := pack(p.training, s.training)
		if err != nil {
			return nil, err
		}
		packed[i] = packedSplit[P]{training, training}
		if s.validation == nil {
			continue
		}
		if packed[i].validation, err = pack(p.validation, s.validation); err != nil {
			if p.validation != p.training {
				err = fmt.Errorf("validation set: %w", err)
			}
			return nil, err
		}
	}
	return packed, nil
}

func upTo(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}
