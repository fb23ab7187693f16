package seawall_test

import (
	"context"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/internal/limit"
	"github.com/seawall-go/seawall/stream"
)

func TestCacheRemembersOnlySuccessesAndOnlyWithinAScope(t *testing.T) {
	withCommand(t, seawall.Config{}, func(r rig) {
		runs := 0
		get := func(ctx context.Context, cmd *seawall.Command, key string, err error) int {
			v, _ := seawall.Cached(ctx, cmd, key, func(context.Context) (int, error) { runs++; return runs, err }, seawall.FallbackValue(-1))
			return v
		}
		one, two := seawall.WithRequestScope(r.Context()), seawall.WithRequestScope(r.Context())
		assert.Equal(r.T, []int{1, 2}, []int{get(r.Context(), r.Command, "a", nil), get(r.Context(), r.Command, "a", nil)})
		assert.Equal(r.T, []int{-1, 4, 4}, []int{get(one, r.Command, "a", errDown), get(one, r.Command, "a", nil), get(one, r.Command, "a", errDown)})
		assert.Equal(r.T, 5, get(one, r.Command, "b", nil))
		assert.Equal(r.T, 6, get(two, r.Command, "a", nil))
		assert.Equal(r.T, 7, get(one, r.eng.MustDefine("other", seawall.Config{}), "a", nil))
		seawall.Invalidate(one, r.Command, "a")
		assert.Equal(r.T, []int{8, 8, 6}, []int{get(one, r.Command, "a", nil), get(one, r.Command, "a", nil), get(two, r.Command, "a", nil)})
		assert.Equal(r.T, 3, r.total(stream.CacheHit))

		s, err := seawall.Cached(one, r.Command, "a", valueOf("another type", nil))
		assert.Equal(r.T, []any{"another type", nil}, []any{s, err})
	})
}

func TestSharedCallOutlivesItsStarterButNotItsLastWaiter(t *testing.T) {
	withCommand(t, seawall.Config{}, func(r rig) {
		scope := seawall.WithRequestScope(r.Context())
		var canceled atomic.Int32
		ask := func(key string, leaveAfter time.Duration) (int, error) {
			ctx, cancel := context.WithCancel(scope)
			defer time.AfterFunc(leaveAfter, cancel).Stop()
			return seawall.Cached(ctx, r.Command, key, func(ctx context.Context) (int, error) {
				select {
				case <-time.After(500 * ms):
					return 7, nil
				case <-ctx.Done():
					canceled.Add(1)
					return 0, ctx.Err()
				}
			})
		}
		for key, patience := range map[string]time.Duration{"stays": time.Hour, "leaves": 200 * ms} {
			start := time.Now()
			go func() {
				_, err := ask(key, 100*ms)
				assert.Equal(r.T, context.Canceled, err)
				assert.Equal(r.T, 100*ms, time.Since(start))
			}()
			synctest.Wait()
			v, err := ask(key, patience)
			assert.Equal(r.T, key == "stays", v == 7 && err == nil)
		}
		synctest.Wait()
		assert.EqualValues(r.T, 1, canceled.Load())
		assert.Equal(r.T, []int{1, 1, 2}, []int{r.total(stream.Success), r.total(stream.Canceled), r.total(stream.Outcomes)})
	})
}

func TestSharedCallThatOutlastsItsCallersDeadlineIsATimeout(t *testing.T) {
	withCommand(t, seawall.Config{}, func(r rig) {
		ctx, cancel := context.WithTimeout(seawall.WithRequestScope(r.Context()), 300*ms)
		defer cancel()
		v, err := seawall.Cached(ctx, r.Command, 1, func(ctx context.Context) (int, error) { return 0, await(ctx) }, seawall.FallbackValue(7))
		synctest.Wait()
		assert.Equal(r.T, []any{7, nil}, []any{v, err}, "the same answer as Do would give")
		r.counted(map[stream.Kind]int{stream.Timeout: 1, stream.FallbackSuccess: 1})
	})
}

func TestInvalidationDuringACallKeepsItsResultOut(t *testing.T) {
	withCommand(t, seawall.Config{}, func(r rig) {
		ctx := seawall.WithRequestScope(r.Context())
		_, err := seawall.Cached(ctx, r.Command, 1, func(context.Context) (string, error) {
			seawall.Invalidate(ctx, r.Command, 1)
			return "stale", nil
		})
		require.NoError(r.T, err)
		v, _ := seawall.Cached(ctx, r.Command, 1, valueOf("fresh", nil))
		assert.Equal(r.T, "fresh", v)
	})
}

func TestPanicInASharedCallReachesEveryWaiter(t *testing.T) {
	withCommand(t, seawall.Config{}, func(r rig) {
		ctx := seawall.WithRequestScope(r.Context())
		together(3, func(int) {
			assert.PanicsWithValue(r.T, "boom", func() {
				_, _ = seawall.Cached(ctx, r.Command, 1, func(context.Context) (int, error) { time.Sleep(ms); panic("boom") })
			})
		})
		assert.Equal(r.T, 1, r.total(stream.Failure))
	})
}

func TestCachedCallEndsAsDoWouldAfterGoexitOrALateSuccess(t *testing.T) {
	withCommand(t, seawall.Config{}, func(r rig) {
		ctx, cancel := context.WithTimeout(seawall.WithRequestScope(r.Context()), 200*ms)
		defer cancel()
		assert.Panics(r.T, func() { _, _ = seawall.Cached[int, any](ctx, r.Command, []int{}, valueOf(1, nil)) })
		for _, fn := range []func(){runtime.Goexit, func() { time.Sleep(300 * ms) }} {
			v, _ := seawall.Cached(ctx, r.Command, 1, func(context.Context) (int, error) { fn(); return 1, nil }, seawall.FallbackValue(7))
			assert.Equal(r.T, 7, v)
		}
		time.Sleep(time.Second)
		r.counted(map[stream.Kind]int{stream.Failure: 1, stream.Timeout: 1, stream.FallbackSuccess: 2})
	})
}

func TestFullScopeStillRunsCallsAndKeepsWhatItHas(t *testing.T) {
	withCommand(t, bare, func(r rig) {
		ctx := seawall.WithRequestScope(r.Context())
		get := func(key, v int) int {
			got, _ := seawall.Cached(ctx, r.Command, key, valueOf(v, nil))
			return got
		}
		for key := range limit.ScopedResults {
			get(key, 1)
		}
		assert.Equal(r.T, []int{2, 3, 1}, []int{get(-1, 2), get(-1, 3), get(0, 4)})
	})
}
