package seawallsql_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"log/slog"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallsql"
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
			time.Sleep(time.Hour)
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

// A slowConnector runs before ahead of each connect.
type slowConnector struct {
	server
	before func(context.Context) error
}

func (c *slowConnector) Connect(ctx context.Context) (driver.Conn, error) {
	if err := c.before(ctx); err != nil {
		return nil, err
	}
	return c.server.Connect(ctx)
}

func withConnector(t *testing.T, before func(context.Context) error, test func(*testing.T, *sql.DB)) {
	synctest.Test(t, func(t *testing.T) {
		eng := seawall.New(&seawall.Options{Logger: slog.New(slog.DiscardHandler)})
		defer eng.Close()
		db := sql.OpenDB(seawallsql.Guard(eng.MustDefine("db", seawall.Config{}), &slowConnector{before: before}))
		defer db.Close()
		test(t, db)
	})
}

func TestADeadHostThatIsOnlySometimesTriedFirstCostsNoMoreCalls(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	withConnector(t, func(ctx context.Context) error { return sleep(ctx, time.Duration(random.IntN(2))*2*time.Second) }, func(t *testing.T, db *sql.DB) {
		db.SetMaxIdleConns(0)
		for i := range 200 {
			if _, err := db.ExecContext(t.Context(), "x"); i >= 20 {
				require.NoError(t, err, i)
			}
			time.Sleep(5 * time.Second)
		}
	})
}

func TestAConnectInTheBackgroundHasItsCallersValuesAndMayPanic(t *testing.T) {
	type key struct{}
	withConnector(t, func(ctx context.Context) error {
		if value := ctx.Value(key{}); value != "slow" {
			panic(value)
		}
		return sleep(ctx, time.Hour)
	}, func(t *testing.T, db *sql.DB) {
		_, err := db.ExecContext(context.WithValue(t.Context(), key{}, "slow"), "x")
		require.ErrorIs(t, err, seawall.ErrTimeout)
		_, err = db.ExecContext(context.WithValue(t.Context(), key{}, "the value"), "x")
		assert.ErrorContains(t, err, "panicked: the value")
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
