package breaker

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/seawall-go/seawall/stream"
)

// standard is the policy of fixed thresholds.
type standard struct {
	breaker *Breaker
	rules   *Rules
	ramp    *ramp // nil unless the circuit closed lately
}

func (s *standard) judge(v view) (Reason, int64) { return s.rules.judge(v, s.rules.ErrorPercent) }

func (*standard) issue(time.Duration) *Ticket  { return new(Ticket) }
func (*standard) ended(*Ticket, stream.Record) {}

// judge applies the rules that are plain numbers. If none holds, it returns the fewest further errors or
// slow calls that could make one hold.
func (r *Rules) judge(v view, errorPercent int) (trip Reason, errors int64) {
	errors = unbounded
	if r.Streak > 0 {
		if errors = int64(r.Streak) - v.streak; errors <= 0 {
			return Reason{Cause: ErrorStreak, Count: v.streak, Of: v.streak, Threshold: int64(r.Streak)}, 0
		}
	}
	minCalls := max(int64(r.MinCalls), 1)
	for _, share := range [...]Reason{
		{Cause: ErrorRate, Count: v.Errors, Of: v.Calls, Threshold: int64(errorPercent)},
		{Cause: SlowRate, Count: v.Slow, Of: v.Calls, Threshold: int64(r.SlowPercent)},
	} {
		if share.Threshold < 0 {
			continue
		}
		short := shortfall(share, minCalls, r.WindowCalls > 0)
		if short == 0 && v.Calls >= minCalls {
			return share, 0
		}
		errors = min(errors, short)
	}
	return Reason{}, errors
}

// shortfall is the fewest further bad calls that could bring a share to its threshold, if each may push a
// good one out of the window or if none does. It works in whole numbers, since 29/100 in floating point
// is below 29%.
func shortfall(share Reason, minCalls int64, pushes bool) int64 {
	atLeast := max(ceilDiv(share.Threshold*max(minCalls, share.Of), 100)-share.Count, 0)
	gap := share.Threshold*share.Of - 100*share.Count
	switch {
	case gap <= 0, pushes:
		return atLeast
	case share.Threshold >= 100:
		return unbounded
	default:
		return max(atLeast, ceilDiv(gap, 100-share.Threshold))
	}
}

func ceilDiv(a, b int64) int64 { return (a + b - 1) / b }

func (s *standard) doubts() bool { return s.ramp != nil }

func (s *standard) successWeight() float32 {
	if percent := s.rules.ErrorPercent; percent > 0 && percent < 50 {
		return float32(percent) / float32(100-percent)
	}
	return 1
}

func (s *standard) opened() { s.ramp = nil }

func (s *standard) sleep(o *outage) time.Duration {
	r := s.rules
	if r.MaxSleep <= r.Sleep || o.failures == 0 {
		return r.Sleep
	}
	grown := min(math.Ldexp(float64(r.Sleep), o.failures), float64(r.MaxSleep))
	return max(time.Duration(grown*(1-o.jitter/4)), r.Sleep)
}

func (s *standard) admitsProbe(t *trial) bool {
	return len(t.probes) < s.rules.Probes
}

func (s *standard) stateAfter(t *trial, _ stream.Kind) State {
	switch {
	case t.failed > 0:
		return Open
	case t.passed >= s.rules.ProbeSuccesses:
		return Closed
	default:
		return HalfOpen
	}
}

func (s *standard) closed() {
	if s.rules.Ramp > 0 {
		s.ramp = &ramp{breaker: s.breaker, began: time.Now(), length: s.rules.Ramp, credit: 1}
	}
}

func (s *standard) throttle() throttle {
	if s.ramp != nil && s.rules.Ramp > 0 && s.ramp.share() < 1 {
		return s.ramp
	}
	s.ramp = nil
	return nil
}

// rampStart is the share of calls admitted as a ramp begins.
const rampStart = 0.1

// A ramp admits a growing share of calls, evenly spaced.
type ramp struct {
	breaker *Breaker
	began   time.Time
	length  time.Duration

	mu     sync.Mutex
	credit float64
}

func (r *ramp) share() float64 {
	return min(rampStart+(1-rampStart)*float64(time.Since(r.began))/float64(r.length), 1)
}

func (r *ramp) admit(ctx context.Context, g *gate) *Ticket {
	if ticket := r.breaker.spares(ctx, false); ticket != nil {
		return ticket
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.credit += r.share(); r.credit < 1 {
		return nil
	}
	r.credit--
	return &g.ordinary
}

func (r *ramp) describe(s *Status) { s.RampShare = r.share() }
