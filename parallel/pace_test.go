package parallel

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// paced returns how long two seconds' worth of the faster kind of round take, over
// those two seconds. One round in each 20 ms or so is held up for a millisecond,
// which does not count.
func paced(p *pacer, workers int, solo, shared time.Duration) float64 {
	random, rounds, total := rand.New(rand.NewPCG(1, 2)), 2*time.Second/min(solo, shared), time.Duration(0)
	for range rounds {
		round := shared
		if p.solo {
			round = solo
		}
		total += round
		if random.Int64N(int64(20*time.Millisecond)) < int64(round) {
			round += time.Millisecond
		}
		p.record(round, workers)
	}
	return total.Seconds() / 2
}

func TestPacerFollowsTheFasterWay(t *testing.T) {
	for _, solo := range []time.Duration{5 * time.Microsecond, 60 * time.Microsecond, 400 * time.Microsecond} {
		p := new(pacer)
		for _, shared := range []time.Duration{solo * 6 / 10, 2 * solo, solo * 6 / 10, solo * 11 / 10, solo / 2} {
			assert.Less(t, paced(p, 2, solo, shared), 1.05, "%v alone, and %v shared", solo, shared)
		}
	}
}

func TestLongRoundsAreAlwaysShared(t *testing.T) {
	assert.InDelta(t, 1, paced(new(pacer), 64, 6400*time.Microsecond, 100*time.Microsecond), 1e-9)
}

func TestSoloRoundsStayWithTheCaller(t *testing.T) {
	pool := newTestPool(t, 3)
	defer pool.Close()
	if pool.Workers() == 1 {
		t.Skip("WebAssembly has one thread")
	}
	idle := jobFunc(func(int, int) {})
	pool.Run(2, idle)
	pool.pacer.solo = true
	pool.Pace(func() { pool.Run(9, idle) })
	assert.Equal(t, 2, pool.started)
	pool.Run(9, idle)
	assert.Equal(t, 3, pool.started, "other jobs are still shared")
}
