package replica_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/breaker"
)

var faults = map[string]behavior{
	"hangs": hangs, "fails fast": fails, "is slow": takes(500 * time.Millisecond), "is flaky": failsSome(0.3),
}

func TestABadReplicaCostsFewCallsAndGetsItsShareBack(t *testing.T) {
	for name, fault := range faults {
		for _, n := range []int{2, 3, 10, 200} {
			t.Run(fmt.Sprintf("one of %d %s", n, name), func(t *testing.T) {
				simulate(t, uint64(n), n, seawall.Config{}, func(t *testing.T, c *cluster) {
					c.run(150, 2*time.Second)
					c.set(fault, "0")
					during := c.run(150, 8*time.Second)
					t.Log("lost", during.lost)
					assert.LessOrEqual(t, during.lost, 25, "of 1,200")
					assert.Zero(t, c.serviceOpened())

					if c.set(healthy, "0"); n <= 3 {
						c.run(50, 30*time.Second)
						assert.InDelta(t, 1/float64(n), c.run(150, 5*time.Second).share("0"), 0.1)
					}
				})
			})
		}
	}
}

func TestAReplicaThatIsBadFromTheStartIsAvoided(t *testing.T) {
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			simulate(t, 1, 2, seawall.Config{}, func(t *testing.T, c *cluster) {
				c.set(fault, "0")
				for range 500 { // one at a time, so that load tells nothing
					_ = c.call()
				}
				assert.Less(t, c.seen.lost, 25)
			})
		})
	}
}

func TestHungReplicasGetFewCallsBeforeAnyTimesOut(t *testing.T) {
	simulate(t, 1, 5, client, func(t *testing.T, c *cluster) {
		c.run(10, 5*time.Second)
		c.set(hangs, "0", "1")
		c.set(fails, "2")
		got := c.run(10, 14*time.Second)
		assert.LessOrEqual(t, got.visits["0"]+got.visits["1"], 3)
	})
}

func TestASlowReplicaIsAvoidedButNotEjected(t *testing.T) {
	simulate(t, 1, 3, seawall.Config{}, func(t *testing.T, c *cluster) {
		c.set(takes(100*time.Millisecond), "0", "1")
		c.run(100, 2*time.Second)
		assert.Greater(t, c.run(100, 10*time.Second).share("2"), 0.95)
		assert.Zero(t, c.opened("0")+c.opened("1"))
	})
}

func TestOnePauseDoesNotTurnCallsAway(t *testing.T) {
	simulate(t, 1, 2, seawall.Config{}, func(t *testing.T, c *cluster) {
		c.run(1000, time.Second)
		resumes := time.Now().Add(100 * time.Millisecond)
		c.set(func(ctx context.Context, luck float64) error {
			_ = wait(ctx, time.Until(resumes))
			return healthy(ctx, luck)
		}, "0")
		c.run(1000, 100*time.Millisecond)
		assert.Greater(t, c.run(1000, 500*time.Millisecond).share("0"), 0.4)
	})
}

// Whatever the replicas share, be it errors from bad requests or a long tail, none is singled out.
func TestEqualReplicasShareTheCallsAndNoneIsEjected(t *testing.T) {
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 1))
		n, rate := 2+random.IntN(5), 20+random.Float64()*2000
		errorShare := []float64{0, 0.01, 0.1, 0.5, 0.9, 1}[seed%6]
		tailShare := []float64{0, 0.02, 0.3}[random.IntN(3)]
		simulate(t, seed, n, seawall.Config{Mode: seawall.Disabled}, func(t *testing.T, c *cluster) {
			c.run(rate, time.Duration(100/rate*float64(time.Second)))
			c.set(func(ctx context.Context, luck float64) error {
				if luck > 1-tailShare {
					_ = wait(ctx, 200*time.Millisecond)
				}
				return failsSome(errorShare)(ctx, luck)
			}, addresses(n)...)
			got := c.run(rate, time.Duration(2000/rate*float64(time.Second)))
			ejected := 0
			for _, address := range addresses(n) {
				assert.InEpsilon(t, 1/float64(n), got.share(address), 0.5, "seed %d: %v", seed, got)
				ejected += int(c.opened(address))
			}
			// A sudden change can make one look worse than the rest for a moment.
			assert.LessOrEqual(t, ejected, 1, "seed %d", seed)
			assert.Zero(t, got.shed, "seed %d", seed)
		})
	}
}

func TestAnyMixOfFaultsLosesLittleWhileOneReplicaIsGood(t *testing.T) {
	all := []behavior{hangs, fails, refuses, takes(500 * time.Millisecond), failsSome(0.3)}
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 2))
		n := 2 + random.IntN(7)
		simulate(t, seed, n, seawall.Config{}, func(t *testing.T, c *cluster) {
			c.run(100, 2*time.Second)
			bad := addresses(n)[1 : 2+random.IntN(n-1)]
			for _, address := range bad {
				c.set(all[random.IntN(len(all))], address)
			}
			c.run(100, 5*time.Second)
			got := c.run(100, 15*time.Second)
			t.Log(n, len(bad), got.lost)
			assert.Less(t, got.lost, 20*len(bad), "seed %d: of 1,500", seed)
			assert.Zero(t, c.opened("0"), "seed %d", seed)
			assert.Zero(t, c.serviceOpened(), "seed %d", seed)
		})
	}
}

func TestAFailingReplicaIsEjectedAndWarmsUpWhenItRecovers(t *testing.T) {
	simulate(t, 1, 3, seawall.Config{}, func(t *testing.T, c *cluster) {
		c.set(fails, "0")
		c.run(150, 5*time.Second)
		require.Equal(t, breaker.Open, c.command("0").State())
		c.set(healthy, "0")
		for c.command("0").State() != breaker.Closed {
			c.run(150, 100*time.Millisecond)
		}
		assertWarmsUp(t, c, "0")
	})
}

func TestANewReplicaWarmsUp(t *testing.T) {
	simulate(t, 1, 2, seawall.Config{}, func(t *testing.T, c *cluster) {
		require.NoError(t, c.Update("0", "1", "new"))
		assertWarmsUp(t, c, "new")
	})
}

func assertWarmsUp(t *testing.T, c *cluster, address string) {
	assert.Less(t, c.run(200, 2*time.Second).share(address), 0.2)
	c.run(20, 8*time.Second)
	assert.InDelta(t, 0.33, c.run(200, 3*time.Second).share(address), 0.08)
}

// workers is a replica that serves n calls at once. It goes on with those whose callers have left.
func workers(n int) behavior {
	free := make(chan time.Time, n) // when each is next free, earliest first
	for range n {
		free <- time.Time{}
	}
	return func(ctx context.Context, _ float64) error {
		done := time.Now().Add(max(time.Until(<-free), 0) + usualLatency)
		free <- done
		return wait(ctx, time.Until(done))
	}
}

func TestTheLastGoodReplicaGetsEveryCallWhileItKeepsUp(t *testing.T) {
	simulate(t, 1, 4, seawall.Config{}, func(t *testing.T, c *cluster) {
		c.set(refuses, "1", "2", "3")
		assert.Zero(t, c.run(50, 2*time.Second).lost)
		assert.Zero(t, c.run(10_000, 200*time.Millisecond).lost)
	})
}

func TestTheLastGoodReplicaIsNotCrushed(t *testing.T) {
	simulate(t, 1, 4, seawall.Config{}, func(t *testing.T, c *cluster) {
		for _, address := range addresses(4) {
			c.set(workers(3), address) // 200 calls a second
		}
		require.Zero(t, c.run(500, 2*time.Second).lost)
		c.set(refuses, "1", "2", "3")
		c.run(500, 2*time.Second)
		got := c.run(500, 10*time.Second)
		assert.Greater(t, got.calls-got.lost, 1900, "it can serve 2,000")
		assert.Equal(t, got.lost, got.shed)
		assert.Zero(t, c.serviceOpened())
	})
}

// Calls that were queued before the limit began time out, and the replica still works through them.
func TestTheLimitOutlastsTheBacklogOfASuddenOverload(t *testing.T) {
	for seed, rate := range []float64{700, 1000, 1500, 3000, 3000, 3000} {
		simulate(t, uint64(seed), 8, seawall.Config{}, func(t *testing.T, c *cluster) {
			c.set(workers(3), "0") // 200 calls a second
			c.run(rate, time.Second)
			c.set(refuses, addresses(8)[1:]...)
			got := c.run(rate, 8*time.Second)
			assert.Greater(t, got.calls-got.lost, 500, "of 1,600 that it can serve, at %v a second", rate)
			assert.Zero(t, c.serviceOpened(), rate)
		})
	}
}

func TestTheLastGoodReplicaIsNotLimitedForBeingSlow(t *testing.T) {
	for _, latency := range []time.Duration{60 * time.Millisecond, 150 * time.Millisecond, 700 * time.Millisecond} {
		for _, after := range []time.Duration{0, 2 * time.Second} {
			simulate(t, 1, 4, seawall.Config{}, func(t *testing.T, c *cluster) {
				c.run(500, 2*time.Second)
				c.set(refuses, "1", "2", "3")
				c.run(500, after)
				c.set(takes(latency), "0")
				assert.Zero(t, c.run(500, 5*time.Second).shed, "%v after %v", latency, after)
			})
		}
	}
}

func TestALimitEndsOnceItCostsAnswers(t *testing.T) {
	simulate(t, 1, 4, seawall.Config{}, func(t *testing.T, c *cluster) {
		c.run(500, 2*time.Second)
		c.set(refuses, "1", "2", "3")
		c.set(workers(3), "0")
		require.NotZero(t, c.run(500, 2*time.Second).shed)
		c.set(takes(250*time.Millisecond), "0")
		c.run(500, 2*time.Second)
		assert.Zero(t, c.run(500, 5*time.Second).shed)
	})
}

func TestTheServiceStaysClosedWhenMostReplicasFailAtOnce(t *testing.T) {
	for n, bad := range map[int]int{3: 2, 10: 9, 200: 150} {
		simulate(t, 1, n, seawall.Config{}, func(t *testing.T, c *cluster) {
			c.run(100, time.Second)
			c.set(fails, addresses(bad)...)
			assert.Less(t, c.run(100, 15*time.Second).lost, 12*bad, "%d of %d", bad, n)
			assert.Zero(t, c.serviceOpened(), "%d of %d", bad, n)
		})
	}
}

func TestTheServiceSeldomOpensWhenMostReplicasFailFromTheStart(t *testing.T) {
	var opened uint64
	for seed := range uint64(20) {
		simulate(t, seed, 10, seawall.Config{}, func(_ *testing.T, c *cluster) {
			c.set(fails, addresses(7)...)
			c.run(100, 2*time.Second)
			opened += c.serviceOpened()
		})
	}
	assert.Less(t, opened, uint64(10), "of 20, and nearly all do without the refuge")
}

func TestNewReplicasDoNotMakeTheUsualErrorsLookOdd(t *testing.T) {
	var ejected uint64
	for seed := range uint64(200) {
		simulate(t, seed, 2, seawall.Config{}, func(t *testing.T, c *cluster) {
			opened := func() (n uint64) {
				for _, address := range c.Addresses() {
					n += c.opened(address)
				}
				return n
			}
			c.set(failsSome(0.4), addresses(10)...)
			c.run(100, 10*time.Second)
			before := opened()
			require.NoError(t, c.Update(addresses(10)...))
			c.run(100, 5*time.Second)
			ejected += opened() - before
		})
	}
	assert.Less(t, ejected, uint64(6), "chance ejects 0.4, with or without the update")
}

func TestABadReplicaIsAvoidedWhenCallsAreRare(t *testing.T) {
	for name, fault := range faults {
		simulate(t, 1, 3, seawall.Config{}, func(t *testing.T, c *cluster) {
			c.set(fault, "0")
			assert.Less(t, c.run(0.1, 2000*time.Second).lost, 30, "of 200, when one %s", name)
			c.run(100, 10*time.Second) // which opens its circuit, if it fails
			assert.Less(t, c.run(0.1, 2000*time.Second).lost, 30, "of 200, when one %s", name)
		})
	}
}
