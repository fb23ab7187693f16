package config

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/seawall-go/seawall/internal/limit"
)

const (
	// dnsPrefix comes before the scheme of an upstream whose replicas are the addresses of its name.
	dnsPrefix  = "dns+"
	unixPrefix = "unix:"
)

var errSocketAlone = errors.New("a Unix socket must be the only upstream")

// addUpstream reads a URL as the route's upstream or, if it has one, as another replica. Like those of
// parseUpstream, its errors never quote text.
func (route *Route) addUpstream(text string) error {
	text, dns := strings.CutPrefix(strings.TrimSpace(text), dnsPrefix)
	if path, ok := strings.CutPrefix(text, unixPrefix); ok && !dns {
		return route.setSocket(strings.TrimPrefix(path, "//"))
	}
	u, err := parseUpstream(text)
	switch {
	case err != nil && strings.Count(text, "://") > 1, err == nil && strings.Contains(u.Host, ","):
		return errors.New(severalURLs)
	case err != nil:
		return err
	case route.Upstream == nil:
		route.Upstream, route.DNS = u, dns
		return nil
	case route.Socket != "":
		return errSocketAlone
	case dns || route.DNS:
		return errors.New("a " + dnsPrefix + " URL must be the only upstream, since its addresses are the replicas")
	case withoutHost(u) != withoutHost(route.Upstream):
		return errors.New("replicas may differ only in host and port: give each the same scheme, credentials, path and query")
	case len(route.Replicas) == limit.Replicas:
		return fmt.Errorf("the limit is %d replicas", limit.Replicas)
	}
	if route.Replicas == nil {
		route.Replicas = []string{strings.ToLower(route.Upstream.Host)}
	}
	if host := strings.ToLower(u.Host); !slices.Contains(route.Replicas, host) {
		route.Replicas = append(route.Replicas, host)
	}
	return nil
}

func (route *Route) setSocket(path string) error {
	switch {
	case route.Upstream != nil:
		return errSocketAlone
	case path == "" || strings.Contains(path, ":/"):
		return errors.New("want the path of one socket, such as unix:///run/app.sock")
	}
	route.Upstream, route.Socket = &url.URL{Scheme: "http", Host: "localhost"}, path
	return nil
}

func withoutHost(u *url.URL) string {
	return u.Scheme + "://" + u.User.String() + "@" + strings.TrimSuffix(u.EscapedPath(), "/") + "?" + u.RawQuery
}

// Hosts describes where the route's requests go, with no credentials, path or query.
func (route *Route) Hosts() string {
	scheme := route.Upstream.Scheme + "://"
	switch {
	case route.Socket != "":
		return unixPrefix + "//" + route.Socket
	case route.DNS:
		return dnsPrefix + scheme + route.Upstream.Host
	case route.Replicas != nil:
		return scheme + "{" + strings.Join(route.Replicas, ",") + "}"
	default:
		return scheme + route.Upstream.Host
	}
}
