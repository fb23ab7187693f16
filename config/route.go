package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"golang.org/x/net/http/httpguts"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/config/internal/source"
	"github.com/seawall-go/seawall/internal/limit"
	"github.com/seawall-go/seawall/stream"
)

// ProxyTimeout is the proxy's default, which is that of [seawall.Client].
const ProxyTimeout = time.Minute

// A Route sends some of the proxy's requests to one upstream, through a command of its own.
type Route struct {
	// Name is the name of that command. No two routes have the same.
	Name string
	// Host is the Host header to match, in lower case. Empty matches any.
	Host string
	// Prefix is the start of the paths to match. It begins with a slash, and is "/" if the file has none.
	Prefix string
	// StripPrefix removes the prefix from the path that the upstream gets.
	StripPrefix bool
	Upstream    *url.URL
	// Replicas are the hosts of all the upstreams, if there are several. Upstream is then the first.
	Replicas []string
	// DNS says that the replicas are the addresses of Upstream's name.
	DNS bool
	// Socket is the path of the upstream's Unix socket, if it has one. Upstream is then http://localhost.
	Socket string
	// Fallback answers when the upstream cannot. It may be nil.
	Fallback *Response
	// Failures are the statuses that count against the upstream. Nil means 5xx, except 501 and 505.
	Failures []int
	// Guard is Off for a route that has no command, whose requests are never refused or counted.
	Guard seawall.Switch
	// HostHeader is the Host that the upstream gets: "client" or "upstream". Empty means the client's if the
	// upstream is an IP address or localhost, and otherwise the upstream's.
	HostHeader string
	// Silence is the longest pause in the body of an answer, or Off. Zero means that it follows the timeout.
	Silence time.Duration
	// IdleTimeout is how long an idle connection to the upstream is kept, or Off. Zero means 90 s.
	IdleTimeout time.Duration
	// TenantHeader names the header that tells one client from another. Empty means its address and credentials.
	TenantHeader string
	// Priority is that of its requests.
	Priority stream.Priority
	// Internal says whether the upstream is one of our own. Zero follows the proxy's --internal.
	Internal seawall.Switch
	// Idempotent says that all its requests are safe to repeat, whatever their method.
	Idempotent bool
	// TLS is for an https upstream.
	TLS UpstreamTLS

	line int
}

// UpstreamTLS names PEM files. All are optional.
type UpstreamTLS struct {
	// CA holds the authorities that may sign the upstream's certificate, in place of the system's.
	CA string
	// Cert and Key are the certificate that the proxy presents.
	Cert, Key string
}

// A Response is a fixed answer to an HTTP request.
type Response struct {
	Status  int               // 200 if the file has none
	Headers map[string]string // by canonical name
	Body    string
	// Methods are those that a 2xx fallback answers beside the safe ones, such as GET.
	Methods []string
}

func (r *report) readRoutes(section source.Pair) (routes []Route) {
	if section.Value.Kind != yaml.SequenceNode {
		if !source.IsNull(section.Value) {
			r.Fail(section.Line, `routes must be a list, in which each starts with "- name:"`)
		}
		return nil
	}
	names, matches := map[string]int{}, map[string]int{}
	for _, item := range section.Value.Content {
		before := len(r.Errors)
		route := r.readRoute(source.Pair{Key: "a route", Line: item.Line, Value: source.Target(item)})
		match := route.Host + strings.TrimSuffix(route.Prefix, "/")
		switch {
		case len(r.Errors) > before:
			continue
		case route.Name == "":
			r.Fail(item.Line, "the route has no name")
		case route.Upstream == nil:
			r.Fail(item.Line, "route %q has no upstream", route.Name)
		case route.Guard == seawall.Off && (route.Fallback != nil || route.Failures != nil):
			r.Fail(item.Line, "route %q is not guarded, so it cannot have a fallback or failures", route.Name)
		case route.TLS != UpstreamTLS{} && route.Upstream.Scheme != "https":
			r.Fail(item.Line, "route %q has tls, but its upstream is not https", route.Name)
		case (route.TLS.Cert == "") != (route.TLS.Key == ""):
			r.Fail(item.Line, "route %q needs both cert and key under tls, or neither", route.Name)
		case names[route.Name] != 0:
			r.Fail(item.Line, "route %q has the same name as the one on line %d", route.Name, names[route.Name])
		case matches[match] != 0:
			r.Fail(item.Line, "route %q has the same host and prefix as the one on line %d", route.Name, matches[match])
		}
		routes, names[route.Name], matches[match] = append(routes, route), item.Line, item.Line
	}
	return routes
}

var routeKeys = []string{
	"name", "host", "prefix", "strip_prefix", "upstream", "fallback", "failures", "guard", "host_header", "silence", "idle_timeout",
	"tenant_header", "priority", "internal", "idempotent", "tls",
}

func (r *report) readRoute(item source.Pair) Route {
	route := Route{Prefix: "/", line: item.Line}
	for _, p := range r.known(r.mapping(item), routeKeys) {
		switch p.Key {
		case "fallback":
			route.Fallback = r.readResponse(p)
		case "upstream":
			r.readEach(p, route.set) // a URL may hold commas
		case "failures":
			route.Failures = []int{}
			r.readList(p, route.set)
		case "tls":
			for _, file := range r.known(r.mapping(p), []string{"ca", "cert", "key"}) {
				r.readScalar(file, route.set)
			}
		default:
			r.readScalar(p, route.set)
		}
	}
	return route
}

// readList is readEach for values that can have several items, with commas between them.
func (r *report) readList(p source.Pair, set func(key, text string) error) {
	r.readEach(p, func(key, text string) (err error) {
		for item := range strings.SplitSeq(text, ",") {
			err = cmp.Or(err, set(key, strings.TrimSpace(item)))
		}
		return err
	})
}

// readEach calls set for each value of a list, or for a single value.
func (r *report) readEach(p source.Pair, set func(key, text string) error) {
	if p.Value.Kind != yaml.SequenceNode {
		r.readScalar(p, set)
		return
	}
	for _, item := range p.Value.Content {
		r.readScalar(source.Pair{Key: p.Key, Line: item.Line, Value: source.Target(item)}, set)
	}
}

func (r *report) readScalar(p source.Pair, set func(key, text string) error) {
	if text, ok := r.scalar(p); ok {
		if err := errors.Join(source.CheckText(text), set(p.Key, text)); err != nil {
			r.Fail(p.Line, "%s: %v", p.Key, err)
		} else if advice := adviceOn(text, routeDoubts[p.Key]); advice != "" {
			r.Warn(p.Line, "%s: %s", p.Key, advice)
		}
	}
}

// Set gives one of a route's keys a value, written as in a file, or adds one to "upstream" or "failures". The
// keys under "tls" stand alone. It also refuses a value that a file would only warn of.
func (route *Route) Set(key, text string) error {
	if advice := adviceOn(text, routeDoubts[key]); advice != "" {
		return errors.New(advice)
	}
	return route.set(key, text)
}

func (route *Route) set(key, text string) (err error) {
	switch key {
	case "name":
		route.Name, err = text, source.CheckName(text)
	case "host":
		route.Host = strings.ToLower(text)
		if !httpguts.ValidHostHeader(text) || strings.Contains(text, "*") {
			err = errors.New("write one host name, such as api.example.com, with no scheme, path or wildcard")
		}
	case "upstream":
		err = route.addUpstream(text)
	case "prefix":
		route.Prefix, err = text, checkPrefix(text)
	case "strip_prefix":
		route.StripPrefix, err = parseBool(text)
	case "idempotent":
		route.Idempotent, err = parseBool(text)
	case "internal":
		route.Internal, err = parseSwitch(text)
	case "priority":
		err = route.Priority.UnmarshalText([]byte(strings.ToLower(strings.TrimSpace(text))))
	case "failures":
		var codes []int
		codes, err = parseStatuses(text)
		route.Failures = append(route.Failures, codes...)
	case "guard":
		route.Guard, err = parseSwitch(text)
	case "host_header":
		route.HostHeader, err = parseHostHeader(text)
	case "silence":
		route.Silence, err = ParseWait(text)
	case "idle_timeout":
		route.IdleTimeout, err = ParseWait(text)
	case "tenant_header":
		route.TenantHeader = http.CanonicalHeaderKey(text)
		if !httpguts.ValidHeaderFieldName(text) {
			err = errors.New("write the name of one header, such as X-Tenant")
		}
	case "ca":
		route.TLS.CA = text
	case "cert":
		route.TLS.Cert = text
	case "key":
		route.TLS.Key = text
	default:
		err = fmt.Errorf("a route has no key %.60q", key)
	}
	return err
}

// checkPrefix says why text cannot be a [Route]'s Prefix.
func checkPrefix(text string) error {
	if !strings.HasPrefix(text, "/") || strings.ContainsAny(text, "*?#{}") {
		return fmt.Errorf("%.60q is not the start of a path, such as /api, with no wildcard or query", text)
	}
	return nil
}

// parseStatuses reads an item of a [Route]'s Failures: a status such as 503, or 4xx or 5xx for a hundred.
func parseStatuses(text string) (codes []int, err error) {
	for code := 400; code < 600; code++ {
		if digits := strconv.Itoa(code); text == digits || strings.EqualFold(text, digits[:1]+"xx") {
			codes = append(codes, code)
		}
	}
	if codes == nil {
		return nil, fmt.Errorf("%.60q is not a status from 400 to 599, or 4xx or 5xx", text)
	}
	return codes, nil
}

// parseHostHeader reads a [Route]'s HostHeader.
func parseHostHeader(text string) (string, error) {
	if whose := strings.ToLower(text); whose == "client" || whose == "upstream" {
		return whose, nil
	}
	return "", errors.New("want client or upstream")
}

// ParseWait reads a time above zero, or "off" as [seawall.Off].
func ParseWait(text string) (time.Duration, error) {
	if strings.EqualFold(text, "off") {
		return seawall.Off, nil
	}
	wait, err := time.ParseDuration(text)
	if err != nil || wait <= 0 || wait > limit.MaxDuration {
		return 0, errors.New("want a time above zero with its unit, such as 500ms or 15s, or off")
	}
	return wait, nil
}

// parseUpstream reads the URL of a [Route]'s upstream: http, https, or h2c for HTTP/2 without TLS.
// Its errors never quote text, which may hold a password.
func parseUpstream(text string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" && u.Scheme != "h2c" || u.Hostname() == "" {
		return nil, errors.New("want an http or https URL, such as http://127.0.0.1:3000")
	}
	if port, err := strconv.ParseUint(u.Port(), 10, 16); u.Port() != "" && (err != nil || port == 0) {
		return nil, errors.New("the port must be from 1 to 65535")
	}
	if u.Fragment != "" {
		return nil, errors.New(`the URL has a "#": if that is part of it, write %23`)
	}
	return u, nil
}

func (r *report) readResponse(fallback source.Pair) *Response {
	if source.IsNull(fallback.Value) {
		r.Fail(fallback.Line, "fallback has no status, headers or body")
	}
	response := &Response{Status: http.StatusOK, Headers: map[string]string{}}
	for _, p := range r.known(r.mapping(fallback), []string{"status", "headers", "body", "methods"}) {
		switch p.Key {
		case "headers":
			for _, header := range r.mapping(p) {
				r.readScalar(header, response.setHeader)
			}
		case "methods":
			r.readList(p, response.addMethod)
		default:
			r.readScalar(p, response.set)
		}
	}
	if response.Body != "" && (response.Status == http.StatusNoContent || response.Status == http.StatusNotModified) {
		r.Fail(fallback.Line, "a response with status %d cannot have a body", response.Status)
	}
	return response
}

func (response *Response) set(key, text string) (err error) {
	if key == "body" {
		response.Body = text
	} else if response.Status, err = strconv.Atoi(text); err != nil || response.Status < 200 || response.Status > 599 {
		return fmt.Errorf("%.60q is not a status from 200 to 599", text)
	}
	return nil
}

func (response *Response) addMethod(_, text string) error {
	if !httpguts.ValidHeaderFieldName(text) || text == "*" { // both are tokens
		return fmt.Errorf("%.60q is not a method, such as POST", text)
	}
	response.Methods = append(response.Methods, strings.ToUpper(text))
	return nil
}

func (response *Response) setHeader(name, value string) error {
	name = http.CanonicalHeaderKey(name)
	_, repeated := response.Headers[name]
	switch {
	case !httpguts.ValidHeaderFieldName(name):
		return errors.New("this is not a valid name for a header")
	case !httpguts.ValidHeaderFieldValue(value):
		return errors.New("a header cannot hold a line break or control character")
	case name == "Content-Length" || name == "Transfer-Encoding":
		return errors.New("the proxy sets this header from the body")
	case repeated:
		return errors.New("this header is already set")
	}
	response.Headers[name] = value
	return nil
}
