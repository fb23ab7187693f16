package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/cmd/seawall/internal/proxy"
	"github.com/seawall-go/seawall/config"
	"github.com/seawall-go/seawall/internal/inbound"
)

func newProxyCommand() *cobra.Command {
	var flags proxyFlags
	cmd := &cobra.Command{
		Use:   "proxy {--upstream URL | --config FILE}",
		Short: "Guard any HTTP service, with no code",
		Long: `Proxy forwards HTTP requests to an upstream through a timeout, a bulkhead and a circuit breaker.
Streams, WebSockets, HTTP/2 and gRPC pass through. When it has to answer for itself, it sends:

  503  the circuit is open or the bulkhead is full, with Retry-After
  429  the rate limit is reached, with Retry-After
  504  the upstream sent no headers in time
  502  the upstream cannot be reached

A config file can change any setting, and add routes to more upstreams. It is reloaded whenever it
changes, and on SIGHUP. --timeout and --policy win over its defaults. Its entry for one command wins
over them, and the log says so.

The admin address serves:

` + adminPaths,
		Example: `  seawall proxy --upstream http://127.0.0.1:3000
  seawall proxy --upstream https://pay.internal --name pay --timeout 2s --policy adaptive
  seawall proxy --upstream http://10.0.0.1:3000 --upstream http://10.0.0.2:3000 --name orders
  seawall proxy --upstream dns+http://orders.internal:3000
  seawall proxy --config seawall.yaml --listen 0.0.0.0:8080`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 { // cobra.NoArgs would print it, and it may be a URL with a password
				return errors.New("proxy takes no arguments: give the service's URL with --upstream")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := flags.check(cmd); err != nil {
				return err
			}
			return runProxy(cmd.Context(), newLogger(cmd), &flags)
		},
	}
	flags.add(cmd)
	return cmd
}

// heapFloor is memory that the proxy allocates and never touches. Its own heap is so small that the garbage
// collector would otherwise run after every few hundred requests. A higher GOGC would cost more under a crowd.
const heapFloor = 16 << 20

func runProxy(ctx context.Context, log *slog.Logger, flags *proxyFlags) error {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		defer runtime.KeepAlive(make([]byte, heapFloor))
	}
	eng := seawall.New(&seawall.Options{Logger: log, Defaults: seawall.Config{Role: seawall.Client}})
	defer eng.Close()
	if _, err := eng.LogTransitions(context.WithoutCancel(ctx), nil); err != nil {
		return err
	}
	options := proxy.Options{Config: flags.own, Internal: flags.internal, Stalls: inbound.NewStalls(log)}
	if flags.accessLog {
		options.AccessLog = log
	}
	p := proxy.New(eng, options)
	defer p.Close()
	secure, err := flags.listenerTLS(log)
	if err := cmp.Or(err, checkRoutes(log, flags.routes)); err != nil {
		return err
	}
	if err := p.SetRoutes(flags.routes); err != nil {
		return fmt.Errorf("--name: %w", errors.Unwrap(err))
	}
	reload := func() { log.Info("SIGHUP: there is no config file to reload") }
	if flags.config != "" {
		prepare := func(file *config.File) (func(), error) { return prepareRoutes(log, p, flags, file) }
		watcher, err := config.Watch(eng, flags.config, &config.Options{Profiles: flags.profiles, Prepare: prepare})
		if err != nil {
			return err
		}
		defer watcher.Close()
		reload = func() { _ = watcher.Reload() } // which logs its error
	} else {
		logRoutes(log, flags.routes)
	}
	defer onHangup(reload)()

	front, err := listen("--listen", flags.listen)
	if err != nil {
		return err
	}
	defer front.Close()
	admin, err := listen("--admin", flags.admin)
	if err != nil {
		return err
	}
	defer admin.Close()
	adminHandler, err := flags.access.handler(admin, log, eng, nil)
	if err != nil {
		return err
	}
	leave, err := flags.nats.join(ctx, eng)
	if err != nil {
		return err
	}
	defer leave()

	return serveWith(ctx, log, options.Stalls,
		site{name: "proxy", listener: front, handler: p, tls: secure, delay: flags.delay, drain: flags.drain},
		site{name: "admin", listener: admin, handler: unreadyAfter(ctx, adminHandler)})
}

// onHangup calls reload at each SIGHUP, until stop.
func onHangup(reload func()) (stop func()) {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	var running sync.WaitGroup
	running.Go(func() {
		for range hangups {
			reload()
		}
	})
	return func() {
		signal.Stop(hangups)
		close(hangups)
		running.Wait()
	}
}

// prepareRoutes checks a version of the config file against the flags, and returns how to apply it.
func prepareRoutes(log *slog.Logger, p *proxy.Proxy, flags *proxyFlags, file *config.File) (commit func(), err error) {
	routes := slices.Concat(file.Routes, flags.routes)
	if len(routes) == 0 {
		return nil, fmt.Errorf("%s has no routes, and there is no --upstream", flags.config)
	}
	for _, own := range flags.routes {
		for _, r := range file.Routes {
			if r.Name == own.Name {
				return nil, fmt.Errorf("%s: route %q has the same name as --upstream's: rename it, or give --name", flags.config, r.Name)
			}
			if r.Host == "" && strings.TrimSuffix(r.Prefix, "/") == strings.TrimSuffix(own.Prefix, "/") {
				return nil, fmt.Errorf("%s: route %q takes every request under %s, so --upstream would get none", flags.config, r.Name, own.Prefix)
			}
		}
	}
	if err := checkRoutes(log, file.Routes); err != nil {
		return nil, fmt.Errorf("%s: %w", flags.config, err)
	}
	return func() {
		if err := p.SetRoutes(routes); err != nil {
			log.Error("routes refused, so the last good ones stay", "file", flags.config, "error", err)
			return
		}
		logRoutes(log, routes)
		warnOfIdleEntries(log, file, routes)
		for _, r := range routes {
			warnOfLostFlags(log, r.Name, flags.own, file.Command(r.Name, seawall.Config{}, flags.own))
		}
	}, nil
}

func checkRoutes(log *slog.Logger, routes []config.Route) (err error) {
	for _, r := range routes {
		err = cmp.Or(err, proxy.Check(r, log))
	}
	return err
}

// logRoutes leaves out each upstream's credentials, and its path and query, which may hold a token.
func logRoutes(log *slog.Logger, routes []config.Route) {
	for _, r := range routes {
		log.Info("route", "command", r.Name, "match", r.Host+r.Prefix, "upstream", r.Hosts())
	}
}

// warnOfIdleEntries catches a misspelled name, and an entry meant for an --upstream that has no --name.
func warnOfIdleEntries(log *slog.Logger, file *config.File, routes []config.Route) {
	routed := make(map[string]bool, len(routes))
	for _, r := range routes {
		routed[r.Name] = true
	}
	used := func(name string) bool {
		at := strings.LastIndexByte(name, '@') // in the name of a replica
		return routed[name] || at >= 0 && routed[name[:at]]
	}
	if idle := slices.DeleteFunc(file.Commands(), used); len(idle) > 0 {
		log.Warn("the config file has settings for a command that is neither a route's name nor --name",
			"command", idle[0], "count", len(idle))
	}
}

func warnOfLostFlags(log *slog.Logger, command string, given, inForce seawall.Config) {
	for flag, lost := range map[string]bool{
		"--timeout": given.Timeout != 0 && given.Timeout != inForce.Timeout,
		"--policy":  given.Policy != 0 && given.Policy != inForce.Policy,
	} {
		if lost {
			log.Warn("the config file's entry for this command wins over "+flag, "command", command)
		}
	}
}
