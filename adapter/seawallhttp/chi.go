package seawallhttp

import (
	"context"
	"net/http"
	"reflect"
	"strings"
	"sync"
)

// chiState is what is used here of *chi.Context, which holds the progress of routing one request.
type chiState interface {
	RoutePattern() string
	Reset()
}

// A chiMatcher asks a chi router which route it would choose.
type chiMatcher struct {
	call   reflect.Value // its method Match(*chi.Context, method, path string) bool
	states sync.Pool
}

// newChiMatcher returns nil unless routes is a chi router.
func newChiMatcher(routes reflect.Value) *chiMatcher {
	call := routes.MethodByName("Match")
	if !call.IsValid() || call.Type().NumIn() != 3 || !call.Type().In(0).Implements(reflect.TypeFor[chiState]()) {
		return nil
	}
	return &chiMatcher{call, sync.Pool{New: func() any { return reflect.New(call.Type().In(0).Elem()).Interface() }}}
}

func (c *chiMatcher) match(method, path string) string {
	state := c.states.Get().(chiState)
	defer c.states.Put(state)
	state.Reset()
	if !c.call.Call([]reflect.Value{reflect.ValueOf(state), reflect.ValueOf(method), reflect.ValueOf(path)})[0].Bool() {
		return ""
	}
	return routeKey(method, state.RoutePattern())
}

// enclosingChi returns the chi router that is serving the request with this context, or nil.
func enclosingChi(ctx context.Context) router {
	key := chiContextKey(ctx)
	if key == nil {
		return nil
	}
	var matchers sync.Map // by outermost router, since a sub-router can be mounted in several
	return func(r *http.Request) string {
		state, ok := r.Context().Value(key).(chiState)
		if !ok {
			return r.Pattern
		}
		soFar := state.RoutePattern()
		if soFar != "" && !strings.HasSuffix(soFar, "*") {
			return routeKey(r.Method, soFar) // routing is over, as under With or Group
		}
		fields := reflect.ValueOf(state).Elem()
		routes := fields.FieldByName("Routes").Interface()
		matcher, ok := matchers.Load(routes)
		if !ok {
			matcher, _ = matchers.LoadOrStore(routes, newChiMatcher(reflect.ValueOf(routes)))
		}
		path := escapedPath(r)
		if changed := fields.FieldByName("RoutePath").String(); changed != "" && soFar == "" {
			path = changed // by a middleware such as StripSlashes
		}
		return matcher.(*chiMatcher).match(r.Method, path)
	}
}

// chiContextKey returns chi.RouteCtxKey if ctx has a value for it, and otherwise nil.
//
// Reflection can see the types of a context's values, but cannot take out a key. So this makes an empty
// router of the type that it sees, and stops it when it asks a context for that key.
func chiContextKey(ctx context.Context) (key any) {
	for link := reflect.ValueOf(ctx); link.IsValid(); link = field(link, "Context") {
		routes := target(field(link, "val", "Routes"))
		if !routes.IsValid() {
			continue
		}
		if empty := reflect.New(routes.Type()); newChiMatcher(empty) != nil {
			defer func() { _ = recover() }()
			empty.MethodByName("With").Call(nil) // without this it answers 404 at once
			empty.Interface().(http.Handler).ServeHTTP(nil, new(http.Request).WithContext(keyTrap{ctx, &key}))
		}
	}
	return nil
}

// A keyTrap is a context that notes the first key that it is asked for, and panics.
type keyTrap struct {
	context.Context
	key *any
}

func (t keyTrap) Value(key any) any {
	*t.key = key
	panic(http.ErrAbortHandler)
}
