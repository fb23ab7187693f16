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
Every 30 seconds the same things go wrong: payments fails, inventory hangs and crowds the
database's bulkhead, and search slows down and then fails. Each transition is logged.

Open the address that it prints. It serves:

` + adminPaths,
		Example: "  seawall demo\n  seawall demo --listen 127.0.0.1:9000\n  seawall demo --listen 0 --nats nats://localhost:4222",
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
	var loads []func(context.Context)
	for _, s := range demoServices() {
		listener, err := listen("--listen", "127.0.0.1:0")
		if err != nil {
			return err
		}
		defer listener.Close()
		call, err := s.caller(eng, base, "http://"+listener.Addr().String())
		if err != nil {
			return err
		}
		backends = append(backends, site{name: s.name, listener: listener, handler: s.backend(start)})
		loads = append(loads, func(ctx context.Context) { s.load(ctx, start, call) })
	}

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return serve(ctx, eng.Logger(), admin) })
	group.Go(func() error { return serve(ctx, slog.New(slog.DiscardHandler), backends...) })
	for _, load := range loads {
		group.Go(func() error { load(ctx); return nil })
	}
	return group.Wait()
}
