package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/seawall-go/seawall/dashboard"
)

// firefoxTour runs inside the page, so that it needs no driver. It reports "ok", or the first thing that went wrong.
const firefoxTour = `
const report = (text, path = "/report") => fetch(path + "?" + new URLSearchParams({ text }));
for (const type of ["error", "unhandledrejection", "securitypolicyviolation"]) addEventListener(type, (e) => report(type + ": " + (e.message ?? e.reason)));
const $ = (selector) => document.querySelector(selector);
async function see(selector, text) {
  await report(selector + " with " + text, "/step");
  while (!$(selector)?.textContent.includes(text)) await new Promise((done) => setTimeout(done, 25));
  return $(selector);
}
const fits = (e) => e.scrollWidth <= e.clientWidth || report("it scrolls sideways: " + e.localName);

await see(".summary.down", "pay is open");
fits(document.documentElement);
if (getComputedStyle($(".tile.down")).borderColor === getComputedStyle($(".tile.good")).borderColor) await report("trouble has no colour");
(await see(".tile a", "pay")).click();
await see("dialog[open] .transitions", "19 of 20 calls failed");
$(".timeline").dispatchEvent(new KeyboardEvent("keydown", { key: "Home", bubbles: true }));
await see(".times", "Values at");
fits($("#detail"));
(await see("#detail [data-action]", "Force open")).click();
(await see(".controls .primary", "Force open")).click();
(await see("#detail [data-lift]", "Lift")).click();
await see("#detail header .badge", "Open");
(await see("#detail .incidents a", "pay")).click();
await see("#detail .events", "Circuit forced open");
fits($("#detail"));
$("#detail [data-close]").click();
while (location.hash) await new Promise((done) => addEventListener("popstate", done, { once: true }));
$("#search").value = "cart";
$("#search").dispatchEvent(new Event("input"));
await see("#sections", "Commands1");
report("ok");
`

func TestThePageWorksInFirefox(t *testing.T) {
	eng := shop(t)
	trip(t, eng.Command("pay"))
	page := dashboard.HandlerWithControls(eng, dashboard.Controls{Authorize: func(*http.Request) bool { return true }})
	reports := make(chan string, 10)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch text := r.URL.Query().Get("text"); {
		case r.Method == http.MethodConnect || r.URL.IsAbs(): // Firefox's own requests, for which this is the proxy
			w.WriteHeader(http.StatusForbidden)
		case r.URL.Path == "/step":
			t.Logf("looking for %s", text)
		case r.URL.Path == "/report":
			reports <- text
		case r.URL.Path == "/assets/tour.js":
			w.Header().Set("Content-Type", "text/javascript")
			_, _ = io.WriteString(w, firefoxTour)
		case r.URL.Path == "/":
			index := httptest.NewRecorder()
			page.ServeHTTP(index, r)
			w.Header().Set("Content-Security-Policy", index.Header().Get("Content-Security-Policy"))
			_, _ = io.WriteString(w, strings.Replace(index.Body.String(), "</head>", `<script type="module" src="assets/tour.js"></script></head>`, 1))
		default:
			page.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)

	_, port, _ := strings.Cut(server.Listener.Addr().String(), ":")
	preferences := writeFile(t, "user.js", fmt.Sprintf(`user_pref("network.proxy.type", 1); user_pref("network.proxy.failover_direct", false);
		user_pref("network.proxy.allow_bypass", false); user_pref("network.connectivity-service.enabled", false);
		user_pref("network.proxy.http", "127.0.0.1"); user_pref("network.proxy.http_port", %[1]s);
		user_pref("network.proxy.ssl", "127.0.0.1"); user_pref("network.proxy.ssl_port", %[1]s);`, port))
	start(t, "firefox-esr", "--headless", "--no-remote", "--profile", filepath.Dir(preferences), server.URL)
	select {
	case report := <-reports:
		assert.Equal(t, "ok", report)
	case <-time.After(patience):
		t.Error("the tour did not end")
	}
}
