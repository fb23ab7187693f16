package tracker_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall/bucket"
	"github.com/seawall-go/seawall/health"
	"github.com/seawall-go/seawall/internal/tracker"
	"github.com/seawall-go/seawall/stream"
)

const ms = time.Millisecond

var (
	epoch    = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	defaults = health.Windows{Window: 10 * time.Second, Buckets: 10, LatencyWindow: time.Minute, LatencyBuckets: 6}
)

type rig struct{ *tracker.Tracker }

func track(windows health.Windows, now time.Duration) rig {
	t := tracker.New("db", epoch, now, stream.NewTopic[health.Bucket](nil))
	t.Configure(windows)
	return rig{t}
}

func (t rig) add(n int, r stream.Record) { t.Fold(slices.Repeat([]stream.Record{r}, n)) }

func (t rig) at(now time.Duration) (s health.Snapshot) {
	t.Advance(now)
	t.Sum(&s, nil)
	return s
}

func Example() {
	db := track(defaults, 0)
	db.add(3, stream.Record{Kind: stream.Success, Latency: 2 * time.Millisecond})
	db.add(1, stream.Record{Kind: stream.Timeout, Latency: time.Second})

	s := db.at(time.Second)
	fmt.Println(s.Calls, s.ErrorPercent(), s.Percentile(100))
	// Output: 4 25 1s
}

// model works a snapshot out from the whole list of records.
func model(records []stream.Record, w health.Windows, generation uint32, now time.Duration) (s health.Snapshot, timed uint64) {
	within := func(r stream.Record, window time.Duration, buckets int) bool {
		width := window / time.Duration(buckets)
		return int(now/width-r.At/width) < buckets
	}
	for _, r := range records {
		s.Total.Add(r.Kind, 1)
		if r.Kind.Has(stream.Executed) && within(r, w.LatencyWindow, w.LatencyBuckets) {
			timed++
		}
		if !within(r, w.Window, w.Buckets) {
			continue
		}
		s.Rolling.Add(r.Kind, 1)
		s.MaxInFlight = max(s.MaxInFlight, int(r.InFlight))
		if r.Generation == generation && (r.Kind == stream.Success && !r.Excused || r.Blamed()) {
			s.Calls++
		}
		if r.Generation == generation && r.Blamed() {
			s.Errors++
		}
	}
	return s, timed
}

func TestSnapshotsAgreeWithAPlainModel(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		width := []time.Duration{ms, 7 * ms, time.Second}[random.IntN(3)]
		w := health.Windows{Buckets: 1 + random.IntN(20), LatencyBuckets: 1 + random.IntN(6)}
		w.Window, w.LatencyWindow = width*time.Duration(w.Buckets), 3*width*time.Duration(w.LatencyBuckets)
		db := track(w, 0)

		var records []stream.Record
		var generation uint32
		var now time.Duration
		folded := 0
		flush := func() { db.Fold(records[folded:]); folded = len(records) }
		for range 400 {
			switch n := random.IntN(100); {
			case n < 70:
				r := stream.Record{Kind: 1 << random.IntN(3+n%5), At: now, Generation: generation, InFlight: random.Int32N(50), Excused: n%7 == 0}
				if n < 5 && generation > 0 {
					r.Generation--
				}
				records = append(records, r)
			case n < 71:
				generation++
				db.Restart(generation)
			case n < 72:
				now += w.Window + width
			case n < 90:
				now += width * time.Duration(random.IntN(9)) / 4
			default:
				flush()
				got := db.at(now)
				want, timed := model(records, w, generation, now)
				require.Equal(t,
					[]any{want.Tally, want.Rolling, want.Total, want.MaxInFlight, timed},
					[]any{got.Tally, got.Rolling, got.Total, got.MaxInFlight, got.Latency.Count()}, "seed %d", seed)
			}
		}
		flush()
		var s health.Snapshot
		var total bucket.Histogram
		db.Sum(&s, &total)
		assert.Equal(t, s.Total.Of(stream.Executed), total.Count())
	}
}

func TestSpanGivesTheTrueRateAtAnyMoment(t *testing.T) {
	db := track(defaults, time.Minute)
	for i := range 2000 {
		now := time.Minute + time.Duration(i)*10*ms
		db.add(1, stream.Record{Kind: stream.Success, At: now})
		if s := db.at(now + 10*ms); i >= 100 {
			require.InDelta(t, 100, float64(s.Calls)/s.Span.Seconds(), 1e-6)
		}
	}
}

func TestCausesAreBoundedRecentAndCommonestFirst(t *testing.T) {
	db := track(defaults, 0)
	db.add(1000, stream.Record{Kind: stream.Failure, Cause: "old", At: 1})
	for i := range 1000 {
		at := 100*time.Second + time.Duration(i)*ms
		db.add(1, stream.Record{Kind: stream.Failure, Cause: fmt.Sprint("rare ", i), At: at})
		db.add(2, stream.Record{Kind: stream.Timeout, Cause: "common", At: at})
		db.add(1, stream.Record{Kind: stream.BadRequest, Cause: "no loss", At: at})
	}
	causes := db.at(101 * time.Second).Causes
	assert.LessOrEqual(t, len(causes), 8)
	assert.Equal(t, health.Cause{Text: "common", Count: 2000, First: epoch.Add(100 * time.Second), Last: epoch.Add(100999 * ms)}, causes[0])
	assert.Empty(t, db.at(161*time.Second).Causes)
}

func TestUsualTailIgnoresOutliersAndOutlastsSilence(t *testing.T) {
	db := track(defaults, 0)
	assert.Zero(t, db.at(0).UsualTail)
	db.add(500, stream.Record{Kind: stream.Success, Latency: 300 * ms})
	db.add(2, stream.Record{Kind: stream.Success, Latency: 14 * time.Second})
	db.add(5000, stream.Record{Kind: stream.Timeout, Latency: time.Second})
	assert.InDelta(t, 330*ms, db.at(24*time.Hour).UsualTail, float64(30*ms))
	db.add(8000, stream.Record{Kind: stream.Success, Latency: ms})
	assert.Equal(t, 50*ms, db.at(24*time.Hour).UsualTail)
}

func TestForcedRecordsAreCountedApartFromTheirNeighbours(t *testing.T) {
	db := track(defaults, 0)
	db.Fold([]stream.Record{{Kind: stream.Failure}, {Kind: stream.Failure, Forced: true}, {Kind: stream.Success, Forced: true}})
	total := db.at(0).Total
	assert.Equal(t, []uint64{2, 1}, []uint64{total.Of(stream.WouldRefuse), total.Of(stream.WouldRefuseError)})
}

func TestAStreamThatBreaksIsOneCallInTheTally(t *testing.T) {
	for _, windowCalls := range []int{0, 5} {
		w := defaults
		w.WindowCalls = windowCalls
		db := track(w, 0)
		broken := stream.Record{Kind: stream.Failure | stream.Broken, Streamed: true, Replaces: true, At: 2 * time.Second}
		db.add(3, stream.Record{Kind: stream.Began})
		db.add(1, stream.Record{Kind: stream.Began, At: time.Second})
		db.add(3, broken)
		assert.Equal(t, health.Tally{Calls: 4, Errors: 3}, db.at(2*time.Second).Tally)
		db.add(2, broken)
		assert.Equal(t, health.Tally{Calls: 5, Errors: 5}, db.at(2*time.Second).Tally)
	}
}
