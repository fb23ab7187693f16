package proxy

import (
	"context"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"
)

// A cancellation and an answer wait for each other for this many steps at most. One long wait could be used
// up at once by a pause of our own process.
const handoverSteps, handoverStep = 20, 5 * time.Millisecond

// A handover keeps one request's cancellation from harming the next on the same HTTP/1 connection.
//
// After an answer with no body, net/http gives the connection to the next request before it returns the
// answer. If the first request is canceled in between, as a hedge's loser often is, that closes the
// connection and fails the second. So whichever of the answer and the cancellation comes second waits
// until RoundTrip has returned.
type handover struct {
	trace    httptrace.ClientTrace
	begun    atomic.Bool // the answer has, or the cancellation
	returned chan struct{}
}

func sendWithHandover(transport http.RoundTripper, req *http.Request) (*http.Response, error) {
	h, outer := &handover{returned: make(chan struct{})}, req.Context()
	if outer.Err() != nil {
		return transport.RoundTrip(req) // which takes no connection
	}
	defer close(h.returned)
	h.trace.GotFirstResponseByte = h.awaitTurn
	ctx, cancel := context.WithCancelCause(httptrace.WithClientTrace(context.WithoutCancel(outer), &h.trace))
	context.AfterFunc(outer, func() {
		h.awaitTurn()
		cancel(context.Cause(outer))
	})
	resp, err := transport.RoundTrip(req.WithContext(ctx))
	if err == nil {
		resp.Request = req
	}
	return resp, err
}

func (h *handover) awaitTurn() {
	if !h.begun.Swap(true) {
		return
	}
	select {
	case <-h.returned: // as usual, which saves the timer
		return
	default:
	}
	for range handoverSteps {
		select {
		case <-h.returned:
			return
		case <-time.After(handoverStep):
		}
	}
}
