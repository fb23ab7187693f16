package config

import (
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
)

// ProxyTimeout is the proxy's default. It is longer than the library's, since a proxy knows nothing of the
// service behind it.
const ProxyTimeout = 15 * time.Second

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
	// Fallback answers when the upstream cannot. It may be nil.
	Fallback *Response

	line int
}

// A Response is a fixed answer to an HTTP request.
type Response struct {
	Status  int               // 200 if the file has none
	Headers map[string]string // by canonical name
	Body    string
}

func (r *report) readRoutes(section pair) (routes []Route) {
	if section.value.Kind != yaml.SequenceNode {
		if !isNull(section.value) {
			r.fail(section.line, `routes must be a list, in which each starts with "- name:"`)
		}
		return nil
	}
	names, matches := map[string]int{}, map[string]int{}
	for _, item := range section.value.Content {
		before := len(r.errors)
		route := r.readRoute(pair{"a route", item.Line, target(item)})
		match := route.Host + strings.TrimSuffix(route.Prefix, "/")
		switch {
		case len(r.errors) > before:
			continue
		case route.Name == "":
			r.fail(item.Line, "the route has no name")
		case route.Upstream == nil:
			r.fail(item.Line, "route %q has no upstream", route.Name)
		case names[route.Name] != 0:
			r.fail(item.Line, "route %q has the same name as the one on line %d", route.Name, names[route.Name])
		case matches[match] != 0:
			r.fail(item.Line, "route %q has the same host and prefix as the one on line %d", route.Name, matches[match])
		}
		routes, names[route.Name], matches[match] = append(routes, route), item.Line, item.Line
	}
	return routes
}

func (r *report) readRoute(item pair) Route {
	route := Route{Prefix: "/", line: item.line}
	for _, p := range r.known(r.mapping(item), []string{"name", "host", "prefix", "strip_prefix", "upstream", "fallback"}) {
		if p.key == "fallback" {
			route.Fallback = r.readResponse(p)
		} else {
			r.readScalar(p, route.set)
		}
	}
	return route
}

func (r *report) readScalar(p pair, set func(key, text string) error) {
	if text, ok := r.scalar(p); ok {
		if err := errors.Join(checkText(text), set(p.key, text)); err != nil {
			r.fail(p.line, "%s: %v", p.key, err)
		}
	}
}

func (route *Route) set(key, text string) (err error) {
	switch key {
	case "name":
		route.Name, err = text, checkName(text)
	case "host":
		route.Host = strings.ToLower(text)
		if !httpguts.ValidHostHeader(text) || strings.Contains(text, "*") {
			err = errors.New("write one host name, such as api.example.com, with no scheme, path or wildcard")
		}
	case "prefix":
		route.Prefix = text
		if !strings.HasPrefix(text, "/") || strings.ContainsAny(text, "*?#{}") {
			err = fmt.Errorf("%.60q is not the start of a path, such as /api, with no wildcard or query", text)
		}
	case "strip_prefix":
		var strip seawall.Switch
		strip, err = parseSwitch(text)
		route.StripPrefix = strip == seawall.On
	case "upstream":
		route.Upstream, err = ParseUpstream(text)
	}
	return err
}

// ParseUpstream reads the URL of a [Route]'s upstream. Its errors never quote text, which may hold a password.
func ParseUpstream(text string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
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

func (r *report) readResponse(fallback pair) *Response {
	if isNull(fallback.value) {
		r.fail(fallback.line, "fallback has no status, headers or body")
	}
	response := &Response{Status: http.StatusOK, Headers: map[string]string{}}
	for _, p := range r.known(r.mapping(fallback), []string{"status", "headers", "body"}) {
		if p.key != "headers" {
			r.readScalar(p, response.set)
			continue
		}
		for _, header := range r.mapping(p) {
			r.readScalar(header, response.setHeader)
		}
	}
	if response.Body != "" && (response.Status == http.StatusNoContent || response.Status == http.StatusNotModified) {
		r.fail(fallback.line, "a response with status %d cannot have a body", response.Status)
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
