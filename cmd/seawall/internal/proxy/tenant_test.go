package proxy_test

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/cmd/seawall/internal/proxy"
	"github.com/seawall-go/seawall/internal/hop"
	"github.com/seawall-go/seawall/internal/label"
	"github.com/seawall-go/seawall/stream"
)

func failIfBad(w http.ResponseWriter, req *http.Request) {
	if strings.Contains(fmt.Sprint(req.URL, req.Header["Cookie"], req.Header["X-Who"], req.Header["X-Api-Key"], req.Header["X-Forwarded-For"]), "bad") {
		w.WriteHeader(http.StatusInternalServerError)
	}
}

func TestAnOpenCircuitRefusesOnlyThePathOrClientThatFails(t *testing.T) {
	for _, c := range []struct{ keys, path, header, shown string }{
		{"", "/bad/WORD", "X-Who", "POST /bad"},
		{"", "/graphql", "X-Forwarded-For", "tenant bad, 127.0.0.1"},
		{"", "/graphql", "Cookie", "tenant #"},
		{"", "/graphql", "X-Api-Key", "tenant #"},
		{", tenant_header: x-who", "/graphql", "X-Who", "tenant bad"},
		{", tenant_header: x-api-key", "/graphql", "X-Api-Key", "tenant " + label.Hash("bad")},
	} {
		r := start(t, seawall.Config{}, failIfBad, "name: all, upstream: http://UPSTREAM"+c.keys)
		bad, last := c.header+": bad", 0
		if c.path != "/graphql" {
			bad = c.header + ": good"
		}
		for i := range 60 {
			if i%5 == 0 {
				require.Equal(t, 200, r.status("POST /graphql", "", c.header+": good"), c)
			}
			last = r.status("POST "+strings.Replace(c.path, "WORD", strings.Repeat("a", 1+i%20), 1), "", bad)
		}
		assert.Equal(t, 503, last, c)
		assert.Contains(t, r.eng.Command("all").Status().Breaker.CutOff.String(), c.shown)
		assert.Equal(t, []string{"all"}, r.commands())
	}
}

// Whoever can see the page could otherwise try passwords against the hash, offline.
func TestTheHashOfAPasswordCannotBeWorkedOutElsewhere(t *testing.T) {
	for _, keys := range []string{"", ", tenant_header: authorization"} {
		tenant := func() func(credential string) string {
			r := start(t, seawall.Config{}, func(w http.ResponseWriter, req *http.Request) { fmt.Fprint(w, req.Header.Get(hop.Tenant)) },
				"name: all, upstream: http://UPSTREAM, internal: on"+keys)
			return func(credential string) string {
				_, body := r.send("GET /", "", "Authorization: "+credential)
				return body
			}
		}
		one, other := tenant(), tenant()
		const basic, bearer = "basic YW5uOnNlY3JldA==", "Bearer 9f86d081884c7d659a2f"
		first := one(basic)
		assert.NotEqual(t, first, other(basic), keys)
		assert.Equal(t, first, one(basic), keys)
		assert.NotEqual(t, first, one("basic YW5uOm90aGVy"), keys)
		assert.Equal(t, one(bearer), other(bearer), keys)
	}
}

func TestAHealthCheckThatPassesDoesNotHideAnOutage(t *testing.T) {
	r := start(t, seawall.Config{}, failIfBad)
	reached := 0
	for i := range 200 {
		if i%10 == 0 {
			require.Equal(t, 200, r.status("GET /healthz", ""))
		}
		if r.status(fmt.Sprint("GET /", string(rune('a'+i%8)), "/bad"), "") == 500 {
			reached++
		}
	}
	assert.Less(t, reached, 40)
}

func TestOnlyInternalClientsAndUpstreamsShareWhatMatters(t *testing.T) {
	told := func(w http.ResponseWriter, req *http.Request) {
		wait, _ := strconv.Atoi(req.Header.Get(hop.Timeout))
		fmt.Fprint(w, req.Header.Get(hop.Priority), "/", req.Header.Get(hop.Tenant), "/", (wait+9999)/10000)
	}
	for _, c := range []struct {
		internal             bool
		keys, priority, want string
	}{
		{false, "priority: high", "critical", "//0"},
		{false, "priority: high, internal: on", "critical", "high/127.0.0.1/2"},
		{false, "priority: high, internal: on", "low", "low/127.0.0.1/2"},
		{true, "priority: high", "critical", "critical/acme/2"},
		{true, "priority: high", "", "high/acme/2"},
		{true, "internal: off", "critical", "//0"},
	} {
		r := startWith(t, proxy.Options{Internal: c.internal}, told, "name: all, upstream: http://UPSTREAM, "+c.keys)
		_, got := r.send("GET /", "", hop.Priority+": "+c.priority, hop.Tenant+": acme", hop.Timeout+": 20000")
		assert.Equal(t, c.want, got, c)
	}
}

func TestInternalServicesAgreeOnSheddingRetriesAndDeadlines(t *testing.T) {
	var runs atomic.Int32
	r := startWith(t, proxy.Options{Internal: true, Config: seawall.Config{Attempts: 3, Backoff: seawall.Off}}, func(w http.ResponseWriter, req *http.Request) {
		if req.URL.Path == "/hang" {
			hang(w, req)
			return
		}
		runs.Add(1)
		if note := req.Header.Get("Note"); note != "" {
			w.Header().Set(note, "1")
		}
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	for note, want := range map[string]int32{hop.Shed: 1, hop.Retried: 1, "": 3} {
		resp, _ := r.send("GET /", "", "Note: "+note)
		assert.Equal(t, want, runs.Swap(0), note)
		assert.NotEmpty(t, resp.Header.Get(cmp.Or(note, hop.Retried)), note)
	}
	assert.Equal(t, []int{1, 4}, []int{r.total("all", stream.Shed), r.total("all", stream.Failure)})
	assert.Equal(t, 504, r.status("GET /hang", "", hop.Timeout+": 20"))
}

func TestOnlyAnInternalClientCanLengthenTheDefaultTimeout(t *testing.T) {
	told := func(w http.ResponseWriter, req *http.Request) { fmt.Fprint(w, len(req.Header.Get(hop.Timeout))) }
	for internal, digits := range map[bool]string{false: "5", true: "7"} {
		r := startWith(t, proxy.Options{Internal: internal}, told, "name: all, internal: on, upstream: http://UPSTREAM")
		require.NoError(t, r.eng.Reload(func() (seawall.Source, error) { return onlyRole{}, nil }))
		_, got := r.send("GET /", "", hop.Timeout+": 3600000")
		assert.Equal(t, digits, got)
	}
}

// onlyRole hides the rig's own timeout.
type onlyRole struct{ seawall.Source }

func (onlyRole) Command(string, seawall.Config, seawall.Config) seawall.Config {
	return seawall.Config{Role: seawall.Client}
}

func TestOnlyInternalClientsHearThatTheUpstreamAdapts(t *testing.T) {
	for _, internal := range []bool{false, true} {
		r := startWith(t, proxy.Options{Internal: internal}, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set(hop.Adaptive, "1") })
		resp, _ := r.send("GET /", "")
		assert.Equal(t, internal, resp.Header[hop.Adaptive] != nil)
	}
}
