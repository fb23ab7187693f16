package replica

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/seawall-go/seawall"
)

// lookupTimeout bounds one DNS lookup.
const lookupTimeout = 5 * time.Second

// DNSOptions configure [Resolve]. The zero value is fine.
type DNSOptions struct {
	// Resolver looks the name up. Nil means [net.DefaultResolver].
	Resolver *net.Resolver
	// Interval is the time between lookups. Zero means 5 s.
	Interval time.Duration
}

// Resolve returns a set whose replicas are the IP addresses of a DNS name, given as "name:port". It waits for
// the first lookup, and then repeats it until the set or the engine is closed. A lookup that fails is logged
// and changes nothing, so the set is empty until one succeeds. The options may be nil.
func Resolve(service *seawall.Command, hostPort string, options *DNSOptions) (*Set, error) {
	o := *cmp.Or(options, new(DNSOptions))
	host, portText, _ := net.SplitHostPort(hostPort)
	port, err := strconv.ParseUint(portText, 10, 16)
	switch {
	case host == "" || err != nil || port == 0:
		return nil, fmt.Errorf("seawall: %s: %.100q is not a name and a port, such as orders.internal:8080", service.Name(), hostPort)
	case o.Interval < 0:
		return nil, fmt.Errorf("seawall: %s: the interval between DNS lookups is negative", service.Name())
	}
	s, err := New(service)
	if err != nil {
		return nil, err
	}

	w := &dnsWatcher{set: s, resolver: cmp.Or(o.Resolver, net.DefaultResolver), host: host, port: uint16(port)}
	ctx, cancel := context.WithCancel(context.Background())
	w.refresh(ctx)
	done := make(chan struct{})
	s.stopDNS = func() {
		cancel()
		<-done
	}
	go func() {
		defer close(done)
		w.run(ctx, cmp.Or(o.Interval, 5*time.Second))
	}()
	return s, nil
}

// A dnsWatcher keeps a set's replicas equal to a name's addresses.
type dnsWatcher struct {
	set      *Set
	resolver *net.Resolver
	host     string
	port     uint16
	last     []netip.Addr // of the last lookup that succeeded
	failing  bool         // the last lookup failed, and that has been logged
}

func (w *dnsWatcher) run(ctx context.Context, interval time.Duration) {
	for {
		wait := interval
		if w.failing {
			wait = min(wait, time.Second)
		}
		select {
		case <-time.After(wait):
			w.refresh(ctx)
		case <-ctx.Done():
			return
		case <-w.set.service.Engine().Done():
			return
		}
	}
}

func (w *dnsWatcher) refresh(ctx context.Context) {
	addresses, err := w.lookUp(ctx)
	if err == nil {
		err = w.set.Update(addresses...)
	}
	service := w.set.service
	switch log := service.Engine().Logger(); {
	case ctx.Err() != nil:
	case err != nil && !w.failing:
		log.Warn("seawall: cannot look up the replicas, so the last list stays",
			"command", service.Name(), "replicas", len(w.set.Addresses()), "error", err)
	case err == nil && w.failing:
		log.Info("seawall: looked up the replicas again", "command", service.Name(), "replicas", len(addresses))
	}
	w.failing = err != nil
}

func (w *dnsWatcher) lookUp(ctx context.Context) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	ips, err := w.resolver.LookupNetIP(ctx, "ip", w.host)
	if err != nil {
		return nil, err
	}
	// A lookup succeeds even if one of its two queries fails, so a family that has gone is asked for again.
	for family, in := range map[string]func(netip.Addr) bool{"ip4": isIPv4, "ip6": isIPv6} {
		if slices.ContainsFunc(w.last, in) && !slices.ContainsFunc(ips, in) {
			more, err := w.lookUpFamily(ctx, family)
			if err != nil {
				return nil, err
			}
			ips = append(ips, more...)
		}
	}
	w.last = ips
	addresses := make([]string, len(ips))
	for i, ip := range ips {
		addresses[i] = netip.AddrPortFrom(ip.Unmap(), w.port).String()
	}
	slices.Sort(addresses)
	return addresses, nil
}

// lookUpFamily returns no error if the name has no addresses of that family.
func (w *dnsWatcher) lookUpFamily(ctx context.Context, family string) ([]netip.Addr, error) {
	strict := net.Resolver{PreferGo: w.resolver.PreferGo, Dial: w.resolver.Dial, StrictErrors: true}
	ips, err := strict.LookupNetIP(ctx, family, w.host)
	if failed, ok := errors.AsType[*net.DNSError](err); ok && !failed.IsNotFound {
		return nil, err
	}
	return ips, nil
}

func isIPv4(ip netip.Addr) bool { return ip.Unmap().Is4() }
func isIPv6(ip netip.Addr) bool { return !isIPv4(ip) }
