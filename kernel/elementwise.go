package kernel

// Activate sets dst = a(src) for the first features and lines of a panel. dst
// may be src. With one feature, lines may be any number. a is not Linear.
func (s *Set[T]) Activate(a Activation, dst, src []T, features, lines int) {
	width := lines * Lanes[T]()
	to, from := writes(dst, features, PanelRows[T](), width), reads(src, features, PanelRows[T](), width)
	if s.asm == nil {
		activateGeneric(a, dst, src, features, width)
		return
	}
	s.asm.activate[a](to, from, features, lines*lineBytes)
}

// Backpropagate turns the slopes of a loss with respect to a's outputs, in the
// panel delta, into those with respect to its weighted sums. saved holds the
// outputs, or the sums if [Activation.NeedsSums]. a is not Linear.
func (s *Set[T]) Backpropagate(a Activation, delta, saved []T, features, lines int) {
	width := lines * Lanes[T]()
	to, from := writes(delta, features, PanelRows[T](), width), reads(saved, features, PanelRows[T](), width)
	if s.asm == nil {
		backpropagateGeneric(a, delta, saved, features, width)
		return
	}
	s.asm.backpropagate[a](to, from, features, lines*lineBytes)
}

// LossKind is a loss of one row's outputs y and targets t.
type LossKind int

// The kinds of loss. The entropies take weighted sums, which keeps them stable.
const (
	Huber          LossKind = iota // Σ ½(y−t)², continued in a straight line past the limit
	SigmoidEntropy                 // −Σ t·ln p + (1−t)·ln(1−p), for p = sigmoid(y)
	SoftmaxEntropy                 // −Σ t·ln p, for p = softmax(y)

	lossCount
)

// Loss describes a loss over the first Features and Lines of some panels.
type Loss[T Float] struct {
	Kind            LossKind
	Limit           T   // for Huber; [Largest] gives the squared error
	Out, Target     []T // panels
	Weight          []T // of each row
	Delta           []T // a panel that receives the slopes with respect to Out
	Sums            []T // each row's weighted loss is added to its entry
	Features, Lines int
}

// AddLoss computes l.
func (s *Set[T]) AddLoss(l *Loss[T]) {
	width, stride := l.Lines*Lanes[T](), PanelRows[T]()
	out, target := reads(l.Out, l.Features, stride, width), reads(l.Target, l.Features, stride, width)
	delta := writes(l.Delta, l.Features, stride, width)
	weight, sums := reads(l.Weight, 1, 0, width), writes(l.Sums, 1, 0, width)
	if s.asm == nil {
		addLossGeneric(l)
		return
	}
	s.asm.loss[l.Kind](delta, out, target, weight, sums, l.Features, l.Lines*lineBytes, l.Limit)
}
