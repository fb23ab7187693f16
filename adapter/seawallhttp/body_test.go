package seawallhttp_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall/stream"
)

// drip sends 100 bytes, with the pause that the query names after each. The path /sized declares their length.
func drip(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/sized" {
		w.Header().Set("Content-Length", "100")
	}
	pause, _ := time.ParseDuration(r.URL.RawQuery)
	for range 100 {
		fmt.Fprint(w, "x")
		w.(http.Flusher).Flush()
		select {
		case <-time.After(pause):
		case <-r.Context().Done():
			return
		}
	}
}

func TestOnlyABodyOfKnownLengthThatStallsIsATimeout(t *testing.T) {
	for target, want := range map[string]stream.Kind{
		"/sized?1h": stream.Timeout, "/sized?400ms": stream.Canceled, "/sized?7s": stream.Timeout, "/stream?1h": stream.Canceled,
	} {
		overBothInMemory(t, func(t *testing.T, start func(http.Handler) *httptest.Server) {
			eng, connect, _ := onDefaults(t)
			server := start(http.HandlerFunc(drip))
			require.Error(t, get(connect(server), server.URL+target), "the client gives up after 30 s")
			time.Sleep(time.Minute)
			assert.Equal(t, counts{want: 1}, outcomes(eng.Command("site")), target)
		})
	}
}
