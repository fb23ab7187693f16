package seawall_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/stream"
)

// gaps makes one call whose attempts all fail with err, and returns the waits between them.
func (r rig) gaps(ctx context.Context, err error, options ...seawall.Option[int]) (gaps []time.Duration) {
	var last time.Time
	_, got := seawall.Do(ctx, r.Command, func(context.Context) (int, error) {
		if !last.IsZero() {
			gaps = append(gaps, time.Since(last))
		}
		last = time.Now()
		return 0, err
	}, options...)
	require.ErrorIs(r.T, got, err)
	return gaps
}

func TestBackoffDoublesWithJitterUpToItsCap(t *testing.T) {
	withCommand(t, seawall.Config{Attempts: 6, Backoff: 100 * ms, MaxBackoff: 500 * ms}, func(r rig) {
		gaps := r.gaps(r.Context(), errDown)
		require.Len(r.T, gaps, 5)
		for i, most := range []time.Duration{100 * ms, 200 * ms, 400 * ms, 500 * ms, 500 * ms} {
			assert.InDelta(r.T, most*3/4, gaps[i], float64(most/4))
		}
		assert.NotEqual(r.T, gaps[3], gaps[4])
		r.counted(map[stream.Kind]int{stream.Failure: 6, stream.Retry: 5, stream.FallbackMissing: 1, stream.ErrorReturned: 1})
	})
}

func TestWhatIsNotRetried(t *testing.T) {
	withCommand(t, seawall.Config{}, func(r rig) {
		assert.Empty(r.T, r.gaps(r.Context(), errDown), "off by default")
		require.NoError(r.T, r.Configure(seawall.Config{Attempts: 2}))
		assert.Empty(r.T, r.gaps(r.Context(), seawall.Permanent(errDown)))
		assert.Empty(r.T, r.gaps(r.Context(), seawall.BadRequest(errDown)))
		assert.Empty(r.T, r.gaps(r.Context(), errDown, seawall.NoRetry[int]()))
		assert.Empty(r.T, r.gaps(r.Context(), seawall.RetryAfter(errDown, time.Minute)))
		assert.Equal(r.T, []time.Duration{time.Second}, r.gaps(r.Context(), seawall.RetryAfter(errDown, time.Second)))

		ctx, cancel := context.WithTimeout(r.Context(), 20*ms)
		defer cancel()
		assert.Empty(r.T, r.gaps(ctx, errDown))
		assert.NoError(r.T, ctx.Err(), "it did not wait for a retry that could not start in time")
	})
}

func TestOutageAddsAboutATenthInRetries(t *testing.T) {
	withCommand(t, seawall.Config{Attempts: 5, Mode: seawall.Disabled}, func(r rig) {
		together(20, func(int) { r.repeat(250, fail) })
		assert.InDelta(r.T, 5000*1.1, r.total(stream.Failure), 60)
		assert.LessOrEqual(r.T, r.total(stream.Retry), 510)
	})
}

func TestRetriesStopWhenTheCircuitOpensAndKeepTheRealCause(t *testing.T) {
	for name, trippedBy := range map[string]int{"its own attempt": 0, "another call, during the wait": 1} {
		t.Run(name, func(t *testing.T) {
			withCommand(t, seawall.Config{Attempts: 5, MinCalls: 2 + trippedBy}, func(r rig) {
				var attempts int
				var causes []error
				var released []int
				_, err := seawall.Do(r.Context(), r.Command, func(context.Context) (int, error) {
					if attempts++; attempts == 2 && trippedBy == 1 {
						time.AfterFunc(ms, func() { r.Record(stream.Record{Kind: stream.Failure}) })
					}
					return attempts, errDown
				}, seawall.Fallback(func(_ context.Context, cause error) (int, error) {
					causes = append(causes, cause)
					return 0, nil
				}), seawall.Release(func(v int) { released = append(released, v) }))
				require.NoError(r.T, err)
				assert.Equal(r.T, []error{errDown}, causes)
				assert.Equal(r.T, []int{1, 2}, released)
			})
		})
	}
}

func TestCallerWhoLeavesDuringBackoffGetsNoFallback(t *testing.T) {
	withCommand(t, seawall.Config{Attempts: 3}, func(r rig) {
		ctx, cancel := context.WithCancel(r.Context())
		time.AfterFunc(ms, cancel)
		_, err := seawall.Do(ctx, r.Command, valueOf(0, errDown), seawall.FallbackValue(1))
		assert.ErrorIs(r.T, err, context.Canceled)
		assert.ErrorIs(r.T, err, errDown)
	})
}

func TestTimeoutsAreRetriedWithAFreshTimeout(t *testing.T) {
	inEitherIsolation(t, seawall.Config{Attempts: 3}, func(r rig) {
		start := time.Now()
		require.NoError(r.T, r.Run(r.Context(), func(ctx context.Context) error {
			if time.Since(start) < 2*time.Second {
				return await(ctx)
			}
			return ctx.Err()
		}))
		r.counted(map[stream.Kind]int{stream.Timeout: 2, stream.Success: 1, stream.Retry: 2})
	})
}

func TestCallerWhoLeavesWhileARetryIsQueuedGetsNoFallback(t *testing.T) {
	withCommand(t, seawall.Config{Attempts: 2, MaxConcurrent: 1, Queue: 1}, func(r rig) {
		ctx, cancel := context.WithCancel(r.Context())
		time.AfterFunc(ms, func() {
			r.repeat(1, func(context.Context) error { time.Sleep(100 * ms); cancel(); time.Sleep(ms); return nil })
		})
		_, err := seawall.Do(ctx, r.Command, valueOf(0, errDown), seawall.FallbackValue(1))
		assert.ErrorIs(r.T, err, context.Canceled)
		time.Sleep(time.Second)
	})
}
