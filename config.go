package seawall

import (
	"reflect"
	"time"

	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/health"
	"github.com/seawall-go/seawall/stream"
)

// A zero field in a [Config] inherits its value, so these stand in for what zero might otherwise mean.
const (
	Off  = -1 // no timeout, no limit, no such rule
	Zero = -2 // really zero, as in a sleep of no time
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

// Defaults returns the built-in settings.
func Defaults() Config {
	rules := breaker.DefaultRules()
	return Config{
		Policy: Standard, Mode: Auto,
		Timeout: rules.Timeout, Isolation: Inline, MaxConcurrent: 1000, Queue: Off,
		Window: 10 * time.Second, Buckets: 10, LatencyWindow: time.Minute, LatencyBuckets: 6,
		SnapshotInterval: 500 * time.Millisecond,
		MinCalls:         rules.MinCalls, ErrorPercent: rules.ErrorPercent, SlowCall: Off, SlowPercent: 50, Streak: Off,
		Sleep: rules.Sleep, MaxSleep: Off, Probes: rules.Probes, ProbeSuccesses: rules.ProbeSuccesses, Ramp: Off,
		Attempts: 1, Backoff: 50 * time.Millisecond, MaxBackoff: 2 * time.Second, RetryPercent: 10,
		Fallbacks: On, MaxFallbacks: Off, Cache: On,
		BatchSize: Off, BatchDelay: 10 * time.Millisecond,
	}
}

// Over returns c with each zero field taken from base.
func (c Config) Over(base Config) Config { return *inherit(&c, &base) }

// Over returns c with each zero field taken from base.
func (c BulkheadConfig) Over(base BulkheadConfig) BulkheadConfig { return *inherit(&c, &base) }

func inherit[T any](top, base *T) *T {
	to, from := reflect.ValueOf(top).Elem(), reflect.ValueOf(base).Elem()
	for i := range to.NumField() {
		if field := to.Field(i); field.IsZero() {
			field.Set(from.Field(i))
		}
	}
	return top
}
