package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/dashboard"
	"github.com/seawall-go/seawall/replica"
)

// keepCalling starts a call at each interval, until the test ends.
func keepCalling(t testing.TB, interval time.Duration, call func()) {
	var calls sync.WaitGroup
	t.Cleanup(calls.Wait)
	calls.Go(func() {
		for ticks := time.Tick(interval); t.Context().Err() == nil; <-ticks {
			calls.Go(call)
		}
	})
}

// visit asks for a URL as a client with so much patience, who does not care what the answer is.
func visit(url string, patience time.Duration) {
	if response, err := (&http.Client{Timeout: patience}).Get(url); err == nil {
		response.Body.Close()
	}
}

func startProxyWithPage(t *testing.T, upstream string, flags ...string) *process {
	return startSeawall(t, append([]string{"proxy", "--upstream", upstream, "--name", "api", "--listen", "0", "--admin", "0"}, flags...)...)
}

// How soon it is red is tested on virtual time, in package feed.
func TestAHangWithImpatientClientsIsRed(t *testing.T) {
	var hung atomic.Bool
	upstream := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if hung.Load() {
			<-r.Context().Done()
		}
	}))
	t.Cleanup(upstream.Close)
	proxy := startProxyWithPage(t, upstream.URL)
	url := proxy.url("proxy")
	keepCalling(t, 50*time.Millisecond, func() { visit(url, time.Second) })
	p := openPage(t, proxy.url("admin"))
	p.await(`document.querySelector(".summary.good") && document.querySelector(".bars.success").getAttribute("d").split("M").length > 5`)

	hung.Store(true)
	began := time.Now()
	p.await(`document.querySelector(".summary.down") && document.querySelector(".tile.down")`)
	t.Log("red after", time.Since(began))
	assert.Regexp(t, `api (is open|is losing \d+% of calls|has started to lose calls)`, evaluate[string](p, "document.title"))
}

func TestARefusedConnectionIsNamedAndNoSecretIs(t *testing.T) {
	const secret = "hunter2"
	proxy := startProxyWithPage(t, "http://"+freeAddress(t))
	url := proxy.url("proxy")
	keepCalling(t, time.Second, func() { visit(url+"/users/"+secret+"?password="+secret, patience) })
	p := openPage(t, proxy.url("admin")+"/#command=api")
	p.awaitText("#summary", "connection refused")
	p.awaitText(tileOf("api"), "connection refused")
	p.awaitText(tileOf("api"), "needs 20 calls to open")
	p.awaitText("dialog[open] .causes", "connection refused")

	assert.NotContains(t, fetch(t, proxy.url("admin")+"/metrics"), secret)

	eng := newEngine(t)
	db := eng.MustDefine("api", seawall.Config{Window: time.Hour})
	for range 20 {
		require.Error(t, db.Run(t.Context(), func(context.Context) error {
			return fmt.Errorf("login as %s: %w", secret, errors.New("no user "+secret))
		}))
	}
	library := openPage(t, servePage(t, eng)+"/#command=api")
	library.awaitText("dialog[open] .causes", "20")

	// It reads a document to its end, and a feed to the end of its first tick.
	const read = `fetch(%q).then((r) => r.body.pipeThrough(new TextDecoderStream()).getReader()).then(async (reader) => {
		let text = "";
		for (let part; !/event: tick|HystrixThreadPool/.test(text) && !(part = await reader.read()).done; ) text += part.value;
		return reader.cancel().then(() => text) })`
	assert.NotContains(t, evaluate[string](p, fmt.Sprintf(read, "hystrix.stream")), secret)
	for _, tab := range []*page{p, library} {
		assert.NotContains(t, evaluate[string](tab, "document.documentElement.outerHTML"), secret)
		for _, path := range []string{"page.json?open=api", "snapshots", "seawall.stream"} {
			text := evaluate[string](tab, fmt.Sprintf(read, path))
			assert.Contains(t, text, `"causes"`, path)
			assert.NotContains(t, text, secret, path)
		}
	}
}

func TestAnOverrideIsSetFromThePageAndExpires(t *testing.T) {
	const token = "correct-horse-battery-staple"
	eng := shop(t)
	handler := dashboard.HandlerWithControls(eng, dashboard.Controls{Token: token})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.NotContains(t, r.RequestURI+r.Referer(), token)
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	p := openPage(t, server.URL+"/ops/#command=pay")
	click := func(selector string) { p.do(chromedp.Click(chromedp.CSS(selector))) }
	enterToken := func(text string) {
		p.await(`token.open`)
		p.choose("#token input", text)
		click("#token .primary")
	}

	click(`[data-action="setting"]`)
	p.choose(`[name="value"]`, "soon")
	p.choose(`[name="note"]`, "<b>slow</b> & steady")
	click(".controls .primary")
	enterToken("wrong")
	p.awaitText("#token[open]", "That token was refused")
	enterToken(token)
	p.awaitText(".controls .problem", "soon")
	p.choose(`[name="value"]`, "3s")
	click(".controls .primary")
	p.awaitText("#detail .override", "timeout 3s <b>slow</b> & steady")
	assert.Regexp(t, `(9|10) min left`, evaluate[string](p, textOf("#detail .override")))
	assert.Equal(t, 3*time.Second, eng.Command("pay").Settings().Timeout)

	click("#detail [data-close]")
	require.NoError(t, eng.Override("nonesuch", seawall.Config{Mode: seawall.ForcedOpen}))
	click("#list-overrides")
	p.awaitText("#overrides[open]", "no command has this name")
	click(`#overrides [data-lift="nonesuch"]`)
	p.await(`!` + textOf("#overrides") + `.includes("nonesuch")`)
	click(`#overrides [data-lift="pay"]`)
	p.awaitText("#overrides[open]", "There are none")
	assert.Empty(t, eng.Overrides())
	click("#overrides [data-close]")

	click(tileOf("pay") + " a")
	click(`[data-action="forced_open"]`)
	p.choose(`[name="for"]`, "6s")
	p.choose(`[name="note"]`, "the bank is down")
	click(".controls .primary")
	p.awaitText("#summary", "the bank is down")
	p.awaitText("#detail header", "Forced open")
	p.awaitText("#summary h2", "All circuits are closed")
	assert.Empty(t, evaluate[string](p, textOf("#notices")))
	assert.NotContains(t, evaluate[string](p, "JSON.stringify([location.href, localStorage, sessionStorage, document.documentElement.outerHTML])"), token)
}

func TestACircuitThatIsForcedClosedShowsWhatItWouldHaveRefused(t *testing.T) {
	eng := newEngine(t)
	c := eng.MustDefine("pay", seawall.Config{Mode: seawall.ForcedClosed, Window: time.Hour, Sleep: time.Hour})
	trip(t, c)
	trip(t, c)
	require.NoError(t, c.Run(t.Context(), func(context.Context) error { return nil }))
	p := openPage(t, servePage(t, eng)+"/#command=pay")
	p.awaitText("dialog[open]", "It would have refused2121Of those, failed anyway2020Of those, did not fail11")
	assert.Zero(t, evaluate[int](p, `document.querySelectorAll(".controls, #list-overrides:not([hidden])").length`), "the controls are off")
}

func TestReplicasShowUnderTheirService(t *testing.T) {
	eng := newEngine(t)
	set, err := replica.New(eng.MustDefine("users", seawall.Config{Attempts: 2}), "a:80", "b:80", "c:80")
	require.NoError(t, err)
	t.Cleanup(set.Close)
	require.NoError(t, eng.Command("users@b:80").Force(seawall.ForcedOpen))
	keepCalling(t, 50*time.Millisecond, func() {
		_, _ = replica.Do(t.Context(), set, func(context.Context, string) (int, error) { return 0, nil })
	})
	p := openPage(t, servePage(t, eng))
	p.awaitTiles("users")
	p.awaitText(".tile.good", "1 of 3 replicas in trouble")
	p.awaitText(".summary.warning h2", "Replica users@b:80 is forced open")
	p.await(textOf(".summary .stat:nth-child(2) dd") + " === " + textOf(".tile .figures .stat:last-child dd"))

	p.choose("#search", "c:80")
	p.do(chromedp.Click(chromedp.CSS(tileOf("users") + " a")))
	p.awaitText(".members tbody tr", "users@b:80 is forced open")
	p.do(chromedp.Click(chromedp.CSS(".members tbody a")))
	p.awaitText("dialog[open] .story", "A replica of users")
}

func TestTheTripStaysListedAndStaleFiguresSaySoWhenScrolled(t *testing.T) {
	eng := newEngine(t)
	pay := eng.MustDefine("pay", seawall.Config{Sleep: time.Millisecond})
	trip(t, pay)
	require.Eventually(t, func() bool {
		trip(t, pay)
		return pay.Status().Breaker.Probes.Failed > 10
	}, patience, poll)
	server := httptest.NewServer(dashboard.Handler(eng))
	t.Cleanup(server.Close)
	p := openPage(t, server.URL+"/#command=pay")
	p.awaitText(".transitions li:last-child", "20 of 20 calls failed")

	evaluate[int](p, "detail.scrollTop = 10000")
	server.Close()
	p.await(`document.querySelector("#detail .notice").getBoundingClientRect().top > 0`)
	assert.Contains(t, evaluate[string](p, `getComputedStyle(document.querySelector(".sheet .body")).filter`), "grayscale")
}

func TestTenTabsAllWork(t *testing.T) {
	eng := shop(t)
	url := servePage(t, eng)
	var tabs []*page
	for range 10 {
		tabs = append(tabs, openPage(t, url))
	}
	trip(t, eng.Command("pay"))
	for _, tab := range tabs {
		tab.await(`document.title.startsWith("pay is open")`)
	}
	host, _, _ := strings.Cut(url, "/debug")
	openPage(t, host+"/home").await(`document.body.innerText.includes("404")`)
}
