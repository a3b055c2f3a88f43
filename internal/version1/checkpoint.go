// Package version1 migrates checkpoints of format version 1. Those hold weights, but
// neither the networks' layers, nor the scaling, nor the splits. This package works
// them out from the data and the options, exactly as the release that wrote them did.
package version1

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"

	"github.com/rprop/rprop/internal/prepare"
	"github.com/rprop/rprop/internal/search"
	"github.com/rprop/rprop/internal/task"
	"github.com/rprop/rprop/internal/tensorfile"
	"github.com/rprop/rprop/network"
)

// Checkpoint is a file of version 1.
type Checkpoint struct {
	Identity map[string]string
	// ByHeart says that the run had given up validation, and started again.
	ByHeart bool
	Trials  []struct {
		Stop    string
		Epochs  int
		Members []struct{}
	}
	Histories [][]search.Losses `json:"-"`

	file tensorfile.File
}

// MigratedKey is in the metadata of a later checkpoint whose run began in version 1.
// It holds "true" once that run has finished, and "false" until then.
const MigratedKey = "migrated"

const stateKey = "contest"

// Began reports whether the run that these options of Fit go on from began in
// version 1. A table must then be encoded as it was then.
func Began(resume, checkpoint string) bool {
	path := cmp.Or(resume, checkpoint)
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	contents, err := search.CheckpointFormat.Read(file)
	if err != nil {
		return false
	}
	finished := contents.Metadata[MigratedKey]
	if c, err := Open(contents); err == nil {
		finished = strconv.FormatBool(c.Finished())
	}
	// A finished checkpoint that is not to be resumed gives way to a new run.
	return finished == "false" || finished != "" && resume != ""
}

// Open reads what the file says of its run.
func Open(file tensorfile.File) (*Checkpoint, error) {
	c := &Checkpoint{file: file}
	if err := json.Unmarshal([]byte(file.Metadata[stateKey]), c); err != nil {
		return nil, fmt.Errorf("%w: %w", tensorfile.ErrFormat, err)
	}
	for i, t := range c.Trials {
		history, err := search.ReadHistory(file, "", i, t.Epochs)
		if err != nil {
			return nil, err
		}
		c.Histories = append(c.Histories, history)
	}
	return c, nil
}

// Finished reports whether every candidate had ended by itself.
func (c *Checkpoint) Finished() bool {
	for _, t := range c.Trials {
		if t.Stop == "not stopped" {
			return false
		}
	}
	return true
}

// Options are those of the run.
type Options struct {
	search.Request
	Task          task.Task
	Seed          uint64
	OwnValidation bool
	Double        bool // it trained in float64
}

// Run is what a checkpoint's networks need to be trained further.
type Run struct {
	// Networks has the best weights of each candidate, in each fold. Each network of
	// a warm start is a candidate of its own.
	Networks      [][]*network.Network[float64]
	Split         prepare.Split
	Folds         int
	Input, Output network.Scaling
}

// The numbers of rows at which the recipe changed.
const leastToFold, leastToHoldOut, smallSet, manyRows = 40, 100, 1000, 20000

// Rebuild takes the rows that have a weight above zero, in rising order.
func Rebuild[T network.Float](c *Checkpoint, o Options, e *prepare.Examples[T], rows []int32) (*Run, error) {
	s := shape{Options: o, rows: len(rows), inputs: e.X.Columns(), outputs: e.Y.Columns()}
	folds, share := s.validation()
	if c.ByHeart {
		folds = 0
	}
	whole, err := prepare.Whole(e.Arena, rows, o.Seed)
	if err != nil {
		return nil, err
	}
	run := &Run{Split: whole, Folds: folds}
	if folds > 0 && !o.OwnValidation {
		run.Split = split(strata(e, rows, o.Seed), folds, share, o.Seed)
		run.Folds = len(run.Split.Ends)
	}
	if len(run.Split.Ends) == 1 {
		rows = slices.Sorted(slices.Values(run.Split.Rows[run.Split.Held():]))
	}
	run.Input = inputScaling(e, rows, s.searches() && run.Folds > 1)
	if o.Task == task.Regression {
		run.Output = targetScaling(e, rows)
	}

	candidates, members := slices.Repeat(s.candidates(folds > 0), 1+o.Restarts), max(run.Folds, 1)
	trials, each := len(candidates), members
	if o.Start != nil {
		trials, each = 1, len(candidates)
	}
	if len(c.Trials) != trials || len(c.Trials[0].Members) != each {
		return nil, fmt.Errorf("%w: its candidates or folds do not fit the run", tensorfile.ErrFormat)
	}
	for i, layers := range candidates {
		var nets []*network.Network[float64]
		for member := range members {
			name := search.LearnerName("", i, member)
			if o.Start != nil {
				name = search.LearnerName("", 0, i)
			}
			net, err := readNetwork(c.file, name+"best", network.Spec{Inputs: s.inputs, Layers: layers}, o.Double)
			if err != nil {
				return nil, err
			}
			nets = append(nets, net)
		}
		run.Networks = append(run.Networks, nets)
	}
	return run, nil
}

func readNetwork(file tensorfile.File, name string, spec network.Spec, double bool) (*network.Network[float64], error) {
	if double {
		return readIn[float64](file, name, spec)
	}
	return readIn[float32](file, name, spec)
}

func readIn[P network.Float](file tensorfile.File, name string, spec network.Spec) (*network.Network[float64], error) {
	net, err := network.New[P](spec)
	if err != nil {
		return nil, err
	}
	weights, err := tensorfile.Values[P](file, name, net.NumWeights())
	if err = cmp.Or(err, network.Scatter(net, net.Params(), weights)); err != nil {
		return nil, err
	}
	wide, err := network.Convert[float64](net)
	if err != nil {
		return nil, fmt.Errorf("%w: %s: %w", tensorfile.ErrFormat, name, err)
	}
	return wide, nil
}

type shape struct {
	Options
	rows, inputs, outputs int
}

func (s shape) searches() bool { return s.Hidden == nil && s.Start == nil }

// validation returns the number of folds, or one and the share that was held out.
func (s shape) validation() (folds int, share float64) {
	switch {
	case s.Split:
		return s.Folds, s.Share
	case s.searches() && s.rows >= leastToFold && s.rows < manyRows && int64(s.rows)*int64(s.inputs+s.outputs) <= 1<<23:
		return 6, 0
	case s.rows < leastToHoldOut:
		return 0, 0
	case s.rows < smallSet:
		return 1, 0.2
	}
	return 1, min(0.1, max(3000/float64(s.rows), 0.02))
}

func (s shape) candidates(validated bool) [][]network.Layer {
	funnel := func(width int) []int {
		return []int{max(width, min(s.outputs, 256)), max(width/2, min(s.outputs, 256))}
	}
	search := [][]network.Layer{
		s.layers(funnel(32), network.GELU), s.layers(funnel(24), network.GELU),
		s.layers(funnel(24), network.ReLU), s.layers(funnel(16)[:1], network.ReLU),
	}
	if s.rows >= manyRows {
		wide := s.layers(funnel(min(max(s.inputs/64*32, 64), 128)), network.GELU)
		search = [][]network.Layer{wide, wide}
	}
	switch {
	case s.Start != nil:
		return s.Start
	case s.searches() && validated:
		return search
	case s.searches() && s.Split && s.rows >= leastToFold:
		return search[:1]
	case s.searches():
		return [][]network.Layer{s.layers(funnel(48), network.GELU)}
	case s.rows < manyRows:
		return [][]network.Layer{s.layers(s.Hidden, network.Tanh)}
	}
	return [][]network.Layer{s.layers(s.Hidden, network.GELU)}
}

func (s shape) layers(hidden []int, activation network.Activation) (layers []network.Layer) {
	for _, units := range hidden {
		layers = append(layers, network.Layer{Units: units, Activation: *cmp.Or(s.Activation, &activation)})
	}
	return append(layers, network.Layer{Units: s.outputs, Activation: task.Activation(s.Task)})
}
