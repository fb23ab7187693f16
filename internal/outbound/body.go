package outbound

import (
	"errors"
	"io"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/seawall-go/seawall/internal/limit"
)

// A body is recorded in reads of at most this many bytes, which is HTTP/2's usual frame. The first read is small,
// as most bodies are.
const firstRead, laterReads = 1 << 10, 16 << 10

var errBodyGone = errors.New("the connection ended with no answer, and the request's body cannot be sent again")

// A Body lets a streamed request body start again. That is possible while it is unread. Over HTTP/2,
// where a server can say that it has not processed a request, what has been read is also recorded until the
// answer comes.
type Body struct {
	source    io.ReadCloser
	length    int64 // if it is positive
	sender    *Sender
	recording atomic.Bool // the present try is over HTTP/2

	mu      sync.Mutex
	current *reader
	record  []byte
	end     error         // what follows the record, if the source has ended
	filling chan struct{} // closed when the read into the record that is under way returns
	held    int64         // bytes counted in the sender's total
	final   bool          // there will be no reader after current
	closed  bool          // the source is
}

// A reader is the body for one try.
type reader struct {
	body    *Body
	offset  int           // in the record
	closed  bool          // under body.mu, like offset
	closing chan struct{} // made when Read first waits
}

// NewBody takes over the body of req. Its owner must call [Body.Settle].
func (s *Sender) NewBody(req *http.Request) *Body {
	return &Body{source: req.Body, length: req.ContentLength, sender: s}
}

// CanOpen reports whether Open would succeed.
func (b *Body) CanOpen() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return !b.final
}

// Open returns a reader of the whole body, and closes the one before it.
func (b *Body) Open() (io.ReadCloser, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.final {
		return nil, errBodyGone
	}
	if b.current != nil {
		b.current.close()
	}
	b.current = &reader{body: b}
	return b.current, nil
}

// Settle says that there will be no further Open. The source is closed with the last reader.
func (b *Body) Settle() {
	b.mu.Lock()
	b.finalize()
	_ = b.unlock() // net/http ignores this error too
}

func (b *Body) finalize() {
	b.final = true
	if b.held > 0 {
		b.sender.recorded.Add(-b.held)
		b.held = 0
	}
}

// unlock also closes the source, once the last reader is closed.
func (b *Body) unlock() error {
	closes := b.final && (b.current == nil || b.current.closed) && !b.closed
	b.closed = b.closed || closes
	b.mu.Unlock()
	if closes {
		return b.source.Close()
	}
	return nil
}

func (r *reader) Read(p []byte) (int, error) {
	b := r.body
	records := b.recording.Load()
	b.mu.Lock()
	for !r.closed && r.offset == len(b.record) && b.end == nil {
		if b.filling == nil && (b.final || !records || !b.fill()) {
			b.finalize()
			b.record, r.offset = nil, 0
			b.mu.Unlock()
			return b.source.Read(p)
		}
		if r.closing == nil {
			r.closing = make(chan struct{})
		}
		filling, closing := b.filling, r.closing
		b.mu.Unlock()
		select {
		case <-filling:
		case <-closing:
		}
		b.mu.Lock()
	}
	defer b.mu.Unlock()
	if r.closed {
		return 0, http.ErrBodyReadAfterClose
	}
	n := copy(p, b.record[r.offset:])
	if r.offset += n; r.offset < len(b.record) {
		return n, nil
	}
	return n, b.end
}

// fill starts a read into the record, unless that would pass a limit. The read has its own goroutine, since
// net/http waits for Read to return before it tries again, and the source may be waiting for the answer.
func (b *Body) fill() bool {
	size := len(b.record)
	if size == cap(b.record) {
		room := max(2*size, firstRead)
		if left := b.length; left > int64(size) {
			room = int(min(left, limit.ReplayBytes)) + 1 // one more, in which to find the end
		}
		if size > limit.ReplayBytes || !b.reserve(int64(room-size)) {
			return false
		}
		b.record = append(make([]byte, 0, room), b.record...)
	}
	b.filling = make(chan struct{})
	go b.read(b.record[size:min(cap(b.record), size+laterReads)], size == 0)
	return true
}

// read adds to the record. With ahead it reads once more, since the first part of a body is usually all of it,
// and its end can then go in the same frame.
func (b *Body) read(space []byte, ahead bool) {
	n, err := b.source.Read(space)
	b.mu.Lock()
	close(b.filling)
	b.record, b.end, b.filling = b.record[:len(b.record)+n], err, nil
	if ahead = ahead && err == nil && n < len(space) && !b.final; ahead {
		b.filling = make(chan struct{})
	}
	b.mu.Unlock()
	if ahead {
		b.read(space[n:], false)
	}
}

func (b *Body) reserve(bytes int64) bool {
	b.held += bytes
	return b.sender.recorded.Add(bytes) <= limit.TotalReplayBytes
}

func (r *reader) Close() error {
	r.body.mu.Lock()
	r.close()
	return r.body.unlock()
}

func (r *reader) close() {
	if !r.closed && r.closing != nil {
		close(r.closing)
	}
	r.closed = true
}
