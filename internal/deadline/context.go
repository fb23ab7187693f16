// Package deadline gives calls a context with a timeout, at a fraction of the cost of
// [context.WithTimeout], and reports each call that overruns whether or not it ever returns.
package deadline

import (
	"context"
	"sync/atomic"
	"time"
)

// Bits of Context.state. They are only ever set, and at most one of those in ended.
const (
	expired       = 1 << iota // ended by its timeout
	canceled                  // ended by Finish or Release
	followsParent             // ended with its parent
	finished                  // the call has returned, or its caller has left
	overran                   // the watch reported it; excludes being finished first
	stalled                   // overran while paused
	heaped                    // has been put in its lane's heap
	leased                    // see Keep
	committed                 // see Lease.Commit
	released                  // see Lease.Release

	ended = expired | canceled | followsParent
)

// A Context ends at its timeout, with its parent, or when its call finishes, whichever is first.
//
// Most calls never ask for Done, so the channel and the link to the parent's cancellation are made
// only then. Until that, Err asks the parent.
type Context[C Call] struct {
	parent  context.Context
	lane    *lane[C]
	start   time.Duration
	timeout time.Duration
	due     time.Duration // when the watch next looks at it; changed only under lane.mu, once heaped
	signal  atomic.Pointer[signal]
	state   atomic.Uint32
	index   int32 // in the heap
	call    C
}

// A signal is the part of a Context that is made when something first waits for it. It is kept out of the
// Context, and small, because the size of each shows in the cost of a call.
type signal struct {
	done   <-chan struct{} // borrowed from a standard child of the parent
	cancel context.CancelFunc
	extras atomic.Pointer[extras]
}

// Deadline implements [context.Context].
func (c *Context[C]) Deadline() (time.Time, bool) {
	inherited, ok := c.parent.Deadline()
	own := c.lane.watch.epoch.Add(c.start + c.timeout)
	if c.state.Load()&leased != 0 || ok && inherited.Before(own) {
		return inherited, ok
	}
	return own, true
}

// Done implements [context.Context].
func (c *Context[C]) Done() <-chan struct{} { return c.signaled().done }

// Err implements [context.Context].
func (c *Context[C]) Err() error {
	state := c.state.Load()
	if state&ended == 0 {
		if c.parent.Err() == nil {
			return nil
		}
		state = c.update(followsParent, 0)
	}
	c.notify() // Done must be closed by the time Err is not nil
	switch {
	case state&expired != 0:
		return context.DeadlineExceeded
	case state&canceled != 0:
		return context.Canceled
	default:
		return c.parent.Err()
	}
}

// Value implements [context.Context].
func (c *Context[C]) Value(key any) any {
	if c.state.Load()&(expired|canceled) != 0 {
		// context.Cause asks through Value, and must not find a cause that the parent gained later.
		return context.WithoutCancel(c.parent).Value(key)
	}
	return c.parent.Value(key)
}

// String keeps fmt from reading the fields, which would be a race.
func (c *Context[C]) String() string { return "seawall.WithTimeout(" + c.timeout.String() + ")" }

func (c *Context[C]) signaled() *signal {
	s := c.signal.Load()
	if s != nil {
		return s
	}
	inner, cancel := context.WithCancel(c.parent)
	if s = (&signal{done: inner.Done(), cancel: cancel}); !c.signal.CompareAndSwap(nil, s) {
		cancel()
		s = c.signal.Load()
	}
	// Whoever ends c sets its state and then looks for a signal, so one of us sees the other.
	if c.state.Load()&ended != 0 {
		s.cancel()
	}
	return s
}

// notify tells whoever is waiting that c has ended. As under the standard contexts, its children have
// then ended too.
func (c *Context[C]) notify() {
	if s := c.signal.Load(); s != nil {
		s.cancel()
		s.extras.Load().cancelChildren()
	}
}

// update sets flags, and ends c for the given reason unless it has ended or is exempt. It returns the
// new state.
func (c *Context[C]) update(reason, flags uint32) uint32 {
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
			return state
		}
	}
}

// A Result is how a call stood when it finished.
type Result struct {
	// Overran means that the watch has reported the call, and that Overrun has returned.
	Overran bool
	// Stalled means that it overran or gave up in the middle of a pause.
	Stalled bool
	// Paused is the time for which its clock was stopped.
	Paused time.Duration
}

// Finish ends the watch on c at now, and ends c unless a lease is committed. Call it once.
func (c *Context[C]) Finish(now time.Duration) Result {
	reason := uint32(canceled)
	if now >= c.start+c.timeout {
		reason = expired
	}
	// Usually nothing has happened to it yet.
	state := reason | finished
	if c.parent.Err() != nil || !c.state.CompareAndSwap(0, state) {
		state = c.update(reason, finished)
	}
	result := Result{Overran: state&overran != 0, Stalled: state&stalled != 0}
	if c.signal.Load() != nil {
		if p := c.pauses(); p != nil {
			result.Paused, result.Stalled = p.until(now), result.Stalled || p.open && state&committed == 0
			c.Resume()
		}
		if state&ended != 0 {
			c.notify()
		}
	}
	if state&heaped != 0 {
		c.lane.remove(c)
	}
	return result
}
