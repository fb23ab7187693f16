package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/fleet/natsfleet"
)

// startNATS runs the real server, which is a tool of this module.
func startNATS(t *testing.T, address string, args ...string) *process {
	path, err := exec.Command("go", "tool", "-n", "nats-server").Output()
	require.NoError(t, err)
	host, port, _ := net.SplitHostPort(address)
	p := start(t, strings.TrimSpace(string(path)), append([]string{"--addr", host, "--port", port}, args...)...)
	p.await("Server is ready")
	return p
}

// A member is a proxy with one command, "pay".
type member struct {
	*process
	url string
}

func startMember(t *testing.T, admin string, args ...string) member {
	upstream := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(upstream.Close)
	p := startSeawall(t, append([]string{"proxy", "--upstream", upstream.URL, "--name", "pay", "--listen", "0", "--admin", admin}, args...)...)
	return member{p, p.url("proxy")}
}

func (m member) call(n int) {
	for range n {
		fetch(m.t, m.url)
	}
}

// awaitState asks the proxy's own admin address, so as to make no calls.
func (m member) awaitState(state string) {
	m.t.Helper()
	require.EventuallyWithT(m.t, func(t *assert.CollectT) {
		var commands []struct{ State string }
		require.NoError(t, json.Unmarshal([]byte(fetch(t, m.process.url("admin")+"/snapshots")), &commands))
		assert.Equal(t, []struct{ State string }{{state}}, commands)
	}, patience, poll)
}

func awaitFleet(aggregator *process, hosts, successes int) {
	aggregator.t.Helper()
	url := aggregator.url("fleet") + "/metrics"
	wanted := regexp.MustCompile(`(?m)^(seawall_command_calls_total{.*"success"}|seawall_command_duration_seconds_count{.*}|seawall_fleet_hosts) .*`)
	require.EventuallyWithT(aggregator.t, func(t *assert.CollectT) {
		assert.Equal(t, []string{
			fmt.Sprint(`seawall_command_calls_total{command="pay",outcome="success"} `, successes),
			fmt.Sprint(`seawall_command_duration_seconds_count{command="pay"} `, successes),
			fmt.Sprint("seawall_fleet_hosts ", hosts),
		}, wanted.FindAllString(fetch(t, url), -1))
	}, patience, 4*poll)
}

func runSeawall(t *testing.T, args ...string) (output string, err error) {
	data, err := exec.CommandContext(t.Context(), binary, args...).CombinedOutput()
	return string(data), err
}

func TestTheFleetsTotalsAreRightAfterEachProcessIsKilledAndRestarted(t *testing.T) {
	t.Parallel()
	address, polled, both := freeAddress(t), freeAddress(t), freeAddress(t)
	nats := []string{"--nats", "nats://user:hunter2@" + address}
	startServer := func() *process { return startNATS(t, address, "--user", "user", "--pass", "hunter2") }
	startAggregator := func() *process {
		return startSeawall(t, append([]string{"fleet", "--listen", "0", "--expiry", "4s", "http://user:hunter2@" + polled, both}, nats...)...)
	}

	// All start before NATS does. One publishes, one is polled, and one is both.
	a, b, c := startMember(t, "0", nats...), startMember(t, polled), startMember(t, both, nats...)
	aggregator := startAggregator()
	server := startServer()
	a.call(1)
	b.call(2)
	c.call(4)
	awaitFleet(aggregator, 3, 7)

	for _, m := range []member{a, b, c} {
		m.kill()
	}
	awaitFleet(aggregator, 0, 7)
	a, b, c = startMember(t, "0", nats...), startMember(t, polled), startMember(t, both, nats...)
	a.call(10)
	b.call(20)
	c.call(40)
	awaitFleet(aggregator, 3, 77)

	server.kill()
	a.call(100)
	awaitFleet(aggregator, 2, 77)
	startServer()
	awaitFleet(aggregator, 3, 177)
	assert.NotContains(t, aggregator.log()+a.log()+fetch(t, aggregator.url("fleet")+"/metrics"), "hunter2")

	aggregator.kill()
	b.call(5)
	aggregator = startAggregator()
	awaitFleet(aggregator, 3, 175) // what the living hosts have counted

	a.call(3)
	assert.Zero(t, a.stop())
	awaitFleet(aggregator, 2, 178) // its last report has its last calls
	assert.Zero(t, aggregator.stop())
}

func TestOneCommandForcesACircuitOpenEverywhereUntilItIsLifted(t *testing.T) {
	t.Parallel()
	address, store := freeAddress(t), t.TempDir()
	run := func(args ...string) string {
		output, err := runSeawall(t, append(args, "--nats", address)...)
		require.NoError(t, err, output)
		return output
	}
	server := startNATS(t, address, "--js", "--store_dir", store)
	a := startMember(t, "0", "--nats", address)
	run("override", "force", "pay")
	a.awaitState("forced_open")
	assert.Equal(t, http.StatusServiceUnavailable, statusOf(t, a.url))
	late := startMember(t, "0", "--nats", address)
	late.awaitState("forced_open")

	server.kill()
	a.await("NATS is unavailable")
	assert.Equal(t, http.StatusServiceUnavailable, statusOf(t, a.url))
	server = startNATS(t, address, "--js", "--store_dir", store)
	assert.Equal(t, "Pay had no override, so nothing has changed\n", run("override", "lift", "Pay"))
	assert.Equal(t, "pay no longer has the override mode=forced_open\n", run("override", "lift", "pay"))
	a.awaitState("closed")
	late.awaitState("closed")
	a.call(1)

	// The bucket is lost with the server's disk.
	run("override", "force", "pay", "--mode", "disabled")
	a.awaitState("disabled")
	server.kill()
	startNATS(t, address, "--js", "--store_dir", t.TempDir())
	a.awaitState("closed")
}

func TestAnySettingInTheBucketReachesAnEngine(t *testing.T) {
	t.Parallel()
	const name = "Orders#get(String)"
	address := freeAddress(t)
	startNATS(t, address, "--js", "--store_dir", t.TempDir())
	conn, err := natsfleet.Connect(address, nil)
	require.NoError(t, err)
	defer conn.Close()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	js, err := jetstream.New(conn)
	require.NoError(t, err)
	bucket, err := js.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: natsfleet.Bucket})
	require.NoError(t, err)
	_, err = bucket.PutString(ctx, natsfleet.Key(name), "version: 1\ntimeout: 250ms\n")
	require.NoError(t, err)

	eng := seawall.New(nil)
	defer eng.Close()
	joined, err := natsfleet.Join(conn, eng, nil)
	require.NoError(t, err)
	defer joined.Close()
	orders := eng.MustDefine(name, seawall.Config{})
	await := func(timeout time.Duration, mode seawall.Mode) {
		require.Eventually(t, func() bool { s := orders.Settings(); return s.Timeout == timeout && s.Mode == mode }, patience, poll)
	}
	await(250*time.Millisecond, seawall.Auto)
	require.NoError(t, forceInNATS(ctx, conn, name, seawall.ForcedOpen))
	await(250*time.Millisecond, seawall.ForcedOpen)
	require.NoError(t, forceInNATS(ctx, conn, name, 0))
	await(250*time.Millisecond, seawall.Auto)
	require.NoError(t, bucket.Purge(ctx, natsfleet.Key(name)))
	await(time.Second, seawall.Auto)
}
