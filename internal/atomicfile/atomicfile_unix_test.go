//go:build linux || darwin

package atomicfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// TestMain turns the test binary into a process whose save goes wrong.
func TestMain(m *testing.M) {
	path := os.Getenv("ATOMICFILE_PATH")
	switch os.Getenv("ATOMICFILE_FATE") {
	case "killed":
		_ = Write(path, func(w io.Writer) error {
			_ = text(large)(w)
			_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
			select {}
		})
	case "full":
		_ = syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 4096, Max: 4096})
		println(Write(path, text(large)).Error())
	default:
		m.Run()
	}
}

func saveInChild(t *testing.T, path, fate string) (output string, err error) {
	child := exec.Command(os.Args[0])
	child.Env = append(os.Environ(), "ATOMICFILE_PATH="+path, "ATOMICFILE_FATE="+fate)
	printed, err := child.CombinedOutput()
	if errors.Is(err, syscall.ENOEXEC) {
		t.Skip("an emulated test binary cannot start itself")
	}
	return string(printed), err
}

func TestKilledMidSave(t *testing.T) {
	path := oldFile(t)
	_, err := saveInChild(t, path, "killed")
	require.ErrorContains(t, err, "killed")
	requireHolds(t, path, "old")
	require.NoError(t, Write(path, text("new")))
	requireHolds(t, path, "new")
}

func TestFullDisk(t *testing.T) {
	path := oldFile(t)
	output, err := saveInChild(t, path, "full")
	require.NoError(t, err)
	require.Contains(t, output, "write "+path+": file too large")
	requireAlone(t, path, "old")
}

func TestPermissionsAreKept(t *testing.T) {
	for _, permissions := range []fs.FileMode{0o600, 0o666} {
		path := oldFile(t)
		require.NoError(t, os.Chmod(path, permissions))
		require.NoError(t, Write(path, text("new")))
		info, err := os.Stat(path)
		require.NoError(t, err)
		require.Equal(t, permissions, info.Mode())
	}
}

func TestReadOnlyFileIsRefused(t *testing.T) {
	if os.Getuid() == 0 {
		t.Skip("root may write any file")
	}
	path := oldFile(t)
	require.NoError(t, os.Chmod(path, 0o400))
	require.ErrorIs(t, CheckWritable(path), fs.ErrPermission)
	require.ErrorIs(t, Write(path, text("new")), fs.ErrPermission)
	requireAlone(t, path, "old")
}

func TestLongestName(t *testing.T) {
	path := filepath.Join(t.TempDir(), strings.Repeat("n", 255))
	require.NoError(t, Write(path, text("new")))
	requireAlone(t, path, "new")
	require.ErrorIs(t, CheckWritable(path+"n"), syscall.ENAMETOOLONG)
}

func TestLinksAreFollowed(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.MkdirAll("runs/7", 0o700))
	require.NoError(t, os.Symlink("runs/7", "latest"))
	require.NoError(t, os.Symlink("../model", "runs/7/link"))
	for _, contents := range []string{"created", "replaced"} {
		require.NoError(t, Write("latest/link", text(contents)))
		requireHolds(t, "runs/model", contents)
	}

	require.NoError(t, os.Symlink("loop", "loop"))
	require.ErrorIs(t, Write("loop", text("new")), syscall.ELOOP)
}

func TestPipeIsWrittenNotReplaced(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pipe")
	require.NoError(t, syscall.Mkfifo(path, 0o600))
	require.NoError(t, CheckWritable(path), "must not wait for a reader")
	reader, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	require.NoError(t, err)
	defer reader.Close()

	require.NoError(t, Write(path, text("new")))
	got, err := io.ReadAll(reader)
	require.NoError(t, err)
	require.Equal(t, "new", string(got))
}

func TestNullDeviceIsNotReplaced(t *testing.T) {
	to, err := locate(os.DevNull)
	require.NoError(t, err)
	require.True(t, to.special())
	require.NoError(t, Write(os.DevNull, text("new")))
}

func TestRedirectedStandardOutput(t *testing.T) {
	path := oldFile(t)
	redirected, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	require.NoError(t, err)
	defer redirected.Close()
	stdout := os.Stdout
	os.Stdout = redirected
	err = errors.Join(CheckWritable("/dev/stdout"), Write("/dev/stdout", text(" and new")))
	os.Stdout = stdout
	require.NoError(t, err)
	requireAlone(t, path, "old and new")
}
