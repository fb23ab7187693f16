// Package outbound sends an HTTP request through net/http, and corrects how net/http uses connections.
//
//   - One request's cancellation does not fail the next on its connection: see handover.go.
//   - A request whose connection drops is sent again once, and not on every idle connection: see trip.go.
//   - A request that the server never processed is sent again, even if its body is a stream: see body.go.
//   - A request that cannot be repeated avoids a connection that the server may be closing: see idle.go.
//   - An HTTP/2 connection that has fallen silent gets no more requests: see silent.go.
//
// It works through [net/http/httptrace], so it suits any base transport that ends in net/http's. With any
// other base it does nothing.
package outbound

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seawall-go/seawall/internal/limit"
)

// A Sender remembers what the connections to each host have shown. Its zero value is ready, and it is
// safe for concurrent use.
type Sender struct {
	hosts    sync.Map // of *host, by the URL's host; only those with something to remember
	numHosts atomic.Int64
	recorded atomic.Int64 // bytes of request bodies in memory
}

// A host is what a Sender knows of one host's connections.
type host struct {
	mu sync.Mutex

	foundOpen time.Duration // the longest that a connection has been idle, and was still open
	idleLimit time.Duration // the longest that one is safe to use, if the server has shown that
	limitEnds time.Time     // when idleLimit is forgotten

	answered time.Time // the last answer over HTTP/2
	retired  time.Time // when an HTTP/2 connection was last retired
}

// known returns nil if there is nothing to remember of the host.
func (s *Sender) known(name string) *host {
	h, _ := s.hosts.Load(name)
	found, _ := h.(*host)
	return found
}

func (s *Sender) host(name string) *host {
	if h := s.known(name); h != nil {
		return h
	}
	if s.numHosts.Add(1) > limit.OutboundHosts {
		s.hosts.Clear()
		s.numHosts.Store(0)
	}
	h, _ := s.hosts.LoadOrStore(name, new(host))
	return h.(*host)
}

// Send sends req through base with the context ctx, as [http.RoundTripper] does. The caller supplies a new
// trip, which can be part of a larger allocation. Either ctx must end, or [Trip.End] must be called.
func (s *Sender) Send(ctx context.Context, t *Trip, base http.RoundTripper, req *http.Request) (*http.Response, error) {
	t.sender, t.ctx.Context, t.ctx.trip = s, ctx, t
	t.req = *req.WithContext(&t.ctx)
	if req.Body != nil && req.Body != http.NoBody && req.GetBody == nil {
		t.body = &body{source: req.Body, trip: t}
		t.req.GetBody = t.body.rewind
		t.req.Body, _ = t.body.rewind() // nothing has been read
	}

	resp, err := base.RoundTrip(&t.req)
	if t.ctx.handover.Load() != nil {
		resp, err = t.finish(base, resp, err)
	}
	t.body.settle()
	if err != nil {
		t.End()
		return nil, err
	}
	if resp != nil && resp.Request != nil && resp.Request.Context() == &t.ctx {
		resp.Request = req
	}
	return resp, nil
}

// finish follows a round trip that may have used a connection.
func (t *Trip) finish(base http.RoundTripper, resp *http.Response, err error) (*http.Response, error) {
	for err != nil && t.mayRepeat(err) {
		again := t.req
		if again.Body != nil && again.Body != http.NoBody {
			var lost error
			if again.Body, lost = again.GetBody(); lost != nil {
				break
			}
		}
		resp, err = base.RoundTrip(&again)
	}
	t.ctx.handover.Load().returned.Store(true)

	t.mu.Lock()
	t.stopConnecting()
	last, stopped := t.last, t.stopped
	t.mu.Unlock()
	switch {
	case last.conn == nil || resp == nil && err == nil:
	case err == nil && last.http1:
		t.learnKeepAlive(resp.Header)
	case err == nil:
		t.noteAnswer()
	case last.http1:
		t.learnFromLoss(last)
	default:
		t.retireIfSilent(base, last)
	}
	if err != nil && stopped != nil {
		return nil, stopped
	}
	return resp, err
}
