package seawallsql

import (
	"context"
	"database/sql/driver"
	"io"
	"reflect"
)

// query guards a statement that has rows. Their arrival lifts the call's timeout, and their end is its end.
func (c *conn) query(ctx context.Context, query string, step func(context.Context) (driver.Rows, error)) (driver.Rows, error) {
	k, err := c.begin(ctx, query)
	if err != nil {
		return nil, err
	}
	inner, err := run(k, step)
	if err != nil {
		return nil, c.end(k, err)
	}
	if err := k.Answer(nil); err != nil { // the timeout came first
		_ = inner.Close()
		return nil, c.end(k, err)
	}
	k.rows = rows{inner, c, k}
	return &k.rows, nil
}

// rows answers each optional method that the driver lacks as database/sql would.
type rows struct {
	driver.Rows
	conn *conn
	call *call // nil once it has ended
}

func (r *rows) Next(values []driver.Value) error { return r.check(r.Rows.Next(values)) }

func (r *rows) Close() error { return r.end(r.Rows.Close()) }

// check ends the call if reading has failed.
func (r *rows) check(err error) error {
	if err == nil || err == io.EOF { //nolint:errorlint // as database/sql compares it
		return err
	}
	return r.end(err)
}

func (r *rows) end(err error) error {
	k := r.call
	if k == nil {
		return err
	}
	r.call = nil
	return r.conn.end(k, err)
}

func (r *rows) HasNextResultSet() bool {
	sets, ok := r.Rows.(driver.RowsNextResultSet)
	return ok && sets.HasNextResultSet()
}

func (r *rows) NextResultSet() error {
	if sets, ok := r.Rows.(driver.RowsNextResultSet); ok {
		return r.check(sets.NextResultSet())
	}
	return io.EOF
}

func (r *rows) ColumnTypeScanType(index int) reflect.Type {
	if inner, ok := r.Rows.(driver.RowsColumnTypeScanType); ok {
		return inner.ColumnTypeScanType(index)
	}
	return reflect.TypeFor[any]()
}

func (r *rows) ColumnTypeDatabaseTypeName(index int) string {
	if inner, ok := r.Rows.(driver.RowsColumnTypeDatabaseTypeName); ok {
		return inner.ColumnTypeDatabaseTypeName(index)
	}
	return ""
}

func (r *rows) ColumnTypeLength(index int) (length int64, ok bool) {
	if inner, ok := r.Rows.(driver.RowsColumnTypeLength); ok {
		return inner.ColumnTypeLength(index)
	}
	return 0, false
}

func (r *rows) ColumnTypeNullable(index int) (nullable, ok bool) {
	if inner, ok := r.Rows.(driver.RowsColumnTypeNullable); ok {
		return inner.ColumnTypeNullable(index)
	}
	return false, false
}

func (r *rows) ColumnTypePrecisionScale(index int) (precision, scale int64, ok bool) {
	if inner, ok := r.Rows.(driver.RowsColumnTypePrecisionScale); ok {
		return inner.ColumnTypePrecisionScale(index)
	}
	return 0, 0, false
}
