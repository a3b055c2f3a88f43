package kernel

// Activate returns the op that sets dst = a(src), for the first features and
// lines of a panel. dst may be src. With one feature, lines may be any number.
// a is not Linear.
func (s *Set[T]) Activate(a Activation, dst, src Ref[T], features, lines int) Op {
	if s.asm == nil {
		return onPanelsGeneric(activateGeneric[T], a, dst, src, features, lines)
	}
	return onPanels(s.asm.activate[a], dst, src, features, lines)
}

// Backpropagate returns the op that turns the slopes of a loss with respect to
// a's outputs, in the panel delta, into those with respect to its weighted sums.
// saved holds the outputs, or the sums if [Activation.NeedsSums]. a is not Linear.
func (s *Set[T]) Backpropagate(a Activation, delta, saved Ref[T], features, lines int) Op {
	if s.asm == nil {
		return onPanelsGeneric(backpropagateGeneric[T], a, delta, saved, features, lines)
	}
	return onPanels(s.asm.backpropagate[a], delta, saved, features, lines)
}

func (r Ref[T]) panel(features, lines int) operand[T] {
	return r.matrix(features, PanelRows[T](), lines*Lanes[T]())
}

func onPanels[T Float](routine func(dst, src *T, rows, width int), dst, src Ref[T], features, lines int) Op {
	return observed(func() { routine(dst.pointer(), src.pointer(), features, lines*lineBytes) },
		[]operand[T]{dst.panel(features, lines)}, src.panel(features, lines))
}

func onPanelsGeneric[T Float](routine func(a Activation, dst, src []T, features, width int), a Activation, dst, src Ref[T], features, lines int) Op {
	to, from := dst.panel(features, lines), src.panel(features, lines)
	return func() { routine(a, to.Values(), from.Values(), features, lines*Lanes[T]()) }
}

// LossKind is a loss of one row's outputs y and targets t.
type LossKind int

// The kinds of loss. The entropies take weighted sums, which keeps them stable.
const (
	SquaredError   LossKind = iota // Σ ½(y−t)²
	Huber                          // the same, but continued in a straight line past the limit
	SigmoidEntropy                 // −Σ t·ln p + (1−t)·ln(1−p), for p = sigmoid(y)
	SoftmaxEntropy                 // −Σ t·ln p, for p = softmax(y)

	lossCount
)

// TakesSums reports whether the loss applies the last activation itself.
func (k LossKind) TakesSums() bool { return k == SigmoidEntropy || k == SoftmaxEntropy }

// Loss describes a loss over the first Features and Lines of some panels.
type Loss[T Float] struct {
	Kind            LossKind
	Limit           T      // for Huber
	Out, Target     Ref[T] // panels
	Weight          Ref[T] // of each row
	Delta           Ref[T] // a panel that receives the slopes with respect to Out, which it may be
	Sums            Ref[T] // each row's weighted loss is added to its entry
	Features, Lines int
}

// AddLoss returns the op that computes l.
func (s *Set[T]) AddLoss(l Loss[T]) Op {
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
