package guards_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/e2e/internal/servers"
)

// A user is a guarded client, and one piece of work that it does over and over.
type user struct {
	name string
	cmd  *seawall.Command
	work func(context.Context) error
}

// A fault breaks a server, and returns how to mend it.
type fault struct {
	name  string
	hangs bool
	begin func(*testing.T) (end func())
}

// brief has the default rules, with a shorter timeout, window and sleep.
var brief = seawall.Config{Timeout: 500 * time.Millisecond, Window: 3 * time.Second, Sleep: 500 * time.Millisecond}

func TestEachGuardOpensAndRecovers(t *testing.T) {
	t.Parallel()
	t.Run("PostgreSQL", func(t *testing.T) {
		t.Parallel()
		server, cmd := servers.Postgres(t), newCommand(t, brief)
		server.Exec(t, itemsTable, "insert into items values (1, 'one')")
		pool := openPool(t, cmd, server.DSN)
		users := append(sqlUsers(t, server, "$1"), user{"pgx", cmd, func(ctx context.Context) error {
			return pool.QueryRow(ctx, "select name from items where id = $1", 1).Scan(new(string))
		}})
		outlast(t, server, users, locking(server, "begin", "lock table items"))
	})
	t.Run("MariaDB", func(t *testing.T) {
		t.Parallel()
		server := servers.MariaDB(t)
		server.Exec(t, itemsTable, "insert into items values (1, 'one')")
		outlast(t, server, sqlUsers(t, server, "?"), locking(server, "lock tables items write"))
	})
	t.Run("Redis", func(t *testing.T) {
		t.Parallel()
		server, single, piped := servers.Redis(t), newCommand(t, brief), newCommand(t, brief)
		one, other := openRedis(t, single, server.Address, 4), openRedis(t, piped, server.Address, 0)
		outlast(t, server, []user{
			{"command", single, func(ctx context.Context) error { return one.Incr(ctx, "n").Err() }},
			{"transaction", piped, func(ctx context.Context) error {
				pipe := other.TxPipeline()
				last := pipe.Incr(ctx, "n")
				_, _ = pipe.Exec(ctx)
				return last.Err()
			}},
		}, func(t *testing.T) func() {
			admin := openRedis(t, nil, server.Address, 0)
			require.NoError(t, admin.Do(t.Context(), "client", "pause", patience.Milliseconds(), "write").Err())
			return func() { admin.ClientUnpause(t.Context()) }
		})
	})
}

func sqlUsers(t *testing.T, server *servers.Server, placeholder string) []user {
	plain, underGORM := newCommand(t, brief), newCommand(t, brief)
	db := openSQL(t, plain, server.Driver, server.DSN)
	orm := openGORM(t, openSQL(t, underGORM, server.Driver, server.DSN), server.Driver)
	return []user{
		{"sql", plain, func(ctx context.Context) error {
			return db.QueryRowContext(ctx, "select name from items where id = "+placeholder, 1).Scan(new(string))
		}},
		{"GORM", underGORM, func(ctx context.Context) error { return orm.WithContext(ctx).First(new(item), 1).Error }},
	}
}

// locking slows every statement, while connecting stays quick.
func locking(server *servers.Server, statements ...string) func(*testing.T) func() {
	return func(t *testing.T) func() {
		db := server.DB(t)
		db.SetMaxOpenConns(1)
		conn, err := db.Conn(t.Context())
		require.NoError(t, err)
		for _, statement := range statements {
			_, err := conn.ExecContext(t.Context(), statement)
			require.NoError(t, err)
		}
		return func() {
			conn.Close()
			db.Close()
		}
	}
}

func outlast(t *testing.T, server *servers.Server, users []user, slow func(*testing.T) func()) {
	for _, f := range []fault{
		{"frozen", true, func(*testing.T) func() { server.Freeze(); return server.Thaw }},
		{"slowed", true, slow},
		{"killed", false, func(*testing.T) func() { server.Kill(); return server.Start }},
	} {
		t.Run(f.name, func(t *testing.T) {
			each(users, func(u user) { u.awaitHealth(t) })
			if f.name == "frozen" {
				time.Sleep(1100 * time.Millisecond) // after which pgx pings a connection before it uses it
			}
			defer f.begin(t)()
			each(users, func(u user) { u.awaitRefusals(t, f) })
		})
	}
	each(users, func(u user) { u.awaitHealth(t) })
}

func each(users []user, fn func(user)) {
	var all sync.WaitGroup
	for _, u := range users {
		all.Go(func() { fn(u) })
	}
	all.Wait()
}

func (u user) awaitHealth(t *testing.T) {
	assert.EventuallyWithT(t, func(c *assert.CollectT) {
		for range 5 {
			assert.NoError(c, u.work(t.Context()))
		}
		assert.Equal(c, breaker.Closed, u.cmd.State())
	}, patience, poll, u.name)
}

// awaitRefusals starts a call every 25 ms until one is refused. Every caller must return while the server is still broken.
func (u user) awaitRefusals(t *testing.T, f fault) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	refused, stop := context.WithCancel(ctx)
	defer stop()
	var callers sync.WaitGroup
	var mu sync.Mutex
	var longest time.Duration
	began := time.Now()
	for ; refused.Err() == nil; time.Sleep(poll) {
		callers.Go(func() {
			start := time.Now()
			err := u.work(ctx)
			switch {
			case errors.Is(err, seawall.ErrOpen):
				stop()
			case f.hangs:
				assert.ErrorIs(t, err, seawall.ErrTimeout, u.name)
			default:
				assert.Error(t, err, u.name)
			}
			mu.Lock()
			defer mu.Unlock()
			longest = max(longest, time.Since(start))
		})
	}
	opened := time.Since(began)
	callers.Wait()
	assert.NoError(t, ctx.Err(), u.name)
	t.Logf("%s: refused after %v; the longest call took %v", u.name, opened.Round(time.Millisecond), longest.Round(time.Millisecond))
}
