package rprop

import "slices"

// EpochParts returns an epoch's gradient, its step, and one addition of two
// gradients, with the numbers of shards and of stored weights.
func EpochParts[T Float](t *Trainer[T]) (parts [3]func(), shards, weights int) {
	t.Step()
	params := t.net.Params()
	spare := slices.Clone(params)
	return [3]func(){
		func() { _, t.gradient = t.objective.run(0, t.data.Rows(), true, nil) },
		func() { t.optimizer.step(params, t.gradient, 0, 1) },
		func() { t.optimizer.updater.sum(spare, t.gradient) },
	}, t.objective.shards.count, len(params)
}
