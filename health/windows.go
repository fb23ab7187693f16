package health

import (
	"time"

	"github.com/seawall-go/seawall/bucket"
	"github.com/seawall-go/seawall/stream"
)

const answers = stream.Success | stream.BadRequest

// windows is a tracker's arithmetic. It takes no lock and reads no clock.
//
// The running sums always equal the sums over the buckets, so reading them costs the same for ten
// buckets as for ten thousand.
type windows struct {
	counts  bucket.Window[slice]
	latency bucket.Window[bucket.Recorder]
	timed   bool

	born, now time.Duration
	open      *slice // the newest bucket, until it ends
	openEnd   time.Duration

	rolling        bucket.Counts
	tally          Tally
	expired        bucket.Counts
	expiredLatency bucket.Histogram // a quarter of the size of a recorder

	generation uint32
	stale      uint64 // failures and timeouts from past generations
	alarming   int64  // records folded
	flow       Flow
	changed    bool // since the observer's last snapshot
}

func (w *windows) resize(cfg Config) {
	w.counts.Resize(cfg.Window, cfg.Buckets)
	w.openEnd = min(w.openEnd, w.counts.End(w.now))
	if w.timed = cfg.LatencyWindow > 0; w.timed {
		w.latency.Resize(cfg.LatencyWindow, cfg.LatencyBuckets)
	} else {
		w.latency.Expire(never, w.retire)
	}
	w.changed = true
}

// advance moves time on, and returns the bucket that has just ended, if any.
func (w *windows) advance(now time.Duration) (closed *slice, end time.Duration) {
	w.now = max(w.now, now)
	if w.open != nil && w.now >= w.openEnd {
		closed, end, w.open = w.open, w.openEnd, nil
	}
	w.counts.Expire(w.now, func(old *slice) {
		counts := old.wideCounts()
		w.rolling.Subtract(&counts)
		w.expired.Merge(&counts)
		w.tally.Calls -= int64(old.calls)
		w.tally.Errors -= int64(old.errors)
		w.tally.Slow -= int64(old.slow)
		w.changed = w.changed || w.tally.Errors+w.tally.Slow > 0 // a window of successes only gets smaller
	})
	w.latency.Expire(w.now, w.retire)
	return closed, end
}

func (w *windows) retire(latency *bucket.Recorder) {
	latency.Merge(w.expiredLatency)
	w.expiredLatency = latency.Histogram()
}

// fold counts the leading records that belong in the current buckets, and returns the rest.
func (w *windows) fold(records []stream.Record) (rest []stream.Record) {
	b, end := w.counts.At(w.now), w.counts.End(w.now)
	w.open, w.openEnd, w.changed = b, end, true
	if w.timed {
		end = min(end, w.latency.End(w.now))
	}
	var latency *bucket.Recorder
	f := &w.flow

	// Most records are like the one before, so each run of them is counted in one step.
	first, n := &records[0], 0
	for i := range records {
		r := &records[i]
		if r.At >= end {
			rest = records[i:]
			break
		}
		if r.Kind != first.Kind || r.Generation != first.Generation {
			w.count(b, first, n)
			first, n = r, 0
		}
		n++
		b.maxInFlight = max(b.maxInFlight, r.InFlight)
		b.maxBulkheadInFlight = max(b.maxBulkheadInFlight, r.BulkheadInFlight)
		switch {
		case r.Kind.Has(answers):
			f.AnswerTime, f.AnswerLoad = f.AnswerTime+r.Latency, f.AnswerLoad+uint64(r.InFlight)
			f.Slowest, f.Peak = max(f.Slowest, r.Latency), max(f.Peak, r.InFlight)
		case r.Kind.Has(stream.Failure | stream.Timeout):
			if int32(r.Generation-w.generation) >= 0 {
				f.ErrorTime += r.Latency
			} else {
				w.stale++
			}
		case r.Kind.Has(stream.Batch):
			if b.batchSizes == nil {
				b.batchSizes = new(bucket.Recorder)
			}
			b.batchSizes.Add(float64(r.BatchSize))
		}
		if w.timed && r.Kind.Has(stream.Executed) {
			if latency == nil {
				latency = w.latency.At(w.now)
			}
			latency.Add(float64(r.Latency) / float64(time.Second))
		}
	}
	w.count(b, first, n)
	return rest
}

// count adds n records of r's kind and generation.
func (w *windows) count(b *slice, r *stream.Record, n int) {
	if b.add(r.Kind, n) {
		w.counts.Split()
		w.openEnd = w.now
	}
	w.rolling.Add(r.Kind, uint64(n))
	if r.Kind.Has(alarming) {
		w.alarming += int64(n)
	}

	switch age := int32(w.generation - r.Generation); { // signed, so that generations may wrap
	case !r.Kind.Has(stream.Outcomes), age > 0:
		return
	case age < 0:
		w.generation, w.tally = r.Generation, Tally{}
		for old := range w.counts.All() {
			old.calls, old.errors, old.slow = 0, 0, 0
		}
	}

	if !r.Kind.Has(stream.Success | stream.Errors) {
		return
	}
	if r.Kind.Has(stream.Errors) {
		b.errors, w.tally.Errors = b.errors+uint32(n), w.tally.Errors+int64(n)
	}
	b.calls, w.tally.Calls = b.calls+uint32(n), w.tally.Calls+int64(n)
	if r.Kind.Has(stream.Slow) {
		b.slow, w.tally.Slow = b.slow+uint32(n), w.tally.Slow+int64(n)
	}
}

func (w *windows) sum(s *Snapshot) {
	s.Generation, s.Tally = w.generation, w.tally
	s.Rolling, s.Total = w.rolling, w.expired
	s.Total.Merge(&w.rolling)
	s.Span = max(min(w.counts.Span(w.now), w.now-w.born), w.counts.Width())
	s.Flow = w.flow
	s.Flow.Answers = s.Total.Of(answers)
}

func (w *windows) detail(inFlight int) Detail {
	d := Detail{MaxInFlight: inFlight, MaxBulkheadInFlight: inFlight}
	var sizes, latency bucket.Recorder
	for b := range w.counts.All() {
		d.MaxInFlight = max(d.MaxInFlight, int(b.maxInFlight))
		d.MaxBulkheadInFlight = max(d.MaxBulkheadInFlight, int(b.maxBulkheadInFlight))
		if b.batchSizes != nil {
			sizes.MergeRecorder(b.batchSizes)
		}
	}
	for b := range w.latency.All() {
		latency.MergeRecorder(b)
	}
	d.Latency, d.BatchSizes = latency.Histogram(), sizes.Histogram()
	return d
}

func (w *windows) totalLatency(rolling bucket.Histogram) bucket.Histogram {
	var total bucket.Recorder
	total.Merge(w.expiredLatency)
	total.Merge(rolling)
	return total.Histogram()
}

// observed notes that the observer has had a snapshot, and returns what its margin counts from and
// when that lapses.
func (w *windows) observed(now time.Duration) (alarming int64, until time.Duration) {
	w.flow.Slowest, w.flow.Peak, w.changed = 0, 0, false
	return w.alarming, w.counts.End(now)
}
