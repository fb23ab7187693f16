package breaker

import (
	"context"
	"time"
)

// holdStep is how often a call that is held for the fleet looks whether it may go.
const holdStep = 10 * time.Millisecond

// fleetHold is until when calls should wait, or 0. Adaptive holds them through the start of a run of errors
// elsewhere, as it does through its own, since that may be a blip. Holding refuses nothing, so it needs no
// majority. b.mu is held.
func (b *Breaker) fleetHold(now time.Duration, works bool) time.Duration {
	f, length := b.fleet, time.Second
	if b.rules.Timeout > 0 {
		length = min(length, b.rules.Timeout)
	}
	until := f.since + seconds(maxHold*length.Seconds())
	if b.rules.Policy != Adaptive || b.rules.Forced != Closed || b.troubled() || works || f.outage || f.lead < outageLead || now >= until {
		return 0
	}
	return until
}

// admitAfterFleetHold waits, and then decides as usual.
func (b *Breaker) admitAfterFleetHold(ctx context.Context) (*Ticket, error) {
	began, patience := b.group.bus.Now(), time.Second
	if deadline, ok := ctx.Deadline(); ok {
		patience = seconds(maxHold * time.Until(deadline).Seconds())
	}
	var waited time.Duration
	for ; ctx.Err() == nil; waited = b.group.bus.Now() - began {
		left := min(time.Duration(b.holdUntil.Load())-began, patience) - waited
		if left <= 0 {
			break
		}
		select {
		case <-ctx.Done():
		case <-time.After(min(left, holdStep)):
		}
	}
	if until := b.holdUntil.Load(); until <= int64(began) { // the fleet may no longer be there to clear it
		b.holdUntil.CompareAndSwap(until, 0)
	}
	ticket, err := b.admitSlowly(ctx)
	if err != nil {
		return nil, err
	}
	held := *ticket // which may be shared
	held.heldForFleet = waited
	return &held, nil
}
