package bulkhead

import (
	"math"
	"time"
)

const (
	// The cautious limit is at least minCautious, and headroom times the peak load of the last usualMemory.
	minCautious = 16
	// headroom is also the limit over the capacity, and so the latency over the usual, under overload.
	headroom = 1.5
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
	demand         float64 // watching: the usual
	came           float64 // watching: the work that has come since calmAt
	needed         bool    // watching: a queue has been seen, and is still there
	rises          int     // watching: of the latency, in a row

	cutAt     time.Time // when the limit last jumped
	cutDelay  float64   // of the slow routes' calls, before the last cut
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
	case c.phase == probing && (!c.confirmed || now.Sub(c.round.began) > maxProbeRound): // capacity may be going to waste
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
