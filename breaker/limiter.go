package breaker

import "cmp"

const (
	latencyMemory = 64   // answers
	loadMemory    = 30.0 // seconds
	memoryCalls   = 24   // at low rates, the limiter remembers for as long as this many calls take to come

	slowFactor = 4    // times the usual latency
	minSlow    = 0.05 // less than this may be our own scheduler's doing

	// Calls have stalled when stallCalls have been sent, over stallFactor times the latency, and fewer
	// than stallShare of them have been answered.
	stallCalls  = 12
	stallFactor = 1.25
	stallShare  = 0.25

	bearableShare = 0.6 // of the timeout
	spareFactor   = 1.5 // a new limit is this many times the demand
	spareCalls    = 4   // and this many more, for a demand of only a few
	restartFactor = 2.7 // times the usual load

	maxHold    = 0.45 // of a second, and of the timeout
	holdFactor = 4    // times the usual latency, if that is more than maxHold seconds
	lateShare  = 0.8  // of the timeout, by which a held call should be answered
)

// A limiter caps concurrency while answers are slow, and stops calls while there are none.
//
// A dependency that is merely slower looks like a queue at first. So the limit follows the demand for as
// long as latency is bearable. Only if calls must be shed anyway does it aim for a short queue.
//
// It acts on single answers, so it works for one of many callers of a dependency, each with few calls. Servers, and
// calls that differ in priority or tenant, need a short queue from the start, and have a bulkhead.Limiter for that.
type limiter struct {
	timeout     float64 // or 0 for none
	server      bool
	lateTimeout float64 // what the timeout must at least be, given the latest call that outlived it and was answered

	inFlight float64
	last     call

	arrivals, usualLatency, usualLoad average

	latency      float64 // of the newest answers
	newestAnswer int64
	lastAnswer   float64

	trend   *trend // of the slow answers in a row, or nil
	round   round
	stalled bool
	silence float64 // how long the latest stall went without an answer
	pause   float64 // the longest stall that outlasted the held calls, and still ended in answers

	limit               float64 // or 0 for none
	neededAt, shedUntil float64
}

// A round is the calls sent since the dependency was last seen to keep up.
type round struct {
	first         call
	sent, answers float64
}

func (l *limiter) configure(r *Rules) {
	if l.timeout, l.server = max(r.Timeout.Seconds(), 0), r.Server; l.timeout > 0 {
		l.timeout = max(l.timeout, l.lateTimeout)
	}
}

func (l *limiter) rate() float64   { return max(l.arrivals.sum/max(l.arrivals.weight, 0.05), 0.1) }
func (l *limiter) memory() float64 { return max(1, 2*l.latency, memoryCalls/l.rate()) }
func (l *limiter) slow() float64   { return max(slowFactor*l.usualLatency.value(), minSlow) }

func (l *limiter) shed(now float64)          { l.shedUntil = now + l.memory() }
func (l *limiter) shedding(now float64) bool { return now < l.shedUntil }

// target is the latency that the limit is steered to.
func (l *limiter) target(now float64) float64 {
	bearable := cmp.Or(max(bearableShare*l.timeout, min(2*l.usualLatency.value(), l.timeout)), l.slow())
	if l.shedding(now) {
		return min(l.slow(), bearable)
	}
	return bearable
}

// roundTrip is how long an answer may be expected to take.
func (l *limiter) roundTrip() float64 {
	return max(stallFactor*max(l.usualLatency.value(), l.latency), minSlow)
}

func (l *limiter) stallTime() float64 {
	if l.newestAnswer == 0 {
		return cmp.Or(bearableShare*l.timeout, 1)
	}
	return max(l.roundTrip(), stallFactor*l.pause)
}

// holdTime is how long calls may be held while it is unclear what is wrong.
func (l *limiter) holdTime() float64 {
	hold := max(maxHold, holdFactor*l.usualLatency.value())
	if l.timeout > 0 {
		return min(hold, maxHold*l.timeout, lateShare*l.timeout-l.latency)
	}
	return hold
}

// full reports whether another call must wait.
func (l *limiter) full(now float64) bool {
	if l.server { // its handlers may be waiting out a dependency that they can do without
		l.limit = 0
		return false
	}
	overdue := min(l.round.sent, l.inFlight) >= stallCalls && now-l.round.first.sent > l.stallTime()
	if l.stalled = overdue || l.stalled && l.inFlight > 0; l.stalled || l.limit > 0 && l.inFlight+1 > l.limit {
		l.neededAt = now
		return true
	}
	if l.limit > 0 && now-l.neededAt > l.memory() {
		l.limit, l.silence = 0, 0
	}
	return false
}

func (l *limiter) sent(number int64, now float64, well bool) call {
	if well && l.last.number > 0 && !l.stalled && !l.shedding(now) {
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
func (l *limiter) heard(c call) {
	if r := &l.round; r.sent > 0 && c.number >= r.first.number {
		if r.answers++; l.stalled || r.answers >= stallShare*r.sent {
			l.round, l.stalled = round{}, false
		}
	}
}

func (l *limiter) answered(c call, now, latency float64, held int, well bool) {
	l.learn(c, now, latency, well)
	if l.stalled {
		l.silence = now - l.lastAnswer
	}
	if waited := min(latency, l.silence); waited > maxHold && !c.injected {
		l.pause = max(l.pause, waited)
	}
	l.followTrend(c, now, latency, well)
	if c.delegated {
		l.limit = 0
	} else if l.latency > min(l.slow(), l.target(now)) {
		l.limit, l.neededAt = cmp.Or(l.limit, spareFactor*(l.inFlight+float64(held))+spareCalls), now
	}
	if l.limit > 0 {
		l.steer(c, l.target(now)/max(latency, 1e-9))
	}
	l.lastAnswer = now
	l.heard(c)
}

// followTrend takes a slow dependency's latency as the usual, if that has not grown with the load. Otherwise it would
// be limited for being near its timeout, which would save no call.
func (l *limiter) followTrend(c call, now, latency float64, well bool) {
	if latency <= l.slow() || l.shedding(now) || !well || c.injected || c.load == 0 {
		l.trend = nil
		return
	}
	if l.trend == nil {
		l.trend = new(trend)
	}
	if l.trend.add(c.load, latency); latency > l.target(now) && l.trend.flat() {
		l.usualLatency = average{sum: latencyMemory * l.trend.typicalLatency(), weight: latencyMemory}
		l.limit, l.trend = 0, nil
	}
}

func (l *limiter) learn(c call, now, latency float64, well bool) {
	if c.number > l.newestAnswer {
		l.latency, l.newestAnswer = (l.latency+latency)/2, c.number
	}
	if c.injected {
		return
	}
	if well && !l.shedding(now) {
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

// steer moves the limit one step towards the load at which c would just have met the target.
func (l *limiter) steer(c call, headroom float64) {
	ideal, step := c.load*min(headroom, 2), min(headroom-1, 2)
	if step < 0 {
		l.limit = max(min(l.limit, ideal), l.limit+step, 1)
		return
	}
	if headroom > 2 {
		l.limit = max(l.limit, c.load) // any calls beyond the limit are stuck, not queued
	}
	l.limit = max(l.limit, min(ideal, l.limit+step))
}

// unanswered takes an error, or a call that its caller left. If that waited long behind slow answers, the
// queue is more than callers can bear.
func (l *limiter) unanswered(c call, now, latency float64, waited bool) {
	if !waited || latency < l.stallTime() {
		l.heard(c)
	}
	if waited && c.number > l.newestAnswer && l.latency > l.slow()/2 {
		l.shed(now)
	}
}

// late takes the answer to a call that was counted as a timeout. So there was no stall and no queue.
func (l *limiter) late(latency float64) {
	l.lateTimeout = 2 * latency
	l.usualLatency.add(latency, 1, latencyMemory)
	l.latency, l.newestAnswer = latency, max(l.newestAnswer, 1)
	l.round, l.stalled, l.limit, l.shedUntil = round{}, false, 0, 0
}

// restart sets a limit for a dependency that may come back cold.
func (l *limiter) restart(now float64) {
	l.limit, l.neededAt = min(cmp.Or(l.limit, l.restartLimit()), l.restartLimit()), now
}

func (l *limiter) restartLimit() float64 { return max(restartFactor*(l.usualLoad.value()-1), 1) }
