package fleet

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"
)

const (
	// maxUnusable is how many unusable events in a row are forgiven in a feed that has had usable ones.
	maxUnusable = 2
	// renewInterval is the least time between two renewals of the records that a feed does not repeat.
	renewInterval = 500 * time.Millisecond
)

var errNotAFeed = errors.New("the answer was " + notAFeed)

// A connection is one answer from a target. It sends the answer's records to the fleet, and keeps the target's state.
type connection struct {
	*reader
	decoder  decoder
	watchdog *time.Timer // ends the connection when no bytes come

	state    string    // the last that it gave the target
	usable   time.Time // when the last usable event came
	unusable int       // events since then
	renewed  time.Time
}

// follow reads body until it ends. A feed that has only pings to send is up if it says that it is a feed.
func (c *connection) follow(ctx context.Context, body io.Reader, claimsFeed bool) error {
	events := newEventScanner(readerFunc(func(p []byte) (int, error) {
		n, err := body.Read(p)
		if n > 0 {
			c.heard(ctx)
		}
		return n, err
	}), c.fleet.large)
	defer events.close()
	for events.scan() {
		switch events.found {
		case foundEvent:
			u, err := c.decoder.event(events.kind, events.data)
			if errors.Is(err, errVersion) {
				return err
			}
			if c.judge(err); u != nil {
				c.send(ctx, u)
			}
		case foundPing:
			if claimsFeed && !c.unreadable {
				c.setState(stateUp, "")
			}
		case foundJunk:
			c.judge(errUnknown)
		case foundOversized:
			c.judge(errOversized)
		}
	}
	if events.lines.Err() == nil && c.usable.IsZero() && (!claimsFeed || c.unreadable) {
		return errNotAFeed
	}
	return cmp.Or(events.lines.Err(), errEnded)
}

type readerFunc func([]byte) (int, error)

func (read readerFunc) Read(p []byte) (int, error) { return read(p) }

// heard is called when any bytes come, pings included.
func (c *connection) heard(ctx context.Context) {
	c.watchdog.Reset(c.fleet.options.Expiry)
	if c.decoder.sparse && c.state == stateUp && time.Since(c.renewed) >= renewInterval {
		c.renewed = time.Now()
		c.send(ctx, c.decoder.renewal())
	}
}

// judge takes what was wrong with an event, if anything. A feed is down while it sends nothing usable.
func (c *connection) judge(err error) {
	if err == nil {
		c.usable, c.unusable = time.Now(), 0
		c.setState(stateUp, "")
		return
	}
	switch {
	case errors.Is(err, errOversized):
		c.fleet.locked(func() { c.target.Skipped.Oversized++ })
	case !errors.Is(err, errUnknown):
		c.fleet.locked(func() { c.target.Skipped.Malformed++ })
	}
	if c.unusable++; c.usable.IsZero() || c.unusable > maxUnusable && time.Since(c.usable) >= c.fleet.options.Expiry {
		c.setState(stateDown, "nothing that it sends can be used: "+err.Error())
	}
}

func (c *connection) setState(state, why string) {
	if c.state == state {
		return
	}
	c.state, c.unreadable = state, state == stateDown
	c.fleet.locked(func() {
		if c.target.State != stateDuplicate { // which only its records can disprove
			c.fleet.setState(c.target, state, why)
		}
	})
}

func (c *connection) send(ctx context.Context, u *update) {
	u.target = c.target
	c.fleet.send(ctx, u)
}
