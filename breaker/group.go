package breaker

import (
	"cmp"
	"hash/maphash"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/seawall-go/seawall/health"
	"github.com/seawall-go/seawall/internal/bus"
	"github.com/seawall-go/seawall/internal/tracker"
	"github.com/seawall-go/seawall/stream"
)

// A Group is what breakers share: a bus, feeds, and one goroutine that ticks.
type Group struct {
	log   *slog.Logger
	epoch time.Time
	bus   *bus.Bus
	seed  maphash.Seed // for labels

	hub         *stream.Hub
	events      *stream.Topic[stream.Event]
	buckets     *stream.Topic[health.Bucket]
	snapshots   *stream.Topic[health.Snapshot]
	transitions *stream.Topic[Transition]
	eventBuffer sync.Pool
	incidents   tracker.IncidentLog

	stop    func()
	stopped chan struct{}

	mu       sync.Mutex
	members  map[*Breaker]pace // nil once closed
	paces    map[pace]int      // how many members have each
	ticker   *time.Ticker
	interval time.Duration // the shortest that any member has
}

// A pace is how finely a breaker needs the bus and the tick to run.
type pace struct{ bucket, interval time.Duration }

// NewGroup starts a group, which runs until Close. It reports misbehaving subscribers and rules to log,
// or if that is nil to [slog.Default].
func NewGroup(log *slog.Logger) *Group {
	hub, epoch, stop, interval := stream.NewHub(log), time.Now(), make(chan struct{}), DefaultRules().SnapshotInterval
	g := &Group{
		log: cmp.Or(log, slog.Default()), epoch: epoch, bus: bus.New(epoch), seed: maphash.MakeSeed(), hub: hub,
		events: stream.NewTopic[stream.Event](hub), buckets: stream.NewTopic[health.Bucket](hub),
		snapshots: stream.NewTopic[health.Snapshot](hub), transitions: stream.NewTopic[Transition](hub),
		eventBuffer: sync.Pool{New: func() any { return new([]stream.Event) }},
		stop:        sync.OnceFunc(func() { close(stop) }), stopped: make(chan struct{}),
		members: map[*Breaker]pace{}, paces: map[pace]int{}, ticker: time.NewTicker(interval), interval: interval,
	}
	go g.run(stop)
	return g
}

// Epoch is the time from which the At of the group's records is counted.
func (g *Group) Epoch() time.Time { return g.epoch }

// Hub holds the subscriptions to the group's feeds.
func (g *Group) Hub() *stream.Hub { return g.hub }

// Close stops the tick and the breakers' timers, delivers the last events and ends every subscription.
// The breakers still count and decide.
func (g *Group) Close() {
	g.stop()
	<-g.stopped
	g.mu.Lock()
	members := g.members
	g.members = nil
	g.mu.Unlock()
	for b := range members {
		b.stop()
	}
	g.bus.Close()
	g.hub.Close()
}

func (g *Group) run(stop <-chan struct{}) {
	defer close(g.stopped)
	defer g.ticker.Stop()
	var members []*Breaker
	for {
		select {
		case <-stop:
			return
		case <-g.ticker.C:
		}
		g.mu.Lock()
		members = slices.AppendSeq(members[:0], maps.Keys(g.members))
		slack := g.interval / 2
		g.mu.Unlock()

		g.bus.Flush()
		now := g.bus.Now()
		for _, b := range members {
			b.tick(now, slack)
		}
		clear(members)
		g.logIncidents()
	}
}

// setPace makes b a member with that pace or, given none, takes it out. It reports false if the group is closed.
func (g *Group) setPace(b *Breaker, p pace) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.members == nil {
		return false
	}
	changed := false
	if p != (pace{}) {
		g.paces[p]++
		changed = g.paces[p] == 1
	}
	if old, ok := g.members[b]; ok {
		if g.paces[old]--; g.paces[old] == 0 {
			delete(g.paces, old)
			changed = true
		}
	}
	if g.members[b] = p; p == (pace{}) {
		delete(g.members, b)
	}
	if changed {
		g.adjust()
	}
	return true
}

// adjust makes the bus and the tick as fine as the members need, and no finer. g.mu is held.
func (g *Group) adjust() {
	var widths []time.Duration
	interval := DefaultRules().SnapshotInterval
	for p := range g.paces {
		widths, interval = append(widths, p.bucket), min(interval, p.interval)
	}
	if g.bus.Align(widths...); interval != g.interval {
		g.interval = interval
		g.ticker.Reset(interval)
	}
}

func (g *Group) publishEvents(command string, records []stream.Record) {
	buffer := g.eventBuffer.Get().(*[]stream.Event)
	events := slices.Grow((*buffer)[:0], len(records))
	for i := range records {
		if r := &records[i]; r.Kind != 0 {
			events = events[:len(events)+1]
			e := &events[len(events)-1]
			e.Command, e.Time, e.Record = command, g.epoch.Add(r.At), *r
		}
	}
	g.events.Publish(command, events...)
	*buffer = events
	g.eventBuffer.Put(buffer)
}
