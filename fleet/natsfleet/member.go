package natsfleet

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/nats-io/nats.go"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/fleet"
	"github.com/seawall-go/seawall/internal/limit"
	"github.com/seawall-go/seawall/internal/share"
)

// Options configure a [Member]. The zero value is fine.
type Options struct {
	// Host is what the fleet calls this instance. Empty means the machine's name and the process's id.
	Host string
	// Cluster is the one that it belongs to. Empty means [fleet.DefaultCluster].
	Cluster string
	// Interval is the time between reports, which must be well under the fleet's expiry. Zero means 1 s.
	Interval time.Duration
}

// A Member is an engine's part in a fleet.
type Member struct {
	cancel context.CancelFunc
	closed chan struct{}
}

// Join publishes the engine's reports, obeys the bucket, and shares what FleetRate and ShareEvidence ask for,
// until Close or until the engine closes. The options may be nil. If NATS is up, Join first waits briefly for
// the bucket, so that a circuit which is forced open stays so across a restart.
func Join(conn *nats.Conn, eng *seawall.Engine, options *Options) (*Member, error) {
	machine, _ := os.Hostname() // the process's id will do without it
	o := *cmp.Or(options, new(Options))
	o.Host, o.Cluster = cmp.Or(o.Host, fmt.Sprintf("%s/%d", machine, os.Getpid())), cmp.Or(o.Cluster, fleet.DefaultCluster)
	if err := fleet.CheckCluster(o.Cluster); err != nil {
		return nil, err
	}
	if len(o.Host) > limit.NameBytes || !utf8.ValidString(o.Host) || strings.ContainsFunc(o.Host, unicode.IsControl) {
		return nil, fmt.Errorf("the host name %.40q must be at most %d bytes of UTF-8, with no control characters", o.Host, limit.NameBytes)
	}

	link := &link{conn: conn}
	settings := newFollower(link, eng)
	ctx, cancel := context.WithCancel(context.Background())
	waiting, endWait := context.WithTimeout(ctx, requestTimeout)
	followed := every(ctx, retryInterval, func() {
		settings.refresh(ctx)
		endWait()
	})
	<-waiting.Done()

	peer := share.NewPeer(newNetwork(link, eng.Logger()), eng.Stats().Instance, eng.Shared, eng.Logger())
	left := peer.Start(ctx)
	p := newPublisher(eng, o)
	p.skipped = peer.Skipped
	published := every(ctx, cmp.Or(max(o.Interval, 0), time.Second), func() { p.publish(link.current(), false) })

	m := &Member{cancel: cancel, closed: make(chan struct{})}
	go func() {
		defer close(m.closed)
		defer link.close()
		select {
		case <-eng.Done():
			cancel()
		case <-ctx.Done():
		}
		<-followed
		<-published
		<-left
		conn := link.current()
		if p.publish(conn, true); conn.IsConnected() {
			_ = conn.FlushTimeout(time.Second) // failing that, the host expires
		}
	}()
	return m, nil
}

// Close sends a last report and leaves the fleet. Settings from the bucket stay, and so do the shares of
// rates and the connection.
func (m *Member) Close() {
	m.cancel()
	<-m.closed
}
