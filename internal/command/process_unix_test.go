//go:build unix

package command

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rprop/rprop/internal/race"
)

// asCommand, set in its environment, makes the test binary act as rprop.
const asCommand = "RPROP_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		Main()
	}
	os.Exit(m.Run())
}

// process returns a command line as a process, which a shell starts after the prelude.
func (s *session) process(prelude, line string) *exec.Cmd {
	self, err := os.Executable()
	require.NoError(s, err)
	if exec.CommandContext(s.Context(), self, "-test.run=^$").Run() != nil {
		s.Skip("the test binary cannot start itself, as under emulation")
	}
	cmd := exec.CommandContext(s.Context(), "sh", append([]string{"-c", prelude + "\n" + `exec "$0" "$@"`, self}, s.args(line)...)...)
	cmd.Env = append(os.Environ(), asCommand+"=1")
	return cmd
}

// signalAfterFirstEpoch runs cmd to its end, and returns its later messages.
func signalAfterFirstEpoch(t *testing.T, cmd *exec.Cmd, signals ...os.Signal) string {
	pipe, err := cmd.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	messages := bufio.NewReader(pipe)
	for line := ""; !strings.HasPrefix(line, "epoch "); {
		line, err = messages.ReadString('\n')
		require.NoError(t, err)
	}
	for _, each := range signals {
		require.NoError(t, cmd.Process.Signal(each))
	}
	rest, err := io.ReadAll(messages)
	require.NoError(t, err)
	_ = cmd.Wait() // the caller checks the status
	return string(rest)
}

func TestSignalSavesTheBestModel(t *testing.T) {
	for _, signals := range [][]os.Signal{{os.Interrupt}, {syscall.SIGTERM}, {syscall.SIGHUP, syscall.SIGHUP}} {
		s := newSession(t)
		cmd := s.process("", endless)
		if signals[0] == syscall.SIGHUP && signal.Ignored(syscall.SIGHUP) {
			continue // the process would inherit that
		}
		assert.Contains(t, signalAfterFirstEpoch(t, cmd, signals...), "the best model so far is in", signals)
		assert.Equal(t, 130, cmd.ProcessState.ExitCode(), signals)
		assert.Equal(t, 90, s.json("eval @m @sums.csv").Rows)
	}
}

func TestNohupIsRespected(t *testing.T) {
	s := newSession(t)
	cmd := s.process("trap '' HUP", endless+" --time 1s")
	assert.NotContains(t, signalAfterFirstEpoch(t, cmd, syscall.SIGHUP), "interrupted")
	assert.Zero(t, cmd.ProcessState.ExitCode())
}

func TestJobTooLargeIsRefusedInOneLine(t *testing.T) {
	if runtime.GOOS != "linux" || race.Enabled {
		t.Skip("it needs Linux's limit on data, which the race detector alone would exceed")
	}
	s := newSession(t)
	output, _ := s.process("ulimit -d 600000", "train @sums.csv -q -o @m --hidden 8000,8000").CombinedOutput()
	assert.Regexp(t, `^rprop: not enough memory[^\n]* GB[^\n]*\n$`, string(output))
	assert.NotContains(t, s.files(), "m")
}

func TestRowsLargerThanMemoryGiveTheSameModel(t *testing.T) {
	if runtime.GOOS != "linux" || race.Enabled || testing.Short() {
		t.Skip("it needs Linux's limit on data, and some seconds")
	}
	for _, shape := range [][2]int{{100_000, 1000}, {6_000_000, 16}} { // 400 MB as float32
		s := newSession(t)
		header := fmt.Sprintf("{'descr': '|u1', 'fortran_order': False, 'shape': (%d, %d)}\n", shape[0], shape[1])
		values := make([]byte, shape[0]*shape[1])
		_, _ = rand.NewChaCha8([32]byte{}).Read(values)
		s.write("rows.npy", "\x93NUMPY\x01\x00"+string([]byte{byte(len(header)), 0})+header+string(values))
		const train = "train @rows.npy --task regression --hidden 2 --epochs 1 --workers 2 --scratch @. -q -o "
		s.ok(train + "@free")
		output, err := s.process("ulimit -d 390000; export GOMAXPROCS=2", train+"@limited").CombinedOutput()
		require.NoError(t, err, string(output))
		assert.Equal(t, s.read("free"), s.read("limited"))
		assert.Equal(t, []string{"free", "fruit.csv", "limited", "rows.npy", "sums.csv"}, s.files())
	}
}

func TestInterruptedPredictWaitsForNoInput(t *testing.T) {
	s := newSession(t)
	s.ok("train @sums.csv -o @m" + quick)
	stdin, feed := io.Pipe()
	defer feed.Close()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _ = io.WriteString(feed, "a,b\n")
		cancel()
	}()
	assert.Equal(t, 130, Run(ctx, s.args("predict @m - -o @out"), stdin, io.Discard, io.Discard))
	assert.Equal(t, []string{"fruit.csv", "m", "sums.csv"}, s.files())
}

func TestClosedPipesLoseNothing(t *testing.T) {
	s := newSession(t)
	s.ok("train @sums.csv -o @want" + quick)
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	require.NoError(t, reader.Close())
	defer writer.Close()
	cmd := s.process("", "train @sums.csv -o @m --plot @curve.svg"+quick)
	cmd.Stdout, cmd.Stderr = writer, writer
	require.NoError(t, cmd.Run())
	assert.True(t, s.read("want") == s.read("m"))
	assert.Contains(t, s.read("curve.svg"), "</svg>")
}
