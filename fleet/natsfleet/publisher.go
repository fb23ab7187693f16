package natsfleet

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/fleet"
	"github.com/seawall-go/seawall/internal/limit"
)

const (
	// detailRounds is how many reports it takes to repeat every unchanged detail, for a fleet that has just started.
	detailRounds = 10
	// incidentRounds is the same for incidents, of which there can be many more.
	incidentRounds = 60
	// messageCommands keeps nearly every message under NATS's default limit at the first try.
	messageCommands = 200
)

// A connection is as much of a [nats.Conn] as a publisher needs.
type connection interface {
	IsConnected() bool
	MaxPayload() int64
	Publish(subject string, data []byte) error
}

// A publisher sends every command in every report, so that a lost message costs only time.
type publisher struct {
	eng      *seawall.Engine
	header   fleet.Message
	problems *problemLog
	last     *feed.Report
	round    int
	skipped  func() uint64 // of the messages from other instances
}

func newPublisher(eng *seawall.Engine, o Options) *publisher {
	return &publisher{
		eng: eng, last: new(feed.Report), skipped: func() uint64 { return 0 },
		header:   fleet.Message{Version: feed.Version, Instance: eng.Stats().Instance, Host: o.Host, Cluster: o.Cluster},
		problems: &problemLog{log: eng.Logger(), message: "cannot publish to NATS"},
	}
}

func (p *publisher) publish(conn connection, leaving bool) {
	if !conn.IsConnected() {
		p.last.Details, p.last.Incidents = nil, nil
		return
	}
	// Numbering from the clock lets an engine leave and join again.
	p.header.Sequence = cmp.Or(p.header.Sequence, uint64(time.Now().UnixMicro()))
	r, m := feed.Sample(p.eng), p.header
	m.Report, m.Leaving, m.Skipped = *r, leaving, p.skipped()
	m.Details = due(r.Details, p.last.Details, p.round, detailRounds, func(d feed.Detail) string { return d.Name })
	m.Incidents = due(r.Incidents, p.last.Incidents, p.round, incidentRounds, func(in feed.Incident) string { return in.ID })
	for i := range p.last.Commands {
		if name := p.last.Commands[i].Name; p.eng.Command(name) == nil {
			m.Removed = append(m.Removed, feed.Removed{Type: "command", Name: name})
		}
	}
	for _, in := range p.last.Incidents {
		if _, kept := slices.BinarySearchFunc(r.Incidents, in.ID, func(in feed.Incident, id string) int { return cmp.Compare(in.ID, id) }); !kept {
			m.Removed = append(m.Removed, feed.Removed{Type: "incident", Name: in.ID})
		}
	}
	p.problems.note(p.send(conn, m))
	p.last = r
	p.round++
}

// due picks the records that have changed since the last report, and in turn one in so many of the rest.
func due[T any](records, last []T, round, rounds int, nameOf func(T) string) (picked []T) {
	for i, record := range records {
		at, known := slices.BinarySearchFunc(last, nameOf(record), func(old T, name string) int { return cmp.Compare(nameOf(old), name) })
		if (i+round)%rounds == 0 || !known || !same(&records[i], &last[at]) {
			picked = append(picked, record)
		}
	}
	return picked
}

// same reports whether two records are sent alike. DeepEqual is quicker, but never holds for settings with a function.
func same(a, b any) bool {
	if reflect.DeepEqual(a, b) {
		return true
	}
	textA, errA := json.Marshal(a)
	textB, errB := json.Marshal(b)
	return errA == nil && errB == nil && bytes.Equal(textA, textB)
}

// send splits a message that is too large.
func (p *publisher) send(conn connection, m fleet.Message) error {
	if len(m.Commands) <= messageCommands {
		p.header.Sequence++
		m.Sequence = p.header.Sequence
		data, err := json.Marshal(&m)
		if err != nil {
			return err
		}
		divisible := max(len(m.Commands), len(m.Bulkheads), len(m.Collapsers), len(m.Removed), len(m.Incidents)) > 1
		if !divisible || fits(conn, data) {
			return conn.Publish(subjectPrefix+m.Cluster, data)
		}
	}
	first, second := m, m
	first.Leaving = false
	first.Commands, second.Commands = halves(m.Commands)
	first.Bulkheads, second.Bulkheads = halves(m.Bulkheads)
	first.Collapsers, second.Collapsers = halves(m.Collapsers)
	first.Removed, second.Removed = halves(m.Removed)
	first.Incidents, second.Incidents = halves(m.Incidents)
	at := slices.IndexFunc(m.Details, func(d feed.Detail) bool { return d.Name >= second.Commands[0].Name })
	if at < 0 {
		at = len(m.Details)
	}
	first.Details, second.Details = m.Details[:at], m.Details[at:]
	return errors.Join(p.send(conn, first), p.send(conn, second))
}

func fits(conn connection, data []byte) bool {
	return len(data) <= min(int(conn.MaxPayload()), limit.FleetRecordBytes) && bytes.Count(data, []byte("{")) <= limit.FleetRecordObjects
}

func halves[T any](list []T) (first, second []T) { return list[:len(list)/2], list[len(list)/2:] }
