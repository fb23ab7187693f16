package e2e

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnIncidentIsRunFromTheCLIOnOneProxyAndOnItsFleet(t *testing.T) {
	t.Parallel()
	const secret = "0123456789abcdef-hunter2"
	address, token := freeAddress(t), writeFile(t, "token", secret+"\n")
	startNATS(t, address, "--js", "--store_dir", t.TempDir())
	a, b := startMember(t, "0", "--nats", address, "--admin-token-file", token), startMember(t, "0", "--nats", address)
	aggregator := startSeawall(t, "fleet", "--listen", "0", "--nats", address, "--admin-token-file", token)
	awaitFleet(aggregator, 2, 0)
	var printed string
	run := func(args ...string) string {
		output, _ := runSeawall(t, args...) // the output says what failed
		printed += output
		return output
	}
	override := func(admin string, args ...string) string {
		return run(append(append([]string{"override"}, args...), "--admin", admin, "--admin-token-file", token)...)
	}
	fleet, local := aggregator.url("fleet"), a.process.url("admin")

	assert.Contains(t, override(b.process.url("admin"), "force", "pay"), "the controls are off")
	assert.Contains(t, override(fleet, "force", "pya"), `Did you mean "pay"?`)
	assert.Contains(t, run("override", "force", "Pay", "--for", "1ms", "--nats", address), `Did you mean "pay"?`)
	assert.Contains(t, run("override", "set", "pay", "inject_errors=30", "--nats", address), "a drill must have an expiry")

	override(fleet, "force", "pay", "--note", "their outage")
	a.awaitState("forced_open")
	b.awaitState("forced_open")
	assert.Equal(t, http.StatusServiceUnavailable, statusOf(t, b.url))
	assert.Regexp(t, `pay +mode=forced_open +fleet .* their outage`, run("override", "list", "--nats", address))
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		assert.Regexp(c, `pay .* forced_open .*their outage`, run("status", fleet))
	}, patience, 4*poll)

	// One instance tries the dependency again for a while, and then the fleet's override is back.
	assert.Contains(t, override(local, "lift", "pay"), "the whole fleet's")
	override(local, "force", "pay", "--mode", "disabled", "--for", "1s")
	a.await(`override set.*mode=disabled`)
	a.await(`override expired.*mode=disabled`)
	a.awaitState("forced_open")

	assert.Contains(t, override(fleet, "lift", "pay"), "no longer has the override mode=forced_open")
	a.awaitState("closed")
	b.awaitState("closed")
	run("override", "set", "pay", "timeout=250ms", "--for", "5s", "--nats", address)
	b.await(`override expired.*timeout=250ms.*fleet=true`)
	assert.Equal(t, "There are no overrides.\n", override(fleet, "list"))

	assert.Regexp(t, `controls used.*method=PUT command=pay.*from=127\.0\.0\.1`, aggregator.log())
	assert.NotContains(t, printed+a.log()+b.log()+aggregator.log()+fetch(t, fleet+"/snapshots")+fetch(t, local+"/metrics"), secret)
}
