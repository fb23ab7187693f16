package dashboard

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/seawall-go/seawall/internal/limit"
)

// writeBytes is how much a client must take within limit.FeedStall.
const writeBytes = 64 << 10

// A client is one response. Its write deadline takes the place of the server's WriteTimeout, so that a
// client which reads may stay for ever and one which stalls is dropped.
type client struct {
	w       http.ResponseWriter
	control *http.ResponseController
	server  context.Context
	unwatch func() bool

	mu      sync.Mutex // orders changes of deadline against shutdown's
	writing bool
}

func setStreamHeaders(h http.Header) {
	h.Set("Content-Type", "text/event-stream;charset=UTF-8")
	h.Set("Cache-Control", "no-cache, no-store, max-age=0, must-revalidate")
	h.Set("Pragma", "no-cache")
	h.Set("X-Accel-Buffering", "no") // or nginx holds records back
}

func openClient(server context.Context, w http.ResponseWriter) *client {
	setStreamHeaders(w.Header())
	c := &client{w: w, control: http.NewResponseController(w), server: server}
	c.unwatch = context.AfterFunc(server, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.writing {
			_ = c.control.SetWriteDeadline(time.Now())
		}
	})
	return c
}

func (c *client) close() { c.unwatch() }

func (c *client) send(parts ...[]byte) error {
	defer c.setWriting(false)
	for _, part := range parts {
		for chunk := range slices.Chunk(part, writeBytes) {
			c.setWriting(true)
			if err := c.server.Err(); err != nil {
				return err
			}
			if _, err := c.w.Write(chunk); err != nil {
				return err
			}
		}
	}
	if err := c.control.Flush(); !errors.Is(err, http.ErrNotSupported) {
		return err
	}
	return nil
}

// setWriting leaves no deadline between writes, since on HTTP/2 one would end an idle stream.
func (c *client) setWriting(writing bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var deadline time.Time
	if c.writing = writing; writing {
		deadline = time.Now().Add(limit.FeedStall)
	}
	_ = c.control.SetWriteDeadline(deadline) // a writer without deadlines can still stream
}
