// Package deadline gives calls a context with a timeout, and reports each call that overruns whether or
// not it ever returns.
//
// A call that never looks at its context pays a fraction of the cost of [context.WithTimeout]. Once it
// does, a standard context does the work, so children link to it as they do to any other.
package deadline

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// Bits of Context.state. They are only ever set, and at most one of those in ended.
const (
	expired       = 1 << iota // ended by its timeout
	returned                  // ended by Finish or Release
	followsParent             // ended with its parent
	backed                    // inner and cancel are set
	finished                  // the call has returned, or its caller has left
	overran                   // the watch has reported it, before it finished
	heaped                    // has been taken out of its lane's newest
	pausable                  // see Pausable
	leased                    // see Keep
	committed                 // see Lease.Commit
	onTrial                   // see Lease.Trial
	released                  // see Lease.Release

	ended = expired | returned | followsParent
)

// followOpenFor is how long an open result with no timeout still ends with its parent. After that the link is
// dropped, or a parent that lives for ever would keep every one of them.
const followOpenFor = time.Minute

// These contexts have ended. They supply the error and the cause of a Context that has ended in that way.
var (
	afterReturn = func() context.Context {
		ctx, cancel := context.WithCancelCause(context.Background())
		cancel(fmt.Errorf("seawall: the guarded function has returned, which ends its context: %w", context.Canceled))
		return ctx
	}()
	afterTimeout = func() context.Context {
		ctx, cancel := context.WithDeadline(context.Background(), time.Time{})
		cancel()
		return ctx
	}()
)

// Terms are what many calls have in common. They never change.
type Terms struct {
	Timeout time.Duration // negative for none
	Call    Call
}

// A Context ends at its timeout, with its parent, or when its call finishes, whichever is first. Its size
// shows in the cost of every call, so it holds only what all of them need.
type Context struct {
	*Terms
	parent  context.Context
	lane    *lane
	start   time.Duration
	due     time.Duration // when the watch next looks at it; changed under lane.mu
	state   atomic.Uint32
	place   int32 // in the heap, counted from 1
	backing atomic.Pointer[backing]
}

// A backing is the part of a Context that is made when it is first needed.
type backing struct {
	mu     sync.Mutex // held to set the next two, and for extras
	inner  context.Context
	cancel context.CancelFunc
	extras atomic.Pointer[extras]
}

func (c *Context) mutex() *sync.Mutex {
	if c.backing.Load() == nil {
		c.backing.CompareAndSwap(nil, new(backing))
	}
	return &c.backing.Load().mu
}

func (c *Context) hasExtras() bool {
	b := c.backing.Load()
	return b != nil && b.extras.Load() != nil
}

// Deadline implements [context.Context].
func (c *Context) Deadline() (time.Time, bool) {
	inherited, ok := c.parent.Deadline()
	if c.Timeout < 0 || c.state.Load()&leased != 0 {
		return inherited, ok
	}
	if own := c.deadline(); !ok || own.Before(inherited) {
		return own, true
	}
	return inherited, true
}

func (c *Context) deadline() time.Time { return c.lane.watch.epoch.Add(c.start + c.Timeout) }

// Done implements [context.Context].
func (c *Context) Done() <-chan struct{} { return c.standard().Done() }

// Err implements [context.Context].
func (c *Context) Err() error {
	if c.state.Load()&(ended|backed) == 0 && c.parent.Err() == nil {
		return nil
	}
	return c.standard().Err()
}

// Value implements [context.Context]. The context package also uses it to find the standard context
// that children link to, and that holds the cause.
func (c *Context) Value(key any) any {
	state := c.state.Load()
	if state&backed == 0 {
		return c.parent.Value(key)
	}
	if state&returned != 0 && errors.Is(c.backing.Load().inner.Err(), context.Canceled) {
		return c.valueAfter(afterReturn, key) // a context with a deadline cannot be canceled with a cause
	}
	if v := c.backing.Load().inner.Value(key); v != nil || state&(returned|expired) == 0 {
		return v
	}
	return c.parent.Value(key)
}

func (c *Context) valueAfter(ending context.Context, key any) any {
	if v := ending.Value(key); v != nil {
		return v
	}
	return c.parent.Value(key)
}

// String keeps fmt from reading the fields, which would be a race.
func (c *Context) String() string { return "seawall.WithTimeout(" + c.Timeout.String() + ")" }

// ending is the context whose error and cause c has, or will have if it does not end by itself first.
func (c *Context) ending(state uint32) context.Context {
	switch {
	case state&expired != 0:
		return afterTimeout
	case state&returned != 0:
		return afterReturn
	default:
		return c.parent
	}
}

// standard returns the standard context behind c, and makes it if need be.
func (c *Context) standard() context.Context {
	if c.state.Load()&backed == 0 {
		c.back()
	}
	return c.backing.Load().inner
}

func (c *Context) back() {
	c.mutex().Lock()
	b := c.backing.Load()
	defer b.mu.Unlock()
	state := c.state.Load()
	switch {
	case state&backed != 0:
		return
	case state&ended != 0 || c.parent.Err() != nil:
		b.inner, b.cancel = c.ending(c.end(followsParent, 0)), func() {}
	case c.Timeout < 0 && state&leased != 0:
		inner, cancel := context.WithCancelCause(c.parent)
		b.inner, b.cancel = inner, func() { cancel(context.Cause(afterReturn)) }
	case c.Timeout < 0 || state&pausable != 0 || c.parent.Done() == nil:
		b.inner, b.cancel = newRelay(c)
	default:
		inner, cancel := context.WithDeadline(c.parent, c.deadline())
		b.inner, b.cancel = inner, cancel
	}
	// Whoever ends c cancels inner only if it sees backed, so set that only along with what we have seen.
	for state = c.state.Load(); ; state = c.state.Load() {
		if c.stop(state); c.state.CompareAndSwap(state, state|backed) {
			return
		}
	}
}

// stop ends the standard context if c has ended in that state.
func (c *Context) stop(state uint32) {
	// A standard deadline is left to its own timer, which gives the right error.
	if state&returned != 0 || state&expired != 0 && (state&pausable != 0 || c.parent.Done() == nil) {
		c.backing.Load().cancel()
	}
}

// end sets flags, and ends c for the given reason unless it has ended or a lease holds it. It returns
// the new state.
func (c *Context) end(reason, flags uint32) uint32 {
	if reason != followsParent && c.parent.Err() != nil {
		reason = followsParent
	}
	for {
		old := c.state.Load()
		state := old | flags
		if old&ended == 0 && (state&(committed|released) != committed || reason == followsParent) {
			state |= reason
		}
		if c.state.CompareAndSwap(old, state) {
			if state&backed != 0 {
				c.stop(state)
			}
			return state
		}
	}
}

// Finish ends the watch on c's call at now. It also ends c, unless a lease is committed or the call's
// result is still open, in which case c lasts until its timeout. Call it once.
func (c *Context) Finish(now time.Duration, open bool) Clock {
	// Usually nothing has happened to it.
	if !open && now < c.start+c.Timeout && c.parent.Err() == nil && !c.hasExtras() {
		if state := c.state.Load() & backed; c.state.CompareAndSwap(state, state|returned|finished) {
			if state != 0 {
				c.backing.Load().cancel()
			}
			return Clock{}
		}
	}
	return c.finish(now, open)
}

func (c *Context) finish(now time.Duration, open bool) (clock Clock) {
	reason := uint32(returned)
	switch {
	case c.Timeout >= 0 && now >= c.start+c.Timeout:
		reason = expired
	case open && c.state.Load()&leased == 0:
		reason = 0
	}
	state := c.end(reason, finished)
	if c.hasExtras() {
		clock = c.finishExtras(state, now)
	}
	switch {
	case reason != 0 || state&ended != 0:
		if state&heaped != 0 {
			c.lane.remove(c)
		}
	case c.Timeout >= 0:
		c.lane.schedule(c, c.start+c.Timeout)
	default:
		c.standard()
		c.lane.schedule(c, now+followOpenFor)
	}
	return clock
}
