package seawallsql

import (
	"context"
	"database/sql/driver"

	"github.com/seawall-go/seawall/adapter/internal/guard"
)

func (c *conn) Begin() (driver.Tx, error) { return c.BeginTx(context.Background(), driver.TxOptions{}) }

func (c *conn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	k, err := c.admit(ctx, guard.Operation{})
	if err != nil {
		return nil, err
	}
	txCtx, cancel := context.WithCancel(ctx)
	t := &tx{conn: c, caller: ctx, cancel: cancel}
	err = t.under(k, func() (err error) {
		t.inner, err = beginTx(txCtx, c.inner, options)
		return err
	})
	if err = c.endStep(k, err); err != nil {
		cancel()
		return nil, err
	}
	return t, nil
}

// A tx is a guarded transaction. Drivers keep the context of BeginTx for the commit or rollback, so that lasts
// as long as the transaction, and ends early only if one of those three steps times out.
type tx struct {
	inner  driver.Tx
	conn   *conn
	caller context.Context
	cancel context.CancelFunc
}

// under runs a step of the transaction under k's timeout.
func (t *tx) under(k *call, step func() error) error {
	defer context.AfterFunc(k.ctx, t.cancel)()
	_, err := run(k, func(context.Context) (any, error) { return nil, step() })
	return err
}

func (t *tx) Commit() error {
	defer t.cancel()
	k := t.conn.proceed(t.caller, guard.Statement("commit"))
	return t.conn.end(k, t.under(k, t.inner.Commit))
}

// Rollback counts only if it times out. It usually fails because of an earlier error, which has been counted.
func (t *tx) Rollback() error {
	defer t.cancel()
	k := t.conn.proceed(t.caller, guard.Statement("rollback"))
	defer k.Discard()
	err := t.under(k, t.inner.Rollback)
	if err != nil && k.TimedOut(k.ctx) {
		return k.End(k.ctx, err)
	}
	return err
}
