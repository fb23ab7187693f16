package seawall

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/seawall-go/seawall/internal/label"
)

// A lazyContext is the state of a Call's context. It makes nothing until the work looks at it. From then on a
// standard context does the job, so children link to it as they do to any other.
type lazyContext struct {
	backing atomic.Pointer[backing]
	state   atomic.Uint32
}

// A backing is the standard context behind a Call's.
type backing struct {
	context.Context
	cancel      context.CancelFunc      // if it has our deadline
	cancelCause context.CancelCauseFunc // if not
}

// The bits of lazyContext.state. They are only ever set.
const (
	movable  = 1 << iota // see StreamContext
	moved                // the timeout has been paused or lifted
	expired              // it has ended at the timeout
	returned             // it has ended with the call
	ownTimer             // the engine's watch has let go of the call
	finished             // the call has ended, whether or not the context has
)

func (c *lazyContext) is(bits uint32) bool { return c.state.Load()&bits != 0 }

var errReturned = fmt.Errorf("seawall: the guarded function has returned, which ends its context: %w", context.Canceled)

// These stand behind a context that ends before anything has looked at it.
var (
	afterReturn = func() *backing {
		ctx, cancel := context.WithCancelCause(context.Background())
		cancel(errReturned)
		return &backing{Context: ctx}
	}()
	afterTimeout = func() *backing {
		ctx, cancel := context.WithDeadline(context.Background(), time.Time{})
		cancel()
		return &backing{Context: ctx}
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
	if c.ctx.backing.Load() == nil && !c.ctx.is(expired|returned) && c.parent.Err() == nil {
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
	inner, state := c.ctx.backing.Load(), c.ctx.state.Load()
	if inner == nil {
		return c.parent.Value(key)
	}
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

// standard returns the standard context, and makes it if need be.
func (c *callContext) standard() *backing {
	if c.ctx.backing.Load() == nil {
		if b := c.newBacking(); !c.ctx.backing.CompareAndSwap(nil, b) {
			b.stop(returned)
		}
	}
	b := c.ctx.backing.Load()
	if c.ctx.is(expired | returned) {
		b.stop(c.ctx.state.Load()) // the call may have ended while b was being made
	}
	return b
}

func (c *callContext) newBacking() *backing {
	switch state := c.ctx.state.Load(); {
	case state&expired != 0:
		return afterTimeout
	case state&returned != 0:
		return afterReturn
	case state&movable != 0, c.callerDue != 0 && (c.timeout() == Off || c.callerDue < c.start+c.timeout()):
		// Under an earlier deadline WithDeadline would set no timer either, and that deadline may yet be lifted.
		ctx, cancel := context.WithCancelCause(c.parent)
		return &backing{Context: ctx, cancelCause: cancel}
	case c.timeout() == Off:
		return c.followWeakly()
	default:
		ctx, cancel := context.WithDeadline(c.parent, c.deadline())
		return &backing{Context: ctx, cancel: cancel}
	}
}

// followWeakly backs a context that has no deadline at all. An open result leaves it running, and a parent that
// lives for ever would keep every one. So it follows the parent only for as long as something refers to it.
func (c *callContext) followWeakly() *backing {
	parent := c.parent
	inner, cancel := context.WithCancelCause(context.WithoutCancel(parent))
	unlink := context.AfterFunc(parent, func() { cancel(context.Cause(parent)) })
	if parent.Err() != nil {
		cancel(context.Cause(parent))
	}
	runtime.AddCleanup(c, func(unlink func() bool) { unlink() }, unlink)
	return &backing{Context: inner, cancelCause: cancel}
}

// stop ends the standard context, if state says that it has ended.
func (b *backing) stop(state uint32) {
	switch {
	case state&returned != 0 && b.cancel != nil: // a timeout is left to its own timer, which gives the right error
		b.cancel()
	case state&returned != 0 && b.cancelCause != nil:
		b.cancelCause(errReturned)
	case state&expired != 0 && b.cancelCause != nil:
		b.cancelCause(context.DeadlineExceeded)
	}
}

// mark sets bits, and ends the context if they say so. One that has ended stays as it is. k.mu is held.
func (k *Call) mark(bits uint32) {
	if k.ctx.is(expired) || k.parent.Err() != nil {
		bits &^= expired | returned
	}
	k.ctx.state.Or(bits)
	if b := k.ctx.backing.Load(); b != nil {
		b.stop(bits)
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
