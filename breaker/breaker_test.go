package breaker_test

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/bucket"
	"github.com/seawall-go/seawall/health"
	"github.com/seawall-go/seawall/stream"
)

func Example() {
	b := breaker.New("db", breaker.Rules{MinCalls: 5, Sleep: 10 * time.Millisecond}, nil)
	defer b.Close()
	call := func(outcome stream.Kind) {
		if ticket, err := b.Admit(context.Background()); err == nil {
			b.Report(ticket, &stream.Record{Kind: outcome}) // after making the call
		}
	}

	for range 2 {
		for b.State() == breaker.Closed {
			call(stream.Failure)
		}
		fmt.Println(b.State(), "because", b.Status().Reason)
		time.Sleep(10 * time.Millisecond)
		call(stream.Success)
		fmt.Println(b.State())
	}
	// Output:
	// open because 5 of 5 calls failed
	// closed
	// open because 4 of 5 calls failed
	// closed
}

type rig struct {
	*breaker.Breaker
	t     *testing.T
	group *breaker.Group
	feeds breaker.Feeds
}

func withBreaker(t *testing.T, rules breaker.Rules, test func(b rig)) {
	synctest.Test(t, func(t *testing.T) {
		group := breaker.NewGroup(nil)
		defer group.Close()
		test(rig{breaker.New("pay", rules, group), t, group, group.Feeds("pay")})
	})
}

func (b rig) admit() *breaker.Ticket {
	b.t.Helper()
	ticket, err := b.Admit(b.t.Context())
	require.NoError(b.t, err)
	return ticket
}

func (b rig) refusal() error {
	_, err := b.Admit(b.t.Context())
	return err
}

func (b rig) end(ticket *breaker.Ticket, outcome stream.Kind) {
	b.Report(ticket, &stream.Record{Kind: outcome})
}

func (b rig) calls(n int, outcome stream.Kind) {
	b.t.Helper()
	for range n {
		b.end(b.admit(), outcome)
	}
}

func (b rig) probe() *breaker.Ticket {
	b.t.Helper()
	time.Sleep(time.Until(b.Status().NextProbe))
	return b.admit()
}

func TestRulesThatAreLeftOutDoNotTrip(t *testing.T) {
	withBreaker(t, breaker.Rules{MinCalls: 5, ErrorPercent: 50}, func(b rig) {
		b.calls(100, stream.Success)
		time.Sleep(time.Second)
		assert.Equal(b.t, breaker.Closed, b.State())
	})
}

func TestRacingReportsNeverSlipPastAThreshold(t *testing.T) {
	for range 200 {
		withBreaker(t, breaker.Rules{MinCalls: 128}, func(b rig) {
			var wg sync.WaitGroup
			for i := range 8 {
				wg.Go(func() { b.calls(16, []stream.Kind{stream.Success, stream.Failure}[i%2]) })
			}
			wg.Wait()
			require.Equal(b.t, breaker.Open, b.State())
		})
	}
}

func TestProbeBudgetAndRequiredSuccesses(t *testing.T) {
	withBreaker(t, breaker.Rules{Probes: 2, ProbeSuccesses: 3}, func(b rig) {
		b.calls(20, stream.Failure)
		first, second := b.probe(), b.probe()
		require.ErrorIs(b.t, b.refusal(), breaker.ErrProbing)
		b.end(first, stream.Failure)
		b.end(second, stream.Success)
		require.Equal(b.t, breaker.Open, b.State(), "a probe from a trial that has ended decides nothing")

		for range 3 {
			require.NotEqual(b.t, breaker.Closed, b.State())
			b.end(b.probe(), stream.Success)
		}
		status := b.Status()
		assert.Equal(b.t, breaker.Closed, status.State)
		assert.Equal(b.t, "3 of 3 probes passed", status.Reason.String())
		assert.Equal(b.t, breaker.Probes{Passed: 4, Failed: 1}, status.Probes)
		assert.Equal(b.t, [breaker.NumStates]uint64{1, 2, 2}, status.Entered)
	})
}

func TestProbeThatWaitsForItsCallerMakesWay(t *testing.T) {
	withBreaker(t, breaker.Rules{}, func(b rig) {
		b.calls(20, stream.Failure)
		upload := b.probe()
		for range 10 {
			require.ErrorIs(b.t, b.refusal(), breaker.ErrProbing)
			upload.Pause(true)
			time.Sleep(10 * time.Millisecond)
			upload.Pause(false)
			time.Sleep(10 * time.Millisecond)
		}
		b.calls(1, stream.Success)
		assert.Equal(b.t, breaker.Closed, b.State())
	})
}

func TestSleepGrowsWithJitterUpToItsCapAndStartsAfresh(t *testing.T) {
	withBreaker(t, breaker.Rules{Sleep: time.Second, MaxSleep: 6 * time.Second}, func(b rig) {
		b.calls(20, stream.Failure)
		seen := map[time.Duration]bool{}
		for failures := range 80 {
			sleep, most := time.Until(b.Status().NextProbe), min(time.Second<<min(failures, 4), 6*time.Second)
			require.LessOrEqual(b.t, sleep, most)
			require.GreaterOrEqual(b.t, sleep, most*3/4)
			seen[sleep] = true
			b.end(b.probe(), stream.Timeout)
		}
		status := b.Status()
		assert.Greater(b.t, len(seen), 70)
		assert.Equal(b.t, breaker.ErrorRate, status.Trip.Reason.Cause)
		assert.Len(b.t, status.Recent, 12)
		assert.Equal(b.t, status.Trip, status.Recent[0], "failed probes do not push the trip out")

		b.end(b.probe(), stream.Success)
		b.calls(19, stream.Failure)
		assert.Equal(b.t, time.Second, time.Until(b.Status().NextProbe))
	})
}

func TestRampAdmitsAGrowingShare(t *testing.T) {
	withBreaker(t, breaker.Rules{Ramp: 10 * time.Second}, func(b rig) {
		b.calls(20, stream.Failure)
		b.end(b.probe(), stream.Success)
		for _, want := range []float64{100, 550, 1000} {
			admitted := 0
			for range 1000 {
				if err := b.refusal(); err == nil {
					admitted++
				} else {
					require.ErrorIs(b.t, err, breaker.ErrShed)
				}
			}
			assert.InDelta(b.t, want, admitted, 1)
			assert.InDelta(b.t, want/1000, b.Status().RampShare, 1e-9)
			time.Sleep(5 * time.Second)
		}
	})
}

func TestRefusalsSayWhyAndUntilWhen(t *testing.T) {
	withBreaker(t, breaker.Rules{}, func(b rig) {
		b.calls(6, stream.Success)
		b.calls(14, stream.Failure)
		time.Sleep(1800 * time.Millisecond)
		require.EqualError(b.t, b.refusal(), "seawall: pay: circuit open (14 of 20 calls failed), next probe in 3.2s")
		require.NotErrorIs(b.t, b.refusal(), breaker.ErrProbing)

		time.Sleep(3200*time.Millisecond - 1)
		require.ErrorIs(b.t, b.refusal(), breaker.ErrOpen, "a nanosecond early")
		b.probe()
		require.EqualError(b.t, b.refusal(), "seawall: pay: circuit half-open (14 of 20 calls failed), probe in flight")
	})
}

func TestStreakIgnoresExcusedErrorsAndThoseFromBeforeTheClose(t *testing.T) {
	withBreaker(t, breaker.Rules{Streak: 3}, func(b rig) {
		straggler := b.admit()
		b.calls(3, stream.Failure)
		b.Reset()
		assert.Zero(b.t, b.Snapshot(nil).Streak)
		b.calls(2, stream.Failure)
		b.end(straggler, stream.Success)
		b.Report(b.admit(), &stream.Record{Kind: stream.Rejected, Excused: true})
		assert.EqualValues(b.t, 2, b.Snapshot(nil).Streak)
	})
}

func collect[T any](b rig, feed stream.Feed[T]) (got func() []T) {
	var values []T
	_, err := feed.Subscribe(b.t.Context(), "test", func(v T) { values = append(values, v) })
	require.NoError(b.t, err)
	return func() []T { b.group.Close(); return values }
}

func TestEveryRecordIsInExactlyOneFinishedBucket(t *testing.T) {
	withBreaker(t, breaker.Rules{Windows: health.Windows{Window: 70 * time.Millisecond}}, func(b rig) {
		buckets := collect(b, b.feeds.Buckets())
		for i := range 1000 {
			b.calls(1, stream.Success)
			time.Sleep(time.Duration(i%9) * time.Millisecond)
		}
		time.Sleep(time.Second)
		var sum bucket.Counts
		for _, one := range buckets() {
			assert.Equal(b.t, 7*time.Millisecond, one.End.Sub(one.Start))
			sum.Merge(&one.Counts)
		}
		assert.EqualValues(b.t, 1000, sum.Of(stream.Success))
	})
}

func TestFeedTicksAtItsIntervalAndDecaysWhileIdle(t *testing.T) {
	withBreaker(t, breaker.Rules{Windows: health.Windows{Window: 3 * time.Second, Buckets: 3}, SnapshotInterval: time.Second}, func(b rig) {
		breaker.New("other", breaker.Rules{SnapshotInterval: 100 * time.Millisecond}, b.group)
		snapshots := collect(b, b.feeds.Snapshots())
		b.calls(1, stream.Success)
		time.Sleep(5050 * time.Millisecond)
		var calls []int64
		for _, s := range snapshots() {
			calls = append(calls, s.Calls)
		}
		assert.Equal(b.t, []int64{1, 1, 0, 0, 0}, calls)
	})
}

func TestIntervalThatIsNoMultipleOfTheTickHoldsOnAverage(t *testing.T) {
	withBreaker(t, breaker.Rules{SnapshotInterval: 700 * time.Millisecond}, func(b rig) {
		snapshots := collect(b, b.feeds.Snapshots())
		time.Sleep(70 * time.Second)
		assert.InDelta(b.t, 100, len(snapshots()), 1)
	})
}

func TestShortBucketsQuickenTheGroupOnlyWhileTheyAreInIt(t *testing.T) {
	withBreaker(t, breaker.Rules{}, func(b rig) {
		var arrived time.Time
		events := b.feeds.Events()
		_, err := events.Subscribe(b.t.Context(), "test", func(stream.Event) { arrived = time.Now() })
		require.NoError(b.t, err)
		delay := func() time.Duration {
			start := time.Now()
			b.calls(1, stream.Success)
			time.Sleep(time.Second)
			synctest.Wait()
			return arrived.Sub(start).Round(time.Millisecond)
		}
		delay() // a breaker's first call is judged at once
		quick := breaker.New("quick", breaker.Rules{Windows: health.Windows{Window: 10 * time.Millisecond}, SnapshotInterval: 10 * time.Millisecond}, b.group)
		assert.Equal(b.t, time.Millisecond, delay())
		quick.Close()
		assert.Equal(b.t, 100*time.Millisecond, delay())
	})
}

func TestCircuitThatClosesIsWatchedFromItsFirstCall(t *testing.T) {
	withBreaker(t, breaker.Rules{Sleep: time.Millisecond}, func(b rig) {
		b.calls(20, stream.Failure)
		b.end(b.probe(), stream.Success)
		b.calls(19, stream.Failure)
		assert.Equal(b.t, breaker.Open, b.State())
	})
}

func TestWindowOfCallsKeepsTheirOrderOnABusyBus(t *testing.T) {
	withBreaker(t, breaker.Rules{Windows: health.Windows{WindowCalls: 10}, ErrorPercent: breaker.Off}, func(b rig) {
		neighbour := b
		neighbour.Breaker = breaker.New("busy", breaker.Rules{}, b.group)
		var wg sync.WaitGroup
		for range 8 {
			wg.Go(func() { neighbour.calls(50_000, stream.Success) }) // which spreads callers over the lanes
		}
		wg.Wait()
		for range 20 {
			for _, outcome := range []stream.Kind{stream.Failure, stream.Success} {
				runtime.GC() // twice, so that this goroutine gets another lane
				runtime.GC()
				b.calls(9, outcome)
			}
			require.EqualValues(b.t, 1, b.Snapshot(nil).Errors)
			runtime.GC()
			runtime.GC()
			b.calls(1, stream.Success)
		}
	})
}
