// Package natsfleet joins instances to a fleet over NATS, for fleets too large or short-lived to poll.
//
// [Join] publishes an engine's reports and applies the settings in a key-value bucket, [Subscribe] feeds
// those reports to a [fleet.Fleet], and a [Store] lists and changes the bucket. Joined instances also split a
// FleetRate and share evidence. No call waits for NATS: with it down, the last settings and a safe share hold.
package natsfleet

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/seawall-go/seawall/stream/rx"
)

const (
	// subjectPrefix and a cluster's name make the subject of its reports.
	subjectPrefix = "seawall.reports."
	// Bucket is the key-value bucket that holds settings for every instance.
	Bucket = "seawall"

	retryInterval  = time.Second
	requestTimeout = 2 * time.Second
	networkTimeout = 5 * time.Second
)

// Connect is [nats.Connect] for a connection that never gives up, even if NATS is down to begin with. It
// tells log, or if that is nil [slog.Default], when it is lost and found. Servers are separated by commas.
func Connect(servers string, log *slog.Logger, options ...nats.Option) (*nats.Conn, error) {
	if err := checkServers(servers); err != nil {
		return nil, err
	}
	log = cmp.Or(log, slog.Default())
	problems := &problemLog{log: log, message: "NATS is unavailable"}
	drops := &problemLog{log: log, message: "NATS is dropping messages"}
	found := func(*nats.Conn) {
		problems.note(nil)
		log.Info("connected to NATS")
	}
	lost := func(_ *nats.Conn, err error) { problems.note(err) }
	return nats.Connect(servers, append([]nats.Option{
		nats.Name("seawall"), nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1), nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(retryInterval), nats.PingInterval(networkTimeout), nats.FlusherTimeout(networkTimeout),
		nats.ReconnectBufSize(-1), // an old report is of no use
		nats.ConnectHandler(found), nats.ReconnectHandler(found), nats.DisconnectErrHandler(lost), nats.ReconnectErrHandler(lost),
		nats.ClosedHandler(func(c *nats.Conn) { lost(c, c.LastError()) }), nats.NoCallbacksAfterClientClose(),
		nats.ErrorHandler(func(c *nats.Conn, _ *nats.Subscription, err error) {
			if errors.Is(err, nats.ErrPermissionViolation) || errors.Is(err, nats.ErrSlowConsumer) {
				drops.note(err)
			} else {
				lost(c, err)
			}
		}),
	}, options...)...)
}

// checkServers says what is wrong with a list of servers without quoting it, as NATS's own errors would,
// credentials and all.
func checkServers(servers string) error {
	for server := range strings.SplitSeq(servers, ",") {
		if server = strings.TrimSpace(server); !strings.Contains(server, "://") {
			server = "nats://" + server
		}
		u, err := url.Parse(server)
		if err != nil || u.Hostname() == "" || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
			return errors.New("want a URL such as nats://host:4222 (percent-encode any / ? # , or % in a password)")
		}
		if !slices.Contains([]string{"nats", "tls", "ws", "wss"}, u.Scheme) {
			return errors.New("the URL must start with nats://, tls://, ws:// or wss://")
		}
	}
	return nil
}

// every runs work now and at each interval, until ctx ends. Then it closes done.
func every(ctx context.Context, interval time.Duration, work func()) (done <-chan struct{}) {
	return rx.Tick(ctx, interval, time.Now).DoOnNext(func(any) { work() })
}

// A problemLog tells of a problem once, however often it recurs, until it has cleared.
type problemLog struct {
	log     *slog.Logger
	message string

	mu   sync.Mutex
	told map[string]bool
}

func (p *problemLog) note(err error) {
	const maxTold = 8 // since errors that name a local port are all different
	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil || p.told == nil {
		p.told = map[string]bool{}
	}
	if err != nil && !p.told[err.Error()] && len(p.told) < maxTold {
		p.told[err.Error()] = true
		p.log.Warn(p.message, "error", err)
	}
}
