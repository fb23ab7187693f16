package seawall

import (
	"cmp"
	"time"

	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/bucket"
	"github.com/seawall-go/seawall/health"
)

// Status is everything known about a command at one moment.
type Status struct {
	health.Snapshot
	// Defined is when the command was defined, which is when its totals start.
	Defined time.Time
	// TotalLatency holds every latency ever recorded, in seconds.
	TotalLatency bucket.Histogram
	Breaker      breaker.Status
	Bulkhead     BulkheadStatus
	Settings     Config
	// RateShare is the calls a second of Settings.FleetRate that this instance has, or 0 if there is none.
	RateShare float64
	// Overrides are those that Settings includes, oldest first.
	Overrides []Override
}

// BulkheadStatus describes the bulkhead that a command names or, if it names none, its own.
type BulkheadStatus struct {
	Name   string
	Shared bool
	// BulkheadConfig is its size, in which a zero is really zero.
	BulkheadConfig
	InFlight, Queued int
}

// Status describes the command now.
func (c *Command) Status() Status {
	s := c.settings.Load()
	status := Status{Defined: c.defined, Settings: s.Config, Overrides: c.engine.overrides.of(c.name)}
	status.Snapshot = c.breaker.Snapshot(&status.TotalLatency)
	status.Breaker = c.breaker.Status()
	if s.FleetRate > 0 {
		status.RateShare = s.FleetRate * c.rateShare()
	}
	status.Breaker.Limit = cmp.Or(status.Breaker.Limit, c.adaptiveLimit(s))

	b, size, name := c.slots, BulkheadConfig{MaxConcurrent: s.MaxConcurrent, Queue: s.Queue}, c.name
	if s.shared != nil {
		b, size, name = s.shared, s.sharedSize, s.Bulkhead
	}
	status.Bulkhead = BulkheadStatus{
		Name: name, Shared: s.shared != nil, BulkheadConfig: size, InFlight: int(b.Held()), Queued: int(b.Queued()),
	}
	return status
}

// Statuses describes every command, in order of name.
func (e *Engine) Statuses() []Status {
	commands := e.Commands()
	statuses := make([]Status, len(commands))
	for i, c := range commands {
		statuses[i] = c.Status()
	}
	return statuses
}

// Stats describe an engine itself.
type Stats struct {
	// Instance is random, and so tells one engine, and one run of a program, from another.
	Instance              string
	Commands, Subscribers int
	// Dropped counts the values that subscribers missed because their queues were full.
	Dropped uint64
	Reloads Reloads
}

// Stats describes the engine now.
func (e *Engine) Stats() Stats {
	e.mu.Lock()
	defer e.mu.Unlock()
	hub := e.group.Hub()
	return Stats{
		Instance: e.instance, Commands: len(e.commands), Subscribers: hub.Subscribers(), Dropped: hub.Dropped(), Reloads: e.reloads,
	}
}

// Done is closed when the engine is.
func (e *Engine) Done() <-chan struct{} { return e.group.Hub().Closing() }
