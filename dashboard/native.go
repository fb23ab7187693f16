package dashboard

import (
	"bytes"
	"encoding/json"
	"iter"
	"net/http"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/seawall-go/seawall/feed"
)

// Stream serves the native feed, /seawall.stream. Until the source closes it keeps two minutes of history
// for clients yet to come, so call it once for a source.
func Stream(source feed.Source) http.Handler { return nativeStream(source, keepHistory(source)) }

func nativeStream(source feed.Source, h *history) http.Handler {
	_, fleet := source.(feed.Fleet)
	hello := feed.Hello{
		Version: feed.Version, Instance: source.Stats().Instance, Fleet: fleet,
		HistoryStep: historyStep.Seconds(), HistoryLength: historyLength.Seconds(),
	}
	return newBroadcast(source, time.Second, func(cluster string, r *feed.Report, previous nativeFrame) nativeFrame {
		if previous.report == nil {
			previous = nativeFrame{new(feed.Report), &nativeEvents{hello: hello, history: h}}
			previous.hello.Cluster = cluster
		}
		return nativeFrame{r, previous.next(r)}
	})
}

// A nativeFrame keeps its report only to compare it with the next. Clients hold just the events.
type nativeFrame struct {
	report *feed.Report
	*nativeEvents
}

// nativeEvents are the events of every record, each marked with the frame in which it last changed. With the names
// that a client has had, that is enough to bring it up to date from any earlier frame.
type nativeEvents struct {
	sequence uint64
	hello    feed.Hello
	lists    [numLists]eventList // commands come first
	tick     []byte

	history *history
	step    int64 // the time of the newest points
	// Most clients need either all the points or those after priorStep, so they share those encodings.
	priorStep            int64
	allPoints, newPoints func() [][]byte
}

// numLists is how many lists a report has.
const numLists = 6

// An eventList is the events of one of a report's lists, in order of name.
type eventList struct {
	kind string
	// names is the last frame's slice unless one has come or gone, since each client keeps the last that it had.
	names  []string
	events []event
	bytes  int
}

type event struct {
	text    []byte
	changed uint64
}

func (f nativeFrame) next(r *feed.Report) *nativeEvents {
	was, n := f.report, f.sequence+1
	e := &nativeEvents{
		sequence: n, hello: f.hello, tick: appendEvent(nil, "tick", r.Tick), history: f.history, step: f.history.newest(), priorStep: f.priorStep,
		lists: [...]eventList{
			nextList(f.lists[0], n, "command", was.Commands, r.Commands, func(c *feed.Command) string { return c.Name }),
			nextList(f.lists[1], n, "detail", was.Details, r.Details, func(d *feed.Detail) string { return d.Name }),
			nextList(f.lists[2], n, "bulkhead", was.Bulkheads, r.Bulkheads, func(b *feed.Bulkhead) string { return b.Name }),
			nextList(f.lists[3], n, "collapser", was.Collapsers, r.Collapsers, func(c *feed.Collapser) string { return c.Name }),
			nextList(f.lists[4], n, "target", was.Targets, r.Targets, func(t *feed.Target) string { return t.Name }),
			nextList(f.lists[5], n, "incident", was.Incidents, r.Incidents, func(in *feed.Incident) string { return in.ID }),
		},
	}
	if e.step != f.step {
		e.priorStep = f.step
	}
	e.allPoints = sync.OnceValue(func() [][]byte { return slices.Collect(e.pointsAfter(0)) })
	e.newPoints = sync.OnceValue(func() [][]byte { return slices.Collect(e.pointsAfter(e.priorStep)) })
	return e
}

// nextList keeps the old event of each record that has not changed.
func nextList[T any](old eventList, sequence uint64, kind string, was, now []T, nameOf func(*T) string) eventList {
	list, at := eventList{kind: kind, names: make([]string, len(now)), events: make([]event, len(now))}, 0
	for i := range now {
		name, e := nameOf(&now[i]), &list.events[i]
		for at < len(was) && old.names[at] < name {
			at++
		}
		known := at < len(was) && old.names[at] == name
		if known {
			*e = old.events[at]
		}
		if !known || !reflect.DeepEqual(&now[i], &was[at]) {
			if text := appendEvent(nil, kind, &now[i]); !bytes.Equal(text, e.text) {
				*e = event{text, sequence}
			}
		}
		list.names[i] = name
		list.bytes += len(e.text)
	}
	if slices.Equal(list.names, old.names) {
		list.names = old.names
	}
	return list
}

func (e *nativeEvents) after(p *position) update {
	from, size := *p, 0
	p.sequence, p.step = e.sequence, e.step
	for i, list := range e.lists {
		p.names[i] = list.names
		size += list.bytes
	}
	if from.sequence == 0 {
		size += e.history.encodedSize()
	}
	return update{size: size, parts: func(yield func([]byte) bool) {
		_ = e.yieldRecords(&from, yield) && e.yieldPoints(from.step, yield) && yield(e.tick)
	}}
}

func (e *nativeEvents) yieldRecords(from *position, yield func([]byte) bool) bool {
	if from.sequence == 0 {
		hello := e.hello
		if hello.Interval = from.interval.Seconds(); !yield(appendEvent([]byte(": ping\nretry: 1000\n\n"), "hello", hello)) {
			return false
		}
	}
	for i, list := range e.lists {
		for _, event := range list.events {
			if event.changed > from.sequence && !yield(event.text) {
				return false
			}
		}
		rest := list.names
		for _, name := range from.names[i] {
			for len(rest) > 0 && rest[0] < name {
				rest = rest[1:]
			}
			if len(rest) > 0 && rest[0] == name {
				rest = rest[1:]
			} else if !yield(appendEvent(nil, "removed", feed.Removed{Type: list.kind, Name: name})) {
				return false
			}
		}
	}
	return true
}

func (e *nativeEvents) yieldPoints(from int64, yield func([]byte) bool) bool {
	texts := e.pointsAfter(from)
	switch from {
	case e.step:
		return true
	case 0:
		texts = slices.Values(e.allPoints())
	case e.priorStep:
		texts = slices.Values(e.newPoints())
	}
	for text := range texts {
		if !yield(text) {
			return false
		}
	}
	return true
}

// pointsAfter yields a history event for each command that has points later than from.
func (e *nativeEvents) pointsAfter(from int64) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for _, command := range e.lists[0].names {
			points := e.history.between(seriesKey{e.hello.Cluster, command}, from, e.step)
			if len(points) == 0 {
				continue
			}
			name, _ := json.Marshal(command) // any string will do
			text := append(append([]byte("event: history\ndata: {\"name\":"), name...), `,"points":`...)
			if !yield(append(appendPoints(text, points, false), "}\n\n"...)) {
				return
			}
		}
	}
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
