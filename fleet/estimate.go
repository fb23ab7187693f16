package fleet

import (
	"slices"
	"time"

	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/stream"
)

// An estimate is what Hystrix's feed does not say of a command, worked out by watching it.
type estimate struct {
	totals      [stream.NumKinds]float64
	transitions []feed.Transition // replaced, never changed
}

// complete gives c, the next record for e from Hystrix, its totals and the story of its state.
//
// A call stays in the rolling counts for one window, so their integral over time, divided by the window,
// counts it once. That lags by up to a window, so a total is also never less than its rolling count.
func (e *entry) complete(c *feed.Command, now time.Time, expiry time.Duration) {
	old, share := &e.record, min(now.Sub(e.seen), expiry).Seconds()/c.Window
	if e.estimate == nil {
		e.estimate, old, share = new(estimate), c, 1
		if c.State == breaker.Open && c.Errors > 0 && percent(c.Errors, c.Calls) >= float64(c.ErrorThreshold) {
			c.Reason = tooManyErrors(c)
		}
	}
	for i, n := range c.Rolling {
		e.estimate.totals[i] += float64(n) * min(share, 1)
		c.Total[i] = max(uint64(e.estimate.totals[i]+0.5), n, old.Total[i])
	}

	c.Since, c.Reason, c.Trip, c.Entered = old.Since, old.Reason, old.Trip, old.Entered
	if c.State == old.State {
		return
	}
	t := feed.Transition{Time: now.UnixMilli(), From: old.State, To: c.State}
	switch {
	case c.State == breaker.Open && old.State == breaker.Closed:
		t.Reason = tooManyErrors(c)
	case c.State == breaker.Closed && old.State == breaker.Open:
		t.Reason = feed.ReasonOf(breaker.Reason{Cause: breaker.ProbesPassed, Count: 1, Of: 1})
	default:
		t.Reason = feed.ReasonOf(breaker.Reason{Cause: breaker.ModeChanged})
	}
	c.Since, c.Reason, c.Trip = t.Time, t.Reason, nil
	if c.State == breaker.Open {
		c.Trip = &t
	}
	c.Entered[c.State]++
	e.estimate.transitions = newest(slices.Concat(e.estimate.transitions, []feed.Transition{t}))
}

// tooManyErrors is why a circuit is open, since Hystrix has no other rule.
func tooManyErrors(c *feed.Command) feed.Reason {
	return feed.ReasonOf(breaker.Reason{Cause: breaker.ErrorRate, Count: c.Errors, Of: c.Calls, Threshold: int64(c.ErrorThreshold)})
}
