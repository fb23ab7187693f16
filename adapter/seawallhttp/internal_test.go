package seawallhttp_test

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallhttp"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/internal/label"
	"github.com/seawall-go/seawall/stream"
)

// A tier is a service with an engine of its own. Its client's command is "next", and its server's is "own".
type tier struct {
	t     *testing.T
	eng   *seawall.Engine
	start func(http.Handler) *httptest.Server
}

func newTier(t *testing.T, start func(http.Handler) *httptest.Server) tier {
	eng := seawall.New(&seawall.Options{Logger: slog.New(slog.DiscardHandler)})
	t.Cleanup(eng.Close)
	return tier{t, eng, start}
}

func (s tier) serve(internal bool, cfg seawall.Config, h http.HandlerFunc) *httptest.Server {
	middleware, err := seawallhttp.NewMiddleware(s.eng, &seawallhttp.MiddlewareOptions{
		Internal: internal, Name: func(*http.Request) string { return "own" }, Commands: seawall.KeyedConfig{Config: cfg},
	})
	require.NoError(s.t, err)
	return s.start(middleware.Wrap(h))
}

// caller returns a function that calls next, and gives the status and body.
func (s tier) caller(next *httptest.Server, internal bool, cfg seawall.Config) func(context.Context) (int, string) {
	transport, err := seawallhttp.NewTransport(s.eng, &seawallhttp.TransportOptions{
		Base: next.Client().Transport, Internal: internal,
		Name: func(*http.Request) string { return "next" }, Commands: seawall.KeyedConfig{Config: cfg},
	})
	require.NoError(s.t, err)
	return func(ctx context.Context) (int, string) {
		resp, err := transport.RoundTrip(request(s.t, "GET", next.URL, nil).WithContext(ctx))
		if err != nil {
			return http.StatusBadGateway, err.Error()
		}
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		assert.NoError(s.t, err)
		return resp.StatusCode, string(body)
	}
}

// relay is a handler that knows nothing of Seawall, and only passes its context on.
func relay(call func(context.Context) (int, string)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		code, body := call(r.Context())
		if code >= http.StatusBadRequest {
			w.WriteHeader(http.StatusInternalServerError)
		}
		fmt.Fprint(w, body)
	}
}

func describe(w http.ResponseWriter, r *http.Request) {
	var left time.Duration
	if due, ok := r.Context().Deadline(); ok {
		left = time.Until(due)
	}
	fmt.Fprintf(w, "%v %q %v", label.PriorityOf(r.Context()), label.TenantOf(r.Context()), left)
}

func TestPriorityTenantAndDeadlineCrossEachInternalHop(t *testing.T) {
	overBothInMemory(t, func(t *testing.T, start func(http.Handler) *httptest.Server) {
		leaf := newTier(t, start).serve(true, seawall.Config{}, describe)
		middle := newTier(t, start)
		server := middle.serve(true, seawall.Config{}, relay(middle.caller(leaf, true, seawall.Config{})))
		call := newTier(t, start).caller(server, true, seawall.Config{Timeout: 5 * time.Second})

		ctx := seawall.WithTenant(seawall.WithPriority(t.Context(), seawall.PriorityHigh), "Åsa\r\nX: 50%")
		_, body := call(ctx)
		assert.Equal(t, `high "Åsa\r\nX: 50%" 5s`, body)
		ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		defer cancel()
		_, body = call(ctx)
		assert.Equal(t, `normal "" 300ms`, body)
	})
}

func TestAStrangerCanOnlyLowerItsPriorityOrShortenItsTime(t *testing.T) {
	overBothInMemory(t, func(t *testing.T, start func(http.Handler) *httptest.Server) {
		server := newTier(t, start).serve(false, seawall.Config{}, describe)
		for _, c := range [][3]string{
			{"critical", "", `normal "" 0s`}, {"LOW", "250", `low "" 250ms`}, {"first", "-5", `normal "" 0s`}, {"", "99999999999999999999", `normal "" 0s`},
		} {
			req := request(t, "GET", server.URL, nil)
			req.Header = http.Header{"Seawall-Priority": {c[0]}, "Seawall-Timeout": {c[1]}, "Seawall-Tenant": {"acme"}}
			_, body := send(t, server.Client().Transport, req)
			assert.Equal(t, c[2], body)
		}
	})
}

func TestNothingAboutOurCallersReachesAStranger(t *testing.T) {
	var sent http.Header
	transport, _ := guard(t, roundTripFunc(func(r *http.Request) (*http.Response, error) {
		sent = r.Header
		_, bounded := r.Context().Deadline()
		assert.True(t, bounded, "the base sees the timeout")
		return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
	}), seawall.Config{})
	req := request(t, "GET", "http://stranger.test", nil)
	req.Header = http.Header{"Accept": {"*/*"}, "Seawall-Tenant": {"copied"}}
	send(t, transport, req.WithContext(seawall.WithTenant(seawall.WithPriority(t.Context(), seawall.PriorityLow), "acme")))
	assert.Equal(t, http.Header{"Accept": {"*/*"}}, sent)
	assert.Len(t, req.Header, 2, "the caller's request is not changed")
}

func TestAnInternalStreamOutlivesTheTimeoutThatItCarried(t *testing.T) {
	overBothInMemory(t, func(t *testing.T, start func(http.Handler) *httptest.Server) {
		server := newTier(t, start).serve(true, seawall.Config{}, func(w http.ResponseWriter, r *http.Request) {
			w.(http.Flusher).Flush()
			time.Sleep(time.Hour)
			fmt.Fprint(w, r.Context().Err())
		})
		_, body := newTier(t, start).caller(server, true, seawall.Config{Timeout: time.Second})(t.Context())
		assert.Equal(t, "<nil>", body)
	})
}

func TestOnlyTheTierNearestTheFailureRetries(t *testing.T) {
	for internal, want := range map[bool]int32{true: 3, false: 19} {
		overBothInMemory(t, func(t *testing.T, start func(http.Handler) *httptest.Server) {
			var reached atomic.Int32
			next := start(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				reached.Add(1)
				w.WriteHeader(http.StatusInternalServerError)
			}))
			retries := seawall.Config{Attempts: 3}
			for range 2 {
				middle := newTier(t, start)
				next = middle.serve(internal, seawall.Config{}, relay(middle.caller(next, internal, retries)))
			}
			code, _ := newTier(t, start).caller(next, internal, retries)(t.Context())
			assert.Equal(t, []any{500, want}, []any{code, reached.Load()})
		})
	}
}

func TestDeliberateSheddingIsLostButIsNoErrorAndIsNotRetried(t *testing.T) {
	for name, handler := range map[string]func(full *seawall.Command) http.HandlerFunc{
		"by the middleware": nil,
		"through WriteError": func(full *seawall.Command) http.HandlerFunc {
			return func(w http.ResponseWriter, r *http.Request) { seawallhttp.WriteError(w, full.Run(r.Context(), nil)) }
		},
		"as a plain 500": func(full *seawall.Command) http.HandlerFunc {
			return func(w http.ResponseWriter, r *http.Request) {
				http.Error(w, full.Run(r.Context(), nil).Error(), http.StatusInternalServerError)
			}
		},
	} {
		overBothInMemory(t, func(t *testing.T, start func(http.Handler) *httptest.Server) {
			leaf, middle, top := newTier(t, start), newTier(t, start), newTier(t, start)
			none := seawall.Config{MaxConcurrent: seawall.Zero}
			server := leaf.serve(true, none, describe)
			if handler != nil {
				server = leaf.serve(true, seawall.Config{Policy: seawall.Standard}, handler(leaf.eng.MustDefine("full", none)))
			}
			retries := seawall.Config{Attempts: 3}
			call := top.caller(middle.serve(true, seawall.Config{}, relay(middle.caller(server, true, retries))), true, retries)
			for range 50 {
				call(t.Context())
			}
			for _, cmd := range []*seawall.Command{top.eng.Command("next"), middle.eng.Command("next"), leaf.eng.Command("own")} {
				s := cmd.Snapshot()
				assert.Equal(t, []any{uint64(50), uint64(50), int64(0)}, []any{s.Total.Lost(), s.Total.Of(stream.Shed | stream.Rejected), s.Errors}, name)
				assert.NotEqual(t, breaker.Open, cmd.State(), name)
			}
		})
	}
}

func TestAStrangerCannotEscapeBlameByClaimingToShed(t *testing.T) {
	var calls atomic.Int32
	transport, cmd := guard(t, answering(503, http.Header{"Seawall-Shed": {"1"}}, &calls), seawall.Config{})
	send(t, transport, request(t, "GET", "http://stranger.test", nil))
	assert.Equal(t, counts{stream.Failure: 1}, outcomes(cmd))
}

func TestHowAnAnswerEndsCountsOnBothSides(t *testing.T) {
	events := func(parts ...string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
			for _, part := range parts {
				fmt.Fprint(w, part)
				w.(http.Flusher).Flush()
				time.Sleep(time.Minute)
			}
		}
	}
	short := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(100))
		fmt.Fprint(w, "part")
	}
	for name, c := range map[string]struct {
		handler http.HandlerFunc
		cause   string
	}{
		"events":                 {events(": hello\n\n", "event: errors\ndata: event: error\n\n", "data: 2\n\n"), ""},
		"an error in the middle": {events("data: 1\n\nevent: error\ndata: of a build\n\ndata: 3\n\n"), ""},
		"an error first":         {events(": hello\r\n\r", "\nev", "ent:error\r\ndata: busy\r\n\r\n", "data: bye\n\n"), "error event"},
		"an error last":          {events("data: 1\n\n", "event: error\ndata: overloaded\n\n", ": bye\n\n"), "error event"},
		"a late panic":           {cutAfter(time.Hour), "panic"},
		"a short body":           {short, "body shorter than declared"},
	} {
		overBothInMemory(t, func(t *testing.T, start func(http.Handler) *httptest.Server) {
			s := newTier(t, start)
			server := s.serve(false, seawall.Config{}, c.handler)
			transport, client := guard(t, server.Client().Transport, seawall.Config{})
			_ = get(&http.Client{Transport: transport}, server.URL)
			time.Sleep(time.Second)
			want := counts{stream.Success: 1}
			if c.cause != "" {
				want = counts{stream.Failure: 1}
			}
			assert.Equal(t, []counts{want, want}, []counts{outcomes(client), outcomes(s.eng.Command("own"))}, name)
			var cause string
			for _, seen := range s.eng.Command("own").Snapshot().Causes {
				cause = cmp.Or(cause, seen.Text)
			}
			assert.Equal(t, c.cause, cause, name)
		})
	}
}

func TestAFailureAfterToleratedSheddingIsStillAnError(t *testing.T) {
	overBothInMemory(t, func(t *testing.T, start func(http.Handler) *httptest.Server) {
		leaf, top := newTier(t, start), newTier(t, start)
		cache, db := leaf.eng.MustDefine("cache", seawall.Config{MaxConcurrent: seawall.Zero}), leaf.eng.MustDefine("db", seawall.Config{})
		server := leaf.serve(true, seawall.Config{}, func(w http.ResponseWriter, r *http.Request) {
			_ = cache.Run(r.Context(), nil)
			seawallhttp.WriteError(w, db.Run(r.Context(), func(context.Context) error { return io.ErrUnexpectedEOF }))
		})
		top.caller(server, true, seawall.Config{})(t.Context())
		assert.Equal(t, counts{stream.Failure: 1}, outcomes(top.eng.Command("next")))
	})
}

func TestACallKeepsItsOwnTimeoutWhenItsCallersIsLifted(t *testing.T) {
	overBothInMemory(t, func(t *testing.T, start func(http.Handler) *httptest.Server) {
		leaf := newTier(t, start)
		slow := leaf.eng.MustDefine("slow", seawall.Config{Timeout: time.Minute})
		server := leaf.serve(true, seawall.Config{}, func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprint(w, slow.Run(r.Context(), func(ctx context.Context) error {
				done := ctx.Done()
				w.(http.Flusher).Flush()
				select {
				case <-done:
				case <-time.After(time.Hour):
				}
				return ctx.Err()
			}))
		})
		_, body := newTier(t, start).caller(server, true, seawall.Config{Timeout: time.Second})(t.Context())
		assert.Equal(t, "seawall: slow: timed out after 1m0s", body)
	})
}

func TestAnAdaptiveClientLeavesTheRefusingToItsOwnAdaptiveServer(t *testing.T) {
	adaptive := seawall.Config{Policy: seawall.Adaptive}
	for _, c := range []struct {
		internal, refuses bool
		server            seawall.Config
	}{{true, false, adaptive}, {false, true, adaptive}, {true, true, seawall.Config{}}} {
		overBothInMemory(t, func(t *testing.T, start func(http.Handler) *httptest.Server) {
			server := newTier(t, start).serve(true, c.server, func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(http.StatusInternalServerError)
			})
			top := newTier(t, start)
			call := top.caller(server, c.internal, adaptive)
			for range 100 {
				call(t.Context())
				time.Sleep(10 * time.Millisecond)
			}
			s := top.eng.Command("next").Snapshot()
			assert.Equal(t, c.refuses, s.Total.Of(stream.ShortCircuited) > 0, c)
			assert.EqualValues(t, 100, s.Total.Lost())
		})
	}
}
