package network

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rprop/rprop/kernel"
	"github.com/rprop/rprop/parallel"
)

// Predictor runs networks of precision T on rows of S, and averages their
// outputs. A row gets the same bits alone as in a batch. A Predictor is safe for
// concurrent use, and follows its networks' weights.
type Predictor[T, S Float] struct {
	nets            []*Network[T]
	inputs, outputs int
	set             *kernel.Set[T]
	scaler          *scaler[T, S]
	output          kernel.Affine[S] // turns the sum of the networks' outputs into the result
	rowCost         int64            // in products
	taskRows        int
	panelSpaces     sync.Pool
	spare           parallel.Spare
	// A single row takes the direct pass if there is one, and else is staged first.
	direct     *kernel.RowPass[T, S]
	staged     *kernel.RowPass[T, T]
	stagedRows sync.Pool
}

// PredictorOptions are the optional parts of [NewPredictor].
type PredictorOptions struct {
	// Input is applied to each row first, and Output is undone on the average.
	Input, Output Scaling
	Path          kernel.Path
}

// NewPredictor returns a predictor for networks with like inputs and outputs.
func NewPredictor[T, S Float](nets []*Network[T], opts PredictorOptions) (*Predictor[T, S], error) {
	if len(nets) == 0 || slices.ContainsFunc(nets, func(n *Network[T]) bool { return n == nil || len(n.layers) == 0 }) {
		return nil, fmt.Errorf("%w: a network is missing", ErrShape)
	}
	p := &Predictor[T, S]{nets: slices.Clone(nets), inputs: nets[0].Inputs(), outputs: nets[0].Outputs()}
	p.rowCost = rowOverhead
	for i, net := range nets {
		if net.Inputs() != p.inputs || net.Outputs() != p.outputs {
			return nil, fmt.Errorf("%w: network %d has %d inputs and %d outputs, but the first has %d and %d",
				ErrShape, i, net.Inputs(), net.Outputs(), p.inputs, p.outputs)
		}
		p.rowCost += int64(net.NumWeights())
	}
	var err error
	p.set, err = kernel.New[T](opts.Path)
	if err = cmp.Or(err, opts.Input.Check("input", p.inputs), opts.Output.Check("output", p.outputs)); err != nil {
		return nil, err
	}
	p.scaler = newScaler[T, S](p.set, p.inputs+1, p.inputs, opts.Input)
	p.output = newAffine[S](p.outputs)
	for o := range p.outputs {
		offset, scale := opts.Output.column(o)
		p.output.Shift[o], p.output.Factor[o] = S(offset), S(scale/float64(len(nets)))
	}
	p.taskRows = roundUp(1+int(predictTaskProducts/p.rowCost), kernel.PanelRows[T]())
	p.panelSpaces.New = func() any { return p.newPanelSpace() }
	p.prepareRows()
	return p, nil
}

const (
	// A task takes about 4 µs, and leastPredictTasks of them repay a hand-off.
	leastPredictTasks   = 6
	predictTaskProducts = 1 << 19
	rowOverhead         = 1 << 9 // of copying a row in and out, in products
)

// Predict returns the outputs for each row. An input that is not finite, or so
// large that an output is not, is an error that names the row.
func (n *Network[T]) Predict(rows [][]T) ([][]T, error) {
	p := n.predictor.Load()
	if p == nil {
		var err error
		if p, err = NewPredictor[T, T]([]*Network[T]{n}, PredictorOptions{}); err != nil {
			return nil, err
		}
		n.predictor.Store(p)
	}
	return p.Predict(rows)
}

// Predict is [Predictor.PredictInto] for rows that it allocates.
func (p *Predictor[T, S]) Predict(rows [][]S) ([][]S, error) {
	out := make([]S, len(rows)*p.outputs)
	if err := p.PredictInto(out, Rows(rows)); err != nil {
		return nil, err
	}
	return split(out, len(rows), p.outputs), nil
}

// PredictInto sets dst to the outputs for each row of x, back to back, using all
// cores for a large batch. After an error, dst holds nothing of use.
func (p *Predictor[T, S]) PredictInto(dst []S, x Matrix[S]) error {
	if err := x.Check("input", p.inputs); err != nil {
		return err
	}
	if int64(len(dst)) != int64(x.Len())*int64(p.outputs) {
		return fmt.Errorf("%w: room for %d values, not %d rows of %d outputs", ErrShape, len(dst), x.Len(), p.outputs)
	}
	const fewRows = 4 // below this, a line of rows is mostly padding
	if x.Len() >= fewRows && p.predictBatch(dst, x) {
		return nil
	}
	for r := range x.Len() { // this also finds the first faulty row of a batch
		if p.PredictRow(dst[r*p.outputs:][:p.outputs], x.Row(r)) != nil {
			return p.rowFault(x.Row(r), r)
		}
	}
	return nil
}

func (p *Predictor[T, S]) predictBatch(dst []S, x Matrix[S]) (finite bool) {
	if x.Len() <= p.taskRows || int64(x.Len())*p.rowCost < leastPredictTasks*predictTaskProducts {
		return p.predictRange(dst, &x, 0, x.Len())
	}
	pool := p.spare.Take(kernel.Cores())
	defer p.spare.Return(pool)
	job := &predictJob[T, S]{Predictor: p, dst: dst, x: x}
	pool.Run((x.Len()+p.taskRows-1)/p.taskRows, job)
	return !job.faulty.Load()
}

type predictJob[T, S Float] struct {
	*Predictor[T, S]
	dst    []S
	x      Matrix[S]
	faulty atomic.Bool
}

func (j *predictJob[T, S]) Do(_, task int) {
	first := task * j.taskRows
	if !j.faulty.Load() && !j.predictRange(j.dst, &j.x, first, min(first+j.taskRows, j.x.Len())) {
		j.faulty.Store(true)
	}
}

// addOutputs adds the outputs of the given member to the total, and returns that.
func (p *Predictor[T, S]) addOutputs(member int, total, outputs []T) []T {
	switch {
	case len(p.nets) == 1:
		return outputs
	case member == 0:
		copy(total, outputs)
	default:
		for i, v := range outputs {
			total[i] += v
		}
	}
	return total
}

// unscale turns the totals of some rows, with their outputs a stride apart, into results.
func (p *Predictor[T, S]) unscale(dst []S, total []T, rows, stride int) (finite bool) {
	outputs := p.outputs
	for o, factor := range p.output.Factor {
		offset := p.output.Shift[o]
		for r, sum := range total[o*stride:][:rows] {
			v := S(S(sum)*factor) + offset
			if dst[r*outputs+o] = v; notFinite(v) {
				return false
			}
		}
	}
	return true
}
