package command

import (
	"github.com/spf13/cobra"

	"github.com/rprop/rprop"
)

func packCommand() *cobra.Command {
	var t training
	cmd := &cobra.Command{
		Use:   "pack DATA -o FILE",
		Short: "Store a file's rows in a form that needs no parsing",
		Long: `Pack reads a file as train would, and writes its rows and columns as a packed
table. Train maps that where it lies, and learns the same model as from the
file itself. The other commands read it too.`,
		Example: "  rprop pack events.csv --target outcome -o events.rows\n  rprop train events.rows --hidden 64 -o events.model",
		Args:    operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			t.data.path, t.opts.Task = args[0], t.task.value
			if err := checkOutputs(cmd, t.data.uses(), use{"the packed table", t.output}); err != nil {
				return err
			}
			examples, err := t.read(cmd, cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			return saveModel(cmd, t.output, examples)
		},
	}
	flagGroup(cmd, "Output", func() {
		outputFlag(cmd, &t.output, "write the packed table to this `FILE`")
		choiceFlag(cmd, &t.opts.Fit.Precision, "precision", "that it will be trained in", values[rprop.Precision]()...)
		t.addScratchFlag(cmd)
	})
	flagGroup(cmd, "Data", func() {
		t.addColumnFlags(cmd)
		t.addGroupFlag(cmd)
	})
	flagGroup(cmd, "Reading", func() { t.data.addFlags(cmd) })
	return cmd
}
