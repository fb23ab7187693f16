package seawallgrpc

import (
	"context"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/internal/deadline"
)

const longestTrial = time.Second

// A trial is the first moments of an open stream, which decide its outcome.
//
// Opening proves little, since gRPC does that without waiting for the server. But the outcome cannot
// wait for the end either, or one quiet stream would hold a slot, or a circuit's only probe, for hours.
type trial struct {
	ctx     context.Context
	call    *seawall.Call
	lease   deadline.Lease
	side    side
	timer   *time.Timer
	unwatch func() bool
}

// startTrial takes over a call made under ctx.
func startTrial(ctx context.Context, cmd *seawall.Command, call *seawall.Call, lease deadline.Lease, side side) *trial {
	length := longestTrial
	if timeout := cmd.Settings().Timeout; timeout != seawall.Off {
		length = min(length, timeout/2)
	}
	lease.Pause() // silence is no fault in a stream, and its length is not a latency
	over := func() { _ = call.End(ctx.Err()) }
	return &trial{
		ctx: ctx, call: call, lease: lease, side: side,
		timer: time.AfterFunc(length, over), unwatch: context.AfterFunc(ctx, over),
	}
}

// end reports the stream's status, which is its outcome unless the trial is over.
func (t *trial) end(err error) {
	t.timer.Stop()
	t.unwatch()
	t.lease.Commit() // or an error during the pause would count as the caller's
	_ = t.call.End(judge(t.ctx, err, t.side))
	t.lease.Release()
}
