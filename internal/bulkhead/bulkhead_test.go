package bulkhead

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWaitersAreServedInOrderAndGrowthWakesThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b Bulkhead
		b.Resize(1, 3)
		require.EqualValues(t, 1, b.Try())
		served := make(chan int, 3)
		for i := range 3 {
			go func() {
				_, err := b.Wait(t.Context())
				assert.NoError(t, err)
				served <- i
			}()
			synctest.Wait()
		}
		_, err := b.Wait(t.Context())
		require.ErrorIs(t, err, ErrFull)

		b.Release()
		assert.Equal(t, 0, <-served)
		assert.Zero(t, b.Try(), "a newcomer must not overtake")
		b.Resize(2, 3)
		assert.Equal(t, 1, <-served)
		b.Release()
		assert.Equal(t, 2, <-served)
	})
}

func TestSlotsAreNeverOverdrawnOrLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b Bulkhead
		b.Resize(3, 10)
		var running atomic.Int32
		var wg sync.WaitGroup
		for seed := range uint64(20) {
			wg.Go(func() {
				random := rand.New(rand.NewPCG(seed, 0))
				for range 200 {
					ctx, cancel := context.WithTimeout(t.Context(), time.Duration(random.IntN(4)))
					if _, err := b.Wait(ctx); err == nil {
						assert.LessOrEqual(t, running.Add(1), int32(3))
						time.Sleep(time.Duration(random.IntN(3)))
						running.Add(-1)
						b.Release()
					}
					cancel()
				}
			})
		}
		wg.Wait()
		assert.Zero(t, b.Held())
		assert.Zero(t, b.Queued())
	})
}
