package tracker

import (
	"time"

	"github.com/seawall-go/seawall/bucket"
	"github.com/seawall-go/seawall/health"
)

// recentTime is what a snapshot's recent counts cover, at the least.
const recentTime = 2 * time.Second

// Sum fills in s as of the last Advance, except for its streak and load, which it leaves as they are.
// Unless total is nil, it also sets that to every latency ever recorded, in seconds.
func (t *Tracker) Sum(s *health.Snapshot, total *bucket.Histogram) {
	s.Command, s.Tally = t.name, t.judged()
	s.Rolling, s.Total = t.rolling, t.expired
	s.Total.Merge(&t.rolling)
	end := t.counts.End(t.now)
	s.Span = max(min(t.length-(end-t.now), t.now-t.born), t.width)
	s.Causes, s.UsualTail = t.Causes(), t.usual.tail()
	if now := t.trouble.after(t.open, max(t.openEnd-t.width, t.born), &t.rolling); now.active {
		s.TroubleSince = t.epoch.Add(now.since)
	}

	s.MaxInFlight, s.MaxBulkheadInFlight = s.InFlight, s.InFlight
	var recent bucket.Counts
	var sizes, latency bucket.Recorder
	for start, b := range t.counts.All() {
		s.MaxInFlight = max(s.MaxInFlight, int(b.maxInFlight))
		s.MaxBulkheadInFlight = max(s.MaxBulkheadInFlight, int(b.maxBulkheadInFlight))
		if start+t.width > t.now-recentTime || start >= end-2*t.width {
			recent.Merge(new(b.wideCounts()))
		}
		if b.others != nil && b.others.batchSizes != nil {
			sizes.MergeRecorder(b.others.batchSizes)
		}
	}
	for _, b := range t.latency.All() {
		latency.MergeRecorder(b)
	}
	s.RecentCalls, s.RecentLost = recent.Calls(), recent.Lost()
	s.Latency, s.BatchSizes = latency.Histogram(), sizes.Histogram()
	if total != nil {
		latency.Merge(t.expiredLatency)
		*total = latency.Histogram()
	}
}
