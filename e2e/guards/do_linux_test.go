package guards_test

import (
	"bytes"
	"context"
	"database/sql"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/e2e/internal/servers"
	"github.com/seawall-go/seawall/stream"
)

func TestWithDoAndNoGuard(t *testing.T) {
	t.Parallel()
	d := drivers{servers.Postgres(t), servers.Redis(t)}
	t.Run("an open result is whole", d.openResults)
	t.Run("a driver that ignores the deadline shows", d.overrun)
}

type drivers struct{ postgres, cache *servers.Server }

// open returns a result through Do, and gives a context that has ended the time to cut it.
func open[T any](t *testing.T, fn func(context.Context) (T, error)) T {
	v, err := seawall.Do(t.Context(), newCommand(t, patient), fn)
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
		db := openSQL(t, nil, driver, d.postgres.DSN)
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

	pool := openPool(t, nil, d.postgres.DSN)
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
	cmd, client := eng.MustDefine("redis", seawall.Config{Timeout: 100 * time.Millisecond}), openRedis(t, nil, d.cache.Address, 0)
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
