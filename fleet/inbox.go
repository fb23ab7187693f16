package fleet

import (
	"cmp"
	"errors"
	"sync"
	"time"

	"github.com/seawall-go/seawall/feed"
)

// A Message is a report that an instance pushes to a fleet, as JSON. A report may be split over several.
type Message struct {
	// Version is that of the native feed: 1.
	Version  int    `json:"version"`
	Instance string `json:"instance"`
	// Sequence grows with each message from an instance. One that does not is skipped.
	Sequence uint64 `json:"sequence"`
	Host     string `json:"host"`
	Cluster  string `json:"cluster,omitempty"`
	// Skipped counts the messages from other instances that it could not use.
	Skipped uint64 `json:"skipped,omitempty"`
	// Leaving marks an instance's last message.
	Leaving bool           `json:"leaving,omitempty"`
	Removed []feed.Removed `json:"removed,omitempty"`
	feed.Report
}

// An Inbox takes messages for a fleet, and is listed among its targets. It is safe for concurrent use.
type Inbox struct {
	fleet  *Fleet
	target *target
	rooms  sync.Pool // of *messageRoom, all zero
}

// A messageRoom is used again and again for the commands of a message. Growing a list for each message was most
// of what an inbox allocated. A longer list moves out by itself.
type messageRoom [64]feed.Command

// Inbox opens a way in for messages, such as a subscription to NATS.
func (f *Fleet) Inbox(name string) (*Inbox, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	t := f.add(name, "")
	if t == nil {
		return nil, errTooManyTargets
	}
	t.Kind = kindNATS
	return &Inbox{fleet: f, target: t, rooms: sync.Pool{New: func() any { return new(messageRoom) }}}, nil
}

// Receive takes the JSON of a [Message], and keeps no hold on data. What it cannot use is counted.
func (in *Inbox) Receive(data []byte) {
	f := in.fleet
	room := in.rooms.Get().(*messageRoom)
	defer func() {
		clear(room[:])
		in.rooms.Put(room)
	}()
	m, err := readMessage(data, room)
	var malformed uint64
	if err == nil {
		malformed = keepValid(&m.Report)
	}

	// It is not queued, because a message can be far larger than a feed's batch.
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case errors.Is(err, errOversized):
		in.target.Skipped.Oversized++
	case err != nil:
		if in.target.Skipped.Malformed++; in.target.Skipped.Malformed == 1 {
			f.options.Logger.Warn("skipping malformed messages", "target", in.target.Name, "first", clip(err.Error()))
		}
	default:
		f.apply(&update{
			target: in.target, instance: m.Instance, kind: kindNATS, report: &m.Report, removed: m.Removed, message: m, malformed: malformed,
		}, time.Now())
	}
}

// SetError shows why messages cannot arrive or, given nil, that they can.
func (in *Inbox) SetError(err error) {
	in.fleet.locked(func() {
		if err != nil {
			in.fleet.setState(in.target, stateDown, err.Error())
		} else {
			in.fleet.setState(in.target, stateUp, "")
		}
	})
}

// SetAddress shows where messages come from. It must hold no secret.
func (in *Inbox) SetAddress(address string) {
	in.fleet.locked(func() { in.target.Address = clip(address) })
}

// CountDropped counts messages that were thrown away because the inbox could not keep up.
func (in *Inbox) CountDropped(n int) {
	in.fleet.locked(func() { in.target.Skipped.Dropped += uint64(n) })
}

// Close takes the inbox off the list of targets. Its publishers expire.
func (in *Inbox) Close() { in.fleet.locked(func() { in.fleet.remove(in.target) }) }

func readMessage(data []byte, room *messageRoom) (*Message, error) {
	m := &Message{Report: feed.Report{Commands: room[:0]}}
	switch err := decode(data, m); {
	case m.Version != feed.Version && (err == nil || m.Version != 0):
		return nil, versionError(m.Version)
	case err != nil:
		return nil, err
	case !isName(m.Instance) || !isName(m.Host):
		return nil, errors.New("a message must name its instance and host")
	}
	m.Cluster = cmp.Or(m.Cluster, DefaultCluster)
	return m, CheckCluster(m.Cluster)
}
