package breaker

import (
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seawall-go/seawall/health"
)

// wakeEarly is how long before the sleep ends that callers start to read the clock, so that the first
// probe is on time even if the timer is late.
const wakeEarly = 20 * time.Millisecond

// A Breaker guards one command.
type Breaker struct {
	name   string
	notify func(Transition)
	gate   atomic.Pointer[gate]
	limit  atomic.Int32
	custom atomic.Pointer[func(health.Snapshot) bool]

	mu         sync.Mutex
	rules      Rules
	adaptive   *adaptive // nil unless the rules ask for it
	circuit    State
	generation uint32  // times closed
	outage     *outage // nil while closed
	trial      *trial  // nil unless half-open
	ramp       *ramp   // nil unless ramping up
	refusal    *Refusal
	wake       *time.Timer
	stopped    bool
	history
}

// A gate is the answer to Admit, ready made. If both fields are nil, the answer takes the lock and the
// clock. Each change of state publishes a new one.
type gate struct {
	ticket  *Ticket
	refusal *Refusal
}

// New returns a closed breaker. Unless it is nil, notify gets each transition in order, under the
// breaker's lock: it should only queue it, as [stream.Topic.Publish] does.
func New(name string, rules Rules, notify func(Transition)) *Breaker {
	b := &Breaker{name: name, notify: notify}
	b.last = Transition{Time: time.Now(), To: rules.Mode.show(Closed)}
	b.Configure(rules)
	return b
}

// Configure changes the rules, and keeps the circuit's state. A new sleep applies to the one under way.
func (b *Breaker) Configure(rules Rules) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.rules = rules
	if trip := rules.Trip; trip == nil {
		b.custom.Store(nil)
	} else {
		b.custom.Store(&trip)
	}
	if b.trial != nil && rules.Adaptive != (b.adaptive != nil) {
		b.trial = new(trial) // one policy's results are no verdict under the other
	}
	if !rules.Adaptive {
		b.adaptive = nil
	} else if b.adaptive == nil {
		b.adaptive = new(adaptive)
	}
	b.publish(time.Now(), Reason{Cause: ModeChanged})
}

// Close stops the breaker's timer. The breaker still works, but reads the clock to refuse a call.
func (b *Breaker) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.stopped = true
	b.publish(time.Now(), b.last.Reason)
}

// Admit decides whether a call may run. Exactly one of the results is nil.
func (b *Breaker) Admit() (*Ticket, *Refusal) {
	if g := b.gate.Load(); g.ticket != nil || g.refusal != nil {
		return g.ticket, g.refusal
	}
	return b.admitByClock()
}

// Limit is how many calls other than probes may be waiting on the dependency before more should be
// shed. It is [math.MaxInt32] unless an adaptive breaker sees a queue building.
func (b *Breaker) Limit() int32 { return b.limit.Load() }

func (b *Breaker) admitByClock() (*Ticket, *Refusal) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if g := b.gate.Load(); g.ticket != nil || g.refusal != nil {
		return g.ticket, g.refusal
	}
	now := time.Now()
	switch b.circuit {
	case Closed:
		if share := b.ramp.share(now, b.rules.Ramp); share == 1 {
			b.ramp = nil
			b.publish(now, b.last.Reason)
		} else if !b.ramp.admits(share) {
			return nil, b.refusal
		}
		return &Ticket{generation: b.generation}, nil
	case Open:
		if now.Before(b.refusal.NextProbe) {
			return nil, b.refusal
		}
		b.circuit, b.trial = HalfOpen, new(trial)
		b.publish(now, Reason{Cause: SleepOver, Count: b.refusal.NextProbe.Sub(b.outage.opened).Milliseconds()})
	default:
	}
	if p := b.probe(now); p != nil {
		return p, nil
	}
	return nil, b.refusal
}

// Observe opens the circuit if the snapshot calls for it. It makes a Breaker a [health.Observer].
func (b *Breaker) Observe(s health.Snapshot) health.Margin {
	custom := b.custom.Load()
	held := custom != nil && s.Calls > 0 && (*custom)(s)

	b.mu.Lock()
	defer b.mu.Unlock()
	judging := b.circuit == Closed && b.rules.Mode != Disable
	current := s.Generation == b.generation

	margin := health.Margin{Errors: health.Unbounded}
	var trip Reason
	if b.adaptive != nil {
		trip, margin = b.adaptive.observe(&s, judging, b.rules.Timeout)
		b.publishLimit()
	}
	switch {
	case !judging:
		return margin
	case !current:
		return health.Margin{} // look again after the generation's first outcome
	case held:
		trip = Reason{Cause: CustomRule, Count: s.Errors, Of: s.Calls}
	case trip.Cause == "":
		var errors int64
		if trip, errors = b.rules.judge(&s); trip.Cause == "" {
			margin.Errors = min(margin.Errors, errors)
			return margin
		}
	}
	now := time.Now()
	b.outage = &outage{trip: Transition{Command: b.name, Time: now, From: Closed, To: Open, Reason: trip}}
	if b.adaptive != nil {
		b.adaptive.tripped(now)
	}
	b.open(now, trip)
	return health.Margin{Errors: health.Unbounded}
}

func (b *Breaker) recovery() recovery {
	if b.adaptive != nil {
		return b.adaptive
	}
	return &b.rules
}

func (b *Breaker) open(now time.Time, why Reason) {
	b.circuit, b.trial, b.ramp = Open, nil, nil
	b.outage.opened, b.outage.jitter = now, rand.Float64()
	b.publish(now, why)
}

func (b *Breaker) close(now time.Time, why Reason) {
	if b.adaptive != nil {
		b.adaptive.recovered()
	} else if b.rules.Ramp > 0 {
		b.ramp = &ramp{began: now, credit: 1}
	}
	b.circuit, b.trial, b.outage = Closed, nil, nil
	b.generation++
	b.publish(now, why)
}

// publish makes the state visible to callers, and announces it if it has changed. b.mu is held.
func (b *Breaker) publish(now time.Time, why Reason) {
	state := b.rules.Mode.show(b.circuit)
	if b.refusal = nil; state.Refusing() || b.ramp != nil {
		b.refusal = &Refusal{Command: b.name, State: state}
		if b.outage != nil {
			b.refusal.Reason = b.outage.trip.Reason
		}
	}
	if b.wake != nil {
		b.wake.Stop()
		b.wake = nil
	}

	g := new(gate)
	switch {
	case state == Open:
		b.refusal.NextProbe = b.outage.opened.Add(b.recovery().sleep(b.outage))
		if asleep := b.refusal.NextProbe.Sub(now) - wakeEarly; asleep > 0 && !b.stopped {
			g.refusal = b.refusal
			b.wake = time.AfterFunc(asleep, func() {
				b.mu.Lock()
				defer b.mu.Unlock()
				b.gate.CompareAndSwap(g, new(gate))
			})
		}
	case state == ForcedOpen:
		g.refusal = b.refusal
	case state == HalfOpen, state == Closed && b.ramp != nil:
	default:
		g.ticket = &Ticket{generation: b.generation}
	}
	b.publishLimit()
	b.gate.Store(g)

	if state != b.last.To {
		b.remember(Transition{Command: b.name, Time: now, From: b.last.To, To: state, Reason: why})
		if b.notify != nil {
			b.notify(b.last)
		}
	}
}

func (b *Breaker) publishLimit() {
	limit := int32(math.MaxInt32)
	if b.adaptive != nil && b.rules.Mode.show(b.circuit) == Closed {
		limit = b.adaptive.limiter.slots()
	}
	if b.limit.Load() != limit {
		b.limit.Store(limit)
	}
}
