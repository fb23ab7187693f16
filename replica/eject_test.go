package replica_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/internal/label"
	"github.com/seawall-go/seawall/stream"
)

var client = seawall.Config{Role: seawall.Client}

func TestAnEjectionHasAReasonOfItsOwn(t *testing.T) {
	simulate(t, 1, 3, seawall.Config{}, func(t *testing.T, c *cluster) {
		c.set(fails, "0")
		c.run(150, 2*time.Second)
		trip := c.command("0").Status().Breaker.Trip
		assert.Equal(t, breaker.Outlier, trip.Reason.Cause)
		assert.Equal(t, "it kept failing while other replicas answered", trip.Reason.String())
		assert.NotEmpty(t, trip.Causes)
	})
}

func TestLightTrafficEjectsADeadReplicaAndKeepsItOut(t *testing.T) {
	for name, fault := range map[string]behavior{"fails": fails, "refuses": refuses, "hangs": hangs} {
		for _, rate := range []float64{3, 10} {
			simulate(t, 1, 3, client, func(t *testing.T, c *cluster) {
				c.run(rate, 10*time.Second)
				c.set(fault, "0")
				got := c.run(rate, 5*time.Minute)
				t.Log(name, rate, got.lost, got.visits)
				assert.True(t, c.command("0").State().Refusing(), "%s at %v", name, rate)
				assert.Zero(t, c.command("0").Status().Breaker.Entered[breaker.Closed])
				// Probes come at random: one that fails loses about 32 calls, give or take 4.
				assert.LessOrEqual(t, got.lost, map[string]int{"fails": 40, "hangs": 7}[name], "%s at %v", name, rate)

				c.set(healthy, "0")
				c.run(rate, 3*time.Minute)
				assert.InDelta(t, 0.33, c.run(rate, 2*time.Minute).share("0"), 0.1)
			})
		}
	}
}

func TestProbingAHungReplicaCostsARepeatableCallLittle(t *testing.T) {
	for _, cfg := range []seawall.Config{client, {Timeout: 15 * time.Second, Attempts: 2}} {
		simulate(t, 1, 3, cfg, func(t *testing.T, c *cluster) {
			c.reads = cfg.Attempts == 0
			c.run(3, 10*time.Second)
			c.set(hangs, "0")
			got := c.run(3, 5*time.Minute)
			assert.LessOrEqual(t, got.lost, 2, "those that were sent before the first timeout")
			assert.Greater(t, c.command("0").Status().Breaker.Probes.Failed, uint64(5))

			c.set(healthy, "0")
			c.run(3, 90*time.Second)
			assert.Equal(t, breaker.Closed, c.command("0").State())
		})
	}
}

func TestReadsDoTheProbingOfAHungReplicaForWrites(t *testing.T) {
	simulate(t, 1, 2, client, func(t *testing.T, c *cluster) {
		c.reads, c.writes = true, 0.5
		c.run(20, 5*time.Second)
		c.set(hangs, "0")
		c.run(20, 90*time.Second)
		assert.Zero(t, c.run(20, 3*time.Minute).lost)
	})
}

func TestABusyServiceRisksOneWriteAtATimeOnAHungReplica(t *testing.T) {
	simulate(t, 1, 2, seawall.Config{Timeout: 15 * time.Second}, func(t *testing.T, c *cluster) {
		c.set(takes(3*time.Second), "1")
		c.set(hangs, "0")
		c.run(20, 30*time.Second)
		assert.InDelta(t, 3, c.run(20, 3*time.Minute).visits["0"], 1)
	})
}

func TestAProbeThatCannotBeRepeatedIsSentOnceAndNotCut(t *testing.T) {
	simulate(t, 1, 2, client, func(t *testing.T, c *cluster) {
		c.set(fails, "0")
		c.run(100, 2*time.Second)
		c.set(takes(5*time.Second), "0")
		got := c.run(100, 20*time.Second)
		assert.Equal(t, got.calls, got.visits["0"]+got.visits["1"])
		assert.Equal(t, breaker.Closed, c.command("0").State())
	})
}

func TestALateAnswerBringsAReplicaBack(t *testing.T) {
	simulate(t, 1, 2, client, func(t *testing.T, c *cluster) {
		c.run(100, time.Second)
		c.set(takes(40*time.Second), "0")
		time.AfterFunc(25*time.Second, func() {
			status := c.command("0").Status()
			assert.True(t, status.Breaker.State.Refusing())
			assert.NotZero(t, status.InFlight)
		})
		c.run(300, 16*time.Second)
		status := c.command("0").Status()
		assert.Equal(t, breaker.Closed, status.Breaker.State)
		assert.Equal(t, status.Total.Of(stream.Timeout), status.Total.Of(stream.Late))
		assert.Zero(t, status.Load)
	})
}

// labelCalls gives a share of the calls the bad label, in bursts, and has every replica treat those with fault.
func labelCalls(c *cluster, random *rand.Rand, share float64, byTenant bool, fault behavior) {
	var left int
	var bad bool
	c.label = func(ctx context.Context) context.Context {
		if left--; left <= 0 {
			left, bad = 1+random.IntN(12), random.Float64() < share
		}
		tenant, operation := strconv.Itoa(random.IntN(1000)), strconv.Itoa(random.IntN(5))
		if bad && byTenant {
			tenant = "bad"
		} else if bad {
			operation = "bad"
		}
		return seawall.WithOperation(seawall.WithTenant(ctx, tenant), "POST", operation, strconv.Itoa(random.Int()))
	}
	c.set(func(ctx context.Context, luck float64) error {
		if labels := ctx.Value(callerKey{}).(context.Context); label.TenantOf(labels) == "bad" || label.OperationOf(labels)[1] == "bad" {
			return fault(ctx, luck)
		}
		return healthy(ctx, luck)
	}, c.Addresses()...)
}

func TestAnOperationOrTenantThatFailsEverywhereEjectsNoReplica(t *testing.T) {
	for seed := range uint64(24) {
		random := rand.New(rand.NewPCG(seed, 3))
		n, rate, share := 2+random.IntN(4), []float64{3, 30, 500}[seed%3], []float64{0.02, 0.2, 0.65, 0.95}[seed%4]
		fault := []behavior{fails, hangs}[random.IntN(2)]
		simulate(t, seed, n, seawall.Config{Mode: []seawall.Mode{seawall.Auto, seawall.Disabled}[random.IntN(2)]}, func(t *testing.T, c *cluster) {
			c.run(rate, time.Duration(50/rate*float64(time.Second)))
			labelCalls(c, random, share, seed >= 12, fault)
			c.run(rate, time.Duration(600/rate*float64(time.Second)))
			for _, address := range addresses(n) {
				assert.Zero(t, c.opened(address), "seed %d", seed)
			}
		})
	}
}

func TestADeadReplicaIsEjectedWhateverTheLabels(t *testing.T) {
	for _, share := range []float64{0, 0.2} {
		simulate(t, 1, 3, seawall.Config{}, func(t *testing.T, c *cluster) {
			labelCalls(c, rand.New(rand.NewPCG(1, 1)), share, false, fails)
			c.run(100, time.Second)
			c.set(fails, "0")
			c.run(100, 10*time.Second)
			assert.NotZero(t, c.opened("0"), share)
			assert.Zero(t, c.opened("1")+c.opened("2"), share)
		})
	}
}

func TestAReplicaWhoseStreamsBreakLosesItsShare(t *testing.T) {
	for _, age := range []time.Duration{10 * time.Millisecond, 4 * time.Second, 30 * time.Second} {
		for _, rate := range []float64{3, 30} {
			simulate(t, 1, 3, client, func(t *testing.T, c *cluster) {
				c.stream(takes(2*age), "1", "2")
				c.stream(breaksAfter(age), "0")
				c.run(rate, max(2*age, 10*time.Second))
				got := c.run(rate, max(10*age, time.Minute))
				name := fmt.Sprint(age, " at ", rate)
				t.Log(name, got.share("0"))
				assert.Less(t, got.share("0"), 0.15, name)
				assert.NotZero(t, c.opened("0"), name)
				assert.Zero(t, c.opened("1")+c.opened("2")+c.serviceOpened(), name)
			})
		}
	}
}

func TestAFewBreaksAmongManyHealthyStreamsEjectNothing(t *testing.T) {
	simulate(t, 1, 3, client, func(t *testing.T, c *cluster) {
		var streams atomic.Int32
		breaks := time.Now().Add(time.Minute)
		c.stream(takes(time.Hour), "1", "2")
		c.stream(func(ctx context.Context, luck float64) error {
			if streams.Add(1) <= 5 {
				return breaksAfter(time.Until(breaks))(ctx, luck)
			}
			return takes(time.Hour)(ctx, luck)
		}, "0")
		c.run(1, 2*time.Minute)
		require.EqualValues(t, 5, c.command("0").Snapshot().Total.Of(stream.Broken))
		assert.Zero(t, c.opened("0"))
	})
}

func TestStreamsThatBreakEverywhereEjectNothing(t *testing.T) {
	simulate(t, 1, 3, seawall.Config{Mode: seawall.Disabled}, func(t *testing.T, c *cluster) {
		c.stream(breaksAfter(4*time.Second), addresses(3)...)
		c.run(30, time.Minute)
		assert.Zero(t, c.opened("0")+c.opened("1")+c.opened("2"))
	})
}

func TestADrillCanFailOneReplica(t *testing.T) {
	simulate(t, 1, 3, seawall.Config{}, func(t *testing.T, c *cluster) {
		require.NoError(t, c.eng.SetOverride(seawall.Override{Command: "orders@0", Config: seawall.Config{InjectErrors: 100}, Expires: time.Now().Add(time.Hour)}))
		assert.Zero(t, c.run(150, 2*time.Second).visits["0"])
		assert.NotZero(t, c.opened("0"))
	})
}
