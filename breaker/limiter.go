package breaker

import "math"

const (
	minOverdue  = 3   // calls
	targetShare = 0.7 // of the tolerance, for latency under a limit
	gain        = 0.5 // more would oscillate, since an answer tells of the limit one round trip ago
	maxGrowth   = 2   // for each answer

	lighter = 0.6 // the most load, as a share of the busiest round's, at which a queue can be told by its latency

	// A backlog drains within a few round trips. Latency that stays this far over the target is here to stay.
	overshoot, slowFor = 1.25, 6

	// Each of these is in tolerances, with a least value in seconds.
	calmFor, minCalm       = 8, 1.0 // with nothing shed, after which a limit lifts
	silenceFor, minSilence = 2, 0.5 // with no answer, after which one more call may try
)

// A limiter caps concurrency while calls queue at the dependency, or get no answer.
//
// There is no limit until calls are overdue. Under one, each quick answer raises it and each slow one
// lowers it, until latency settles at a target. If latency does not fall with the load, it was no
// queue: the dependency is just slower, and that is the new baseline.
type limiter struct {
	baseline
	round step

	limited       bool
	limit         float64
	trickle       float64 // a higher limit, which lets one call past those that hang
	calm, silence float64 // seconds since a call was shed, and since an answer
	slow          float64 // seconds for which lowering the limit has not brought latency down
	busiest       struct{ load, latency float64 }
}

func (l *limiter) review(p *past, s step, tolerance float64) {
	if l.calm += s.length; s.refused > 0 {
		l.calm = 0
	}
	if l.limited && l.calm >= max(calmFor*tolerance, minCalm) {
		l.lift()
	}
	if (!l.limited || l.calm >= tolerance) && congested(p, tolerance) {
		l.engage()
		return
	}
	if l.limited {
		l.steer(s, p.now.waiting, tolerance)
	}
	l.round.add(s)
	if r := &l.round; l.limited && r.answers >= roundSize/2 || r.answers >= roundSize && (r.length >= tolerance/2 || l.rounds == 0) {
		l.endRound(targetShare * tolerance)
	}
}

// congested reports whether calls are overdue and newer ones fare no better. A few that hang while the
// rest are answered in good time are no queue.
func congested(p *past, tolerance float64) bool {
	// If more calls are out than have started lately, at least the difference are old.
	now, then := p.now, p.ago(tolerance)
	overdue := now.waiting - (now.started - then.started)
	if overdue < minOverdue || now.at < tolerance {
		return false
	}
	answers, newlyOverdue := now.answers-then.answers, overdue-max(then.waiting-(then.started-p.ago(2*tolerance).started), 0)
	return newlyOverdue >= max(answers, minOverdue) || now.answerTime-then.answerTime > answers*targetShare*tolerance
}

func (l *limiter) steer(s step, waiting, tolerance float64) {
	if s.started > 0 {
		l.trickle = 0
	}
	if s.answers == 0 {
		if l.silence += s.length; l.silence >= max(silenceFor*tolerance, minSilence) {
			l.silence, l.trickle = 0, waiting+1
		}
		return
	}
	l.silence = 0
	latency, target := s.latency(), targetShare*tolerance
	if latency < target/2 {
		l.limit = max(l.limit, waiting) // no queue answers this fast, so any calls beyond the limit are stuck
	} else if latency > target {
		latency = max(latency*min(l.limit/s.load(), 1), target) // what is left of a backlog is no reason to go lower
	}
	l.limit = max(l.limit+s.answers*min(gain*(target/latency-1), maxGrowth), 1)
}

func (l *limiter) endRound(target float64) {
	round := l.round
	l.round = step{}
	load, latency := round.load(), round.latency()
	// A queue's latency falls in step with its load. This has fallen less than half as far.
	share := load / l.busiest.load
	noQueue := latency > target && share <= lighter && latency >= l.busiest.latency*(1+share)/2
	if l.slow += round.length; latency <= target || latency <= overshoot*target && l.limit > 1 {
		l.slow = 0
	}
	switch {
	case !l.limited:
		l.learn(round)
	case l.rounds == 0, noQueue:
		l.relearn(round)
		l.lift()
	case l.slow >= slowFor*latency:
		// It may be a queue at a very slow server, so the limit stays, and finds its own way up.
		l.relearn(round)
		l.slow = 0
	case load > l.busiest.load:
		l.busiest.load, l.busiest.latency = load, latency
	}
}

func (l *limiter) engage() { *l = limiter{baseline: l.baseline, limited: true, limit: l.usualLoad()} }
func (l *limiter) lift()   { *l = limiter{baseline: l.baseline} }

func (l *limiter) slots() int32 {
	if !l.limited {
		return math.MaxInt32
	}
	return int32(min(math.Ceil(max(l.limit, l.trickle)), math.MaxInt32))
}
