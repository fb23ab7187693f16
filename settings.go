package seawall

import (
	"cmp"
	"reflect"
	"time"

	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/health"
	"github.com/seawall-go/seawall/stream"
)

// A zero field in a [Config] inherits its value, so these stand in for what zero might otherwise mean.
const (
	Off  = breaker.Off  // no timeout, no limit, no such rule
	Zero = breaker.Zero // really zero, as in a sleep of no time
)

// Config is one layer of a command's settings. A zero field inherits from the layer below.
type Config struct {
	// Group gathers commands on the dashboard. Default: none.
	Group string
	// Policy decides when the circuit opens and how it recovers. Default: Standard.
	Policy Policy
	// Mode can overrule the circuit. Default: Auto.
	Mode Mode
	// Role changes the defaults to suit an adapter. The adapters set it. Default: none.
	Role Role
	// ReplicaOf names the command of the service that this command guards one replica of. Default: none.
	ReplicaOf string

	// Timeout limits each attempt, time in a queue included. Default: 1 s, but see [Client].
	Timeout time.Duration
	// Isolation says where the function runs. Default: Inline.
	Isolation Isolation
	// MaxConcurrent limits the command's calls in flight. Default: 1,000, or 10,000 under Adaptive.
	MaxConcurrent int
	// MaxStreams limits its calls from their start until their bodies or streams end. Default: Off.
	MaxStreams int
	// Queue is how many calls may wait for one of those slots, and how many for the Rate. Default: Off.
	Queue int
	// Bulkhead names a further limit, shared with other commands. Its queue replaces Queue. Default: none.
	Bulkhead string

	// Window is how far back the counts go. Default: 10 s.
	Window time.Duration
	// Buckets is the number of steps in which old counts leave the window. Default: 10.
	Buckets int
	// WindowCalls makes the circuit judge that many of the latest calls, however old, in place of
	// those in Window. MinCalls is then at most that many. Default: Off.
	WindowCalls int
	// LatencyWindow is how far back the percentiles go. If this, Timeout and MaxConcurrent are all Off,
	// calls read no clock and their concurrency is not counted. Default: 60 s.
	LatencyWindow time.Duration
	// LatencyBuckets is the number of steps in which old latencies leave it. Default: 6.
	LatencyBuckets int
	// SnapshotInterval is the time between snapshots on the feed. Trips do not wait for it. Default: 500 ms.
	SnapshotInterval time.Duration

	// MinCalls is how many calls the window must hold before a percentage can open the circuit. Default: 20.
	MinCalls int
	// ErrorPercent is the share of errors that opens it. Default: 50.
	ErrorPercent int
	// SlowCall is the latency from which a call counts as slow. Default: Off.
	SlowCall time.Duration
	// SlowPercent is the share of slow calls that opens the circuit. Default: 50.
	SlowPercent int
	// Streak is the number of errors in a row that opens it. Default: Off.
	Streak int
	// Trip opens it by returning true. It is asked after each error or slow call, and on ticks while the
	// window changes. It runs on a goroutine of its own, one run at a time. Default: none.
	Trip func(health.Snapshot) bool
	// Classify sorts the function's errors into Success, BadRequest and Failure, or returns 0 to leave one
	// to the built-in rules. Whichever it says, the caller gets the error. See [Answers]. Default: none.
	Classify func(error) stream.Kind
	// Describe gives the cause of an error as it is shown in snapshots, feeds and spans, so it must leave
	// out anything private. An empty result means the built-in description. Default: none.
	Describe func(error) string
	// CountLocal makes rejections, and trouble in our own process, count as the dependency's errors, as
	// they do in Hystrix. Default: Off.
	CountLocal Switch

	// Sleep is how long an open circuit waits before a probe. Default: 5 s.
	Sleep time.Duration
	// MaxSleep makes the sleep double after each probe that fails, with jitter, up to this. Default: Off.
	MaxSleep time.Duration
	// Probes is how many probes may run at once. Default: 1.
	Probes int
	// ProbeSuccesses is how many must pass, with no failure, to close the circuit. Default: 1.
	ProbeSuccesses int
	// Ramp is the time over which a circuit that has closed goes from a tenth of calls to all. Default: Off.
	Ramp time.Duration

	// Attempts is how often a call may be tried, counting the first time. Default: 1.
	Attempts int
	// Backoff is the longest wait before the first retry. It doubles for each further one, and each wait
	// is between half of it and all. Default: 50 ms.
	Backoff time.Duration
	// MaxBackoff is where that doubling stops. Default: 2 s.
	MaxBackoff time.Duration
	// RetryPercent limits retries and hedges to this share of calls, after a burst of ten. Default: 10.
	RetryPercent int
	// Hedge starts a second attempt beside a first that has run this long. Attempts then run on goroutines
	// of their own, whatever Isolation says. Default: Off.
	Hedge time.Duration
	// HedgePercentile starts it when the first has outlasted this percentile of the command's latencies.
	// With both, Hedge is the shortest delay. Default: Off.
	HedgePercentile float64

	// Rate limits attempts to this many a second. Default: Off.
	Rate float64
	// Burst is how many may start at once after a quiet time. Default: Rate, rounded up.
	Burst int
	// FleetRate limits the attempts a second of all the instances in a fleet together. Each gets a share by its
	// recent demand. With no fleet it is a local rate. Default: Off.
	FleetRate float64
	// ShareEvidence lets the circuit learn of outages and recoveries from the other instances in a fleet. Default: Off.
	ShareEvidence Switch

	// InjectErrors is a drill: this percentage of attempts fail with ErrInjected, and never run. Default: Off.
	InjectErrors int
	// InjectDelay is a drill: each attempt first waits this long, within its timeout. Default: Off.
	InjectDelay time.Duration

	// Fallbacks says whether fallbacks run. Default: On.
	Fallbacks Switch
	// MaxFallbacks limits how many run at once. Default: Off.
	MaxFallbacks int
	// Cache says whether [Cached] uses the request's scope. Default: On.
	Cache Switch

	// BatchSize is the number of keys at which a collapser sends a batch. Default: Off.
	BatchSize int
	// BatchDelay is how long after the first key it sends one in any case. Default: 10 ms.
	BatchDelay time.Duration
	// Collapser is its name in Hystrix's files and feed. Default: the command's name.
	Collapser string

	// zeros has a bit for each field that Resolve found to be Zero, so that resolved settings mean the
	// same when they are used as a layer.
	zeros uint64
	// patient means that Timeout is the default of the role Client, which a caller's deadline replaces.
	patient bool
}

// BulkheadConfig is one layer of the settings of a bulkhead that commands share by name.
type BulkheadConfig struct {
	// MaxConcurrent limits the calls in flight across those commands. It has no default.
	MaxConcurrent int
	// Queue is how many calls may wait for a slot. Default: Off.
	Queue int
}

// adaptiveMaxConcurrent is only a backstop, since that policy finds the real limit.
const adaptiveMaxConcurrent = 10_000

// clientTimeout is long, since an adapter knows nothing of the calls that it guards.
const clientTimeout = time.Minute

// hiddenFields is the number of unexported fields, which come last in a Config.
const hiddenFields = 2

// Defaults returns the built-in settings.
func Defaults() Config {
	rules := breaker.DefaultRules()
	return Config{
		Policy: Standard, Mode: Auto,
		Timeout: rules.Timeout, Isolation: Inline, MaxConcurrent: 1000, MaxStreams: Off, Queue: Off,
		Window: rules.Window, Buckets: rules.Buckets, LatencyWindow: rules.LatencyWindow, LatencyBuckets: rules.LatencyBuckets,
		SnapshotInterval: rules.SnapshotInterval,
		MinCalls:         rules.MinCalls, ErrorPercent: rules.ErrorPercent, SlowCall: Off, SlowPercent: 50, Streak: Off,
		Sleep: rules.Sleep, MaxSleep: Off, Probes: rules.Probes, ProbeSuccesses: rules.ProbeSuccesses, Ramp: Off,
		Attempts: 1, Backoff: 50 * time.Millisecond, MaxBackoff: 2 * time.Second, RetryPercent: 10,
		Fallbacks: On, MaxFallbacks: Off, Cache: On,
		WindowCalls: Off, CountLocal: Off, Hedge: Off, HedgePercentile: Off, Rate: Off, Burst: Off,
		FleetRate: Off, ShareEvidence: Off, InjectErrors: Off, InjectDelay: Off,
		BatchSize: Off, BatchDelay: 10 * time.Millisecond,
	}
}

// Over returns c with each zero field taken from base.
func (c Config) Over(base Config) Config {
	if c.Timeout == 0 {
		c.patient = base.patient
	}
	top, under := reflect.ValueOf(&c).Elem(), reflect.ValueOf(&base).Elem()
	for i := range top.NumField() - hiddenFields {
		if field, bit := top.Field(i), uint64(1)<<i; field.IsZero() && c.zeros&bit == 0 {
			field.Set(under.Field(i))
			c.zeros |= base.zeros & bit
		}
	}
	return c
}

// Over returns c with each zero field taken from base.
func (c BulkheadConfig) Over(base BulkheadConfig) BulkheadConfig {
	return BulkheadConfig{cmp.Or(c.MaxConcurrent, base.MaxConcurrent), cmp.Or(c.Queue, base.Queue)}
}

// replaceZeros turns each Zero into 0, and remembers where.
func (c *Config) replaceZeros() {
	fields := reflect.ValueOf(c).Elem()
	for i := range fields.NumField() - hiddenFields {
		if field := fields.Field(i); field.CanInt() && field.Int() == Zero || field.CanFloat() && field.Float() == Zero {
			field.SetZero()
			c.zeros |= 1 << i
		}
	}
}
