// Package seawallsql guards a [database/sql] database, and so whatever is built on one, such as GORM, sqlx and sqlc.
//
//	db, err := seawallsql.Open(cmd, "pgx", os.Getenv("DATABASE_URL"))
//
// Each statement is one call of the command, and is never retried or hedged. Only an outage counts against the
// database. The timeout ends when rows begin to arrive, and does not cover the wait for a connection from
// the pool. A commit or a rollback is never refused.
package seawallsql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"math"
	"sync/atomic"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/internal/guard"
)

// Open is [sql.Open], with cmd guarding the database.
func Open(cmd *seawall.Command, driverName, dataSourceName string) (*sql.DB, error) {
	db, err := sql.Open(driverName, dataSourceName) // the only way to find a driver by its name
	if err != nil {
		return nil, err
	}
	defer db.Close()
	var inner driver.Connector = nameConnector{db.Driver(), dataSourceName}
	if opener, ok := db.Driver().(driver.DriverContext); ok {
		if inner, err = opener.OpenConnector(dataSourceName); err != nil {
			return nil, err
		}
	}
	return sql.OpenDB(Guard(cmd, inner)), nil
}

// Guard returns a connector for [sql.OpenDB] whose connections cmd guards.
func Guard(cmd *seawall.Command, c driver.Connector) driver.Connector {
	return &connector{Connector: c, cmd: cmd}
}

// Unwrap returns the driver's own connection, given the one that [sql.Conn.Raw] passes to its function. What is
// done with the result is not guarded. Any other value is returned as it is.
func Unwrap(driverConn any) any {
	if guarded, ok := driverConn.(interface{ guarded() *conn }); ok {
		return Unwrap(guarded.guarded().inner)
	}
	return driverConn
}

type connector struct {
	driver.Connector
	cmd        *seawall.Command
	stuckUntil atomic.Pointer[time.Time]
}

// drainTime is how long database/sql needs to ask for a connection for each caller that waits for its pool.
const drainTime = 10 * time.Millisecond

// Connect also ends the wait for the pool when the server hangs. database/sql connects for one waiting caller at a
// time, so they would time out one by one, too slowly to open the circuit. Instead they share one timeout.
func (c *connector) Connect(ctx context.Context) (driver.Conn, error) {
	var call guard.Call
	if err := call.Begin(ctx, c.cmd, guard.Operation{}); err != nil {
		return nil, err
	}
	defer call.Discard() // after a panic
	if until := c.stuckUntil.Load(); until != nil && time.Now().Before(*until) {
		return nil, call.EndStuck(c.cmd)
	}
	inner, err := c.Connector.Connect(call.Context())
	if err = call.EndConnect(call.Context(), err); err != nil {
		if errors.Is(err, seawall.ErrTimeout) && guard.Stuck(c.cmd, math.MaxInt) { // a driver is not told the pool's size
			c.stuckUntil.Store(new(time.Now().Add(drainTime)))
		}
		return nil, err
	}
	return wrapConn(&conn{inner: inner, cmd: c.cmd}), nil
}

// Close is called by [sql.DB.Close].
func (c *connector) Close() error {
	if closer, ok := c.Connector.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}

// nameConnector is the connector of a driver that has none.
type nameConnector struct {
	driver driver.Driver
	name   string
}

func (c nameConnector) Connect(context.Context) (driver.Conn, error) { return c.driver.Open(c.name) }
func (c nameConnector) Driver() driver.Driver                        { return c.driver }
