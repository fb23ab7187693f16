package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
)

// addressHelp ends the help of each flag that is passed to listen.
const addressHelp = "a bare port or :port binds loopback; give a host such as 0.0.0.0 to accept other machines"

const (
	readHeaderTimeout = 10 * time.Second
	idleTimeout       = 2 * time.Minute
	// cancelGrace is how long handlers get to return once their contexts are canceled.
	cancelGrace = time.Second
)

// listen binds the address given with a flag, such as "--listen". An address with no host is on loopback.
func listen(flag, addr string) (net.Listener, error) {
	flag = "--" + strings.TrimLeft(flag, "-")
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
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err // the rest repeats the address
	}
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", flag, net.JoinHostPort(host, port), err)
	}
	return listener, nil
}

// newLogger logs to the command's standard error.
func newLogger(cmd *cobra.Command) *slog.Logger {
	return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
}

// A site is one address and what is served there.
type site struct {
	name     string
	listener net.Listener
	handler  http.Handler
	// drain is how long requests may run on at shutdown before their contexts are canceled.
	// Zero suits feeds, which never end by themselves.
	drain time.Duration
}

// serve runs the sites until ctx ends, which is no error, or one of them fails. It closes their listeners.
func serve(ctx context.Context, log *slog.Logger, sites ...site) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, s := range sites {
		log.Info("listening", "site", s.name, "url", "http://"+s.listener.Addr().String())
		group.Go(func() error { return s.run(ctx, log) })
	}
	return group.Wait()
}

func (s site) run(ctx context.Context, log *slog.Logger) error {
	requests, cancelRequests := context.WithCancel(context.WithoutCancel(ctx))
	defer cancelRequests() // also ends hijacked connections, which Shutdown does not know of
	server := &http.Server{
		Handler:           s.handler,
		BaseContext:       func(net.Listener) context.Context { return requests },
		ReadHeaderTimeout: readHeaderTimeout,
		IdleTimeout:       idleTimeout,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	defer server.Close()

	stopped := make(chan error, 1)
	go func() { stopped <- server.Serve(s.listener) }()
	select {
	case err := <-stopped:
		return fmt.Errorf("serving %s: %w", s.name, err)
	case <-ctx.Done():
	}

	defer time.AfterFunc(s.drain, cancelRequests).Stop()
	patience, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.drain+cancelGrace)
	defer cancel()
	_ = server.Shutdown(patience) // Close cuts whatever is left
	if err := <-stopped; !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serving %s: %w", s.name, err)
	}
	return nil
}
