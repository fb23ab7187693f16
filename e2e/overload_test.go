package e2e

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallhttp"
	"github.com/seawall-go/seawall/breaker"
)

// A batch job floods a service through its gateway. Only the gateway's handlers name a priority.
func TestCheckoutsSurviveABatchThatFloodsTheServiceBehindAGateway(t *testing.T) {
	const workers, work = 4, 100 * time.Millisecond // 40 requests a second
	newEngine := func() *seawall.Engine {
		eng := seawall.New(&seawall.Options{Logger: slog.New(slog.DiscardHandler)})
		t.Cleanup(eng.Close)
		return eng
	}

	pool, routes := make(chan struct{}, workers), http.NewServeMux()
	for _, route := range []string{"/checkout", "/batch"} {
		routes.HandleFunc(route, func(http.ResponseWriter, *http.Request) {
			pool <- struct{}{} // it works through requests whose clients have left
			time.Sleep(work)
			<-pool
		})
	}
	middleware, err := seawallhttp.NewMiddleware(newEngine(), &seawallhttp.MiddlewareOptions{
		Internal: true, Commands: seawall.KeyedConfig{Config: seawall.Config{Policy: seawall.Adaptive}},
	})
	require.NoError(t, err)
	service := httptest.NewServer(middleware.Wrap(routes))
	defer service.Close()

	toService := newEngine().MustDefine("service", seawall.Config{Timeout: 5 * time.Second})
	transport, err := seawallhttp.NewTransport(toService.Engine(), &seawallhttp.TransportOptions{Internal: true, Command: toService})
	require.NoError(t, err)
	status := func(ctx context.Context, client *http.Client, url string) int {
		request, _ := http.NewRequestWithContext(ctx, http.MethodGet, url, http.NoBody)
		response, err := client.Do(request)
		if err != nil {
			return http.StatusBadGateway
		}
		defer response.Body.Close()
		return response.StatusCode
	}
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx := r.Context()
		if r.URL.Path == "/batch" {
			ctx = seawall.WithPriority(ctx, seawall.PriorityLow)
		}
		w.WriteHeader(status(ctx, &http.Client{Transport: transport}, service.URL+r.URL.Path))
	}))
	defer gateway.Close()

	var wg sync.WaitGroup
	offer := func(path string, rate int, from, until time.Duration) (served, lost *atomic.Int32) {
		served, lost = new(atomic.Int32), new(atomic.Int32)
		start, gap := time.Now(), time.Second/time.Duration(rate)
		wg.Go(func() {
			for at := from; at < until; at += gap {
				time.Sleep(time.Until(start.Add(at)))
				wg.Go(func() {
					if status(t.Context(), gateway.Client(), gateway.URL+path) == http.StatusOK {
						served.Add(1)
					} else {
						lost.Add(1)
					}
				})
			}
		})
		return served, lost
	}
	// Unguarded, the queue would outgrow the timeout two seconds into the flood.
	_, lostCheckouts := offer("/checkout", 15, 0, 11*time.Second)
	servedBatch, lostBatch := offer("/batch", 145, 2*time.Second, 10*time.Second)
	wg.Wait()

	t.Logf("lost %d of 165 checkouts and %d batch requests; served %d of the batch", lostCheckouts.Load(), lostBatch.Load(), servedBatch.Load())
	assert.LessOrEqual(t, lostCheckouts.Load(), int32(8))
	assert.Greater(t, servedBatch.Load(), int32(100), "the workers have time for 200")
	assert.Greater(t, lostBatch.Load(), int32(500))
	assert.Zero(t, toService.Status().Breaker.Entered[breaker.Open], "what is shed on purpose is no error")
}
