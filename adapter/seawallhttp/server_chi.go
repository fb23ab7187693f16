package seawallhttp

import (
	"cmp"
	"context"
	"net/http"
	"path"
	"reflect"
	"strings"
	"sync"
)

// chiContext is what is used here of *chi.Context, which holds the progress of routing one request.
type chiContext[C any] interface {
	*C
	RoutePattern() string
	Reset()
}

// Chi returns m as a middleware for a chi router, sub-router or group:
//
//	router.Use(seawallhttp.Chi(m, chi.RouteContext))
func Chi[C any, P chiContext[C]](m *Middleware, routeContext func(context.Context) P) func(http.Handler) http.Handler {
	routesField, _ := reflect.TypeFor[C]().FieldByName("Routes")
	pathField, _ := reflect.TypeFor[C]().FieldByName("RoutePath")
	scratches := sync.Pool{New: func() any { return P(new(C)) }}

	// chi runs a router's middleware before it routes, so this asks which route it is going to choose.
	pattern := func(r *http.Request) string {
		state := routeContext(r.Context())
		soFar := state.RoutePattern()
		if state == nil || soFar != "" && !strings.HasSuffix(soFar, "*") {
			return soFar // routing is over, as under With or Group
		}
		fields := reflect.ValueOf(state).Elem()
		router := fields.FieldByIndex(routesField.Index).Interface().(interface{ Match(P, string, string) bool })
		target := cmp.Or(r.URL.RawPath, r.URL.Path, "/")
		if soFar == "" {
			target = cmp.Or(fields.FieldByIndex(pathField.Index).String(), target) // which a middleware may have changed
		}
		scratch := scratches.Get().(P)
		defer scratches.Put(scratch)
		matches := func(method string) bool {
			if scratch.Reset(); router.Match(scratch, method, target) {
				return true
			}
			scratch.Reset()
			return router.Match(scratch, method, path.Clean(target)) // as after StripSlashes or CleanPath
		}
		if matches(r.Method) || r.Method == http.MethodHead && matches(http.MethodGet) { // as after GetHead
			return scratch.RoutePattern()
		}
		return ""
	}

	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			m.serve(m.routedKey(r, pattern(r)), next, w, r)
		})
	}
}
