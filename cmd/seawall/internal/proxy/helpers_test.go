package proxy_test

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/cmd/seawall/internal/listener"
	"github.com/seawall-go/seawall/cmd/seawall/internal/proxy"
	"github.com/seawall-go/seawall/config"
	"github.com/seawall-go/seawall/internal/inbound"
	"github.com/seawall-go/seawall/stream"
)

const patience = time.Minute // a timeout that no test should reach

// A rig is a proxy on loopback, in front of one upstream.
type rig struct {
	*proxy.Proxy
	t               *testing.T
	eng             *seawall.Engine
	stalls          *inbound.Stalls
	front, upstream *httptest.Server

	mu  sync.Mutex
	log bytes.Buffer
}

// start serves the routes, in which UPSTREAM stands for the address of handler. With none, there is
// one named "all".
func start(t *testing.T, cfg seawall.Config, handler http.HandlerFunc, routes ...string) *rig {
	return startWith(t, proxy.Options{Config: cfg}, handler, routes...)
}

func startWith(t *testing.T, options proxy.Options, handler http.HandlerFunc, routes ...string) *rig {
	r := &rig{t: t, upstream: httptest.NewUnstartedServer(handler)}
	r.upstream.Config.Protocols = bothProtocols()
	r.upstream.Start()
	t.Cleanup(r.upstream.Close)
	log := slog.New(slog.NewTextHandler(r, nil))
	r.eng = seawall.New(&seawall.Options{Logger: log, Defaults: seawall.Config{Timeout: patience, Sleep: time.Hour}})
	t.Cleanup(r.eng.Close)
	r.stalls = inbound.NewStalls(log)
	options.Stalls = r.stalls
	r.Proxy = proxy.New(r.eng, options)
	t.Cleanup(r.Close)
	if len(routes) == 0 {
		routes = []string{"name: all, upstream: http://UPSTREAM"}
	}
	require.NoError(t, r.SetRoutes(r.parse(routes...)))
	r.front = httptest.NewUnstartedServer(r.Proxy)
	r.front.Config.ErrorLog = slog.NewLogLogger(log.Handler(), slog.LevelError)
	clients := listener.New(r.front.Listener, r.stalls)
	r.front.Listener, r.front.Config.ConnState = clients, clients.ConnState
	r.front.Config.Protocols = bothProtocols()
	r.front.Start()
	t.Cleanup(func() {
		r.front.Close()
		require.NotContains(t, r.logged(), "level=ERROR")
	})
	return r
}

func bothProtocols() *http.Protocols {
	protocols := new(http.Protocols)
	protocols.SetHTTP1(true)
	protocols.SetUnencryptedHTTP2(true)
	return protocols
}

// hijack takes over an upstream's connection, and writes text to it.
func hijack(w http.ResponseWriter, text string) *net.TCPConn {
	conn, _, _ := w.(http.Hijacker).Hijack()
	_, _ = io.WriteString(conn, text)
	return conn.(*net.TCPConn)
}

func (r *rig) total(command string, kind stream.Kind) int {
	total := r.eng.Command(command).Snapshot().Total
	return int(total.Of(kind))
}

func (r *rig) parse(routes ...string) []config.Route {
	text := "routes:\n- {" + strings.Join(routes, "}\n- {") + "}\n"
	file, err := config.Parse("routes.yaml", []byte(strings.ReplaceAll(text, "UPSTREAM", r.upstream.Listener.Addr().String())), nil)
	require.NoError(r.t, err)
	return file.Routes
}

func (r *rig) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(p)
}

func (r *rig) logged() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.String()
}

// A client writes requests byte for byte, where net/http would tidy them.
type client struct {
	net.Conn
	t      *testing.T
	reader *bufio.Reader
}

func (r *rig) dial() *client {
	conn, err := net.Dial("tcp", r.front.Listener.Addr().String())
	require.NoError(r.t, err)
	r.t.Cleanup(func() { conn.Close() })
	require.NoError(r.t, conn.SetDeadline(time.Now().Add(patience)))
	return &client{conn, r.t, bufio.NewReader(conn)}
}

func (c *client) write(text string) {
	_, err := io.WriteString(c, text)
	require.NoError(c.t, err)
}

// begin sends a request line such as "GET /" and header lines, and then body.
func (c *client) begin(line, body string, headers ...string) *http.Response {
	if len(headers) == 0 || !strings.HasPrefix(headers[0], "Host:") {
		headers = append(headers, "Host: front.test")
	}
	c.write(line + " HTTP/1.1\r\n" + strings.Join(headers, "\r\n") + "\r\n\r\n" + body)
	resp, err := http.ReadResponse(c.reader, nil)
	require.NoError(c.t, err)
	return resp
}

// send is a request on a new connection, and its whole response.
func (r *rig) send(line, body string, headers ...string) (*http.Response, string) {
	c := r.dial()
	defer c.Close()
	resp := c.begin(line, body, headers...)
	return resp, readAll(r.t, resp.Body)
}

func (r *rig) status(line, body string, headers ...string) int {
	resp, _ := r.send(line, body, headers...)
	return resp.StatusCode
}

func readAll(t *testing.T, r io.Reader) string {
	data, err := io.ReadAll(r)
	require.NoError(t, err)
	return string(data)
}

func echoTarget(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.RequestURI) }

func hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
