package health

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seawall-go/seawall/bucket"
	"github.com/seawall-go/seawall/stream"
)

const defaultInterval = 500 * time.Millisecond

// Config shapes a tracker.
type Config struct {
	// Window and Buckets shape the window of counts. Zero means 10 s and 10.
	Window  time.Duration
	Buckets int
	// LatencyWindow and LatencyBuckets shape the window of latencies. Zero means 60 s and 6. With a
	// negative LatencyWindow, none are kept.
	LatencyWindow  time.Duration
	LatencyBuckets int
	// Interval is the time between snapshots on the feed. Zero means 500 ms.
	Interval time.Duration
	// Detailed gives the observer each snapshot's Detail.
	Detailed bool
}

// A Gauge reports a command's calls in flight, and how many have ever started. It runs under the
// tracker's lock, and must not block.
type Gauge func() (load Load, started uint32)

// A Tracker keeps one command's health.
type Tracker struct {
	monitor  *Monitor
	name     string
	observer Observer
	load     Gauge
	sink     stream.Sink
	streak   streak
	alarm    alarm
	failed   atomic.Uint64 // counted before the bus, so that Flow.Errors keeps pace with Flow.Started

	mu       sync.Mutex
	windows  windows
	interval time.Duration
	detailed bool
	nextTick time.Duration
	emitted  uint64 // snapshots taken for the observer
}

// Track starts tracking a command. The observer and the gauge may be nil.
func (m *Monitor) Track(name string, cfg Config, observer Observer, load Gauge) *Tracker {
	t := &Tracker{monitor: m, name: name, observer: observer, load: load}
	t.sink.Fold, t.windows.born = t.fold, m.Bus.Now()
	t.Configure(cfg)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.trackers[t] = struct{}{}
	return t
}

// Configure reshapes the windows, and keeps what is in them. The observer's margin lapses.
func (t *Tracker) Configure(cfg Config) {
	cfg.Window, cfg.Buckets = cmp.Or(cfg.Window, 10*time.Second), cmp.Or(cfg.Buckets, 10)
	cfg.LatencyWindow, cfg.LatencyBuckets = cmp.Or(cfg.LatencyWindow, time.Minute), cmp.Or(cfg.LatencyBuckets, 6)
	cfg.Interval = cmp.Or(cfg.Interval, defaultInterval)
	t.monitor.serve(cfg)

	t.mu.Lock()
	defer t.mu.Unlock()
	t.windows.resize(cfg)
	if t.detailed = cfg.Detailed; t.interval != cfg.Interval {
		t.interval, t.nextTick = cfg.Interval, t.monitor.Bus.Now()+cfg.Interval
	}
	t.emitted++ // margins from snapshots under way are stale too
	if t.observer == nil {
		t.alarm.set(never, never)
	} else {
		t.alarm.set(0, 0)
	}
}

// Close stops the tracker's ticks. It still counts, and still gives snapshots on demand.
func (t *Tracker) Close() {
	t.monitor.mu.Lock()
	defer t.monitor.mu.Unlock()
	delete(t.monitor.trackers, t)
}

// Record counts r. If that uses up the observer's margin, the observer has had a snapshot by the
// time Record returns.
func (t *Tracker) Record(r stream.Record) {
	if t.Publish(t.monitor.Bus.Lane(), &r) {
		t.Emit()
	}
}

// Publish is the half of Record that runs no observer, and so may be called under a lock. It reports
// whether the caller must then call Emit.
func (t *Tracker) Publish(lane int, r *stream.Record) (due bool) {
	bus := t.monitor.Bus
	t.streak.note(r)
	if !r.Kind.Has(alarming) {
		bus.Publish(lane, &t.sink, r)
		return r.Kind.Has(stream.Success) && t.alarm.spent()
	}
	if r.At == 0 {
		r.At = bus.Now()
	}
	if r.Kind.Has(stream.Failure | stream.Timeout) {
		t.failed.Add(1)
	}
	t.alarm.raised.Add(1)
	bus.Publish(lane, &t.sink, r)
	return t.alarm.spent() || t.alarm.lapsed(r.At)
}

func (t *Tracker) fold(records []stream.Record) {
	t.mu.Lock()
	for rest := records; len(rest) > 0; {
		t.advance(rest[0].At)
		rest = t.windows.fold(rest)
	}
	t.mu.Unlock()
	if t.monitor.Events.Watched(t.name) {
		t.monitor.publishEvents(t.name, records)
	}
}

// advance moves the windows on to now, and publishes the bucket that this finishes. t.mu is held.
func (t *Tracker) advance(now time.Duration) {
	closed, end := t.windows.advance(now)
	if closed == nil || !t.monitor.Buckets.Watched(t.name) {
		return
	}
	finish := t.monitor.Bus.Start().Add(end)
	t.monitor.Buckets.Publish(t.name, Bucket{
		Command: t.name, Start: finish.Add(-t.windows.counts.Width()), End: finish,
		Counts: closed.wideCounts(), MaxInFlight: int(closed.maxInFlight),
	})
}

// Snapshot returns the command's health now, with everything recorded so far.
func (t *Tracker) Snapshot() Snapshot { return t.SnapshotWithTotal(nil) }

// SnapshotWithTotal is Snapshot, and also sets *latency to every latency ever recorded, in seconds.
func (t *Tracker) SnapshotWithTotal(latency *bucket.Histogram) (s Snapshot) {
	t.monitor.Bus.Flush()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.fill(&s, true)
	if latency != nil {
		*latency = t.windows.totalLatency(s.Latency)
	}
	return s
}

// fill takes a snapshot, and returns its time on the bus's clock. t.mu is held.
func (t *Tracker) fill(s *Snapshot, detail bool) time.Duration {
	s.Command, s.Time = t.name, time.Now()
	now := s.Time.Sub(t.monitor.Bus.Start())
	t.advance(now)
	t.windows.sum(s)
	s.Streak, s.Flow.Errors = t.streak.count(), t.failed.Load()-t.windows.stale
	if t.load != nil {
		s.Load, s.Flow.Started = t.load()
	} else {
		s.Flow.Started = uint32(s.Total.Of(stream.Executed))
	}
	if detail {
		s.Detail = t.windows.detail(s.InFlight)
	}
	return now
}

// tick may come up to slack early, so that jitter does not make a tracker wait for the next one.
func (t *Tracker) tick(now, slack time.Duration) {
	t.mu.Lock()
	due := now+slack >= t.nextTick
	if due {
		t.nextTick = max(t.nextTick+t.interval, now)
		t.advance(now)
	}
	changed := t.windows.changed
	t.mu.Unlock()

	if due && (changed || t.monitor.Snapshots.Watched(t.name)) {
		t.emit(true)
	}
}
