package seawall_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/stream"
)

func TestRateAdmitsABurstAndThenItsPace(t *testing.T) {
	withCommand(t, seawall.Config{Rate: 100, Burst: 10}.Over(bare), func(r rig) {
		r.repeat(10, succeed)
		err := r.Run(r.Context(), succeed)
		require.ErrorIs(r.T, err, seawall.ErrLimited)
		require.EqualError(r.T, err, "seawall: c: over the rate of 100 calls a second")
		var limited interface{ RetryAfter() time.Duration }
		require.ErrorAs(r.T, err, &limited)
		assert.Equal(r.T, 10*ms, limited.RetryAfter())

		together(7, func(int) {
			for range 1000 {
				time.Sleep(ms)
				r.repeat(1, succeed)
			}
		})
		assert.InDelta(r.T, 110, r.total(stream.Success), 1)
		assert.Equal(r.T, r.total(stream.Rejected), r.total(stream.Limited))
		v, _ := seawall.Do(r.Context(), r.Command, valueOf(1, nil), seawall.FallbackValue(2))
		assert.Equal(r.T, 2, v)
	})
}

func TestCallWaitsForItsTurnIfThereIsAQueueAndTime(t *testing.T) {
	for _, c := range []struct {
		queue    int
		patience time.Duration
		served   int
	}{{3, time.Hour, 4}, {100, time.Hour, 10}, {100, 280 * ms, 3}} {
		withCommand(t, seawall.Config{Rate: 10, Burst: 1, Queue: c.queue}, func(r rig) {
			start := time.Now()
			var turns atomic.Int64
			together(50, func(int) {
				err := r.leaving(c.patience, false, func(context.Context) error { turns.Add(int64(time.Since(start).Round(ms) / (100 * ms))); return nil })
				assert.True(r.T, err == nil || errors.Is(err, seawall.ErrLimited) && time.Since(start) == 0, "a refusal comes at once")
			})
			assert.Equal(r.T, []int{c.served, c.served * (c.served - 1) / 2}, []int{r.total(stream.Success), int(turns.Load())})
		})
	}
}

func TestCallerThatLeavesTheQueueGivesItsTurnBack(t *testing.T) {
	withCommand(t, seawall.Config{Rate: 2, Burst: 1, Queue: 1}, func(r rig) {
		start := time.Now()
		r.repeat(1, succeed)
		require.Equal(r.T, context.Canceled, r.leaving(400*ms, true, succeed))
		require.NoError(r.T, r.Run(r.Context(), succeed))
		assert.Equal(r.T, 500*ms, time.Since(start).Round(ms))
		assert.Equal(r.T, 1, r.total(stream.Canceled))
	})
}

func TestRateChangesLiveAndKeepsItsTokens(t *testing.T) {
	withCommand(t, seawall.Config{Rate: 2.5}, func(r rig) {
		for _, cfg := range []seawall.Config{{Rate: 2.5}, {Rate: 2.5, Timeout: time.Hour}, {Rate: seawall.Zero}} {
			require.NoError(r.T, r.Configure(cfg))
			r.repeat(10, succeed)
			assert.Equal(r.T, 3, r.total(stream.Success))
		}
		require.NoError(r.T, r.Configure(seawall.Config{}))
		r.repeat(10, succeed)
		assert.Equal(r.T, 13, r.total(stream.Success))
	})
}

func TestTurnsGoToCallsThatHaveTimeToUseThem(t *testing.T) {
	withCommand(t, seawall.Config{}, func(r rig) {
		cfg := r.Settings() // in which Burst is Off
		cfg.Rate, cfg.Queue = 100, 200
		require.NoError(r.T, r.Configure(cfg))
		together(2000, func(i int) {
			time.Sleep(time.Duration(i) * 5 * ms)
			_ = r.leaving(300*ms, false, taking(20*ms))
		})
		assert.InDelta(r.T, 1120, r.total(stream.Success), 20)
	})
}
