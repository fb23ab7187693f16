package breaker

import "math"

const (
	// Calls are overdue past the largest of these, but in any case somewhat before they time out.
	meanTolerance = 6
	tailTolerance = 2
	minTolerance  = 0.05 // seconds; less than this may be our own scheduler's doing
	timeoutShare  = 0.7

	minOverdue     = 3
	targetShare    = 0.7 // of the tolerance, for latency under a limit
	maxHeadroom    = 8   // calls, so that random arrivals do not leave the dependency idle
	minHeadroom    = 2
	dipEvery       = 16 // rounds of shedding
	roundSize      = 16 // successes
	calmFor        = 8  // times the tolerance with nothing shed, after which a limit lifts
	minCalm        = 1  // seconds
	baselineMemory = 30 // seconds
)

// A limiter caps concurrency while calls queue at the dependency.
//
// There is no limit until calls are overdue. Then each round sets it by Little's law, to the throughput
// times a tolerable latency. If latency does not fall with the load, it was no queue: the dependency is
// just slower, and that is the new baseline.
type limiter struct {
	timeout    float64
	mean, tail float64 // the baseline; tail is the slowest of a round
	rounds     int     // that the baseline has learned from
	round      reading

	limit    float64                               // or 0
	calm     float64                               // seconds since a call was shed
	shedding int                                   // rounds
	busiest  struct{ throughput, latency float64 } // of the rounds under this limit
}

func (l *limiter) tolerance() float64 {
	tolerance := max(meanTolerance*l.mean, tailTolerance*l.tail, minTolerance)
	if l.rounds == 0 {
		tolerance = math.Inf(1)
	}
	if l.timeout > 0 {
		tolerance = min(tolerance, max(timeoutShare*l.timeout, 2*l.mean))
	}
	return tolerance
}

func (l *limiter) review(p *past, step reading, rate float64) {
	tolerance := l.tolerance()
	if l.calm += step.at; step.refused > 0 {
		l.calm = 0
	}
	if l.limit != 0 && l.calm >= max(calmFor*tolerance, minCalm) {
		l.limit, l.round = 0, reading{}
	}
	// More calls are out than have started lately, so at least the difference are old.
	if l.limit == 0 && l.rounds > 0 && p.startedBy(tolerance)-p.now.ended >= minOverdue {
		l.engage(rate)
		return
	}

	l.round.add(step)
	r := l.round
	if r.successes < roundSize || r.at < tolerance/2 && l.rounds > 0 {
		if l.limit != 0 && r.refused > 0 && r.at >= 4*tolerance && l.shedding%dipEvery != 2 {
			l.limit = l.fitting(r, tolerance) // too few answers to judge by, but they are all there is
		}
		return
	}
	l.round = reading{}
	if l.limit == 0 {
		l.learn(r)
	} else {
		l.adjust(r, tolerance)
	}
}

// learn follows the first rounds closely, and later ones so slowly that a growing queue outruns it.
func (l *limiter) learn(r reading) {
	l.rounds++
	share := min(r.at/baselineMemory, 0.25)
	if mean := r.successTime / r.successes; l.rounds <= 4 || mean < l.mean {
		share = max(share, 1/float64(min(l.rounds, 16)))
	}
	l.mean += share * (r.successTime/r.successes - l.mean)
	l.tail += share * (r.slowest - l.tail)
}

func (l *limiter) adjust(r reading, tolerance float64) {
	throughput, latency := r.successes/r.at, r.successTime/r.successes
	if r.refused > 0 {
		l.shedding++
	}
	if throughput > l.busiest.throughput {
		l.busiest.throughput, l.busiest.latency = throughput, latency
	}
	slow := latency > targetShare*tolerance
	switch {
	case slow && r.errors < r.successes/2 && throughput < 0.7*l.busiest.throughput && latency > 0.8*l.busiest.latency:
		l.mean, l.tail, l.limit = latency, r.slowest, 0
	case slow && r.refused > 0 && l.shedding%dipEvery == 2:
		// Halve the load for a round to find out. A queue loses nothing by it, since it stays busy.
		l.limit = max(throughput*latency/2, minHeadroom)
	default:
		l.limit = l.fitting(r, tolerance)
	}
}

// fitting is the limit under which a dependency as fast as in r would answer in tolerable time.
func (l *limiter) fitting(r reading, tolerance float64) float64 {
	throughput, headroom := r.successes/r.at, float64(maxHeadroom)
	if l.timeout > 0 {
		headroom = min(headroom, throughput*l.timeout*(1-timeoutShare))
	}
	return throughput*targetShare*tolerance + max(headroom, minHeadroom)
}

// cautious is a limit that lets the usual traffic through, and little more.
func (l *limiter) cautious(rate float64) float64 {
	usual := rate * l.mean
	return usual + 2*math.Sqrt(usual) + 3
}

func (l *limiter) engage(rate float64) {
	l.limit, l.calm, l.shedding, l.round = l.cautious(rate), 0, 0, reading{}
	l.busiest.throughput = 0
}

func (l *limiter) slots() int32 {
	if l.limit == 0 {
		return math.MaxInt32
	}
	return int32(min(l.limit, math.MaxInt32))
}
