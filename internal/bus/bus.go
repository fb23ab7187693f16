// Package bus buffers records between the calls that publish them and the windows that count them.
//
// It loses nothing. Each published record reaches its sink exactly once: when a buffer fills, on Flush,
// and in any case within 100 ms. It is safe for concurrent use.
package bus

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/seawall-go/seawall/internal/lanes"
	"github.com/seawall-go/seawall/stream"
)

const (
	laneSize = 128
	maxGrain = 100 * time.Millisecond
	minGrain = time.Millisecond
)

// A Sink counts records. It runs under the bus's locks, perhaps on several goroutines at once. It must be
// quick, must not call the bus, and must not keep the slice.
type Sink func([]stream.Record)

// A Bus buffers records and hands them to their sinks in batches.
//
// No batch spans a multiple of the grain, because a timer flushes just before each. That lets a whole
// batch share one reading of the clock and still land in the right bucket.
type Bus struct {
	start  time.Time
	lanes  []lane
	picker lanes.Picker

	grain atomic.Int64
	armed atomic.Bool
	timer *time.Timer
}

// A lane is one buffer. Past its first n records, Err and Cause are always empty.
type lane struct {
	mu        sync.Mutex
	opened    time.Duration // when the first buffered record came
	n         int
	hasErrors bool
	runs      []run
	records   [laneSize]stream.Record
}

// A run is consecutive records for one sink, which gets them in a single call.
type run struct {
	sink  *Sink
	first int
}

// New returns a bus whose clock reads zero at start.
func New(start time.Time) *Bus {
	b := &Bus{start: start}
	b.lanes = make([]lane, b.picker.Init())
	b.grain.Store(int64(maxGrain))
	b.timer = time.AfterFunc(maxGrain, b.endGrain)
	b.timer.Stop()
	return b
}

// Now reads the bus's clock, which is monotonic and cheaper than [time.Now].
func (b *Bus) Now() time.Duration { return time.Since(b.start) }

// Align sets the grain so that no batch spans a multiple of any of the widths, to within a millisecond.
func (b *Bus) Align(widths ...time.Duration) {
	gcd := maxGrain
	for _, rest := range widths {
		for rest != 0 {
			gcd, rest = rest, gcd%rest
		}
	}
	if grain := int64(max(gcd, minGrain)); b.grain.Swap(grain) != grain {
		b.endGrain()
	}
}

// Publish buffers a copy of r for sink. Records that are inOrder never overtake each other, which is
// slower under contention.
func (b *Bus) Publish(sink *Sink, r *stream.Record, inOrder bool) {
	l := &b.lanes[0]
	if !inOrder {
		l = &b.lanes[b.picker.Pick()]
	}
	if !l.mu.TryLock() {
		b.picker.Collided()
		l.mu.Lock()
	}
	if l.n == 0 {
		b.open(l)
	}
	// Field by field, as r was just written: a wider load would wait for those stores to land.
	to := &l.records[l.n]
	to.Kind, to.Generation, to.At, to.Latency, to.Queued = r.Kind, r.Generation, r.At, r.Latency, r.Queued
	to.InFlight, to.BulkheadInFlight, to.BatchSize = r.InFlight, r.BulkheadInFlight, r.BatchSize
	to.Priority, to.Streamed, to.Replaces = r.Priority, r.Streamed, r.Replaces
	to.Attempt, to.Excused, to.Running, to.Forced, to.Delegated = r.Attempt, r.Excused, r.Running, r.Forced, r.Delegated
	if r.Err != nil || r.Cause != "" {
		to.Err, to.Cause, l.hasErrors = r.Err, r.Cause, true
	}
	if r.At == 0 {
		to.At = l.opened
	}
	if n := len(l.runs); n == 0 || l.runs[n-1].sink != sink {
		l.runs = append(l.runs, run{sink, l.n})
	}
	if l.n++; l.n == laneSize {
		l.fold()
	}
	l.mu.Unlock()
}

func (b *Bus) open(l *lane) {
	l.opened = b.Now()
	if !b.armed.Load() && !b.armed.Swap(true) {
		// One nanosecond early, so that a call made exactly on the boundary starts a new batch.
		grain := time.Duration(b.grain.Load())
		b.timer.Reset(grain - l.opened%grain - 1)
	}
}

// Flush returns once every record published before it has been folded.
func (b *Bus) Flush() {
	for i := range b.lanes {
		l := &b.lanes[i]
		l.mu.Lock()
		l.fold()
		l.mu.Unlock()
	}
}

// Close flushes the bus and stops its timer. Publishing again restarts it.
func (b *Bus) Close() { b.endGrain() }

// endGrain flushes the bus, and leaves it to the next record to set the timer.
func (b *Bus) endGrain() {
	b.timer.Stop()
	b.armed.Store(false)
	b.Flush()
}

// fold empties the lane. l.mu is held.
func (l *lane) fold() {
	for i, r := range l.runs {
		end := l.n
		if i+1 < len(l.runs) {
			end = l.runs[i+1].first
		}
		(*r.sink)(l.records[r.first:end])
	}
	if l.hasErrors {
		clear(l.records[:l.n])
	}
	clear(l.runs)
	l.runs, l.n, l.hasErrors = l.runs[:0], 0, false
}
