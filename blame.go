package seawall

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/seawall-go/seawall/health"
	"github.com/seawall-go/seawall/internal/deadline"
	"github.com/seawall-go/seawall/internal/diagnose"
	"github.com/seawall-go/seawall/internal/flight"
	"github.com/seawall-go/seawall/stream"
)

const (
	// A caller that leaves is evidence against the dependency only if it had waited this long, and twice as
	// long as the dependency's slower successes take.
	minBlameLatency = 100 * time.Millisecond
	// With no success to go by, a caller that cancels must have waited this long.
	unknownBlameLatency = time.Second
	// A queue that is stuck behind this many errors in a row is the dependency's doing.
	stuckQueueStreak = 5
)

// nearly is a little under d, since a deadline that was set to d is a little nearer by the time of the call.
func nearly(d time.Duration) time.Duration { return d - d/200 }

// blame sets the outcome and the cause in the attempt's record. Only evidence about the dependency may
// open a circuit, and all such evidence counts. docs/commands.md has this as a table.
//
// err is nil for a function that succeeded, or has not returned. stopped means that our own process stood
// still for much of the attempt.
func (a *attempt) blame(err error, clock *deadline.Clock, stopped bool) {
	s, r := a.settings, &a.record
	if verdict, ok := err.(*deadline.Verdict); ok && !clock.Overran { //nolint:errorlint // it is never wrapped
		r.Kind |= verdict.Kind & (stream.Outcomes | stream.Local)
		r.Latency, r.Err, r.Cause = verdict.Latency, verdict.Err, verdict.Cause
		return
	}
	facts := diagnose.Read(err)
	pastDeadline := a.callerDue != 0 && r.At >= a.callerDue
	callerGone := pastDeadline || a.parent.Err() != nil && (err != nil || flight.OutOfTime(a.parent))
	if clock.Queued > 0 && (err != nil || r.Running) && a.queueIsStuck() {
		clock.Queued = 0
	}

	outcome, cause := stream.Failure, facts.Cause
	switch {
	case clock.Stalled && (err != nil || clock.Overran || r.Running):
		outcome, cause = stream.Canceled, causeStalled
	case clock.Overran, clock.TimedOut, s.Timeout != Off && r.Latency >= s.Timeout:
		outcome, cause = stream.Timeout, causeTimeout
	case err == errSuperseded: //nolint:errorlint // it is never wrapped
		r.Kind |= stream.Canceled
		return
	case err == errPanicked: //nolint:errorlint // it is never wrapped
		cause = causePanic
	case facts.Marked:
		outcome = stream.BadRequest
	case callerGone && !clock.OnTrial && a.waitedTooLong(clock):
		outcome, cause = stream.Timeout, causeCallerGaveUp
	case err == nil:
		outcome = stream.Success
	case callerGone:
		outcome, cause = stream.Canceled, causeCallerLeft
		a.outOfTime = a.missedDeadline()
	case facts.Refusal != nil && facts.Refusal.Command == a.cmd.name:
		outcome, cause = diagnose.Refused(facts.Refusal)
	default:
		outcome = a.classify(err, facts.Answer)
		cause = a.cmd.describe(s, err, cause)
	}

	if outcome.Has(stream.Failure | stream.Timeout) {
		switch {
		case stopped:
			outcome, cause = outcome|stream.Local, causeStopped
		case outcome == stream.Failure && facts.Local:
			outcome |= stream.Local
		case outcome == stream.Timeout && clock.Queued > 0 && !a.ranTooLong(clock):
			outcome, cause = outcome|stream.Local, causeQueued
		}
		a.callerLeft = outcome.Has(stream.Timeout) && a.canceled()
	}
	r.Kind, r.Err, r.Cause = r.Kind|outcome, err, cause
	if facts.Wait > 0 {
		r.Err = RetryAfter(err, facts.Wait) // outermost, where the breaker looks
	}
}

// classify says whether an error is an answer. The user's rule comes before what is built in.
func (a *attempt) classify(err error, builtIn stream.Kind) stream.Kind {
	if classify := a.settings.Classify; classify != nil {
		if kind := classify(err); kind == stream.Success || kind == stream.BadRequest || kind == stream.Failure {
			return kind
		}
	}
	return cmp.Or(builtIn, stream.Failure)
}

// canceled reports whether the caller changed its mind, as against running out of time.
func (a *attempt) canceled() bool {
	return errors.Is(a.parent.Err(), context.Canceled) && !flight.OutOfTime(a.parent)
}

// missedDeadline reports whether the caller ran out of time after a real wait. Whoever is to blame for that,
// it gets ErrTimeout and its fallback.
func (a *attempt) missedDeadline() bool {
	return a.settings.Role != Server && a.waited() >= a.settings.minDeadline && !a.canceled()
}

// waited is how long the caller had waited when it left.
func (a *attempt) waited() time.Duration {
	if a.callerDue != 0 {
		return a.record.Latency - max(a.record.At-a.callerDue, 0)
	}
	return a.record.Latency
}

// waitedTooLong reports whether a caller that has left had given the dependency more time than it should need.
func (a *attempt) waitedTooLong(clock *deadline.Clock) bool {
	s, canceled, waited := a.settings, a.canceled(), a.waited()-clock.Queued
	if s.Role == Server || !s.timed && canceled || waited < s.minDeadline {
		return false
	}
	if s.LearnLatency == Off || !s.timed {
		return !canceled
	}
	if tail := a.cmd.Snapshot().UsualTail; tail != 0 {
		return waited >= nearly(max(2*tail, minBlameLatency))
	}
	return !canceled || waited >= unknownBlameLatency
}

// ranTooLong reports whether an attempt that timed out had the usual time for an answer after its queue.
func (a *attempt) ranTooLong(clock *deadline.Clock) bool {
	return a.record.Latency-clock.Queued >= cmp.Or(a.cmd.Snapshot().UsualTail, a.record.Latency/2)
}

// queueIsStuck reports whether the calls ahead in the queue have all been failing. Without this, a queue
// would hide a hang, since hardly any call would run long enough to be evidence.
func (a *attempt) queueIsStuck() bool {
	s, now := a.settings, a.cmd.Snapshot()
	hung := func(c health.Cause) bool { return c.Text == causeTimeout || c.Text == causeCallerGaveUp }
	everySlotHung := s.MaxConcurrent > 0 && now.Streak >= int64(s.MaxConcurrent) && slices.ContainsFunc(now.Causes, hung)
	return s.CountLocal == Off && (now.Streak >= stuckQueueStreak || everySlotHung)
}

// weigh marks r as slow or excused, if it is.
func (s *settings) weigh(r *stream.Record) {
	r.Excused = s.CountLocal == Off && r.Kind.Has(stream.Rejected|stream.Local)
	latency := r.Latency
	if s.CountLocal == Off {
		latency -= r.Queued
	}
	if s.SlowCall != Off && latency >= s.SlowCall && !r.Excused && r.Kind.Has(stream.Executed) {
		r.Kind |= stream.Slow
	}
}
