package replica_test

import (
	"context"
	"database/sql"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/internal/hop"
)

var oddAnswers = map[string]error{
	"bad request": seawall.BadRequest(errDown), "miss": sql.ErrNoRows, "shed": hop.AsShed("orders", errDown),
}

func TestAReplicaThatAnswersOddlyAndAtOnceGetsFewCalls(t *testing.T) {
	for name, answer := range oddAnswers {
		for _, rate := range []float64{3, 150, 2000} {
			simulate(t, 1, 3, seawall.Config{}, func(t *testing.T, c *cluster) {
				calls := func(n float64) time.Duration { return time.Duration(n / rate * float64(time.Second)) }
				c.set(func(context.Context, float64) error { return answer }, "0")
				share := c.run(rate, calls(1000)).share("0")
				t.Log(name, rate, share)
				assert.Less(t, share, 0.07, "%s at %v", name, rate)
				assert.Zero(t, c.opened("0"))

				if c.set(healthy, "0"); rate < 2000 {
					c.run(rate, max(calls(400), 20*time.Second))
					assert.InDelta(t, 0.33, c.run(rate, calls(500)).share("0"), 0.1, "%s at %v", name, rate)
				}
			})
		}
	}
}

func TestOddAnswersThatAllGiveSingleNoneOut(t *testing.T) {
	for _, share := range []float64{0.02, 0.3, 0.6, 1} {
		simulate(t, 1, 3, seawall.Config{}, func(t *testing.T, c *cluster) {
			c.run(200, time.Second)
			c.set(func(ctx context.Context, luck float64) error {
				if _ = healthy(ctx, luck); luck < share {
					return sql.ErrNoRows
				}
				return nil
			}, addresses(3)...)
			got := c.run(200, 10*time.Second)
			for _, address := range addresses(3) {
				assert.InDelta(t, 0.33, got.share(address), 0.1, share)
			}
			c.set(hangs, "0")
			assert.Less(t, c.run(200, 5*time.Second).share("0"), 0.03, "and they do not make a hung replica look good")
		})
	}
}

func TestAReplicaThatStallsAfterItsAnswerBeginsGetsFewCalls(t *testing.T) {
	for _, rate := range []float64{3, 150} {
		simulate(t, 1, 2, client, func(t *testing.T, c *cluster) {
			c.patience = time.Second
			c.set(takes(time.Millisecond), "0")
			c.stream(hangs, "0")
			c.stream(takes(time.Millisecond), "1")
			share := c.run(rate, time.Duration(1000/rate*float64(time.Second))).share("0")
			t.Log(rate, share)
			assert.Less(t, share, 0.04, rate)
		})
	}
}

func TestASlowReplicaIsBetterThanOneThatStalls(t *testing.T) {
	simulate(t, 1, 2, client, func(t *testing.T, c *cluster) {
		c.run(3, 10*time.Second)
		c.stream(takes(time.Hour), "0")
		c.set(takes(200*time.Millisecond), "1")
		assert.Less(t, c.run(3, time.Minute).visits["0"], 10, "of 180")
	})
}

func TestOpenStreamsAreLoadAndShowOnTheirReplicas(t *testing.T) {
	simulate(t, 1, 3, client, func(t *testing.T, c *cluster) {
		c.stream(takes(time.Hour), addresses(3)...)
		assert.NoError(t, c.eng.Override("orders@0", seawall.Config{MaxStreams: 10}))
		time.AfterFunc(time.Minute, func() {
			load := func(address string) int { return c.command(address).Snapshot().Streams }
			assert.Equal(t, 10, load("0"))
			assert.InDelta(t, load("1"), load("2"), 2)
			assert.Equal(t, c.Service().Snapshot().Streams, load("0")+load("1")+load("2"))
			assert.Zero(t, c.command("1").Snapshot().InFlight)
		})
		c.run(10, 30*time.Second)
		assert.Zero(t, c.command("1").Snapshot().Load)
	})
}
