package seawallhttp_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallhttp"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/stream"
)

func TestEachStatusIsClassifiedAndReachesTheCaller(t *testing.T) {
	overBoth(t, func(t *testing.T, start func(http.Handler) *httptest.Server) {
		server := start(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			code, _ := strconv.Atoi(r.URL.Path[1:])
			http.Error(w, "said "+r.URL.Path[1:], code)
		}))
		for code, want := range map[int]stream.Kind{
			200: stream.Success, 302: stream.Success, 400: stream.BadRequest, 404: stream.BadRequest, 499: stream.BadRequest,
			429: stream.Failure, 500: stream.Failure, 501: stream.BadRequest, 505: stream.BadRequest, 503: stream.Failure,
		} {
			transport, cmd := guard(t, server.Client().Transport, seawall.Config{})
			got, body := send(t, transport, request(t, "GET", fmt.Sprint(server.URL, "/", code), nil))
			assert.Equal(t, code, got)
			assert.Equal(t, fmt.Sprintln("said", code), body)
			assert.Equal(t, counts{want: 1}, outcomes(cmd), code)
		}
	})
}

func TestClassifyCanOverruleAStatus(t *testing.T) {
	transport, cmd := guard(t, answering(429, nil, new(atomic.Int32)), seawall.Config{Classify: func(err error) stream.Kind {
		if status, ok := errors.AsType[*seawallhttp.StatusError](err); ok && status.Code == 429 {
			return stream.BadRequest
		}
		return stream.Failure
	}})
	code, _ := send(t, transport, request(t, "GET", "http://a.test", nil))
	assert.Equal(t, 429, code)
	assert.Equal(t, counts{stream.BadRequest: 1}, outcomes(cmd))
}

func TestEachHostHasItsOwnCircuit(t *testing.T) {
	eng, down := newEngine(t), errors.New("down")
	transport, err := seawallhttp.NewTransport(eng, &seawallhttp.TransportOptions{
		Base: roundTripFunc(func(r *http.Request) (*http.Response, error) {
			if r.URL.Host == "bad.test" {
				return nil, down
			}
			return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
		}),
	})
	require.NoError(t, err)
	for range 20 {
		_, err := transport.RoundTrip(request(t, "GET", "http://bad.test", nil))
		require.Same(t, down, err)
	}
	_, err = (&http.Client{Transport: transport}).Get("http://bad.test")
	require.ErrorIs(t, err, seawall.ErrOpen)

	for _, url := range []string{"http://good.test", "http://user:secret@GOOD.test:80", "https://good.test:443", "http://good.test:443"} {
		send(t, transport, request(t, "GET", url, nil))
	}
	assert.Equal(t, []string{"bad.test", "good.test", "good.test:443"}, names(eng))
}

func TestANamingFunctionPicksTheCommandWithinTheCap(t *testing.T) {
	eng := newEngine(t)
	transport, err := seawallhttp.NewTransport(eng, &seawallhttp.TransportOptions{
		Base: answering(200, nil, new(atomic.Int32)), Prefix: "api ", Commands: seawall.KeyedConfig{MaxKeys: 2},
		Name: func(r *http.Request) string { return r.URL.RawQuery },
	})
	require.NoError(t, err)
	for _, query := range []string{"users", "", "third", "fourth"} {
		send(t, transport, request(t, "GET", "http://a.test?"+query, nil))
	}
	assert.Equal(t, []string{"api (overflow)", "api a.test", "api users"}, names(eng))
}

func TestBadSettingsAreRefusedAtOnce(t *testing.T) {
	bad := seawall.KeyedConfig{Config: seawall.Config{ErrorPercent: 101}}
	_, err := seawallhttp.NewTransport(newEngine(t), &seawallhttp.TransportOptions{Commands: bad})
	require.ErrorContains(t, err, "ErrorPercent")
	_, err = seawallhttp.NewMiddleware(newEngine(t), &seawallhttp.MiddlewareOptions{Commands: bad})
	require.ErrorContains(t, err, "ErrorPercent")
}

func TestTheRequestIsLeftAloneAndItsBodyClosedOnce(t *testing.T) {
	for _, mode := range []seawall.Mode{seawall.Auto, seawall.ForcedOpen} {
		transport, _ := guard(t, answering(200, nil, new(atomic.Int32)), seawall.Config{Mode: mode})
		body := &spyBody{Reader: strings.NewReader("upload")}
		req := request(t, "POST", "http://a.test", body)
		resp, err := transport.RoundTrip(req)
		if assert.Equal(t, mode == seawall.Auto, err == nil) && err == nil {
			resp.Body.Close()
		}
		assert.EqualValues(t, 1, body.closed.Load(), mode)
		assert.Same(t, body, req.Body)
		assert.Equal(t, t.Context(), req.Context())
	}
}

func TestABodyMayTakeLongerThanTheTimeout(t *testing.T) {
	large := strings.Repeat("x", 1<<20)
	overBothInMemory(t, func(t *testing.T, start func(http.Handler) *httptest.Server) {
		server := start(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.(http.Flusher).Flush()
			time.Sleep(time.Hour)
			fmt.Fprint(w, large)
		}))
		for _, isolation := range []seawall.Isolation{seawall.Inline, seawall.Goroutine} {
			transport, cmd := guard(t, server.Client().Transport, seawall.Config{Timeout: time.Second, Isolation: isolation})
			resp, err := transport.RoundTrip(request(t, "GET", server.URL, nil))
			require.NoError(t, err)
			assert.Zero(t, cmd.Snapshot().InFlight, "the slot is freed at the headers")
			body, err := io.ReadAll(resp.Body)
			require.NoError(t, err)
			assert.Len(t, body, len(large))
			assert.Equal(t, counts{stream.Success: 1}, outcomes(cmd))
			resp.Body.Close()
		}
	})
}

func TestLateHeadersAreATimeout(t *testing.T) {
	overBoth(t, func(t *testing.T, start func(http.Handler) *httptest.Server) {
		server := start(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
		transport, cmd := guard(t, server.Client().Transport, seawall.Config{Timeout: 20 * time.Millisecond})
		_, err := (&http.Client{Transport: transport}).Get(server.URL)
		require.ErrorIs(t, err, seawall.ErrTimeout)
		netErr, _ := errors.AsType[net.Error](err)
		assert.True(t, netErr.Timeout())
		assert.Equal(t, counts{stream.Timeout: 1}, outcomes(cmd))
	})
}

func TestTheCallerCanStillCancelABody(t *testing.T) {
	overBoth(t, func(t *testing.T, start func(http.Handler) *httptest.Server) {
		server := start(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		}))
		transport, _ := guard(t, server.Client().Transport, seawall.Config{})
		ctx, cancel := context.WithCancel(t.Context())
		resp, err := transport.RoundTrip(request(t, "GET", server.URL, nil).WithContext(ctx))
		cancel()
		require.NoError(t, err)
		defer resp.Body.Close()
		_, err = io.ReadAll(resp.Body)
		require.ErrorIs(t, err, context.Canceled)
	})
}

func TestReadingOrClosingTheBodyEndsItsContext(t *testing.T) {
	var ctx context.Context
	transport, _ := guard(t, roundTripFunc(func(r *http.Request) (*http.Response, error) {
		ctx = r.Context()
		return answering(200, nil, new(atomic.Int32))(r)
	}), seawall.Config{})
	for _, finish := range []func(io.ReadCloser){func(b io.ReadCloser) { b.Close() }, func(b io.ReadCloser) { _, _ = io.Copy(io.Discard, b) }} {
		resp, err := transport.RoundTrip(request(t, "GET", "http://a.test", nil))
		require.NoError(t, err)
		require.NoError(t, ctx.Err())
		finish(resp.Body)
		require.ErrorIs(t, ctx.Err(), context.Canceled)
	}
}

func TestCanceledRequestsLeaveHealthAlone(t *testing.T) {
	const callers = 30
	overBoth(t, func(t *testing.T, start func(http.Handler) *httptest.Server) {
		var arrived, returned sync.WaitGroup
		arrived.Add(callers)
		server := start(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			arrived.Done()
			<-r.Context().Done()
		}))
		transport, cmd := guard(t, server.Client().Transport, seawall.Config{})
		ctx, cancel := context.WithCancel(t.Context())
		for range callers {
			returned.Go(func() {
				_, err := transport.RoundTrip(request(t, "GET", server.URL, nil).WithContext(ctx))
				assert.ErrorIs(t, err, context.Canceled)
			})
		}
		arrived.Wait()
		cancel()
		returned.Wait()
		assert.Equal(t, counts{stream.Canceled: callers}, outcomes(cmd))
	})
}

func TestARequestThatCannotBeSentIsTheCallersFault(t *testing.T) {
	server := startServer(t, 1, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	for name, spoil := range map[string]func(*http.Request){
		"header value": func(r *http.Request) { r.Header.Set("Name", "a\nb") },
		"header name":  func(r *http.Request) { r.Header["a b"] = []string{"c"} },
		"method":       func(r *http.Request) { r.Method = "A B" },
		"scheme":       func(r *http.Request) { r.URL.Scheme = "ftp" },
		"query":        func(r *http.Request) { r.URL.RawQuery = "a\nb" },
		"no host":      func(r *http.Request) { r.URL.Host = "" },
		"no body":      func(r *http.Request) { r.Body = nil },
		"short body":   func(r *http.Request) { r.ContentLength++ },
	} {
		transport, cmd := guard(t, server.Client().Transport, seawall.Config{Attempts: 3})
		req := request(t, "PUT", server.URL, strings.NewReader("upload"))
		spoil(req)
		_, err := transport.RoundTrip(req)
		require.Error(t, err, name)
		assert.Equal(t, counts{stream.BadRequest: 1}, outcomes(cmd), "%s: %v", name, err)
	}
}

func TestARequestThatHTTP2CannotCarryIsTheCallersFault(t *testing.T) {
	server := startServer(t, 2, http.NotFoundHandler())
	send(t, server.Client().Transport, request(t, "GET", server.URL, nil)) // so that the server's limits are known
	for _, header := range []http.Header{{"Upgrade": {"echo"}}, {"Cookie": {strings.Repeat("x", 2<<20)}}} {
		transport, cmd := guard(t, server.Client().Transport, seawall.Config{})
		req := request(t, "GET", server.URL, nil)
		req.Header = header
		_, err := transport.RoundTrip(req)
		require.Error(t, err)
		assert.Equal(t, counts{stream.BadRequest: 1}, outcomes(cmd), err)
	}
}

func TestAnUpgradedConnectionStaysWritable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := startInMemory(t, 1, http.HandlerFunc(echoUpgrade))
		transport, cmd := guard(t, server.Client().Transport, seawall.Config{Timeout: time.Second})
		assertEchoes(t, transport, server.URL)
		assert.Equal(t, counts{stream.Success: 1}, outcomes(cmd))
	})
}

func echoUpgrade(w http.ResponseWriter, r *http.Request) {
	conn, buffer, err := w.(http.Hijacker).Hijack()
	if err != nil {
		panic(err)
	}
	defer conn.Close()
	defer context.AfterFunc(r.Context(), func() { conn.Close() })()
	fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
	_, _ = io.Copy(conn, buffer)
}

// assertEchoes upgrades a connection, and uses it an hour later.
func assertEchoes(t *testing.T, transport http.RoundTripper, url string) {
	req := request(t, "GET", url, nil)
	req.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"echo"}}
	resp, err := transport.RoundTrip(req)
	require.NoError(t, err)
	defer resp.Body.Close()
	time.Sleep(time.Hour)
	_, err = io.WriteString(resp.Body.(io.Writer), "ping")
	require.NoError(t, err)
	echo, err := io.ReadAll(io.LimitReader(resp.Body, 4))
	require.NoError(t, err)
	assert.Equal(t, "ping", string(echo))
}

func TestAResponseAfterTheTimeoutIsClosed(t *testing.T) {
	for _, isolation := range []seawall.Isolation{seawall.Inline, seawall.Goroutine} {
		synctest.Test(t, func(t *testing.T) {
			body := &spyBody{Reader: strings.NewReader("late")}
			transport, cmd := guard(t, roundTripFunc(func(*http.Request) (*http.Response, error) {
				time.Sleep(2 * time.Second)
				return &http.Response{StatusCode: http.StatusOK, Body: body}, nil
			}), seawall.Config{Timeout: time.Second, Isolation: isolation})
			_, err := transport.RoundTrip(request(t, "GET", "http://a.test", nil))
			require.ErrorIs(t, err, seawall.ErrTimeout)
			time.Sleep(2 * time.Second)
			assert.EqualValues(t, 1, body.closed.Load())
			assert.Equal(t, counts{stream.Timeout: 1}, outcomes(cmd))
			assert.Equal(t, breaker.Closed, cmd.State())
		})
	}
}

func TestAFallbackReplacesFailuresButNotBadRequests(t *testing.T) {
	for code, want := range map[int]int{200: 200, 404: 404, 500: 204} {
		body := &spyBody{Reader: strings.NewReader("")}
		transport, err := seawallhttp.NewTransport(newEngine(t), &seawallhttp.TransportOptions{
			Base: roundTripFunc(func(*http.Request) (*http.Response, error) {
				return &http.Response{StatusCode: code, Body: body}, nil
			}),
			Fallback: func(_ *http.Request, cause error) (*http.Response, error) {
				assert.EqualError(t, cause, "HTTP 500 Internal Server Error")
				return &http.Response{StatusCode: http.StatusNoContent}, nil
			},
		})
		require.NoError(t, err)
		got, _ := send(t, transport, request(t, "GET", "http://a.test", nil))
		assert.Equal(t, want, got)
		assert.EqualValues(t, 1, body.closed.Load())
	}
}
