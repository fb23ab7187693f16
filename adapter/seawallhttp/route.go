package seawallhttp

import (
	"cmp"
	"net/http"
	"reflect"
	"sync"
)

// anyRoute is the key for requests whose route is not known.
const anyRoute = "(any route)"

// A router returns the key of the route that will serve a request, or "" if it knows none.
//
// A command must admit a request before the real router has seen it, and this package imports no
// router. So chi.go, echo.go and gin.go recognize each by its shape, through reflection. If a release
// of one changes that shape, its requests get the key anyRoute.
type router func(*http.Request) string

// A mount is one use of [Middleware.Wrap]. It finds the router that it stands outside or inside.
type mount struct {
	middleware *Middleware
	next       http.Handler

	once   sync.Once // at the first request, since routes may be added after Wrap
	router router    // nil if there is none
}

// key is empty if next is a ServeMux that will answer r itself.
func (m *mount) key(w http.ResponseWriter, r *http.Request) string {
	if key := m.middleware.named(r); key != "" {
		return key
	}
	if mux, ok := m.next.(*http.ServeMux); ok {
		return muxPattern(mux, r)
	}
	m.once.Do(func() { m.router = m.findRouter(w, r) })
	if m.router != nil {
		return cmp.Or(m.router(r), anyRoute)
	}
	return cmp.Or(r.Pattern, anyRoute)
}

// named is the key that the user's Name gives, if any.
func (m *Middleware) named(r *http.Request) string {
	if m.name == nil {
		return ""
	}
	return m.name(r)
}

func (m *mount) findRouter(w http.ResponseWriter, r *http.Request) router {
	if _, plain := m.next.(http.HandlerFunc); !plain {
		if found := routerOf(reflect.ValueOf(m.next)); found != nil {
			return found
		}
	}
	if response := echoResponseIn(w); response != nil {
		return m.middleware.enclosingEcho(response)
	}
	return enclosingChi(r.Context())
}

// routerOf returns nil unless handler is a whole chi, gin or echo router.
func routerOf(handler reflect.Value) router {
	if chi := newChiMatcher(handler); chi != nil {
		return func(r *http.Request) string { return chi.match(r.Method, escapedPath(r)) }
	}
	if inner := result(handler.MethodByName("Router")); inner.IsValid() {
		handler = inner // echo's
	}
	return newRouteTable(result(handler.MethodByName("Routes")))
}

func muxPattern(mux *http.ServeMux, r *http.Request) string {
	_, pattern := mux.Handler(r)
	if r.Method == http.MethodConnect && pattern == r.URL.Path+"/" {
		return "" // for this redirect the mux gives the client's own path as the pattern
	}
	return pattern
}

// routeKey joins a method and a pattern as a ServeMux pattern does. It leaves out a method that is not
// standard, so that clients cannot invent keys.
func routeKey(method, pattern string) string {
	if pattern == "" {
		return ""
	}
	switch method {
	case http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete,
		http.MethodOptions, http.MethodConnect, http.MethodTrace, "QUERY":
		return method + " " + pattern
	default:
		return pattern
	}
}

// escapedPath is the path by which chi and echo route.
func escapedPath(r *http.Request) string { return cmp.Or(r.URL.RawPath, r.URL.Path, "/") }

// The helpers below return the zero Value when they do not find what they are asked for.

// result calls a method that takes nothing and returns one value.
func result(method reflect.Value) reflect.Value {
	if !method.IsValid() || method.Type().NumIn() != 0 || method.Type().NumOut() != 1 {
		return reflect.Value{}
	}
	v := method.Call(nil)[0]
	if !target(v).IsValid() {
		return reflect.Value{}
	}
	return v
}

// field follows a path of struct fields from v.
func field(v reflect.Value, path ...string) reflect.Value {
	for _, name := range path {
		if v = target(v); v.Kind() != reflect.Struct {
			return reflect.Value{}
		}
		found, ok := v.Type().FieldByName(name)
		if !ok {
			return reflect.Value{}
		}
		v, _ = v.FieldByIndexErr(found.Index) // it fails at a nil embedded pointer
	}
	return v
}

// target follows pointers and interfaces.
func target(v reflect.Value) reflect.Value {
	for v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	return v
}
