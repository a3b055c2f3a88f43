package command

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rprop/rprop"
	"github.com/rprop/rprop/dataset"
	"github.com/rprop/rprop/table"
)

func importanceCommand() *cobra.Command {
	var data dataFile
	var opts rprop.ImportanceOptions
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "importance MODEL DATA",
		Short: "Measure how much a model relies on each column",
		Long: `Importance shuffles each input column among the rows in turn, and prints how far
the model's error rises: its log loss, RMSE, pinball loss or deviance. Give it
rows that the model was not trained on. Columns that say the same can stand in
for each other, and then each seems to matter little.`,
		Example: "  rprop importance iris.model test.csv\n  rprop importance iris.model test.csv --json",
		Args:    operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			model, err := table.Load(args[0])
			if err != nil {
				return err
			}
			var all importances
			data.path = args[1]
			err = data.read(cmd, func(source dataset.Source) (err error) {
				all, err = model.Importance(cmd.Context(), source, opts)
				return err
			})
			if err != nil {
				return err
			}
			return printResult(cmd, all, asJSON)
		},
	}
	flagGroup(cmd, "Measuring", func() {
		cmd.Flags().BoolVar(&asJSON, "json", false, "print a JSON object from column to importance")
		cmd.Flags().IntVar(&opts.Repeats, "repeats", 0, "shuffle each column `N` times (default: up to 5, by rows)")
		cmd.Flags().Uint64Var(&opts.Seed, "seed", 0, "take the shuffles from `N`")
		data.addLabelsFlag(cmd)
	})
	flagGroup(cmd, "Reading", func() { data.addFlags(cmd) })
	return cmd
}

// importances is what importance prints, the greatest first.
type importances []table.Importance

func (all importances) MarshalJSON() ([]byte, error) {
	byName := map[string]number{}
	for _, each := range all {
		byName[each.Column] = number(each.Rise)
	}
	return json.Marshal(byName)
}

func (all importances) print(w *bytes.Buffer) {
	const longestBar = 30
	lines := [][]string{{"column", "rise in error"}}
	for _, each := range all {
		bar := ""
		if share := each.Rise / all[0].Rise; each.Rise > 0 && share <= 1 {
			bar = strings.Repeat("#", int(math.Round(share*longestBar)))
		}
		lines = append(lines, []string{each.Column, number(each.Rise).String(), fmt.Sprintf("%-*s", longestBar, bar)})
	}
	printTable(w, lines, 1)
}
