package proxy

import (
	"net/http/httputil"
	"net/url"
	"strings"
)

// rewrite addresses a request to the upstream, and changes nothing else that it can avoid.
func (r *route) rewrite(pr *httputil.ProxyRequest) {
	in, out := pr.In, pr.Out
	*out.URL, out.Host = r.target(in.URL), ""
	if out.Body != nil {
		// httputil's own wrapper would hide that the body is in memory, or can be interrupted.
		out.Body, out.Trailer = in.Body, in.Trailer
	}
	if strings.Contains(strings.ToLower(out.Header.Get("Upgrade")), "h2c") {
		// Some clients always offer this. Their later requests would tunnel past every route and command.
		out.Header.Del("Upgrade")
		out.Header.Del("Connection")
	}
	if user := r.upstream.User; user != nil && out.Header.Get("Authorization") == "" {
		password, _ := user.Password()
		out.SetBasicAuth(user.Username(), password)
	}

	// A proxy in front of this one knows the original request better.
	if chain, ok := in.Header["X-Forwarded-For"]; ok {
		out.Header["X-Forwarded-For"] = chain
	}
	pr.SetXForwarded()
	for _, name := range [...]string{"Forwarded", "X-Forwarded-Host", "X-Forwarded-Proto"} {
		if values, ok := in.Header[name]; ok {
			out.Header[name] = values
		}
	}
}

// target is where the upstream serves in, with the path and query spelled as the client spelled them.
func (r *route) target(in *url.URL) url.URL {
	raw := in.RawPath
	if raw == "" {
		raw = in.EscapedPath()
	}
	if r.strip {
		raw = skipDecoded(raw, len(r.prefix))
	}
	switch {
	case raw == "":
		raw = r.upstream.EscapedPath()
	case raw[0] == '/':
		raw = r.base + raw
	default: // the prefix ended at an escaped slash
		raw = r.base + "/" + raw
	}

	u := url.URL{Scheme: r.upstream.Scheme, Host: r.upstream.Host, RawPath: raw, RawQuery: in.RawQuery, ForceQuery: in.ForceQuery}
	u.Path, _ = url.PathUnescape(raw) // both its parts have been parsed before
	if in.RawPath != "" && !strings.HasPrefix(raw, "//") {
		u.Opaque = raw // net/url ignores a RawPath with a character such as "|", and would turn its %2F into a slash
	}
	if query := r.upstream.RawQuery; query != "" && in.RawQuery != "" {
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

// relocate undoes target for a Location that names the upstream, which builds such URLs from the Host
// that it is sent. A client that followed one would go around the proxy, or get nowhere.
func (r *route) relocate(location string) (string, bool) {
	if location == "" {
		return "", false
	}
	rest, ok := cutSegments(location, r.upstream.Scheme+"://"+r.upstream.Host+r.base)
	if !ok {
		return "", false
	}
	prefix := (&url.URL{Path: r.prefix}).EscapedPath()
	if r.strip {
		rest = prefix + rest
	}
	if !strings.HasPrefix(rest, "/") {
		rest = "/" + rest
	}
	_, ok = cutSegments(rest, prefix)
	return rest, ok && !strings.HasPrefix(rest, "//") && !strings.HasPrefix(rest, `/\`) // those would name a host
}

// cutSegments is [strings.CutPrefix] for a prefix that must end where a segment of the URL does.
func cutSegments(text, prefix string) (rest string, ok bool) {
	rest, ok = strings.CutPrefix(text, prefix)
	return rest, ok && (rest == "" || strings.ContainsAny(rest[:1], "/?#"))
}
