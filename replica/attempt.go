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
	call       *Call
	relay      seawall.Relay
	repeatable bool // it may be cut short at a replica, and sent to another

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

// send sends the request to the present replica. With more, it leaves time to try another.
func (a *attempt) send(ctx context.Context, more bool, send Sender) error {
	m, s := a.member, a.call.set
	var connectLimit time.Duration
	if more {
		connectLimit = s.roster.Load().connectLimit
	}
	try := func(ctx context.Context) error {
		if err := a.relay.Drill(ctx); err != nil {
			return err
		}
		return send(ctx, m.address, connectLimit)
	}
	switch ejected := m.ejected(); {
	case more && a.repeatable && (ejected || m.hung.Load()):
		return sendWithin(ctx, s.probeLimit(ctx, m), try)
	case ejected:
		s.restMeanwhile(m)
	}
	return try(ctx)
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
