package seawallhttp

import (
	"context"
	"net/http"
	"reflect"
	"time"
)

// echoPatience is how long a call stays open for echo's error handler, if its request lasts that long.
const echoPatience = time.Second

// echoResponse is how *echo.Response is recognized.
type echoResponse interface {
	Before(func())
	After(func())
}

// echoResponseIn returns nil unless w is echo's writer, or wraps it.
func echoResponseIn(w http.ResponseWriter) echoResponse {
	for {
		switch outer := w.(type) {
		case echoResponse:
			return outer
		case interface{ Unwrap() http.ResponseWriter }:
			w = outer.Unwrap()
		default:
			return nil
		}
	}
}

// enclosingEcho returns the router that made response. Echo calls Wrap for each request, so the table of
// its routes is kept in m.
func (m *Middleware) enclosingEcho(response echoResponse) router {
	server := field(reflect.ValueOf(response), "echo")
	if server.Kind() != reflect.Pointer { // it is echo 5, which puts the route in the request
		return func(r *http.Request) string { return routeKey(r.Method, r.Pattern) }
	}
	type known struct {
		router router
		server reflect.Value // so that no other server can get its address
	}
	found, ok := m.echoes.Load(server.Pointer())
	if !ok {
		found, _ = m.echoes.LoadOrStore(server.Pointer(), known{newRouteTable(field(server, "router", "routes")), server})
	}
	return found.(known).router
}

// awaitEcho keeps the call open after a handler that wrote nothing. If that returned an error, echo
// writes its status to w once every middleware has returned. Otherwise the call ends with the request.
func (w *responseWriter) awaitEcho() {
	w.awaited = true
	w.lease.Commit()
	ctx, cancel := context.WithTimeout(w.parent, echoPatience)
	context.AfterFunc(ctx, func() {
		cancel()
		_ = w.call.End(nil)
		w.lease.Release()
	})
}
