package proxy_test

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/stream"
)

func frame(flags byte, text string) string {
	return string(binary.BigEndian.AppendUint32([]byte{flags}, uint32(len(text)))) + text
}

// call makes a gRPC call, and returns its status.
func (r *rig) call(path string, header ...string) string {
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	defer transport.CloseIdleConnections()
	req, _ := http.NewRequest(http.MethodPost, r.front.URL+path, iotest.HalfReader(strings.NewReader(frame(0, "ask"))))
	req.Header.Set("Content-Type", "application/grpc")
	for pair := range slices.Chunk(header, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	resp, err := transport.RoundTrip(req)
	require.NoError(r.t, err)
	readAll(r.t, resp.Body)
	return resp.Header.Get("Grpc-Status") + resp.Trailer.Get("Grpc-Status")
}

func TestGRPCWebAndConnectAreJudgedByTheirStatusAndMayPause(t *testing.T) {
	message, encode := frame(0, "grpc-status: 14"), func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	for _, c := range []struct {
		kind, header, first, last string
		want                      stream.Kind
	}{
		{"grpc-web+proto", "14", "", "", stream.Failure},
		{"grpc-web+proto", "5", "", "", stream.BadRequest},
		{"grpc-web+proto", "", message, frame(0x80, "grpc-status: 0\r\n"), stream.Success},
		{"grpc-web", "", message, frame(0x80, "grpc-message:a\r\ngrpc-status:14\r\n"), stream.Failure},
		{"grpc-web-text", "", encode(message), encode(frame(0x80, "grpc-status: 13\r\n")), stream.Failure},
		{"connect+json", "", message, frame(2, "{}"), stream.Success},
		{"connect+json", "", message, frame(2, `{"error": {"code": "not_found"}}`), stream.BadRequest},
		{"connect+proto", "", message, frame(2, `{"error": {"code": "unavailable"}}`), stream.Failure},
	} {
		r := start(t, seawall.Config{}, func(w http.ResponseWriter, _ *http.Request) {
			if c.header != "" {
				w.Header().Set("Grpc-Status", c.header)
				return
			}
			fmt.Fprint(w, c.first, c.last[:3])
			w.(http.Flusher).Flush()
			time.Sleep(50 * time.Millisecond)
			fmt.Fprint(w, c.last[3:])
		}, "name: all, upstream: http://UPSTREAM, silence: 1ms")
		resp, body := r.send("POST /shop.Cart/Get", "ask", "Content-Type: application/"+c.kind, "Content-Length: 3")
		assert.Equal(t, c.header+c.first+c.last, resp.Header.Get("Grpc-Status")+body)
		assert.Equal(t, 1, r.total("all", c.want), c)
	}
}

func TestAGRPCDeadlineIsTheCallersAndNotTheUpstreamsFault(t *testing.T) {
	r := start(t, seawall.Config{}, func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(10 * time.Millisecond) // as a server does when its copy of the deadline passes
		w.Header().Set("Grpc-Status", "4")
	})
	for range 25 {
		require.Equal(t, "4", r.call("/shop.Cart/Get", "Grpc-Timeout", "10000u"))
	}
	// On a busy machine, the deadline can pass while the request is still being read.
	assert.Equal(t, 25, r.total("all", stream.Canceled|stream.BadRequest))
	assert.Greater(t, r.total("all", stream.Canceled), 12)
}

func TestAttemptsRepeatsOnlyTheGRPCCallsThatAreSafe(t *testing.T) {
	var runs atomic.Int32
	r := start(t, seawall.Config{Attempts: 3, Backoff: seawall.Off}, func(w http.ResponseWriter, req *http.Request) {
		assert.Equal(t, frame(0, "ask"), readAll(t, req.Body))
		runs.Add(1)
		w.Header().Set("Grpc-Status", req.Header.Get("Status"))
	}, "name: all, upstream: http://UPSTREAM", "name: reads, prefix: /shop.Cart/Get, idempotent: on, upstream: http://UPSTREAM")
	for _, c := range []struct {
		path, status string
		runs         int32
	}{{"/shop.Cart/Get", "14", 3}, {"/shop.Cart/Get", "13", 1}, {"/shop.Cart/Get", "5", 1}, {"/shop.Cart/Add", "14", 1}} {
		assert.NotContains(t, r.logged(), "idempotent: on")
		assert.Equal(t, c.status, r.call(c.path, "Status", c.status))
		assert.Equal(t, c.runs, runs.Swap(0), c)
	}
	assert.Contains(t, r.logged(), "idempotent: on")
}
