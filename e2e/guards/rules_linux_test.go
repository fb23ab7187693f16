package guards_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallsql"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/e2e/internal/servers"
	"github.com/seawall-go/seawall/stream"
)

// pastTimeout outlasts the default timeout.
const pastTimeout = 1300 * time.Millisecond

func run(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		test(t)
	})
}

// burst has 150 callers do work at once. Two connections must take longer than the timeout to serve them.
func burst(t *testing.T, cmd *seawall.Command, work func() error) {
	var callers sync.WaitGroup
	for range 150 {
		callers.Go(func() { assert.NoError(t, work()) })
	}
	callers.Wait()
	assert.Equal(t, []int{150, 0}, []int{total(cmd, stream.Success), total(cmd, stream.Errors)})
}

func TestSQLGuard(t *testing.T) {
	t.Parallel()
	postgres, maria := servers.Postgres(t), servers.MariaDB(t)
	postgres.Exec(t, itemsTable)
	maria.Exec(t, itemsTable)
	const manyInPostgres = "select i, repeat('x', 100) from generate_series(1, 20000) i"
	for i, d := range []struct{ driver, dsn, sleep, many string }{
		{"pgx", postgres.DSN, "select pg_sleep($1)", manyInPostgres},
		{"postgres", postgres.DSN, "select pg_sleep($1)", manyInPostgres},
		{"mysql", maria.DSN, "select sleep(?)", "select seq, repeat('x', 100) from seq_1_to_20000"},
	} {
		open := func(t *testing.T, config seawall.Config) (*sql.DB, *seawall.Command) {
			cmd := newCommand(t, config)
			return openSQL(t, cmd, d.driver, d.dsn), cmd
		}
		run(t, d.driver+": rows and transactions outlast the timeout", func(t *testing.T) {
			db, cmd := open(t, seawall.Config{})
			tx, err := db.BeginTx(t.Context(), nil)
			require.NoError(t, err)
			rows, err := tx.QueryContext(t.Context(), d.many)
			require.NoError(t, err)
			time.Sleep(pastTimeout)
			assert.Equal(t, 20000, countRows(t, rows))
			require.NoError(t, tx.Commit())
			assert.Equal(t, []int{2, 0}, []int{total(cmd, stream.Success), total(cmd, stream.Errors)})
		})
		run(t, d.driver+": an open circuit refuses all but the end of a transaction", func(t *testing.T) {
			db, cmd := open(t, patient)
			var txs []*sql.Tx
			for n := range 2 {
				tx, err := db.BeginTx(t.Context(), nil)
				require.NoError(t, err)
				_, err = tx.ExecContext(t.Context(), fmt.Sprintf("insert into items values (%d, '%s')", 10*i+n, d.driver))
				require.NoError(t, err)
				txs = append(txs, tx)
			}
			require.NoError(t, cmd.Force(seawall.ForcedOpen))
			require.NoError(t, errors.Join(txs[0].Commit(), txs[1].Rollback()))
			_, err := db.BeginTx(t.Context(), nil)
			require.ErrorIs(t, err, seawall.ErrOpen)
			count, n := "select count(*) from items where name = '"+d.driver+"'", 0
			require.ErrorIs(t, db.QueryRowContext(t.Context(), count).Scan(&n), seawall.ErrOpen)
			assert.Equal(t, []int{2, 2}, []int{total(cmd, stream.ShortCircuited), db.Stats().Idle})

			require.NoError(t, cmd.Force(seawall.Auto))
			require.NoError(t, db.QueryRowContext(t.Context(), count).Scan(&n))
			assert.Equal(t, 1, n)
		})
		run(t, d.driver+": a statement that times out is sent once", func(t *testing.T) {
			db, cmd := open(t, seawall.Config{Attempts: 3})
			_, err := db.ExecContext(t.Context(), d.sleep, 5)
			require.ErrorIs(t, err, seawall.ErrTimeout)
			assert.Equal(t, 1, total(cmd, stream.Outcomes))
			require.NoError(t, db.PingContext(t.Context()))
		})
		run(t, d.driver+": callers that leave a transaction cause no error", func(t *testing.T) {
			db, cmd := open(t, patient)
			tx, err := db.BeginTx(t.Context(), nil)
			require.NoError(t, err)
			ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
			defer cancel()
			_, err = tx.ExecContext(ctx, d.sleep, 5)
			require.Error(t, err)
			require.Error(t, tx.Commit())
			assert.Zero(t, total(cmd, stream.Failure))
		})
		run(t, d.driver+": a wait for the pool is ours", func(t *testing.T) {
			db, cmd := open(t, seawall.Config{})
			db.SetMaxOpenConns(2)
			burst(t, cmd, func() error {
				_, err := db.ExecContext(t.Context(), d.sleep, 0.02)
				return err
			})
		})
	}
	run(t, "the user's own error in a GORM transaction does not count", func(t *testing.T) {
		cmd, errFunds := newCommand(t, patient), errors.New("insufficient funds")
		orm := openGORM(t, openSQL(t, cmd, "mysql", maria.DSN), "mysql")
		for range 30 {
			require.Equal(t, errFunds, orm.Transaction(func(tx *gorm.DB) error {
				require.ErrorIs(t, tx.First(new(item), -1).Error, gorm.ErrRecordNotFound)
				return errFunds
			}))
		}
		assert.Equal(t, []int{30, 30}, []int{total(cmd, stream.Success), total(cmd, stream.Outcomes)})
	})
	run(t, "Raw reaches the driver", func(t *testing.T) {
		conn, err := openSQL(t, newCommand(t, patient), "pgx", postgres.DSN).Conn(t.Context())
		require.NoError(t, err)
		defer conn.Close()
		require.NoError(t, conn.Raw(func(raw any) error { return seawallsql.Unwrap(raw).(*stdlib.Conn).Conn().Ping(t.Context()) }))
	})
}

type countingTracer struct{ starts, ends atomic.Int32 }

func (c *countingTracer) TraceQueryStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	c.starts.Add(1)
	return ctx
}

func (c *countingTracer) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData) {
	c.ends.Add(1)
}

func TestPgxGuard(t *testing.T) {
	t.Parallel()
	server := servers.Postgres(t)
	server.Exec(t, itemsTable)
	open := func(t *testing.T, config seawall.Config, changes ...func(*pgxpool.Config)) (*pgxpool.Pool, *seawall.Command) {
		cmd := newCommand(t, config)
		return openPool(t, cmd, server.DSN+"&pool_max_conns=2", changes...), cmd
	}
	run(t, "rows, held connections and copies outlast the timeout", func(t *testing.T) {
		pool, cmd := open(t, seawall.Config{})
		conn, err := pool.Acquire(t.Context())
		require.NoError(t, err)
		defer conn.Release()
		rows, _ := pool.Query(t.Context(), "select i, repeat('x', 100) from generate_series(1, $1::int) i", 20000)
		time.Sleep(pastTimeout)
		assert.Equal(t, 20000, countRows(t, rows))

		id := 100
		copied, err := conn.CopyFrom(t.Context(), pgx.Identifier{"items"}, []string{"id", "name"}, pgx.CopyFromFunc(func() ([]any, error) {
			if id++; id%10000 == 0 {
				time.Sleep(pastTimeout / 2)
			}
			return map[bool][]any{true: {id, "copied"}}[id <= 20100], nil
		}))
		require.NoError(t, err)
		assert.EqualValues(t, 20000, copied)
		assert.Equal(t, []int{2, 2}, []int{total(cmd, stream.Success), total(cmd, stream.Outcomes)})
	})
	run(t, "refusals cost no connection, and spare the end of a transaction", func(t *testing.T) {
		tracer := new(countingTracer)
		pool, cmd := open(t, patient, func(c *pgxpool.Config) { c.ConnConfig.Tracer = tracer })
		ctx := t.Context()
		held, err := pool.Acquire(ctx)
		require.NoError(t, err)
		tx, err := pool.Begin(ctx)
		require.NoError(t, err)
		_, err = tx.Exec(ctx, "insert into items values ($1, 'kept')", 1)
		require.NoError(t, err)
		_, err = tx.Exec(ctx, "insert into items values ($1, 'kept')", "not a number") // which leaves a statement to deallocate
		require.Error(t, err)
		require.NoError(t, tx.Rollback(ctx))
		tx, err = pool.Begin(ctx)
		require.NoError(t, err)
		_, err = tx.Exec(ctx, "insert into items values (1, 'kept')")
		require.NoError(t, err)

		require.NoError(t, cmd.Force(seawall.ForcedOpen))
		batch := new(pgx.Batch)
		batch.Queue("select 1")
		require.ErrorIs(t, tx.SendBatch(ctx, batch).Close(), seawall.ErrOpen)
		require.ErrorIs(t, tx.QueryRow(ctx, "select 1").Scan(new(int)), seawall.ErrOpen)
		_, err = tx.CopyFrom(ctx, pgx.Identifier{"items"}, []string{"id"}, pgx.CopyFromRows(nil))
		require.ErrorIs(t, err, seawall.ErrOpen)
		require.NoError(t, tx.Commit(ctx))
		require.NoError(t, pgx.BeginFunc(ctx, held, func(pgx.Tx) error { return nil }))
		held.Release()
		_, err = pool.Begin(ctx)
		require.ErrorIs(t, err, seawall.ErrOpen)

		require.NoError(t, cmd.Force(seawall.Auto))
		require.NoError(t, pool.QueryRow(ctx, "select id from items where name = 'kept'").Scan(new(int)))
		assert.EqualValues(t, []int64{2, 2}, []int64{pool.Stat().NewConnsCount(), int64(pool.Stat().IdleConns())})
		assert.Equal(t, []int32{11, 11}, []int32{tracer.starts.Load(), tracer.ends.Load()})
	})
	run(t, "rows that are never closed leave no call open", func(t *testing.T) {
		pool, _ := open(t, patient)
		require.NoError(t, pool.AcquireFunc(t.Context(), func(conn *pgxpool.Conn) error {
			_, err := conn.Query(t.Context(), "select 1")
			_, busy := conn.Exec(t.Context(), "select 2")
			assert.ErrorContains(t, busy, "conn busy")
			return err
		}))
	})
	run(t, "a wait for the pool is ours", func(t *testing.T) {
		pool, cmd := open(t, seawall.Config{})
		burst(t, cmd, func() error {
			_, err := pool.Exec(t.Context(), "select pg_sleep(0.02)")
			return err
		})
	})
	run(t, "one failing statement cuts off no other, and shows no literal", func(t *testing.T) {
		pool, cmd := open(t, patient)
		var err error
		for n := 0; !errors.Is(err, seawall.ErrOpen); n++ {
			require.Less(t, n, 1000)
			_, err = pool.Exec(t.Context(), `do $$ begin raise 'secret' using errcode = 'disk_full'; end $$`)
			if n%5 == 0 {
				require.NoError(t, pool.QueryRow(t.Context(), "select 1").Scan(new(int)))
			}
		}
		require.NoError(t, pool.QueryRow(t.Context(), "select 1").Scan(new(int)))
		assert.Equal(t, breaker.Parts{"DO ?"}, cmd.Status().Breaker.CutOff)
		assert.NotContains(t, fmt.Sprint(cmd.Status(), err), "secret")
	})
}
