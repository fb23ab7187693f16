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

	"github.com/seawall-go/seawall/stream"
)

type spy struct {
	overruns, paused atomic.Int32
	at               atomic.Int64
}

func (s *spy) Judge(_ context.Context, _, now time.Duration, _ Clock, _ bool) stream.Record {
	return stream.Record{At: now}
}

func (s *spy) Overrun(r *stream.Record, done func()) {
	defer done()
	s.overruns.Add(1)
	s.at.Store(int64(r.At))
}

func (s *spy) Paused(paused bool) { s.paused.Add(map[bool]int32{true: 1, false: -1}[paused]) }

type fixture struct{ *Watch }

func newFixture() fixture { return fixture{NewWatch(time.Now())} }

func (f fixture) start(parent context.Context, timeout time.Duration) (*Context, *spy) {
	s := new(spy)
	return f.Start(parent, f.now(), 0, &Terms{timeout, s}, IsPausable(parent), nil), s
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
		cause := context.Cause(ctx)
		if errors.Is(cause, context.Canceled) {
			cause = context.Canceled // ours says more
		}
		seen = append(seen, ctx.Err(), cause, due, ctx.Value(key{}))
	}
	return seen
}

type key struct{}

func TestContextBehavesAsTheStandardOneDoes(t *testing.T) {
	errCause := errors.New("cause")
	for seed := range uint64(1500) {
		synctest.Test(t, func(t *testing.T) {
			random, f := rand.New(rand.NewPCG(seed, 0)), newFixture()
			parent, cancelParent := context.WithCancelCause(context.WithValue(t.Context(), key{}, "value"))
			defer cancelParent(nil)
			adapter := false
			switch seed % 4 {
			case 0:
				var cancel context.CancelFunc
				parent, cancel = context.WithTimeoutCause(parent, time.Duration(1+2*random.IntN(8))*time.Second/2, errCause)
				defer cancel()
			case 1:
				parent = context.WithoutCancel(parent)
			case 2:
				parent, adapter = Pausable(parent), true
			}
			model, finishModel := context.WithTimeout(parent, 4*time.Second)
			defer finishModel()
			ours, _ := f.start(parent, 4*time.Second)
			open := random.IntN(3) == 0
			finish := sync.OnceFunc(func() { ours.Finish(f.now(), open) })
			defer finish()
			scenes := [...]*scene{{contexts: []context.Context{model}}, {contexts: []context.Context{ours}}}

			for range 12 {
				switch random.IntN(12) {
				case 0:
					if cancelParent(errCause); adapter {
						synctest.Wait() // its parent is a request's, which ends on another goroutine anyway
					}
				case 1:
					if finish(); !open {
						finishModel()
					}
				case 2:
					require.Equal(t, closed(model), closed(ours), "seed %d", seed)
				case 3, 4:
					from := random.IntN(len(scenes[0].contexts))
					for _, s := range scenes {
						child, cancel := context.WithCancel(context.WithValue(s.contexts[from], t, 1))
						defer cancel()
						s.contexts = append(s.contexts, child)
					}
				case 5:
					for _, s := range scenes {
						context.AfterFunc(s.contexts[0], func() { s.afters.Add(1) })
					}
				case 6, 7, 8:
					for i := len(scenes[0].contexts) - 1; i > 0; i-- { // children first, so that nothing nudges them
						require.Equal(t, closed(scenes[0].contexts[i]), closed(scenes[1].contexts[i]), "seed %d", seed)
					}
					require.Equal(t, scenes[0].look(), scenes[1].look(), "seed %d", seed)
				default:
					time.Sleep(time.Second)
					synctest.Wait()
					require.Equal(t, scenes[0].afters.Load(), scenes[1].afters.Load(), "seed %d", seed)
				}
			}
		})
	}
}

func TestChildrenNeedNoGoroutine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, parent := range []context.Context{t.Context(), context.Background(), Pausable(t.Context())} {
			ctx, _ := newFixture().start(parent, time.Second)
			before := runtime.NumGoroutine()
			for range 100 {
				_, cancel := context.WithCancel(context.WithValue(ctx, key{}, 1))
				defer cancel()
			}
			assert.Less(t, runtime.NumGoroutine(), before+50)
		}
	})
}

func TestContextEndsWhoeverLooksAtItMeanwhile(t *testing.T) {
	f := newFixture()
	for i := range 20_000 {
		ctx, _ := f.start([]context.Context{t.Context(), context.Background()}[i%2], time.Hour)
		var wg sync.WaitGroup
		var done [2]<-chan struct{}
		for n := range done {
			wg.Go(func() { done[n] = ctx.Done() })
		}
		ctx.Finish(f.now(), false)
		require.Equal(t, context.Canceled, ctx.Err())
		wg.Wait()
		require.True(t, closed(ctx) && done[0] == done[1])
		require.ErrorContains(t, context.Cause(ctx), "has returned")
	}
}

func TestLateTimerMeansThatOurProcessWasStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture()
		ctx, _ := f.start(t.Context(), time.Minute)
		time.Sleep(time.Second)
		synctest.Wait()
		assert.False(t, ctx.Stopped(f.now()))

		ctx.lane.timer.Stop() // as if nothing ran
		time.Sleep(3 * time.Second)
		assert.True(t, ctx.Stopped(f.now()), "before the timer has run")
		ctx.lane.fire()
		assert.True(t, ctx.Stopped(f.now()))
		later, _ := f.start(t.Context(), time.Minute)
		time.Sleep(2 * time.Second)
		assert.False(t, later.Stopped(f.now()))
		time.Sleep(30 * time.Second)
		assert.False(t, ctx.Stopped(f.now()), "it was a small part of the call")
	})
}

func TestEveryOverrunIsReportedOnceAndOnTime(t *testing.T) {
	for seed := range uint64(20) {
		synctest.Test(t, func(t *testing.T) {
			random, f := rand.New(rand.NewPCG(seed, 1)), newFixture()
			ms := func() time.Duration { return time.Duration(1+random.IntN(30)) * time.Millisecond }
			var wg sync.WaitGroup
			for range 300 {
				wait, timeout, work := ms(), ms(), ms()
				wg.Go(func() {
					time.Sleep(wait)
					ctx, s := f.start(t.Context(), timeout)
					time.Sleep(work)
					result := ctx.Finish(f.now(), false)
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
		parent := Pausable(t.Context())
		ctx, _ := f.start(parent, time.Second)
		lease := Keep(ctx, parent)
		assert.False(t, closed(ctx))
		_, bounded := ctx.Deadline()
		assert.False(t, bounded)
		require.True(t, lease.Commit())
		ctx.Finish(f.now(), false)
		time.Sleep(time.Hour)
		assert.False(t, closed(ctx))
		lease.Release()
		assert.True(t, closed(ctx))

		late, _ := f.start(parent, time.Second)
		<-late.Done()
		assert.False(t, Keep(late, parent).Commit())
	})
}

func TestPausesStopTheClockUntilOneLastsAWholeTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture()
		ctx, _ := f.start(Pausable(t.Context()), time.Second)
		for range 5 {
			ctx.Pause()
			time.Sleep(900 * time.Millisecond)
			ctx.Resume()
		}
		<-ctx.Done()
		assert.Equal(t, 5500*time.Millisecond, f.now())
		assert.Equal(t, Clock{Overran: true, Paused: 4500 * time.Millisecond}, ctx.Finish(f.now(), false))

		ctx, s := f.start(Pausable(t.Context()), time.Second)
		ctx.Pause()
		<-ctx.Done()
		assert.Equal(t, Clock{Overran: true, Stalled: true, Paused: time.Second}, ctx.Finish(f.now(), false))
		assert.Zero(t, s.paused.Load())
	})
}

func TestFinishThatComesBeforeTheWatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture()
		late, _ := f.start(t.Context(), time.Second)
		late.Finish(f.now()+time.Second, false)
		assert.Equal(t, context.DeadlineExceeded, late.Err())

		queued := f.Start(t.Context(), f.now(), 0, &Terms{time.Second, new(spy)}, false, &Clock{Queued: time.Millisecond})
		assert.Equal(t, time.Millisecond, queued.Finish(f.now(), false).Queued)
		queued.lane.fire()
		assert.Empty(t, queued.lane.heap, "a finished call must not be kept")
	})
}

// meddler is a parent that does something when a child first links to it.
type meddler struct {
	context.Context
	meanwhile func()
}

func (m *meddler) Done() <-chan struct{} {
	m.meanwhile()
	return m.Context.Done()
}

func TestCallThatFinishesWhileItsContextIsBeingBackedEndsIt(t *testing.T) {
	f, parent := newFixture(), &meddler{Context: t.Context()}
	ctx, _ := f.start(parent, time.Hour)
	parent.meanwhile = sync.OnceFunc(func() { ctx.Finish(f.now(), false) })
	assert.True(t, closed(ctx))
}
