package proxy

import (
	"net"
	"net/url"
	"slices"
	"strings"
)

// relocate undoes rewrite for a Location that names the upstream, which builds such URLs from the headers
// that it is sent. A client that followed one would go around the proxy, or get nowhere.
func (x *exchange) relocate(location string) (string, bool) {
	r := x.route
	if strings.HasPrefix(location, "//") {
		location = r.scheme() + ":" + location
	}
	scheme, rest, _ := strings.Cut(location, "://")
	end := strings.IndexAny(rest+"/", "/?#")
	if !x.namesUpstream(scheme, rest[:end]) {
		return "", false
	}
	prefix := (&url.URL{Path: r.prefix}).EscapedPath()
	if _, public := cutSegments(rest, x.in.Host+prefix); public && r.StripPrefix && prefix != "" {
		return "", false // the upstream has been told its public URL
	}
	rest, ok := cutSegments(rest[end:], r.base)
	if !ok {
		return "", false
	}
	if r.StripPrefix {
		rest = prefix + rest
	}
	if !strings.HasPrefix(rest, "/") {
		rest = "/" + rest
	}
	_, ok = cutSegments(rest, prefix)
	return rest, ok && !strings.HasPrefix(rest, "//") && !strings.HasPrefix(rest, `/\`) // those would name a host
}

// namesUpstream reports whether the upstream could take this for its own scheme and host. With any other
// scheme it means to move the client, as from http to https.
func (x *exchange) namesUpstream(scheme, host string) bool {
	forwarded, _, _ := strings.Cut(x.in.Header.Get("X-Forwarded-Proto"), ",")
	if !strings.EqualFold(scheme, x.route.scheme()) && !strings.EqualFold(scheme, forwarded) {
		return false
	}
	same := func(other string) bool { return strings.EqualFold(withoutDefaultPort(host), withoutDefaultPort(other)) }
	return slices.ContainsFunc(x.route.hosts(), func(own string) bool {
		address := url.URL{Host: own}
		// nginx, for one, joins the name that it was sent to the port that it listens on.
		onItsPort := func(other string) bool {
			return same(net.JoinHostPort((&url.URL{Host: other}).Hostname(), address.Port()))
		}
		return same(own) || x.route.keepHost && (same(x.in.Host) || onItsPort(x.in.Host)) ||
			address.Port() != "" && onItsPort(x.in.Header.Get("X-Forwarded-Host")) ||
			isLoopback(address.Hostname()) && isLoopback((&url.URL{Host: host}).Hostname()) && onItsPort(host)
	})
}

func (r *route) scheme() string {
	if r.Upstream.Scheme == "h2c" {
		return "http"
	}
	return r.Upstream.Scheme
}

func isLoopback(name string) bool {
	return strings.EqualFold(name, "localhost") || net.ParseIP(name).IsLoopback()
}

func withoutDefaultPort(host string) string {
	return strings.TrimSuffix(strings.TrimSuffix(host, ":80"), ":443")
}

// cutSegments is [strings.CutPrefix] for a prefix that must end where a segment of the URL does.
func cutSegments(text, prefix string) (rest string, ok bool) {
	rest, ok = strings.CutPrefix(text, prefix)
	return rest, ok && (rest == "" || strings.ContainsAny(rest[:1], "/?#"))
}
