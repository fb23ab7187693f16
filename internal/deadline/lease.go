package deadline

import (
	"context"
	"time"
)

// longestTrial bounds how long an outcome is held, so that a quiet stream does not keep a circuit's
// only probe for hours.
const longestTrial = time.Second

// A Lease lets an adapter start a stream under a call's timeout, and then keep the stream after the
// call. Its methods are safe for concurrent use.
type Lease interface {
	// Pause stops the call's clock while it waits for its own caller, as for an upload. One pause that
	// lasts a whole timeout ends the context, and the call counts as canceled.
	Pause()
	// Resume starts the clock again.
	Resume()
	// Commit makes the context outlive the call and its timeout, until Release or the parent's end.
	// It reports false if it is too late for that.
	Commit() bool
	// Trial is Commit, and also holds back the outcome of a call that goes on to end with nil. The
	// outcome is then a success unless Fail comes first, within half the timeout and a second at most.
	Trial() bool
	// Prolong makes the trial go on for as long as s is stalled.
	Prolong(s Stream)
	// Fail is Release, for a stream that has broken.
	Fail(err error)
	// Release ends the context.
	Release()
}

// A Stream is what a trial is about.
type Stream interface {
	// Stalled is asked when the trial would end, and again every second for as long as it reports true.
	Stalled() bool
}

type pausableParent struct{ context.Context }

// Pausable marks the parent of a call whose function will ask for a lease. Pass the result straight to
// the call, and to Keep.
func Pausable(ctx context.Context) context.Context { return &pausableParent{ctx} }

// IsPausable reports whether ctx came from Pausable.
func IsPausable(ctx context.Context) bool {
	_, ok := ctx.(*pausableParent)
	return ok
}

// Keep returns a lease on ctx, which a call made under a [Pausable] parent has passed to its function. From
// then on ctx.Deadline is the parent's, so that nothing downstream enforces the timeout for itself.
func Keep(ctx, parent context.Context) Lease {
	c, ok := ctx.(interface{ lease() Lease })
	if !ok || !IsPausable(parent) {
		panic("seawall: a lease needs a call under a pausable parent")
	}
	return c.lease()
}

func (c *Context) lease() Lease {
	c.state.Or(leased)
	return c
}

// Commit implements [Lease].
func (c *Context) Commit() bool { return c.claim(committed, ended|overran) }

// Trial implements [Lease].
func (c *Context) Trial() bool {
	c.lock()
	defer c.mutex().Unlock()
	return c.claim(committed|onTrial, ended|overran)
}

// claim sets flags, unless any of those in conflict is set.
func (c *Context) claim(flags, conflict uint32) bool {
	for old := c.state.Load(); old&conflict == 0; old = c.state.Load() {
		if c.state.CompareAndSwap(old, old|flags) {
			return true
		}
	}
	return false
}

// Release implements [Lease].
func (c *Context) Release() { c.Fail(nil) }

// Fail implements [Lease].
func (c *Context) Fail(err error) {
	if c.state.Load()&onTrial != 0 {
		c.settle(err)
	}
	c.end(returned, released)
}

// A Held is an attempt whose outcome waits for the end of a trial.
type Held interface {
	// Settle is called once, with the error that broke the stream or with nil.
	Settle(error)
	// Linger is called before that, under a lock, each time that the trial is prolonged.
	Linger()
}

// Hold starts the trial of a call that finished at now.
func (c *Context) Hold(now time.Duration, held Held) {
	length := longestTrial
	if c.Timeout >= 0 {
		length = min(length, c.Timeout/2)
	}
	x := c.lock()
	settled, failure := x.settled, x.failure
	if !settled {
		x.held = held
		c.lane.schedule(c, now+length)
	}
	c.mutex().Unlock()
	if settled {
		held.Settle(failure)
	}
}

// Prolong implements [Lease].
func (c *Context) Prolong(s Stream) {
	x := c.lock()
	defer c.mutex().Unlock()
	x.stream = s
}

// endTrial finds for the stream, unless that is stalled.
func (c *Context) endTrial(now time.Duration) {
	x := c.lock()
	stalled := x.held != nil && x.stream != nil && x.stream.Stalled()
	if stalled {
		x.held.Linger()
		c.lane.schedule(c, now+longestTrial)
	}
	c.mutex().Unlock()
	if !stalled {
		c.settle(nil)
	}
}

func (c *Context) settle(err error) {
	x := c.lock()
	held := x.held
	if !x.settled {
		x.held, x.failure, x.settled = nil, err, true
	}
	c.mutex().Unlock()
	if held != nil {
		c.lane.remove(c)
		held.Settle(err)
	}
}

// Pause implements [Lease].
func (c *Context) Pause() { c.setPausing(true) }

// Resume implements [Lease].
func (c *Context) Resume() { c.setPausing(false) }

func (c *Context) setPausing(pausing bool) {
	x := c.lock()
	defer c.mutex().Unlock()
	if x.pausing == pausing || pausing && c.state.Load()&(finished|overran) != 0 {
		return
	}
	now := c.lane.watch.now()
	x.clock.Paused, x.pausing, x.pausedAt = x.clockAt(now).Paused, pausing, now
	c.Call.Paused(pausing)
}
