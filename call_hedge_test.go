package seawall_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/stream"
)

// inTurn runs each function for one attempt, and returns that attempt's number.
func inTurn(fns ...func(context.Context) error) func(context.Context) (int, error) {
	var started atomic.Int32
	return func(ctx context.Context) (int, error) {
		n := int(started.Add(1))
		return n, fns[n-1](ctx)
	}
}

func after(d time.Duration, err error) func(context.Context) error {
	return func(context.Context) error { time.Sleep(d); return err }
}

func TestFirstAnswerWinsAndTheOtherAttemptIsNoError(t *testing.T) {
	type kinds = map[stream.Kind]int
	for name, c := range map[string]struct {
		first, second func(context.Context) error
		winner        int
		took          time.Duration
		released      []int
		counted       kinds
	}{
		"quick":            {first: after(49*ms, nil), winner: 1, took: 49 * ms, counted: kinds{stream.Success: 1}},
		"hedge wins":       {await, after(10*ms, nil), 2, 60 * ms, []int{1}, kinds{stream.Success: 1, stream.Canceled: 1, stream.Hedge: 1}},
		"loser is deaf":    {after(time.Minute, nil), succeed, 2, 50 * ms, []int{1}, kinds{stream.Success: 1, stream.Canceled: 1, stream.Hedge: 1}},
		"first wins":       {after(70*ms, nil), await, 1, 70 * ms, []int{2}, kinds{stream.Success: 1, stream.Canceled: 1, stream.Hedge: 1}},
		"first fails":      {after(60*ms, errDown), after(30*ms, nil), 2, 80 * ms, []int{1}, kinds{stream.Success: 1, stream.Failure: 1, stream.Hedge: 1}},
		"hedge fails":      {after(90*ms, nil), fail, 1, 90 * ms, []int{2}, kinds{stream.Success: 1, stream.Failure: 1, stream.Hedge: 1}},
		"both fail":        {after(90*ms, errDown), fail, -1, 90 * ms, []int{2, 1}, kinds{stream.Failure: 2, stream.Hedge: 1, stream.FallbackSuccess: 1}},
		"both time out":    {await, await, -1, 1050 * ms, nil, kinds{stream.Timeout: 2, stream.Hedge: 1, stream.FallbackSuccess: 1}},
		"an early failure": {first: fail, winner: -1, released: []int{1}, counted: kinds{stream.Failure: 1, stream.FallbackSuccess: 1}},
	} {
		withCommand(t, seawall.Config{Hedge: 50 * ms}, func(r rig) {
			start, released := time.Now(), make(chan int, 2)
			v, err := seawall.Do(r.Context(), r.Command, inTurn(c.first, c.second), seawall.FallbackValue(-1), seawall.Release(func(n int) { released <- n }))
			assert.Equal(r.T, []any{c.winner, nil, c.took}, []any{v, err, time.Since(start)}, name)
			time.Sleep(time.Minute)
			synctest.Wait()
			r.counted(c.counted)
			for _, want := range c.released {
				assert.Equal(r.T, want, <-released, name)
			}
			s := r.Snapshot()
			assert.Zero(r.T, s.Load, name)
			assert.Equal(r.T, []any{uint64(1), c.winner < 0}, []any{s.Total.Calls(), s.Total.Lost() == 1}, name)
		})
	}
}

func TestLoserIsCanceledEvenWithNoTimeout(t *testing.T) {
	withCommand(t, seawall.Config{Hedge: ms}.Over(bare), func(r rig) {
		_, err := seawall.Do(context.Background(), r.Command, inTurn(await, succeed))
		require.NoError(r.T, err)
		synctest.Wait()
		assert.Zero(r.T, r.Snapshot().InFlight)
	})
}

func TestWhatIsNotHedged(t *testing.T) {
	slow := after(time.Second/2, nil)
	withCommand(t, seawall.Config{Hedge: ms}, func(r rig) {
		require.NoError(r.T, r.RunOnce(r.Context(), slow))
		_, err := seawall.Do(r.Context(), r.Command, inTurn(slow), seawall.RetryIf[int](func(error) bool { return true }))
		require.NoError(r.T, err)
		require.NoError(r.T, r.Configure(seawall.Config{Hedge: ms, MaxConcurrent: 1, Queue: 5}))
		r.repeat(1, slow)
		require.NoError(r.T, r.Configure(seawall.Config{Hedge: ms, Rate: 1, Queue: 5}))
		r.repeat(1, slow)
		r.counted(map[stream.Kind]int{stream.Success: 4})

		require.NoError(r.T, r.Configure(seawall.Config{Hedge: ms}))
		r.repeat(100, fail)
		time.Sleep(5 * time.Second)
		r.repeat(1, slow)
		assert.Zero(r.T, r.total(stream.Hedge), "a probe runs alone")
	})
}

func TestPanicInAHedgeReachesTheCallerAndEndsBothAttempts(t *testing.T) {
	withCommand(t, seawall.Config{Hedge: ms, Attempts: 2}, func(r rig) {
		assert.PanicsWithValue(r.T, "boom", func() {
			_, _ = seawall.Do(r.Context(), r.Command, inTurn(fail, await, func(context.Context) error { panic("boom") }))
		})
		synctest.Wait()
		r.counted(map[stream.Kind]int{stream.Failure: 2, stream.Canceled: 1, stream.Retry: 1, stream.Hedge: 1})
		assert.Zero(r.T, r.Snapshot().Load)
	})
}

func TestHedgePercentileCutsTheTailForLittleLoad(t *testing.T) {
	for _, spread := range []float64{0, 0.3} {
		withCommand(t, seawall.Config{HedgePercentile: 95}, func(r rig) {
			const calls = 5000
			var took []time.Duration
			for i := range calls {
				random := rand.New(rand.NewPCG(uint64(i), 0))
				latency := func() func(context.Context) error {
					d := time.Duration(float64(10*ms) * (1 + spread*random.Float64()))
					if random.IntN(50) == 0 {
						d *= 40
					}
					return taking(d)
				}
				start := time.Now()
				_, err := seawall.Do(r.Context(), r.Command, inTurn(latency(), latency()))
				require.NoError(r.T, err)
				took = append(took, time.Since(start))
			}
			slices.Sort(took)
			assert.Less(r.T, took[calls*995/1000], 40*ms)
			assert.LessOrEqual(r.T, r.total(stream.Hedge), calls*6/100)

			before := r.total(stream.Hedge)
			together(50, func(int) { r.repeat(40, taking(400*ms)) })
			assert.LessOrEqual(r.T, r.total(stream.Hedge)-before, 200, "when every call is slow")
		})
	}
}

func TestRetryIfChoosesWhatIsRepeated(t *testing.T) {
	withCommand(t, seawall.Config{Attempts: 5}, func(r rig) {
		n, err := seawall.Do(r.Context(), r.Command, inTurn(fail, fail, returning(errNoDescriptors)),
			seawall.RetryIf[int](func(err error) bool { return errors.Is(err, errDown) }))
		assert.Equal(r.T, []any{3, errNoDescriptors}, []any{n, err})
		require.Equal(r.T, errDown, r.RunOnce(r.Context(), fail))
		assert.Equal(r.T, 2, r.total(stream.Retry))
	})
}

func TestRetryBudgetRefillsWithTime(t *testing.T) {
	withCommand(t, seawall.Config{Attempts: 3}, func(r rig) {
		r.repeat(5, fail)
		for range 10 {
			time.Sleep(24 * time.Hour)
			assert.Len(r.T, r.gaps(r.Context(), errDown), 2)
		}
	})
}

func TestHedgeThatIsRefusedCostsNoBudget(t *testing.T) {
	withCommand(t, seawall.Config{Hedge: 10 * ms, MaxConcurrent: 1, Attempts: 2}, func(r rig) {
		r.repeat(20, taking(20*ms))
		assert.Len(r.T, r.gaps(r.Context(), errDown), 1)
	})
}

func TestIsolatedAttemptThatExpiresBeforeItStartsStillReturns(t *testing.T) {
	withCommand(t, seawall.Config{Timeout: 100 * ms, Isolation: seawall.Goroutine, Attempts: 2}, func(r rig) {
		start := time.Now()
		_, err := seawall.Do(r.Context(), r.Command, inTurn(fail, after(time.Hour, nil)), seawall.Release(func(int) { time.Sleep(150 * ms) }))
		require.ErrorIs(r.T, err, seawall.ErrTimeout)
		assert.Less(r.T, time.Since(start), time.Second)
		time.Sleep(2 * time.Hour)
	})
}
