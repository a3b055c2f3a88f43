package rprop

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rprop/rprop/internal/atomicfile"
	"github.com/rprop/rprop/internal/cluster"
	"github.com/rprop/rprop/internal/prepare"
	"github.com/rprop/rprop/internal/scratch"
	"github.com/rprop/rprop/internal/search"
	"github.com/rprop/rprop/internal/tensorfile"
	"github.com/rprop/rprop/internal/version1"
	"github.com/rprop/rprop/network"
)

// ErrOtherRun is wrapped by the error for a checkpoint that was made with other
// data or options. The error names the first that differs.
var ErrOtherRun = errors.New("checkpoint is from another run")

// identity is all that must agree between a run and its checkpoint, by name.
type identity map[string]string

// identify leaves out the options that are not set, so that a release may add more.
func (p *problem[T]) identify(given, own givenSet[T]) identity {
	o, v := p.opts, p.opts.Validation
	id := identity{
		"data": p.training.Digest(given.labels), "Task": p.base.Task.String(), "Precision": o.Precision.String(),
		"Hidden": fmt.Sprint(o.Hidden), "Activation": o.Activation.String(), "Rule": fmt.Sprintf("%+v", o.Rule),
		"Loss": fmt.Sprintf("%d", o.Loss), "HuberDelta": fmt.Sprint(o.HuberDelta), "Batch": fmt.Sprint(o.Batch),
		"Restarts": fmt.Sprint(o.Restarts), "Patience": fmt.Sprint(o.Patience), "Seed": fmt.Sprint(o.Seed),
		"LossGoal": fmt.Sprint(o.LossGoal), "GradientThreshold": fmt.Sprint(o.GradientThreshold),
		"Validation": [...]string{
			"automatic", "none", fmt.Sprint("a share of ", v.share), fmt.Sprint(v.folds, " folds"), "own rows", fmt.Sprint("the last ", v.share),
		}[v.method],
	}
	for name, value := range map[string]string{
		"Categorical": fmt.Sprint(o.Categorical), "Times": fmt.Sprint(o.Times), "Quantiles": fmt.Sprint(o.Quantiles), "Freeze": fmt.Sprint(o.Freeze),
		"LinearHidden": fmt.Sprint(o.LinearHidden), "Shortcuts": fmt.Sprint(o.Shortcuts), "NoPenalty": fmt.Sprint(o.NoPenalty),
		"Gaps": fmt.Sprint(o.Gaps), "CustomLoss": fmt.Sprint(o.CustomLoss != nil),
	} {
		if !slices.Contains([]string{"[]", "0", "false"}, value) {
			id[name] = value
		}
	}
	if o.Hidden == nil && o.Start == nil {
		id["Hidden"] = "automatic"
	}
	if o.Classes != nil {
		id["Classes"] = fmt.Sprint(p.base.Classes)
	}
	if o.Groups != nil {
		id["Groups"] = prepare.GroupsDigest(o.Groups)
	}
	if p.validation != nil {
		id["validation data"] = p.validation.Digest(own.labels)
	}
	if o.Start != nil {
		id["Start"] = prepare.NetworksDigest(o.Start.Networks, fmt.Sprint(o.Start.Input, o.Start.Output, o.Start.Classes))
	}
	return id
}

func (id identity) match(saved identity) error {
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(id)), slices.Sorted(maps.Keys(saved))) {
		if id[name] != saved[name] {
			return fmt.Errorf("%w: its %s is %q, not %q", ErrOtherRun, name, saved[name], id[name])
		}
	}
	return nil
}

// agreeOnJob fails on every rank of a cluster if any has failed, or if they differ.
func (p *problem[T]) agreeOnJob(from *checkpoint, failure error) error {
	id, o := identity{"checkpoint": "none"}, p.opts
	if !cluster.Several(o.Cluster) {
		return failure
	}
	maps.Copy(id, p.identity)
	id["Epochs"], id["TimeLimit"] = fmt.Sprint(o.Epochs), o.TimeLimit.String()
	id["Metadata"] = fmt.Sprintf("%.12x", sha256.Sum256(fmt.Appendf(nil, "%q", o.Metadata)))
	if from != nil {
		id["checkpoint"] = from.digest
	}
	return cluster.Agree(o.Cluster, failure, id)
}

// storedRun is the part of a checkpoint that is JSON in its metadata. The file is
// also a model file, whose networks are one of each candidate.
type storedRun struct {
	Identity identity
	Recipe   search.Recipe
	// Epochs is the run's limit, and Reached the epochs that any trial has done.
	Epochs, Reached int
	Finished        bool
}

const (
	runKey = "run"
	// branchPrefix marks the state from before the limit on epochs bore on the
	// steps. A run that is given more epochs goes on from there.
	branchPrefix = "branch."
)

// checkpoint is a file that has been read.
type checkpoint struct {
	storedRun
	path     string
	digest   string
	file     tensorfile.File
	version1 *version1.Checkpoint // nil for today's version
}

// match refuses another run. The flags that now ask for the whole set or for no penalty
// left those options unset in version 1.
func (c *checkpoint) match(id identity) error {
	if c.version1 != nil {
		id = maps.Clone(id)
		delete(id, "NoPenalty")
		if c.Identity["Batch"] == "0" && id["Batch"] == fmt.Sprint(WholeSet) {
			id["Batch"] = "0"
		}
	}
	return id.match(c.Identity)
}

// openCheckpoint returns the checkpoint to resume from, if there is one, and
// refuses to go on if writing checkpoints would destroy anything.
func (p *problem[T]) openCheckpoint() (*checkpoint, error) {
	o := p.opts
	var from *checkpoint
	if info, err := os.Stat(o.Checkpoint); err == nil && info.Mode().IsRegular() && info.Size() > 0 && o.Checkpoint != o.Resume {
		if from, err = loadCheckpoint(p.arena, o.Checkpoint); err != nil {
			return nil, fmt.Errorf("%w; a checkpoint would replace it, so name another file or delete this one", err)
		}
		if err = from.match(p.identity); err == nil && o.Epochs > 0 && o.Epochs != from.Epochs && o.Epochs < from.Reached {
			err = fmt.Errorf("%w: it has run %d epochs, and the limit is %d", ErrOtherRun, from.Reached, o.Epochs)
		}
		if err != nil && !from.Finished {
			return nil, fmt.Errorf("%s: %w; that run has not finished, so name another file or delete this one", o.Checkpoint, err)
		} else if err != nil {
			from = nil
		}
	}
	if o.Resume == "" {
		return from, nil
	}
	from, err := loadCheckpoint(p.arena, o.Resume)
	if err != nil {
		return nil, err
	}
	if err := from.match(p.identity); err != nil {
		return nil, fmt.Errorf("%s: %w", o.Resume, err)
	}
	return from, nil
}

func loadCheckpoint(arena *scratch.Arena, path string) (*checkpoint, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	hash := sha256.New()
	from, err := readCheckpoint(arena, struct {
		io.Reader
		io.Seeker // which tells the size
	}{io.TeeReader(file, hash), file})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	from.path, from.digest = path, fmt.Sprintf("digest %.12x", hash.Sum(nil))
	return from, nil
}

func readCheckpoint(arena *scratch.Arena, r io.Reader) (from *checkpoint, err error) {
	from = new(checkpoint)
	if from.file, err = search.CheckpointFormat.ReadInto(arena, r); err != nil {
		return nil, err
	}
	if text, current := from.file.Metadata[runKey]; current {
		return from, asFormatError(json.Unmarshal([]byte(text), &from.storedRun))
	}
	if from.version1, err = version1.Open(from.file); err != nil {
		return nil, err
	}
	from.Identity, from.Finished = from.version1.Identity, from.version1.Finished()
	return from, nil
}

// resumePlan takes every choice from the checkpoint, and none from today's method.
func (p *problem[T]) resumePlan(from *checkpoint, method *search.Method) (pl *plan, err error) {
	if from.version1 != nil {
		pl, err = p.migratePlan(from.version1, method)
	} else {
		pl, err = p.storedPlan(from)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", from.path, err)
	}
	return pl, nil
}

func (p *problem[T]) storedPlan(from *checkpoint) (*plan, error) {
	spec, err := decodeModel(from.file)
	if err != nil {
		return nil, err
	}
	pl, nets := &plan{recipe: from.Recipe, spec: spec}, spec.Networks
	if _, err := NewModel[T](spec); err != nil {
		return nil, asFormatError(err)
	}
	if pl.split, p.used, err = prepare.ReadSplit(p.arena, from.file, p.used); err != nil {
		return nil, err
	}
	parts := len(pl.split.Ends)
	if p.validation != nil {
		parts++
	}
	if !pl.recipe.Consistent(len(nets), parts, maxNetworks) || spec.Task != p.base.Task || nets[0].Outputs() != p.outputs() {
		return nil, fmt.Errorf("%w: its recipe does not fit its networks or its rows", ErrFormat)
	}
	pl.spec.Networks, pl.spec.Metadata, pl.spec.Shares = nil, p.base.Metadata, p.base.Shares
	pl.start = func(candidate, _ int) *network.Network[float64] { return nets[candidate] }
	for _, net := range nets {
		pl.shapes = append(pl.shapes, net.Spec())
	}
	return pl, nil
}

// migratePlan trains the networks of a version 1 checkpoint further, on the splits
// and with the scaling that they had, by today's method.
func (p *problem[T]) migratePlan(from *version1.Checkpoint, method *search.Method) (*plan, error) {
	o, request := p.opts, p.opts.request(len(p.used))
	run := version1.Options{Task: p.base.Task, Request: request, Seed: o.Seed, OwnValidation: p.validation != nil, Double: o.Precision == Float64}
	old, err := version1.Rebuild(from, run, p.training, p.used)
	if err != nil {
		return nil, err
	}
	pl := &plan{spec: p.base, split: old.Split, start: func(candidate, learner int) *network.Network[float64] { return old.Networks[candidate][learner] }}
	if o.Start == nil {
		pl.spec.Input, pl.spec.Output = old.Input, old.Output
	}
	for _, nets := range old.Networks {
		pl.shapes = append(pl.shapes, nets[0].Spec())
	}
	shape := search.Shape{Rows: len(p.used), Outputs: p.outputs(), Numbers: p.training.X.Columns(), Entropy: p.base.Loss == network.CrossEntropy}
	pl.recipe = method.Continue(shape, request, pl.shapes, old.Folds)
	return pl, nil
}

// saver renews the checkpoint of a fitting, if it has one.
type saver[P, T Float] struct {
	*fitting[P, T]
	branched tensorfile.File
	saved    time.Time
	migrated bool  // the run began in a checkpoint of version 1
	current  bool  // the file holds the state that the run began with
	err      error // the last failure, if nobody was told of it
}

// newSaver restores the trials, and makes sure that a checkpoint can be written.
func (f *fitting[P, T]) newSaver(from *checkpoint) (*saver[P, T], error) {
	s := &saver[P, T]{fitting: f, branched: tensorfile.New(), saved: time.Now()}
	if from != nil {
		if err := s.restore(from); err != nil {
			return nil, fmt.Errorf("%s: %w", from.path, err)
		}
		s.migrated = from.version1 != nil || from.file.Metadata[version1.MigratedKey] != ""
		if s.current = from.path == f.opts.Checkpoint; s.current {
			return s, nil
		}
	}
	return s, s.save(false)
}

func (s *saver[P, T]) restore(from *checkpoint) error {
	if from.version1 != nil {
		return s.search.Adopt(context.Background(), from.version1.Histories)
	}
	_, branched := from.file.Metadata[branchPrefix+search.TrialsKey]
	if branched && (s.opts.Epochs == 0 || s.opts.Epochs > from.Epochs) {
		return s.search.Restore(from.file, branchPrefix)
	}
	elsewhere := func(name string) bool { return !strings.HasPrefix(name, branchPrefix) }
	s.branched = tensorfile.File{Metadata: maps.Clone(from.file.Metadata), Tensors: maps.Clone(from.file.Tensors)}
	maps.DeleteFunc(s.branched.Metadata, func(name, _ string) bool { return elsewhere(name) })
	maps.DeleteFunc(s.branched.Tensors, func(name string, _ tensorfile.Tensor) bool { return elsewhere(name) })
	return s.search.Restore(from.file, "")
}

func (s *saver[P, T]) branch() {
	if s.opts.Checkpoint != "" {
		s.warn(s.search.Store(s.branched, branchPrefix))
	}
}

func (s *saver[P, T]) saveIfDue() {
	if s.opts.Checkpoint != "" && time.Since(s.saved) >= cmp.Or(s.opts.CheckpointEvery, time.Minute) {
		s.warn(s.save(false))
	}
}

func (s *saver[P, T]) finish(interruption search.Stop) {
	if s.search.Moved || !s.current {
		s.warn(s.save(interruption == search.Running))
	}
}

func (s *saver[P, T]) warn(err error) {
	if s.opts.OnWarning == nil {
		s.err = err
	} else if err != nil {
		s.opts.OnWarning(err)
	}
}

func (s *saver[P, T]) save(finished bool) error {
	if s.opts.Checkpoint == "" || !cluster.First(s.opts.Cluster) {
		return nil
	}
	err := atomicfile.Write(s.opts.Checkpoint, func(w io.Writer) error { return s.writeTo(w, finished) })
	if s.saved = time.Now(); err != nil {
		return fmt.Errorf("checkpoint: %w", err)
	}
	return nil
}

func (s *saver[P, T]) writeTo(w io.Writer, finished bool) error {
	spec, run := s.spec, storedRun{Identity: s.identity, Recipe: s.recipe, Epochs: s.opts.Epochs, Finished: finished}
	spec.Metadata, spec.Shares = nil, nil
	for trial, t := range s.search.Trials {
		net, err := s.bestNetwork(trial, s.learners[trial][0])
		if err != nil {
			return err
		}
		spec.Networks, run.Reached = append(spec.Networks, net), max(run.Reached, len(t.History))
	}
	file, err := encodeModel(spec)
	if err != nil {
		return err
	}
	text, err := json.Marshal(run)
	if err = cmp.Or(err, s.search.Store(file, "")); err != nil {
		return err
	}
	if file.Metadata[runKey] = string(text); s.migrated {
		file.Metadata[version1.MigratedKey] = fmt.Sprint(finished)
	}
	s.split.Store(file)
	maps.Copy(file.Metadata, s.branched.Metadata)
	maps.Copy(file.Tensors, s.branched.Tensors)
	_, err = search.CheckpointFormat.Write(w, file)
	s.arena.Evict()
	return err
}
