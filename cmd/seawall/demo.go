package main

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/seawall-go/seawall"
)

func newDemoCommand() *cobra.Command {
	var address string
	var admin adminFlags
	var fleet natsFlags
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch circuits open and close on a small shop that keeps breaking",
		Long: `Demo starts the services of a small shop on loopback, and calls them over HTTP through Seawall.
Every minute the same things go wrong. Each transition is logged, and each incident is kept:

  payments   fails, and its circuit opens
  inventory  hangs, and crowds the database's bulkhead, while its callers get stale answers
  search     slows down and then fails, under the adaptive policy
  prices     has three replicas, which in turn fail, hang and slow down
  reviews    has a few very slow answers, which hedging hides
  fraud      fails while forced closed, and counts the calls that it would have refused
  billing    fails on one route, and its circuit refuses only that
  email      gets more calls than its rate limit allows, and sheds those of low priority
  assistant  streams its answers, and some break halfway
  orders     has errors injected, as a drill

To try the controls, put any secret in a file and give that as --admin-token-file.

Open the address that it prints. It serves:

` + adminPaths,
		Example: "  seawall demo\n  seawall demo --listen 127.0.0.1:9000\n  openssl rand -hex 16 > token && seawall demo --admin-token-file token\n  seawall demo --listen 0 --nats nats://localhost:4222",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			listener, err := listen("--listen", address)
			if err != nil {
				return err
			}
			defer listener.Close()
			log := newLogger(cmd)
			eng := seawall.New(&seawall.Options{Logger: log, Bulkheads: demoBulkheads()})
			defer eng.Close()
			if _, err := eng.LogTransitions(cmd.Context(), nil); err != nil {
				return err
			}
			handler, err := admin.handler(listener, log, eng, nil)
			if err != nil {
				return err
			}
			leave, err := fleet.join(cmd.Context(), eng)
			if err != nil {
				return err
			}
			defer leave()
			return runDemo(cmd.Context(), eng, site{name: "admin", listener: listener, handler: handler})
		},
	}
	cmd.Flags().StringVar(&address, "listen", defaultAdmin, "`address` of the dashboard; "+addressHelp)
	admin.add(cmd)
	fleet.add(cmd)
	return cmd
}

// runDemo runs the shop's services, the load on them and the admin site, until ctx ends.
func runDemo(ctx context.Context, eng *seawall.Engine, admin site) error {
	base := &http.Transport{MaxIdleConnsPerHost: 100} // and no proxy, whatever the environment says
	defer base.CloseIdleConnections()

	start := time.Now()
	var backends []site
	var loads []func(context.Context) error
	for _, s := range demoServices() {
		var addresses []string
		for server := range s.servers() {
			listener, err := listen("--listen", "127.0.0.1:0")
			if err != nil {
				return err
			}
			defer listener.Close()
			addresses = append(addresses, listener.Addr().String())
			backends = append(backends, site{name: s.name, listener: listener, handler: s.backend(start, server)})
		}
		call, err := s.caller(eng, base, addresses)
		if err != nil {
			return err
		}
		loads = append(loads,
			func(ctx context.Context) error { s.load(ctx, start, call); return nil },
			func(ctx context.Context) error { return s.runDrills(ctx, eng, start) })
	}

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return serve(ctx, eng.Logger(), admin) })
	group.Go(func() error { return serve(ctx, slog.New(slog.DiscardHandler), backends...) })
	for _, load := range loads {
		group.Go(func() error { return load(ctx) })
	}
	return group.Wait()
}
