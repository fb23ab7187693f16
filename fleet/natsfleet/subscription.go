package natsfleet

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/seawall-go/seawall/fleet"
	"github.com/seawall-go/seawall/stream/rx"
)

// A Subscription feeds a fleet.
type Subscription struct{ close func() }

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

	ctx, cancel := context.WithCancel(context.Background())
	watched := rx.Tick(ctx, retryInterval, time.Now).DoOnNext(func(any) { inbox.SetError(connectionError(conn)) })
	var subs []*nats.Subscription
	s := &Subscription{close: func() {
		cancel()
		<-watched
		for _, sub := range subs {
			_ = sub.Unsubscribe() // fails only if it has ended
		}
		inbox.Close()
	}}
	for _, cluster := range clusters {
		sub, err := conn.Subscribe(subjectPrefix+cluster, func(m *nats.Msg) { inbox.Receive(m.Data) })
		if err != nil {
			s.Close()
			return nil, fmt.Errorf("subscribing to %s%s: %w", subjectPrefix, cluster, err)
		}
		subs = append(subs, sub)
	}
	return s, nil
}

// Close ends the subscription, and leaves the connection open.
func (s *Subscription) Close() { s.close() }
