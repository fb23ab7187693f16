package seawall_test

import (
	"context"
	"errors"
	"io"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/stream"
)

// stream opens a stream, or returns nil if that is refused.
func (r rig) stream() *seawall.Call {
	call, err := r.Begin(r.Context())
	if err != nil {
		return nil
	}
	call.StreamContext()
	time.Sleep(ms)
	assert.NoError(r.T, call.Answer(nil))
	return call
}

func underBothPolicies(t *testing.T, cfg seawall.Config, test func(r rig)) {
	for _, cfg.Policy = range []seawall.Policy{seawall.Standard, seawall.Adaptive} {
		t.Run(cfg.Policy.String(), func(t *testing.T) { withCommand(t, cfg, test) })
	}
}

func TestAStreamHasOneOutcomeAndTheLatencyOfItsBeginning(t *testing.T) {
	withCommand(t, seawall.Config{}, func(r rig) {
		call := r.stream()
		time.Sleep(time.Hour)
		require.NoError(r.T, call.Context().Err())
		assert.Equal(r.T, []int{0, 1, 0}, []int{r.Snapshot().InFlight, r.Snapshot().Streams, r.total(stream.Outcomes)})

		require.Equal(r.T, errDown, call.End(errDown))
		require.Error(r.T, call.Context().Err())
		r.counted(map[stream.Kind]int{stream.Began: 1, stream.Failure: 1, stream.Broken: 1, stream.ErrorReturned: 1})
		status := r.Status()
		assert.Equal(r.T, []any{uint64(1), 0.001, 0}, []any{status.TotalLatency.Count(), status.TotalLatency.Sum(), status.Streams})
	})
}

func TestStreamsThatAllBreakOpenTheCircuitAtAnyAge(t *testing.T) {
	for _, age := range []time.Duration{ms, 4 * time.Second, 30 * time.Second, 2 * time.Minute} {
		underBothPolicies(t, seawall.Config{}, func(r rig) {
			together(int(5*(2*age+20*time.Second).Seconds()), func(i int) {
				time.Sleep(time.Duration(i) * 200 * ms)
				if call := r.stream(); call != nil {
					time.Sleep(age)
					_ = call.End(io.ErrUnexpectedEOF)
				}
			})
			total := r.Snapshot().Total
			assert.NotZero(r.T, r.total(stream.ShortCircuited), age)
			assert.Equal(r.T, total.Calls(), total.Lost(), age)
		})
	}
}

func TestAFewBreaksAmongManyLongStreamsOpenNothing(t *testing.T) {
	for _, age := range []time.Duration{4 * time.Second, time.Hour} {
		underBothPolicies(t, seawall.Config{}, func(r rig) {
			calls := make([]*seawall.Call, 300)
			for i := range calls {
				calls[i] = r.stream()
			}
			for range 5 {
				time.Sleep(age)
				for i := range 25 {
					_ = calls[i].End(io.ErrUnexpectedEOF)
					calls[i] = r.stream()
				}
				time.Sleep(20 * time.Second)
			}
			assert.Empty(r.T, r.Status().Breaker.Recent)
			assert.Equal(r.T, 125, r.total(stream.Broken))
		})
	}
}

func TestOpenStreamsDoNotHideAnOutageOfNewCalls(t *testing.T) {
	withCommand(t, seawall.Config{}, func(r rig) {
		for range 300 {
			r.stream()
		}
		time.Sleep(time.Minute)
		r.trip()
		time.Sleep(5 * time.Second)
		require.NotNil(r.T, r.stream())
		r.is(breaker.Closed)
	})
}

func TestMaxStreamsLimitsCallsUntilTheyEnd(t *testing.T) {
	withCommand(t, seawall.Config{MaxStreams: 2}, func(r rig) {
		ctx, cancel := context.WithCancel(r.Context())
		abandoned, err := r.Begin(ctx)
		require.NoError(r.T, err)
		require.NoError(r.T, abandoned.Answer(nil))
		refusal, err := r.Begin(ctx)
		require.NoError(r.T, err)
		require.Equal(r.T, errDown, refusal.Answer(errDown))
		require.ErrorIs(r.T, r.Run(r.Context(), succeed), seawall.ErrRejected)

		_ = refusal.End(nil)
		require.NoError(r.T, r.Run(r.Context(), succeed))
		time.Sleep(time.Minute)
		cancel()
		time.Sleep(time.Second)
		assert.Zero(r.T, r.Snapshot().Streams, "a stream ends with its caller, even if nobody says so")
		assert.NotNil(r.T, r.stream())
		assert.NotNil(r.T, r.stream())
		assert.Nil(r.T, r.stream())
	})
}

func TestAClientsHealthyLongCallsSucceedAndSoonCountSo(t *testing.T) {
	for _, c := range []struct{ takes, deadline time.Duration }{{20 * time.Second, 0}, {45 * time.Second, 0}, {90 * time.Second, 5 * time.Minute}} {
		underBothPolicies(t, seawall.Config{Role: seawall.Client}, func(r rig) {
			var mu sync.Mutex
			var lastError time.Duration
			together(int(6*c.takes.Seconds()), func(i int) {
				at := time.Duration(i) * 500 * ms
				time.Sleep(at)
				err := r.leaving(max(c.deadline, time.Hour), c.deadline == 0, taking(c.takes))
				mu.Lock()
				defer mu.Unlock()
				if err != nil {
					assert.ErrorIs(r.T, err, seawall.ErrOpen, "no call is cut")
					lastError = max(lastError, at)
				}
			})
			assert.LessOrEqual(r.T, lastError, c.takes, "until the first answer it looks like a hang, but no longer")
			r.is(breaker.Closed)
			assert.Zero(r.T, r.Snapshot().Rolling.Lost())
		})
	}
}

func TestAClientsHangCountsAfterFifteenSeconds(t *testing.T) {
	for _, deadline := range []bool{false, true} {
		withCommand(t, seawall.Config{Role: seawall.Client}, func(r rig) {
			r.repeat(5, succeed)
			start := time.Now()
			var wg sync.WaitGroup
			for range 20 {
				wg.Go(func() { assert.ErrorIs(r.T, r.leaving(2*time.Minute, !deadline, await), seawall.ErrTimeout) })
			}
			time.Sleep(15 * time.Second)
			synctest.Wait()
			r.is(breaker.Open)
			wg.Wait()
			assert.Equal(r.T, map[bool]time.Duration{false: time.Minute, true: 2 * time.Minute}[deadline], time.Since(start))
			assert.Equal(r.T, 20, r.total(stream.Timeout))
		})
	}
}

func TestSiblingsOfAFailedCallAreNoEvidence(t *testing.T) {
	for _, first := range []error{errDown, seawall.ErrTimeout} {
		inEitherIsolation(t, seawall.Config{}, func(r rig) {
			r.repeat(100, taking(ms))
			group, ctx := errgroup.WithContext(r.Context())
			for range 24 {
				group.Go(func() error { return r.Run(ctx, taking(300*ms)) })
			}
			group.Go(func() error { time.Sleep(150 * ms); return first })
			require.Equal(r.T, first, group.Wait())
			assert.Equal(r.T, 24, r.total(stream.Canceled))
		})
	}
}

func TestAHedgesRefusalWaitsForTheFirstAttempt(t *testing.T) {
	errConflict := seawall.BadRequest(errors.New("409"))
	for first, want := range map[error]error{nil: nil, errDown: errConflict} {
		withCommand(t, seawall.Config{Hedge: 50 * ms}, func(r rig) {
			start := time.Now()
			err := r.Run(r.Context(), func(context.Context) error {
				if time.Since(start) > 0 {
					return errConflict
				}
				time.Sleep(150 * ms)
				return first
			})
			assert.Equal(r.T, want, err)
		})
	}
}

func TestContinueIsNeverRefusedAndDiscardCountsNothing(t *testing.T) {
	withCommand(t, seawall.Config{MaxConcurrent: 1}, func(r rig) {
		r.trip()
		commit := r.Continue(r.Context())
		commit.Pause()
		commit.Resume()
		require.NoError(r.T, commit.End(nil))
		r.is(breaker.Open)

		require.NoError(r.T, r.Wait(r.Context()))
		probe, err := r.Begin(r.Context())
		require.NoError(r.T, err)
		probe.Discard()
		assert.Equal(r.T, 21, r.total(stream.Outcomes))
		require.NoError(r.T, r.Run(r.Context(), succeed), "the slot and the probe are free")
	})
}

func TestTheBodyOfAFailureDoesNotKeepOutItsRetry(t *testing.T) {
	withCommand(t, seawall.Config{MaxStreams: 1, Attempts: 3}, func(r rig) {
		last, err := seawall.DoCall(r.Context(), r.Command, func(call *seawall.Call) (*seawall.Call, bool, error) {
			return call, true, errDown
		}, seawall.Release((*seawall.Call).Discard))
		require.Equal(r.T, errDown, err)
		last.Discard()
		assert.Equal(r.T, []int{3, 0}, []int{r.total(stream.Failure), r.total(stream.Rejected)})
	})
}
