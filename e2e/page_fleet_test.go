package e2e

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/dashboard"
	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/fleet"
	"github.com/seawall-go/seawall/stream"
)

func TestTheFleetsPageFindsTheOddHostOut(t *testing.T) {
	bad := shop(t)
	trip(t, bad.Command("pay"))
	var urls []string
	for _, source := range []feed.Source{bad, shop(t), shop(t)} {
		urls = append(urls, servePage(t, source)+"/seawall.stream")
	}
	legacy := httptest.NewServer(dashboard.HystrixStream(shop(t)))
	t.Cleanup(legacy.Close)
	oddHost, _, _ := strings.Cut(strings.TrimPrefix(urls[0], "http://"), "/")
	gone := freeAddress(t)

	p := openPage(t, startSeawall(t, "fleet", "--listen", "0",
		"web="+urls[0], "web="+urls[1], "web="+urls[2], "web=http://"+gone, "legacy="+legacy.URL+"/hystrix.stream").url("fleet"))
	p.awaitText("#summary h2", "pay is open on 1 of 4 hosts")
	p.awaitText(tileOf("pay")+" .hosts", oddHost)
	p.awaitText(tileOf("ads")+" .latencies", "≈")
	p.awaitText("#notices", gone+" is down")
	p.awaitText("#targets .card", gone)

	p.choose("#cluster", "web")
	p.awaitText(tileOf("pay")+" .badge", "1 of 3 open")
	p.await(`!` + textOf("#commands") + `.includes("≈")`)
	p.do(chromedp.Click(chromedp.CSS(tileOf("pay") + " a")))
	p.awaitText("dialog[open] .badges", "2 closed1 open")
	p.await(`document.querySelectorAll(".members tbody tr").length === 3`)
	p.awaitText(".members tbody tr", oddHost+" is open")

	p.press(kb.Escape)
	p.await(`location.hash === ""`)
	evaluate[chromedp.Void](p, `cluster.focus(), history.back()`)
	p.awaitText("#summary h2", "pay is open on 1 of 4 hosts")
	assert.Empty(t, evaluate[string](p, "cluster.value"))

	p.choose("#search", "ads")
	p.do(chromedp.Click(chromedp.CSS("#notices button")))
	p.await(`document.activeElement.id === "targets"`)

	evaluate[chromedp.Void](p, `location.search = "cluster=nonesuch"`)
	p.awaitText("#summary", "The cluster nonesuch may have gone")
	assert.Equal(t, "Connected", evaluate[string](p, textOf("#connection")))
}

func TestThePageOfOneJavaServiceShowsOnlyWhatItHas(t *testing.T) {
	recording, err := os.ReadFile("../dashboard/testdata/hystrix.txt")
	require.NoError(t, err)
	java := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(recording) }))
	t.Cleanup(java.Close)

	p := openPage(t, startSeawall(t, "fleet", "--listen", "0", java.URL+"/hystrix.stream").url("fleet"))
	p.awaitText("#summary", "2 of 2 calls failed")
	p.awaitText("#targets .card", "hystrix ·")
	assert.NotContains(t, evaluate[string](p, textOf("#commands")), "1 host")
	p.do(chromedp.Click(chromedp.CSS(tileOf("ChargeCard") + " a")))
	p.awaitText("dialog[open] .settings", "min_calls20")
	assert.NotContains(t, evaluate[string](p, textOf("dialog[open] .settings")), "backoff")
	p.awaitText("dialog[open]", "≈ Estimated")
}

func TestADeadHostIsNeverGoodNews(t *testing.T) {
	serve := func(eng *seawall.Engine) *httptest.Server {
		server := httptest.NewServer(dashboard.Stream(eng))
		t.Cleanup(server.Close)
		return server
	}
	bad, good := shop(t), shop(t)
	trip(t, bad.MustDefine("ledger", seawall.Config{Window: time.Hour}))
	failing, healthy := serve(bad), serve(good)
	aggregator := startSeawall(t, "fleet", "--listen", "0", "--expiry", "3s", failing.URL+"/seawall.stream", healthy.URL+"/seawall.stream")
	p := openPage(t, aggregator.url("fleet"))
	p.awaitText("#summary h2", "ledger is open")
	p.awaitText("#summary", "On "+failing.Listener.Addr().String())
	evaluate[chromedp.Void](p, `window.seen = new Set(), new MutationObserver(() => seen.add(summary.firstChild.className))`+
		`.observe(summary, { subtree: true, attributes: true, characterData: true, childList: true })`)

	bad.Close()
	failing.Close()
	p.awaitText("#summary", "When last heard, it was losing calls to ledger")
	p.awaitText("#targets .card strong", "Connection refused")
	good.Close()
	healthy.Close()
	p.await(tileNames + ".length === 0")
	assert.Equal(t, []string{"summary down"}, evaluate[[]string](p, "[...seen]"))

	p.do(chromedp.Navigate(startSeawall(t, "fleet", "--listen", "0", failing.URL).url("fleet")))
	p.awaitText(".summary.down h2", "No target can be reached")
}

func TestAFleetsPageSaysWhatToCheckWhichHostIsSlowAndWhatIsShared(t *testing.T) {
	hosts := fleet.New(&fleet.Options{Expiry: time.Hour})
	t.Cleanup(hosts.Close)
	inbox, err := hosts.Inbox("nats")
	require.NoError(t, err)
	inbox.SetAddress("nats://bus.test:4222")
	inbox.SetError(nil)
	p := openPage(t, servePage(t, hosts))
	p.awaitText("#summary", "No instance has reported through nats://bus.test:4222")

	var sequence uint64
	send := func(host string, latency time.Duration, change func(*feed.Command)) {
		eng := newEngine(t)
		eng.MustDefine("pay", seawall.Config{}).Record(stream.Record{Kind: stream.Success, Latency: latency})
		r := feed.Sample(eng)
		r.Commands[0].FleetRate, r.Commands[0].RateShare = 90, 30
		change(&r.Commands[0])
		sequence++
		data, err := json.Marshal(fleet.Message{Version: feed.Version, Instance: host, Host: host, Sequence: sequence, Report: *r})
		require.NoError(t, err)
		inbox.Receive(data)
	}
	for host, latency := range map[string]time.Duration{"web-1": time.Millisecond, "web-2": time.Second / 2, "web-3": time.Millisecond} {
		send(host, latency, func(*feed.Command) {})
	}
	p.awaitText("#summary", "Worst on web-2")

	send("web-3", time.Millisecond, func(c *feed.Command) {
		c.State, c.Trip = breaker.Open, &feed.Transition{Time: c.Since, To: breaker.Open, Reason: feed.ReasonOf(breaker.Reason{Cause: breaker.FleetEvidence, Count: 2, Of: 3})}
	})
	p.awaitText("#summary h2", "pay is open on 1 of 3 hosts, on other instances' evidence")
	p.do(chromedp.Click(chromedp.CSS(tileOf("pay") + " a")))
	p.awaitText(".members thead", "Rate limit")
	p.awaitText(".members tbody td:last-child", "30/s")
}
