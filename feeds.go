package seawall

import (
	"context"
	"log/slog"

	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/health"
	"github.com/seawall-go/seawall/stream"
)

// Feeds are the streams of an [Engine] or of one [Command]. A subscriber has its own goroutine and
// bounded queue, and can neither slow a call nor harm another subscriber: see package stream.
type Feeds struct {
	engine *Engine
	name   string // of the command, or "" for all
}

// Events has everything that is counted, each within 100 ms of when it happened.
func (f *Feeds) Events() stream.Feed[stream.Event] { return f.engine.monitor.Events.Feed(f.name) }

// Buckets has each bucket of counts, soon after it ends.
func (f *Feeds) Buckets() stream.Feed[health.Bucket] { return f.engine.monitor.Buckets.Feed(f.name) }

// Snapshots has a command's health every SnapshotInterval, even while it is idle.
func (f *Feeds) Snapshots() stream.Feed[health.Snapshot] {
	return f.engine.monitor.Snapshots.Feed(f.name)
}

// Transitions has each change of a breaker's state, in order.
func (f *Feeds) Transitions() stream.Feed[breaker.Transition] {
	return f.engine.transitions.Feed(f.name)
}

// LogTransitions writes each transition to log, or if that is nil to the engine's logger, until ctx
// ends or the engine closes. A trip or a forced opening is a warning, and a failed probe and the
// half-open state before it, which repeat throughout an outage, are at level Info like the rest.
func (f *Feeds) LogTransitions(ctx context.Context, log *slog.Logger) (*stream.Subscription, error) {
	if log == nil {
		log = f.engine.Logger()
	}
	return f.Transitions().Subscribe(ctx, "transition log", func(t breaker.Transition) {
		level := slog.LevelInfo
		if t.To.Refusing() && !t.From.Refusing() {
			level = slog.LevelWarn
		}
		log.LogAttrs(ctx, level, "circuit "+t.To.String(),
			slog.String("command", t.Command), slog.String("from", t.From.String()), slog.String("to", t.To.String()),
			slog.String("cause", string(t.Reason.Cause)), slog.String("reason", t.Reason.String()))
	})
}
