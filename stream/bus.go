package stream

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

const (
	laneSize = 128
	maxLanes = 16
	maxGrain = 100 * time.Millisecond
	minGrain = time.Millisecond
)

// A Sink counts records.
type Sink struct {
	// Fold runs under the bus's locks, perhaps on several goroutines at once. It must be quick, must
	// not call the bus, and must not keep the slice.
	Fold func([]Record)
}

// A Bus buffers records and hands them to their sinks in batches.
//
// No batch spans a multiple of the grain, because a timer flushes just before each. That lets a whole
// batch share one reading of the clock and still land in the right bucket.
type Bus struct {
	start time.Time
	lanes []lane

	// Everyone uses lane 0 until two publishers collide. From then on each processor keeps a lane
	// number in hints, and moves on when it collides again.
	spread atomic.Bool
	hints  sync.Pool
	moves  atomic.Uint32

	grain atomic.Int64
	armed atomic.Bool
	timer *time.Timer
}

type lane struct {
	mu      sync.Mutex
	opened  time.Duration // when the first buffered record came
	n       int
	runs    []run
	records [laneSize]Record
}

// A run is consecutive records for one sink, which gets them in a single call.
type run struct {
	sink  *Sink
	first int
}

// NewBus returns a bus whose clock starts now.
func NewBus() *Bus {
	b := &Bus{start: time.Now(), lanes: make([]lane, min(2*runtime.GOMAXPROCS(0), maxLanes))}
	b.hints.New = func() any { return new(b.nextLane()) }
	b.grain.Store(int64(maxGrain))
	b.timer = time.AfterFunc(maxGrain, func() {
		b.armed.Store(false)
		b.Flush()
	})
	b.timer.Stop()
	return b
}

// Now reads the bus's clock, which is monotonic and cheaper than [time.Now].
func (b *Bus) Now() time.Duration { return time.Since(b.start) }

// Start is the time at which the bus's clock read zero.
func (b *Bus) Start() time.Time { return b.start }

// Align refines the grain so that no batch spans a multiple of width, to within a millisecond.
func (b *Bus) Align(width time.Duration) {
	for {
		old := b.grain.Load()
		gcd, rest := old, int64(width)
		for rest != 0 {
			gcd, rest = rest, gcd%rest
		}
		grain := max(gcd, int64(minGrain))
		if grain == old {
			return
		}
		if b.grain.CompareAndSwap(old, grain) {
			b.armed.Store(false)
			b.Flush()
			return
		}
	}
}

// Lanes is the number of lanes.
func (b *Bus) Lanes() int { return len(b.lanes) }

// Lane returns a lane that other processors are unlikely to be using.
func (b *Bus) Lane() int {
	if !b.spread.Load() {
		return 0
	}
	return b.hint(false)
}

func (b *Bus) hint(move bool) int {
	hint := b.hints.Get().(*int)
	if move {
		*hint = b.nextLane()
	}
	lane := *hint
	b.hints.Put(hint)
	return lane
}

func (b *Bus) nextLane() int { return int(b.moves.Add(1) % uint32(len(b.lanes))) }

// Publish buffers a copy of r for sink, on a lane from 0 to Lanes()-1.
func (b *Bus) Publish(lane int, sink *Sink, r *Record) {
	l := &b.lanes[lane]
	if !l.mu.TryLock() {
		b.collided()
		l.mu.Lock()
	}
	if l.n == 0 {
		b.open(l)
	}
	// Field by field, as r was just written: a wider load would wait for those stores to land.
	to := &l.records[l.n]
	to.Kind, to.Generation, to.At, to.Latency = r.Kind, r.Generation, r.At, r.Latency
	to.InFlight, to.BulkheadInFlight, to.BatchSize = r.InFlight, r.BulkheadInFlight, r.BatchSize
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

func (b *Bus) collided() {
	if !b.spread.Load() {
		b.spread.Store(true)
	}
	b.hint(true)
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
func (b *Bus) Close() {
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
		r.sink.Fold(l.records[r.first:end])
	}
	clear(l.runs)
	l.runs, l.n = l.runs[:0], 0
}
