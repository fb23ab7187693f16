package e2e

import (
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const controlsSecret = "correct-horse-battery-staple"

func (p *page) clickOn(selector string) {
	p.t.Helper()
	p.do(chromedp.Click(chromedp.CSS(selector)))
}

func (p *page) enterToken() {
	p.t.Helper()
	p.await(`token.open`)
	p.choose("#token input", controlsSecret)
	p.clickOn("#token .primary")
}

func TestThePageOverridesAWholeFleetThroughAnOutageOfNATS(t *testing.T) {
	address, store := freeAddress(t), t.TempDir()
	server := startNATS(t, address, "--js", "--store_dir", store)
	a, b := startMember(t, "0", "--nats", address), startMember(t, "0", "--nats", address)
	aggregator := startSeawall(t, "fleet", "--listen", "0", "--expiry", "15s", "--nats", address, "--admin-token-file", writeFile(t, "token", controlsSecret))
	awaitFleet(aggregator, 2, 0)
	p := openPage(t, aggregator.url("fleet")+"/#command=pay")
	listed := func() string {
		output, err := runSeawall(t, "override", "list", "--nats", address)
		assert.NoError(t, err)
		return output
	}
	const liftForce, problem = `#detail [data-override*="forced_open"]`, "#detail .problem"

	p.clickOn(`[data-action="setting"]:enabled`)
	p.awaitText(".controls form", "every instance on NATS, in all clusters")
	p.choose(`[name="value"]`, "3s")
	p.choose(`[name="for"]`, "1d")
	p.clickOn(".controls .primary")
	p.enterToken()
	p.await(`!document.querySelector(".controls form") && document.activeElement.dataset.action === "setting"`)

	p.clickOn(`[data-action="forced_open"]`)
	p.choose(`[name="note"]`, "their outage")
	p.clickOn(".controls .primary")
	a.awaitState("forced_open")
	b.awaitState("forced_open")
	const both = `pay +timeout=3s .* in (1d|2[34]h)\S*\npay +mode=forced_open .* in (9|10)m\S* +their outage`
	require.Regexp(t, both, listed())
	p.await(`document.querySelectorAll("#detail .override").length === 2`)

	// The hosts stay in view until they expire, and their controls with them.
	server.kill()
	p.clickOn(liftForce)
	p.awaitText(problem, "have not changed: NATS is down")
	assert.Equal(t, "Lift", evaluate[string](p, textOf(liftForce)))
	p.clickOn(`[data-action="forced_closed"]`)
	p.await(`!document.querySelector("` + problem + `")`)
	p.clickOn(".controls .primary")
	p.awaitText(problem, "have not changed: NATS is down")
	p.clickOn("#detail [data-close]")
	p.clickOn("#list-overrides")
	p.awaitText("#overrides[open] .problem", "NATS is down or out of reach at nats://"+address)
	p.clickOn("#overrides [data-close]")
	p.await(`!document.querySelector(".tile") && document.body.innerText.includes("NATS is down, so its instances")`)
	assert.NotContains(t, evaluate[string](p, "document.body.innerText"), "stopped reporting")
	a.awaitState("forced_open")

	startNATS(t, address, "--js", "--store_dir", store)
	require.Regexp(t, both, listed())
	p.clickOn(tileOf("pay") + " a")
	p.clickOn(liftForce)
	a.awaitState("closed")
	b.awaitState("closed")
	p.await(`document.querySelectorAll("#detail .override").length === 1`)
	assert.Regexp(t, `NOTE\npay +timeout=3s [^\n]*\n$`, listed())
}

func TestThePageListsTheOverridesOfOtherClusters(t *testing.T) {
	address := freeAddress(t)
	startNATS(t, address, "--js", "--store_dir", t.TempDir())
	startMember(t, "0", "--nats", address, "--nats-cluster", "web")
	startMember(t, "0", "--nats", address, "--nats-cluster", "api", "--name", "search")
	aggregator := startSeawall(t, "fleet", "--listen", "0", "--nats", address, "--admin-token-file", writeFile(t, "token", controlsSecret))
	output, err := runSeawall(t, "override", "force", "search", "--nats", address)
	require.NoError(t, err, output)

	p := openPage(t, aggregator.url("fleet")+"/?cluster=web")
	p.clickOn("#list-overrides:not([hidden])")
	p.enterToken()
	p.awaitText("#overrides[open]", "search: forced open")
	p.clickOn(`#overrides [data-lift="search"]`)
	p.awaitText("#overrides[open]", "There are none")
}
