package guard

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/seawall-go/seawall"
)

// stuckStreak is how many errors in a row show that a large pool is not merely busy.
const stuckStreak = 5

// A Wait is the context of a wait for our own pool of connections. The wait is ours, and has no timeout while
// the server answers other calls. It is cut short when those fail, or a small pool would hide a hang.
type Wait struct {
	context.Context
	Start    time.Time
	caller   context.Context
	cancel   context.CancelCauseFunc
	cmd      *seawall.Command
	poolSize int
	timer    atomic.Pointer[time.Timer] // nil once the wait is over, or if the command has no timeout
}

// NewWait starts a wait. The caller must call Close.
func NewWait(ctx context.Context, cmd *seawall.Command, poolSize int) *Wait {
	w := &Wait{Start: time.Now(), caller: ctx, cmd: cmd, poolSize: poolSize}
	w.Context, w.cancel = context.WithCancelCause(ctx)
	if timeout := cmd.Settings().Timeout; timeout > 0 {
		period := timeout + timeout/10 // by when the calls ahead have timed out and been counted
		w.timer.Store(time.AfterFunc(period, func() { w.check(period) }))
	}
	return w
}

func (w *Wait) check(period time.Duration) {
	switch timer := w.timer.Load(); {
	case timer == nil:
	case w.Stuck():
		w.Cut(stuckError(w.cmd))
	default:
		timer.Reset(period)
	}
}

// Stuck reports whether the calls that hold the pool's connections have been failing.
func (w *Wait) Stuck() bool { return Stuck(w.cmd, w.poolSize) }

// Stuck reports whether enough of cmd's calls in a row have failed to have held a pool of that size.
func Stuck(cmd *seawall.Command, poolSize int) bool {
	return cmd.Snapshot().Streak >= int64(min(poolSize, stuckStreak))
}

// EndStuck counts the call as a timeout, for a caller that has waited for a pool that is stuck, and returns its error.
func (c *Call) EndStuck(cmd *seawall.Command) error {
	_ = c.Call.End(context.DeadlineExceeded)
	return stuckError(cmd)
}

func stuckError(cmd *seawall.Command) error {
	return fmt.Errorf("seawall: %s: no connection is free, and those in use are failing: %w", cmd.Name(), seawall.ErrTimeout)
}

// Cut ends the context with err.
func (w *Wait) Cut(err error) { w.cancel(err) }

// Err gives the reason of a cut, since drivers pass it on to their callers.
func (w *Wait) Err() error {
	err := w.Context.Err()
	if err != nil && w.caller.Err() == nil {
		return context.Cause(w.Context)
	}
	return err
}

// Stop says that the wait is over. The context lasts until Close.
func (w *Wait) Stop() {
	if timer := w.timer.Swap(nil); timer != nil {
		timer.Stop()
	}
}

// Close ends the wait and its context.
func (w *Wait) Close() {
	w.Stop()
	w.cancel(nil)
}
