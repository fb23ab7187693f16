package serving

import (
	"errors"
	"io"
	"net/http"
	"sync"
	"time"
)

// A Body is the body of a server's request, made so that a read of it can be interrupted. Otherwise a
// client that stopped sending would hold a bulkhead slot for as long as it liked.
//
// Its handler must close it before returning. It is safe for concurrent use.
type Body struct {
	body io.Reader
	w    http.ResponseWriter

	mu                                   sync.Mutex
	reading, complete, truncated, closed bool
}

// NewBody wraps body, which belongs to the request that w answers.
func NewBody(w http.ResponseWriter, body io.Reader) *Body { return &Body{body: body, w: w} }

func (b *Body) Read(p []byte) (int, error) {
	b.mu.Lock()
	if b.closed {
		b.mu.Unlock()
		return 0, http.ErrBodyReadAfterClose
	}
	b.reading = true
	b.mu.Unlock()

	n, err := b.body.Read(p)

	b.mu.Lock()
	defer b.mu.Unlock()
	b.reading, b.complete = false, b.complete || err == io.EOF
	b.truncated = b.truncated || errors.Is(err, io.ErrUnexpectedEOF)
	return n, err
}

// Close refuses further reads. The server closes the real body.
func (b *Body) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	return nil
}

// Interrupt closes b, and fails a read that is under way. Over HTTP/1 that costs the connection.
func (b *Body) Interrupt() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.reading && !b.closed {
		_ = http.NewResponseController(b.w).SetReadDeadline(time.Now()) // if it cannot, the read waits on
	}
	b.closed = true
}

// Complete reports whether b has been read to its end.
func (b *Body) Complete() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.complete
}

// Truncated reports whether the client hung up before the end of b.
func (b *Body) Truncated() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.truncated
}

// SkipBody reads what is left of a body that nobody wants, if that takes no more than this.
const (
	skipBytes = 256 << 10
	skipTime  = 100 * time.Millisecond
)

// SkipBody keeps the rest of r's body from holding up an answer. Over HTTP/1, net/http would wait for
// it without limit before sending anything. A body that comes promptly still saves its connection.
func SkipBody(w http.ResponseWriter, r *http.Request) {
	if r.ProtoMajor != 1 || r.ContentLength == 0 || r.Context().Err() != nil ||
		r.Header.Get("Expect") != "" || w.Header().Get("Connection") == "close" {
		return // net/http will not wait
	}
	conn := http.NewResponseController(w)
	if conn.SetReadDeadline(time.Now().Add(skipTime)) != nil {
		return
	}
	if _, err := io.CopyN(io.Discard, r.Body, skipBytes); errors.Is(err, io.EOF) {
		_ = conn.SetReadDeadline(time.Time{})
	} else {
		w.Header().Set("Connection", "close")
	}
}
