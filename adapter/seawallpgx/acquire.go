package seawallpgx

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/internal/guard"
	"github.com/seawall-go/seawall/internal/diagnose"
	"github.com/seawall-go/seawall/stream"
)

// An acquire is the context under which the pool finds a connection. Usually one is ready, and it does nothing.
type acquire struct {
	context.Context // the caller's
	tracer          *tracer
	pool            *pgxpool.Pool

	mu     sync.Mutex // the goroutine that connects shares the context
	looked bool       // Done has been called
	wait   *guard.Wait
	call   *guard.Call // while the circuit is open, or the pool pings; it overrules wait
}

// Done starts the wait when it is called again. The pool looks once before it tries, and after that only to block.
func (a *acquire) Done() <-chan struct{} {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.looked && a.wait == nil && a.call == nil {
		a.wait = guard.NewWait(a.Context, a.tracer.cmd, int(a.pool.Stat().MaxConns()))
	}
	a.looked = true
	return a.current().Done()
}

func (a *acquire) Err() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.call != nil && a.call.TimedOut(a.call.Context()) {
		return seawall.ErrTimeout
	}
	return a.current().Err()
}

func (a *acquire) Value(key any) any {
	if key == (acquireKey{a.tracer}) {
		return a
	}
	return a.Context.Value(key)
}

// current returns the context that ends the acquire. a.mu is held.
func (a *acquire) current() context.Context {
	switch {
	case a.call != nil:
		return a.call.Context()
	case a.wait != nil:
		return a.wait
	default:
		return a.Context
	}
}

// cutAcquire gives ErrTimeout, and not pgx's own error, to the caller that waits for the connect whose context is ctx.
func (t *tracer) cutAcquire(ctx context.Context) {
	a, ok := ctx.Value(acquireKey{t}).(*acquire)
	if !ok {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.wait != nil {
		a.wait.Cut(fmt.Errorf("seawall: %s: connecting: %w", t.cmd.Name(), seawall.ErrTimeout))
	}
}

// TraceAcquireStart refuses while the whole database is cut off. That must happen here, since pgx destroys a
// connection whose BEGIN is refused.
func (t *tracer) TraceAcquireStart(ctx context.Context, pool *pgxpool.Pool, _ pgxpool.TraceAcquireStartData) context.Context {
	a := &acquire{Context: ctx, tracer: t, pool: pool}
	if t.cmd.State().Refusing() {
		a.call = new(guard.Call)
		if err := a.call.Begin(ctx, t.cmd, guard.Operation{}); err != nil {
			return refuse(ctx, acquireKey{t}, err)
		}
	}
	return a
}

// timePing starts the timeout if the pool is about to ping an idle connection.
func (t *tracer) timePing(ctx context.Context, params pgxpool.ShouldPingParams) bool {
	if !t.shouldPing(ctx, params) {
		return false
	}
	if a, ok := ctx.Value(acquireKey{t}).(*acquire); ok {
		a.mu.Lock()
		defer a.mu.Unlock()
		if a.call == nil {
			a.call = new(guard.Call)
			a.call.Continue(a.Context, t.cmd, guard.Operation{})
		}
	}
	return true
}

func (t *tracer) TraceAcquireEnd(ctx context.Context, _ *pgxpool.Pool, data pgxpool.TraceAcquireEndData) {
	a, ok := ctx.Value(acquireKey{t}).(*acquire)
	if !ok {
		return
	}
	a.mu.Lock()
	call, wait := a.call, a.wait
	a.mu.Unlock()
	if wait != nil {
		defer wait.Close()
	}
	switch {
	case call != nil:
		_ = call.EndStep(call.Context(), data.Err)
	case wait != nil && errors.Is(data.Err, context.DeadlineExceeded) && wait.Err() != nil && wait.Stuck():
		t.cmd.Record(stream.Record{
			Kind: stream.Timeout | stream.ErrorReturned, Latency: time.Since(wait.Start), Err: data.Err, Cause: diagnose.Timeout,
		})
	}
}

// TraceRelease ends a query whose rows were never closed.
func (t *tracer) TraceRelease(_ *pgxpool.Pool, data pgxpool.TraceReleaseData) {
	if l := t.linkOf(data.Conn); l != nil {
		if s := l.current.Swap(nil); s != nil {
			s.Discard()
		}
	}
}
