package seawallhttp

import (
	"cmp"
	"net/http"
	"reflect"
	"slices"
	"strings"
)

// echoAnyMethod is the method under which echo 5 lists a route for every method.
const echoAnyMethod = "echo_route_any"

// newRouteTable returns a router for gin's or echo's list of routes, which is a slice or map of structs
// with a Method and a Path. It returns nil for anything else.
func newRouteTable(routes reflect.Value) router {
	if routes.Kind() != reflect.Slice && routes.Kind() != reflect.Map {
		return nil
	}
	byMethod := map[string]*routeNode{}
	for _, route := range routes.Seq2() {
		method, path := field(route, "Method"), field(route, "Path")
		if method.Kind() != reflect.String || path.Kind() != reflect.String {
			return nil
		}
		pattern := strings.ReplaceAll(path.String(), `\:`, ":")
		childAt(&byMethod, method.String()).add(path.String(), routeKey(method.String(), pattern))
	}
	return func(r *http.Request) string {
		for _, method := range [...]string{r.Method, echoAnyMethod} {
			for _, path := range [...]string{r.URL.Path, r.URL.RawPath} {
				if key := byMethod[method].match(path); key != "" {
					return key
				}
			}
		}
		return ""
	}
}

// A routeNode is a tree of path segments. In gin's and echo's patterns, ":" stands for the rest of a
// segment and "*" for the rest of the path. Both prefer literal text to ":", and that to "*".
type routeNode struct {
	key       string // of the route that ends here
	literals  map[string]*routeNode
	wildcards []wildcard // in order of preference
}

type wildcard struct {
	prefix string // the literal text before it in its segment
	kind   byte   // ':' or '*'
	next   *routeNode
}

func (n *routeNode) add(pattern, key string) {
	for segment := range strings.SplitSeq(strings.TrimPrefix(pattern, "/"), "/") {
		n = n.child(segment)
	}
	n.key = key
}

func (n *routeNode) child(segment string) *routeNode {
	at := strings.IndexAny(segment, ":*")
	if at < 0 || strings.Contains(segment, `\:`) {
		return childAt(&n.literals, strings.ReplaceAll(segment, `\:`, ":"))
	}
	w := wildcard{segment[:at], segment[at], new(routeNode)}
	i, found := slices.BinarySearchFunc(n.wildcards, w, func(a, b wildcard) int {
		return cmp.Or(len(b.prefix)-len(a.prefix), strings.Compare(a.prefix, b.prefix), cmp.Compare(b.kind, a.kind))
	})
	if !found {
		n.wildcards = slices.Insert(n.wildcards, i, w)
	}
	return n.wildcards[i].next
}

func childAt(nodes *map[string]*routeNode, name string) *routeNode {
	if *nodes == nil {
		*nodes = map[string]*routeNode{}
	}
	if (*nodes)[name] == nil {
		(*nodes)[name] = new(routeNode)
	}
	return (*nodes)[name]
}

// match returns the key of the best route for path, which is empty or starts with a slash. n may be nil.
func (n *routeNode) match(path string) string {
	if n == nil {
		return ""
	}
	if path == "" {
		return n.key
	}
	segment, _, _ := strings.Cut(path[1:], "/")
	rest := path[1+len(segment):]
	if key := n.literals[segment].match(rest); key != "" {
		return key
	}
	for _, w := range n.wildcards {
		var key string
		switch {
		case !strings.HasPrefix(segment, w.prefix):
		case w.kind == '*':
			key = w.next.key
		case len(segment) > len(w.prefix) || rest != "":
			key = w.next.match(rest)
		}
		if key != "" {
			return key
		}
	}
	return ""
}
