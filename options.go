package rprop

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rprop/rprop/internal/search"
	"github.com/rprop/rprop/internal/task"
	"github.com/rprop/rprop/kernel"
	"github.com/rprop/rprop/network"
	"github.com/rprop/rprop/parallel"
)

// WholeSet is the [Options.Batch] that makes every update from all the training rows.
const WholeSet = -1

// Options are the settings of [Fit] and [FitClasses]. The zero Options try a few
// kinds of network, and return an ensemble of those that validate best.
type Options struct {
	// Task is Regression, MultiLabel for targets from 0 to 1, or Classification
	// for rows of class probabilities. FitClasses always classifies.
	Task Task
	// Classes are labels that FitClasses gives an output even if no row has them.
	// A warm start keeps its own.
	Classes []int
	// Categorical lists the columns that hold category codes: whole numbers from
	// zero, or a negative one for a gap. Times lists those that hold Unix seconds,
	// which become a trend and parts of the calendar.
	Categorical, Times []int
	// Gaps says that NaN in an input is a missing value, and not an error.
	Gaps bool
	// Hidden gives the sizes of the hidden layers, and turns the search off. A
	// slice that is empty, but not nil, gives a network with no hidden layer.
	Hidden []int
	// Activation is that of the hidden layers. Zero leaves the choice to Fit.
	Activation network.Activation
	// LinearHidden asks for [network.Linear], which is the zero Activation.
	LinearHidden bool
	// Shortcuts lets each layer read the inputs and all the layers before it.
	Shortcuts bool
	// Start, from [Model.Spec], is a model to train further. It brings its own
	// task, networks, scaling and classes, and its metadata unless that is set here.
	Start *ModelSpec
	// Freeze keeps the first so many layers of Start as they are. Layers and
	// single weights that are frozen in its networks stay so too.
	Freeze int

	// Loss is by default squared error for regression, and otherwise cross-entropy.
	// HuberDelta is in standard deviations of the target, as far as outliers do not
	// inflate those; zero means 1.
	Loss       network.Loss
	HuberDelta float64
	// Quantiles, each between 0 and 1 and in rising order, are predicted in place
	// of the mean of a single target.
	Quantiles []float64
	// CustomLoss replaces Loss for a regression. It sees the targets unscaled.
	CustomLoss network.LossFunc
	// Rule is the update rule. A Variant, Increase or Decrease asks for that published
	// rule on the whole set, unless Batch is set. Fit chooses the penalties, unless Rule
	// has one or NoPenalty is set.
	Rule      Rule
	NoPenalty bool
	// Batch is the most rows in one update, and zero leaves that to Fit. [WholeSet]
	// trains by Rule's variant, step for step as it is published.
	Batch int
	// RowWeights has a weight for each row: 2 counts it twice, and 0 leaves it out.
	RowWeights []float64
	// ClassWeights multiplies the weight of each row that has one of these labels.
	ClassWeights map[int]float64
	// BalanceClasses then gives every class the same total weight.
	BalanceClasses bool

	// Validation says which rows judge the weights.
	Validation Validation
	// Groups has a number for each row, such as its patient's. Rows that share one
	// are held out together.
	Groups []int
	// Restarts is the number of further starts from other weights. The best is kept.
	Restarts int

	// Epochs is the most passes that any network makes over its rows. The steps
	// shrink to zero over the last two thirds of them.
	Epochs int
	// Patience is the number of epochs without progress that end training. Zero
	// leaves it to Fit, and a negative number means no limit.
	Patience int
	// TimeLimit, unless zero, ends training this long after the call. If there is
	// time to spare, Fit trains for longer than it otherwise would, while that helps.
	TimeLimit time.Duration
	// LossGoal ends training once [Epoch.TrainingLoss] is below it.
	LossGoal float64
	// GradientThreshold ends training once every entry in the gradient of the last
	// update is smaller. As in R's neuralnet, that is a sum over rows, not a mean.
	GradientThreshold float64
	// OnEpoch is called after each epoch, on the goroutine that called Fit.
	OnEpoch func(Progress) (stop bool)
	// OnWarning is told of a checkpoint that could not be renewed, which does not
	// end training. If it is nil, Fit returns the last such error beside the model.
	OnWarning func(error)

	// Checkpoint names a file for the whole state of training. It is replaced at
	// the start, at the end, and every CheckpointEvery (by default, a minute). If
	// it is already a checkpoint of this run, Fit resumes from it. It may also be one
	// of another run that has finished; any other file is refused.
	Checkpoint      string
	CheckpointEvery time.Duration
	// Resume names a checkpoint to go on from, with the same result as an unbroken
	// run. The data must be the same, and so must the options, apart from Epochs,
	// TimeLimit, OnEpoch, Workers, Kernel, Scratch, Cluster, Metadata and those for checkpoints.
	Resume string

	// Seed sets the starting weights, the splits and the order of batches.
	Seed uint64
	// Precision is the arithmetic, whatever the type of the caller's rows.
	Precision Precision
	// Workers and Kernel are as in [Config].
	Workers int
	Kernel  kernel.Path
	// Scratch is for packed rows that memory cannot hold, and for the lists that keep
	// track of a million rows or more. It does not change the model.
	Scratch network.Scratch
	// Cluster, unless nil, shares each batch among its ranks. Each calls Fit with the
	// same rows and options, or all are refused, and gets the model that one process
	// would. Any rank's context, time limit or OnEpoch stops them all. Every rank
	// reads a checkpoint, but only rank 0 writes it.
	Cluster parallel.Cluster
	// Metadata is stored in the model.
	Metadata map[string]string
}

// maxNetworks bounds folds times starts, all of which are in memory at once.
const maxNetworks = 1 << 12

// check leaves the network, the loss and the rule to those who use them.
func (o *Options) check(labelled bool) error {
	for _, s := range []struct {
		name       string
		value, low float64
	}{
		{"Batch", float64(o.Batch), WholeSet},
		{"Restarts", float64(o.Restarts), 0},
		{"Freeze", float64(o.Freeze), 0},
		{"Epochs", float64(o.Epochs), 0},
		{"TimeLimit", o.TimeLimit.Seconds(), 0},
		{"LossGoal", o.LossGoal, 0},
		{"GradientThreshold", o.GradientThreshold, 0},
		{"CheckpointEvery", o.CheckpointEvery.Seconds(), 0},
		{"Workers", float64(o.Workers), 0},
	} {
		if s.value < s.low || !kernel.Finite(s.value) {
			return fmt.Errorf("%w: %s is %v", ErrSetting, s.name, s.value)
		}
	}
	for _, conflict := range o.conflicts(labelled) {
		if conflict.holds {
			return fmt.Errorf("%w: %s", ErrSetting, conflict.text)
		}
	}
	if o.Start == nil {
		return nil
	}
	if _, err := NewModel[float64](*o.Start); err != nil {
		return err
	}
	for _, net := range o.Start.Networks {
		if o.Freeze < len(net.Layers()) {
			return nil
		}
	}
	return fmt.Errorf("%w: freezing %d layers leaves none to train", ErrSetting, o.Freeze)
}

type conflict struct {
	holds bool
	text  string
}

func (o *Options) conflicts(labelled bool) []conflict {
	v, warm, start := o.Validation, o.Start != nil, cmp.Or(o.Start, &ModelSpec{})
	wanted := o.Task
	if labelled {
		wanted = Classification
	}
	regression := cmp.Or(wanted, start.Task) == Regression
	return []conflict{
		{!task.Names.Has(o.Task), fmt.Sprint("task ", o.Task)},
		{!precisionNames.Has(o.Precision), fmt.Sprint("precision ", o.Precision)},
		{!labelled && (o.ClassWeights != nil || o.Classes != nil || o.BalanceClasses), "classes and class weights are for FitClasses"},
		{labelled && o.Task == MultiLabel, "FitClasses takes one label for each row; Fit takes several"},
		{o.Activation == network.Softmax || !o.Activation.Valid(), fmt.Sprint(o.Activation, " is not an activation for hidden layers")},
		{o.LinearHidden && o.Activation != network.Linear, fmt.Sprint("LinearHidden is set, but so is the activation ", o.Activation)},
		{o.NoPenalty && (o.Rule.L1 != 0 || o.Rule.L2 != 0), "NoPenalty is set, but the rule has a penalty"},
		{!regression && (o.Quantiles != nil || o.CustomLoss != nil || o.Loss == network.Poisson), "quantiles, counts and a custom loss are for regression"},
		{o.Quantiles != nil && o.Loss != network.AutoLoss && o.Loss != network.Quantile, fmt.Sprint("quantiles do not go with the loss ", o.Loss)},
		{o.Quantiles != nil && (len(o.Quantiles) == 0 || !slices.IsSorted(o.Quantiles)), fmt.Sprint("the quantiles must rise, but are ", o.Quantiles)},
		{(v.method == byHoldOut || v.method == byLastRows) && !(v.share > 0 && v.share < 1), fmt.Sprintf("the share of rows to hold out is %v, not between 0 and 1", v.share)},
		{v.method == byFolds && v.folds < 2, fmt.Sprint("cross-validation needs at least 2 folds, not ", v.folds)},
		{o.Groups != nil && (v.method == byLastRows || v.method == byOwnSet), "groups only steer a split that Fit makes at random"},
		{o.Restarts >= maxNetworks/max(v.folds, 1), fmt.Sprintf("the folds and restarts come to over %d networks", maxNetworks)},
		{!warm && o.Freeze > 0, "only a model to start from has layers to freeze"},
		{
			warm && (o.Hidden != nil || o.Activation != 0 || o.LinearHidden || o.Shortcuts || o.Restarts != 0 || v.method == byFolds),
			"a warm start has its networks, so it takes no hidden layers, activation, shortcuts, restarts or folds",
		},
		{warm && wanted != Regression && wanted != start.Task, fmt.Sprintf("the task is %v, but the model to start from is for %v", wanted, start.Task)},
		{
			warm && o.Quantiles != nil && !slices.Equal(o.Quantiles, start.Quantiles),
			fmt.Sprintf("the quantiles are %v, but the model to start from has %v", o.Quantiles, start.Quantiles),
		},
	}
}

// modelSpec returns what the options say of the model.
func (o *Options) modelSpec() ModelSpec {
	spec := ModelSpec{Task: o.Task, Quantiles: o.Quantiles}
	if o.Start != nil {
		spec = *o.Start
		spec.Networks, spec.Precision = nil, Float32
	}
	if o.Metadata != nil {
		spec.Metadata = o.Metadata
	}
	if o.Precision == Float64 {
		spec.Precision = Float64
	}
	switch spec.Loss = cmp.Or(o.Loss, spec.Loss); {
	case o.CustomLoss != nil:
		spec.Loss = o.Loss
	case spec.Quantiles != nil:
		spec.Loss = network.Quantile
	case spec.Task == Regression:
		spec.Loss = cmp.Or(spec.Loss, network.SquaredError)
	default:
		spec.Loss = cmp.Or(spec.Loss, network.CrossEntropy)
	}
	return spec
}

func (o *Options) request(rows int) search.Request {
	r, v := o.Rule, o.Validation
	q := search.Request{
		Hidden: o.Hidden, Shortcuts: o.Shortcuts, Restarts: o.Restarts, Batch: o.Batch,
		Published:  o.Batch == WholeSet || o.Batch >= rows || o.Batch == 0 && (r.Variant != IRpropPlus || r.Increase != 0 || r.Decrease != 0),
		OwnPenalty: o.NoPenalty || r.L1 != 0 || r.L2 != 0, Lasso: r.L1 != 0, OwnStep: r.InitialStep != 0,
		Split: v.method != byDefault, Share: v.share, Folds: v.folds,
	}
	if o.Activation != network.Linear || o.LinearHidden {
		q.Activation = &o.Activation
	}
	if o.Start != nil {
		for _, net := range o.Start.Networks {
			q.Start = append(q.Start, net.Layers())
		}
	}
	return q
}

// Validation says which rows judge the weights, so that training can stop early
// and return the best. The zero Validation leaves that to [Fit], which holds out
// as many parts of the rows in turn as it needs to judge by. Where Fit splits rows
// at random, it takes alike from each class, and keeps copies of a row together.
type Validation struct {
	method validationMethod
	share  float64
	folds  int
	set    interface{ rows() int } // a givenSet of the caller's type
}

type validationMethod int

const (
	byDefault validationMethod = iota
	byTrainingRows
	byHoldOut
	byFolds
	byOwnSet
	byLastRows
)

// NoValidation trains on every row, and returns the weights that fit them best.
func NoValidation() Validation { return Validation{method: byTrainingRows} }

// HoldOut sets aside a share of the rows, between 0 and 1.
func HoldOut(share float64) Validation { return Validation{method: byHoldOut, share: share, folds: 1} }

// LastRows sets aside a share of the rows from their end, as suits rows in the order of time.
func LastRows(share float64) Validation {
	return Validation{method: byLastRows, share: share, folds: 1}
}

// Folds cross-validates: it splits the rows into k parts, and trains a network
// without each. The model is the ensemble of all k.
func Folds(k int) Validation { return Validation{method: byFolds, share: 1 / float64(k), folds: k} }

// ValidateOn uses the given rows, of the same type as the training rows of [Fit].
func ValidateOn[T Float](x, y [][]T) Validation {
	return ValidateOnMatrix(network.Rows(x), network.Rows(y))
}

// ValidateOnClasses is [ValidateOn] for [FitClasses].
func ValidateOnClasses[T Float](x [][]T, labels []int) Validation {
	return Validation{method: byOwnSet, folds: 1, set: givenSet[T]{x: network.Rows(x), labels: labels, labelled: true}}
}

// ValidateOnMatrix is [ValidateOn] for [FitMatrix].
func ValidateOnMatrix[T Float](x, y network.Matrix[T]) Validation {
	return Validation{method: byOwnSet, folds: 1, set: givenSet[T]{x: x, y: y}}
}

func (s givenSet[T]) rows() int { return s.x.Len() }
