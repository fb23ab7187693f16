package seawall

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/seawall-go/seawall/internal/deadline"
	"github.com/seawall-go/seawall/internal/flight"
	"github.com/seawall-go/seawall/stream"
)

var (
	errPanicked = errors.New("the function panicked")
	errStalled  = errors.New("the caller stopped sending its request")
)

// end gives an attempt whose function returned err its outcome, unless the deadline watch already has,
// and frees its slots. It returns the error for the caller.
func (a *attempt) end(err error) error {
	c, s, r := a.cmd, a.settings, &a.record
	var clock deadline.Result
	if s.timed || a.callerDue != 0 {
		r.At = c.bus.Now()
		if a.ctx != nil {
			clock = a.ctx.Finish(r.At)
		}
		r.Latency = r.At - a.start - clock.Paused
	}

	if err == nil && !clock.Overran && r.Latency < s.prompt && (a.callerDue == 0 || r.At < a.callerDue) {
		r.Kind |= stream.Success // the usual case, in which nothing needs weighing
	} else {
		outcome := a.classify(err, clock)
		r.Kind |= outcome | s.slow(outcome, r.Latency)
	}
	if err != nil {
		if err = a.explain(err, clock); a.final {
			r.Kind |= a.unanswered()
		}
	}

	// After an overrun the watch emits too, but perhaps not before this caller's next call.
	emit := clock.Overran || c.publish(a.lane, a.ticket, r)
	if clock.Overran {
		c.abandoned.Add(-1)
		if rest := r.Kind &^ (stream.Outcomes | stream.Slow); rest != 0 {
			c.note(rest)
		}
	}
	if a.holding {
		c.freeSlots(s)
	}
	if emit {
		c.health.Emit()
	}
	return err
}

// abort is deferred, and ends an attempt that a panic or Goexit has cut short.
func (a *attempt) abort() {
	if !a.record.Kind.Has(stream.Outcomes) {
		a.final = false // the caller gets no error
		_ = a.end(errPanicked)
	}
}

func (a *attempt) classify(err error, clock deadline.Result) stream.Kind {
	s, r := a.settings, &a.record
	switch {
	case clock.Stalled && (clock.Overran || err != nil):
		return stream.Canceled
	case clock.Overran, s.Timeout != Off && r.Latency >= s.Timeout:
		return stream.Timeout
	case err == errPanicked: //nolint:errorlint // it is never wrapped
		return stream.Failure
	case err != nil && IsBadRequest(err):
		return stream.BadRequest
	}

	pastCallerDue := a.callerDue != 0 && r.At >= a.callerDue
	switch {
	case pastCallerDue && a.fair(a.callerDue-a.start-clock.Paused) && !errors.Is(a.parent.Err(), context.Canceled),
		!pastCallerDue && a.outOfTime():
		return stream.Timeout
	case err == nil:
		return stream.Success
	case pastCallerDue, a.parent.Err() != nil:
		return stream.Canceled
	case s.Classify != nil:
		if kind := s.Classify(err); kind == stream.Success || kind == stream.BadRequest {
			return kind
		}
	}
	return stream.Failure
}

// fair reports whether a caller that allowed this long can blame the dependency for needing more.
func (a *attempt) fair(allowed time.Duration) bool {
	return allowed >= a.settings.grace && !deadline.IsRemote(a.parent)
}

// outOfTime reports whether the caller has run out of time after a fair wait. Shared work and an
// adapter's streams can do that with no deadline to show for it.
func (a *attempt) outOfTime() bool {
	return a.fair(a.record.Latency) && flight.OutOfTime(a.parent)
}

// explain wraps the function's error if it was Seawall that cut the function short.
func (a *attempt) explain(err error, clock deadline.Result) error {
	s, r := a.settings, &a.record
	switch {
	case clock.Stalled && clock.Overran:
		return BadRequest(&callError{command: a.cmd.name, what: errStalled.Error(), kind: errStalled, cause: err})
	case !r.Kind.Has(stream.Timeout):
		return err
	case s.Timeout != Off && r.Latency >= s.Timeout:
		return &callError{command: a.cmd.name, what: "timed out after " + s.Timeout.String(), kind: ErrTimeout, cause: err}
	default:
		what := fmt.Sprintf("timed out at the caller's deadline, after %v", r.Latency.Round(time.Millisecond))
		return &callError{command: a.cmd.name, what: what, kind: ErrTimeout, cause: err}
	}
}

// wantsFallback reports whether a fallback, if there is one, should answer for this attempt.
func (a *attempt) wantsFallback() bool {
	return a.record.Kind.Has(stream.Errors|stream.ShortCircuited) && a.settings.Fallbacks == On
}

// unanswered is what to count when this attempt's error goes to the caller.
func (a *attempt) unanswered() stream.Kind {
	if a.wantsFallback() {
		return stream.ErrorReturned | stream.FallbackMissing
	}
	return stream.ErrorReturned
}
