package seawallhttp_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/test/bufconn"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallhttp"
	"github.com/seawall-go/seawall/stream"
)

const (
	patience = time.Minute // a timeout that no test on real time should reach
	poll     = time.Millisecond
)

func newEngine(t *testing.T) *seawall.Engine {
	eng := seawall.New(&seawall.Options{Defaults: seawall.Config{Timeout: patience, Sleep: time.Hour}})
	t.Cleanup(eng.Close)
	return eng
}

// guard returns a transport over base, and its one command.
func guard(t *testing.T, base http.RoundTripper, cfg seawall.Config) (*seawallhttp.Transport, *seawall.Command) {
	eng := newEngine(t)
	cmd := eng.MustDefine("dependency", cfg)
	transport, err := seawallhttp.NewTransport(eng, &seawallhttp.TransportOptions{Base: base, Command: cmd})
	require.NoError(t, err)
	return transport, cmd
}

// overBoth runs test over HTTP/1.1 and HTTP/2 on loopback. It is given a function that starts a server.
func overBoth(t *testing.T, test func(t *testing.T, start func(http.Handler) *httptest.Server)) {
	for major := 1; major <= 2; major++ {
		t.Run(fmt.Sprint("HTTP", major), func(t *testing.T) {
			test(t, func(h http.Handler) *httptest.Server { return startServer(t, major, h) })
		})
	}
}

// overBothInMemory is overBoth on virtual time.
func overBothInMemory(t *testing.T, test func(t *testing.T, start func(http.Handler) *httptest.Server)) {
	for major := 1; major <= 2; major++ {
		t.Run(fmt.Sprint("HTTP", major), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				test(t, func(h http.Handler) *httptest.Server { return startInMemory(t, major, h) })
			})
		})
	}
}

func startServer(t *testing.T, major int, h http.Handler) *httptest.Server {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	return startOn(t, listener, major, h)
}

func startInMemory(t *testing.T, major int, h http.Handler) *httptest.Server {
	listener := bufconn.Listen(64 << 10)
	server := startOn(t, piped{listener}, major, h)
	server.Client().Transport.(*http.Transport).DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
		return listener.DialContext(ctx)
	}
	return server
}

// piped puts a [net.Pipe] before each connection. A bufconn's read deadline can strike after it has been lifted,
// which makes net/http cancel the next request.
type piped struct{ net.Listener }

func (l piped) Accept() (net.Conn, error) {
	buffered, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	server, end := net.Pipe()
	for _, pair := range [][2]net.Conn{{buffered, end}, {end, buffered}} {
		go func() {
			_, _ = io.Copy(pair[0], pair[1])
			pair[0].Close()
		}()
	}
	return server, nil
}

func startOn(t *testing.T, listener net.Listener, major int, h http.Handler) *httptest.Server {
	var protocols http.Protocols
	protocols.SetHTTP1(major == 1)
	protocols.SetUnencryptedHTTP2(major == 2)
	server := &httptest.Server{Listener: listener, Config: &http.Server{
		Protocols: &protocols, ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			assert.Equal(t, major, r.ProtoMajor)
			h.ServeHTTP(w, r)
		}),
	}}
	server.Start()
	server.Client().Transport.(*http.Transport).Protocols = &protocols
	t.Cleanup(server.Close)
	return server
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// answering is a base transport that sends nothing, and counts its calls.
func answering(code int, header http.Header, calls *atomic.Int32) roundTripFunc {
	return func(r *http.Request) (*http.Response, error) {
		calls.Add(1)
		if r.Body != nil {
			r.Body.Close()
		}
		return &http.Response{StatusCode: code, Header: header, Body: io.NopCloser(strings.NewReader("answer"))}, nil
	}
}

// A spyBody counts how often it is closed.
type spyBody struct {
	io.Reader
	closed atomic.Int32
}

func (b *spyBody) Close() error {
	b.closed.Add(1)
	return nil
}

func request(t *testing.T, method, url string, body io.Reader) *http.Request {
	req, err := http.NewRequestWithContext(t.Context(), method, url, body)
	require.NoError(t, err)
	return req
}

// send returns the status and the whole body.
func send(t *testing.T, transport http.RoundTripper, req *http.Request) (int, string) {
	t.Helper()
	resp, err := transport.RoundTrip(req)
	require.NoError(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	return resp.StatusCode, string(body)
}

type counts = map[stream.Kind]uint64

func outcomes(cmd *seawall.Command) counts {
	found, total := counts{}, cmd.Snapshot().Total
	for kind := range stream.Outcomes.Each() {
		if n := total.Of(kind); n != 0 {
			found[kind] = n
		}
	}
	return found
}

func names(eng *seawall.Engine) (all []string) {
	for _, cmd := range eng.Commands() {
		all = append(all, cmd.Name())
	}
	return all
}
