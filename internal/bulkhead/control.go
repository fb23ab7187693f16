package bulkhead

import (
	"cmp"
	"math"
	"time"
)

const (
	// A queue shows as latency that rises by riseFactor again and again, each time with loadFactor times the
	// load, to queueRatio times the usual and by minDelay. A slower dependency makes it rise once, though that can span rounds, in which throughput is
	// under usualShare of the usual. So it then takes more rises, or a slump that outlasts the latency.
	riseFactor     = 1.4
	loadFactor     = 1.2
	queueRatio     = 2
	minDelay       = 0.01 // seconds; less may be our own scheduler's doing
	minQueue       = 6    // calls in flight
	usualShare     = 0.8
	surgeRises     = 2
	slumpRises     = 3
	slumpLatencies = 2

	// usualMemory is how long the usual latency and load are remembered, and workMemory the usual throughput.
	usualMemory = 30 * time.Second
	workMemory  = time.Second

	// The cautious limit is at least minCautious, and headroom times the peak load of the last usualMemory.
	minCautious = 16
	// headroom is also the limit over the capacity, and so the latency over the usual, under overload.
	headroom = 1.5

	// A cut in the load should cut a queue's latency in proportion, which is an elasticity of 1. Under
	// noQueue there was none, and under queueGone the cut went past the end of it.
	noQueue   = 0.3
	queueGone = 0.75
	// A probe comes after probeRounds rounds, or when the capacity seems to have fallen to probeShare.
	// The rounds double after each probe that finds nothing new.
	probeRounds    = 50
	maxProbeRounds = 400
	probeShare     = 0.6
)

// A phase is what a limiter is doing.
type phase uint8

const (
	watching phase = iota // for a queue; no call is refused
	probing               // cutting the load until latency stops falling, to learn what it is with no queue
	limiting              // to a little over the capacity
)

// control is the state from which a limiter sets its limit, once in each round.
type control struct {
	phase   phase
	limit   float64
	round   round
	ratio   float64 // of the last round
	latency float64 // its mean, in seconds, with each call weighed by its latency
	spread  float64 // of the latencies in recent rounds
	delay   float64 // how long the slow routes' calls queue, or 0 if they do not

	before         measure // the round to compare with
	backlog        int     // watching: the most calls in flight or waiting since the latency began to rise
	calmAt, roseAt time.Time
	work           float64 // watching: the usual
	rises          int     // watching: of the latency, in a row

	cutAt     time.Time // when the limit last jumped
	settling  int       // how many calls that began since then must end before a round begins
	routine   bool      // the probe is not for a fall in capacity
	confirmed bool      // a probe has shown that the latency follows the load

	capacity, probed float64 // in calls, now and after the last probe
	rounds, gap      int     // since the last probe, and until the next
}

func (c *control) slots() int {
	if c.phase == watching {
		return int(max(c.limit, minCautious))
	}
	return int(max(math.Round(c.limit), 1))
}

// settled reports whether a call that began at since, and ended now, belongs in a round. After a jump of the
// limit, the first answers met the old load or are the fastest of those that met the new.
func (c *control) settled(since, now time.Time) bool {
	if c.round.began.IsZero() {
		c.round.began = now
	}
	if c.settling == 0 {
		return true
	}
	if !since.Before(c.cutAt) {
		c.settling--
	}
	c.round.began = now
	return false
}

func (c *control) jump(to phase, limit float64, now time.Time) {
	c.phase, c.limit, c.cutAt = to, limit, now
	c.settling = c.slots()
}

func (c *control) watchAgain(now time.Time) {
	*c = control{limit: headroom * c.limit, latency: c.latency, round: round{began: now}}
}

func (c *control) roundIsOver(now time.Time) bool {
	switch {
	case now.Sub(c.round.began) < max(minRound, seconds(c.latency/2)):
		return false
	case c.phase == watching:
		return c.round.complete(0, maxError)
	case !c.confirmed: // calls may be waiting for no reason, and a queue would show clearly
		return c.round.complete(0, 2*maxError)
	default:
		return c.round.complete(c.spread, maxError)
	}
}

func (l *Limiter) endRound(now time.Time) {
	if r := l.round; r.calls > 0 {
		m := r.measure(now)
		l.round, l.ratio, l.latency = round{began: now}, m.ratio, r.latency2/r.latency
		l.spread += (r.spread() - l.spread) / 4
		switch l.phase {
		case watching:
			l.watch(m, &r, now)
		case probing:
			l.probe(m, now)
		case limiting:
			l.steer(m, now)
		}
	}
}

// watch looks for a queue, and learns the usual latencies and load meanwhile.
func (l *Limiter) watch(m measure, r *round, now time.Time) {
	age := now.Sub(r.began).Seconds()
	keep := math.Exp(-age / usualMemory.Seconds())
	if l.before.ratio == 0 {
		l.learn(0)
		m.ratio = 1
		l.before, l.roseAt = m, now
	}
	rose := false
	switch before := l.before; {
	case m.ratio >= riseFactor*before.ratio:
		recovering := l.rises > 0 && before.work < usualShare*l.work && m.work > headroom*before.work
		if rose = m.met >= loadFactor*before.met && !recovering; rose {
			l.rises++
		}
		l.before, l.roseAt = m, now
	case m.ratio < max(before.ratio/riseFactor, slowRatio), m.met >= 2*before.met && m.ratio < loadFactor*before.ratio:
		l.before, l.rises = m, 0
		l.before.ratio = max(m.ratio, 1)
	}
	if l.delay = 0; m.ratio >= riseFactor {
		l.delay = queueDelay(l.routes)
	}

	backlog := l.held + int(l.queued.Load())
	if l.backlog = max(l.backlog, backlog); l.rises == 0 {
		l.backlog, l.calmAt = backlog, now
	}
	rising := l.rises >= surgeRises && (rose || l.queued.Load() > 0)
	if m.work < usualShare*l.work {
		rising = l.rises >= slumpRises || l.rises >= surgeRises && now.Sub(l.calmAt).Seconds() >= slumpLatencies*l.latency
	}
	if l.active && rising && backlog >= max(l.backlog, minQueue) && m.ratio >= queueRatio && (r.latency-r.usual)/r.calls >= minDelay {
		l.engage(m, r, now)
		return
	}

	switch {
	case m.ratio < 1/queueRatio:
		l.learn(0)
	case m.ratio < slowRatio || now.Sub(l.roseAt).Seconds() > max(workMemory.Seconds(), 4*l.latency):
		l.learn(keep)
		l.before.ratio = max(l.before.ratio*l.relearnedRatio()/m.ratio, 1)
		l.work += (m.work - l.work) * min(age/workMemory.Seconds(), 1)
	}

	// By Little's law, work times ratio is the load that the answered calls met. A limit that they have not
	// tested yet must not rise.
	if l.limit *= keep; m.ratio < riseFactor || m.work*m.ratio >= float64(l.slots())/headroom {
		l.limit = max(l.limit, headroom*r.peak)
	}
}

func (l *Limiter) learn(keep float64) {
	for _, r := range l.routes {
		r.learn(keep)
	}
}

// ratioTo is this round's latency over what it would have been if each route's calls took the time given.
func (l *Limiter) ratioTo(other func(*Route) float64) float64 {
	var latency, base float64
	for _, r := range l.routes {
		if l.phase == watching || !r.isFast() {
			latency, base = latency+r.sum, base+r.answers*other(r)
		}
	}
	return max(latency, 1e-9) / max(base, 1e-9)
}

// relearnedRatio is this round's ratio, after the routes have learned from it.
func (l *Limiter) relearnedRatio() float64 {
	return l.ratioTo(func(r *Route) float64 { return r.usual })
}

// engage starts a probe, from what the round says of the routes that are in the queue.
func (l *Limiter) engage(m measure, r *round, now time.Time) {
	latency, usual := r.latency, r.usual
	for _, route := range l.routes {
		if route.isFast() && route.sum < latency/2 {
			latency, usual = latency-route.sum, usual-route.answers*route.usual
		}
	}
	m.ratio, m.load = latency/usual, min(latency/now.Sub(r.began).Seconds(), m.load)
	l.neededAt, l.capacity = now, 0
	l.cut(m, now)
}

func (l *Limiter) cut(from measure, now time.Time) {
	for _, r := range l.routes {
		r.beforeCut = r.sum / max(r.answers, 1)
	}
	l.before, l.capacity = from, max(l.capacity, from.capacity())
	l.jump(probing, from.load/min(max(from.ratio/headroom, 2), 3), now)
}

// probe takes the round after a cut. Each route is compared with itself, since a cut changes the mix.
func (l *Limiter) probe(m measure, now time.Time) {
	fall := l.ratioTo(func(r *Route) float64 { return cmp.Or(r.beforeCut, r.usual*l.before.ratio) })
	elasticity := math.Log(fall) / math.Log(min(m.load/l.before.load, 1/riseFactor))
	switch {
	case elasticity < noQueue && !l.confirmed:
		l.learn(0)
		l.limit = float64(l.held) + float64(l.queued.Load())
		l.lift(now)
	case l.slots() > 1 && (elasticity >= queueGone || elasticity >= noQueue && m.ratio >= headroom):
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
