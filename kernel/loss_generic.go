package kernel

import "math"

// lossRow is one row of a loss's panels: its features are a panel's rows apart.
type lossRow[T Float] struct {
	delta, out, target []T
	features           int
}

func addLossGeneric[T Float](l *Loss[T]) {
	delta, out, target, sums := l.Delta.Values(), l.Out.Values(), l.Target.Values(), l.Sums.Values()
	for i, weight := range l.Weight.Values()[:l.Lines*Lanes[T]()] {
		row := lossRow[T]{delta[i:], out[i:], target[i:], l.Features}
		var loss float64
		switch l.Kind {
		case SquaredError:
			loss = row.huber(Largest[T]())
		case Huber:
			loss = row.huber(l.Limit)
		case SigmoidEntropy:
			loss = row.sigmoidEntropy()
		case Poisson:
			loss = row.poisson()
		case Pinball:
			loss = row.pinball(l.Limit)
		default:
			loss = row.softmaxEntropy()
		}
		sums[i] = min(sums[i]+T(min(float64(weight)*min(loss, math.MaxFloat64), float64(Largest[T]()))), Largest[T]())
		for f := range l.Features {
			at := f * PanelRows[T]()
			row.delta[at] = flush(weight * row.delta[at])
		}
	}
}

// huber and its siblings set a row's deltas and return its loss, unweighted.
func (r *lossRow[T]) huber(limit T) (loss float64) {
	for f := range r.features {
		at := f * PanelRows[T]()
		residual := r.out[at] - r.target[at]
		r.delta[at] = min(max(residual, -limit), limit)
		loss += float64(r.delta[at]) * (float64(residual) - float64(r.delta[at])/2)
	}
	return loss
}

func (r *lossRow[T]) sigmoidEntropy() (loss float64) {
	for f := range r.features {
		at := f * PanelRows[T]()
		z, t := float64(r.out[at]), float64(r.target[at])
		e := flooredExp[T](-math.Abs(z))
		r.delta[at] = T(sigmoidFrom(z, e) - t)
		loss += max(z, 0) - t*z + math.Log1p(e)
	}
	return loss
}

func (r *lossRow[T]) softmaxEntropy() (loss float64) {
	largest := largestOf(r.out, r.features, PanelRows[T]())
	var mass T
	for f := range r.features {
		at := f * PanelRows[T]()
		mass += r.target[at]
		loss += float64(r.target[at]) * min(largest-float64(r.out[at]), math.MaxFloat64)
	}
	total := softmax(r.delta, r.out, r.features, PanelRows[T]())
	for f := range r.features {
		at := f * PanelRows[T]()
		r.delta[at] = r.delta[at]*mass - r.target[at]
	}
	return loss + float64(mass)*math.Log(total)
}

func (r *lossRow[T]) poisson() (loss float64) {
	for f := range r.features {
		at := f * PanelRows[T]()
		out, t := float64(r.out[at]), float64(r.target[at])
		z := min(out, float64(ExpLimit[T]()))
		residual := flooredExp[T](z) - t
		r.delta[at] = T(residual)
		loss += max(residual*(1+(out-z)), -math.MaxFloat64)
		if t > 0 {
			loss += t * (math.Log(t) - z)
		}
	}
	return loss
}

func (r *lossRow[T]) pinball(quantile T) (loss float64) {
	for f := range r.features {
		at := f * PanelRows[T]()
		residual := r.out[at] - r.target[at]
		switch {
		case residual > 0:
			r.delta[at] = 1 - quantile
		case residual < 0:
			r.delta[at] = -quantile
		default:
			r.delta[at] = 0
		}
		loss += float64(r.delta[at]) * float64(min(max(residual, -Largest[T]()), Largest[T]()))
	}
	return loss
}
