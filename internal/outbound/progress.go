package outbound

import (
	"errors"
	"fmt"
	"io"
	"net"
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

// A progress follows a trip from one connection to the next. It is made only if the base transport asks for a trace.
type progress struct {
	*Trip
	handover
	trace httptrace.ClientTrace

	mu         sync.Mutex
	asked      bool // the base has asked for a connection
	several    bool // it has made a further request after an answer, as for a token or a retry of its own
	last       try
	sends      int       // tries that the server may have processed
	refusals   int       // tries that it did not
	firstSent  time.Time // over HTTP/1
	connecting *time.Timer
	silence    *time.Timer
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

// follow fills in the trace, which also calls the caller's own, if there is one.
func (t *progress) follow(theirs *httptrace.ClientTrace) {
	if theirs != nil {
		t.trace = *theirs
	}
	t.trace.GetConn = then(t.getConn, t.trace.GetConn)
	t.trace.GotConn = then(t.gotConn, t.trace.GotConn)
	wroteField, firstByte := t.trace.WroteHeaderField, t.trace.GotFirstResponseByte
	if !t.onlyHTTP1 { // for this hook, net/http allocates for every field
		t.trace.WroteHeaderField = func(name string, values []string) {
			if name == "Host" || name == ":authority" { // the first field of HTTP/1 and of HTTP/2
				t.writing(name == "Host")
			}
			if wroteField != nil {
				wroteField(name, values)
			}
		}
	}
	t.trace.GotFirstResponseByte = func() {
		t.mu.Lock()
		t.last.heard = true
		http1 := t.last.http1
		if http1 && !t.returned.Load() {
			t.sender.setAnswering(t, t.last.conn)
		}
		t.mu.Unlock()
		if http1 { // over HTTP/2, to wait would hold up the other streams
			t.awaitTurn()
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
func (t *progress) nextTry(next try) {
	if t.endAnswer(); t.last.heard {
		t.several, t.sends, t.refusals = true, 0, 0
		t.begun.Store(false)
	} else if t.last.started && !t.last.http1 {
		t.sends--
		t.refusals++
	}
	t.asked, t.last = true, next
}

// endAnswer says that the last try's answer, if it has one, is out of net/http's hands. t.mu is held.
func (t *progress) endAnswer() {
	if t.last.heard && t.last.http1 {
		t.sender.setAnswering(t, nil)
	}
}

func (t *progress) getConn(string) {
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

func (t *progress) connectTooSlow() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.connecting != nil {
		t.stop(&net.OpError{Op: "dial", Net: "tcp", Err: os.ErrDeadlineExceeded})
	}
}

func (t *progress) stopConnecting() {
	if t.connecting != nil {
		t.connecting.Stop()
		t.connecting = nil
	}
}

func (t *progress) stop(why error) {
	if t.stopped == nil {
		t.stopped = why
		t.cancel(why)
	}
}

func (t *progress) gotConn(info httptrace.GotConnInfo) {
	t.mu.Lock()
	t.stopConnecting()
	t.nextTry(try{conn: info.Conn, began: time.Now(), idle: info.IdleTime})
	stopped := t.stopped != nil
	t.mu.Unlock()
	if stopped || t.ctx.Context.Err() != nil { // so the connection is about to be closed
		t.awaitPrevious()
	}
	if t.onlyHTTP1 {
		t.writing(true)
	}
}

// writing is the first moment at which the protocol is known. Over HTTP/1 it is also the last at which a
// request can be held back, by closing its connection. net/http then takes another.
func (t *progress) writing(http1 bool) {
	t.mu.Lock()
	last := &t.last
	last.started, last.http1 = true, http1
	switch {
	case last.conn == nil:
	case !http1:
		t.watchSilence()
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
func (t *progress) mayRepeat(err error) bool {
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
	t.endAnswer()
	t.last = try{}
	t.refusals++
	return true
}
