// Package listener makes a server's connections outlast clients that stall.
package listener

import (
	"crypto/tls"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/seawall-go/seawall/internal/inbound"
	"github.com/seawall-go/seawall/internal/limit"
)

const (
	// BufferBytes is the size of net/http's buffers.
	BufferBytes = 4 << 10
	// writeBytes is the most that is written at once, so that a long answer's progress shows.
	writeBytes = 64 << 10
	// lingerTime is how long a closed connection is read from, if its client may still be sending.
	lingerTime = 2 * time.Second
)

// OutOfDescriptors reports whether err says that the process or the system can open no more files.
func OutOfDescriptors(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}

// Open calls open, which needs a file descriptor. While there is none, it cuts off the slowest client and
// tries again.
func Open(stalls *inbound.Stalls, open func() (net.Conn, error)) (net.Conn, error) {
	for {
		c, err := open()
		if !OutOfDescriptors(err) || !stalls.FreeDescriptor() {
			return c, err
		}
	}
}

// A Listener cuts off a client that stops reading, and the slowest or longest idle when descriptors run out.
// Its server's ConnState must call [Listener.ConnState].
type Listener struct {
	net.Listener
	stalls *inbound.Stalls
	open   atomic.Int64
}

// New wraps a TCP listener. All of a process's listeners should share stalls, as they share descriptors.
func New(l net.Listener, stalls *inbound.Stalls) *Listener {
	return &Listener{Listener: l, stalls: stalls}
}

// Accept implements [net.Listener].
func (l *Listener) Accept() (net.Conn, error) {
	accepted, err := Open(l.stalls, l.Listener.Accept)
	if err != nil {
		return nil, err
	}
	c, client := &conn{Conn: accepted}, accepted.RemoteAddr().String()
	c.writing = l.stalls.Watch("", client, limit.WriteStall, func() { go Reset(c) })
	c.idle = l.stalls.Watch("", client, 0, func() { go c.closeNow() })
	return c, nil
}

// ConnState is for [http.Server].
func (l *Listener) ConnState(nc net.Conn, state http.ConnState) {
	c := unwrap(nc).(*conn)
	switch state {
	case http.StateNew:
		l.open.Add(1)
		c.idle.Begin()
	case http.StateIdle:
		c.answering.Store(false)
		c.idle.Begin()
	case http.StateActive:
		c.answering.Store(true)
		c.idle.End(math.MaxInt32) // a request makes up for any wait
	case http.StateHijacked, http.StateClosed:
		c.answering.Store(false)
		l.open.Add(-1)
	}
}

// Conns is the number of connections that the server has.
func (l *Listener) Conns() int64 { return l.open.Load() }

// Reset closes a connection so that its client sees an error, and not the end of an answer.
func Reset(nc net.Conn) {
	nc = unwrap(nc)
	if c, ok := nc.(*conn); ok {
		defer c.closeNow()
		nc = c.Conn
	}
	if tcp, ok := nc.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0) // fails only if it is closed
	}
	nc.Close()
}

func unwrap(nc net.Conn) net.Conn {
	if secure, ok := nc.(*tls.Conn); ok {
		return secure.NetConn()
	}
	return nc
}

type conn struct {
	net.Conn
	writing, idle *inbound.Meter
	answering     atomic.Bool // between a request's headers and the wait for the next request
	blocked       atomic.Bool // in Write
}

// Yield lets the goroutines that are ready go ahead of a small write. Writes then come in bursts, which wake their
// reader less often, and HTTP/2 streams share them. A large write would only lose its place in the processor's cache.
func Yield(p []byte) {
	if len(p) < BufferBytes {
		runtime.Gosched()
	}
}

func (c *conn) Write(p []byte) (written int, err error) {
	Yield(p)
	c.blocked.Store(true)
	defer c.blocked.Store(false)
	for written < len(p) && err == nil {
		var n int
		c.writing.Begin()
		n, err = c.Conn.Write(p[written:min(len(p), written+writeBytes)])
		c.writing.End(n)
		written += n
	}
	return written, err
}

// CloseWrite is for net/http, and for upgraded connections.
func (c *conn) CloseWrite() error { return c.Conn.(*net.TCPConn).CloseWrite() }

// Close gives a client that is still uploading time to see its answer. To close with data unread would
// reset the connection.
func (c *conn) Close() error {
	switch {
	case c.blocked.Load():
		Reset(c) // the answer is being cut
	case c.answering.Swap(false) && c.CloseWrite() == nil:
		go func() {
			defer time.AfterFunc(lingerTime, c.closeNow).Stop()
			c.idle.Begin()
			_ = c.SetReadDeadline(time.Time{})
			_, _ = io.Copy(io.Discard, c.Conn)
			c.closeNow()
		}()
	default:
		c.closeNow()
	}
	return nil
}

func (c *conn) closeNow() {
	c.Conn.Close()
	c.writing.Close()
	c.idle.Close()
}
