package proxy_test

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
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

func TestSlowUploadsGiveWayWhenTheBulkheadIsFull(t *testing.T) {
	arrived := make(chan struct{}, 4)
	r := start(t, seawall.Config{MaxConcurrent: 2}, func(w http.ResponseWriter, req *http.Request) {
		arrived <- struct{}{}
		_, _ = io.Copy(w, req.Body)
	})
	var slow [2]*client
	for i := range slow {
		slow[i] = r.dial()
		slow[i].write("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\na")
		<-arrived
		time.Sleep(100 * time.Millisecond) // the first falls further behind
	}
	assert.Equal(t, 200, r.status("GET /", ""))
	assert.Contains(t, r.logged(), "the slowest uploads are being cut off")
	assert.Regexp(t, `^HTTP/1.1 408 .*(?s:.*)Connection: close`, readAll(t, slow[0]))

	slow[1].write("b")
	resp, err := http.ReadResponse(slow[1].reader, nil)
	require.NoError(t, err)
	assert.Equal(t, "ab", readAll(t, resp.Body))
	assert.Zero(t, r.eng.Command("all").Snapshot().Errors)
	assert.Zero(t, r.total("all", stream.Rejected), "the request that took the slot counts once")
}

func TestAPostIsRepeatedOnlyAfterARefusedConnection(t *testing.T) {
	r := start(t, seawall.Config{Attempts: 2, Backoff: seawall.Off}, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	post := func() {
		assert.Equal(t, 502, r.status("POST /", "a", "Content-Length: 1"))
		assert.Equal(t, 502, r.status("POST /", "1\r\na\r\n0\r\n\r\n", "Transfer-Encoding: chunked"))
	}
	post()
	assert.Zero(t, r.total("all", stream.Retry))
	r.upstream.Close()
	post()
	assert.Equal(t, 2, r.total("all", stream.Retry))
	assert.Equal(t, 6, r.total("all", stream.Failure))
}

func TestOnlyWhatMayBeRetriedIsHedged(t *testing.T) {
	var calls atomic.Int32
	hedged := make(chan struct{})
	r := start(t, seawall.Config{Hedge: time.Millisecond}, func(w http.ResponseWriter, req *http.Request) {
		body := readAll(t, req.Body)
		switch {
		case req.Method == http.MethodPost:
			time.Sleep(50 * time.Millisecond)
		case calls.Add(1) == 1:
			<-hedged
		}
		fmt.Fprint(w, body)
	})
	defer close(hedged)
	_, got := r.send("POST /", "once", "Content-Length: 4")
	assert.Equal(t, "once", got)
	assert.Zero(t, r.total("all", stream.Hedge))
	_, got = r.send("PUT /", "twice", "Content-Length: 5")
	assert.Equal(t, "twice", got)
	assert.EqualValues(t, 2, calls.Load())
}

func TestAnHTTP2ClientThatStopsReadingCanBeCutOffAlone(t *testing.T) {
	r := start(t, seawall.Config{}, func(w http.ResponseWriter, req *http.Request) {
		for part, err := make([]byte, 1<<10), error(nil); err == nil && req.URL.Path == "/endless"; {
			_, err = w.Write(part)
		}
	})
	transport := &http.Transport{Protocols: new(http.Protocols), HTTP2: &http.HTTP2Config{MaxReceiveBufferPerStream: 64 << 10}}
	transport.Protocols.SetUnencryptedHTTP2(true)
	defer transport.CloseIdleConnections()
	client := &http.Client{Transport: transport}
	stalled, err := client.Get(r.front.URL + "/endless")
	require.NoError(t, err)
	require.Eventually(t, r.stalls.FreeDescriptor, patience, 50*time.Millisecond)
	_, err = io.Copy(io.Discard, stalled.Body)
	require.ErrorContains(t, err, "stream error")
	resp, err := client.Get(r.front.URL)
	require.NoError(t, err)
	assert.Equal(t, "200 OK", resp.Status+readAll(t, resp.Body))
}

func TestTrailersThatHTTP2DidNotAnnounceReachAnHTTP1Client(t *testing.T) {
	r := start(t, seawall.Config{}, func(w http.ResponseWriter, req *http.Request) {
		size, _ := strconv.Atoi(req.Header.Get("Size"))
		w.Header().Set("Content-Length", req.Header.Get("Size"))
		if _, _ = w.Write(make([]byte, size)); req.URL.Path == "/sum" {
			w.Header().Set(http.TrailerPrefix+"Sum", "7")
		}
	}, "name: all, upstream: h2c://UPSTREAM")
	for size, asks := range map[string]string{"5": "A: b", "20000": "A: b", "200000": "Te: trailers"} {
		resp, body := r.send("GET /sum", "", "Size: "+size, asks)
		assert.Equal(t, []string{size, "7"}, []string{strconv.Itoa(len(body)), resp.Trailer.Get("Sum")})
		assert.Eventually(t, func() bool { // on a starved machine, a small body can be late and go in chunks
			resp, _ := r.send("GET /", "", "Size: "+size)
			return resp.Header.Get("Content-Length") == size
		}, patience, time.Millisecond, size)
	}
}

func TestAnHTTP1ClientSeesThatAnAnswerWasCutBeforeItsTrailers(t *testing.T) {
	r := start(t, seawall.Config{}, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "5")
		fmt.Fprint(w, "whole")
		w.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	}, "name: all, upstream: h2c://UPSTREAM")
	_, err := io.ReadAll(r.dial().begin("GET /", "").Body)
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
}

func TestAStreamHoldsOneOfMaxStreamsAndCountsWhenItBreaks(t *testing.T) {
	for ending, want := range map[string]stream.Kind{"data: a\n\n": stream.Success, "event: error\ndata: a\n\n": stream.Broken, "": stream.Broken} {
		end := make(chan struct{})
		r := start(t, seawall.Config{MaxStreams: 1}, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			w.(http.Flusher).Flush()
			if <-end; ending == "" {
				panic(http.ErrAbortHandler)
			}
			fmt.Fprint(w, ending)
		})
		events := r.dial().begin("GET /", "")
		assert.Equal(t, 503, r.status("GET /", ""))
		close(end)
		body, _ := io.ReadAll(events.Body)
		assert.Equal(t, ending, string(body))
		assert.Equal(t, 1, r.total("all", want), ending)
	}
}

func TestAHedgesRefusalDoesNotBeatAnAttemptThatIsStillRunning(t *testing.T) {
	var runs atomic.Int32
	refused := make(chan struct{})
	r := start(t, seawall.Config{Hedge: time.Millisecond}, func(w http.ResponseWriter, _ *http.Request) {
		if runs.Add(1) == 1 {
			<-refused
			time.Sleep(50 * time.Millisecond)
			return
		}
		defer close(refused)
		w.WriteHeader(http.StatusConflict)
	})
	assert.Equal(t, 200, r.status("POST /", "a", "Content-Length: 1", "Idempotency-Key: 1"))
}
