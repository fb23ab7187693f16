package breaker

import (
	"time"

	"github.com/seawall-go/seawall/internal/bulkhead"
	"github.com/seawall-go/seawall/stream"
)

const (
	// badRequestWeight is how much of a success a bad request is worth as a sign of health. A dependency
	// can often refuse requests while it is unable to serve any.
	badRequestWeight = 0.125

	// Following a call costs a lock and an allocation, which shows only beside a function that returns
	// within instantLatency. After such a success, the next few calls are seen only if they fail in a row.
	instantLatency  = 20e-6
	unfollowedCalls = 63
)

// A call is what the policy knows of one that it has let through.
type call struct {
	number    int64
	sent      float64
	load      float64         // calls in flight, with this one
	delegated bool            // its server sheds for itself, so its latency is no reason for a limit
	priority  stream.Priority // known only once it has failed
	injected  bool            // a drill has changed its outcome, so it must teach nothing lasting
}

// followed is a call from its admission to its outcome. The breaker's lock guards it.
type followed struct {
	ticket Ticket
	policy *adaptive
	call
	pass           *bulkhead.Pass // nil unless it met a limit
	held           time.Duration
	waiting, ended bool
}

// started counts the calls admitted, which gives each its number.
func (a *adaptive) started() int64 { return a.numbered - max(a.unfollowed.Load(), 0) }

// skip lets that many calls go unfollowed, in place of any that still could.
func (a *adaptive) skip(calls int64) { a.numbered += calls - max(a.unfollowed.Swap(calls), 0) }

func (a *adaptive) issue(at time.Duration) *Ticket {
	a.numbered++
	number, now := a.started(), at.Seconds()
	if a.trouble != nil {
		a.trouble.sent(number, now, now >= a.trouble.nextProbe(&a.limiter))
	}
	f := &followed{policy: a, call: a.limiter.sent(number, now, a.trouble == nil), waiting: true}
	f.ticket = Ticket{generation: a.breaker.gate.Load().ordinary.generation, followed: f}
	return &f.ticket
}

func (f *followed) lockAndSetWaiting(waiting bool) {
	f.policy.breaker.mu.Lock()
	defer f.policy.breaker.mu.Unlock()
	if f.setWaiting(waiting); !waiting && !f.policy.limiter.stalled {
		f.policy.limiter.heard(f.call) // no answer is due, so the lack of one is no stall
	}
}

func (f *followed) setWaiting(waiting bool) {
	if f.waiting == waiting || f.ended {
		return
	}
	a, step := f.policy, -1.0
	if f.waiting = waiting; waiting {
		step = 1
	}
	if a.limiter.inFlight += step; a.trouble != nil && f.number >= a.trouble.from {
		a.trouble.inFlight += step
	}
}

func (a *adaptive) ended(t *Ticket, r stream.Record) {
	l, now, latency := &a.limiter, r.At.Seconds(), (r.Latency - r.Queued).Seconds()
	c := call{number: a.started(), sent: now - latency}
	if f := t.followed; f != nil {
		if f.policy != a {
			return // the policy has changed since
		}
		if f.setWaiting(false); f.pass != nil && !f.ended {
			a.held.Finish(f.pass)
		}
		c, f.ended = f.call, true
	}
	c.priority, c.injected, c.delegated = r.Priority, r.Kind.Has(stream.Injected), r.Delegated
	switch {
	case r.Streamed:
		a.streamEnded(&r, call{sent: now, injected: c.injected})
	case r.Kind.Has(stream.Late):
		l.late(latency)
		l.configure(&a.breaker.rules)
	case r.Kind.Has(stream.Began) && r.Excused: // streams are breaking, so only its end will tell
		a.answered(c, now, latency, 0)
	case r.Kind.Has(stream.Success | stream.Began), t.probe != nil && r.Kind.Has(stream.ShortCircuited): // see endProbe
		if a.answered(c, now, latency, 1); latency < instantLatency && a.trouble == nil && l.limit == 0 {
			a.skip(unfollowedCalls)
		}
	case r.Delegated:
		l.heard(c)
		a.passed(c, 1)
	case r.Kind.Has(stream.BadRequest):
		a.answered(c, now, latency, badRequestWeight)
	case r.Blamed() && !r.Kind.Has(stream.Rejected): // a full bulkhead is already limiting the load
		l.unanswered(c, now, latency, r.Kind.Has(stream.Timeout))
		a.failed(c, now, latency, r.Kind.Has(stream.Timeout) && l.newestAnswer > c.number)
	default:
		l.unanswered(c, now, latency, latency > l.slow())
		a.burst.discount(c, 1)
	}
	a.serveHeld()
}

// streamEnded counts the end of a stream as a call of its own, which took no time.
func (a *adaptive) streamEnded(r *stream.Record, c call) {
	a.numbered++
	if c.number = a.started(); r.Blamed() {
		a.failed(c, c.sent, 0, false)
	} else if r.Healthy() {
		a.passed(c, 1)
	} else {
		a.burst.discount(c, 1)
	}
}
