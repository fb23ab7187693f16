package fleet_test

import (
	"bytes"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/dashboard"
	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/fleet"
	"github.com/seawall-go/seawall/internal/memnet"
	"github.com/seawall-go/seawall/stream"
)

// A world is a fleet, and a network of real HTTP servers for it to read, on virtual time.
type world struct {
	*fleet.Fleet
	t       *testing.T
	network *memnet.Network
	dns     *fakeDNS
	log     *syncBuffer
}

func inWorld(t *testing.T, test func(*testing.T, *world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, network: memnet.New(), dns: new(fakeDNS), log: new(syncBuffer)}
		w.Fleet = w.newFleet()
		test(t, w)
	})
}

func (w *world) newFleet() *fleet.Fleet {
	f := fleet.New(&fleet.Options{
		Transport: &http.Transport{DialContext: w.network.Dial}, Resolver: w.dns, Logger: slog.New(slog.NewTextHandler(w.log, nil)),
	})
	w.t.Cleanup(f.Close)
	return f
}

func (w *world) serve(host string, handler http.Handler) (kill func()) {
	server := &http.Server{Handler: handler}
	listener := w.network.Listen(host + ":80")
	go server.Serve(listener) //nolint:errcheck // it ends with the test
	kill = func() { server.Close() }
	w.t.Cleanup(kill)
	return kill
}

func (w *world) engine() *seawall.Engine {
	eng := seawall.New(&seawall.Options{Defaults: seawall.Config{MinCalls: 1 << 30}})
	w.t.Cleanup(eng.Close)
	return eng
}

// instance serves the native feed of an engine with one command, "pay".
func (w *world) instance(host string) (pay *seawall.Command, kill func()) {
	eng := w.engine()
	return eng.MustDefine("pay", seawall.Config{}), w.serve(host, dashboard.Stream(eng))
}

// replay serves text again each half second.
func (w *world) replay(host string, text func() string) {
	w.serve(host, http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		for {
			io.WriteString(out, text()) //nolint:errcheck // the context ends too
			out.(http.Flusher).Flush()
			select {
			case <-time.After(500 * time.Millisecond):
			case <-r.Context().Done():
				return
			}
		}
	}))
}

func (w *world) read(targets ...string) {
	require.NoError(w.t, w.SetTargets(targets...))
	synctest.Wait()
}

func (w *world) wait(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (w *world) command(name string) feed.Command {
	w.t.Helper()
	return named(w.t, w.Report("").Commands, name, func(c feed.Command) string { return c.Name })
}

func (w *world) target(name string) feed.Target {
	w.t.Helper()
	return named(w.t, w.Report("").Targets, name, func(t feed.Target) string { return t.Name })
}

// counted lists the commands that /metrics has counters for.
func (w *world) counted(cluster string) []feed.Command {
	r := w.Report(cluster)
	return slices.Concat(r.Commands, r.Lapsed)
}

// successes is the counter that /metrics would show for a cluster's only command.
func (w *world) successes(cluster string) int {
	w.t.Helper()
	commands := w.counted(cluster)
	require.Len(w.t, commands, 1)
	n := commands[0].Total.Of(stream.Success)
	require.Equal(w.t, n, commands[0].TotalLatency.Count())
	return int(n)
}

func (w *world) inbox() *fleet.Inbox {
	inbox, err := w.Inbox("inbox")
	require.NoError(w.t, err)
	return inbox
}

func named[T any](t *testing.T, records []T, name string, nameOf func(T) string) (found T) {
	t.Helper()
	var names []string
	for _, r := range records {
		if names = append(names, nameOf(r)); nameOf(r) == name {
			return r
		}
	}
	require.Failf(t, "missing", "%q is not among %q", name, names)
	return found
}

func message(t testing.TB, host string, sequence int, r *feed.Report) []byte {
	data, err := json.Marshal(fleet.Message{Version: feed.Version, Instance: host, Host: host, Sequence: uint64(sequence), Report: *r})
	require.NoError(t, err)
	return data
}

func count(c *seawall.Command, n int, kind stream.Kind, latency time.Duration) {
	for range n {
		c.Record(stream.Record{Kind: kind, Latency: latency})
	}
}

type syncBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *syncBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(data)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
