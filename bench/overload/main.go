// Command overload offers a server three times its capacity over real sockets, under each guard in turn.
// It prints how much of the capacity went to answers that came in time, and how soon the server recovered.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"

	"github.com/failsafe-go/failsafe-go/adaptivelimiter"
	"github.com/failsafe-go/failsafe-go/failsafehttp"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallhttp"
	"github.com/seawall-go/seawall/bench/internal/measure"
)

const (
	workers = 8

	// The load is half the capacity, then three times it, and then half again.
	before, during, after = 3 * time.Second, 10 * time.Second, 5 * time.Second
)

var (
	work     = flag.Duration("work", 40*time.Millisecond, "how long a request keeps a worker")
	deadline = flag.Duration("deadline", 500*time.Millisecond, "how long a client waits")
)

func main() {
	flag.Parse()
	eng := seawall.New(&seawall.Options{Logger: slog.New(slog.DiscardHandler)})
	defer eng.Close()
	middleware := measure.Must(seawallhttp.NewMiddleware(eng, &seawallhttp.MiddlewareOptions{
		Commands: seawall.KeyedConfig{Config: seawall.Config{Policy: seawall.Adaptive}},
	}))

	fmt.Printf("%d workers of %v can serve %.0f requests a second. Clients wait %v.\n", workers, *work, capacity(), *deadline)
	measure.Header("guard", "capacity used in time", "median latency", "99th percentile", "back to normal after")
	report("Seawall, Adaptive", middleware.Wrap)
	report("failsafe-go adaptive limiter", func(next http.Handler) http.Handler {
		return failsafehttp.NewHandler(next, adaptivelimiter.NewWithDefaults[*http.Response]()) //nolint:bodyclose // it only names the type
	})
	report("none", func(next http.Handler) http.Handler { return next })
}

func capacity() float64 { return workers / work.Seconds() }

// A request is one client's experience. Its start is counted from that of the run.
type request struct {
	start, latency time.Duration
	served         bool
}

func report(name string, guard func(http.Handler) http.Handler) {
	var latencies []time.Duration
	var lastTrouble time.Duration
	for _, r := range run(guard) {
		if end := r.start + r.latency; r.served && end >= before && end < before+during {
			latencies = append(latencies, r.latency)
		}
		if !r.served || r.latency > 3**work {
			lastTrouble = max(lastTrouble, r.start-before-during)
		}
	}
	slices.Sort(latencies)
	percentile := func(p int) string { return latencies[len(latencies)*p/100].Round(time.Millisecond).String() }
	recovery := fmt.Sprintf("%.1f s", lastTrouble.Seconds())
	if lastTrouble > after-time.Second/2 {
		recovery = fmt.Sprint("more than ", after)
	}
	used := float64(len(latencies)) / (capacity() * during.Seconds())
	measure.Row(name, fmt.Sprintf("%.0f%%", 100*used), percentile(50), percentile(99), recovery)
}

func run(guard func(http.Handler) http.Handler) (requests []request) {
	// Like most servers, this one works through requests whose clients have left.
	pool, over := make(chan struct{}, workers), make(chan struct{})
	server := httptest.NewServer(guard(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		select {
		case pool <- struct{}{}:
			time.Sleep(*work)
			<-pool
		case <-over:
		}
	})))
	defer server.Close()
	defer close(over)
	client := server.Client()
	client.Transport.(*http.Transport).MaxIdleConnsPerHost = 1000

	var mu sync.Mutex
	var wg sync.WaitGroup
	random, start := rand.New(rand.NewPCG(1, 1)), time.Now()
	for at := time.Duration(0); at < before+during+after; {
		time.Sleep(time.Until(start.Add(at)))
		r := request{start: at}
		wg.Go(func() {
			r.served = get(client, server.URL, start.Add(r.start+*deadline))
			r.latency = time.Since(start) - r.start
			mu.Lock()
			defer mu.Unlock()
			requests = append(requests, r)
		})
		rate := capacity() / 2
		if at >= before && at < before+during {
			rate = 3 * capacity()
		}
		at += time.Duration(random.ExpFloat64() / rate * float64(time.Second))
	}
	wg.Wait()
	return requests
}

func get(client *http.Client, url string, due time.Time) bool {
	ctx, cancel := context.WithDeadline(context.Background(), due)
	defer cancel()
	resp, err := client.Do(measure.Must(http.NewRequestWithContext(ctx, http.MethodGet, url, http.NoBody)))
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	return err == nil && resp.StatusCode == http.StatusOK
}
