package dashboard_test

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/stream"
)

// A listener is a client of a feed, inside a synctest bubble.
type listener struct {
	t      *testing.T
	header http.Header
	leave  context.CancelFunc
	ended  chan struct{}

	mu     sync.Mutex
	status int
	unread bytes.Buffer
	gate   chan struct{} // if set, writes wait for it
}

type event struct{ kind, data string }

func listenTo(t *testing.T, feed http.Handler, query string) *listener {
	ctx, leave := context.WithCancel(t.Context())
	l := &listener{t: t, header: http.Header{}, leave: leave, ended: make(chan struct{}), status: http.StatusOK}
	go func() {
		defer close(l.ended)
		feed.ServeHTTP(l, httptest.NewRequestWithContext(ctx, http.MethodGet, "/feed"+query, nil))
	}()
	synctest.Wait()
	return l
}

func (l *listener) Header() http.Header    { return l.header }
func (l *listener) WriteHeader(status int) { l.status = status }

func (l *listener) Write(data []byte) (int, error) {
	l.mu.Lock()
	gate := l.gate
	l.mu.Unlock()
	if gate != nil {
		<-gate
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.unread.Write(data)
}

// stall blocks writes until resume.
func (l *listener) stall() (resume func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.gate = make(chan struct{})
	return func() { close(l.gate) }
}

// text is what has come since the last call.
func (l *listener) text() string {
	synctest.Wait()
	l.mu.Lock()
	defer l.mu.Unlock()
	defer l.unread.Reset()
	return l.unread.String()
}

func (l *listener) events() []event { return eventsIn(l.text()) }

func eventsIn(text string) (events []event) {
	for block := range strings.SplitSeq(text, "\n\n") {
		if head, data, ok := strings.Cut(block, "data: "); ok {
			events = append(events, event{strings.TrimSpace(strings.TrimPrefix(head, "event: ")), data})
		}
	}
	return events
}

// decoded gives the events of one kind.
func decoded[T any](t *testing.T, events []event, kind string) (records []T) {
	for _, e := range events {
		if e.kind == kind {
			var record T
			require.NoError(t, json.Unmarshal([]byte(e.data), &record), e.data)
			records = append(records, record)
		}
	}
	return records
}

func kindsOf(events []event) (kinds []string) {
	for _, e := range events {
		kinds = append(kinds, e.kind)
	}
	return kinds
}

// withEngine runs a test in a bubble, which fails it if a goroutine outlives the engine.
func withEngine(t *testing.T, options *seawall.Options, test func(*testing.T, *seawall.Engine)) {
	synctest.Test(t, func(t *testing.T) {
		eng := seawall.New(options)
		defer eng.Close()
		test(t, eng)
	})
}

func count(c *seawall.Command, n int, kind stream.Kind, latency time.Duration) {
	for range n {
		c.Record(stream.Record{Kind: kind, Latency: latency})
	}
}
