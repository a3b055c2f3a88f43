package rprop

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rprop/rprop/internal/search"
	"github.com/rprop/rprop/internal/tensorfile"
	"github.com/rprop/rprop/internal/version1"
	"github.com/rprop/rprop/network"
)

func TestResumeEqualsAnUnbrokenRun(t *testing.T) {
	allowWorkers(t, 3)
	x, y := saddle(1, 120, 0.3)
	warm, _ := mustFit(t, x, y, Options{Hidden: []int{4}, Epochs: 2})
	for name, opts := range map[string]Options{
		"search":   {Epochs: 25, Validation: Folds(2)},
		"finish":   {Hidden: []int{3}, Validation: HoldOut(0.3)},
		"batches":  {Hidden: []int{6}, Batch: 16, Patience: 2, Epochs: 200},
		"restarts": {Hidden: []int{6}, Restarts: 2, Precision: Float64, Rule: Rule{Variant: AIFH}, Epochs: 30},
		"warm":     {Start: new(warm.Spec()), Rule: Rule{Variant: GRpropSAG}, Epochs: 30},
	} {
		t.Run(name, func(t *testing.T) {
			want, wantReport := mustFit(t, x, y, opts)
			opts.Checkpoint = filepath.Join(t.TempDir(), "checkpoint")
			first := opts
			first.Epochs = 3
			mustFit(t, x, y, first)

			// These limits break in at any batch of any member, and sometimes before the first.
			opts.Resume = opts.Checkpoint
			for i := range 6 {
				opts.Workers = 1 + i%3
				ctx, cancel := context.WithTimeout(t.Context(), 200*time.Microsecond<<i)
				_, _, err := Fit(ctx, x, y, opts)
				cancel()
				if !errors.Is(err, ErrNotTrained) { // it may be back at its start, to cool over more epochs
					require.NoError(t, err)
				}
			}
			for range 2 { // the second finds nothing left to do
				got, report := mustFit(t, x, y, opts)
				assert.Equal(t, savedBytes(t, want), savedBytes(t, got))
				report.Elapsed, report.Resumed = wantReport.Elapsed, !report.Resumed
				assert.Equal(t, wantReport, report)
			}
		})
	}
}

// countdown is a context that ends at a chosen call of Err, which each update makes.
type countdown struct {
	context.Context
	cancel func()
	calls  int
}

func (c *countdown) Err() error {
	if c.calls--; c.calls == 0 {
		c.cancel()
	}
	return c.Context.Err()
}

const version1Checkpoint = "testdata/v1/checkpoint.safetensors"

// version1Run is the run that the fixture is five epochs into.
func version1Run() (x, y [][]float64, opts Options) {
	x, y = saddle(1, 40, 0.1)
	return x, y, Options{Hidden: []int{3}, Batch: 8, Validation: Folds(2), Epochs: 10, Resume: version1Checkpoint}
}

// The digest pins the bits across machines. It changes whenever the recipe does.
func TestSearchHasTheSameBitsEverywhere(t *testing.T) {
	skipOnGeneric(t)
	x, y := saddle(1, 100, 0.3)
	model, _ := mustFit(t, x, y, Options{RowWeights: uniformRows[float64](3, 1, 100, 0.5, 2)[0], Epochs: 40})
	assert.Equal(t, "eea0a999d0da5412", fmt.Sprintf("%.8x", sha256.Sum256(savedBytes(t, model))))
}

func TestResumeNamesWhatDiffers(t *testing.T) {
	whole, err := os.ReadFile(version1Checkpoint)
	require.NoError(t, err)
	fileOf := func(contents []byte) string {
		path := filepath.Join(t.TempDir(), "checkpoint")
		require.NoError(t, os.WriteFile(path, contents, 0o600))
		return path
	}
	altered := slices.Clone(whole)
	altered[len(altered)-1]++
	for _, c := range []struct {
		change  func(y [][]float64, o *Options)
		kind    error
		message string
	}{
		{func(y [][]float64, _ *Options) { y[39][0]++ }, ErrOtherRun, "its data"},
		{func(_ [][]float64, o *Options) { o.Seed = 4 }, ErrOtherRun, `its Seed is "0", not "4"`},
		{func(_ [][]float64, o *Options) { o.Hidden = nil }, ErrOtherRun, "its Hidden"},
		{func(_ [][]float64, o *Options) { o.Rule.L2 = 1 }, ErrOtherRun, "its Rule"},
		{func(_ [][]float64, o *Options) { o.Validation = Folds(3) }, ErrOtherRun, "2 folds"},
		{func(_ [][]float64, o *Options) { o.Resume = fileOf(whole[:len(whole)-1]) }, ErrTruncated, "checkpoint"},
		{func(_ [][]float64, o *Options) { o.Resume = fileOf(altered) }, ErrCorrupt, "checkpoint"},
		{func(_ [][]float64, o *Options) { o.Resume = "testdata/v1/model_values.safetensors" }, ErrFormat, "rprop model"},
		{func(_ [][]float64, o *Options) { o.Resume = "absent" }, os.ErrNotExist, "absent"},
	} {
		x, y, opts := version1Run()
		c.change(y, &opts)
		_, _, err := Fit(t.Context(), x, y, opts)
		assert.ErrorIs(t, err, c.kind)
		assert.ErrorContains(t, err, c.message)
	}
}

func TestResumeFromEveryUpdate(t *testing.T) {
	x, y := saddle(1, 60, 0.1)
	for _, opts := range []Options{
		{Batch: 10, Epochs: 3, Validation: Folds(2), GradientThreshold: 1e-9},
		{Hidden: []int{2}, Validation: HoldOut(0.3)}, // which reaches L-BFGS
	} {
		opts.Workers = 1
		counter := &countdown{t.Context(), func() {}, 0}
		want, wantReport, err := Fit(counter, x, y, opts)
		require.NoError(t, err)
		for calls := 1; calls < -counter.calls; calls += 1 - counter.calls/40 {
			opts.Checkpoint = filepath.Join(t.TempDir(), "checkpoint")
			ctx, cancel := context.WithCancel(t.Context())
			if _, _, err := Fit(&countdown{ctx, cancel, calls}, x, y, opts); !errors.Is(err, ErrNotTrained) {
				require.NoError(t, err)
			}
			got, report := mustFit(t, x, y, opts)
			require.Equal(t, savedBytes(t, want), savedBytes(t, got), "after %d calls", calls)
			require.Equal(t, wantReport.History, report.History)
		}
	}
}

func contentsOf(t testing.TB, path string) []byte {
	contents, err := os.ReadFile(path)
	require.NoError(t, err)
	return contents
}

func TestCheckpointIsWrittenAtIntervals(t *testing.T) {
	x, y := saddle(1, 20, 0)
	opts := Options{Hidden: []int{2}, Epochs: 3, Checkpoint: filepath.Join(t.TempDir(), "checkpoint"), CheckpointEvery: time.Nanosecond}
	opts.OnEpoch = func(p Progress) bool {
		stored, err := loadCheckpoint(nil, opts.Checkpoint)
		require.NoError(t, err)
		assert.Equal(t, p.Number-1, stored.Reached)
		time.Sleep(20 * time.Millisecond) // a tick of the coarsest clock
		return false
	}
	mustFit(t, x, y, opts)

	opts.Checkpoint = filepath.Join(opts.Checkpoint, "below a file")
	_, _, err := Fit(t.Context(), x, y, opts)
	assert.ErrorContains(t, err, "checkpoint")
}

func TestAFailedCheckpointDoesNotEndTraining(t *testing.T) {
	x, y := saddle(1, 20, 0)
	for _, warned := range []bool{false, true} {
		folder, warnings := filepath.Join(t.TempDir(), "soon gone"), 0
		require.NoError(t, os.Mkdir(folder, 0o700))
		opts := Options{Hidden: []int{2}, Epochs: 5, Checkpoint: filepath.Join(folder, "checkpoint"), CheckpointEvery: time.Nanosecond}
		opts.OnEpoch = func(Progress) bool { return os.RemoveAll(folder) != nil }
		if warned {
			opts.OnWarning = func(error) { warnings++ }
		}
		model, report, err := Fit(t.Context(), x, y, opts)
		assert.NotNil(t, model)
		assert.Equal(t, 5, report.Epochs)
		assert.Equal(t, warned, err == nil)
		assert.Equal(t, warned, warnings > 0)
	}
}

func TestACheckpointReplacesOnlyAFinishedRun(t *testing.T) {
	x, y := saddle(1, 40, 0.1)
	path := filepath.Join(t.TempDir(), "checkpoint")
	run := func(opts Options) (Report, error) {
		opts.Hidden, opts.Checkpoint = []int{3}, path
		_, report, err := Fit(t.Context(), x, y, opts)
		return report, err
	}
	refused := func(opts Options, kind error) {
		before := contentsOf(t, path)
		_, err := run(opts)
		assert.ErrorIs(t, err, kind)
		assert.Equal(t, before, contentsOf(t, path))
	}
	model, _ := mustFit(t, x, y, Options{Epochs: 1})
	for _, contents := range [][]byte{[]byte("name,note\nrun 1,went well\n"), savedBytes(t, model)} {
		require.NoError(t, os.WriteFile(path, contents, 0o600))
		refused(Options{}, ErrFormat)
	}

	require.NoError(t, os.WriteFile(path, nil, 0o600)) // as from mktemp
	_, err := run(Options{Epochs: 30, OnEpoch: func(p Progress) bool { return p.Number == 20 }})
	require.NoError(t, err)
	refused(Options{Epochs: 30, Seed: 1}, ErrOtherRun)
	refused(Options{Epochs: 5}, ErrOtherRun)

	before := contentsOf(t, path)
	report, err := run(Options{Epochs: 30, TimeLimit: time.Nanosecond, OnEpoch: func(Progress) bool { return true }})
	require.NoError(t, err)
	assert.True(t, report.Resumed)
	if report.Epochs == 20 { // unless the clock is too coarse for that limit
		assert.Equal(t, before, contentsOf(t, path))
	}

	for _, c := range []struct {
		opts    Options
		resumed bool
	}{{Options{Epochs: 30}, true}, {Options{Epochs: 5}, false}, {Options{Epochs: 5, Seed: 1}, false}} {
		report, err = run(c.opts)
		require.NoError(t, err)
		assert.Equal(t, c.resumed, report.Resumed)
		assert.Equal(t, c.opts.Epochs, report.Epochs)
	}
}

func TestResumeFollowsTheStoredRecipe(t *testing.T) {
	x, y := saddle(1, 60, 0.1)
	earlier := search.Default()
	earlier.Search, earlier.Folds, earlier.Batch = earlier.Search[len(earlier.Search)-1:], 3, 64
	earlier.Search[0].Settings = earlier.Search[0].Scaled(0.1, 5)
	given := givenSet[float64]{x: network.Rows(x), y: network.Rows(y)}
	want, _, err := fit(t.Context(), given, &Options{Epochs: 30}, earlier)
	require.NoError(t, err)

	opts := Options{Epochs: 30, Checkpoint: filepath.Join(t.TempDir(), "checkpoint"), OnEpoch: func(p Progress) bool { return p.Number == 4 }}
	_, _, err = fit(t.Context(), given, &opts, earlier)
	require.NoError(t, err)
	got, _ := mustFit(t, x, y, opts)
	assert.Equal(t, savedBytes(t, want), savedBytes(t, got))
}

// The released commit wrote these files, and measured what is expected of them.
func TestVersion1CheckpointsOpenWholeAndTrainOn(t *testing.T) {
	x, y, folded := version1Run()
	searchX, searchY := saddle(1, 120, 0.1)
	bandX, labels := bands(1, 300)
	for _, c := range []struct {
		opts            Options
		given           givenSet[float64]
		epochs          int
		validated, near float64
	}{
		{folded, givenSet[float64]{x: network.Rows(x), y: network.Rows(y)}, 5, 0.3185369, 1e-5},
		// Its candidates are now weighed, where the best one stood alone.
		{Options{Resume: "testdata/v1/checkpoint_search.safetensors"}, givenSet[float64]{x: network.Rows(searchX), y: network.Rows(searchY)}, 25, 0.0743543, 0.03},
		{
			Options{Hidden: []int{5}, Batch: 32, ClassWeights: map[int]float64{7: 2}, Resume: "testdata/v1/checkpoint_batches.safetensors"},
			givenSet[float64]{x: network.Rows(bandX), labels: labels, labelled: true}, 4, 0.3991559, 1e-5,
		},
	} {
		opts := c.opts
		opts.Epochs, opts.Checkpoint = c.epochs, filepath.Join(t.TempDir(), "checkpoint")
		_, report, err := fit(t.Context(), c.given, &opts, search.Default())
		require.NoError(t, err)
		assert.InEpsilon(t, c.validated, report.Validation.RMSE+report.Validation.LogLoss, c.near, opts.Resume)
		assert.Len(t, report.History, c.epochs)
		assert.True(t, version1.Began(opts.Checkpoint, ""))

		first := math.MaxInt
		opts.Resume, opts.Epochs, opts.OnEpoch = "", 0, func(p Progress) bool {
			first = min(first, p.Number)
			return false
		}
		_, report, err = fit(t.Context(), c.given, &opts, search.Default())
		require.NoError(t, err)
		assert.Equal(t, c.epochs+1, first)
		assert.Less(t, report.Validation.RMSE+report.Validation.LogLoss, c.validated)
	}
}

// smallCheckpoint returns the contents of one that is some epochs into a run.
func smallCheckpoint(t testing.TB) (file tensorfile.File, resume func(testing.TB, tensorfile.File) error) {
	x, y := saddle(1, 30, 0.1)
	opts := Options{Hidden: []int{3}, Batch: 8, Validation: Folds(2), Epochs: 12, Checkpoint: filepath.Join(t.TempDir(), "checkpoint")}
	opts.OnEpoch = func(p Progress) bool { return p.Number == 3 }
	mustFit(t, x, y, opts)
	stored, err := loadCheckpoint(nil, opts.Checkpoint)
	require.NoError(t, err)
	return stored.file, func(t testing.TB, file tensorfile.File) error {
		var contents bytes.Buffer
		if _, err := search.CheckpointFormat.Write(&contents, file); err != nil {
			return err
		}
		opts := opts
		opts.Checkpoint, opts.Resume = "", filepath.Join(t.TempDir(), "altered")
		require.NoError(t, os.WriteFile(opts.Resume, contents.Bytes(), 0o600))
		_, _, err := Fit(t.Context(), x, y, opts)
		return err
	}
}

func TestACheckpointThatMakesNoSenseIsRefused(t *testing.T) {
	const learner = "trials.0.members.1."
	replace := func(key, old, with string) func(tensorfile.File) {
		return func(f tensorfile.File) {
			require.Contains(t, f.Metadata[key], old)
			f.Metadata[key] = strings.Replace(f.Metadata[key], old, with, 1)
		}
	}
	for message, alter := range map[string]func(tensorfile.File){
		"its recipe does not fit": replace(runKey, `"Folds":2`, `"Folds":3`),
		"an impossible point":     replace(search.TrialsKey, `"Stage":0`, `"Stage":7`),
		"history":                 replace(search.TrialsKey, `"Epoch":4`, `"Epoch":9`),
		"0 trials for 1":          func(f tensorfile.File) { f.Metadata[search.TrialsKey] = "[]" },
		"its split is not":        func(f tensorfile.File) { tensorfile.SetVector(f, "split.rows", make([]int32, 30)) },
		"best is not finite":      func(f tensorfile.File) { tensorfile.SetVector(f, learner+"best", []float32{float32(math.NaN())}) },
		"no whole number":         func(f tensorfile.File) { tensorfile.SetVector(f, learner+"pairs", []float32{1}) },
		"for 16 weights":          func(f tensorfile.File) { tensorfile.SetVector(f, learner+"mean", []float32{1}) },
		"counts":                  func(f tensorfile.File) { delete(f.Tensors, learner+"counts") },
	} {
		file, resume := smallCheckpoint(t)
		require.NoError(t, resume(t, file))
		alter(file)
		err := resume(t, file)
		assert.ErrorIs(t, err, ErrFormat, message)
		assert.ErrorContains(t, err, message)
	}
}

// FuzzResume changes a checkpoint behind its checksum, which must never panic or
// hang. FuzzReadModel covers the container.
func FuzzResume(f *testing.F) {
	file, resume := smallCheckpoint(f)
	f.Add(file.Metadata[runKey], file.Metadata[search.TrialsKey])
	f.Fuzz(func(t *testing.T, run, trials string) {
		file.Metadata[runKey], file.Metadata[search.TrialsKey] = run, trials
		if err := resume(t, file); err != nil {
			known := []error{ErrFormat, ErrOtherRun, ErrSetting}
			require.True(t, slices.ContainsFunc(known, func(kind error) bool { return errors.Is(err, kind) }), "%v", err)
		}
	})
}
