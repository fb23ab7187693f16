package breaker

import (
	"time"

	"github.com/seawall-go/seawall/health"
)

// A zero field in [Rules] means the default, so these stand in for what zero might otherwise mean.
const (
	Off  = -1 // no such rule
	Zero = -2 // really zero
)

// Rules say when a circuit opens and how it recovers. Each field means what the one of that name in
// seawall.Config does, and a zero field has the value in [DefaultRules].
type Rules struct {
	Policy Policy
	// Forced is ForcedOpen, ForcedClosed or Disabled to overrule the circuit.
	Forced State
	// Note says why, and goes in the reason for the transition that a change of Forced makes.
	Note string

	health.Windows
	SnapshotInterval time.Duration

	MinCalls, ErrorPercent, SlowPercent, Streak int
	Trip                                        func(health.Snapshot) bool

	Sleep, MaxSleep, Ramp  time.Duration
	Probes, ProbeSuccesses int
	// Timeout is how long a call may take. A probe's slot expires then or, if it is Off, after Sleep.
	Timeout time.Duration
	// Server says that the callers are remote, so that Timeout does not tell how long they will wait.
	Server bool
	// ReplicaOf names the service in the incidents of one of its replicas.
	ReplicaOf string

	// Load, unless nil, gives snapshots the calls in flight. It runs under the breaker's lock, so it should
	// only read counters.
	Load func() health.Load
}

// DefaultRules are Hystrix's: open at 50% errors in at least 20 calls in 10 s, sleep 5 s, and close on
// one good probe.
func DefaultRules() Rules {
	return Rules{
		Policy:           Standard,
		Windows:          health.Windows{Window: 10 * time.Second, Buckets: 10, WindowCalls: Off, LatencyWindow: time.Minute, LatencyBuckets: 6},
		SnapshotInterval: 500 * time.Millisecond,
		MinCalls:         20, ErrorPercent: 50, SlowPercent: Off, Streak: Off,
		Sleep: 5 * time.Second, MaxSleep: Off, Ramp: Off, Probes: 1, ProbeSuccesses: 1, Timeout: time.Second,
	}
}

// resolve fills in the defaults. Afterwards a zero is really zero.
func (r *Rules) resolve() {
	d := DefaultRules()
	fill(&r.Policy, d.Policy)
	fill(&r.Window, d.Window)
	fill(&r.Buckets, d.Buckets)
	fill(&r.LatencyWindow, d.LatencyWindow)
	fill(&r.LatencyBuckets, d.LatencyBuckets)
	fill(&r.SnapshotInterval, d.SnapshotInterval)
	fill(&r.MinCalls, d.MinCalls)
	fill(&r.ErrorPercent, d.ErrorPercent)
	fill(&r.SlowPercent, d.SlowPercent)
	fill(&r.Sleep, d.Sleep)
	fill(&r.Probes, d.Probes)
	fill(&r.ProbeSuccesses, d.ProbeSuccesses)
	fill(&r.Timeout, d.Timeout)
	if r.WindowCalls > 0 {
		r.MinCalls = min(r.MinCalls, r.WindowCalls)
	}
}

func fill[N ~int | ~int64](field *N, fallback N) {
	switch *field {
	case 0:
		*field = fallback
	case Zero:
		*field = 0
	}
}
