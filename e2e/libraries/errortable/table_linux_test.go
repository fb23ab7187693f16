package errortable_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"testing"

	"connectrpc.com/connect"
	"github.com/bradfitz/gomemcache/memcache"
	redigo "github.com/gomodule/redigo/redis"
	"github.com/jackc/pgx/v5"
	mssql "github.com/microsoft/go-mssqldb"
	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"google.golang.org/api/googleapi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"gorm.io/gorm"
	kubernetes "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/e2e/internal/servers"
	"github.com/seawall-go/seawall/stream"
)

func TestMain(m *testing.M) {
	servers.Quiet()
	m.Run()
}

// check makes twenty calls that end with each error, bare and wrapped, with and without OnlyOutages.
func check(t *testing.T, want breaker.State, errs []error) {
	t.Helper()
	eng := seawall.New(&seawall.Options{Logger: slog.New(slog.DiscardHandler)})
	defer eng.Close()
	for i, err := range errs {
		require.Error(t, err, "error %d", i)
		for j, classify := range []func(error) stream.Kind{nil, seawall.OnlyOutages} {
			cmd := eng.MustDefine(fmt.Sprint(i, "/", j), seawall.Config{Classify: classify})
			for range 10 {
				_ = cmd.Run(t.Context(), func(context.Context) error { return err })
				_ = cmd.Run(t.Context(), func(context.Context) error { return fmt.Errorf("secret: %w", err) })
			}
			assert.Equal(t, want, cmd.State(), "%T: %[1]v", err)
			assert.NotContains(t, strings.ToLower(fmt.Sprint(cmd.Snapshot().Causes)), "secret")
		}
	}
}

func answers(t *testing.T, errs ...error) { t.Helper(); check(t, breaker.Closed, errs) }
func outages(t *testing.T, errs ...error) { t.Helper(); check(t, breaker.Open, errs) }

func errOf[T any](_ T, err error) error { return err }

func openSQL(t *testing.T, driver, dsn string) (*sql.DB, func(query string, args ...any) error) {
	db, err := sql.Open(driver, dsn)
	require.NoError(t, err)
	db.SetMaxOpenConns(1)
	t.Cleanup(func() { db.Close() })
	return db, func(query string, args ...any) error { return errOf(db.ExecContext(t.Context(), query, args...)) }
}

func TestPostgreSQL(t *testing.T) {
	t.Parallel()
	server := servers.Postgres(t)
	server.Exec(t, "create table users (id int primary key)", "insert into users values (1)",
		"create user stranger", "revoke connect on database postgres from public")
	raise := func(state string) string { return "do $$ begin raise 'secret' using errcode = '" + state + "'; end $$" }
	for _, driver := range []string{"pgx", "postgres"} {
		db, exec := openSQL(t, driver, server.DSN)
		answers(t, db.QueryRow("select 1 where false").Scan(new(int)), db.QueryRow("select null").Scan(new(string)),
			exec("insert into users values (1)"), exec("insert into users values ($1)", 1<<40), exec("select $1", struct{ a chan int }{}),
			exec("select from nowhere"), exec(raise("54000")), exec(raise("55P03")), exec(raise("40001")), exec(raise("40P01")))
		_, asStranger := openSQL(t, driver, strings.Replace(server.DSN, "shop@", "stranger@", 1))
		_, elsewhere := openSQL(t, driver, strings.Replace(server.DSN, "/postgres?", "/none?", 1))
		outages(t, exec(raise("53100")), asStranger("select 1"), elsewhere("select 1"), exec(raise("57P01")))
	}
	conn, err := pgx.Connect(t.Context(), server.DSN)
	require.NoError(t, err)
	defer conn.Close(t.Context())
	answers(t, conn.QueryRow(t.Context(), "select 1 where false").Scan(new(int)), conn.QueryRow(t.Context(), "select null::text").Scan(new(string)),
		errOf(conn.Exec(t.Context(), "select from users where id = $1", 1<<40)))
}

func TestMariaDB(t *testing.T) {
	t.Parallel()
	server := servers.MariaDB(t)
	server.Exec(t, "create table users (id int primary key, kind enum('a'), name text not null)", "insert into users values (1, 'a', '')",
		"create user limited@localhost, limited@'127.0.0.1' with max_queries_per_hour 1")
	_, exec := openSQL(t, "mysql", server.DSN)
	answers(t, exec("insert into users values (1, 'a', '')"), exec("insert into users values (2, 'secret', '')"),
		exec("insert into users (id) values (2)"), exec("signal sqlstate '45000' set message_text = 'secret'"))
	_, limited := openSQL(t, "mysql", strings.Replace(server.DSN, "root@", "limited@", 1))
	_, elsewhere := openSQL(t, "mysql", server.DSN+"none")
	_ = limited("select 1")
	require.ErrorContains(t, limited("select 1"), "1226")
	outages(t, limited("select 1"), elsewhere("select 1"))
}

func TestRedis(t *testing.T) {
	t.Parallel()
	server, ctx := servers.Redis(t), t.Context()
	goRedis := redis.NewClient(&redis.Options{Addr: server.Address})
	defer goRedis.Close()
	viaRedigo, err := redigo.Dial("tcp", server.Address)
	require.NoError(t, err)
	defer viaRedigo.Close()
	viaRueidis, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{server.Address}})
	require.NoError(t, err)
	defer viaRueidis.Close()
	send := func(name string, args ...string) []error {
		all := redigo.Args{name}.AddFlat(args)
		return []error{
			goRedis.Do(ctx, all...).Err(), errOf(redigo.String(viaRedigo.Do(name, all[1:]...))),
			viaRueidis.Do(ctx, viaRueidis.B().Arbitrary(name).Args(args...).Build()).Error(),
		}
	}
	send("set", "text", "a")
	for _, command := range [][]string{
		{"get", "none"}, {"rename", "none", "other"}, {"incr", "text"}, {"lpop", "text"},
		{"eval", "return redis.error_reply('SECRET of mine')", "0"}, {"eval", "error('secret')", "0"},
	} {
		answers(t, send(command[0], command[1:]...)...)
	}
	send("config", "set", "maxmemory", "1")
	outages(t, send("set", "a", "b")...)
}

func TestMemcached(t *testing.T) {
	t.Parallel()
	server := servers.Memcached(t)
	client := memcache.New(server.Address)
	client.Timeout = servers.Patience
	require.NoError(t, client.Set(&memcache.Item{Key: "a"}))
	old, err := client.Get("a")
	require.NoError(t, err)
	require.NoError(t, client.Set(&memcache.Item{Key: "a"}))
	answers(t, errOf(client.Get("none")), client.Add(old), client.CompareAndSwap(old), errOf(client.Get("a b")))
	server.Kill()
	outages(t, errOf(client.Get("a")), errOf(client.Get("a")))
}

// These are the libraries' own values, made as their clients make them.
func TestLibrariesWithNoServerHere(t *testing.T) {
	t.Parallel()
	pods, errSecret := schema.GroupResource{Resource: "pods"}, errors.New("secret")
	answers(t,
		gorm.ErrRecordNotFound, gorm.ErrDuplicatedKey,
		mssql.Error{Number: 2627, Class: 14}, mssql.Error{Number: 1205, Class: 13},
		mongo.ErrNoDocuments, mongo.WriteException{WriteErrors: mongo.WriteErrors{{Code: 11000}}}, mongo.CommandError{Code: 11000},
		mongo.BulkWriteException{WriteErrors: []mongo.BulkWriteError{{WriteError: mongo.WriteError{Code: 11000}}}},
		&googleapi.Error{Code: http.StatusNotFound},
		kubernetes.NewNotFound(pods, "secret"), kubernetes.NewConflict(pods, "secret", errSecret),
		connect.NewError(connect.CodeNotFound, errSecret), connect.NewError(connect.CodeAborted, errSecret),
		status.Error(codes.NotFound, "secret"), status.Error(codes.Aborted, "secret"),
	)
	outages(t,
		mssql.Error{Number: 9002, Class: 17}, mssql.Error{Number: 18456, Class: 14},
		mongo.CommandError{Code: 10107}, mongo.CommandError{Labels: []string{"NetworkError"}, Wrapped: errSecret},
		mongo.WriteException{WriteConcernError: &mongo.WriteConcernError{Code: 64}},
		&googleapi.Error{Code: http.StatusTooManyRequests}, &googleapi.Error{Code: http.StatusServiceUnavailable},
		kubernetes.NewTooManyRequests("secret", 1), kubernetes.NewInternalError(errSecret),
		connect.NewError(connect.CodeUnavailable, errSecret), status.Error(codes.ResourceExhausted, "secret"),
	)
}
