package seawall

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/health"
	"github.com/seawall-go/seawall/internal/blame"
	"github.com/seawall-go/seawall/internal/diagnose"
	"github.com/seawall-go/seawall/internal/flight"
	"github.com/seawall-go/seawall/internal/hop"
	"github.com/seawall-go/seawall/internal/label"
	"github.com/seawall-go/seawall/stream"
)

// stuckQueueStreak is the number of errors in a row that makes a queue the dependency's doing.
const stuckQueueStreak = 5

// These stand in for the error of a function that did not return one.
var (
	errPanicked     = errors.New("the function panicked")
	errSuperseded   = errors.New("another attempt answered first")
	errCallerSilent = errors.New("the caller stopped sending its request")
)

// An ending is what the end of an attempt means to its call.
//
// The compiler keeps a struct of up to four fields in registers. With five, a refused call takes twice as long.
type ending struct {
	err  error // for the caller
	kind stream.Kind
	sequel
}

// A sequel is what may follow an attempt.
type sequel struct {
	fallback, retry bool // the caller wants one, if the call has it
	elsewhere       bool // a retry would go to another replica
}

// finish ends an attempt that has no [Call].
func (a *attempt) finish(err error) ending {
	var t timing
	if a.timed {
		t.now = a.cmd.now()
		t.latency = t.now - a.start
	}
	if err == nil && t.latency < a.settings.unremarkable {
		a.succeed(t.now)
		return ending{kind: stream.Success}
	}
	var r stream.Record
	e := a.judge(&r, err, &t)
	a.report(a.ticket, &r)
	a.release(callSlots | streamSlot)
	a.announce(&r)
	return e
}

// abort is deferred, and ends an attempt with no [Call] that a panic or Goexit has cut short.
func (a *attempt) abort(returned *bool) {
	if !*returned {
		a.finish(errPanicked)
	}
}

// succeed ends an attempt that has succeeded quickly.
func (a *attempt) succeed(now time.Duration) {
	var r stream.Record
	a.fill(&r, stream.Success, &timing{now: now, latency: now - a.start})
	if a.cmd.breaker.ReportContext(a.parent, a.ticket, &r); a.slots != 0 {
		a.release(callSlots | streamSlot)
	}
	a.cmd.runHooks(a.parent, &r)
}

// judge fills in the record of an attempt whose work returned err.
func (a *attempt) judge(r *stream.Record, err error, t *timing) ending {
	if err == nil && t.latency < a.settings.unremarkable && !t.expired { // nothing needs weighing
		a.fill(r, stream.Success, t)
		return ending{kind: stream.Success}
	}
	how := blame.Failed
	//nolint:errorlint // these are never wrapped
	switch err {
	case nil:
		how = blame.Succeeded
	case errPanicked:
		how = blame.Panicked
	case errSuperseded:
		how = blame.Superseded
	}
	facts := a.facts(how, err, t)
	result := blame.Attempt(&facts)
	if facts.Err.Cause == ErrInjected.Error() { // perhaps by a command further in
		result.Kind |= stream.Injected
	} else if result.FromError && a.cmd.applyRules(a.settings, err, &facts.Err) {
		result = blame.Attempt(&facts)
	}

	e := ending{kind: result.Kind, sequel: sequel{fallback: result.Fallback, retry: result.Retry}}
	a.fill(r, result.Kind, t)
	if r.Cause = result.Cause; err == nil || how == blame.Superseded {
		return e
	}
	e.err = a.explain(err, result, t)
	if r.Err = e.err; facts.Err.Wait > 0 {
		r.Err = RetryAfter(r.Err, facts.Err.Wait) // outermost, where the breaker looks
	}
	if a.final && how != blame.Panicked {
		r.Kind |= a.unanswered(e)
	}
	return e
}

// fill writes what is known of the attempt into its record.
func (a *attempt) fill(r *stream.Record, outcome stream.Kind, t *timing) {
	r.Kind, r.Attempt, r.Delegated = a.kind|outcome, a.number, a.delegated
	r.At, r.Latency, r.Queued = t.now, t.latency, a.queued()
	r.InFlight, r.BulkheadInFlight = a.inFlight, a.bulkheadInFlight
	if a.passes != nil && a.passes.limited != nil {
		a.passes.limited.note(r)
	}
}

// facts gathers what blame depends on.
func (a *attempt) facts(how blame.Ending, err error, t *timing) (f blame.Facts) {
	s := a.settings
	f.Ending, f.Caller = how, a.caller()
	f.Timeout, f.Latency, f.Queued, f.Waited = a.timeout(), t.latency, a.queued(), t.latency
	f.Expired, f.Paused = t.expired, t.paused
	f.Server, f.Untimed, f.Patient = s.Role == Server, !s.timed, s.patient
	if how == blame.Failed {
		f.Err = a.cmd.diagnose(err)
	}
	if t.latency < s.unremarkable || how == blame.Succeeded && f.Caller == blame.Waiting && !t.expired {
		return f // the rest is costly, and cannot matter
	}
	if a.callerDue != 0 {
		f.Waited -= max(t.now-a.callerDue, 0)
	}
	f.Stopped = a.cmd.engine.watch.Stopped(a.start, t.now)
	if f.Caller != blame.Waiting || a.queued() > 0 || how == blame.Running && s.patient {
		now := a.cmd.Snapshot()
		f.UsualTail, f.QueueStuck = now.UsualTail, s.CountLocal == Off && queueIsStuck(&now, s.MaxConcurrent)
	}
	return f
}

func (c *Command) diagnose(err error) diagnose.Facts {
	facts := diagnose.Read(err)
	if facts.Refusal != nil && facts.Refusal.Command != c.name {
		facts.Refusal = nil // a command further in refused, which to this one is an error like any other
	}
	return facts
}

func (a *attempt) caller() blame.Caller {
	if a.parent.Err() == nil {
		if due, ok := a.parent.Deadline(); ok && time.Until(due) <= 0 {
			return blame.OutOfTime // and its context is about to say so
		}
		return blame.Waiting
	}
	switch {
	case flight.OutOfTime(a.parent):
		return blame.OutOfTime
	case context.Cause(a.parent) == context.Canceled: //nolint:errorlint // any other error is a reason
		return blame.Canceled
	default:
		return blame.Interrupted
	}
}

// queueIsStuck reports whether the calls ahead in the queue have all been failing.
func queueIsStuck(now *health.Snapshot, slots int) bool {
	hung := func(c health.Cause) bool { return c.Text == diagnose.Timeout || c.Text == blame.CallerGaveUp }
	everySlotHung := slots > 0 && now.Streak >= int64(slots) && slices.ContainsFunc(now.Causes, hung)
	return now.Streak >= stuckQueueStreak || everySlotHung
}

// applyRules lets the user's Classify and Describe overrule the facts of an error. It reports whether there are any.
func (c *Command) applyRules(s *settings, err error, facts *diagnose.Facts) (applied bool) {
	if applied = s.Classify != nil || s.Describe != nil; !applied {
		return false
	}
	defer c.contain("Classify or Describe")
	if s.Classify != nil {
		if kind := s.Classify(err); kind == stream.Success || kind == stream.BadRequest || kind == stream.Failure {
			facts.Answer = kind
		}
	}
	if s.Describe != nil {
		facts.Cause = cmp.Or(diagnose.Shorten(s.Describe(err)), facts.Cause)
	}
	return true
}

// explain wraps the function's error if it was Seawall that cut the function short.
func (a *attempt) explain(err error, result blame.Result, t *timing) error {
	wrap := func(what string, kind error) error {
		return &callError{command: a.cmd.name, what: what, kind: kind, cause: err, local: result.Kind.Has(stream.Local)}
	}
	switch timeout := a.timeout(); {
	case t.paused && t.expired:
		return BadRequest(wrap(errCallerSilent.Error(), errCallerSilent))
	case !result.TimedOut:
		return err
	case timeout != Off && t.latency >= timeout:
		return wrap("timed out after "+timeout.String(), ErrTimeout)
	case result.Cause == diagnose.Timeout:
		return wrap(fmt.Sprintf("no answer after %v", t.latency.Round(time.Millisecond)), ErrTimeout)
	default:
		return wrap(fmt.Sprintf("timed out at the caller's deadline, after %v", t.latency.Round(time.Millisecond)), ErrTimeout)
	}
}

// unanswered is what to count when the error of e goes to the caller.
func (a *attempt) unanswered(e ending) stream.Kind {
	if e.fallback && a.settings.Fallbacks == On {
		return stream.ErrorReturned | stream.FallbackMissing
	}
	return stream.ErrorReturned
}

// report counts r.
func (a *attempt) report(ticket *breaker.Ticket, r *stream.Record) {
	lostAdaptively := a.settings.adaptive && r.Kind.Has(stream.Errors|stream.ShortCircuited)
	if lostAdaptively || r.Kind.Has(stream.Rejected|stream.Shed) {
		r.Priority = label.PriorityOf(a.parent)
	}
	if r.Kind.Has(stream.Rejected|stream.Local) || a.settings.SlowCall != Off {
		a.settings.weigh(r)
	}
	if lostAdaptively {
		a.delegateLoss(r)
	}
	a.cmd.breaker.ReportContext(a.parent, ticket, r)
}

// weigh marks r as slow or excused, if it is.
func (s *settings) weigh(r *stream.Record) {
	latency := r.Latency
	if s.CountLocal == Off {
		if r.Kind.Has(stream.Rejected | stream.Local) {
			r.Excused = true
			return
		}
		latency -= r.Queued
	}
	if s.SlowCall != Off && latency >= s.SlowCall && r.Kind.Has(stream.Executed|stream.Began) && !r.Streamed {
		r.Kind |= stream.Slow
	}
}

// announce gives an outcome to the log and the hooks.
func (a *attempt) announce(r *stream.Record) {
	if r.Kind.Has(stream.Rejected | stream.Local | stream.Canceled) {
		a.cmd.logExcused(r)
	}
	if r.Kind.Has(stream.ErrorReturned) {
		hop.NoteLost(a.parent, r.Kind)
	}
	if !r.Kind.Has(stream.Began) {
		a.cmd.runHooks(a.parent, r)
	}
}
