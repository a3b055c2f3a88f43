// Rprop trains feed-forward networks by resilient backpropagation, and predicts
// with them. Run "rprop --help" for its commands.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
)

func main() {
	cobra.EnableCommandSorting = false
	os.Exit(run(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// run carries out a command line and returns its exit status.
func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:   "rprop",
		Short: "Train neural networks by resilient backpropagation, and predict with them",
		Example: `  rprop demo
  rprop train iris.csv --target species -o iris.model
  rprop predict iris.model flowers.csv`,
		Version:           version(),
		PersistentPreRunE: checkValues,
		SilenceUsage:      true,
		SilenceErrors:     true,
	}
	root.AddCommand(demoCommand(), trainCommand(), predictCommand(), evalCommand(), infoCommand(), exportCommand(), importCommand(), benchCommand())
	for _, cmd := range root.Commands() {
		styleHelp(cmd)
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	if err := root.ExecuteContext(ctx); err != nil {
		printLines(stderr, "rprop: "+strings.Join(strings.FieldsFunc(err.Error(), func(r rune) bool { return r == '\n' || r == '\t' }), " "))
		if errors.Is(err, errInterrupted) {
			return 130 // as a shell reports it
		}
		return 1
	}
	return 0
}

func version() string {
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		return build.Main.Version
	}
	return "(devel)"
}

var errInterrupted = errors.New("interrupted")

// interruptible returns a context that Ctrl-C or SIGTERM ends, in place of the
// process. A second signal ends the process.
func interruptible(parent context.Context) (context.Context, func()) {
	signalled, stop := signal.NotifyContext(parent, os.Interrupt, syscall.SIGTERM)
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(parent))
	context.AfterFunc(signalled, func() {
		stop()
		cancel(errInterrupted)
	})
	return ctx, stop
}
