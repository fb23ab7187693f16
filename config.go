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

// Config is one layer of a command's settings. A zero field inherits from the layer below. Each
// comment ends with the built-in default.
type Config struct {
	// Group gathers commands on the dashboard. None.
	Group string
	// Policy decides when the circuit opens and how it recovers. Standard.
	Policy Policy
	// Mode can overrule the circuit. Auto.
	Mode Mode
	// Role changes the defaults to suit an adapter. The adapters set it. Default: none.
	Role Role
	// ReplicaOf names the command of the service that this command guards one replica of. Default: none.
	ReplicaOf string

	// Timeout limits each attempt, time in a queue included. 1 s.
	Timeout time.Duration
	// Isolation says where the function runs. Inline.
	Isolation Isolation
	// MaxConcurrent limits the command's calls in flight. 1,000, or under Adaptive 10,000.
	MaxConcurrent int
	// Queue is how many calls may wait for one of those slots. Off.
	Queue int
	// Bulkhead names a further limit, shared with other commands, whose queue replaces Queue. None.
	Bulkhead string

	// Window is how far back the counts go, in Buckets steps of at least 1 ms. 10 s and 10.
	Window  time.Duration
	Buckets int
	// WindowCalls makes the circuit judge that many of the latest calls, however old, in place of
	// those in Window. Default: Off.
	WindowCalls int
	// LatencyWindow and LatencyBuckets are the same for percentiles. 60 s and 6. If this, Timeout and
	// MaxConcurrent are all Off, calls read no clock and their concurrency is not counted.
	LatencyWindow  time.Duration
	LatencyBuckets int
	// SnapshotInterval is the time between snapshots on the feed. Trips do not wait for it. 500 ms.
	SnapshotInterval time.Duration

	// The circuit opens when the window holds MinCalls calls, of which ErrorPercent are errors. 20 and 50.
	MinCalls     int
	ErrorPercent int
	// It also opens when SlowPercent of at least MinCalls calls took SlowCall or longer. Off and 50.
	SlowCall    time.Duration
	SlowPercent int
	// It also opens after Streak errors in a row. Off.
	Streak int
	// It also opens when Trip returns true. Trip is asked after each error or slow call, and on ticks
	// while the window changes. It must be quick, and safe for concurrent use. None.
	Trip func(health.Snapshot) bool
	// Classify sorts the function's errors into Success, BadRequest and Failure. Whichever it says,
	// the caller gets the error. None, so every unmarked error is a failure.
	Classify func(error) stream.Kind
	// Describe gives the cause of an error as it is shown in snapshots, feeds and spans, so it must leave
	// out anything private. An empty result means the built-in description. Default: none.
	Describe func(error) string
	// CountLocal makes rejections, and trouble in our own process, count as the dependency's errors, as
	// they do in Hystrix. Default: Off.
	CountLocal Switch
	// LearnLatency judges a caller that leaves by how long the dependency usually takes. Without it,
	// every missed deadline of 100 ms or more is a timeout, and no cancellation is. Default: On.
	LearnLatency Switch

	// Sleep is how long an open circuit waits before a probe. With MaxSleep it doubles, with jitter,
	// after each probe that fails. 5 s and Off.
	Sleep, MaxSleep time.Duration
	// Probes may run at once, and ProbeSuccesses of them must pass, with no failure, to close. 1 and 1.
	Probes, ProbeSuccesses int
	// Ramp is the time over which a circuit that has closed goes from a tenth of calls to all. Off.
	Ramp time.Duration

	// Attempts is how often a call may run, counting the first time. 1.
	Attempts int
	// Backoff is the longest wait before the first retry. It doubles up to MaxBackoff, and each wait is
	// between half of it and all. 50 ms and 2 s.
	Backoff, MaxBackoff time.Duration
	// RetryPercent limits retries to this share of calls, after a burst of ten. 10.
	RetryPercent int
	// Hedge starts a second attempt beside a first that has run this long. Default: Off.
	Hedge time.Duration
	// HedgePercentile starts it when the first has outlasted this percentile of the command's successes.
	// With both, Hedge is the shortest delay. Default: Off.
	HedgePercentile float64

	// Rate limits attempts to this many a second. Default: Off.
	Rate float64
	// Burst is how many may start at once after a quiet time. Default: Rate, rounded up.
	Burst int

	// Fallbacks says whether fallbacks run, and MaxFallbacks limits how many do at once. On and Off.
	Fallbacks    Switch
	MaxFallbacks int
	// Cache says whether [Cached] uses the request's scope. On.
	Cache Switch

	// A collapser sends a batch when it has BatchSize keys, or BatchDelay after the first. Off and 10 ms.
	BatchSize  int
	BatchDelay time.Duration
	// Collapser is its name in Hystrix's files and feed. The command's name.
	Collapser string

	// zeros has a bit for each field that Resolve found to be Zero, so that resolved settings mean the
	// same when they are used as a layer.
	zeros uint64
}

// BulkheadConfig is one layer of the settings of a bulkhead that commands share by name.
type BulkheadConfig struct {
	// MaxConcurrent limits the calls in flight across those commands. It has no default.
	MaxConcurrent int
	// Queue is how many calls may wait for a slot. Off.
	Queue int
}

// adaptiveMaxConcurrent is only a backstop, since that policy finds the real limit.
const adaptiveMaxConcurrent = 10_000

// clientTimeout is long, since an adapter knows nothing of the calls that it guards.
const clientTimeout = 15 * time.Second

// Defaults returns the built-in settings.
func Defaults() Config {
	rules := breaker.DefaultRules()
	return Config{
		Policy: Standard, Mode: Auto,
		Timeout: rules.Timeout, Isolation: Inline, MaxConcurrent: 1000, Queue: Off,
		Window: rules.Window, Buckets: rules.Buckets, LatencyWindow: rules.LatencyWindow, LatencyBuckets: rules.LatencyBuckets,
		SnapshotInterval: rules.SnapshotInterval,
		MinCalls:         rules.MinCalls, ErrorPercent: rules.ErrorPercent, SlowCall: Off, SlowPercent: 50, Streak: Off,
		Sleep: rules.Sleep, MaxSleep: Off, Probes: rules.Probes, ProbeSuccesses: rules.ProbeSuccesses, Ramp: Off,
		Attempts: 1, Backoff: 50 * time.Millisecond, MaxBackoff: 2 * time.Second, RetryPercent: 10,
		Fallbacks: On, MaxFallbacks: Off, Cache: On,
		WindowCalls: Off, CountLocal: Off, LearnLatency: On, Hedge: Off, HedgePercentile: Off, Rate: Off, Burst: Off,
		BatchSize: Off, BatchDelay: 10 * time.Millisecond,
	}
}

// Over returns c with each zero field taken from base.
func (c Config) Over(base Config) Config {
	top, under := reflect.ValueOf(&c).Elem(), reflect.ValueOf(&base).Elem()
	for i := range top.NumField() - 1 {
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
	for i := range fields.NumField() - 1 {
		if field := fields.Field(i); field.CanInt() && field.Int() == Zero || field.CanFloat() && field.Float() == Zero {
			field.SetZero()
			c.zeros |= 1 << i
		}
	}
}
