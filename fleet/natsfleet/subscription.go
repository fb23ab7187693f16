package natsfleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/seawall-go/seawall/fleet"
	"github.com/seawall-go/seawall/stream/rx"
)

// deniedRetryInterval is the time between tries of a subscription that the server has denied.
const deniedRetryInterval = 5 * time.Second

// A Subscription feeds a fleet.
type Subscription struct {
	link     *link
	inbox    *fleet.Inbox
	clusters []string
	stop     func() // ends the checks, and waits for the last

	// Only the checks use these, until they are stopped.
	conn       *nats.Conn                 // that subs are on
	subs       map[*nats.Subscription]int // with how many dropped messages have been counted
	subscribed time.Time
	denied     error
	lastDenial error // the last that was taken from conn, which keeps it even after a new try has succeeded
}

// Subscribe passes the reports of the named clusters, or if there are none of all, to f until Close. The
// connection shows among the fleet's targets as "nats".
func Subscribe(conn *nats.Conn, f *fleet.Fleet, clusters ...string) (*Subscription, error) {
	for _, cluster := range clusters {
		if err := fleet.CheckCluster(cluster); err != nil {
			return nil, err
		}
	}
	if clusters = slices.Compact(slices.Sorted(slices.Values(clusters))); len(clusters) == 0 {
		clusters = []string{"*"}
	}
	inbox, err := f.Inbox("nats")
	if err != nil {
		return nil, err
	}
	inbox.SetAddress(addressOf(conn))
	s := &Subscription{link: &link{conn: conn}, inbox: inbox, clusters: clusters}
	if err := s.subscribe(conn); err != nil {
		inbox.Close()
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	checked := rx.Tick(ctx, retryInterval, time.Now).DoOnNext(func(any) { inbox.SetError(s.check()) })
	s.stop = func() {
		cancel()
		<-checked
	}
	return s, nil
}

// Close ends the subscription, and leaves the caller's connection open.
func (s *Subscription) Close() {
	s.stop()
	s.unsubscribe()
	s.link.close()
	s.inbox.Close()
}

// check counts dropped messages, subscribes again if that is needed, and says why reports cannot arrive.
func (s *Subscription) check() error {
	for sub, counted := range s.subs {
		if dropped, err := sub.Dropped(); err == nil && dropped > counted {
			s.inbox.CountDropped(dropped - counted)
			s.subs[sub] = dropped
		}
	}
	conn := s.link.current()
	if conn.IsConnected() && (conn != s.conn || s.denied != nil && time.Since(s.subscribed) >= deniedRetryInterval) {
		if err := s.subscribe(conn); err != nil {
			return err
		}
	}
	// The server's denial, if there is one, comes before its answer to this.
	if err := checkConnection(conn, networkTimeout); err != nil {
		return err
	}
	if err := denial(conn, `Subscription to "`+subjectPrefix); err != nil && !errors.Is(err, s.lastDenial) {
		s.denied, s.lastDenial = err, err
	}
	return s.denied
}

func (s *Subscription) subscribe(conn *nats.Conn) error {
	s.unsubscribe()
	for _, cluster := range s.clusters {
		sub, err := conn.Subscribe(subjectPrefix+cluster, func(m *nats.Msg) { s.inbox.Receive(m.Data) })
		if err != nil {
			s.unsubscribe()
			return fmt.Errorf("subscribing to %s%s: %w", subjectPrefix, cluster, err)
		}
		s.subs[sub] = 0
	}
	s.conn, s.subscribed, s.denied = conn, time.Now(), nil
	return nil
}

func (s *Subscription) unsubscribe() {
	for sub := range s.subs {
		_ = sub.Unsubscribe() // fails only if it has ended
	}
	s.conn, s.subs = nil, map[*nats.Subscription]int{}
}
