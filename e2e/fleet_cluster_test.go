package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/fleet/natsfleet"
)

const bucketStream = "KV_seawall"

// natsAccounts has a user for each role, with exactly the permissions in the manual. Each password is "pw".
func natsAccounts(t *testing.T) string {
	manual, err := os.ReadFile("../docs/fleet.md")
	require.NoError(t, err)
	roles := regexp.MustCompile("(?s)```conf\n(.*?)```").FindSubmatch(manual)
	require.NotNil(t, roles)
	return string(roles[1]) + `
		system_account: SYS
		accounts {
			SYS {}
			SHOP { jetstream: enabled, users: [
				{ user: instance, password: pw, permissions: $INSTANCE_ROLE }
				{ user: aggregator, password: pw, permissions: $AGGREGATOR_ROLE }
				{ user: operator, password: pw, permissions: $OPERATOR_ROLE }
				{ user: admin, password: pw }
			]}
		}
	`
}

// A natsCluster is three real servers, and instances that have joined through them.
type natsCluster struct {
	t         *testing.T
	addresses [3]string
	configs   [3]string
	nodes     [3]*process
	admin     jetstream.JetStream
	instances []*seawall.Engine
}

func startNATSCluster(t *testing.T) *natsCluster {
	c, routes := &natsCluster{t: t}, []string{freeAddress(t), freeAddress(t), freeAddress(t)}
	for i := range c.nodes {
		c.addresses[i], c.configs[i] = freeAddress(t), writeFile(t, "nats.conf", natsAccounts(t)+fmt.Sprintf(`
			server_name: node%d
			jetstream { store_dir: %q }
			cluster { name: shop, listen: %q, routes: ["nats://%s"] }`, i, t.TempDir(), routes[i], strings.Join(routes, `", "nats://`)))
		c.startNode(i)
	}
	var err error
	c.admin, err = jetstream.New(connectNATS(t, c.url("admin")))
	require.NoError(t, err)
	c.awaitAllNodes()
	return c
}

func (c *natsCluster) startNode(i int) {
	c.nodes[i] = startNATS(c.t, c.addresses[i], "--config", c.configs[i])
}

func (c *natsCluster) url(user string) string {
	return user + ":pw@" + strings.Join(c.addresses[:], ","+user+":pw@")
}

func connectNATS(t *testing.T, url string) *nats.Conn {
	conn, err := natsfleet.Connect(url, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	return conn
}

func joinEngine(t *testing.T, url string) *seawall.Engine {
	eng := seawall.New(&seawall.Options{Logger: slog.New(slog.DiscardHandler)})
	t.Cleanup(eng.Close)
	member, err := natsfleet.Join(connectNATS(t, url), eng, nil)
	require.NoError(t, err)
	t.Cleanup(member.Close)
	return eng
}

// eventually repeats a request that a cluster may drop while it elects a leader.
func (c *natsCluster) eventually(request func(context.Context, *assert.CollectT)) {
	c.t.Helper()
	require.EventuallyWithT(c.t, func(t *assert.CollectT) {
		ctx, cancel := context.WithTimeout(c.t.Context(), time.Second)
		defer cancel()
		request(ctx, t)
	}, patience, 8*poll)
}

// awaitAllNodes waits until a stream can have three copies.
func (c *natsCluster) awaitAllNodes() {
	c.eventually(func(ctx context.Context, t *assert.CollectT) {
		_, err := c.admin.CreateStream(ctx, jetstream.StreamConfig{Name: "probe", Replicas: 3})
		require.NoError(t, err)
	})
}

// awaitCopies waits until every node has the whole bucket.
func (c *natsCluster) awaitCopies() (bucket jetstream.Stream) {
	c.t.Helper()
	c.eventually(func(ctx context.Context, t *assert.CollectT) {
		var err error
		bucket, err = c.admin.Stream(ctx, bucketStream)
		require.NoError(t, err)
		followers := bucket.CachedInfo().Cluster.Replicas
		require.Len(t, followers, 2)
		require.True(t, followers[0].Current && followers[1].Current)
	})
	return bucket
}

func (c *natsCluster) operate(args ...string) string {
	c.t.Helper()
	output, err := runSeawall(c.t, append(args, "--nats", c.url("operator"))...)
	require.NoError(c.t, err, output)
	return output
}

// step makes a change and starts one more instance. The CLI must then list the wanted overrides, as
// "NAME=MODE", and every instance must agree.
func (c *natsCluster) step(name string, change func(), want ...string) {
	c.t.Helper()
	began := time.Now()
	change()
	c.instances = append(c.instances, joinEngine(c.t, c.url("instance")))

	var records []feed.Override
	require.NoError(c.t, json.Unmarshal([]byte(c.operate("override", "list", "--json")), &records))
	var listed []string
	for _, o := range records {
		listed = append(listed, o.Command+"="+o.Settings["mode"])
	}
	require.Equal(c.t, want, listed, name)
	require.EventuallyWithT(c.t, func(t *assert.CollectT) {
		for i, eng := range c.instances {
			var obeyed []string
			for _, o := range eng.Overrides() {
				obeyed = append(obeyed, o.Command+"="+o.Config.Mode.String())
			}
			assert.Equal(t, listed, obeyed, "instance %d", i)
		}
	}, patience, poll, name)
	c.t.Logf("%s: all agreed after %.1f s", name, time.Since(began).Seconds())
}

// backUp takes a snapshot of the bucket, as "nats stream backup" does.
func (c *natsCluster) backUp() (restore func()) {
	conn := c.admin.Conn()
	chunks, err := conn.SubscribeSync(conn.NewInbox())
	require.NoError(c.t, err)
	answer, err := conn.Request("$JS.API.STREAM.SNAPSHOT."+bucketStream, fmt.Appendf(nil, `{"deliver_subject":%q}`, chunks.Subject), patience)
	require.NoError(c.t, err)
	var snapshot struct {
		Config json.RawMessage `json:"config"`
		State  json.RawMessage `json:"state"`
	}
	require.NoError(c.t, json.Unmarshal(answer.Data, &snapshot))
	require.NotEmpty(c.t, snapshot.Config, "%s", answer.Data)
	var parts [][]byte
	for len(parts) == 0 || len(parts[len(parts)-1]) > 0 {
		chunk, err := chunks.NextMsg(patience)
		require.NoError(c.t, err)
		if parts = append(parts, chunk.Data); chunk.Reply != "" {
			require.NoError(c.t, chunk.Respond(nil))
		}
	}
	return func() {
		request, _ := json.Marshal(snapshot)
		answer, err := conn.Request("$JS.API.STREAM.RESTORE."+bucketStream, request, patience)
		require.NoError(c.t, err)
		var upload struct {
			Subject string `json:"deliver_subject"`
		}
		require.NoError(c.t, json.Unmarshal(answer.Data, &upload))
		require.NotEmpty(c.t, upload.Subject, "%s", answer.Data)
		for _, part := range parts {
			// Our node may not yet have heard that another listens on the subject.
			require.Eventually(c.t, func() bool {
				answer, err = conn.Request(upload.Subject, part, patience)
				return !errors.Is(err, nats.ErrNoResponders)
			}, patience, poll)
			require.NoError(c.t, err)
			require.NotContains(c.t, string(answer.Data), `"error"`)
		}
	}
}

func TestEveryInstanceAgreesWithTheCLIWhileNodesAreKilled(t *testing.T) {
	t.Parallel()
	c := startNATSCluster(t)
	proxy := startMember(t, "0", "--nats", c.url("instance"))
	aggregator := startSeawall(t, "fleet", "--listen", "0", "--nats", c.url("aggregator"))
	proxy.call(3)
	c.step("no bucket", func() {})
	c.step("force", func() { c.operate("override", "force", "pay") }, "pay=forced_open")
	for i := range c.nodes {
		c.awaitCopies()
		c.step(fmt.Sprint("kill node ", i), c.nodes[i].kill, "pay=forced_open")
		c.step("set", func() { c.operate("override", "force", "search", "--mode", "disabled") }, "pay=forced_open", "search=disabled")
		c.step("lift", func() { c.operate("override", "lift", "search") }, "pay=forced_open")
		c.startNode(i)
		assert.Equal(t, http.StatusServiceUnavailable, statusOf(t, proxy.url))
	}
	awaitFleet(aggregator, 1+len(c.instances), 3)
	assert.NotContains(t, proxy.log(), `lifted" command=pay`)
	for _, node := range c.nodes {
		assert.NotContains(t, node.log(), "Violation")
	}
}

func TestEveryInstanceAgreesWithTheCLIWhenTheBucketIsPurgedDeletedAndRestored(t *testing.T) {
	t.Parallel()
	c, ctx := startNATSCluster(t), t.Context()
	force := func(name string) func() { return func() { c.operate("override", "force", name) } }
	remove := func() { require.NoError(t, c.admin.DeleteStream(ctx, bucketStream)) }
	c.step("force a", force("a"), "a=forced_open")
	c.step("force b", force("b"), "a=forced_open", "b=forced_open")
	bucket := c.awaitCopies()
	restore := c.backUp()

	c.step("purge a key", func() { require.NoError(t, bucket.Purge(ctx, jetstream.WithPurgeSubject("$KV.seawall.a"))) }, "b=forced_open")
	c.step("purge", func() { require.NoError(t, bucket.Purge(ctx)) })
	c.step("force c", force("c"), "c=forced_open")
	c.step("delete", remove)
	c.operate("override", "lift", "c")
	_, err := c.admin.Stream(ctx, bucketStream)
	require.ErrorIs(t, err, jetstream.ErrStreamNotFound, "lifting made a bucket")
	c.step("restore", restore, "a=forced_open", "b=forced_open")
	c.step("lift a", func() { c.operate("override", "lift", "a") }, "b=forced_open")
	c.step("delete, restore and write at once", func() { remove(); restore(); force("d")() }, "a=forced_open", "b=forced_open", "d=forced_open")

	c.step("the keys expire", func() {
		cfg := c.awaitCopies().CachedInfo().Config
		cfg.MaxAge, cfg.Duplicates = time.Second, time.Second
		_, err := c.admin.UpdateStream(ctx, cfg)
		require.NoError(t, err)
		c.eventually(func(ctx context.Context, t *assert.CollectT) {
			info, err := bucket.Info(ctx)
			require.NoError(t, err)
			require.Zero(t, info.State.Msgs)
		})
	})
}

func TestTheFirstReleasesBucketOpensWholeAndNoConcurrentChangeIsLost(t *testing.T) {
	t.Parallel()
	c, ctx := startNATSCluster(t), t.Context()
	var stored struct {
		Stream   jetstream.StreamConfig
		Messages []struct {
			Subject, Data string
			Header        nats.Header
		}
	}
	data, err := os.ReadFile("../fleet/testdata/v1/bucket.json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &stored))
	_, err = c.admin.CreateStream(ctx, stored.Stream)
	require.NoError(t, err)
	for _, m := range stored.Messages {
		_, err := c.admin.PublishMsg(ctx, &nats.Msg{Subject: m.Subject, Header: m.Header, Data: []byte(m.Data)})
		require.NoError(t, err)
	}
	c.step("open", func() {}, "api.internal:443=disabled", "inventory=auto", "orders=", "payments=forced_open", "shipping=forced_closed")

	const ms = time.Millisecond
	want := seawall.Config{
		Group: "Shop: front", Policy: seawall.Adaptive, Timeout: 750 * ms, Isolation: seawall.Goroutine, MaxConcurrent: 1200, Queue: seawall.Zero,
		Window: 30 * time.Second, Buckets: 15, LatencyWindow: 2 * time.Minute, LatencyBuckets: 4, SnapshotInterval: 250 * ms,
		MinCalls: 7, ErrorPercent: 35, SlowCall: 400 * ms, SlowPercent: 60, Streak: seawall.Off, Sleep: 2 * time.Second, MaxSleep: time.Minute,
		Probes: 2, ProbeSuccesses: 3, Ramp: 4 * time.Second, Attempts: 3, Backoff: seawall.Zero, MaxBackoff: 1500 * ms, RetryPercent: 25,
		Fallbacks: seawall.Off, MaxFallbacks: 9, Cache: seawall.Off, BatchSize: 64, BatchDelay: ms / 2, Collapser: "支付",
	}
	assert.Equal(t, want, c.instances[0].Overrides()[2].Config)

	// A change keeps the other settings, and gives the bucket its three copies.
	c.step("lift", func() { c.operate("override", "lift", "shipping", "mode") }, "api.internal:443=disabled", "inventory=auto", "orders=", "payments=forced_open", "shipping=")
	assert.Equal(t, want, c.instances[0].Overrides()[4].Config)
	c.awaitCopies()

	store := natsfleet.NewStore(connectNATS(t, c.url("operator")))
	defer store.Close()
	var writers errgroup.Group
	writers.SetLimit(20)
	for range 100 {
		writers.Go(func() error {
			return store.Update(ctx, "shipping", func(all seawall.Overrides) seawall.Overrides {
				all[0].Config.MinCalls++
				return all
			})
		})
	}
	require.NoError(t, writers.Wait())
	overrides, err := store.Overrides(ctx)
	require.NoError(t, err)
	assert.Equal(t, 107, overrides[4].Config.MinCalls)
}
