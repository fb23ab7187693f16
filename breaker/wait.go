package breaker

import (
	"context"
	"time"
)

// waitInterval is the longest that Wait goes without looking, since a probe may close the circuit at any time.
const waitInterval = 20 * time.Millisecond

// Refuses reports whether the circuit is open for calls with ctx's operation and tenant, so that one could
// go only as a probe.
func (b *Breaker) Refuses(ctx context.Context) bool {
	var l labels
	if b.tree.Load() != nil {
		l.read(ctx, b.group.seed)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if state := b.last.To; state != Open && state != HalfOpen {
		return state == ForcedOpen
	}
	t := b.treeFor(&l, b.group.bus.Now())
	if t == nil {
		return true
	}
	stop, _ := t.judge(&l, false)
	return stop != nil
}

// Admits reports whether a call with no labels would be admitted now, if only as a probe. It reserves nothing.
func (b *Breaker) Admits() bool {
	g := b.gate.Load()
	return g.ticket != nil || g.refusal == nil && b.untilAdmitted() <= 0
}

// Wait returns nil once a call with ctx's operation and tenant would be admitted, if only as a probe, or
// ctx's error if that ends first. It reserves nothing, so another call may take the probe.
func (b *Breaker) Wait(ctx context.Context) error {
	for ctx.Err() == nil {
		wait := b.untilAdmitted()
		if wait <= 0 || !b.Refuses(ctx) {
			return nil
		}
		select {
		case <-ctx.Done():
		case <-time.After(min(wait, waitInterval)):
		}
	}
	return ctx.Err()
}

func (b *Breaker) untilAdmitted() time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch state := b.last.To; {
	case state == Open:
		return time.Until(b.refusal.NextProbe)
	case state == ForcedOpen, state == HalfOpen && !b.roomForProbe(time.Now()):
		return waitInterval
	default:
		return 0
	}
}
