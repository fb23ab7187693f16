package guard

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/internal/diagnose"
)

const (
	// backgroundTime is long enough for a driver to give up on two hosts at the usual connect timeout of 10 s.
	backgroundTime = 30 * time.Second
	// slowMemory is how long quick connects prove nothing after a slow one, since a dead host is not always tried first.
	slowMemory = 10 * time.Minute
)

// Connects learns how long one client takes to connect. That can rightly be longer than a statement's timeout, as
// when the driver first waits for a host that is down. If each connect were cut off, the client would never work.
//
// So after a timeout, one connect at a time goes on in the background, although its caller leaves at the timeout.
// If it succeeds, later connects get the time that it took as well as the timeout.
type Connects struct {
	mu           sync.Mutex
	extra        time.Duration // what the latest slow connect took, or 0
	slowAt       time.Time     // when that began
	timedOut     bool          // the latest connect did
	inBackground bool
}

// Start takes a call that has just begun, and returns the context for the driver. That is the call's, unless the
// connect is to go on in the background. Then it has ctx's values, and ends with ctx. The caller must pass the
// driver's error to done.
func (cs *Connects) Start(ctx context.Context, call *Call, timeout time.Duration) (_ context.Context, background bool, done func(error)) {
	cs.mu.Lock()
	extra, background := cs.extra, cs.timedOut && !cs.inBackground
	cs.inBackground = cs.inBackground || background
	cs.mu.Unlock()
	if extra > 0 {
		call.StreamContext()
		call.Suspend()
		time.AfterFunc(extra, call.Resume)
	}
	start := time.Now()
	if !background {
		return call.Context(), false, func(err error) { cs.learn(start, timeout, false, err) }
	}
	ctx, cancel := context.WithTimeout(ctx, max(backgroundTime, 2*timeout))
	return ctx, true, func(err error) {
		cancel()
		cs.learn(start, timeout, true, err)
	}
}

func (cs *Connects) learn(start time.Time, timeout time.Duration, background bool, err error) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	took := time.Since(start)
	cs.inBackground = cs.inBackground && !background
	cs.timedOut = err != nil && timeout > 0 && took >= timeout*9/10 // the call began a moment before start
	switch {
	case err != nil:
	case timeout > 0 && took > timeout/2:
		cs.extra, cs.slowAt = min(took, backgroundTime), start
	case start.Sub(cs.slowAt) >= slowMemory:
		cs.extra = 0
	}
}

// EndConnect is EndStep for connecting, where any error is an outage unless it is our own.
func (c *Call) EndConnect(ctx context.Context, err error) error {
	if err == nil || diagnose.Read(err).Local {
		return c.EndStep(ctx, err)
	}
	if explained := c.End(ctx, &known{err, diagnose.Facts{Outage: true}}); errors.Is(explained, seawall.ErrTimeout) {
		return explained
	}
	return err
}
