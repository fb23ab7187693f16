package seawall

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/internal/deadline"
	"github.com/seawall-go/seawall/stream"
)

// minOverrun is how far past its timeout a function must return to have ignored its context.
const minOverrun = 100 * time.Millisecond

var (
	errStalled = errors.New("the caller stopped sending its request")
)

// An ending stands in for the error of a function that did not return one.
type ending string

func (e ending) Error() string { return string(e) }

const (
	errPanicked   ending = "the function panicked"
	errSuperseded ending = "another attempt answered first"
)

// end gives an attempt whose function returned err its outcome, unless the deadline watch already has,
// and frees its slots. It returns the error for the caller.
func (a *attempt) end(err error) error {
	c, s, r := a.cmd, a.settings, &a.record
	var clock deadline.Clock
	if a.ctx != nil {
		r.At = c.now()
		clock = a.ctx.Finish(r.At, a.open && a.ownContext)
		r.Latency = r.At - a.start - clock.Paused
	}
	if err != nil || clock.Overran || clock.OnTrial || r.Latency >= s.unremarkable {
		return a.endSlowly(err, &clock)
	}
	r.Kind |= stream.Success // the usual case, in which nothing needs weighing
	c.breaker.Report(a.ticket, r)
	if a.holding {
		c.freeSlots(s)
	}
	if a.ctx != nil {
		a.ctx.Tell(r)
	}
	c.runHooks(a.parent, r)
	return nil
}

func (a *attempt) endSlowly(err error, clock *deadline.Clock) error {
	r := &a.record
	a.blame(err, clock, a.ctx != nil && r.Latency >= minBlameLatency && a.ctx.Stopped(r.At))
	if err != nil {
		if !r.Kind.Has(stream.Failure) {
			err = a.explain(err, clock)
		}
		if a.final {
			r.Kind |= a.unanswered()
		}
	}
	switch {
	case clock.Overran:
		a.endLate()
	case clock.OnTrial && err == nil && r.Kind.Has(stream.Success):
		a.release()
		a.ticket.SetWaiting(false)
		a.ctx.Hold(r.At, new(held(*a)))
	default:
		a.report()
	}
	return err
}

// abort is deferred, and ends an attempt that a panic or Goexit has cut short.
func (a *attempt) abort() {
	if !a.record.Kind.Has(stream.Outcomes) && !a.moved {
		a.final = false // the caller gets no error
		_ = a.end(errPanicked)
	}
}

// report counts the attempt's outcome, and tells whoever else wants to know.
func (a *attempt) report() {
	r := &a.record
	a.settings.weigh(r)
	a.cmd.breaker.Report(a.ticket, r)
	a.release()
	if a.ctx != nil {
		a.ctx.Tell(r)
	}
	a.announce()
}

func (a *attempt) release() {
	if a.holding {
		a.holding = false
		a.cmd.freeSlots(a.settings)
	}
}

func (a *attempt) announce() {
	if a.record.Kind.Has(stream.Rejected | stream.Local | stream.Canceled) {
		a.logExcused()
	}
	a.cmd.runHooks(a.parent, &a.record)
}

// endLate adds what the watch could not know when it gave the attempt its outcome.
func (a *attempt) endLate() {
	r, timeout := &a.record, a.settings.Timeout
	rest := stream.Record{Kind: r.Kind & (stream.ErrorReturned | stream.FallbackMissing), At: r.At}
	if r.Kind.Has(stream.Timeout) {
		rest.Latency = r.Latency
	}
	if timeout != Off && r.Latency >= timeout+max(minOverrun, timeout/10) && !r.Kind.Has(stream.Local|stream.Canceled) {
		rest.Kind, r.Kind = rest.Kind|stream.Overrun, r.Kind|stream.Overrun
		a.logOverrun()
	}
	a.cmd.breaker.Report(nil, &rest)
	a.cmd.parked.Add(-1)
	a.release()
	a.announce()
}

// explain wraps the function's error if it was Seawall that cut the function short.
func (a *attempt) explain(err error, clock *deadline.Clock) error {
	s, r := a.settings, &a.record
	wrap := func(what string, kind error) error {
		return &callError{command: a.cmd.name, what: what, kind: kind, cause: err, local: r.Kind.Has(stream.Local)}
	}
	switch {
	case clock.Stalled && clock.Overran:
		return BadRequest(wrap(errStalled.Error(), errStalled))
	case !r.Kind.Has(stream.Timeout) && !a.outOfTime, a.callerLeft:
		return err
	case s.Timeout != Off && r.Latency >= s.Timeout:
		r.Err = wrap("timed out after "+s.Timeout.String(), ErrTimeout)
	default:
		r.Err = wrap(fmt.Sprintf("timed out at the caller's deadline, after %v", r.Latency.Round(time.Millisecond)), ErrTimeout)
	}
	return r.Err
}

// wantsFallback reports whether a fallback, if there is one, should answer for this attempt.
func (a *attempt) wantsFallback() bool {
	return (a.record.Kind.Has(stream.Errors|stream.ShortCircuited) || a.outOfTime) && a.settings.Fallbacks == On && !a.callerLeft
}

// unanswered is what to count when this attempt's error goes to the caller.
func (a *attempt) unanswered() stream.Kind {
	if a.wantsFallback() {
		return stream.ErrorReturned | stream.FallbackMissing
	}
	return stream.ErrorReturned
}

// held is an attempt that opened a stream, and whose outcome waits to see if that breaks at once.
type held attempt

// Settle implements [deadline.Held].
func (h *held) Settle(err error) {
	a := (*attempt)(h)
	if a.record.At = a.cmd.now(); err != nil {
		a.record.Kind &^= stream.Outcomes
		a.blame(err, &deadline.Clock{OnTrial: true}, false)
	}
	a.report()
}

// Linger implements [deadline.Held]. A stream that has yet to show anything leaves the probe to another call.
func (h *held) Linger() { h.ticket.Pause(true) }

// watched is what the deadline watch knows of an attempt. It implements [deadline.Call].
type watched struct {
	deadline.Terms
	cmd    *Command
	ticket *breaker.Ticket
}

func (w *watched) Judge(parent context.Context, start, now time.Duration, clock deadline.Clock, stopped bool) stream.Record {
	a := attempt{cmd: w.cmd, settings: w.cmd.settings.Load(), parent: parent, start: start}
	a.record = stream.Record{Kind: clock.Kind, Attempt: max(clock.Attempt, 1), At: now, Latency: now - start - clock.Paused, Queued: clock.Queued, Running: true}
	if due, ok := parent.Deadline(); ok {
		a.callerDue = now - time.Since(due)
	}
	if a.blame(nil, &clock, stopped); a.record.Kind.Has(stream.Timeout) {
		a.record.Err = a.explain(context.DeadlineExceeded, &clock)
	}
	a.settings.weigh(&a.record)
	return a.record
}

func (w *watched) Overrun(r *stream.Record, done func()) {
	w.cmd.parked.Add(1)
	r.InFlight = w.cmd.slots.Held()
	report := func() {
		w.cmd.breaker.Report(w.ticket, r)
		done()
	}
	if w.cmd.settings.Load().Trip == nil {
		report()
	} else {
		go report() // it waits for the rule, which must not hold up other calls' timeouts
	}
}

func (w *watched) Paused(paused bool) {
	if w.ticket.Pause(paused); paused {
		w.cmd.parked.Add(1)
	} else {
		w.cmd.parked.Add(-1)
	}
}
