package guards_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/e2e/internal/servers"
	"github.com/seawall-go/seawall/stream"
)

// A step does one piece of work on the item with that id, and returns what it saw.
type step func(ctx context.Context, id int) (any, error)

// A client is the steps that one kind of client can take, and a count of the connections that it has made.
type client struct {
	steps       []step
	connections func() int
}

var errChangedMind = errors.New("changed my mind")

func TestGuardChangesNothingOnAHealthyServer(t *testing.T) {
	t.Parallel()
	postgres, maria, cache := servers.Postgres(t), servers.MariaDB(t), servers.Redis(t)
	fresh := func(t *testing.T, server *servers.Server) { server.Exec(t, "drop table if exists items", itemsTable) }
	viaSQL := func(server *servers.Server, driver string) func(*testing.T, *seawall.Command) client {
		return func(t *testing.T, cmd *seawall.Command) client {
			fresh(t, server)
			return sqlClient(t, openSQL(t, cmd, driver, server.DSN), driver)
		}
	}
	for name, connect := range map[string]func(*testing.T, *seawall.Command) client{
		"sql with pgx": viaSQL(postgres, "pgx"), "sql with pq": viaSQL(postgres, "postgres"), "sql with mysql": viaSQL(maria, "mysql"),
		"pgx": func(t *testing.T, cmd *seawall.Command) client {
			fresh(t, postgres)
			return pgxClient(openPool(t, cmd, postgres.DSN))
		},
		"redis": func(t *testing.T, cmd *seawall.Command) client {
			require.NoError(t, openRedis(t, nil, cache.Address, 0).FlushAll(t.Context()).Err())
			return redisClient(openRedis(t, cmd, cache.Address, 0))
		},
	} {
		for seed := range uint64(3) {
			t.Run(fmt.Sprint(name, ", seed ", seed), func(t *testing.T) {
				cmd := newCommand(t, patient)
				want := connect(t, nil).play(t, seed)
				assert.Equal(t, want, connect(t, cmd).play(t, seed))
				assert.Greater(t, total(cmd, stream.Success), 50)
				assert.Greater(t, total(cmd, stream.BadRequest), 5)
				assert.Zero(t, total(cmd, stream.Errors), cmd.Snapshot().Causes)
			})
		}
	}
}

func (c client) play(t *testing.T, seed uint64) (log []string) {
	random := rand.New(rand.NewPCG(seed, 0))
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	for range 200 {
		ctx, n, id := t.Context(), random.IntN(len(c.steps)), random.IntN(30)
		if random.IntN(20) == 0 {
			ctx = gone
		}
		result, err := c.steps[n](ctx, id)
		log = append(log, fmt.Sprintf("step %d on %d: %v, %T %[4]v", n, id, result, err))
	}
	return append(log, fmt.Sprint(c.connections(), " connections"))
}

func sqlClient(t *testing.T, db *sql.DB, driver string) client {
	orm, sessions := openGORM(t, db, driver), map[int]bool{}
	session, dialect := "select pg_backend_pid()", strings.NewReplacer()
	if driver == "mysql" {
		session, dialect = "select connection_id()", strings.NewReplacer("$1", "?")
	}
	exec := func(query string, arg func(int) any) step {
		return func(ctx context.Context, id int) (any, error) {
			result, err := db.ExecContext(ctx, dialect.Replace(query), arg(id))
			if err != nil {
				return nil, err
			}
			return result.RowsAffected()
		}
	}
	plain := func(id int) any { return id }
	return client{connections: func() int { return len(sessions) }, steps: []step{
		exec("insert into items values ($1, null)", plain),
		exec("delete from items where id = $1", plain),
		exec("insert into items values ($1, 'large')", func(id int) any { return uint64(1<<63 + uint(id)) }),
		exec("delete from items where id = $1", func(int) any { return struct{}{} }),
		exec("delete from nowhere where id = $1", plain),
		func(ctx context.Context, _ int) (any, error) {
			var id int
			err := db.QueryRowContext(ctx, session).Scan(&id)
			sessions[id] = true
			return nil, err
		},
		func(ctx context.Context, id int) (any, error) {
			stmt, err := db.PrepareContext(ctx, dialect.Replace("select name from items where id = $1"))
			if err != nil {
				return nil, err
			}
			defer stmt.Close()
			var name string
			err = stmt.QueryRowContext(ctx, id).Scan(&name)
			return name, err
		},
		func(ctx context.Context, id int) (any, error) {
			rows, err := db.QueryContext(ctx, "select id, name from items order by id")
			if err != nil {
				return nil, err
			}
			defer rows.Close()
			columns, err := rows.ColumnTypes()
			var seen []any
			for _, column := range columns {
				seen = append(seen, fmt.Sprint(column.Length()), fmt.Sprint(column.Nullable()), fmt.Sprint(column.DecimalSize()),
					column.DatabaseTypeName(), column.ScanType())
			}
			for ; id > 0 && rows.Next(); id-- {
				var name sql.NullString
				seen = append(seen, rows.Scan(new(int), &name), name)
			}
			return append(seen, rows.NextResultSet()), errors.Join(err, rows.Err())
		},
		func(ctx context.Context, id int) (any, error) {
			var found item
			err := orm.WithContext(ctx).First(&found, id).Error
			return found, err
		},
		func(ctx context.Context, id int) (any, error) {
			return nil, orm.WithContext(ctx).Transaction(func(tx *gorm.DB) error {
				if err := tx.Create(&item{id + 1, "outer"}).Error; err != nil {
					return err
				}
				inner := tx.Transaction(func(tx *gorm.DB) error { return errors.Join(tx.Delete(&item{ID: id + 1}).Error, errChangedMind) })
				return map[bool]error{true: inner}[id%3 == 0]
			})
		},
	}}
}

func pgxClient(pool *pgxpool.Pool) client {
	const insert = "insert into items values ($1, null)"
	return client{connections: func() int { return int(pool.Stat().NewConnsCount()) }, steps: []step{
		func(ctx context.Context, id int) (any, error) { return pool.Exec(ctx, insert, id) },
		func(ctx context.Context, id int) (any, error) { return pool.Exec(ctx, insert, id+1<<40) },
		func(ctx context.Context, id int) (any, error) {
			return pool.Exec(ctx, "delete from items where id = $1", pgx.QueryExecModeSimpleProtocol, id)
		},
		func(ctx context.Context, id int) (any, error) {
			var name string
			err := pool.QueryRow(ctx, "select name from items where id = $1", id).Scan(&name)
			return name, err
		},
		func(ctx context.Context, id int) (any, error) {
			rows, _ := pool.Query(ctx, "select 100 / (id - $1) from items order by id", id)
			return pgx.CollectRows(rows, pgx.RowTo[int])
		},
		func(ctx context.Context, id int) (any, error) {
			batch := new(pgx.Batch)
			batch.Queue("delete from items where id = $1", id+1)
			batch.Queue(insert, id)
			return nil, pool.SendBatch(ctx, batch).Close()
		},
		func(ctx context.Context, id int) (any, error) {
			return pool.CopyFrom(ctx, pgx.Identifier{"items"}, []string{"id", "name"}, pgx.CopyFromRows([][]any{{id, "copied"}}))
		},
		func(ctx context.Context, id int) (any, error) {
			return nil, pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
				inner := pgx.BeginFunc(ctx, tx, func(tx pgx.Tx) error {
					_, err := tx.Exec(ctx, insert, id)
					return err
				})
				return map[bool]error{true: errors.Join(inner, errChangedMind)}[id%3 == 0]
			})
		},
	}}
}

func redisClient(c *redis.Client) client {
	key := func(id int) string { return fmt.Sprint("key", id%8) }
	piped := func(pipe func() redis.Pipeliner) step {
		return func(ctx context.Context, id int) (any, error) {
			p := pipe()
			p.Get(ctx, key(id))
			p.Incr(ctx, key(id+1))
			return p.Exec(ctx)
		}
	}
	return client{connections: func() int { return int(c.PoolStats().Misses) }, steps: []step{
		func(ctx context.Context, id int) (any, error) { return c.Get(ctx, key(id)).Result() },
		func(ctx context.Context, id int) (any, error) { return c.Set(ctx, key(id), "text", time.Hour).Result() },
		func(ctx context.Context, id int) (any, error) { return c.Set(ctx, key(id), struct{}{}, 0).Result() },
		func(ctx context.Context, id int) (any, error) { return c.Del(ctx, key(id), key(id+3)).Result() },
		func(ctx context.Context, id int) (any, error) { return c.LPush(ctx, key(id), id).Result() },
		func(ctx context.Context, id int) (any, error) { return c.Rename(ctx, key(id), key(id+1)).Result() },
		func(ctx context.Context, id int) (any, error) { return c.Do(ctx, "blpop", key(id), 0.001).Result() },
		func(ctx context.Context, id int) (any, error) {
			return redis.NewScript(fmt.Sprint("return redis.error_reply('NO ", id, "')")).Eval(ctx, c, nil).Result()
		},
		piped(c.Pipeline), piped(c.TxPipeline),
		func(ctx context.Context, id int) (any, error) {
			return nil, c.Watch(ctx, func(tx *redis.Tx) error {
				if id%2 == 0 {
					c.Set(ctx, key(id), id, 0)
				}
				_, err := piped(tx.TxPipeline)(ctx, id)
				return err
			}, key(id))
		},
	}}
}
