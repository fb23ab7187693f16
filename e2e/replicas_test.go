package e2e

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A replicaServer echoes each request's body, and can be restarted on the same address.
type replicaServer struct {
	address  string
	server   *http.Server
	listener net.Listener
	draining atomic.Bool
	served   atomic.Int64
}

func startReplicas(t *testing.T, n int) (replicas []*replicaServer) {
	for range n {
		r := &replicaServer{address: "127.0.0.1:0"}
		r.start(t)
		t.Cleanup(func() { r.server.Close() })
		replicas = append(replicas, r)
	}
	return replicas
}

func (r *replicaServer) url() string { return "http://" + r.address }

func (r *replicaServer) start(t *testing.T) {
	listener, err := net.Listen("tcp", r.address)
	require.NoError(t, err)
	r.address, r.listener = listener.Addr().String(), listener
	r.draining.Store(false)
	r.server = &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		r.served.Add(1)
		time.Sleep(5 * time.Millisecond)
		if r.draining.Load() {
			w.Header().Set("Connection", "close")
		}
		_, _ = w.Write(body)
	})}
	go r.server.Serve(listener) //nolint:errcheck // it ends when the server is shut down
}

// drain refuses new connections, and closes each of the others after its next answer.
func (r *replicaServer) drain() {
	r.listener.Close()
	r.draining.Store(true)
}

// awaitMore waits until a count has grown.
func awaitMore(t *testing.T, count *atomic.Int64, by int64) {
	t.Helper()
	want := count.Load() + by
	require.Eventually(t, func() bool { return count.Load() >= want }, patience, poll)
}

// postOrders keeps posting to url, and fails the test for each request that does not get its own body back.
func postOrders(t *testing.T, url string) (sent *atomic.Int64, stop func()) {
	sent = new(atomic.Int64)
	ctx, cancel := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	for range 4 {
		clients.Go(func() {
			client := &http.Client{Timeout: patience, Transport: new(http.Transport)}
			defer client.CloseIdleConnections()
			for ctx.Err() == nil {
				order := fmt.Sprint("order ", sent.Add(1))
				resp, err := client.Post(url, "text/plain", strings.NewReader(order))
				if !assert.NoError(t, err) {
					return
				}
				echo, _ := io.ReadAll(resp.Body)
				resp.Body.Close()
				assert.Equal(t, order, string(echo), resp.Status)
			}
		})
	}
	stop = func() {
		cancel()
		clients.Wait()
	}
	t.Cleanup(stop)
	return sent, stop
}

func TestARollingRestartOfReplicasFailsNoRequest(t *testing.T) {
	t.Parallel()
	replicas := startReplicas(t, 3)
	args := []string{"proxy", "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0", "--name", "orders"}
	for _, r := range replicas {
		args = append(args, "--upstream", r.url())
	}
	proxy := startSeawall(t, args...)
	sent, stop := postOrders(t, proxy.url("proxy"))

	var served int64
	for _, r := range replicas {
		awaitMore(t, &r.served, 20)
		r.drain()
		awaitMore(t, sent, 300)
		_ = r.server.Shutdown(t.Context()) // it may complain that the listener is closed
		r.start(t)
		awaitMore(t, &r.served, 1)
	}
	stop()
	for _, r := range replicas {
		served += r.served.Load()
	}
	assert.Equal(t, sent.Load(), served, "each order arrives once")
	assert.Contains(t, fetch(t, proxy.url("admin")+"/metrics"), `command="orders@`+replicas[0].address)
}

func TestARoutesListOfReplicasIsReloaded(t *testing.T) {
	t.Parallel()
	replicas := startReplicas(t, 3)
	a, b, c := replicas[0], replicas[1], replicas[2]
	route := func(upstream string) string { return "routes:\n  - name: orders\n    upstream: " + upstream + "\n" }
	path := writeFile(t, "seawall.yaml", route(a.url()))
	proxy := startSeawall(t, "proxy", "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0", "--config", path)
	postOrders(t, proxy.url("proxy"))

	for _, step := range []struct {
		upstream string
		added    *replicaServer
	}{{"[" + a.url() + ", " + b.url() + "]", b}, {"\n      - " + b.url() + "\n      - " + c.url(), c}} {
		require.NoError(t, os.WriteFile(path, []byte(route(step.upstream)), 0o600))
		awaitMore(t, &step.added.served, 5)
	}
	snapshots := fetch(t, proxy.url("admin")+"/snapshots")
	assert.Contains(t, snapshots, "orders@"+c.address)
	assert.NotContains(t, snapshots, "orders@"+a.address)
}
