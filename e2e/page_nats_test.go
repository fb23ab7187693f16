package e2e

import (
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestThePageOverridesAWholeFleetThroughNATS(t *testing.T) {
	const secret = "correct-horse-battery-staple"
	address := freeAddress(t)
	startNATS(t, address, "--js", "--store_dir", t.TempDir())
	a, b := startMember(t, "0", "--nats", address), startMember(t, "0", "--nats", address)
	aggregator := startSeawall(t, "fleet", "--listen", "0", "--nats", address, "--admin-token-file", writeFile(t, "token", secret))
	awaitFleet(aggregator, 2, 0)
	p := openPage(t, aggregator.url("fleet")+"/#command=pay")
	click := func(selector string) { p.do(chromedp.Click(chromedp.CSS(selector))) }
	listed := func() string {
		output, err := runSeawall(t, "override", "list", "--nats", address)
		assert.NoError(t, err)
		return output
	}

	click(`[data-action="setting"]:enabled`)
	p.awaitText(".controls form", "It applies to every instance")
	p.choose(`[name="value"]`, "3s")
	click(".controls .primary")
	p.await(`token.open`)
	p.choose("#token input", secret)
	click("#token .primary")
	p.await(`!document.querySelector(".controls form")`)

	// The instances may not have reported the first change yet, and the second must not undo it.
	click(`[data-action="forced_open"]`)
	p.choose(`[name="note"]`, "their outage")
	click(".controls .primary")
	a.awaitState("forced_open")
	b.awaitState("forced_open")
	require.Regexp(t, `pay +mode=forced_open.* timeout=3s .*their outage`, listed())
	p.await(`[...document.querySelectorAll("#detail .override")].map((o) => /forced open.*their outage.*for the whole fleet/.test(o.textContent)).join() === "true"`)

	click(`#detail [data-lift="pay"]`)
	a.awaitState("closed")
	b.awaitState("closed")
	p.await(`!document.querySelector("#detail .override")`)
	assert.Equal(t, "There are no overrides.\n", listed())
}
