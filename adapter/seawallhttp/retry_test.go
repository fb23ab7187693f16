package seawallhttp_test

import (
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallhttp"
	"github.com/seawall-go/seawall/stream"
)

var threeAttempts = seawall.Config{Attempts: 3, Backoff: time.Millisecond}

func TestARetriedPutSendsTheSameBytes(t *testing.T) {
	overBoth(t, func(t *testing.T, start func(http.Handler) *httptest.Server) {
		bodies := make(chan string, 3)
		server := start(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			if bodies <- string(body); len(bodies) == 1 {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		}))
		transport, cmd := guard(t, server.Client().Transport, threeAttempts)
		code, _ := send(t, transport, request(t, "PUT", server.URL, strings.NewReader("same bytes")))
		assert.Equal(t, 200, code)
		require.Len(t, bodies, 2)
		assert.Equal(t, []string{"same bytes", "same bytes"}, []string{<-bodies, <-bodies})
		assert.Equal(t, counts{stream.Failure: 1, stream.Success: 1}, outcomes(cmd))
	})
}

func TestOnlyWhatIsSafeIsRepeated(t *testing.T) {
	replayable := func() io.Reader { return strings.NewReader("body") }
	oneWay := func() io.Reader { return io.MultiReader(replayable()) }
	always := func(*http.Request) bool { return true }
	for _, c := range []struct {
		name, method string
		body         io.Reader
		header       http.Header
		retryable    func(*http.Request) bool
		code, want   int
	}{
		{"GET", "GET", nil, nil, nil, 503, 3},
		{"DELETE", "DELETE", nil, nil, nil, 429, 3},
		{"one-way body", "PUT", oneWay(), nil, nil, 503, 1},
		{"POST", "POST", replayable(), nil, nil, 503, 1},
		{"PATCH", "PATCH", nil, nil, nil, 503, 1},
		{"key", "POST", replayable(), http.Header{"Idempotency-Key": {"1"}}, nil, 503, 3},
		{"unsent key", "PATCH", nil, http.Header{"X-Idempotency-Key": nil}, nil, 503, 3},
		{"empty key", "POST", nil, http.Header{"Idempotency-Key": {""}}, nil, 503, 1},
		{"opt-in", "POST", replayable(), nil, always, 503, 3},
		{"opt-in, one-way body", "POST", oneWay(), nil, always, 503, 1},
		{"bad request", "GET", nil, nil, nil, 404, 1},
		{"not implemented", "GET", nil, nil, nil, 501, 1},
	} {
		var calls atomic.Int32
		transport, err := seawallhttp.NewTransport(newEngine(t), &seawallhttp.TransportOptions{
			Base: answering(c.code, nil, &calls), Retryable: c.retryable, Commands: seawall.KeyedConfig{Config: threeAttempts},
		})
		require.NoError(t, err)
		req := request(t, c.method, "http://a.test", c.body)
		req.Header = c.header
		code, body := send(t, transport, req)
		assert.Equal(t, c.code, code, c.name)
		assert.Equal(t, "answer", body, c.name)
		assert.EqualValues(t, c.want, calls.Load(), c.name)
	}
}

func TestRetriesShareOneConnectionAndEndWithTheLastResponse(t *testing.T) {
	overBoth(t, func(t *testing.T, start func(http.Handler) *httptest.Server) {
		var calls atomic.Int32
		server := start(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			n := calls.Add(1)
			if n != 3 {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
			fmt.Fprint(w, "answer ", n)
			if n == 2 { // a body that never ends must not hold up the next attempt
				w.(http.Flusher).Flush()
				<-r.Context().Done()
			}
		}))
		server.Client().Transport.(*http.Transport).MaxConnsPerHost = 1
		transport, _ := guard(t, server.Client().Transport, threeAttempts)
		for _, want := range []string{"200 answer 3", "503 answer 6"} {
			code, body := send(t, transport, request(t, "GET", server.URL, nil))
			assert.Equal(t, want, fmt.Sprint(code, " ", body))
		}
	})
}

func TestRetryAfterIsHonoredInBothForms(t *testing.T) {
	date := func(t time.Time) []string { return []string{t.UTC().Format(http.TimeFormat)} }
	start := time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC) // of a bubble
	for name, c := range map[string]struct {
		header http.Header
		calls  int32
		wait   time.Duration
	}{
		"seconds":          {http.Header{"Retry-After": {"7"}}, 2, 7 * time.Second},
		"date":             {http.Header{"Retry-After": date(start.Add(9 * time.Second))}, 2, 9 * time.Second},
		"skewed clock":     {http.Header{"Retry-After": date(start.Add(-time.Hour)), "Date": date(start.Add(-time.Hour - 4*time.Second))}, 2, 4 * time.Second},
		"past":             {http.Header{"Retry-After": date(start.Add(-time.Hour))}, 2, 0},
		"junk":             {http.Header{"Retry-After": {"-3"}}, 2, 0},
		"past MaxBackoff":  {http.Header{"Retry-After": {"11"}}, 1, 0},
		"past any integer": {http.Header{"Retry-After": {strings.Repeat("9", 30)}}, 1, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			var calls atomic.Int32
			transport, _ := guard(t, answering(503, c.header, &calls), seawall.Config{Attempts: 2, Backoff: seawall.Off, MaxBackoff: 10 * time.Second})
			code, _ := send(t, transport, request(t, "GET", "http://a.test", nil))
			assert.Equal(t, 503, code, name)
			assert.Equal(t, c.calls, calls.Load(), name)
			assert.Equal(t, c.wait, time.Since(start), name)
		})
	}
}

func TestRetryingStopsWhenTheCircuitOpens(t *testing.T) {
	overBoth(t, func(t *testing.T, start func(http.Handler) *httptest.Server) {
		var calls atomic.Int32
		server := start(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(501 + int(calls.Add(1))) }))
		var causes []string
		transport, err := seawallhttp.NewTransport(newEngine(t), &seawallhttp.TransportOptions{
			Base:     server.Client().Transport,
			Commands: seawall.KeyedConfig{Config: seawall.Config{Attempts: 5, MinCalls: 2, Backoff: time.Millisecond}},
			Fallback: func(_ *http.Request, cause error) (*http.Response, error) {
				causes = append(causes, cause.Error())
				return &http.Response{StatusCode: http.StatusOK}, nil
			},
		})
		require.NoError(t, err)
		send(t, transport, request(t, "GET", server.URL, nil))
		assert.EqualValues(t, 2, calls.Load())
		assert.Equal(t, []string{"HTTP 503 Service Unavailable"}, causes)
	})
}

func TestAnUntrustedCertificateIsNotRetried(t *testing.T) {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	transport, cmd := guard(t, new(http.Transport), threeAttempts)
	_, err := transport.RoundTrip(request(t, "GET", server.URL, nil))
	require.ErrorContains(t, err, "certificate")
	assert.Equal(t, counts{stream.Failure: 1}, outcomes(cmd))
}

// Whatever the dependency does, and whenever, each body of either kind ends up closed exactly once.
func TestEveryBodyIsClosedOnce(t *testing.T) {
	for seed := range uint64(200) {
		synctest.Test(t, func(t *testing.T) {
			bodies := make(chan *spyBody, 10)
			newBody := func() (io.ReadCloser, error) {
				body := &spyBody{Reader: strings.NewReader("body")}
				bodies <- body
				return body, nil
			}
			var calls atomic.Uint64
			transport, cmd := guard(t, roundTripFunc(func(r *http.Request) (*http.Response, error) {
				random := rand.New(rand.NewPCG(seed, calls.Add(1)))
				r.Body.Close()
				time.Sleep(time.Duration(random.IntN(4)) * time.Second / 2)
				code := []int{0, 200, 404, 503, 503}[random.IntN(5)]
				if code == 0 {
					return nil, errors.New("down")
				}
				body, _ := newBody()
				return &http.Response{StatusCode: code, ProtoMajor: 1, Body: body}, nil
			}), seawall.Config{Timeout: time.Second, Attempts: 4, MinCalls: 3, Isolation: seawall.Isolation(1 + seed%2)})

			req := request(t, "PUT", "http://a.test", nil)
			req.GetBody = newBody
			req.Body, _ = newBody()
			if resp, err := transport.RoundTrip(req); err == nil {
				resp.Body.Close()
			}
			time.Sleep(time.Minute)
			for len(bodies) > 0 {
				require.EqualValues(t, 1, (<-bodies).closed.Load(), "seed %d", seed)
			}
			require.Zero(t, cmd.Snapshot().InFlight, "seed %d", seed)
		})
	}
}

func TestAnyRequestIsRetriedIfItFoundNoConnection(t *testing.T) {
	for op, want := range map[string]counts{"dial": {stream.Failure: 1, stream.Success: 1}, "read": {stream.Failure: 1}} {
		synctest.Test(t, func(t *testing.T) {
			failed := false
			transport, cmd := guard(t, roundTripFunc(func(r *http.Request) (*http.Response, error) {
				body, _ := io.ReadAll(r.Body)
				assert.Equal(t, "order", string(body))
				if !failed {
					failed = true
					return nil, &net.OpError{Op: op, Err: syscall.ECONNREFUSED}
				}
				return &http.Response{StatusCode: http.StatusCreated, Body: http.NoBody}, nil
			}), seawall.Config{Attempts: 3})
			_, _ = transport.RoundTrip(request(t, "POST", "http://a.test", strings.NewReader("order")))
			assert.Equal(t, want, outcomes(cmd), op)
		})
	}
}

func TestARequestThatDropsItsConnectionIsResentOnceAndCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var runs atomic.Int32
		server := startInMemory(t, 1, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			if time.Sleep(time.Millisecond); r.URL.Path == "/drop" {
				runs.Add(1)
				panic(http.ErrAbortHandler)
			}
		}))
		server.Client().Transport.(*http.Transport).MaxIdleConnsPerHost = 20
		transport, cmd := guard(t, server.Client().Transport, seawall.Config{})
		var warming sync.WaitGroup
		for range 20 {
			warming.Go(func() { send(t, transport, request(t, "GET", server.URL, nil)) })
		}
		warming.Wait()
		_, err := transport.RoundTrip(request(t, "GET", server.URL+"/drop", nil))
		require.ErrorIs(t, err, io.EOF)
		total := cmd.Snapshot().Total
		assert.Equal(t, []int{2, 1, 1}, []int{int(runs.Load()), int(total.Of(stream.Resent)), int(total.Of(stream.Failure))})
	})
}
