package command

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/rprop/rprop/dataset"
	"github.com/rprop/rprop/internal/chart"
	"github.com/rprop/rprop/table"
)

// evaluation is the flags of the eval command.
type evaluation struct {
	data     dataFile
	decision decision
	plot     string
	json     bool
}

func evalCommand() *cobra.Command {
	var e evaluation
	cmd := &cobra.Command{
		Use:   "eval MODEL DATA",
		Short: "Measure a model on rows whose targets are known",
		Long: `Eval prints a model's scores beside those of always guessing the same, and then
a classifier's scores for each class and its confusion matrix, or a summary of a
regression's errors. Give it rows that the model was not trained on.`,
		Example: `  rprop eval iris.model test.csv
  rprop eval fraud.model test.csv --positive fraud --threshold 0.2 --plot curves.svg
  rprop eval digits.model test-images.gz --labels test-labels.gz --json`,
		Args: operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			e.data.path = args[1]
			return e.run(cmd, args[0])
		},
	}
	flagGroup(cmd, "Measuring", func() {
		cmd.Flags().BoolVar(&e.json, "json", false, "print JSON")
		plotFlag(cmd, &e.plot, "draw a classifier's curves, or predicted against true,")
		e.decision.addFlags(cmd)
		e.data.addLabelsFlag(cmd)
	})
	flagGroup(cmd, "Reading", func() { e.data.addFlags(cmd) })
	return cmd
}

func (e *evaluation) run(cmd *cobra.Command, path string) error {
	format, err := plotFormat(e.plot)
	if err = cmp.Or(err, checkOutputs(cmd, append(e.data.uses(), use{"the model", path}), use{"the plot", e.plot})); err != nil {
		return err
	}
	model, err := table.Load(path)
	if err != nil {
		return err
	}
	decision, err := e.decision.settle(cmd, model)
	if err != nil {
		return err
	}
	var found *table.Evaluation
	err = e.data.read(cmd, func(source dataset.Source) (err error) {
		found, err = model.Evaluate(cmd.Context(), source, decision)
		return err
	})
	if err != nil {
		return err
	}
	printLines(cmd.ErrOrStderr(), found.Summary.Remarks()...)
	scores := newScores(&found.Metrics, model, decision.Positive)
	scores.Baseline = newScores(&found.Baseline, model, decision.Positive)
	if err := printResult(cmd, scores, e.json); err != nil || e.plot == "" {
		return err
	}
	return writeFile(cmd, e.plot, func(w io.Writer) error {
		if model.Task() == dataset.Regression {
			return scatters(model, found).Write(w, format)
		}
		classes, err := classCurves(model, found, decision.Positive)
		if err != nil {
			return err
		}
		return classes.Write(w, format)
	})
}

// scatters returns a sample of the rows, for each of the first few outputs.
func scatters(model *table.Model, found *table.Evaluation) (all chart.Scatters) {
	const mostPoints = 2000
	for i, name := range model.Outputs() {
		if i < chart.MostSeries {
			targets, predictions := found.Evaluator.Sample(i, mostPoints)
			all = append(all, chart.Scatter{Name: name, True: targets, Predicted: predictions})
		}
	}
	return all
}

// classCurves returns the curves of the rarest few classes, each against the rest.
// Of two classes it takes the positive one, or else the rarer.
func classCurves(model *table.Model, found *table.Evaluation, positive string) (chart.Classes, error) {
	names := model.Outputs()
	var drawn []int
	for i, class := range found.PerClass {
		if class.Ranked && (positive == "" || names[i] == positive) {
			drawn = append(drawn, i)
		}
	}
	if len(drawn) == 0 {
		_, why := found.Evaluator.Curves(max(slices.Index(names, positive), 0))
		return nil, fmt.Errorf("there is no curve to plot: %w", why)
	}
	most := chart.MostSeries
	if model.Task() == dataset.Classification && len(names) == 2 {
		most = 1
		slices.Reverse(drawn) // the second, if they are equally common
	}
	slices.SortStableFunc(drawn, func(a, b int) int { return cmp.Compare(found.PerClass[a].Rows, found.PerClass[b].Rows) })
	var all chart.Classes
	for _, i := range drawn[:min(len(drawn), most)] {
		curves, err := found.Evaluator.Curves(i)
		if err != nil {
			return nil, err
		}
		all = append(all, chart.Class{Name: names[i], ClassMetrics: found.PerClass[i], Curves: curves, Share: float64(found.PerClass[i].Rows) / float64(found.Rows)})
	}
	return all, nil
}
