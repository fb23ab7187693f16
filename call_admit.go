package seawall

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/internal/blame"
	"github.com/seawall-go/seawall/internal/diagnose"
	"github.com/seawall-go/seawall/stream"
)

// An attempt is one pass through the breaker, the limits and the timeout. A call makes one or several, in turn or
// at once, and each has exactly one outcome. It lives on the stack unless it needs a [Call].
type attempt struct {
	cmd      *Command
	settings *settings
	parent   context.Context
	ticket   *breaker.Ticket // nil if it came from Continue
	passes   *passes         // nil unless it waited, or came near a limit

	start     time.Duration // on the engine's clock, if timed
	callerDue time.Duration // the caller's deadline on that clock, or 0

	inFlight, bulkheadInFlight int32
	kind                       stream.Kind // Retry, Hedge or neither
	number                     uint8

	slots   slots
	phase   phase // of its Call; kept here, where it takes no room
	doubted bool  // its stream began while others were breaking; the same
	timed   bool  // it has read the clock
	final   bool  // no retry or fallback can follow, so its record can also say how the call ended
	hedged  bool  // another attempt may answer first, and cancel it

	repeatable bool // see Call.Repeatable
	delegated  bool // see Call.Delegate
}

// next returns the attempt that follows a in its call, as a retry or a hedge.
func (a *attempt) next(kind stream.Kind) attempt {
	return attempt{
		cmd: a.cmd, settings: a.settings, parent: a.parent, hedged: a.hedged, repeatable: a.repeatable,
		kind: kind, number: min(a.number, math.MaxUint8-1) + 1,
	}
}

// timeout is the time after which the attempt is cut off, or Off.
func (a *attempt) timeout() time.Duration {
	if a.settings.patient && a.callerDue != 0 {
		return Off
	}
	return a.settings.Timeout
}

// admit takes the attempt past the breaker and the limits. If the result has an error, the attempt has ended.
func (a *attempt) admit() ending {
	c, s := a.cmd, a.settings
	if err := a.parent.Err(); err != nil {
		return a.refuse(stream.Canceled, err, blame.CallerLeft)
	}
	ctx := a.parent
	if a.kind == stream.Hedge {
		ctx = impatient{ctx}
	}
	ticket, err := c.breaker.Admit(ctx)
	if err != nil {
		kind, cause := diagnose.Refused(err.(*breaker.Refusal)) //nolint:errorlint // Admit has no other error
		if kind.Has(stream.Shed) && a.parent.Err() != nil {     // its caller left while it was held
			return a.refuse(stream.Canceled, a.parent.Err(), blame.CallerLeft)
		}
		return a.refuse(kind, err, cause)
	}
	a.ticket, a.parent = ticket, ticket.Context(a.parent)

	if a.startClock(s.timed); a.callerDue != 0 && a.callerDue <= a.start {
		return a.refuse(stream.Canceled, context.DeadlineExceeded, blame.CallerLeft)
	}
	if !s.timed {
		return ending{}
	}
	if s.oneLimit && ticket.Held() == 0 && (!s.adaptive || c.route.Load().Try(a.parent)) {
		if a.inFlight = c.slots.Try(); a.inFlight != 0 {
			a.bulkheadInFlight, a.slots = a.inFlight, ownSlot
			return ending{}
		}
	}
	return a.queue()
}

// impatient is the context of a call that no policy should hold: a hedge, or one that has already ended.
type impatient struct{ context.Context }

func (impatient) Err() error { return context.Canceled }

// startClock notes the time and the caller's deadline, if there is a deadline or timed is true.
func (a *attempt) startClock(timed bool) {
	due, bounded := a.parent.Deadline()
	if a.timed = bounded || timed; a.timed {
		a.start = a.cmd.now()
	}
	switch {
	case !bounded:
	case due != due.Round(0): // so it has a monotonic reading
		a.callerDue = cmp.Or(due.Sub(a.cmd.engine.epoch), -1)
	default: // the wall clock may have been set since the engine started
		a.callerDue = cmp.Or(a.start+min(time.Until(due), 1<<62), -1)
	}
}

// refuse ends an attempt whose function will not run.
func (a *attempt) refuse(kind stream.Kind, err error, cause string) ending {
	e := ending{kind: kind, err: err, sequel: sequel{fallback: kind != stream.Canceled}}
	if a.kind == stream.Hedge { // the call does not need it, so nothing is lost
		a.cmd.breaker.Report(a.ticket, new(stream.Record))
		return e
	}
	var r stream.Record
	r.Kind, r.Attempt, r.Err, r.Cause = a.kind|kind, a.number, err, cause
	if a.final {
		r.Kind |= a.unanswered(e)
	}
	if kind == stream.ShortCircuited { // an open circuit refuses every call, so this must be cheap
		if a.settings.adaptive {
			a.delegateLoss(&r)
		}
		a.cmd.breaker.Report(nil, &r)
		a.cmd.runHooks(a.parent, &r)
		return e
	}
	r.At = a.cmd.now()
	a.report(a.ticket, &r)
	a.announce(&r)
	return e
}
