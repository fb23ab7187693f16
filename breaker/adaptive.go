package breaker

import (
	"math"
	"sort"
	"time"

	"github.com/seawall-go/seawall/health"
	"github.com/seawall-go/seawall/stream"
)

// docs/policies.md gives the reasoning behind the adaptive policy. Its times are in seconds.
const (
	rateMemory = 2.0  // seconds
	longOutage = 30.0 // what an outage is expected to last, once it is clearly no blip
	maxGap     = 5.0  // between probes
	quietAfter = 3    // times the usual latency of an error, after which no news is good news
	relapse    = 30   // calls after a recovery within which a trip continues the same outage

	// Each error is looked at as it comes, except that those usual in this time are taken together.
	errorBatchTime, maxErrorBatch = 100e-6, 63
)

// adaptive joins a test for bursts of errors, a schedule of probes, and a limiter.
type adaptive struct {
	past    past
	burst   burst
	limiter limiter

	rate      average // of arrivals, per second
	errorTime average

	troubleBegan time.Time
	recoveredAt  float64 // in calls started
}

func (a *adaptive) observe(s *health.Snapshot, closed bool, timeout time.Duration) (Reason, health.Margin) {
	tolerance := a.limiter.tolerance(a.rate.value(), timeout.Seconds())
	batch := min(a.burst.noise.value()*a.rate.value()*errorBatchTime, maxErrorBatch)
	margin := health.Margin{Errors: 1 + int64(batch), For: seconds(min(2*tolerance, 1) / marksPerSpan)}
	if !closed {
		margin = health.Margin{Errors: health.Unbounded}
	}

	step, ok := a.past.advance(s, 2*tolerance)
	if !ok {
		return Reason{}, margin
	}
	a.rate.add(step.started+step.refused, step.length, rateMemory)
	a.errorTime.add(step.errorTime, step.errors, 2)
	if !closed {
		return Reason{}, margin
	}

	a.limiter.review(&a.past, step, tolerance)
	trip := a.burst.test(&a.past, step, &a.limiter.baseline, a.rate.value())
	if trip.Cause != "" && (a.troubleBegan.IsZero() || a.past.now.started-a.recoveredAt > relapse) {
		a.troubleBegan = s.Time.Add(-seconds(a.errorTime.value()))
	}
	return trip, margin
}

// gap is the time from one probe to the next. Over an outage of length L, probes g apart waste L/g
// calls, and after it the wait wastes rate·g/2. The sum is least at g = √(2L/rate), where L is a guess
// that grows with the outage so far.
func (a *adaptive) gap(o *outage, now time.Time) time.Duration {
	began := a.troubleBegan
	if began.IsZero() {
		began = o.trip.Time // one of the user's own rules tripped it
	}
	age := now.Sub(began).Seconds()
	length := min(0.03+age+3*age*age, max(longOutage, age))
	return seconds(min(math.Sqrt(2*length/max(a.rate.value(), 0.1)), maxGap))
}

func (a *adaptive) sleep(o *outage) time.Duration {
	gap := time.Duration(float64(a.gap(o, o.opened)) * (0.9 + o.jitter/5))
	if o.failures > 0 {
		gap -= o.opened.Sub(o.lastProbe)
	}
	return max(gap, 0)
}

// lead is how far good probes outnumber failed ones. Where errors come much faster than successes, a
// probe that has outlived them counts as good, so that recovery need not wait for its answer.
func (a *adaptive) lead(t *trial, now time.Time) int {
	quiet := now.Add(-seconds(quietAfter * a.errorTime.value()))
	outlived := sort.Search(len(t.probes), func(i int) bool { return !t.probes[i].admitted.Before(quiet) })
	return t.passed + outlived - t.failed
}

func (a *adaptive) admits(o *outage, t *trial, now time.Time) bool {
	if a.lead(t, now) > 0 {
		return float64(len(t.probes)) < a.limiter.usualLoad()
	}
	return now.Sub(o.lastProbe) >= a.gap(o, now) // a probe that hangs does not hold up the next
}

func (a *adaptive) verdict(t *trial, last stream.Kind, now time.Time) State {
	switch {
	case last.Has(stream.Errors) && a.lead(t, now) <= 0:
		return Open
	case float64(t.passed-t.failed) >= a.burst.threshold():
		return Closed
	default:
		return HalfOpen
	}
}

func (a *adaptive) recovered() {
	a.recoveredAt = a.past.now.started
	a.burst.reset()
	if a.limiter.rounds > 0 {
		a.limiter.engage()
	} else {
		a.limiter.lift() // with no baseline there is nothing to steer by
	}
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
