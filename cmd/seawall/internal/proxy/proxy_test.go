package proxy_test

import (
	"cmp"
	"fmt"
	"io"
	"net"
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
	assert.Equal(t, 504, r.status("POST /", ""))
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
	assert.Regexp(t, `^((X-Forwarded-|Via).*\n)+$`, got)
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

func TestTheProxysOwnAnswersDoNotWaitForAnUpload(t *testing.T) {
	r := start(t, seawall.Config{Mode: seawall.ForcedOpen}, hang,
		"name: a, prefix: /a, upstream: http://UPSTREAM", "name: b, prefix: /b, upstream: http://UPSTREAM, fallback: {body: b, methods: post}")
	for path, want := range map[string]int{"/a": 503, "/b": 200, "/c": 404, "/a/..": 400} {
		for _, framing := range []string{"Content-Length: 99", "Transfer-Encoding: chunked"} {
			resp, _ := r.send("POST "+path, "4\r\nhalf\r\n", framing)
			assert.Equal(t, want, resp.StatusCode)
			assert.True(t, resp.Close)
		}
	}
}

func TestAClientsFaultIsNotBlamedOnTheUpstream(t *testing.T) {
	r := start(t, seawall.Config{}, func(_ http.ResponseWriter, req *http.Request) {
		if _, err := io.Copy(io.Discard, req.Body); err != nil {
			panic(http.ErrAbortHandler)
		}
	})
	assert.Equal(t, 400, r.status("GET /", "", "Connection: Upgrade", "Upgrade: w\xffs"))

	c := r.dial()
	c.write("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 8\r\n\r\nhalf")
	require.NoError(t, c.Conn.(*net.TCPConn).CloseWrite())
	assert.Contains(t, readAll(t, c), "400 Bad Request")
	assert.Zero(t, r.eng.Command("all").Snapshot().Errors)
	assert.NotContains(t, r.logged(), "upstream")
}

func TestAnUpstreamMayRefuseAnUploadAndHangUp(t *testing.T) {
	r := start(t, seawall.Config{}, func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := w.(http.Hijacker).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 413 Too Large\r\nContent-Length: 2\r\n\r\nno")
	})
	part := strings.Repeat("x", 1<<20)
	for range 30 {
		c := r.dial()
		c.write("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9000000\r\n\r\n")
		go io.WriteString(c, part) //nolint:errcheck // the proxy hangs up too
		resp, err := http.ReadResponse(c.reader, nil)
		require.NoError(t, err)
		assert.Equal(t, 413, resp.StatusCode)
		assert.Equal(t, "no", readAll(t, resp.Body))
		c.Close()
	}
	assert.Zero(t, r.eng.Command("all").Snapshot().Errors)
}

func TestARedirectToTheUpstreamLeadsBackThroughTheProxy(t *testing.T) {
	redirect := func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Location", strings.ReplaceAll(req.Header.Get("To"), "SELF", req.Host))
		w.WriteHeader(http.StatusFound)
	}
	r := start(t, seawall.Config{}, redirect, "name: all, upstream: http://UPSTREAM",
		"name: kept, prefix: /kept, upstream: http://UPSTREAM", "name: cut, prefix: /cut, strip_prefix: true, upstream: http://UPSTREAM/v1")
	for _, c := range []struct{ path, to, want string }{
		{"/", "http://SELF/login?next=%2F", "/login?next=%2F"},
		{"/", "http://SELF", "/"},
		{"/kept", "http://SELF/kept/a", "/kept/a"},
		{"/cut", "http://SELF/v1/a", "/cut/a"},
		{"/cut", "http://SELF/v1?a", "/cut?a"},
		// The route does not reach these, so they stay as they are.
		{"/", "/a", ""},
		{"/", "https://SELF/a", ""},
		{"/", "http://SELF0/a", ""},
		{"/", "http://SELF//other.test", ""},
		{"/kept", "http://SELF/a", ""},
		{"/cut", "http://SELF/v12", ""},
		{"/cut", "http://SELF/cut/a", ""},
	} {
		resp, _ := r.send("GET "+c.path, "", "To: "+c.to)
		unchanged := strings.ReplaceAll(c.to, "SELF", "front.test")
		assert.Equal(t, cmp.Or(c.want, unchanged), resp.Header.Get("Location"))
	}
	for _, to := range []string{"https://SELF/a", "https://" + r.upstream.Listener.Addr().String() + "/a", "HTTPS://Front.test:443/a"} {
		resp, _ := r.send("GET /", "", "To: "+to, "X-Forwarded-Proto: https")
		assert.Equal(t, "/a", resp.Header.Get("Location"), to)
	}
}
