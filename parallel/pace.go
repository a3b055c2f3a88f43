package parallel

import (
	"math"
	"time"
)

// pacer keeps a pool's helpers out of work that they slow down. What a hand-off
// costs depends on whether two cores share a cache, and on what else is running,
// so only a clock can tell: the same short round may take half as long with a
// helper, or twice as long.
//
// It times rounds in windows. Work that gains from helpers is left alone, but for
// one window now and then.
type pacer struct {
	epoch time.Time
	solo  bool // the caller does everything

	spent    time.Duration // in this window
	rounds   int
	lastMean float64 // of the window before, or zero at the start of a spell

	soloRound, sharedRound float64 // seconds: the best of the last solo spell, and what led to it
	soloLeft, soloWindows  int     // of a solo spell, and in all of it
}

const (
	window = 400 * time.Microsecond
	// longRound is the work, over all workers, that dwarfs any hand-off.
	longRound = 2 * time.Millisecond
	// Each solo spell in a row is twice as long as the one before, so that a burst
	// of noise costs little, and so does trying the helpers again.
	leastSoloWindows, mostSoloWindows = 4, 256
	// optimism wears down the solo time in each window, until it is measured anew.
	optimism = 0.999
)

// Pace runs one of many rounds of like work. The jobs in it stay on the caller's
// goroutine for as long as that has proved faster.
func (p *Pool) Pace(round func()) {
	if p.started < 2 {
		round()
		return
	}
	start := time.Since(p.pacer.epoch) // half the price of time.Now
	p.solo = p.pacer.solo
	round()
	p.solo = false
	p.pacer.record(time.Since(p.pacer.epoch)-start, p.started)
}

func (p *pacer) record(round time.Duration, workers int) {
	p.spent += round
	if p.rounds++; p.spent < window {
		return
	}
	// The better of two windows leaves out an interruption, and the cold start of a spell.
	mean := p.spent.Seconds() / float64(p.rounds)
	seconds := min(mean, p.lastMean)
	p.spent, p.rounds, p.lastMean = 0, 0, mean
	switch {
	case seconds == 0:
	case p.solo:
		p.soloRound = min(p.soloRound, seconds)
		if p.soloLeft--; p.soloLeft == 0 || seconds > p.sharedRound {
			p.solo, p.lastMean = false, 0
		}
	case seconds < p.soloRound || seconds*float64(workers) > longRound.Seconds():
		p.soloRound, p.soloWindows = p.soloRound*optimism, 0
	default:
		p.soloWindows = min(max(2*p.soloWindows, leastSoloWindows), mostSoloWindows)
		p.solo, p.soloLeft, p.lastMean = true, p.soloWindows, 0
		p.soloRound, p.sharedRound = math.Inf(1), seconds
	}
}
