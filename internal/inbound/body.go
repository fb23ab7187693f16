package inbound

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync"
	"time"
)

// ErrTooSlow is the error of a [Body] that was cut off by its meter. It matches [os.ErrDeadlineExceeded].
var ErrTooSlow = fmt.Errorf("the request's body came too slowly: %w", os.ErrDeadlineExceeded)

const (
	// An unwanted body is read to its end, which saves its connection, if that takes no more than this.
	skipBytes = 256 << 10
	skipTime  = 100 * time.Millisecond
	// lingerTime is how long net/http may go on reading an unwanted body after the answer. A connection
	// that is closed with data unread is reset, which can destroy the answer.
	lingerTime = 500 * time.Millisecond
)

// A Body is the body of a server's request, made so that a read of it can be interrupted.
//
// The only way to do that is a read deadline. Over HTTP/1, a deadline that fails any read, even net/http's
// own after the end of the body, cancels every later request on the connection. So a Body sets one only
// before the end of the body, and only where the answer will say "Connection: close". To that end the
// handler must call Keep, Duplex or Abandon before it answers, and Keep or Abandon before it returns.
//
// Read, Close, Interrupt and Expire are safe for concurrent use. The other methods are for the handler's
// goroutine, and do nothing on a nil Body.
type Body struct {
	w     http.ResponseWriter
	r     *http.Request
	reads sync.Mutex // held for the length of each read

	mu          sync.Mutex
	meter       *Meter
	unread      []byte
	count       int64
	err         error // of every further read; io.EOF once the body is complete
	broken      error // the client's fault, if err was
	started     bool
	reading     bool
	interrupted bool // a deadline has been set, so the connection must close
	released    bool // by Keep or Abandon, after which w is not touched
}

// NewBody wraps the body of r, which w answers.
func NewBody(w http.ResponseWriter, r *http.Request) *Body { return &Body{w: w, r: r} }

// Watch lets stalls cut the body off until Unwatch: see [Stalls.Watch].
func (b *Body) Watch(stalls *Stalls, bulkhead string, timeout time.Duration) {
	if b != nil {
		b.setMeter(stalls.Watch(bulkhead, b.r.RemoteAddr, timeout, b.Expire))
	}
}

// Unwatch undoes Watch.
func (b *Body) Unwatch() {
	if b != nil {
		b.setMeter(nil)
	}
}

func (b *Body) setMeter(m *Meter) {
	b.mu.Lock()
	old := b.meter
	b.meter = m
	b.mu.Unlock()
	old.Close()
}

func (b *Body) Read(p []byte) (int, error) {
	b.reads.Lock()
	defer b.reads.Unlock()
	b.mu.Lock()
	n := copy(p, b.unread)
	meter, err := b.meter, b.err
	b.unread, b.started, b.reading = b.unread[n:], true, n == 0 && err == nil
	b.mu.Unlock()
	if n > 0 {
		return n, nil
	} else if err != nil {
		return 0, err
	}

	meter.Begin()
	n, err = b.r.Body.Read(p)
	meter.End(n)

	b.mu.Lock()
	defer b.mu.Unlock()
	b.reading, b.count = false, b.count+int64(n)
	switch {
	case err == io.EOF:
		b.err, b.broken = err, nil
	case err != nil && b.err == nil:
		b.err, b.broken = err, err
	}
	return n, b.err
}

// Unread puts back all that has been read, so that the body is as new.
func (b *Body) Unread(start []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.unread, b.started = start, false
}

// Close ends a read that is under way, if that costs nothing, as over HTTP/2. A transport closes the body
// even if it could not connect, and another attempt can then still read it.
func (b *Body) Close() error {
	if b.r.ProtoMajor > 1 && b.Started() {
		b.Interrupt()
	}
	return nil
}

// Interrupt fails the read that is under way, and all later ones, unless the body is complete.
func (b *Body) Interrupt() { b.interrupt(http.ErrBodyReadAfterClose) }

// Expire is Interrupt for a call that is out of time. If it was waiting for the body, that is broken.
func (b *Body) Expire() { b.interrupt(ErrTooSlow) }

func (b *Body) interrupt(cause error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.err != nil || b.released {
		return
	}
	if b.err = cause; b.reading && errors.Is(cause, ErrTooSlow) {
		b.broken = cause
	}
	if b.reading {
		b.interrupted = b.setDeadline(-time.Second)
	}
}

func (b *Body) setDeadline(after time.Duration) bool {
	return http.NewResponseController(b.w).SetReadDeadline(time.Now().Add(after)) == nil
}

// Started reports whether Read has been called.
func (b *Body) Started() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.started
}

// Count is the number of bytes read so far.
func (b *Body) Count() int64 {
	if b == nil {
		return 0
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.count
}

// Broken returns the error with which the client's body failed, if it did.
func (b *Body) Broken() error {
	if b == nil {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.broken
}

// Keep leaves the rest of the body to the handler and net/http, with no more interruptions.
func (b *Body) Keep() {
	if b == nil {
		return
	}
	b.Unwatch()
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.interrupted && !b.released {
		b.closeConnection()
	}
	b.released = true
}

// Duplex lets reads go on during the answer. Otherwise net/http would first throw away the rest of the body.
func (b *Body) Duplex() {
	if b == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.err != io.EOF || b.interrupted { //nolint:errorlint // as io.Reader promises
		b.closeConnection()
	}
}

// Abandon ends all reading, and keeps the rest of the body from holding up an answer, for which net/http
// would wait without limit. A body that comes promptly still saves its connection.
func (b *Body) Abandon() {
	if b == nil {
		return
	}
	b.Unwatch()
	b.Interrupt()
	b.mu.Lock()
	released, interrupted, reading, complete := b.released, b.interrupted, b.reading, b.err == io.EOF //nolint:errorlint // as above
	b.released = true
	b.mu.Unlock()
	if released || b.r.ProtoMajor > 1 || complete && !interrupted {
		return
	}
	if interrupted {
		b.reads.Lock() // a later deadline would revive the read
		defer b.reads.Unlock()
	}
	if interrupted || reading || !b.skip() {
		b.closeConnection()
		b.setDeadline(lingerTime)
	}
}

// skip reads the rest of the body. At its end net/http lifts the deadline.
func (b *Body) skip() bool {
	if b.Broken() != nil || b.r.Header.Get("Expect") != "" || b.w.Header().Get("Connection") == "close" || !b.setDeadline(skipTime) {
		return false
	}
	_, err := io.CopyN(io.Discard, b.r.Body, skipBytes)
	return errors.Is(err, io.EOF)
}

func (b *Body) closeConnection() {
	if b.r.ProtoMajor == 1 {
		b.w.Header().Set("Connection", "close")
	}
}
