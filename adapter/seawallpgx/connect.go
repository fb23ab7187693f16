package seawallpgx

import (
	"context"
	"errors"
	"io"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/internal/guard"
)

// A connect is an attempt to open a connection. The pool lets it outlive the acquire that asked for it.
type connect struct {
	guard.Call
	link *link
	done func(error)
}

func (t *tracer) TraceConnectStart(ctx context.Context, data pgx.TraceConnectStartData) context.Context {
	c := &connect{link: new(link)}
	l := c.link
	data.ConnConfig.BuildFrontend = func(r io.Reader, w io.Writer) *pgproto3.Frontend { // in this connection's own copy
		l.r, l.w = r, w
		return t.buildFrontend(l, l)
	}
	c.Continue(ctx, t.cmd, guard.Operation{})
	work, background, done := t.connects.Start(ctx, &c.Call, t.cmd.Settings().Timeout)
	if c.done = done; background {
		context.AfterFunc(c.Context(), func() {
			if c.TimedOut(c.Context()) {
				t.cutAcquire(ctx)
			}
		})
	}
	return context.WithValue(work, connectKey{t}, c)
}

func (t *tracer) TraceConnectEnd(ctx context.Context, data pgx.TraceConnectEndData) {
	c, ok := ctx.Value(connectKey{t}).(*connect)
	if !ok {
		return
	}
	c.done(data.Err)
	if err := c.EndConnect(c.Context(), data.Err); err == nil {
		c.link.conn = data.Conn.PgConn().Conn()
		data.Conn.PgConn().CustomData()[t.linkKey] = c.link
	} else if errors.Is(err, seawall.ErrTimeout) {
		t.cutAcquire(ctx)
	}
}
