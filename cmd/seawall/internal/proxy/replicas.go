package proxy

import (
	"cmp"
	"fmt"
	"net"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/seawall-go/seawall/config"
	"github.com/seawall-go/seawall/internal/limit"
	"github.com/seawall-go/seawall/replica"
)

const (
	longestIP = "[ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff]:65535"
	// parallelLookups is how many routes wait for DNS at once.
	parallelLookups = 64
)

func replicated(r config.Route) bool { return r.DNS || r.Replicas != nil }

// hostsOf returns the hosts that a route's upstreams were written with.
func hostsOf(r config.Route) []string {
	if r.Replicas == nil {
		return []string{r.Upstream.Host}
	}
	return r.Replicas
}

// checkReplicas reports a route whose replicas' commands could not be named.
func checkReplicas(r config.Route) error {
	addresses := r.Replicas
	if r.DNS {
		addresses = []string{longestIP}
	}
	if slices.ContainsFunc(addresses, func(address string) bool { return len(r.Name+"@"+address) > limit.NameBytes }) {
		return fmt.Errorf("the route's name and a replica's address are together over the limit of %d bytes", limit.NameBytes)
	}
	return nil
}

// connectReplicas gives next's routes their sets. It changes sets that old is still using, so it comes after
// everything else that could refuse the new routes.
func connectReplicas(next, old *table) error {
	var group errgroup.Group
	group.SetLimit(parallelLookups)
	for name, r := range next.named {
		if replicated(r.Route) {
			group.Go(func() error { return r.connectReplicas(old.named[name]) })
		}
	}
	return group.Wait()
}

// connectReplicas takes over the set of old, which is the route that had its name or nil, if that suits it.
func (r *route) connectReplicas(old *route) (err error) {
	if old != nil && old.replicas != nil && old.command == r.command {
		switch {
		case !r.DNS && !old.DNS:
			r.replicas = old.replicas
			return r.replicas.Update(r.Replicas...)
		case r.DNS && old.DNS && r.dnsName() == old.dnsName():
			r.replicas = old.replicas
			return nil
		}
		old.replicas.Close() // its commands' names may be needed again
	}

	if r.DNS {
		r.replicas, err = replica.Resolve(r.command, r.dnsName(), &replica.DNSOptions{Resolver: r.proxy.options.Resolver})
	} else {
		r.replicas, err = replica.New(r.command, r.Replicas...)
	}
	return err
}

func (r *route) dnsName() string {
	port := "80"
	if r.Upstream.Scheme == "https" {
		port = "443"
	}
	return net.JoinHostPort(r.Upstream.Hostname(), cmp.Or(r.Upstream.Port(), port))
}

// closeReplicas closes the route's set, unless heir has taken it over. heir may be nil.
func (r *route) closeReplicas(heir *route) {
	if r.replicas != nil && (heir == nil || heir.replicas != r.replicas) {
		r.replicas.Close()
	}
}

// hosts returns every host that the upstream may take for its own.
func (r *route) hosts() []string {
	if r.DNS {
		return append(r.replicas.Addresses(), r.Upstream.Host)
	}
	return hostsOf(r.Route)
}
