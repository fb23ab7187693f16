package seawall_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/health"
	"github.com/seawall-go/seawall/stream"
)

var bare = seawall.Config{Timeout: seawall.Off, MaxConcurrent: seawall.Off, LatencyWindow: seawall.Off}

func TestTripHasNoLag(t *testing.T) {
	for name, cfg := range map[string]seawall.Config{"defaults": {}, "bare": bare, "isolated": {Isolation: seawall.Goroutine}} {
		t.Run(name, func(t *testing.T) {
			withCommand(t, cfg, func(r rig) {
				for range 3 { // again after each recovery
					r.repeat(18, fail)
					r.repeat(int(19-r.Snapshot().Calls), succeed)
					r.is(breaker.Closed)
					r.repeat(1, succeed)
					require.ErrorIs(r.T, r.Run(r.Context(), succeed), seawall.ErrOpen)
					time.Sleep(5 * time.Second)
					require.NoError(r.T, r.Run(r.Context(), succeed))
				}
			})
		})
	}
}

func TestTripHasNoLagOnceSuccessesHaveLeftTheWindow(t *testing.T) {
	withCommand(t, seawall.Config{Window: 50 * ms, Buckets: 50}.Over(bare), func(r rig) {
		r.repeat(1000, succeed)
		require.NoError(r.T, r.Configure(r.Settings())) // which judges them, and so allows a thousand errors
		time.Sleep(60 * ms)
		r.repeat(19, fail)
		r.is(breaker.Closed)
		r.repeat(1, fail)
		r.is(breaker.Open)
	})
}

func TestEveryWholePercentageTripsExactlyAtItsBoundary(t *testing.T) {
	for percent := 1; percent <= 100; percent++ {
		for _, errors := range []int{percent - 1, percent} {
			withCommand(t, seawall.Config{MinCalls: 100, ErrorPercent: percent}, func(r rig) {
				r.repeat(100-errors, succeed)
				r.repeat(errors, fail)
				require.Equal(r.T, errors == percent, r.State() == breaker.Open, "%d of 100 against %d%%", errors, percent)
			})
		}
	}
}

func TestProbeThatEndsBadlyFreesItsSlot(t *testing.T) {
	probes := map[string]func(r rig){
		"hangs": func(r rig) {
			release := r.hold()
			r.T.Cleanup(func() { _ = release(nil) })
			time.Sleep(5 * time.Second)
		},
		"is canceled": func(r rig) {
			ctx, cancel := context.WithCancel(r.Context())
			_ = r.Run(ctx, func(ctx context.Context) error { cancel(); return await(ctx) })
			r.is(breaker.HalfOpen)
		},
		"panics": func(r rig) {
			assert.PanicsWithValue(r.T, "boom", func() { r.repeat(1, func(context.Context) error { panic("boom") }) })
			r.is(breaker.Open)
		},
		"exits": func(r rig) {
			together(1, func(int) { r.repeat(1, func(context.Context) error { runtime.Goexit(); return nil }) })
			r.is(breaker.Open)
		},
		"is rejected": func(r rig) {
			require.NoError(r.T, r.eng.Override("c", seawall.Config{MaxConcurrent: seawall.Zero}))
			require.ErrorIs(r.T, r.Run(r.Context(), succeed), seawall.ErrRejected)
			require.NoError(r.T, r.eng.Override("c", seawall.Config{}))
			r.is(breaker.HalfOpen)
		},
	}
	for name, probe := range probes {
		for _, timeout := range []time.Duration{time.Second, seawall.Off} {
			t.Run(fmt.Sprint(name, ", timeout ", timeout), func(t *testing.T) {
				inEitherIsolation(t, seawall.Config{Timeout: timeout}, func(r rig) {
					r.trip()
					time.Sleep(5 * time.Second)
					probe(r)
					time.Sleep(time.Until(r.Status().Breaker.NextProbe))
					require.NoError(r.T, r.Run(r.Context(), succeed))
					r.is(breaker.Closed)
				})
			})
		}
	}
}

func TestOtherCallsDoNotDisturbAProbe(t *testing.T) {
	withCommand(t, seawall.Config{}, func(r rig) {
		r.trip()
		time.Sleep(5 * time.Second)
		release := r.hold()
		require.ErrorIs(r.T, r.Run(r.Context(), succeed), seawall.ErrProbing)
		gone, cancel := context.WithCancel(r.Context())
		cancel()
		require.Equal(r.T, context.Canceled, r.Run(gone, succeed))
		require.NoError(r.T, release(nil))
		r.is(breaker.Closed)
	})
}

func TestCallsFromBeforeTheTripDecideNothing(t *testing.T) {
	for _, policy := range []seawall.Policy{seawall.Standard, seawall.Adaptive} {
		withCommand(t, seawall.Config{Timeout: time.Hour, Policy: policy}, func(r rig) {
			var stragglers []func(error) error
			for range 42 {
				stragglers = append(stragglers, r.hold())
			}
			time.Sleep(time.Second)
			r.trip()
			before := r.Status().Breaker
			_, _ = stragglers[0](nil), stragglers[1](errDown)
			assert.Equal(r.T, before, r.Status().Breaker)

			time.Sleep(5 * time.Second)
			r.repeat(5, succeed)
			for _, release := range stragglers[2:] {
				_ = release(errDown)
			}
			time.Sleep(time.Second)
			r.is(breaker.Closed)
			assert.Zero(r.T, r.Snapshot().Errors)
			assert.GreaterOrEqual(r.T, r.total(stream.Failure), 41, "they still count in metrics")
		})
	}
}

func TestExactlyTheProbeBudgetGetsThroughAStampede(t *testing.T) {
	for _, budget := range []int{1, 3} {
		withCommand(t, seawall.Config{Probes: budget}, func(r rig) {
			r.trip()
			var ran atomic.Int32
			together(1000, func(int) {
				time.Sleep(5 * time.Second)
				r.repeat(1, func(context.Context) error { ran.Add(1); time.Sleep(ms); return nil })
			})
			assert.EqualValues(r.T, budget, ran.Load())
		})
	}
}

func TestSleepLongerThanTheWindowStillProbesAgain(t *testing.T) {
	withCommand(t, seawall.Config{Sleep: time.Minute}, func(r rig) {
		r.trip()
		for range 3 {
			time.Sleep(time.Minute - 1)
			require.ErrorIs(r.T, r.Run(r.Context(), succeed), seawall.ErrOpen)
			time.Sleep(time.Nanosecond)
			require.Equal(r.T, errDown, r.Run(r.Context(), fail))
			r.is(breaker.Open)
		}
	})
}

func TestModes(t *testing.T) {
	withCommand(t, seawall.Config{}, func(r rig) {
		require.NoError(r.T, r.Force(seawall.ForcedOpen))
		for range 100 {
			require.EqualError(r.T, r.Run(r.Context(), succeed), "seawall: c: circuit forced open")
			time.Sleep(500 * ms)
		}
		require.NoError(r.T, r.Force(seawall.Disabled))
		r.repeat(30, fail)
		r.is(breaker.Disabled)
		require.NoError(r.T, r.Force(seawall.ForcedClosed))
		r.repeat(30, fail)
		assert.Equal(r.T, 60, r.total(stream.Failure))
		require.NoError(r.T, r.Force(0))
		r.is(breaker.Open)
	})
}

func TestStreakTripsASlowCaller(t *testing.T) {
	withCommand(t, seawall.Config{Streak: 15}, func(r rig) {
		for _, fn := range []func(context.Context) error{fail, fail, succeed} {
			r.repeat(1, fn)
		}
		for range 15 {
			r.is(breaker.Closed)
			time.Sleep(time.Second)
			r.repeat(1, fail)
		}
		assert.Equal(r.T, breaker.Reason{Cause: breaker.ErrorStreak, Count: 15, Of: 15, Threshold: 15}, r.Status().Breaker.Reason)
	})
}

func TestSlowCallsTrip(t *testing.T) {
	withCommand(t, seawall.Config{SlowCall: 100 * ms, SlowPercent: 25}, func(r rig) {
		r.repeat(30, succeed)
		for range 10 {
			r.is(breaker.Closed)
			r.repeat(1, func(context.Context) error { time.Sleep(100 * ms); return nil })
		}
		assert.ErrorContains(r.T, r.Run(r.Context(), succeed), "(10 of 40 calls were slow)")
	})
}

func TestCustomRuleSeesPercentilesAndMayCallBackOrPanic(t *testing.T) {
	withCommand(t, seawall.Config{}, func(r rig) {
		require.NoError(r.T, r.Configure(seawall.Config{Trip: func(s health.Snapshot) bool {
			if r.Status().Errors == 1 && s.Calls == 1 {
				panic("bad rule")
			}
			return s.Percentile(99) > 300*ms
		}}))
		require.Equal(r.T, errDown, r.Run(r.Context(), fail))
		assert.Contains(r.T, r.log.String(), "bad rule")
		r.repeat(1, func(context.Context) error { time.Sleep(400 * ms); return nil })
		time.Sleep(500 * ms)
		synctest.Wait()
		assert.Equal(r.T, breaker.CustomRule, r.Status().Breaker.Reason.Cause)
	})
}

func TestProbeThatHangsAdmitsNoSecondAtItsTimeout(t *testing.T) {
	for range 50 {
		withCommand(t, seawall.Config{}, func(r rig) {
			r.trip()
			time.Sleep(5 * time.Second)
			release := r.hold()
			time.Sleep(time.Second)
			require.ErrorIs(r.T, r.Run(r.Context(), succeed), seawall.ErrOpen)
			_ = release(nil)
		})
	}
}

func TestTripRuleMayForceItsCommand(t *testing.T) {
	withCommand(t, seawall.Config{}, func(r rig) {
		require.NoError(r.T, r.Configure(seawall.Config{Trip: func(health.Snapshot) bool { return r.Force(seawall.ForcedOpen) != nil }}))
		r.repeat(1, fail)
		r.is(breaker.ForcedOpen)
		time.Sleep(time.Minute)
	})
}

func TestTripRuleThatBlocksHoldsUpNothing(t *testing.T) {
	stuck := func(r rig) seawall.Config {
		return seawall.Config{Trip: func(health.Snapshot) bool { <-r.Context().Done(); return false }}
	}
	withCommand(t, seawall.Config{}, func(r rig) {
		require.NoError(r.T, r.Configure(stuck(r)))
		var snapshots atomic.Int32
		subscribe(r, r.eng.MustDefine("other", seawall.Config{}).Snapshots(), func(health.Snapshot) { snapshots.Add(1) })
		r.repeat(1, succeed)
		time.Sleep(10*time.Second + ms)
		assert.EqualValues(r.T, 20, snapshots.Load())
		r.trip()
		r.eng.Close()
	})
}

func TestCommandThatIsCalledInsideItselfRecovers(t *testing.T) {
	for _, policy := range []seawall.Policy{seawall.Standard, seawall.Adaptive} {
		withCommand(t, seawall.Config{Policy: policy}, func(r rig) {
			r.trip()
			time.Sleep(5 * time.Second)
			for range 10 {
				require.NoError(r.T, r.Run(r.Context(), func(ctx context.Context) error {
					return r.Run(ctx, func(ctx context.Context) error { return r.Run(ctx, succeed) })
				}))
			}
			r.is(breaker.Closed)

			r.repeat(100, fail)
			r.is(breaker.Open)
			time.Sleep(5 * time.Second)
			r.repeat(20, func(context.Context) error { return r.Run(context.Background(), succeed) })
			r.is(breaker.Closed)
		})
	}
}

func TestWindowOfCallsAgreesWithAListOfThem(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		size, percent := 1+random.IntN(40), 30+random.IntN(60)
		withCommand(t, seawall.Config{WindowCalls: size, ErrorPercent: percent}, func(r rig) {
			var failed []bool
			for n := 0; r.State() == breaker.Closed; n++ {
				time.Sleep(time.Duration(random.IntN(3)) * 20 * time.Second)
				failed = append(failed, random.IntN(100) < n)
				r.repeat(1, map[bool]func(context.Context) error{true: fail, false: succeed}[failed[n]])
				last := failed[max(len(failed)-size, 0):]
				errors := len(slices.DeleteFunc(slices.Clone(last), func(f bool) bool { return !f }))
				require.Equal(r.T, len(last) >= min(size, 20) && 100*errors >= percent*len(last), r.State() == breaker.Open, "seed %d", seed)
			}
			time.Sleep(5 * time.Second)
			r.repeat(1, succeed)
			assert.Equal(r.T, health.Tally{Calls: 1}, r.Snapshot().Tally)
		})
	}
}

func TestForcedClosedCountsWhatTheCircuitWouldHaveRefused(t *testing.T) {
	withCommand(t, seawall.Config{Mode: seawall.ForcedClosed}, func(r rig) {
		r.repeat(30, fail)
		r.repeat(5, succeed)
		time.Sleep(5 * time.Second)
		r.repeat(100, succeed) // the first is the probe, which would have closed the circuit
		assert.Equal(r.T, []int{15, 10, 135}, []int{r.total(stream.WouldRefuse), r.total(stream.WouldRefuseError), r.total(stream.Executed)})
		assert.Empty(r.T, r.Status().Breaker.Recent)
		require.NoError(r.T, r.Force(seawall.Auto))
		r.is(breaker.Closed)
	})
}

func TestCircuitSleepsForAsLongAsItsErrorsAsk(t *testing.T) {
	for _, policy := range []seawall.Policy{seawall.Standard, seawall.Adaptive} {
		for asked, want := range map[time.Duration]time.Duration{time.Second: time.Second, time.Minute: time.Minute, time.Hour: 5 * time.Minute} {
			withCommand(t, seawall.Config{Policy: policy}, func(r rig) {
				r.repeat(20, func(context.Context) error { return fmt.Errorf("get: %w", seawall.RetryAfter(errDown, asked)) })
				assert.Equal(r.T, want, time.Until(r.Status().Breaker.NextProbe))
				time.Sleep(want)
				r.repeat(1, fail)
				assert.LessOrEqual(r.T, time.Until(r.Status().Breaker.NextProbe), 5*time.Second)
			})
		}
	}
}

func TestResetClosesTheCircuitAndKeepsTheCounts(t *testing.T) {
	withCommand(t, seawall.Config{}, func(r rig) {
		r.repeat(19, fail)
		r.Reset()
		r.repeat(19, fail)
		r.is(breaker.Closed)
		r.repeat(1, fail)
		r.is(breaker.Open)
		r.Reset()
		r.is(breaker.Closed)
		assert.Equal(r.T, 39, r.total(stream.Failure))
	})
}

func TestSlowTripRuleDelaysNoOtherTimeout(t *testing.T) {
	withCommand(t, seawall.Config{Timeout: 99 * ms, Isolation: seawall.Goroutine}, func(r rig) {
		ruled := r.eng.MustDefine("ruled", seawall.Config{Timeout: 99 * ms, Trip: func(health.Snapshot) bool { time.Sleep(50 * ms); return false }})
		for range 10 {
			_, err := ruled.Begin(r.Context())
			require.NoError(r.T, err)
		}
		start := time.Now()
		r.repeat(1, after(time.Second, nil))
		assert.Equal(r.T, 99*ms, time.Since(start))
		time.Sleep(time.Minute)
	})
}
