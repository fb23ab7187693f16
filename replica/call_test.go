package replica_test

import (
	"context"
	"database/sql"
	"io"
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/health"
	"github.com/seawall-go/seawall/internal/limit"
	"github.com/seawall-go/seawall/replica"
	"github.com/seawall-go/seawall/stream"
)

func TestEachRetryGoesToAnotherReplica(t *testing.T) {
	simulate(t, 1, 3, seawall.Config{Attempts: 4, RetryPercent: seawall.Off, Mode: seawall.Disabled}, func(t *testing.T, c *cluster) {
		for range 50 {
			var visited []string
			_, err := replica.Do(t.Context(), c.Set, func(_ context.Context, address string) (int, error) {
				visited = append(visited, address)
				return 0, errDown
			})
			require.ErrorIs(t, err, errDown)
			require.Len(t, visited, 4, "the last has to repeat one")
			require.ElementsMatch(t, addresses(3), visited[:3])
		}
		assert.Zero(t, c.opened("0")+c.opened("1")+c.opened("2"), "the request was at fault")
	})
}

func TestAnUnsentRequestGoesElsewhereAndIsNoErrorOfTheService(t *testing.T) {
	simulate(t, 1, 3, seawall.Config{}, func(t *testing.T, c *cluster) {
		c.set(refuses, "0", "1")
		got := c.run(150, 5*time.Second)
		assert.Zero(t, got.lost)
		total := c.Service().Snapshot().Total
		assert.EqualValues(t, got.calls, total.Of(stream.Success))
		assert.Zero(t, total.Of(stream.Failure)+total.Of(stream.Retry)+total.Of(stream.ShortCircuited))
		assert.NotZero(t, c.opened("0"))
	})
}

func TestOurOwnLackOfDescriptorsEjectsNobody(t *testing.T) {
	simulate(t, 1, 3, seawall.Config{}, func(t *testing.T, c *cluster) {
		c.set(func(context.Context, float64) error { return replica.Failover(syscall.EMFILE) }, "0")
		assert.Zero(t, c.run(150, 5*time.Second).lost)
		assert.Zero(t, c.opened("0"))
	})
}

func TestReplicasAreJudgedWithNoTimeoutAndInsideAnotherCall(t *testing.T) {
	simulate(t, 1, 2, seawall.Config{Timeout: seawall.Off}, func(t *testing.T, c *cluster) {
		c.set(fails, "0", "1")
		require.NoError(t, c.eng.MustDefine("outer", seawall.Config{}).Run(t.Context(), func(ctx context.Context) error {
			_, _ = replica.Do(ctx, c.Set, c.serve)
			return nil
		}))
		assert.EqualValues(t, 1, c.command("0").Snapshot().Errors+c.command("1").Snapshot().Errors)
	})
}

func TestAnEjectedReplicaIsTheLastResort(t *testing.T) {
	simulate(t, 1, 2, seawall.Config{}, func(t *testing.T, c *cluster) {
		c.set(refuses, "0")
		c.run(150, 10*time.Second)
		require.Equal(t, breaker.Open, c.command("0").State())
		c.set(healthy, "0")
		c.set(refuses, "1")
		assert.Zero(t, c.run(150, 15*time.Second).lost)
	})
}

func TestWhenEveryReplicaIsDownTheServiceOpens(t *testing.T) {
	simulate(t, 1, 100, seawall.Config{}, func(t *testing.T, c *cluster) {
		c.set(refuses, addresses(100)...)
		require.ErrorIs(t, c.call(), errDown)
		assert.Len(t, c.seen.visits, limit.Failovers)
		c.run(100, time.Second)
		assert.Equal(t, breaker.Open, c.Service().State())
	})
}

func TestAFullReplicaPassesCallsOn(t *testing.T) {
	simulate(t, 1, 2, seawall.Config{}, func(t *testing.T, c *cluster) {
		require.NoError(t, c.eng.Override("orders@0", seawall.Config{MaxConcurrent: 1}))
		got := c.run(1000, time.Second)
		assert.Zero(t, got.lost)
		assert.Less(t, got.share("0"), 0.1)
	})
}

func TestARetryAfterIsWaitedForOnlyOnceEveryReplicaHasBeenTried(t *testing.T) {
	simulate(t, 1, 2, seawall.Config{Attempts: 3, Backoff: seawall.Zero, RetryPercent: seawall.Off}, func(t *testing.T, c *cluster) {
		busy := func(context.Context, float64) error { return seawall.RetryAfter(errDown, 5*time.Second) }
		c.set(busy, "0", "1")
		require.Error(t, c.call())
		assert.Equal(t, map[string]int{"0": 1, "1": 1}, c.seen.visits)

		c.set(healthy, "1")
		got := c.run(100, time.Second)
		assert.NotZero(t, got.visits["0"])
		assert.Zero(t, got.lost)
	})
}

func TestOnlyAReplicaThatIsNotTheLastHasAConnectLimit(t *testing.T) {
	simulate(t, 1, 3, seawall.Config{Timeout: time.Minute}, func(t *testing.T, c *cluster) {
		c.run(100, time.Second)
		var limits []time.Duration
		var last string
		guard, err := c.Service().Begin(t.Context())
		require.NoError(t, err)
		err = c.NewCall(t.Context(), c.Service()).Attempt(guard.Context(), guard, false, func(_ context.Context, address string, limit time.Duration) error {
			if limits, last = append(limits, limit), address; limit == 0 {
				return nil
			}
			time.Sleep(limit)
			return replica.Failover(os.ErrDeadlineExceeded)
		})
		require.NoError(t, guard.End(err))
		assert.Equal(t, []time.Duration{200 * time.Millisecond, 200 * time.Millisecond, 0}, limits)
		assert.Less(t, c.command(last).Snapshot().Percentile(100), 50*time.Millisecond, "the wait for the others is not its latency")
	})
}

func TestAnOpenResultWithNoTimeoutEndsWithItsCaller(t *testing.T) {
	simulate(t, 1, 2, seawall.Config{Timeout: seawall.Off}, func(t *testing.T, c *cluster) {
		caller, leave := context.WithCancel(t.Context())
		var work context.Context
		_, err := replica.Do(caller, c.Set, func(ctx context.Context, _ string) (io.Closer, error) {
			work = ctx //nolint:fatcontext // it is only looked at
			return io.NopCloser(nil), nil
		})
		require.NoError(t, err)
		time.Sleep(time.Hour)
		require.NoError(t, work.Err())
		leave()
		assert.Error(t, work.Err())
	})
}

func TestADefaultTripRuleDoesNotReachReplicas(t *testing.T) {
	eng := seawall.New(&seawall.Options{Defaults: seawall.Config{Trip: func(health.Snapshot) bool { return true }}})
	defer eng.Close()
	set, err := replica.New(eng.MustDefine("orders", seawall.Config{}), "a")
	require.NoError(t, err)
	defer set.Close()
	assert.Nil(t, eng.Command("orders@a").Settings().Trip)
}

func TestImpatientCallersEjectNobodyYetAvoidAHungReplica(t *testing.T) {
	simulate(t, 1, 3, seawall.Config{}, func(t *testing.T, c *cluster) {
		c.run(100, 2*time.Second)
		c.set(hangs, "0")
		c.patience = 30 * time.Millisecond
		assert.Less(t, c.run(100, 10*time.Second).lost, 25, "of 1,000")
		assert.Zero(t, c.opened("0"))
	})
}

func TestANewReplicaIsJudgedByTheRecordOfItsService(t *testing.T) {
	simulate(t, 1, 2, seawall.Config{Timeout: time.Minute}, func(t *testing.T, c *cluster) {
		c.set(takes(3*time.Second), "0", "1", "new")
		c.run(20, 10*time.Second)
		require.NoError(t, c.Update("0", "1", "new"))
		c.patience = 1500 * time.Millisecond
		require.NotZero(t, c.run(50, 10*time.Second).visits["new"])
		assert.Zero(t, c.command("new").Snapshot().Total.Of(stream.Timeout))
	})
}

func TestAReplicaThatIsForcedOpenGetsNoCalls(t *testing.T) {
	simulate(t, 1, 2, seawall.Config{}, func(t *testing.T, c *cluster) {
		require.NoError(t, c.command("0").Force(seawall.ForcedOpen))
		got := c.run(100, time.Second)
		assert.Zero(t, got.lost+got.visits["0"])

		require.NoError(t, c.command("1").Force(seawall.ForcedOpen))
		got = c.run(100, time.Second)
		assert.Equal(t, got.calls, got.shed)
		assert.Empty(t, got.visits)
		assert.Zero(t, c.Service().Snapshot().Errors)
		answer, err := replica.Do(t.Context(), c.Set, c.serve, seawall.FallbackValue("fallback"))
		require.NoError(t, err)
		assert.Equal(t, "fallback", answer)

		require.NoError(t, c.command("0").Force(0))
		assert.NoError(t, c.call())
	})
}

func TestAnswersEjectNobody(t *testing.T) {
	for _, answer := range []error{seawall.BadRequest(errDown), sql.ErrNoRows, errDown} {
		simulate(t, 1, 2, seawall.Config{Classify: seawall.Answers(errDown)}, func(t *testing.T, c *cluster) {
			c.set(func(context.Context, float64) error { return answer }, "0")
			c.run(100, 5*time.Second)
			assert.Zero(t, c.command("0").Snapshot().Total.Of(stream.Failure), answer)
		})
	}
}

func TestCallersWhoWaitLongEjectAHungReplica(t *testing.T) {
	simulate(t, 1, 3, seawall.Config{Timeout: time.Minute}, func(t *testing.T, c *cluster) {
		c.run(150, 2*time.Second)
		c.set(hangs, "0")
		c.patience = 500 * time.Millisecond
		c.run(300, 10*time.Second)
		assert.NotZero(t, c.opened("0"))
		assert.NotZero(t, c.command("0").Snapshot().Total.Of(stream.Timeout))
	})
}

func TestHedgesGoElsewhereAndTheirLosersEjectNobody(t *testing.T) {
	simulate(t, 1, 3, seawall.Config{Hedge: 200 * time.Millisecond}, func(t *testing.T, c *cluster) {
		c.run(100, 2*time.Second)
		c.set(hangs, "0")
		got := c.run(100, 10*time.Second)
		assert.Zero(t, got.lost)
		assert.Less(t, got.share("0"), 0.03)
		total := c.command("0").Snapshot().Total
		assert.EqualValues(t, got.visits["0"], total.Of(stream.Canceled))
		assert.Zero(t, total.Of(stream.Timeout)+total.Of(stream.Failure))
	})
}

func TestAPanicOrAnOverrunStillEndsTheReplicasCall(t *testing.T) {
	simulate(t, 1, 1, seawall.Config{}, func(t *testing.T, c *cluster) {
		c.set(func(context.Context, float64) error { panic("oops") }, "0")
		require.Panics(t, func() { _ = c.call() })
		assert.EqualValues(t, 1, c.command("0").Snapshot().Total.Of(stream.Failure))

		c.set(func(context.Context, float64) error { return wait(t.Context(), time.Minute) }, "0")
		go func() { _ = c.call() }()
		time.Sleep(2 * time.Second)
		synctest.Wait()
		assert.EqualValues(t, 1, c.command("0").Snapshot().Total.Of(stream.Timeout))
		time.Sleep(time.Minute)
		assert.Zero(t, c.command("0").Snapshot().InFlight)
	})
}
