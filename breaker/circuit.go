package breaker

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"
)

const (
	// wakeEarly is how long before the sleep ends that callers start to read the clock, so that the first
	// probe is on time even if the timer is late.
	wakeEarly = 20 * time.Millisecond
	// recentTransitions is how many transitions a breaker remembers.
	recentTransitions = 12
)

// A circuit is a breaker's state machine. The breaker's lock is held throughout this file.
type circuit struct {
	state      State   // Closed, Open or HalfOpen, whatever is forced
	generation uint32  // times closed; the outcomes of calls admitted before then decide nothing
	outage     *outage // nil while closed
	trial      *trial  // nil unless half-open
	refusal    *Refusal
	wake       *time.Timer

	last    Transition
	recent  []Transition // replaced, never changed, so that a Status can share it
	entered [NumStates]uint64
	probes  Probes
	// probeCause is that of the probe which last opened the circuit again.
	probeCause string
}

// An outage lasts from a trip until the circuit closes.
type outage struct {
	trip     Transition
	failures int           // trials that failed
	opened   time.Time     // when the current sleep began
	asked    time.Duration // the sleep that the dependency asked for, if it did
	turn     probeTurn
	jitter   float64 // from 0 to 1, drawn anew for each sleep
}

func (b *Breaker) canTrip() bool { return b.state == Closed && b.rules.Forced != Disabled }

// trip starts an outage, unless there is one or the breaker is disabled.
func (b *Breaker) trip(why Reason) {
	if b.canTrip() {
		now := time.Now()
		b.suspectOnlyPart()
		b.outage = &outage{trip: b.transition(now, Closed, Open, why)}
		b.policy.opened()
		b.open(now, why)
	}
}

func (b *Breaker) open(now time.Time, why Reason) {
	b.state, b.trial = Open, nil
	b.outage.opened, b.outage.asked, b.outage.jitter = now, time.Duration(b.asked.Load()), rand.Float64()
	b.publish(now, why)
}

func (b *Breaker) close(now time.Time, why Reason) {
	if b.outage != nil {
		b.policy.closed()
	}
	b.state, b.trial, b.outage = Closed, nil, nil
	b.generation++
	b.tracker.Restart(b.generation)
	b.publish(now, why)
}

func (b *Breaker) throttle() throttle {
	if b.state != Closed || b.rules.Forced == Disabled || b.rules.Forced == ForcedOpen {
		return nil
	}
	return b.policy.throttle()
}

// publish makes the state visible to callers, and announces it if it has changed.
func (b *Breaker) publish(now time.Time, why Reason) {
	if b.wake != nil {
		b.wake.Stop()
		b.wake = nil
	}
	forced := b.rules.Forced
	g := &gate{
		ordinary: Ticket{generation: b.generation}, forced: Ticket{generation: b.generation, wouldRefuse: true},
		spared: Ticket{generation: b.generation, spared: true},
		shown:  cmp.Or(forced, b.state), throttle: b.throttle(), forcedClosed: forced == ForcedClosed, inOrder: b.rules.WindowCalls > 0,
	}
	if b.refusal = nil; b.outage != nil {
		b.refusal = &Refusal{Command: b.name, State: b.state, Reason: b.outage.trip.Reason}
	}
	switch {
	case forced == ForcedOpen:
		g.refusal = &Refusal{Command: b.name, State: ForcedOpen}
	case g.throttle != nil:
		g.shed = &Refusal{Command: b.name}
	case forced == Disabled, b.state == Closed:
		g.ticket = &g.ordinary
	case b.state == Open:
		b.sleep(g, now)
	}
	b.gate.Store(g)
	if g.shown != b.last.To {
		b.remember(b.transition(now, b.last.To, g.shown, why))
	}
}

// sleep sets the time of the next probe, and has g refuse calls until shortly before then.
func (b *Breaker) sleep(g *gate, now time.Time) {
	if b.followsFleet(b.group.bus.Now()) { // any call may probe, so this is only when to try again
		b.refusal.NextProbe = now.Add(recoveryTime)
		return
	}
	length := b.outage.asked
	if length == 0 {
		length = b.policy.sleep(b.outage)
	}
	b.refusal.NextProbe = b.outage.opened.Add(length)
	if left := b.refusal.NextProbe.Sub(now) - wakeEarly; left > 0 && !b.stopped {
		waking := *g
		if g.asleep = b.refusal; b.tree.Load() == nil {
			g.ticket, g.refusal = g.refuse(b.refusal)
		}
		b.wake = time.AfterFunc(left, func() { b.gate.CompareAndSwap(g, &waking) })
	}
}

func (b *Breaker) transition(now time.Time, from, to State, why Reason) Transition {
	t := Transition{Command: b.name, Time: now, From: from, To: to, Reason: why, CutOff: b.cutOff(to)}
	if to == Open {
		t.Causes = b.causesBehind(now, why)
	}
	return t
}

// remember keeps the latest transitions. Those of probes go first, so that they never push out a trip.
func (b *Breaker) remember(t Transition) {
	kept := b.recent
	if len(kept) == recentTransitions {
		oldest := max(slices.IndexFunc(kept[:len(kept)-2], Transition.isProbe), 0)
		kept = slices.Concat(kept[:oldest], kept[oldest+1:])
	}
	b.noteTransition(t)
	b.last, b.recent = t, slices.Concat(kept, []Transition{t})
	b.entered[t.To]++
	b.group.transitions.Publish(b.name, t)
}
