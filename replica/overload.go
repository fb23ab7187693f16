package replica

import (
	"time"

	"github.com/seawall-go/seawall/stream"
)

const (
	// The usual latency follows a rise slowly, so that a queue does not come to look usual, and a fall quickly.
	riseMemory = time.Minute
	fallMemory = time.Second
	// spareCalls is how many calls in flight may be only a burst.
	spareCalls = 16
	// behindShare is how many more calls than answers, as a share of the answers, show a queue.
	behindShare = 0.1
	// The limit is lifted if the rate of answers is less than keptShare of what it was before, in two periods of checkInterval.
	checkInterval = 500 * time.Millisecond
	keptShare     = 0.7
)

// An overload keeps the good replicas from being crushed when most are bad. Being slow is not enough to limit
// them: their calls in flight must also go on growing. They may then hold twice the calls that they can answer in
// the usual latency, and the rest are shed. Cutting a queue costs no answers, so the limit ends if it does.
type overload struct {
	usualLatency float64 // in seconds
	capacity     float64 // the answers a second before the limit began, or 0 while there is none
	period       period
}

// A period is the time over which slow replicas are watched.
type period struct {
	inFlight int32 // at its start
	answers  int
	givenUp  int // timed out or canceled
	length   time.Duration
	afterFew bool // the period before it had too few answers
}

func (p *period) count(r *stream.Record) {
	switch {
	case r.Streamed:
	case r.Kind.Has(stream.Success | stream.BadRequest | stream.Began):
		p.answers++
	case r.Kind.Has(stream.Timeout | stream.Canceled):
		p.givenUp++
	}
}

func (p *period) rate() float64 { return float64(p.answers) / p.length.Seconds() }

// review returns the most calls that a replica may have in flight, or 0 for no limit.
func (o *overload) review(all []*member, typical, elapsed time.Duration) int32 {
	var good, inFlight int32
	var slowest time.Duration
	for _, m := range all {
		if m.inService() && m.scores[failing] < outlierScore/2 {
			good, inFlight, slowest = good+1, inFlight+m.waiting(), max(slowest, m.latency)
		}
	}

	p, next := &o.period, period{inFlight: inFlight}
	switch p.length += elapsed; {
	case !o.slowerThanUsual(slowest) || 2*int(good) >= len(all):
		o.capacity, *p = 0, period{}
	case o.capacity > 0:
		if p.length < max(checkInterval, slowest) {
			break
		}
		// Answers are also few while a replica works through calls that were given up, and so in the one period
		// in which it gets to the end of those.
		next.afterFew = p.rate() < keptShare*o.capacity && p.answers > p.givenUp
		if next.afterFew && p.afterFew {
			o.capacity, o.usualLatency = 0, slowest.Seconds()
		}
		*p = next
	case p.inFlight == 0:
		*p = next
	case inFlight > 2*p.inFlight+spareCalls:
		if p.length > 0 && float64(inFlight-p.inFlight) > behindShare*float64(p.answers) {
			o.capacity = p.rate()
		}
		*p = next
	}

	if o.capacity == 0 {
		o.learn(typical.Seconds(), elapsed)
		return 0
	}
	return int32(min(2*o.capacity*o.usualLatency/float64(good), 1<<30)) + spareCalls
}

func (o *overload) slowerThanUsual(latency time.Duration) bool {
	return latency.Seconds() > slowFactor*o.usualLatency+slowMargin.Seconds()
}

func (o *overload) learn(latency float64, elapsed time.Duration) {
	if o.usualLatency == 0 {
		o.usualLatency = latency
	}
	memory := riseMemory
	if latency < o.usualLatency {
		memory = fallMemory
	}
	o.usualLatency += (latency - o.usualLatency) * min(elapsed.Seconds()/memory.Seconds(), 1)
}

// overloads reports whether another call would be too many for m.
func (s *Set) overloads(m *member) bool {
	limit := s.roster.Load().maxInFlight
	return limit > 0 && m.waiting() >= limit
}

// waiting counts the calls whose answers have not begun.
func (m *member) waiting() int32 { return m.inFlight.Load() - m.streams.Load() }
