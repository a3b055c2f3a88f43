package pass

import (
	"iter"

	"github.com/rprop/rprop/kernel"
)

// Plan is a network, data and a loss that suit one another. Each goroutine that
// computes their gradient has a [Backprop] of its own.
type Plan[T Float] struct {
	*Weights[T]
	data   *Data[T]
	loss   Loss[T]
	frozen []Span
	summed []Span // the parts of a gradient that panels add to, and none overwrites
	// grain is the multiple of rows at which a pass can start or end without working
	// on rows that do not count.
	grain int
	// needsDeltas says of each layer that it, or one that it depends on, is not frozen.
	needsDeltas []bool
	// prefetch says that the data is too large to stay in a core's cache, which has room for two panels.
	prefetch bool
}

// PlanOptions are what a [Plan] needs beside a network and data.
type PlanOptions[T Float] struct {
	Loss Loss[T]
	// Frozen are the ranges of the parameter vector whose gradient is zero.
	Frozen []Span
	// BFloat16 rounds the factors of large products to bfloat16, which the kernels must support.
	BFloat16 bool
}

// NewPlan returns the plan for the loss of net on data.
func NewPlan[T Float](set *kernel.Set[T], net *Network[T], data *Data[T], opts PlanOptions[T]) *Plan[T] {
	p := &Plan[T]{Weights: NewWeights(set, net), data: data, loss: opts.Loss, frozen: opts.Frozen}
	cacheLines := kernel.CacheBytes() / 64
	p.prefetch = kernel.Lines[T](len(data.Panels.Values)) > cacheLines && kernel.Lines[T](data.Panels.PanelLength()) < cacheLines/2
	for _, l := range net.Layers {
		needed := !l.Frozen
		for _, s := range l.Sources {
			needed = needed || s.From >= 0 && p.needsDeltas[s.From]
		}
		p.needsDeltas = append(p.needsDeltas, needed)
		if l.byDots() {
			p.addSummed(Span{l.Offset, roundUp(l.Offset+l.Terms*l.Stride, kernel.Lanes[T]())})
		}
		if l.LooksUp && !l.Frozen {
			p.addSummed(Span{l.TableOffset + net.rampRows*l.TableStride, net.Weights(&l).End})
		}
	}
	if opts.BFloat16 {
		p.pairSources()
	}
	if p.grain = kernel.Lanes[T](); len(p.paired) > 0 { // pairs of rows span the whole panel
		p.grain = kernel.PanelRows[T]()
	}
	return p
}

func (p *Plan[T]) addSummed(s Span) {
	if last := len(p.summed) - 1; last >= 0 && p.summed[last].End == s.First {
		p.summed[last].End = s.End
	} else {
		p.summed = append(p.summed, s)
	}
}

// Path returns the kernels that the plan runs on.
func (p *Plan[T]) Path() kernel.Path { return p.set.Path() }

// ClearFrozen finishes a gradient, once those of its shards have been added up.
func (p *Plan[T]) ClearFrozen(gradient []T) {
	for _, s := range p.frozen {
		clear(gradient[s.First:s.End])
	}
}

// blocks yields the data's rows from first up to end, as the stored rows that go
// through the network together.
func (p *Plan[T]) blocks(first, end int) iter.Seq[Span] {
	return func(yield func(Span) bool) {
		for rows := kernel.PanelRows[T](); first < end; {
			span := p.data.storedFrom(first, end)
			first += span.End - span.First
			start, size := span.First&^(rows-1), p.net.blockPanels
			if panels := (span.End - start + rows - 1) / rows; panels > size { // even blocks leave no short one at the end
				count := (panels + size - 1) / size
				size = (panels + count - 1) / count
			}
			for row := start; row < span.End; row += min(size*rows, span.End-row) {
				if !yield(Span{max(row, span.First), row + min(size*rows, span.End-row)}) {
					return
				}
			}
		}
	}
}

// startOf returns the first row of a block's first panel, and how many rows of that need no work.
func (p *Plan[T]) startOf(block Span) (start, skip int) {
	start = block.First &^ (kernel.PanelRows[T]() - 1)
	return start, (block.First - start) &^ (p.grain - 1)
}

func panelsOf[T Float](block Span) int {
	return (block.End-1)/kernel.PanelRows[T]() - block.First/kernel.PanelRows[T]() + 1
}
