package parallel

import (
	"sync/atomic"
	"time"
)

// Spare keeps a pool for a moment between uses, for an owner that has no Close.
// Starting helpers takes longer than a short job, and yet none should outlive
// the work for long. The zero Spare is ready, and safe for concurrent use.
type Spare struct{ pool atomic.Pointer[Pool] }

// Take returns the pool that was kept, or else a new one.
func (s *Spare) Take(workers int) *Pool {
	if p := s.pool.Swap(nil); p != nil {
		return p
	}
	return NewPool(workers)
}

// Return keeps p, which came from Take, until it has been idle for a millisecond or so.
func (s *Spare) Return(p *Pool) {
	const linger = time.Millisecond
	if p.expiry == nil {
		p.expiry = time.AfterFunc(time.Hour, func() {
			if s.pool.CompareAndSwap(p, nil) {
				p.Close()
			}
		})
	}
	// The timer is set last, so that it cannot fire too early to find the pool.
	if expiry := p.expiry; s.pool.CompareAndSwap(nil, p) {
		expiry.Reset(linger)
	} else {
		expiry.Stop()
		p.Close()
	}
}
