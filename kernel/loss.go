package kernel

// LossKind is a loss of one row's outputs y and targets t.
type LossKind int

// The kinds of loss. The entropies and Poisson take weighted sums, which keeps them stable.
const (
	SquaredError   LossKind = iota // Σ ½(y−t)²
	Huber                          // the same, but continued in a straight line past the limit
	SigmoidEntropy                 // −Σ t·ln p + (1−t)·ln(1−p), for p = sigmoid(y)
	SoftmaxEntropy                 // −Σ t·ln p, for p = softmax(y)
	Poisson                        // Σ m − t + t·ln(t/m), for m = e^y and t ≥ 0: half the deviance
	Pinball                        // Σ q·(t−y) where y is below the row's one target, and (1−q)·(y−t) above

	lossCount
)

// TakesSums reports whether the loss applies the last activation itself.
func (k LossKind) TakesSums() bool { return k == SigmoidEntropy || k == SoftmaxEntropy || k == Poisson }

// Loss describes a loss over the first Features and Lines of some panels.
type Loss[T Float] struct {
	Kind            LossKind
	Limit           T      // for Huber
	Quantiles       []T    // for Pinball: the q of each feature of Out
	Out, Target     Ref[T] // panels
	Weight          Ref[T] // of each row
	Delta           Ref[T] // a panel that receives the slopes with respect to Out, which it may be
	Sums            Ref[T] // each row's weighted loss is rounded, and added to its entry
	Features, Lines int
}

// AddLoss returns the op that computes l.
func (s *Set[T]) AddLoss(l Loss[T]) Op {
	if l.Kind != Pinball {
		return s.addLoss(l)
	}
	ops, losses := make([]Op, l.Features), Alloc[T](l.Lines*Lanes[T]())
	for f := range ops {
		one, offset := l, f*PanelRows[T]()
		one.Out, one.Delta, one.Sums, one.Features, one.Limit = l.Out.Plus(offset), l.Delta.Plus(offset), Fixed(losses), 1, l.Quantiles[f]
		ops[f] = s.addLoss(one)
	}
	total := l.Sums.panel(1, l.Lines)
	return func() {
		clear(losses)
		Run(ops)
		sums := total.Values()[:len(losses)]
		for r, loss := range losses {
			if sums[r] += loss; sums[r] > Largest[T]() {
				sums[r] = Largest[T]()
			}
		}
	}
}

// addLoss takes a target for each feature, and a quantile as the limit.
func (s *Set[T]) addLoss(l Loss[T]) Op {
	written := []operand[T]{l.Delta.panel(l.Features, l.Lines), l.Sums.panel(1, l.Lines)}
	read := []operand[T]{l.Out.panel(l.Features, l.Lines), l.Target.panel(l.Features, l.Lines), l.Weight.panel(1, l.Lines)}
	if s.asm == nil {
		return func() { addLossGeneric(&l) }
	}
	loss := s.asm.loss[l.Kind]
	return observed(func() {
		loss(l.Delta.pointer(), l.Out.pointer(), l.Target.pointer(), l.Weight.pointer(), l.Sums.pointer(),
			l.Features, l.Lines*lineBytes, l.Limit)
	}, written, read...)
}
