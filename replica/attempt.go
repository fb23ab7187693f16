package replica

import (
	"context"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/stream"
)

// An attempt is one attempt of the service's command, at one replica after another. Its relay counts it in the
// replica's command, and it passes what that counts on to the set.
type attempt struct {
	call  *Call
	relay seawall.Relay

	// These are about the present replica. Between Relay.Begin and the last record, only Observe changes them.
	member   *member
	slowdown uint32        // the member's, when the request was sent
	beganAt  time.Duration // of its stream
	overdue  bool          // it has been counted as a timeout, and has not returned
}

// begin asks the replica's command to admit the attempt. A last resort ignores a circuit that has opened by itself.
func (a *attempt) begin(guard *seawall.Call, to choice) error {
	m := to.member
	a.member, a.slowdown, a.overdue = m, m.slowdown.Load(), false
	m.inFlight.Add(1)
	refusal := a.relay.Begin(guard, m.command, to.lastResort && m.ejected(), to.more)
	if refusal != nil {
		m.inFlight.Add(-1)
	}
	return refusal
}

// Observe implements the observer of a [seawall.Relay].
func (a *attempt) Observe(r stream.Record, callerLeft bool) {
	m := a.member
	switch {
	case r.Kind.Has(stream.Began):
		a.beganAt = r.At
		m.streams.Add(1)
	case r.Streamed:
		m.streams.Add(-1)
		m.inFlight.Add(-1)
	case !a.overdue:
		// A call that has timed out is no load even if it runs on, or a hung replica would get none to eject it.
		a.overdue = r.Running
		m.inFlight.Add(-1)
	}
	a.call.set.learn(a, &r, callerLeft)
}

// sendWithin is for a replica that may be hung. It ends send's context if no answer has begun by the limit, and
// then returns a timeout that is marked by [Failover].
func sendWithin(ctx context.Context, limit time.Duration, send func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx) // an answer still needs it, so it ends with the attempt's
	timer := time.AfterFunc(limit, func() { cancel(context.DeadlineExceeded) })
	err := send(ctx)
	if !timer.Stop() && err != nil {
		return Failover(context.DeadlineExceeded)
	}
	return err
}
