package rprop

import (
	"cmp"
	"slices"

	"github.com/rprop/rprop/network"
)

// shape is all that a recipe knows of the data.
type shape struct {
	task                  Task
	rows, inputs, outputs int
	weight                float64 // of all rows
}

// recipe is the options with every choice made.
type recipe struct {
	shape
	validation Validation
	candidates []candidate
	loss       network.Loss
	batch      int // zero for the whole set
	epochs     int
	patience   int
}

// candidate is one way to train a network.
type candidate struct {
	layers []network.Layer
	// phases are the rules to use in turn, each until it stops making progress.
	phases []Rule
}

func newRecipe(opts *Options, s shape) recipe {
	r := recipe{shape: s, validation: opts.Validation, loss: opts.Loss, batch: max(opts.Batch, 0)}
	if r.loss == network.AutoLoss && s.task == Regression {
		r.loss = network.SquaredError
	}
	if opts.Batch == 0 && s.rows >= 10000 {
		r.batch = 1024
	}
	if r.batch >= s.rows {
		r.batch = 0
	}
	if r.validation.method == byDefault {
		switch {
		case opts.searches() && s.rows >= 40 && s.rows < 10000:
			r.validation = Folds(4)
		case s.rows >= 250:
			r.validation = HoldOut(0.1)
		default:
			r.validation = NoValidation()
		}
	}
	r.epochs, r.patience = cmp.Or(opts.Epochs, 5000), cmp.Or(opts.Patience, 50)
	if r.batch > 0 {
		r.patience = cmp.Or(opts.Patience, 3)
	}
	hidden := opts.Hidden
	if opts.searches() {
		hidden = []int{32}
	}
	c := candidate{layers: s.layers(hidden, cmp.Or(opts.Activation, network.ReLU)), phases: []Rule{opts.Rule}}
	r.candidates = slices.Repeat([]candidate{c}, 1+opts.Restarts)
	return r
}

func (s shape) layers(hidden []int, activation network.Activation) []network.Layer {
	var layers []network.Layer
	for _, units := range hidden {
		layers = append(layers, network.Layer{Units: units, Activation: activation})
	}
	return append(layers, network.Layer{Units: s.outputs, Activation: s.task.outputActivation()})
}
