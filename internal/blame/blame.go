// Package blame decides what the end of an attempt counts as, and what its caller should get.
//
// Only evidence about the dependency may open a circuit, and all such evidence counts. docs/commands.md has the
// rules as a table.
package blame

import (
	"cmp"
	"time"

	"github.com/seawall-go/seawall/internal/diagnose"
	"github.com/seawall-go/seawall/stream"
)

// The causes that do not come from an error.
const (
	CallerLeft   = "caller left"
	CallerGaveUp = "no answer before the caller gave up"
	CallerSilent = "caller stopped sending"
	queued       = "timed out in our own queue"
	stopped      = "our own process was stopped or starved"
	panicked     = "panic"
)

const (
	// shortestWait is the least that a caller must wait for its leaving to be evidence.
	shortestWait = 100 * time.Millisecond
	// blindCancelWait is how long a caller that cancels must have waited, if no success shows what is usual.
	blindCancelWait = time.Second
	// ClientPatience is how long a client's call with no timeout of its own runs before it can count as one.
	ClientPatience = 15 * time.Second
)

// An Ending is how an attempt came to be judged.
type Ending uint8

// The endings.
const (
	Succeeded  Ending = iota // with a nil error
	Failed                   // with an error
	Running                  // it has not ended
	Panicked                 // or called runtime.Goexit
	Superseded               // another attempt answered first
)

// A Caller is the state of the caller's context.
type Caller uint8

// The states.
const (
	Waiting     Caller = iota
	OutOfTime          // its deadline has passed
	Canceled           // it gave no reason, so it may have been tired of waiting
	Interrupted        // it gave a reason of its own, as an errgroup does when another of its calls fails
)

// Facts are all that blame depends on.
type Facts struct {
	Ending Ending
	Err    diagnose.Facts
	Caller Caller

	Timeout time.Duration // negative if there is none
	Latency time.Duration // without pauses
	Queued  time.Duration // the part of Latency that was spent in our own queue
	Waited  time.Duration // the part of Latency before the caller's deadline
	// UsualTail is how long the dependency's slower successes take, or 0 if it has had none.
	UsualTail time.Duration

	Expired    bool // its timeout has ended its context
	Paused     bool // it is waiting for its own caller
	QueueStuck bool // the calls ahead of it in the queue have all been failing
	Stopped    bool // our own process stood still for much of it
	Server     bool // so its callers' patience says nothing of it
	Untimed    bool // the command keeps no latencies
	Patient    bool // it can count as a timeout before it is cut off: see ClientPatience
}

// A Result is what an attempt counts as.
type Result struct {
	Kind  stream.Kind // an outcome, with Local or Shed; 0 for an attempt that may go on running
	Cause string
	// FromError means that the error alone decided, so that the user's rules for errors apply.
	FromError bool
	// TimedOut means that the caller should get a timeout in place of the attempt's own error.
	TimedOut bool
	// Fallback and Retry say whether the caller wants those.
	Fallback, Retry bool
}

// Attempt judges an attempt up to the beginning of its answer.
func Attempt(f *Facts) Result {
	r := outcome(f)
	switch {
	case !r.Kind.Has(stream.Failure | stream.Timeout):
	case f.Stopped:
		r.Kind, r.Cause = r.Kind|stream.Local, stopped
	case r.Kind == stream.Failure && f.Err.Local:
		r.Kind |= stream.Local
	case r.Kind == stream.Timeout && f.queued() > 0 && f.Latency-f.Queued < cmp.Or(f.UsualTail, f.Latency/2):
		r.Kind, r.Cause = r.Kind|stream.Local, queued // it did not have the usual time to run
	}

	if r.Kind.Has(stream.Timeout) && f.Caller >= Canceled {
		return r // nobody wants anything more
	}
	missedDeadline := r.Cause == CallerLeft && f.Caller == OutOfTime && !f.Server && f.Waited >= MinWait(f.Timeout)
	r.TimedOut = r.Kind.Has(stream.Timeout) || missedDeadline
	r.Fallback = r.Kind.Has(stream.Errors|stream.ShortCircuited) || missedDeadline
	r.Retry = r.Kind.Has(stream.Failure | stream.Timeout)
	return r
}

func outcome(f *Facts) Result {
	// A function that succeeds has made use of its time, even if the caller has just canceled.
	left := f.Caller == OutOfTime || f.Caller != Waiting && f.Ending != Succeeded && f.Ending != Running
	switch {
	case f.Paused && (f.Expired || left && f.Ending == Failed):
		return Result{Kind: stream.Canceled, Cause: CallerSilent}
	case f.Paused && f.Ending == Running:
		return Result{}
	case f.Expired, f.Timeout >= 0 && f.Latency >= f.Timeout:
		return Result{Kind: stream.Timeout, Cause: diagnose.Timeout}
	case f.Ending == Superseded:
		return Result{Kind: stream.Canceled}
	case f.Ending == Panicked:
		return Result{Kind: stream.Failure, Cause: panicked}
	case f.Err.Marked && f.Err.Refusal == nil:
		return Result{Kind: stream.BadRequest, Cause: f.Err.Cause}
	case left && f.waitedTooLong():
		return Result{Kind: stream.Timeout, Cause: CallerGaveUp}
	case f.Ending == Running && f.Patient && f.Latency >= Patience(f.UsualTail):
		return Result{Kind: stream.Timeout, Cause: diagnose.Timeout}
	case f.Ending == Running:
		return Result{}
	case f.Ending == Succeeded:
		return Result{Kind: stream.Success}
	case left:
		return Result{Kind: stream.Canceled, Cause: CallerLeft}
	default:
		return byError(&f.Err)
	}
}

// Stream judges the end of an answer that began well. certain means that its error is not the result of the
// caller's leaving.
func Stream(f *Facts, certain bool) Result {
	switch {
	case f.Ending == Succeeded:
		return Result{Kind: stream.Success}
	case f.Err.Marked && f.Err.Refusal == nil:
		return Result{Kind: stream.BadRequest, Cause: f.Err.Cause}
	case f.Expired:
		return Result{Kind: stream.Timeout | stream.Broken, Cause: f.Err.Cause}
	case f.Caller != Waiting && !certain:
		return Result{Kind: stream.Canceled, Cause: CallerLeft}
	}
	r := byError(&f.Err)
	if r.Kind == stream.Failure {
		if r.Kind |= stream.Broken; f.Err.Local {
			r.Kind |= stream.Local
		}
	}
	return r
}

func byError(err *diagnose.Facts) Result {
	if err.Refusal != nil {
		kind, cause := diagnose.Refused(err.Refusal)
		return Result{Kind: kind, Cause: cause}
	}
	return Result{Kind: cmp.Or(err.Answer, stream.Failure), Cause: err.Cause, FromError: true}
}

// waitedTooLong reports whether a caller that has left had given the dependency more time than it should need.
func (f *Facts) waitedTooLong() bool {
	waited := f.Waited - f.queued()
	switch {
	case f.Server, f.Caller == Interrupted, waited < MinWait(f.Timeout):
		return false
	case f.Untimed:
		return f.Caller == OutOfTime
	case f.UsualTail == 0:
		return f.Caller == OutOfTime || waited >= blindCancelWait
	default:
		return waited >= nearly(max(2*f.UsualTail, shortestWait))
	}
}

// queued is the wait that is our own doing. A queue that is stuck is the dependency's. Without this, a queue
// would hide a hang, since hardly any call would run long enough to be evidence.
func (f *Facts) queued() time.Duration {
	if f.QueueStuck {
		return 0
	}
	return f.Queued
}

// MinWait is the latency under which a caller's leaving is never held against the dependency.
func MinWait(timeout time.Duration) time.Duration {
	if timeout < 0 {
		return nearly(shortestWait)
	}
	return nearly(min(shortestWait, timeout/10))
}

// Patience is the latency from which a Patient call counts as a timeout.
func Patience(usualTail time.Duration) time.Duration { return max(ClientPatience, 2*usualTail) }

// nearly is a little under d, since a deadline that was set to d is a little nearer by the time of the call.
func nearly(d time.Duration) time.Duration { return d - d/200 }
