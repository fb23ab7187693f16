package seawallpgx

import (
	"context"
	"errors"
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
	ends            context.Context // gives Done and Err; only the caller's goroutine uses it
	call            *timed          // while the circuit is open, or the pool pings
	wait            *guard.Wait     // if no connection was idle
	waitStart       time.Time
}

func (a *acquire) Done() <-chan struct{} { return a.ends.Done() }
func (a *acquire) Err() error            { return a.ends.Err() }

func (a *acquire) Value(key any) any {
	if key == (acquireKey{a.tracer}) {
		return a
	}
	return a.Context.Value(key)
}

// TraceAcquireStart refuses while the whole database is cut off. That must happen here, since pgx destroys a
// connection whose BEGIN is refused.
func (t *tracer) TraceAcquireStart(ctx context.Context, pool *pgxpool.Pool, _ pgxpool.TraceAcquireStartData) context.Context {
	a := &acquire{Context: ctx, tracer: t, ends: ctx}
	if t.cmd.State().Refusing() {
		call := new(timed)
		if err := call.Begin(ctx, t.cmd, guard.Operation{}); err != nil {
			a.ends = refuse(ctx, err)
		} else {
			a.call, a.ends = call, call.start()
		}
	} else if stat := pool.Stat(); stat.IdleConns() == 0 {
		a.wait, a.waitStart = guard.NewWait(ctx, t.cmd, int(stat.MaxConns())), time.Now()
		a.ends = a.wait
	}
	return a
}

// timePing starts the timeout if the pool is about to ping an idle connection.
func (t *tracer) timePing(ctx context.Context, params pgxpool.ShouldPingParams) bool {
	pings := t.shouldPing(ctx, params)
	if a, ok := ctx.Value(acquireKey{t}).(*acquire); pings && ok && a.call == nil {
		a.call = new(timed)
		a.call.Continue(a.Context, t.cmd, guard.Operation{})
		a.ends = a.call.start()
	}
	return pings
}

func (t *tracer) TraceAcquireEnd(ctx context.Context, _ *pgxpool.Pool, data pgxpool.TraceAcquireEndData) {
	a, ok := ctx.Value(acquireKey{t}).(*acquire)
	if !ok {
		return
	}
	if a.wait != nil {
		defer a.wait.Close()
	}
	switch {
	case a.call != nil:
		_ = a.call.EndStep(a.call.ctx, data.Err)
	case a.wait != nil && errors.Is(data.Err, context.DeadlineExceeded) && a.wait.Err() != nil && a.wait.Stuck():
		t.cmd.Record(stream.Record{
			Kind: stream.Timeout | stream.ErrorReturned, Latency: time.Since(a.waitStart), Err: seawall.ErrTimeout, Cause: diagnose.Timeout,
		})
	}
}

// TraceRelease ends a query whose rows were never closed.
func (t *tracer) TraceRelease(_ *pgxpool.Pool, data pgxpool.TraceReleaseData) {
	if l := t.linkOf(data.Conn); l != nil && l.current.Load() != nil {
		l.current.Swap(nil).Discard()
	}
}
