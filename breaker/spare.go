package breaker

import (
	"context"
	"time"

	"github.com/seawall-go/seawall/stream"
)

// maxYields is how many calls may leave a probe to a part that has waited longer for one.
const maxYields = 20

// A probeTurn shares the probes among the parts that are cut off. Otherwise a busy one that is still failing
// would take them all, and hide the recovery of the rest.
type probeTurn struct {
	longest time.Duration // that a part refused since the last probe had gone without an error
	yields  int
}

// takes reports whether a call of p is the next probe, given whether one is due.
func (t *probeTurn) takes(p *part, now time.Duration, due bool) bool {
	quiet := now - p.failedAt
	if t.longest = max(t.longest, quiet); !due {
		return false
	}
	if t.yields++; quiet < t.longest/3*2 && t.yields <= maxYields {
		return false
	}
	*t = probeTurn{}
	return true
}

// probesNow reports whether a call to the open circuit ends its sleep. p is the call's part, or nil. b.mu is held.
func (b *Breaker) probesNow(p *part, now time.Duration) bool {
	due := now >= b.refusal.NextProbe.Sub(b.group.epoch)
	if p == nil {
		return due
	}
	return b.outage.turn.takes(p, now, due)
}

// troubled reports whether the policy would refuse or hold a call because calls are failing. b.mu is held.
func (b *Breaker) troubled() bool { return b.state != Closed || b.policy.doubts() }

// spares returns a ticket for a call that a throttle's trouble is not about, or nil. hanging says that
// calls have stalled, which is trouble before there is any error.
func (b *Breaker) spares(ctx context.Context, hanging bool) *Ticket {
	var l labels
	if l.read(ctx, b.group.seed); l.levels == 0 {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	now := b.group.bus.Now()
	if hanging && b.state == Closed {
		if b.tree.Load() == nil {
			b.tree.Store(newTree(now))
		}
		b.tree.Load().hanging = true
	}
	ticket, _ := b.spare(&l, now, true)
	return ticket
}

// treeFor returns the tree if it has a say about a call with those labels.
func (b *Breaker) treeFor(l *labels, now time.Duration) *tree {
	t := b.tree.Load()
	if t == nil || l.levels == 0 {
		return nil
	}
	t.setTroubled(b.troubled(), now)
	return t
}

// spare returns a ticket for a call that the trouble is not about. For any other it returns the part that
// the call is cut off with, which is nil if it has no labels.
func (b *Breaker) spare(l *labels, now time.Duration, holds bool) (*Ticket, *part) {
	t := b.treeFor(l, now)
	if t == nil || !t.troubled {
		return nil, nil
	}
	switch stop, works := t.judge(l, holds); {
	case stop != nil:
		for p := stop; p != nil; p = p.parent {
			if p.calledAt = now; p.shared != nil {
				p.shared.calledAt = now
			}
		}
		t.doubtedAt = now
		return nil, stop
	case works:
		return &b.gate.Load().spared, nil
	default:
		return &Ticket{generation: b.generation, spared: true, tried: t.try(l, now)}, nil
	}
}

// learn tells the tree how a call ended. It makes the tree at an error, and drops it once errors are few.
func (b *Breaker) learn(ctx context.Context, ticket *Ticket, r *stream.Record) {
	l := new(labels)
	if l.read(ctx, b.group.seed); l.levels == 0 && ticket.tried == nil && b.tree.Load() == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, s := range ticket.tried {
		s.waiting = max(s.waiting-1, 0)
	}
	failed := r.Blamed() && !r.Delegated || r.Kind.Has(stream.Slow) && r.Healthy()
	if failed && l.isRoot() {
		b.tree.Store(nil)
	} else if failed && l.levels > 0 && b.tree.Load() == nil && b.canTrip() {
		b.tree.Store(newTree(r.At))
	}
	weight := b.policy.successWeight()
	switch t, sent := b.treeFor(l, r.At), r.At-r.Latency+r.Queued; {
	case t == nil:
	case failed:
		t.hanging = r.Kind.Has(stream.Timeout)
		if t.fail(l, ticket.tried, sent, r.At); r.Replaces { // its beginning was counted as a success
			t.fail(l, nil, sent, r.At)
		}
	case r.Healthy(), r.Delegated:
		t.succeed(l, sent, r.At, weight)
	case r.Kind.Has(stream.BadRequest):
		t.succeed(l, sent, r.At, weight*badRequestWeight)
	}
	if t := b.tree.Load(); t != nil && t.excess == 0 && !b.troubled() &&
		float32(b.judged.Errors+b.judged.Slow) <= calmShare*weight*float32(b.judged.Calls) {
		b.tree.Store(nil)
	}
}

// suspectOnlyPart is told that the policy has seen too many errors.
func (b *Breaker) suspectOnlyPart() {
	if t := b.tree.Load(); t != nil {
		t.tripped(b.group.bus.Now())
	}
}

// troubleIsOver reports whether what was failing has recovered without a probe, or is no longer called.
func (b *Breaker) troubleIsOver(now time.Duration) bool {
	t := b.tree.Load()
	return t != nil && t.over(now, b.rules.Window)
}

// cutOff is what the circuit refuses, if it is not closed and that is not everything.
func (b *Breaker) cutOff(shown State) Parts {
	if shown != Open && shown != HalfOpen {
		return nil
	}
	return b.failingParts()
}

// failingParts is what an open circuit would refuse, if that is not everything.
func (b *Breaker) failingParts() Parts {
	if t := b.tree.Load(); t != nil {
		return t.cutOff(b.rules.Window)
	}
	return nil
}
