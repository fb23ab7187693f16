package seawallhttp_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallhttp"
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

func TestAConnectionWhoseUploadWasInterruptedIsSoundOrClosed(t *testing.T) {
	const timeout = 2 * time.Millisecond
	mux := http.NewServeMux()
	mux.Handle("POST /", guardHandler(t, seawall.Config{Timeout: timeout, Mode: seawall.Disabled}, echo))
	mux.HandleFunc("GET /", func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Context().Err()) })
	server := startServer(t, 1, mux)
	var clients sync.WaitGroup
	for range 20 {
		clients.Go(func() {
			for i := range 100 {
				conn, err := net.Dial("tcp", server.Listener.Addr().String())
				require.NoError(t, err)
				fmt.Fprint(conn, "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\na")
				time.Sleep(timeout * time.Duration(50+i) / 100)
				fmt.Fprint(conn, "bGET / HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n")
				answers, _ := io.ReadAll(conn) // it may have been reset
				assert.NotContains(t, string(answers), "context canceled")
				conn.Close()
			}
		})
	}
	clients.Wait()
}

func TestASlowUploadGivesWayWhenTheMiddlewaresBulkheadIsFull(t *testing.T) {
	overBothInMemory(t, func(t *testing.T, start func(http.Handler) *httptest.Server) {
		server := start(guardHandler(t, seawall.Config{MaxConcurrent: 1}, echo))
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
	})
}
