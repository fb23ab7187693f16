package seawallpgx

import (
	"context"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/seawall-go/seawall"
)

// followAfter is the longest that a statement runs before the link follows its context. That costs more than the
// rest of the guard, and most statements end sooner.
const followAfter = 10 * time.Millisecond

// A link is a connection's reader and writer. pgx tells a tracer of a query only when its rows have all been read,
// so the link runs the query's clock from each request until the first bytes of its answer. At the timeout it
// fails the connection's I/O, as pgx does when a context ends.
type link struct {
	r          io.Reader
	w          io.Writer
	conn       net.Conn
	current    atomic.Pointer[statement]
	willFollow atomic.Bool // a timer is set to call follow
}

// The states of a statement. It goes between waiting and answered once for each request that it makes.
const (
	unsent = iota
	waiting
	answered
	interrupted
)

func (t *tracer) linkOf(conn *pgx.Conn) *link {
	l, _ := conn.PgConn().CustomData()[t.linkKey].(*link)
	return l
}

// start makes s the link's statement.
func (l *link) start(s *statement) {
	l.current.Store(s)
	if l.willFollow.CompareAndSwap(false, true) {
		time.AfterFunc(followAfter, l.follow)
	}
}

// follow has the present statement interrupted when its call's context ends at the timeout.
func (l *link) follow() {
	l.willFollow.Store(false)
	if s := l.current.Load(); s != nil {
		context.AfterFunc(s.ctx, func() { l.interruptIfLate(s) })
	}
}

func (l *link) interruptIfLate(s *statement) {
	if s.TimedOut(s.ctx) && s.state.CompareAndSwap(waiting, interrupted) {
		_ = l.conn.SetDeadline(time.Now()) // it fails only if the connection is closed
	}
}

func (l *link) Write(p []byte) (int, error) {
	s := l.current.Load()
	if s == nil {
		return l.w.Write(p)
	}
	if !s.state.CompareAndSwap(unsent, waiting) && !s.copies && s.state.CompareAndSwap(answered, waiting) {
		s.Resume()
	}
	l.interruptIfLate(s)
	return s.check(l.w.Write(p))
}

func (l *link) Read(p []byte) (int, error) {
	n, err := l.r.Read(p)
	s := l.current.Load()
	if s == nil {
		return n, err
	}
	if n > 0 && s.state.CompareAndSwap(waiting, answered) {
		s.Suspend()
	}
	return s.check(n, err)
}

// check fails a read or write of an interrupted statement, even one that has worked. pgx then closes the
// connection, which must not be used again with its deadline past.
func (s *statement) check(n int, err error) (int, error) {
	if s.state.Load() == interrupted {
		return 0, fmt.Errorf("seawall: %s: %w", s.tracer.cmd.Name(), seawall.ErrTimeout)
	}
	return n, err
}
