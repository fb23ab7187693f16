package seawall

import (
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/health"
	"github.com/seawall-go/seawall/internal/bulkhead"
	"github.com/seawall-go/seawall/stream"
)

// A Command guards the calls to one thing that can fail on its own. Its feeds cover it alone.
type Command struct {
	Feeds
	settings atomic.Pointer[settings]
	bus      *stream.Bus
	breaker  *breaker.Breaker
	health   *health.Tracker
	slots    *bulkhead.Bulkhead
	defined  time.Time
	own      *Config // the layer from code; guarded by engine.mu

	abandoned atomic.Int32  // calls that hold a slot although they have overrun, or their caller has left
	paused    atomic.Int32  // calls that are waiting for their own caller
	fallbacks atomic.Int32  // running, if they are limited
	recorded  atomic.Uint32 // calls that ran elsewhere, and so took no slot
	retries   retryBudget
	removed   atomic.Bool
}

func newCommand(e *Engine, name string, own *Config, s *settings) *Command {
	c := &Command{Feeds: Feeds{engine: e, name: name}, bus: e.monitor.Bus, slots: new(bulkhead.Bulkhead), own: own}
	c.defined = time.Now()
	c.breaker = breaker.New(name, c.rules(s), func(t breaker.Transition) { e.transitions.Publish(name, t) })
	c.health = e.monitor.Track(name, s.windows(), c.breaker, c.load)
	c.adopt(s)
	return c
}

// Name is the name that the command was defined with.
func (c *Command) Name() string { return c.name }

// Engine is the engine that the command belongs to.
func (c *Command) Engine() *Engine { return c.engine }

// Settings returns the settings in force. Nothing in them is inherited, so a zero is really zero.
func (c *Command) Settings() Config { return c.settings.Load().Config }

// State is the state of the command's breaker.
func (c *Command) State() breaker.State { return c.breaker.State() }

// Snapshot is the command's health now, with every call that has ended.
func (c *Command) Snapshot() health.Snapshot { return c.health.Snapshot() }

// Record counts something that happened without passing through the command, such as an outcome seen
// in a log. Outcomes move the circuit as those of calls do: once an open one has slept, the next
// serves as its probe. At and Generation are filled in.
func (c *Command) Record(r stream.Record) {
	s := c.settings.Load()
	r.Kind, r.At, r.Latency = r.Kind&stream.AllKinds, 0, max(r.Latency, 0)
	r.Kind |= s.slow(r.Kind, r.Latency)
	if r.Kind.Has(stream.Executed) {
		r.At = c.bus.Now()
		c.recorded.Add(1)
	}
	var ticket *breaker.Ticket
	if r.Kind.Has(stream.Outcomes) {
		ticket, _ = c.breaker.Admit()
		r.Generation = c.breaker.Generation()
	}
	if c.publish(c.bus.Lane(), ticket, &r) {
		c.health.Emit()
	}
}

// publish tells the breaker of an outcome, if it admitted the call, and puts the record on the bus. It
// runs no user code, and reports whether health must now emit a snapshot.
func (c *Command) publish(lane int, ticket *breaker.Ticket, r *stream.Record) (emit bool) {
	if ticket != nil {
		r.Generation = c.breaker.Report(ticket, r.Kind)
	}
	return c.health.Publish(lane, r) || ticket != nil && ticket.Probe()
}

// note counts something that is not an outcome.
func (c *Command) note(kinds stream.Kind) { c.health.Record(stream.Record{Kind: kinds}) }

func (c *Command) load() (_ health.Load, started uint32) {
	held := int(c.slots.Held())
	return health.Load{InFlight: held, Parked: min(int(c.abandoned.Load()+c.paused.Load()), held)}, c.slots.Taken() + c.recorded.Load()
}

// logPanic is for a panic that would otherwise vanish, or lose its stack.
func (c *Command) logPanic(where string, value any, stack string) {
	c.engine.Logger().Error("seawall: panic in "+where, "command", c.name, "panic", value, "stack", stack)
}

// contain keeps a panic in user code from reaching a goroutine that has nothing to do with it. It
// must be deferred.
func (c *Command) contain(where string) {
	if p := recover(); p != nil {
		c.logPanic(where, p, string(debug.Stack()))
	}
}
