package breaker

import (
	"math"
	"time"

	"github.com/seawall-go/seawall/health"
)

// The adaptive policy's constants. docs/policies.md gives the reasoning behind them.
const (
	falseAlarmOdds = 2e4  // calls per needless trip, at the usual error rate
	noiseMemory    = 300  // calls
	minNoise       = 0.05 // assumed even of a spotless dependency
	maxNoise       = 0.42
	longOutage     = 30 * time.Second
	maxSleep       = 5 * time.Second
	relapse        = 20 // calls within which a new trip continues the last outage
)

// adaptive trips when errors outnumber other calls by more than chance allows, and spaces its probes
// to lose the fewest calls.
type adaptive struct {
	rules *Rules
	last  reading
	limiter

	// score is the most by which errors outnumber the rest, over any run of calls that ends now. It
	// counts calls as they start, so slow successes are not mistaken for missing ones.
	score     float64
	burst     struct{ errors, calls float64 }
	noise     average // the share of calls that are errors
	rate      average // of arrivals, per second
	errorTime average // in seconds

	troubleBegan time.Time
	sinceTrouble float64 // calls
}

func newAdaptive(rules *Rules) *adaptive {
	return &adaptive{rules: rules, limiter: limiter{rules: rules}}
}

func (a *adaptive) observe(s *health.Snapshot, closed bool) (Reason, health.Margin) {
	now := read(s)
	step, ok := now.since(a.last)
	if !ok {
		return Reason{}, health.Margin{Errors: 1, For: a.pace()}
	}
	a.last = now
	a.rate.add(step.arrived, step.seconds, 2)
	a.errorTime.add(step.errorTime, step.errors, 3)
	if !closed {
		return Reason{}, health.Margin{Errors: health.Unbounded}
	}
	a.review(now, step)

	a.sinceTrouble += step.started
	if rest := a.score - (step.started - step.errors); rest > 0 && a.score > 0 {
		a.score, a.burst.calls = rest, a.burst.calls+step.started
	} else {
		a.noise.add(a.burst.errors, a.burst.calls+step.started-step.errors, noiseMemory)
		a.score, a.burst.errors, a.burst.calls = 0, 0, step.errors
	}
	a.score += step.errors
	a.burst.errors += step.errors
	if step.errors == 0 || a.score < a.threshold() {
		return Reason{}, health.Margin{Errors: 1, For: a.pace()}
	}

	trip := Reason{
		Cause: ErrorBurst, Count: int64(a.burst.errors), Of: int64(max(a.burst.calls, a.burst.errors)),
		Threshold: int64(math.Round(100 * a.noise.value())),
	}
	a.noise.add(a.burst.errors, max(a.burst.calls, a.burst.errors), noiseMemory)
	a.score, a.burst.errors, a.burst.calls = 0, 0, 0
	if a.troubleBegan.IsZero() || a.sinceTrouble > relapse {
		a.troubleBegan = s.Time
	}
	return trip, health.Margin{}
}

func (a *adaptive) threshold() float64 {
	noise := min(max(a.noise.value(), minNoise), maxNoise)
	return math.Log(falseAlarmOdds) / math.Log((1-noise)/noise)
}

func (a *adaptive) gap(now time.Time) time.Duration {
	t := now.Sub(a.troubleBegan).Seconds()
	expected := min(0.02+2*t+4*t*t, max(longOutage.Seconds(), t))
	return min(seconds(math.Sqrt(2*expected/max(a.rate.value(), 0.1))), maxSleep)
}

func (a *adaptive) sleep(o *outage) time.Duration {
	gap := time.Duration(float64(a.gap(o.opened)) * (0.9 + o.jitter/5))
	if o.failures > 0 {
		gap -= o.opened.Sub(o.lastProbe)
	}
	return max(gap, 0)
}

func (a *adaptive) admits(o *outage, t *trial, now time.Time) bool {
	return len(t.probes) <= t.passed || now.Sub(o.lastProbe) >= a.gap(now)
}

func (a *adaptive) verdict(t *trial) State {
	switch {
	case t.failed > t.passed:
		return Open
	case t.passed >= t.failed+3:
		return Closed
	default:
		return HalfOpen
	}
}

func (a *adaptive) recovered(*outage, time.Time) { a.sinceTrouble = 0 }

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
