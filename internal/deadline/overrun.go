package deadline

import (
	"context"
	"time"

	"github.com/seawall-go/seawall/stream"
)

// A Call is what a watch tells about a context's fate. Only Paused runs under a lock.
type Call interface {
	// Judge gives the outcome of a call that has not returned by its timeout, or by its caller's deadline.
	Judge(parent context.Context, start, now time.Duration, clock Clock, stopped bool) stream.Record
	// Overrun reports that outcome, at most once, if the call has still not returned, and then calls done.
	Overrun(r *stream.Record, done func())
	// Paused reports that the call's clock has stopped, or has started again.
	Paused(bool)
}

// check is the watch's look at a context that is due.
func (c *Context) check(now time.Duration) {
	switch state := c.state.Load(); {
	case state&finished == 0:
		c.checkRunning(now)
	case state&onTrial != 0:
		go c.endTrial(now) // that runs hooks, which must not hold up the watch
	case c.Timeout >= 0:
		c.expire()
	default:
		x := c.lock()
		defer c.mutex().Unlock()
		if x.unlink != nil {
			x.unlink()
		}
	}
}

func (c *Context) checkRunning(now time.Duration) {
	x := c.lock()
	if due := x.due; due > now {
		x.signal()
		c.mutex().Unlock()
		c.lane.postpone(c, due)
		return
	}
	clock, timeoutAt := x.clockAt(now), c.timeoutAt(x, now)
	if x.reported == nil {
		x.reported = make(chan struct{})
	}
	c.mutex().Unlock()

	timedOut, claimed := now >= timeoutAt, false
	clock.TimedOut = timedOut
	var r stream.Record
	if c.state.Load()&overran == 0 {
		// Before the timeout, a call that the dependency is not to blame for can wait for its return.
		r = c.Call.Judge(c.parent, c.start, now, clock, c.Stopped(now))
		claimed = (timedOut || r.Kind.Has(stream.Timeout)) && c.claimOverrun(x, clock)
	}
	if timedOut {
		c.expire()
	} else {
		c.lane.postpone(c, timeoutAt)
	}
	if claimed {
		c.Call.Overrun(&r, func() {
			c.tell(&r)
			close(x.reported)
		})
	}
}

func (c *Context) claimOverrun(x *extras, clock Clock) bool {
	c.mutex().Lock()
	defer c.mutex().Unlock()
	claimed := c.claim(overran, finished)
	x.clock.Stalled = claimed && clock.Stalled
	return claimed
}

// timeoutAt is when the call times out or, during a pause, when to look again. c's lock is held.
func (c *Context) timeoutAt(x *extras, now time.Duration) time.Duration {
	if c.Timeout < 0 {
		return never
	}
	due := c.start + c.Timeout + x.clockAt(now).Paused
	if x.pausing {
		// The pause may end at any moment, but there is no need to look more often than this.
		return min(max(due, now+c.Timeout/16+1), x.pausedAt+c.Timeout)
	}
	return due
}

func (c *Context) expire() {
	c.end(expired, 0)
	x := c.lock()
	defer c.mutex().Unlock()
	x.signal()
}

// Stopped reports whether our own process stood still for a good part of the call, up to now.
func (c *Context) Stopped(now time.Duration) bool {
	stall := stall{time.Duration(c.lane.wake.Load()), now}
	if latest := c.lane.stall.Load(); stall.to-stall.from < minStall && latest != nil {
		stall = *latest
	}
	return stall.to-max(stall.from, c.start) >= max(minStall, (now-c.start)/4)
}
