package seawallpgx

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/internal/guard"
)

// A connect is an attempt to open a connection. The pool lets it outlive the acquire that asked for it.
type connect struct {
	guard.Call
	link *link
}

func (t *tracer) TraceConnectStart(ctx context.Context, data pgx.TraceConnectStartData) context.Context {
	c := &connect{link: new(link)}
	l := c.link
	data.ConnConfig.BuildFrontend = func(r io.Reader, w io.Writer) *pgproto3.Frontend { // in this connection's own copy
		l.r, l.w = r, w
		return t.buildFrontend(l, l)
	}
	c.Continue(ctx, t.cmd, guard.Operation{})
	return context.WithValue(c.Context(), connectKey{t}, c)
}

func (t *tracer) TraceConnectEnd(ctx context.Context, data pgx.TraceConnectEndData) {
	c, ok := ctx.Value(connectKey{t}).(*connect)
	if !ok {
		return
	}
	err := c.EndConnect(c.Context(), data.Err)
	if err == nil {
		data.Conn.PgConn().CustomData()[t.linkKey] = c.link
	} else if a, ok := ctx.Value(acquireKey{t}).(*acquire); ok && a.wait != nil && errors.Is(err, seawall.ErrTimeout) {
		a.wait.Cut(err) // so that the caller gets ErrTimeout, and not pgx's own error
	}
}

// A link is a connection's reader and writer. pgx tells a tracer of a query only when its rows have all been read,
// so the link runs the query's clock from each request until the first bytes of its answer.
type link struct {
	r       io.Reader
	w       io.Writer
	current atomic.Pointer[statement]
}

func (t *tracer) linkOf(conn *pgx.Conn) *link {
	l, _ := conn.PgConn().CustomData()[t.linkKey].(*link)
	return l
}

func (l *link) Write(p []byte) (int, error) {
	s := l.current.Load()
	if s != nil && !s.copies && s.paused.CompareAndSwap(true, false) {
		s.Resume()
	}
	n, err := l.w.Write(p)
	return n, explain(s, err)
}

func (l *link) Read(p []byte) (int, error) {
	n, err := l.r.Read(p)
	s := l.current.Load()
	if s != nil && n > 0 && s.paused.CompareAndSwap(false, true) {
		s.Suspend()
	}
	return n, explain(s, err)
}

// explain makes the error of a connection that the timeout has interrupted match ErrTimeout.
func explain(s *statement, err error) error {
	if err != nil && s != nil && s.TimedOut(s.ctx) {
		return fmt.Errorf("%w: %w", seawall.ErrTimeout, err)
	}
	return err
}
