package seawall

import (
	"context"
	"errors"

	"github.com/seawall-go/seawall/internal/deadline"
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
	k := call[T]{cmd: c, do: fn}
	k.apply(options)
	k.set |= shared
	start := c.now()
	got, hit, err := scope.Share[answer[T]](ctx, s, scope.Key{Owner: c, Name: key}, sharedCall[T]{k})
	if err == nil {
		if hit {
			c.note(ctx, stream.CacheHit)
		}
		return got.value, nil
	}

	// End as Do would have, had this caller made the call alone.
	a := attempt{cmd: c, settings: c.settings.Load(), parent: ctx, record: stream.Record{Kind: got.outcome}}
	if a.record.Latency = c.now() - start; errors.Is(err, flight.ErrGoexit) {
		a.record.Kind = stream.Failure
	} else if got.outcome == 0 && a.missedDeadline() {
		a.record.Kind = stream.Timeout
		err = a.explain(err, new(deadline.Clock))
	}
	return k.fallBack(&a, got.value, err)
}

// An answer is what the callers of a shared call get, unless they leave first.
type answer[T any] struct {
	value   T
	outcome stream.Kind
}

// A sharedCall is a call as work that a request scope shares.
type sharedCall[T any] struct{ call[T] }

func (k sharedCall[T]) Do(ctx context.Context) (_ answer[T], keep bool, _ error) {
	v, outcome, err := k.execute(ctx)
	if err != nil {
		k.discard(v, err) // it could be released only once, so no caller may have it
		return answer[T]{outcome: outcome}, false, err
	}
	return answer[T]{v, outcome}, true, nil
}

func (k sharedCall[T]) Ended(r *flight.Result[answer[T]], unwanted bool) {
	defer k.cmd.contain("the release of a late result")
	switch {
	case r.Panic != nil:
		k.cmd.logPanic("a cached call", r.Panic.Value, r.Panic.Stack)
	case unwanted:
		k.discard(r.Value.value, r.Err)
	}
}

// Invalidate makes ctx's request scope forget the command's result for key, as is needed after a write.
func Invalidate[K comparable](ctx context.Context, c *Command, key K) {
	if s := scope.From(ctx); s != nil {
		s.Forget(scope.Key{Owner: c, Name: key})
	}
}
