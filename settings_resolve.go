package seawall

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"time"
	"weak"

	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/health"
	"github.com/seawall-go/seawall/internal/blame"
	"github.com/seawall-go/seawall/internal/bulkhead"
	"github.com/seawall-go/seawall/internal/limit"
)

// settings are a command's resolved settings. They never change, and a call loads them once.
type settings struct {
	Config
	shared       *bulkhead.Bulkhead // nil unless Config.Bulkhead names one
	sharedSize   BulkheadConfig
	timed        bool // calls read the clock and take a slot, as they do unless it is a bare breaker
	hedges       bool
	adaptive     bool          // it has an adaptive limit
	oneLimit     bool          // MaxConcurrent is its only fixed limit
	unremarkable time.Duration // a latency under this is neither late nor slow
}

// resolve stacks the layers for one command, and changes nothing. e.mu is held.
func (e *Engine) resolve(source Source, name string, own *Config, override Config) (*settings, error) {
	if err := firstError(own.checkUnits(), e.options.Defaults.checkUnits()); err != nil {
		return nil, fmt.Errorf("seawall: %s: %w", name, err)
	}
	cfg, err := override.Over(source.Command(name, e.options.Defaults, withRole(source, name, *own, override))).Resolve()
	if err != nil {
		return nil, fmt.Errorf("seawall: %s: %w", name, err)
	}
	s := &settings{Config: cfg, hedges: cfg.Hedge != Off || cfg.HedgePercentile != Off}
	s.adaptive = cfg.Policy == Adaptive && cfg.Mode == Auto
	s.oneLimit = cfg.Rate == Off && cfg.FleetRate == Off && cfg.Bulkhead == "" && cfg.MaxStreams == Off
	s.timed = cfg.Timeout != Off || cfg.LatencyWindow != Off || cfg.SlowCall != Off || cfg.Policy == Adaptive ||
		cfg.MaxConcurrent != Off || !s.oneLimit || cfg.Isolation == Goroutine || s.hedges
	if s.unremarkable = blame.MinWait(cfg.Timeout); cfg.SlowCall != Off {
		s.unremarkable = min(s.unremarkable, cfg.SlowCall)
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

// queue is how many calls may wait, in the command's own bulkhead or in the one that it shares.
func (s *settings) queue() int {
	if s.shared != nil {
		return s.sharedSize.Queue
	}
	return s.Queue
}

// sharedBulkhead returns the bulkhead of that name. It lasts as long as any command or call refers to it,
// so its limit holds even for calls through a command that has been removed. e.mu is held.
func (e *Engine) sharedBulkhead(name string) *bulkhead.Bulkhead {
	if b := e.bulkheads[name].Value(); b != nil {
		return b
	}
	if len(e.bulkheads) >= e.sweepBulkheadsAt {
		maps.DeleteFunc(e.bulkheads, func(_ string, b weak.Pointer[bulkhead.Bulkhead]) bool { return b.Value() == nil })
		e.sweepBulkheadsAt = 2 * len(e.bulkheads)
	}
	b := new(bulkhead.Bulkhead)
	e.bulkheads[name] = weak.Make(b)
	return b
}

// adopt makes s the settings of new calls. engine.mu is held.
func (c *Command) adopt(s *settings) {
	resize := func(b *bulkhead.Bulkhead, slots, queue int) {
		if slots == Off {
			slots = limit.MaxCount
		}
		b.Resize(slots, max(queue, 0))
	}
	if s.Bulkhead == "" {
		s = reuse(&c.engine.latest.settings, s)
		resize(c.slots, s.MaxConcurrent, s.Queue)
	} else {
		s.shared = c.engine.sharedBulkhead(s.Bulkhead)
		resize(c.slots, s.MaxConcurrent, Off)
		resize(s.shared, s.sharedSize.MaxConcurrent, s.sharedSize.Queue)
	}
	if s.MaxStreams != Off {
		c.streams.slots.CompareAndSwap(nil, new(bulkhead.Bulkhead))
	}
	if streams := c.streams.slots.Load(); streams != nil {
		resize(streams, s.MaxStreams, s.Queue)
	}
	c.setRate(s)
	c.setLimiter(s)
	c.setHedging(s)
	c.settings.Store(s)
}

// reuse returns *latest if that equals v, and otherwise makes v the latest. Commands that come by the
// thousand are nearly all alike, and one copy of their settings will do.
func reuse[T any](latest **T, v *T) *T {
	if !reflect.DeepEqual(*latest, v) {
		*latest = v
	}
	return *latest
}

// reconfigure is adopt for a command that is already running. engine.mu is held.
func (c *Command) reconfigure(s *settings) {
	c.breaker.Configure(c.rules(s))
	c.adopt(s)
}

func (c *Command) rules(s *settings) breaker.Rules {
	r := breaker.Rules{
		Policy: s.Policy, Forced: s.Mode.state(), SnapshotInterval: s.SnapshotInterval, Load: c.load, Server: s.Role == Server,
		ReplicaOf: s.ReplicaOf, Note: c.engine.overrides.modeNote(c.name),
		Windows: health.Windows{
			Window: s.Window, Buckets: s.Buckets, WindowCalls: s.WindowCalls, LatencyWindow: s.LatencyWindow, LatencyBuckets: s.LatencyBuckets,
		},
		MinCalls: cmp.Or(s.MinCalls, Zero), ErrorPercent: cmp.Or(s.ErrorPercent, Zero), SlowPercent: s.SlowPercent, Streak: s.Streak, Trip: s.Trip,
		Sleep: cmp.Or(s.Sleep, Zero), MaxSleep: s.MaxSleep, Ramp: s.Ramp, Probes: s.Probes, ProbeSuccesses: s.ProbeSuccesses,
		Timeout: cmp.Or(s.Timeout, Zero),
	}
	if s.patient {
		r.Timeout = blame.ClientPatience
	}
	if s.SlowCall == Off {
		r.SlowPercent = Off
	}
	return r
}
