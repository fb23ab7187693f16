package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/fleet"
	"github.com/seawall-go/seawall/fleet/natsfleet"
)

// reloadNATS gives a running server another config.
func reloadNATS(server *process, path, config string) {
	require.NoError(server.t, os.WriteFile(path, []byte(config), 0o600))
	require.NoError(server.t, server.cmd.Process.Signal(syscall.SIGHUP))
	server.await("Reloaded server configuration")
}

func subscribeFleet(t *testing.T, url string) *fleet.Fleet {
	hosts := fleet.New(nil)
	t.Cleanup(hosts.Close)
	subscription, err := natsfleet.Subscribe(connectNATS(t, url), hosts)
	require.NoError(t, err)
	t.Cleanup(subscription.Close)
	return hosts
}

func TestAMissingPermissionIsNamed(t *testing.T) {
	t.Parallel()
	address, accounts := freeAddress(t), natsAccounts(t)
	config := writeFile(t, "nats.conf", accounts)
	server := startNATS(t, address, "--js", "--store_dir", t.TempDir(), "--config", config)

	hosts := subscribeFleet(t, "instance:pw@"+address)
	await := func(state, why string) {
		require.EventuallyWithT(t, func(t *assert.CollectT) {
			target := hosts.Report("").Targets[0]
			assert.Equal(t, state, target.State)
			assert.Contains(t, target.Error, why)
		}, patience, poll)
	}
	await("down", `Permissions Violation for Subscription to "seawall.reports.*"`)

	output, err := runSeawall(t, "override", "force", "pay", "--nats", "instance:pw@"+address)
	require.Error(t, err)
	assert.Contains(t, output, `Permissions Violation for Publish to "$JS.API.INFO"`)
	err = forceInNATS(t.Context(), connectNATS(t, "operator:pw@"+address), "pay", seawall.Disabled)
	require.NoError(t, err)
	err = forceInNATS(t.Context(), connectNATS(t, "instance:pw@"+address), "pay", seawall.ForcedOpen)
	require.ErrorContains(t, err, `Permissions Violation for Publish to "$KV.seawall.pay"`)
	startMember(t, "0", "--nats", "aggregator:pw@"+address).await(`cannot read the fleet's settings.*Permissions Violation`)

	reloadNATS(server, config, strings.Replace(accounts, `subscribe: ["_INBOX.>"`, `subscribe: [">"`, 1))
	await("up", "")
}

func TestAnInstanceOutlastsAnErrorThatClosesItsConnection(t *testing.T) {
	t.Parallel()
	address, config := freeAddress(t), writeFile(t, "nats.conf", "max_payload: 1MB")
	server := startNATS(t, address, "--js", "--store_dir", t.TempDir(), "--config", config)
	hosts, eng := subscribeFleet(t, address), joinEngine(t, address)
	define := func(from, to int) {
		for i := from; i < to; i++ {
			eng.MustDefine(fmt.Sprint(i), seawall.Config{})
		}
		require.Eventually(t, func() bool { return len(hosts.Report("").Commands) == to }, patience, poll)
	}
	define(0, 100)
	reloadNATS(server, config, "max_payload: 4KB")
	server.await("maximum payload exceeded")
	define(100, 101)

	err := forceInNATS(t.Context(), connectNATS(t, address), "0", seawall.ForcedOpen)
	require.NoError(t, err)
	require.Eventually(t, func() bool { return eng.Command("0").Settings().Mode == seawall.ForcedOpen }, patience, poll)
}

func TestMessagesDroppedForASlowAggregatorAreCounted(t *testing.T) {
	t.Parallel()
	address := freeAddress(t)
	startNATS(t, address)
	hosts, conn := subscribeFleet(t, address), connectNATS(t, address)
	// These take far longer to read than to send.
	heavy := []byte(`{"version":1,"instance":"i","host":"h","details":[{"settings":{}}` + strings.Repeat(`,{"settings":{}}`, 12_000) + `]}`)
	require.Eventually(t, func() bool {
		for range 200 {
			assert.NoError(t, conn.Publish("seawall.reports.default", heavy))
		}
		targets := hosts.Report("").Targets
		return targets[len(targets)-1].Skipped.Dropped > 0
	}, patience, 4*poll)
}

func TestAnAggregatorsControlsReachEveryInstanceAndTheOverrideExpires(t *testing.T) {
	t.Parallel()
	const token = "0123456789abcdef0123456789abcdef"
	address := freeAddress(t)
	startNATS(t, address, "--js", "--store_dir", t.TempDir())
	a, b := startMember(t, "0", "--nats", address), startMember(t, "0", "--nats", address)
	aggregator := startSeawall(t, "fleet", "--listen", "0", "--nats", address, "--admin-token-file", writeFile(t, "token", token))
	awaitFleet(aggregator, 2, 0)
	send := func(method, path, body string) int {
		request, err := http.NewRequestWithContext(t.Context(), method, aggregator.url("fleet")+path, strings.NewReader(body))
		require.NoError(t, err)
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		return response.StatusCode
	}

	require.Equal(t, http.StatusOK, send(http.MethodPut, "/overrides/pay?for=1h&note=drill", "mode: forced_open\ntimeout: 2s"))
	a.awaitState("forced_open")
	b.awaitState("forced_open")
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		var commands []struct{ Overrides []feed.Override }
		require.NoError(t, json.Unmarshal([]byte(fetch(t, aggregator.url("fleet")+"/snapshots")), &commands))
		require.Len(t, commands[0].Overrides, 1)
		o := commands[0].Overrides[0]
		assert.Equal(t, []any{"drill", "2s", true}, []any{o.Note, o.Settings["timeout"], o.Fleet})
		assert.InDelta(t, 3_600_000, o.Expires-o.Set, 30_000)
	}, patience, 4*poll)
	require.Equal(t, http.StatusOK, send(http.MethodDelete, "/overrides/pay", ""))
	a.awaitState("closed")

	assert.Equal(t, http.StatusBadRequest, send(http.MethodPut, "/overrides/pay", "error_percent: 500"))
	require.Equal(t, http.StatusOK, send(http.MethodPut, "/overrides/pay?for=5s", "mode: disabled"))
	a.await(`override expired.*disabled`)
}

func TestTheBucketIsAwaitedWithoutErrorsAndMadeInAnAccountThatDemandsALimit(t *testing.T) {
	t.Parallel()
	address := freeAddress(t)
	accounts := strings.Replace(natsAccounts(t), "jetstream: enabled", "jetstream: { max_bytes_required: true }", 1)
	startNATS(t, address, "--js", "--store_dir", t.TempDir(), "--config", writeFile(t, "nats.conf", accounts))
	eng := joinEngine(t, "instance:pw@"+address)
	js, err := jetstream.New(connectNATS(t, "admin:pw@"+address))
	require.NoError(t, err)
	var asked, errors uint64
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		account, err := js.AccountInfo(t.Context())
		require.NoError(c, err)
		asked, errors = asked+1, account.API.Errors
		require.GreaterOrEqual(c, account.API.Total, asked+4) // beside this test's own requests
	}, patience, 8*poll)
	assert.EqualValues(t, 1, errors)

	err = forceInNATS(t.Context(), connectNATS(t, "operator:pw@"+address), "pay", seawall.ForcedOpen)
	require.NoError(t, err)
	require.Eventually(t, func() bool { return len(eng.Overrides()) == 1 }, patience, poll)
}

// forceInNATS sets a command's mode for the whole fleet. The zero Mode lifts it.
func forceInNATS(ctx context.Context, conn *nats.Conn, command string, mode seawall.Mode) error {
	store := natsfleet.NewStore(conn)
	defer store.Close()
	return store.Update(ctx, command, func(all seawall.Overrides) seawall.Overrides {
		kept, _ := all.Lift("mode")
		return kept.With(seawall.Override{Config: seawall.Config{Mode: mode}})
	})
}
