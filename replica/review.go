package replica

import (
	"slices"
	"time"

	"github.com/seawall-go/seawall/breaker"
)

const (
	// reviewInterval is how often a set that has calls is reviewed. An idle set has no timer.
	reviewInterval = 100 * time.Millisecond
	// scoreDecay is how much of a score is forgotten in each second that has calls, so that an avoided replica is tried again.
	scoreDecay = 0.5
	// A new or recovered replica goes from coldShare of a full load to all of it in warmUp.
	coldShare = 0.1
	warmUp    = 10 * time.Second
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

// reviewNow is for when a circuit has changed its state.
func (s *Set) reviewNow() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.review(s.roster.Load().all)
}

// review does all that depends on the time or on the circuits, so that a call need read neither, and
// publishes a roster of these members. s.mu is held.
func (s *Set) review(all []*member) {
	now := time.Now()
	elapsed := now.Sub(s.reviewed)
	s.reviewed = now

	next := &roster{all: all, available: make([]*member, 0, len(all))}
	latencies := make([]time.Duration, 0, len(all))
	for _, m := range all {
		if m.followCircuit(now) {
			next.available = append(next.available, m)
		}
		m.age(now, min(elapsed, 2*reviewInterval)) // time with no calls teaches nothing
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
	}
	next.maxInFlight = s.overload.review(all, s.typical, s.outcomes, elapsed)
	s.roster.Store(next)
}

// followCircuit brings m up to date with its circuit, and reports whether that would admit a call.
func (m *member) followCircuit(now time.Time) (available bool) {
	state := m.command.State()
	if !state.Refusing() {
		if m.ejected.Swap(false) {
			// One good probe proves little, so two more failures open it again.
			m.record = record{joined: now, scores: [numSymptoms]float64{failing: probationScore}}
		}
		return true
	}

	m.ejected.Store(true)
	m.outlier.Store(false)
	// The score keeps its probes to a small share of the calls, even when calls are rarer than probes.
	m.record = record{nextProbe: m.nextProbe, scores: [numSymptoms]float64{failing: probationScore}}
	switch state {
	case breaker.Open:
		if !now.Before(m.nextProbe) { // a status costs too much to ask for at each review
			m.nextProbe = m.command.Status().Breaker.NextProbe
		}
		return !now.Before(m.nextProbe)
	case breaker.HalfOpen:
		return m.inFlight.Load() == 0
	default:
		return false
	}
}

// age lets m's scores fade, and warms it up.
func (m *member) age(now time.Time, elapsed time.Duration) {
	for of, score := range m.scores {
		m.scores[of] = max(min(score, maxScore)-scoreDecay*elapsed.Seconds(), 0)
	}
	if m.scores[failing] < outlierScore {
		m.outlier.Store(false)
	}
	m.warmth = 1
	if age := now.Sub(m.joined); age < warmUp {
		m.warmth = coldShare + (1-coldShare)*float64(age)/float64(warmUp)
	}
	m.setCost()
}
