package seawallsql

import (
	"context"
	"database/sql/driver"
	"sync"
	"sync/atomic"

	"github.com/seawall-go/seawall/adapter/internal/guard"
)

// A resetter adds ResetSession to a connection.
type resetter struct{ c *conn }

// ResetSession runs before each reuse of a connection. Some drivers ping the server in it, so it needs the timeout.
func (r resetter) ResetSession(ctx context.Context) error {
	c := r.c
	if c.unusable != nil {
		return driver.ErrBadConn
	}
	lazy := &lazyCall{Context: ctx, conn: c}
	err := c.inner.(driver.SessionResetter).ResetSession(lazy)
	switch k := lazy.call.Load(); {
	case k == nil:
	case err != nil && k.TimedOut(k.ctx):
		// database/sql would try other connections, and wait as long on each. So the statement reports this.
		c.unusable = k.End(k.ctx, err)
		return nil
	case err != nil && k.CallerLeft():
		_ = k.End(k.ctx, err)
	default:
		k.Discard()
	}
	return err
}

// A lazyCall is a context that starts a call only if the driver waits on it, as most never do.
type lazyCall struct {
	context.Context
	conn *conn
	once sync.Once
	call atomic.Pointer[call]
}

func (l *lazyCall) Done() <-chan struct{} {
	l.once.Do(func() { l.call.Store(l.conn.proceed(l.Context, guard.Operation{})) })
	return l.current().Done()
}

func (l *lazyCall) Err() error        { return l.current().Err() }
func (l *lazyCall) Value(key any) any { return l.current().Value(key) }

func (l *lazyCall) current() context.Context {
	if k := l.call.Load(); k != nil {
		return k.ctx
	}
	return l.Context
}
