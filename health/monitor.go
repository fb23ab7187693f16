package health

import (
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/seawall-go/seawall/stream"
)

// A Monitor is what a set of trackers share.
type Monitor struct {
	// These are set by NewMonitor. Subscribe through each topic's Feed.
	Bus       *stream.Bus
	Hub       *stream.Hub
	Events    *stream.Topic[stream.Event]
	Buckets   *stream.Topic[Bucket]
	Snapshots *stream.Topic[Snapshot]

	stop     func()
	stopped  chan struct{}
	eventBuf sync.Pool

	mu       sync.Mutex
	trackers map[*Tracker]struct{}
	ticker   *time.Ticker
	interval time.Duration // the shortest that any tracker has asked for
}

// NewMonitor starts a monitor, which runs until Close. It reports misbehaving subscribers to log, or
// if that is nil to [slog.Default].
func NewMonitor(log *slog.Logger) *Monitor {
	hub, stop := stream.NewHub(log), make(chan struct{})
	m := &Monitor{
		Bus:       stream.NewBus(),
		Hub:       hub,
		Events:    stream.NewTopic[stream.Event](hub),
		Buckets:   stream.NewTopic[Bucket](hub),
		Snapshots: stream.NewTopic[Snapshot](hub),
		stop:      sync.OnceFunc(func() { close(stop) }),
		stopped:   make(chan struct{}),
		eventBuf:  sync.Pool{New: func() any { return new([]stream.Event) }},
		trackers:  map[*Tracker]struct{}{},
		ticker:    time.NewTicker(defaultInterval),
		interval:  defaultInterval,
	}
	go m.run(stop)
	return m
}

// Close stops the tick, delivers the last events and ends every subscription. Trackers still count,
// and still alert their observers.
func (m *Monitor) Close() {
	m.stop()
	<-m.stopped
	m.Bus.Close()
	m.Hub.Close()
}

func (m *Monitor) run(stop <-chan struct{}) {
	defer close(m.stopped)
	defer m.ticker.Stop()
	var trackers []*Tracker
	for {
		select {
		case <-stop:
			return
		case <-m.ticker.C:
		}
		m.mu.Lock()
		trackers = slices.AppendSeq(trackers[:0], maps.Keys(m.trackers))
		slack := m.interval / 2
		m.mu.Unlock()

		m.Bus.Flush()
		now := m.Bus.Now()
		for _, t := range trackers {
			t.tick(now, slack)
		}
		clear(trackers)
	}
}

// serve makes the bus and the tick fine enough for a tracker's config.
func (m *Monitor) serve(cfg Config) {
	m.Bus.Align(cfg.Window / time.Duration(cfg.Buckets))
	m.mu.Lock()
	defer m.mu.Unlock()
	if cfg.Interval < m.interval {
		m.interval = cfg.Interval
		m.ticker.Reset(m.interval)
	}
}

func (m *Monitor) publishEvents(command string, records []stream.Record) {
	buf := m.eventBuf.Get().(*[]stream.Event)
	events, start := slices.Grow((*buf)[:0], len(records))[:len(records)], m.Bus.Start()
	for i := range records {
		e := &events[i]
		e.Command, e.Time, e.Record = command, start.Add(records[i].At), records[i]
	}
	m.Events.Publish(command, events...)
	*buf = events
	m.eventBuf.Put(buf)
}
