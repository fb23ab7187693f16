package natsfleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

// A link is the caller's connection, or a replacement for it. The NATS client closes a connection for good
// on an error that it does not know, such as "Maximum Payload Violation". A link then makes another with
// the same options. It is safe for concurrent use.
type link struct {
	mu       sync.Mutex
	conn     *nats.Conn
	replaced time.Time // zero while conn is the caller's
	closed   bool
}

func (l *link) current() *nats.Conn {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closed && l.conn.IsClosed() && l.conn.LastError() != nil && time.Since(l.replaced) >= retryInterval {
		if conn, err := l.conn.Opts.Connect(); err == nil {
			l.conn = conn
		}
		l.replaced = time.Now()
	}
	return l.conn
}

// close closes a replacement, and never the caller's connection while that is open.
func (l *link) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed = true; !l.replaced.IsZero() {
		l.conn.Close()
	}
}

var errDown = errors.New("NATS is down or out of reach")

// checkConnection makes a round trip, since a connection to a server that has hung seems fine for a long time.
func checkConnection(conn *nats.Conn, timeout time.Duration) error {
	if conn.IsConnected() && conn.FlushTimeout(timeout) == nil {
		return nil
	}
	if err := conn.LastError(); err != nil && !conn.IsConnected() {
		return fmt.Errorf("%w at %s (%w)", errDown, addressOf(conn), err)
	}
	return fmt.Errorf("%w at %s", errDown, addressOf(conn))
}

// awaitConnection allows the time that a client takes to move to another server.
func awaitConnection(ctx context.Context, l *link) error {
	for end := time.Now().Add(retryInterval); ; time.Sleep(retryInterval / 20) {
		if err := checkConnection(l.current(), requestTimeout); err == nil || time.Now().After(end) || ctx.Err() != nil {
			return err
		}
	}
}

// addressOf names conn's servers, without their credentials.
func addressOf(conn *nats.Conn) string {
	return strings.Join(slices.Sorted(slices.Values(conn.Servers())), ", ")
}

// denial is conn's last error, if that denies it a subject which contains one of parts.
func denial(conn *nats.Conn, parts ...string) error {
	if err := conn.LastError(); errors.Is(err, nats.ErrPermissionViolation) {
		for _, part := range parts {
			if strings.Contains(err.Error(), part) {
				return err
			}
		}
	}
	return nil
}

// requestDenial is conn's last error, if that explains why a request made after before gets no answer.
func requestDenial(conn *nats.Conn, before error) error {
	if err := denial(conn, "$JS.", "$KV."); err != nil && !errors.Is(err, before) {
		return err
	}
	return denial(conn, `Subscription to "_INBOX`)
}

// request bounds one exchange with JetStream, and names the usual causes of one that gets no answer.
func request[T any](ctx context.Context, conn *nats.Conn, exchange func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	// A denied message is only dropped. The error comes separately, and a later one replaces it, so look early too.
	before, early := conn.LastError(), make(chan error, 1)
	defer time.AfterFunc(requestTimeout/4, func() { early <- requestDenial(conn, before) }).Stop()
	answer, err := exchange(ctx)
	denied := requestDenial(conn, before)
	if len(early) > 0 {
		denied = cmp.Or(<-early, denied)
	}
	switch {
	case err == nil:
	case errors.Is(err, nats.ErrNoResponders):
		err = errNoJetStream
	case !errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, nats.ErrTimeout):
	case denied != nil:
		err = denied
	default:
		err = fmt.Errorf("JetStream did not answer, as when most of its servers are down: %w", err)
	}
	return answer, err
}
