package seawallsql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
)

// These call a driver's method that takes a context, or else its older one, as database/sql does.

func prepare(ctx context.Context, c driver.Conn, query string) (driver.Stmt, error) {
	if preparer, ok := c.(driver.ConnPrepareContext); ok {
		return preparer.PrepareContext(ctx, query)
	}
	return c.Prepare(query)
}

func beginTx(ctx context.Context, c driver.Conn, options driver.TxOptions) (driver.Tx, error) {
	switch beginner, ok := c.(driver.ConnBeginTx); {
	case ok:
		return beginner.BeginTx(ctx, options)
	case options.Isolation != driver.IsolationLevel(sql.LevelDefault):
		return nil, errors.New("sql: driver does not support non-default isolation level")
	case options.ReadOnly:
		return nil, errors.New("sql: driver does not support read-only transactions")
	default:
		return c.Begin() //nolint:staticcheck // the driver has no other
	}
}

func execConn(ctx context.Context, c driver.Conn, query string, args []driver.NamedValue) (driver.Result, error) {
	switch c := c.(type) {
	case driver.ExecerContext:
		return c.ExecContext(ctx, query, args)
	case driver.Execer: //nolint:staticcheck // the driver has no other
		return withValues(args, func(values []driver.Value) (driver.Result, error) { return c.Exec(query, values) })
	default:
		return nil, driver.ErrSkip
	}
}

func queryConn(ctx context.Context, c driver.Conn, query string, args []driver.NamedValue) (driver.Rows, error) {
	switch c := c.(type) {
	case driver.QueryerContext:
		return c.QueryContext(ctx, query, args)
	case driver.Queryer: //nolint:staticcheck // the driver has no other
		return withValues(args, func(values []driver.Value) (driver.Rows, error) { return c.Query(query, values) })
	default:
		return nil, driver.ErrSkip
	}
}

func execStmt(ctx context.Context, s driver.Stmt, args []driver.NamedValue) (driver.Result, error) {
	if execer, ok := s.(driver.StmtExecContext); ok {
		return execer.ExecContext(ctx, args)
	}
	return withValues(args, s.Exec) //nolint:staticcheck // the driver has no other
}

func queryStmt(ctx context.Context, s driver.Stmt, args []driver.NamedValue) (driver.Rows, error) {
	if queryer, ok := s.(driver.StmtQueryContext); ok {
		return queryer.QueryContext(ctx, args)
	}
	return withValues(args, s.Query) //nolint:staticcheck // the driver has no other
}

func withValues[T any](args []driver.NamedValue, run func([]driver.Value) (T, error)) (T, error) {
	values := make([]driver.Value, len(args))
	for i, arg := range args {
		if arg.Name != "" {
			return *new(T), errors.New("sql: driver does not support the use of Named Parameters")
		}
		values[i] = arg.Value
	}
	return run(values)
}
