package seawall

import (
	"context"
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/seawall-go/seawall/stream"
)

// A notice is a kind of trouble that does not open the circuit, and so would otherwise never be logged.
type notice int

const (
	noticeRejected notice = iota
	noticeLocal
	noticeCanceled
	noticeOverrun
	numNotices

	// noticeEvery is how often a command logs each kind at most.
	noticeEvery = time.Minute
)

// logExcused writes a throttled line about an attempt that was lost, and that the circuit ignores.
func (c *Command) logExcused(r *stream.Record) {
	switch {
	case r.Kind.Has(stream.Rejected) && c.mayLog(noticeRejected, r.At):
		c.log(slog.LevelWarn, "seawall: calls are being rejected", "error", r.Err)
	case r.Kind.Has(stream.Local) && c.mayLog(noticeLocal, r.At):
		c.log(slog.LevelWarn, "seawall: calls are failing on our own side, which does not count against the dependency",
			"cause", r.Cause, "error", r.Err)
	case r.Kind.Has(stream.Canceled) && r.Err != nil && c.mayLog(noticeCanceled, r.At):
		c.log(slog.LevelInfo, "seawall: callers are leaving before an answer, which does not count against the dependency",
			"cause", r.Cause, "waited", r.Latency)
	}
}

func (a *attempt) logOverrun(r *stream.Record) {
	if c := a.cmd; c.mayLog(noticeOverrun, r.At) {
		args := []any{"timeout", a.settings.Timeout, "took", r.Latency}
		if a.settings.Role == 0 { // an adapter's user has no function to change
			args = append(args, "fix", "make the driver heed the context (in go-redis, set ContextTimeoutEnabled), or set Isolation to Goroutine")
		}
		c.log(slog.LevelWarn, "seawall: the function ignored its context, and held its caller past the timeout", args...)
	}
}

func (c *Command) mayLog(n notice, now time.Duration) bool {
	next, seconds := c.logged[n].Load(), int32(now/time.Second)
	return seconds >= next && c.logged[n].CompareAndSwap(next, seconds+int32(noticeEvery/time.Second))
}

func (c *Command) log(level slog.Level, message string, args ...any) {
	c.engine.Logger().Log(context.Background(), level, message, append([]any{"command", c.name}, args...)...)
}

// logPanic is for a panic that would otherwise vanish, or lose its stack.
func (c *Command) logPanic(where string, value any, stack string) {
	c.log(slog.LevelError, "seawall: panic in "+where, "panic", value, "stack", stack)
}

// contain keeps a panic in user code from reaching code that has nothing to do with it. It must be deferred.
func (c *Command) contain(where string) {
	if p := recover(); p != nil {
		c.logPanic(where, p, string(debug.Stack()))
	}
}
