package table

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"sync"

	"github.com/rprop/rprop"
	"github.com/rprop/rprop/dataset"
)

// Decision says how probabilities become classes or labels. The zero Decision
// takes the likeliest.
type Decision struct {
	// Threshold is the least probability at which the positive one of two classes,
	// or each label, is chosen.
	Threshold *float64
	// Positive names that class. The default is the second.
	Positive string
}

// Check returns an error unless d makes sense for m.
func (d Decision) Check(m *Model) error {
	_, err := m.threshold(d)
	return err
}

// threshold returns the least probability at which d chooses the second class or a label.
func (m *Model) threshold(d Decision) (*float64, error) {
	binary, positive := m.Task() == dataset.Classification && len(m.outputs) == 2, 1
	if d.Positive != "" {
		var err error
		if positive, err = classIndex(m.encoding, d.Positive); err != nil {
			return nil, err
		} else if !binary {
			return nil, fmt.Errorf("%w: a positive class is one of two, and the model has %d", rprop.ErrSetting, len(m.outputs))
		}
	}
	switch {
	case d.Threshold == nil:
		return nil, nil
	case !binary && m.Task() != dataset.MultiLabel:
		return nil, fmt.Errorf("%w: a threshold needs a model of two classes, or of labels", rprop.ErrSetting)
	case !(*d.Threshold >= 0 && *d.Threshold <= 1):
		return nil, fmt.Errorf("%w: the threshold is %v, but must be from 0 to 1", rprop.ErrSetting, *d.Threshold)
	case positive == 0:
		return new(math.Nextafter(1-*d.Threshold, 1)), nil
	}
	return d.Threshold, nil
}

// Summary is what was understood of a file that a model ran on.
type Summary struct {
	dataset.Summary
	// Outside counts the rows with a value far outside the range of the training
	// rows, and FirstOutside is the line of the first.
	Outside, FirstOutside int
}

// Remarks returns what a user should hear about the file, a line for each matter.
func (s Summary) Remarks() []string {
	remarks := s.Summary.Remarks()
	if s.Outside > 0 {
		remarks = append(remarks, fmt.Sprintf("far outside the training range: %d of %d rows, first on line %d", s.Outside, s.Rows, s.FirstOutside))
	}
	return remarks
}

// WritePredictions writes CSV with a header and a line for each row of src: the
// predictions, any probabilities, and then the columns in [dataset.Source.Keep].
// It uses all cores, and memory that does not grow with the file.
func (m *Model) WritePredictions(ctx context.Context, w io.Writer, src dataset.Source, d Decision) (Summary, error) {
	threshold, err := m.threshold(d)
	if err != nil {
		return Summary{}, err
	}
	reader, err := dataset.NewReader(src, m.encoding)
	if err != nil {
		return Summary{}, err
	}
	defer reader.Close()
	p := batchPredictor{model: m}
	err = reader.WritePredictions(ctx, w, dataset.PredictionOptions{Quantiles: m.numeric.Quantiles(), Threshold: threshold}, p.predict)
	return p.summary(reader), err
}

// Evaluation says how well a model predicts some rows.
type Evaluation struct {
	rprop.Metrics
	// Baseline measures the best constant prediction for the same rows.
	Baseline rprop.Metrics
	Summary  Summary
	// Evaluator has counted the rows, and gives their curves.
	Evaluator *rprop.Evaluator[float64]
}

// Evaluate measures the model on the rows of src, which must hold its targets.
func (m *Model) Evaluate(ctx context.Context, src dataset.Source, d Decision) (*Evaluation, error) {
	e := &Evaluation{Evaluator: m.numeric.NewEvaluator()}
	threshold, err := m.threshold(d)
	if threshold != nil {
		err = e.Evaluator.SetThreshold(*threshold)
	}
	if err != nil {
		return nil, err
	}
	reader, err := dataset.NewLabelledReader(src, m.encoding)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	p := batchPredictor{model: m}
	err = reader.Each(ctx, p.predict, func(b *dataset.Batch) error {
		return e.Evaluator.AddPredictions(b.Outputs, targetMatrix(m.encoding, b.Y, b.Labels))
	})
	if err != nil {
		return nil, err
	}
	e.Summary = p.summary(reader)
	if e.Metrics, err = e.Evaluator.Metrics(); err != nil {
		return nil, err
	}
	if e.Baseline, err = e.Evaluator.Baseline(); err != nil {
		return nil, err
	}
	return e, nil
}

// batchPredictor predicts batches on any goroutines, and counts their unusual rows.
type batchPredictor struct {
	model                 *Model
	mutex                 sync.Mutex
	outside, firstOutside int
}

func (p *batchPredictor) predict(b *dataset.Batch) error {
	numeric := p.model.numeric
	x, outputs := inputMatrix(p.model.encoding, b.X, b.Sparse), numeric.Outputs()
	b.Outputs = slices.Grow(b.Outputs[:0], b.Rows*outputs)[:b.Rows*outputs]
	err := numeric.PredictMatrix(b.Outputs, x)
	if errors.Is(err, rprop.ErrNotFinite) { // name the file's line, not the batch's row
		for i, line := range b.Lines {
			if numeric.PredictMatrix(b.Outputs[:outputs], x.Slice(i, i+1)) != nil {
				return fmt.Errorf("line %d holds a value too large for the model", line)
			}
		}
	}
	if err == nil && numeric.Inputs() > 0 {
		p.countOutside(b)
	}
	return err
}

func (p *batchPredictor) countOutside(b *dataset.Batch) {
	inputs, outside, first := p.model.numeric.Inputs(), 0, 0
	for i, line := range slices.Backward(b.Lines) {
		if p.model.numeric.Outside(b.X[i*inputs:][:inputs]) {
			outside, first = outside+1, line
		}
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if outside > 0 && (p.outside == 0 || first < p.firstOutside) {
		p.firstOutside = first
	}
	p.outside += outside
}

func (p *batchPredictor) summary(r *dataset.Reader) Summary {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return Summary{r.Summary(), p.outside, p.firstOutside}
}

// Importance is how much a model relies on one column.
type Importance struct {
	Column string
	// Rise is what its error gains when the column's values are shuffled among the
	// rows, as [rprop.Model.Importance] measures it.
	Rise float64
}

// Importance returns that of each input column on the rows of src, the greatest
// first. It reads them into memory. The Groups of opts follow from the columns.
func (m *Model) Importance(ctx context.Context, src dataset.Source, opts rprop.ImportanceOptions) ([]Importance, error) {
	if err := m.checkNamedColumns(); err != nil {
		return nil, err
	}
	src.Scratch = nil // the rows are read out of order
	flat, err := dataset.ReadFlatWith[float64](src, m.encoding)
	if err != nil {
		return nil, err
	}
	opts.Groups = make([][]int, len(m.columns))
	for i, column := range m.columns {
		for j := range column.Width {
			opts.Groups[i] = append(opts.Groups[i], column.Offset+j)
		}
	}
	x, y := flatRows[float64]{flat}.matrices()
	rises, err := m.numeric.Importance(ctx, x, y, opts)
	if err != nil {
		return nil, err
	}
	all := make([]Importance, len(rises))
	for i, rise := range rises {
		all[i] = Importance{m.columns[i].Name, rise}
	}
	slices.SortStableFunc(all, func(a, b Importance) int { return cmp.Compare(b.Rise, a.Rise) })
	return all, nil
}
