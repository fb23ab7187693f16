package main

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/budget"
	"github.com/failsafe-go/failsafe-go/hedgepolicy"
	"github.com/stretchr/testify/assert"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/bench/internal/measure"
)

const (
	medianLatency = 10 * time.Millisecond
	warmUp        = 10 * time.Second // at the usual rate, and not measured
	measured      = 40 * time.Second
	usualRate     = 500 // calls a second
)

type work = func(context.Context) error

// A hedger guards calls, until its test ends.
type hedger struct {
	name string
	new  func(*testing.T) func(context.Context, work) error
}

func seawallHedger(name string, percentile float64) hedger {
	return hedger{name, func(t *testing.T) func(context.Context, work) error {
		eng := seawall.New(&seawall.Options{Logger: slog.New(slog.DiscardHandler)})
		t.Cleanup(eng.Close)
		// Only the hedging is on trial: a circuit or bulkhead would hide its load.
		return eng.MustDefine("orders", seawall.Config{
			HedgePercentile: percentile, Mode: seawall.Disabled, MaxConcurrent: seawall.Off, Timeout: time.Minute,
		}).Run
	}}
}

func failsafeHedger(name string, limit budget.Builder) hedger {
	return hedger{name, func(*testing.T) func(context.Context, work) error {
		builder := hedgepolicy.NewBuilderWithDelayQuantile[any](0.95, 1000, 20)
		if limit != nil {
			builder = builder.WithBudget(limit.Build())
		}
		executor := failsafe.With(builder.Build())
		return func(ctx context.Context, fn work) error {
			return executor.WithContext(ctx).RunWithExecution(func(e failsafe.Execution[any]) error { return fn(e.Context()) })
		}
	}}
}

// A dependency takes a log-normal time, and 40 times as long for 2% of requests. Requests wait for one of its
// workers, and are dropped when their caller leaves.
type dependency struct {
	workers chan struct{}

	mu       sync.Mutex
	random   *rand.Rand
	requests int
}

func (d *dependency) serve(ctx context.Context) error {
	d.mu.Lock()
	d.requests++
	latency := time.Duration(float64(medianLatency) * math.Exp(0.2*d.random.NormFloat64()))
	if d.random.Float64() < 0.02 {
		latency *= 40
	}
	d.mu.Unlock()

	select {
	case d.workers <- struct{}{}:
		defer func() { <-d.workers }()
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case <-time.After(latency):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// offer makes calls at random times, each with a deadline of 1 s, and returns their latencies in order.
func offer(call func(context.Context, work) error, d *dependency, rate float64, length time.Duration) (latencies []time.Duration) {
	var (
		mu    sync.Mutex
		calls sync.WaitGroup
	)
	arrivals := rand.New(rand.NewPCG(1, 1))
	for end := time.Now().Add(length); time.Now().Before(end); {
		calls.Go(func() {
			ctx, cancel := context.WithTimeout(context.Background(), time.Second)
			defer cancel()
			start := time.Now()
			_ = call(ctx, d.serve) // a failure shows as a latency of 1 s
			mu.Lock()
			defer mu.Unlock()
			latencies = append(latencies, time.Since(start))
		})
		time.Sleep(time.Duration(arrivals.ExpFloat64() / rate * float64(time.Second)))
	}
	calls.Wait()
	slices.Sort(latencies)
	return latencies
}

// try returns the 99.5th percentile at one rate, and the requests that hedging added, as a share of the calls.
func (h hedger) try(t *testing.T, rate float64, length time.Duration) (tail time.Duration, extra float64) {
	synctest.Test(t, func(t *testing.T) {
		call := h.new(t)
		d := &dependency{workers: make(chan struct{}, 32), random: rand.New(rand.NewPCG(2, 2))}
		offer(call, d, usualRate, warmUp)
		synctest.Wait()
		d.requests = 0
		latencies := offer(call, d, rate, length)
		synctest.Wait()
		tail, extra = latencies[len(latencies)*995/1000], float64(d.requests)/float64(len(latencies))-1
	})
	return tail, extra
}

func TestHedgingCutsTheTailAndAddsLittleLoad(t *testing.T) {
	const overload = 4000 // calls a second; the workers can serve 1,760, or about 3,000 if slow requests are cut short
	hedgers := []hedger{seawallHedger("no hedging", 0), seawallHedger("Seawall", 95)}
	if !testing.Short() {
		hedgers = append(hedgers, failsafeHedger("failsafe-go", nil), failsafeHedger("failsafe-go, with its budget", budget.NewBuilder()))
	}

	measure.Header("", "99.5th percentile", "more load", "more load when overloaded")
	var unhedged time.Duration
	for i, h := range hedgers {
		tail, extra := h.try(t, usualRate, measured)
		_, extraInOverload := h.try(t, overload, 10*time.Second)
		measure.Row(h.name, measure.Time(float64(tail)), fmt.Sprintf("%.1f%%", 100*extra), fmt.Sprintf("%.1f%%", 100*extraInOverload))
		switch i {
		case 0:
			unhedged = tail
		case 1:
			assert.LessOrEqual(t, 10*tail, unhedged)
			assert.LessOrEqual(t, extra, 0.07)
			assert.LessOrEqual(t, extraInOverload, 0.10)
		}
	}
}
