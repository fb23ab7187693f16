// Package proxy is the reverse proxy behind "seawall proxy": routes, each guarded by a command.
package proxy

import (
	"net/http"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/config"
	"github.com/seawall-go/seawall/internal/limit"
	"github.com/seawall-go/seawall/internal/serving"
)

// A Proxy is an [http.Handler] that forwards each request along its route. It is safe for concurrent use.
type Proxy struct {
	engine    *seawall.Engine
	own       seawall.Config
	transport *http.Transport
	buffers   BufferPool
	replays   *semaphore.Weighted // bytes of request bodies in memory
	table     atomic.Pointer[table]
	draining  chan struct{}
}

// New returns a proxy with no routes. Their commands will be defined in eng, each with the Config own.
func New(eng *seawall.Engine, own seawall.Config) *Proxy {
	p := &Proxy{
		engine: eng, own: own, transport: NewTransport(),
		replays: semaphore.NewWeighted(limit.TotalReplayBytes), draining: make(chan struct{}),
	}
	p.table.Store(new(table))
	return p
}

// SetRoutes replaces the routes, or on an error changes nothing. A route that keeps its name keeps its
// command, and requests under way finish as they began. Calls to it must not overlap.
func (p *Proxy) SetRoutes(routes []config.Route) error {
	old, next := p.table.Load(), newTable()
	for _, r := range routes {
		route, err := p.newRoute(r, old.commands[r.Name])
		if err != nil {
			p.removeCommands(next, old)
			return err
		}
		next.add(route)
	}
	p.table.Store(next)
	p.removeCommands(old, next)
	return nil
}

// removeCommands takes from's commands out of the engine, unless keep has them too.
func (p *Proxy) removeCommands(from, keep *table) {
	for name := range from.commands {
		if keep.commands[name] == nil {
			p.engine.Remove(name)
		}
	}
}

// Drain ends the event streams, which would otherwise hold up a shutdown. Call it once.
func (p *Proxy) Drain() { close(p.draining) }

// Close closes the idle connections to upstreams.
func (p *Proxy) Close() { p.transport.CloseIdleConnections() }

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	route := p.table.Load().match(r)
	switch {
	case r.Method == http.MethodConnect:
		http.Error(w, "Not Implemented: this is not a forward proxy", http.StatusNotImplemented)
	case route == nil:
		http.Error(w, "Not Found: no route matches", http.StatusNotFound)
	case route.confined() && climbs(r.URL.Path):
		http.Error(w, `Bad Request: the path has a ".." segment`, http.StatusBadRequest)
	case r.ContentLength == 0:
		route.ServeHTTP(w, r)
	default:
		p.serveUpload(route, w, r)
	}
	serving.SkipBody(w, r)
}
