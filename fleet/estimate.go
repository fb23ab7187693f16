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
	kinds       [stream.NumKinds]kindEstimate
	busyFor     time.Duration     // since the rolling counts were last all zero, or were first seen
	recorded    time.Time         // when the last record came
	transitions []feed.Transition // replaced, never changed
}

// A kindEstimate gives the total of one kind of event.
//
// A call stays in the rolling count for one window, so the count's integral over time, divided by the window,
// counts it once. But that lags. In the first window after an idle time no call has left the count, so the total
// is known exactly, and so is the lag. That lag is added from then on, and fades as the rolling count falls.
type kindEstimate struct {
	integral     float64
	idleTotal    uint64  // the total when the command was last idle
	lag, rolling float32 // at the end of that first window
}

// countTotals adds the calls of some elapsed time to c's totals.
func (est *estimate) countTotals(c *feed.Command, elapsed time.Duration) {
	idle := c.Rolling == feed.Counts{}
	if est.busyFor += elapsed; idle {
		est.busyFor = 0
	}
	for i, count := range c.Rolling {
		k, n := &est.kinds[i], float64(count)
		k.integral += n * elapsed.Seconds() / c.Window
		if idle {
			k.idleTotal = max(uint64(max(k.integral+0.5, 0)), c.Total[i])
		} else if est.busyFor.Seconds() <= c.Window {
			k.lag, k.rolling = float32(max(float64(k.idleTotal)+n-k.integral, 0)), float32(n)
		}
		left := min(n/max(float64(k.rolling), 1), 1)
		c.Total[i] = max(uint64(max(k.integral+float64(k.lag)*left*left+0.5, 0)), count, c.Total[i])
	}
}

// bridge corrects the totals for records that hystrix-go has dropped. They were counted as if the old record
// had held, but on average the counts changed halfway.
func (est *estimate) bridge(old, c *feed.Command, now time.Time) {
	const interval = time.Second // of its records
	missed := (now.Sub(est.recorded) - interval).Round(interval).Seconds()
	for i := range est.kinds {
		est.kinds[i].integral += (float64(c.Rolling[i])/c.Window - float64(old.Rolling[i])/old.Window) * max(missed, 0) / 2
	}
}

// complete gives c, the next record for e from Hystrix, its totals and the history of its state.
func (e *entry) complete(c *feed.Command, kind string, now time.Time, expiry time.Duration) {
	window := time.Duration(c.Window * float64(time.Second))
	old, elapsed := &e.record, min(now.Sub(e.seen), expiry, window)
	switch {
	case e.estimate == nil:
		e.estimate, old, elapsed = &estimate{busyFor: -window}, c, window
		if c.State == breaker.Open && c.Errors > 0 && percent(c.Errors, c.Calls) >= float64(c.ErrorThreshold) {
			c.Reason = tooManyErrors(c)
		}
	case e.standing: // the old record held until now
		e.estimate.countTotals(old, now.Sub(e.seen))
		if elapsed = 0; kind == kindHystrix {
			e.estimate.bridge(old, c, now)
		}
	}
	c.Total, e.estimate.recorded = old.Total, now
	e.estimate.countTotals(c, elapsed)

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
