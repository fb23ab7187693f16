package breaker

import (
	"context"
	"log/slog"

	"github.com/seawall-go/seawall/health"
	"github.com/seawall-go/seawall/stream"
)

// Feeds are the streams of a group, or of one command in it. A subscriber has its own goroutine and
// bounded queue, and can neither slow a call nor harm another subscriber: see package stream.
type Feeds struct {
	group *Group
	name  string
}

// Feeds returns the feeds of the named command or, given "", of all.
func (g *Group) Feeds(name string) Feeds { return Feeds{g, name} }

// Events has everything that is counted, each within 100 ms of when it happened.
func (f *Feeds) Events() stream.Feed[stream.Event] { return f.group.events.Feed(f.name) }

// Buckets has each bucket of counts, soon after it ends.
func (f *Feeds) Buckets() stream.Feed[health.Bucket] { return f.group.buckets.Feed(f.name) }

// Snapshots has a command's health every SnapshotInterval, even while it is idle.
func (f *Feeds) Snapshots() stream.Feed[health.Snapshot] { return f.group.snapshots.Feed(f.name) }

// Transitions has each change of a breaker's state, in order.
func (f *Feeds) Transitions() stream.Feed[Transition] { return f.group.transitions.Feed(f.name) }

// LogTransitions writes each transition to log, or if that is nil to the engine's logger, until ctx
// ends or the engine closes. A trip or a forced opening is a warning. The rest are at level Info, even
// the failed probes that repeat throughout an outage.
func (f *Feeds) LogTransitions(ctx context.Context, log *slog.Logger) (*stream.Subscription, error) {
	if log == nil {
		log = f.group.log
	}
	return f.Transitions().Subscribe(ctx, "transition log", func(t Transition) {
		level := slog.LevelInfo
		if t.To.Refusing() && !t.From.Refusing() {
			level = slog.LevelWarn
		}
		attrs := []slog.Attr{
			slog.String("command", t.Command), slog.String("from", t.From.String()), slog.String("to", t.To.String()),
			slog.String("cause", string(t.Reason.Cause)), slog.String("reason", t.Reason.String()),
		}
		if len(t.Causes) > 0 {
			attrs = append(attrs, slog.String("error", t.Causes[0].Text))
		}
		if len(t.CutOff) > 0 {
			attrs = append(attrs, slog.String("cut_off", t.CutOff.String()))
		}
		log.LogAttrs(ctx, level, "circuit "+t.To.String(), attrs...)
	})
}
