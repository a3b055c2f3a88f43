package rprop

import (
	"fmt"
	"math"
	"slices"
)

// Metrics says how well a model predicts some rows. The fields of other tasks are zero.
type Metrics struct {
	Rows int

	// Accuracy is the share of rows whose likeliest class is right. For
	// [MultiLabel] it is the share of labels that are right, at a probability of ½.
	Accuracy float64
	// ExactMatch is the share of rows that are right in every label.
	ExactMatch float64
	// LogLoss is the mean of −ln p over rows (and labels), where p is the
	// probability given to the truth, but at least 1e-15.
	LogLoss float64
	// Confusion[i][j] counts the rows of class i that were taken for class j, in
	// the order of [Model.Classes]; it is nil for more than 4096 classes. For
	// [MultiLabel] it counts labels, as absent (0) or present (1).
	Confusion [][]int

	// Residuals covers all outputs of a regression; its R2 is the mean of theirs.
	Residuals
	// PerOutput covers each output of a regression alone.
	PerOutput []Residuals
}

// Residuals summarises a regression's errors, each a prediction less its target.
type Residuals struct {
	RMSE      float64 // root of the mean square
	MAE       float64 // mean magnitude
	MeanError float64 // positive if predictions are too high
	MaxError  float64 // largest magnitude
	// R2 is the share of the targets' variance that is explained. For a constant
	// target it is 1 if every prediction is exact, and otherwise 0.
	R2 float64
}

// Evaluate measures the model on the rows x, with targets y as [Evaluator.Add] takes them.
func (m *Model[T]) Evaluate(x, y [][]T) (Metrics, error) {
	e := m.NewEvaluator()
	if err := e.Add(x, y); err != nil {
		return Metrics{}, err
	}
	return e.Metrics()
}

// EvaluateClasses measures a classifier on the rows x, whose true classes are labels.
func (m *Model[T]) EvaluateClasses(x [][]T, labels []int) (Metrics, error) {
	e := m.NewEvaluator()
	if err := e.AddClasses(x, labels); err != nil {
		return Metrics{}, err
	}
	return e.Metrics()
}

// Evaluator measures a model batch by batch, in memory that does not grow with the
// rows. How they are split does not change the result, and a batch that gives an
// error is not counted. It is for one goroutine at a time.
type Evaluator[T Float] struct {
	model       *Model[T]
	rows, exact int
	logLoss     float64
	decisions   map[decision]int
	columns     []residualSums
}

type decision struct{ truth, predicted int }

// NewEvaluator returns an Evaluator of m that has seen no rows.
func (m *Model[T]) NewEvaluator() *Evaluator[T] {
	return &Evaluator[T]{model: m, decisions: map[decision]int{}, columns: make([]residualSums, m.Outputs())}
}

// Add counts the rows x. Each row of y has a target for every output: a value for
// regression, and otherwise a probability, usually 0 or 1.
func (e *Evaluator[T]) Add(x, y [][]T) error {
	if err := e.checkTargets(y); err != nil {
		return err
	}
	predictions, err := e.predict(x, len(y))
	if err != nil {
		return err
	}
	for row, predicted := range predictions {
		switch e.model.Task() {
		case Regression:
			for i, target := range y[row] {
				e.columns[i].add(float64(predicted[i]), float64(target), e.rows)
			}
		case Classification:
			e.decide(argMax(y[row]), argMax(predicted))
			for i, target := range y[row] {
				e.logLoss += surprise(float64(target), float64(predicted[i]))
			}
		case MultiLabel:
			e.addLabels(predicted, y[row])
		}
		e.rows++
	}
	return nil
}

// AddClasses counts the rows x, whose true classes are labels. Each must be one
// of [Model.Classes].
func (e *Evaluator[T]) AddClasses(x [][]T, labels []int) error {
	if task := e.model.Task(); task != Classification {
		return fmt.Errorf("%w: class labels for a %v model", ErrSetting, task)
	}
	classes, truths := e.model.Classes(), make([]int, len(labels))
	for row, label := range labels {
		var known bool
		if truths[row], known = slices.BinarySearch(classes, label); !known {
			return fmt.Errorf("%w: row %d has the label %d, which is not one of the model's classes", ErrSetting, row, label)
		}
	}
	predictions, err := e.predict(x, len(labels))
	if err != nil {
		return err
	}
	for row, predicted := range predictions {
		e.decide(truths[row], argMax(predicted))
		e.logLoss += surprise(1, float64(predicted[truths[row]]))
		e.rows++
	}
	return nil
}

// Metrics returns the measures of all rows so far, or [ErrShape] if there were none.
func (e *Evaluator[T]) Metrics() (Metrics, error) {
	if e.rows == 0 {
		return Metrics{}, fmt.Errorf("%w: no rows to evaluate", ErrShape)
	}
	m := Metrics{Rows: e.rows}
	switch e.model.Task() {
	case Regression:
		m.Residuals, m.PerOutput = summariseResiduals(e.columns, e.rows)
	case Classification:
		e.summariseDecisions(&m, e.model.Outputs())
	case MultiLabel:
		e.summariseDecisions(&m, 2)
	}
	return m, nil
}

func (e *Evaluator[T]) predict(x [][]T, targets int) ([][]T, error) {
	if len(x) != targets {
		return nil, fmt.Errorf("%w: %d rows of inputs, but %d targets", ErrShape, len(x), targets)
	}
	if len(x) == 0 {
		return nil, nil
	}
	return e.model.Predict(x)
}

func (e *Evaluator[T]) checkTargets(y [][]T) error {
	for row, targets := range y {
		if len(targets) != e.model.Outputs() {
			return fmt.Errorf("%w: row %d has %d targets, but the model has %d outputs", ErrShape, row, len(targets), e.model.Outputs())
		}
		for column, target := range targets {
			if !finite(float64(target)) {
				return fmt.Errorf("%w: the target in row %d, column %d is %v", ErrNotFinite, row, column, target)
			}
			if e.model.Task() != Regression && (target < 0 || target > 1) {
				return fmt.Errorf("%w: the target in row %d, column %d is %v, not a probability", ErrSetting, row, column, target)
			}
		}
	}
	return nil
}

func (e *Evaluator[T]) decide(truth, predicted int) {
	e.decisions[decision{truth, predicted}]++
	if truth == predicted {
		e.exact++
	}
}

func (e *Evaluator[T]) addLabels(predicted, targets []T) {
	present := func(p T) int { return argMax([]T{0.5, p}) }
	exact := true
	for i, target := range targets {
		d := decision{present(target), present(predicted[i])}
		e.decisions[d]++
		exact = exact && d.truth == d.predicted
		t, p := float64(target), float64(predicted[i])
		e.logLoss += surprise(t, p) + surprise(1-t, 1-p)
	}
	if exact {
		e.exact++
	}
}

func (e *Evaluator[T]) summariseDecisions(m *Metrics, classes int) {
	const maxConfusionClasses = 4096
	if classes <= maxConfusionClasses {
		m.Confusion = slices.Collect(slices.Chunk(make([]int, classes*classes), classes))
	}
	var right, all float64
	for d, count := range e.decisions {
		if m.Confusion != nil {
			m.Confusion[d.truth][d.predicted] = count
		}
		if d.truth == d.predicted {
			right += float64(count)
		}
		all += float64(count)
	}
	m.Accuracy, m.LogLoss, m.ExactMatch = right/all, e.logLoss/all, float64(e.exact)/float64(e.rows)
}

// surprise is one term of a cross-entropy.
func surprise(target, probability float64) float64 {
	const leastProbability = 1e-15
	return -target * math.Log(max(probability, leastProbability))
}

// residualSums accumulates one output of a regression.
type residualSums struct {
	sum, magnitudes, largest float64
	errorNorm, targetNorm    float64 // roots of sums of squares, which cannot overflow as the sums could
	// Targets are measured from the first, so that a mean of 1e9 costs no digits.
	origin, mean float64
}

// add counts a row after seen others, by Welford's update.
func (s *residualSums) add(predicted, target float64, seen int) {
	residual := predicted - target
	s.sum += residual
	s.magnitudes += math.Abs(residual)
	s.largest = max(s.largest, math.Abs(residual))
	s.errorNorm = math.Hypot(s.errorNorm, residual)

	if seen == 0 {
		s.origin = target
	}
	deviation, n := target-s.origin-s.mean, float64(seen+1)
	s.mean += deviation / n
	s.targetNorm = math.Hypot(s.targetNorm, deviation*math.Sqrt((n-1)/n))
}

func (s *residualSums) residuals(rows float64) Residuals {
	r := Residuals{RMSE: s.errorNorm / math.Sqrt(rows), MAE: s.magnitudes / rows, MeanError: s.sum / rows, MaxError: s.largest}
	if s.errorNorm == 0 {
		r.R2 = 1
	} else if s.targetNorm > 0 {
		ratio := s.errorNorm / s.targetNorm
		r.R2 = 1 - ratio*ratio
	}
	return r
}

func summariseResiduals(columns []residualSums, rows int) (all Residuals, each []Residuals) {
	n := float64(len(columns))
	for _, column := range columns {
		r := column.residuals(float64(rows))
		each = append(each, r)
		all.RMSE = math.Hypot(all.RMSE, r.RMSE/math.Sqrt(n))
		all.MAE += r.MAE / n
		all.MeanError += r.MeanError / n
		all.MaxError = max(all.MaxError, r.MaxError)
		all.R2 += r.R2 / n
	}
	return all, each
}
