package e2e

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallhttp"
	"github.com/seawall-go/seawall/dashboard"
	"github.com/seawall-go/seawall/replica"
)

// A replay is clients of a service on virtual time, and what the page was told at chosen moments. That lets a
// browser see an incident from minutes later, and a hang at an exact age.
type replay struct {
	page    http.Handler
	client  *http.Client
	pause   time.Duration // between requests
	trouble atomic.Pointer[func(*http.Request) error]
	failed  atomic.Int64 // requests whose clients got an error
	calls   sync.WaitGroup
	moments map[string]moment
}

type moment struct {
	data   string
	failed int64
}

func (r *replay) RoundTrip(req *http.Request) (*http.Response, error) {
	time.Sleep(10 * time.Millisecond)
	if trouble := r.trouble.Load(); trouble != nil {
		if err := (*trouble)(req); err != nil {
			return nil, err
		}
	}
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

func (r *replay) run(d time.Duration, trouble func(*http.Request) error) {
	if r.trouble.Store(&trouble); trouble == nil {
		r.trouble.Store(nil)
	}
	for range d / r.pause {
		r.calls.Go(func() {
			if response, err := r.client.Get("http://api/"); err != nil {
				r.failed.Add(1)
			} else {
				response.Body.Close()
			}
		})
		time.Sleep(r.pause)
	}
}

func (r *replay) capture(name string) {
	synctest.Wait()
	w := httptest.NewRecorder()
	r.page.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/page.json", nil))
	r.moments[name] = moment{w.Body.String(), r.failed.Load()}
}

// record plays a story on default settings.
func record(t *testing.T, rate int, replicas []string, story func(*replay)) map[string]moment {
	moments := map[string]moment{}
	synctest.Test(t, func(t *testing.T) {
		eng := seawall.New(&seawall.Options{Logger: slog.New(slog.DiscardHandler)})
		defer time.Sleep(time.Minute) // for the timers of the page's history
		defer eng.Close()
		r := &replay{page: dashboard.Handler(eng), pause: time.Second / time.Duration(rate), moments: moments}
		service := eng.MustDefine("api", seawall.Config{Role: seawall.Client, Attempts: min(len(replicas)+1, 2)})
		options := &seawallhttp.TransportOptions{Base: r, Command: service}
		if replicas != nil {
			set, err := replica.New(service, replicas...)
			require.NoError(t, err)
			defer set.Close()
			options.Command, options.Replicas = nil, map[string]*replica.Set{"api": set}
		}
		transport, err := seawallhttp.NewTransport(eng, options)
		require.NoError(t, err)
		r.client = &http.Client{Transport: transport}
		r.run(20*time.Second, nil)
		story(r)
		r.calls.Wait()
	})
	return moments
}

// replayPage opens the page, and returns a function that shows it a moment and gives the banner's words.
func replayPage(t *testing.T) (*page, func(moment) string) {
	var data atomic.Pointer[string]
	files := dashboard.Handler(newEngine(t))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if text := data.Load(); text != nil && path.Base(r.URL.Path) == "page.json" {
			_, _ = io.WriteString(w, *text)
		} else {
			files.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	p := openPage(t, server.URL)
	return p, func(m moment) string {
		data.Store(&m.data)
		p.do(chromedp.Reload())
		p.awaitTiles("api")
		return evaluate[string](p, `summary.firstChild.className + ": " + document.querySelector(".verdict").innerText.replaceAll(/\n+/g, " | ")`)
	}
}

func numberIn(t *testing.T, pattern, text string) int64 {
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	require.NotNil(t, match, "%q lacks %s", text, pattern)
	n, err := strconv.ParseInt(strings.ReplaceAll(match[1], ",", ""), 10, 64)
	require.NoError(t, err)
	return n
}

func TestThePageAgreesWithWhatClientsGot(t *testing.T) {
	p, show := replayPage(t)
	refuse := func(*http.Request) error { return io.ErrUnexpectedEOF }
	three := []string{"a:80", "b:80", "c:80"}
	for _, rate := range []int{1, 20, 200} {
		for _, replicas := range [][]string{nil, three} {
			when := fmt.Sprintf("%d a second, %d replicas", rate, len(replicas))
			outage := record(t, rate, replicas, func(r *replay) {
				r.run(25*time.Second, refuse)
				r.capture("during")
				r.run(30*time.Second, nil)
				time.Sleep(4 * time.Minute)
				r.run(time.Second, nil)
				r.capture("after")
			})
			during := show(outage["during"])
			assert.Regexp(t, `^summary down: .*api is (open|losing).*\(2[45] s\): .*Callers are getting errors`, during, when)
			after := show(outage["after"])
			assert.Regexp(t, `Last incident: api, began 4 min ago: .* \(connection closed early\)`, after, when)
			assert.Equal(t, outage["after"].failed, numberIn(t, `([\d,]+) calls lost`, after), when)
			assert.Regexp(t, `api.*calls lostconnection closed early`, evaluate[string](p, textOf("#incidents")), when)

			hang := record(t, rate, replicas, func(r *replay) {
				r.run(4*time.Second, func(req *http.Request) error { <-req.Context().Done(); return context.Cause(req.Context()) })
				r.capture("young") // the page asks once a second, so it has this within 5 s
			})
			assert.Regexp(t, `^summary down: api is not answering \| Since \S+ \([34] s\): \d+ calls are still waiting`, show(hang["young"]), when)
		}

		oneDown := record(t, rate, three, func(r *replay) {
			dead := func(req *http.Request) error {
				return map[string]error{"b:80": io.ErrUnexpectedEOF}[req.URL.Host]
			}
			r.run(90*time.Second, dead)
			r.calls.Wait() // a call counts as lost while it waits for its retry
			r.capture("during")
		})["during"]
		words := show(oneDown)
		require.Zero(t, oneDown.failed, rate)
		require.NotContains(t, words, "summary down", rate)
		if rate == 1 {
			// Calls avoid a failing replica, so at this rate chance decides
			// whether it is tried often enough to count as one long trouble.
			continue
		}
		assert.Regexp(t, `^summary warning: Replica api@b:80 .*Its service is losing no calls`, words, rate)
		assert.Greater(t, numberIn(t, `Since \S+ \((\d+) s\)`, words), int64(70), rate)
	}
}

func TestAnIncidentAtTheProxyHasItsCostItsOrderAndAURL(t *testing.T) {
	var broken atomic.Bool
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if broken.Load() {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	t.Cleanup(upstream.Close)
	config := writeFile(t, "proxy.yaml", fmt.Sprintf("defaults: {window: 2s, sleep: 500ms}\nroutes:\n"+
		"  - {name: db, prefix: /db, upstream: %[1]q}\n  - {name: api, prefix: /api, upstream: %[1]q}\n", upstream.URL))
	proxy := startSeawall(t, "proxy", "--config", config, "--listen", "0", "--admin", "0")
	url, failed := proxy.url("proxy"), map[string]int{}
	get := func(route string) bool {
		response, err := http.Get(url + "/" + route) //nolint:noctx // the proxy has a timeout
		require.NoError(t, err)
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			failed[route]++
		}
		return response.StatusCode == http.StatusOK
	}
	broken.Store(true)
	for _, route := range []string{"db", "api"} {
		for range 100 {
			get(route)
		}
	}
	broken.Store(false)
	require.Eventually(t, func() bool { return get("db") && get("api") }, patience, poll)

	p := openPage(t, proxy.url("admin"))
	p.awaitText("#summary", "Last incident: api")
	p.do(chromedp.Click(chromedp.CSS(".verdict a")))
	p.awaitText("dialog[open] header", "Over")
	p.do(chromedp.Reload())
	p.awaitText("dialog[open] .story", fmt.Sprintf("api lost %d of", failed["api"]))
	assert.Regexp(t, `^db\S+ m?s earlier`, evaluate[string](p, textOf("dialog[open] .incidents li")))
	p.do(chromedp.Click(chromedp.CSS("dialog[open] .incidents a")))
	p.awaitText("dialog[open] .story", fmt.Sprintf("db lost %d of", failed["db"]))
	assert.Regexp(t, `HTTP 500.*Circuit open.*Circuit closed`, evaluate[string](p, textOf(".events")))

	evaluate[chromedp.Void](p, `location.hash = "incident=1-db"`)
	p.awaitText("dialog[open]", "no such incident")
	p.press(kb.Escape)
	p.await(`!detail.open`)
	p.choose("#search", "db 500")
	p.await(`document.querySelectorAll("#incidents li").length === 1`)
}

func TestTheDetailShowsWhatIsCutOffShedStreamedAndAdvised(t *testing.T) {
	eng := newEngine(t)
	pay := eng.MustDefine("pay", seawall.Config{Window: time.Hour, Sleep: time.Hour, Timeout: time.Hour, MaxStreams: 2})
	var streams []*seawall.Call
	for range 2 {
		call, err := pay.Begin(t.Context())
		require.NoError(t, err)
		require.NoError(t, call.Answer(nil))
		streams = append(streams, call)
	}
	require.Error(t, pay.Run(seawall.WithPriority(t.Context(), seawall.PriorityLow), func(context.Context) error { return nil }))
	require.Error(t, streams[0].End(io.ErrUnexpectedEOF))
	defer streams[1].End(nil) //nolint:errcheck // it returns what it is given
	run := func(n int, operation string, err error) {
		for range n {
			_ = pay.Run(seawall.WithOperation(t.Context(), operation), func(context.Context) error { return err })
		}
	}
	run(50, "quote", nil)
	run(100, "refund", context.DeadlineExceeded)
	run(1, "quote", nil)

	p := openPage(t, servePage(t, eng))
	p.awaitText("#summary h2", "pay is open for refund; the rest is served")
	p.awaitText(tileOf("pay"), "Streams1/2")
	p.choose("#search", "timed out")
	p.do(chromedp.Click(chromedp.CSS(tileOf("pay") + " a")))
	for _, text := range []string{"Partly open", "circuit refusesrefund", "Low11", "1 broke", "The timeout of 1h0m0s is far above"} {
		p.awaitText("dialog[open]", text)
	}

	left := evaluate[float64](p, `detail.getBoundingClientRect().left`)
	p.do(chromedp.MouseEvent("mousePressed", left+200, 80, chromedp.ButtonLeft, chromedp.ClickCount(1)),
		chromedp.MouseEvent("mouseReleased", 50, 80, chromedp.ButtonLeft, chromedp.ClickCount(1)))
	assert.True(t, evaluate[bool](p, "detail.open"), "a selection that ends outside leaves it open")
	p.do(chromedp.MouseClickXY(50, 80))
	p.await(`!detail.open`)
}
