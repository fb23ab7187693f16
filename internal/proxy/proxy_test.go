package proxy_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/internal/limit"
)

func TestATimeoutIs504AndThenARefusalIs503(t *testing.T) {
	r := start(t, seawall.Config{Timeout: 20 * time.Millisecond, MinCalls: 1}, hang)
	assert.Equal(t, 504, r.status("GET /", ""))
	c := r.dial()
	for range 3 { // refusals leave the connection usable, unread bodies and all
		resp := c.begin("POST /", "body", "Content-Length: 4")
		assert.Equal(t, "Service Unavailable: circuit open\n", readAll(t, resp.Body))
		assert.Equal(t, 503, resp.StatusCode)
		assert.Regexp(t, `^3\d\d\d$`, resp.Header.Get("Retry-After"))
	}
}

func TestEachPartOfAResponseArrivesBeforeTheNextIsSent(t *testing.T) {
	for _, header := range [][2]string{{"Content-Type", "text/event-stream"}, {"Content-Type", "text/plain"}, {"Content-Length", "6"}} {
		next := make(chan struct{})
		r := start(t, seawall.Config{}, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set(header[0], header[1])
			fmt.Fprint(w, "one")
			w.(http.Flusher).Flush()
			<-next
			fmt.Fprint(w, "two")
		})
		body := r.dial().begin("GET /", "").Body
		assert.Equal(t, "one", readAll(t, io.LimitReader(body, 3)))
		close(next)
		assert.Equal(t, "two", readAll(t, body))
	}
}

func TestDrainEndsEventStreams(t *testing.T) {
	r := start(t, seawall.Config{}, func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		w.(http.Flusher).Flush()
		hang(w, req)
	})
	body := r.dial().begin("GET /", "").Body
	r.Drain()
	_, err := io.ReadAll(body)
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)
}

func TestAnUpgradePassesThrough(t *testing.T) {
	r := start(t, seawall.Config{}, func(w http.ResponseWriter, _ *http.Request) {
		conn, buffer, _ := w.(http.Hijacker).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
		_, _ = io.Copy(conn, buffer)
	})
	c := r.dial()
	assert.Equal(t, 101, c.begin("GET /", "", "Connection: Upgrade", "Upgrade: websocket").StatusCode)
	c.write("ping")
	assert.Equal(t, "ping", readAll(t, io.LimitReader(c.reader, 4)))
	assert.Zero(t, r.eng.Command("all").Snapshot().InFlight)
}

func TestAnOfferOfHTTP2IsNotPassedOn(t *testing.T) {
	r := start(t, seawall.Config{}, func(w http.ResponseWriter, req *http.Request) { _ = req.Header.Write(w) })
	_, got := r.send("GET /", "", "Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAMAAABk")
	assert.Regexp(t, `^(X-Forwarded-.*\n)+$`, got)
}

func TestAnUploadAndItsResponseStreamAtOnce(t *testing.T) {
	r := start(t, seawall.Config{}, func(w http.ResponseWriter, req *http.Request) {
		assert.NoError(t, http.NewResponseController(w).EnableFullDuplex())
		_, _ = io.CopyN(w, req.Body, 3)
		w.(http.Flusher).Flush()
		_, _ = io.Copy(w, req.Body)
		fmt.Fprint(w, req.Trailer.Get("Sum"))
	})
	c := r.dial()
	body := c.begin("POST /", "3\r\none\r\n", "Transfer-Encoding: chunked", "Trailer: Sum").Body
	assert.Equal(t, "one", readAll(t, io.LimitReader(body, 3)))
	c.write("3\r\ntwo\r\n0\r\nSum: 6\r\n\r\n")
	assert.Equal(t, "two6", readAll(t, body))
}

func TestAWholeUploadKeepsItsConnection(t *testing.T) {
	r := start(t, seawall.Config{}, func(w http.ResponseWriter, req *http.Request) { _, _ = io.Copy(w, req.Body) })
	c := r.dial()
	for range 3 {
		assert.Equal(t, "body", readAll(t, c.begin("POST /", "body", "Content-Length: 4").Body))
	}
}

func TestAStalledOrBrokenUploadCannotOpenTheCircuit(t *testing.T) {
	read := func(_ http.ResponseWriter, req *http.Request) { _, _ = io.Copy(io.Discard, req.Body) }
	for attempts := 1; attempts <= 2; attempts++ {
		r := start(t, seawall.Config{Timeout: 500 * time.Millisecond, MinCalls: 1, Attempts: attempts}, read)
		assert.Equal(t, 408, r.status("PUT /", "half", "Content-Length: 8"))
		assert.Equal(t, 400, r.status("PUT /", "junk\r\n", "Transfer-Encoding: chunked"))
		health := r.eng.Command("all").Snapshot()
		assert.Zero(t, health.Errors)
		assert.Zero(t, health.InFlight)
	}
}

func TestOnlySafeRequestsWithSmallBodiesAreRetried(t *testing.T) {
	var calls atomic.Int32
	r := start(t, seawall.Config{Attempts: 2, Backoff: seawall.Off, Mode: seawall.Disabled}, func(w http.ResponseWriter, req *http.Request) {
		n, _ := io.Copy(io.Discard, req.Body)
		http.Error(w, fmt.Sprint(calls.Add(1), " attempts of ", n), http.StatusServiceUnavailable)
	})
	for _, c := range []struct {
		line, header   string
		size, attempts int
	}{
		{"GET /", "A: b", 0, 2},
		{"PUT /", "A: b", limit.ReplayBytes, 2},
		{"PUT /", "A: b", limit.ReplayBytes + 1, 1},
		{"POST /", "A: b", 0, 1},
		{"POST /", "A: b", 5, 1},
		{"POST /", "Idempotency-Key: 1", 5, 2},
	} {
		calls.Store(0)
		_, got := r.send(c.line, strings.Repeat("x", c.size), fmt.Sprint("Content-Length: ", c.size), c.header)
		assert.Equal(t, fmt.Sprintln(c.attempts, "attempts of", c.size), got, c)
	}

	// Clients that have announced the most that is held in memory leave none for the next.
	for range limit.TotalReplayBytes / limit.ReplayBytes {
		resp := r.dial().begin("PUT /", "", fmt.Sprint("Content-Length: ", limit.ReplayBytes), "Expect: 100-continue")
		require.Equal(t, 100, resp.StatusCode)
	}
	calls.Store(0)
	_, got := r.send("PUT /", "x", "Content-Length: 1")
	assert.Equal(t, "1 attempts of 1\n", got)
}
