// Package proxy is the reverse proxy behind "seawall proxy": routes, each guarded by a command.
//
// The table finds a request's route. An exchange then rewrites the request, sends it through the route's
// [seawallhttp.Transport], and relays the answer.
package proxy

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/config"
	"github.com/seawall-go/seawall/internal/inbound"
	"github.com/seawall-go/seawall/internal/limit"
)

// Options configure a [Proxy].
type Options struct {
	// Config is what each route's command is defined with.
	Config seawall.Config
	// Stalls is shared with the listeners. It is required.
	Stalls *inbound.Stalls
	// Internal says that the clients are our own, and so are the upstreams of routes that do not say otherwise.
	Internal bool
	// AccessLog gets a record for each request. Default: none.
	AccessLog *slog.Logger
	// Resolver looks up the routes whose replicas come from DNS. Default: the system's.
	Resolver *net.Resolver
}

// A Proxy is an [http.Handler] that forwards each request along its route. It is safe for concurrent use.
type Proxy struct {
	engine    *seawall.Engine
	hidden    *seawall.Engine // has the commands of unguarded routes, which refuse nothing and show nowhere
	options   Options
	secret    string              // random, and shown only in hashes, as in the Via header
	upstreams *upstreams          // of the routes that have no settings for their connections
	replays   *semaphore.Weighted // bytes of request bodies in memory
	table     atomic.Pointer[table]
}

// New returns a proxy with no routes. Their commands will be defined in eng.
func New(eng *seawall.Engine, options Options) *Proxy {
	p := &Proxy{
		engine: eng, options: options, secret: rand.Text(), upstreams: newUpstreams(options.Stalls, config.Route{}, nil),
		hidden:  seawall.New(&seawall.Options{Logger: slog.New(slog.DiscardHandler)}),
		replays: semaphore.NewWeighted(limit.TotalReplayBytes),
	}
	p.table.Store(newTable())
	return p
}

// SetRoutes replaces the routes, or on an error changes nothing. A route that keeps its name keeps its
// command, and requests under way finish as they began. Calls to it must not overlap.
func (p *Proxy) SetRoutes(routes []config.Route) error {
	old, next := p.table.Load(), newTable()
	for _, r := range routes {
		route, err := p.newRoute(r, old.named[r.Name])
		if err != nil {
			p.retire(next, old)
			return err
		}
		next.add(route)
	}
	if err := connectReplicas(next, old); err != nil {
		p.retire(next, old)
		return err
	}
	p.table.Store(next)
	p.retire(old, next)
	return nil
}

// Check reports a route whose TLS files or replicas cannot be used.
func Check(r config.Route, log *slog.Logger) error {
	_, err := loadTLS(r.TLS, log)
	if err = cmp.Or(err, checkReplicas(r)); err != nil {
		return fmt.Errorf("route %q: %w", r.Name, err)
	}
	return nil
}

// retire frees what from's routes hold, unless keep's hold it too.
func (p *Proxy) retire(from, keep *table) {
	for name, r := range from.named {
		r.closeReplicas(keep.named[name])
		if kept := keep.named[name]; kept == nil || kept.command != r.command {
			r.command.Engine().Remove(name)
		}
		if r.upstreams != p.upstreams {
			r.upstreams.closeIdle()
		}
	}
}

// Close removes the routes, and closes the idle connections to upstreams.
func (p *Proxy) Close() {
	p.retire(p.table.Swap(newTable()), newTable())
	p.upstreams.closeIdle()
	p.hidden.Close()
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	route := p.table.Load().match(r)
	if p.options.AccessLog != nil {
		logged := newLoggedWriter(w, r)
		defer logged.log(p.options.AccessLog, route)
		w = logged
	}
	x := &exchange{proxy: p, route: route, w: w, in: r, protocol: protocolOf(r)}
	if r.ContentLength != 0 {
		x.body = inbound.NewBody(w, r)
	}
	defer x.finish()

	switch {
	case r.Method == http.MethodConnect:
		x.reject(http.StatusNotImplemented, "this is not a forward proxy")
	case route == nil:
		x.reject(http.StatusNotFound, "no route matches")
	case strings.Contains(r.RequestURI, " "): // from HTTP/2, and it would end the target in an HTTP/1 request line
		x.reject(http.StatusBadRequest, "the path or query has a space")
	case route.confined() && climbs(r.URL.Path):
		x.reject(http.StatusBadRequest, `the path has a ".." segment`)
	case route.forwarded(r):
		route.warn("the route is a loop: its upstream leads back to this proxy")
		x.reject(http.StatusLoopDetected, "the route's upstream leads back to this proxy")
	case !printable(upgradeOf(r.Header)):
		x.reject(http.StatusBadRequest, "the Upgrade header is broken")
	default:
		x.forward()
	}
}
