// Package sim has the parts from which benchmarks build services that run on virtual time.
package sim

import (
	"context"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"
)

// A Pool is a number of workers or connections, for which callers wait in order.
type Pool chan struct{}

// Use runs fn once the pool has room, unless ctx ends first.
func (p Pool) Use(ctx context.Context, fn func() error) error {
	select {
	case p <- struct{}{}:
		defer func() { <-p }()
		return fn()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Work keeps a worker for that long, whether or not anybody still wants the result.
func (p Pool) Work(d time.Duration) {
	p <- struct{}{}
	time.Sleep(d)
	<-p
}

// Arrive calls serve on a goroutine of its own at random times, until the run is that long. The rate may change
// with the time since the start. Each call gets a factor round 1 for its latencies, so every guard meets the same calls.
func Arrive(wg *sync.WaitGroup, seed uint64, length time.Duration, rate func(at time.Duration) float64, serve func(at time.Duration, luck float64)) {
	const step = 100 * time.Millisecond // the rate is steady within one
	wg.Go(func() {
		random, start := rand.New(rand.NewPCG(seed, 0)), time.Now()
		for from := time.Duration(0); from < length; from += step {
			for offset := 0.0; ; {
				if offset += random.ExpFloat64() / rate(from); offset >= step.Seconds() {
					break
				}
				at, luck := from+time.Duration(offset*float64(time.Second)), math.Exp(0.3*random.NormFloat64()-0.3*0.3/2)
				time.Sleep(time.Until(start.Add(at)))
				wg.Go(func() { serve(at, luck) })
			}
		}
	})
}

// Times scales a duration.
func Times(d time.Duration, factor float64) time.Duration { return time.Duration(float64(d) * factor) }

// A RoundTripper is a function that sends a request.
type RoundTripper func(*http.Request) (*http.Response, error)

// RoundTrip implements [http.RoundTripper].
func (f RoundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// Wire sends requests to a handler as a connection would. Only the request's text crosses, and the handler's
// context is canceled if the client leaves. The handlers are added to wg.
func Wire(wg *sync.WaitGroup, handler http.Handler) RoundTripper {
	return func(r *http.Request) (*http.Response, error) {
		ctx, hangUp := context.WithCancel(context.Background())
		defer hangUp()
		w, served, done := httptest.NewRecorder(), r.Clone(ctx), make(chan struct{})
		wg.Go(func() {
			defer close(done)
			handler.ServeHTTP(w, served)
		})
		select {
		case <-done:
			return w.Result(), nil
		case <-r.Context().Done():
			return nil, r.Context().Err()
		}
	}
}

// Get reports whether the answer to a GET was 200.
func Get(ctx context.Context, transport http.RoundTripper, url string) bool {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, http.NoBody)
	if err != nil {
		panic(err)
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}
