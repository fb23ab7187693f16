package outbound

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"
)

const (
	// silentTime is how long a request that is canceled must have waited, for that to put its connection in
	// doubt. It is also the least time between two retirements.
	silentTime = time.Second
	// retireTime is the longest that a retirement holds up the caller, as when the connection's writes are stuck.
	retireTime = 20 * time.Millisecond
)

// noteAnswer shows that the host's HTTP/2 connection works, if one of its connections has ever been in doubt.
func (t *progress) noteAnswer() {
	if h := t.sender.known(t.req.URL.Host); h != nil {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.answered = time.Now()
	}
}

// retireIfSilent makes later requests take a new connection, if this one gave up on an HTTP/2 connection that
// has answered nothing since. net/http would go on using a dead one for minutes.
func (t *progress) retireIfSilent(base http.RoundTripper, last try) {
	now := time.Now()
	gaveUp := errors.Is(context.Cause(t.ctx.Context), context.DeadlineExceeded) || t.ctx.Err() != nil && now.Sub(last.began) >= silentTime
	if !gaveUp || !last.started || last.heard {
		return
	}
	h := t.sender.host(t.req.URL.Host)
	h.mu.Lock()
	silent := h.answered.Before(last.began) && h.retired.Before(last.began) && now.Sub(h.retired) >= silentTime
	if silent {
		h.retired = now
	}
	h.mu.Unlock()
	if silent {
		retire(base, &t.req)
	}
}

// retire stops base from starting new streams on its connection to like's host. Streams that are open go on, so
// it does no harm if the connection was only slow.
//
// net/http does that to a connection when it takes a request with Close set. It then finds that this request's
// path is not valid, and so sends nothing.
func retire(base http.RoundTripper, like *http.Request) {
	ctx, cancel := context.WithTimeout(context.Background(), retireTime)
	defer cancel()
	req := &http.Request{
		Method: http.MethodOptions, URL: &url.URL{Scheme: like.URL.Scheme, Host: like.URL.Host, Opaque: "\x00"}, Host: like.Host,
		Header: http.Header{}, Close: true,
	}
	if resp, err := base.RoundTrip(req.WithContext(ctx)); err == nil {
		resp.Body.Close()
	}
}
