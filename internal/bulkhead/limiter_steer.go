package bulkhead

import (
	"cmp"
	"math"
	"time"
)

const (
	// A cut in the load should cut a queue's latency in proportion, which is an elasticity of 1. Under
	// noQueue there was none, and under queueGone the cut went past the end of it.
	noQueue   = 0.3
	queueGone = 0.75

	// A probe comes when the capacity seems to have fallen to probeShare, or else after probeRounds rounds.
	// Those double after each probe that finds nothing new.
	probeShare     = 0.6
	probeRounds    = 50
	maxProbeRounds = 400
	// maxProbeRound is how long a probe's round waits for its full precision.
	maxProbeRound = 250 * time.Millisecond
)

// engage starts a probe, from what the round says of the routes that are in the queue.
func (l *Limiter) engage(m measure, r *round, now time.Time) {
	latency, usual := r.latency, r.usual
	for _, route := range l.routes {
		if route.isFast() && route.sum < latency/2 {
			latency, usual = latency-route.sum, usual-route.answers*route.usual
		}
	}
	m.ratio, m.load = latency/usual, min(latency/now.Sub(r.began).Seconds(), m.load)
	l.neededAt, l.capacity, l.needed = now, 0, false
	l.cut(m, now)
}

// cut lowers the limit to between a half and a third of the load.
func (l *Limiter) cut(from measure, now time.Time) {
	for _, r := range l.routes {
		if r.beforeCut = 0; r.answers >= minAnswers {
			r.beforeCut = r.sum / r.answers
		}
	}
	l.before, l.cutDelay, l.capacity = from, queueDelay(l.routes), max(l.capacity, from.capacity())
	l.jump(probing, from.load/min(max(from.ratio/headroom, 2), 3), now)
}

// probe takes the round after a cut. Each route is compared with itself, since a cut changes the mix.
// One that had few answers before is taken to have met the same delay as the others.
func (l *Limiter) probe(m measure, now time.Time) {
	fall := l.ratioTo(func(r *Route) float64 { return cmp.Or(r.beforeCut, r.usual+l.cutDelay) })
	elasticity := math.Log(fall) / math.Log(min(m.load/l.before.load, 1/riseFactor))
	// While latency falls with the load there is more queue to cut, even at the usual: calls may have become faster.
	moreQueue := elasticity >= queueGone || elasticity >= noQueue && m.ratio >= headroom
	switch {
	case elasticity < noQueue && !l.confirmed:
		l.learn(0)
		l.limit = float64(l.held) + float64(l.queued.Load())
		l.lift(now)
	case moreQueue && l.slots() > 1:
		l.confirmed = true
		l.cut(m, now)
	default:
		keep := 0.5
		if math.Abs(math.Log(m.ratio)) > 3*maxError { // more than noise
			keep, l.gap = 0, 0
		}
		if !l.routine || m.ratio < slowRatio { // or else it is a queue of other processes' calls
			l.learn(keep)
		}
		l.gap = min(max(2*l.gap, probeRounds), maxProbeRounds)
		l.capacity = max(l.capacity, m.capacity()) * m.ratio / l.relearnedRatio()
		l.confirmed, l.probed, l.rounds, l.ratio = true, l.capacity, 0, 1
		l.jump(limiting, withHeadroom(l.capacity), now)
	}
}

// steer follows the capacity between probes.
func (l *Limiter) steer(m measure, now time.Time) {
	if m.ratio >= slowRatio {
		l.delay += (queueDelay(l.routes) - l.delay) / 4
	}
	if m.ratio < 1/riseFactor { // the calls have become faster
		l.learn(0)
		m.ratio = 1
	}
	full := m.load > float64(l.slots())-1
	switch change := m.capacity() - l.capacity; {
	case change > 0 && m.ratio < 1+maxError: // there is no queue, so the capacity is at least that
		l.capacity += change
	case change > 0 || full || m.ratio > headroom:
		l.capacity += change / 4
	}
	l.limit, l.probed = withHeadroom(l.capacity), max(l.probed, l.capacity)
	if l.rounds++; l.capacity < probeShare*l.probed || full && l.rounds >= max(l.gap, probeRounds) {
		l.routine, l.capacity = l.capacity >= probeShare*l.probed, 0
		l.cut(m, now)
	}
}

func withHeadroom(capacity float64) float64 { return max(headroom*capacity, capacity+1) }
