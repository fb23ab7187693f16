package outbound

import (
	"context"
	"io"
	"net/http"
	"sync/atomic"
	"time"
)

// A Trip is one request on its way. net/http can try it on several connections, one after another.
type Trip struct {
	// ConnectLimit, if positive, is the longest wait for a connection. Past it the error is a failure to
	// dial, and the dial goes on for later requests.
	ConnectLimit time.Duration
	// Resend says that the request may have reached a server already, so this is its one resend.
	Resend bool
	// Stream is the request's body, if that has no GetBody. Reopen must then return a reader from its Open.
	Stream *Body
	Reopen func() (io.ReadCloser, error)

	sender    *Sender
	base      http.RoundTripper
	ctx       tripContext
	req       http.Request
	onlyHTTP1 bool
	returned  atomic.Bool // the base has, although it may still use the context
}

// Prepare returns the trip's own copy of req, under ctx. The caller may change it until [Sender.Send].
func (t *Trip) Prepare(ctx context.Context, req *http.Request) *http.Request {
	t.ctx.Context, t.ctx.trip = ctx, t
	t.req = *req.WithContext(&t.ctx)
	return &t.req
}

// Made reports whether req is the trip's request, and not one that the base transport made.
func (t *Trip) Made(req *http.Request) bool { return req.Context() == &t.ctx }

// Sends is how many times a server may have processed the request, after [Sender.Send]. known is false if the
// base transport has not shown that.
func (t *Trip) Sends() (sends int, known bool) {
	p := t.ctx.progress.Load()
	if p == nil {
		return 0, false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.sends, p.asked && !p.several
}

// End frees the trip once its answer has been read or closed, which saves a goroutine when the context ends.
func (t *Trip) End() {
	if p := t.ctx.progress.Load(); p != nil && p.unlink() {
		p.cancel(nil)
	}
}
