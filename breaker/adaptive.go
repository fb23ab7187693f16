package breaker

import (
	"cmp"
	"context"
	"math"
	"sort"
	"sync/atomic"
	"time"

	"github.com/seawall-go/seawall/health"
	"github.com/seawall-go/seawall/stream"
)

// docs/policies.md gives the reasoning behind the adaptive policy. Its times are in seconds.
const (
	rateMemory  = 2.0  // seconds
	longOutage  = 30.0 // what an outage is expected to last, once it is clearly no blip
	maxGap      = 5.0  // between probes
	quietAfter  = 3    // times the usual latency of an error, after which no news is good news
	probeMemory = 48   // probes
	noiseSlack  = 0.15 // how far below a half the share of probes that pass may be by chance
	relapse     = 30   // calls after a recovery within which a trip continues the same outage

	// Each error is looked at as it comes, except that those usual in this time are taken together.
	errorBatchTime, maxErrorBatch = 100e-6, 63
)

// adaptive joins a test for bursts of errors, a schedule of probes, and a limiter.
type adaptive struct {
	breaker *Breaker
	limit   atomic.Int32
	load    atomic.Pointer[func() (health.Load, uint32)]

	flow    flow
	past    past
	burst   burst
	limiter limiter

	rate      average // of arrivals, per second
	errorTime average

	troubleBegan time.Time
	passing      average // the share of probes since then that passed
	recoveredAt  mark
}

func newAdaptive(b *Breaker) *adaptive {
	a := &adaptive{breaker: b}
	a.limit.Store(math.MaxInt32)
	return a
}

func (a *adaptive) fold(records []stream.Record) { a.flow.fold(records, a.breaker.generation) }

func (a *adaptive) throttle() throttle {
	if a.breaker.rules.Load == nil {
		return nil
	}
	if a.load.Load() == nil {
		a.load.Store(new(a.breaker.rules.Load))
	}
	return a
}

func (a *adaptive) admit(context.Context) bool {
	if b := a.breaker; b.alarm.lapsed(b.group.bus.Now()) {
		b.judge() // so that the policy sees calls pile up while none of them ends
	}
	load, _ := (*a.load.Load())()
	return load.InFlight-load.Parked < int(a.limit.Load())
}

func (a *adaptive) describe(s *Status) {
	if limit := a.limit.Load(); limit < math.MaxInt32 {
		s.Limit = int(limit)
	}
}

func (a *adaptive) judge(v view, closed bool) (Reason, margin) {
	trip, m := a.observe(v, closed)
	a.limit.Store(a.limiter.slots())
	if trip.Cause == "" {
		var errors int64
		trip, errors = a.breaker.rules.judge(v, Off)
		m.errors = min(m.errors, errors)
	}
	return trip, m
}

func (a *adaptive) observe(v view, closed bool) (Reason, margin) {
	rules := &a.breaker.rules
	tolerance := a.limiter.tolerance(a.rate.value(), rules.Timeout.Seconds())
	batch := min(a.burst.noise.value()*a.rate.value()*errorBatchTime, maxErrorBatch)
	margin := margin{errors: 1 + int64(batch), lasts: seconds(min(2*tolerance, 1) / marksPerSpan)}

	var load health.Load
	if a.flow.started = uint32(a.flow.answers + a.flow.errors); rules.Load != nil {
		load, a.flow.started = rules.Load()
	}
	step, ok := a.past.advance(reading{a.flow, v.now, true}, load, 2*tolerance)
	a.flow.slowest, a.flow.peak = 0, 0
	if !ok {
		return Reason{}, margin
	}
	a.rate.add(step.started+step.refused, step.length, rateMemory)
	a.errorTime.add(step.errorTime, step.errors, 2)
	if !closed {
		if a.passing.add(step.answers, step.answers+step.errors, probeMemory); a.passing.value() > 0.5-noiseSlack {
			a.burst.noise.add(step.errors, step.answers+step.errors, noiseMemory) // this may be no outage, only noise
		}
		return Reason{}, margin
	}

	a.limiter.review(&a.past, step, tolerance)
	return a.burst.test(&a.past, step, &a.limiter.baseline, a.rate.value()), margin
}

// opened starts the clock of a new outage, unless this is the last one again.
func (a *adaptive) opened(now time.Time) {
	if a.troubleBegan.IsZero() || a.past.now.started-a.recoveredAt.started > relapse || a.past.now.at-a.recoveredAt.at > longOutage {
		a.troubleBegan, a.passing = now.Add(-seconds(a.errorTime.value())), average{weight: 2}
	}
}

// gap is the time from one probe to the next. Over an outage of length L, probes g apart waste L/g
// calls, and after it the wait wastes rate·g/2. The sum is least at g = √(2L/rate), where L is a guess
// that grows with the outage so far. As the share of probes that pass nears a half they waste nothing,
// and the gap closes.
func (a *adaptive) gap(o *outage, now time.Time) time.Duration {
	age := now.Sub(cmp.Or(a.troubleBegan, o.trip.Time)).Seconds() // the policy may be newer than the outage
	length := min(0.03+age+3*age*age, max(longOutage, age))
	waste := min(max((0.5-a.passing.value())/noiseSlack, 0.01), 1)
	return seconds(min(waste*math.Sqrt(2*length/max(a.rate.value(), 0.1))*(0.9+o.jitter/5), maxGap))
}

func (a *adaptive) sleep(o *outage) time.Duration {
	gap := a.gap(o, o.opened)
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

func (a *adaptive) admitsProbe(o *outage, t *trial, now time.Time) bool {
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

func (a *adaptive) closed(time.Time) {
	a.recoveredAt = a.past.now
	a.burst.reset()
	if a.limiter.rounds > 0 {
		a.limiter.engage()
	} else {
		a.limiter.lift() // with no baseline there is nothing to steer by
	}
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
