package seawall_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/stream"
)

func TestEachEndingHasItsOutcomeAndFallback(t *testing.T) {
	errMissing, errInvalid := errors.New("missing"), errors.New("invalid")
	classify := func(err error) stream.Kind {
		return map[error]stream.Kind{errMissing: stream.Success, errInvalid: stream.BadRequest}[err]
	}
	for _, c := range []struct {
		name     string
		patience time.Duration
		fn       func(context.Context) error
		outcome  stream.Kind
		err      error
	}{
		{"nil", time.Hour, succeed, stream.Success, nil},
		{"error", time.Hour, fail, stream.Failure, errDown},
		{"its own cancellation", time.Hour, returning(context.Canceled), stream.Failure, context.Canceled},
		{"marked", time.Hour, returning(fmt.Errorf("w: %w", seawall.BadRequest(errDown))), stream.BadRequest, errDown},
		{"classified bad", time.Hour, returning(errInvalid), stream.BadRequest, errInvalid},
		{"classified good", time.Hour, returning(errMissing), stream.Success, errMissing},
		{"past the timeout", time.Hour, await, stream.Timeout, seawall.ErrTimeout},
		{"past a fair deadline", 100 * ms, await, stream.Timeout, seawall.ErrTimeout},
		{"past a fair deadline set a moment ago", 100*ms - 50*time.Microsecond, await, stream.Timeout, seawall.ErrTimeout},
		{"past a short deadline", 99 * ms, await, stream.Canceled, context.DeadlineExceeded},
		{"expired on arrival", 0, fail, stream.Canceled, context.DeadlineExceeded},
	} {
		t.Run(c.name, func(t *testing.T) {
			inEitherIsolation(t, seawall.Config{Classify: classify}, func(r rig) {
				do := func(options ...seawall.Option[int]) (int, error) {
					ctx, cancel := context.WithTimeout(r.Context(), c.patience)
					defer cancel()
					return seawall.Do(ctx, r.Command, func(ctx context.Context) (int, error) { return 1, c.fn(ctx) }, options...)
				}
				_, err := do()
				require.ErrorIs(r.T, err, c.err)
				v, err := do(seawall.FallbackValue(2))

				want := map[stream.Kind]int{c.outcome: 2}
				if c.outcome.Has(stream.Errors) {
					assert.Equal(r.T, []any{2, nil}, []any{v, err})
					want[stream.FallbackMissing], want[stream.FallbackSuccess], want[stream.ErrorReturned] = 1, 1, 1
				} else if require.ErrorIs(r.T, err, c.err); err != nil {
					want[stream.ErrorReturned] = 2
				}
				r.counted(want)
			})
		})
	}
}

func TestErrorsKeepTheirIdentity(t *testing.T) {
	withCommand(t, seawall.Config{Timeout: 200 * ms}, func(r rig) {
		assert.Same(r.T, errDown, r.Run(r.Context(), fail))

		err := r.Run(r.Context(), func(ctx context.Context) error { <-ctx.Done(); return errDown })
		require.EqualError(r.T, err, "seawall: c: timed out after 200ms: down")
		for _, target := range []error{seawall.ErrTimeout, context.DeadlineExceeded, errDown} {
			require.ErrorIs(r.T, err, target)
		}
		timeout, _ := err.(interface{ Timeout() bool })
		assert.True(r.T, timeout.Timeout())

		_, err = seawall.Do(r.Context(), r.Command, valueOf(0, errDown), seawall.Fallback(func(_ context.Context, cause error) (int, error) {
			assert.Same(r.T, errDown, cause)
			return 0, net.ErrClosed
		}))
		require.ErrorIs(r.T, err, errDown)
		require.ErrorIs(r.T, err, net.ErrClosed)
	})
}

func TestCanceledCallsLeaveHealthAloneWhateverTheyReturn(t *testing.T) {
	inEitherIsolation(t, seawall.Config{}, func(r rig) {
		group, ctx := errgroup.WithContext(r.Context())
		for i := range 100 {
			group.Go(func() error {
				return r.Run(ctx, func(ctx context.Context) error {
					err := await(ctx)
					return []error{err, fmt.Errorf("get: %w", err), status.Error(codes.Canceled, "context canceled")}[i%3]
				})
			})
		}
		group.Go(func() error { time.Sleep(500 * ms); return seawall.ErrTimeout })
		require.Error(r.T, group.Wait())
		assert.Zero(r.T, r.Snapshot().Calls)
		assert.Equal(r.T, 100, r.total(stream.Canceled))
	})
}

func TestHangCountsOnceAtItsDeadlineAndKeepsItsSlot(t *testing.T) {
	withCommand(t, seawall.Config{MaxConcurrent: 1}, func(r rig) {
		release := r.hold()
		time.Sleep(time.Second)
		synctest.Wait()
		r.counted(map[stream.Kind]int{stream.Timeout: 1})
		require.EqualError(r.T, r.Run(r.Context(), succeed), "seawall: c: bulkhead full (1 calls running)")
		time.Sleep(time.Hour)
		require.NoError(r.T, release(nil), "finished work is not reported as failed")
		assert.Equal(r.T, 2, r.total(stream.Outcomes))
		assert.Zero(r.T, r.Snapshot().Load)
	})
}

func TestHangsAloneTripTheCircuit(t *testing.T) {
	for _, cfg := range []seawall.Config{{Timeout: time.Minute}, {Timeout: seawall.Off}, bare} {
		withCommand(t, cfg, func(r rig) {
			ctx, cancel := context.WithTimeout(r.Context(), time.Second)
			defer cancel()
			for range 20 {
				_, err := r.Begin(ctx)
				require.NoError(r.T, err)
			}
			time.Sleep(time.Second)
			synctest.Wait()
			r.is(breaker.Open)
		})
	}
}

func TestDeadlineOfACallerWhoHasCanceledDoesNotCount(t *testing.T) {
	withCommand(t, seawall.Config{}, func(r rig) {
		ctx, cancel := context.WithTimeout(r.Context(), 200*ms)
		_ = r.Run(ctx, func(ctx context.Context) error { cancel(); time.Sleep(210 * ms); return ctx.Err() })
		r.counted(map[stream.Kind]int{stream.Canceled: 1, stream.ErrorReturned: 1})
	})
}

func TestChildContextsHaveEndedWhenTheCallReturns(t *testing.T) {
	withCommand(t, seawall.Config{}, func(r rig) {
		var child context.Context
		r.repeat(1, func(ctx context.Context) error {
			var cancel context.CancelFunc
			child, cancel = context.WithCancel(ctx)
			r.T.Cleanup(cancel)
			return nil
		})
		assert.Equal(r.T, context.Canceled, child.Err())
	})
}

func TestReturningExactlyAtTheDeadlineHasOneOutcome(t *testing.T) {
	inEitherIsolation(t, seawall.Config{Mode: seawall.Disabled}, func(r rig) {
		for i := range 300 {
			var fallbacks, released atomic.Int32
			v, err := seawall.Do(r.Context(), r.Command,
				func(context.Context) (int, error) { time.Sleep(time.Second); return 1, nil },
				seawall.Fallback(func(context.Context, error) (int, error) { fallbacks.Add(1); return 2, nil }),
				seawall.Release(func(int) { released.Add(1) }))
			require.NoError(r.T, err)
			require.Equal(r.T, i+1, r.total(stream.Outcomes))
			synctest.Wait()
			require.EqualValues(r.T, v-1, fallbacks.Load())
			require.EqualValues(r.T, v-1, released.Load())
		}
	})
}

func TestNothingIsInFlightAtRestHoweverCallsEnded(t *testing.T) {
	for _, cfg := range []seawall.Config{{MaxConcurrent: 3, Queue: 5}, {Bulkhead: "shared"}} {
		cfg.Timeout, cfg.Mode = 3*ms, seawall.Disabled
		inEitherIsolation(t, cfg, func(r rig) {
			var running atomic.Int32
			together(12, func(seed int) {
				random := rand.New(rand.NewPCG(uint64(seed), 0))
				for range 100 {
					work, ending := time.Duration(random.IntN(5))*ms, random.IntN(3)
					ctx, cancel := context.WithCancel(r.Context())
					timer := time.AfterFunc(time.Duration(random.IntN(8))*ms, cancel)
					func() {
						defer func() { _ = recover() }()
						_ = r.Run(ctx, func(context.Context) error {
							assert.LessOrEqual(r.T, running.Add(1), int32(3))
							defer running.Add(-1)
							if time.Sleep(work); ending == 2 {
								panic("boom")
							}
							return []error{nil, errDown}[ending]
						})
					}()
					timer.Stop()
					cancel()
					time.Sleep(ms)
				}
			})
			time.Sleep(time.Second)
			status := r.Status()
			assert.Equal(r.T, 1200, r.total(stream.Outcomes))
			assert.Zero(r.T, status.Load)
			assert.Zero(r.T, status.Bulkhead.InFlight+status.Bulkhead.Queued)
			assert.Equal(r.T, 3, status.MaxBulkheadInFlight)
			for _, release := range []func(error) error{r.hold(), r.hold(), r.hold()} {
				assert.Equal(r.T, 3, r.Status().Bulkhead.MaxConcurrent)
				require.NoError(r.T, release(nil))
			}
		})
	}
}

func TestSharedBulkheadQueuesAcrossCommands(t *testing.T) {
	withCommand(t, seawall.Config{Bulkhead: "shared"}, func(r rig) {
		other := r
		other.Command = r.eng.MustDefine("other", seawall.Config{Bulkhead: "shared"})
		running := []func(error) error{r.hold(), r.hold(), other.hold()}
		served := r.hold()
		time.Sleep(ms)
		tooLate := other.hold()
		require.EqualError(r.T, r.Run(r.Context(), succeed), "seawall: c: bulkhead full (3 calls running, 2 queued)")

		require.NoError(r.T, running[2](nil))
		assert.Equal(r.T, 3, r.Snapshot().InFlight)
		time.Sleep(time.Second)
		require.ErrorIs(r.T, tooLate(nil), seawall.ErrTimeout)
		require.NoError(r.T, errors.Join(served(nil), running[0](nil), running[1](nil)))

		_, err := r.eng.Define("typo", seawall.Config{Bulkhead: "sharde"})
		assert.EqualError(r.T, err, `seawall: typo: bulkhead "sharde" is in neither Options.Bulkheads nor the config file`)
	})
}

func TestIsolationHoldsSlotsUntilTheWorkEnds(t *testing.T) {
	withCommand(t, seawall.Config{Isolation: seawall.Goroutine, MaxConcurrent: 10, Mode: seawall.Disabled}, func(r rig) {
		var ran, released atomic.Int32
		stuck, start := make(chan struct{}), time.Now()
		together(1000, func(i int) {
			time.Sleep(time.Duration(i) * 10 * ms)
			_, err := seawall.Do(r.Context(), r.Command, func(context.Context) (int, error) {
				n := ran.Add(1)
				if <-stuck; n == 1 {
					panic("late boom")
				}
				return 0, nil
			}, seawall.Release(func(int) { released.Add(1) }))
			if i < 10 {
				assert.ErrorIs(r.T, err, seawall.ErrTimeout)
				assert.Equal(r.T, time.Second+time.Duration(i)*10*ms, time.Since(start))
			}
		})
		assert.EqualValues(r.T, 10, ran.Load())
		close(stuck)
		assert.Contains(r.T, r.log.String(), "late boom")
		assert.EqualValues(r.T, 9, released.Load())
		assert.Zero(r.T, r.Snapshot().Load)
	})
}

func TestFallbacksHaveNoLimitUnlessGivenOne(t *testing.T) {
	withCommand(t, seawall.Config{Mode: seawall.ForcedOpen}, func(r rig) {
		slow := seawall.Fallback(func(context.Context, error) (int, error) { time.Sleep(ms); return 7, nil })
		served := func(fallback seawall.Option[int]) (n int) {
			before := r.total(stream.FallbackSuccess)
			together(500, func(int) {
				if v, err := seawall.Do(r.Context(), r.Command, valueOf(0, nil), fallback); v != 7 {
					assert.ErrorIs(r.T, err, seawall.ErrFallbackRejected)
					assert.ErrorIs(r.T, err, seawall.ErrOpen)
				}
			})
			return r.total(stream.FallbackSuccess) - before
		}
		assert.Equal(r.T, 500, served(slow))
		require.NoError(r.T, r.eng.Override("c", seawall.Config{MaxFallbacks: 4}))
		assert.Equal(r.T, 4, served(slow))
		assert.Equal(r.T, 500, served(seawall.FallbackValue(7)))
	})
}

func TestBeginAndEndGuardWorkAcrossGoroutines(t *testing.T) {
	withCommand(t, seawall.Config{}, func(r rig) {
		call, err := r.Begin(r.Context())
		require.NoError(r.T, err)
		time.Sleep(30 * ms)
		assert.Equal(r.T, 1, r.Snapshot().InFlight)
		together(5, func(int) { assert.Same(r.T, errDown, call.End(errDown)) })
		assert.Equal(r.T, context.Canceled, call.Context().Err())
		assert.Equal(r.T, 1, r.total(stream.Outcomes))
		assert.Equal(r.T, 30*ms, r.Snapshot().Percentile(50))
	})
}

func TestFutureCarriesTheResultOrThePanic(t *testing.T) {
	withCommand(t, seawall.Config{}, func(r rig) {
		slow := seawall.Go(r.Context(), r.Command, func(ctx context.Context) (int, error) { return 0, await(ctx) }, seawall.FallbackValue(7))
		broken := seawall.Go(r.Context(), r.Command, func(context.Context) (int, error) { panic("boom") })
		<-broken.Done()
		assert.PanicsWithValue(r.T, "boom", func() { _, _ = broken.Wait() })
		v, err := slow.Wait()
		assert.Equal(r.T, []any{7, nil}, []any{v, err})
	})
}

func TestCallsAllocateNoMoreThanPromised(t *testing.T) {
	eng := seawall.New(nil)
	defer eng.Close()
	ctx := t.Context()
	for name, c := range map[string]struct {
		cfg  seawall.Config
		most float64
	}{"bare": {bare, 0}, "defaults": {seawall.Config{}, 1}, "open": {seawall.Config{Mode: seawall.ForcedOpen}, 0}} {
		cmd, fn := eng.MustDefine(name, c.cfg), valueOf(1, nil)
		assert.LessOrEqual(t, testing.AllocsPerRun(1000, func() { _ = cmd.Run(ctx, succeed) }), c.most, name)
		assert.LessOrEqual(t, testing.AllocsPerRun(1000, func() {
			_, _ = seawall.Do(ctx, cmd, fn, seawall.FallbackValue(2))
		}), c.most, name)
	}
}

func TestUploadThatStallsForAWholeTimeoutIsCountedOnce(t *testing.T) {
	withCommand(t, seawall.Config{}, func(r rig) {
		call, err := r.Begin(r.Context())
		require.NoError(r.T, err)
		ctx := call.StreamContext()
		call.Pause()
		time.Sleep(time.Minute)
		assert.Equal(r.T, context.DeadlineExceeded, ctx.Err())
		require.NoError(r.T, call.End(nil))
		r.counted(map[stream.Kind]int{stream.Canceled: 1})
		assert.Zero(r.T, r.Snapshot().Load)
	})
}
