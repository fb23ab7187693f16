package seawallsql

import (
	"context"
	"database/sql/driver"
)

// wrapConn adds to c the methods whose mere presence changes what database/sql does. It keeps a connection after
// a canceled transaction only if that can both reset and validate, and converts arguments differently for one
// that can run statements without preparing them.
//
//nolint:staticcheck // old drivers have only the deprecated interfaces
func wrapConn(c *conn) driver.Conn {
	_, resets := c.inner.(driver.SessionResetter)
	v, validates := c.inner.(driver.Validator)
	var runs bool
	switch c.inner.(type) {
	case driver.ExecerContext, driver.QueryerContext, driver.Execer, driver.Queryer:
		runs = true
	}
	r := resetter{c}
	switch {
	case runs && resets && validates:
		return struct {
			runner
			resetter
			driver.Validator
		}{runner{c}, r, v}
	case runs && resets:
		return struct {
			runner
			resetter
		}{runner{c}, r}
	case runs && validates:
		return struct {
			runner
			driver.Validator
		}{runner{c}, v}
	case runs:
		return runner{c}
	case resets && validates:
		return struct {
			*conn
			resetter
			driver.Validator
		}{c, r, v}
	case resets:
		return struct {
			*conn
			resetter
		}{c, r}
	case validates:
		return struct {
			*conn
			driver.Validator
		}{c, v}
	default:
		return c
	}
}

// A runner is a connection that can run statements without preparing them.
type runner struct{ *conn }

func (c runner) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	return c.exec(ctx, query, func(ctx context.Context) (driver.Result, error) { return execConn(ctx, c.inner, query, args) })
}

func (c runner) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	return c.query(ctx, query, func(ctx context.Context) (driver.Rows, error) { return queryConn(ctx, c.inner, query, args) })
}
