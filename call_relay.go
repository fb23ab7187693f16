package seawall

import (
	"cmp"
	"context"
	"time"

	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/internal/diagnose"
	"github.com/seawall-go/seawall/stream"
)

// A Relay counts an attempt in the command of the replica that it is sent to. The attempt's own command times
// and judges it, so blame is decided once. It is for package replica.
type Relay struct {
	// Observer is told each record once the replica's command has counted it, and whether the attempt's caller
	// has left. It must be quick, and must not use the Call.
	Observer interface {
		Observe(r stream.Record, callerLeft bool)
	}

	call *Call
	// The Call's lock guards the rest.
	attempt               // in the replica's command
	skipped time.Duration // of the Call's latency, at replicas that it has left
	beganAt time.Duration // of its stream
	room    extra         // for the Call, which saves it an allocation
}

// Begin admits k's attempt to cmd, or fails as [Command.Begin] would. With force, it is never refused. With more,
// a retry would go to another replica, and so need not wait for as long as this one asks.
func (r *Relay) Begin(k *Call, cmd *Command, force, more bool) error {
	r.call = k
	a := attempt{cmd: cmd, settings: cmd.settings.Load(), parent: (*relayContext)(r), number: 1, final: true}
	if !force {
		if refused := a.admit(); refused.err != nil {
			return refused.err
		}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.phase == ended || k.ctx.is(expired) {
		a.report(a.ticket, new(stream.Record))
		a.release(callSlots | streamSlot)
		return cmp.Or(k.parent.Err(), context.DeadlineExceeded)
	}
	if k.extra == nil {
		k.extra = &r.room
	}
	r.attempt, k.extra.relay, k.extra.elsewhere = a, r, more
	return nil
}

// Drill applies the drill of the replica's command, if it has one. It returns an error if the work is not to run.
func (r *Relay) Drill(ctx context.Context) error {
	if !r.settings.drills() {
		return nil
	}
	return r.call.drill(ctx, &r.attempt)
}

// Fail ends the attempt's stay at the replica with err, while the attempt goes on. Begin can then be called again.
func (r *Relay) Fail(err error) {
	k := r.call
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.extra.relay == nil {
		return
	}
	t, facts := k.readClock(), k.cmd.diagnose(err)
	record := stream.Record{Kind: stream.Failure, At: t.now, Latency: t.latency, Queued: k.queued(), Err: err}
	if facts.Local {
		record.Kind |= stream.Local
	} else if facts.Cause == diagnose.Timeout {
		record.Kind = stream.Timeout
	}
	k.cmd.applyRules(k.settings, err, &facts)
	record.Cause = facts.Cause
	r.pass(&record)
	r.skipped = t.latency - k.queued()
}

// relay gives r to the replica that the attempt is at, if there is one. k.mu is held.
func (k *Call) relay(r *stream.Record) {
	if k.extra != nil && k.extra.relay != nil {
		k.extra.relay.pass(r)
	}
}

// pass counts one of the Call's records. The Call's lock is held.
func (r *Relay) pass(from *stream.Record) {
	k := r.call
	const passed = stream.Outcomes | stream.Shed | stream.Local | stream.Began | stream.Broken | stream.Injected
	record := stream.Record{
		Kind: from.Kind&passed | r.kind, At: from.At, Latency: max(from.Latency-from.Queued-r.skipped, 0), Attempt: 1,
		Streamed: from.Streamed, Running: from.Running, Err: from.Err, Cause: from.Cause,
	}
	ticket := r.ticket
	switch {
	case record.Streamed:
		r.weighStreamEnd(&record, r.beganAt)
	case record.Running:
		r.phase = overdue
	case r.phase == overdue:
		record.Kind = from.Kind & stream.Late // it has had its outcome
	case record.Kind.Has(stream.Began):
		r.weighStreamBeginning(&record)
		r.beganAt = record.At
	}
	if !record.Streamed {
		record.InFlight, record.BulkheadInFlight = r.inFlight, r.inFlight
	}
	r.ticket = nil
	r.report(ticket, &record)
	switch {
	case record.Running:
	case record.Kind.Has(stream.Began):
		r.release(callSlots)
	default:
		r.release(callSlots | streamSlot)
		k.extra.relay = nil
	}
	record.Kind &^= r.kind // the replica's own drill tests whether it is ejected, so to the set it must look real
	r.Observer.Observe(record, record.Streamed && k.parent.Err() != nil)
}

// A relayContext ends with the caller's. It has no labels, since a replica is ejected for all calls or none.
type relayContext Relay

func (*relayContext) Deadline() (time.Time, bool) { return time.Time{}, false }
func (c *relayContext) Done() <-chan struct{}     { return c.call.Context().Done() }
func (c *relayContext) Err() error                { return c.call.Context().Err() }
func (*relayContext) Value(any) any               { return nil }

// Repeatable reports whether the command would retry or hedge the call after any failure, which shows that its work
// is safe to repeat.
func (k *Call) Repeatable() bool { return k.repeatable }

// Breaker returns the command's circuit. The command configures and closes it.
func (c *Command) Breaker() *breaker.Breaker { return c.breaker }
