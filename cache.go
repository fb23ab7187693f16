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
// while the call is in flight share it, however it ends. It runs on a goroutine of its own, with the
// first caller's context values, until it ends or the last of them has left.
func Cached[T any, K comparable](
	ctx context.Context, c *Command, key K, fn func(context.Context) (T, error), options ...Option[T],
) (T, error) {
	s := scope.From(ctx)
	if s == nil || c.settings.Load().Cache == Off || ctx.Err() != nil {
		return Do(ctx, c, fn, options...)
	}
	k := call[T]{cmd: c, do: fn}
	k.apply(options)
	v, hit, err := scope.Share(ctx, s, scope.Key{Owner: c, Name: key}, scope.Work[T]{Do: k.execute, Ended: k.sharedEnded})
	if hit {
		c.note(stream.CacheHit)
	}
	return v, err
}

func (k *call[T]) sharedEnded(r *flight.Result[T], unwanted bool) {
	defer k.cmd.contain("the release of a late result")
	switch {
	case r.Panic != nil:
		k.cmd.logPanic("a cached call", r.Panic.Value, r.Panic.Stack)
	case unwanted:
		k.discard(r.Value, r.Err)
	}
}

// Invalidate makes ctx's request scope forget the command's result for key, as is needed after a write.
func Invalidate[K comparable](ctx context.Context, c *Command, key K) {
	if s := scope.From(ctx); s != nil {
		s.Forget(scope.Key{Owner: c, Name: key})
	}
}
