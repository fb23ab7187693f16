package seawallhttp

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
)

// anyRoute is the key for requests whose route is not known.
const anyRoute = "(any route)"

// wrappedKey is the key of a request that Wrap serves. It is empty if next is a ServeMux that will answer r itself.
func (m *Middleware) wrappedKey(next http.Handler, w http.ResponseWriter, r *http.Request) string {
	if key := m.named(r); key != "" {
		return key
	}
	if mux, ok := next.(*http.ServeMux); ok {
		return muxPattern(mux, r)
	}
	// A pattern that ends in a star is where chi has mounted another router. Under echo, Wrap cannot see errors.
	if _, echo := w.(interface{ Before(func()) }); m.name == nil && (r.Pattern == "" || strings.HasSuffix(r.Pattern, "*") || echo) {
		m.advice.Do(func() {
			m.logger.Warn("seawall: the middleware cannot know the routes of this handler, so they are not guarded one by one",
				"handler", fmt.Sprintf("%T", next), "fix", "wrap the http.ServeMux itself, or write one of "+
					"router.Use(seawallhttp.Chi(middleware, chi.RouteContext)), "+
					"router.Use(seawallhttp.Gin[*gin.Context](middleware)) and "+
					"e.Use(seawallhttp.Echo(middleware, echo.WrapMiddleware)), or set MiddlewareOptions.Name")
		})
	}
	return cmp.Or(r.Pattern, anyRoute)
}

// routedKey is the key of a request whose router has given its pattern, or "" if no route matches.
func (m *Middleware) routedKey(r *http.Request, pattern string) string {
	if key := m.named(r); key != "" {
		return key
	}
	if pattern == "" {
		return anyRoute
	}
	switch r.Method {
	case http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete,
		http.MethodOptions, http.MethodConnect, http.MethodTrace, "QUERY":
		return r.Method + " " + pattern
	default:
		return pattern // so that clients cannot invent keys
	}
}

// named is the key that the user's Name gives, if any.
func (m *Middleware) named(r *http.Request) string {
	if m.name == nil {
		return ""
	}
	return m.name(r)
}

func muxPattern(mux *http.ServeMux, r *http.Request) string {
	_, pattern := mux.Handler(r)
	if r.Method == http.MethodConnect && pattern == r.URL.Path+"/" {
		return "" // for this redirect the mux gives the client's own path as the pattern
	}
	return pattern
}
