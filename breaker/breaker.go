package breaker

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/seawall-go/seawall/health"
	"github.com/seawall-go/seawall/internal/bus"
	"github.com/seawall-go/seawall/internal/tracker"
)

// idleTick is how often a breaker with an empty window is visited, to let its old latencies go.
const idleTick = 10 * time.Second

// A Breaker owns one command's health and the state of its circuit.
type Breaker struct {
	name      string
	group     *Group
	ownsGroup bool

	// What calls use without the lock.
	gate   atomic.Pointer[gate]
	tree   atomic.Pointer[tree] // nil unless calls with labels are failing; what it points to needs the lock
	sink   bus.Sink
	streak streak
	alarm  alarm
	asked  atomic.Int64 // the wait that the latest error asked for

	// mu is taken under the bus's locks, so whoever holds it must not call the bus.
	mu          sync.Mutex
	restUntil   time.Duration // ticks have nothing to do before this, unless the feed is watched
	active      time.Duration // the first tick after the latest record or change of rules, or 0 until then
	rules       Rules
	policy      policy
	tracker     *tracker.Tracker
	folded      int64        // errors and slow calls
	judged      health.Tally // as it was when last judged
	stale       bool         // records have been folded since then
	nextTick    time.Duration
	tripRunning bool
	stopped     bool
	fleet       *fleetView // nil unless it shares evidence
	circuit
}

// New returns a breaker whose circuit is closed. Breakers that come in numbers should share a group.
// If that is nil, the breaker has one of its own.
func New(name string, rules Rules, group *Group) *Breaker {
	b := &Breaker{name: name, group: group}
	if group == nil {
		b.group, b.ownsGroup = NewGroup(nil), true
	}
	b.sink = b.fold
	b.tracker = tracker.New(name, b.group.epoch, b.group.bus.Now(), b.group.buckets)
	b.last = Transition{Time: time.Now(), To: rules.Forced}
	b.Configure(rules)
	return b
}

// Configure changes the rules, and keeps the counts and the circuit's state. New thresholds apply to the
// calls already in the window, and a new sleep to the one under way.
func (b *Breaker) Configure(rules Rules) {
	rules.resolve()
	b.mu.Lock()
	old, stopped := b.rules, b.stopped
	b.rules, b.stale, b.active, b.restUntil = rules, true, 0, 0
	b.tracker.Configure(rules.Windows)
	if rules.Policy != old.Policy {
		if b.policy = rules.Policy.start(b); b.trial != nil {
			b.trial = new(trial) // one policy's results decide nothing under the other
		}
	}
	if rules.SnapshotInterval != old.SnapshotInterval {
		b.nextTick = b.group.bus.Now() + rules.SnapshotInterval
	}
	b.publish(time.Now(), Reason{Cause: ModeChanged, Note: rules.Note})
	b.mu.Unlock()

	if !stopped && !b.group.setPace(b, pace{rules.Window / time.Duration(rules.Buckets), rules.SnapshotInterval}) {
		b.stop()
	}
	if old.Policy != 0 {
		b.judge()
	}
}

// Reset closes the circuit and has it forget the calls so far, as a recovery does. The counts stay.
func (b *Breaker) Reset() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.forget(Reason{Cause: ModeChanged})
}

// forget closes the circuit, and drops all the evidence so far. b.mu is held.
func (b *Breaker) forget(why Reason) {
	b.tree.Store(nil)
	b.close(time.Now(), why)
	b.decide()
}

// Close takes the breaker out of its group's ticks, and stops its timer. It still counts and decides.
func (b *Breaker) Close() {
	b.stop()
	if b.group.setPace(b, pace{}); b.ownsGroup {
		b.group.Close()
	}
}

func (b *Breaker) stop() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.stopped = true
	b.tracker.EndIncident(&b.group.incidents)
	b.publish(time.Now(), b.last.Reason)
}

// tick judges the breaker if its window has changed, and gives its feed a snapshot. It may come up to
// slack early, so that jitter does not make the breaker wait for the next one.
func (b *Breaker) tick(now, slack time.Duration) {
	b.mu.Lock()
	b.watchIncident(now)
	if now < b.restUntil && !b.group.snapshots.Watched(b.name) || now+slack < b.nextTick {
		b.mu.Unlock()
		return
	}
	b.nextTick = max(b.nextTick+b.rules.SnapshotInterval, now)
	if b.active == 0 {
		b.active = now
	} else if now > b.active+b.rules.Window && !b.stale {
		b.restUntil = now + idleTick
	}
	tally, _ := b.tracker.Advance(now)
	changed := b.stale || tally != b.judged && tally.Errors+tally.Slow > 0 // a window of successes only gets smaller
	again := changed && b.decide()
	custom := b.rules.Trip != nil
	if b.group.snapshots.Watched(b.name) {
		b.group.snapshots.Publish(b.name, b.snapshot(nil))
	}
	b.mu.Unlock()

	if again {
		b.judge()
	}
	if changed && custom {
		b.runTrip()
	}
}
