package seawall

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/seawall-go/seawall/internal/limit"
)

// A SettingError names a setting whose value cannot be used.
type SettingError struct {
	Field   string // as spelled in Config
	Problem string
}

func (e *SettingError) Error() string { return e.Field + " " + e.Problem }

// Validate checks c as it would be used. The error is a [*SettingError].
func (c BulkheadConfig) Validate() error {
	_, err := c.resolve()
	return err
}

// Resolve fills in the built-in defaults and checks the result, in which Zero has become 0. The error
// is a [*SettingError].
func (c Config) Resolve() (Config, error) {
	const (
		most, longest = limit.MaxCount, limit.MaxDuration
		ms            = limit.MinBucket
	)
	if c.Policy == Adaptive && c.MaxConcurrent == 0 {
		c.MaxConcurrent = adaptiveMaxConcurrent
	}
	if c.Role == Client {
		c = c.Over(Config{Timeout: clientTimeout, patient: true})
	}
	c.patient = c.patient && c.Timeout == clientTimeout
	if c.Rate > 0 && (c.Burst == 0 || c.Burst == Off) {
		c.Burst = int(math.Ceil(min(c.Rate, most)))
	}
	if c.ReplicaOf != "" {
		c.Bulkhead = "" // the service's call already holds a slot there, and would wait for a second
		c.Trip = nil    // a rule would eject every replica for a request that fails everywhere
	}
	c = c.Over(Defaults())
	c.replaceZeros()
	err := firstError(
		choice("Policy", c.Policy, Standard, Adaptive),
		choice("Mode", c.Mode, Auto, ForcedOpen, ForcedClosed, Disabled),
		choice("Isolation", c.Isolation, Inline, Goroutine),
		choice("Fallbacks", c.Fallbacks, On, Off),
		choice("Cache", c.Cache, On, Off),
		choice("CountLocal", c.CountLocal, On, Off),
		choice("ShareEvidence", c.ShareEvidence, On, Off),
		choice("Role", c.Role, 0, Client, Server),
		optionalName("ReplicaOf", c.ReplicaOf),
		optionalName("Group", c.Group), optionalName("Bulkhead", c.Bulkhead), optionalName("Collapser", c.Collapser),
		offOrWithin("Timeout", &c.Timeout, 0, longest),
		offOrWithin("MaxConcurrent", &c.MaxConcurrent, 0, most),
		offOrWithin("MaxStreams", &c.MaxStreams, 0, most),
		offOrWithin("Queue", &c.Queue, 0, most),
		within("Window", &c.Window, ms, longest),
		within("Buckets", &c.Buckets, 1, limit.Buckets),
		offOrWithin("LatencyWindow", &c.LatencyWindow, ms, longest),
		within("LatencyBuckets", &c.LatencyBuckets, 1, limit.Buckets),
		divisible("Window", c.Window, c.Buckets),
		divisible("LatencyWindow", c.LatencyWindow, c.LatencyBuckets),
		within("SnapshotInterval", &c.SnapshotInterval, limit.MinInterval, longest),
		within("MinCalls", &c.MinCalls, 0, most),
		offOrWithin("ErrorPercent", &c.ErrorPercent, 0, 100),
		offOrWithin("SlowCall", &c.SlowCall, 1, longest),
		offOrWithin("SlowPercent", &c.SlowPercent, 1, 100),
		offOrWithin("Streak", &c.Streak, 1, most),
		within("Sleep", &c.Sleep, 0, longest),
		offOrWithin("MaxSleep", &c.MaxSleep, 0, longest),
		within("Probes", &c.Probes, 1, most),
		within("ProbeSuccesses", &c.ProbeSuccesses, 1, most),
		offOrWithin("Ramp", &c.Ramp, 0, longest),
		within("Attempts", &c.Attempts, 1, most),
		offOrWithin("Backoff", &c.Backoff, 0, longest),
		offOrWithin("MaxBackoff", &c.MaxBackoff, 0, longest),
		offOrWithin("RetryPercent", &c.RetryPercent, 0, 10_000),
		offOrWithin("WindowCalls", &c.WindowCalls, 1, limit.WindowCalls),
		offOrWithin("Hedge", &c.Hedge, 0, longest),
		offOrWithin("HedgePercentile", &c.HedgePercentile, 50, 99.99),
		offOrWithin("Rate", &c.Rate, 0, most),
		offOrWithin("FleetRate", &c.FleetRate, 0, most),
		offOrWithin("InjectErrors", &c.InjectErrors, 0, 100),
		offOrWithin("InjectDelay", &c.InjectDelay, 0, longest),
		offOrWithin("Burst", &c.Burst, 1, most),
		offOrWithin("MaxFallbacks", &c.MaxFallbacks, 0, most),
		offOrWithin("BatchSize", &c.BatchSize, 1, most),
		within("BatchDelay", &c.BatchDelay, 0, longest),
	)
	return c, err
}

func (c BulkheadConfig) resolve() (BulkheadConfig, error) {
	if c.MaxConcurrent == 0 {
		return c, &SettingError{"MaxConcurrent", "is not set"}
	}
	err := firstError(
		offOrWithin("MaxConcurrent", &c.MaxConcurrent, 0, limit.MaxCount),
		offOrWithin("Queue", &c.Queue, 0, limit.MaxCount),
	)
	return c, err
}

// checkUnits refuses a bare number of milliseconds, as hystrix-go takes, which Go reads as nanoseconds.
func (c *Config) checkUnits() error {
	const shortest = 100 * time.Microsecond
	hint := func(field string, d time.Duration) error {
		return &SettingError{field, fmt.Sprintf("is %v, since a bare number is in nanoseconds: write %d * time.Millisecond", d, d)}
	}
	switch {
	case c.Timeout > 0 && c.Timeout < shortest:
		return hint("Timeout", c.Timeout)
	case c.InjectDelay > 0 && c.InjectDelay < shortest:
		return hint("InjectDelay", c.InjectDelay)
	case c.Sleep > time.Microsecond && c.Sleep < shortest:
		return hint("Sleep", c.Sleep)
	default:
		return nil
	}
}

func firstError(errs ...error) error {
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}

func within[N int | float64 | time.Duration](field string, value *N, lowest, highest N) error {
	switch *value {
	case Off:
		return &SettingError{field, "cannot be off"}
	case Zero:
		*value = 0
	}
	if inRange := *value >= lowest && *value <= highest; !inRange { // as NaN is not
		return &SettingError{field, fmt.Sprintf("is %v, but must be from %v to %v", *value, lowest, highest)}
	}
	return nil
}

func offOrWithin[N int | float64 | time.Duration](field string, value *N, lowest, highest N) error {
	if *value == Off {
		return nil
	}
	return within(field, value, lowest, highest)
}

func choice[E comparable](field string, value E, allowed ...E) error {
	for _, one := range allowed {
		if value == one {
			return nil
		}
	}
	return &SettingError{field, fmt.Sprintf("has the unknown value %v", value)}
}

func divisible(field string, window time.Duration, buckets int) error {
	if window > 0 && buckets > 0 && window/time.Duration(buckets) < limit.MinBucket {
		return &SettingError{field, fmt.Sprintf("of %v in %d buckets makes them shorter than %v", window, buckets, limit.MinBucket)}
	}
	return nil
}

func optionalName(field, value string) error {
	if value == "" {
		return nil
	}
	if err := checkName(value); err != nil {
		return &SettingError{field, "is not usable: " + err.Error()}
	}
	return nil
}

// checkName refuses what could not be shown, or told apart, in every feed, log and metric.
func checkName(name string) error {
	switch {
	case name == "":
		return errors.New("the name is empty")
	case len(name) > limit.NameBytes:
		return fmt.Errorf("the name %.40q… has %d bytes, and the limit is %d", name, len(name), limit.NameBytes)
	case !utf8.ValidString(name):
		return fmt.Errorf("the name %q is not valid UTF-8", name)
	case strings.ContainsFunc(name, unicode.IsControl):
		return fmt.Errorf("the name %q has a control character", name)
	default:
		return nil
	}
}
