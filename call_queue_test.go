package seawall_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/stream"
)

// Each limit passes 20 calls a second. The noisy caller makes 100, and the quiet one 2.
func TestQuietCallerIsServedBesideANoisyOneAtEveryLimit(t *testing.T) {
	background := context.Background()
	for limit, cfg := range map[string]seawall.Config{
		"rate":            {Rate: 20},
		"rate and queue":  {Rate: 20, Queue: 10},
		"slots":           {MaxConcurrent: 2},
		"slots and queue": {MaxConcurrent: 2, Queue: 4},
		"streams":         {MaxStreams: 2},
	} {
		for labels, c := range map[string]struct{ quiet, noisy context.Context }{
			"tenants":  {seawall.WithTenant(background, "quiet"), seawall.WithTenant(background, "noisy")},
			"high":     {seawall.WithPriority(background, seawall.PriorityHigh), background},
			"over low": {background, seawall.WithPriority(background, seawall.PriorityLow)},
		} {
			t.Run(limit+"/"+labels, func(t *testing.T) {
				withCommand(t, cfg, func(r rig) {
					var wg sync.WaitGroup
					for i := range 1000 {
						wg.Go(func() { _ = r.Run(c.noisy, taking(95*ms)) })
						if time.Sleep(10 * ms); i%50 == 49 {
							wg.Go(func() { assert.NoError(r.T, r.Run(c.quiet, taking(95*ms))) })
						}
					}
					wg.Wait()
					assert.InDelta(r.T, 215, r.total(stream.Success), 20)
				})
			})
		}
	}
}

func TestImportantCallIsRefusedInTimeIfNoSlotComesFree(t *testing.T) {
	withCommand(t, seawall.Config{MaxConcurrent: 1}, func(r rig) {
		holder, err := r.Begin(r.Context())
		require.NoError(r.T, err)
		start := time.Now()
		require.ErrorIs(r.T, r.Run(r.Context(), succeed), seawall.ErrRejected)
		assert.Zero(r.T, time.Since(start))
		require.ErrorIs(r.T, r.Run(seawall.WithPriority(r.Context(), seawall.PriorityHigh), succeed), seawall.ErrRejected)
		assert.Equal(r.T, 500*ms, time.Since(start), "half its timeout")
		require.NoError(r.T, holder.End(nil))
	})
}
