package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/sony/gobreaker/v2"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallhttp"
	"github.com/seawall-go/seawall/bench/internal/measure"
)

// comparePlain times the HTTP transport against the least that a team would write by hand.
func comparePlain() {
	eng := seawall.New(nil)
	defer eng.Close()
	ours := measure.Must(seawallhttp.NewTransport(eng, &seawallhttp.TransportOptions{Base: derivingTransport{}}))
	peer := plainTransport{derivingTransport{}, gobreaker.NewCircuitBreaker[*http.Response](gobreaker.Settings{})} //nolint:bodyclose // it is a type
	measure.Header("caller's context", "threads", "the transport adds", "allocations", "gobreaker and `WithTimeout` add", "allocations", "ratio", "target")
	for _, parent := range []string{"background", "cancelable", "with a deadline"} {
		for threads := 1; threads <= 2; threads++ {
			r := measure.CompareOver(21, threads, getting(derivingTransport{}, parent), getting(ours, parent), getting(peer, parent))
			us, them := r[1].Nanos-r[0].Nanos, r[2].Nanos-r[0].Nanos
			measure.Row(parent, fmt.Sprint(threads), measure.Time(us), fmt.Sprintf("%.0f", r[1].Allocs-r[0].Allocs),
				measure.Time(them), fmt.Sprintf("%.0f", r[2].Allocs-r[0].Allocs), fmt.Sprintf("**%.2fx**", them/us), "1x")
		}
	}

	// Only net/http itself makes the transport follow connections.
	site := newSite()
	defer site.Close()
	peer.base = site.Client().Transport
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	measure.Header("adapter", "a bare call", "Seawall adds", "allocations", "gobreaker and `WithTimeout` add", "allocations", "share", "target")
	a := httpOverSocket(eng, site, peer, "GET", "")
	a.target = "100%"
	a.compareFinely(ctx)
}

func getting(transport http.RoundTripper, parent string) measure.Contender {
	return measure.Contender{Start: func() (func() func(int), func()) {
		lifetime, stop := context.WithCancel(context.Background())
		return func() func(int) {
			ctx, cancel := context.Background(), func() {}
			switch parent { // each goroutine serves its own request
			case "cancelable":
				ctx, cancel = context.WithCancel(ctx)
			case "with a deadline":
				ctx, cancel = context.WithTimeout(ctx, time.Hour)
			}
			context.AfterFunc(lifetime, cancel)
			req := measure.Must(http.NewRequestWithContext(ctx, http.MethodGet, "http://users.test/users/7", nil))
			req.Header.Set("Accept", "application/json")
			return func(int) {
				resp := measure.Must(transport.RoundTrip(req)) //nolint:bodyclose // it is closed below
				measure.Must(io.Copy(io.Discard, resp.Body))
				resp.Body.Close()
			}
		}, stop
	}}
}

// A derivingTransport answers from memory, and derives a child of the request's context as net/http does.
type derivingTransport struct{}

func (derivingTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(req.Context())
	defer cancel(nil)
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	default:
		body := struct{ io.Reader }{strings.NewReader("ok")}
		return &http.Response{StatusCode: http.StatusOK, ContentLength: 2, Body: io.NopCloser(body), Request: req}, nil
	}
}

// A plainTransport has one breaker for all hosts, and a timeout that lasts until the body is closed.
type plainTransport struct {
	base    http.RoundTripper
	breaker *gobreaker.CircuitBreaker[*http.Response]
}

func (t plainTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	return t.breaker.Execute(func() (*http.Response, error) {
		ctx, cancel := context.WithTimeout(req.Context(), time.Minute)
		resp, err := t.base.RoundTrip(req.WithContext(ctx))
		if err != nil {
			cancel()
			return nil, err
		}
		resp.Body = cancelingBody{resp.Body, cancel}
		return resp, nil
	})
}

type cancelingBody struct {
	io.ReadCloser
	cancel func()
}

func (b cancelingBody) Close() error {
	defer b.cancel()
	return b.ReadCloser.Close()
}
