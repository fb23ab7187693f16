package breaker

import (
	"math"
	"slices"
	"time"

	"github.com/seawall-go/seawall/stream"
)

// An outage lasts from a trip until the circuit closes.
type outage struct {
	trip      Transition
	failures  int       // trials that failed
	opened    time.Time // when the current sleep began
	lastProbe time.Time
	jitter    float64 // from 0 to 1, drawn anew for each sleep
}

// A trial is one stay in the half-open state.
type trial struct {
	probes         []*Ticket // in flight, oldest first
	passed, failed int
}

// A recovery decides the way back from an outage. Its methods run under the breaker's lock.
type recovery interface {
	sleep(o *outage) time.Duration
	// admits reports whether another probe may join a trial under way.
	admits(o *outage, t *trial, now time.Time) bool
	// verdict is the state that a trial's results so far call for.
	verdict(t *trial, last stream.Kind, now time.Time) State
}

func (r *Rules) sleep(o *outage) time.Duration {
	if r.MaxSleep <= r.Sleep || o.failures == 0 {
		return r.Sleep
	}
	grown := min(math.Ldexp(float64(r.Sleep), o.failures), float64(r.MaxSleep))
	return max(time.Duration(grown*(1-o.jitter/4)), r.Sleep)
}

func (r *Rules) admits(_ *outage, t *trial, _ time.Time) bool { return len(t.probes) < r.Probes }

func (r *Rules) verdict(t *trial, _ stream.Kind, _ time.Time) State {
	switch {
	case t.failed > 0:
		return Open
	case t.passed >= r.ProbeSuccesses:
		return Closed
	default:
		return HalfOpen
	}
}

// A Ticket is a call's admission.
type Ticket struct {
	generation uint32
	trial      *trial // nil unless the call is a probe
	admitted   time.Time
}

// Probe reports whether the call's outcome will decide the circuit's state.
func (t *Ticket) Probe() bool { return t.trial != nil }

// probe admits a call as a probe if the trial has room for one. b.mu is held.
func (b *Breaker) probe(now time.Time) *Ticket {
	t := b.trial
	life := b.rules.Timeout + 1 // so that at the timeout itself, the probe's own report of that comes first
	if b.rules.Timeout <= 0 {
		life = max(b.rules.Sleep, time.Millisecond)
	}
	for len(t.probes) > 0 && now.Sub(t.probes[0].admitted) >= life {
		t.probes = t.probes[1:]
	}
	if len(t.probes) > 0 && !b.recovery().admits(b.outage, t, now) {
		return nil
	}
	p := &Ticket{generation: b.generation, trial: t, admitted: now}
	t.probes = append(t.probes, p)
	b.outage.lastProbe = now
	return p
}

// Report takes the outcome of an admitted call, once, and returns the generation to record it under.
// For all but a probe it does nothing else. After recording a probe, call [health.Tracker.Emit], so
// that a circuit that has closed is watched from its first call.
func (b *Breaker) Report(t *Ticket, outcome stream.Kind) (generation uint32) {
	if t.trial == nil {
		return t.generation
	}
	return b.reportProbe(t, outcome)
}

func (b *Breaker) reportProbe(p *Ticket, outcome stream.Kind) uint32 {
	b.mu.Lock()
	defer b.mu.Unlock()
	t := p.trial
	if t == b.trial {
		t.probes = slices.DeleteFunc(t.probes, func(other *Ticket) bool { return other == p })
	}
	switch {
	case outcome.Has(stream.Success | stream.BadRequest):
		t.passed++
		b.probes.Passed++
	case outcome.Has(stream.Failure | stream.Timeout):
		t.failed++
		b.probes.Failed++
	default:
		b.probes.Abandoned++
		return p.generation
	}
	if t != b.trial {
		return p.generation
	}

	now, of := time.Now(), int64(t.passed+t.failed)
	switch b.recovery().verdict(t, outcome, now) {
	case Open:
		b.outage.failures++
		b.open(now, Reason{Cause: ProbesFailed, Count: int64(t.failed), Of: of})
	case Closed:
		b.close(now, Reason{Cause: ProbesPassed, Count: int64(t.passed), Of: of})
	default:
	}
	return b.generation
}

// rampStart is the share of calls admitted as a ramp begins.
const rampStart = 0.1

// A ramp admits a growing share of calls, evenly spaced.
type ramp struct {
	began  time.Time
	credit float64
}

func (r *ramp) share(now time.Time, length time.Duration) float64 {
	if r == nil || now.Sub(r.began) >= length {
		return 1
	}
	return rampStart + (1-rampStart)*float64(now.Sub(r.began))/float64(length)
}

func (r *ramp) admits(share float64) bool {
	if r.credit += share; r.credit < 1 {
		return false
	}
	r.credit--
	return true
}
