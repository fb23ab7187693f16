package outbound

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"os"
	"strings"
	"sync"
	"time"
)

const (
	// maxSends is how often a request may reach the server: once, and once more if its connection drops.
	maxSends = 2
	// maxRefusals is how often a request is offered to a server that closes the connection or refuses the
	// stream before it reads it. net/http has no such limit.
	maxRefusals = 10
)

var (
	errDropped = fmt.Errorf("the server closed the connection with no answer: %w", io.EOF)
	errRefused = errors.New("the server refused the request on every connection")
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

	sender *Sender
	ctx    tripContext
	req    http.Request

	mu         sync.Mutex
	asked      bool // the base has asked for a connection, so it reports its progress
	last       try
	sends      int       // tries that the server may have processed
	refusals   int       // tries that it did not
	firstSent  time.Time // over HTTP/1
	connecting *time.Timer
	stopped    error // why the trip canceled itself
}

// A try is the use of one connection.
type try struct {
	conn    net.Conn
	began   time.Time
	idle    time.Duration // how long the connection had been idle
	started bool          // net/http has begun to write the headers
	http1   bool
	skipped bool // we closed the connection before the headers were sent
	heard   bool // an answer began
}

// Prepare returns the trip's own copy of req, under ctx. The caller may change it until [Sender.Send].
func (t *Trip) Prepare(ctx context.Context, req *http.Request) *http.Request {
	t.ctx.Context, t.ctx.trip = ctx, t
	t.req = *req.WithContext(&t.ctx)
	return &t.req
}

// Made reports whether req is the trip's request, and not one that the base transport made.
func (t *Trip) Made(req *http.Request) bool { return req.Context() == &t.ctx }

// Traced reports whether the base transport has told the trip of its progress. Like Sends, it is for after
// [Sender.Send].
func (t *Trip) Traced() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.asked
}

// Sends is how many times a server may have processed the request, if the trip is Traced.
func (t *Trip) Sends() int {
	if t.ctx.handover.Load() == nil {
		return 0
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.sends
}

// End frees the trip once its answer has been read or closed, which saves a goroutine when the context ends.
func (t *Trip) End() {
	if h := t.ctx.handover.Load(); h != nil && h.unlink() {
		h.cancel(nil)
	}
}

// follow fills in h's trace, which also calls the caller's own, if there is one.
func (t *Trip) follow(h *handover, theirs *httptrace.ClientTrace) {
	var own httptrace.ClientTrace
	if theirs != nil {
		h.trace = *theirs
		own = *theirs
	}
	h.trace.GetConn = then(t.getConn, own.GetConn)
	h.trace.GotConn = then(t.gotConn, own.GotConn)
	wroteField, firstByte := own.WroteHeaderField, own.GotFirstResponseByte
	h.trace.WroteHeaderField = func(name string, values []string) {
		if name == "Host" || name == ":authority" { // the first field of HTTP/1 and of HTTP/2
			t.writing(name == "Host")
		}
		if wroteField != nil {
			wroteField(name, values)
		}
	}
	h.trace.GotFirstResponseByte = func() {
		t.mu.Lock()
		t.last.heard = true
		http1 := t.last.http1
		t.mu.Unlock()
		if http1 { // over HTTP/2, to wait would hold up the other streams
			h.awaitTurn()
		}
		if firstByte != nil {
			firstByte()
		}
	}
}

func then[T any](first, second func(T)) func(T) {
	if second == nil {
		return first
	}
	return func(value T) {
		first(value)
		second(value)
	}
}

// nextTry replaces the last try. net/http starts a further one after a dropped HTTP/1 connection, where the
// server may have processed the request, and after an HTTP/2 server has said that it did not.
func (t *Trip) nextTry(next try) {
	if t.last.started && !t.last.http1 {
		t.sends--
		t.refusals++
	}
	t.asked, t.last = true, next
}

func (t *Trip) getConn(string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.nextTry(try{})
	switch {
	case t.sends >= maxSends, t.sends > 0 && t.Resend:
		t.stop(errDropped)
	case t.refusals >= maxRefusals:
		t.stop(errRefused)
	case t.ConnectLimit > 0 && t.connecting == nil:
		t.connecting = time.AfterFunc(t.ConnectLimit, t.connectTooSlow)
	}
}

func (t *Trip) connectTooSlow() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.connecting != nil {
		t.stop(&net.OpError{Op: "dial", Net: "tcp", Err: os.ErrDeadlineExceeded})
	}
}

func (t *Trip) stopConnecting() {
	if t.connecting != nil {
		t.connecting.Stop()
		t.connecting = nil
	}
}

func (t *Trip) stop(why error) {
	if t.stopped == nil {
		t.stopped = why
		t.ctx.handover.Load().cancel(why)
	}
}

func (t *Trip) gotConn(info httptrace.GotConnInfo) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stopConnecting()
	t.nextTry(try{conn: info.Conn, began: time.Now(), idle: info.IdleTime})
}

// writing is the first moment at which the protocol is known. Over HTTP/1 it is also the last at which a
// request can be held back, by closing its connection. net/http then takes another.
func (t *Trip) writing(http1 bool) {
	t.mu.Lock()
	last := &t.last
	last.started, last.http1 = true, http1
	switch {
	case !http1 || last.conn == nil:
	case t.stopped != nil:
		last.skipped = true
	case t.sends > 0:
		// Whatever dropped the first connection may have dropped all that have not been used since.
		last.skipped = last.idle > 0 && last.idle >= last.began.Sub(t.firstSent)
	default:
		last.skipped, t.firstSent = t.mayBeClosing(last.idle), last.began
	}
	conn, skipped := last.conn, last.skipped
	if !skipped {
		t.sends++
	}
	t.mu.Unlock()
	if t.Stream != nil {
		t.Stream.recording.Store(!http1)
	}
	if skipped {
		conn.Close()
	}
}

// mayRepeat reports whether the last try failed before the server could see the request. net/http gives up
// on some of those.
func (t *Trip) mayRepeat(err error) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	// These have no types. The second is an HTTP/2 server's refusal of a request that has no GetBody.
	refused := err.Error() == "http: server closed idle connection" || strings.HasPrefix(err.Error(), "http2: Transport: cannot retry err")
	if t.stopped != nil || t.ctx.Err() != nil || t.last.conn == nil || !refused && !t.last.skipped || t.refusals >= maxRefusals {
		return false
	}
	if t.last.started && !t.last.skipped {
		t.sends--
	}
	t.last = try{}
	t.refusals++
	return true
}
