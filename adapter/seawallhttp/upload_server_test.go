package seawallhttp_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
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

func guardHandler(t *testing.T, cfg seawall.Config, h http.HandlerFunc) http.Handler {
	middleware, err := seawallhttp.NewMiddleware(newEngine(t), &seawallhttp.MiddlewareOptions{Commands: seawall.KeyedConfig{Config: cfg}})
	require.NoError(t, err)
	return middleware.Wrap(h)
}

func TestACompleteBodyStaysCompleteOnceItIsClosed(t *testing.T) {
	guarded := guardHandler(t, seawall.Config{}, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		r.Body.Close()
		_, err := r.Body.Read(make([]byte, 1)) // as a transport does that is forwarding it
		assert.ErrorIs(t, err, io.EOF)
	})
	guarded.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/", strings.NewReader("all")))
}

// A deadlineRecorder tells when its connection's read deadline is set.
type deadlineRecorder struct {
	*httptest.ResponseRecorder
	set func()
}

func (r deadlineRecorder) SetReadDeadline(time.Time) error {
	r.set()
	return nil
}

// If the upload ends just as it is interrupted, the deadline fails net/http's own read, which cancels every
// later request on the connection.
func TestAConnectionClosesIfItsUploadEndedAsItWasInterrupted(t *testing.T) {
	for _, handler := range []http.HandlerFunc{echo, func(_ http.ResponseWriter, r *http.Request) { _, _ = io.ReadAll(r.Body) }} {
		synctest.Test(t, func(t *testing.T) {
			interrupted := make(chan struct{})
			w := deadlineRecorder{httptest.NewRecorder(), sync.OnceFunc(func() { close(interrupted) })}
			body := readerFunc(func(p []byte) (int, error) {
				<-interrupted
				return copy(p, "end"), io.EOF
			})
			guardHandler(t, seawall.Config{Timeout: time.Second}, handler).ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/", body))
			assert.Equal(t, "close", w.Result().Header.Get("Connection"))
		})
	}
}

func TestASlowUploadGivesWayWhenTheMiddlewaresBulkheadIsFull(t *testing.T) {
	overBothInMemory(t, func(t *testing.T, start func(http.Handler) *httptest.Server) {
		eng := newEngine(t)
		middleware, err := seawallhttp.NewMiddleware(eng, &seawallhttp.MiddlewareOptions{Commands: seawall.KeyedConfig{Config: seawall.Config{MaxConcurrent: 1}}})
		require.NoError(t, err)
		server := start(middleware.Wrap(http.HandlerFunc(echo)))
		var slow sync.WaitGroup
		slow.Go(func() {
			code, _ := send(t, server.Client().Transport, request(t, "POST", server.URL, trickle(30, func() { time.Sleep(10 * time.Second) })))
			assert.Equal(t, http.StatusInternalServerError, code, "as the handler answers an error from its read")
		})
		time.Sleep(25 * time.Second)
		_, body := send(t, server.Client().Transport, request(t, "POST", server.URL, strings.NewReader("order")))
		assert.Equal(t, "order", body)
		slow.Wait()
		time.Sleep(time.Minute) // for the client's last read
		assert.Equal(t, counts{stream.Success: 1, stream.BadRequest: 1}, outcomes(eng.Command("(any route)")))
	})
}
