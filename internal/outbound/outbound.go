// Package outbound sends an HTTP request through net/http, and corrects how net/http uses connections.
//
//   - One request's cancellation does not fail another on its connection: see handover.go.
//   - A request whose connection drops is sent again once, and not on every idle connection: see progress.go.
//   - A request that the server never processed is sent again, even if its body is a stream: see body.go.
//   - A request that cannot be repeated avoids a connection that the server may be closing: see idle.go.
//   - An HTTP/2 connection that has fallen silent gets no more requests: see silent.go.
//
// It works through [net/http/httptrace], so it suits any base transport that ends in net/http's. With any
// other base it does nothing.
package outbound

import (
	"cmp"
	"context"
	"errors"
	"net"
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

	mu        sync.Mutex             // taken after a trip's
	answering map[*progress]net.Conn // see handover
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

// A Direct base hands each request to net/http, and does not use its GetBody. Any other wrapper of an
// [http.Transport] might take GetBody for a way to copy the body, so a streamed body shows it none.
type Direct struct {
	http.RoundTripper
	OnlyHTTP1 bool    // so the protocol need not be learned from each request's headers
	Shared    *Sender // unless nil, it knows the base's connections for all the senders that use them
}

// Send sends the trip's request through base, as [http.RoundTripper] does. Afterwards the request's context must
// end, or [Trip.End] must be called.
func (s *Sender) Send(t *Trip, base http.RoundTripper) (*http.Response, error) {
	direct, isDirect := base.(Direct)
	t.sender, t.base, t.onlyHTTP1 = cmp.Or(direct.Shared, s), base, direct.OnlyHTTP1
	if _, isTransport := base.(*http.Transport); t.Stream != nil && (isDirect || isTransport) {
		t.req.GetBody = t.Reopen
	}
	resp, err := t.roundTrip()
	if p := t.ctx.progress.Load(); p != nil {
		return p.finish(resp, err)
	}
	return resp, err
}

// roundTrip offers the request until a server may have seen it.
func (t *Trip) roundTrip() (*http.Response, error) {
	defer t.noteReturn() // even after a panic
	resp, err := t.base.RoundTrip(&t.req)
	for p := t.ctx.progress.Load(); err != nil && p != nil && p.mayRepeat(err); {
		again, ok := t.again()
		if !ok {
			break
		}
		resp, err = t.base.RoundTrip(again)
	}
	return resp, err
}

// noteReturn ends all that waits for the base.
func (t *Trip) noteReturn() {
	t.returned.Store(true)
	p := t.ctx.progress.Load()
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stopConnecting()
	if p.silence != nil {
		p.silence.Stop()
	}
	p.endAnswer()
}

// again returns a copy of the request with a new body, if there can be one.
func (t *Trip) again() (_ *http.Request, ok bool) {
	again, reopen := t.req, t.req.GetBody
	if again.Body == nil || again.Body == http.NoBody {
		return &again, true
	}
	if t.Stream != nil {
		reopen = t.Reopen
	}
	if reopen == nil {
		return nil, false
	}
	var err error
	again.Body, err = reopen()
	return &again, err == nil
}

// finish learns what it can from a round trip that may have used a connection.
func (t *progress) finish(resp *http.Response, err error) (*http.Response, error) {
	t.mu.Lock()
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
	case t.gaveUp(last):
		t.retireIfSilent()
	}
	if err == nil {
		return resp, nil
	}
	t.End()
	if ended := t.ctx.Context.Err(); ended != nil && !errors.Is(err, ended) {
		err = context.Cause(t.ctx.Context) // something else may have noticed before net/http did
	}
	return nil, cmp.Or(stopped, err)
}
