package shop_test

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/stream"
)

// newCommand has default settings but for its timeout, which must outlast a busy machine.
func newCommand(t *testing.T) *seawall.Command {
	eng := seawall.New(nil)
	t.Cleanup(eng.Close)
	return eng.MustDefine("dependency", seawall.Config{Timeout: patience})
}

func TestWithRealDrivers(t *testing.T) {
	postgres, cache := startPostgres(t), startRedis(t)
	d := drivers{postgres, cache}
	t.Run("an answer about one request opens nothing", d.answers)
	t.Run("an error about the server opens its circuit", d.failures)
	t.Run("an open result is whole", d.openResults)
	t.Run("a driver that ignores the deadline shows", d.overrun)
}

type drivers struct{ postgres, cache *server }

type call = func(context.Context) error

// queries returns a way to run query through each driver.
func (d drivers) queries() func(query string) map[string]call {
	pool, viaPgx, viaPq := d.postgres.pool(), d.postgres.db("pgx"), d.postgres.db("postgres")
	return func(query string) map[string]call {
		return map[string]call{
			"pgx":               func(ctx context.Context) error { return pool.QueryRow(ctx, query).Scan(new(int)) },
			"database/sql, pgx": func(ctx context.Context) error { return viaPgx.QueryRowContext(ctx, query).Scan(new(int)) },
			"database/sql, pq":  func(ctx context.Context) error { return viaPq.QueryRowContext(ctx, query).Scan(new(int)) },
		}
	}
}

func (d drivers) answers(t *testing.T) {
	_, err := d.postgres.pool().Exec(t.Context(), `
		create table users (id int primary key check (id > 0), friend int references users); insert into users values (1)`)
	require.NoError(t, err)
	client, through := d.cache.redis(true), d.queries()
	require.NoError(t, client.Set(t.Context(), "text", "a", 0).Err())
	calls := map[string]call{
		"a missing key":         func(ctx context.Context) error { return client.Get(ctx, "none").Err() },
		"a wrapped missing key": func(ctx context.Context) error { return fmt.Errorf("reading: %w", client.Get(ctx, "none").Err()) },
		"a key of another type": func(ctx context.Context) error { return client.LPop(ctx, "text").Err() },
		"a watched key changed": func(ctx context.Context) error {
			return client.Watch(ctx, func(tx *redis.Tx) error {
				client.Incr(ctx, "watched")
				_, err := tx.TxPipelined(ctx, func(p redis.Pipeliner) error { return p.Incr(ctx, "watched").Err() })
				return err
			}, "watched")
		},
	}
	for what, query := range map[string]string{
		"no row":              "select id from users where id = 2",
		"a duplicate":         "insert into users values (1) returning id",
		"a failed check":      "insert into users values (-1) returning id",
		"a missing reference": "insert into users values (2, 3) returning id",
		"a malformed value":   "select 'seven'::int",
	} {
		for driver, fn := range through(query) {
			calls[what+" from "+driver] = fn
		}
	}
	for name, fn := range calls {
		cmd := newCommand(t)
		for range 30 {
			require.Error(t, cmd.Run(t.Context(), fn), name)
		}
		assert.Equal(t, breaker.Closed, cmd.State(), name)
		assert.Zero(t, cmd.Snapshot().Errors, name)
	}
}

func (d drivers) failures(t *testing.T) {
	for driver, fn := range d.queries()(`do $$ begin raise 'secret' using errcode = 'disk_full'; end $$`) {
		cmd := newCommand(t)
		for range 20 {
			require.Error(t, cmd.Run(t.Context(), fn), driver)
		}
		assert.Equal(t, breaker.Open, cmd.State(), driver)
		if causes := cmd.Snapshot().Causes; assert.Len(t, causes, 1, driver) {
			assert.Equal(t, "SQLSTATE 53100", causes[0].Text, driver)
		}
	}
}

// open returns a result through Do, and gives a context that has ended the time to cut it.
func open[T any](t *testing.T, fn func(context.Context) (T, error)) T {
	v, err := seawall.Do(t.Context(), newCommand(t), fn)
	require.NoError(t, err)
	time.Sleep(20 * time.Millisecond)
	return v
}

func countRows(t *testing.T, rows interface {
	Next() bool
	Err() error
},
) (n int) {
	for rows.Next() {
		n++
	}
	assert.NoError(t, rows.Err())
	return n
}

func (d drivers) openResults(t *testing.T) {
	const many, large = "select i, repeat('x', 100) from generate_series(1, 20000) i", "select repeat('x', 2000000)"
	var text string
	for _, driver := range []string{"pgx", "postgres"} {
		db := d.postgres.db(driver)
		t.Run("sql.Rows from "+driver, func(t *testing.T) {
			rows := open(t, func(ctx context.Context) (*sql.Rows, error) { return db.QueryContext(ctx, many) })
			assert.Equal(t, 20000, countRows(t, rows))
		})
		t.Run("sql.Row from "+driver, func(t *testing.T) {
			row := open(t, func(ctx context.Context) (*sql.Row, error) { return db.QueryRowContext(ctx, large), nil })
			require.NoError(t, row.Scan(&text))
			assert.Len(t, text, 2000000)
		})
		t.Run("sql.Tx from "+driver, func(t *testing.T) {
			tx := open(t, func(ctx context.Context) (*sql.Tx, error) { return db.BeginTx(ctx, nil) })
			_, err := tx.ExecContext(t.Context(), "select 1")
			require.NoError(t, err)
			require.NoError(t, tx.Commit())
		})
	}

	pool := d.postgres.pool()
	t.Run("pgx.Rows", func(t *testing.T) {
		rows := open(t, func(ctx context.Context) (pgx.Rows, error) { return pool.Query(ctx, many) })
		assert.Equal(t, 20000, countRows(t, rows))
	})
	t.Run("pgx.Row", func(t *testing.T) {
		row := open(t, func(ctx context.Context) (pgx.Row, error) { return pool.QueryRow(ctx, large), nil })
		require.NoError(t, row.Scan(&text))
		assert.Len(t, text, 2000000)
	})
	t.Run("pgx.Tx", func(t *testing.T) {
		tx := open(t, pool.Begin)
		require.NoError(t, tx.Commit(t.Context()))
	})
	t.Run("pgx.BatchResults", func(t *testing.T) {
		batch := new(pgx.Batch)
		batch.Queue(many)
		results := open(t, func(ctx context.Context) (pgx.BatchResults, error) { return pool.SendBatch(ctx, batch), nil })
		require.NoError(t, results.Close())
	})
	t.Run("http.Response", func(t *testing.T) {
		site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, 8<<20)) }))
		defer site.Close()
		resp := open(t, func(ctx context.Context) (*http.Response, error) {
			req, _ := http.NewRequestWithContext(ctx, http.MethodGet, site.URL, nil)
			return site.Client().Do(req)
		})
		defer resp.Body.Close()
		n, err := io.Copy(io.Discard, resp.Body)
		require.NoError(t, err)
		assert.EqualValues(t, 8<<20, n)
	})
}

func (d drivers) overrun(t *testing.T) {
	var log bytes.Buffer
	eng := seawall.New(&seawall.Options{Logger: slog.New(slog.NewTextHandler(&log, nil))})
	cmd, client := eng.MustDefine("redis", seawall.Config{Timeout: 100 * time.Millisecond}), d.cache.redis(false)
	for range 2 {
		err := cmd.Run(t.Context(), func(ctx context.Context) error { return client.BLPop(ctx, time.Second, "empty").Err() })
		require.ErrorIs(t, err, seawall.ErrTimeout)
	}
	snapshot := cmd.Snapshot()
	eng.Close()
	assert.EqualValues(t, 2, snapshot.Total.Of(stream.Overrun))
	assert.GreaterOrEqual(t, snapshot.Percentile(100), 900*time.Millisecond)
	assert.Equal(t, 1, strings.Count(log.String(), "ContextTimeoutEnabled"), log.String())
}
