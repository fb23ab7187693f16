package e2e

import (
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/seawall-go/seawall/dashboard"
)

func TestTheFleetsPageFindsTheOddHostOut(t *testing.T) {
	bad := shop(t)
	trip(t, bad.Command("pay"))
	var urls []string
	for _, source := range []dashboard.Source{bad, shop(t), shop(t)} {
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
	p.awaitText("dialog[open] table", oddHost)

	evaluate[chromedp.Void](p, `location.search = "cluster=nonesuch"`)
	p.awaitText("#summary", "The cluster nonesuch may have gone")
}
