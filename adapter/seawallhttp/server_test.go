package seawallhttp_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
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

// wrap returns a guarded mux with one handler, and that handler's command.
func wrap(t *testing.T, cfg seawall.Config, handler http.HandlerFunc) (http.Handler, *seawall.Command) {
	eng, mux := newEngine(t), http.NewServeMux()
	mux.Handle("/", handler)
	m, err := seawallhttp.NewMiddleware(eng, nil)
	require.NoError(t, err)
	return m.Wrap(mux), eng.MustDefine("/", cfg)
}

func record(h http.Handler, method, target string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequest(method, target, nil))
	return w
}

func TestEachPatternHasACommandAndJunkHasNone(t *testing.T) {
	eng, mux := newEngine(t), http.NewServeMux()
	mux.HandleFunc("GET /users/{id}", func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.PathValue("id")) })
	mux.HandleFunc("/files/{owner}/", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) })
	m, err := seawallhttp.NewMiddleware(eng, &seawallhttp.MiddlewareOptions{
		Commands: seawall.KeyedConfig{Config: seawall.Config{Policy: seawall.Standard}},
	})
	require.NoError(t, err)
	h := m.Wrap(mux)

	for i := range 20 {
		assert.Equal(t, 500, record(h, "GET", fmt.Sprint("/files/", i, "/a")).Code)
		assert.Equal(t, 404, record(h, "GET", fmt.Sprint("/junk/", i)).Code)
		assert.Equal(t, 405, record(h, "PUT", fmt.Sprint("/users/", i)).Code)
		assert.Equal(t, 307, record(h, "CONNECT", fmt.Sprint("/files/", i)).Code)
	}
	refused := record(h, "GET", "/files/1/a")
	assert.Equal(t, 503, refused.Code)
	assert.Equal(t, "3600", refused.Header().Get("Retry-After"))
	assert.Equal(t, "7", record(h, "GET", "/users/7").Body.String())
	assert.Equal(t, []string{"/files/{owner}/", "GET /users/{id}"}, names(eng))

	r := httptest.NewRequest(http.MethodGet, "/users/7", nil)
	h.ServeHTTP(httptest.NewRecorder(), r)
	assert.Equal(t, "GET /users/{id}", r.Pattern, "outer middleware reads this")
}

func TestAHandlerThatIsNotAMuxIsGuardedToo(t *testing.T) {
	eng, mux := newEngine(t), http.NewServeMux()
	m, err := seawallhttp.NewMiddleware(eng, &seawallhttp.MiddlewareOptions{
		Prefix: "in ", Name: func(r *http.Request) string { return r.URL.RawQuery },
	})
	require.NoError(t, err)
	h := m.Wrap(http.NotFoundHandler())
	mux.Handle("GET /a", h)
	record(mux, "GET", "/a")
	record(h, "GET", "/b")
	record(h, "GET", "/b?named")
	assert.Equal(t, []string{"in (any route)", "in GET /a", "in named"}, names(eng))
}

func TestOnlyServerErrorsCountAgainstAHandler(t *testing.T) {
	for code, want := range map[int]stream.Kind{204: stream.Success, 404: stream.BadRequest, 429: stream.BadRequest, 501: stream.BadRequest, 502: stream.Failure} {
		h, cmd := wrap(t, seawall.Config{}, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusEarlyHints)
			w.WriteHeader(code)
		})
		server := startServer(t, 1, h)
		got, _ := send(t, server.Client().Transport, request(t, "GET", server.URL, nil))
		assert.Equal(t, code, got)
		assert.Equal(t, counts{want: 1}, outcomes(cmd), code)
	}
}

func TestAPanicIsAFailureAndGoesOn(t *testing.T) {
	h, cmd := wrap(t, seawall.Config{}, func(http.ResponseWriter, *http.Request) { panic("boom") })
	assert.PanicsWithValue(t, "boom", func() { record(h, "GET", "/") })
	assert.Equal(t, counts{stream.Failure: 1}, outcomes(cmd))
	assert.Zero(t, cmd.Snapshot().InFlight)
}

func TestAFullBulkheadSheds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		defer close(release)
		h, _ := wrap(t, seawall.Config{MaxConcurrent: 1}, func(http.ResponseWriter, *http.Request) { <-release })
		go record(h, "GET", "/")
		synctest.Wait()
		shed := record(h, "GET", "/")
		assert.Equal(t, 503, shed.Code)
		assert.Equal(t, "1", shed.Header().Get("Retry-After"))
	})
}

func TestAHandlerThatGivesUpInSilenceIsNotA200(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, cmd := wrap(t, seawall.Config{Timeout: time.Second}, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
		assert.Equal(t, 504, record(h, "GET", "/").Code)
		assert.Equal(t, counts{stream.Timeout: 1}, outcomes(cmd))
	})
}

func TestAHandlerIsNeverLeftRunningOrRepeated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		runs := 0
		h, cmd := wrap(t, seawall.Config{Timeout: time.Second, Isolation: seawall.Goroutine, Attempts: 3}, func(w http.ResponseWriter, _ *http.Request) {
			time.Sleep(time.Minute)
			runs++
			fmt.Fprint(w, "late")
		})
		assert.Equal(t, "late", record(h, "GET", "/").Body.String())
		assert.Equal(t, 1, runs)
		assert.Equal(t, counts{stream.Timeout: 1}, outcomes(cmd))
	})
}

func TestAHungDependencyOfAHandlerStillTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dependency := newEngine(t).MustDefine("db", seawall.Config{})
		h, _ := wrap(t, seawall.Config{Timeout: time.Second}, func(_ http.ResponseWriter, r *http.Request) {
			_ = dependency.Run(r.Context(), func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() })
		})
		record(h, "GET", "/")
		assert.Equal(t, counts{stream.Timeout: 1}, outcomes(dependency))
	})
}

func TestEachRequestHasItsOwnCache(t *testing.T) {
	users, fetches := newEngine(t).MustDefine("users", seawall.Config{}), 0
	h, _ := wrap(t, seawall.Config{}, func(w http.ResponseWriter, r *http.Request) {
		for range 2 {
			n, _ := seawall.Cached(r.Context(), users, "key", func(context.Context) (int, error) { fetches++; return fetches, nil })
			fmt.Fprint(w, strconv.Itoa(n))
		}
	})
	assert.Equal(t, "11", record(h, "GET", "/").Body.String())
	assert.Equal(t, "22", record(h, "GET", "/").Body.String())
}

func TestAStreamIsFlushedAndOutlivesTheTimeout(t *testing.T) {
	overBothInMemory(t, func(t *testing.T, start func(http.Handler) *httptest.Server) {
		seen := make(chan struct{})
		h, cmd := wrap(t, seawall.Config{Timeout: time.Second}, func(w http.ResponseWriter, r *http.Request) {
			assert.NoError(t, http.NewResponseController(w).SetWriteDeadline(time.Time{}))
			w.(http.Flusher).Flush()
			<-seen
			time.Sleep(time.Hour)
			_, _ = io.Copy(w, io.MultiReader(strings.NewReader(fmt.Sprint("context: ", r.Context().Err()))))
		})
		server := start(h)
		resp, err := server.Client().Get(server.URL)
		close(seen)
		require.NoError(t, err)
		defer resp.Body.Close()
		assert.Zero(t, cmd.Snapshot().InFlight)
		body, err := io.ReadAll(resp.Body)
		require.NoError(t, err)
		assert.Equal(t, "context: <nil>", string(body))
		assert.Equal(t, counts{stream.Success: 1}, outcomes(cmd))
	})
}

func TestAHijackedConnectionOutlivesTheTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, cmd := wrap(t, seawall.Config{Timeout: time.Second}, echoUpgrade)
		server := startInMemory(t, 1, h)
		assertEchoes(t, server.Client().Transport, server.URL)
		synctest.Wait()
		assert.Equal(t, counts{stream.Success: 1}, outcomes(cmd))
	})
}

func TestAClientsSlowUploadDoesNotUseUpTheHandlersTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, cmd := wrap(t, seawall.Config{Timeout: time.Second}, echo)
		w := httptest.NewRecorder()
		h.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/", trickle(9, func() { time.Sleep(900 * time.Millisecond) })))
		assert.Equal(t, "xxxxxxxxx", w.Body.String())
		assert.Equal(t, counts{stream.Success: 1}, outcomes(cmd))
	})
}

func TestAClientThatStallsLosesItsSlotAndCannotOpenTheCircuit(t *testing.T) {
	overBothInMemory(t, func(t *testing.T, start func(http.Handler) *httptest.Server) {
		h, cmd := wrap(t, seawall.Config{Timeout: time.Second, MinCalls: 1}, func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) })
		server := start(h)
		stalled, more := io.Pipe()
		defer more.Close()
		go fmt.Fprint(more, "start")
		code, _ := send(t, server.Client().Transport, request(t, "POST", server.URL, stalled))
		assert.Equal(t, http.StatusRequestTimeout, code)
		assert.Equal(t, counts{stream.Canceled: 1}, outcomes(cmd))
		assert.Zero(t, cmd.Snapshot().InFlight)
		assert.Equal(t, breaker.Closed, cmd.State())
	})
}

func TestAClientThatLeavesCannotOpenTheCircuit(t *testing.T) {
	overBoth(t, func(t *testing.T, start func(http.Handler) *httptest.Server) {
		ctx, leave := context.WithCancel(t.Context())
		h, cmd := wrap(t, seawall.Config{MinCalls: 1}, func(w http.ResponseWriter, _ *http.Request) {
			leave()
			<-w.(interface{ CloseNotify() <-chan bool }).CloseNotify()
			w.WriteHeader(http.StatusInternalServerError)
		})
		server := start(h)
		_, err := server.Client().Do(request(t, "GET", server.URL, nil).WithContext(ctx))
		require.ErrorIs(t, err, context.Canceled)
		require.Eventually(t, func() bool { return len(outcomes(cmd)) > 0 }, patience, poll)
		assert.Equal(t, counts{stream.Canceled: 1}, outcomes(cmd))
	})
}
