package seawall

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/seawall-go/seawall/internal/blame"
	"github.com/seawall-go/seawall/stream"
)

// A Call is one admitted attempt, as an adapter holds it. It comes from [Command.Begin] or [DoCall], and is safe
// for concurrent use.
//
// Work with one result needs only [Call.Context] and [Call.End]. An answer that goes on, such as an HTTP body,
// uses [Call.StreamContext], calls [Call.Answer] when it begins, and End when it is over.
type Call struct {
	attempt
	ctx lazyContext

	// mu is held for each step from one phase to the next, so the attempt's records are reported in order.
	mu    sync.Mutex
	extra *extra

	latency time.Duration // until its stream began
}

// A phase is where a Call is in its life. It only moves down this list.
type phase uint8

const (
	running   phase = iota
	overdue         // counted as a timeout, but its work has not returned
	streaming       // its answer has begun, and End will give the outcome
	draining        // its answer has begun, and it has its outcome already
	ended
)

// extra holds what most calls never need, since the size of a Call shows in the cost of every one.
type extra struct {
	clock
	relay     *Relay // nil unless the attempt is at a replica
	elsewhere bool   // a retry would go to another replica
	err       error  // what Answer or End returned
}

// extras returns the call's extra, and makes it if need be. k.mu is held.
func (k *Call) extras() *extra {
	if k.extra == nil {
		k.extra = new(extra)
	}
	return k.extra
}

// Begin admits one attempt at work that outlives a function call, or fails as [Command.Run] would. The work
// holds a slot until [Call.Answer] or [Call.End], and counts as a timeout if that comes too late or never. It
// gets no retry, hedge, fallback or isolation.
func (c *Command) Begin(ctx context.Context) (*Call, error) {
	a := attempt{cmd: c, settings: c.settings.Load(), parent: ctx, number: 1, final: true}
	if refused := a.admit(); refused.err != nil {
		return nil, refused.err
	}
	k := a.begin(nil)
	if k.settings.drills() {
		if err := k.drill(k.parent, &k.attempt); err != nil {
			return nil, k.End(err)
		}
	}
	return k, nil
}

// Continue is Begin for work that must go ahead because earlier work did, such as a commit or a rollback. It is
// timed and counted, but is never refused or held, and takes no slot.
func (c *Command) Continue(ctx context.Context) *Call {
	a := attempt{cmd: c, settings: c.settings.Load(), parent: ctx, number: 1, final: true}
	a.startClock(true)
	return a.begin(nil)
}

// Context is the context to do the work under. It behaves as one from [context.WithTimeout], and also ends at
// End. With no timeout it is the caller's.
func (k *Call) Context() context.Context {
	if k.timeout() == Off && !k.hedged {
		return k.parent
	}
	return (*callContext)(k)
}

// StreamContext is Context for work that uses Pause or Answer. Call it first. It is cheaper, and its Deadline is
// the caller's, since the timeout can move. At the timeout, contexts that are derived from it report
// [context.Canceled], and their [context.Cause] is [context.DeadlineExceeded].
func (k *Call) StreamContext() context.Context {
	k.ctx.state.Or(movable)
	return k.Context()
}

// Answer says that the answer has begun. That gives the call's latency, frees its slot and lifts its timeout.
// If err is nil, a stream is now open, and End says how it went. Otherwise err gives the outcome, as a status
// of 503 does. Either way the context lasts until End.
//
// It returns what End would, and so a timeout if that came first. Later calls do nothing but return the same.
func (k *Call) Answer(err error) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.phase > overdue {
		return k.result(nil)
	}
	return k.result(k.answer(err).err)
}

// End reports how the work ended, and returns the error that [Command.Run] would. Later calls do nothing but
// return the same.
//
// After Answer, an error means that the stream broke or, if the caller has left, that it was canceled. One that
// matches [ErrTimeout] or is marked by [Permanent] is a break even then. Where leaving is how a caller ends the
// stream, pass nil. That is also done for a stream that is still open a moment after its caller has left.
func (k *Call) End(err error) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.result(k.end(err, false).err)
}

// Discard is End for work that turned out to say nothing of the dependency, such as taking a connection from a
// pool. Nothing is counted, and if the call was a probe another takes its place. After Answer it is End(nil).
func (k *Call) Discard() {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.phase == running {
		k.report(k.ticket, new(stream.Record))
	}
	if k.phase <= overdue {
		k.relay(new(stream.Record))
		k.stopClock()
		k.release(callSlots)
		k.phase = draining
	}
	k.end(nil, false)
}

// result remembers err, unless that is nil, and returns the error of the call. k.mu is held.
func (k *Call) result(err error) error {
	if err != nil {
		k.extras().err = err
	}
	if k.extra == nil {
		return nil
	}
	return k.extra.err
}

// answer is Answer for a call that is running or overdue. k.mu is held.
func (k *Call) answer(err error) ending {
	t := k.stopClock()
	if t.expired {
		k.expireContext()
		err = cmp.Or(err, context.DeadlineExceeded)
	}
	k.ctx.state.Or(moved)
	e := k.conclude(err, &t, true)
	if k.phase = draining; e.kind.Has(stream.Began) {
		k.phase = streaming
	}
	if k.ctx.is(ownTimer) {
		k.setTimer()
	}
	return e
}

// end is End. With open, the work's result still needs the context, which then lasts until its timeout.
// k.mu is held.
func (k *Call) end(err error, open bool) (e ending) {
	switch k.phase {
	case running, overdue:
		t := k.stopClock()
		k.endContext(t.expired, open)
		e = k.conclude(err, &t, false)
	case streaming:
		k.endContext(false, false)
		e = k.endStream(err)
	case draining:
		k.endContext(false, false)
	default:
		return e
	}
	k.phase = ended
	k.release(streamSlot)
	if k.extra != nil {
		k.extra.stopTimers()
	}
	return e
}

// returned takes what the function of [Do] or [DoCall] has returned. cutOff means that its answer came too late.
func (k *Call) returned(err error, more, open bool) (_ ending, cutOff bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	switch {
	case k.phase > overdue && more: // the function has called Answer already
		return ending{kind: stream.Began}, false
	case k.phase > overdue:
		e := k.end(err, false)
		e.err = cmp.Or(e.err, err)
		return e, false
	case more:
		return k.answer(err), k.ctx.is(expired)
	default:
		return k.end(err, open), false
	}
}

// endQuickly is end(nil) for the usual case, and reports false if this is not that: the call was quick, so nothing
// needs weighing, and only the watch has seen it, so no lock is needed.
func (k *Call) endQuickly() bool {
	now := k.cmd.now()
	if now-k.start >= k.settings.unremarkable || k.parent.Err() != nil || !k.ctx.state.CompareAndSwap(0, finished|returned) {
		return false
	}
	if b := k.ctx.backing.Load(); b != nil {
		b.stop(returned)
	}
	k.succeed(now)
	return true
}

// abort is deferred, and ends a call that a panic or Goexit has cut short.
func (k *Call) abort(returned *bool) {
	if !*returned {
		_ = k.End(errPanicked)
	}
}

// conclude judges and reports the time up to the answer or the end, and frees the call's slot. k.mu is held.
func (k *Call) conclude(err error, t *timing, answered bool) ending {
	var r stream.Record
	e := k.judge(&r, err, t)
	e.elsewhere = k.extra != nil && k.extra.elsewhere
	switch {
	case k.phase == overdue:
		k.reportLate(&r, t)
	case answered && err == nil && r.Kind.Has(stream.Success):
		k.beginStream(&r)
		e.kind = r.Kind
	default:
		k.report(k.ticket, &r)
	}
	if k.release(callSlots); e.retry && !k.final {
		k.release(streamSlot) // or the body of a failure could keep out its own retry
	}
	k.relay(&r)
	k.announce(&r)
	return e
}

// minOverrun is how far past its timeout a function must return to have ignored its context.
const minOverrun = 100 * time.Millisecond

// reportLate adds what was not known when the call was counted as a timeout. k.mu is held.
func (k *Call) reportLate(r *stream.Record, t *timing) {
	rest := stream.Record{Kind: r.Kind & (stream.ErrorReturned | stream.FallbackMissing), At: r.At}
	if r.Cause != blame.CallerSilent {
		rest.Latency, rest.Queued = r.Latency, r.Queued
	}
	switch timeout := k.timeout(); {
	case r.Kind.Has(stream.Success|stream.BadRequest) && !t.expired && k.settings.patient:
		rest.Kind |= stream.Late
	case timeout != Off && r.Latency >= timeout+max(minOverrun, timeout/10) && !r.Kind.Has(stream.Local|stream.Canceled):
		rest.Kind |= stream.Overrun
		k.logOverrun(r)
	}
	r.Kind |= rest.Kind
	k.report(nil, &rest)
}
