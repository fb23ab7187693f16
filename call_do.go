package seawall

import (
	"context"

	"github.com/seawall-go/seawall/internal/hop"
	"github.com/seawall-go/seawall/stream"
)

// Do calls fn through the command, and returns what fn or the fallback returned. The context that fn
// gets ends at the timeout. It also ends when fn returns, unless the result is still open, as rows, a
// transaction or anything that holds an io.Closer is. With Timeout Off and no hedging, it ends only with ctx.
func Do[T any](ctx context.Context, c *Command, fn func(context.Context) (T, error), options ...Option[T]) (T, error) {
	j := job[T]{cmd: c, do: fn}
	j.apply(options)
	v, e := j.execute(ctx)
	return v, e.err
}

// DoCall is [Do] for an adapter, whose function gets each attempt's [Call]. If fn returns true for more, its
// answer has begun and goes on. That is reported as by [Call.Answer], and whoever gets the result must call
// [Call.End], as must a [Release] function. fn itself may call only Answer, for a stream
// whose first answer can rightly take hours.
func DoCall[T any](ctx context.Context, c *Command, fn func(*Call) (v T, more bool, err error), options ...Option[T]) (T, error) {
	j := job[T]{cmd: c, adapt: fn}
	j.apply(options)
	v, e := j.execute(ctx)
	return v, e.err
}

// Run is [Do] for a function with no result.
//
//go:noinline
func (c *Command) Run(ctx context.Context, fn func(context.Context) error) error {
	// Inlined into another package, j would escape, since the compiler loses track of generic callees.
	j := job[struct{}]{cmd: c, run: fn}
	_, e := j.execute(ctx)
	return e.err
}

// RunOnce is Run with no retry and no hedge, for work that is not safe to repeat.
//
//go:noinline
func (c *Command) RunOnce(ctx context.Context, fn func(context.Context) error) error {
	j := job[struct{}]{cmd: c, run: fn, Option: NoRetry[struct{}]()}
	_, e := j.execute(ctx)
	return e.err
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

// A job is a call's function and its options. It has a field for each form of function, because wrapping one in
// another would allocate.
type job[T any] struct {
	cmd   *Command
	do    func(context.Context) (T, error)
	run   func(context.Context) error
	adapt func(*Call) (T, bool, error)
	Option[T]
}

func (j *job[T]) apply(options []Option[T]) {
	for i := range options {
		o := &options[i]
		if o.set&hasFallback != 0 {
			j.fallback, j.value = o.fallback, o.value
		}
		if o.release != nil {
			j.release = o.release
		}
		if o.retryIf != nil {
			j.retryIf = o.retryIf
		}
		j.set |= o.set
	}
}

// execute is the call path below the request cache.
func (j *job[T]) execute(ctx context.Context) (v T, e ending) {
	s := j.cmd.settings.Load()
	retries := s.Attempts > 1 && j.set&noRetry == 0
	var a attempt // a literal would be built aside and then copied
	a.cmd, a.settings, a.parent, a.number = j.cmd, s, ctx, 1
	a.hedged = s.hedges && j.set&noRetry == 0 && j.retryIf == nil
	a.repeatable = a.hedged || retries && j.retryIf == nil
	a.final = !retries && !a.hedged && j.set&(hasFallback|shared) == 0
	if retries || a.hedged {
		j.cmd.retries.earn(s)
	}
	if e = a.admit(); e.err == nil {
		v, e = j.try(&a)
	}
	if retries {
		v, e = j.retry(&a, v, e)
	}
	if e.err != nil && !a.final && j.set&shared == 0 {
		v, e.err = j.fallBack(&a, v, e)
	}
	if e.err != nil && !a.final { // a server further out may have to tell its own caller why
		hop.NoteLost(ctx, e.kind)
		if retries && e.retry && (a.number > 1 || j.retryIf == nil) {
			hop.NoteRetried(ctx)
		}
	}
	return v, e
}

// try runs the function in an attempt that has been admitted, and ends the attempt.
func (j *job[T]) try(a *attempt) (T, ending) {
	switch {
	case a.settings.Isolation == Goroutine || a.hedged:
		return j.race(a)
	case a.settings.Timeout == Off && a.callerDue == 0 && j.adapt == nil && !a.settings.drills():
		return j.tryUnwatched(a)
	}
	k, returned := a.begin(nil), false
	defer k.abort(&returned)
	v, more, err := j.invoke(k)
	returned = true
	return j.settle(k, v, more, err)
}

// tryUnwatched is try for an attempt that cannot time out. It needs no [Call], and so allocates nothing.
func (j *job[T]) tryUnwatched(a *attempt) (v T, _ ending) {
	returned := false
	defer a.abort(&returned)
	var err error
	if j.run != nil {
		err = j.run(a.parent)
	} else if v, err = j.do(a.parent); err == nil {
		_, err = inspect(&j.cmd.engine.openTypes, v, nil)
	}
	returned = true
	return v, a.finish(err)
}

func (j *job[T]) invoke(k *Call) (v T, more bool, err error) {
	if k.settings.drills() {
		if err = k.drill(k.parent, &k.attempt); err != nil {
			return v, false, err
		}
	}
	switch {
	case j.run != nil:
		err = j.run(k.Context())
	case j.do != nil:
		v, err = j.do(k.Context())
	default:
		return j.adapt(k)
	}
	return v, false, err
}

// settle reports what the function returned.
func (j *job[T]) settle(k *Call, v T, more bool, err error) (T, ending) {
	var open bool
	if !more && j.run == nil && !k.ctx.is(movable) {
		open, err = inspect(&j.cmd.engine.openTypes, v, err)
	}
	if err == nil && !open && j.adapt == nil && k.endQuickly() {
		return v, ending{kind: stream.Success}
	}
	e, cutOff := k.returned(err, more, open)
	if cutOff {
		j.discard(v, err)
		k.Discard()
		return *new(T), e
	}
	return v, e
}

// discard releases a result that came with err, and that the caller will not get.
func (j *job[T]) discard(v T, err error) {
	if j.release != nil && (err == nil || !isZero(new(v))) {
		j.release(v)
	}
}
