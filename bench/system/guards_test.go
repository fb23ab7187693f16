package system

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/failsafe-go/failsafe-go/circuitbreaker"
	"github.com/sony/gobreaker/v2"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallhttp"
	"github.com/seawall-go/seawall/bench/internal/measure"
	"github.com/seawall-go/seawall/bench/internal/sim"
	"github.com/seawall-go/seawall/replica"
)

// A guard returns what one process, the gateway or an instance, is guarded by.
type guard func(*testing.T) process

type process struct {
	dependency func(name string) func(context.Context, func(context.Context) error) error
	server     func(http.Handler) http.Handler
	balance    func(hosts []string, base http.RoundTripper) http.RoundTripper
}

// The guards, in the order of the table's columns.
const (
	none = iota
	goBreaker
	failsafe
	standard
	adaptive
)

var (
	guardNames = [...]string{"no guard", "gobreaker", "failsafe-go", "Standard", "Adaptive"}
	guards     = [...]guard{
		none:      peer(func() breaker { return func(fn func() error) error { return fn() } }, false),
		goBreaker: peer(newGoBreaker, false),
		failsafe:  peer(newFailsafe, true),
		standard:  ours(seawall.Standard),
		adaptive:  ours(seawall.Adaptive),
	}
)

func ours(policy seawall.Policy) guard {
	return func(t *testing.T) process {
		eng := sim.Engine(t)
		return process{
			dependency: func(name string) func(context.Context, func(context.Context) error) error {
				return eng.MustDefine(name, seawall.Config{Policy: policy, Timeout: timeouts[name]}).Run
			},
			server: func(next http.Handler) http.Handler {
				var cfg seawall.Config // a server has no circuit by default
				if policy == seawall.Adaptive {
					cfg.Policy = policy
				}
				return sim.Middleware(eng, cfg).Wrap(next)
			},
			balance: func(hosts []string, base http.RoundTripper) http.RoundTripper {
				set := measure.Must(replica.New(eng.MustDefine("shop", seawall.Config{Policy: policy, Role: seawall.Client}), hosts...))
				t.Cleanup(set.Close)
				transport := measure.Must(seawallhttp.NewTransport(eng, &seawallhttp.TransportOptions{
					Base: base, Internal: true, Replicas: map[string]*replica.Set{"shop": set},
				}))
				return transport
			},
		}
	}
}

// A breaker runs fn, unless it is open.
type breaker func(fn func() error) error

// Both peers open after six errors in a row and sleep 1 s, which does best for them in bench/outages.
const peerSleep = time.Second

func newGoBreaker() breaker {
	cb := gobreaker.NewCircuitBreaker[any](gobreaker.Settings{Timeout: peerSleep})
	return func(fn func() error) error {
		_, err := cb.Execute(func() (any, error) { return nil, fn() })
		return err
	}
}

func newFailsafe() breaker {
	cb := circuitbreaker.NewBuilder[any]().WithFailureThreshold(6).WithDelay(peerSleep).WithSuccessThreshold(1).Build()
	return func(fn func() error) error {
		if !cb.TryAcquirePermit() {
			return circuitbreaker.ErrOpen
		}
		err := fn()
		cb.RecordError(err)
		return err
	}
}

// peer has a breaker for each dependency, and one at the gateway for each instance.
func peer(newBreaker func() breaker, limiter bool) guard {
	return func(t *testing.T) process {
		return process{
			dependency: func(name string) func(context.Context, func(context.Context) error) error {
				run := newBreaker()
				return func(ctx context.Context, fn func(context.Context) error) error {
					ctx, cancel := context.WithTimeout(ctx, timeouts[name])
					defer cancel()
					return run(func() error { return fn(ctx) })
				}
			},
			server: func(next http.Handler) http.Handler {
				if limiter {
					return sim.Prioritized(t, next)
				}
				return next
			},
			balance: func(hosts []string, base http.RoundTripper) http.RoundTripper {
				return roundRobin(newBreaker, hosts, base)
			},
		}
	}
}

// roundRobin moves on to the next instance if one refuses the connection, or its breaker is open. An answer of
// any status is no error to that breaker, or one dependency's outage would cut off every route.
func roundRobin(newBreaker func() breaker, hosts []string, base http.RoundTripper) sim.RoundTripper {
	var turn atomic.Int64
	var breakers []breaker
	for range hosts {
		breakers = append(breakers, newBreaker())
	}
	return func(r *http.Request) (response *http.Response, err error) {
		for first, n := int(turn.Add(1)), 0; n < len(hosts); n++ {
			i := (first + n) % len(hosts)
			r.URL.Host = hosts[i]
			err = breakers[i](func() (err error) {
				response, err = base.RoundTrip(r)
				return err
			})
			if err == nil || errors.Is(err, context.DeadlineExceeded) {
				break
			}
		}
		return response, err
	}
}
