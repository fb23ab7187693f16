package dashboard

import (
	"bufio"
	"context"
	"errors"
	"iter"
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
	life    context.Context
	// drop ends life, and with it any write that is under way.
	drop    context.CancelFunc
	unwatch func() bool
	giveUp  time.Time // on the present send

	mu      sync.Mutex // orders changes of deadline against drop's
	writing bool
}

func openClient(parent context.Context, w http.ResponseWriter) *client {
	c := &client{w: w, control: http.NewResponseController(w)}
	c.life, c.drop = context.WithCancel(parent)
	c.unwatch = context.AfterFunc(c.life, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.writing {
			_ = c.control.SetWriteDeadline(time.Now())
		}
	})
	return c
}

func (c *client) close() {
	c.unwatch()
	c.drop()
}

// send writes the parts through the buffer, and flushes them.
func (c *client) send(buffer *bufio.Writer, parts iter.Seq[[]byte]) error {
	c.giveUp = time.Now().Add(limit.FeedWrite)
	buffer.Reset(c)
	defer buffer.Reset(nil)
	defer c.setWriting(false)
	for part := range parts {
		if _, err := buffer.Write(part); err != nil {
			return err
		}
	}
	if err := buffer.Flush(); err != nil {
		return err
	}
	if err := c.control.Flush(); !errors.Is(err, http.ErrNotSupported) {
		return err
	}
	return nil
}

// Write gives each chunk a deadline of its own.
func (c *client) Write(data []byte) (written int, _ error) {
	for chunk := range slices.Chunk(data, writeBytes) {
		c.setWriting(true)
		if err := c.life.Err(); err != nil {
			return written, err
		}
		n, err := c.w.Write(chunk)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}

// setWriting leaves no deadline between sends, since on HTTP/2 one would end an idle stream.
func (c *client) setWriting(writing bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var deadline time.Time
	if c.writing = writing; writing {
		deadline = time.Now().Add(min(limit.FeedStall, time.Until(c.giveUp)))
	}
	_ = c.control.SetWriteDeadline(deadline) // a writer without deadlines can still stream
}
