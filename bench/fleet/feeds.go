//go:build linux

package main

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/bench/internal/measure"
	"github.com/seawall-go/seawall/dashboard"
	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/stream"
)

const ticks = 10

type feedHandler = func(feed.Source) http.Handler

// usedEngine has commands that have each had that many calls, with latencies spread as a real service's are.
func usedEngine(commands, calls int, seed uint64) *seawall.Engine {
	eng, random := seawall.New(&seawall.Options{Logger: slog.New(slog.DiscardHandler)}), rand.New(rand.NewPCG(seed, 1))
	for i := range commands {
		c := eng.MustDefine(fmt.Sprintf("service%d.Operation%05d", i%7, i), seawall.Config{Group: fmt.Sprint("service", i%7)})
		for range calls {
			r := stream.Record{Kind: stream.Success, Latency: time.Duration(float64(2+i%40) * 1e6 * math.Exp(0.6*random.NormFloat64()))}
			if random.IntN(50) == 0 {
				r.Kind, r.Cause = stream.Failure|stream.FallbackSuccess, []string{"connection refused", "HTTP 503"}[random.IntN(2)]
			}
			c.Record(r)
		}
	}
	return eng
}

// A busySource has a new count for every command each time it is read, without the cost of making calls.
type busySource struct {
	*seawall.Engine
	reads atomic.Uint64
}

func (s *busySource) Statuses() []seawall.Status {
	statuses, n := s.Engine.Statuses(), s.reads.Add(1)
	for i := range statuses {
		statuses[i].Total.Add(stream.Success, n)
	}
	return statuses
}

// A sink is a client that discards what it gets.
type sink struct {
	bytes   atomic.Int64
	flushed chan struct{}
}

func (*sink) Header() http.Header { return http.Header{} }
func (*sink) WriteHeader(int)     {}

func (s *sink) Write(data []byte) (int, error) {
	s.bytes.Add(int64(len(data)))
	return len(data), nil
}

func (s *sink) Flush() {
	select {
	case s.flushed <- struct{}{}:
	default:
	}
}

// tickCost is the whole process's CPU for a tick, and what one client is sent.
func tickCost(handler http.Handler, clients int) (nanos, bytes float64) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	var last *sink
	for range clients {
		client := &sink{flushed: make(chan struct{}, 1)}
		running.Go(func() {
			handler.ServeHTTP(client, httptest.NewRequestWithContext(ctx, http.MethodGet, "/?delay=100", nil))
		})
		<-client.flushed
		last = client
	}
	runtime.GC()
	<-last.flushed
	<-last.flushed
	began, sent := measure.CPU(), last.bytes.Load()
	for range ticks {
		<-last.flushed
	}
	return float64(measure.CPU()-began) / ticks, float64(last.bytes.Load()-sent) / ticks
}

func feedTicks() {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	measure.Header("CPU and bytes for a tick", "native, idle", "native, all busy", "Hystrix, all busy")
	for _, commands := range []int{10, 1000, 10_000} {
		cell := func(serve feedHandler, calls int) string {
			eng := usedEngine(commands, calls, 0)
			defer eng.Close()
			var source feed.Source = eng
			if calls > 0 {
				source = &busySource{Engine: eng}
			}
			nanos, bytes := tickCost(serve(source), 1)
			return fmt.Sprintf("%s, %.1f KB", measure.Time(nanos), bytes/1000)
		}
		measure.Row(fmt.Sprint(commands, " commands"), cell(dashboard.Stream, 0), cell(dashboard.Stream, 200), cell(dashboard.HystrixStream, 200))
	}
}

func feedClients() {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	measure.Header("CPU for a tick of 1,000 busy commands", "1 client", "100 clients", "ratio")
	row := func(name string, serve feedHandler) {
		cost := func(clients int) float64 {
			eng := usedEngine(1000, 200, 0)
			defer eng.Close()
			nanos, _ := tickCost(serve(&busySource{Engine: eng}), clients)
			return nanos
		}
		one, many := cost(1), cost(100)
		measure.Row(name, measure.Time(one), measure.Time(many), fmt.Sprintf("%.2fx", many/one))
	}
	row("native", dashboard.Stream)
	row("Hystrix", dashboard.HystrixStream)
}

func historyCost() {
	const commands, length = 10_000, 10 * time.Second
	eng := usedEngine(commands, 0, 0)
	defer eng.Close()
	measure.Header("10,000 idle commands, nobody listening", "CPU", "heap")
	row := func(name string) {
		runtime.GC()
		began := measure.CPU()
		time.Sleep(length)
		used := measure.CPU() - began
		measure.Row(name, ofACore(used, length), fmt.Sprintf("%.1f MB", float64(measure.Heap())/1e6))
	}
	row("the engine alone")
	dashboard.Stream(eng)
	row("with the native feed's history")
}
