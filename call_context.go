package seawall

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seawall-go/seawall/internal/label"
)

// A lazyContext is the state of a Call's context. It makes nothing until the work looks at it. From then on a
// standard context does the job, so children link to it as they do to any other.
type lazyContext struct {
	state atomic.Uint32
	once  sync.Once
	inner context.Context
	// cancel is a CancelFunc if inner has a deadline, and otherwise a CancelCauseFunc.
	cancel any
}

// The bits of lazyContext.state. They are only ever set.
const (
	backed   = 1 << iota // inner and cancel are set
	movable              // see StreamContext
	moved                // the timeout has been paused or lifted
	expired              // it has ended at the timeout
	returned             // it has ended with the call
	finished             // the call has ended, whether or not the context has
)

func (c *lazyContext) is(bits uint32) bool { return c.state.Load()&bits != 0 }

var errReturned = fmt.Errorf("seawall: the guarded function has returned, which ends its context: %w", context.Canceled)

// These stand behind a context that ends before anything has looked at it.
var (
	afterReturn = func() context.Context {
		ctx, cancel := context.WithCancelCause(context.Background())
		cancel(errReturned)
		return ctx
	}()
	afterTimeout = func() context.Context {
		ctx, cancel := context.WithDeadline(context.Background(), time.Time{})
		cancel()
		return ctx
	}()
)

// A callContext is a Call as a [context.Context].
type callContext Call

func (c *callContext) Deadline() (time.Time, bool) {
	if c.ctx.is(movable) {
		return c.parent.Deadline()
	}
	return (*Call)(c).Deadline()
}

// Deadline is when the call will be cut off, by its timeout or its caller's deadline, for an adapter that passes
// that on. After Pause or Answer it is only the caller's.
func (k *Call) Deadline() (time.Time, bool) {
	inherited, ok := k.parent.Deadline()
	if k.timeout() == Off || k.ctx.is(movable) && k.ctx.is(moved) {
		return inherited, ok
	}
	if own := (*callContext)(k).deadline(); !ok || own.Before(inherited) {
		return own, true
	}
	return inherited, true
}

func (c *callContext) deadline() time.Time { return c.cmd.engine.epoch.Add(c.start + c.timeout()) }

func (c *callContext) Done() <-chan struct{} { return c.standard().Done() }

func (c *callContext) Err() error {
	if !c.ctx.is(backed|expired|returned) && c.parent.Err() == nil {
		return nil
	}
	err := c.standard().Err()
	if err != nil && c.ctx.is(expired) {
		return context.DeadlineExceeded // a movable one was canceled
	}
	return err
}

// Value is also how the context package finds the standard context that children link to, and that has the cause.
func (c *callContext) Value(key any) any {
	if key == (label.OperationKey{}) {
		return nil // the calls that the work makes have operations of their own
	}
	state := c.ctx.state.Load()
	if state&backed == 0 {
		return c.parent.Value(key)
	}
	inner := c.ctx.inner
	if state&returned != 0 && errors.Is(inner.Err(), context.Canceled) {
		inner = afterReturn // a context with a deadline cannot be canceled with a cause
	}
	if v := inner.Value(key); v != nil || state&(returned|expired) == 0 {
		return v
	}
	return c.parent.Value(key)
}

// String keeps fmt from reading the fields, which would be a race.
func (c *callContext) String() string { return "seawall.WithTimeout(" + c.timeout().String() + ")" }

func (c *callContext) standard() context.Context {
	if !c.ctx.is(backed) {
		c.ctx.once.Do(c.back)
	}
	return c.ctx.inner
}

func (c *callContext) back() {
	switch lazy := &c.ctx; {
	case lazy.is(expired):
		lazy.inner = afterTimeout
	case lazy.is(returned):
		lazy.inner = afterReturn
	case lazy.is(movable), c.timeout() == Off && c.callerDue != 0:
		lazy.inner, lazy.cancel = context.WithCancelCause(c.parent)
	case c.timeout() == Off:
		c.followWeakly()
	default:
		lazy.inner, lazy.cancel = context.WithDeadline(c.parent, c.deadline()) //nolint:govet // see stop
	}
	c.ctx.stop(c.ctx.state.Or(backed)) // the call may have ended meanwhile
}

// followWeakly backs a context that has no deadline at all. An open result leaves it running, and a parent that
// lives for ever would keep every one. So it follows the parent only for as long as something refers to it.
func (c *callContext) followWeakly() {
	parent := c.parent
	inner, cancel := context.WithCancelCause(context.WithoutCancel(parent))
	unlink := context.AfterFunc(parent, func() { cancel(context.Cause(parent)) })
	if parent.Err() != nil {
		cancel(context.Cause(parent))
	}
	c.ctx.inner, c.ctx.cancel = inner, cancel
	runtime.AddCleanup(c, func(unlink func() bool) { unlink() }, unlink)
}

// stop ends the standard context, if state says that it has ended.
func (c *lazyContext) stop(state uint32) {
	switch cancel := c.cancel.(type) {
	case context.CancelFunc:
		if state&returned != 0 { // a timeout is left to its own timer, which gives the right error
			cancel()
		}
	case context.CancelCauseFunc:
		if state&expired != 0 {
			cancel(context.DeadlineExceeded)
		} else if state&returned != 0 {
			cancel(errReturned)
		}
	}
}

// mark sets bits, and ends the context if they say so. One that has ended stays as it is. k.mu is held.
func (k *Call) mark(bits uint32) {
	if k.ctx.is(expired) || k.parent.Err() != nil {
		bits &^= expired | returned
	}
	if k.ctx.state.Or(bits)&backed != 0 {
		k.ctx.stop(bits)
	}
}

func (k *Call) expireContext() { k.mark(expired) }

// endContext is for the end of the call. An open result keeps the context until its timeout. k.mu is held.
func (k *Call) endContext(timedOut, open bool) {
	switch {
	case timedOut:
		k.mark(finished | expired)
	case open && !k.ctx.is(movable):
		k.Context().Done() // from here on, only a standard context can keep its time
		k.mark(finished)
	default:
		k.mark(finished | returned)
	}
}
