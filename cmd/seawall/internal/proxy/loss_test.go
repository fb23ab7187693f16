package proxy_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/stream"
)

func TestAClientSeesThatAnAnswerWasCut(t *testing.T) {
	for _, start200 := range []string{"Transfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n", "Content-Length: 8\r\n\r\nhalf", "Connection: close\r\n\r\nhalf"} {
		cut := make(chan struct{})
		r := start(t, seawall.Config{}, func(w http.ResponseWriter, _ *http.Request) {
			conn := hijack(w, "HTTP/1.1 200 OK\r\n"+start200)
			<-cut
			_ = conn.SetLinger(0)
			conn.Close()
		})
		for _, version := range []string{"1.0", "1.1"} {
			c := r.dial()
			c.write("GET / HTTP/" + version + "\r\nHost: a\r\n\r\n")
			resp, err := http.ReadResponse(c.reader, nil)
			require.NoError(t, err)
			assert.Equal(t, "half", readAll(t, io.LimitReader(resp.Body, 4)))
			cut <- struct{}{}
			_, err = io.ReadAll(resp.Body)
			require.Error(t, err, "HTTP/%s %q", version, start200)
		}
		assert.Contains(t, r.logged(), "an answer was cut short")
	}
}

func TestASuccessfulFallbackAnswersOnlySafeOrListedMethods(t *testing.T) {
	r := start(t, seawall.Config{Mode: seawall.Disabled}, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) },
		"name: a, prefix: /a, upstream: http://UPSTREAM, fallback: {body: a}",
		"name: b, prefix: /b, upstream: http://UPSTREAM, fallback: {body: b, methods: [post]}",
		"name: c, prefix: /c, upstream: http://UPSTREAM, fallback: {status: 418}")
	for _, own := range []int{500, 502} {
		for line, want := range map[string]int{"GET /a": 200, "POST /a": own, "PUT /a": own, "DELETE /a": own, "GET /b": 200, "POST /b": 200, "PUT /b": own, "POST /c": 418} {
			assert.Equal(t, want, r.status(line, ""), line)
		}
		r.upstream.Close()
	}
}

func TestABodyThatFallsSilentIsCutUnlessItIsAnEventStream(t *testing.T) {
	resume := make(chan struct{})
	r := start(t, seawall.Config{}, func(w http.ResponseWriter, req *http.Request) {
		if name, value, ok := strings.Cut(req.Header.Get("Send"), "="); ok {
			w.Header().Set(name, value)
		}
		w.(http.Flusher).Flush()
		select {
		case <-resume:
			fmt.Fprint(w, "late")
		case <-req.Context().Done():
		}
	}, "name: all, upstream: http://UPSTREAM, silence: 50ms")
	events := r.dial().begin("GET /", "", "Send: Content-Type=Text/Event-Stream; charset=utf-8")
	for _, header := range []string{"Send: Content-Length=4", "Send: nothing"} {
		_, err := io.ReadAll(r.dial().begin("GET /", "", header).Body)
		require.ErrorIs(t, err, io.ErrUnexpectedEOF)
	}
	assert.Contains(t, r.logged(), "the upstream fell silent")
	close(resume)
	assert.Equal(t, "late", readAll(t, events.Body))
}

func TestAConnectionIsNotReusedNearTheEndOfItsKeepAlive(t *testing.T) {
	var used sync.Map
	r := start(t, seawall.Config{}, func(w http.ResponseWriter, req *http.Request) {
		if last, ok := used.Swap(req.RemoteAddr, time.Now()); ok && time.Since(last.(time.Time)) > time.Second {
			panic(http.ErrAbortHandler) // as if the request had crossed the close
		}
		w.Header().Set("Keep-Alive", "max=100, timeout=1")
	})
	for range 2 {
		assert.Equal(t, []int{200, 200}, []int{r.status("POST /", "a", "Content-Length: 1"), r.status("POST /", "")})
		time.Sleep(1100 * time.Millisecond)
	}
}

func TestTheUpstreamGetsTheHostThatSuitsIt(t *testing.T) {
	r := start(t, seawall.Config{}, func(w http.ResponseWriter, req *http.Request) { fmt.Fprint(w, req.Host) })
	address := r.upstream.Listener.Addr().String()
	byName := strings.Replace(address, "127.0.0.1", "localhost", 1)
	for route, want := range map[string]string{address: "front.test", byName: "front.test", address + ", host_header: upstream": address} {
		require.NoError(t, r.SetRoutes(r.parse("name: all, upstream: http://"+route)))
		_, got := r.send("GET /", "")
		assert.Equal(t, want, got, route)
	}
}

func TestALoopIsNamedAndTwoRoutesInARowAreNoLoop(t *testing.T) {
	r := start(t, seawall.Config{}, echoTarget)
	require.NoError(t, r.SetRoutes(r.parse("name: loop, upstream: "+r.front.URL,
		"name: first, prefix: /first, strip_prefix: true, upstream: "+r.front.URL, "name: second, prefix: /second, upstream: http://UPSTREAM")))
	assert.Equal(t, 508, r.status("GET /", ""))
	assert.Contains(t, r.logged(), "the route is a loop")
	assert.Equal(t, 1, r.total("loop", stream.Failure))
	assert.Equal(t, 200, r.status("GET /first/second", ""))
}

func TestEarlyHintsPassAndLeaveNoTraceInTheAnswer(t *testing.T) {
	r := start(t, seawall.Config{}, func(w http.ResponseWriter, _ *http.Request) {
		hijack(w, "HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 6\r\n\r\n<html>").Close()
	})
	c := r.dial()
	assert.Equal(t, http.Header{"Link": {"</a>"}}, c.begin("GET /", "").Header)
	resp, err := http.ReadResponse(c.reader, nil)
	require.NoError(t, err)
	resp.Header.Del("Date")
	assert.Equal(t, http.Header{"Content-Length": {"6"}}, resp.Header)

	old := r.dial()
	old.write("GET / HTTP/1.0\r\n\r\n")
	assert.Regexp(t, `^HTTP/1.0 200`, readAll(t, old), "HTTP/1.0 has no 1xx")
}

func TestTrailersPassWhetherOrNotTheyWereAnnounced(t *testing.T) {
	r := start(t, seawall.Config{}, func(w http.ResponseWriter, req *http.Request) {
		_, _ = io.Copy(io.Discard, req.Body)
		hijack(w, "HTTP/1.1 200 OK\r\nConnection: close\r\nA: head\r\nTrailer: A\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nA: tail\r\nB: "+req.Trailer.Get("Sum")+"\r\n\r\n").Close()
	})
	resp, _ := r.send("POST /", "1\r\na\r\n0\r\nSum: 7\r\n\r\n", "Transfer-Encoding: chunked")
	assert.Equal(t, []string{"head"}, resp.Header["A"])
	assert.Equal(t, http.Header{"A": {"tail"}, "B": {"7"}}, resp.Trailer)
}

func TestAClientThatSendsAllBeforeItReadsGetsItsRefusal(t *testing.T) {
	r := start(t, seawall.Config{Mode: seawall.ForcedOpen}, hang)
	assert.Equal(t, 503, r.status("POST /", strings.Repeat("x", 20<<20), fmt.Sprint("Content-Length: ", 20<<20)))
}

func TestAnUnguardedRouteIsNeitherRefusedNorCounted(t *testing.T) {
	r := start(t, seawall.Config{Mode: seawall.ForcedOpen}, func(w http.ResponseWriter, req *http.Request) { _, _ = io.Copy(w, req.Body) },
		"name: all, upstream: http://UPSTREAM", "name: health, prefix: /healthz, guard: off, upstream: http://UPSTREAM")
	_, got := r.send("POST /healthz", "ok", "Content-Length: 2")
	assert.Equal(t, "ok", got)
	assert.Equal(t, 503, r.status("GET /", ""))
	assert.Len(t, r.eng.Commands(), 1)
}

func TestAnH2CUpstreamIsReachedOverHTTP2(t *testing.T) {
	r := start(t, seawall.Config{}, func(w http.ResponseWriter, req *http.Request) { fmt.Fprint(w, req.Proto, " ", readAll(t, req.Body)) },
		"name: all, upstream: h2c://UPSTREAM")
	_, got := r.send("POST /", "2\r\nup\r\n0\r\n\r\n", "Transfer-Encoding: chunked")
	assert.Equal(t, "HTTP/2.0 up", got)
}
