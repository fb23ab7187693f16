package outages

import (
	"context"
	"errors"
	"fmt"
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
type begin = func() (end func(result))

type guard struct {
	name  string
	start func(family) (begin, func())
}

var (
	unguarded = guard{"none", func(family) (begin, func()) {
		return func() func(result) { return func(result) {} }, func() {}
	}}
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
	return guard{name, func(family) (begin, func()) {
		eng := seawall.New(nil)
		cmd := eng.MustDefine("dependency", cfg)
		return func() func(result) {
			ctx, cancel := context.WithTimeout(context.Background(), duration(patience))
			call, err := cmd.Begin(ctx)
			if err != nil {
				cancel()
				return nil
			}
			return func(r result) {
				_ = call.End(errorFor[r])
				cancel()
			}
		}, eng.Close
	}}
}

func goBreaker(name string, sleep time.Duration) guard {
	return guard{name, func(family) (begin, func()) {
		cb := gobreaker.NewTwoStepCircuitBreaker[any](gobreaker.Settings{Timeout: sleep})
		return func() func(result) {
			done, err := cb.Allow()
			if err != nil {
				return nil
			}
			return func(r result) { done(errorFor[r]) }
		}, func() {}
	}}
}

var aegis = guard{"kratos/aegis SRE throttle", func(family) (begin, func()) {
	throttle := sre.NewBreaker()
	return func() func(result) {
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
	}, func() {}
}}

func failsafeBegin(cb circuitbreaker.CircuitBreaker[any]) begin {
	return func() func(result) {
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

var failsafeHystrix = guard{"failsafe-go, Hystrix's rule", func(family) (begin, func()) {
	return failsafeBegin(circuitbreaker.NewBuilder[any]().
		WithFailureRateThreshold(0.5, 20, 10*time.Second).WithDelay(5 * time.Second).WithSuccessThreshold(1).Build()), func() {}
}}

func failsafeLimited(sleep time.Duration) guard {
	return guard{fmt.Sprint("failsafe-go limiter + 6 in a row, ", sleep, " sleep"), func(f family) (begin, func()) {
		// Its default limits suit 4 calls in flight. Busier families get them scaled up, as a user would.
		scale := uint(max(f.rate*f.latency/4, 1))
		limiter := adaptivelimiter.NewBuilder[any]().WithLimits(1, 200*scale, 20*scale).Build()
		admit := failsafeBegin(circuitbreaker.NewBuilder[any]().WithFailureThreshold(6).WithDelay(sleep).WithSuccessThreshold(1).Build())
		return func() func(result) {
			if !limiter.CanAcquirePermit() {
				return nil
			}
			end := admit()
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
		}, func() {}
	}}
}
