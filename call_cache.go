package seawall

import (
	"context"

	"github.com/seawall-go/seawall/internal/flight"
	"github.com/seawall-go/seawall/internal/scope"
	"github.com/seawall-go/seawall/stream"
)

// WithRequestScope returns ctx with a new, empty request cache, which lives as long as the context.
func WithRequestScope(ctx context.Context) context.Context { return scope.With(ctx) }

// Cached is [Do], at most once for each key of a command within a request scope. With no scope it is
// just Do.
//
// Only the function's own successes are remembered, never errors or fallback values. Callers that ask
// while the call is in flight share it, and if it fails each uses its own fallback. It runs on a
// goroutine of its own, with the first caller's context values, until it ends or all have left.
func Cached[T any, K comparable](
	ctx context.Context, c *Command, key K, fn func(context.Context) (T, error), options ...Option[T],
) (T, error) {
	s := scope.From(ctx)
	if s == nil || c.settings.Load().Cache == Off || ctx.Err() != nil {
		return Do(ctx, c, fn, options...)
	}
	j := job[T]{cmd: c, do: fn}
	j.apply(options)
	j.set |= shared
	start := c.now()
	got, hit, err := scope.Share[answer[T]](ctx, s, scope.Key{Owner: c, Name: key}, sharedCall[T]{j})
	if err == nil {
		if hit {
			c.note(ctx, stream.CacheHit)
		}
		return got.value, nil
	}

	// End as Do would have, had this caller made the call alone.
	a := attempt{cmd: c, settings: c.settings.Load(), parent: ctx, start: start}
	e := got.ending
	if e.kind == 0 { // it has left, or the function called Goexit
		now := c.now()
		e = a.judge(new(stream.Record), err, &timing{now: now, latency: now - start})
	}
	return j.fallBack(&a, got.value, e)
}

// An answer is what the callers of a shared call get, unless they leave first.
type answer[T any] struct {
	value  T
	ending ending
}

// A sharedCall is a call as work that a request scope shares.
type sharedCall[T any] struct{ job[T] }

func (j sharedCall[T]) Do(ctx context.Context) (_ answer[T], keep bool, _ error) {
	v, e := j.execute(ctx)
	if e.err != nil {
		j.discard(v, e.err) // it could be released only once, so no caller may have it
		return answer[T]{ending: e}, false, e.err
	}
	return answer[T]{value: v}, true, nil
}

func (j sharedCall[T]) Ended(r *flight.Result[answer[T]], unwanted bool) {
	defer j.cmd.contain("the release of a late result")
	switch {
	case r.Panic != nil:
		j.cmd.logPanic("a cached call", r.Panic.Value, r.Panic.Stack)
	case unwanted:
		j.discard(r.Value.value, r.Err)
	}
}

// Invalidate makes ctx's request scope forget the command's result for key, as is needed after a write.
func Invalidate[K comparable](ctx context.Context, c *Command, key K) {
	if s := scope.From(ctx); s != nil {
		s.Forget(scope.Key{Owner: c, Name: key})
	}
}
