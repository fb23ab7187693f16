package bulkhead

import (
	"math"
	"time"
)

const (
	// A queue shows as latency that rises by riseFactor, several times in a row and each time with loadFactor
	// times the load, to queueRatio times the usual.
	riseFactor = 1.4
	loadFactor = 1.2
	queueRatio = 2

	// A slower dependency makes it rise too, and more than once, since its fastest answers come first. So it takes
	// steadyRises, or surgeRises if calls come at surgeFactor times the usual rate.
	steadyRises = 4
	surgeRises  = 2
	surgeFactor = 1.3

	// While throughput is under slumpShare of the usual, it takes slumpRises, or surgeRises in a slump that has
	// lasted slumpLatencies.
	slumpShare     = 0.6
	slumpRises     = 3
	slumpLatencies = 2
	// A rise does not count while throughput comes back from under dipShare of the usual.
	dipShare = 0.8

	// A queue matters once it has minQueue calls, and would take urgentShare of their patience to drain.
	minQueue    = 6
	urgentShare = 0.6

	// usualMemory is how long the usual latency and load are remembered, and workMemory the usual demand.
	usualMemory = 30 * time.Second
	workMemory  = time.Second
)

// watch looks for a queue, and learns the usual latencies and load meanwhile.
func (l *Limiter) watch(m measure, r *round, now time.Time) {
	age := now.Sub(r.began).Seconds()
	keep := math.Exp(-age / usualMemory.Seconds())
	if l.before.ratio == 0 {
		l.learn(0)
		m.ratio = 1
		l.before, l.roseAt = m, now
	}
	l.countRises(m, now)
	if l.delay = 0; m.ratio >= riseFactor {
		l.delay = queueDelay(l.routes)
	}

	// The rises that show a queue may be over by the time that the limiter has ceased to defer.
	l.needed = l.queueMatters(m, r, now) && l.active(now) || l.needed && m.ratio >= queueRatio && l.held >= minQueue
	if l.needed && !l.defers(now) {
		l.engage(m, r, now)
		return
	}

	switch {
	case l.defers(now): // or the queue would come to look usual
	case m.ratio < 1/queueRatio:
		l.learn(0)
	case m.ratio < slowRatio || now.Sub(l.roseAt).Seconds() > max(workMemory.Seconds(), 4*l.latency):
		l.learn(keep)
		l.before.ratio = max(l.before.ratio*l.relearnedRatio()/m.ratio, 1)
		l.demand += (m.demand - l.demand) * min(age/workMemory.Seconds(), 1)
	}

	// By Little's law, work times ratio is the load that the answered calls met. A limit that they have not
	// tested yet must not rise.
	if l.limit *= keep; m.ratio < riseFactor || m.work*m.ratio >= float64(l.slots())/headroom {
		l.limit = max(l.limit, headroom*r.peak)
	}
}

// countRises counts how often in a row the latency has risen with the load.
func (l *Limiter) countRises(m measure, now time.Time) {
	switch before := l.before; {
	case m.ratio >= riseFactor*before.ratio:
		recovering := l.rises > 0 && before.work < dipShare*l.demand && m.work > headroom*before.work
		if m.met >= loadFactor*before.met && !recovering {
			l.rises++
		}
		l.before, l.roseAt = m, now
	case m.ratio >= queueRatio && m.demand >= surgeFactor*max(m.work, l.demand): // a surge outruns the answers, so a fall is noise
	case m.ratio < max(before.ratio/riseFactor, slowRatio), m.met >= 2*before.met && m.ratio < loadFactor*before.ratio:
		l.before, l.rises = m, 0
		l.before.ratio = max(m.ratio, 1)
	}
}

// queueMatters reports whether the rises are those of a queue that is still growing, and will soon make calls late.
func (l *Limiter) queueMatters(m measure, r *round, now time.Time) bool {
	backlog := l.held + int(l.queued.Load())
	if l.backlog, l.came = max(l.backlog, backlog), l.came+r.came; l.rises == 0 {
		l.backlog, l.came, l.calmAt = backlog, 0, now
	}
	urgent := float64(backlog)*now.Sub(r.began).Seconds() >= urgentShare*l.patience*r.counted
	return l.roseEnough(m, now) && urgent && backlog >= max(l.backlog, minQueue) && m.ratio >= queueRatio
}

// roseEnough reports whether there have been more rises than a slower dependency would explain.
func (l *Limiter) roseEnough(m measure, now time.Time) bool {
	switch lasted := now.Sub(l.calmAt).Seconds(); {
	case m.work < slumpShare*l.demand:
		return l.rises >= slumpRises || l.rises >= surgeRises && lasted >= slumpLatencies*l.latency
	case l.came >= surgeFactor*l.demand*lasted:
		return l.rises >= surgeRises
	default:
		return l.rises >= steadyRises
	}
}
