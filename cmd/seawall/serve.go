package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/seawall-go/seawall/cmd/seawall/internal/listener"
	"github.com/seawall-go/seawall/internal/inbound"
	"github.com/seawall-go/seawall/internal/limit"
)

// addressHelp ends the help of each flag that is passed to listen.
const addressHelp = "a bare port or :port binds loopback; give a host such as 0.0.0.0 to accept other machines"

const (
	readHeaderTimeout = 10 * time.Second
	idleTimeout       = 2 * time.Minute
	// cancelGrace is how long handlers get to return once their contexts are canceled.
	cancelGrace = time.Second
	// reuseGrace is how long an idle connection may still bring a request once the listener has closed.
	reuseGrace = 500 * time.Millisecond
)

// listen binds the address given with a flag, such as "--listen". An address with no host is on loopback.
func listen(flag, addr string) (net.Listener, error) {
	hostPort := strings.TrimSpace(addr)
	if !strings.Contains(hostPort, ":") {
		hostPort = ":" + hostPort
	}
	host, port, err := net.SplitHostPort(hostPort)
	if _, badPort := strconv.ParseUint(port, 10, 16); err != nil || badPort != nil {
		return nil, fmt.Errorf("%s %q: want HOST:PORT or PORT, with a port from 0 to 65535, such as 127.0.0.1:8080", flag, addr)
	}
	if host == "" {
		host = "127.0.0.1"
	}
	bound, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err // the rest repeats the address
	}
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", flag, net.JoinHostPort(host, port), err)
	}
	return bound, nil
}

// A site is one address and what is served there.
type site struct {
	name     string
	listener net.Listener
	handler  http.Handler
	tls      *tls.Config // nil for plain HTTP
	// delay is how long it goes on accepting at shutdown, for a load balancer to notice.
	delay time.Duration
	// drain is how long requests may run on after that before their contexts are canceled.
	// Zero suits feeds, which never end by themselves.
	drain time.Duration
}

// serve runs the sites until ctx ends, which is no error, or one of them fails. It then shuts them down, one
// after another, and closes their listeners. It outlasts a SIGHUP.
func serve(ctx context.Context, log *slog.Logger, sites ...site) error {
	defer onHangup(func() { log.Info("SIGHUP: there is nothing to reload") })()
	return serveWith(ctx, log, inbound.NewStalls(log), sites...)
}

// serveWith is serve for handlers that know of slow clients too. It leaves SIGHUP to its caller.
func serveWith(ctx context.Context, log *slog.Logger, stalls *inbound.Stalls, sites ...site) error {
	group, ctx := errgroup.WithContext(ctx)
	servers := make([]*server, len(sites))
	for i, s := range sites {
		servers[i] = newServer(ctx, log, stalls, s)
		log.Info("listening", "site", s.name, "url", s.url())
		group.Go(servers[i].run)
	}
	<-ctx.Done()
	for _, s := range servers {
		s.shutDown()
	}
	return group.Wait()
}

func (s site) url() string {
	if s.tls != nil {
		return "https://" + s.listener.Addr().String()
	}
	return "http://" + s.listener.Addr().String()
}

// A server is a site that is running.
type server struct {
	site
	clients  *listener.Listener
	http     *http.Server
	requests context.Context
	cancel   context.CancelFunc // of requests; also ends hijacked connections, which Shutdown does not know of
	closing  atomic.Bool
}

func newServer(ctx context.Context, log *slog.Logger, stalls *inbound.Stalls, at site) *server {
	s := &server{site: at, clients: listener.New(at.listener, stalls)}
	s.requests, s.cancel = context.WithCancel(context.WithoutCancel(ctx))
	s.http = &http.Server{
		Handler:           s,
		TLSConfig:         at.tls,
		BaseContext:       func(net.Listener) context.Context { return s.requests },
		ConnState:         s.clients.ConnState,
		ReadHeaderTimeout: readHeaderTimeout,
		IdleTimeout:       idleTimeout,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		Protocols:         new(http.Protocols),
		HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams: limit.Streams, MaxReceiveBufferPerStream: limit.StreamBytes,
			// Uploads that the upstream does not read must not use up their connection's window.
			MaxReceiveBufferPerConnection: limit.Streams * limit.StreamBytes,
		},
	}
	s.http.Protocols.SetHTTP1(true)
	s.http.Protocols.SetHTTP2(true)
	s.http.Protocols.SetUnencryptedHTTP2(true)
	return s
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.ProtoMajor == 1 && s.closing.Load() {
		w.Header().Set("Connection", "close")
	}
	s.handler.ServeHTTP(w, r)
}

func (s *server) run() (err error) {
	if s.tls != nil {
		err = s.http.ServeTLS(s.clients, "", "")
	} else {
		err = s.http.Serve(s.clients)
	}
	if s.closing.Load() {
		return nil
	}
	return fmt.Errorf("serving %s: %w", s.name, err)
}

// shutDown lets busy clients learn from an answer that their connection is closing. To close it between two
// requests would lose the second.
func (s *server) shutDown() {
	defer s.http.Close() // cuts whatever is left
	defer s.cancel()
	s.closing.Store(true)
	time.Sleep(s.delay)
	s.clients.Close()
	defer time.AfterFunc(s.drain, s.cancel).Stop()
	patience, cancel := context.WithTimeout(context.WithoutCancel(s.requests), s.drain+cancelGrace)
	defer cancel()
	for end := time.Now().Add(min(s.drain, reuseGrace)); s.clients.Conns() > 0 && time.Now().Before(end); {
		time.Sleep(reuseGrace / 50)
	}
	_ = s.http.Shutdown(patience)
}

// unreadyAfter makes /readyz fail once ctx has ended.
func unreadyAfter(ctx context.Context, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/readyz" && ctx.Err() != nil {
			http.Error(w, "shutting down", http.StatusServiceUnavailable)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}
