package guards_test

import (
	"context"
	"database/sql"
	"log/slog"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	gormmysql "gorm.io/driver/mysql"
	gormpostgres "gorm.io/driver/postgres"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallpgx"
	"github.com/seawall-go/seawall/adapter/seawallredis"
	"github.com/seawall-go/seawall/adapter/seawallsql"
	"github.com/seawall-go/seawall/e2e/internal/servers"
	"github.com/seawall-go/seawall/stream"
)

const patience, poll = servers.Patience, servers.Poll

// patient is for tests in which no call should time out, even on a busy machine.
var patient = seawall.Config{Timeout: patience}

func TestMain(m *testing.M) {
	servers.Quiet()
	m.Run()
}

// newCommand returns a command, and checks at the end of t that no call of it was left open.
func newCommand(t *testing.T, config seawall.Config) *seawall.Command {
	eng := seawall.New(&seawall.Options{Logger: slog.New(slog.DiscardHandler)})
	cmd := eng.MustDefine("dependency", config)
	t.Cleanup(func() {
		assert.EventuallyWithT(t, func(t *assert.CollectT) { assert.Zero(t, cmd.Snapshot().Load) }, patience, poll)
		eng.Close()
	})
	return cmd
}

func total(cmd *seawall.Command, kinds stream.Kind) (n int) {
	counts := cmd.Snapshot().Total
	for kind := range kinds.Each() {
		n += int(counts.Of(kind))
	}
	return n
}

// Each of these opens a client that cmd guards, or with no guard if cmd is nil.

func openSQL(t *testing.T, cmd *seawall.Command, driver, dsn string) *sql.DB {
	open := sql.Open
	if cmd != nil {
		open = func(driver, dsn string) (*sql.DB, error) { return seawallsql.Open(cmd, driver, dsn) }
	}
	db, err := open(driver, dsn)
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

func openGORM(t *testing.T, db *sql.DB, driver string) *gorm.DB {
	dialect := gormpostgres.New(gormpostgres.Config{Conn: db})
	if driver == "mysql" {
		dialect = gormmysql.New(gormmysql.Config{Conn: db, SkipInitializeWithVersion: true})
	}
	orm, err := gorm.Open(dialect, &gorm.Config{Logger: logger.Discard, DisableAutomaticPing: true})
	require.NoError(t, err)
	return orm
}

func openPool(t *testing.T, cmd *seawall.Command, dsn string, changes ...func(*pgxpool.Config)) *pgxpool.Pool {
	config, err := pgxpool.ParseConfig(dsn)
	require.NoError(t, err)
	for _, change := range changes {
		change(config)
	}
	if cmd != nil {
		seawallpgx.Guard(cmd, config)
	}
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	return pool
}

func openRedis(t *testing.T, cmd *seawall.Command, address string, poolSize int) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: address, PoolSize: poolSize})
	if cmd != nil {
		seawallredis.Guard(cmd, client)
	}
	t.Cleanup(func() { client.Close() })
	return client
}

// An item is a row of the table that itemsTable makes.
type item struct {
	ID   int
	Name string
}

const itemsTable = "create table items (id int primary key, name varchar(20))"
