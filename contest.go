package rprop

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rprop/rprop/kernel"
	"github.com/rprop/rprop/network"
	"github.com/rprop/rprop/parallel"
)

// contest trains all of a recipe's candidates, an epoch at a time. One network
// on one split is only its smallest case. Every decision falls between epochs,
// so none depends on which worker was quicker.
type contest[P Float] struct {
	recipe
	opts      *Options
	trials    []*trial[P]
	folds     int
	validated bool
	pool      *parallel.Pool // for members that run side by side
	epoch     int            // the one in hand; zero judges a warm start as it came

	began, saved time.Time
	done         float64
	identity     identity
}

func newContest[P Float](r recipe, data []packedSplit[P], opts *Options, began time.Time) (*contest[P], error) {
	c := &contest[P]{recipe: r, opts: opts, folds: len(data), validated: data[0].validation != data[0].training, epoch: 1, began: began}
	config := Config{
		Loss: r.loss, HuberDelta: opts.HuberDelta, Batch: r.batch,
		Workers: cmp.Or(opts.Workers, kernel.Cores()), Kernel: opts.Kernel, BFloat16: opts.Precision == BFloat16,
	}
	size := len(data)
	if opts.Start != nil {
		size, c.epoch = len(opts.Start.Networks), 0
	}
	c.pool = parallel.NewPool(1)
	if r.sideBySide(size*len(r.candidates), config.Workers) {
		c.pool, config.Workers = parallel.NewPool(config.Workers), 1
	}
	seeds := rand.NewPCG(opts.Seed, 0)
	for _, candidate := range r.candidates {
		t := &trial[P]{candidate: candidate, standing: standing{BestLoss: untried, Mark: untried, PhaseMark: untried}}
		for i := range size {
			config.Rule, config.Seed = candidate.phases[0], seeds.Uint64()
			net, err := c.startingNetwork(candidate, i, config.Seed)
			if err != nil {
				return nil, err
			}
			m, err := newMember(net, data[i%len(data)], config)
			if err != nil {
				return nil, err
			}
			t.members = append(t.members, m)
		}
		c.trials = append(c.trials, t)
	}
	return c, nil
}

// sideBySide says whether to give each network one worker, or each in turn all.
func (r *recipe) sideBySide(networks, workers int) bool {
	const smallUpdate = 1 << 20
	return networks > 1 && (networks >= workers || int64(cmp.Or(r.batch, r.rows))*int64(r.inputs) < smallUpdate)
}

func (c *contest[P]) startingNetwork(candidate candidate, member int, seed uint64) (*network.Network[P], error) {
	if c.opts.Start != nil {
		return network.Convert[P](c.opts.Start.Networks[member])
	}
	return network.New[P](network.Spec{Inputs: c.inputs, Layers: candidate.layers, Seed: seed})
}

func (c *contest[P]) close() {
	c.pool.Close()
	for _, t := range c.trials {
		for _, m := range t.members {
			m.close()
		}
	}
}

// run returns a reason only if it was interrupted.
func (c *contest[P]) run(ctx context.Context) (StopReason, error) {
	job := &epochJob[P]{ctx: ctx, watchGradient: c.opts.GradientThreshold > 0}
	if c.opts.TimeLimit > 0 {
		var cancel context.CancelFunc
		job.ctx, cancel = context.WithDeadline(ctx, c.began.Add(c.opts.TimeLimit))
		defer cancel()
	}
	var live []*trial[P]
	for c.epoch <= c.epochs {
		live, job.members, job.epoch = live[:0], job.members[:0], c.epoch
		for _, t := range c.trials {
			if t.Stop == 0 {
				live, job.members = append(live, t), append(job.members, t.members...)
			}
		}
		if len(live) == 0 {
			break
		}
		c.pool.Run(len(job.members), job)
		if ctx.Err() != nil {
			return StopCancelled, c.save()
		}
		if job.ctx.Err() != nil {
			return StopTimeLimit, c.save()
		}
		for _, t := range live {
			if err := c.review(t); err != nil {
				return StopCancelled, err
			}
		}
		c.epoch++
		if c.notify(live) {
			return StopCallback, c.save()
		}
		if err := c.saveIfDue(); err != nil {
			return StopCancelled, err
		}
	}
	return 0, c.save()
}

type epochJob[P Float] struct {
	ctx           context.Context
	members       []*member[P]
	epoch         int
	watchGradient bool
}

func (j *epochJob[P]) Do(_, member int) { j.members[member].advance(j.ctx, j.epoch, j.watchGradient) }

func byBestLoss[P Float](a, b *trial[P]) int { return cmp.Compare(a.BestLoss, b.BestLoss) }

// notify tells the callback of the epoch that these trials have just run.
func (c *contest[P]) notify(trials []*trial[P]) (stop bool) {
	if c.opts.OnEpoch == nil {
		return false
	}
	t, epoch := slices.MinFunc(trials, byBestLoss), c.epoch-1
	if epoch == 0 || len(t.history) < epoch {
		return false
	}
	elapsed := time.Since(c.began)
	c.done = max(c.done, float64(epoch)/float64(c.epochs))
	if c.patience > 0 { // guess that progress goes on for as long again
		c.done = max(c.done, float64(epoch)/(2*float64(t.MarkEpoch)+float64(c.patience)*float64(len(t.phases)-t.Phase)))
	}
	if c.opts.TimeLimit > 0 {
		c.done = max(c.done, elapsed.Seconds()/c.opts.TimeLimit.Seconds())
	}
	return c.opts.OnEpoch(Progress{Epoch: t.history[epoch-1], Validated: c.validated, Done: min(c.done, 1), Elapsed: elapsed})
}

// winners returns the trials that make up the model, the best first.
func (c *contest[P]) winners() []*trial[P] {
	return []*trial[P]{slices.MinFunc(c.trials, byBestLoss)}
}

func (c *contest[P]) describe(winners []*trial[P]) string {
	var kinds []string
	for _, t := range winners {
		net := t.members[0].best
		layers, sizes := net.Layers(), []string{strconv.Itoa(net.Inputs())}
		for _, l := range layers {
			sizes = append(sizes, strconv.Itoa(l.Units))
		}
		kind := fmt.Sprintf("%s %v", strings.Join(sizes, "-"), layers[0].Activation)
		if len(t.members) > 1 {
			kind = fmt.Sprintf("%d × %s", len(t.members), kind)
		}
		kinds = append(kinds, kind)
	}
	parts := []string{strings.Join(kinds, " + "), winners[0].members[0].trainer.optimizer.rule.Variant.String()}
	if c.batch > 0 {
		parts[1] += fmt.Sprintf(" in batches of %d", c.batch)
	}
	if len(c.trials) > len(winners) {
		parts = append(parts, fmt.Sprintf("best of %d candidates", len(c.trials)))
	}
	switch {
	case c.folds > 1:
		parts = append(parts, fmt.Sprintf("%d-fold cross-validation", c.folds))
	case c.validated:
		parts = append(parts, fmt.Sprintf("validated on %d rows", winners[0].members[0].validator.rows))
	default:
		parts = append(parts, "no validation")
	}
	return strings.Join(parts, ", ")
}
