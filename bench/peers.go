package main

import (
	"context"
	"errors"
	"time"

	"github.com/afex/hystrix-go/hystrix"
	bytebreaker "github.com/bytedance/gopkg/cloud/circuitbreaker"
	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/bulkhead"
	"github.com/failsafe-go/failsafe-go/circuitbreaker"
	"github.com/failsafe-go/failsafe-go/timeout"
	"github.com/sony/gobreaker/v2"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/bench/internal/measure"
)

// Every library gets Hystrix's rule: open at half of 20 calls in 10 s. The sleep outlasts a run.
const (
	name     = "users"
	minCalls = 20
	window   = 10 * time.Second
	sleep    = time.Hour
	slots    = 1000
)

var errDown = errors.New("down")

type work = func(context.Context) error

// A peer guards a function. bind does all that can be done before the calls, so that no library is
// charged for an adapter's closure.
type peer struct {
	name  string
	start func() (bind func(context.Context, work) func() error, stop func())
}

func ours(cfg seawall.Config) peer {
	return peer{"Seawall", func() (func(context.Context, work) func() error, func()) {
		eng := seawall.New(&seawall.Options{Defaults: seawall.Config{Sleep: sleep}})
		cmd := eng.MustDefine(name, cfg)
		return func(ctx context.Context, fn work) func() error {
			return func() error { return cmd.Run(ctx, fn) }
		}, eng.Close
	}}
}

var bytedance = peer{"bytedance", func() (func(context.Context, work) func() error, func()) {
	panel := measure.Must(bytebreaker.NewPanel(nil, bytebreaker.Options{
		EnableShardP: true, CoolingTimeout: sleep, ShouldTrip: bytebreaker.RateTripFunc(0.5, minCalls),
	}))
	errOpen := errors.New("open")
	return func(ctx context.Context, fn work) func() error {
		return func() error {
			if !panel.IsAllowed(name) {
				return errOpen
			}
			err := fn(ctx)
			if err != nil {
				panel.Fail(name)
			} else {
				panel.Succeed(name)
			}
			return err
		}
	}, panel.Close
}}

func newGoBreaker() *gobreaker.CircuitBreaker[struct{}] {
	return gobreaker.NewCircuitBreaker[struct{}](gobreaker.Settings{
		Interval: window, Timeout: sleep,
		ReadyToTrip: func(c gobreaker.Counts) bool { return c.Requests >= minCalls && 2*c.TotalFailures >= c.Requests },
	})
}

var goBreaker = peer{"gobreaker", func() (func(context.Context, work) func() error, func()) {
	cb := newGoBreaker()
	return func(ctx context.Context, fn work) func() error {
		request := func() (struct{}, error) { return struct{}{}, fn(ctx) } //nolint:unparam // the shape is gobreaker's
		return func() error {
			_, err := cb.Execute(request)
			return err
		}
	}, func() {}
}}

// timedGoBreaker is what a gobreaker user writes to give a call a timeout.
func timedGoBreaker(limit time.Duration) peer {
	return peer{"gobreaker under WithTimeout", func() (func(context.Context, work) func() error, func()) {
		cb := newGoBreaker()
		return func(parent context.Context, fn work) func() error {
			request := func() (struct{}, error) {
				ctx, cancel := context.WithTimeout(parent, limit)
				defer cancel()
				return struct{}{}, fn(ctx)
			}
			return func() error {
				_, err := cb.Execute(request)
				return err
			}
		}, func() {}
	}}
}

var unguarded = peer{"no guard", func() (func(context.Context, work) func() error, func()) {
	return func(ctx context.Context, fn work) func() error { return func() error { return fn(ctx) } }, func() {}
}}

func failsafeCircuit() circuitbreaker.CircuitBreaker[any] {
	return circuitbreaker.NewBuilder[any]().WithFailureRateThreshold(0.5, minCalls, window).WithDelay(sleep).Build()
}

var failsafeBreaker = peer{"failsafe-go", func() (func(context.Context, work) func() error, func()) {
	executor := failsafe.With(failsafeCircuit())
	return func(ctx context.Context, fn work) func() error {
		run := func() error { return fn(ctx) }
		return func() error { return executor.Run(run) }
	}, func() {}
}}

var failsafeFull = peer{"failsafe-go", func() (func(context.Context, work) func() error, func()) {
	executor := failsafe.With[any](failsafeCircuit(), bulkhead.New[any](slots), timeout.New[any](time.Second))
	return func(ctx context.Context, fn work) func() error {
		bound := executor.WithContext(ctx)
		run := func(e failsafe.Execution[any]) error { return fn(e.Context()) }
		return func() error { return bound.RunWithExecution(run) }
	}, func() {}
}}

var hystrixGo = peer{"hystrix-go", func() (func(context.Context, work) func() error, func()) {
	hystrix.ConfigureCommand(name, hystrix.CommandConfig{
		Timeout: 1000, MaxConcurrentRequests: slots,
		RequestVolumeThreshold: minCalls, ErrorPercentThreshold: 50, SleepWindow: int(sleep.Milliseconds()),
	})
	return func(ctx context.Context, fn work) func() error {
		return func() error {
			err := hystrix.DoC(ctx, name, fn, nil)
			// It frees slots in the background, and now and then runs out. That only makes it look faster.
			if err == hystrix.ErrMaxConcurrency { //nolint:errorlint // errors.Is would be charged to it
				return fn(ctx)
			}
			return err
		}
	}, hystrix.Flush
}}
