package natsfleet

import (
	"errors"
	"time"

	"github.com/nats-io/nats.go"
)

// deniedRetryInterval is the time between tries of a subject that the server has denied.
const deniedRetryInterval = 5 * time.Second

// A subscriber subscribes again when its link's connection has been replaced, and when a permission that was
// missing may have been granted. One goroutine uses it.
type subscriber struct {
	link            *link
	messages, bytes int        // that may wait for one listener
	conn            *nats.Conn // that the subscriptions are on
	listeners       map[*listener]bool

	denied     error // the denial of the last try, or nil
	deniedAt   time.Time
	lastDenial error // conn keeps its last error even after a new try has succeeded
}

type listener struct {
	subject string
	receive func([]byte)
	sub     *nats.Subscription // nil while it is not subscribed
	dropped int                // how many of sub's dropped messages have been counted
}

func newSubscriber(link *link, messages, bytes int) *subscriber {
	return &subscriber{link: link, messages: messages, bytes: bytes, conn: link.current(), listeners: map[*listener]bool{}}
}

// Subscribe passes a subject's messages to receive, until cancel.
func (s *subscriber) Subscribe(subject string, receive func([]byte)) (cancel func()) {
	l := &listener{subject: subject, receive: receive}
	if s.listeners[l] = true; s.denied == nil {
		s.subscribe(l)
	}
	return func() {
		delete(s.listeners, l)
		l.unsubscribe()
	}
}

// renew returns the link's connection, having subscribed again if that is due.
func (s *subscriber) renew() *nats.Conn {
	conn := s.link.current()
	if conn.IsConnected() && (conn != s.conn || s.denied != nil && time.Since(s.deniedAt) >= deniedRetryInterval) {
		s.conn, s.denied = conn, nil
		for l := range s.listeners {
			s.subscribe(l)
		}
	}
	return conn
}

// checkDenial returns the server's denial, since the last renewal, of a subject that contains part.
func (s *subscriber) checkDenial(part string) error {
	if err := denial(s.conn, part); err != nil && !errors.Is(err, s.lastDenial) {
		s.denied, s.deniedAt, s.lastDenial = err, time.Now(), err
	}
	return s.denied
}

// subscribe fails only if the connection has closed, and then renew follows its replacement.
func (s *subscriber) subscribe(l *listener) {
	l.unsubscribe()
	if sub, err := s.conn.Subscribe(l.subject, func(m *nats.Msg) { l.receive(m.Data) }); err == nil {
		l.sub, l.dropped = sub, 0
		_ = sub.SetPendingLimits(s.messages, s.bytes) // fails only if it has ended
	}
}

func (s *subscriber) unsubscribeAll() {
	for l := range s.listeners {
		l.unsubscribe()
	}
}

func (l *listener) unsubscribe() {
	_ = l.sub.Unsubscribe() // fails only if there is none, or it has ended
	l.sub = nil
}
