package fleet

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/tmaxmax/go-sse"

	"github.com/seawall-go/seawall/internal/limit"
)

const (
	// maxOverflows is how many times over one event may fill the buffer before its connection is dropped.
	maxOverflows = 64
	// maxUnusable is how many unusable events in a row are forgiven in a feed that has had usable ones.
	maxUnusable = 2
	// renewInterval is the least time between two renewals of the records that a feed does not repeat.
	renewInterval = 500 * time.Millisecond
)

var (
	startsWithPing  = regexp.MustCompile(`^\s*(:|ping:)`)
	startsWithEvent = regexp.MustCompile(`^\x{FEFF}?\s*($|:|(ping|data|event|id|retry)\b)`)
)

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
	buffered := bufio.NewReaderSize(readerFunc(func(p []byte) (int, error) {
		n, err := body.Read(p)
		if n > 0 {
			c.heard(ctx)
		}
		return n, err
	}), 1) // only for Peek
	if _, err := buffered.Peek(1); err == nil {
		switch start, _ := buffered.Peek(buffered.Buffered()); {
		case !startsWithEvent.Match(start):
			c.setState(stateDown, "the answer was "+notAFeed)
		case claimsFeed && !c.unreadable && startsWithPing.Match(start):
			c.setState(stateUp, "")
		}
	}
	err := c.read(ctx, buffered)
	if c.usable.IsZero() && c.state != stateUp && (errors.Is(err, errEnded) || errors.Is(err, sse.ErrUnexpectedEOF)) && (!claimsFeed || c.unreadable) {
		return errors.New("the answer was " + notAFeed)
	}
	return err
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

// read goes on past an event that is too large, by treating the rest of its line as a comment.
func (c *connection) read(ctx context.Context, body io.Reader) error {
	var data []byte
	overflows := 0
	for input := body; ; input = io.MultiReader(strings.NewReader(":"), body) {
		var ended error
		for event, err := range sse.Read(input, &sse.ReadConfig{MaxEventSize: limit.FleetRecordBytes}) {
			if ended = err; err != nil {
				break
			}
			overflows, data = 0, append(data[:0], event.Data...)
			u, err := c.decoder.event(event.Type, data)
			if errors.Is(err, errVersion) {
				return err
			}
			if len(data) > 0 {
				c.judge(err)
			}
			if u != nil {
				c.send(ctx, u)
			}
		}
		switch overflows++; {
		case ended == nil:
			return errEnded
		case !errors.Is(ended, bufio.ErrTooLong):
			return ended
		case overflows == 1:
			c.judge(errOversized)
		case overflows > maxOverflows:
			return fmt.Errorf("a record has no end, and the limit is %d bytes", limit.FleetRecordBytes)
		}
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
