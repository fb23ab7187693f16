package seawall_test

import (
	"context"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/stream"
)

// A fate is how long a call takes, and what it returns.
type fate struct {
	takes time.Duration
	err   error
}

var (
	well     = fate{20 * ms, nil}
	broken   = fate{2 * ms, errDown}
	stuck    = fate{time.Hour, errDown}
	notFound = fate{20 * ms, seawall.BadRequest(errDown)}
)

// Each case has trouble from 10 s to 12 s, or a share of odd calls throughout. From 20 s on, hardly a
// call that would have worked may be refused.
func TestAdaptiveLeavesAWellDependencyAlone(t *testing.T) {
	for name, c := range map[string]struct {
		timeout             time.Duration
		burst               int
		trouble, later, odd fate
		oddShare            float64
	}{
		"bursts, after an outage":            {burst: 50, trouble: broken},
		"bursts, after a pause":              {burst: 50, trouble: fate{600 * ms, nil}},
		"bursts with slow errors":            {burst: 50, odd: fate{60 * ms, errDown}, oddShare: 0.1},
		"bursts with some hangs":             {burst: 50, odd: stuck, oddShare: 0.02},
		"a tenth hang":                       {odd: stuck, oddShare: 0.1},
		"a few hang, with a long timeout":    {timeout: 15 * time.Second, odd: stuck, oddShare: 0.01},
		"after calls that never return":      {timeout: seawall.Off, trouble: stuck},
		"only bad requests, after an outage": {trouble: broken, later: notFound},
		"five times slower, after a spike":   {trouble: fate{500 * ms, nil}, later: fate{100 * ms, nil}},
		"twenty times slower for good":       {trouble: fate{400 * ms, nil}, later: fate{400 * ms, nil}},
	} {
		t.Run(name, func(t *testing.T) {
			withCommand(t, seawall.Config{Policy: seawall.Adaptive, Timeout: c.timeout}, func(r rig) {
				random, start := rand.New(rand.NewPCG(1, 2)), time.Now()
				ctx, cancel := context.WithCancel(r.Context())
				var wg sync.WaitGroup
				var good, lost atomic.Int32
				for at := time.Duration(0); at < 40*time.Second; at = time.Since(start) {
					for range max(c.burst, 1) {
						f := well
						switch {
						case random.Float64() < c.oddShare:
							f = c.odd
						case at >= 12*time.Second && c.later.takes > 0:
							f = c.later
						case at >= 10*time.Second && at < 12*time.Second && c.trouble.takes > 0:
							f = c.trouble
						}
						f.takes = time.Duration(float64(f.takes) * math.Exp(0.2*random.NormFloat64()))
						wg.Go(func() {
							ran := f.meet(ctx, r.Command)
							if at >= 20*time.Second && (f.err == nil || seawall.IsBadRequest(f.err)) {
								if good.Add(1); !ran {
									lost.Add(1)
								}
							}
						})
					}
					time.Sleep(max(time.Duration(c.burst)*10*ms, time.Duration(random.ExpFloat64()*float64(5*ms))))
				}
				cancel()
				wg.Wait()
				assert.Less(r.T, lost.Load(), good.Load()/200)
			})
		})
	}
}

func (f fate) meet(ctx context.Context, cmd *seawall.Command) (ran bool) {
	_ = cmd.Run(ctx, func(ctx context.Context) error {
		ran = true
		return f.play(ctx)
	})
	return ran
}

func TestAdaptiveIsNotFooledByRacingSnapshots(t *testing.T) {
	withCommand(t, seawall.Config{Policy: seawall.Adaptive}, func(r rig) {
		var calls atomic.Int32
		together(64, func(int) {
			r.repeat(1000, func(context.Context) error {
				if calls.Add(1)%10 == 0 {
					return errDown
				}
				return nil
			})
		})
		assert.Empty(r.T, r.Status().Breaker.Recent)
	})
}

func TestAdaptiveOpensWithinThirtyErrorsButNotOnAFanOutWithSome(t *testing.T) {
	withCommand(t, seawall.Config{Policy: seawall.Adaptive}, func(r rig) {
		for range 20 {
			together(100, func(i int) {
				time.Sleep(time.Duration(i)) // or the scheduler could put the errors in a row, which is a burst
				r.repeat(1, func(context.Context) error {
					if i%10 == 0 {
						time.Sleep(2 * ms)
						return errDown
					}
					time.Sleep(20 * ms)
					return nil
				})
			})
			time.Sleep(777 * ms)
		}
		require.Zero(r.T, r.total(stream.ShortCircuited))
		require.Zero(r.T, r.Status().Breaker.Entered[breaker.Open])

		r.repeat(30, fail)
		assert.Regexp(r.T, `\(\d+ of the last \d+ calls failed, against a usual \d+%\)`, r.Run(r.Context(), succeed))
	})
}

func TestAdaptiveSettlesWhenUnderHalfOfCallsFail(t *testing.T) {
	for seed := range uint64(5) {
		withCommand(t, seawall.Config{Policy: seawall.Adaptive}, func(r rig) {
			random := rand.New(rand.NewPCG(seed, 0))
			for i := range 14_000 {
				fn := succeed
				if i >= 2000 && random.Float64() < 0.4 {
					fn = fail
				}
				r.repeat(1, fn)
				time.Sleep(5 * ms)
			}
			assert.Less(r.T, r.total(stream.ShortCircuited), 60, "0.5% of those that met the errors")
		})
	}
}

func TestAdaptiveSleepsBrieflyAfterAnyNewTrip(t *testing.T) {
	withCommand(t, seawall.Config{Policy: seawall.Adaptive, Streak: 2}, func(r rig) {
		for range 2 {
			for range 1000 {
				r.repeat(1, succeed)
				time.Sleep(5 * ms)
			}
			r.repeat(2, fail)
			r.is(breaker.Open)
			assert.Less(r.T, time.Until(r.Status().Breaker.NextProbe), 50*ms)
		}
	})
}

func TestChangeOfPolicyStartsTheTrialAfresh(t *testing.T) {
	withCommand(t, seawall.Config{Policy: seawall.Adaptive}, func(r rig) {
		r.trip()
		time.Sleep(5 * time.Second)
		r.repeat(2, succeed)
		r.repeat(1, fail)
		r.is(breaker.HalfOpen)
		require.NoError(r.T, r.Configure(seawall.Config{}))
		r.repeat(1, succeed)
		r.is(breaker.Closed)
	})
}
