package seawallsql

import (
	"context"
	"database/sql/driver"
)

func (c *conn) Prepare(query string) (driver.Stmt, error) {
	return c.PrepareContext(context.Background(), query)
}

func (c *conn) PrepareContext(ctx context.Context, query string) (driver.Stmt, error) {
	skipped := c.skipped
	k, err := c.begin(ctx, query)
	if err != nil {
		return nil, err
	}
	inner, err := run(k, func(ctx context.Context) (driver.Stmt, error) { return prepare(ctx, c.inner, query) })
	if err == nil && k == skipped {
		c.keepSkipped(k)
	} else if err = c.endStep(k, err); err != nil {
		return nil, err
	}
	s := &stmt{inner, c, query}
	if converter, ok := inner.(driver.ColumnConverter); ok { //nolint:staticcheck // old drivers have it
		return convertingStmt{s, converter}, nil
	}
	return s, nil
}

// A stmt is a guarded prepared statement. database/sql calls only the methods that take a context.
type stmt struct {
	driver.Stmt
	conn  *conn
	query string
}

type convertingStmt struct {
	*stmt
	converter driver.ColumnConverter //nolint:staticcheck // old drivers have it
}

func (s convertingStmt) ColumnConverter(index int) driver.ValueConverter {
	return s.converter.ColumnConverter(index)
}

func (s *stmt) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	return s.conn.exec(ctx, s.query, func(ctx context.Context) (driver.Result, error) { return execStmt(ctx, s.Stmt, args) })
}

func (s *stmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	return s.conn.query(ctx, s.query, func(ctx context.Context) (driver.Rows, error) { return queryStmt(ctx, s.Stmt, args) })
}

func (s *stmt) CheckNamedValue(value *driver.NamedValue) error {
	if checker, ok := s.Stmt.(driver.NamedValueChecker); ok {
		return checker.CheckNamedValue(value)
	}
	return s.conn.CheckNamedValue(value)
}

func (s *stmt) Close() error {
	s.conn.dropSkipped() // which never ran if its arguments could not be converted
	return s.Stmt.Close()
}
