package fleet

import (
	"errors"
	"fmt"
	"sync"

	"github.com/seawall-go/seawall/feed"
)

// batchRecords is small because a thousand connections may each be holding a batch.
const batchRecords = 16

// A batch is room for the commands of one update. It is used again, since it is most of what reading allocates.
type batch [batchRecords]feed.Command

var (
	// errVersion ends a connection, since nothing after it could be trusted.
	errVersion = errors.New("the format's version is not known")
	// errUnknown is for an event that may be valid, but means nothing to this program.
	errUnknown = errors.New("it is neither Seawall's format nor Hystrix's")
)

// A decoder turns the events of one connection into updates. Native events have types, and Hystrix's have none.
type decoder struct {
	// For a native feed.
	hello   *feed.Hello
	next    *update
	records int
	batches *sync.Pool

	// For a Hystrix feed.
	url    string // stands for the instance
	kind   string // empty before the first record
	sparse bool   // it leaves out records that still hold
}

// event returns an update if this event completes one.
func (d *decoder) event(kind, data []byte) (*update, error) {
	switch {
	case string(kind) == "hello":
		return nil, d.greet(data)
	case len(kind) == 0 || string(kind) == "message":
		return d.hystrixEvent(data)
	case d.hello == nil:
		return nil, errUnknown
	}

	var err error
	switch u, r := d.next, d.next.report; string(kind) {
	case "command":
		if r.Commands == nil {
			u.batch = d.batches.Get().(*batch)
			r.Commands = u.batch[:0]
		}
		err = decodeOnto(data, &r.Commands)
	case "detail":
		err = decodeOnto(data, &r.Details)
	case "bulkhead":
		err = decodeOnto(data, &r.Bulkheads)
	case "collapser":
		err = decodeOnto(data, &r.Collapsers)
	case "target":
		err = decodeOnto(data, &r.Targets)
	case "incident":
		err = decodeOnto(data, &r.Incidents)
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

func (d *decoder) hystrixEvent(data []byte) (*update, error) {
	var h hystrixRecord
	if err := decode(data, &h); err != nil {
		return nil, err
	}
	u, err := h.update()
	if u == nil {
		return nil, err
	}
	if keepValid(u.report) > 0 {
		return nil, errors.New("a record has an impossible name or number")
	}
	if u.connected = d.kind == ""; d.kind != kindTurbine {
		d.kind = h.kind()
	}
	u.instance, u.kind, d.sparse = d.url, d.kind, d.sparse || u.standing
	return u, nil
}

// renewal says that the standing records of a Hystrix feed still hold.
func (d *decoder) renewal() *update {
	return &update{instance: d.url, kind: d.kind, report: new(feed.Report), renews: true}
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
	u.malformed = keepValid(u.report)
	return u
}

func (d *decoder) begin() {
	d.next, d.records = &update{instance: d.hello.Instance, kind: kindSeawall, report: new(feed.Report), standing: true, merged: d.hello.Fleet}, 0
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
