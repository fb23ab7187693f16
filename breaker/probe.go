package breaker

import (
	"context"
	"slices"
	"time"

	"github.com/seawall-go/seawall/stream"
)

// maxProbePause is how long a probe may wait for its own caller before another call takes its place.
const maxProbePause = 100 * time.Millisecond

// A trial is one stay in the half-open state.
type trial struct {
	probes         []*probe // that hold a slot, oldest first
	passed, failed int
}

// A probe is a call that is let through to see whether the dependency has recovered. The breaker's lock
// guards it.
type probe struct {
	breaker  *Breaker
	trial    *trial
	admitted time.Time

	pausedAt time.Time     // zero unless it is paused
	paused   time.Duration // before that
}

type probeKey struct{ *Breaker }

// Context returns the context to make the call under. For a probe, that lets the calls which it makes to
// the same breaker through as a part of it. For any other call it is ctx.
func (t *Ticket) Context(ctx context.Context) context.Context {
	if t.probe == nil {
		return ctx
	}
	return context.WithValue(ctx, probeKey{t.probe.breaker}, t.probe)
}

// Pause says that the call has begun, or has ceased, to wait for its own caller, as for an upload. A probe
// that waits long says little of the dependency, so it makes way for another.
func (t *Ticket) Pause(paused bool) {
	t.SetWaiting(!paused)
	p := t.probe
	if p == nil {
		return
	}
	p.breaker.mu.Lock()
	defer p.breaker.mu.Unlock()
	now := time.Now()
	if p.paused, p.pausedAt = p.pausedFor(now), (time.Time{}); paused {
		p.pausedAt = now
	}
}

func (p *probe) pausedFor(now time.Time) time.Duration {
	if p.pausedAt.IsZero() {
		return p.paused
	}
	return p.paused + now.Sub(p.pausedAt)
}

// roomForProbe reports whether the trial can take another probe. b.mu is held.
func (b *Breaker) roomForProbe(now time.Time) bool {
	life := b.rules.Timeout + 1 // so that at the timeout itself, the probe's own report of that comes first
	if b.rules.Timeout <= 0 {
		life = max(b.rules.Sleep, time.Millisecond)
	}
	t := b.trial
	t.probes = slices.DeleteFunc(t.probes, func(p *probe) bool {
		return now.Sub(p.admitted) >= life || p.pausedFor(now) >= maxProbePause
	})
	return len(t.probes) == 0 || b.policy.admitsProbe(t)
}

// admitProbe returns nil unless the trial has room for another probe. b.mu is held.
func (b *Breaker) admitProbe(now time.Time) *Ticket {
	if !b.roomForProbe(now) {
		return nil
	}
	t := b.trial
	p := &probe{breaker: b, trial: t, admitted: now}
	t.probes = append(t.probes, p)
	ticket := b.policy.issue(b.group.bus.Now())
	ticket.generation, ticket.probe = b.generation, p
	return ticket
}

// endProbe takes a probe's outcome, and returns the generation to count it under.
func (b *Breaker) endProbe(ticket *Ticket, r *stream.Record) (generation uint32) {
	// A call inside the probe that lacked its context was refused because of the probe. That would
	// happen every time, so only closing the circuit can show how the dependency is.
	refusal := asRefusal(r.Err)
	selfRefused := refusal != nil && refusal.Command == b.name && refusal.State == HalfOpen

	b.mu.Lock()
	defer b.mu.Unlock()
	t := ticket.probe.trial
	t.probes = slices.DeleteFunc(t.probes, func(p *probe) bool { return p == ticket.probe })
	switch {
	case r.Kind.Has(stream.Success | stream.Began | stream.BadRequest), selfRefused, r.Delegated:
		t.passed++
		b.probes.Passed++
	case r.Blamed() && !r.Kind.Has(stream.Rejected):
		t.failed++
		b.probes.Failed++
	default:
		b.probes.Abandoned++
		return ticket.generation
	}
	if t != b.trial {
		return ticket.generation
	}

	now, of := time.Now(), int64(t.passed+t.failed)
	switch b.policy.stateAfter(t, r.Kind) {
	case Open:
		b.outage.failures++
		b.probeCause = r.Cause
		b.open(now, Reason{Cause: ProbesFailed, Count: int64(t.failed), Of: of})
	case Closed:
		b.close(now, Reason{Cause: ProbesPassed, Count: int64(t.passed), Of: of})
	default:
	}
	return b.generation
}
