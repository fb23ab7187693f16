package proxy

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/seawall-go/seawall"
)

// NewTransport returns the kind of transport that a proxy reaches its upstreams with. It speaks only
// HTTP/1.1, since HTTP/2 would fail some requests that clients may rightly send, such as most upgrades.
func NewTransport() *http.Transport {
	return &http.Transport{
		DialContext:           dial,
		TLSHandshakeTimeout:   10 * time.Second,
		MaxIdleConnsPerHost:   seawall.Defaults().MaxConcurrent,
		IdleConnTimeout:       90 * time.Second,
		ExpectContinueTimeout: time.Second,
		DisableCompression:    true, // encodings are between the client and the upstream
	}
}

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: 30 * time.Second}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return upstreamConn{conn}, nil
}

// answerTime is how long an upstreamConn holds back the error from a write.
const answerTime = 100 * time.Millisecond

// An upstreamConn lets an answer overtake a failed write. An upstream that refuses an upload, as with
// 401 or 413, often hangs up without reading it, and net/http reports whichever it notices first. The
// client would get 502, and could open the circuit with nothing but uploads that are too large.
type upstreamConn struct{ net.Conn }

func (c upstreamConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	if err != nil && !errors.Is(err, net.ErrClosed) {
		time.Sleep(answerTime)
	}
	return n, err
}

// CloseWrite passes on the half-close of an upgraded connection.
func (c upstreamConn) CloseWrite() error { return c.Conn.(*net.TCPConn).CloseWrite() }

const bufferBytes = 32 << 10

// A BufferPool saves httputil from allocating a buffer for each response.
type BufferPool struct{ pool sync.Pool }

// Get implements [net/http/httputil.BufferPool].
func (b *BufferPool) Get() []byte {
	if buffer, ok := b.pool.Get().(*[bufferBytes]byte); ok {
		return buffer[:]
	}
	return make([]byte, bufferBytes)
}

// Put implements [net/http/httputil.BufferPool].
func (b *BufferPool) Put(buffer []byte) { b.pool.Put((*[bufferBytes]byte)(buffer)) }
