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
	recorded    time.Time         // when the last record came
	transitions []feed.Transition // replaced, never changed
}

// countTotals adds the calls of some elapsed time to c's totals.
//
// A call stays in the rolling counts for one window, so their integral over time, divided by the window,
// counts it once. That lags by up to a window, so a total is also never less than its rolling count.
func (est *estimate) countTotals(c *feed.Command, elapsed time.Duration) {
	for i, n := range c.Rolling {
		est.totals[i] += float64(n) * elapsed.Seconds() / c.Window
		c.Total[i] = max(uint64(max(est.totals[i]+0.5, 0)), n, c.Total[i])
	}
}

// bridge corrects the totals for records that hystrix-go has dropped. They were counted as if the old record
// had held, but on average the counts changed halfway.
func (est *estimate) bridge(old, c *feed.Command, now time.Time) {
	const interval = time.Second // of its records
	missed := (now.Sub(est.recorded) - interval).Round(interval).Seconds()
	for i := range est.totals {
		est.totals[i] += (float64(c.Rolling[i])/c.Window - float64(old.Rolling[i])/old.Window) * max(missed, 0) / 2
	}
}

// complete gives c, the next record for e from Hystrix, its totals and the history of its state.
func (e *entry) complete(c *feed.Command, kind string, now time.Time, expiry time.Duration) {
	window := time.Duration(c.Window * float64(time.Second))
	old, elapsed := &e.record, min(now.Sub(e.seen), expiry, window)
	switch {
	case e.estimate == nil:
		e.estimate, old, elapsed = new(estimate), c, window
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
