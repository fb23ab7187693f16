package proxy

import (
	"net/http"
	"strings"
)

// A table finds a request's route, in a time that does not grow with their number. It never changes
// once it is in use.
type table struct {
	routes  map[place]*route
	named   map[string]*route
	longest int  // of the prefixes
	hosts   bool // some route names one
}

// A place is what a route matches. The prefix has no final slash, and an empty host is any.
type place struct{ host, prefix string }

func newTable() *table {
	return &table{routes: map[place]*route{}, named: map[string]*route{}}
}

func (t *table) add(r *route) {
	t.routes[r.place], t.named[r.Name] = r, r
	t.longest, t.hosts = max(t.longest, len(r.prefix)), t.hosts || r.host != ""
}

// match prefers a route for the host and port, then one for the host, then one for any.
func (t *table) match(r *http.Request) *route {
	if t.hosts {
		host := strings.ToLower(r.Host)
		if found := t.matchPath(host, r.URL.Path); found != nil {
			return found
		}
		if colon := strings.LastIndexByte(host, ':'); colon > strings.LastIndexByte(host, ']') {
			host = host[:colon]
		}
		if found := t.matchPath(strings.TrimSuffix(host, "."), r.URL.Path); found != nil {
			return found
		}
	}
	return t.matchPath("", r.URL.Path)
}

// matchPath finds the longest prefix that is a whole number of path's segments.
func (t *table) matchPath(host, path string) *route {
	for end := min(len(path), t.longest); end >= 0; end-- {
		if end == len(path) || path[end] == '/' {
			if found := t.routes[place{host, path[:end]}]; found != nil {
				return found
			}
		}
	}
	return nil
}

// climbs reports whether some server would read a segment of the decoded path as "..".
func climbs(path string) bool {
	if !strings.Contains(path, "..") {
		return false
	}
	for segment := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' || r == '\\' }) {
		if segment == ".." || strings.HasPrefix(segment, "..;") || strings.HasPrefix(segment, "..#") {
			return true
		}
	}
	return false
}
