// Command guards prints what each guard of a database or cache adds to a call, beside gobreaker under
// WithTimeout round the same call. The clients are real, and their servers answer from memory. Arguments pick the guards.
package main

import (
	"context"
	"database/sql"
	"flag"
	"fmt"
	"os"
	"runtime/pprof"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"
	"github.com/sony/gobreaker/v2"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallpgx"
	"github.com/seawall-go/seawall/adapter/seawallredis"
	"github.com/seawall-go/seawall/adapter/seawallsql"
	"github.com/seawall-go/seawall/bench/internal/measure"
	"github.com/seawall-go/seawall/bench/internal/onerow"
)

type work = func(context.Context) error

// An opener makes a client that cmd guards, or one with no guard if cmd is nil.
type opener func(cmd *seawall.Command) (call work, stop func())

func main() {
	rounds := flag.Int("rounds", 31, "how many turns each contender takes")
	profile := flag.String("cpuprofile", "", "profile the guards alone on one thread, into this `file`")
	flag.Parse()
	if *profile != "" {
		measure.Must(0, pprof.StartCPUProfile(measure.Must(os.Create(*profile))))
		defer pprof.StopCPUProfile()
	}
	measure.Header("guard", "threads", "unguarded", "Seawall adds", "allocations", "gobreaker under `WithTimeout` adds", "allocations", "ratio")
	for _, g := range []struct {
		name string
		open opener
	}{{"seawallsql", openSQL}, {"seawallpgx", openPgx}, {"seawallredis", openRedis}} {
		switch {
		case flag.NArg() > 0 && !slices.Contains(flag.Args(), g.name):
		case *profile != "":
			measure.CompareOver(*rounds, 1, contender(g.open.guarded))
		default:
			compare(g.name, g.open, *rounds)
		}
	}
}

func compare(name string, open opener, rounds int) {
	for threads := 1; threads <= 2; threads++ {
		r := measure.CompareOver(rounds, threads, contender(open.bare), contender(open.guarded), contender(open.underGoBreaker))
		bare, us, peer := r[0], r[1], r[2]
		measure.Row(name, fmt.Sprint(threads), measure.Time(bare.Nanos),
			measure.Time(us.Nanos-bare.Nanos), fmt.Sprintf("%.0f", us.Allocs-bare.Allocs),
			measure.Time(peer.Nanos-bare.Nanos), fmt.Sprintf("%.0f", peer.Allocs-bare.Allocs),
			fmt.Sprintf("**%.2fx**", (peer.Nanos-bare.Nanos)/(us.Nanos-bare.Nanos)))
	}
}

// contender gives each goroutine a context that can be canceled, as a request's can.
func contender(open func() (work, func())) measure.Contender {
	return measure.Contender{Start: func() (func() func(int), func()) {
		call, stop := open()
		return func() func(int) {
			ctx, cancel := context.WithCancel(context.Background())
			_ = cancel // it has no parent to be removed from
			return func(int) { measure.Must(0, call(ctx)) }
		}, stop
	}}
}

func (open opener) bare() (work, func()) { return open(nil) }

func (open opener) guarded() (work, func()) {
	eng := seawall.New(nil)
	call, stop := open(eng.MustDefine("database", seawall.Config{}))
	return call, func() { stop(); eng.Close() }
}

func (open opener) underGoBreaker() (work, func()) {
	call, stop := open(nil)
	breaker := gobreaker.NewCircuitBreaker[struct{}](gobreaker.Settings{
		Interval:    10 * time.Second,
		ReadyToTrip: func(c gobreaker.Counts) bool { return c.Requests >= 20 && 2*c.TotalFailures >= c.Requests },
	})
	return func(ctx context.Context) error {
		_, err := breaker.Execute(func() (struct{}, error) {
			ctx, cancel := context.WithTimeout(ctx, time.Second)
			defer cancel()
			return struct{}{}, call(ctx)
		})
		return err
	}, stop
}

func openSQL(cmd *seawall.Command) (work, func()) {
	connector := onerow.Connector()
	if cmd != nil {
		connector = seawallsql.Guard(cmd, connector)
	}
	db := sql.OpenDB(connector)
	return func(ctx context.Context) error { return db.QueryRowContext(ctx, "select 1").Scan(new(int)) }, func() { db.Close() }
}

func openPgx(cmd *seawall.Command) (work, func()) {
	config := measure.Must(pgxpool.ParseConfig("postgres://bench@127.0.0.1/bench?sslmode=disable"))
	config.ConnConfig.DialFunc = dialer(postgresAnswers())
	if cmd != nil {
		seawallpgx.Guard(cmd, config)
	}
	pool := measure.Must(pgxpool.NewWithConfig(context.Background(), config))
	return func(ctx context.Context) error { return pool.QueryRow(ctx, "select 1").Scan(new(int)) }, pool.Close
}

func openRedis(cmd *seawall.Command) (work, func()) {
	client := redis.NewClient(&redis.Options{Dialer: dialer(answerRedis), Protocol: 2, DisableIdentity: true, ContextTimeoutEnabled: true})
	if cmd != nil {
		seawallredis.Guard(cmd, client)
	}
	return func(ctx context.Context) error { return client.Get(ctx, "key").Err() }, func() { client.Close() }
}
