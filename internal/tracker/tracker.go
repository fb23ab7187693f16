// Package tracker folds one command's records into rolling windows of buckets, and sums those into health
// snapshots. It also finds hangs and incidents. A tracker is only arithmetic: it takes no lock of its own and
// reads no clock.
package tracker

import (
	"math"
	"slices"
	"time"

	"github.com/seawall-go/seawall/bucket"
	"github.com/seawall-go/seawall/health"
	"github.com/seawall-go/seawall/stream"
)

// A Tracker keeps one command's health. Its times are offsets from an epoch, as those of records are.
//
// The running sums always equal the sums over the buckets, so reading them costs the same for ten
// buckets as for ten thousand.
type Tracker struct {
	name     string
	epoch    time.Time
	finished *stream.Topic[health.Bucket]

	counts        window[slice]
	latency       window[bucket.Recorder]
	width, length time.Duration // of the counts
	timed         bool
	generation    uint32

	born, now time.Duration
	open      *slice // the newest bucket, until it ends
	openEnd   time.Duration

	rolling, expired bucket.Counts
	expiredLatency   bucket.Histogram // a quarter of the size of a recorder
	tally            health.Tally
	bad              int64      // in the Fold under way
	lastCalls        *lastCalls // nil without WindowCalls
	usual            usualLatency
	causes           window[causes]
	totalShed        health.Priorities
	hang             hang
	incidents        incidents
}

// New returns a tracker that starts at now, and publishes each bucket that ends on finished.
// Configure it before use.
func New(name string, epoch time.Time, now time.Duration, finished *stream.Topic[health.Bucket]) *Tracker {
	t := &Tracker{name: name, epoch: epoch, born: now, now: now, finished: finished}
	t.causes.Resize(causeWindow, causeBuckets)
	return t
}

// Configure reshapes the windows, and keeps what is in them.
func (t *Tracker) Configure(w health.Windows) {
	t.counts.Resize(w.Window, w.Buckets)
	t.width = w.Window / time.Duration(w.Buckets)
	t.length, t.openEnd = t.width*time.Duration(w.Buckets), min(t.openEnd, t.counts.End(t.now))
	t.lastCalls = t.lastCalls.resized(w.WindowCalls)
	if t.timed = w.LatencyWindow > 0; t.timed {
		t.latency.Resize(w.LatencyWindow, w.LatencyBuckets)
	} else {
		t.latency.Expire(math.MaxInt64, t.retire)
	}
}

// Restart empties the tally. From now on it takes only records of that generation.
func (t *Tracker) Restart(generation uint32) {
	t.generation, t.tally = generation, health.Tally{}
	t.lastCalls.reset()
	for _, b := range t.counts.All() {
		b.calls, b.errors, b.slow = 0, 0, 0
	}
}

// Advance moves time on to now, and returns the tally then. That can only grow before until, when the
// current bucket ends.
func (t *Tracker) Advance(now time.Duration) (_ health.Tally, until time.Duration) {
	t.advance(now)
	return t.judged(), t.counts.End(t.now)
}

func (t *Tracker) judged() health.Tally {
	if t.lastCalls != nil {
		return t.lastCalls.tally
	}
	return t.tally
}

func (t *Tracker) advance(now time.Duration) {
	t.now = max(t.now, now)
	if t.open != nil && t.now >= t.openEnd {
		t.finish()
	}
	t.counts.Expire(t.now, func(old *slice) {
		counts := old.wideCounts()
		t.rolling.Subtract(&counts)
		t.expired.Merge(&counts)
		addTo(&t.tally, old.tally(), -1)
	})
	t.causes.Expire(t.now, nil)
	t.latency.Expire(t.now, t.retire)
}

// finish ends the newest bucket.
func (t *Tracker) finish() {
	b, start := t.open, t.openEnd-t.width
	t.open = nil
	if t.finished.Watched(t.name) {
		t.finished.Publish(t.name, health.Bucket{
			Command: t.name, Start: t.epoch.Add(start), End: t.epoch.Add(t.openEnd), Counts: b.wideCounts(), MaxInFlight: int(b.maxInFlight),
		})
	}
}

func (t *Tracker) retire(latency *bucket.Recorder) {
	latency.Merge(t.expiredLatency)
	t.expiredLatency = latency.Histogram()
}

// Fold counts records. One that is older than the newest bucket goes into that. It returns how many
// were blamed or slow.
func (t *Tracker) Fold(records []stream.Record) (bad int64) {
	t.bad = 0
	for len(records) > 0 {
		t.advance(records[0].At)
		records = t.foldCurrent(records)
	}
	return t.bad
}

// foldCurrent counts the leading records that belong in the current buckets, and returns the rest.
func (t *Tracker) foldCurrent(records []stream.Record) (rest []stream.Record) {
	b, end := t.counts.At(t.now), t.counts.End(t.now)
	t.open, t.openEnd = b, end
	if t.timed {
		end = min(end, t.latency.End(t.now))
	}
	var latency *bucket.Recorder

	// Most records are like the one before, so each run of them is counted in one step.
	first, n := &records[0], 0
	for i := range records {
		r := &records[i]
		if r.At >= end {
			rest = records[i:]
			break
		}
		if !alike(r, first) {
			t.count(b, first, n)
			first, n = r, 0
		}
		n++
		b.maxInFlight = max(b.maxInFlight, r.InFlight)
		b.maxBulkheadInFlight = max(b.maxBulkheadInFlight, r.BulkheadInFlight)
		t.hang.note(r)
		switch {
		case r.Kind.Has(stream.Success|stream.Began|stream.Late) && !r.Streamed && !r.Kind.Has(stream.Injected):
			t.usual.add(r.Latency - r.Queued)
		case r.Kind.Has(stream.Errors | stream.Canceled):
			t.noteLoss(r)
		case r.Kind.Has(stream.Batch):
			b.addBatch(r.BatchSize)
		}
		if t.timed && hasLatency(r) {
			if latency == nil {
				latency = t.latency.At(t.now)
			}
			latency.Add(float64(r.Latency) / float64(time.Second))
		}
	}
	t.count(b, first, n)
	return rest
}

// alike reports whether two records count the same.
func alike(a, b *stream.Record) bool {
	return a.Kind == b.Kind && a.Generation == b.Generation && a.Priority == b.Priority &&
		a.Streamed == b.Streamed && a.Replaces == b.Replaces && a.Excused == b.Excused && a.Forced == b.Forced
}

func hasLatency(r *stream.Record) bool {
	if r.Kind.Has(stream.Outcomes) {
		return r.Kind.Has(stream.Executed) && !r.Running && !r.Streamed
	}
	return r.Latency > 0
}

// count adds n records that are like r.
func (t *Tracker) count(b *slice, r *stream.Record, n int) {
	kinds := r.Kind
	if r.Streamed {
		kinds &^= stream.Injected // its beginning has counted that
	}
	if r.Forced && kinds.Has(stream.Outcomes|stream.Began) {
		if kinds |= stream.WouldRefuse; kinds.Has(stream.Failure | stream.Timeout) {
			kinds |= stream.WouldRefuseError
		}
	}
	if b.add(kinds, n) {
		t.counts.Split()
		t.openEnd = t.now
	}
	t.rolling.Add(kinds, uint64(n))
	if kinds.Has(stream.ShortCircuited) {
		t.noteRefusals(r)
	}
	if t.incidents.kinds |= kinds; t.incidents.pending != nil {
		t.incidents.pending.counts.Add(kinds, uint64(n))
	}
	switch {
	case r.Streamed && kinds.Has(stream.Outcomes):
		b.streamsEnded += uint32(n)
	case kinds.Has(stream.Success | stream.BadRequest | stream.Began | stream.Failure):
		t.hang.answers += n
	case kinds.Has(stream.Rejected | stream.Shed):
		b.other().shed[r.Priority.Index()] += uint32(n)
		t.totalShed[r.Priority.Index()] += uint64(n)
	}
	if r.Blamed() || kinds.Has(stream.Slow) {
		t.bad += int64(n)
	}
	if r.Generation != t.generation || !r.Healthy() && !r.Blamed() {
		return
	}
	if r.Replaces && r.Blamed() {
		t.withdrawSuccesses(n)
	}
	one := health.Tally{Calls: 1}
	if b.calls += uint32(n); r.Blamed() {
		one.Errors, b.errors = 1, b.errors+uint32(n)
	}
	if r.Kind.Has(stream.Slow) {
		one.Slow, b.slow = 1, b.slow+uint32(n)
	}
	addTo(&t.tally, one, int64(n))
	if t.lastCalls != nil {
		t.lastCalls.add(one, n)
	}
}

// withdrawSuccesses takes the latest n successes out of the tally, or as many as it has.
func (t *Tracker) withdrawSuccesses(n int) {
	t.lastCalls.withdrawSuccesses(n)
	left := uint32(n)
	for _, slot := range slices.Backward(t.counts.slots) {
		taken := min(left, slot.bucket.calls-slot.bucket.errors)
		slot.bucket.calls, t.tally.Calls = slot.bucket.calls-taken, t.tally.Calls-int64(taken)
		if left -= taken; left == 0 {
			return
		}
	}
}

func addTo(t *health.Tally, other health.Tally, times int64) {
	t.Calls, t.Errors, t.Slow = t.Calls+times*other.Calls, t.Errors+times*other.Errors, t.Slow+times*other.Slow
}
