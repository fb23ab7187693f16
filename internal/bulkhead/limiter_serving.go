package bulkhead

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// lossMemory is how soon after a lost call its request must fail, for that call to be the cause.
const lossMemory = 50 * time.Millisecond

// A Serving is the context of a request that a server's [Limiter] has admitted. The limiters of the dependencies
// that it calls find it there, and record what those calls cost it. It is safe for concurrent use.
type Serving struct {
	context.Context
	limiter            *Limiter
	cameAt, admittedAt time.Time
	usual              time.Duration // its route's latency
	patience           time.Duration // half of the time that it has, or a guess at that
	ended              atomic.Bool

	mu           sync.Mutex
	excess       time.Duration // for which some call had been running for longer than is usual
	countedUntil time.Time
	lostAt       time.Time

	measured sync.Once
	queued   float64 // for this share of its patience, or 0 if it was overtaken
}

type servingKey struct{}

// Value implements [context.Context].
func (s *Serving) Value(key any) any {
	if key == (servingKey{}) {
		return s
	}
	return s.Context.Value(key)
}

// ServingOf returns the request that ctx belongs to, or nil. Work that outlasts a request's answer has none.
func ServingOf(ctx context.Context) *Serving {
	if s, ok := ctx.Value(servingKey{}).(*Serving); ok && !s.ended.Load() {
		return s
	}
	return nil
}

// NoteLoss records that one of the request's calls has failed or been refused.
func (s *Serving) NoteLoss() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lostAt = time.Now()
}

// JustLost reports whether a call was lost a moment ago. After that, the handler has carried on without it.
func (s *Serving) JustLost() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Since(s.lostAt) < lossMemory
}

// addExcess records a call that was due at one time and ended at another. Calls that overlap count once.
func (s *Serving) addExcess(due, ended time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if ended.After(due) && ended.After(s.countedUntil) {
		s.excess, s.countedUntil = s.excess+min(ended.Sub(due), ended.Sub(s.countedUntil)), ended
	}
}

// less returns a time that the request has taken, less its calls' excess.
func (s *Serving) less(taken time.Duration) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return taken - s.excess
}
