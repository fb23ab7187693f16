package bulkhead

import (
	"sync/atomic"
	"time"

	"github.com/seawall-go/seawall/stream"
)

// Limiters nest: a server's admits a request, whose calls then pass those of its dependencies. Only the one nearest
// a queue can tell which work needs it, so that one sheds, and the others wait for it to.

const (
	// A dependency is slow at slowDependency times its usual latency, in a mean over recentCalls answers.
	slowDependency = 2
	recentCalls    = 8

	// A request has queued if queuedRequests in a row were delayed by minDelay of their patience, and kept their
	// order to within orderError of that delay. Slow uploads and other slow steps overtake each other.
	queuedRequests = 8
	minDelay       = 0.1
	orderError     = 0.1

	// A request gives way once it has queued for this share of its patience, or half of that at a low priority.
	// It is under urgentShare, at which the server would set a limit.
	giveWayShare = 0.4
	// A queue passes through shortShare as it grows, where a step that has become slow jumps over it.
	shortShare = 0.3
	// Giving way empties a queue for workers at once. If the queue stays too long for this share of the patience, and
	// for the dependency's latency, then the dependency is not its cause.
	giveUpShare = 0.25
	// A server waits for that until its backlog would take maxBacklog times its requests' patience to drain, at the
	// rate of the last endMemory of them. That is all the time that they have.
	maxBacklog = 2
	endMemory  = 64
)

// nesting is what a dependency's limiter and a server's know of each other.
type nesting struct {
	// These are a dependency's.
	slowness      float64   // its recent latency over the usual
	respondsUntil time.Time // until when calls give way, unless another request comes in time
	delegatedAt   time.Time // when it last said that it sheds for itself

	// These are a server's.
	endGap  float64 // the mean time from one request's end to the next, in seconds
	endedAt time.Time
	peakLag atomic.Int64 // of recent requests: see Pass.Lag

	// These are a server's too, but its dependencies' limiters set them. Times are in Unix nanoseconds.
	delayed          atomic.Int64 // requests in a row
	newestAdmitted   atomic.Int64 // of those that have been measured
	slowDependencyAt atomic.Int64
}

func (l *Limiter) noteLag(lag time.Duration) {
	peak := l.peakLag.Load()
	l.peakLag.Store(max(int64(lag), peak-peak/recentCalls))
}

// starved reports whether p's server is so short of processors that its calls only seem slow.
func (p *Pass) starved() bool {
	return p.outer.limiter.peakLag.Load() > int64(seconds(p.route.usual)/2)
}

// measureQueue finds how long the request has queued in our own process. It runs once, at the first slow dependency.
func (s *Serving) measureQueue(now time.Time) {
	l, delay := s.limiter, s.less(now.Sub(s.cameAt))-s.usual
	overtakenBy := time.Duration(l.newestAdmitted.Load() - s.admittedAt.UnixNano())
	if overtakenBy < 0 {
		l.newestAdmitted.Store(s.admittedAt.UnixNano())
	}
	if overtakenBy.Seconds() <= orderError*delay.Seconds() {
		s.queued = delay.Seconds() / s.patience.Seconds()
	}
	if s.queued < minDelay {
		l.delayed.Store(0)
	} else {
		l.delayed.Add(1)
	}
}

// givesWay reports whether p should be refused, to free the worker that its request holds.
//
// If a server has few workers, a slow dependency's queue forms in front of them, where all requests wait in it.
// The dependency's limiter sees only calls that come late. The least important of those give way, and so the
// requests that do not need the dependency are served.
func (l *Limiter) givesWay(p *Pass, now time.Time) bool {
	request, responds := p.outer, now.Before(l.respondsUntil)
	if l.slowness < slowDependency && !responds || p.starved() {
		return false
	}
	if seconds(p.route.usual) >= request.usual/2 { // a small part of a request is not what holds its worker
		request.limiter.slowDependencyAt.Store(now.UnixNano())
	}
	request.measured.Do(func() { request.measureQueue(now) })
	queued := request.queued
	growing := request.limiter.delayed.Load() >= queuedRequests && queued >= minDelay && queued < shortShare
	if growing || responds && queued < giveWayShare && (queued >= minDelay || l.slowness >= slowDependency) {
		l.respondsUntil = now.Add(seconds(giveUpShare*request.patience.Seconds() + l.slowness*p.route.usual))
	}

	bearable := giveWayShare
	if p.rank < stream.PriorityNormal {
		bearable /= 2
	}
	return responds && queued >= bearable && p.rank <= stream.PriorityNormal && l.held >= 2 && !l.tenants.isLight(p.tenant)
}

// defers reports whether l should leave a queue to other means, and not take its latency as the usual. A dependency
// does so while calls give way. A server does while a dependency is slow, unless its backlog grows too long.
func (l *Limiter) defers(now time.Time) bool {
	slowDependency := now.UnixNano()-l.slowDependencyAt.Load() < int64(shedFor)
	backlog := float64(l.held+int(l.queued.Load())) * l.endGap
	return now.Sub(l.respondsUntil) < shedFor || slowDependency && backlog < maxBacklog*l.patience
}

// noteNested records the end of a server's request, or of a call that was made for one.
func (l *Limiter) noteNested(p *Pass, latency time.Duration, now time.Time) {
	usual := seconds(p.route.usual)
	switch {
	case p.Serving != nil:
		p.Serving.ended.Store(true)
		l.endGap += (min(now.Sub(l.endedAt), now.Sub(p.since)).Seconds() - l.endGap) / endMemory
		l.endedAt = now
	case p.outer != nil && usual > 0 && !p.starved():
		if p.outer.addExcess(p.cameAt.Add(usual), now); latency > 0 {
			l.slowness += (float64(latency)/float64(usual) - l.slowness) / recentCalls
		}
	}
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
