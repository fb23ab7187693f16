package seawall

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/health"
	"github.com/seawall-go/seawall/internal/bulkhead"
	"github.com/seawall-go/seawall/internal/diagnose"
	"github.com/seawall-go/seawall/stream"
)

// Feeds are the streams of an [Engine] or of one [Command]: Events, Buckets, Snapshots and Transitions.
type Feeds = breaker.Feeds

// A Command guards the calls to one thing that can fail on its own. Its feeds cover it alone.
type Command struct {
	Feeds
	engine   *Engine
	name     string
	settings atomic.Pointer[settings]
	breaker  *breaker.Breaker
	slots    *bulkhead.Bulkhead
	rate     atomic.Pointer[rateLimit]      // nil without a Rate
	route    atomic.Pointer[bulkhead.Route] // nil until it has an adaptive limit
	server   *bulkhead.Limiter              // that it shares with a server's other routes, if any; guarded by engine.mu
	hedging  atomic.Pointer[percentile]     // nil without a HedgePercentile
	defined  time.Time
	own      *Config // the layer from code; guarded by engine.mu

	parked    atomic.Int32 // see health.Load
	fallbacks atomic.Int32 // running, if they are limited

	removed atomic.Bool
	streams streams
	retries retryBudget
	logged  [numNotices]atomic.Int32
}

func newCommand(e *Engine, name string, own *Config, s *settings) *Command {
	c := &Command{Feeds: e.group.Feeds(name), engine: e, name: name, slots: new(bulkhead.Bulkhead), own: own, defined: time.Now()}
	c.breaker = breaker.New(name, c.rules(s), e.group)
	c.adopt(s)
	return c
}

// Name is the name that the command was defined with.
func (c *Command) Name() string { return c.name }

// Engine is the engine that the command belongs to.
func (c *Command) Engine() *Engine { return c.engine }

// Settings returns the settings in force. Nothing in them is inherited, so a zero is really zero, and
// stays so if they are passed to [Command.Configure].
func (c *Command) Settings() Config { return c.settings.Load().Config }

// State is the state of the command's breaker.
func (c *Command) State() breaker.State { return c.breaker.State() }

// Snapshot is the command's health now, with every call that has ended.
func (c *Command) Snapshot() health.Snapshot { return c.breaker.Snapshot(nil) }

// Wait returns nil once the circuit would admit a call with ctx's operation and tenant, or ctx's error if that
// ends first. A queue's consumer can use it to pause during an outage. It reserves nothing, so the call may still
// be refused.
func (c *Command) Wait(ctx context.Context) error { return c.breaker.Wait(ctx) }

// Reset closes the circuit and has it forget the calls so far, as a recovery does. The counts stay.
func (c *Command) Reset() { c.breaker.Reset() }

// Record counts something that happened without passing through the command, such as an outcome seen
// in a log. Outcomes move the circuit as those of calls do: once an open one has slept, the next
// serves as its probe. At and Generation are filled in.
func (c *Command) Record(r stream.Record) {
	s := c.settings.Load()
	r.Kind, r.At, r.Latency, r.Running = r.Kind&stream.AllKinds, 0, max(r.Latency, 0), false
	if r.Kind.Has(stream.Executed) {
		r.At = c.now()
	}
	if r.Cause = diagnose.Shorten(r.Cause); r.Cause == "" && r.Err != nil {
		facts := diagnose.Read(r.Err)
		c.applyRules(s, r.Err, &facts)
		r.Cause = facts.Cause
	}
	var ticket *breaker.Ticket
	if r.Kind.Has(stream.Outcomes) {
		ticket, _ = c.breaker.Admit(impatient{context.Background()})
	} else {
		r.Latency = 0
	}
	r.Excused, r.Streamed, r.Replaces, r.Delegated = false, false, false, false
	s.weigh(&r)
	c.breaker.Report(ticket, &r)
}

// now reads the engine's clock, which is monotonic and cheaper than [time.Now].
func (c *Command) now() time.Duration { return time.Since(c.engine.epoch) }

// note counts something that is not an outcome.
func (c *Command) note(ctx context.Context, kinds stream.Kind) {
	r := stream.Record{Kind: kinds}
	c.breaker.Report(nil, &r)
	c.runHooks(ctx, &r)
}

func (c *Command) load() health.Load {
	held := int(c.slots.Held())
	return health.Load{InFlight: held, Parked: min(max(int(c.parked.Load()), 0), held), Streams: int(c.streams.open.Load())}
}
