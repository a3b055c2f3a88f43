package command

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rprop/rprop"
	"github.com/rprop/rprop/dataset"
	"github.com/rprop/rprop/internal/chart"
	"github.com/rprop/rprop/internal/cluster"
	"github.com/rprop/rprop/network"
	"github.com/rprop/rprop/table"
)

// training is the flags of the train command.
type training struct {
	engine
	data, validation   dataFile
	output, plot, from string
	json, quiet        bool

	opts              table.Options
	task              named[dataset.Task]
	classWeights      []string
	loss              named[network.Loss]
	holdOut, lastRows float64
	folds             int
	plotKind          chart.Format

	validated bool // as the last epoch was reported
	fitted    bool // Fit has been called
}

// columnFlags say what a file's columns are for.
var columnFlags = []string{"target", "task", "ignore", "categorical", "numeric"}

func (t *training) addFlags(cmd *cobra.Command) {
	flags, opts, rule := cmd.Flags(), &t.opts.Fit, &t.opts.Fit.Rule
	flagGroup(cmd, "Output", func() {
		outputFlag(cmd, &t.output, "write the model to this `FILE`")
		plotFlag(cmd, &t.plot, "draw the learning curve")
		flags.BoolVar(&t.json, "json", false, "print the result as JSON")
		flags.BoolVarP(&t.quiet, "quiet", "q", false, "print nothing but the result and errors")
	})
	flagGroup(cmd, "Data", func() {
		t.addColumnFlags(cmd)
		flags.StringSliceVar(&t.classWeights, "class-weights", nil, "give classes these `WEIGHTS`, as in fraud=20, or balanced for equal totals")
	})
	flagGroup(cmd, "Reading", func() { t.data.addFlags(cmd) })
	flagGroup(cmd, "Network", func() {
		flags.IntSliceVar(&opts.Hidden, "hidden", nil, "train one network with hidden layers of these `SIZES`, as in 16,8; 0 for none (default: search)")
		hidden := slices.DeleteFunc(values[network.Activation](), func(a network.Activation) bool { return a == network.Softmax || a == network.Exp })
		choiceFlag(cmd, &opts.Activation, "activation", "of the hidden layers", hidden...)
		cmd.Flag("activation").DefValue = ""
		flags.BoolVar(&opts.Shortcuts, "shortcuts", false, "let each layer read the inputs and all earlier layers")
		choiceFlag(cmd, &t.loss, "loss", "what to lower (default: by task)", named[network.Loss]{"squared", network.SquaredError},
			named[network.Loss]{"cross-entropy", network.CrossEntropy}, named[network.Loss]{"huber", network.Huber}, named[network.Loss]{"poisson", network.Poisson})
		flags.Float64SliceVar(&opts.Quantiles, "quantiles", nil, "predict the quantiles at these `SHARES`, as in 0.05,0.5,0.95")
		cmd.Flag("quantiles").DefValue = ""
		flags.Float64Var(&opts.HuberDelta, "huber-delta", 0, "the Huber loss turns straight at `X` standard deviations (default 1)")
		flags.Float64Var(&rule.L1, "l1", 0, "add `X` times the weights' sizes to the summed loss")
		flags.Float64Var(&rule.L2, "l2", 0, "add `X` times half their squares")
		flags.StringVar(&t.from, "from", "", "train this `MODEL` further")
		flags.IntVar(&opts.Freeze, "freeze", 0, "keep its first `N` layers as they are")
		flags.Uint64Var(&opts.Seed, "seed", 0, "take starting weights, splits and batches from `N`")
		flags.IntVar(&opts.Restarts, "restarts", 0, "start `N` more times, and keep the best")
	})
	flagGroup(cmd, "Update rule", func() {
		choiceFlag(cmd, &rule.Variant, "variant", "the rule", values[rprop.Variant]()...)
		flags.IntVar(&opts.Batch, "batch", 0, "update from at most `N` rows; 0 for the whole set (default: automatic)")
		flags.Float64Var(&rule.Increase, "increase", 0, "grow a step by the factor `X` (default 1.2)")
		flags.Float64Var(&rule.Decrease, "decrease", 0, "shrink a step by the factor `X` (default 0.5)")
		flags.Float64Var(&rule.InitialStep, "initial-step", 0, "start with steps of `X` (default: by layer)")
		flags.Float64Var(&rule.MinStep, "min-step", 0, "keep steps of at least `X` (default: by batch)")
		flags.Float64Var(&rule.MaxStep, "max-step", 0, "keep steps of at most `X` (default: by batch)")
	})
	flagGroup(cmd, "Stopping", func() {
		flags.IntVar(&opts.Epochs, "epochs", 0, "make at most `N` passes over the data")
		flags.DurationVar(&opts.TimeLimit, "time", 0, "train for at most this `DURATION`, as in 90s or 5m")
		flags.IntVar(&opts.Patience, "patience", 0, "stop after `N` epochs without progress; 0 for never (default: automatic)")
		flags.Float64Var(&opts.LossGoal, "loss-goal", 0, "stop once the training loss is below `X`")
		flags.StringVar(&t.validation.path, "validation", "", "judge the weights on the rows of this `FILE`")
		flags.StringVar(&t.validation.labels, "validation-labels", "", "its labels `FILE`, for IDX or npy data")
		flags.Float64Var(&t.holdOut, "validation-fraction", 0, "judge them on the share `X` of the rows; 0 for none (default: automatic)")
		flags.Float64Var(&t.lastRows, "validation-last", 0, "judge them on the share `X` at the end, for rows in order of time")
		flags.IntVar(&t.folds, "folds", 0, "cross-validate in `N` folds, and keep a network for each")
		t.addGroupFlag(cmd)
		flags.StringVar(&opts.Checkpoint, "checkpoint", "", "keep the state of training in this `FILE`, and go on from it")
		flags.DurationVar(&opts.CheckpointEvery, "checkpoint-every", 0, "renew it after each `DURATION` (default 1m)")
		flags.StringVar(&opts.Resume, "resume", "", "go on from this checkpoint `FILE`, with the same data and flags")
	})
	flagGroup(cmd, "Computing", func() {
		t.engine.addFlags(cmd)
		t.addScratchFlag(cmd)
	})
}

func (t *training) addColumnFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&t.opts.Target, "target", nil, "predict these `COLUMNS`, given by name or number (default: the last)")
	choiceFlag(cmd, &t.task, "task", "what the target is (default: detected)",
		spelt(dataset.Classification), spelt(dataset.Regression), spelt(dataset.MultiLabel))
	flags.StringArrayVar(&t.opts.Ignore, "ignore", nil, "leave these `COLUMNS` out")
	flags.StringArrayVar(&t.opts.Categorical, "categorical", nil, "keep these `COLUMNS`, as categories")
	flags.StringArrayVar(&t.opts.Numeric, "numeric", nil, "keep these `COLUMNS`, as numbers")
	t.data.addLabelsFlag(cmd)
	flags.StringVar(&t.data.source.Weight, "weight", "", "weigh each row by this `COLUMN`")
}

func (t *training) addGroupFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&t.data.source.Group, "group", "", "hold out together the rows that agree in this `COLUMN`")
}

func (t *training) addScratchFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&t.opts.Fit.Scratch.Dir, "scratch", "", "keep the rows of a large file in this `FOLDER` (default $TMPDIR or /var/tmp)")
}

// settle checks the flags and the paths to write, and completes the options.
func (t *training) settle(cmd *cobra.Command) (err error) {
	if err := t.checkFlags(cmd); err != nil {
		return err
	}
	set, opts := cmd.Flags().Changed, &t.opts.Fit
	t.opts.Task, opts.Loss = t.task.value, t.loss.value
	t.validation.reading = t.data.reading
	t.validation.source.Weight, t.validation.source.Group = "", ""
	slices.Sort(opts.Quantiles)
	if err := t.parseClassWeights(); err != nil {
		return err
	}
	opts.Workers, opts.Kernel, opts.Precision = t.workers, t.kernel, t.precision
	if slices.Equal(opts.Hidden, []int{0}) {
		opts.Hidden = []int{}
	} else if slices.ContainsFunc(opts.Hidden, func(n int) bool { return n < 1 || n > network.MaxWidth }) {
		return fmt.Errorf("--hidden takes sizes from 1 to %d, or a single 0 for no hidden layer", network.MaxWidth)
	}
	t.keepZeros(set)
	switch {
	case set("folds"):
		opts.Validation = rprop.Folds(t.folds)
	case t.lastRows > 0:
		opts.Validation = rprop.LastRows(t.lastRows)
	case t.holdOut > 0:
		opts.Validation = rprop.HoldOut(t.holdOut)
	case set("validation-fraction"):
		opts.Validation = rprop.NoValidation()
	}
	if t.plotKind, err = plotFormat(t.plot); err != nil {
		return err
	}
	return t.checkPaths(cmd)
}

// keepZeros respells each zero that a flag gave, and that the library would take
// for its default.
func (t *training) keepZeros(set func(flag string) bool) {
	opts, rule := &t.opts.Fit, &t.opts.Fit.Rule
	opts.LinearHidden = set("activation") && opts.Activation == network.Linear
	opts.NoPenalty = (set("l1") || set("l2")) && rule.L1 == 0 && rule.L2 == 0
	// Batches take their steps from a schedule, and so read none of these.
	if opts.Batch == 0 && slices.ContainsFunc([]string{"batch", "variant", "increase", "decrease", "min-step"}, set) {
		opts.Batch = rprop.WholeSet
	}
	if set("patience") && opts.Patience == 0 {
		opts.Patience = -1
	}
	if set("min-step") && rule.MinStep == 0 {
		rule.MinStep = math.SmallestNonzeroFloat64
	}
	if set("checkpoint-every") && opts.CheckpointEvery == 0 {
		opts.CheckpointEvery = time.Nanosecond
	}
}

func (t *training) parseClassWeights() error {
	t.opts.ClassWeights = map[string]float64{}
	for _, entry := range t.classWeights {
		if entry == "balanced" {
			t.opts.Fit.BalanceClasses = true
			continue
		}
		last := strings.LastIndexByte(entry, '=') // a class may be named <=50K
		weight, err := strconv.ParseFloat(entry[last+1:], 64)
		if last < 1 || err != nil || !(weight >= 0 && weight <= math.MaxFloat64) {
			return fmt.Errorf("--class-weights cannot be %q: it takes balanced, or classes with their weights, as in fraud=20,fine=1", entry)
		}
		t.opts.ClassWeights[entry[:last]] = weight
	}
	return nil
}

func (t *training) checkFlags(cmd *cobra.Command) error {
	if err := t.check(); err != nil {
		return err
	}
	set := cmd.Flags().Changed
	for _, pair := range [][2]string{
		{"validation", "validation-fraction"}, {"validation", "folds"}, {"validation-fraction", "folds"},
		{"from", "hidden"}, {"from", "activation"}, {"from", "restarts"}, {"from", "folds"}, {"from", "shortcuts"},
		{"validation", "validation-last"}, {"validation-fraction", "validation-last"}, {"folds", "validation-last"}, {"loss", "quantiles"},
	} {
		if set(pair[0]) && set(pair[1]) {
			return fmt.Errorf("--%s cannot be used with --%s", pair[1], pair[0])
		}
	}
	for _, pair := range [][2]string{{"validation-labels", "validation"}, {"checkpoint-every", "checkpoint"}, {"freeze", "from"}} {
		if set(pair[0]) && !set(pair[1]) {
			return fmt.Errorf("--%s needs --%s", pair[0], pair[1])
		}
	}
	// To the library, a zero means the default.
	for _, name := range []string{"epochs", "time", "increase", "decrease", "initial-step", "max-step", "huber-delta", "validation-last"} {
		if flag := cmd.Flag(name); flag.Changed && flag.Value.String() == flag.DefValue {
			return fmt.Errorf("--%s must be above 0", name)
		}
	}
	switch {
	case set("huber-delta") && t.loss.value != network.Huber:
		return errors.New("--huber-delta needs --loss huber")
	case t.holdOut >= 1:
		return fmt.Errorf("--validation-fraction is %v, but must be below 1", t.holdOut)
	case t.lastRows >= 1:
		return fmt.Errorf("--validation-last is %v, but must be below 1", t.lastRows)
	case slices.ContainsFunc(t.opts.Fit.Quantiles, func(q float64) bool { return !(q > 0 && q < 1) }):
		return errors.New("--quantiles takes shares between 0 and 1, as in 0.05,0.5,0.95")
	case set("folds") && t.folds < 2:
		return fmt.Errorf("--folds is %d, but must be at least 2", t.folds)
	}
	steps := t.opts.Fit.Rule
	steps.Variant = rprop.IRpropPlus // an Optimizer checks the rest, but lacks the line search of one variant
	_, err := rprop.NewOptimizer[float64](1, steps)
	return err
}

func (t *training) checkPaths(cmd *cobra.Command) error {
	model, plot, checkpoint := use{"the model", t.output}, use{"the plot", t.plot}, use{"the checkpoint", t.opts.Fit.Checkpoint}
	if model.path == stream || checkpoint.path == stream {
		return errors.New("the model and the checkpoint must be files: standard output is for the result")
	}
	if t.data.path == stream && t.validation.path == stream {
		return errors.New("standard input cannot be both the data and the validation data")
	}
	if ranks := t.opts.Fit.Cluster; cluster.Several(ranks) && (t.data.path == stream || t.validation.path == stream) {
		return errors.New("every rank reads the data, so it must be a file, and not standard input")
	} else if !cluster.First(ranks) { // it writes nothing
		return nil
	}
	data := append(t.data.uses(), use{"the validation data", t.validation.path}, use{"its labels", t.validation.labels})
	// A run may renew the model or the checkpoint that it starts from.
	for _, err := range []error{
		checkOutputs(cmd, data, model, plot, checkpoint),
		checkOutputs(cmd, []use{{"the model to start from", t.from}}, plot, checkpoint),
		checkOutputs(cmd, []use{{"the checkpoint to resume", t.opts.Fit.Resume}}, model, plot),
	} {
		if err != nil {
			return err
		}
	}
	return nil
}
