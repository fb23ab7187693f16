package proxy

import (
	"net"
	"net/http"
	"net/textproto"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// rewrite addresses out to the upstream, and changes nothing else that it can avoid. To save a copy, it
// edits the headers that out shares with the client's request.
func (x *exchange) rewrite(out *http.Request) {
	in, r, h := x.in, x.route, out.Header
	x.url = r.target(in.URL)
	out.URL, out.Close, out.RequestURI = &x.url, false, ""
	if !r.keepHost {
		out.Host = ""
	}

	upgrade, trailers := upgradeOf(h), httpguts.HeaderValuesContainsToken(h["Te"], "trailers")
	removeHopByHop(h)
	if trailers {
		h.Set("Te", "trailers")
	}
	// Some clients always offer h2c. Their later requests would tunnel past every route and command.
	if upgrade != "" && !strings.Contains(strings.ToLower(upgrade), "h2c") {
		h.Set("Connection", "Upgrade")
		h.Set("Upgrade", upgrade)
	}
	if r.authorization != "" && h.Get("Authorization") == "" {
		h.Set("Authorization", r.authorization)
	}

	values := x.values[:]
	set := func(name, value string) { values[0], h[name], values = value, values[:1:1], values[1:] }
	extend := func(name, value string) {
		if before := h[name]; len(before) > 0 {
			value = strings.Join(before, ", ") + ", " + value
		}
		set(name, value)
	}
	scheme := "http"
	if in.TLS != nil {
		scheme = "https"
	}
	extend("X-Forwarded-For", addressOf(in))
	extend("Via", strings.TrimPrefix(in.Proto, "HTTP/")+" "+r.via)
	// A proxy in front of this one knows the original request better. The empty User-Agent keeps net/http's out.
	for _, field := range [...][2]string{{"X-Forwarded-Host", in.Host}, {"X-Forwarded-Proto", scheme}, {"User-Agent", ""}} {
		if h[field[0]] == nil {
			set(field[0], field[1])
		}
	}
}

func addressOf(r *http.Request) string {
	address, _, _ := net.SplitHostPort(r.RemoteAddr)
	return address
}

// removeHopByHop removes the headers that are about one connection.
func removeHopByHop(h http.Header) {
	for _, value := range h["Connection"] {
		for name := range strings.SplitSeq(value, ",") {
			h.Del(textproto.TrimString(name))
		}
	}
	for name := range h {
		switch name {
		case "Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization", "Proxy-Connection",
			"Te", "Trailer", "Transfer-Encoding", "Upgrade":
			delete(h, name)
		}
	}
}

// upgradeOf is the protocol that a request asks to switch to, if any.
func upgradeOf(h http.Header) string {
	if h["Upgrade"] == nil || !httpguts.HeaderValuesContainsToken(h["Connection"], "Upgrade") {
		return ""
	}
	return h.Get("Upgrade")
}

func printable(text string) bool {
	return !strings.ContainsFunc(text, func(c rune) bool { return c < ' ' || c > '~' })
}

// target is where the upstream serves in, with the path and query spelled as the client spelled them.
func (r *route) target(in *url.URL) url.URL {
	raw := in.RawPath
	if raw == "" {
		raw = in.EscapedPath()
	}
	if r.StripPrefix {
		raw = skipDecoded(raw, len(r.prefix))
	}
	switch {
	case raw == "":
		raw = r.Upstream.EscapedPath()
	case raw[0] == '/':
		raw = r.base + raw
	default: // the prefix ended at an escaped slash
		raw = r.base + "/" + raw
	}

	u := url.URL{Scheme: r.scheme(), Host: r.Upstream.Host, RawPath: raw, RawQuery: in.RawQuery, ForceQuery: in.ForceQuery}
	u.Path, _ = url.PathUnescape(raw) // both its parts have been parsed before
	if in.RawPath != "" && !strings.HasPrefix(raw, "//") {
		u.Opaque = raw // net/url ignores a RawPath with a character such as "|", and would turn its %2F into a slash
	} else if in.RawPath != "" && u.EscapedPath() != raw { // an Opaque that starts with "//" would name a host
		u.RawPath = strings.NewReplacer("%2F", "/", "%25", "%").Replace(url.PathEscape(raw))
	}
	if query := r.Upstream.RawQuery; query != "" && in.RawQuery != "" {
		u.RawQuery = query + "&" + in.RawQuery
	} else if query != "" {
		u.RawQuery = query
	}
	return u
}

// skipDecoded drops the start of an escaped path that stands for n bytes.
func skipDecoded(raw string, n int) string {
	for range n {
		if raw[0] == '%' {
			raw = raw[2:]
		}
		raw = raw[1:]
	}
	return raw
}
