package seawall_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/stream"
)

// A crew is eight workers that take 40 ms a call, and so can serve 200 a second.
type crew chan struct{}

func newCrew() crew { return make(crew, 8) }

func (c crew) work(context.Context) error {
	c <- struct{}{}
	time.Sleep(40 * ms)
	<-c
	return nil
}

// tick calls fn on a goroutine of its own at that rate, from one time to another, and does not wait.
func tick(wg *sync.WaitGroup, rate int, from, until time.Duration, fn func()) {
	wg.Go(func() {
		gap := time.Second / time.Duration(rate)
		time.Sleep(from)
		for range (until - from) / gap {
			wg.Go(fn)
			time.Sleep(gap)
		}
	})
}

func TestAdaptiveClientShedsWhatMattersLeast(t *testing.T) {
	background := context.Background()
	for name, c := range map[string]struct{ favored, flood context.Context }{
		"high":     {seawall.WithPriority(background, seawall.PriorityHigh), background},
		"over low": {background, seawall.WithPriority(background, seawall.PriorityLow)},
		"tenants":  {seawall.WithTenant(background, "light"), seawall.WithTenant(background, "heavy")},
	} {
		for _, timeout := range []time.Duration{time.Second, seawall.Off} {
			t.Run(name+"/"+timeout.String(), func(t *testing.T) {
				withCommand(t, seawall.Config{Policy: seawall.Adaptive, Timeout: timeout}, func(r rig) {
					var wg sync.WaitGroup
					var late atomic.Int32
					workers := newCrew()
					tick(&wg, 70, 0, 8*time.Second, func() {
						if start := time.Now(); assert.NoError(r.T, r.Run(c.favored, workers.work)) && time.Since(start) > 92*ms {
							late.Add(1)
						}
					})
					tick(&wg, 730, 2*time.Second, 8*time.Second, func() {
						if err := r.Run(c.flood, workers.work); err != nil {
							assert.ErrorIs(r.T, err, seawall.ErrShed)
						}
					})
					wg.Wait()
					assert.Less(r.T, late.Load(), int32(70))
					assert.Greater(r.T, r.total(stream.Success), 140+6*190)
					assert.InDelta(r.T, 12, r.Status().Breaker.Limit, 3)
				})
			})
		}
	}
}

func withServer(t *testing.T, test func(rig, *seawall.Keyed, *sync.WaitGroup)) {
	withCommand(t, seawall.Config{}, func(r rig) {
		routes, err := r.Engine().DefineKeyed("", seawall.KeyedConfig{Config: seawall.Config{Policy: seawall.Adaptive, Role: seawall.Server}})
		require.NoError(r.T, err)
		var wg sync.WaitGroup
		defer wg.Wait()
		test(r, routes, &wg)
	})
}

func TestServersRoutesShareOneAdaptiveLimit(t *testing.T) {
	withServer(t, func(r rig, routes *seawall.Keyed, wg *sync.WaitGroup) {
		workers, low := newCrew(), seawall.WithPriority(r.Context(), seawall.PriorityLow)
		tick(wg, 140, 0, 6*time.Second, func() { assert.NoError(r.T, routes.Get("checkout").Run(r.Context(), workers.work)) })
		tick(wg, 660, 2*time.Second, 6*time.Second, func() { _ = routes.Get("export").Run(low, workers.work) })
		wg.Wait()
		assert.Less(r.T, routes.Get("checkout").Snapshot().Percentile(50), 92*ms)
	})
}

// While the cache is frozen, each request waits out its timeout and is then served from the database.
func TestServerRefusesNothingWhileItsHandlersWaitOutAFrozenCache(t *testing.T) {
	for _, wait := range []time.Duration{100 * ms, time.Second, 3 * time.Second} {
		withServer(t, func(r rig, routes *seawall.Keyed, wg *sync.WaitGroup) {
			serve := func(route string, takes time.Duration) func() {
				return func() { assert.NoError(r.T, routes.Get(route).Run(r.Context(), taking(takes))) }
			}
			tick(wg, 20, 0, 9*time.Second, serve("other", 10*ms))
			tick(wg, 200, 0, 2*time.Second, serve("product", 2*ms))
			tick(wg, 200, 2*time.Second, 9*time.Second, serve("product", wait+10*ms))
		})
	}
}

// It goes straight to the breaker, so that the other adaptive limit plays no part.
func TestTheBreakersLimitHeedsPriority(t *testing.T) {
	withCommand(t, seawall.Config{Policy: seawall.Adaptive}, func(r rig) {
		var wg sync.WaitGroup
		var lost atomic.Int32
		workers, high := newCrew(), seawall.WithPriority(r.Context(), seawall.PriorityHigh)
		admit := func(ctx context.Context) bool {
			ticket, err := r.Breaker().Admit(ctx)
			if err == nil {
				start := time.Now()
				_ = workers.work(ctx)
				r.Breaker().Report(ticket, &stream.Record{Kind: stream.Success, Latency: time.Since(start)})
			}
			return err == nil
		}
		tick(&wg, 50, 0, 10*time.Second, func() {
			if !admit(high) {
				lost.Add(1)
			}
		})
		tick(&wg, 400, 2*time.Second, 10*time.Second, func() { admit(r.Context()) })
		wg.Wait()
		assert.Less(r.T, lost.Load(), int32(5))
	})
}

func TestAdaptiveLeavesADependencyAloneThatIsSlowerButInTime(t *testing.T) {
	withCommand(t, seawall.Config{Policy: seawall.Adaptive}, func(r rig) {
		var wg sync.WaitGroup
		var calls atomic.Int64
		tick(&wg, 10, 0, 10*time.Second, func() { _ = r.Run(r.Context(), taking(50*ms)) })
		tick(&wg, 10, 10*time.Second, 40*time.Second, func() {
			assert.NoError(r.T, r.Run(r.Context(), taking(650*ms+time.Duration(calls.Add(37)%150)*ms)))
		})
		wg.Wait()
	})
}

func TestAdaptiveProbesMoreOftenForImportantCalls(t *testing.T) {
	probes := func(priority seawall.Priority) (failed int) {
		withCommand(t, seawall.Config{Policy: seawall.Adaptive}, func(r rig) {
			var wg sync.WaitGroup
			ctx := seawall.WithPriority(r.Context(), priority)
			tick(&wg, 20, 0, 5*time.Second, func() { _ = r.Run(ctx, taking(10*ms)) })
			tick(&wg, 20, 5*time.Second, 300*time.Second, func() { _ = r.Run(ctx, fail) })
			wg.Wait()
			failed = r.total(stream.Failure)
		})
		return failed
	}
	normal := probes(seawall.PriorityNormal)
	assert.Equal(t, normal, probes(seawall.PriorityLow))
	assert.InEpsilon(t, 2*normal, probes(seawall.PriorityHigh), 0.15)
}
