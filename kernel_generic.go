package rprop

// signOf is zero for NaN, and within the tolerance of zero.
func signOf[T Float](v, tolerance T) T {
	switch {
	case v > tolerance:
		return 1
	case v < -tolerance:
		return -1
	default:
		return 0
	}
}

func stepGeneric[T Float](weights, gradient, signs, steps, moves []T, s *stepSettings[T]) {
	for i := range weights {
		sign, oldStep := signOf(gradient[i], s.tolerance), steps[i]
		agreement := sign * signs[i]
		if agreement > 0 {
			steps[i] = min(oldStep*s.grow, s.most)
		} else if agreement < 0 {
			steps[i] = max(oldStep*s.shrink, s.least)
		}
		signs[i] = sign

		retreat := sign * steps[i]
		switch {
		case s.reaction == forget && agreement < 0:
			// The last move was the old step, against the old sign.
			retreat, signs[i] = sign*(oldStep*s.undo), 0
		case s.reaction == bounce:
			if agreement < 0 {
				retreat = moves[i]
			}
			moves[i] = -retreat
		}
		weights[i] -= retreat
	}
}

func sumGeneric[T Float](dst, src []T) {
	for i, v := range src[:len(dst)] {
		dst[i] += v
	}
}

// penaliseGeneric converts each product, which stops Go from fusing it with an addition.
func penaliseGeneric[T Float](dst, gradient, weights, sums []T, l1, l2 T) {
	for i, w := range weights {
		lasso, ridge := T(signOf(w, 0)*l1), T(w*l2)
		dst[i] = gradient[i] + (lasso + ridge)
		sums[i&(len(sums)-1)] += T(w * (lasso + T(ridge*0.5)))
	}
}
