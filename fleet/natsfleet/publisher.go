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
}

func newPublisher(eng *seawall.Engine, o Options) *publisher {
	return &publisher{
		eng: eng, last: new(feed.Report),
		header:   fleet.Message{Version: feed.Version, Instance: eng.Stats().Instance, Host: o.Host, Cluster: o.Cluster},
		problems: &problemLog{log: eng.Logger(), message: "cannot publish to NATS"},
	}
}

func (p *publisher) publish(conn connection, leaving bool) {
	if !conn.IsConnected() {
		p.last.Details = nil
		return
	}
	// Numbering from the clock lets an engine leave and join again.
	p.header.Sequence = cmp.Or(p.header.Sequence, uint64(time.Now().UnixMicro()))
	r, m := feed.Sample(p.eng), p.header
	m.Report, m.Details, m.Leaving = *r, nil, leaving
	for i, d := range r.Details {
		at, known := slices.BinarySearchFunc(p.last.Details, d.Name, func(d feed.Detail, name string) int { return cmp.Compare(d.Name, name) })
		if (i+p.round)%detailRounds == 0 || !known || !reflect.DeepEqual(&r.Details[i], &p.last.Details[at]) {
			m.Details = append(m.Details, d)
		}
	}
	for i := range p.last.Commands {
		if name := p.last.Commands[i].Name; p.eng.Command(name) == nil {
			m.Removed = append(m.Removed, feed.Removed{Type: "command", Name: name})
		}
	}
	p.problems.note(p.send(conn, m))
	p.last = r
	p.round++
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
		divisible := max(len(m.Commands), len(m.Bulkheads), len(m.Collapsers), len(m.Removed)) > 1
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
