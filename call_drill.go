package seawall

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/seawall-go/seawall/stream"
)

// drills reports whether the settings inject errors or delays.
func (s *settings) drills() bool { return s.InjectErrors > 0 || s.InjectDelay > 0 }

// drawDrill decides what a drill does to the call, before anything else can see it.
func (k *Call) drawDrill() {
	fails := rand.IntN(100) < k.settings.InjectErrors
	if fails {
		k.extras().injectError = true
	}
	if fails || k.settings.InjectDelay > 0 {
		k.kind |= stream.Injected
	}
}

// drill delays the call, and returns an error if the work is not to run.
func (k *Call) drill() error {
	if delay := k.settings.InjectDelay; delay > 0 {
		due, bounded := k.Deadline()
		cut := bounded && time.Until(due) <= delay
		if cut {
			delay = time.Until(due)
		}
		switch {
		case !k.sleep(delay):
			return k.parent.Err()
		case cut:
			return context.DeadlineExceeded
		case k.ctx.is(finished):
			return errSuperseded
		}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.extras().injectError {
		return k.cmd.injectedError()
	}
	return nil
}

func (c *Command) injectedError() error {
	return &callError{command: c.name, what: "error injected by a drill", kind: ErrInjected}
}
