package fleet

import (
	"errors"
	"fmt"

	"github.com/seawall-go/seawall/feed"
)

// batchRecords is small because a thousand connections may each be holding a batch.
const batchRecords = 16

// errVersion ends a connection, since nothing after it could be trusted.
var errVersion = errors.New("the format's version is not known")

// A decoder turns the events of one connection into updates. Native events have types, and Hystrix's have none.
type decoder struct {
	url     string // stands for the instance, for Hystrix
	hello   *feed.Hello
	next    *update
	records int
}

// event returns an update if this event completes one.
func (d *decoder) event(kind string, data []byte) (*update, error) {
	switch {
	case len(data) == 0:
		return nil, nil
	case kind == "hello":
		return nil, d.greet(data)
	case kind == "" || kind == "message":
		r, kind, err := readHystrix(data)
		if r == nil {
			return nil, err
		}
		if keepSound(r) > 0 {
			return nil, errors.New("a record has an impossible name or number")
		}
		return &update{instance: d.url, kind: kind, report: r}, nil
	case d.hello == nil:
		return nil, nil
	}

	var err error
	switch u, r := d.next, d.next.report; kind {
	case "command":
		if r.Commands == nil {
			r.Commands = make([]feed.Command, 0, batchRecords)
		}
		err = decodeOnto(data, &r.Commands)
	case "detail":
		err = decodeOnto(data, &r.Details)
	case "bulkhead":
		err = decodeOnto(data, &r.Bulkheads)
	case "collapser":
		err = decodeOnto(data, &r.Collapsers)
	case "removed":
		err = decodeOnto(data, &u.removed)
	case "tick":
		var tick feed.Tick
		if err = decode(data, &tick); err == nil {
			r.Tick = tick
		}
		u.ticked = true
		return d.flush(), err
	default:
		return nil, nil
	}
	if d.records++; d.records >= batchRecords {
		return d.flush(), err
	}
	return nil, err
}

func (d *decoder) greet(data []byte) error {
	hello := new(feed.Hello)
	switch err := decode(data, hello); {
	case err != nil:
		return err
	case hello.Version != feed.Version:
		return versionError(hello.Version)
	case !isName(hello.Instance):
		return errors.New("the hello names no instance")
	}
	d.hello = hello
	d.begin()
	d.next.connected = true
	return nil
}

func (d *decoder) flush() *update {
	u := d.next
	d.begin()
	u.malformed = keepSound(u.report)
	return u
}

func (d *decoder) begin() {
	d.next, d.records = &update{instance: d.hello.Instance, kind: kindSeawall, report: new(feed.Report), changesOnly: true, merged: d.hello.Fleet}, 0
}

func decodeOnto[T any](data []byte, list *[]T) error {
	var blank T
	longer := append(*list, blank) // kept only if it decodes
	err := decode(data, &longer[len(longer)-1])
	if err == nil {
		*list = longer
	}
	return err
}

func versionError(version int) error {
	return fmt.Errorf("%w: it is %d, and this program reads %d", errVersion, version, feed.Version)
}
