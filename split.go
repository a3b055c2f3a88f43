package rprop

import (
	"fmt"
	"slices"

	"github.com/rprop/rprop/internal/shuffle"
)

// split lists the rows that a network learns from, and those that judge it.
type split struct{ training, validation []int }

func (p *problem[T]) split(v Validation) ([]split, error) {
	switch v.method {
	case byOwnSet:
		return []split{{p.used, p.validation.weightyRows()}}, nil
	case byHoldOut:
		s := p.holdOut(v.share)
		if s.validation == nil && p.opts.Validation.method == byHoldOut {
			return nil, fmt.Errorf("%w: %d rows are too few to hold out a share of %v", ErrShape, len(p.used), v.share)
		}
		return []split{s}, nil
	case byFolds:
		if v.folds > len(p.used) {
			return nil, fmt.Errorf("%w: %d rows are too few for %d folds", ErrShape, len(p.used), v.folds)
		}
		return p.folds(v.folds), nil
	default:
		return []split{{training: p.used}}, nil
	}
}

// strata returns the rows of each class, shuffled. Other tasks have one stratum.
func (p *problem[T]) strata() [][]int {
	const stream = 1 << 63 // apart from those of the epochs
	order := make([]int, len(p.used))
	shuffle.Fill(order, p.opts.Seed, stream)
	order = pick(p.used, order)
	if p.training.classes == nil {
		return [][]int{order}
	}
	strata := make([][]int, len(p.spec.Classes))
	for _, r := range order {
		class := p.training.classes[r]
		strata[class] = append(strata[class], r)
	}
	return strata
}

// holdOut leaves every class a row to learn from.
func (p *problem[T]) holdOut(share float64) split {
	held := make([]bool, p.training.rows())
	seen, taken := 0, 0
	for _, stratum := range p.strata() {
		seen += len(stratum)
		count := max(0, min(int(float64(share*float64(seen))+0.5)-taken, len(stratum)-1))
		for _, r := range stratum[:count] {
			held[r] = true
		}
		taken += count
	}
	return p.partition(func(r int) bool { return held[r] })
}

func (p *problem[T]) folds(k int) []split {
	foldOf := make([]int, p.training.rows())
	for i, r := range slices.Concat(p.strata()...) {
		foldOf[r] = i % k
	}
	splits := make([]split, k)
	for fold := range splits {
		splits[fold] = p.partition(func(r int) bool { return foldOf[r] == fold })
	}
	return splits
}

func (p *problem[T]) partition(held func(row int) bool) split {
	s := split{training: make([]int, 0, len(p.used))}
	for _, r := range p.used {
		if held(r) {
			s.validation = append(s.validation, r)
		} else {
			s.training = append(s.training, r)
		}
	}
	return s
}
