package dashboard

import (
	"bytes"
	"encoding/json"
	"net/http"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seawall-go/seawall/feed"
)

// Stream serves the native feed, /seawall.stream. Until the source closes it keeps two minutes of history
// for clients yet to come, so call it once for a source.
func Stream(source Source) http.Handler {
	n := &native{source: source, history: keepHistory(source)}
	return newFeed(source, format{interval: time.Second, greeting: n.hello, encode: n.encode})
}

type native struct {
	source  Source
	history *history
	frames  atomic.Uint64
}

// A nativeFrame holds every record's event, so that it can bring a client up to date from any other frame.
type nativeFrame struct {
	id      uint64
	report  *Report
	lists   [5]eventList
	tick    []byte
	history *history
	cluster string
	step    int64 // the time of the newest points of history

	mu      sync.Mutex
	updates map[uint64][]byte // by the id of the older frame, which most clients have in common
}

// An eventList is the events of one of a report's lists, in the same order.
type eventList struct {
	kind   string
	events []namedEvent
}

type namedEvent struct {
	name string
	text []byte
}

func (n *native) hello(who audience) []byte {
	_, fleet := n.source.(Fleet)
	return appendEvent([]byte(": ping\nretry: 1000\n\n"), "hello", feed.Hello{
		Version: feed.Version, Instance: n.source.Stats().Instance, Fleet: fleet, Cluster: who.cluster,
		Interval: who.delay.Seconds(), HistoryStep: historyStep.Seconds(), HistoryLength: historyLength.Seconds(),
	})
}

func (n *native) encode(cluster string, r *Report, previous frame) frame {
	old, ok := previous.(*nativeFrame)
	if !ok {
		old = &nativeFrame{report: new(Report)}
	}
	was := old.report
	return &nativeFrame{
		id: n.frames.Add(1), report: r, tick: appendEvent(nil, "tick", r.Tick), updates: map[uint64][]byte{},
		history: n.history, cluster: cluster, step: n.history.newest(),
		lists: [...]eventList{
			encodeList("command", r.Commands, was.Commands, old.lists[0], func(c *feed.Command) string { return c.Name }),
			encodeList("detail", r.Details, was.Details, old.lists[1], func(d *feed.Detail) string { return d.Name }),
			encodeList("bulkhead", r.Bulkheads, was.Bulkheads, old.lists[2], func(b *feed.Bulkhead) string { return b.Name }),
			encodeList("collapser", r.Collapsers, was.Collapsers, old.lists[3], func(c *feed.Collapser) string { return c.Name }),
			encodeList("target", r.Targets, was.Targets, old.lists[4], func(t *feed.Target) string { return t.Name }),
		},
	}
}

// encodeList keeps the old event of each record that has not changed.
func encodeList[T any](kind string, records, was []T, old eventList, nameOf func(*T) string) eventList {
	list, at := eventList{kind, make([]namedEvent, len(records))}, 0
	for i := range records {
		name := nameOf(&records[i])
		for at < len(was) && old.events[at].name < name {
			at++
		}
		if at < len(was) && reflect.DeepEqual(&records[i], &was[at]) {
			list.events[i] = old.events[at]
		} else {
			list.events[i] = namedEvent{name, appendEvent(nil, kind, &records[i])}
		}
	}
	return list
}

func (f *nativeFrame) after(previous frame) []byte {
	old, ok := previous.(*nativeFrame)
	if !ok {
		old = new(nativeFrame)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.updates[old.id] == nil {
		var parts [][]byte
		for i, list := range f.lists {
			parts = list.appendChanges(parts, old.lists[i].events)
		}
		f.updates[old.id] = bytes.Join(append(parts, f.history.events(f.cluster, f.report, old.step, f.step), f.tick), nil)
	}
	return f.updates[old.id]
}

func (l eventList) appendChanges(parts [][]byte, old []namedEvent) [][]byte {
	for now := l.events; len(now) > 0 || len(old) > 0; {
		switch {
		case len(now) == 0 || len(old) > 0 && old[0].name < now[0].name:
			parts, old = append(parts, appendEvent(nil, "removed", feed.Removed{Type: l.kind, Name: old[0].name})), old[1:]
		case len(old) == 0 || old[0].name > now[0].name:
			parts, now = append(parts, now[0].text), now[1:]
		default:
			if !bytes.Equal(now[0].text, old[0].text) {
				parts = append(parts, now[0].text)
			}
			now, old = now[1:], old[1:]
		}
	}
	return parts
}

// appendEvent leaves out a record that is not JSON, as one with an infinite number would not be.
func appendEvent(out []byte, kind string, record any) []byte {
	data, err := json.Marshal(record)
	if err != nil {
		return out
	}
	const framing = len("event: \ndata: \n\n")
	out = slices.Grow(out, framing+len(kind)+len(data))
	out = append(append(append(out, "event: "...), kind...), "\ndata: "...)
	return append(append(out, data...), "\n\n"...)
}
