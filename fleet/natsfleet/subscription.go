package natsfleet

import (
	"context"
	"slices"

	"github.com/nats-io/nats.go"

	"github.com/seawall-go/seawall/fleet"
)

// A Subscription feeds a fleet.
type Subscription struct {
	subscriber *subscriber // only the checks use it, until they are stopped
	inbox      *fleet.Inbox
	stop       func() // ends the checks, and waits for the last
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
	if conn.IsClosed() {
		return nil, nats.ErrConnectionClosed
	}
	inbox, err := f.Inbox("nats")
	if err != nil {
		return nil, err
	}
	inbox.SetAddress(addressOf(conn))
	s := &Subscription{subscriber: newSubscriber(&link{conn: conn}, nats.DefaultSubPendingMsgsLimit, nats.DefaultSubPendingBytesLimit), inbox: inbox}
	for _, cluster := range clusters {
		s.subscriber.Subscribe(subjectPrefix+cluster, inbox.Receive)
	}
	ctx, cancel := context.WithCancel(context.Background())
	checked := every(ctx, retryInterval, func() { inbox.SetError(s.check()) })
	s.stop = func() {
		cancel()
		<-checked
	}
	return s, nil
}

// Close ends the subscription, and leaves the caller's connection open.
func (s *Subscription) Close() {
	s.stop()
	s.subscriber.unsubscribeAll()
	s.subscriber.link.close()
	s.inbox.Close()
}

// check counts dropped messages, subscribes again if that is needed, and says why reports cannot arrive.
func (s *Subscription) check() error {
	for l := range s.subscriber.listeners {
		if dropped, err := l.sub.Dropped(); err == nil {
			s.inbox.CountDropped(dropped - l.dropped)
			l.dropped = dropped
		}
	}
	// The server's denial, if there is one, comes before its answer to this.
	if err := checkConnection(s.subscriber.renew(), networkTimeout); err != nil {
		return err
	}
	return s.subscriber.checkDenial(`Subscription to "` + subjectPrefix)
}
