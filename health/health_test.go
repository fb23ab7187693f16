package health_test

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall/bucket"
	"github.com/seawall-go/seawall/health"
	"github.com/seawall-go/seawall/stream"
)

func Example() {
	monitor := health.NewMonitor(nil)
	defer monitor.Close()
	db := monitor.Track("db", health.Config{}, nil, nil)
	for range 3 {
		db.Record(stream.Record{Kind: stream.Success, Latency: 2 * time.Millisecond})
	}
	db.Record(stream.Record{Kind: stream.Timeout, Latency: time.Second})

	s := db.Snapshot()
	fmt.Println(s.Calls, s.ErrorPercent(), s.Percentile(100))
	// Output: 4 25 1s
}

type observer func(health.Snapshot) health.Margin

func (o observer) Observe(s health.Snapshot) health.Margin { return o(s) }

// model works a snapshot out from the whole list of records.
func model(records []stream.Record, cfg health.Config, now time.Duration) (s health.Snapshot, timed uint64) {
	within := func(r stream.Record, window time.Duration, buckets int) bool {
		width := window / time.Duration(buckets)
		return int(now/width-r.At/width) < buckets
	}
	for _, r := range records {
		s.Generation = max(s.Generation, r.Generation)
	}
	for _, r := range records {
		s.Total.Add(r.Kind, 1)
		current := r.Generation == s.Generation
		if current && r.Kind == stream.Success {
			s.Streak = 0
		} else if current && r.Kind.Has(stream.Errors) {
			s.Streak++
		}
		if r.Kind.Has(stream.Executed) && within(r, cfg.LatencyWindow, cfg.LatencyBuckets) {
			timed++
		}
		if !within(r, cfg.Window, cfg.Buckets) {
			continue
		}
		s.Rolling.Add(r.Kind, 1)
		s.MaxInFlight = max(s.MaxInFlight, int(r.InFlight))
		if current && r.Kind.Has(stream.Success|stream.Errors) {
			s.Calls++
		}
		if current && r.Kind.Has(stream.Errors) {
			s.Errors++
		}
	}
	return s, timed
}

func TestSnapshotsAndBucketsAgreeWithAPlainModel(t *testing.T) {
	for seed := range uint64(60) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			width := []time.Duration{time.Millisecond, 7 * time.Millisecond, time.Second}[random.IntN(3)]
			cfg := health.Config{Buckets: 1 + random.IntN(20), LatencyBuckets: 1 + random.IntN(6)}
			cfg.Window, cfg.LatencyWindow = width*time.Duration(cfg.Buckets), 3*width*time.Duration(cfg.LatencyBuckets)
			m := health.NewMonitor(nil)
			defer m.Close()
			tracker := m.Track("c", cfg, nil, nil)
			var closed bucket.Counts
			_, err := m.Buckets.Feed("c").Subscribe(t.Context(), "sum", func(b health.Bucket) {
				assert.Equal(t, width, b.End.Sub(b.Start))
				closed.Merge(&b.Counts)
			})
			require.NoError(t, err)

			var records []stream.Record
			var generation uint32
			for range 400 {
				switch n := random.IntN(100); {
				case n < 70:
					r := stream.Record{Kind: 1 << random.IntN(7), Generation: generation, InFlight: random.Int32N(50)}
					if n < 5 && generation > 0 {
						r.Generation--
					}
					tracker.Record(r)
					r.At = m.Bus.Now()
					records = append(records, r)
				case n < 71:
					generation++
				case n < 72:
					time.Sleep(cfg.Window + width)
				case n < 90:
					time.Sleep(width * time.Duration(random.IntN(9)) / 4)
				default:
					got := tracker.Snapshot()
					want, timed := model(records, cfg, m.Bus.Now())
					require.Equal(t,
						[]any{want.Tally, want.Streak, want.Rolling, want.Total, want.MaxInFlight, timed},
						[]any{got.Tally, got.Streak, got.Rolling, got.Total, got.MaxInFlight, got.Latency.Count()}, "seed %d", seed)
				}
			}
			time.Sleep(width + time.Second)
			synctest.Wait()
			var total bucket.Histogram
			s := tracker.SnapshotWithTotal(&total)
			assert.Equal(t, s.Total, closed, "every record is in exactly one closed bucket")
			assert.Equal(t, s.Total.Of(stream.Executed), total.Count())
		})
	}
}

func TestObserverHearsWhenItsMarginIsUsedUpAndNotBefore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := health.NewMonitor(nil)
		defer m.Close()
		var seen []int64
		tracker := m.Track("c", health.Config{}, observer(func(s health.Snapshot) health.Margin {
			seen = append(seen, s.Errors)
			return health.Margin{Errors: 5}
		}), nil)
		for range 12 {
			tracker.Record(stream.Record{Kind: stream.Failure})
			tracker.Record(stream.Record{Kind: stream.Success})
		}
		assert.Equal(t, []int64{1, 6, 11}, seen)
	})
}

func TestRacingRecordsNeverSlipPastAThreshold(t *testing.T) {
	const threshold = 64
	for range 200 {
		synctest.Test(t, func(t *testing.T) {
			m := health.NewMonitor(nil)
			defer m.Close()
			var reached atomic.Bool
			tracker := m.Track("c", health.Config{}, observer(func(s health.Snapshot) health.Margin {
				reached.CompareAndSwap(false, s.Errors == threshold)
				return health.Margin{Errors: (threshold - s.Errors + 1) / 2}
			}), nil)
			var wg sync.WaitGroup
			for range 8 {
				wg.Go(func() {
					for range threshold / 8 {
						tracker.Record(stream.Record{Kind: stream.Failure})
					}
				})
			}
			wg.Wait()
			require.True(t, reached.Load())
		})
	}
}

func TestFeedTicksAtItsIntervalAndDecaysWhileIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := health.NewMonitor(nil)
		tracker := m.Track("c", health.Config{Window: 3 * time.Second, Buckets: 3, Interval: time.Second}, nil, nil)
		m.Track("other", health.Config{Interval: 100 * time.Millisecond}, nil, nil)
		var calls []int64
		_, err := m.Snapshots.Feed("c").Subscribe(t.Context(), "s", func(s health.Snapshot) { calls = append(calls, s.Calls) })
		require.NoError(t, err)
		tracker.Record(stream.Record{Kind: stream.Success})
		time.Sleep(5050 * time.Millisecond)
		m.Close()
		assert.Equal(t, []int64{1, 1, 0, 0, 0}, calls)
	})
}

func TestSpanGivesTheTrueRateAtAnyMoment(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := health.NewMonitor(nil)
		defer m.Close()
		time.Sleep(time.Minute)
		tracker := m.Track("c", health.Config{}, nil, nil)
		for i := range 2000 {
			tracker.Record(stream.Record{Kind: stream.Success})
			time.Sleep(10 * time.Millisecond)
			if s := tracker.Snapshot(); i >= 100 {
				require.InDelta(t, 100, float64(s.Calls)/s.Span.Seconds(), 1e-6)
			}
		}
	})
}

func TestIntervalThatIsNoMultipleOfTheTickHoldsOnAverage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, snapshots := health.NewMonitor(nil), 0
		m.Track("c", health.Config{Interval: 700 * time.Millisecond}, nil, nil)
		_, err := m.Snapshots.Feed("c").Subscribe(t.Context(), "s", func(health.Snapshot) { snapshots++ })
		require.NoError(t, err)
		time.Sleep(70 * time.Second)
		m.Close()
		assert.InDelta(t, 100, snapshots, 1)
	})
}
