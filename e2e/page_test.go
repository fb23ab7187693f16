package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/dashboard"
	"github.com/seawall-go/seawall/feed"
)

// Expressions for what the page shows.
const (
	tileNames = `[...document.querySelectorAll("#commands :is(h2 bdi, h3)")].map((e) => e.textContent)`
	focused   = `document.activeElement.textContent`
)

func textOf(selector string) string {
	return fmt.Sprintf("document.querySelector(%q).textContent", selector)
}

func tileOf(name string) string { return fmt.Sprintf(".tile:has(a[title=%q])", name) }

// awaitText waits until the first element that a selector finds contains a text.
func (p *page) awaitText(selector, text string) {
	p.t.Helper()
	p.await(textOf(selector) + ".includes(" + strconv.Quote(text) + ")")
}

// awaitTiles waits until the headings and tiles are these, in this order.
func (p *page) awaitTiles(names string) {
	p.t.Helper()
	p.await(tileNames + `.join(" ") === ` + strconv.Quote(names))
}

func (p *page) choose(selector, value string) {
	p.t.Helper()
	evaluate[bool](p, fmt.Sprintf(`{ const e = document.querySelector(%q); e.value = %q; `+
		`["input", "change"].every((type) => e.dispatchEvent(new Event(type))) }`, selector, value))
}

// servePage mounts the page as a user would, and returns its URL.
func servePage(t testing.TB, source feed.Source) string {
	mux := http.NewServeMux()
	mux.Handle("/debug/seawall/", dashboard.Handler(source))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL + "/debug/seawall"
}

// shop has three closed circuits whose counts outlast a test.
func shop(t *testing.T) *seawall.Engine {
	eng := newEngine(t)
	for name, group := range map[string]string{"ads": "web", "cart": "shop", "pay": "shop"} {
		c := eng.MustDefine(name, seawall.Config{Group: group, Window: time.Hour, Sleep: time.Hour})
		require.NoError(t, c.Run(t.Context(), func(context.Context) error { return nil }))
	}
	return eng
}

func TestTheDemosCircuitIsSeenToOpenAndCloseAndThePageOutlivesARestart(t *testing.T) {
	address := freeAddress(t)
	demo := startSeawall(t, "demo", "--listen", address)
	p := openPage(t, demo.url("admin"))
	p.awaitText(tileOf("payments")+" .badge", "Open")
	p.awaitText(tileOf("payments")+" .badge", "Closed")
	p.awaitText("#bulkheads", "database")
	p.awaitText("#collapsers", "profiles")
	p.await(`document.querySelector(".bars.failure") && document.querySelector(".bars.short_circuited")`)
	demo.await(`msg="circuit open" command=payments from=closed .* reason="\d+ of \d+ calls failed"`)

	assert.Zero(t, demo.stop())
	p.awaitText("#summary h2", "Disconnected")
	assert.Contains(t, evaluate[[]string](p, tileNames), "payments", "the last that was heard stays on show")

	demo = startSeawall(t, "demo", "--listen", address)
	p.awaitText("#connection", "Live")
	demo.kill()
	p.awaitText("#connection", "Reconnecting")

	startSeawall(t, "proxy", "--upstream", "http://"+address, "--name", "other", "--listen", "0", "--admin", address)
	p.awaitTiles("other")
}

func TestThePageSaysWhatIsInTroubleSinceWhenAndWhy(t *testing.T) {
	eng := shop(t)
	p := openPage(t, servePage(t, eng))
	p.awaitText("#summary h2", "All circuits are closed")

	trip(t, eng.Command("pay"))
	require.Error(t, eng.Command("cart").Run(t.Context(), func(context.Context) error { return errors.New("down") }))
	p.awaitTiles("pay cart ads")
	assert.Regexp(t, `^Circuit pay is openSince \d\d:\d\d:\d\d \(\d+ s\): 19 of 20 calls failed \(.+\)\. Callers are getting errors\. `+
		`Next probe in .+cart is losing 50% of calls$`, evaluate[string](p, textOf(".verdict")))
	assert.Equal(t, "pay is open · Seawall", evaluate[string](p, "document.title"))

	p.do(chromedp.Click(chromedp.CSS(tileOf("pay") + " a")))
	p.awaitText("dialog[open] .transitions", "Open19 of 20 calls failed")
	p.awaitText("dialog[open] .settings", "error_percent50")
	require.NoError(t, eng.Command("pay").Force(seawall.ForcedClosed))
	p.awaitText("dialog[open] header", "Forced closed")
	eng.Remove("pay")
	p.awaitText("dialog[open]", "no such command")
	evaluate[chromedp.Void](p, "history.back()")
	p.await(`!document.querySelector("dialog[open]")`)
	p.awaitTiles("cart ads")
}

func TestMarkupInANameStaysText(t *testing.T) {
	eng, names := newEngine(t), awkwardNames()
	p := openPage(t, servePage(t, eng))
	p.awaitText("#summary h2", "No commands yet")
	for _, name := range names {
		trip(t, eng.MustDefine(name, seawall.Config{Group: name}))
	}
	require.Error(t, eng.Reload(func() (seawall.Source, error) { return nil, errors.New(names[0]) }))
	p.awaitText("#notices", names[0])
	assert.ElementsMatch(t, names, evaluate[[]string](p, tileNames))

	p.choose("#group", "group")
	for i := range names {
		name := evaluate[string](p, fmt.Sprintf(`{ const a = document.querySelectorAll(".tile a")[%d]; a.click(); a.textContent }`, i))
		assert.Equal(t, name, evaluate[string](p, textOf("#detail-name")))
		p.awaitText("dialog .settings", "group"+name)
	}
	assert.Zero(t, evaluate[int](p, `document.querySelectorAll(":is(main, dialog) :is(img, script)").length`))
}

func TestSearchSortAndGroupingSurviveAReload(t *testing.T) {
	eng := shop(t)
	trip(t, eng.Command("pay"))
	p := openPage(t, servePage(t, eng))
	p.awaitTiles("pay ads cart")
	p.choose("#group", "group")
	p.awaitTiles("shop pay cart web ads")
	p.choose("#sort", "name")
	p.awaitTiles("web ads shop cart pay")
	p.press("/SHO")
	p.awaitTiles("shop cart pay")
	p.do(chromedp.Reload())
	p.awaitTiles("shop cart pay")
	p.press("/nonesuch")
	p.awaitText("#remark", "Nothing matches “nonesuch”")

	evaluate[chromedp.Void](p, `location.hash = "sort=constructor&group=nonesuch"`)
	p.awaitTiles("pay ads cart")
	assert.Equal(t, []string{"worst", "none"}, evaluate[[]string](p, `[sort.value, group.value]`))
	p.choose("#sort", "errors")
	p.awaitTiles("pay ads cart")
}

func TestTheKeyboardReachesEverythingAndKeepsItsPlace(t *testing.T) {
	eng := shop(t)
	p := openPage(t, servePage(t, eng))
	p.awaitTiles("ads cart pay")
	p.press("/" + kb.Enter + kb.End + kb.ArrowLeft)
	assert.Equal(t, "cart", evaluate[string](p, focused))

	p.press(kb.Enter)
	p.awaitText("dialog[open] h2", "cart")
	trip(t, eng.Command("cart"))
	p.awaitTiles("cart ads pay")
	p.press(kb.Escape)
	p.await(`location.hash === "" && ` + focused + ` === "cart"`)
}

func TestTilesStayPutUnderThePointer(t *testing.T) {
	eng := shop(t)
	p := openPage(t, servePage(t, eng))
	p.awaitTiles("ads cart pay")
	const box = `document.querySelector(".tile").getBoundingClientRect()`
	top := evaluate[float64](p, box+".top")
	p.do(chromedp.MouseEvent("mouseMoved", 100, top+50))

	trip(t, eng.Command("pay"))
	p.awaitText(tileOf("pay"), "Open")
	assert.Equal(t, []string{"ads", "cart", "pay"}, evaluate[[]string](p, tileNames))
	assert.Equal(t, top, evaluate[float64](p, box+".top"))

	p.do(chromedp.MouseEvent("mouseMoved", 100, 10))
	p.awaitTiles("pay ads cart")
}

func TestHeldTilesSayNothingFalse(t *testing.T) {
	eng := shop(t)
	p := openPage(t, servePage(t, eng)+"/#group=state")
	p.awaitTiles("Closed ads cart pay")
	hold := func() {
		evaluate[bool](p, `document.querySelector("#commands .grid").dispatchEvent(new Event("pointermove"))`)
	}
	hold()
	eng.Remove("ads")
	p.await(textOf(".tile") + ` === "adsGone"`)

	trip(t, eng.Command("pay"))
	p.awaitTiles("Open pay Closed cart")

	hold()
	evaluate[chromedp.Void](p, `location.hash = "search=cart"`)
	p.awaitTiles("cart")
}

func TestADetailLeavesNoHistoryAndOpensAtItsTop(t *testing.T) {
	p := openPage(t, servePage(t, shop(t)))
	p.do(chromedp.EmulateViewport(800, 500))
	p.awaitTiles("ads cart pay")
	first := evaluate[int](p, "navigation.currentEntry.index")
	for _, name := range []string{"ads", "cart"} {
		evaluate[chromedp.Void](p, fmt.Sprintf(`document.querySelector(%q).click()`, tileOf(name)+" a"))
		p.awaitText("dialog[open]", "Settings in force")
		assert.Zero(t, evaluate[int](p, "detail.scrollTop"))
		assert.Equal(t, 300, evaluate[int](p, "detail.scrollTop = 300, detail.scrollTop"))
		p.press(kb.Escape)
		p.await(fmt.Sprint(`location.hash === "" && navigation.currentEntry.index === `, first))
	}
}

func TestChartsGiveTheirValuesToKeyboardAndTouch(t *testing.T) {
	p := openPage(t, servePage(t, shop(t))+"/#command=pay")
	p.awaitText("dialog[open]", "Latency over the last 60 s")
	evaluate[bool](p, `{ const plot = document.querySelector("#detail .plot"), box = plot.getBoundingClientRect(); `+
		`plot.dispatchEvent(new PointerEvent("pointerdown", { bubbles: true, pointerType: "touch", clientX: box.left + 1 })) }`)
	p.awaitText(".times", "Values at")
	const slider = `document.querySelector(".timeline")`
	evaluate[chromedp.Void](p, slider+".focus()")
	p.press(kb.ArrowRight + kb.ArrowRight)
	p.await(slider + `.ariaValueNow === "2"`)
}

func TestThePageFitsAPhoneAndFollowsTheTheme(t *testing.T) {
	eng, long := shop(t), strings.Repeat("W", 256)
	trip(t, eng.MustDefine(long, seawall.Config{Group: long}))
	require.NoError(t, eng.SetOverride(seawall.Override{Command: long, Config: seawall.Config{Timeout: time.Second}, Note: long}))
	p := openPage(t, servePage(t, eng))
	p.do(chromedp.EmulateViewport(320, 700))
	p.awaitText("#summary", long)
	p.awaitText("#incidents", long)
	p.choose("#group", "group")
	overflow := func(element string) int { return evaluate[int](p, element+".scrollWidth - "+element+".clientWidth") }
	assert.Zero(t, overflow("document.documentElement"))
	assert.True(t, evaluate[bool](p, `[...document.querySelectorAll(".verdict h2 :is(span, a)")].every((e) => `+
		`e.getBoundingClientRect().right <= document.querySelector(".verdict").getBoundingClientRect().right + 1)`), "the whole headline shows")

	const background = "getComputedStyle(document.documentElement).backgroundColor"
	light := evaluate[string](p, background)
	_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: "dark"}},
	})
	require.NoError(t, err)
	assert.NotEqual(t, light, evaluate[string](p, background))
	p.do(chromedp.Click(chromedp.CSS("#theme")), chromedp.Reload())
	assert.Equal(t, light, evaluate[string](p, background))

	p.do(chromedp.Click(chromedp.CSS(".verdict a")))
	p.awaitText("dialog[open] .incidents", long)
	assert.Zero(t, overflow(`document.querySelector("dialog")`))
	p.do(chromedp.Click(chromedp.CSS("dialog[open] .incidents a")))
	p.awaitText("dialog[open] .events", "Circuit open")
	assert.Zero(t, overflow(`document.querySelector("dialog")`))
}

func TestAConnectionThatFallsSilentIsMadeAgain(t *testing.T) {
	h := dashboard.Handler(shop(t))
	var stalled atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "page.json") && !stalled.Swap(true) {
			assert.NoError(t, http.NewResponseController(w).Flush())
			<-r.Context().Done()
			return
		}
		h.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	openPage(t, server.URL).awaitTiles("ads cart pay")
}
