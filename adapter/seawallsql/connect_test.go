package seawallsql_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/seawall-go/seawall/breaker"
)

func TestAServerThatIsOnlySlowToConnectToIsServed(t *testing.T) {
	for _, interval := range []time.Duration{20 * time.Millisecond, time.Second} {
		withPool(t, 10, func(t *testing.T, p *pool) {
			p.connectTime.Store(int64(5 * time.Second))
			p.run(int(20*time.Second/interval), interval)
			p.db.SetConnMaxLifetime(10 * time.Second)
			lost, _ := p.run(int(time.Minute/interval), interval)
			assert.Zero(t, lost, interval)
			assert.Equal(t, breaker.Closed, p.cmd.State(), interval)

			p.connectTime.Store(0)
			p.run(int(20*time.Second/interval), interval)
			p.hung.Store(true)
			p.db.SetMaxIdleConns(0)
			_, longest := p.run(1, interval)
			assert.Equal(t, time.Second, longest, "a connect has the plain timeout again")
		})
	}
}

func TestOneConnectAtMostOutlastsItsTimeout(t *testing.T) {
	withPool(t, 10, func(t *testing.T, p *pool) {
		p.hung.Store(true)
		for range 10 {
			_, longest := p.run(1, 0)
			assert.Equal(t, time.Second, longest)
			time.Sleep(time.Second)
			assert.LessOrEqual(t, p.connecting.Load(), int32(1))
		}
	})
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
