package seawall_test

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/stream"
)

// enter starts a call, and returns its context and how to make it return, with an open result or with none.
func (r rig) enter(parent context.Context, open bool) (_ context.Context, finish func()) {
	entered, leave, left := make(chan context.Context), make(chan struct{}), make(chan struct{})
	go func() {
		defer close(left)
		_, _ = seawall.Do(parent, r.Command, func(ctx context.Context) (result io.Closer, _ error) {
			entered <- ctx
			if <-leave; open {
				result = io.NopCloser(nil)
			}
			return result, nil
		})
	}()
	return <-entered, sync.OnceFunc(func() { close(leave); <-left })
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
	for seed := range uint64(600) {
		withCommand(t, seawall.Config{Timeout: 4 * time.Second}, func(r rig) {
			t, random := r.T, rand.New(rand.NewPCG(seed, 0))
			parent, cancelParent := context.WithCancelCause(context.WithValue(t.Context(), key{}, "value"))
			defer cancelParent(nil)
			switch seed % 3 {
			case 0:
				var cancel context.CancelFunc
				parent, cancel = context.WithTimeoutCause(parent, time.Duration(1+2*random.IntN(8))*time.Second/2, errCause)
				defer cancel()
			case 1:
				parent = context.WithoutCancel(parent)
			}
			model, finishModel := context.WithTimeout(parent, 4*time.Second)
			defer finishModel()
			open := random.IntN(3) == 0
			ours, finish := r.enter(parent, open)
			defer finish()
			scenes := [...]*scene{{contexts: []context.Context{model}}, {contexts: []context.Context{ours}}}

			for range 12 {
				switch random.IntN(12) {
				case 0:
					cancelParent(errCause)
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
	withCommand(t, seawall.Config{}, func(r rig) {
		for _, parent := range []context.Context{r.Context(), context.Background()} {
			for _, contextOf := range []func(*seawall.Call) context.Context{(*seawall.Call).Context, (*seawall.Call).StreamContext} {
				call, err := r.Begin(parent)
				require.NoError(r.T, err)
				before := runtime.NumGoroutine()
				for range 100 {
					_, cancel := context.WithCancel(context.WithValue(contextOf(call), key{}, 1))
					defer cancel()
				}
				assert.Less(r.T, runtime.NumGoroutine(), before+50)
			}
		}
	})
}

func TestContextEndsWhoeverLooksAtItMeanwhile(t *testing.T) {
	eng := seawall.New(nil)
	defer eng.Close()
	cmd := eng.MustDefine("c", seawall.Config{Timeout: time.Hour})
	for i := range 20_000 {
		call, err := cmd.Begin(t.Context())
		require.NoError(t, err)
		ctx := call.Context()
		if i%2 == 0 {
			ctx = call.StreamContext()
		}
		var wg sync.WaitGroup
		var done [2]<-chan struct{}
		for n := range done {
			wg.Go(func() { done[n] = ctx.Done() })
		}
		require.NoError(t, call.End(nil))
		require.Equal(t, context.Canceled, ctx.Err())
		wg.Wait()
		require.True(t, closed(ctx) && done[0] == done[1])
		require.ErrorContains(t, context.Cause(ctx), "has returned")
	}
}

func TestPausesStopTheClockUntilOneLastsAWholeTimeout(t *testing.T) {
	withCommand(t, seawall.Config{}, func(r rig) {
		start := time.Now()
		call, err := r.Begin(r.Context())
		require.NoError(r.T, err)
		child, cancel := context.WithCancel(call.StreamContext())
		defer cancel()
		for range 5 {
			call.Pause()
			time.Sleep(900 * ms)
			call.Resume()
		}
		<-child.Done()
		assert.Equal(r.T, 5500*ms, time.Since(start))
		assert.Equal(r.T, []error{context.DeadlineExceeded, context.DeadlineExceeded}, []error{call.Context().Err(), context.Cause(child)})
		require.ErrorIs(r.T, call.Answer(nil), seawall.ErrTimeout)
		assert.Equal(r.T, 1, r.total(stream.Timeout))
		assert.Zero(r.T, r.Snapshot().Load)
	})
}

type (
	object struct {
		Size *int64
		Body io.ReadCloser
	}
	parts struct{ All []*object }
	plain struct {
		When  time.Time
		Extra map[string]any
		Next  *plain
	}
)

func TestAResultThatHoldsACloserIsOpen(t *testing.T) {
	withCommand(t, seawall.Config{}, func(r rig) {
		body := &object{Body: io.NopCloser(nil)}
		for _, c := range []struct {
			result any
			open   bool
		}{{body, true}, {*body, true}, {[]*object{body}, true}, {map[string]*object{}, true}, {&parts{}, true}, {&plain{}, false}} {
			var kept context.Context
			_, err := seawall.Do(r.Context(), r.Command, func(ctx context.Context) (any, error) { kept = ctx; return c.result, nil })
			require.NoError(r.T, err)
			assert.Equal(r.T, c.open, kept.Err() == nil, "%T", c.result)
		}
	})
}

func TestAnOpenResultWithNoTimeoutEndsWithItsCallerHoweverLate(t *testing.T) {
	withCommand(t, seawall.Config{Timeout: seawall.Off, Hedge: time.Hour}, func(r rig) {
		parent, cancel := context.WithCancel(r.Context())
		ctx, finish := r.enter(parent, true)
		finish()
		time.Sleep(time.Hour)
		runtime.GC()
		require.NoError(r.T, ctx.Err())
		cancel()
		<-ctx.Done()
	})
}

func TestAnOpenResultHoldsNoMemoryOnceItsCallerHasLeft(t *testing.T) {
	withCommand(t, seawall.Config{Timeout: time.Hour}, func(r rig) {
		value := new([100]byte)
		kept := weak.Make(value)
		parent, cancel := context.WithCancel(context.WithValue(r.Context(), key{}, value))
		_, finish := r.enter(parent, true)
		finish()
		cancel()
		time.Sleep(time.Second)
		assert.True(r.T, collected(kept))
	})
}

// collected reports whether p's value can be collected. A cleanup or a stopped timer may hold it for a few cycles.
func collected[T any](p weak.Pointer[T]) bool {
	for range 100 {
		if runtime.GC(); p.Value() == nil {
			return true
		}
		time.Sleep(time.Second)
	}
	return false
}
