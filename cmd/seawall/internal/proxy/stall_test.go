package proxy_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/stream"
)

// stall sends the header that the request asks for and a part of a body, and then nothing.
func stall(w http.ResponseWriter, req *http.Request) {
	name, value, _ := strings.Cut(req.Header.Get("Send"), "=")
	w.Header().Set(name, value)
	_ = http.NewResponseController(w).EnableFullDuplex()
	fmt.Fprint(w, "part")
	w.(http.Flusher).Flush()
	_, _ = io.Copy(io.Discard, req.Body)
	<-req.Context().Done()
}

func TestAnUpstreamWhoseBodiesAllStallOpensTheCircuit(t *testing.T) {
	t.Parallel()
	r := start(t, seawall.Config{MinCalls: 2}, stall, "name: all, upstream: http://UPSTREAM, silence: 1500ms")
	for _, resp := range []*http.Response{r.dial().begin("GET /", "", "Send: Content-Length=9"), r.dial().begin("GET /", "", "Send: A=b")} {
		_, err := io.ReadAll(resp.Body)
		require.Error(t, err)
	}
	require.Eventually(t, func() bool { return r.eng.Command("all").State() == breaker.Open }, 10*time.Second, time.Millisecond)
	assert.Zero(t, r.total("all", stream.Success))
	assert.Equal(t, "stalled body", r.eng.Command("all").Snapshot().Causes[0].Text)
}

func TestQuietStreamsAndStalledUploadsAreNotTheUpstreamsFault(t *testing.T) {
	t.Parallel()
	r := start(t, seawall.Config{}, stall, "name: all, upstream: http://UPSTREAM, silence: 3s")
	events := r.dial()
	events.begin("GET /", "", "Send: Content-Type=text/event-stream")
	watcher := r.dial()
	watcher.begin("GET /", "", "Send: Content-Type=application/x-ndjson")
	time.AfterFunc(1500*time.Millisecond, func() { watcher.Close() })
	_, err := io.ReadAll(r.dial().begin("POST /", "a", "Content-Length: 2", "Send: Content-Length=9").Body)
	require.Error(t, err)
	events.Close()
	require.Eventually(t, func() bool { return r.total("all", stream.Success) == 3 }, 10*time.Second, time.Millisecond)
}
