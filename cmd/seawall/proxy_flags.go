package main

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/cmd/seawall/internal/listener"
	"github.com/seawall-go/seawall/config"
)

type proxyFlags struct {
	name, listen, admin, timeout, policy, config string
	cert, key                                    string

	upstreams, profiles, failures, unguarded []string
	delay, drain                             time.Duration
	accessLog, internal                      bool
	nats                                     natsFlags
	access                                   adminFlags

	// These are set by check.
	own    seawall.Config // only what the user gave, so that the file's defaults can fill in the rest
	routes []config.Route // for --upstream, if it was given
}

// routeFlags each set one key of --upstream's route.
var routeFlags = []struct{ name, key, usage string }{
	{"host-header", "host_header", "`whose` Host the upstream gets: client or upstream (default: client for an IP address or localhost)"},
	{"tenant-header", "tenant_header", "`header` that tells one client from another (default: its address and credentials)"},
	{"priority", "priority", "`priority` of its requests: low, normal, high or critical (default normal)"},
	{"silence", "silence", "longest `pause` in the body of an answer, or off (default: 45s, or 3 of --timeout and at least 5s)"},
	{"idle-timeout", "idle_timeout", "`time` for which an idle connection to the upstream is kept, or off (default 90s)"},
	{"upstream-ca", "ca", "`file` of the authorities that may sign the upstream's certificate (default: the system's)"},
	{"upstream-cert", "cert", "client certificate `file` for the upstream"},
	{"upstream-key", "key", "`file` with that certificate's private key"},
}

func (f *proxyFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringArrayVar(&f.upstreams, "upstream", nil, "`URL` of the service to guard, for requests that match no route; repeat it for replicas, or write dns+URL for all of a name's addresses, or unix://PATH for a socket")
	flags.StringVar(&f.name, "name", "", "`name` of its command (default: the first upstream's host)")
	flags.StringVar(&f.listen, "listen", "127.0.0.1:8080", "`address` for clients; "+addressHelp)
	flags.StringVar(&f.admin, "admin", defaultAdmin, "`address` of the dashboard and metrics, written as for --listen")
	flags.StringVar(&f.timeout, "timeout", "", "longest `wait` for the upstream's headers, or off (default: the client's deadline, or 60s)")
	flags.StringVar(&f.policy, "policy", seawall.Standard.String(), "`rule` that opens the circuit: standard or adaptive")
	flags.StringVar(&f.config, "config", "", "`file` of settings and routes: Seawall's YAML, or Hystrix's properties or YAML")
	flags.StringSliceVar(&f.profiles, "profile", nil, "Spring `profiles` to choose in that file")
	flags.StringSliceVar(&f.failures, "failures", nil, "`statuses` that count against the upstream, such as 429,5xx (default: 5xx but 501 and 505)")
	flags.StringSliceVar(&f.unguarded, "unguarded", nil, "`prefixes` of paths that are never refused or counted, such as the service's /healthz")
	for _, flag := range routeFlags {
		flags.String(flag.name, "", flag.usage)
	}
	flags.StringVar(&f.cert, "tls-cert", "", "certificate `file` with which to serve clients over TLS; reloaded when it changes")
	flags.StringVar(&f.key, "tls-key", "", "`file` with that certificate's private key")
	flags.BoolVar(&f.internal, "internal", false, "the clients and upstreams are your own: pass on each request's priority, tenant and timeout")
	flags.BoolVar(&f.accessLog, "access-log", false, "log every request")
	flags.DurationVar(&f.delay, "shutdown-delay", 0, "`time` to go on accepting after SIGTERM, while /readyz fails")
	flags.DurationVar(&f.drain, "drain", 15*time.Second, "longest `wait` for requests to finish at shutdown")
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
	case given("profile") && f.config == "":
		return errors.New("--profile needs --config")
	case f.drain < 0:
		return fmt.Errorf("--drain %v: it cannot be negative", f.drain)
	case f.delay < 0:
		return fmt.Errorf("--shutdown-delay %v: it cannot be negative", f.delay)
	case (f.cert == "") != (f.key == ""):
		return errors.New("--tls-cert and --tls-key go together")
	}
	forUpstream := []string{"name", "failures", "unguarded"}
	for _, flag := range routeFlags {
		forUpstream = append(forUpstream, flag.name)
	}
	if i := slices.IndexFunc(forUpstream, given); i >= 0 && !given("upstream") {
		return fmt.Errorf("--%s is for --upstream: routes have their own settings in the config file", forUpstream[i])
	}
	if given("timeout") {
		if f.own.Timeout, err = config.ParseWait(f.timeout); err != nil {
			return fmt.Errorf("--timeout %q: %w", f.timeout, err)
		}
	}
	if given("policy") {
		if err := f.own.Policy.UnmarshalText([]byte(strings.ToLower(f.policy))); err != nil || f.own.Policy == 0 {
			return fmt.Errorf("--policy %q: want standard or adaptive", f.policy)
		}
	}
	if given("upstream") {
		return f.checkUpstream(cmd)
	}
	return nil
}

// checkUpstream makes the routes for --upstream.
func (f *proxyFlags) checkUpstream(cmd *cobra.Command) error {
	route := config.Route{Prefix: "/"}
	for _, upstream := range f.upstreams {
		if err := route.Set("upstream", upstream); err != nil {
			return fmt.Errorf("--upstream: %w", err)
		}
	}
	route.Name = cmp.Or(f.name, route.Socket, strings.ToLower(route.Upstream.Host))
	for _, flag := range routeFlags {
		if given := cmd.Flags().Lookup(flag.name); given.Changed {
			if err := route.Set(flag.key, given.Value.String()); err != nil {
				return fmt.Errorf("--%s %q: %w", flag.name, given.Value, err)
			}
		}
	}
	for _, item := range f.failures {
		if err := route.Set("failures", strings.TrimSpace(item)); err != nil {
			return fmt.Errorf("--failures: %w", err)
		}
	}
	switch {
	case (route.TLS.Cert == "") != (route.TLS.Key == ""):
		return errors.New("--upstream-cert and --upstream-key go together")
	case route.TLS != config.UpstreamTLS{} && route.Upstream.Scheme != "https":
		return errors.New("--upstream-ca, --upstream-cert and --upstream-key need an https upstream")
	}
	f.routes = []config.Route{route}
	for _, prefix := range f.unguarded {
		if err := route.Set("prefix", prefix); err != nil {
			return fmt.Errorf("--unguarded: %w", err)
		}
		route.Name, route.Guard = f.routes[0].Name+" "+prefix, seawall.Off
		f.routes = append(f.routes, route)
	}
	return nil
}

// listenerTLS is nil for a plain listener.
func (f *proxyFlags) listenerTLS(log *slog.Logger) (*tls.Config, error) {
	if f.cert == "" {
		return nil, nil
	}
	certificate, err := listener.LoadCertificate(f.cert, f.key, log)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	return &tls.Config{
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return certificate.Get(), nil },
		NextProtos:     []string{"h2", "http/1.1", "http/1.0"}, // net/http leaves out the last, and would refuse the handshake
	}, nil
}
