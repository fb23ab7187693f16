package natsfleet

import (
	"errors"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/seawall-go/seawall/internal/share"
)

// What may wait for one subscription's handler. More would be too old to use.
const (
	pendingMessages = 4096
	pendingBytes    = 8 << 20
)

// A network is a link as package share needs it. One goroutine uses it.
type network struct {
	link     *link
	problems *problemLog

	conn       *nats.Conn // that the listeners' subscriptions are on
	listeners  map[*listener]bool
	denied     time.Time // when a permission was last found missing, or zero
	lastDenial error     // conn keeps its last error even after a new try has succeeded
}

type listener struct {
	subject string
	receive func([]byte)
	sub     *nats.Subscription // nil if the connection had closed
}

func newNetwork(link *link, log *slog.Logger) *network {
	return &network{
		link: link, conn: link.current(), listeners: map[*listener]bool{},
		problems: &problemLog{log: log, message: "this instance may not share rates or evidence, so it works alone: allow " + share.Prefix + ">"},
	}
}

func (n *network) Subscribe(subject string, receive func([]byte)) (cancel func()) {
	l := &listener{subject: subject, receive: receive}
	if n.listeners[l] = true; n.denied.IsZero() {
		l.subscribe(n.conn)
	}
	return func() {
		delete(n.listeners, l)
		l.unsubscribe()
	}
}

func (n *network) Publish(subject string, data []byte) error {
	conn, retrying := n.link.current(), !n.denied.IsZero()
	switch {
	case retrying && (time.Since(n.denied) < deniedRetryInterval || !conn.IsConnected()):
		return share.ErrDenied
	case !conn.IsConnected():
		return errDown
	case retrying || conn != n.conn:
		n.conn = conn
		for l := range n.listeners {
			l.subscribe(conn)
		}
	}
	err := conn.Publish(subject, data)
	if retrying { // the server's denial, if there is one, comes before its answer to this
		err = conn.FlushTimeout(requestTimeout)
	}
	if denial := denial(conn, share.Prefix); denial != nil && !errors.Is(denial, n.lastDenial) {
		n.denied, n.lastDenial = time.Now(), denial
		n.problems.note(denial)
		for l := range n.listeners { // an instance that the others cannot hear must not count on them
			l.unsubscribe()
		}
		return share.ErrDenied
	}
	n.denied = time.Time{}
	n.problems.note(nil)
	return err
}

func (l *listener) subscribe(conn *nats.Conn) {
	l.unsubscribe()
	if sub, err := conn.Subscribe(l.subject, func(m *nats.Msg) { l.receive(m.Data) }); err == nil {
		l.sub = sub
		_ = sub.SetPendingLimits(pendingMessages, pendingBytes) // fails only if it has ended
	}
}

func (l *listener) unsubscribe() {
	if l.sub != nil {
		_ = l.sub.Unsubscribe() // fails only if it has ended
		l.sub = nil
	}
}
