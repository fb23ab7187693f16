package seawallhttp

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/seawall-go/seawall/replica"
)

// A service is a host whose requests go to replicas.
type service struct {
	set *replica.Set
	// byName reaches replicas that are IP addresses, and checks their certificates against the host's name.
	// It is nil if the host is itself an IP address.
	byName http.RoundTripper
}

func newServices(sets map[string]*replica.Set, base http.RoundTripper) (map[string]*service, error) {
	services := make(map[string]*service, len(sets))
	for host, set := range sets {
		u, err := url.Parse("//" + strings.ToLower(host))
		if err != nil || u.Host == "" || !strings.EqualFold(u.Host, host) || set == nil {
			return nil, fmt.Errorf("seawall: Replicas[%.100q] needs a set, and a host as its key, such as orders.internal:8080", host)
		}
		s := &service{set: set}
		if !isIP(u) {
			s.byName = withServerName(base, u.Hostname())
		}
		services[u.Host] = s
	}
	return services, nil
}

func isIP(u *url.URL) bool {
	host := u.Hostname()
	if last := len(host) - 1; last >= 0 && host[last] > '9' && !strings.Contains(host, ":") {
		return false // a name, and ParseAddr would allocate an error
	}
	_, err := netip.ParseAddr(host)
	return err == nil
}

// withServerName returns a copy of base that treats every address as the named host.
func withServerName(base http.RoundTripper, name string) http.RoundTripper {
	t, ok := base.(*http.Transport)
	if !ok {
		return base
	}
	t = t.Clone()
	if t.TLSClientConfig == nil {
		t.TLSClientConfig = new(tls.Config)
	}
	if t.TLSClientConfig.ServerName == "" {
		t.TLSClientConfig.ServerName = name
	}
	// Having a TLS config would turn off the HTTP/2 that base had turned on for itself.
	t.ForceAttemptHTTP2 = t.ForceAttemptHTTP2 || slices.Contains(t.TLSClientConfig.NextProtos, "h2")
	if proxy := t.Proxy; proxy != nil {
		t.Proxy = func(req *http.Request) (*url.URL, error) { // NO_PROXY has names
			named := *req
			named.URL = new(*req.URL)
			named.URL.Host = req.Host
			return proxy(&named)
		}
	}
	return t
}

// serviceOf returns nil unless req's host has replicas.
func (t *Transport) serviceOf(req *http.Request) *service {
	if len(t.services) == 0 || req.URL == nil {
		return nil
	}
	if s := t.services[strings.ToLower(req.URL.Host)]; s != nil {
		return s
	}
	return t.services[hostOf(req)]
}

// closeIdleReplicas closes the idle connections of the base transport's copies.
func (t *Transport) closeIdleReplicas() {
	for _, s := range t.services {
		if copied, ok := s.byName.(*http.Transport); ok {
			copied.CloseIdleConnections()
		}
	}
}
