package replica

import (
	"slices"
	"time"
)

const (
	// reviewInterval is how often a set that has calls is reviewed. An idle set has no timer.
	reviewInterval = 100 * time.Millisecond
	// scoreDecay is how much of a score is forgotten in each second that has calls, so that an avoided replica is tried again.
	scoreDecay = 0.5
	// A replica is stuck after several reviews, which is about a second at a few calls a second.
	stuckAfter = 3 * reviewInterval
	// A new or recovered replica goes from coldShare of a full load to all of it in warmUp.
	coldShare = 0.1
	warmUp    = 10 * time.Second

	// A connection may take connectFactor times the typical latency, which covers the round trips of TCP and TLS.
	connectFactor     = 4
	minConnectLimit   = 200 * time.Millisecond
	maxConnectLimit   = 2 * time.Second
	blindConnectLimit = time.Second // while no latency is known
)

// reviewSoon sets the timer, unless it is set. s.mu is held.
func (s *Set) reviewSoon() {
	if s.reviewDue || s.closed {
		return
	}
	s.reviewDue = true
	s.reviewer = time.AfterFunc(reviewInterval, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.reviewDue = false
		s.review(s.roster.Load().all)
	})
}

// review does all that depends on the time, so that a call need not read it, and publishes a roster of these
// members. s.mu is held.
func (s *Set) review(all []*member) {
	now := time.Now()
	elapsed := now.Sub(s.reviewed)
	s.reviewed, s.shareSums = now, [numSymptoms]float64{}

	next := &roster{all: all, connectLimit: blindConnectLimit}
	latencies := make([]time.Duration, 0, len(all))
	for _, m := range all {
		if m.warmth = 1; m.inService() {
			next.inService++
			for of, share := range m.shares {
				s.shareSums[of] += share
			}
			m.age(now, min(elapsed, reviewInterval)) // time with no calls teaches nothing
		} else if m.joined.Before(now) {
			m.joined = now // it warms up once it is back
		}
		m.setCost()
		if m.samples > 0 {
			latencies = append(latencies, m.latency)
		}
	}
	for of := range numSymptoms {
		rebase(all, of)
	}
	if len(latencies) > 0 {
		// The lower quartile stays right when most replicas are slow.
		slices.Sort(latencies)
		s.typical = max(latencies[(len(latencies)-1)/4], 1)
		next.connectLimit = min(max(connectFactor*s.typical, minConnectLimit), maxConnectLimit)
	}
	next.maxInFlight = s.overload.review(all, s.typical, elapsed)
	s.roster.Store(next)
}

// age lets m's scores fade, and warms it up. Only a success lets failures fade, or rare ones would never add up.
func (m *member) age(now time.Time, elapsed time.Duration) {
	for of := range numSymptoms {
		if m.scores[of] = min(m.scores[of], maxScore); of != failing || !m.lastWasBad[failing] {
			m.scores[of] = max(m.scores[of]-scoreDecay*elapsed.Seconds(), 0)
		}
	}
	if m.stuckFor += elapsed; m.inFlight.Load() == 0 {
		m.stuckFor = 0
	}
	if age := now.Sub(m.joined); age < warmUp {
		m.warmth = coldShare + (1-coldShare)*float64(max(age, 0))/float64(warmUp)
	}
}
