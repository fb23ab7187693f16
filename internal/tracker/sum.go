package tracker

import (
	"time"

	"github.com/seawall-go/seawall/bucket"
	"github.com/seawall-go/seawall/health"
	"github.com/seawall-go/seawall/stream"
)

// recentTime is what a snapshot's recent counts cover, at the least.
const recentTime = 2 * time.Second

// Sum fills in s as of the last Advance, except for its streak and load, which it leaves as they are.
// Unless total is nil, it also sets that to every latency ever recorded, in seconds.
func (t *Tracker) Sum(s *health.Snapshot, total *bucket.Histogram) {
	s.Command, s.Tally = t.name, t.judged()
	s.Rolling, s.Total = t.rolling, t.expired
	s.Total.Merge(&t.rolling)
	s.Span = max(min(t.length-(t.counts.End(t.now)-t.now), t.now-t.born), t.width)
	s.StreamsEnded, s.TotalShed, s.UsualTail = t.streamsEnded(), t.totalShed, t.usual.tail()
	s.Stuck, s.TroubleSince, s.Causes = min(t.hang.stuck, s.InFlight), t.troubleSince(), t.Causes()
	if causes := t.latestCauses(t.rolling.Of(stream.Errors|stream.Canceled), false); len(causes) > 0 {
		s.Cause = causes[0].text
	}
	recent, recentCalls := t.recent(s.Streams)
	s.RecentCalls, s.RecentLost = recentCalls, recent.Lost()

	s.MaxInFlight, s.MaxBulkheadInFlight = s.InFlight, s.InFlight
	var sizes, latency bucket.Recorder
	for _, b := range t.counts.All() {
		s.MaxInFlight = max(s.MaxInFlight, int(b.maxInFlight))
		s.MaxBulkheadInFlight = max(s.MaxBulkheadInFlight, int(b.maxBulkheadInFlight))
		if b.others == nil {
			continue
		}
		for i, n := range b.others.shed {
			s.Shed[i] += uint64(n)
		}
		if b.others.batchSizes != nil {
			sizes.MergeRecorder(b.others.batchSizes)
		}
	}
	for _, b := range t.latency.All() {
		latency.MergeRecorder(b)
	}
	s.Latency, s.BatchSizes = latency.Histogram(), sizes.Histogram()
	if total != nil {
		latency.Merge(t.expiredLatency)
		*total = latency.Histogram()
	}
}

// recent sums the last two seconds or two buckets, whichever is longer, given the streams that are open.
func (t *Tracker) recent(streams int) (counts bucket.Counts, offered uint64) {
	var streamsEnded uint64
	from := min(t.now-recentTime-t.width+1, t.counts.End(t.now)-2*t.width)
	for start, b := range t.counts.All() {
		if start >= from {
			counts.Merge(new(b.wideCounts()))
			streamsEnded += uint64(b.streamsEnded)
		}
	}
	return counts, health.Offered(counts, streamsEnded, streams)
}

func (t *Tracker) streamsEnded() (n uint64) {
	for _, b := range t.counts.All() {
		n += uint64(b.streamsEnded)
	}
	return n
}

func (t *Tracker) troubleSince() time.Time {
	switch in := &t.incidents; {
	case in.open != nil:
		return t.epoch.Add(in.open.start)
	case t.hang.stuck > 0:
		return t.epoch.Add(t.hang.since)
	case in.pending != nil:
		return t.epoch.Add(in.pending.start)
	default:
		return time.Time{}
	}
}
