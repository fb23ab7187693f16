package system

import (
	"context"
	"flag"
	"fmt"
	"net"
	"net/http"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/seawall-go/seawall/bench/internal/sim"
)

const (
	instances   = 3
	connections = 6 // from each instance to the database
	cores       = 4 // of the database

	hitShare = 0.8 // of browsing, that the cache answers
	ms       = time.Millisecond
)

var workers = flag.Int("workers", 10, "of each instance; a request keeps one from start to end")

// The parts that can have an incident.
const (
	database = "database"
	cache    = "cache"
	payments = "payments"
	instance = "instance-0"
)

// timeouts are the application's own, and are the same under every guard.
var timeouts = map[string]time.Duration{database: time.Second, cache: 250 * ms, payments: 1500 * ms}

var errRefused = &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}

// A shop is a gateway, the instances of one service, and their dependencies.
type shop struct {
	incident
	start    time.Time
	wg       sync.WaitGroup
	database sim.Pool
}

func newShop(t *testing.T, g guard, i incident) (_ *shop, gateway http.RoundTripper) {
	s := &shop{incident: i, start: time.Now(), database: make(sim.Pool, cores)}
	var hosts []string
	wires := map[string]http.RoundTripper{}
	for n := range instances {
		name := fmt.Sprint("instance-", n)
		hosts, wires[name] = append(hosts, name+":80"), sim.Wire(&s.wg, s.newInstance(g(t)))
	}
	return s, g(t).balance(hosts, sim.RoundTripper(func(r *http.Request) (*http.Response, error) {
		if _, err := s.reach(r.Context(), r.URL.Hostname()); err != nil {
			return nil, err
		}
		return wires[r.URL.Hostname()].RoundTrip(r)
	}))
}

// reach takes a request to a part, and returns how many times slower than usual that is now.
func (s *shop) reach(ctx context.Context, part string) (slowdown float64, _ error) {
	time.Sleep(ms / 4)
	at := time.Since(s.start)
	switch {
	case part != s.part || !during(at):
		return 1, nil
	case s.dead:
		return 0, errRefused
	case s.hung:
		return 1, sleep(ctx, before+length-at)
	default:
		return s.slowdown, nil
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// call is a request to the cache or the payment provider, which have capacity to spare.
func (s *shop) call(part string, takes time.Duration) func(context.Context) error {
	return func(ctx context.Context) error {
		slowdown, err := s.reach(ctx, part)
		if err != nil {
			return err
		}
		return sleep(ctx, sim.Times(takes, slowdown))
	}
}

// query needs a connection, and then a core. The database finishes a query whose caller has left.
func (s *shop) query(pool sim.Pool, takes time.Duration) func(context.Context) error {
	return func(ctx context.Context) error {
		return pool.Use(ctx, func() error {
			slowdown, err := s.reach(ctx, database)
			if err != nil {
				return err
			}
			done := make(chan struct{})
			s.wg.Go(func() {
				defer close(done)
				s.database.Work(sim.Times(takes, slowdown))
			})
			select {
			case <-done:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	}
}

// newInstance returns one instance of the service. Each request says how much work it is, and if the cache has it.
func (s *shop) newInstance(p process) http.Handler {
	pool, staff, mux := make(sim.Pool, connections), make(sim.Pool, *workers), http.NewServeMux()
	toDatabase, toCache, toPayments := p.dependency(database), p.dependency(cache), p.dependency(payments)
	handle := func(route string, serve func(ctx context.Context, luck float64, cached bool) error) {
		mux.HandleFunc("/"+route, func(w http.ResponseWriter, r *http.Request) {
			var luck float64
			var cached bool
			_, _ = fmt.Sscanf(r.URL.RawQuery, "%f,%t", &luck, &cached)
			if err := staff.Use(r.Context(), func() error { return serve(r.Context(), luck, cached) }); err != nil {
				http.Error(w, err.Error(), http.StatusInternalServerError)
			}
		})
	}
	handle("browse", func(ctx context.Context, luck float64, cached bool) error {
		if toCache(ctx, s.call(cache, sim.Times(ms, luck))) == nil && cached {
			return nil
		}
		return toDatabase(ctx, s.query(pool, sim.Times(10*ms, luck)))
	})
	handle("checkout", func(ctx context.Context, luck float64, _ bool) error {
		if err := toDatabase(ctx, s.query(pool, sim.Times(15*ms, luck))); err != nil {
			return err
		}
		return toPayments(ctx, s.call(payments, sim.Times(80*ms, luck)))
	})
	handle("batch", func(ctx context.Context, luck float64, _ bool) error {
		return toDatabase(ctx, s.query(pool, sim.Times(60*ms, luck)))
	})
	return p.server(mux)
}
