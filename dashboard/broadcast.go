package dashboard

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/internal/limit"
)

// A streamFrame is one tick of a feed, encoded for all its clients.
type streamFrame interface {
	// after gives what brings a client up to date, and moves its position.
	after(*position) update
}

// A position is what a client has been sent.
type position struct {
	interval time.Duration      // between its ticks
	sequence uint64             // of its last frame, or 0
	step     int64              // the time of its newest points of history
	names    [numLists][]string // of the records in its last frame
}

// A broadcast serves a source as server-sent events.
type broadcast[F streamFrame] struct {
	*endpoint[F]
	interval time.Duration
	// Clients count their ticks from epoch, so those with the same interval share each frame.
	epoch time.Time

	shutdownMu sync.Mutex
	shutdown   map[*http.Server]context.Context
}

func newBroadcast[F streamFrame](source feed.Source, interval time.Duration, encode func(string, *feed.Report, F) F) http.Handler {
	return &broadcast[F]{
		endpoint: newEndpoint(source, encode), interval: interval, epoch: time.Now(), shutdown: map[*http.Server]context.Context{},
	}
}

func (b *broadcast[F]) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	interval, err := b.intervalOf(r)
	if err != nil {
		http.Error(w, "seawall: "+err.Error(), http.StatusBadRequest)
		return
	}
	cache := b.join(w, r)
	if cache == nil {
		return
	}
	defer b.leave(cache)
	w.Header().Set("Content-Type", "text/event-stream;charset=UTF-8")
	w.Header().Set("Cache-Control", "no-cache, no-store, max-age=0, must-revalidate")
	w.Header().Set("Pragma", "no-cache")
	w.Header().Set("X-Accel-Buffering", "no") // or nginx holds records back
	if r.Method == http.MethodHead {
		return
	}

	c := openClient(b.serverContext(r), w)
	defer c.close()
	at, sent, maxAge := &position{interval: interval}, uint64(0), time.Duration(0)
	for {
		// The timer starts before the send, so a client that misses ticks catches up at once.
		nextTick := time.After(interval - time.Since(b.epoch)%interval)
		if frame, number := b.frame(cache, maxAge); number > sent {
			if sent = number; b.send(c, number, frame.after(at)) != nil {
				return
			}
		}
		maxAge = limit.MinFeedDelay / 2 // so that asking for many intervals cannot multiply the work
		select {
		case <-nextTick:
		case <-r.Context().Done():
			return
		case <-c.life.Done():
			return
		case <-b.source.Done():
			return
		}
	}
}

func (b *broadcast[F]) intervalOf(r *http.Request) (time.Duration, error) {
	text := r.URL.Query().Get("delay")
	if text == "" {
		return b.interval, nil
	}
	ms, err := strconv.ParseInt(text, 10, 32)
	if err != nil && !errors.Is(err, strconv.ErrRange) {
		return 0, fmt.Errorf("delay must be a number of milliseconds, not %.40q", text)
	}
	delay := (time.Duration(ms) * time.Millisecond).Round(limit.MinFeedDelay / 2)
	return min(max(delay, limit.MinFeedDelay), limit.MaxFeedDelay), nil
}

// serverContext ends when the request's server starts to shut down, which net/http does not tell handlers.
func (b *broadcast[F]) serverContext(r *http.Request) context.Context {
	server, ok := r.Context().Value(http.ServerContextKey).(*http.Server)
	if !ok {
		return context.Background()
	}
	b.shutdownMu.Lock()
	defer b.shutdownMu.Unlock()
	if b.shutdown[server] == nil {
		ctx, cancel := context.WithCancel(context.Background())
		server.RegisterOnShutdown(cancel)
		b.shutdown[server] = ctx
	}
	return b.shutdown[server]
}
