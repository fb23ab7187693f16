package breaker

import (
	"time"

	"github.com/seawall-go/seawall/health"
)

// Rules say when a circuit opens and how it recovers. Start from [DefaultRules].
type Rules struct {
	Mode Mode

	// Adaptive replaces ErrorPercent and all the recovery rules with ones learned from the traffic,
	// and adds [Breaker.Limit]. It needs records with latencies, and a tracker that knows its load.
	Adaptive bool

	// The circuit opens when any of these holds.

	MinCalls     int // in the window, before either percentage counts
	ErrorPercent int // negative means never
	SlowPercent  int // negative means never
	Streak       int // errors in a row; zero or less means never
	// Trip, unless nil, is asked after each error or slow call, and on ticks while the window changes.
	Trip func(health.Snapshot) bool

	// Recovery.

	Sleep time.Duration
	// MaxSleep, if above Sleep, makes the sleep double after each failed probe up to this, less up to
	// a quarter in jitter.
	MaxSleep       time.Duration
	Probes         int // at once
	ProbeSuccesses int // to close
	// Timeout is how long a call may take. A probe's slot expires then or, if it is zero, after Sleep.
	Timeout time.Duration
	// Ramp, if positive, is how long the share of calls admitted takes to grow from a tenth to all.
	Ramp time.Duration
}

// DefaultRules are Hystrix's: open at 50% errors in at least 20 calls, sleep 5 s, and close on one
// good probe.
func DefaultRules() Rules {
	return Rules{
		Mode: Auto, MinCalls: 20, ErrorPercent: 50, SlowPercent: -1,
		Sleep: 5 * time.Second, Probes: 1, ProbeSuccesses: 1, Timeout: time.Second,
	}
}

// judge applies the trip rules that are plain numbers. If none holds, margin is the fewest further
// errors or slow calls that could make one hold.
func (r *Rules) judge(s *health.Snapshot) (trip Reason, margin int64) {
	margin = health.Unbounded
	if r.Streak > 0 {
		if margin = int64(r.Streak) - s.Streak; margin <= 0 {
			return Reason{Cause: ErrorStreak, Count: s.Streak, Of: s.Streak, Threshold: int64(r.Streak)}, 0
		}
	}
	for _, share := range [...]Reason{
		{Cause: ErrorRate, Count: s.Errors, Of: s.Calls, Threshold: int64(r.ErrorPercent)},
		{Cause: SlowRate, Count: s.Slow, Of: s.Calls, Threshold: int64(r.SlowPercent)},
	} {
		if share.Threshold < 0 || r.Adaptive && share.Cause == ErrorRate {
			continue
		}
		minCalls := max(int64(r.MinCalls), 1)
		short := shortfall(share, minCalls)
		if short == 0 && s.Calls >= minCalls {
			return share, 0
		}
		margin = min(margin, short)
	}
	if r.Trip != nil {
		margin = min(margin, 1)
	}
	return Reason{}, margin
}

// shortfall is the fewest further bad calls that could bring a share to its threshold. It works in
// whole numbers, since 29/100 in floating point is below 29%.
func shortfall(share Reason, minCalls int64) int64 {
	forVolume := ceilDiv(share.Threshold*minCalls, 100) - share.Count
	gap := share.Threshold*share.Of - 100*share.Count
	switch {
	case gap <= 0:
		return max(forVolume, 0)
	case share.Threshold >= 100:
		return health.Unbounded
	default:
		return max(forVolume, ceilDiv(gap, 100-share.Threshold))
	}
}

func ceilDiv(a, b int64) int64 { return (a + b - 1) / b }
