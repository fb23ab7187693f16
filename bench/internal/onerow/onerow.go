// Package onerow is a database/sql driver that answers from memory.
package onerow

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"
)

// Connector returns a connector for [database/sql.OpenDB]. Its every query finds the number 1.
func Connector() driver.Connector { return database{} }

type database struct{ driver.Conn }

func (database) Connect(context.Context) (driver.Conn, error) { return database{}, nil }
func (database) Open(string) (driver.Conn, error)             { return nil, errors.ErrUnsupported }
func (database) Driver() driver.Driver                        { return database{} }
func (database) Close() error                                 { return nil }

// Real drivers have these, so a guard must pay for them.
func (database) ResetSession(context.Context) error { return nil }
func (database) IsValid() bool                      { return true }

func (database) QueryContext(context.Context, string, []driver.NamedValue) (driver.Rows, error) {
	return new(rows), nil
}

type rows struct{ read bool }

func (*rows) Columns() []string { return []string{"n"} }
func (*rows) Close() error      { return nil }

func (r *rows) Next(values []driver.Value) error {
	if r.read {
		return io.EOF
	}
	r.read, values[0] = true, int64(1)
	return nil
}
