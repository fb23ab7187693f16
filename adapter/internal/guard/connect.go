package guard

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/internal/diagnose"
)

// backgroundTime is long enough for a driver to give up on two hosts at the usual connect timeout of 10 s.
const backgroundTime = 30 * time.Second

// Connects learns how long one client takes to connect. That can rightly be longer than a statement's timeout, as
// when the driver first waits for a host that is down. If each connect were cut off, the client would never work.
//
// So after a timeout, one connect at a time goes on in the background, although its caller leaves at the timeout. If
// it succeeds, later connects get the time that it took as well as the timeout.
type Connects struct {
	extra        atomic.Int64 // what the latest successful connect took, or 0 if it was quick
	timedOut     atomic.Bool  // the latest connect did
	inBackground atomic.Bool
}

// Start returns the context for the driver, given a call that has just begun. That is the call's context, unless
// the connect is to go on in the background, until life ends. The caller must pass the driver's error to done.
func (cs *Connects) Start(life context.Context, call *Call, timeout time.Duration) (ctx context.Context, background bool, done func(error)) {
	if extra := time.Duration(cs.extra.Load()); extra > 0 {
		call.StreamContext()
		call.Suspend()
		time.AfterFunc(extra, call.Resume)
	}
	start := time.Now()
	learn := func(err error) {
		took := time.Since(start)
		cs.timedOut.Store(err != nil && timeout > 0 && took >= timeout*9/10) // the call began a moment before start
		if err == nil && timeout > 0 && took > timeout/2 {
			cs.extra.Store(int64(min(took, backgroundTime)))
		} else if err == nil {
			cs.extra.Store(0)
		}
	}
	if !cs.timedOut.Load() || cs.inBackground.Swap(true) {
		return call.Context(), false, learn
	}
	ctx, cancel := context.WithTimeout(life, max(backgroundTime, 2*timeout))
	return ctx, true, func(err error) {
		cancel()
		learn(err)
		cs.inBackground.Store(false)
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
