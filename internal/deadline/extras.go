package deadline

import (
	"context"
	"time"

	"github.com/seawall-go/seawall/stream"
)

// extras are the parts of a Context that most calls never need. Its lock guards them.
type extras struct {
	clock    Clock // with the pauses that are over
	pausing  bool
	pausedAt time.Duration

	reported chan struct{} // closed once an overrun has been reported
	wake     chan<- struct{}
	due      time.Duration // when the watch was to look, before Wake made that earlier
	unlink   func() bool   // from the parent, if a relay does that
	follower func(stream.Record)
	held     Held
	stream   Stream
	failure  error
	told     bool // the outcome is known, so it is too late for a follower
	settled  bool // the trial's result is in failure
}

// A Clock is how a call has spent its time.
type Clock struct {
	// Paused is the time for which it waited for its own caller, and Queued that for a slot.
	Paused, Queued time.Duration
	// Attempt and Kind say which attempt of its call it is.
	Attempt uint8
	Kind    stream.Kind
	// Stalled means that it is waiting for its own caller now, or was when it overran.
	Stalled bool
	// TimedOut means that the watch finds it past its timeout, and Overran that the watch has reported it.
	TimedOut, Overran bool
	// OnTrial means that a lease has asked for its outcome to be held. See [Context.Hold].
	OnTrial bool
}

// lock locks c, and returns its extras.
func (c *Context) lock() *extras {
	c.mutex().Lock()
	return c.extra()
}

// extra returns c's extras. c's lock is held.
func (c *Context) extra() *extras {
	b := c.backing.Load()
	if b.extras.Load() == nil {
		b.extras.Store(new(extras))
	}
	return b.extras.Load()
}

func (x *extras) clockAt(now time.Duration) Clock {
	clock := x.clock
	if x.pausing {
		clock.Paused, clock.Stalled = clock.Paused+max(now-x.pausedAt, 0), true
	}
	return clock
}

func (c *Context) finishExtras(state uint32, now time.Duration) Clock {
	x := c.lock()
	clock, reported, pausing := x.clockAt(now), x.reported, x.pausing
	c.mutex().Unlock()
	if pausing {
		c.Resume()
	}
	if clock.Overran = state&overran != 0; clock.Overran {
		<-reported // so that the caller's next call sees what this one did to the circuit
	}
	clock.OnTrial, clock.Stalled = state&onTrial != 0, clock.Stalled && state&committed == 0
	return clock
}

// Wake has c send on wake, if there is room, when its timeout ends it. Unlike Done, that makes no standard
// context. If after is not negative, it also sends when the call is that old.
func (c *Context) Wake(wake chan<- struct{}, after time.Duration) {
	x := c.lock()
	defer c.mutex().Unlock()
	if x.wake = wake; c.Expired() {
		x.signal()
	} else if after >= 0 {
		x.due = c.lane.hasten(c, c.start+after)
	}
}

func (x *extras) signal() {
	select {
	case x.wake <- struct{}{}:
	default:
	}
}

// Expired reports whether c's timeout has ended it.
func (c *Context) Expired() bool { return c.state.Load()&expired != 0 }

// Follow has fn told the outcome of the attempt that passed ctx to its function, once. It reports false
// if it is too late for that, or if ctx is no such context.
func Follow(ctx context.Context, fn func(stream.Record)) bool {
	c, ok := ctx.(interface {
		follow(func(stream.Record)) bool
	})
	return ok && c.follow(fn)
}

func (c *Context) follow(fn func(stream.Record)) bool {
	x := c.lock()
	defer c.mutex().Unlock()
	if x.told || c.state.Load()&finished != 0 {
		return false
	}
	x.follower = fn
	return true
}

// Tell gives the attempt's outcome to its follower, if it has one.
func (c *Context) Tell(r *stream.Record) {
	if c.hasExtras() {
		c.tell(r)
	}
}

func (c *Context) tell(r *stream.Record) {
	x := c.lock()
	follower := x.follower
	x.follower, x.told = nil, true
	c.mutex().Unlock()
	if follower != nil {
		follower(*r)
	}
}

// A Verdict is an error that ends a call with another attempt's outcome, latency and cause.
type Verdict struct{ stream.Record }

func (v *Verdict) Error() string { return v.Kind.String() }
