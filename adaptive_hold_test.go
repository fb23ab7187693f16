package seawall_test

import (
	"context"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/internal/limit"
	"github.com/seawall-go/seawall/stream"
)

// arrivals starts a call at every gap, for that long, and does not wait for them.
func (r rig) arrivals(wg *sync.WaitGroup, gap, length time.Duration, fn func(context.Context) error) {
	for range length / gap {
		wg.Go(func() { _ = r.Run(r.Context(), fn) })
		time.Sleep(gap)
	}
}

func (f fate) play(ctx context.Context) error {
	select {
	case <-time.After(f.takes):
		return f.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// withAdaptive runs a test on a command that has had two seconds of healthy traffic.
func withAdaptive(t *testing.T, cfg seawall.Config, test func(rig, *sync.WaitGroup)) {
	cfg.Policy = seawall.Adaptive
	withCommand(t, cfg, func(r rig) {
		var wg sync.WaitGroup
		defer wg.Wait()
		r.arrivals(&wg, 5*ms, 2*time.Second, well.play)
		test(r, &wg)
	})
}

func TestAdaptiveHoldsCallsThroughAPause(t *testing.T) {
	withAdaptive(t, seawall.Config{}, func(r rig, wg *sync.WaitGroup) {
		resume := time.Now().Add(400 * ms)
		r.arrivals(wg, 5*ms, 390*ms, func(context.Context) error { time.Sleep(time.Until(resume) + 20*ms); return nil })
		assert.Less(r.T, r.Snapshot().InFlight, 25)
		assert.Positive(r.T, r.Status().Breaker.Limit)

		r.arrivals(wg, 5*ms, 3*time.Second, well.play)
		assert.Zero(r.T, r.total(stream.ShortCircuited|stream.Errors))
		assert.Zero(r.T, r.Status().Breaker.Limit)
	})
}

func TestAdaptiveLearnsPausesThatOutlastTheHold(t *testing.T) {
	withAdaptive(t, seawall.Config{}, func(r rig, wg *sync.WaitGroup) {
		var refused []int
		for range 3 {
			resume := time.Now().Add(700 * ms)
			r.arrivals(wg, 5*ms, 5*time.Second, func(context.Context) error { time.Sleep(max(time.Until(resume), 0) + 20*ms); return nil })
			refused = append(refused, r.total(stream.ShortCircuited))
		}
		assert.Positive(r.T, refused[0])
		assert.Equal(r.T, refused[0], refused[2])
	})
}

func TestAdaptiveRidesOutABlipWithNoTransition(t *testing.T) {
	withAdaptive(t, seawall.Config{}, func(r rig, wg *sync.WaitGroup) {
		over := time.Now().Add(250 * ms)
		r.arrivals(wg, 5*ms, time.Second, func(ctx context.Context) error {
			if time.Now().Before(over) {
				return broken.play(ctx)
			}
			return well.play(ctx)
		})
		assert.Less(r.T, r.total(stream.Failure), 20, "of the 50 that came during it")
		assert.Zero(r.T, r.total(stream.ShortCircuited))
		assert.Empty(r.T, r.Status().Breaker.Recent)
	})
}

func TestAdaptiveRefusesAtOnceWhenOpen(t *testing.T) {
	for name, f := range map[string]fate{"errors": broken, "a hang": stuck} {
		t.Run(name, func(t *testing.T) {
			withAdaptive(t, seawall.Config{}, func(r rig, wg *sync.WaitGroup) {
				r.arrivals(wg, 5*ms, 1200*ms, f.play)
				require.True(r.T, r.State().Refusing())
				for range 100 {
					start, ran := time.Now(), false
					_ = r.Run(r.Context(), func(context.Context) error { ran = true; return errDown })
					require.Zero(r.T, time.Since(start), "ran: %v", ran)
					time.Sleep(5 * ms)
				}
				assert.Less(r.T, r.total(stream.Errors), 50)
			})
		})
	}
}

func TestHeldTimeComesOutOfTheTimeout(t *testing.T) {
	withAdaptive(t, seawall.Config{}, func(r rig, wg *sync.WaitGroup) {
		resume := time.Now().Add(400 * ms)
		r.arrivals(wg, 5*ms, 200*ms, func(context.Context) error { time.Sleep(time.Until(resume)); return nil })
		start := time.Now()
		err := r.Run(r.Context(), func(ctx context.Context) error {
			assert.Greater(r.T, time.Since(start), 50*ms)
			return stuck.play(ctx)
		})
		require.ErrorIs(r.T, err, seawall.ErrTimeout)
		assert.Equal(r.T, time.Second, time.Since(start))
	})
}

func TestHeldCallsHeedTheirCallersAndTheMode(t *testing.T) {
	withAdaptive(t, seawall.Config{}, func(r rig, wg *sync.WaitGroup) {
		r.arrivals(wg, 5*ms, 500*ms, stuck.play)
		start := time.Now()
		ctx, cancel := context.WithCancel(r.Context())
		time.AfterFunc(10*ms, cancel)
		require.ErrorIs(r.T, r.Run(ctx, succeed), context.Canceled)
		assert.Equal(r.T, 1, r.total(stream.Canceled))

		ctx, cancel = context.WithTimeout(r.Context(), 40*ms)
		defer cancel()
		require.ErrorIs(r.T, r.Run(ctx, succeed), seawall.ErrShed)
		assert.Less(r.T, time.Since(start), 30*ms, "the caller has time left for a fallback")

		wg.Go(func() { assert.NoError(r.T, r.Run(r.Context(), succeed)) })
		synctest.Wait()
		require.NoError(r.T, r.Configure(seawall.Config{Policy: seawall.Adaptive, Mode: seawall.Disabled}))
	})
}

func TestAdaptiveHoldsNothingWhenForcedClosed(t *testing.T) {
	withAdaptive(t, seawall.Config{Mode: seawall.ForcedClosed}, func(r rig, _ *sync.WaitGroup) {
		start := time.Now()
		r.repeat(500, fail)
		assert.Zero(r.T, time.Since(start))
		assert.Equal(r.T, 500, r.total(stream.Failure))
		assert.Greater(r.T, r.total(stream.WouldRefuseError), 400)
	})
}

func TestAdaptiveHoldsOnlySoManyCalls(t *testing.T) {
	withAdaptive(t, seawall.Config{}, func(r rig, wg *sync.WaitGroup) {
		r.arrivals(wg, 5*ms, 200*ms, stuck.play)
		for range limit.Waiters {
			wg.Go(func() { _ = r.Run(r.Context(), succeed) })
		}
		synctest.Wait()
		assert.InDelta(r.T, 25, r.total(stream.Shed), 15, "as many as were being held already")
	})
}

func TestAdaptiveOpensWhenBadRequestsAreTheOnlyAnswers(t *testing.T) {
	for _, c := range []struct {
		badRequests int // between failures
		opens       bool
	}{{1, true}, {2, true}, {20, false}} {
		for _, recorded := range []bool{false, true} {
			withCommand(t, seawall.Config{Policy: seawall.Adaptive}, func(r rig) {
				for i := range 1000 {
					kind, err := stream.BadRequest, notFound.err
					if i%(c.badRequests+1) == 0 {
						kind, err = stream.Failure, errDown
					}
					if recorded {
						r.Record(stream.Record{Kind: kind})
					} else {
						_ = r.Run(r.Context(), func(context.Context) error { return err })
					}
					time.Sleep(5 * ms)
				}
				assert.Equal(r.T, c.opens, r.State().Refusing(), "%+v, recorded: %v", c, recorded)
			})
		}
	}
}

type retryLater time.Duration

func (retryLater) Error() string               { return "try later" }
func (e retryLater) RetryAfter() time.Duration { return time.Duration(e) }

func TestAdaptiveSleepsAsLongAsItIsAsked(t *testing.T) {
	withAdaptive(t, seawall.Config{}, func(r rig, _ *sync.WaitGroup) {
		r.repeat(8, func(context.Context) error { return retryLater(3 * time.Second) })
		r.is(breaker.Open)
		assert.Equal(r.T, 3*time.Second, time.Until(r.Status().Breaker.NextProbe))
	})
}

func TestAdaptiveTakesOurOwnTroubleAsNoEvidence(t *testing.T) {
	for name, c := range map[string]struct {
		cfg seawall.Config
		fn  func(context.Context) error
	}{
		"out of descriptors": {fn: fate{ms, syscall.EMFILE}.play},
		"a full bulkhead":    {seawall.Config{MaxConcurrent: 6}, well.play},
		"a long queue":       {seawall.Config{MaxConcurrent: 6, Queue: 100}, well.play},
		"a rate limit":       {seawall.Config{Rate: 300, Burst: 10, Queue: 100}, well.play},
	} {
		t.Run(name, func(t *testing.T) {
			withAdaptive(t, c.cfg, func(r rig, wg *sync.WaitGroup) {
				r.arrivals(wg, ms, 2*time.Second, c.fn)
				assert.Positive(r.T, r.total(stream.Rejected|stream.Local))
				assert.Zero(r.T, r.total(stream.ShortCircuited))
			})
		})
	}
}

func TestOpenStreamsAreNoStall(t *testing.T) {
	withAdaptive(t, seawall.Config{Timeout: 15 * time.Second}, func(r rig, _ *sync.WaitGroup) {
		start := time.Now()
		for range 400 {
			call, err := r.Begin(r.Context())
			require.NoError(r.T, err)
			require.NoError(r.T, call.Answer(nil))
			time.Sleep(5 * ms)
		}
		assert.Equal(r.T, 2*time.Second, time.Since(start))
	})
}

// The server works through requests whose clients have left, and knows nothing of their deadline.
func TestAdaptiveKeepsAnOverloadedServersQueueShort(t *testing.T) {
	for name, c := range map[string]struct{ timeout, warmUp time.Duration }{
		"warm":           {0, 2 * time.Second},
		"from the start": {0, 0},
		"with a timeout": {5 * time.Second, 2 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			cfg := seawall.Config{Policy: seawall.Adaptive, Role: seawall.Server, Timeout: c.timeout}
			withCommand(t, cfg, func(r rig) {
				const capacity, work = 400, 20 * ms
				workers := make(chan struct{}, 8)
				var wg sync.WaitGroup
				defer wg.Wait()
				offer := func(rate int, length time.Duration) (inTime *atomic.Int32) {
					inTime = new(atomic.Int32)
					for gap, end := time.Second/time.Duration(rate), time.Now().Add(length); time.Now().Before(end); time.Sleep(gap) {
						wg.Go(func() {
							start := time.Now()
							err := r.Run(r.Context(), func(context.Context) error {
								workers <- struct{}{}
								time.Sleep(work)
								<-workers
								return nil
							})
							if err == nil && time.Since(start) < 250*ms {
								inTime.Add(1)
							}
						})
					}
					return inTime
				}
				offer(capacity/2, c.warmUp)
				overloaded := offer(3*capacity, 20*time.Second)
				offer(capacity/2, 500*ms)
				after := offer(capacity/2, time.Second)
				wg.Wait()
				assert.Greater(r.T, int(overloaded.Load()), 20*capacity*9/10)
				assert.EqualValues(r.T, capacity/2, after.Load())
			})
		})
	}
}
