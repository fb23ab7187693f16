package deadline

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type spy struct {
	overruns, paused atomic.Int32
	at               atomic.Int64
}

func (s *spy) Overrun(now, _ time.Duration, _ bool) func() {
	s.overruns.Add(1)
	s.at.Store(int64(now))
	return nil
}

func (s *spy) Paused(delta int32) { s.paused.Add(delta) }

type fixture struct{ *Watch[*spy] }

func newFixture() fixture { return fixture{NewWatch[*spy](time.Now(), 2)} }

func (f fixture) now() time.Duration { return time.Since(f.epoch) }

func (f fixture) start(parent context.Context, lane int, timeout time.Duration) (*Context[*spy], *spy) {
	s := new(spy)
	return f.Start(parent, lane, f.now(), timeout, f.now()+timeout, s), s
}

func closed(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return true
	default:
		return false
	}
}

// A scene is a context, its children, and all that can be seen of them.
type scene struct {
	contexts []context.Context
	afters   atomic.Int32
}

func (s *scene) look() (seen []any) {
	for _, ctx := range s.contexts {
		due, _ := ctx.Deadline()
		seen = append(seen, ctx.Err(), context.Cause(ctx), due, ctx.Value(key{}))
	}
	return append(seen, s.afters.Load())
}

type key struct{}

func TestContextBehavesAsTheStandardOneDoes(t *testing.T) {
	errCause := errors.New("cause")
	for seed := range uint64(500) {
		synctest.Test(t, func(t *testing.T) {
			random, f := rand.New(rand.NewPCG(seed, 0)), newFixture()
			parent, cancelParent := context.WithCancelCause(context.WithValue(t.Context(), key{}, "value"))
			defer cancelParent(nil)
			if seed%2 == 0 {
				var cancel context.CancelFunc
				parent, cancel = context.WithTimeoutCause(parent, time.Duration(1+2*random.IntN(8))*time.Second/2, errCause)
				defer cancel()
			}
			model, finishModel := context.WithTimeout(parent, 4*time.Second)
			defer finishModel()
			ours, _ := f.start(parent, 0, 4*time.Second)
			finish := sync.OnceFunc(func() { ours.Finish(f.now()) })
			defer finish()
			scenes := [...]*scene{{contexts: []context.Context{model}}, {contexts: []context.Context{ours}}}

			for range 12 {
				switch random.IntN(12) {
				case 0:
					cancelParent(errCause)
				case 1:
					finishModel()
					finish()
				case 2, 3:
					require.Equal(t, closed(model), closed(ours), "seed %d", seed)
				case 4, 5:
					for _, s := range scenes {
						child, cancel := context.WithCancel(s.contexts[0])
						defer cancel()
						s.contexts = append(s.contexts, child)
					}
				case 6:
					for _, s := range scenes {
						context.AfterFunc(s.contexts[0], func() { s.afters.Add(1) })
					}
				case 7, 8:
					synctest.Wait()
					require.Equal(t, scenes[0].look(), scenes[1].look(), "seed %d", seed)
				default:
					time.Sleep(time.Second)
				}
				synctest.Wait()
			}
		})
	}
}

func TestChildrenNeedNoGoroutine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, _ := newFixture().start(t.Context(), 0, time.Second)
		before := runtime.NumGoroutine()
		for range 100 {
			_, cancel := context.WithCancel(ctx)
			defer cancel()
		}
		assert.Less(t, runtime.NumGoroutine(), before+50)
	})
}

func TestEveryOverrunIsReportedOnceAndOnTime(t *testing.T) {
	for seed := range uint64(20) {
		synctest.Test(t, func(t *testing.T) {
			random, f := rand.New(rand.NewPCG(seed, 1)), newFixture()
			ms := func() time.Duration { return time.Duration(1+random.IntN(30)) * time.Millisecond }
			var wg sync.WaitGroup
			for i := range 300 {
				wait, timeout, work := ms(), ms(), ms()
				wg.Go(func() {
					time.Sleep(wait)
					ctx, s := f.start(t.Context(), i%2, timeout)
					time.Sleep(work)
					result := ctx.Finish(f.now())
					assert.Equal(t, result.Overran, s.overruns.Load() == 1)
					if work != timeout {
						assert.Equal(t, work > timeout, result.Overran)
					}
					if result.Overran {
						assert.EqualValues(t, wait+timeout, s.at.Load())
					}
					time.Sleep(time.Second)
					assert.Equal(t, result.Overran, s.overruns.Load() > 0)
				})
			}
			wg.Wait()
			for i := range f.lanes {
				assert.Empty(t, f.lanes[i].heap)
				assert.Nil(t, f.lanes[i].newest.Load(), "a finished call must not be kept")
			}
		})
	}
}

func TestCommittedLeaseOutlivesCallAndTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture()
		ctx, _ := f.start(t.Context(), 0, time.Second)
		assert.IsType(t, noLease{}, Keep(ctx, ctx), "it belongs to an outer call")
		lease := Keep(ctx, t.Context())
		_, bounded := ctx.Deadline()
		assert.False(t, bounded)
		require.True(t, lease.Commit())
		ctx.Finish(f.now())
		time.Sleep(time.Hour)
		assert.False(t, closed(ctx))
		lease.Release()
		assert.True(t, closed(ctx))

		late, _ := f.start(t.Context(), 0, time.Second)
		<-late.Done()
		assert.False(t, Keep(late, t.Context()).Commit())
	})
}

func TestPausesStopTheClockUntilOneLastsAWholeTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture()
		ctx, _ := f.start(t.Context(), 0, time.Second)
		for range 5 {
			ctx.Pause()
			time.Sleep(900 * time.Millisecond)
			ctx.Resume()
		}
		<-ctx.Done()
		assert.Equal(t, 5500*time.Millisecond, f.now())
		assert.Equal(t, Result{Overran: true, Paused: 4500 * time.Millisecond}, ctx.Finish(f.now()))

		ctx, s := f.start(t.Context(), 0, time.Second)
		ctx.Pause()
		<-ctx.Done()
		assert.Equal(t, Result{Overran: true, Stalled: true, Paused: time.Second}, ctx.Finish(f.now()))
		assert.Zero(t, s.paused.Load())
	})
}

func TestCanceledChildrenAreForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, _ := newFixture().start(t.Context(), 0, time.Second)
		previous := func() {}
		for range 100 {
			_, cancel := context.WithCancel(ctx)
			previous()
			previous = cancel
		}
		assert.Equal(t, 1, ctx.extended().children.Len())
		previous()
	})
}
