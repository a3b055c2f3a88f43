package command

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rprop/rprop"
	"github.com/rprop/rprop/dataset"
	"github.com/rprop/rprop/internal/chart"
	"github.com/rprop/rprop/internal/cluster"
	"github.com/rprop/rprop/internal/progress"
	"github.com/rprop/rprop/table"
)

func trainCommand(t *training) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "train DATA -o MODEL",
		Short: "Learn a model from a file",
		Long: `Train learns to predict one column of a table from the others. It reads CSV,
Parquet, xlsx, JSON Lines, libsvm, FANN, Proben1, IDX, npy and packed files;
DATA may be - for standard input. It scales the data, chooses a network and
knows when to stop. Ctrl-C saves the best model so far.`,
		Example: `  rprop train iris.csv --target species -o iris.model
  rprop train houses.csv --target price --ignore street --plot curve.svg -o houses.model
  rprop train images.gz --labels labels.gz --hidden 128 --checkpoint run.state -o digits.model`,
		Args: operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			t.data.path = args[0]
			return t.run(cmd)
		},
	}
	t.addFlags(cmd)
	return cmd
}

func (t *training) run(cmd *cobra.Command) error {
	if err := t.settle(cmd); err != nil {
		return err
	}
	defer surviveClosedPipes()()
	messages := cmd.ErrOrStderr()
	if t.quiet {
		messages = io.Discard
	}
	meter := t.watch(messages, cmd.ErrOrStderr())
	examples, err := t.read(cmd, messages)
	if err != nil {
		return err
	}
	data := examples.Summary()

	ctx, stop := interruptible(cmd.Context())
	defer stop()
	model, report, err := examples.Fit(ctx)
	meter.Clear()
	if t.fitted = true; !cluster.First(t.opts.Fit.Cluster) {
		return nil
	}
	if err := t.save(cmd, model, report, err); err != nil {
		return err
	}
	if report.Constant {
		printLines(cmd.ErrOrStderr(), "rprop: warning: nothing predicted held-out rows better than a constant, so the model is that constant; "+
			"--validation-fraction 0 fits the rows regardless")
	}
	err = printResult(cmd, newOutcome(t.output, data, model, report), t.json)
	if isClosedPipe(err) { // its reader has seen enough
		err = nil
	}
	if t.plot != "" {
		curve := chart.Curve{
			Title:   "Learning to predict " + shortList(data.Targets),
			History: report.History, Best: report.BestEpoch, Validated: t.validated || report.Validation != nil || report.CrossValidation != nil,
		}
		err = cmp.Or(writeFile(cmd, t.plot, func(w io.Writer) error { return curve.Write(w, t.plotKind) }), err)
	}
	if err == nil && report.Stop == rprop.StopCancelled {
		return fmt.Errorf("%w; the best model so far is in %s", errInterrupted, t.output)
	}
	return err
}

// watch sets the options' callbacks, which show progress and warnings.
func (t *training) watch(messages, warnings io.Writer) progress.Meter {
	meter := progress.New(messages, func() int { return terminalSize(messages).columns })
	t.opts.Fit.OnEpoch = func(p rprop.Progress) bool {
		meter.Update(p)
		t.validated = p.Validated
		return false
	}
	var last string
	t.opts.Fit.OnWarning = func(err error) {
		if err.Error() != last {
			last = err.Error()
			meter.Clear()
			printLines(warnings, "rprop: warning: "+last)
		}
	}
	return meter
}

// read loads the files, and says what it understood of them.
func (t *training) read(cmd *cobra.Command, messages io.Writer) (examples *table.Examples, err error) {
	if t.from != "" {
		if err := t.loadStart(cmd.Flags().Changed); err != nil {
			return nil, err
		}
	}
	err = t.data.read(cmd, func(source dataset.Source) (err error) {
		examples, err = table.Read(source, t.opts)
		return err
	})
	if err != nil {
		return nil, err
	}
	printLines(messages, strings.Split(examples.Summary().String(), "\n")...)
	if t.validation.path == "" {
		return examples, nil
	}
	return examples, t.validation.read(cmd, func(source dataset.Source) error {
		summary, err := examples.ValidateOn(source)
		if err == nil {
			printLines(messages, strings.Join(append([]string{fmt.Sprintf("validation rows: %d", summary.Rows)}, summary.Remarks()...), "; "))
		}
		return err
	})
}

// loadStart loads the model to train further, and refuses flags that contradict it.
func (t *training) loadStart(set func(flag string) bool) error {
	start, err := table.Load(t.from)
	if err != nil {
		return err
	}
	t.opts.From = start
	if !set("precision") {
		t.opts.Fit.Precision = start.Numeric().Spec().Precision
	}
	for _, name := range columnFlags {
		switch {
		case !set(name), start.Positional():
		case name == "target" && strings.Join(t.opts.Target, ",") == strings.Join(start.Encoding().TargetNames(), ","):
		case name == "task" && t.opts.Task == start.Task():
		default:
			return fmt.Errorf("leave out --%s: %s already says what each column is for", name, t.from)
		}
	}
	return nil
}

// save writes the model, unless it was not trained.
func (t *training) save(cmd *cobra.Command, model *table.Model, report rprop.Report, failure error) error {
	untrained := errors.Is(failure, rprop.ErrNotTrained)
	switch {
	case untrained && report.Stop == rprop.StopCancelled:
		return fmt.Errorf("%w before any training, so nothing was saved", errInterrupted)
	case untrained:
		return fmt.Errorf("--time %v ran out before any training, so nothing was saved", t.opts.Fit.TimeLimit)
	case model == nil:
		return failure
	case report.Stop == rprop.StopDiverged && report.BestEpoch == 0:
		return fmt.Errorf("%w from the start, so nothing was saved; try a smaller --initial-step", rprop.ErrDiverged)
	}
	if err := saveModel(cmd, t.output, model); err != nil || failure == nil {
		return err
	}
	return fmt.Errorf("%w; the best model so far is in %s", failure, t.output)
}
