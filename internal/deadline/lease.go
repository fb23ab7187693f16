package deadline

import (
	"context"
	"errors"
	"time"
)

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
	// Fail is Release, for a stream that has broken.
	Fail(err error)
	// Release ends the context.
	Release()
}

// Keep returns a lease on ctx, which a call made under parent has passed to its function. From then on
// ctx.Deadline is the parent's, so that nothing downstream enforces the timeout for itself.
func Keep(ctx, parent context.Context) Lease {
	// A call with no timeout passes its parent on, and that may belong to an outer call.
	if c, ok := ctx.(interface {
		Lease
		lease(context.Context) bool
	}); ok && c.lease(parent) {
		return c
	}
	return noLease{}
}

type noLease struct{}

func (noLease) Pause()       {}
func (noLease) Resume()      {}
func (noLease) Commit() bool { return true }
func (noLease) Trial() bool  { return true }
func (noLease) Fail(error)   {}
func (noLease) Release()     {}

func (c *Context[C]) lease(parent context.Context) bool {
	if same, _ := parent.(*Context[C]); same == c {
		return false
	}
	c.state.Or(leased)
	return true
}

// Commit implements [Lease].
func (c *Context[C]) Commit() bool {
	for {
		old := c.state.Load()
		if old&(ended|overran) != 0 {
			return false
		}
		if c.state.CompareAndSwap(old, old|committed) {
			return true
		}
	}
}

// Trial implements [Lease].
func (c *Context[C]) Trial() bool { return c.Commit() }

// Fail implements [Lease].
func (c *Context[C]) Fail(error) { c.Release() }

// Release implements [Lease].
func (c *Context[C]) Release() {
	c.update(canceled, released)
	c.notify()
}

// pauses is an immutable record of the time that a call has spent paused.
type pauses struct {
	total time.Duration // of those that are over
	since time.Duration // when the present one began
	open  bool
}

func (p *pauses) paused() bool { return p != nil && p.open }

func (p *pauses) until(now time.Duration) time.Duration {
	switch {
	case p == nil:
		return 0
	case p.open:
		return p.total + max(now-p.since, 0)
	default:
		return p.total
	}
}

func (c *Context[C]) pauses() *pauses {
	if s := c.signal.Load(); s != nil && s.extras.Load() != nil {
		return s.extras.Load().pauses.Load()
	}
	return nil
}

// Pause implements [Lease].
func (c *Context[C]) Pause() {
	if c.state.Load()&(finished|overran) == 0 {
		c.setPaused(true, 1)
	}
}

// Resume implements [Lease].
func (c *Context[C]) Resume() { c.setPaused(false, -1) }

func (c *Context[C]) setPaused(open bool, delta int32) {
	current := &c.extended().pauses
	for old := current.Load(); old.paused() != open; old = current.Load() {
		now := time.Since(c.lane.watch.epoch)
		if current.CompareAndSwap(old, &pauses{total: old.until(now), since: now, open: open}) {
			c.call.Paused(delta)
			return
		}
	}
}

// postpone moves c.due on if pauses have earned the call more time, or if the parent's deadline no longer
// counts because it was canceled. The lane's lock is held.
func (c *Context[C]) postpone(now time.Duration) bool {
	p := c.pauses()
	if p == nil && !errors.Is(c.parent.Err(), context.Canceled) {
		return false
	}
	due := c.start + c.timeout + p.until(now)
	if p.paused() {
		// The pause may end at any moment, but there is no need to look more often than this.
		due = min(max(due, now+c.timeout/16+1), p.since+c.timeout)
	}
	c.due = max(due, c.start+c.timeout)
	return c.due > now
}
