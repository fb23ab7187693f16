package seawall_test

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/replica"
)

var togetherSeeds = flag.Uint64("together", 150, "how many combinations TestFeaturesTogether draws")

func oneOf[T any](random *rand.Rand, values ...T) T { return values[random.IntN(len(values))] }

func drawConfig(random *rand.Rand) seawall.Config {
	return seawall.Config{
		Policy: oneOf(random, seawall.Standard, seawall.Adaptive), Role: oneOf(random, 0, 0, seawall.Client, seawall.Server),
		Timeout: oneOf(random, 0, 0, 80*ms, seawall.Off), Isolation: oneOf(random, seawall.Inline, seawall.Goroutine),
		MaxConcurrent: oneOf(random, 0, 4, 20), MaxStreams: oneOf(random, 0, 0, 6), Queue: oneOf(random, 0, 10),
		Bulkhead: oneOf(random, "", "", "", "shared"), Rate: oneOf[float64](random, 0, 0, 40),
		Attempts: oneOf(random, 1, 3), Hedge: oneOf(random, 0, 0, 20*ms), Streak: oneOf(random, 0, 0, 4),
		SlowCall: oneOf(random, 0, 0, 60*ms), WindowCalls: oneOf(random, 0, 0, 30), Ramp: oneOf(random, 0, 0, time.Second),
		CountLocal:   oneOf(random, 0, 0, seawall.On),
		InjectErrors: oneOf(random, 0, 0, 0, 20), InjectDelay: oneOf(random, 0, 0, 0, 30*ms),
	}
}

// A world is a dependency that goes wrong at random, and what its callers have seen.
type world struct {
	rig
	cfg      seawall.Config
	replicas *replica.Set
	server   *seawall.Command

	calls, runs atomic.Int64
	running     atomic.Int64
	results     atomic.Int64 // made, and neither released nor closed by a caller
}

// A result stands for an answer that must be closed once.
type result struct {
	world  *world
	call   *seawall.Call // nil unless it is a stream
	closed atomic.Bool
}

func (w *world) result(call *seawall.Call) *result {
	w.results.Add(1)
	return &result{world: w, call: call}
}

func (r *result) end(err error) {
	assert.False(r.world.T, r.closed.Swap(true), "closed twice")
	if r.world.results.Add(-1); r.call != nil {
		_ = r.call.End(err)
	}
}

// work is one attempt at the dependency.
func (w *world) work(ctx context.Context, fault int) error {
	w.runs.Add(1)
	running := w.running.Add(1)
	defer w.running.Add(-1)
	for _, limit := range []int{w.cfg.MaxConcurrent, w.cfg.MaxStreams, map[string]int{"shared": 3}[w.cfg.Bulkhead]} {
		assert.True(w.T, limit == 0 || running <= int64(limit), "%d running, over a limit of %d", running, limit)
	}
	switch fault {
	case 1:
		return cmp.Or(taking(5*ms)(ctx), errDown)
	case 2:
		return taking(2 * time.Minute)(ctx)
	case 3:
		time.Sleep(200 * ms) // it ignores its context
		return nil
	case 4:
		return seawall.BadRequest(errDown)
	case 5:
		panic("boom")
	default:
		return taking(10 * ms)(ctx)
	}
}

// call makes one call in a way that random chooses. Its attempts meet the faults in turn.
func (w *world) call(ctx context.Context, random *rand.Rand, faults [3]int) {
	defer func() {
		if p := recover(); p != nil {
			assert.Equal(w.T, "boom", p)
		}
	}()
	w.calls.Add(1)
	var attempts atomic.Int32
	work := func(ctx context.Context) error { return w.work(ctx, faults[attempts.Add(1)%3]) }
	release, fallback := seawall.Release(func(r *result) { r.end(nil) }), oneOf(random, seawall.FallbackValue[*result](nil), seawall.Option[*result]{})

	var got *result
	switch random.IntN(5) {
	case 0:
		defer func() { assert.LessOrEqual(w.T, attempts.Load(), int32(1), "a write was repeated") }()
		_ = w.RunOnce(ctx, work)
	case 1:
		got, _ = seawall.Do(ctx, w.Command, func(ctx context.Context) (*result, error) {
			err := work(ctx)
			return w.result(nil), err
		}, release, fallback)
	case 2:
		got, _ = replica.Do(ctx, w.replicas, func(ctx context.Context, _ string) (*result, error) {
			if err := work(ctx); err != nil {
				return nil, err
			}
			return w.result(nil), nil
		}, release, fallback)
	case 3:
		got, _ = seawall.DoCall(ctx, w.Command, func(call *seawall.Call) (*result, bool, error) {
			ctx := call.StreamContext()
			call.Pause()
			time.Sleep(ms)
			call.Resume()
			err := work(ctx)
			return w.result(call), true, err
		}, release, fallback)
	default:
		if call, err := w.Begin(ctx); err == nil {
			defer call.End(errDown) //nolint:errcheck // it does nothing unless work panics
			_ = call.Answer(work(call.StreamContext()))
			got = w.result(call)
		}
	}
	if got != nil {
		time.Sleep(oneOf(random, 0, 30*ms, 3*time.Second))
		got.end(oneOf(random, nil, nil, nil, io.ErrUnexpectedEOF))
	}
}

func labeled(ctx context.Context, operation int, random *rand.Rand) context.Context {
	if operation > 0 {
		ctx = seawall.WithOperation(ctx, "op", fmt.Sprint(operation))
	}
	ctx = seawall.WithTenant(ctx, oneOf(random, "", "a", "b"))
	return seawall.WithPriority(ctx, oneOf(random, seawall.PriorityLow, seawall.PriorityNormal, seawall.PriorityCritical))
}

// storm makes calls in spells, each with a fault of its own that strikes one operation or all.
func (w *world) storm(random *rand.Rand) {
	var wg sync.WaitGroup
	defer wg.Wait()
	for range 4 {
		fault, struck, gap := random.IntN(6), random.IntN(4), oneOf(random, 0, 2*ms, 40*ms)
		for range 60 {
			own, operation := rand.New(rand.NewPCG(random.Uint64(), 0)), random.IntN(3)
			faults := [3]int{random.IntN(20), random.IntN(20), random.IntN(20)}
			if struck == 3 || struck == operation {
				faults = [3]int{fault, fault, fault}
			}
			wg.Go(func() {
				ctx, cancel := context.WithTimeout(labeled(w.Context(), operation, own), oneOf(own, 15*ms, 300*ms, time.Hour))
				defer cancel()
				if own.IntN(3) == 0 {
					ctx, cancel = context.WithCancel(context.WithoutCancel(ctx))
					defer time.AfterFunc(oneOf(own, 7*ms, 500*ms, time.Hour), cancel).Stop()
					defer cancel()
				}
				if own.IntN(2) == 0 { // it is made for a request to an adaptive server
					if request, err := w.server.Begin(ctx); err == nil {
						defer request.End(oneOf(own, nil, errDown)) //nolint:errcheck // only its slot matters
						ctx = request.Context()
					}
				}
				w.call(ctx, own, faults)
			})
			time.Sleep(gap)
		}
		time.Sleep(oneOf(random, 0, 6*time.Second))
	}
}

func TestFeaturesTogether(t *testing.T) {
	for seed := range *togetherSeeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			cfg := drawConfig(random)
			withCommand(t, cfg, func(r rig) {
				set, err := replica.New(r.Command, "a", "b", "c")
				require.NoError(r.T, err)
				defer set.Close()
				w, start := &world{rig: r, cfg: cfg, replicas: set}, time.Now()
				w.server = r.eng.MustDefine("server", seawall.Config{Role: seawall.Server, Policy: seawall.Adaptive})
				var burst int64
				defer time.AfterFunc(time.Second, func() { atomic.StoreInt64(&burst, w.runs.Load()) }).Stop()
				w.storm(random)
				time.Sleep(3*time.Minute - min(time.Since(start), time.Minute))
				synctest.Wait()

				assert.EqualValues(r.T, w.calls.Load(), r.Snapshot().Total.Calls(), "each call is counted once")
				assert.True(r.T, cfg.Rate == 0 || atomic.LoadInt64(&burst) <= 2*int64(cfg.Rate), "the rate was passed")
				assert.Zero(r.T, w.results.Load(), "results have leaked")
				for _, status := range r.eng.Statuses() {
					assert.Zero(r.T, status.Load, status.Command)
					assert.Zero(r.T, status.Bulkhead.InFlight+status.Bulkhead.Queued, status.Command)
				}

				cfg.InjectErrors, cfg.InjectDelay = 0, 0
				require.NoError(r.T, r.Configure(cfg))
				for i := range 400 {
					time.Sleep(100 * ms)
					_, err := replica.Do(labeled(r.Context(), i%3, random), set, func(ctx context.Context, _ string) (int, error) { return 0, w.work(ctx, 0) })
					require.True(r.T, err == nil || i < 300, "it has not recovered: %v", err)
				}
				assert.Contains(r.T, []breaker.State{breaker.Closed, breaker.Disabled}, r.State())
			})
			if t.Failed() {
				t.Logf("%+v", cfg)
			}
		})
	}
}
