package seawall

import (
	"cmp"
	"fmt"
	"reflect"
	"time"

	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/health"
	"github.com/seawall-go/seawall/internal/bulkhead"
	"github.com/seawall-go/seawall/internal/limit"
	"github.com/seawall-go/seawall/stream"
)

// maxGrace is the longest that a caller's own deadline must allow before missing it is the
// dependency's fault.
const maxGrace = 100 * time.Millisecond

// settings are a command's resolved settings. They never change, and a call loads them once.
type settings struct {
	Config
	shared     *bulkhead.Bulkhead // nil unless Config.Bulkhead names one
	sharedSize BulkheadConfig
	timed      bool          // calls read the clock and take a slot, as they do unless it is a bare breaker
	grace      time.Duration // see attempt.fair
	prompt     time.Duration // a latency under this is neither late nor slow
}

// resolve stacks the layers for one command, and changes nothing. e.mu is held.
func (e *Engine) resolve(source Source, name string, own *Config, override Config) (*settings, error) {
	cfg, err := override.Over(source.Command(name, e.options.Defaults, withRole(source, name, *own, override))).Resolve()
	if err != nil {
		return nil, fmt.Errorf("seawall: %s: %w", name, err)
	}
	s := &settings{Config: cfg, grace: maxGrace}
	if cfg.Timeout != Off {
		s.grace = min(maxGrace, cfg.Timeout/10)
	}
	s.grace -= s.grace / 200 // a deadline of just that length is a little shorter by the time of the call
	s.timed = cfg.Timeout != Off || cfg.LatencyWindow != Off || cfg.SlowCall != Off || cfg.Policy == Adaptive ||
		cfg.MaxConcurrent != Off || cfg.Bulkhead != "" || cfg.Isolation == Goroutine
	if s.prompt = s.grace; cfg.SlowCall != Off {
		s.prompt = min(s.grace, cfg.SlowCall)
	}
	if cfg.Bulkhead == "" {
		return s, nil
	}

	size := source.Bulkhead(cfg.Bulkhead, e.options.Bulkheads[cfg.Bulkhead])
	if size == (BulkheadConfig{}) {
		return nil, fmt.Errorf("seawall: %s: bulkhead %q is in neither Options.Bulkheads nor the config file", name, cfg.Bulkhead)
	}
	if s.sharedSize, err = size.resolve(); err != nil {
		return nil, fmt.Errorf("seawall: %s: bulkhead %q: %w", name, cfg.Bulkhead, err)
	}
	return s, nil
}

// A sharedBulkhead exists for as long as any command names it.
type sharedBulkhead struct {
	bulkhead.Bulkhead
	users int
}

// share changes the number of commands that use the named bulkhead, and returns it. e.mu is held.
func (e *Engine) share(name string, users int) *bulkhead.Bulkhead {
	if name == "" {
		return nil
	}
	b := cmp.Or(e.bulkheads[name], new(sharedBulkhead))
	e.bulkheads[name] = b
	if b.users += users; b.users == 0 {
		delete(e.bulkheads, name)
	}
	return &b.Bulkhead
}

// adopt makes s the settings of new calls. engine.mu is held.
func (c *Command) adopt(s *settings) {
	resize := func(b *bulkhead.Bulkhead, slots, queue int) {
		if slots == Off {
			slots = limit.MaxCount
		}
		b.Resize(slots, max(queue, 0))
	}
	if s.shared = c.engine.share(s.Bulkhead, 1); s.shared == nil {
		s = reuse(&c.engine.latest.settings, s)
		resize(c.slots, s.MaxConcurrent, s.Queue)
	} else {
		resize(c.slots, s.MaxConcurrent, Off)
		resize(s.shared, s.sharedSize.MaxConcurrent, s.sharedSize.Queue)
	}
	if old := c.settings.Swap(s); old != nil {
		c.engine.share(old.Bulkhead, -1)
	}
}

// reuse returns *latest if that equals v, and otherwise makes v the latest. Commands that come by the
// thousand are nearly all alike, and one copy of their settings will do.
func reuse[T any](latest **T, v *T) *T {
	if !reflect.DeepEqual(*latest, v) {
		*latest = v
	}
	return *latest
}

// reconfigure is adopt for a command that is already running. Afterwards, with no lock held, its
// health must emit a snapshot, so that new thresholds apply to the counts in the window.
func (c *Command) reconfigure(s *settings) {
	c.breaker.Configure(c.rules(s))
	c.health.Configure(s.windows())
	c.adopt(s)
}

func (c *Command) rules(s *settings) breaker.Rules {
	r := breaker.Rules{
		Mode: s.Mode, Adaptive: s.Policy == Adaptive,
		MinCalls: s.MinCalls, ErrorPercent: s.ErrorPercent, SlowPercent: s.SlowPercent, Streak: s.Streak,
		Sleep: s.Sleep, MaxSleep: s.MaxSleep, Probes: s.Probes, ProbeSuccesses: s.ProbeSuccesses,
		Timeout: max(s.Timeout, 0), Ramp: s.Ramp,
	}
	if s.SlowCall == Off {
		r.SlowPercent = Off
	}
	if s.Trip != nil {
		r.Trip = func(snapshot health.Snapshot) bool {
			defer c.contain("the trip rule")
			return s.Trip(snapshot)
		}
	}
	return r
}

func (s *settings) windows() health.Config {
	return health.Config{
		Window: s.Window, Buckets: s.Buckets, LatencyWindow: s.LatencyWindow, LatencyBuckets: s.LatencyBuckets,
		Interval: s.SnapshotInterval, Detailed: s.Trip != nil,
	}
}

// slow is stream.Slow if an attempt with that outcome and latency was slow.
func (s *settings) slow(outcome stream.Kind, latency time.Duration) stream.Kind {
	if s.SlowCall != Off && latency >= s.SlowCall && outcome.Has(stream.Executed) {
		return stream.Slow
	}
	return 0
}
