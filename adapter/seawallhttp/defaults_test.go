package seawallhttp_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallhttp"
	"github.com/seawall-go/seawall/stream"
)

// onDefaults returns an engine with no settings, a client whose command is "site", and a middleware.
func onDefaults(t *testing.T) (*seawall.Engine, func(*httptest.Server) *http.Client, *seawallhttp.Middleware) {
	eng := seawall.New(&seawall.Options{Logger: slog.New(slog.DiscardHandler)})
	t.Cleanup(eng.Close)
	middleware, err := seawallhttp.NewMiddleware(eng, nil)
	require.NoError(t, err)
	return eng, func(server *httptest.Server) *http.Client {
		transport, err := seawallhttp.NewTransport(eng, &seawallhttp.TransportOptions{
			Base: server.Client().Transport, Name: func(*http.Request) string { return "site" },
		})
		require.NoError(t, err)
		return &http.Client{Transport: transport, Timeout: 30 * time.Second}
	}, middleware
}

// get returns the error that ends a request or its body.
func get(client *http.Client, url string) error {
	resp, err := client.Get(url)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	return err
}

func TestOnTheDefaultsAClientWaitsAMinuteOrUntilItsCallersDeadline(t *testing.T) {
	overBothInMemory(t, func(t *testing.T, start func(http.Handler) *httptest.Server) {
		_, connect, _ := onDefaults(t)
		server := start(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			took, _ := time.ParseDuration(r.URL.RawQuery)
			time.Sleep(took)
		}))
		client := connect(server)
		client.Timeout = 0
		require.NoError(t, get(client, server.URL+"?20s"))
		require.NoError(t, get(client, server.URL+"?45s"))
		require.ErrorIs(t, get(client, server.URL+"?90s"), seawall.ErrTimeout)
		client.Timeout = 2 * time.Minute
		require.NoError(t, get(client, server.URL+"?90s"))
		time.Sleep(time.Minute)
	})
}

// cutAfter sends the headers and part of a body, and then drops the connection.
func cutAfter(wait time.Duration) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "part")
		w.(http.Flusher).Flush()
		time.Sleep(wait)
		panic(http.ErrAbortHandler)
	}
}

func TestBodiesThatBreakEarlyOpenTheCircuit(t *testing.T) {
	overBothInMemory(t, func(t *testing.T, start func(http.Handler) *httptest.Server) {
		eng, connect, _ := onDefaults(t)
		server := start(cutAfter(100 * time.Millisecond))
		client := connect(server)
		for range 20 {
			require.Error(t, get(client, server.URL))
		}
		require.ErrorIs(t, get(client, server.URL), seawall.ErrOpen)
		assert.Equal(t, counts{stream.Failure: 20, stream.ShortCircuited: 1}, outcomes(eng.Command("site")))
	})
}

func TestABodyThatBreaksLateIsAFailureAndOneThatIsLeftIsNot(t *testing.T) {
	overBothInMemory(t, func(t *testing.T, start func(http.Handler) *httptest.Server) {
		eng, connect, _ := onDefaults(t)
		server := start(cutAfter(2 * time.Second))
		client := connect(server)
		require.Error(t, get(client, server.URL))

		resp, err := client.Get(server.URL)
		require.NoError(t, err)
		time.AfterFunc(time.Millisecond, func() { resp.Body.Close() })
		_, err = io.ReadAll(resp.Body)
		require.Error(t, err, "closed under a read")

		ctx, cancel := context.WithCancel(t.Context())
		resp, err = client.Do(request(t, "GET", server.URL, nil).WithContext(ctx))
		cancel()
		require.NoError(t, err)
		_, err = io.ReadAll(resp.Body)
		require.Error(t, err, "canceled")

		time.Sleep(time.Minute)
		assert.Equal(t, counts{stream.Success: 2, stream.Failure: 1}, outcomes(eng.Command("site")))
	})
}

func TestAStatusThatRefusesOneRequestOpensNothing(t *testing.T) {
	for _, code := range []int{http.StatusNotImplemented, http.StatusHTTPVersionNotSupported, http.StatusTooManyRequests} {
		options := &seawallhttp.TransportOptions{Base: roundTripFunc(func(*http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: code, Body: http.NoBody}, nil
		})}
		if code == http.StatusTooManyRequests {
			options.Failing = func(code int) bool { return code >= 500 }
		}
		transport, err := seawallhttp.NewTransport(newEngine(t), options)
		require.NoError(t, err)
		for range 50 {
			got, _ := send(t, transport, request(t, "GET", "http://a.test", nil))
			require.Equal(t, code, got)
		}
	}
}

func TestAStatusIsItsOwnCause(t *testing.T) {
	overBoth(t, func(t *testing.T, start func(http.Handler) *httptest.Server) {
		eng, connect, middleware := onDefaults(t)
		server := start(middleware.Wrap(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "secret", http.StatusBadGateway) })))
		require.NoError(t, get(connect(server), server.URL+"?secret"))
		for _, s := range eng.Statuses() {
			require.Len(t, s.Causes, 1, s.Command)
			assert.Equal(t, "HTTP 502", s.Causes[0].Text, s.Command)
		}
	})
}

func TestAHandlerCanWaitForAnOptionalDependency(t *testing.T) {
	overBothInMemory(t, func(t *testing.T, start func(http.Handler) *httptest.Server) {
		eng, _, middleware := onDefaults(t)
		optional := eng.MustDefine("optional", seawall.Config{})
		server := start(middleware.Wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_ = optional.Run(r.Context(), func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() })
			fmt.Fprint(w, r.Context().Err())
		})))
		var clients sync.WaitGroup
		for range 100 {
			time.Sleep(30 * time.Millisecond)
			clients.Go(func() {
				_, body := send(t, server.Client().Transport, request(t, "GET", server.URL, nil))
				assert.Equal(t, "<nil>", body)
			})
		}
		clients.Wait()
		assert.Equal(t, counts{stream.Success: 100}, outcomes(eng.Command("(any route)")))
		assert.True(t, optional.State().Refusing())
	})
}

// A pause is a part of a body that takes time and has no bytes.
type pause time.Duration

func (p pause) Read([]byte) (int, error) {
	time.Sleep(time.Duration(p))
	return 0, io.EOF
}

func TestALargeUploadArrivesHoweverItIsPaced(t *testing.T) {
	const parts, size = 5, 1 << 20
	overBothInMemory(t, func(t *testing.T, start func(http.Handler) *httptest.Server) {
		eng, connect, middleware := onDefaults(t)
		server := start(middleware.Wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			n, err := io.Copy(io.Discard, r.Body)
			fmt.Fprint(w, n, err)
		})))
		transport := connect(server).Transport
		for _, gap := range []time.Duration{400 * time.Millisecond, 1200 * time.Millisecond, 5 * time.Second} {
			var body []io.Reader
			for range parts {
				body = append(body, bytes.NewReader(make([]byte, size)), pause(gap))
			}
			_, answer := send(t, transport, request(t, "POST", server.URL, io.MultiReader(body...)))
			assert.Equal(t, fmt.Sprint(parts*size, " <nil>"), answer, gap)
		}
		for _, cmd := range eng.Commands() {
			assert.Equal(t, counts{stream.Success: 3}, outcomes(cmd), cmd.Name())
		}
	})
}

func TestARateLimitAnswers429WithTheTimeToWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, _ := wrap(t, seawall.Config{Rate: 0.25}, func(http.ResponseWriter, *http.Request) {})
		assert.Equal(t, http.StatusOK, record(h, "GET", "/").Code)
		limited := record(h, "GET", "/")
		assert.Equal(t, http.StatusTooManyRequests, limited.Code)
		assert.Equal(t, "4", limited.Header().Get("Retry-After"))
	})
}
