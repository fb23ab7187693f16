package outbound_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/seawall-go/seawall/internal/limit"
	"github.com/seawall-go/seawall/internal/memnet"
	"github.com/seawall-go/seawall/internal/outbound"
)

// A rig is a sender, a transport and a server, on virtual time.
type rig struct {
	outbound.Sender
	t         *testing.T
	transport *http.Transport
	listener  net.Listener
	wrapped   bool // the sender does not see that its base is net/http
	onlyHTTP1 bool // it is told so

	mu    sync.Mutex
	conns []*conn
}

// A conn is a client's connection that a test can break.
type conn struct {
	net.Conn
	silent, reset atomic.Bool // what happens to its writes
}

func (c *conn) Write(p []byte) (int, error) {
	switch {
	case c.reset.Load():
		time.AfterFunc(time.Millisecond, func() { c.Close() })
		return len(p), nil
	case c.silent.Load():
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func (c *conn) Close() error {
	c.reset.Store(false)
	return c.Conn.Close()
}

// withHTTP1 runs test with a sender that has to learn the protocol, and again with one that is told.
func withHTTP1(t *testing.T, handler http.HandlerFunc, test func(*testing.T, *rig)) {
	for _, told := range []bool{false, true} {
		withRig(t, false, handler, func(t *testing.T, r *rig) {
			r.onlyHTTP1 = told
			test(t, r)
		})
	}
}

// withRig serves handler, unless that is nil.
func withRig(t *testing.T, h2 bool, handler http.HandlerFunc, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		network, protocols := memnet.New(), new(http.Protocols)
		protocols.SetHTTP1(!h2)
		protocols.SetUnencryptedHTTP2(h2)
		r := &rig{t: t, listener: network.Listen("host:80")}
		r.transport = &http.Transport{Protocols: protocols, MaxIdleConnsPerHost: 200}
		r.transport.DialContext = func(ctx context.Context, kind, address string) (net.Conn, error) {
			raw, err := network.Dial(ctx, kind, address)
			r.mu.Lock()
			defer r.mu.Unlock()
			r.conns = append(r.conns, &conn{Conn: raw})
			return r.conns[len(r.conns)-1], err
		}
		server := &http.Server{Handler: handler, Protocols: protocols}
		if handler != nil {
			go func() { _ = server.Serve(r.listener) }()
		}
		defer time.Sleep(time.Minute)
		defer r.each(func(c *conn) { c.Close() })
		defer r.listener.Close()
		defer server.Close()
		test(t, r)
	})
}

func (r *rig) each(do func(*conn)) (conns int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range r.conns {
		do(c)
	}
	return len(r.conns)
}

func (r *rig) dials() int { return r.each(func(*conn) {}) }

// send returns the answer's body. line is a method and a path.
func (r *rig) send(ctx context.Context, trip *outbound.Trip, line string, body io.Reader, header ...string) (string, error) {
	method, path, _ := strings.Cut(line, " ")
	req, _ := http.NewRequest(method, "http://host"+path, body)
	for _, name := range header {
		req.Header.Set(name, "1")
	}
	var base http.RoundTripper = r.transport
	if r.wrapped {
		base = struct{ http.RoundTripper }{base}
	} else if r.onlyHTTP1 {
		base = outbound.Direct{RoundTripper: base, OnlyHTTP1: true}
	}
	if out := trip.Prepare(ctx, req); body != nil && req.GetBody == nil {
		trip.Stream = r.NewBody(req)
		trip.Reopen = trip.Stream.Open
		out.Body, _ = trip.Reopen()
	}
	resp, err := r.Send(trip, base)
	if trip.Stream != nil {
		trip.Stream.Settle()
	}
	if err != nil {
		return "", err
	}
	defer trip.End()
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	return string(answer), err
}

func (r *rig) do(line string, body io.Reader) error {
	ctx, cancel := context.WithTimeout(r.t.Context(), 5*time.Second)
	defer cancel()
	_, err := r.send(ctx, new(outbound.Trip), line, body)
	return err
}

func (r *rig) warm(conns int) {
	var all sync.WaitGroup
	for range conns {
		all.Go(func() { assert.NoError(r.t, r.do("GET /slow", nil)) })
	}
	all.Wait()
	time.Sleep(time.Millisecond)
}

func sendsOf(trip *outbound.Trip) int {
	sends, _ := trip.Sends()
	return sends
}

// A streamed body has no GetBody.
type streamed struct {
	io.Reader
	closes atomic.Int32
}

func (s *streamed) Close() error {
	s.closes.Add(1)
	return nil
}

func serve(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/slow":
		time.Sleep(time.Second)
	case "/hang":
		<-r.Context().Done()
	case "/drop":
		panic(http.ErrAbortHandler)
	case "/stream":
		w.(http.Flusher).Flush()
		time.Sleep(30 * time.Second)
		fmt.Fprint(w, "end")
	default:
		_, _ = io.Copy(w, r.Body)
	}
}

func TestCancelingARequestAsItsAnswerComesSparesTheNextOnItsConnection(t *testing.T) {
	withHTTP1(t, func(http.ResponseWriter, *http.Request) { time.Sleep(5 * time.Millisecond) }, func(t *testing.T, r *rig) {
		first, cancel := context.WithCancel(t.Context())
		second := make(chan error, 1)
		_, _ = r.send(httptrace.WithClientTrace(first, &httptrace.ClientTrace{PutIdleConn: func(error) {
			go func() { second <- r.do("POST /", nil) }()
			time.Sleep(time.Millisecond) // in which the second takes the connection
			cancel()
			time.Sleep(time.Millisecond)
		}}), new(outbound.Trip), "POST /", nil)
		assert.NoError(t, <-second)
	})
}

func TestCancelingARequestSparesTheAnswerBeforeItOnItsConnection(t *testing.T) {
	for _, atOnce := range []bool{false, true} {
		withHTTP1(t, func(http.ResponseWriter, *http.Request) { time.Sleep(5 * time.Millisecond) }, func(t *testing.T, r *rig) {
			second, cancel := context.WithCancel(t.Context())
			defer cancel()
			if atOnce {
				second = httptrace.WithClientTrace(second, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { cancel() }})
			}
			_, err := r.send(httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{PutIdleConn: func(error) {
				go func() { _, _ = r.send(second, new(outbound.Trip), "POST /", nil) }()
				time.Sleep(time.Millisecond) // in which the second takes the connection
				cancel()
				time.Sleep(time.Millisecond)
			}}), new(outbound.Trip), "POST /", nil)
			assert.NoError(t, err)
		})
	}
}

func TestAnAnswerThatIsNeverReturnedHoldsUpNoLaterCancellation(t *testing.T) {
	hangOnPost := func(_ http.ResponseWriter, req *http.Request) {
		if req.Method == http.MethodPost {
			<-req.Context().Done()
		}
	}
	for name, base := range map[string]func(send func()){
		"a panic after the answer":   func(send func()) { send(); panic("in a middleware") },
		"a refresh after the return": func(send func()) { time.AfterFunc(time.Millisecond, send) },
	} {
		withHTTP1(t, hangOnPost, func(t *testing.T, r *rig) {
			func() {
				defer func() { _ = recover() }()
				trip := new(outbound.Trip)
				trip.Prepare(t.Context(), &http.Request{URL: &url.URL{Scheme: "http", Host: "host"}, Header: http.Header{}})
				_, _ = r.Send(trip, roundTripFunc(func(req *http.Request) (*http.Response, error) {
					base(func() { _, _ = r.transport.RoundTrip(req) })
					return &http.Response{Body: http.NoBody}, nil
				}))
			}()
			time.Sleep(10 * time.Millisecond)
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
			defer cancel()
			start := time.Now()
			_, err := r.send(ctx, new(outbound.Trip), "POST /", nil)
			require.Error(t, err)
			assert.Equal(t, 10*time.Millisecond, time.Since(start), name)
		})
	}
}

func TestARequestThatDropsItsConnectionRunsTwiceAtMost(t *testing.T) {
	for _, c := range []struct {
		method, header string
		busy, resend   bool
		runs           int
	}{
		{"GET", "A", false, false, 2}, {"GET", "A", true, false, 2}, {"GET", "A", true, true, 1},
		{"POST", "Idempotency-Key", false, false, 2}, {"POST", "Idempotency-Key", true, false, 2}, {"POST", "A", false, false, 1},
	} {
		var runs atomic.Int32
		withHTTP1(t, func(w http.ResponseWriter, req *http.Request) {
			if req.URL.Path == "/drop" {
				runs.Add(1)
				time.Sleep(2 * time.Second)
			}
			serve(w, req)
		}, func(t *testing.T, r *rig) {
			runs.Store(0)
			r.warm(50)
			if c.busy { // so that the resend finds a connection that has just worked
				time.AfterFunc(time.Millisecond, func() { r.warm(50) }) // once the request has one of the idle ones
			}
			trip := &outbound.Trip{Resend: c.resend}
			_, err := r.send(t.Context(), trip, c.method+" /drop", strings.NewReader("a"), c.header)
			require.ErrorIs(t, err, io.EOF)
			time.Sleep(time.Minute)
			assert.Equal(t, []int{c.runs, c.runs}, []int{int(runs.Load()), sendsOf(trip)}, c)
		})
	}
}

func TestTheResendDoesNotGoToAnotherDeadConnection(t *testing.T) {
	withHTTP1(t, serve, func(t *testing.T, r *rig) {
		r.warm(50)
		r.each(func(c *conn) { c.reset.Store(true) })
		assert.NoError(t, r.do("GET /", nil))
	})
}

func TestAPostAvoidsAConnectionThatTheServerMayBeClosing(t *testing.T) {
	for _, c := range []struct {
		limit time.Duration
		lost  int
	}{{5 * time.Second, 0}, {time.Second, 0}, {200 * time.Millisecond, 1}} {
		withHTTP1(t, serve, func(t *testing.T, r *rig) {
			lost := 0
			for i := range 60 {
				body := &streamed{Reader: strings.NewReader("text")}
				if answer, err := r.send(t.Context(), new(outbound.Trip), "POST /", body); err != nil || answer != "text" {
					lost++
				}
				pause := c.limit + time.Duration(i%3-1)*time.Millisecond
				if i%2 == 0 {
					pause = c.limit / 4
				}
				if time.Sleep(pause); pause > c.limit/2 {
					r.each(func(c *conn) { c.reset.Store(true) }) // the close is on its way
				}
				assert.EqualValues(t, 1, body.closes.Load())
			}
			assert.Equal(t, c.lost, lost, c.limit)
			assert.LessOrEqual(t, r.dials(), 32, "after a short pause the connection is reused")
		})
	}
}

func TestAnAnnouncedKeepAliveIsUsedNearlyToItsEnd(t *testing.T) {
	withHTTP1(t, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Keep-Alive", "max=9, timeout=5") }, func(t *testing.T, r *rig) {
		for i, pause := range []time.Duration{0, 3900, 3900, 4100} {
			time.Sleep(pause * time.Millisecond)
			require.NoError(t, r.do("POST /", nil))
			assert.Equal(t, 1+i/3, r.dials())
		}
	})
}

// goAway reads so many bytes of one request, says that it will not process it, and hangs up.
func goAway(c net.Conn, after int) {
	defer c.Close()
	_, _ = io.CopyN(io.Discard, c, int64(len(http2.ClientPreface)))
	framer := http2.NewFramer(c, c)
	framer.ReadMetaHeaders = hpack.NewDecoder(4096, nil)
	enough := make(chan struct{})
	say := sync.OnceFunc(func() { close(enough) })
	defer say() // the client may hang up first
	go func() {
		_ = framer.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: 1 << 30})
		_ = framer.WriteWindowUpdate(0, 1<<30)
		<-enough
		time.Sleep(time.Millisecond)
		_ = framer.WriteGoAway(0, http2.ErrCodeNo, nil)
	}()
	for {
		frame, err := framer.ReadFrame()
		if err != nil {
			return
		}
		if data, ok := frame.(*http2.DataFrame); ok {
			if after -= len(data.Data()); after <= 0 {
				say()
			}
		}
	}
}

func (r *rig) goAwayThenServe(times, after int) {
	go func() {
		for range times {
			if c, err := r.listener.Accept(); err == nil {
				go goAway(c, after)
			}
		}
		_ = (&http.Server{Protocols: r.transport.Protocols, Handler: http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			start := make([]byte, after)
			_, _ = io.ReadFull(req.Body, start)
			_, _ = w.Write(start)
		})}).Serve(r.listener)
	}()
}

func TestAStreamThatTheServerNeverProcessedIsSentAgain(t *testing.T) {
	for i, size := range []int{1, 1, 20 << 10, 20 << 10, limit.ReplayBytes} {
		withRig(t, true, nil, func(t *testing.T, r *rig) {
			r.wrapped = i%2 == 1
			r.goAwayThenServe(3, size)
			text := strings.Repeat("0123456789", size)[:size]
			waiting, _ := io.Pipe() // the client sends no more until it has an answer
			defer waiting.Close()
			body, trip := &streamed{Reader: io.MultiReader(strings.NewReader(text), waiting)}, new(outbound.Trip)
			answer, err := r.send(t.Context(), trip, "POST /", body)
			require.NoError(t, err)
			synctest.Wait()
			assert.True(t, text == answer)
			assert.Equal(t, []int{1, 1}, []int{sendsOf(trip), int(body.closes.Load())})
		})
	}
}

func TestResendsOfAnUnprocessedStreamHaveLimits(t *testing.T) {
	for size, want := range map[int]string{1: "refused the request on every connection", 3 * limit.ReplayBytes: "cannot be sent again"} {
		withRig(t, true, nil, func(t *testing.T, r *rig) {
			r.goAwayThenServe(50, size)
			assert.ErrorContains(t, r.do("POST /", &streamed{Reader: bytes.NewReader(make([]byte, size))}), want)
		})
	}
}

func TestATimeoutOnASilentHTTP2ConnectionLeadsToANewOne(t *testing.T) {
	withRig(t, true, serve, func(t *testing.T, r *rig) {
		for range 3 {
			require.NoError(t, r.do("GET /", nil))
			time.Sleep(time.Second)
			r.each(func(c *conn) { c.silent.Store(true) })
			require.ErrorIs(t, r.do("GET /", nil), context.DeadlineExceeded)
		}
		assert.NoError(t, r.do("GET /", nil))
	})
}

func TestACallerThatLeavesOrWaitsOnAlsoLeadsToANewConnection(t *testing.T) {
	for leavesAfter, wait := range map[time.Duration]time.Duration{200 * time.Millisecond: time.Second, time.Minute: 11 * time.Second} {
		withRig(t, true, serve, func(t *testing.T, r *rig) {
			require.NoError(t, r.do("GET /", nil))
			synctest.Wait()
			r.each(func(c *conn) { c.silent.Store(true) })
			ctx, cancel := context.WithCancel(t.Context())
			time.AfterFunc(leavesAfter, cancel)
			go func() { _, _ = r.send(ctx, new(outbound.Trip), "GET /", nil) }()
			time.Sleep(wait)
			assert.NoError(t, r.do("GET /", nil))
		})
	}
}

func TestTimeoutsOnAWorkingHTTP2ConnectionHarmNothing(t *testing.T) {
	var runs atomic.Int32
	withRig(t, true, func(w http.ResponseWriter, req *http.Request) {
		runs.Add(1)
		serve(w, req)
	}, func(t *testing.T, r *rig) {
		var all sync.WaitGroup
		all.Go(func() {
			answer, err := r.send(t.Context(), new(outbound.Trip), "GET /stream", nil)
			assert.NoError(t, err)
			assert.Equal(t, "end", answer)
		})
		for range 20 {
			time.Sleep(time.Second)
			all.Go(func() { assert.Error(t, r.do("GET /hang", nil)) })
			time.Sleep(time.Millisecond)
			require.NoError(t, r.do("GET /", nil))
		}
		all.Wait()
		assert.Equal(t, []int{41, 2}, []int{int(runs.Load()), r.dials()})
	})
}

func TestConnectingHasALimitOfItsOwn(t *testing.T) {
	withHTTP1(t, serve, func(t *testing.T, r *rig) {
		dial := r.transport.DialContext
		r.transport.DialContext = func(ctx context.Context, kind, address string) (net.Conn, error) {
			time.Sleep(3 * time.Second)
			return dial(ctx, kind, address)
		}
		trip, began := &outbound.Trip{ConnectLimit: 500 * time.Millisecond}, time.Now()
		_, err := r.send(t.Context(), trip, "POST /", nil)
		op, _ := errors.AsType[*net.OpError](err)
		require.NotNil(t, op)
		assert.Equal(t, []any{"dial", 0, 500 * time.Millisecond}, []any{op.Op, sendsOf(trip), time.Since(began)})

		time.Sleep(3 * time.Second)
		_, err = r.send(t.Context(), &outbound.Trip{ConnectLimit: 500 * time.Millisecond}, "GET /slow", nil)
		assert.NoError(t, err, "the dial went on, and the limit is not on the answer")
	})
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func TestABaseMayMakeSeveralRequestsOfItsOwn(t *testing.T) {
	for _, h2 := range []bool{false, true} {
		withRig(t, h2, serve, func(t *testing.T, r *rig) {
			trip := new(outbound.Trip)
			req, _ := http.NewRequest(http.MethodPost, "http://host/", nil)
			trip.Prepare(t.Context(), req)
			_, err := r.Send(trip, roundTripFunc(func(req *http.Request) (resp *http.Response, err error) {
				for i := 0; i < 12 && err == nil; i++ {
					resp, err = r.transport.RoundTrip(req)
				}
				return resp, err
			}))
			require.NoError(t, err)
			_, known := trip.Sends()
			assert.False(t, known)
			if !h2 { // for which net/http itself sometimes dials twice
				assert.Equal(t, 1, r.dials())
			}
		})
	}
}

func TestASilentConnectionIsLeftOverTLSToo(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(serve))
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	transport, dialed := server.Client().Transport.(*http.Transport), make(chan *conn, 2)
	transport.DialContext = func(_ context.Context, kind, address string) (net.Conn, error) {
		raw, err := net.Dial(kind, address)
		c := &conn{Conn: raw}
		dialed <- c
		return c, err
	}
	var sender outbound.Sender
	send := func(timeout time.Duration) error {
		ctx, cancel := context.WithTimeout(t.Context(), timeout)
		defer cancel()
		req, _ := http.NewRequest(http.MethodGet, server.URL, nil)
		trip := new(outbound.Trip)
		trip.Prepare(ctx, req)
		_, err := sender.Send(trip, transport)
		return err
	}
	require.NoError(t, send(time.Minute))
	(<-dialed).silent.Store(true)
	assert.Eventually(t, func() bool { return send(300*time.Millisecond) == nil }, 20*time.Second, time.Millisecond)
}
