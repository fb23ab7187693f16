package seawallsql_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallsql"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/stream"
)

// A server is a driver for concurrent callers. Each step takes 10 ms, or hangs.
type server struct {
	hung  atomic.Bool
	hangs atomic.Int32 // so many steps hang, though the server is well

	connectTime atomic.Int64 // which a connect takes beside its step
	connecting  atomic.Int32
}

func (s *server) step(ctx context.Context) error {
	if s.hung.Load() || s.hangs.Add(-1) >= 0 {
		<-ctx.Done()
		return ctx.Err()
	}
	time.Sleep(10 * time.Millisecond)
	return nil
}

func (*server) Driver() driver.Driver { return nil }

func (s *server) Connect(ctx context.Context) (driver.Conn, error) {
	s.connecting.Add(1)
	defer s.connecting.Add(-1)
	if d := time.Duration(s.connectTime.Load()); d > 0 && sleep(ctx, d) != nil {
		return nil, ctx.Err()
	}
	return &serverConn{server: s}, s.step(ctx)
}

type serverConn struct {
	oldConn
	server *server
	err    error
}

func (c *serverConn) IsValid() bool { return c.err == nil }

func (c *serverConn) ExecContext(ctx context.Context, _ string, _ []driver.NamedValue) (driver.Result, error) {
	c.err = c.server.step(ctx)
	return driver.ResultNoRows, c.err
}

type pool struct {
	server
	cmd *seawall.Command
	db  *sql.DB
}

func withPool(t *testing.T, size int, test func(*testing.T, *pool)) {
	synctest.Test(t, func(t *testing.T) {
		eng := seawall.New(&seawall.Options{Logger: slog.New(slog.DiscardHandler)})
		defer eng.Close()
		p := &pool{cmd: eng.MustDefine("db", seawall.Config{})}
		p.db = sql.OpenDB(seawallsql.Guard(p.cmd, &p.server))
		defer p.db.Close()
		p.db.SetMaxOpenConns(size)
		test(t, p)
	})
}

// run starts n statements, one in each interval, for callers with no deadline.
func (p *pool) run(n int, interval time.Duration) (lost int, longest time.Duration) {
	var mu sync.Mutex
	var calls sync.WaitGroup
	for range n {
		calls.Go(func() {
			start := time.Now()
			_, err := p.db.ExecContext(context.Background(), "update t")
			mu.Lock()
			defer mu.Unlock()
			if longest = max(longest, time.Since(start)); err != nil {
				lost++
			}
		})
		time.Sleep(interval)
	}
	calls.Wait()
	return lost, longest
}

func TestASmallPoolDoesNotHideAHang(t *testing.T) {
	for _, size := range []int{1, 2, 5, 20} {
		withPool(t, size, func(t *testing.T, p *pool) {
			p.run(500, 20*time.Millisecond)
			p.hung.Store(true)
			_, longest := p.run(350, 20*time.Millisecond)
			assert.Less(t, longest, 6*time.Second, size)
			assert.Equal(t, breaker.Open, p.cmd.State(), size)

			p.hung.Store(false)
			p.run(1000, 20*time.Millisecond)
			lost, _ := p.run(100, 20*time.Millisecond)
			assert.Zero(t, lost, size)
		})
	}
}

func TestAWaitForABusyPoolIsNoError(t *testing.T) {
	for _, hangs := range []int{0, 3} {
		withPool(t, 2, func(t *testing.T, p *pool) {
			p.hangs.Store(int32(hangs))
			lost, longest := p.run(2000, time.Millisecond)
			assert.Greater(t, longest, 5*time.Second)
			assert.Equal(t, hangs, lost)
			assert.EqualValues(t, hangs, p.cmd.Snapshot().Total.Of(stream.Errors))
		})
	}
}
