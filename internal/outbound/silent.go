package outbound

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"
)

const (
	// An HTTP/2 connection is in doubt when a request has waited on it for longSilence, or has timed out, or is
	// canceled after shortSilence.
	shortSilence, longSilence = 100 * time.Millisecond, 10 * time.Second
	// retireGap is the least time between two retirements.
	retireGap = time.Second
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

// watchSilence is for a request with a long timeout, or none. t.mu is held.
func (t *progress) watchSilence() {
	if t.silence == nil {
		t.silence = time.AfterFunc(longSilence, t.retireIfSilent)
	}
}

// gaveUp reports whether the request has ended because its caller was tired of waiting.
func (t *progress) gaveUp(last try) bool {
	ended := context.Cause(t.ctx.Context)
	return errors.Is(ended, context.DeadlineExceeded) || ended != nil && time.Since(last.began) >= shortSilence
}

// retireIfSilent makes later requests take a new connection, if this one's has answered nothing since it was
// sent. net/http would go on using a dead HTTP/2 connection for minutes.
func (t *progress) retireIfSilent() {
	t.mu.Lock()
	last, now := t.last, time.Now()
	t.mu.Unlock()
	if !last.started || last.http1 || last.heard {
		return
	}
	h := t.sender.host(t.req.URL.Host)
	h.mu.Lock()
	silent := h.answered.Before(last.began) && h.retired.Before(last.began) && now.Sub(h.retired) >= retireGap
	if silent {
		h.retired = now
	}
	h.mu.Unlock()
	if silent {
		retire(t.base, &t.req)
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
