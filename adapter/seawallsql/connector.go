package seawallsql

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"math"
	"sync/atomic"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/internal/guard"
)

type connector struct {
	driver.Connector
	cmd        *seawall.Command
	life       context.Context // until Close
	cancel     context.CancelFunc
	connects   guard.Connects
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
	inner, err := c.open(ctx, &call)
	if err = call.EndConnect(call.Context(), err); err != nil {
		if errors.Is(err, seawall.ErrTimeout) && guard.Stuck(c.cmd, math.MaxInt) { // a driver is not told the pool's size
			c.stuckUntil.Store(new(time.Now().Add(drainTime)))
		}
		return nil, err
	}
	return wrapConn(&conn{inner: inner, cmd: c.cmd}), nil
}

// open has the driver connect. A connection that comes from the background after open has returned is closed.
func (c *connector) open(ctx context.Context, call *guard.Call) (driver.Conn, error) {
	detached, cancel := context.WithCancel(context.WithoutCancel(ctx))
	ctx, background, done := c.connects.Start(detached, call, c.cmd.Settings().Timeout)
	if !background {
		defer cancel()
		inner, err := c.Connector.Connect(ctx)
		done(err)
		return inner, err
	}
	var inner driver.Conn
	result, caller := make(chan error), call.Context()
	go func() {
		defer context.AfterFunc(c.life, cancel)()
		var err error
		inner, err = c.connectAlone(ctx)
		done(err)
		select {
		case result <- err:
		case <-caller.Done():
			if err == nil {
				_ = inner.Close()
			}
		}
	}()
	select {
	case err := <-result:
		return inner, err
	case <-caller.Done():
		return nil, caller.Err()
	}
}

// connectAlone is for a goroutine that has no caller to recover from a panic.
func (c *connector) connectAlone(ctx context.Context) (_ driver.Conn, err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("seawall: %s: the driver's Connect panicked: %v", c.cmd.Name(), value)
		}
	}()
	return c.Connector.Connect(ctx)
}

// Close is called by [sql.DB.Close].
func (c *connector) Close() error {
	c.cancel()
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
