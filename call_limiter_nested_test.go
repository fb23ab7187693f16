package seawall_test

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/stream"
)

// A shop is a server with workers. Some of its requests need a database, which can serve 200 a second.
type shop struct {
	rig
	route, database *seawall.Command
	workers, cores  crew
	lost            [2]atomic.Int32 // of those that do not need the database, and of those that do
}

func withShop(t *testing.T, workers int, test func(*shop, *sync.WaitGroup)) {
	withServer(t, func(r rig, routes *seawall.Keyed, wg *sync.WaitGroup) {
		database := r.Engine().MustDefine("database", seawall.Config{Policy: seawall.Adaptive})
		test(&shop{rig: r, route: routes.Get("browse"), database: database, workers: make(crew, workers), cores: newCrew()}, wg)
	})
}

// request returns a function that makes a request, which does something else first.
func (s *shop) request(needsDatabase int, first, query func(context.Context) error) func() {
	return func() {
		ctx, cancel := context.WithTimeout(s.Context(), 2*time.Second)
		defer cancel()
		err := s.route.Run(ctx, func(ctx context.Context) error {
			s.workers <- struct{}{}
			defer func() { <-s.workers }()
			if err := first(ctx); err != nil || needsDatabase == 0 {
				return err
			}
			return s.database.Run(ctx, query)
		})
		if err != nil || ctx.Err() != nil {
			s.lost[needsDatabase].Add(1)
		}
	}
}

func TestOnlyTheRequestsThatNeedAnOverloadedDependencyAreShed(t *testing.T) {
	for _, workers := range []int{24, 10_000} {
		withShop(t, workers, func(s *shop, wg *sync.WaitGroup) {
			hit, miss := s.request(0, taking(ms), nil), s.request(1, taking(ms), s.cores.work)
			tick(wg, 200, 0, 3*time.Second, hit)
			tick(wg, 50, 0, 3*time.Second, miss)
			tick(wg, 1200, 3*time.Second, 13*time.Second, hit)
			tick(wg, 300, 3*time.Second, 13*time.Second, miss)
			wg.Wait()
			assert.Zero(s.T, s.lost[0].Load(), workers)
			assert.Less(s.T, s.lost[1].Load(), int32(1200), "a third do not fit")
		})
	}
}

func TestSlowUploadsAreNotTakenForAQueueBeforeASlowDependency(t *testing.T) {
	withShop(t, 10_000, func(s *shop, wg *sync.WaitGroup) {
		tick(wg, 100, 0, 3*time.Second, s.request(1, taking(ms), taking(20*ms)))
		tick(wg, 100, 3*time.Second, 8*time.Second, s.request(1, taking(ms), taking(100*ms)))
		tick(wg, 50, 3*time.Second, 8*time.Second, s.request(1, taking(1500*ms), taking(100*ms)))
		wg.Wait()
		assert.Zero(s.T, s.lost[1].Load())
	})
}

func TestARouteLeavesItsFailuresToTheDependencysCircuit(t *testing.T) {
	withShop(t, 24, func(s *shop, wg *sync.WaitGroup) {
		tick(wg, 100, 0, 5*time.Second, s.request(1, taking(ms), fail))
		wg.Wait()
		assert.True(s.T, s.database.State().Refusing())
		route := s.route.Snapshot()
		assert.EqualValues(s.T, 500, route.Total.Of(stream.Failure))

		tick(wg, 100, 0, 5*time.Second, s.request(0, fail, nil))
		wg.Wait()
		assert.True(s.T, s.route.State().Refusing(), "its own failures still count")
	})
}

func TestLongWorkIsNotTakenForAQueueBeforeASlowDependency(t *testing.T) {
	for name, outlasts := range map[string]bool{"within its request": false, "after its answer": true} {
		withShop(t, 10_000, func(s *shop, wg *sync.WaitGroup) {
			tick(wg, 100, 0, 3*time.Second, s.request(1, taking(ms), taking(20*ms)))
			tick(wg, 10, 3*time.Second, 5*time.Second, func() {
				_ = s.route.Run(s.Context(), func(ctx context.Context) error {
					work := func() {
						for range 50 {
							assert.NoError(s.T, s.database.Run(context.WithoutCancel(ctx), taking(100*ms)), name)
							time.Sleep(100 * ms)
						}
					}
					if outlasts {
						wg.Go(func() { time.Sleep(time.Second); work() })
					} else {
						work()
					}
					return nil
				})
			})
		})
	}
}

func TestASlowStepIsNotTakenForAQueueBeforeASlowDependency(t *testing.T) {
	for _, step := range [][2]time.Duration{{525 * ms, 1}, {325 * ms, 200 * ms}, {420 * ms, 30 * ms}} {
		withShop(t, 10_000, func(s *shop, wg *sync.WaitGroup) {
			slowStep := func(ctx context.Context) error { return taking(step[0] + rand.N(step[1]))(ctx) }
			tick(wg, 200, 0, 3*time.Second, s.request(1, taking(5*ms), taking(20*ms)))
			tick(wg, 200, 3*time.Second, 10*time.Second, s.request(1, slowStep, taking(50*ms)))
			wg.Wait()
			assert.Zero(s.T, s.lost[1].Load(), step)
		})
	}
}

// Each call needs a moment of what the server is short of, and so seems slow.
func TestAServersOwnOverloadIsNotLeftToItsDependency(t *testing.T) {
	for _, query := range []time.Duration{ms, 15 * ms} {
		for _, patience := range []time.Duration{time.Second, 0} {
			withShop(t, 10_000, func(s *shop, wg *sync.WaitGroup) {
				cores := make(crew, 2)
				compute := func(d time.Duration) { cores <- struct{}{}; time.Sleep(d); <-cores }
				serve := func(ctx context.Context) error {
					cancel := func() {}
					if patience > 0 {
						ctx, cancel = context.WithTimeout(ctx, patience)
					}
					defer cancel()
					return s.route.Run(ctx, func(ctx context.Context) error {
						compute(10 * ms)
						return s.database.Run(ctx, func(context.Context) error { time.Sleep(query); compute(ms / 10); return nil })
					})
				}
				tick(wg, 50, 0, 10*time.Second, func() { assert.NoError(s.T, serve(seawall.WithPriority(s.Context(), seawall.PriorityHigh))) })
				tick(wg, 600, 5*time.Second, 10*time.Second, func() { _ = serve(s.Context()) })
			})
		}
	}
}

func TestARouteThatCarriesOnWithoutADependencyStillHasItsCircuit(t *testing.T) {
	withShop(t, 10_000, func(s *shop, wg *sync.WaitGroup) {
		tick(wg, 100, 0, 5*time.Second, s.request(0, func(ctx context.Context) error {
			_ = s.database.Run(ctx, fail)
			time.Sleep(200 * ms)
			return errDown
		}, nil))
		wg.Wait()
		assert.True(s.T, s.route.State().Refusing())
	})
}
