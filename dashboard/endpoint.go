package dashboard

import (
	"bufio"
	"context"
	"fmt"
	"iter"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/internal/limit"
)

// A report of many commands is slow to make, so clients share it for a time that grows with its size.
// That keeps an endpoint to a fraction of a core, however often it is asked.
const (
	manyCommands    = 500
	reusePerCommand = 40 * time.Microsecond
	maxReuse        = 2 * time.Second
)

// An endpoint is what the clients of one path share: frames, which are reports encoded as an F, and
// the limits on their number and memory. It holds no frame, and runs nothing, while it has no clients.
type endpoint[F any] struct {
	source feed.Source
	// encode gets the cluster's last frame, or the zero F.
	encode func(cluster string, r *feed.Report, previous F) F

	frames  atomic.Uint64 // how many have been begun
	backlog backlog
	buffers sync.Pool

	mu      sync.Mutex
	clients int
	caches  map[string]*frameCache[F] // by cluster
}

// A frameCache holds the newest frame of one cluster.
type frameCache[F any] struct {
	cluster string
	clients int // guarded by endpoint.mu

	mu     sync.Mutex
	frame  F
	number uint64 // from endpoint.frames; 0 before the first
	began  time.Time
	reuse  atomic.Pointer[time.Time] // until when every client gets this frame
}

// An update is bytes for one client. They belong to a frame, of which they keep size bytes in memory.
type update struct {
	parts iter.Seq[[]byte]
	size  int
}

func newEndpoint[F any](source feed.Source, encode func(string, *feed.Report, F) F) *endpoint[F] {
	e := &endpoint[F]{source: source, encode: encode, caches: map[string]*frameCache[F]{}}
	e.buffers.New = func() any { return bufio.NewWriterSize(nil, writeBytes/2) }
	return e
}

// join admits a client, who must then leave. If it cannot, it answers the request and returns nil.
func (e *endpoint[F]) join(w http.ResponseWriter, r *http.Request) *frameCache[F] {
	var cluster string
	if fleet, ok := e.source.(feed.Fleet); ok {
		if cluster = r.URL.Query().Get("cluster"); cluster != "" && fleet.Report(cluster) == nil {
			http.Error(w, fmt.Sprintf("seawall: there is no cluster %.40q", cluster), http.StatusNotFound)
			return nil
		}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.clients >= limit.FeedClients {
		w.Header().Set("Retry-After", "5")
		http.Error(w, fmt.Sprintf("seawall: the limit is %d clients of a feed", limit.FeedClients), http.StatusServiceUnavailable)
		return nil
	}
	cache := e.caches[cluster]
	if cache == nil {
		cache = &frameCache[F]{cluster: cluster}
		cache.reuse.Store(new(time.Time))
		e.caches[cluster] = cache
	}
	e.clients++
	cache.clients++
	return cache
}

func (e *endpoint[F]) leave(cache *frameCache[F]) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.clients--
	cache.clients--
	e.dropIfUnused(cache)
}

// dropIfUnused forgets a cache that has no clients, once its frame is too old to reuse. e.mu is held.
func (e *endpoint[F]) dropIfUnused(cache *frameCache[F]) {
	switch wait := time.Until(*cache.reuse.Load()); {
	case cache.clients > 0 || e.caches[cache.cluster] != cache:
	case wait <= 0:
		delete(e.caches, cache.cluster)
	default:
		time.AfterFunc(wait, func() {
			e.mu.Lock()
			defer e.mu.Unlock()
			e.dropIfUnused(cache)
		})
	}
}

// frame gives a frame that was begun less than maxAge before the call, and its number. Clients that
// ask together share one.
func (e *endpoint[F]) frame(cache *frameCache[F], maxAge time.Duration) (F, uint64) {
	asked, begunBefore := time.Now(), e.frames.Load()
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if cache.number > begunBefore || asked.Sub(cache.began) < maxAge || asked.Before(*cache.reuse.Load()) {
		return cache.frame, cache.number
	}
	cache.number, cache.began = e.frames.Add(1), time.Now()
	r := sampleCluster(e.source, cache.cluster)
	cache.frame = e.encode(cache.cluster, r, cache.frame)
	if n := len(r.Commands) + len(r.Targets); n >= manyCommands {
		cache.reuse.Store(new(time.Now().Add(min(time.Duration(n)*reusePerCommand, maxReuse))))
	}
	return cache.frame, cache.number
}

// send writes an update from the frame with that number.
func (e *endpoint[F]) send(c *client, number uint64, u update) error {
	defer e.backlog.hold(number, u.size, c)()
	buffer := e.buffers.Get().(*bufio.Writer)
	defer e.buffers.Put(buffer)
	return c.send(buffer, u.parts)
}

// serveJSON answers with one document, whose parts and size in memory come from a fresh frame.
func (e *endpoint[F]) serveJSON(w http.ResponseWriter, r *http.Request, document func(F) (parts [][]byte, size int)) {
	cache := e.join(w, r)
	if cache == nil {
		return
	}
	defer e.leave(cache)
	frame, number := e.frame(cache, 0)
	parts, size := document(frame)
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Content-Length", strconv.Itoa(totalLength(parts))) // so that a dropped client sees an error
	c := openClient(context.Background(), w)
	defer c.close()
	_ = e.send(c, number, update{slices.Values(parts), size}) // fails only if the client has left or stalled
}

func totalLength(parts [][]byte) (n int) {
	for _, part := range parts {
		n += len(part)
	}
	return n
}
