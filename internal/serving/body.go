package serving

import (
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

	mu                        sync.Mutex
	reading, complete, closed bool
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
