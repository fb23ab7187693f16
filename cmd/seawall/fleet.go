package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/seawall-go/seawall/dashboard"
	"github.com/seawall-go/seawall/fleet"
	"github.com/seawall-go/seawall/fleet/natsfleet"
)

const fleetHelp = `Fleet merges the feeds of many hosts into one view. It reads any mix of Seawall, Hystrix and Turbine
feeds, and the reports that instances publish to NATS. With one URL, it is a dashboard for an unchanged
Java service.

A target is a URL, or CLUSTER=URL. With no path it means /seawall.stream. One that starts with "dns+"
stands for every address of its host name, looked up every 5 seconds.

It serves these paths, which all take ?cluster=NAME:

` + adminPaths + `
  /turbine.stream  the same as /hystrix.stream`

const fleetExamples = `  seawall fleet http://orders:8080/hystrix.stream
  seawall fleet web=http://10.0.0.1:7979 web=http://10.0.0.2:7979 api=dns+http://api.internal:7979
  seawall fleet --targets hosts.txt
  seawall fleet --nats nats://localhost:4222`

// fleetGCPercent gives up some CPU for memory. The heap is replaced each second, and by default would
// swell to three times what is live.
const fleetGCPercent = 50

type fleetFlags struct {
	listen, file string
	expiry       time.Duration
	nats         natsServer
	clusters     []string
	admin        adminFlags
}

func newFleetCommand() *cobra.Command {
	var f fleetFlags
	cmd := &cobra.Command{
		Use:     "fleet [flags] [[CLUSTER=]URL...]",
		Short:   "Show many Go and Java services in one view",
		Long:    fleetHelp,
		Example: fleetExamples,
		Args:    refuseBareWord,
		RunE:    func(cmd *cobra.Command, targets []string) error { return f.run(cmd.Context(), newLogger(cmd), targets) },
	}
	cmd.Flags().StringVar(&f.listen, "listen", defaultAdmin, "`ADDR` to serve on; "+addressHelp)
	cmd.Flags().StringVar(&f.file, "targets", "", "`FILE` with a target on each line, which is watched for changes")
	cmd.Flags().DurationVar(&f.expiry, "expiry", fleet.DefaultExpiry, "how long a host may be silent before it leaves the view")
	f.admin.add(cmd)
	f.nats.add(cmd, "take reports from")
	cmd.Flags().StringSliceVar(&f.clusters, "nats-cluster", nil, "take only the reports of the cluster with this `NAME`; may be repeated")
	return cmd
}

// refuseBareWord keeps "seawall fleet force pay" from starting to read two hosts, while an operator believes
// that a circuit is open.
func refuseBareWord(_ *cobra.Command, args []string) error {
	if len(args) > 0 && !strings.ContainsAny(args[0], ":/.=") {
		return fmt.Errorf("%.40q is not a URL such as http://host:7979 (to force or lift a circuit, see 'seawall override')", args[0])
	}
	return nil
}

func (f *fleetFlags) run(ctx context.Context, log *slog.Logger, targets []string) error {
	switch {
	case len(f.clusters) > 0 && f.nats.url == "":
		return errNoNATS
	case len(targets) == 0 && f.file == "" && f.nats.url == "":
		return errors.New("nothing to read: give the URL of a feed, --targets FILE or --nats URL (see 'seawall fleet --help')")
	case f.expiry < time.Second:
		return fmt.Errorf("--expiry %v: must be at least 1s, since that is how often hosts report", f.expiry)
	}
	listener, err := listen("--listen", f.listen)
	if err != nil {
		return err
	}
	defer listener.Close()

	if os.Getenv("GOGC") == "" {
		defer debug.SetGCPercent(debug.SetGCPercent(fleetGCPercent))
	}
	hosts := fleet.New(&fleet.Options{Expiry: f.expiry, Logger: log})
	defer hosts.Close()
	if err := hosts.SetTargets(targets...); err != nil {
		return err
	}
	if f.file != "" {
		if err := hosts.WatchTargets(f.file); err != nil {
			return fmt.Errorf("--targets: %w", err)
		}
	}
	conn, err := f.nats.connect(log)
	if err != nil {
		return err
	}
	var overrides dashboard.OverrideStore
	if conn != nil {
		defer conn.Close()
		subscription, err := natsfleet.Subscribe(conn, hosts, f.clusters...)
		if err != nil {
			return fmt.Errorf("--nats: %w", err)
		}
		defer subscription.Close()
		store := natsfleet.NewStore(conn)
		defer store.Close()
		overrides = store
	}
	handler, err := f.admin.handler(listener, log, hosts, overrides)
	if err != nil {
		return err
	}
	return serve(ctx, log, site{name: "fleet", listener: listener, handler: handler})
}
