package seawall

import (
	"context"
	"time"

	"github.com/seawall-go/seawall/internal/blame"
	"github.com/seawall-go/seawall/internal/watch"
	"github.com/seawall-go/seawall/stream"
)

// abandonAfter is how long an adapter has to end a stream whose caller has left, before that is done for it.
const abandonAfter = 250 * time.Millisecond

// A clock is the part of a Call's timing that most calls never need. The Call's lock guards it.
type clock struct {
	paused   time.Duration // in pauses that are over
	pausedAt time.Duration
	pausing  bool
	endless  bool // the pause has no limit

	timer     *time.Timer
	unlink    func() bool   // stops a stream from following its caller
	unchecked time.Duration // the timer has dealt with all that was due before this
	patience  time.Duration // the latency from which a patient call is overdue, once the record has been read

	waker *waker // nil unless the caller waits on another goroutine
}

// A timing is what a call's clock shows at one moment.
type timing struct {
	now, latency    time.Duration
	paused, expired bool
}

// begin makes the Call of an admitted attempt, and sees that it gets an outcome even if its work never returns.
func (a *attempt) begin(w *waker) *Call {
	k := &Call{attempt: *a}
	if !k.timed {
		k.startClock(true)
	}
	if w != nil {
		k.extras().waker = w
	}
	k.cmd.engine.watch.Add((*watchedCall)(k), k.start, k.due())
	return k
}

// Pause stops the call's clock while it waits for its own caller, as for the next part of an upload. One pause
// that lasts a whole timeout ends the context, and the call counts as canceled. It needs [Call.StreamContext].
func (k *Call) Pause() { k.setPausing(true, false) }

// Suspend is Pause with no limit, for a wait that may rightly take any time, such as a command that asks to block.
func (k *Call) Suspend() { k.setPausing(true, true) }

// Resume starts the clock again.
func (k *Call) Resume() { k.setPausing(false, false) }

func (k *Call) setPausing(pausing, endless bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.phase > overdue || k.ctx.is(expired) || k.extras().pausing == pausing {
		return
	}
	x, now := k.extra, k.cmd.now()
	if pausing {
		x.pausedAt = now
		k.cmd.parked.Add(1)
	} else {
		x.paused += now - x.pausedAt
		k.cmd.parked.Add(-1)
	}
	x.pausing, x.endless = pausing, endless
	k.ctx.state.Or(moved)
	if k.ticket != nil {
		k.ticket.Pause(pausing)
	}
	if k.ctx.is(ownTimer) {
		k.setTimer()
	}
}

// readClock gives the call's timing now. k.mu is held.
func (k *Call) readClock() timing {
	t := timing{now: k.cmd.now()}
	t.latency = t.now - k.start
	x, timeout := k.extra, k.timeout()
	if x != nil {
		t.latency, t.paused = t.latency-x.paused, x.pausing
	}
	if t.paused {
		pause := t.now - x.pausedAt
		t.latency, t.expired = t.latency-pause, timeout != Off && pause >= timeout && !x.endless
	} else {
		t.expired = timeout != Off && t.latency >= timeout
	}
	return t
}

// stopClock is readClock for the last time. k.mu is held.
func (k *Call) stopClock() timing {
	t := k.readClock()
	if t.paused {
		k.extra.pausing = false
		k.cmd.parked.Add(-1)
	}
	return t
}

// due is when the call must next be looked at. k.mu is held, or the call is not shared yet.
func (k *Call) due() time.Duration {
	x := &noClock
	if k.extra != nil {
		x = &k.extra.clock
	}
	due, start := watch.Never, k.start+x.paused
	by := func(t time.Duration) {
		if t >= x.unchecked {
			due = min(due, t)
		}
	}
	if x.pausing {
		start = x.pausedAt
	}
	if timeout := k.timeout(); timeout != Off && !x.endless {
		by(start + timeout)
	}
	if k.callerDue != 0 {
		by(k.callerDue)
	}
	if k.settings.patient && !x.pausing {
		by(start + max(blame.ClientPatience, x.patience))
	}
	if x.waker != nil && x.waker.at != 0 {
		by(x.waker.at)
	}
	return due
}

// noClock is the clock of a call that has no extra. It is never changed.
var noClock clock

// setTimer has the call looked at when it is due. k.mu is held.
func (k *Call) setTimer() (due time.Duration) {
	x := k.extras()
	x.stopTimers()
	if k.phase > overdue {
		x.unlink = context.AfterFunc(k.parent, func() {
			time.AfterFunc(abandonAfter, func() { _ = k.End(nil) })
		})
		return watch.Never
	}
	due = k.due()
	switch wait := due - k.cmd.now(); {
	case due == watch.Never:
	case wait <= 0: // under synctest, setting timers that are already due can crash Go 1.26's race detector
		go k.check()
	case x.timer == nil:
		x.timer = time.AfterFunc(wait, k.check)
	default:
		x.timer.Reset(wait)
	}
	return due
}

func (c *clock) stopTimers() {
	if c.timer != nil {
		c.timer.Stop()
	}
	if c.unlink != nil {
		c.unlink()
	}
}

// check looks at a call that is due. It ends the context at the timeout, and counts the call if it is overdue.
func (k *Call) check() {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.phase > overdue {
		return
	}
	x, t := k.extra, k.readClock()
	if x.unchecked = t.now + 1; t.expired {
		k.expireContext()
	}
	if x.waker != nil {
		x.waker.wake()
	}
	if k.phase == running {
		k.countIfOverdue(&t)
	}
	k.setTimer()
}

// countIfOverdue gives a running call its outcome, unless the dependency is not yet to blame. k.mu is held.
func (k *Call) countIfOverdue(t *timing) {
	facts := k.facts(blame.Running, nil, t)
	k.extra.patience = blame.Patience(facts.UsualTail)
	result := blame.Attempt(&facts)
	if result.Kind == 0 {
		return
	}
	var r stream.Record
	k.fill(&r, result.Kind, t)
	r.Cause, r.Running, r.InFlight = result.Cause, true, k.cmd.slots.Held()
	if result.Kind.Has(stream.Timeout) {
		r.Err = k.explain(context.DeadlineExceeded, result, t)
	}
	k.report(k.ticket, &r)
	k.relay(&r)
	k.phase = overdue
}

// A watchedCall is a Call as the engine's watch sees it. It implements [watch.Call].
type watchedCall Call

func (w *watchedCall) Ended() bool { return w.ctx.is(finished) }

func (w *watchedCall) SetTimer() time.Duration {
	k := (*Call)(w)
	if k.ctx.state.Or(ownTimer)&finished != 0 {
		return watch.Never
	}
	if !k.mu.TryLock() { // a step may be running the user's code, which must not hold up other calls' timeouts
		go k.takeTimer()
		return watch.Never
	}
	defer k.mu.Unlock()
	if k.phase == ended {
		return watch.Never
	}
	return k.setTimer()
}

func (k *Call) takeTimer() {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.phase != ended {
		k.setTimer()
	}
}
