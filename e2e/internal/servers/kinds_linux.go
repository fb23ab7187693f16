package servers

import (
	"context"
	"database/sql"
	"net"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib" // the driver "pgx"
	_ "github.com/lib/pq"              // the driver "postgres"
	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/stretchr/testify/require"
)

// Quiet stops the drivers' own logging. It is for TestMain.
func Quiet() {
	logging.Disable()
	_ = mysql.SetLogger(new(mysql.NopLogger))
}

// Postgres starts PostgreSQL.
func Postgres(t *testing.T) *Server {
	s, port := newServer(t)
	bin := ""
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin"); len(found) > 0 {
		bin = found[len(found)-1] // Debian keeps the server off the PATH
	}
	s.prepare(filepath.Join(bin, "initdb"), "-D", "data", "-U", "shop", "-A", "trust", "--no-sync", "--no-locale")
	s.args = []string{filepath.Join(bin, "postgres"), "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "", "-c", "fsync=off"}
	s.stop = syscall.SIGINT // which does not wait for clients
	return s.serveSQL("pgx", "postgres://shop@"+s.Address+"/postgres?sslmode=disable")
}

// MariaDB starts MariaDB.
func MariaDB(t *testing.T) *Server {
	s, port := newServer(t)
	options := []string{
		"--no-defaults", "--datadir=" + s.dir + "/data", "--tmpdir=" + s.dir, // each start empties its tmpdir
		"--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=2",
	}
	s.prepare(append(append([]string{"mariadb-install-db"}, options...), "--auth-root-authentication-method=normal")...)
	s.args = append(append([]string{"/usr/sbin/mariadbd"}, options...), "--bind-address=127.0.0.1", "--port="+port, "--socket="+s.dir+"/socket")
	return s.serveSQL("mysql", "root@tcp("+s.Address+")/test")
}

// Redis starts Redis, with more options if there are any.
func Redis(t *testing.T, options ...string) *Server {
	s, port := newServer(t)
	s.args = append([]string{"redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""}, options...)
	s.ping = func(ctx context.Context) error {
		client := redis.NewClient(&redis.Options{Addr: s.Address, DialerRetries: 1})
		defer client.Close()
		return client.Ping(ctx).Err()
	}
	s.Start()
	return s
}

// Memcached starts memcached.
func Memcached(t *testing.T) *Server {
	s, port := newServer(t)
	s.args = []string{"memcached", "-l", "127.0.0.1", "-p", port}
	s.ping = func(context.Context) error {
		conn, err := net.Dial("tcp", s.Address)
		if err != nil {
			return err
		}
		return conn.Close()
	}
	s.Start()
	return s
}

func (s *Server) prepare(args ...string) {
	out, err := s.command(args...).CombinedOutput()
	require.NoError(s.t, err, "%s", out)
}

func (s *Server) serveSQL(driver, dsn string) *Server {
	s.Driver, s.DSN = driver, dsn
	s.ping = func(ctx context.Context) error {
		db, err := sql.Open(driver, dsn)
		if err != nil {
			return err
		}
		defer db.Close()
		return db.PingContext(ctx)
	}
	s.Start()
	return s
}

// DB opens an SQL server with no guard, until the end of t.
func (s *Server) DB(t *testing.T) *sql.DB {
	db, err := sql.Open(s.Driver, s.DSN)
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

// Exec runs statements on an SQL server.
func (s *Server) Exec(t *testing.T, statements ...string) {
	db := s.DB(t)
	defer db.Close()
	for _, statement := range statements {
		_, err := db.ExecContext(t.Context(), statement)
		require.NoError(t, err, statement)
	}
}
