package seawallsql

import (
	"context"
	"database/sql/driver"
	"errors"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/internal/guard"
)

// A conn is a guarded connection. database/sql uses it, and its statements and rows, under one lock.
//
// It has each optional method that it can answer as database/sql would in its absence. optional.go adds the rest.
type conn struct {
	inner driver.Conn
	cmd   *seawall.Command

	skipped   *call // got ErrSkip, and is paused while database/sql prepares the statement to run it that way
	answered  bool  // the server has answered a statement on this connection
	abandoned bool  // a caller left during the latest statement, which makes most drivers drop the connection
	unusable  error // the session could not be reset in time
}

// A call is one use of a connection, and the context that the driver gets for it.
type call struct {
	guard.Call
	ctx  context.Context
	rows rows // is here to save an allocation
}

// begin admits a statement, or goes on with the call that has already admitted it.
func (c *conn) begin(ctx context.Context, query string) (*call, error) {
	if k := c.skipped; k != nil && k.Is(ctx, query) {
		c.skipped = nil
		k.Resume()
		return k, nil
	}
	if guard.EndsTransaction(query) {
		return c.proceed(ctx, guard.Statement(query)), nil
	}
	return c.admit(ctx, guard.Statement(query))
}

func (c *conn) admit(ctx context.Context, op guard.Operation) (*call, error) {
	if c.dropSkipped(); c.unusable != nil {
		return nil, c.unusable
	}
	k := new(call)
	if err := k.Begin(ctx, c.cmd, op); err != nil {
		return nil, err
	}
	k.ctx = k.StreamContext()
	return k, nil
}

// proceed starts a call that is never refused.
func (c *conn) proceed(ctx context.Context, op guard.Operation) *call {
	k := new(call)
	k.Continue(ctx, c.cmd, op)
	k.ctx = k.StreamContext()
	return k
}

// run runs the driver's part of a call. A panic in that, as from an argument's Value method, must not keep the slot.
func run[T any](k *call, step func(context.Context) (T, error)) (T, error) {
	returned := false
	defer func() {
		if !returned {
			k.Discard()
		}
	}()
	result, err := step(k.ctx)
	returned = true
	return result, err
}

// exec guards a statement that has no rows.
func (c *conn) exec(ctx context.Context, query string, step func(context.Context) (driver.Result, error)) (driver.Result, error) {
	k, err := c.begin(ctx, query)
	if err != nil {
		return nil, err
	}
	result, err := run(k, step)
	return result, c.end(k, err)
}

// end counts a call whose driver returned err, and returns the error for database/sql.
func (c *conn) end(k *call, err error) error {
	switch {
	case err == nil:
		c.answered, c.abandoned = true, false
	case err == driver.ErrSkip: //nolint:errorlint // as database/sql compares it
		c.keepSkipped(k)
		return err
	case k.TimedOut(k.ctx):
	case k.CallerLeft():
		c.abandoned = true
	case c.abandoned, c.answered && errors.Is(err, driver.ErrBadConn):
		// The connection was dead before this call. If the server is too, the next connect will show it.
		c.abandoned = false
		k.Discard()
		return err
	}
	return k.End(k.ctx, err)
}

// endStep is end for a step that only prepares for a statement.
func (c *conn) endStep(k *call, err error) error {
	if err == nil {
		k.Discard()
		return nil
	}
	return c.end(k, err)
}

func (c *conn) keepSkipped(k *call) {
	c.dropSkipped()
	k.Pause()
	c.skipped = k
}

func (c *conn) dropSkipped() {
	if c.skipped != nil {
		c.skipped.Discard()
		c.skipped = nil
	}
}

func (c *conn) guarded() *conn { return c }

// Unwrap is the method by which other libraries look for the driver's own connection.
func (c *conn) Unwrap() driver.Conn { return c.inner }

func (c *conn) Close() error {
	c.dropSkipped()
	return c.inner.Close()
}

func (c *conn) Ping(ctx context.Context) error {
	pinger, ok := c.inner.(driver.Pinger)
	if !ok {
		return nil
	}
	k, err := c.admit(ctx, guard.Statement("ping"))
	if err != nil {
		return err
	}
	_, err = run(k, func(ctx context.Context) (any, error) { return nil, pinger.Ping(ctx) })
	return c.end(k, err)
}

func (c *conn) CheckNamedValue(value *driver.NamedValue) error {
	if checker, ok := c.inner.(driver.NamedValueChecker); ok {
		return checker.CheckNamedValue(value)
	}
	return driver.ErrSkip
}
