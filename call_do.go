package seawall

import (
	"context"
	"reflect"

	"github.com/seawall-go/seawall/stream"
)

// Do calls fn through the command, and returns what fn or the fallback returned. The context that fn
// gets ends at the timeout. It also ends when fn returns, unless the result is still open, as rows, a
// transaction or an HTTP response are. With Timeout Off and no hedging, it ends only with ctx.
func Do[T any](ctx context.Context, c *Command, fn func(context.Context) (T, error), options ...Option[T]) (T, error) {
	k := call[T]{cmd: c, do: fn}
	k.apply(options)
	v, _, err := k.execute(ctx)
	return v, err
}

// Run is [Do] for a function with no result.
//
//go:noinline
func (c *Command) Run(ctx context.Context, fn func(context.Context) error) error {
	// Inlined into another package, k would escape, since the compiler loses track of generic callees.
	k := call[struct{}]{cmd: c, run: fn}
	_, _, err := k.execute(ctx)
	return err
}

// RunOnce is Run with no retry and no hedge, for work that is not safe to repeat.
//
//go:noinline
func (c *Command) RunOnce(ctx context.Context, fn func(context.Context) error) error {
	k := call[struct{}]{cmd: c, run: fn, Option: NoRetry[struct{}]()}
	_, _, err := k.execute(ctx)
	return err
}

// An Option changes one call whose result is a T.
type Option[T any] struct {
	fallback func(context.Context, error) (T, error)
	value    T
	release  func(T)
	retryIf  func(error) bool
	set      uint8
}

const (
	hasFallback = 1 << iota
	noRetry
	shared // by several callers, each of which falls back for itself
)

// Fallback has fn answer when the call fails, times out, is rejected or is short-circuited. It gets the
// caller's context and that error. If it fails too, the call's error unwraps to both.
func Fallback[T any](fn func(ctx context.Context, cause error) (T, error)) Option[T] {
	if fn == nil {
		return Option[T]{}
	}
	return Option[T]{fallback: fn, set: hasFallback}
}

// FallbackValue is a [Fallback] that always answers with v.
func FallbackValue[T any](v T) Option[T] { return Option[T]{value: v, set: hasFallback} }

// Release has fn dispose of each result that the caller will not get: one that came after the caller
// had left, or that came with an error and was replaced by a retry or a fallback. A zero T that came
// with an error is not a result.
func Release[T any](fn func(T)) Option[T] { return Option[T]{release: fn} }

// NoRetry limits the call to one attempt, with no hedge, for work that is not safe to repeat.
func NoRetry[T any]() Option[T] { return Option[T]{set: noRetry} }

// RetryIf limits retries to the errors that fn accepts, and rules out a hedge. It is for work that is safe
// to repeat only after some failures, such as a write whose connection was refused.
func RetryIf[T any](fn func(error) bool) Option[T] { return Option[T]{retryIf: fn} }

// A call is a function and its options. It has both forms of function, because wrapping one in the
// other would allocate.
type call[T any] struct {
	cmd *Command
	do  func(context.Context) (T, error)
	run func(context.Context) error
	Option[T]
}

func (k *call[T]) apply(options []Option[T]) {
	for i := range options {
		o := &options[i]
		if o.set&hasFallback != 0 {
			k.fallback, k.value = o.fallback, o.value
		}
		if o.release != nil {
			k.release = o.release
		}
		if o.retryIf != nil {
			k.retryIf = o.retryIf
		}
		k.set |= o.set
	}
}

// execute is the call path below the request cache. It also returns how the last attempt ended.
func (k *call[T]) execute(ctx context.Context) (v T, outcome stream.Kind, err error) {
	s := k.cmd.settings.Load()
	retries, hedges := s.Attempts > 1 && k.set&noRetry == 0, k.hedges(s)
	var a attempt // a literal would be built aside and then copied
	a.cmd, a.settings, a.parent = k.cmd, s, ctx
	a.final, a.ownContext = !retries && k.set&(hasFallback|shared) == 0, hedges
	if retries || hedges {
		k.cmd.retries.earn(s)
	}
	if err = a.begin(); err == nil {
		v, err = k.try(&a)
	}
	if retries {
		v, err = k.retry(&a, v, err)
	}
	if err != nil && !a.final && k.set&shared == 0 {
		v, err = k.fallBack(&a, v, err)
	}
	return v, a.record.Kind, err
}

// try runs the function in an attempt that has begun, and ends the attempt.
func (k *call[T]) try(a *attempt) (T, error) {
	if a.settings.Isolation == Goroutine || k.hedges(a.settings) {
		return k.race(a)
	}
	defer a.abort()
	v, err := k.invoke(a.context())
	if k.do != nil {
		err = keep(a, v, err)
	}
	return v, a.end(err)
}

func (k *call[T]) invoke(ctx context.Context) (v T, err error) {
	if k.run != nil {
		return v, k.run(ctx)
	}
	return k.do(ctx)
}

// discard releases a result that came with err, and that the caller will not get.
func (k *call[T]) discard(v T, err error) {
	if k.release != nil && (err == nil || !isZero(new(v))) {
		k.release(v)
	}
}

func isZero[T any](v *T) bool { return reflect.ValueOf(v).Elem().IsZero() }
