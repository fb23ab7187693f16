package outages

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/failsafe-go/failsafe-go/adaptivelimiter"
	"github.com/failsafe-go/failsafe-go/circuitbreaker"
	"github.com/go-kratos/aegis/circuitbreaker/sre"
	"github.com/sony/gobreaker/v2"

	"github.com/seawall-go/seawall"
)

type result int

const (
	good result = iota
	failed
	timedOut
)

var errorFor = [...]error{good: nil, failed: errors.New("failed"), timedOut: context.DeadlineExceeded}

// A begin asks a guard to admit a call. It returns nil for a refusal, and otherwise how to end the call.
type begin = func(context.Context) (end func(result))

type guard struct {
	name  string
	start func(w *workload, instances int) (_ []begin, stop func())
}

// peer is a guard whose instances need no stopping.
func peer(name string, instance func(w *workload, instances int) begin) guard {
	return guard{name, func(w *workload, instances int) (all []begin, stop func()) {
		for range instances {
			all = append(all, instance(w, instances))
			time.Sleep(time.Nanosecond) // a library that seeds itself from the clock gets a seed of its own
		}
		return all, func() {}
	}}
}

var (
	unguarded = peer("none", func(*workload, int) begin {
		return func(context.Context) func(result) { return func(result) {} }
	})
	standard = ours("Seawall, Standard", seawall.Config{})
	adaptive = ours("Seawall, Adaptive", seawall.Config{Policy: seawall.Adaptive})
	peers    = []guard{
		goBreaker("gobreaker, defaults", 0),
		aegis,
		failsafeHystrix,
		goBreaker("gobreaker, 1 s sleep", time.Second),
		failsafeLimited(time.Second),
		failsafeLimited(100 * time.Millisecond),
	}
)

func ours(name string, cfg seawall.Config) guard {
	return guard{name, func(w *workload, instances int) (all []begin, stop func()) {
		eng, cfg := seawall.New(&seawall.Options{Logger: slog.New(slog.DiscardHandler)}), cfg
		cfg.Timeout = duration(w.timeout)
		for i := range instances {
			cmd := eng.MustDefine(fmt.Sprint("instance", i), cfg) // commands share nothing that they decide by
			all = append(all, func(ctx context.Context) func(result) {
				call, err := cmd.Begin(ctx)
				if err != nil {
					return nil
				}
				return func(r result) { _ = call.End(errorFor[r]) }
			})
		}
		return all, eng.Close
	}}
}

// unlabeled is g with the calls' operations and tenants hidden from it.
func unlabeled(g guard) guard {
	return guard{g.name + ", no labels", func(w *workload, instances int) (all []begin, stop func()) {
		all, stop = g.start(w, instances)
		for i, admit := range all {
			all[i] = func(context.Context) func(result) { return admit(context.Background()) }
		}
		return all, stop
	}}
}

// oracle refuses calls just while most would fail. It sets the standard in a closed loop, where the
// number of calls depends on the guard.
var oracle = peer("oracle", func(w *workload, _ int) begin {
	start := time.Now()
	return func(context.Context) func(result) {
		if w.at(time.Since(start).Seconds()).failing > 0.5 {
			return nil
		}
		return func(result) {}
	}
})

func goBreaker(name string, sleep time.Duration) guard {
	return peer(name, func(*workload, int) begin {
		cb := gobreaker.NewTwoStepCircuitBreaker[any](gobreaker.Settings{Timeout: sleep})
		return func(context.Context) func(result) {
			done, err := cb.Allow()
			if err != nil {
				return nil
			}
			return func(r result) { done(errorFor[r]) }
		}
	})
}

var aegis = peer("kratos/aegis SRE throttle", func(*workload, int) begin {
	throttle := sre.NewBreaker()
	return func(context.Context) func(result) {
		if throttle.Allow() != nil {
			throttle.MarkFailed() // as its middleware does, since the formula counts refused requests
			return nil
		}
		return func(r result) {
			if r == good {
				throttle.MarkSuccess()
			} else {
				throttle.MarkFailed()
			}
		}
	}
})

func failsafeBegin(cb circuitbreaker.CircuitBreaker[any]) begin {
	return func(context.Context) func(result) {
		if !cb.TryAcquirePermit() {
			return nil
		}
		return func(r result) {
			if r == good {
				cb.RecordSuccess()
			} else {
				cb.RecordFailure()
			}
		}
	}
}

var failsafeHystrix = peer("failsafe-go, Hystrix's rule", func(*workload, int) begin {
	return failsafeBegin(circuitbreaker.NewBuilder[any]().
		WithFailureRateThreshold(0.5, 20, 10*time.Second).WithDelay(5 * time.Second).WithSuccessThreshold(1).Build())
})

func failsafeLimited(sleep time.Duration) guard {
	return peer(fmt.Sprint("failsafe-go limiter + 6 in a row, ", sleep, " sleep"), func(w *workload, instances int) begin {
		// Its default limits suit 4 calls in flight. Busier families get them scaled up, as a user would.
		scale := uint(max(w.concurrency()/float64(instances)/4, 1))
		limiter := adaptivelimiter.NewBuilder[any]().WithLimits(1, 200*scale, 20*scale).Build()
		admit := failsafeBegin(circuitbreaker.NewBuilder[any]().WithFailureThreshold(6).WithDelay(sleep).WithSuccessThreshold(1).Build())
		return func(ctx context.Context) func(result) {
			if !limiter.CanAcquirePermit() {
				return nil
			}
			end := admit(ctx)
			if end == nil {
				return nil
			}
			permit, _ := limiter.TryAcquirePermit()
			return func(r result) {
				if r == failed {
					permit.Drop() // a quick failure says nothing of the latency
				} else {
					permit.Record()
				}
				end(r)
			}
		}
	})
}
