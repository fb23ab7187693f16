package dashboard

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seawall-go/seawall/internal/limit"
	"github.com/seawall-go/seawall/stream/rx"
)

// A frame is one report, encoded for every client.
type frame interface {
	// after is what to send a client whose last frame was old, which is nil for a new client.
	after(old frame) []byte
}

// A format is what sets one feed apart from the other.
type format struct {
	interval time.Duration
	greeting func(audience) []byte
	encode   func(cluster string, r *Report, previous frame) frame
}

// An audience is the clients that asked for the same thing, and so share a ticker.
type audience struct {
	cluster string
	delay   time.Duration
}

// A broadcast serves a source in one format. It holds nothing, and runs nothing, while it has no clients.
type broadcast struct {
	source Source
	format format

	mu       sync.Mutex
	clients  int
	presses  map[string]*press // by cluster
	runs     map[audience]*run
	shutdown map[*http.Server]context.Context
}

// A press makes the frames of one cluster.
type press struct {
	make    func(previous frame) frame
	clients int // guarded by feed.mu

	started atomic.Uint64 // frames begun
	mu      sync.Mutex
	last    edition
}

// An edition is a frame, and its place among the others from its press.
type edition struct {
	frame
	number uint64
	began  time.Time
}

// A run delivers an edition to an audience on each tick.
type run struct {
	stop      context.CancelFunc
	mailboxes map[chan edition]struct{} // guarded by feed.mu; each holds only the newest edition
}

func newFeed(source Source, format format) *broadcast {
	return &broadcast{
		source: source, format: format,
		presses: map[string]*press{}, runs: map[audience]*run{}, shutdown: map[*http.Server]context.Context{},
	}
}

func (f *broadcast) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	who, status, err := f.audienceOf(r)
	if err != nil {
		http.Error(w, "seawall: "+err.Error(), status)
		return
	}
	if r.Method == http.MethodHead {
		setStreamHeaders(w.Header())
		return
	}
	mailbox := make(chan edition, 1)
	press := f.join(who, mailbox)
	if press == nil {
		w.Header().Set("Retry-After", "5")
		http.Error(w, fmt.Sprintf("seawall: the limit is %d clients of a feed", limit.FeedClients), http.StatusServiceUnavailable)
		return
	}
	defer f.leave(who, mailbox)

	c := openClient(f.serverContext(r), w)
	defer c.close()
	last := press.fresh()
	for err = c.send(f.format.greeting(who), last.after(nil)); err == nil; {
		select {
		case next := <-mailbox:
			if next.number > last.number {
				err, last = c.send(next.after(last.frame)), next
			}
		case <-r.Context().Done():
			return
		case <-c.server.Done():
			return
		case <-f.source.Done():
			return
		}
	}
}

func (f *broadcast) audienceOf(r *http.Request) (_ audience, status int, _ error) {
	query := r.URL.Query()
	who := audience{delay: f.format.interval}
	if text := query.Get("delay"); text != "" {
		ms, err := strconv.ParseInt(text, 10, 32)
		if err != nil && !errors.Is(err, strconv.ErrRange) {
			return who, http.StatusBadRequest, fmt.Errorf("delay must be a number of milliseconds, not %.40q", text)
		}
		delay := (time.Duration(ms) * time.Millisecond).Round(limit.MinFeedDelay / 2)
		who.delay = min(max(delay, limit.MinFeedDelay), limit.MaxFeedDelay)
	}
	if fleet, ok := f.source.(Fleet); ok {
		if who.cluster = query.Get("cluster"); who.cluster != "" && fleet.Report(who.cluster) == nil {
			return who, http.StatusNotFound, fmt.Errorf("there is no cluster %.40q", who.cluster)
		}
	}
	return who, 0, nil
}

// join returns nil if the feed is full.
func (f *broadcast) join(who audience, mailbox chan edition) *press {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.clients >= limit.FeedClients {
		return nil
	}
	p := f.presses[who.cluster]
	if p == nil {
		p = &press{make: func(previous frame) frame {
			return f.format.encode(who.cluster, sampleCluster(f.source, who.cluster), previous)
		}}
		f.presses[who.cluster] = p
	}
	if f.runs[who] == nil {
		f.runs[who] = f.start(p, who.delay)
	}
	f.clients++
	p.clients++
	f.runs[who].mailboxes[mailbox] = struct{}{}
	return p
}

func (f *broadcast) leave(who audience, mailbox chan edition) {
	f.mu.Lock()
	defer f.mu.Unlock()
	r, p := f.runs[who], f.presses[who.cluster]
	if delete(r.mailboxes, mailbox); len(r.mailboxes) == 0 {
		r.stop()
		delete(f.runs, who)
	}
	if p.clients--; p.clients == 0 {
		delete(f.presses, who.cluster)
	}
	f.clients--
}

func (f *broadcast) start(p *press, delay time.Duration) *run {
	ctx, stop := context.WithCancel(context.Background())
	r := &run{stop: stop, mailboxes: map[chan edition]struct{}{}}
	// The first sample comes at once, when the client that started the run is making its own.
	rx.Tick(ctx, delay, time.Now).Skip(1).DoOnNext(func(any) {
		next := p.recent()
		f.mu.Lock()
		defer f.mu.Unlock()
		for mailbox := range r.mailboxes {
			select {
			case <-mailbox:
			default:
			}
			mailbox <- next
		}
	})
	return r
}

// serverContext ends when the request's server starts to shut down, which net/http does not tell handlers.
func (f *broadcast) serverContext(r *http.Request) context.Context {
	server, ok := r.Context().Value(http.ServerContextKey).(*http.Server)
	if !ok {
		return context.Background()
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.shutdown[server] == nil {
		ctx, cancel := context.WithCancel(context.Background())
		server.RegisterOnShutdown(cancel)
		f.shutdown[server] = ctx
	}
	return f.shutdown[server]
}

// fresh is an edition begun after it was asked for. Clients that arrive together share one.
func (p *press) fresh() edition {
	before := p.started.Load()
	return p.edition(func(last edition) bool { return last.number > before })
}

// recent lets audiences share editions, so that asking for many delays cannot multiply the work.
func (p *press) recent() edition {
	return p.edition(func(last edition) bool { return time.Since(last.began) < limit.MinFeedDelay/2 })
}

func (p *press) edition(good func(last edition) bool) edition {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !good(p.last) {
		number, began := p.started.Add(1), time.Now()
		p.last = edition{p.make(p.last.frame), number, began}
	}
	return p.last
}
