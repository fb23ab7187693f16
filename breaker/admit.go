package breaker

import (
	"context"
	"time"
)

// A Ticket is a call's admission.
type Ticket struct {
	generation  uint32
	wouldRefuse bool      // the circuit is forced closed, and would otherwise have refused the call
	spared      bool      // the policy would refuse or hold calls, but not this one, which tells it nothing
	tried       []*score  // that wait for its outcome, if too little was known of calls like it
	probe       *probe    // nil unless the call's outcome helps to decide the circuit's state
	followed    *followed // nil unless the adaptive policy follows the call
}

// Held is how long Admit made the call wait. That time should come out of the call's timeout, and be
// reported as Queued.
func (t *Ticket) Held() time.Duration {
	if t.followed == nil {
		return 0
	}
	return t.followed.held
}

// SetWaiting says whether the call is waiting for the dependency, as it is at first. It is not while it
// waits in a queue of our own, or has an answer whose outcome is not yet known.
func (t *Ticket) SetWaiting(waiting bool) {
	if t.followed != nil {
		t.followed.lockAndSetWaiting(waiting)
	}
}

// A gate is the answer to Admit, ready made. Each change of state publishes a new one.
type gate struct {
	// If either of these is set, it is the answer.
	ticket  *Ticket
	refusal error

	// If not, a throttle decides, and without one the answer takes the lock and the clock.
	throttle throttle
	shed     *Refusal

	// asleep is the refusal for a call with no labels, while those with labels take the lock.
	asleep *Refusal

	ordinary, forced, spared Ticket
	shown                    State
	forcedClosed             bool
	inOrder                  bool // the window is of calls, so records must not overtake each other
}

// refuse gives the answer for a call that the circuit turns away.
func (g *gate) refuse(refusal *Refusal) (*Ticket, error) {
	if g.forcedClosed {
		return &g.forced, nil
	}
	return nil, refusal
}

// Admit decides whether a call may run. It returns a ticket to pass to [Breaker.Report], or a [*Refusal].
// Under [Adaptive] it may first hold the call, for less than half of its timeout, unless ctx has ended.
func (b *Breaker) Admit(ctx context.Context) (*Ticket, error) {
	if g := b.gate.Load(); g.ticket != nil || g.refusal != nil {
		return g.ticket, g.refusal
	}
	return b.admitSlowly(ctx)
}

func (b *Breaker) admitSlowly(ctx context.Context) (*Ticket, error) {
	g := b.gate.Load()
	if g.throttle != nil {
		if ticket := g.throttle.admit(ctx, g); ticket != nil {
			return ticket, nil
		}
	}
	var l labels
	if b.tree.Load() != nil {
		l.read(ctx, b.group.seed)
	}
	if g.asleep != nil && l.levels == 0 {
		return g.refuse(g.asleep)
	}
	outer, _ := ctx.Value(probeKey{b}).(*probe)

	b.mu.Lock()
	defer b.mu.Unlock()
	throttled, g, now := g.throttle, b.gate.Load(), b.group.bus.Now()
	if g.ticket != nil || g.refusal != nil {
		return g.ticket, g.refusal
	}
	ticket, part := b.spare(&l, now, false)
	switch {
	case ticket != nil:
		return ticket, nil
	case throttled != nil && throttled == g.throttle: // or else the circuit has opened, or the policy has changed
		return g.refuse(g.shed)
	case b.state == Closed, outer != nil && outer.trial == b.trial:
		return &g.ordinary, nil
	case b.followsFleet(now) && b.probesForFleet(now):
		return &g.ordinary, nil
	case b.followsFleet(now), b.state == Open && !b.probesNow(part, now):
		return g.refuse(part.refuse(b.refusal))
	case b.state == Open:
		slept := b.refusal.NextProbe.Sub(b.outage.opened)
		b.state, b.trial = HalfOpen, new(trial)
		b.publish(time.Now(), Reason{Cause: SleepOver, Count: slept.Milliseconds()})
	}
	if ticket := b.admitProbe(time.Now()); ticket != nil {
		return ticket, nil
	}
	return g.refuse(part.refuse(b.refusal))
}
