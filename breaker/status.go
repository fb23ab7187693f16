package breaker

import (
	"time"

	"github.com/seawall-go/seawall/bucket"
	"github.com/seawall-go/seawall/health"
)

// Status is a circuit's state and how it came about.
type Status struct {
	State State
	// Since and Reason belong to the last transition. Before the first, Since is when the breaker was made.
	Since  time.Time
	Reason Reason
	// Trip is the transition that began the present outage, however many probes have failed since.
	// It is zero while the circuit is closed.
	Trip Transition
	// CutOff is what an open or half-open circuit refuses now, if that is not everything.
	CutOff Parts
	// NextProbe is zero unless State is Open. It stays in the past until a call comes.
	NextProbe time.Time
	// RampShare is the share of calls that a closed circuit admits, up to 1.
	RampShare float64
	// Limit is the adaptive limit on concurrent calls, or 0 while there is none.
	Limit int
	// Entered counts the transitions into each State.
	Entered [NumStates]uint64
	Probes  Probes
	// Recent holds a dozen transitions at most, oldest first: the latest, and the one that began the
	// present outage. It is shared, so must not be changed.
	Recent []Transition
}

// Probes counts all probes ever, by result.
type Probes struct {
	Passed, Failed uint64
	// Abandoned probes were canceled or rejected, and so proved nothing.
	Abandoned uint64
}

// State is the breaker's state now.
func (b *Breaker) State() State { return b.gate.Load().shown }

// Status describes the circuit now.
func (b *Breaker) Status() Status {
	b.mu.Lock()
	defer b.mu.Unlock()
	s := Status{
		State: b.last.To, Since: b.last.Time, Reason: b.last.Reason,
		CutOff: b.cutOff(b.last.To), RampShare: 1, Entered: b.entered, Probes: b.probes, Recent: b.recent,
	}
	if s.State == Open {
		s.NextProbe = b.refusal.NextProbe
	}
	if b.outage != nil {
		s.Trip = b.outage.trip
	}
	if t := b.throttle(); t != nil {
		t.describe(&s)
	}
	return s
}

// Snapshot is the command's health now, with everything reported so far. Unless total is nil, it also
// sets that to every latency ever reported, in seconds.
func (b *Breaker) Snapshot(total *bucket.Histogram) health.Snapshot {
	b.group.bus.Flush()
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.snapshot(total)
}

// snapshot sums what has been folded. b.mu is held.
func (b *Breaker) snapshot(total *bucket.Histogram) (s health.Snapshot) {
	s.Time, s.Streak = time.Now(), b.streak.count(b.generation)
	if b.rules.Load != nil {
		s.Load = b.rules.Load()
	}
	b.tracker.Advance(s.Time.Sub(b.group.epoch))
	b.tracker.Sum(&s, total)
	return s
}
