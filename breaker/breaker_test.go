package breaker_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/health"
	"github.com/seawall-go/seawall/stream"
)

func Example() {
	monitor := health.NewMonitor(nil)
	defer monitor.Close()
	b := breaker.New("db", breaker.DefaultRules(), nil)
	defer b.Close()
	tracker := monitor.Track("db", health.Config{}, b, nil)

	for call := 1; ; call++ {
		ticket, refusal := b.Admit()
		if refusal != nil {
			fmt.Printf("call %d refused: %v\n", call, refusal.Reason)
			return
		}
		outcome := stream.Failure // the call goes here
		tracker.Record(stream.Record{Kind: outcome, Generation: b.Report(ticket, outcome)})
	}
	// Output: call 21 refused: 20 of 20 calls failed
}

func tally(calls, errors int64) health.Snapshot {
	return health.Snapshot{Tally: health.Tally{Calls: calls, Errors: errors}}
}

func tripped(rules breaker.Rules) *breaker.Breaker {
	b := breaker.New("c", rules, nil)
	b.Observe(tally(20, 20))
	return b
}

func probe(t *testing.T, b *breaker.Breaker) *breaker.Ticket {
	t.Helper()
	time.Sleep(time.Until(b.Status().NextProbe))
	ticket, refusal := b.Admit()
	require.Nil(t, refusal)
	require.True(t, ticket.Probe())
	return ticket
}

func TestMarginIsExactlyTheFewestErrorsThatCouldTrip(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		rules := breaker.DefaultRules()
		rules.MinCalls, rules.ErrorPercent = random.IntN(40), random.IntN(100)
		calls := random.Int64N(60)
		errors := random.Int64N(calls + 1)
		trips := func(calls, errors int64) bool {
			return calls >= max(int64(rules.MinCalls), 1) && 100*errors >= int64(rules.ErrorPercent)*calls
		}

		b := breaker.New("c", rules, nil)
		margin := b.Observe(tally(calls, errors))
		b.Close()
		require.Equal(t, trips(calls, errors), b.State() == breaker.Open)
		if b.State() == breaker.Open {
			continue
		}
		var fewest int64
		for ; !trips(max(calls+fewest, int64(rules.MinCalls), 1), errors+fewest); fewest++ {
		}
		require.Equal(t, fewest, margin.Errors, "%d of %d under %+v", errors, calls, rules)
	}
}

func TestSnapshotFromBeforeTheCloseDecidesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := tripped(breaker.DefaultRules())
		assert.EqualValues(t, 1, b.Report(probe(t, b), stream.Success))
		b.Observe(tally(100, 100))
		assert.Equal(t, breaker.Closed, b.State())
	})
}

func TestProbeBudgetAndRequiredSuccesses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rules := breaker.DefaultRules()
		rules.Probes, rules.ProbeSuccesses = 2, 3
		b := tripped(rules)
		defer b.Close()
		first, second := probe(t, b), probe(t, b)
		_, refusal := b.Admit()
		require.ErrorIs(t, refusal, breaker.ErrProbing)
		b.Report(first, stream.Failure)
		b.Report(second, stream.Success)
		require.Equal(t, breaker.Open, b.State(), "a probe from a trial that has ended decides nothing")

		for range 3 {
			require.NotEqual(t, breaker.Closed, b.State())
			b.Report(probe(t, b), stream.Success)
		}
		status := b.Status()
		assert.Equal(t, breaker.Closed, status.State)
		assert.Equal(t, "3 of 3 probes passed", status.Reason.String())
		assert.Equal(t, breaker.Probes{Passed: 4, Failed: 1}, status.Probes)
		assert.Equal(t, [breaker.NumStates]uint64{1, 2, 2}, status.Entered)
	})
}

func TestSleepGrowsWithJitterUpToItsCapAndStartsAfresh(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rules := breaker.DefaultRules()
		rules.Sleep, rules.MaxSleep = time.Second, 6*time.Second
		b := tripped(rules)
		defer b.Close()
		seen := map[time.Duration]bool{}
		for failures := range 80 {
			sleep, most := time.Until(b.Status().NextProbe), min(time.Second<<min(failures, 4), rules.MaxSleep)
			require.LessOrEqual(t, sleep, most)
			require.GreaterOrEqual(t, sleep, most*3/4)
			seen[sleep] = true
			b.Report(probe(t, b), stream.Timeout)
		}
		assert.Greater(t, len(seen), 70)
		assert.Equal(t, breaker.ErrorRate, b.Status().Trip.Reason.Cause)
		assert.Len(t, b.Status().Recent, 12)

		again := tally(20, 20)
		again.Generation = b.Report(probe(t, b), stream.Success)
		b.Observe(again)
		assert.Equal(t, time.Second, time.Until(b.Status().NextProbe))
	})
}

func TestRampAdmitsAGrowingShare(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rules := breaker.DefaultRules()
		rules.Ramp = 10 * time.Second
		b := tripped(rules)
		b.Report(probe(t, b), stream.Success)
		for _, want := range []float64{100, 550, 1000} {
			admitted := 0
			for range 1000 {
				if _, refusal := b.Admit(); refusal == nil {
					admitted++
				} else {
					require.ErrorIs(t, refusal, breaker.ErrShed)
				}
			}
			assert.InDelta(t, want, admitted, 1)
			time.Sleep(5 * time.Second)
		}
	})
}

func TestRefusalsSayWhyAndUntilWhen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := breaker.New("pay", breaker.DefaultRules(), nil)
		defer b.Close()
		b.Observe(tally(20, 14))
		time.Sleep(1800 * time.Millisecond)
		_, refusal := b.Admit()
		require.EqualError(t, refusal, "seawall: pay: circuit open (14 of 20 calls failed), next probe in 3.2s")
		require.NotErrorIs(t, refusal, breaker.ErrProbing)

		time.Sleep(3200*time.Millisecond - 1)
		_, refusal = b.Admit()
		require.ErrorIs(t, refusal, breaker.ErrOpen, "a nanosecond early")
		probe(t, b)
		_, refusal = b.Admit()
		require.EqualError(t, refusal, "seawall: pay: circuit half-open (14 of 20 calls failed), probe in flight")
	})
}
