package seawall

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/seawall-go/seawall/stream"
)

// drills reports whether the settings inject errors or delays.
func (c *Config) drills() bool { return c.InjectErrors > 0 || c.InjectDelay > 0 }

// drill applies the drill in a's settings, where a is k's attempt or its relay's. It returns an error if the work is
// not to run.
func (k *Call) drill(ctx context.Context, a *attempt) error {
	fails, delay := rand.IntN(100) < a.settings.InjectErrors, a.settings.InjectDelay
	if !fails && delay <= 0 {
		return nil
	}
	k.mu.Lock()
	a.kind |= stream.Injected
	k.mu.Unlock()
	if delay > 0 {
		if err := k.delay(ctx, delay); err != nil {
			return err
		}
	}
	if fails {
		return &callError{command: a.cmd.name, what: "error injected by a drill", kind: ErrInjected}
	}
	return nil
}

// delay waits as a slow dependency would. It leaves the call's own context alone, since an adapter has yet to
// choose its kind.
func (k *Call) delay(ctx context.Context, wait time.Duration) error {
	due, bounded := k.Deadline()
	cut := bounded && time.Until(due) <= wait
	if cut {
		wait = time.Until(due)
	}
	switch {
	case !sleep(ctx, wait):
		return ctx.Err()
	case cut:
		return context.DeadlineExceeded
	case k.ctx.is(finished):
		return errSuperseded
	default:
		return nil
	}
}
