package breaker

import "cmp"

const (
	latencyMemory = 64   // answers
	loadMemory    = 30.0 // seconds
	memoryCalls   = 24   // at low rates, the rate is taken over as long as this many calls take to come

	slowFactor = 4    // times the usual latency
	minSlow    = 0.05 // less than this may be our own scheduler's doing

	// Calls have stalled when stallCalls have been sent, over stallFactor times the latency, and fewer
	// than stallShare of them have been answered.
	stallCalls  = 12
	stallFactor = 1.25
	stallShare  = 0.25

	firstStallShare = 0.6 // of the timeout, after which calls have stalled if none has ever been answered
	restartFactor   = 2.7 // times the usual load

	maxHold    = 0.45 // of a second, and of the timeout
	holdFactor = 4    // times the usual latency, if that is more than maxHold seconds
	lateShare  = 0.8  // of the timeout, by which a held call should be answered
)

// traffic is what the adaptive policy knows of the calls' usual rate, latency and number. It finds stalls, in
// which calls get no answers.
type traffic struct {
	timeout     float64 // or 0 for none
	server      bool
	lateTimeout float64 // what the timeout must at least be, given the latest call that outlived it and was answered

	inFlight float64
	last     call

	arrivals, usualLatency, usualLoad average

	latency      float64 // of the newest answers
	newestAnswer int64
	lastAnswer   float64

	round       round
	stalled     bool
	stalledAt   float64
	silence     float64 // how long the latest stall went without an answer
	pause       float64 // the longest stall that outlasted the held calls, and still ended in answers
	queuedUntil float64 // calls have lately given up behind slow answers, so the load is not the usual
}

// A round is the calls sent since the dependency was last seen to keep up.
type round struct {
	first         call
	sent, answers float64
}

func (l *traffic) configure(r *Rules) {
	if l.timeout, l.server = max(r.Timeout.Seconds(), 0), r.Server; l.timeout > 0 {
		l.timeout = max(l.timeout, l.lateTimeout)
	}
}

func (l *traffic) rate() float64   { return max(l.arrivals.sum/max(l.arrivals.weight, 0.05), 0.1) }
func (l *traffic) memory() float64 { return max(1, 2*l.latency, memoryCalls/l.rate()) }
func (l *traffic) slow() float64   { return max(slowFactor*l.usualLatency.value(), minSlow) }

func (l *traffic) queued(now float64) bool { return now < l.queuedUntil }

// roundTrip is how long an answer may be expected to take.
func (l *traffic) roundTrip() float64 {
	return max(stallFactor*max(l.usualLatency.value(), l.latency), minSlow)
}

func (l *traffic) stallTime() float64 {
	if l.newestAnswer == 0 {
		return cmp.Or(firstStallShare*l.timeout, 1)
	}
	return max(l.roundTrip(), stallFactor*l.pause)
}

// holdTime is how long calls may be held while it is unclear what is wrong.
func (l *traffic) holdTime() float64 {
	hold := max(maxHold, holdFactor*l.usualLatency.value())
	if l.timeout > 0 {
		return min(hold, maxHold*l.timeout, lateShare*l.timeout-l.latency)
	}
	return hold
}

// stalling reports whether the calls in flight get no answers, so that another should wait. A server's never do,
// since its handlers may be waiting out a dependency that they can do without.
func (l *traffic) stalling(now float64) bool {
	overdue := min(l.round.sent, l.inFlight) >= stallCalls && now-l.round.first.sent > l.stallTime()
	if l.stalled = !l.server && (overdue || l.stalled && l.inFlight > 0); !l.stalled && now-l.stalledAt > l.memory() {
		l.silence = 0
	} else if l.stalled {
		l.stalledAt = now
	}
	return l.stalled
}

func (l *traffic) sent(number int64, now float64, well bool) call {
	if well && l.last.number > 0 && !l.stalled && !l.queued(now) {
		l.arrivals.add(float64(number-l.last.number), max(now-l.last.sent, 0), 2*l.memory())
	}
	l.inFlight++
	l.last = call{number: number, sent: now, load: l.inFlight}
	if l.round.sent++; l.round.sent == 1 {
		l.round.first = l.last
	}
	return l.last
}

// heard ends the round if the dependency is keeping up with it.
func (l *traffic) heard(c call) {
	if r := &l.round; r.sent > 0 && c.number >= r.first.number {
		if r.answers++; l.stalled || r.answers >= stallShare*r.sent {
			l.round, l.stalled = round{}, false
		}
	}
}

func (l *traffic) answered(c call, now, latency float64, well bool) {
	l.learn(c, now, latency, well)
	if l.stalled {
		l.silence = now - l.lastAnswer
	}
	if waited := min(latency, l.silence); waited > maxHold && !c.injected {
		l.pause = max(l.pause, waited)
	}
	l.lastAnswer = now
	l.heard(c)
}

func (l *traffic) learn(c call, now, latency float64, well bool) {
	if c.number > l.newestAnswer {
		l.latency, l.newestAnswer = (l.latency+latency)/2, c.number
	}
	if c.injected {
		return
	}
	if well && !l.queued(now) {
		weight := min(max(now-l.lastAnswer, 0), 1)
		if l.usualLoad.weight < loadMemory/2 { // the first answers set the level
			weight = 1
		}
		l.usualLoad.add(weight*c.load, weight, loadMemory)
	}
	// A call that met no more than the usual load did not wait in a queue of our making.
	if c.load <= l.usualLoad.value()+1 {
		l.usualLatency.add(latency, 1, latencyMemory)
	}
}

// unanswered takes an error, or a call that its caller left. If that waited long behind slow answers, the
// queue is more than callers can bear.
func (l *traffic) unanswered(c call, now, latency float64, waited bool) {
	if !waited || latency < l.stallTime() {
		l.heard(c)
	}
	if waited && c.number > l.newestAnswer && l.latency > l.slow()/2 {
		l.queuedUntil = now + l.memory()
	}
}

// late takes the answer to a call that was counted as a timeout. So there was no stall and no queue.
func (l *traffic) late(latency float64) {
	l.lateTimeout = 2 * latency
	l.usualLatency.add(latency, 1, latencyMemory)
	l.latency, l.newestAnswer = latency, max(l.newestAnswer, 1)
	l.round, l.stalled, l.queuedUntil = round{}, false, 0
}

// restartLimit is how many calls may be sent at once to a dependency that may have come back cold.
func (l *traffic) restartLimit() float64 { return max(restartFactor*(l.usualLoad.value()-1), 1) }
