package seawall

import (
	"context"
	"time"

	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/internal/deadline"
	"github.com/seawall-go/seawall/internal/diagnose"
	"github.com/seawall-go/seawall/stream"
)

// An attempt is one pass through breaker, rate limit, bulkhead and timeout. A call makes one or several,
// in turn or at once. It belongs to one goroutine at a time, and has exactly one outcome: begin gives
// it if it fails, and otherwise end does. This file is the way in, and outcome.go the way out.
type attempt struct {
	cmd      *Command
	settings *settings
	parent   context.Context

	ticket    *breaker.Ticket
	ctx       *deadline.Context // nil for a bare breaker's call with no deadline
	start     time.Duration     // on the engine's clock, if timed
	callerDue time.Duration     // the caller's deadline on that clock, or 0

	final      bool // no retry or fallback can follow, so the outcome's record can say how the call ended
	ownContext bool // the function gets ctx, and not the parent
	leased     bool // an adapter will ask for a lease on ctx
	holding    bool // it has its slots, and must free them
	open       bool // its result still needs the context
	moved      bool // a runner has taken it over, and will end it
	outOfTime  bool // it counts as canceled, but its caller missed a deadline and still wants a fallback
	callerLeft bool // it ended because its caller canceled, so nobody wants a retry or a fallback
	record     stream.Record
}

// begin admits the attempt, or ends it with an error.
func (a *attempt) begin() error {
	c, s := a.cmd, a.settings
	a.record.Attempt = max(a.record.Attempt, 1)
	if err := a.parent.Err(); err != nil {
		return a.refuse(stream.Canceled, err, causeCallerLeft)
	}
	ticket, err := c.breaker.Admit(a.parent)
	if err != nil {
		kind, cause := diagnose.Refused(err.(*breaker.Refusal)) //nolint:errorlint // Admit has no other error
		if kind.Has(stream.Shed) && a.parent.Err() != nil {     // its caller left while it was held
			return a.refuse(stream.Canceled, a.parent.Err(), causeCallerLeft)
		}
		return a.refuse(kind, err, cause)
	}
	a.leased = a.leased || deadline.IsPausable(a.parent)
	a.ticket, a.parent = ticket, ticket.Context(a.parent)

	if due, ok := a.parent.Deadline(); ok {
		a.start = c.now()
		if a.callerDue = a.onOurClock(due); a.callerDue <= a.start {
			return a.refuse(stream.Canceled, context.DeadlineExceeded, causeCallerLeft)
		}
	} else if s.timed || a.leased {
		a.start = c.now()
	} else {
		return nil
	}

	if s.timed {
		if s.Rate == Off && s.shared == nil && ticket.Held() == 0 {
			a.record.InFlight = c.slots.Try()
			a.record.BulkheadInFlight, a.holding = a.record.InFlight, a.record.InFlight != 0
		}
		if !a.holding {
			return a.beginSlowly()
		}
	}
	a.watch()
	return nil
}

// watch sees to it that the attempt gets an outcome, even if its function never returns.
func (a *attempt) watch() {
	var clock *deadline.Clock
	if r := &a.record; r.Queued > 0 || r.Attempt > 1 {
		clock = &deadline.Clock{Queued: r.Queued, Attempt: r.Attempt, Kind: r.Kind}
	}
	c, timeout := a.cmd, a.settings.Timeout
	terms := c.terms.Load()
	if terms == nil || terms.ticket != a.ticket || terms.Timeout != timeout {
		terms = &watched{cmd: c, ticket: a.ticket}
		terms.Terms = deadline.Terms{Timeout: timeout, Call: terms}
		c.terms.Store(terms)
	}
	a.ownContext = a.ownContext || a.leased || timeout != Off
	a.ctx = c.engine.deadlines.Start(a.parent, a.start, a.callerDue, &terms.Terms, a.leased, clock)
}

// context is what the function gets.
func (a *attempt) context() context.Context {
	if a.ownContext {
		return a.ctx
	}
	return a.parent
}

func (a *attempt) onOurClock(t time.Time) time.Duration {
	if t != t.Round(0) { // so t has a monotonic reading
		return t.Sub(a.cmd.engine.epoch)
	}
	// The wall clock may have been set since the engine started.
	return a.start + min(time.Until(t), 1<<62)
}

// refuse ends an attempt whose function will not run.
func (a *attempt) refuse(kind stream.Kind, err error, cause string) error {
	r := &a.record
	if r.Kind.Has(stream.Hedge) { // the call does not need it, so nothing is lost
		a.cmd.breaker.Report(a.ticket, new(stream.Record))
		return err
	}
	r.Kind, r.Err, r.Cause = r.Kind|kind, err, cause
	if a.final {
		r.Kind |= a.unanswered()
	}
	if kind.Has(stream.ShortCircuited) {
		a.cmd.breaker.Report(nil, r)
		a.cmd.runHooks(a.parent, r)
	} else {
		r.At = a.cmd.now()
		a.report()
	}
	return err
}
