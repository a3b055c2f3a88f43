// Package command is the rprop command: its flags and its printing.
package command

import (
	"context"
	"errors"
	"io"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/rprop/rprop/internal/cluster"
	"github.com/rprop/rprop/internal/memory"
	"github.com/rprop/rprop/parallel"
)

// Main runs the process's command line, and exits.
func Main() {
	setUpProcess()
	os.Exit(Run(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

func setUpProcess() {
	cobra.EnableCommandSorting = false
	// Otherwise garbage may grow as large as the data, whatever the limits are.
	debug.SetMemoryLimit(min(debug.SetMemoryLimit(-1), memory.Ceiling()))
}

// Run carries out a command line and returns its exit status.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:   "rprop",
		Short: "Train neural networks by resilient backpropagation, and predict with them",
		Example: `  rprop demo
  rprop train iris.csv --target species -o iris.model
  rprop predict iris.model flowers.csv`,
	}
	root.AddCommand(demoCommand(), trainCommand(new(training)), predictCommand(), evalCommand(), importanceCommand(), infoCommand(), exportCommand(), importCommand(), packCommand(), benchCommand())
	return exitStatus(execute(ctx, root, args, stdin, stdout, stderr), stderr)
}

// MainRank runs the command line of a process that is one rank of a cluster, and
// returns its exit status.
func MainRank(ranks parallel.Cluster) int {
	setUpProcess()
	return RunRank(context.Background(), ranks, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
}

// RunRank is [Run] for one rank of a cluster, which can only train. Rank 0 prints,
// writes and gives the exit status for all, so that no launcher ends it early.
func RunRank(ctx context.Context, ranks parallel.Cluster, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:     "rprop-mpi",
		Short:   "Train one model on all the processes of an MPI job",
		Example: "  mpirun -n 4 rprop-mpi train events.csv --hidden 256,128 --batch 0 -o events.model",
	}
	var t training
	t.opts.Fit.Cluster = ranks
	root.AddCommand(trainCommand(&t))
	if !cluster.First(ranks) {
		stdout, stderr = io.Discard, io.Discard
	}
	err := execute(ctx, root, args, stdin, stdout, stderr)
	if !t.fitted { // the others may be waiting in Fit
		err = cluster.Agree(ranks, err, nil)
	}
	if !cluster.First(ranks) {
		return 0
	}
	return exitStatus(err, stderr)
}

func execute(ctx context.Context, root *cobra.Command, args []string, stdin io.Reader, stdout, stderr io.Writer) error {
	root.Version, root.PersistentPreRunE, root.Args = version(), checkValues, unknownCommand
	root.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	root.SuggestionsMinimumDistance, root.SilenceUsage, root.SilenceErrors = 2, true, true
	for _, cmd := range root.Commands() {
		styleHelp(cmd)
	}
	root.SetFlagErrorFunc(explainFlag)
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	return root.ExecuteContext(ctx)
}

// exitStatus prints any error.
func exitStatus(err error, stderr io.Writer) int {
	if err == nil {
		return 0
	}
	printLines(stderr, "rprop: "+err.Error())
	if errors.Is(err, errInterrupted) {
		return 130 // as a shell reports it
	}
	return 1
}

func version() string {
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		return build.Main.Version
	}
	return "(devel)"
}
