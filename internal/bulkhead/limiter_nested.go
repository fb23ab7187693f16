package bulkhead

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seawall-go/seawall/stream"
)

// Limiters nest: a server's admits a request, whose calls then pass those of its dependencies. Only the one nearest
// a queue can tell which work needs it, so that one sheds, and the others leave its delay out of what they measure.

const (
	// A dependency is slow at slowDependency times its usual latency, in a mean over slowMemory answers.
	slowDependency = 2
	slowMemory     = 8
	// standingRequests must have been delayed in a row, so that one slow upload is not taken for a queue.
	standingRequests = 8
)

// bearableDelay is how much of its patience a request of each priority may lose before it gives way.
var bearableDelay = [stream.NumPriorities]float64{0.2, 0.4, 1, 2}

// A Serving is the context of a request that a server's [Limiter] has admitted. It is safe for concurrent use.
type Serving struct {
	context.Context
	// Troubled says that a call for the request was lost at a command that has a Limiter.
	Troubled atomic.Bool

	limiter         *Limiter
	began           time.Time
	usual, patience time.Duration
	excess          atomic.Int64 // what its calls have taken beyond their usual latency
	ended           atomic.Bool

	firstCall sync.Once
	delay     float64 // before that call, as a share of its patience; 0 unless the requests before it were delayed too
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

// measureDelay takes the time of the request's first call.
func (s *Serving) measureDelay(now time.Time) {
	delay := (now.Sub(s.began) - s.usual).Seconds() / s.patience.Seconds()
	if delay < bearableDelay[0]/2 {
		s.limiter.standing.Store(0)
	} else if s.limiter.standing.Add(1) >= standingRequests {
		s.delay = delay
	}
}

// nesting is what a limiter knows of those before and behind it.
type nesting struct {
	slowness    float64 // of a dependency: its recent latency over the usual
	gaveWayAt   time.Time
	delegatedAt time.Time // when a server last said that it sheds for itself

	// These are a server's, and its dependencies' limiters set them.
	standing   atomic.Int64 // how many requests in a row have been delayed
	deferUntil atomic.Int64 // in Unix nanoseconds
}

// givesWay reports whether p should be refused, to free the worker that its request holds.
//
// If a server has few workers, a slow dependency's queue forms in front of them, where all requests wait in it.
// The dependency's limiter sees only calls that come late. The least important of those give way, and so the
// requests that do not need the dependency are served.
func (l *Limiter) givesWay(p *Pass, now time.Time) bool {
	p.outer.firstCall.Do(func() { p.outer.measureDelay(now) })
	if l.slowness < slowDependency {
		return false
	}
	p.outer.limiter.deferUntil.Store(now.Add(shedFor).UnixNano())
	rank := p.rank.Index()
	if l.tenants.isLight(p.tenant) {
		rank = min(rank+1, len(bearableDelay)-1)
	}
	if l.held < 2 || p.outer.delay < bearableDelay[rank] {
		return false
	}
	l.gaveWayAt = now
	return true
}

// defers reports whether l should set no limit, since calls are giving way or soon will. A server waits for that
// only while its requests are in time.
func (l *Limiter) defers(now time.Time) bool {
	return now.Sub(l.gaveWayAt) < limitFor || now.UnixNano() < l.deferUntil.Load() && l.latency < l.patience
}

// ownLatency takes the end of p. It returns the part of its latency that l answers for, and tells the
// server before l of the rest.
func (l *Limiter) ownLatency(p *Pass, latency time.Duration, now time.Time) time.Duration {
	usual := seconds(p.route.usual)
	switch {
	case p.Serving != nil:
		p.Serving.ended.Store(true)
		return max(latency-time.Duration(p.Serving.excess.Load()), min(latency, usual))
	case p.outer != nil && usual > 0:
		p.outer.excess.Add(int64(max(now.Sub(p.cameAt)-usual, 0)))
		if latency > 0 {
			l.slowness += (float64(latency)/float64(usual) - l.slowness) / slowMemory
		}
	}
	return latency
}

// Delegate says that p was answered by a server which sheds for itself, and so lifts the limit.
func (p *Pass) Delegate() {
	l := p.route.limiter
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.delegatedAt, l.activeUntil = time.Now(), (time.Time{}); l.phase != watching {
		l.lift(l.delegatedAt)
	}
}
