package rprop

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/rprop/rprop/internal/measure"
	"github.com/rprop/rprop/internal/memory"
	"github.com/rprop/rprop/internal/task"
	"github.com/rprop/rprop/network"
)

// Metrics says how well a model predicts some rows. The fields of other tasks are zero.
type Metrics struct {
	Rows int

	// Accuracy is the share of rows whose chosen class is right: the likeliest one,
	// unless [Evaluator.SetThreshold] says otherwise. For [MultiLabel] it is the share
	// of labels that are right, each chosen above a probability of ½.
	Accuracy float64
	// ExactMatch is the share of rows that are right in every label.
	ExactMatch float64
	// LogLoss is the mean of −ln p over rows (and labels), where p is the
	// probability given to the truth, but at least 1e-15.
	LogLoss float64
	// Confusion[i][j] counts the rows of class i that were taken for class j, in
	// the order of [Model.Classes]; it is nil for more than 1024 classes. For
	// [MultiLabel] it counts labels, as absent (0) or present (1).
	Confusion [][]int
	// PerClass covers each class, or label, against the rest.
	PerClass []ClassMetrics
	// AUC and AveragePrecision are those of the second of two classes, and otherwise
	// the means over the classes that are ranked. They are zero unless Ranked is set.
	Ranked                bool
	AUC, AveragePrecision float64

	// Residuals covers all outputs of a regression; its R2 is the mean of theirs. Of a
	// model's quantiles it covers the one nearest the median.
	Residuals
	// PerOutput covers each target of a regression alone.
	PerOutput []Residuals
	// Deviance is the mean Poisson deviance, for a model trained with that loss.
	Deviance float64
	// Pinball is the mean of PerQuantile's. Coverage is the share of targets from the
	// lowest to the highest of several quantiles.
	Pinball, Coverage float64
	PerQuantile       []QuantileMetrics
}

// ClassMetrics measures one class, or label, against the rest.
type ClassMetrics struct {
	Rows int // that are of the class
	// Precision is the share of the rows chosen that are of the class, Recall the share of
	// the class that is chosen, and F1 their harmonic mean. A share of no rows is zero.
	Precision, Recall, F1 float64
	// Ranked is set if there are rows both in and out of the class, and at most 1024
	// classes. AUC is then the area under the ROC curve, and AveragePrecision that under
	// the precision-recall curve.
	Ranked                bool
	AUC, AveragePrecision float64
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

// QuantileMetrics measures the predictions of one quantile.
type QuantileMetrics struct {
	Quantile float64
	Pinball  float64 // the mean pinball loss
	Below    float64 // the share of targets at or below the prediction; ideally Quantile
}

// Curves shows how well the probabilities of one class rank the rows, and how true they are.
type Curves struct {
	// Points traces the ROC and precision-recall curves as the threshold falls. Points
	// that are too close to tell apart in a plot are left out.
	Points []CurvePoint
	// Calibration has up to ten bins of about equally many rows, by rising probability.
	Calibration []CalibrationBin
}

// CurvePoint is the result of choosing a class wherever its probability is at least Threshold.
type CurvePoint struct{ Threshold, FalsePositiveRate, Recall, Precision float64 }

// CalibrationBin compares the mean probability of some rows with the share that are of the class.
type CalibrationBin struct {
	Predicted, Observed float64
	Rows                int
}

// Evaluate measures the model on the rows x, with targets y as [Evaluator.Add] takes them.
func (m *Model[T]) Evaluate(x, y [][]T) (Metrics, error) {
	return m.evaluate(network.Rows(x), network.Rows(y))
}

// EvaluateClasses measures a classifier on the rows x, whose true classes are labels.
func (m *Model[T]) EvaluateClasses(x [][]T, labels []int) (Metrics, error) {
	y, err := m.classTargets(labels)
	if err != nil {
		return Metrics{}, err
	}
	return m.evaluate(network.Rows(x), y)
}

func (m *Model[T]) evaluate(x, y network.Matrix[T]) (Metrics, error) {
	e := m.NewEvaluator()
	if err := e.AddMatrix(x, y); err != nil {
		return Metrics{}, err
	}
	return e.Metrics()
}

func (m *Model[T]) classTargets(labels []int) (network.Matrix[T], error) {
	if err := m.checkClassifier(); err != nil {
		return network.Matrix[T]{}, err
	}
	indexes, err := task.ClassIndexes(m.spec.Classes, labels)
	return network.OneHot[T](indexes, m.outputs), err
}

func (m *Model[T]) checkTargets(y network.Matrix[T], rows int) error {
	if m == nil || m.predictor == nil {
		return errZeroModel
	}
	if y.Len() != rows {
		return fmt.Errorf("%w: %d rows of inputs, but %d targets", ErrShape, rows, y.Len())
	}
	targets := m.outputs
	if len(m.spec.Quantiles) > 0 {
		targets = 1
	}
	if err := y.Check("target", targets); err != nil || y.Labels() != nil {
		return err
	}
	if m.spec.Loss == network.Poisson {
		return task.CheckCounts(y)
	}
	return task.CheckValues(m.spec.Task, "target", y)
}

// predictChunks passes use the predictions and targets of a few rows at a time.
func (m *Model[T]) predictChunks(x, y network.Matrix[T], use func(predicted []T, y network.Matrix[T])) error {
	if err := x.Check("input", m.inputs); err != nil {
		return err
	}
	size := min(measure.ChunkRows(m.outputs), x.Len())
	buffer := make([]T, size*m.outputs)
	for first := 0; first < x.Len(); first += size {
		end := min(first+size, x.Len())
		predicted := buffer[:(end-first)*m.outputs]
		if err := m.predict(predicted, x.Slice(first, end)); err != nil {
			if first > 0 {
				err = fmt.Errorf("counting from row %d: %w", first, err)
			}
			return cmp.Or(m.encoder.FirstFault(x), err)
		}
		use(predicted, y.Slice(first, end))
	}
	return nil
}

// Evaluator measures a model batch by batch. How the rows are split does not change
// the result, and a batch that gives an error is not counted. It is for one goroutine
// at a time.
//
// Its memory stops growing at some tens of megabytes. So beyond four million
// probabilities, close ones tie in AUC, average precision and curves; and beyond a
// million targets, [Evaluator.Sample] and part of [Evaluator.Baseline] draw on a sample.
type Evaluator[T Float] struct {
	model   *Model[T]
	rows    int
	values  *measure.Regression[T] // one of these two is nil
	classes *measure.Classification[T]
}

// NewEvaluator returns an Evaluator of m that has seen no rows.
func (m *Model[T]) NewEvaluator() *Evaluator[T] {
	if m.spec.Task == Regression {
		return &Evaluator[T]{model: m, values: measure.NewRegression[T](m.outputs, m.spec.Quantiles, m.spec.Loss == network.Poisson)}
	}
	return &Evaluator[T]{model: m, classes: measure.NewClassification[T](m.outputs, m.spec.Task == MultiLabel)}
}

// SetThreshold chooses a label, or the second of two classes, wherever its probability
// is at least p. It must be called before any row is added.
func (e *Evaluator[T]) SetThreshold(p float64) error {
	switch {
	case e.classes == nil || e.model.Task() == Classification && e.model.Outputs() != 2:
		return fmt.Errorf("%w: a threshold needs a model of two classes, or of labels", ErrSetting)
	case !(p >= 0 && p <= 1):
		return fmt.Errorf("%w: the threshold %v is not a probability", ErrSetting, p)
	case e.rows > 0:
		return fmt.Errorf("%w: a threshold must be set before any row is added", ErrSetting)
	}
	e.classes.Threshold = T(p)
	return nil
}

// Add counts the rows x. Each row of y has a target for every output: a value for
// regression, and otherwise a probability, usually 0 or 1. Quantiles share one target.
func (e *Evaluator[T]) Add(x, y [][]T) error { return e.AddMatrix(network.Rows(x), network.Rows(y)) }

// AddClasses counts the rows x, whose true classes are labels. Each must be one
// of [Model.Classes].
func (e *Evaluator[T]) AddClasses(x [][]T, labels []int) error {
	y, err := e.model.classTargets(labels)
	if err != nil {
		return err
	}
	return e.AddMatrix(network.Rows(x), y)
}

// AddMatrix is [Evaluator.Add] for any matrices. For classes, y may be a
// [network.OneHot] of their places in [Model.Classes].
func (e *Evaluator[T]) AddMatrix(x, y network.Matrix[T]) error {
	if err := e.model.checkTargets(y, x.Len()); err != nil {
		return err
	}
	// A bad row may follow chunks that have been counted. A first batch is then undone;
	// a later one has to be tried beforehand.
	first := e.rows == 0
	if !first && x.Len() > measure.ChunkRows(e.model.outputs) {
		if err := e.model.predictChunks(x, y, func([]T, network.Matrix[T]) {}); err != nil {
			return err
		}
	}
	err := e.model.predictChunks(x, y, e.count)
	if err != nil && first {
		e.reset()
	}
	return err
}

func (e *Evaluator[T]) reset() {
	fresh := e.model.NewEvaluator()
	if e.classes != nil {
		fresh.classes.Threshold = e.classes.Threshold
	}
	*e = *fresh
}

// AddPredictions is [Evaluator.AddMatrix] for predictions that have been made already,
// back to back as [Model.PredictFlat] gives them.
func (e *Evaluator[T]) AddPredictions(predicted []T, y network.Matrix[T]) error {
	if err := e.model.checkTargets(y, y.Len()); err != nil {
		return err
	}
	if int64(len(predicted)) != int64(y.Len())*int64(e.model.outputs) {
		return fmt.Errorf("%w: %d predictions, not %d rows of %d", ErrShape, len(predicted), y.Len(), e.model.outputs)
	}
	if err := task.CheckValues(e.model.Task(), "prediction", network.Flat(predicted, e.model.outputs)); err != nil {
		return err
	}
	e.count(predicted, y)
	return nil
}

func (e *Evaluator[T]) count(predicted []T, y network.Matrix[T]) {
	outputs, buffer, labels := e.model.outputs, make([]T, y.Columns()), y.Labels()
	if e.values != nil {
		e.values.Reserve(y.Len())
	} else {
		e.classes.Reserve(y.Len())
	}
	for r := range y.Len() {
		switch row := predicted[r*outputs:][:outputs]; {
		case e.values != nil:
			e.values.Add(row, y.RowInto(buffer, r))
		case labels != nil && e.model.Task() == Classification:
			e.classes.AddClass(row, labels[r])
		default:
			e.classes.Add(row, y.RowInto(buffer, r))
		}
	}
	e.rows += y.Len()
}

// Metrics returns the measures of all rows so far, or [ErrShape] if there were none.
func (e *Evaluator[T]) Metrics() (Metrics, error) {
	return e.metrics(e.values.Scores, e.classes.Scores)
}

// Baseline returns the measures of always guessing the constant that suits these same
// rows best: the targets' means, their quantiles, or each class's share of the rows.
func (e *Evaluator[T]) Baseline() (Metrics, error) {
	return e.metrics(e.values.Baseline, e.classes.Baseline)
}

func (e *Evaluator[T]) metrics(values func() measure.RegressionScores, classes func() measure.ClassScores) (Metrics, error) {
	if e.rows == 0 {
		return Metrics{}, fmt.Errorf("%w: no rows to evaluate", ErrShape)
	}
	if e.values != nil {
		s := values()
		return Metrics{
			Rows: e.rows, Residuals: Residuals(s.All), Deviance: s.Deviance, Pinball: s.Pinball, Coverage: s.Coverage,
			PerOutput:   convertEach(s.PerOutput, func(r measure.Residuals) Residuals { return Residuals(r) }),
			PerQuantile: convertEach(s.PerQuantile, func(q measure.QuantileScore) QuantileMetrics { return QuantileMetrics(q) }),
		}, nil
	}
	s := classes()
	return Metrics{
		Rows: e.rows, Accuracy: s.Accuracy, ExactMatch: s.ExactMatch, LogLoss: s.LogLoss, Confusion: s.Confusion,
		Ranked: s.Ranked, AUC: s.AUC, AveragePrecision: s.AveragePrecision,
		PerClass: convertEach(s.PerClass, func(c measure.ClassScore) ClassMetrics { return ClassMetrics(c) }),
	}, nil
}

// Curves returns those of one output, whose [ClassMetrics] must be Ranked.
func (e *Evaluator[T]) Curves(output int) (Curves, error) {
	if e.classes == nil || output < 0 || output >= e.model.outputs {
		return Curves{}, fmt.Errorf("%w: the model has no class or label at output %d", ErrSetting, output)
	}
	points, bins, ranked := e.classes.Curves(output)
	if !ranked {
		return Curves{}, fmt.Errorf("%w: curves need rows both in and out of the class, and at most %d classes", ErrShape, measure.MaxRanked)
	}
	return Curves{
		Points:      convertEach(points, func(p measure.Point) CurvePoint { return CurvePoint(p) }),
		Calibration: convertEach(bins, func(b measure.Bin) CalibrationBin { return CalibrationBin(b) }),
	}, nil
}

// Sample returns the targets and predictions of one output of a regression, for a
// uniform choice of at most so many rows. Both are nil if there is no such output.
func (e *Evaluator[T]) Sample(output, most int) (targets, predictions []float64) {
	if e.values == nil || output < 0 || output >= e.model.outputs {
		return nil, nil
	}
	return e.values.Sample(output, most)
}

// ImportanceOptions are the optional parts of [Model.Importance].
type ImportanceOptions struct {
	// Repeats is the shuffles to average over. The default is 5, or as few as cover 50,000 rows.
	Repeats int
	Seed    uint64
	// Groups lists columns to shuffle together, such as the one-hot inputs of a category.
	// Nil is each column alone. Sparse columns count on from the dense ones.
	Groups [][]int
}

// Importance returns the permutation importance of each column, or group: how much
// the model's error on x and y rises when its values are shuffled among the rows. The
// error is the LogLoss, Pinball or Deviance of [Metrics], or failing those the RMSE.
// Columns that tell the same hide each other's importance, unless they are grouped.
func (m *Model[T]) Importance(ctx context.Context, x, y network.Matrix[T], opts ImportanceOptions) ([]float64, error) {
	if err := cmp.Or(m.checkTargets(y, x.Len()), x.Check("input", m.inputs)); err != nil {
		return nil, err
	}
	columns := m.inputs + x.SparseWidth()
	groups, group := columns, func(g int) []int { return []int{g} }
	if opts.Groups != nil {
		groups, group = len(opts.Groups), func(g int) []int { return opts.Groups[g] }
	}
	switch {
	case x.Len() == 0:
		return nil, fmt.Errorf("%w: no rows to evaluate", ErrShape)
	case opts.Repeats < 0:
		return nil, fmt.Errorf("%w: %d repeats", ErrSetting, opts.Repeats)
	case slices.ContainsFunc(slices.Concat(opts.Groups...), func(c int) bool { return c < 0 || c >= columns }):
		return nil, fmt.Errorf("%w: a group has a column outside 0 to %d", ErrShape, columns-1)
	}
	need := 8 * (2*int64(groups) + 4*int64(x.Len()))
	if err := cmp.Or(m.encoder.FirstFault(x), memory.Check(need, fmt.Sprintf("the importance of %d columns", groups))); err != nil {
		return nil, err
	}
	p := measure.Permutation[T]{
		X: x, Y: y, Outputs: m.outputs, Predict: m.predict, With: m.predictorWith,
		Parts: measure.Parts{Encoding: m.spec.encoding(), Input: m.spec.Input, Networks: m.predictor.InFloat64()},
		Loss:  measure.NewLoss(m.spec.Task, m.spec.Quantiles, m.spec.Loss == network.Poisson, y),
	}
	const mostRepeats, ampleRows = 5, 50_000
	return p.Importance(ctx, groups, group, cmp.Or(opts.Repeats, min(1+(ampleRows-1)/x.Len(), mostRepeats)), opts.Seed)
}

// predictorWith returns that of a model like m, but for some parts.
func (m *Model[T]) predictorWith(parts measure.Parts) (measure.Predictor[T], error) {
	spec := m.spec
	spec.Input, spec.Networks = parts.Input, parts.Networks
	spec.setEncoding(parts.Encoding)
	other, err := NewModel[T](spec)
	if err != nil {
		return nil, err
	}
	return other.predict, nil
}

func convertEach[From, To any](values []From, convert func(From) To) (converted []To) {
	for _, v := range values {
		converted = append(converted, convert(v))
	}
	return converted
}
