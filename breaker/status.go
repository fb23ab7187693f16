package breaker

import (
	"math"
	"slices"
	"time"
)

// recentTransitions is how many transitions a breaker remembers.
const recentTransitions = 12

// Status is a breaker's state and how it came about.
type Status struct {
	State State
	// Since and Reason belong to the last transition. Before the first, Since is when the breaker was made.
	Since  time.Time
	Reason Reason
	// Trip is the transition that began the present outage, however many probes have failed since.
	// It is zero while the circuit is closed.
	Trip Transition
	// NextProbe is zero unless State is Open. It stays in the past until a call comes.
	NextProbe time.Time
	// RampShare is the share of calls that a closed circuit admits, from 0.1 to 1.
	RampShare float64
	// Limit is the adaptive limit on concurrent calls, or 0 while there is none.
	Limit int
	// Entered counts the transitions into each State.
	Entered [NumStates]uint64
	Probes  Probes
	// Recent holds the last dozen transitions, oldest first. It is shared, so must not be changed.
	Recent []Transition
}

// Probes counts all probes ever, by result.
type Probes struct {
	Passed, Failed uint64
	// Abandoned probes were canceled or rejected, and so proved nothing.
	Abandoned uint64
}

type history struct {
	last    Transition
	recent  []Transition // replaced, never changed, so that a Status can share it
	entered [NumStates]uint64
	probes  Probes
}

func (h *history) remember(t Transition) {
	h.last = t
	h.entered[t.To]++
	h.recent = slices.Concat(h.recent[max(len(h.recent)-recentTransitions+1, 0):], []Transition{t})
}

// State is the breaker's state now.
func (b *Breaker) State() State {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.last.To
}

// Generation counts the times that the circuit has closed.
func (b *Breaker) Generation() uint32 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.generation
}

// Status describes the breaker now.
func (b *Breaker) Status() Status {
	b.mu.Lock()
	defer b.mu.Unlock()
	s := Status{
		State: b.last.To, Since: b.last.Time, Reason: b.last.Reason,
		RampShare: 1, Entered: b.entered, Probes: b.probes, Recent: b.recent,
	}
	if b.refusal != nil {
		s.NextProbe = b.refusal.NextProbe
	}
	if b.outage != nil {
		s.Trip = b.outage.trip
	}
	if b.ramp != nil {
		s.RampShare = b.ramp.share(time.Now(), b.rules.Ramp)
	}
	if limit := b.limit.Load(); limit < math.MaxInt32 {
		s.Limit = int(limit)
	}
	return s
}
