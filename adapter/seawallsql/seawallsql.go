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

	"github.com/seawall-go/seawall"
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
	life, cancel := context.WithCancel(context.Background())
	return &connector{Connector: c, cmd: cmd, life: life, cancel: cancel}
}

// Unwrap returns the driver's own connection, given the one that [sql.Conn.Raw] passes to its function. What is
// done with the result is not guarded. Any other value is returned as it is.
func Unwrap(driverConn any) any {
	if guarded, ok := driverConn.(interface{ guarded() *conn }); ok {
		return Unwrap(guarded.guarded().inner)
	}
	return driverConn
}
