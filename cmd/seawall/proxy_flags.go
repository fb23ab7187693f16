package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/config"
	"github.com/seawall-go/seawall/internal/limit"
)

type proxyFlags struct {
	upstream, name, listen, admin, timeout, policy, config string

	profiles []string
	drain    time.Duration
	nats     natsFlags
	access   adminFlags

	// These are set by check.
	own    seawall.Config // only what the user gave, so that the file's defaults can fill in the rest
	routes []config.Route // for --upstream, if it was given
}

func (f *proxyFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.upstream, "upstream", "", "`URL` of the service to guard; it gets the requests that match no route")
	flags.StringVar(&f.name, "name", "", "`name` of its command (default: the upstream's host)")
	flags.StringVar(&f.listen, "listen", "127.0.0.1:8080", "`address` for clients; "+addressHelp)
	flags.StringVar(&f.admin, "admin", defaultAdmin, "`address` of the dashboard and metrics, written as for --listen")
	flags.StringVar(&f.timeout, "timeout", config.ProxyTimeout.String(), "longest `wait` for the upstream's headers, or off")
	flags.StringVar(&f.policy, "policy", seawall.Standard.String(), "`rule` that opens the circuit: standard or adaptive")
	flags.StringVar(&f.config, "config", "", "`file` of settings and routes: Seawall's YAML, or Hystrix's properties or YAML")
	flags.StringSliceVar(&f.profiles, "profile", nil, "Spring `profiles` to choose in that file")
	flags.DurationVar(&f.drain, "drain", config.ProxyTimeout, "longest `wait` for requests to finish at shutdown")
	f.access.add(cmd)
	f.nats.add(cmd)
}

func (f *proxyFlags) check(cmd *cobra.Command) (err error) {
	given := cmd.Flags().Changed
	switch {
	case !given("upstream") && f.config == "":
		return errors.New("proxy needs --upstream URL, or --config FILE with routes (see 'seawall proxy --help')")
	case given("config") && f.config == "":
		return errors.New("--config is empty: give the path of a file")
	case given("name") && !given("upstream"):
		return errors.New("--name is for --upstream: routes have their names in the config file")
	case given("profile") && f.config == "":
		return errors.New("--profile needs --config")
	case f.drain < 0:
		return fmt.Errorf("--drain %v: it cannot be negative", f.drain)
	}
	if given("timeout") {
		if f.own.Timeout, err = parseTimeout(f.timeout); err != nil {
			return err
		}
	}
	if given("policy") {
		if err := f.own.Policy.UnmarshalText([]byte(strings.ToLower(f.policy))); err != nil || f.own.Policy == 0 {
			return fmt.Errorf("--policy %q: want standard or adaptive", f.policy)
		}
	}
	if given("upstream") {
		u, err := config.ParseUpstream(f.upstream)
		if err != nil {
			return fmt.Errorf("--upstream: %w", err)
		}
		f.routes = []config.Route{{Name: cmp.Or(f.name, strings.ToLower(u.Host)), Prefix: "/", Upstream: u}}
	}
	return nil
}

func parseTimeout(text string) (time.Duration, error) {
	if strings.EqualFold(text, "off") {
		return seawall.Off, nil
	}
	timeout, err := time.ParseDuration(text)
	if err != nil || timeout <= 0 || timeout > limit.MaxDuration {
		return 0, fmt.Errorf("--timeout %q: want a time above zero with its unit, such as 500ms or 15s, or off", text)
	}
	return timeout, nil
}
