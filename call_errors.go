package seawall

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/internal/diagnose"
	"github.com/seawall-go/seawall/stream"
)

// Match Seawall's errors against these with [errors.Is].
var (
	// ErrOpen means that the breaker refused the call. The error is a [*breaker.Refusal], which says
	// why and until when.
	ErrOpen = breaker.ErrOpen
	// ErrProbing goes with ErrOpen when the circuit is half-open, and has all the probes it wants.
	ErrProbing = breaker.ErrProbing
	// ErrShed goes with ErrOpen when the circuit is closed, but is limiting the load.
	ErrShed = breaker.ErrShed
	// ErrTimeout means that the dependency took too long. It matches [context.DeadlineExceeded].
	ErrTimeout = fmt.Errorf("timed out: %w", context.DeadlineExceeded)
	// ErrRejected means that the bulkhead was full.
	ErrRejected = errors.New("bulkhead full")
	// ErrLimited means that the call was over the command's Rate. The error has a method
	// RetryAfter() time.Duration, which says when a call would be let through.
	ErrLimited = errors.New("rate limit reached")
	// ErrInjected means that a drill failed the call, which never reached the dependency. See [Config].InjectErrors.
	ErrInjected = errors.New("injected error")
	// ErrFallbackRejected means that the call failed, and too many fallbacks were already running.
	ErrFallbackRejected = errors.New("too many fallbacks")
)

// IsRefusal reports whether err means that Seawall turned the call away, so that nothing was sent. That is
// [ErrOpen], [ErrRejected] or [ErrLimited].
func IsRefusal(err error) bool {
	return errors.Is(err, ErrOpen) || errors.Is(err, ErrRejected) || errors.Is(err, ErrLimited)
}

// A callError is something that went wrong in Seawall's hands.
type callError struct {
	command string
	what    string
	kind    error // one of the package's errors, or the fallback's
	cause   error // what the function returned, if anything
	local   bool  // it is no evidence about the dependency, even to a command further out
}

func (e *callError) Error() string {
	if e.cause == nil || e.cause == context.DeadlineExceeded { //nolint:errorlint // only the bare error adds nothing
		return "seawall: " + e.command + ": " + e.what
	}
	return "seawall: " + e.command + ": " + e.what + ": " + e.cause.Error()
}

func (e *callError) Unwrap() []error {
	if e.cause == nil {
		return []error{e.kind}
	}
	return []error{e.cause, e.kind}
}

// Timeout is how package net and its users recognize a timeout.
func (e *callError) Timeout() bool { return errors.Is(e, context.DeadlineExceeded) }

// Facts implements [diagnose.Own].
func (e *callError) Facts() diagnose.Facts {
	facts := diagnose.Facts{Local: e.local}
	//nolint:errorlint // it is never wrapped
	switch e.kind {
	case ErrRejected, ErrLimited, ErrInjected:
		facts.Cause = e.kind.Error()
	case ErrTimeout:
		facts.Cause = diagnose.Timeout
	}
	return facts
}

// marked is what the errors that a function can mark have in common. The mark is in the type.
type marked struct{ error }

func (m marked) Unwrap() error { return m.error }

type (
	badRequest struct{ marked }
	permanent  struct{ marked }
	delayed    struct {
		marked
		wait time.Duration
	}
)

func (d *delayed) RetryAfter() time.Duration { return d.wait }

func (*badRequest) Facts() diagnose.Facts { return diagnose.Facts{Marked: true} }
func (*permanent) Facts() diagnose.Facts  { return diagnose.Facts{} }
func (d *delayed) Facts() diagnose.Facts  { return diagnose.Facts{Wait: d.wait} }

// BadRequest marks err as the caller's fault. It says nothing against the dependency's health, and gets
// no retry and no fallback. Like the other marks it keeps err's text, unwraps to err, and leaves nil alone.
func BadRequest(err error) error {
	if err == nil {
		return nil
	}
	return &badRequest{marked{err}}
}

// IsBadRequest reports whether err has been marked by [BadRequest].
func IsBadRequest(err error) bool { return is[*badRequest](err) }

// Permanent marks err as a failure that a retry would not mend.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return &permanent{marked{err}}
}

// RetryAfter marks err as a failure that must not be retried sooner than wait. If that is longer than
// MaxBackoff, or than the caller has left, it is not retried at all. If it opens the circuit, that sleeps
// for wait, up to five minutes.
func RetryAfter(err error, wait time.Duration) error {
	if err == nil {
		return nil
	}
	return &delayed{marked{err}, wait}
}

// Answers returns a [Config].Classify under which errors that match any of errs are answers, as
// [database/sql.ErrNoRows] already is. The caller still gets the error, and the call counts as a success.
func Answers(errs ...error) func(error) stream.Kind {
	return func(err error) stream.Kind {
		if slices.ContainsFunc(errs, func(answer error) bool { return errors.Is(err, answer) }) {
			return stream.Success
		}
		return 0
	}
}

// OnlyOutages is a [Config].Classify under which only an outage counts against the dependency: the network, a
// timeout, or a server that says that it cannot serve. Any other error is an answer, such as your own from inside
// a transaction.
func OnlyOutages(err error) stream.Kind { return diagnose.OnlyOutages(err) }

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}
