package replica

import "time"

const (
	// latencyMemory and rateMemory are the time constants of overload's two averages.
	latencyMemory = time.Minute
	rateMemory    = time.Second
	// spareCalls is added to each replica's limit, for bursts.
	spareCalls = 16
)

// An overload keeps the good replicas from being crushed when most are bad. They get all the calls for as
// long as they keep up. Once they slow down, they may hold between them twice the calls that would be in
// flight at the usual latency, and the rest are shed.
type overload struct {
	usualLatency float64 // in seconds
	callRate     float64 // per second
	outcomes     uint64  // the set's, at the last review
	shedding     bool    // since the last review
}

// review returns the most calls that a replica may have in flight, or 0 for no limit.
func (o *overload) review(all []*member, typical time.Duration, outcomes uint64, elapsed time.Duration) int32 {
	if elapsed > 0 {
		rate := float64(outcomes-o.outcomes) / elapsed.Seconds()
		o.callRate += (rate - o.callRate) * min(elapsed.Seconds()/rateMemory.Seconds(), 1)
		o.outcomes = outcomes
	}
	switch latency := typical.Seconds(); {
	case o.usualLatency == 0:
		o.usualLatency = latency
	case latency < o.usualLatency:
		o.usualLatency += (latency - o.usualLatency) * min(elapsed.Seconds()/rateMemory.Seconds(), 1)
	case !o.shedding: // or the queue would come to look usual
		o.usualLatency += (latency - o.usualLatency) * min(elapsed.Seconds()/latencyMemory.Seconds(), 1)
	}
	o.shedding = false

	good, slowed := 0, false
	for _, m := range all {
		if m.inService() && m.scores[failing] < outlierScore/2 {
			good++
			slowed = slowed || m.latency.Seconds() > slowFactor*o.usualLatency+slowMargin.Seconds()
		}
	}
	if !slowed || 2*good >= len(all) {
		return 0
	}
	return int32(min(2*o.callRate*o.usualLatency/float64(good), 1<<30)) + spareCalls
}

// overloads reports whether another call would be too many for m, and if so counts it as shed.
func (s *Set) overloads(m *member) bool {
	if limit := s.roster.Load().maxInFlight; limit == 0 || m.inFlight.Load()-m.streams.Load() < limit {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.overload.shedding = true
	s.outcomes++
	s.reviewSoon()
	return true
}
