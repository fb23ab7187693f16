// Package flight runs a function on a goroutine of its own, for callers that may leave before it ends.
package flight

import (
	"context"
	"errors"
	"runtime/debug"
	"sync"
)

// ErrGoexit is the error of a function that called [runtime.Goexit].
var ErrGoexit = errors.New("seawall: the function called runtime.Goexit")

// A Result is how a function ended.
type Result[T any] struct {
	Value T
	Err   error
	Panic *Panic // nil unless it panicked
}

// A Panic is a recovered panic.
type Panic struct {
	Value any
	Stack string
}

// Get returns what the function returned, or panics as it did.
func (r *Result[T]) Get() (T, error) {
	if r.Panic != nil {
		panic(r.Panic.Value)
	}
	return r.Value, r.Err
}

// Run calls fn, stores how it ended in r, and then calls done, however it ended.
func (r *Result[T]) Run(fn func() (T, error), done func()) {
	r.Err = ErrGoexit
	defer func() {
		if p := recover(); p != nil {
			r.Panic = &Panic{Value: p, Stack: string(debug.Stack())}
		}
		done()
	}()
	r.Value, r.Err = fn()
}

// errOutOfTime is the cause when a crew's last waiter leaves because its deadline has passed.
var errOutOfTime = errors.New("seawall: the last waiter's deadline passed")

// OutOfTime reports whether ctx has passed its deadline, or belongs to a [Crew] whose last waiter did.
// That says more about the dependency than a caller that changed its mind.
func OutOfTime(ctx context.Context) bool {
	cause := context.Cause(ctx)                                                                                         // for a child of a stream's context, only this says so
	return errors.Is(ctx.Err(), context.DeadlineExceeded) || cause == context.DeadlineExceeded || cause == errOutOfTime //nolint:errorlint // a wrapped one is another call's error
}

// A Crew is the waiters for one piece of shared work, which is canceled when the last of them leaves.
// It is safe for concurrent use.
type Crew struct {
	cancel context.CancelCauseFunc

	mu      sync.Mutex
	waiters int
}

// Start makes c a crew of one, and returns the context for its work, which has ctx's values only.
func (c *Crew) Start(ctx context.Context) (work context.Context) {
	work, c.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	c.waiters = 1
	return work
}

// Join adds a waiter. It reports false if everyone has left, and so the work is canceled.
func (c *Crew) Join() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.waiters == 0 {
		return false
	}
	c.waiters++
	return true
}

// Leave removes a waiter whose context ended with err. It reports whether that was the last.
func (c *Crew) Leave(err error) (last bool) {
	c.mu.Lock()
	c.waiters--
	last = c.waiters == 0
	c.mu.Unlock()
	switch {
	case last && errors.Is(err, context.DeadlineExceeded):
		c.cancel(errOutOfTime)
	case last:
		c.cancel(nil)
	}
	return last
}
