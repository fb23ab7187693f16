package proxy_test

import (
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/breaker"
)

func TestPathsAndQueriesPassByteForByte(t *testing.T) {
	r := start(t, seawall.Config{}, echoTarget)
	targets := []string{"/", "/a%2Fb|c", "//a//b/", "/a/../b/./c", "/a?", "/a?x=1;y=2&z=%zz&x=", "/caf%C3%A9/%41", "/café", "/a;b=c"}
	random, pieces := rand.New(rand.NewPCG(1, 2)), strings.Fields(`/ a . .. %2F %2f %25 %20 + | " { é ; ? & = @ :`)
	for range 200 {
		target := "/x"
		for range random.IntN(8) {
			target += pieces[random.IntN(len(pieces))]
		}
		targets = append(targets, target)
	}
	c := r.dial()
	for _, target := range targets {
		assert.Equal(t, target, readAll(t, c.begin("GET "+target, "").Body))
	}
}

func TestTheMostSpecificRouteWins(t *testing.T) {
	r := start(t, seawall.Config{}, echoTarget,
		"name: api, prefix: /api, upstream: http://UPSTREAM/api-route",
		"name: v2, prefix: /api/v2/, strip_prefix: true, upstream: 'http://UPSTREAM/v2-route/?key=1'",
		"name: bare, prefix: /é b, strip_prefix: true, upstream: http://UPSTREAM",
		"name: shop, host: Shop.test, prefix: /api, upstream: http://UPSTREAM/shop-route",
		"name: port, host: 'shop.test:81', upstream: http://UPSTREAM/port-route",
		"name: six, host: '[::1]', upstream: http://UPSTREAM/six-route")
	for request, want := range map[string]string{
		"a.test /api":                "/api-route/api",
		"a.test /api/v22":            "/api-route/api/v22",
		"a.test /api/v2":             "/v2-route/?key=1",
		"a.test /%61pi/v2/a%2Fb?q":   "/v2-route/a%2Fb?key=1&q",
		"a.test /%C3%A9%20b?q":       "/?q",
		"a.test /%C3%A9%20b/c":       "/c",
		"a.test /apiary":             "Not Found: no route matches\n",
		"SHOP.test.:80 /api/v2":      "/shop-route/api/v2",
		"shop.test /%C3%A9%20b/c":    "/c",
		"shop.test:81 /api":          "/port-route/api",
		"[::1]:80 /a":                "/six-route/a",
		"a.test http://b.test/api/x": "/api-route/api/x",
	} {
		host, target, _ := strings.Cut(request, " ")
		_, got := r.send("GET "+target, "", "Host: "+host)
		assert.Equal(t, want, got, request)
	}
}

func TestAPathCannotClimbOutOfItsRoute(t *testing.T) {
	r := start(t, seawall.Config{}, echoTarget, "name: a, prefix: /public, upstream: http://UPSTREAM", "name: b, upstream: http://UPSTREAM/base")
	for _, path := range []string{"/public/../admin", "/public/%2e%2E/admin", "/public/..%2Fadmin", "/public/..;/admin", `/public/..\admin`, "/../admin"} {
		assert.Equal(t, 400, r.status("GET "+path, ""), path)
	}
	assert.Equal(t, 200, r.status("GET /public/a..b/...?up=/../", ""))
	assert.Equal(t, 501, r.status("CONNECT "+r.upstream.Listener.Addr().String(), ""))
}

func TestHeadersPassThroughAndNameTheClient(t *testing.T) {
	r := start(t, seawall.Config{}, func(w http.ResponseWriter, r *http.Request) {
		w.Header()["Content-Type"] = nil
		w.Header()["Set-Cookie"] = []string{"a=1", "b=2"}
		assert.Regexp(t, `^1\.1 seawall-\w+$`, r.Header.Get("Via"))
		_ = r.Header.WriteSubset(w, map[string]bool{"Via": true})
	})
	resp, got := r.send("GET /", "", "Cookie: c", "Connection: Private", "Private: x")
	assert.Equal(t, "Cookie: c\r\nX-Forwarded-For: 127.0.0.1\r\nX-Forwarded-Host: front.test\r\nX-Forwarded-Proto: http\r\n", got)
	assert.Equal(t, []string{"a=1", "b=2"}, resp.Header["Set-Cookie"])
	assert.NotContains(t, resp.Header, "Content-Type")

	_, got = r.send("GET /", "", "Forwarded: for=x", "X-Forwarded-For: 192.0.2.1", "X-Forwarded-Host: shop.test", "X-Forwarded-Proto: https")
	assert.Equal(t, "Forwarded: for=x\r\nX-Forwarded-For: 192.0.2.1, 127.0.0.1\r\nX-Forwarded-Host: shop.test\r\nX-Forwarded-Proto: https\r\n", got)
}

func TestAnUpstreamsCredentialsGoToItAlone(t *testing.T) {
	r := start(t, seawall.Config{}, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Header.Get("Authorization")) },
		"name: all, upstream: 'http://user:s3cret@UPSTREAM/?token=s3cret'")
	_, got := r.send("GET /", "")
	assert.Equal(t, "Basic dXNlcjpzM2NyZXQ=", got)
	_, got = r.send("GET /", "", "Authorization: Bearer own")
	assert.Equal(t, "Bearer own", got)

	r.upstream.Close()
	resp, got := r.send("GET /", "")
	assert.Equal(t, 502, resp.StatusCode)
	assert.Contains(t, r.logged(), "no response from the upstream")
	assert.NotContains(t, got+r.logged(), "s3cret")
}

func TestARouteKeepsItsCircuitAcrossReloadsUntilItIsRemoved(t *testing.T) {
	r := start(t, seawall.Config{MinCalls: 1}, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) },
		"name: a, prefix: /a, upstream: http://UPSTREAM", "name: b, prefix: /b, upstream: http://UPSTREAM")
	assert.Equal(t, 500, r.status("GET /a", ""))
	require.NoError(t, r.SetRoutes(r.parse("name: a, prefix: /moved, strip_prefix: true, upstream: http://UPSTREAM/a", "name: c, prefix: /c, upstream: http://UPSTREAM")))

	refused := r.parse("name: d, prefix: /d, upstream: http://UPSTREAM", "name: e, upstream: http://UPSTREAM")
	refused[1].Name = "bad\n"
	require.Error(t, r.SetRoutes(refused))

	assert.Equal(t, []int{503, 404, 500}, []int{r.status("GET /moved", ""), r.status("GET /b", ""), r.status("GET /c", "")})
	assert.Len(t, r.eng.Commands(), 2)
	assert.Equal(t, breaker.Open, r.eng.Command("a").State())
}

func TestAStaticFallbackAnswersForEveryKindOfFailure(t *testing.T) {
	r := start(t, seawall.Config{MinCalls: 2}, func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(map[string]int{"/missing": 404, "/broken": 500}[r.URL.Path])
	}, `name: all, upstream: http://UPSTREAM, fallback: {status: 503, headers: {content-type: application/json}, body: "[]"}`)
	assert.Equal(t, 404, r.status("GET /missing", ""))
	for _, retryAfter := range []string{`^1$`, `^1$`, `^3\d\d\d$`} { // a 500, no connection, an open circuit
		resp, body := r.send("GET /broken", "")
		assert.Equal(t, "503 application/json no-store []", fmt.Sprint(resp.StatusCode, " ", resp.Header.Get("Content-Type"), " ", resp.Header.Get("Cache-Control"), " ", body))
		assert.Regexp(t, retryAfter, resp.Header.Get("Retry-After"))
		r.upstream.Close()
	}
}

func TestAnUpstreamOnAUnixSocketIsReachedAndItsIdleConnectionsAreClosed(t *testing.T) {
	t.Chdir(t.TempDir()) // a socket's path must be short
	socket, err := net.Listen("unix", "app.sock")
	require.NoError(t, err)
	var closed atomic.Bool
	server := &http.Server{
		Handler:   http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) { fmt.Fprint(w, req.Host, req.URL) }),
		ConnState: func(_ net.Conn, state http.ConnState) { closed.Store(state == http.StateClosed) },
	}
	go server.Serve(socket) //nolint:errcheck // it ends with Close
	defer server.Close()
	_, got := start(t, seawall.Config{}, hang, "name: all, upstream: 'unix://app.sock', idle_timeout: 10ms").send("GET /a?b", "")
	assert.Equal(t, "front.test/a?b", got)
	assert.Eventually(t, closed.Load, patience, time.Millisecond)
}
